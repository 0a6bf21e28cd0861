"""A search of a sorted array. On a GPU it is a map, whose load has each step of the bisection."""

import functools
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray, Space, size
from accy.expressions.dtypes import INDEX
from accy.expressions.tracing import Value, cast, constant, freeze, parameters, where
from accy.model.derivation import ceil_div
from accy.model.schedule import Schedule
from accy.primitives.map.map import Map
from accy.primitives.on_cpu import at_run_time
from accy.primitives.primitive import HostArrays, Sizes
from accy.primitives.stages import Stages

Side = Literal["left", "right"]

# The number of bisection steps is rounded up to a multiple of this, so that similar sizes share a
# kernel.
_STEPS_TOGETHER = 4
_NEEDLES = 4096  # The needles in a tile on the CPU.


@dataclass(frozen=True)
class Search(Map):
    """Finds the place of each of the `count` needles `v` among the `length` elements of `a`."""

    is_exportable = False

    side: Side = "left"

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        stages.results(self.results)
        arrays, count = {each.name: each for each in self.operands}, stages.sizes["count"]
        is_past = _goes_after(arrays["v"].read(), arrays["a"].read(), self.side)
        probe = stages.bind(freeze([cast(is_past, "int64")]), Space(("count",), ("length",)))
        stages.add(
            "map/search.search",
            {},
            {"count": count, "length": stages.sizes["length"], "height": at_run_time(_NEEDLES)},
            groups=ceil_div(count, _NEEDLES),
            threads=schedule.threads,
            constants={},
            fields=["int64"],
            functions=[probe.as_load(), stages.bind(self.store, self.space).as_store(["int64"])],
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        a, v = operands["a"], operands["v"].reshape(-1)
        if {a.dtype.kind, v.dtype.kind} == {"i", "u"} or a.dtype == bool:
            # NumPy's own search may compare mixed signed and unsigned integers as floats, and
            # compares bools by their bytes.
            return super().in_numpy(sizes, operands)
        return [a.searchsorted(v, self.side).astype(np.int64, copy=False)]


def search(a: str, v: str, side: Side, length: int) -> Search:
    steps = -(-max(length.bit_length(), 1) // _STEPS_TOGETHER) * _STEPS_TOGETHER
    return _search(a, v, side, steps)


@functools.lru_cache(256)
def _search(a: str, v: str, side: Side, steps: int) -> Search:
    """Traces a bisection with a fixed number of steps, so that the kernel has no branch."""
    needle, sorted_array = NamedArray("v", v, ("count",)).read(), NamedArray("a", a, ("length",))
    place, choices = constant(0, INDEX), size("length") + 1
    for _ in range(steps):
        half = choices >> 1  # Once `half` is 0, the element that is read has no effect.
        element = sorted_array.read(length=place + (half - 1))
        is_past = _goes_after(needle, element, side)
        place, choices = place + where(is_past, half, 0), choices - half
    store = freeze([NamedArray("y", "int64", ("count",)).write(*parameters(["int64"]))])
    load, types = freeze([cast(place, "int64")]), f"{a}_{v}"
    return Search("searchsorted", types, Space(("count",)), load, store, side=side)


def _goes_after(needle: Value, element: Value, side: Side) -> Value:
    return _precedes(element, needle) if side == "left" else ~_precedes(needle, element)


def _precedes(p: Value, q: Value) -> Value:
    """Whether p sorts before q. NaNs come last."""
    precedes: Value = (p < q) | (np.isnan(q) & ~np.isnan(p)) if q.dtype.kind == "f" else p < q
    return precedes
