"""A reduction by ids on a GPU, which takes the short way if it can learn that they are sorted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from accy.api.arrays import to_numpy
from accy.api.call import GpuCall
from accy.api.ids import Ids, check_range
from accy.api.offsets import Offsets
from accy.model.plan import Plan
from accy.model.schedule import Schedule
from accy.ops.problem import Problem
from accy.ops.segment_ids import STRAY, UNSORTED, FromEnds
from accy.runtime import planner
from accy.runtime.devices import backend_of, resident
from accy.tuning.record import Record


@dataclass(slots=True)
class CallById:
    whole: GpuCall  # It decides on the device. Its `on_host` takes offsets.
    ids: Ids
    problem: Callable[..., Problem]  # By offsets, unless it is given another way to `wrap` them.

    def plan(self) -> Plan:
        return self.whole.plan()

    def schedules(self) -> list[Schedule]:
        return self.whole.schedules()

    def run(self) -> Any:
        call, ids = self.whole, self.ids
        schedule, backend = call.plan().schedule, backend_of(call.gpu)
        if ids.dropping and not backend.waits:
            return call.run()
        x, (placed,) = call.operands[0], resident(call.gpu, [ids.array])
        plan = planner.plan_finding_ends(ids.dtype, placed.size, ids.segments, call.gpu)
        ends, flag = backend.run(plan, [placed])
        (found,) = backend.download(flag)
        if found & STRAY and not ids.dropping:
            check_range(backend.download(placed), ids.segments)
        if found & UNSORTED:
            return replace(call, operands=(x, placed)).run()
        from_ends = self.problem(wrap=partial(FromEnds, software=call.gpu.software))
        return replace(call, problem=from_ends, operands=(x, ends), schedule=schedule).run()

    def tune(self) -> Record:
        """A schedule shapes only the reduction, so this tunes that, by the offsets of these ids."""
        self.plan()
        ids, segments = to_numpy(self.ids.array), self.ids.segments
        if not self.ids.dropping:
            check_range(ids, segments)
        lengths = np.bincount(
            ids[(ids >= 0) & (ids < segments)].astype(np.intp), minlength=segments
        )
        offsets = Offsets(np.append(0, lengths.cumsum()).astype(np.uint32), ids.size, True, None)
        return replace(self.whole, problem=self.problem(), workloads=offsets.workloads).tune()
