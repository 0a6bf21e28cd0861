"""A GPU machine may lack the optional packages, and the machine that runs everything may not."""

import re
from importlib.util import find_spec

from tests.optional import PACKAGES
from tests.support import ROOT, run_cleanly

_WITHOUT_THEM = f"""
import sys, pytest
sys.modules.update(dict.fromkeys({PACKAGES}))
sys.exit(pytest.main(sys.argv[1:]))
"""


def pytest_without_them(*arguments):
    options = "-q", "-p", "no:cacheprovider"
    return run_cleanly(
        "-c", _WITHOUT_THEM, *options, *arguments, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"
    )


def test_every_optional_package_is_installed():
    assert [name for name in PACKAGES if not find_spec(name)] == []


def test_without_them_every_module_is_collected_or_skipped():
    output = pytest_without_them("--collect-only", "-m", "gpu", ROOT / "tests")
    skipped = re.findall(r"^SKIPPED \S+ (\S+):1: needs \w+$", output, re.MULTILINE)
    assert "tests/chunks/test_dask.py" in skipped
    assert not [each for each in skipped if each.startswith(("tests/contract", "tests/cuda"))]
    assert "test_streaming.py::" in output
    assert "test_more_ufuncs.py::" in output


def test_without_them_only_the_tests_that_need_them_are_skipped():
    modules = [ROOT / "tests/contract" / name for name in ("test_times.py", "test_counts.py")]
    output = pytest_without_them(*modules, "-k", "cpu or pandas")
    needed = re.findall(r"^SKIPPED .*: needs (.*)", output, re.MULTILINE)
    assert {*needed} == {
        "pandas",
        "hypothesis",
    }
    assert re.search(r"\d+ passed", output)
