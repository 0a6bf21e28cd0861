"""Write an operation's compiled kernels and a manifest to a folder. This needs no GPU."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from accy.cli import options
from accy.cli.examples import Example, is_by_segments, parameters_of
from accy.cli.joining import as_one_pipeline
from accy.export import folder
from accy.expressions.dtypes import part_of
from accy.lazy.dry_run import DryRun
from accy.model.derivation import Scalar, extent
from accy.model.device import ArtifactFormat, Gpu
from accy.model.pipeline import Bound, Pipeline
from accy.operations.declaration import OPERATIONS
from accy.runtime.reference import H100, MODEST_VULKAN_GPU

_LARGE = 2**28
# An operation that needs one of these arguments is not exported.
_OBSTACLES = {
    "operator": "the command cannot be given your operator",
    "indices": "an export cannot check indices",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_call(
        parser,
        shape_help="to suit the schedule to, which may bound the sizes; default: large",
        needs_shape=False,
    )
    parser.add_argument(
        "--format",
        required=True,
        choices=[f.value for f in ArtifactFormat if f is not ArtifactFormat.CPU_NATIVE],
    )
    parser.add_argument("--out", required=True, type=Path, help="the folder")
    options.add_json(parser)


def run(given: argparse.Namespace) -> int:
    format = ArtifactFormat(given.format)
    gpu = replace(H100 if format is ArtifactFormat.CUDA_PTX else MODEST_VULKAN_GPU, exports=True)
    example = _example(given, gpu)
    dry_run = example.dry_run(gpu)
    pipeline, scalars = as_one_pipeline(dry_run)
    if "axes" in parameters_of(example.operation) and len(scalars) != len(example.shape):
        raise ValueError(
            "a transpose is exported in its simplest form; drop axes of extent 1, and merge "
            "neighbours that stay together, as 1,2,0 becomes 1,0"
        )
    if obstacle := _obstacle(example, dry_run, pipeline, scalars):
        raise ValueError(
            f"{example.name} cannot be exported, as {obstacle}; call accy.{example.name} from "
            "Python, or write the kernel with accy.pipelines"
        )
    main = dry_run.main_job()
    schedule = main.plan().schedule
    assert schedule
    paths = folder.write(main.primitive.operation, pipeline, scalars, schedule, format, given.out)
    if given.json:
        options.print_json({"files": [*map(str, paths)]})
    else:
        print(*paths, sep="\n")
    return 0


def _example(given: argparse.Namespace, gpu: Gpu) -> Example:
    parameters = parameters_of(OPERATIONS[given.operation])
    rank = len(given.axes or (1, 0)) if "axes" in parameters else 1
    example = options.example_of(given, given.shape or [max(round(_LARGE ** (1 / rank)), 2)] * rank)
    if "mode" in parameters:  # No one checks an export's offsets or ids, so it must take any.
        mode = "drop" if "segment_ids" in example.given else "clip"
        example = replace(example, given={**example.given, "mode": mode})
    if (
        given.dtype.kind == "c" and example.dry_run(gpu).main_pass().label.samples == "terms"
    ):  # It is a sum.
        return _as_parts(example)
    return example


def _as_parts(example: Example) -> Example:
    """A complex sum is the sum of each part, and the parts are a last axis of real numbers."""
    axis, shape = example.given.get("axis", 0) % len(example.shape), [*example.shape, 2]
    if not is_by_segments(parameters_of(example.operation)):  # A scan regroups short lines.
        shape[axis] = max(shape[axis], 2)
    part = part_of(np.dtype(example.dtype))
    return Example(example.operation, tuple(shape), part, {**example.given, "axis": axis})


def _obstacle(
    example: Example, dry_run: DryRun, pipeline: Pipeline, scalars: list[str]
) -> str | None:
    """Why the pipeline would be of no use, or wrong for some scalars that its bounds admit."""
    for name, parameter in parameters_of(example.operation).items():
        if name in _OBSTACLES and parameter.default is parameter.empty:
            return _OBSTACLES[name]
    if not (
        example.operation.exports and all(job.primitive.is_exportable for job in dry_run.jobs())
    ):
        return "its stages depend on the call's sizes or values"
    for position, name in enumerate(scalars):
        values = {job.sizes[name] for job in dry_run.jobs() if name in job.primitive.scalars}
        # A complex number has two parts, whatever a caller says.
        if len(values) > 1 or name == "parts" or not _is_free(pipeline, position):
            return f"its scalar {name} is not one that a caller may freely choose"
    return None


def _is_free(pipeline: Pipeline, position: int) -> bool:
    """Whether a scalar is a flag, or an extent of an array. The operation computes any other."""
    buffers, positions = pipeline.operands + pipeline.results, range(pipeline.scalar_count)
    lengths = [
        [
            extent(buffer.extent, [value if k == position else 1 for k in positions])
            for buffer in buffers
        ]
        for value in (1, 2)
    ]
    return Bound(Scalar(position), 1) in pipeline.bounds or lengths[0] != lengths[1]
