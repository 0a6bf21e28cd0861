"""Print the plan for a call. With no CUDA GPU, --device cuda plans for an H100."""

import argparse

import accy
from accy.arguments.placement import named_device
from accy.cli import options
from accy.model.schedule import as_stored
from accy.runtime.devices import GPU_KINDS, survey
from accy.runtime.reference import H100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_call(parser, shape_help="of x, such as 1000 or 4096,4096", needs_shape=True)
    parser.add_argument("--device", help="default: CUDA if there is any, else Vulkan, else an H100")
    options.add_json(parser)


def run(given: argparse.Namespace) -> int:
    name = given.device or next((kind for kind in GPU_KINDS if survey(kind)[0]), "cuda")
    absent = name in ("cuda", "cuda:0") and not survey("cuda")[0]
    gpu = H100 if absent else named_device(name)
    example = options.example_of(given, given.shape)
    call = example.bind(example.blanks(gpu), gpu)
    plan = accy.explain(call.func, *call.args, **call.keywords)
    assert plan.schedule
    if given.json:
        stages = [{"target": s.target, "grid": s.grid, "threads": s.threads} for s in plan.stages]
        options.print_json(
            {
                "device": str(gpu),
                "name": gpu.name,
                "present": not absent,
                "format": plan.format.value,
                "schedule": as_stored(plan.schedule),
                "tuned": plan.tuned,
                "scratch_bytes": plan.scratch_bytes,
                "stages": stages,
            }
        )
    else:
        print(f"{gpu}, {gpu.name}{' (assumed: there is no CUDA GPU here)' * absent}\n{plan}")
    return 0
