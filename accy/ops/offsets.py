"""Passes over CSR offsets that are resident on a device."""

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation, Scalar, ceil_div
from accy.model.device import ArtifactFormat, Gpu
from accy.model.kernel import BufferParameter, Kernel
from accy.model.pipeline import Pipeline
from accy.model.schedule import Schedule
from accy.ops.kernels import HELPER_THREADS, declare, tag, tile_of
from accy.ops.problem import MAX_LENGTH
from accy.ops.stages import Argument, Stages

_GROUP = Schedule("offsets", HELPER_THREADS, 16)
_SERIAL = Schedule("offsets_serial", 32, 2064)


def check_pipeline(dtype: str, device: Gpu) -> Pipeline:
    """Takes (rows, segments). Its result is all zeros if the offsets partition the rows."""
    build = PipelineBuilder()
    rows, segments = build.scalar(MAX_LENGTH), build.scalar(MAX_LENGTH)
    offsets = build.operand(dtype, segments + 1)
    entry, shape = (
        ("check_offsets_serial", _SERIAL) if device.software else ("check_offsets", _GROUP)
    )
    # A verdict for each tile needs no clearing, which would be a launch of its own.
    verdicts = build.result("uint32", ceil_div(segments + 1, tile_of(shape)))
    output = BufferParameter("verdicts", "uint32", "write")
    kernel = _declare(device.format, entry, dtype, output, shape)
    build.stage(kernel, [offsets, verdicts], [rows, segments])
    return build.build("accy.pipeline.check_offsets")


def flag_decrease(
    stages: Stages, offsets: Argument, rows: Derivation, segments: Derivation
) -> Argument:
    """A flag that is set if the offsets decrease. It may not be, if clipping evens that out."""
    flag = stages.zeros("flag", 1)
    kernel = _declare(stages.format, "flag_decrease", offsets.parameter.dtype, flag.parameter)
    stages.build.stage(kernel, [offsets.buffer, flag.buffer], [rows, segments])
    return flag.read_as("flag")


def mark_heads(
    stages: Stages, offsets: Argument, rows: Derivation, segments: Derivation, reverse: bool
) -> Argument:
    """The marks that heads.glsl and heads.cuh read: two words, the rows' bits, and two spare."""
    marks = stages.zeros("marks", ceil_div(rows, 32) + 4)
    dtype = offsets.parameter.dtype
    kernel = _declare(stages.format, "mark_heads", dtype, marks.parameter, reverse=reverse)
    stages.build.stage(kernel, [offsets.buffer, marks.buffer], [rows, segments])
    return marks


def _declare(
    format: ArtifactFormat,
    entry: str,
    dtype: str,
    output: BufferParameter,
    shape: Schedule = _GROUP,
    reverse: bool = False,
) -> Kernel:
    return declare(
        format,
        f"offsets.{entry}",
        tag(dtype) + "_reverse" * reverse,
        [BufferParameter("offsets", dtype, quads=True), output],
        ["rows", "segments"],
        groups=ceil_div(Scalar(1) + 1, shape.threads * shape.items),
        threads=shape.threads,
        constants={"ITEMS": shape.items, "REVERSE": int(reverse)},
        shared_bytes=4,
    )
