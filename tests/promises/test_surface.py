"""What a program may rely on. Lines may be added to surface.txt, and never changed or removed."""

import argparse
import inspect
import itertools
from pathlib import Path

import numpy as np
import torch

import accy
from accy import cli, pipelines
from tests.support import run_cleanly

ATTRIBUTES = {
    "Device": "kind index name",
    "VulkanArray": "shape dtype ndim size device reshape __len__ __array__ nbytes T real astype "
    "view copy item __getitem__ __array_ufunc__ __add__ __iadd__ __float__ __int__ __bool__",
    "Segments": "offsets counts ids order __len__ keys to",
    "torch.Segments": "offsets counts ids order __len__ keys to",
    "jax.Segments": "offsets counts ids order __len__ keys to",
    "Schedule": "algorithm threads items",
    "Plan": "format schedule tuned scratch_bytes stages chunks passes",
    "pass": "work stored_bytes reason",
    "stage": "target grid threads",
    "Record": "schedule seconds runner_up_seconds default_seconds samples gain",
    "ArtifactFormat": "CUDA_PTX VULKAN_SPIRV METAL_MSL",
}


def parameters(name, function):
    yield name
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = "" if each.kind is each.KEYWORD_ONLY else f" at {position}"
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"{name}({each.name}{default}), {each.kind.description}{place}"


def surface():
    # dir(accy) also has sum, min and max, which __all__ leaves out.
    others = pipelines, accy.torch, accy.torch.scatter, accy.jax, accy.dask
    for module, names in [
        (accy, {*dir(accy)} - {"__version__"}),
        *((m, m.__all__) for m in others),
    ]:
        for name in names:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from parameters(path, value) if inspect.isfunction(value) else [path]
    yield from itertools.islice(parameters("accy.Operator", accy.Operator), 1, None)
    for kind in (pipelines.Builder, pipelines.Program):
        for name, method in inspect.getmembers(kind, inspect.isfunction):
            if not name.startswith("_"):
                yield from parameters(f"accy.pipelines.{kind.__name__}.{name}", method)
    for command, module in cli._COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        module.add_arguments(parser)
        for action in parser._actions:
            for choice in action.choices or [""]:
                yield " ".join(filter(None, ["accy", command, *action.option_strings, choice]))


def test_names_parameters_and_flags():
    assert sorted(surface()) == Path(__file__).with_name("surface.txt").read_text().splitlines()


def test_a_star_import_takes_all_but_the_names_of_builtins():
    assert {*dir(accy)} - {*accy.__all__} == {"__version__", "max", "min", "sum"}


def test_attributes(vulkan, records):
    x = accy.asarray(np.ones((2, 64, 2), "float32"), vulkan)
    plan, record = accy.explain(accy.cumsum, x), accy.tune(accy.transpose, x, (1, 0, 2))
    groups = accy.segments([0, 2]), accy.torch.segments(torch.tensor([0, 2]))
    groups += (accy.jax.segments([0, 2]),)
    values = [vulkan, x, *groups, plan.schedule, plan, plan.passes[0], plan.stages[0], record]
    values.append(accy.ArtifactFormat)
    for value, (kind, names) in zip(values, ATTRIBUTES.items(), strict=True):
        assert [name for name in names.split() if not hasattr(value, name)] == [], kind


def test_numpy_is_enough():
    program = """
import runpy, sys
sys.modules.update(dict.fromkeys(["cuda", "cupy", "platformdirs", "rich", "vulkan"]))
sys.modules["accy.vulkan._binding"] = None
import accy
print(accy.segment_sum([1, 2, 3], [0, 1, 3]), accy.devices())
sys.argv = ["accy", "devices"]
runpy.run_module("accy")
"""
    output = run_cleanly("-c", program)
    assert output.startswith("[1 5] [<accy device cpu: ")
    for way_out in ("pip install 'cupy-cuda", "install a wheel of accy"):
        assert way_out in output
