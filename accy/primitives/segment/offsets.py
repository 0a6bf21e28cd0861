"""CSR offsets, and passes over those that are resident on a device."""

from dataclasses import dataclass

from accy.expressions.access import NamedArray
from accy.model.derivation import ceil_div
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.primitives.primitive import Primitive, Sizes
from accy.primitives.stages import HELPER_THREADS, Argument, Stages
from accy.primitives.tiles import is_serial, tile_of

_GROUP = Schedule("offsets", HELPER_THREADS, 16)
_SERIAL = Schedule("offsets_serial", 32, 2064)


def offsets_array(dtype: str) -> NamedArray:
    """The offsets as an operand. Their axis, `edges`, is one longer than `segments`."""
    return NamedArray("offsets", dtype, ("edges",))


@dataclass(frozen=True)
class CheckOffsets(Primitive):
    """Checks that the offsets partition the rows, and gives all zeros if so.

    `types` is their dtype.
    """

    family = "offsets"
    scalars = ("rows", "segments")

    @property
    def operands(self) -> tuple[NamedArray, ...]:
        return (offsets_array(self.types),)

    def derive(self, scalars: Sizes) -> Sizes:
        return {**scalars, "edges": scalars["segments"] + 1}

    def extents(self, sizes: Sizes) -> tuple[int, ...]:
        return (max(sizes["rows"], sizes["segments"]),)

    def candidates(self, sizes: Sizes, gpu: Gpu) -> list[Schedule]:
        return [_SERIAL if gpu.software else _GROUP]

    def add_stages(self, stages: Stages, schedule: Schedule) -> None:
        # Each tile writes its own verdict. One shared flag would need clearing, which is another
        # launch.
        verdicts = stages.result("uint32", ceil_div(stages.sizes["edges"], tile_of(schedule)))
        entry = "check_offsets_serial" if is_serial(schedule) else "check_offsets"
        _add(stages, entry, {"verdicts": verdicts.written()}, schedule)


def flag_decrease(stages: Stages) -> Argument:
    """A flag that is set if the offsets decrease.

    A decrease that clipping removes may not set it.
    """
    flag = stages.scratch(1, zeroed=True)
    _add(stages, "flag_decrease", {"flag": flag.updated()})
    return flag


def flag_heads(stages: Stages, reverse: bool) -> Argument:
    """The head flags, one bit for each row. Two words pad them, as kernels read 64 bits at once."""
    flags = stages.scratch(ceil_div(stages.sizes["rows"], 32) + 2, zeroed=True)
    _add(stages, "flag_heads", {"head_flags": flags.updated()}, reverse=reverse)
    return flags


def _add(
    stages: Stages,
    entry: str,
    output: dict[str, Argument],
    schedule: Schedule = _GROUP,
    reverse: bool = False,
) -> None:
    stages.add(
        f"segment/offsets.{entry}",
        {"offsets": stages.arrays["offsets"].in_quads(), **output},
        {name: stages.sizes[name] for name in ("rows", "segments")},
        groups=ceil_div(stages.sizes["edges"], schedule.threads * schedule.items),
        threads=schedule.threads,
        constants={"ITEMS": schedule.items, "REVERSE": int(reverse)},
        shared_bytes=4,
    )
