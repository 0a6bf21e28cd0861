"""Every public function has a typed result, and a docstring with its parameters and an example."""

import doctest
import inspect
import re
from operator import attrgetter

import dask.array as da
import jax
import numpy as np
import pytest
import torch

import accy

MODULES = {"": accy, "torch.": accy.torch, "jax.": accy.jax, "dask.": accy.dask}
FUNCTIONS = [
    prefix + name
    for prefix, module in MODULES.items()
    for name in dir(module)
    if inspect.isfunction(getattr(module, name))
]
NAMES = {"accy": accy, "np": np, "torch": torch, "da": da, "jax": jax, "jnp": jax.numpy}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_parameters_and_the_result(name):
    function = attrgetter(name)(accy)
    signature, text = inspect.signature(function), inspect.getdoc(function)
    listed = text.partition("----------\n")[2].partition("Examples")[0]
    headings = " ".join(re.findall(r"^\S.*", listed, re.MULTILINE))
    assert {*signature.parameters} <= {*re.findall(r"\w+", headings)}
    assert signature.return_annotation not in (signature.empty, "Any")


@pytest.mark.parametrize("name", [*FUNCTIONS, "Operator", "VulkanArray"])
def test_the_example(name, records):
    text = inspect.getdoc(attrgetter(name)(accy))
    example = doctest.DocTestParser().get_doctest(text, NAMES.copy(), name, None, 0)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted
    assert not results.failed
