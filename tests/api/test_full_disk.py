"""A limit on the size of files stands in for a full disk, for this process and its compilers."""

import textwrap

import pytest

from tests.support import run_cleanly

PRELUDE = """
import resource, sys, warnings
import numpy as np
import accy
from accy.cli import main

def leave_room(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
"""


@pytest.fixture
def run(tmp_path):
    def run(program):
        (temporary := tmp_path / "temporary").mkdir()
        folders = {"TMPDIR": str(temporary), "ACCY_CACHE_DIR": str(tmp_path / "cache")}
        output = run_cleanly("-Bc", PRELUDE + textwrap.dedent(program), tmp_path, **folders)
        assert not [*temporary.iterdir()]
        assert not [*tmp_path.rglob("*.draft")]
        return output

    return run


def test_a_later_kernel_names_the_cause_and_compiles_once_there_is_room(run):
    output = run("""
        accy.cumsum(x := np.ones(2**18))
        leave_room(100)
        try:
            accy.cummax(x)
        except accy.DeviceUnavailable as error:
            print(error)
        leave_room(resource.RLIM_INFINITY)
        print(accy.cummax(x)[-1])
    """)
    assert "File size limit exceeded); free some space, or set TMPDIR" in output
    assert "CXX" not in output
    assert output.endswith("\n1.0\n")


def test_shaders_and_records_need_no_room(run, tmp_path):
    output = run("""
        x = accy.asarray(np.ones(3), "vulkan")
        leave_room(100)
        print(accy.to_numpy(accy.cumsum(x)))
        with warnings.catch_warnings(record=True) as seen:
            accy.tune(accy.transpose, x)
        print(seen[0].message)
    """)
    assert "[1. 2. 3.]" in output
    assert "File too large" in output
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_an_export_that_does_not_fit_leaves_things_as_they_were(run, tmp_path):
    output = run("""
        from pathlib import Path
        sys.stderr, old = sys.stdout, Path(sys.argv[1], "old")
        export = lambda name, to: main(["export", name, "--format=vulkan_spirv", f"--out={to}"])
        files = lambda: {path: path.read_bytes() for path in old.iterdir()}
        assert export("cumsum", old) == 0
        before = files()
        leave_room(1000)
        assert export("cummax", old) == export("cumsum", old.parent / "new" / "er") == 1
        assert files() == before
    """)
    assert f"File too large: '{tmp_path / 'old'}" in output
    assert not (tmp_path / "new").exists()
