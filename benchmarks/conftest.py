"""The sweeps' options and fixtures, and what their JSON says of the run."""

import itertools
import json
import math
import os
from collections import Counter
from contextlib import nullcontext

import pytest

import accy
from accy.arguments.placement import named_device
from benchmarks import peers
from benchmarks.bench import Bench
from benchmarks.selection import Values
from benchmarks.timing import Effort

_EFFORTS = {"smoke": Effort(1, 1, 0), "default": Effort(5, 11, 0.8), "full": Effort(9, 51, 4)}
_NVIDIA = 0x10DE

_peer_failures = Counter()
_unfinished = set()


def pytest_addoption(parser):
    group = parser.getgroup("accy's benchmarks")
    group.addoption("--sweep", choices=_EFFORTS, default="default")
    group.addoption("--rounds", type=int, help="so many of every call, however long they take")
    group.addoption("--device", action="append", help="may be repeated; default: every device")
    group.addoption("--peer", action="append", choices=peers.NAMES, help="default: every peer")
    group.addoption("--rows", help="a file to which each row is added as JSON, once it is timed")


def pytest_configure(config):
    config.addinivalue_line(
        "markers",
        "sweep(gpus_only=False, **parameters): each is a list, Values, or a function that gives a "
        "device's Values",
    )


def pytest_generate_tests(metafunc):
    """Every benchmark runs on every device, with each combination of its `sweep` parameters."""
    if "device" not in metafunc.fixturenames:
        return
    mark = metafunc.definition.get_closest_marker("sweep")
    parameters = dict(mark.kwargs) if mark else {}
    gpus_only = parameters.pop("gpus_only", False)
    combinations = [
        pytest.param(device, *values, id="-".join(map(_name_of, (device, *values))))
        for device in _devices(metafunc.config)
        if device.kind != "cpu" or not gpus_only
        for values in itertools.product(
            *(_values(each, device, metafunc.config.option.sweep) for each in parameters.values())
        )
    ]
    metafunc.parametrize(["device", *parameters], combinations)


def pytest_collection_modifyitems(items):
    """A sweep with no values in this selection is left out, where pytest would call it skipped."""
    items[:] = [item for item in items if not _is_empty_sweep(item)]


def _is_empty_sweep(item):
    return "device" in item.fixturenames and not isinstance(
        item.callspec.params["device"], accy.Device
    )


def _values(parameter, device, sweep):
    values = parameter(device) if callable(parameter) else parameter
    return (values if isinstance(values, Values) else Values(values)).of(sweep)


def _name_of(value):
    return getattr(value, "__name__", str(value))


def _devices(config):
    """Naming a device leaves the other back ends unloaded."""
    try:
        return [*map(named_device, config.option.device or [])] or accy.devices()
    except (accy.DeviceUnavailable, ValueError) as error:
        raise pytest.UsageError(str(error)) from None


@pytest.fixture(scope="session", autouse=True)
def no_tuning_records(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ACCY_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def bench(benchmark, device, pytestconfig):
    option, current = pytestconfig.option, nullcontext()
    if device.kind == "cuda":
        import cupy

        current = cupy.cuda.Device(device.index)
    rounds = option.rounds
    effort = Effort(rounds, rounds, math.inf) if rounds else _EFFORTS[option.sweep]
    with current:
        yield Bench(benchmark, device, effort, option.peer or peers.NAMES)
    _peer_failures.update(benchmark.extra_info.get("failures", {}).items())
    if option.rows and benchmark.extra_info:
        with open(option.rows, "a") as file:
            print(json.dumps(benchmark.extra_info), file=file)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except accy.DeviceLimitExceeded as error:
        pytest.skip(str(error))


def pytest_report_header(config):
    return [f"{name}: {description}" for name, description in _described(config).items()]


def _described(config):
    return {
        str(device): device.name + (f", driver {_driver(device)}" if device.kind != "cpu" else "")
        for device in _devices(config)
    }


def _driver(gpu):
    """Its version as people write it, and the number that holds it."""
    number = int(gpu.driver)
    if gpu.kind == "cuda":
        return f"for CUDA {number // 1000}.{number % 1000 // 10} ({number})"
    if gpu.vendor_id == _NVIDIA:
        return f"{number >> 22}.{number >> 14 & 0xFF}.{number >> 6 & 0xFF:02} ({number})"
    return f"{number >> 22}.{number >> 12 & 0x3FF}.{number & 0xFFF} ({number})"


def pytest_benchmark_update_machine_info(config, machine_info):
    machine_info.update(
        accy=accy.__version__,
        cores=len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        devices=_described(config),
    )


def pytest_benchmark_update_json(config, output_json):
    """A case that failed has no row, so the report needs to be told of it."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    unmeasured = [
        f"{report.head_line}: {report.longrepr[2] if report.skipped else 'FAILED'}"
        for outcome in ("failed", "error", "skipped")
        for report in reporter.stats.get(outcome, [])
    ]
    if _unfinished:
        unmeasured.append(f"The run ended early, with {len(_unfinished)} cases to go.")
    output_json.update(sweep=config.option.sweep, peers=peers.versions, unmeasured=unmeasured)


def pytest_collection_finish(session):
    _unfinished.update(item.nodeid for item in session.items)


def pytest_runtest_logfinish(nodeid):
    _unfinished.discard(nodeid)


def pytest_terminal_summary(terminalreporter):
    if _peer_failures:
        terminalreporter.section("peers that failed, and were not timed", red=True)
        for (name, error), cases in _peer_failures.items():
            terminalreporter.line(f"{name}, in {cases} of the cases: {error}")
