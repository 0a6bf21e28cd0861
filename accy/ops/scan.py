"""Prefix scans of a flat array."""

from dataclasses import dataclass, replace
from typing import ClassVar

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, ceil_div, minimum
from accy.model.device import ArtifactFormat, Gpu
from accy.model.kernel import BufferParameter, Kernel
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule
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

# One launch beats several up to the first length, and is still offered up to the second.
ONE_BLOCK_DEFAULT = 2**14
ONE_BLOCK_LIMIT = 2**16

_ONE_BLOCK = [
    Schedule("one_block", threads, items)
    for threads, items in [(32, 4), (64, 4), (128, 4), (256, 4), (256, 16)]
]
_TOTALS = Schedule("one_block", 128, 16)  # Every Vulkan device has 128 threads.
# By its registers, the first keeps 96 KiB of float32 in flight on each H100 multiprocessor, and
# the second, with the same tile, 64 KiB.
_LOOK_BACK = [
    Schedule("look_back", threads, items)
    for threads, items in [(256, 32), (512, 16), (256, 16), (128, 24)]
]
_THREE_STAGES = [
    Schedule("reduce_then_scan", 256, 16),
    Schedule("reduce_then_scan", 128, 16),
    Schedule("reduce_then_scan", 512, 8),
]
_SCAN_THEN_ADD = Schedule("scan_then_add", 256, 16)
# A software driver pays dearly for barriers, and likes long streams: so a thread takes a whole
# tile. The odd size keeps neighbouring threads' streams out of one another's cache sets.
_SERIAL = [Schedule("reduce_then_scan_serial", 32, items) for items in (2064, 4112)]


@dataclass(frozen=True)
class Scan:
    family: ClassVar[str] = "scan"
    version: ClassVar[int] = 1

    operator: str
    dtype: str
    result: str
    length: int
    exclusive: bool = False

    @property
    def operation(self) -> str:
        return f"cum{self.operator}"

    @property
    def types(self) -> str:
        return tag(self.dtype, self.result)

    @property
    def extents(self) -> tuple[int, ...]:
        return (self.length,)

    @property
    def size(self) -> int:
        return self.length

    @property
    def scalars(self) -> dict[str, int]:
        return {"count": self.length, "exclusive": int(self.exclusive)}

    def candidates(self, device: Gpu) -> list[Schedule]:
        tiled = list(_THREE_STAGES)
        if device.format is ArtifactFormat.CUDA_PTX:
            words = itemsize(accumulator(self.result)) // 4
            tiled = [replace(s, items=s.items // words) for s in _LOOK_BACK] + tiled
        elif device.software:
            tiled = _SERIAL + tiled
        if itemsize(self.result) == itemsize(accumulator(self.result)):  # Else it rounds twice.
            tiled.append(_SCAN_THEN_ADD)
        if self.length > ONE_BLOCK_LIMIT:
            return tiled
        snug = [
            schedule
            for schedule in _ONE_BLOCK
            if schedule.threads >= min(self.length, 256) and _tile(schedule) >= self.length
        ]
        one_block = snug + [s for s in reversed(_ONE_BLOCK) if s not in snug]
        return one_block + tiled if self.length <= ONE_BLOCK_DEFAULT else tiled + one_block

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        build = PipelineBuilder()
        length = build.scalar(ONE_BLOCK_LIMIT if schedule.algorithm == "one_block" else MAX_LENGTH)
        exclusive = build.scalar(1)
        x = build.operand(self.dtype, length)
        y = build.result(self.result, length)
        kernels = _Kernels(format, self.operator, self.dtype, self.result, schedule)
        tiles = ceil_div(length, _tile(schedule))

        if schedule.algorithm == "one_block":
            build.stage(kernels.scan_block(), [x, y], [length, exclusive])
        elif schedule.algorithm == "look_back":
            # A ticket, then a tree of totals with 32 children a node. A node takes one slot for
            # each 32 bits.
            nodes = tiles + ceil_div(tiles, 31)
            slots = nodes * (itemsize(kernels.partial) // 4) + 1
            state = build.intermediate("uint64", slots, zeroed=True)
            build.stage(kernels.look_back(), [x, y, state], [length, exclusive])
        else:
            totals = build.intermediate(kernels.partial, tiles)
            bases = build.intermediate(kernels.partial, tiles)
            scan_totals = _Kernels(
                format, self.operator, kernels.partial, kernels.partial, _TOTALS
            ).scan_block()
            if schedule.algorithm == "scan_then_add":
                build.stage(kernels.scan_each_tile(), [x, y, totals], [length, exclusive])
                build.stage(scan_totals, [totals, bases], [tiles, 1])
                build.stage(kernels.add_bases(), [y, bases], [length])
            else:
                build.stage(kernels.reduce_tiles(), [x, totals], [length])
                build.stage(scan_totals, [totals, bases], [tiles, 1])
                build.stage(kernels.scan_from_bases(), [x, y, bases], [length, exclusive])
        target = f"accy.pipeline.scan.{schedule.algorithm}_{kernels.variant}"
        return build.register(REGISTRY, target, self.version)


def _is_serial(schedule: Schedule) -> bool:
    return schedule.algorithm.endswith("_serial")


def _tile(schedule: Schedule) -> int:
    return schedule.items if _is_serial(schedule) else schedule.threads * schedule.items


class _Kernels:
    """The kernels of scan.cu and scan.comp, specialised for one schedule."""

    def __init__(
        self, format: ArtifactFormat, operator: str, dtype: str, result: str, schedule: Schedule
    ) -> None:
        self.format, self.operator, self.schedule = format, operator, schedule
        self.partial = accumulator(result)
        self.variant = f"{operator}_{tag(dtype, result)}_{schedule.threads}x{schedule.items}"
        self.x = BufferParameter("x", dtype, quads=True)
        self.y = BufferParameter("y", result, "write", quads=True)
        self.totals = BufferParameter("totals", self.partial, "write")
        self.bases = BufferParameter("bases", self.partial)

    def scan_block(self) -> Kernel:
        return self._declare("scan_block", [self.x, self.y], groups=minimum(Scalar(0), 1))

    def look_back(self) -> Kernel:
        state = BufferParameter("state", "uint64", "update")
        kernel = self._declare("look_back", [self.x, self.y, state])
        # While one block waits for its prefix, others must be there to load.
        resident = ("RESIDENT_BLOCKS", 768 // self.schedule.threads)
        return replace(kernel, constants=(*kernel.constants, resident))

    def reduce_tiles(self) -> Kernel:
        return self._declare("reduce_tiles", [self.x, self.totals], ["count"])

    def scan_from_bases(self) -> Kernel:
        return self._declare("scan_from_bases", [self.x, self.y, self.bases])

    def scan_each_tile(self) -> Kernel:
        return self._declare("scan_each_tile", [self.x, self.y, self.totals])

    def add_bases(self) -> Kernel:
        return self._declare("add_bases", [replace(self.y, access="update"), self.bases], ["count"])

    def _declare(
        self,
        entry: str,
        buffers: list[BufferParameter],
        scalars: list[str] | None = None,
        groups: Derivation | None = None,
    ) -> Kernel:
        threads, items = self.schedule.threads, self.schedule.items
        link_bytes = itemsize(self.partial)
        # The 48 is look-back's ticket and five levels.
        shared_bytes = group_scan_bytes(self.format, threads, items // 4, link_bytes) + 48
        serial = _is_serial(self.schedule)
        return declare(
            self.format,
            f"scan_serial.{entry}" if serial else f"scan.{entry}",
            self.variant,
            buffers,
            scalars or ["count", "exclusive"],
            groups=groups or ceil_div(Scalar(0), threads * items),
            threads=threads,
            shared_bytes=0 if serial else shared_bytes,
            constants={"ITEMS": items, **arithmetic(self.operator, self.partial)},
        )
