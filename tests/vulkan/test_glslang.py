"""The library that compiles the tests' shaders gives what users get from glslangValidator."""

import numpy as np
import pytest

import accy
from accy.vulkan import compiler
from tests import glslang


@pytest.mark.parametrize("operation", [accy.cumsum, accy.cumprod, accy.sort, accy.transpose])
def test_the_same_bytes(vulkan, operation):
    for stage in accy.explain(operation, np.ones((300, 301)), None, device=vulkan).stages[:3]:
        text = compiler.source(stage.kernel)
        assert glslang.by_library(text) == glslang.by_program(stage.kernel, text)


@pytest.mark.parametrize("body", ["void main() { undeclared; }", "void other() {}", "#error"])
def test_a_fault_at_any_step_gives_nothing(body):
    assert glslang.by_library("#version 450\nvoid main() {}\n")
    assert glslang.by_library(f"#version 450\n{body}\n") is None
