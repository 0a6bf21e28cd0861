"""The compiler, the cache of what it builds, and doing without either."""

import ctypes
import json
import os
import platform
import re
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import accy
from accy import kernel_cache
from accy.cpu import backend, compiler, toolchain
from accy.cpu.probe import processor
from accy.runtime import devices
from tests.support import run_cleanly, run_python, sample

TEXT = 'extern "C" __attribute__((visibility("default"))) int entry() { return 7; }'
PROGRAM = """
import numpy as np, accy
x = np.ones(2**18)
print(accy.cumsum(x)[-1], accy.cummax(x)[-1], accy.explain(accy.cumsum, x).schedule.algorithm)
"""
WITHOUT_ZIGLANG = "import sys; sys.modules['ziglang'] = None"


def run(text):
    library = compiler.load(toolchain.chosen_compiler(), text)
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
def test_with_no_working_compiler_numpy_answers_after_one_warning(command):
    done = run_python("-W", "always", "-c", PROGRAM, CXX=command)
    assert done.stdout == "262144.0 1.0 numpy\n"
    assert done.stderr.count("RuntimeWarning") == 1
    assert command.split()[0] in done.stderr
    assert "pip install ziglang" in done.stderr
    listed = json.loads(run_cleanly("-m", "accy", "devices", "--json", CXX=command))
    assert "only NumPy" in listed["unavailable"]["cpu kernels"]
    assert "CXX" in listed["unavailable"]["cpu kernels"]


def test_a_small_call_needs_no_compiler_and_gives_no_warning():
    program = "import accy; print(accy.cumsum([1, 2]))"
    assert run_cleanly("-W", "error", "-c", program, CXX="no-such-compiler") == "[1 3]\n"


def test_the_bundled_compiler_needs_nothing_of_the_system(tmp_path):
    (temporary := tmp_path / "臨時 files").mkdir()
    folders = {"TMPDIR": str(temporary), "ACCY_CACHE_DIR": str(tmp_path / "κρυφή μνήμη")}
    output = run_cleanly("-c", PROGRAM, PATH="", CXX="", HOME=str(temporary), **folders)
    assert output == "262144.0 1.0 chained\n"
    assert not [*temporary.iterdir()]


@pytest.mark.parametrize(
    ("path", "algorithm"), [(os.environ["PATH"], "chained"), ("", "numpy")], ids=["", "no PATH"]
)
def test_without_ziglang_the_systems_compiler_serves(path, algorithm):
    done = run_python("-c", WITHOUT_ZIGLANG + PROGRAM, CXX="", PATH=path)
    assert done.stdout == f"262144.0 1.0 {algorithm}\n"
    assert ("RuntimeWarning" in done.stderr) == (algorithm == "numpy")


def test_cxx_may_be_any_command_or_a_path_with_spaces(cache, tmp_path, monkeypatch):
    (folder := tmp_path / "my tools").mkdir()
    (folder / "c++").symlink_to(shutil.which("c++"))
    (folder / "wrapper.py").write_text("import os, sys; os.execvp(sys.argv[1], sys.argv[1:])")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    for command in (f"{folder}/c++", f"'{folder}/c++' -O1", f"{sys.executable} -m wrapper c++"):
        monkeypatch.setenv("CXX", command)
        assert run(TEXT) == 7


@pytest.mark.parametrize(("name", "value"), [("CXX", "c++ -O0"), ("ACCY_CXXFLAGS", "-O0")])
def test_a_users_options_override_ours(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert run(f"#ifndef __OPTIMIZE__\n{TEXT}\n#endif") == 7


def test_with_the_systems_compiler_records_of_earlier_releases_are_found(
    monkeypatch, default_compiler
):
    """These facts make the fingerprint, and are written as 0.2 wrote them."""
    monkeypatch.setenv("CXX", "c++")
    default_compiler()
    program, cpuinfo = Path(shutil.which("c++")).resolve(), Path("/proc/cpuinfo").read_text()
    features = re.search(r"^(?:flags|Features)\s*: (.*)", cpuinfo, re.MULTILINE)[1].strip()
    digest = kernel_cache.digest(features.encode())[:8]
    assert processor().family == f"{platform.machine()}-{digest}"
    assert processor().driver == f"{program.name} ({program.stat().st_size} bytes)"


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
    library = compiler.load(toolchain.chosen_compiler(), TEXT)
    assert str(cache) in Path("/proc/self/maps").read_text()
    del library
    assert str(cache) not in Path("/proc/self/maps").read_text()


def test_each_processor_has_its_own_libraries(cache, monkeypatch):
    compiler.load(toolchain.chosen_compiler(), TEXT)
    monkeypatch.setattr(compiler, "_macros_of", lambda _: "#define __ANOTHER_FEATURE__ 1")
    compiler.load(toolchain.chosen_compiler(), TEXT)
    assert len([*cache.glob("*.so")]) == 2


def test_a_folder_that_others_can_write_to_is_not_used(cache):
    cache.mkdir()
    cache.chmod(0o777)
    assert run(TEXT) == 7
    assert not [*cache.iterdir()]


def test_a_cache_that_cannot_be_written(monkeypatch):
    monkeypatch.setenv("ACCY_CACHE_DIR", os.devnull)
    assert run(TEXT) == 7


def test_every_instruction_set_and_compiler_gives_the_same_bits(monkeypatch, default_compiler):
    x, offsets = sample(200_004, "float32"), np.arange(448) ** 2
    weighted = accy.fuse(lambda x, y: (x * y).sum(-1))

    def results():
        by_offsets = accy.segment_sum(x, offsets, mode="clip")
        return np.concatenate([accy.cumsum(x), by_offsets, weighted(x.reshape(-1, 28), x[:28])])

    expected = results()
    older = ["-march=x86-64", "-march=x86-64-v3"] if platform.machine() == "x86_64" else ["-O2"]
    for command, option in [("c++", ""), *(("", each) for each in older)]:
        monkeypatch.setenv("CXX", command)
        monkeypatch.setenv("ACCY_CXXFLAGS", option)
        default_compiler()
        np.testing.assert_array_equal(results(), expected)


def test_a_programs_kernels_are_compiled_side_by_side(monkeypatch, default_compiler):
    monkeypatch.setenv("ACCY_NUM_THREADS", "2")
    monkeypatch.setattr(devices, "_backends", {})
    default_compiler()
    source, both = backend.source, threading.Barrier(2, timeout=60)
    monkeypatch.setattr(backend, "source", lambda kernel: (both.wait(), source(kernel))[1])
    two_passes = accy.fuse(lambda x: accy.cummax(accy.cumsum(x)))
    assert two_passes(np.ones(2**18))[-1] == 2**18


def test_microsofts_compiler_is_passed_over(monkeypatch):
    monkeypatch.setenv("CXX", "cl.exe")
    assert run(TEXT) == 7
