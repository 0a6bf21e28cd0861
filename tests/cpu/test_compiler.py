"""The compiler, the cache of what it builds, and doing without either."""

import ctypes
import json
import os
import platform
from pathlib import Path

import numpy as np
import pytest

import accy
from accy import kernel_cache
from accy.cpu import compiler
from tests.support import run_cleanly, sample

TEXT = 'extern "C" int entry() { return 7; }'
PROGRAM = "import numpy as np, accy; print(accy.cumsum(np.ones(2**18))[-1])"


def run(text):
    library = compiler.load(("c++",), text)
    return ctypes.CFUNCTYPE(ctypes.c_int)(library.address)()


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("ACCY_CACHE_DIR", str(tmp_path))
    return tmp_path / "cpu"


def test_a_first_small_call_starts_no_program():
    program = """
import subprocess, accy
subprocess.run = subprocess.Popen = None
print(accy.cumsum([1, 2]), accy.segment_sum([1, 2], segment_ids=[1, 0]), accy.argsort([2, 1]))
"""
    assert run_cleanly("-c", program) == "[1 3] [2 1] [1 0]\n"


@pytest.mark.parametrize("command", ["no-such-compiler", "false", "c++ -DIndex=1"])
def test_with_no_working_compiler_numpy_answers(command):
    assert run_cleanly("-c", PROGRAM, CXX=command) == "262144.0\n"
    listed = json.loads(run_cleanly("-m", "accy", "devices", "--json", CXX=command))
    assert "only NumPy" in listed["unavailable"]["cpu kernels"]
    assert "CXX" in listed["unavailable"]["cpu kernels"]


def test_a_library_is_built_once_and_again_if_it_is_damaged(cache, monkeypatch):
    assert run(TEXT) == 7
    (library,) = cache.glob("*.so")
    assert cache.stat().st_mode & 0o077 == 0
    assert len([*cache.iterdir()]) == 2  # With its checksum, and no draft.
    with monkeypatch.context() as patch:
        patch.delattr(compiler, "_run")
        assert run(TEXT) == 7
    content = library.read_bytes()
    library.write_bytes(content[:1000])
    assert run(TEXT) == 7
    assert library.stat().st_size == len(content)


def test_a_full_cache_loses_what_has_gone_unused_for_longest(cache, monkeypatch):
    monkeypatch.setattr(kernel_cache, "MOST_KERNELS", 4)
    cache.mkdir()
    (cache / "a stray draft").touch()
    for k in range(20):
        kernel_cache.write(cache / f"{k}.so", b"code")
        for path in cache.iterdir():  # The clock may be too coarse to tell the turns apart.
            os.utime(path, (path.stat().st_mtime - 1,) * 2)
        assert kernel_cache.read(cache / "0.so") == b"code"
    assert sorted(path.name for path in cache.iterdir()) == [
        f"{k}.{suffix}" for k in (0, 17, 18, 19) for suffix in ("sha256", "so")
    ]


def test_a_library_is_unloaded_when_it_is_dropped(cache):
    library = compiler.load(("c++",), TEXT)
    assert str(cache) in Path("/proc/self/maps").read_text()
    del library
    assert str(cache) not in Path("/proc/self/maps").read_text()


def test_each_processor_has_its_own_libraries(cache, monkeypatch):
    compiler.load(("c++",), TEXT)
    monkeypatch.setattr(compiler, "_target_of", lambda _: "#define __ANOTHER_FEATURE__ 1")
    compiler.load(("c++",), TEXT)
    assert len([*cache.glob("*.so")]) == 2


def test_a_folder_that_others_can_write_to_is_not_used(cache):
    cache.mkdir()
    cache.chmod(0o777)
    assert run(TEXT) == 7
    assert not [*cache.iterdir()]


def test_a_cache_that_cannot_be_written(monkeypatch):
    monkeypatch.setenv("ACCY_CACHE_DIR", os.devnull)
    assert run(TEXT) == 7


def test_every_instruction_set_gives_the_same_bits(monkeypatch, optimised):
    x = sample(200_003, "float64")
    expected = accy.cumsum(x)
    older = ["-march=x86-64", "-march=x86-64-v3"] if platform.machine() == "x86_64" else ["-O2"]
    for option in older:
        monkeypatch.setenv("CXX", f"c++ {option}")
        optimised()
        np.testing.assert_array_equal(accy.cumsum(x), expected)
