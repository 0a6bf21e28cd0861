"""What sorting and selection share: tiles count their elements, and a scan gives them places."""

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Derivation
from accy.model.device import ArtifactFormat
from accy.model.pipeline import Reference
from accy.model.schedule import Schedule
from accy.ops.arithmetic import Arithmetic
from accy.ops.problem import MAX_LENGTH, is_serial, itemsize
from accy.ops.scan import Scan

COUNTING = Arithmetic.of("sum", "uint32").constants


def opaque(dtype: str) -> str:
    """The dtype that stands for all of this size, where elements are only moved."""
    return "complex128" if itemsize(dtype) == 16 else f"uint{8 * itemsize(dtype)}"


def scan_schedule(format: ArtifactFormat, schedule: Schedule) -> Schedule:
    """One that takes any length, and fits every device that `schedule` fits."""
    if format is ArtifactFormat.CUDA_PTX:
        return Schedule("look_back", 256, 16)
    if is_serial(schedule):
        return Schedule("reduce_then_scan_serial", 32, 2064)
    return Schedule("reduce_then_scan", 128, 16)


def pipeline_target(name: str, variant: str, format: ArtifactFormat, schedule: Schedule) -> str:
    """Formats differ in their scans, so each has a target of its own."""
    shape = f"{schedule.threads}x{schedule.items}"
    return f"accy.pipeline.{name}.{schedule.algorithm}_{variant}_{shape}_{format.value}"


def scan_counts(
    build: PipelineBuilder,
    format: ArtifactFormat,
    schedule: Schedule,
    counts: Reference,
    sums: Reference,
    length: Derivation,
    exclusive: bool,
) -> None:
    scan = Scan("sum", "uint32", "uint32", MAX_LENGTH, exclusive)
    pipeline = scan.pipeline(scan_schedule(format, schedule), format)
    build.include(pipeline, [counts, sums], [length, int(exclusive)])
