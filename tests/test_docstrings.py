"""Every public function has a typed result, and a docstring with its parameters and an example."""

import doctest
import inspect
import re

import numpy as np
import pytest

import accy

FUNCTIONS = [name for name in dir(accy) if inspect.isfunction(getattr(accy, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_parameters_and_the_result(name):
    function = getattr(accy, name)
    signature, text = inspect.signature(function), inspect.getdoc(function)
    listed = text.partition("----------\n")[2].partition("Examples")[0]
    headings = " ".join(re.findall(r"^\S.*", listed, re.MULTILINE))
    assert {*signature.parameters} <= {*re.findall(r"\w+", headings)}
    assert signature.return_annotation not in (signature.empty, "Any")


@pytest.mark.parametrize("name", [*FUNCTIONS, "Operator", "VulkanArray"])
def test_the_example(name, records):
    text = inspect.getdoc(getattr(accy, name))
    example = doctest.DocTestParser().get_doctest(text, {"accy": accy, "np": np}, name, None, 0)
    results = doctest.DocTestRunner().run(example)
    assert results.attempted
    assert not results.failed
