"""glslang inside the tests' own process, where a shader takes a twentieth of the time.

glslangValidator builds its tables of built-ins anew for each shader, and the library only once.
The programs that tests start still use glslangValidator.
"""

import ctypes
import functools
import subprocess
import warnings
from pathlib import Path

from accy.vulkan import compiler
from tests.native import library

by_program = compiler._compile


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@functools.cache
def _glslang():
    try:
        archives = _output("pkg-config", "--libs", "--static", "spirv", "glslang").split()
        path = library(
            Path(__file__).with_suffix(".cpp").read_text(),
            # The validation layer has its own copy of some of these, and the two must not mix.
            "-Wl,--exclude-libs,ALL",
            *("-Wl,--start-group", *archives, "-lglslang-default-resource-limits"),
            "-Wl,--end-group",
            depends_on=_output(compiler.GLSLANG, "--version"),
        )
        function = ctypes.PyDLL(path).compile  # PyDLL keeps the interpreter's lock.
    except (OSError, subprocess.CalledProcessError) as error:
        warnings.warn(f"shaders compile slowly without glslang-dev: {error}", stacklevel=1)
        return None
    function.restype = ctypes.c_void_p
    return function


def by_library(text):
    """The SPIR-V, or None if the text does not compile or there is no library."""
    if not _glslang():
        return None
    size = ctypes.c_size_t()
    return ctypes.string_at(_glslang()(text.encode(), ctypes.byref(size)), size.value) or None


def compile_quickly(kernel, text):
    """Stands in for `compiler._compile`. Every error comes from the program, as a user sees it."""
    return by_library(text) or by_program(kernel, text)
