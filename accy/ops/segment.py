"""Reductions of a flat array over segments that CSR offsets mark."""

from dataclasses import dataclass, replace
from typing import ClassVar

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, ceil_div
from accy.model.device import ArtifactFormat, Gpu
from accy.model.kernel import Access, BufferParameter
from accy.model.pipeline import Pipeline, Reference
from accy.model.schedule import Schedule
from accy.ops.offsets import flag_decrease
from accy.ops.problem import (
    MAX_LENGTH,
    REGISTRY,
    accumulator,
    arithmetic,
    declare,
    group_scan_bytes,
    itemsize,
    tag,
)

# The longest segment that a thread or a warp reduces row by row. Longer ones are put together
# from the totals of runs of rows, and of runs of those.
SHORT_ROWS = 4096
RUN = 1024

_HELPER_THREADS = 128  # For the stages that no schedule shapes. Every Vulkan device has 128.
_LONG_SEGMENTS_A_THREAD = 4

_LANES = {"thread": 1, "warp": 32}
_THREAD = [Schedule("thread", threads) for threads in (128, 256)]
_WARP = [Schedule("warp", threads) for threads in (128, 256)]
_MERGE_PATH = [
    Schedule("merge_path", threads, items) for threads, items in [(256, 16), (128, 16), (128, 8)]
]
_SERIAL = [Schedule("merge_path_serial", 32, items) for items in (2064, 1040)]  # See scan.py.


@dataclass(frozen=True)
class SegmentReduction:
    family: ClassVar[str] = "segment"
    version: ClassVar[int] = 1

    operator: str
    dtype: str
    result: str
    offsets_dtype: str
    rows: int
    segments: int
    ordered: bool = True  # Whether the offsets are known never to decrease.

    @property
    def operation(self) -> str:
        return f"segment_{self.operator}"

    @property
    def types(self) -> str:
        return tag(self.dtype, self.result)

    @property
    def extents(self) -> tuple[int, ...]:
        return self.rows, self.segments

    @property
    def size(self) -> int:
        return self.rows + self.segments

    @property
    def scalars(self) -> dict[str, int]:
        return {"rows": self.rows, "segments": self.segments}

    def candidates(self, device: Gpu) -> list[Schedule]:
        balanced, direct = _MERGE_PATH, _WARP + _THREAD
        if device.software:
            balanced, direct = _SERIAL + _MERGE_PATH, _THREAD + _WARP
        # So little work has no balance to lose, and takes one launch where merge path takes three.
        small = max(self.rows, self.segments) <= SHORT_ROWS
        return direct + balanced if small else balanced + direct

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        all_short = schedule.algorithm in _LANES and self.rows <= SHORT_ROWS
        stages = _Stages(self, format, SHORT_ROWS if all_short else MAX_LENGTH)
        if all_short:
            form = "short"
            stages.reduce_short(schedule)
        elif schedule.algorithm in _LANES:
            form = "any"
            found_long = stages.flag()
            stages.reduce_short(schedule, found_long)
            stages.reduce_long(found_long, shortest=SHORT_ROWS + 1)
        elif self.ordered:
            form = "ordered"
            stages.merge_path(schedule)
        else:
            form = "any"
            decreasing = stages.flag_decrease()
            stages.merge_path(schedule, decreasing)
            stages.reduce_long(decreasing, shortest=0)
        shape = f"{schedule.threads}x{schedule.items}"
        target = f"accy.pipeline.segment.{schedule.algorithm}_{stages.variant}_{shape}_{form}"
        return stages.build.register(REGISTRY, target, self.version)


_ROWS, _SEGMENTS = Scalar(0), Scalar(1)  # Of the pipeline, and of its kernels too.
_FLAG = BufferParameter("flag", "uint32")


class _Stages:
    """Adds the kernels of segment.* and merge_path.* to a pipeline."""

    def __init__(self, problem: SegmentReduction, format: ArtifactFormat, max_rows: int) -> None:
        self.problem, self.format = problem, format
        self.partial = accumulator(problem.result)
        self.variant = f"{problem.operator}_{problem.types}_by_{tag(problem.offsets_dtype)}"
        self.build = build = PipelineBuilder()
        self.extents = [build.scalar(max_rows), build.scalar()]
        build.bound(_ROWS + _SEGMENTS, MAX_LENGTH)
        self.x = build.operand(problem.dtype, _ROWS)
        self.offsets = build.operand(problem.offsets_dtype, _SEGMENTS + 1)
        self.y = build.result(problem.result, _SEGMENTS)
        self.x_parameter = BufferParameter("x", problem.dtype)
        self.offsets_parameter = BufferParameter("offsets", problem.offsets_dtype)
        self.y_parameter = BufferParameter("y", problem.result, "write")

    def flag(self) -> Reference:
        return self.build.intermediate("uint32", 1, zeroed=True)

    def flag_decrease(self) -> Reference:
        flag = self.flag()
        kernel = flag_decrease(self.problem.offsets_dtype, self.format)
        self.build.stage(kernel, [self.offsets, flag], self.extents)
        return flag

    def reduce_short(self, schedule: Schedule, found_long: Reference | None = None) -> None:
        """A thread or a warp for each segment. One that is too long is only flagged."""
        lanes, threads = _LANES[schedule.algorithm], schedule.threads
        flag = [(replace(_FLAG, access="update"), found_long)] if found_long else []
        self._stage(
            "segment.reduce_short",
            f"{self.variant}_{schedule.algorithm}_{threads}{'_flagging' if flag else ''}",
            [*self._data(), *flag],
            groups=ceil_div(_SEGMENTS, threads // lanes),
            threads=threads,
            shared_bytes=threads * itemsize(self.partial),
            constants={"LANES": lanes, "SHORT_ROWS": SHORT_ROWS, "HAS_FLAG": len(flag)},
        )

    def reduce_long(self, flag: Reference, shortest: int) -> None:
        """If the flag is set: every segment of at least `shortest` rows, from any offsets."""
        runs = self._total_runs(flag, self.x, self.problem.dtype, _ROWS)
        long_runs = self._total_runs(flag, runs, self.partial, ceil_div(_ROWS, RUN))
        self._stage(
            "segment.reduce_long",
            f"{self.variant}_from_{shortest}",
            [
                *self._data(),
                (_FLAG, flag),
                (BufferParameter("runs", self.partial), runs),
                (BufferParameter("long_runs", self.partial), long_runs),
            ],
            groups=ceil_div(_SEGMENTS, _HELPER_THREADS * _LONG_SEGMENTS_A_THREAD),
            constants={"ITEMS": _LONG_SEGMENTS_A_THREAD, "RUN": RUN, "SHORTEST": shortest},
        )

    def merge_path(self, schedule: Schedule, decreasing: Reference | None = None) -> None:
        """Every tile takes an equal share of rows plus segment ends."""
        threads, items = schedule.threads, schedule.items
        serial = schedule.algorithm == "merge_path_serial"
        # A group's loads start at a multiple of four, up to three rows before its share.
        share = items if serial else threads * items - 4
        tiles = ceil_div(_ROWS + _SEGMENTS, share)
        splits = self.build.intermediate("uint32", tiles + 1)
        heads = self.build.intermediate(self.partial, tiles)
        tails = self.build.intermediate(self.partial, tiles)
        offsets = self.offsets_parameter, self.offsets
        y = self.y_parameter, self.y
        partial_bytes = itemsize(self.partial)
        link_bytes = 2 * partial_bytes  # A flag beside a partial, padded.

        flag = [(_FLAG, decreasing)] if decreasing else []
        self._stage(
            "merge_path.split",
            f"{self.variant}_{share}{'_unless_flagged' if flag else ''}",
            [offsets, (BufferParameter("splits", "uint32", "write"), splits), *flag],
            groups=ceil_div(tiles + 1, _HELPER_THREADS),
            constants={"SHARE": share, "HAS_FLAG": len(flag)},
        )

        def carries(access: Access) -> list[tuple[BufferParameter, Reference]]:
            return [
                (BufferParameter("splits", "uint32"), splits),
                (BufferParameter("heads", self.partial, access), heads),
                (BufferParameter("tails", self.partial, access), tails),
            ]

        tile_bytes = threads * items * (partial_bytes + 1)  # A sum and a mark for each row.
        tile_bytes += group_scan_bytes(self.format, threads, items // 4, link_bytes)
        self._stage(
            "merge_path.reduce_tiles_serial" if serial else "merge_path.reduce_tiles",
            f"{self.variant}_{threads}x{items}",
            [(replace(self.x_parameter, quads=True), self.x), offsets, y, *carries("write")],
            groups=ceil_div(tiles, threads) if serial else tiles,
            threads=threads,
            shared_bytes=0 if serial else tile_bytes,
            constants={"SHARE": share, "ITEMS": items},
        )
        self._stage(
            "merge_path.join_tiles",
            f"{self.variant}_{share}",
            [offsets, y, *carries("read")],
            groups=ceil_div(tiles, _HELPER_THREADS),
            shared_bytes=group_scan_bytes(self.format, _HELPER_THREADS, 1, link_bytes),
            constants={"SHARE": share},
        )

    def _total_runs(
        self, flag: Reference, source: Reference, dtype: str, length: Derivation
    ) -> Reference:
        totals = self.build.intermediate(self.partial, ceil_div(length, RUN))
        kernel = declare(
            self.format,
            "segment.total_runs",
            f"{self.problem.operator}_{tag(dtype, self.partial)}",
            [BufferParameter("x", dtype), BufferParameter("totals", self.partial, "write"), _FLAG],
            ["count"],
            groups=ceil_div(Scalar(0), _HELPER_THREADS * RUN),
            threads=_HELPER_THREADS,
            constants={"RUN": RUN, **arithmetic(self.problem.operator, self.partial)},
        )
        self.build.stage(kernel, [source, totals, flag], [length])
        return totals

    def _data(self) -> list[tuple[BufferParameter, Reference]]:
        return [
            (self.x_parameter, self.x),
            (self.offsets_parameter, self.offsets),
            (self.y_parameter, self.y),
        ]

    def _stage(
        self,
        name: str,
        variant: str,
        buffers: list[tuple[BufferParameter, Reference]],
        *,
        groups: Derivation,
        constants: dict[str, int],
        threads: int = _HELPER_THREADS,
        shared_bytes: int = 0,
    ) -> None:
        parameters, references = zip(*buffers, strict=True)
        kernel = declare(
            self.format,
            name,
            variant,
            parameters,
            ["rows", "segments"],
            groups=groups,
            threads=threads,
            constants=constants | arithmetic(self.problem.operator, self.partial),
            shared_bytes=shared_bytes,
        )
        self.build.stage(kernel, references, self.extents)
