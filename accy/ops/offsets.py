"""Passes over CSR offsets that are resident on a device."""

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Binary, Derivation, Scalar, ceil_div
from accy.model.device import ArtifactFormat
from accy.model.kernel import BufferParameter, Kernel
from accy.model.pipeline import Pipeline
from accy.ops.problem import MAX_LENGTH, REGISTRY, declare, tag
from accy.ops.stages import HELPER_THREADS, Argument, Stages

_ITEMS = 32


def check_pipeline(dtype: str, format: ArtifactFormat) -> Pipeline:
    """Takes (rows, segments). Its result is all zeros if the offsets partition the rows."""
    build = PipelineBuilder()
    rows, segments = build.scalar(MAX_LENGTH), build.scalar(MAX_LENGTH)
    offsets = build.operand(dtype, segments + 1)
    # A verdict for each group needs no clearing, which would be a launch of its own.
    verdicts = build.result("uint32", _groups(segments))
    kernel = _declare(
        format, "check_offsets", dtype, BufferParameter("verdicts", "uint32", "write")
    )
    build.stage(kernel, [offsets, verdicts], [rows, segments])
    return build.register(REGISTRY, f"accy.pipeline.offsets.check_{tag(dtype)}", 1)


def flag_decrease(
    stages: Stages, offsets: Argument, rows: Derivation, segments: Derivation
) -> Argument:
    """A flag that is set if the offsets, once clipped to the rows, ever decrease."""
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
    kernel = _declare(stages.format, "mark_heads", dtype, marks.parameter, reverse)
    stages.build.stage(kernel, [offsets.buffer, marks.buffer], [rows, segments])
    return marks


def _groups(segments: Scalar) -> Binary:
    return ceil_div(segments + 1, HELPER_THREADS * _ITEMS)


def _declare(
    format: ArtifactFormat, entry: str, dtype: str, output: BufferParameter, reverse: bool = False
) -> Kernel:
    return declare(
        format,
        f"offsets.{entry}",
        tag(dtype) + "_reverse" * reverse,
        [BufferParameter("offsets", dtype, quads=True), output],
        ["rows", "segments"],
        groups=_groups(Scalar(1)),
        threads=HELPER_THREADS,
        constants={"ITEMS": _ITEMS, "REVERSE": int(reverse)},
        shared_bytes=4,
    )
