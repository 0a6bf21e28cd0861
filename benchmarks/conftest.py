"""Every figure names its device and driver, and is for default schedules unless it says not."""

import timeit

import numpy as np
import pytest

import accy


@pytest.fixture(autouse=True)
def no_tuning_records(monkeypatch, tmp_path):
    monkeypatch.setenv("ACCY_CACHE_DIR", str(tmp_path))


def pytest_report_header():
    return [f"{d}: {d.name}, driver {d.driver}" for d in accy.devices() if d.kind != "cpu"]


def pytest_benchmark_update_machine_info(machine_info):
    machine_info["devices"] = pytest_report_header()


_ratios = []


@pytest.fixture
def measure(benchmark, request):
    """Benchmarks one of several calls. The first is ours, and is also timed in turns with the rest.

    A shared machine's speed drifts between one benchmark and the next, but not within a round.
    """

    def measure(calls, name, rounds=30):
        if name != next(iter(calls)):
            benchmark.pedantic(calls[name], rounds=rounds, warmup_rounds=2)
            return
        times = []

        def take_turns():
            times.append([timeit.timeit(call, number=1) for call in calls.values()])

        benchmark.pedantic(calls[name], setup=take_turns, rounds=rounds, warmup_rounds=2)
        _, *medians = np.median([turn[0] / np.array(turn) for turn in times], axis=0)
        ratios = dict(zip(list(calls)[1:], medians, strict=True))
        benchmark.extra_info["time as a multiple of"] = ratios
        shown = ", ".join(f"{ratio:.2f} x {peer}" for peer, ratio in ratios.items())
        _ratios.append(f"{request.node.name} takes {shown}")

    return measure


def pytest_terminal_summary(terminalreporter):
    for line in _ratios:
        terminalreporter.line(line)
