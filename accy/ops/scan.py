"""Prefix scans of a flat array."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from accy.model.derivation import Derivation, ceil_div, minimum
from accy.model.device import ArtifactFormat, Gpu
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule
from accy.ops import look_back
from accy.ops.arithmetic import Arithmetic
from accy.ops.kernels import group_scan_bytes, is_serial, itemsize, tag, tile_of
from accy.ops.problem import MAX_LENGTH, finish
from accy.ops.stages import Argument, Stages

# One launch beats several up to the first length, and is still offered up to the second.
ONE_BLOCK_DEFAULT = 2**14
ONE_BLOCK_LIMIT = 2**16

_ONE_BLOCK = [
    Schedule("one_block", threads, items)
    for threads, items in [(32, 4), (64, 4), (128, 4), (256, 4), (256, 16)]
]
_TOTALS = Schedule("one_block", 128, 16)  # It fits every Vulkan device.
# By its registers, the first keeps 96 KiB of float32 in flight on each H100 multiprocessor, and
# the second, with the same tile, 64 KiB.
_LOOK_BACK = [
    Schedule("look_back", threads, items)
    for threads, items in [(256, 32), (512, 16), (256, 16), (128, 24)]
]
_FALLBACK = [Schedule("decoupled_fallback", threads, 16) for threads in (256, 128)]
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
        partial_bytes = Arithmetic.of(self.operator, self.result).nbytes
        tiled = list(_THREE_STAGES)
        if device.format is ArtifactFormat.CUDA_PTX:
            tiled = [replace(s, items=s.items * 4 // partial_bytes) for s in _LOOK_BACK] + tiled
        elif device.software:
            tiled = _SERIAL + tiled + _FALLBACK
        else:
            tiled = _FALLBACK + tiled
        if itemsize(self.result) == partial_bytes:  # Else it rounds twice.
            tiled.append(_SCAN_THEN_ADD)
        if self.length > ONE_BLOCK_LIMIT:
            return tiled
        snug = [
            schedule
            for schedule in _ONE_BLOCK
            if schedule.threads >= min(self.length, 256) and tile_of(schedule) >= self.length
        ]
        one_block = snug + [s for s in reversed(_ONE_BLOCK) if s not in snug]
        return one_block + tiled if self.length <= ONE_BLOCK_DEFAULT else tiled + one_block

    def pipeline(self, schedule: Schedule, format: ArtifactFormat) -> Pipeline:
        stages = Stages(format, Arithmetic.of(self.operator, self.result))
        bound = ONE_BLOCK_LIMIT if schedule.algorithm == "one_block" else MAX_LENGTH
        length, exclusive = stages.build.scalar(bound), stages.build.scalar(1)
        x = stages.operand("x", self.dtype, length).in_quads()
        y = stages.result(self.result, length).in_quads()
        add = partial(_add, stages, schedule)
        tiles = ceil_div(length, tile_of(schedule))

        if schedule.algorithm == "one_block":
            add("scan_block", [x, y], count=length, exclusive=exclusive)
        elif schedule.algorithm == "look_back":
            state = look_back.state(stages, tiles)
            add("look_back", [x, y, state], count=length, exclusive=exclusive)
        elif schedule.algorithm == "decoupled_fallback":
            # A ticket, then three partials a tile, which take a word for each 16 bits.
            state = stages.zeros("state", tiles * (3 * stages.arithmetic.nbytes // 2) + 1)
            add("decoupled_fallback", [x, y, state], count=length, exclusive=exclusive)
        else:
            totals, bases = stages.partials("totals", tiles), stages.partials("bases", tiles)
            of_totals = [totals.read_as("x").in_quads(), bases.written_as("y").in_quads()]
            scan_totals = partial(_add, stages, _TOTALS, "scan_block", of_totals)
            bases = bases.read_as("bases")
            if schedule.algorithm == "scan_then_add":
                add("scan_each_tile", [x, y, totals], count=length, exclusive=exclusive)
                scan_totals(count=tiles, exclusive=1)
                add("add_bases", [y.updated(), bases], count=length)
            else:
                add("reduce_tiles", [x, totals], count=length)
                scan_totals(count=tiles, exclusive=1)
                add("scan_from_bases", [x, y, bases], count=length, exclusive=exclusive)
        return finish(stages.build, self)


def _add(
    stages: Stages, schedule: Schedule, entry: str, arguments: list[Argument], **scalars: Derivation
) -> None:
    """A kernel of scan.cu, scan.comp or scan_serial.comp."""
    threads, items = schedule.threads, schedule.items
    constants = {"ITEMS": items}
    shared_bytes = group_scan_bytes(stages.format, threads, items // 4, stages.arithmetic.nbytes)
    if entry == "look_back":
        constants |= look_back.constants(stages, threads)
        shared_bytes += look_back.shared_bytes(stages)
    if entry == "decoupled_fallback":
        constants["ACC_WORDS"] = stages.arithmetic.nbytes // 4
        shared_bytes += 35 * stages.arithmetic.nbytes  # Its window, a carry and a word.

    def groups(count: Derivation, *_: Derivation) -> Derivation:
        return minimum(count, 1) if entry == "scan_block" else ceil_div(count, threads * items)

    stages.add(
        f"scan_serial.{entry}" if is_serial(schedule) else f"scan.{entry}",
        f"{stages.variant(*arguments[:2])}_{threads}x{items}",
        arguments,
        scalars,
        groups=groups,
        threads=threads,
        constants=constants,
        shared_bytes=0 if is_serial(schedule) else shared_bytes,
    )
