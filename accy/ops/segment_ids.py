"""Reductions over segments that an id for each row marks.

Sorted ids become offsets: one pass finds where each run of them ends, and a running maximum fills
in the empty segments. Unsorted ids are first sorted stably, and the rows gathered into that order.
So there are no float atomics, and the order of additions is fixed.

`ById` does it all, and decides on the device. A caller that can wait runs `finding` instead, reads
its flag, and for sorted ids goes on with `FromEnds`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, ceil_div
from accy.model.device import ArtifactFormat, Gpu
from accy.model.kernel import Access, BufferParameter, Kernel
from accy.model.pipeline import Pipeline, Reference
from accy.model.schedule import Schedule
from accy.ops.counts import FEW_COUNTS, Tiling
from accy.ops.gather import gather
from accy.ops.kernels import HELPER_THREADS, declare, tag
from accy.ops.problem import MAX_LENGTH, Wrapper, finish
from accy.ops.radix import BINS, safe_schedule, sort_by_low_bits
from accy.ops.segment import SegmentReduction

UNSORTED, STRAY = 1, 2  # The bits of the flag.


def finding(dtype: str, device: Gpu) -> Pipeline:
    """From ids to the ends of their runs, and the flag. Takes (rows, segments)."""
    build = PipelineBuilder()
    rows, segments = build.scalar(MAX_LENGTH), build.scalar(MAX_LENGTH)
    ids = build.operand(dtype, rows)
    found = [build.result("uint32", extent, zeroed=True) for extent in (segments + 1, 1)]
    kernel = _kernel(
        device.format, device.software, "find_ends", dtype, ends="update", flag="update"
    )
    build.stage(kernel, [ids, *found], [rows, segments])
    return build.build("accy.pipeline.find_ends")


@dataclass(frozen=True)
class FromEnds(Wrapper):
    """Its operands are x and what `finding` gave. `inner` takes ordered uint32 offsets."""

    inner: SegmentReduction
    software: bool  # Whether the device's driver is.

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        inner, build = self.inner.pipeline(schedule, format), PipelineBuilder()
        scalars = [build.scalar() for _ in range(inner.scalar_count)]
        x, ends = (build.operand(each.dtype, each.extent) for each in inner.operands)
        (y,), count = inner.results, scalars[1] + 1
        offsets = build.intermediate("uint32", count)
        tiling = Tiling(
            format, safe_schedule(format, self.software), self.inner.segments < FEW_COUNTS
        )
        tiling.add_scan(build, ends, offsets, count, exclusive=False, operator="max")
        build.include(inner, [x, offsets, build.result(y.dtype, y.extent)], scalars)
        return finish(build, self)


@dataclass(frozen=True)
class ById(Wrapper):
    """Its operands are x and the ids."""

    inner: SegmentReduction
    software: bool
    ids_dtype: str
    dropping: bool  # Whether ids may be out of range.

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        rest = FromEnds(self.inner, self.software).pipeline(schedule, format)
        build, (values, _), (y,) = PipelineBuilder(), rest.operands, rest.results
        scalars = [build.scalar() for _ in range(rest.scalar_count)]
        rows, width = scalars[0], 1 if self.inner.width == 1 else scalars[2]
        x, ids = build.operand(values.dtype, values.extent), build.operand(self.ids_dtype, rows)
        # Rows that are dropped have the key after the last segment's.
        bits = max(self.inner.segments - 1 + self.dropping, 0).bit_length()
        build.bound(scalars[1], 2**bits - self.dropping)
        tiling = Tiling.of(format, safe_schedule(format, self.software), self.inner.rows, BINS)
        ends, order, flag = self._sort(build, tiling, ids, scalars[:2], bits)

        gathered = build.intermediate(values.dtype, values.extent)
        kernel = gather(format, self.software, values.dtype, flagged=True)
        build.stage(kernel, [x, order, gathered, flag], [rows, rows, 1, width])
        build.include(rest, [gathered, ends, build.result(y.dtype, y.extent)], scalars)
        return finish(build, self)

    def _sort(
        self,
        build: PipelineBuilder,
        tiling: Tiling,
        ids: Reference,
        sizes: Sequence[Derivation],
        bits: int,
    ) -> tuple[Reference, Reference, Reference]:
        """The runs' ends; the rows' order; and a flag, without which the sort does nothing."""
        (rows, segments), target = sizes, (tiling.format, self.software)
        keys = build.intermediate("uint32", rows)
        flag = build.intermediate("uint32", 1, zeroed=True)
        ends = build.intermediate("uint32", segments + 1, zeroed=True)
        make_keys = _kernel(*target, "make_keys", self.ids_dtype, keys="write", flag="update")
        build.stage(make_keys, [ids, keys, flag], sizes)
        in_order, order = sort_by_low_bits(build, tiling, keys, rows, bits, flag)
        find_ends = _kernel(
            *target, "find_ends", "uint32", ends="update", flag="read", sorted="read"
        )
        build.stage(find_ends, [keys, ends, flag, in_order], sizes)
        return ends, order, flag


def _kernel(
    format: ArtifactFormat, software: bool, entry: str, dtype: str, /, **words: Access
) -> Kernel:
    threads, items = (32, 2064) if software else (HELPER_THREADS, 8)
    either = "sorted" in words
    return declare(
        format,
        f"ids.{entry}",
        f"{tag(dtype)}_{threads}x{items}{'_either' * either}",
        [
            BufferParameter("ids", dtype, quads=True),
            *(
                BufferParameter(name, "uint32", access, quads=name in ("keys", "sorted"))
                for name, access in words.items()
            ),
        ],
        ["rows", "segments"],
        groups=ceil_div(Scalar(0) + 1, threads * items),
        threads=threads,
        constants={"ITEMS": items, "EITHER": int(either), "UNSORTED": UNSORTED, "STRAY": STRAY},
    )
