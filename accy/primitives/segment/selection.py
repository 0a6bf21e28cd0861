"""What the CPU needs for a few quantiles of one column, in place of two sorts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from accy.expressions.access import NamedArray
from accy.expressions.evaluation import clipped
from accy.expressions.operators import COUNTING
from accy.model.derivation import ceil_div, minimum
from accy.model.schedule import Schedule
from accy.primitives.on_cpu import at_run_time, shared_out
from accy.primitives.primitive import HostArrays, Primitive, Sizes
from accy.primitives.scan.on_cpu import add_scan
from accy.primitives.segment.offsets import offsets_array
from accy.primitives.sort.on_cpu import BINS, WARM
from accy.primitives.sort.sort import Sort
from accy.primitives.stages import Argument, Stages, load_from, store_to
from accy.primitives.tiles import opaque

ROWS_PER_COUNTER = 8  # The fewest rows for each id in a part, so that its counters cost little.
_MOST_PARTS = 256


@dataclass(frozen=True)
class Deal(Primitive):
    """Gives x in the stable order of its ids, and their offsets. `types` is the dtype of x.

    There are under 2^32 rows. No id is past `segments`, and no other thread can change one.
    """

    family = "deal"
    cpu_algorithm = "counting"
    scalars = ("rows", "segments")

    id_dtype: str

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return NamedArray("x", self.types, ("rows",)), NamedArray("ids", self.id_dtype, ("rows",))

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (sizes["rows"],)

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        rows, segments = stages.sizes["rows"], stages.sizes["segments"]
        y, offsets = stages.result(self.types, rows), stages.result("int64", segments + 1)
        x, y = (each._replace(dtype=opaque(self.types)) for each in (stages.arrays["x"], y))
        parts = at_run_time(stages.observe(_parts, rows, segments, at_run_time(schedule.items)))
        cells = parts * (segments + 1)
        tables, counts, prefixes = (stages.scratch(cells) for _ in range(3))

        def add(entry: str, **buffers: Argument) -> None:
            stages.add(
                f"sort/deal.{entry}",
                {"ids": stages.arrays["ids"], "tables": tables.written(), **buffers},
                {"rows": rows, "segments": segments},
                groups=parts,
                threads=schedule.threads,
                constants={},
            )

        add("count_ids", counts=counts.written())
        load, store = load_from(counts, COUNTING, cells), store_to(prefixes, COUNTING, cells)
        add_scan(stages, schedule, COUNTING, load, store, rows=cells, lines=(1, cells), exclusive=1)
        add("deal", x=x, prefixes=prefixes, y=y.written(), offsets=offsets.written())

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        order = operands["ids"].argsort(stable=True)
        offsets = operands["ids"][order].searchsorted(np.arange(sizes["segments"] + 1))
        return [operands["x"][order], offsets.astype(np.int64)]


def _parts(rows: int, segments: int, items: int) -> int:
    """A power of two, so that the usual numbers of threads get equal shares."""
    most = min(rows // max(ROWS_PER_COUNTER * segments, items), _MOST_PARTS)
    return 1 << max(most, 1).bit_length() - 1


@dataclass(frozen=True)
class Select(Sort):
    """For [wanted, segments] ranks, gives the element at each in its segment's sort, and the next
    one; and then each segment's greatest. A rank past the end stands for the last.
    """

    family = "select"
    cpu_algorithm = "quickselect"

    offsets_dtype: str = "int64"

    @property
    def scalars(self) -> tuple[str, ...]:
        return "rows", "segments", "wanted"

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        ranks = NamedArray("ranks", "int64", ("wanted", "segments"))
        return NamedArray("x", self.dtype, ("rows",)), offsets_array(self.offsets_dtype), ranks

    def derive(self, scalars: Sizes) -> Sizes:
        return {**scalars, "edges": scalars["segments"] + 1, "count": scalars["rows"]}

    def is_faster_in_numpy(self, sizes: Sizes, threads: int) -> bool:
        return False

    def add_cpu_stages(self, stages: Stages, schedule: Schedule) -> None:
        rows, segments, wanted = map(stages.sizes.__getitem__, self.scalars)
        lengths = {
            "at_rank": wanted * segments,
            "after_rank": wanted * segments,
            "greatest": segments,
        }
        results = {
            name: stages.result(self.dtype, each).written() for name, each in lengths.items()
        }
        moved = {"x": stages.arrays["x"], **results}
        buffers = stages.arrays | {
            k: e._replace(dtype=opaque(self.dtype)) for k, e in moved.items()
        }
        (height, threads), constants = (
            shared_out(stages, schedule, rows + segments),
            self._constants(),
        )
        # A segment that is too long for its thread's own scratch has a place in a second part.
        warm, long = minimum(rows, WARM), 0 if stages.is_at_most(rows, WARM) else rows
        room = stages.scratch(warm * threads + long, f"uint{8 * constants['KEY_BYTES']}")
        scalars = {name: stages.sizes[name] for name in self.scalars}
        stages.add(
            "sort/select.select_ranks",
            buffers | {"room": room.written()},
            scalars | {"height": height, "warm": warm, "workers": at_run_time(threads)},
            groups=ceil_div(rows + segments, height),
            threads=threads,
            constants={**constants, "BINS": BINS, "REVERSE": 0},
        )

    def in_numpy(self, sizes: Sizes, operands: HostArrays) -> list[NDArray[np.generic]]:
        keys, edges = self._keys(operands["x"]), clipped(operands["offsets"], sizes["rows"])
        pieces = edges.searchsorted(np.arange(keys.size), "right")
        ordered, lasts = operands["x"][np.lexsort((keys, pieces))], edges[1:] - 1
        places = edges[:-1] + operands["ranks"].reshape(sizes["wanted"], sizes["segments"])
        wanted = np.minimum(places, lasts), np.minimum(places + 1, lasts), lasts
        return [ordered.take(each, mode="clip") for each in wanted]
