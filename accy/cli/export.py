"""Write an operation's compiled kernels and a manifest to a folder. This needs no GPU."""

import argparse
from pathlib import Path

from accy.cli import options
from accy.cli.operations import problem_of
from accy.export import folder
from accy.model.device import ArtifactFormat
from accy.runtime import planner
from accy.runtime.reference import H100, MODEST_VULKAN_GPU


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_call(
        parser,
        shape_help="to suit the schedule to, which may bound the sizes; default: large",
        needs_shape=False,
    )
    parser.add_argument("--format", required=True, choices=[f.value for f in ArtifactFormat])
    parser.add_argument("--out", required=True, type=Path, help="the folder")
    options.add_json(parser)


def run(given: argparse.Namespace) -> int:
    format = ArtifactFormat(given.format)
    gpu = H100 if format is ArtifactFormat.CUDA_PTX else MODEST_VULKAN_GPU
    rank = len(given.axes or (1, 0)) if given.operation == "transpose" else 1
    shape = given.shape or [max(round(2 ** (28 / rank)), 2)] * rank
    # No one checks the offsets or ids that an export is given, so it must be safe on any.
    problem = problem_of(given, shape, gpu, checked=False)
    if given.operation == "transpose" and len(problem.extents) != len(shape):
        raise ValueError(
            "a transpose is exported in its simplest form; drop axes of extent 1, and merge "
            "neighbours that stay together, as 1,2,0 becomes 1,0"
        )
    paths = folder.write(problem, next(planner.schedules(problem, gpu)), format, given.out)
    if given.json:
        options.print_json({"files": [*map(str, paths)]})
    else:
        print(*paths, sep="\n")
    return 0
