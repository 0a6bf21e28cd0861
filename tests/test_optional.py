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


def test_without_them_every_module_is_imported_or_skipped():
    """It looks for no test but one, since making all their cases is slow."""
    only = "-o", "python_classes=None", "-o", "python_functions=test_links"
    output = pytest_without_them("--collect-only", *only, ROOT / "tests")
    skipped = re.findall(r"^SKIPPED \S+ tests/(\S+):1: needs \w+$", output, re.MULTILINE)
    assert "chunks/test_dask.py" in skipped
    for_a_gpu = "contract/", "cuda/", "stress/", "chunks/test_streaming", "expressions/test_more"
    assert not [each for each in skipped if each.startswith(for_a_gpu)]


def test_without_them_only_the_tests_that_need_them_are_skipped():
    modules = [ROOT / "tests/contract" / name for name in ("test_times.py", "test_counts.py")]
    output = pytest_without_them(*modules, "-k", "pandas or (cpu and (difference or any_counts))")
    needed = re.findall(r"^SKIPPED .*: needs (.*)", output, re.MULTILINE)
    assert {*needed} == {
        "pandas",
        "hypothesis",
    }
    assert re.search(r"\d+ passed", output)
