"""A pytest plugin that skips what needs a package that is not installed, and nothing else.

A GPU machine may lack any of these, and have no way to install them. A module that imports one at
its top is skipped whole, so a module with tests for a GPU imports it in the tests that need it.
tests/test_optional.py fails if one is missing, so a run of the whole suite never passes without.
"""

from importlib.util import find_spec

import pytest

PACKAGES = [
    *("awkward", "dask", "distributed", "hypothesis", "jax", "mpmath", "pandas", "platformdirs"),
    *("polars", "pyarrow", "rich", "torch", "torch_geometric", "vulkan", "xarray", "ziglang"),
]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed:
        _skip_if_optional(report, report.call.excinfo.value.__cause__, collector.path)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo:
        _skip_if_optional(report, call.excinfo.value, item.path)
    return report


def _skip_if_optional(report, error, path):
    if isinstance(error, ModuleNotFoundError):
        package = str(error.name).partition(".")[0]
        if package in PACKAGES and not find_spec(package):
            report.outcome, report.longrepr = "skipped", (str(path), 1, f"needs {package}")
