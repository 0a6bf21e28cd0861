"""Checks of CSR offsets that are resident on a device."""

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Binary, Scalar, ceil_div
from accy.model.device import ArtifactFormat
from accy.model.kernel import BufferParameter, Kernel
from accy.model.pipeline import Pipeline
from accy.ops.problem import MAX_LENGTH, REGISTRY, declare, tag

_THREADS = 128
_ITEMS = 16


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


def flag_decrease(dtype: str, format: ArtifactFormat) -> Kernel:
    """Sets a zeroed flag if the offsets, once clipped to the rows, ever decrease."""
    return _declare(format, "flag_decrease", dtype, BufferParameter("flag", "uint32", "update"))


def _groups(segments: Scalar) -> Binary:
    return ceil_div(segments + 1, _THREADS * _ITEMS)


def _declare(format: ArtifactFormat, entry: str, dtype: str, output: BufferParameter) -> Kernel:
    return declare(
        format,
        f"offsets.{entry}",
        tag(dtype),
        [BufferParameter("offsets", dtype), output],
        ["rows", "segments"],
        groups=_groups(Scalar(1)),
        threads=_THREADS,
        constants={"ITEMS": _ITEMS},
        shared_bytes=4,
    )
