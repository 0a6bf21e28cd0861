"""The benchmarks run, check their results and report. Nothing here looks at a time."""

import ctypes
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import accy
from accy.cuda.source import FOLDER
from accy.operations.declaration import OPERATIONS
from benchmarks import cases, peers
from benchmarks.bench import FIRST, RESIDENT, TRANSFERS, Bench
from benchmarks.gpu_check import __main__ as gpu_check
from benchmarks.gpu_check import workload
from benchmarks.gpu_check.shard import share
from benchmarks.gpu_check.steps import FAILED, MISSING, PASSED, TIMED_OUT, Step
from benchmarks.peers import cub_build
from benchmarks.report import headline, targets
from benchmarks.report.__main__ import main as report
from benchmarks.timing import Effort
from tests.support import NO_GPU, ROOT, run_cleanly, run_python


@pytest.fixture
def bench_on():
    def bench_on(device, chosen_peers):
        fixture = SimpleNamespace(pedantic=lambda call: None, enabled=False, extra_info={})
        return Bench(fixture, device, Effort(1, 1, 0), chosen_peers)

    return bench_on


def test_the_sweeps_and_their_report(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # pytest-benchmark would do nothing.
    saved = tmp_path / "smoke.json"
    options = "--sweep=smoke", "--device=cpu", "--device=vulkan", "--peer=numpy"
    # On Vulkan, these would spend most of the test's time in compiling shaders of their own.
    costly = "schedules or dtypes or shapes or keys or argsort or sorted_ids or segment_cumsum"
    costly += " or operations or fusion"
    options += "-k", f"not (vulkan and ({costly})) and not (cpu and first_call)"
    run_cleanly(
        "-m",
        "pytest",
        ROOT / "benchmarks",
        *options,
        f"--benchmark-json={saved}",
        ACCY_CXXFLAGS="-O0",
    )
    run = json.loads(saved.read_text())
    rows = [each["extra_info"] for each in run["benchmarks"]]
    assert not run["unmeasured"]
    assert {row["section"] for row in rows} >= {RESIDENT, TRANSFERS, FIRST}
    # A target is timed only beside the peers that it names.
    compared = [row for row in rows if "sweep" in row and "goals" not in row]
    assert compared
    assert {row["row"] for row in rows if row["table"] == "every operation"} == {*OPERATIONS}
    for row in compared:
        timed = {re.match(r"\w+", name)[0] for name in row["seconds"]}
        # NumPy has no form of a flat recurrence.
        assert (
            timed == {"accy", "copy"}
            if row["row"] == "linear_scan"
            else timed >= {"accy", "copy", "numpy"}
        )

    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    report([str(saved)])
    page = saved.with_suffix(".md").read_text(encoding="utf-8")
    assert accy.asarray([0], "vulkan").device.driver in page
    assert all(f"### {row['table']}" in page for row in rows)
    assert "There are no plots" in page
    assert re.search(r"## cpu: Targets\n\n(\|.*\n)+\| cumsum \| .* \| copy \| 0.80", page)
    assert all(
        f"| {work} | 2^10 " in page
        for work in ("cumsum", "training: a sum by Segments, as in GCN", "bincount")
    )


def test_the_headline_takes_the_fastest_library_at_the_largest_size():
    row = {"section": RESIDENT, "table": "cumsum by size", "row": "", "sweep": "size"}
    ratios = {"copy": 2, "numba": 1, "accy with clip": 1, "numpy.cumsum": 0.25, "torch.cumsum": 0.5}
    small = row | {"elements": 1, "ratios": {"numpy.cumsum": 9}}
    (line,) = headline.lines([row | {"elements": 2, "ratios": ratios}, small])
    assert (line.work, line.peer, line.speedup) == ("cumsum", "torch.cumsum", 2)


def test_a_target_is_judged_by_its_fastest_rival_and_its_easiest_goal():
    ratios = {"numpy.a": 0.25, "torch.b": 0.8, "read": 1.25, "copy": 9, targets.ONE_THREAD: 0.6}
    row = {"ratios": ratios, "goals": [(2, ["numpy", "torch"]), (1, ["read"]), (1, ["absent"])]}
    (outcome,) = targets.outcomes([row, {"ratios": ratios}])
    assert (outcome.rival, outcome.margin) == ("read", 0.8)
    assert outcome.serial_share(2) == pytest.approx(0.2)


def test_a_wrong_result_is_not_timed(bench_on, cpu):
    bench, case = bench_on(cpu, []), cases.cumsum(100)
    with pytest.raises(AssertionError, match="is wrong"):
        bench.compare("size", "", case, ours=lambda: 1.001 * case.resident(cpu)())
    assert not bench.benchmark.extra_info


def test_on_cuda_a_peer_that_fails_is_reported(bench_on, emulator, monkeypatch):
    """The emulator has none of CuPy's own operations."""
    monkeypatch.setattr(sys.modules["cupy"], "__version__", "emulated", raising=False)
    bench = bench_on(emulator, ["cupy"])
    try:
        bench.compare("size", "", cases.flatnonzero(1024))
    finally:
        sys.modules.pop("benchmarks.peers.cupy", None)
        peers._load.cache_clear()
    row = bench.benchmark.extra_info
    assert list(row["seconds"]) == ["accy", "copy"]
    assert list(row["failures"]) == ["cupy.flatnonzero"]


def test_the_sanitizers_workload_is_right_on_the_cpu(capfd):
    workload.main(["--device=cpu"])
    assert "calls were right" in capfd.readouterr().out


def test_the_sanitizers_workload_fails_on_a_wrong_result(monkeypatch):
    monkeypatch.setattr(accy, "flatnonzero", lambda mask, **_: np.flatnonzero(mask) + 1)
    with pytest.raises(AssertionError, match="is wrong"):
        workload.main(["--device=cpu"])


def test_the_sanitizers_workload_plans_every_cuda_source(emulator):
    plans = [
        accy.explain(case.function, **case.arrays, **case.options, **options, device=emulator)
        for case, options in workload.launches(emulator)
    ]
    planned = {stage.kernel.source for plan in plans for stage in plan.stages}
    assert planned == {
        str(path.relative_to(FOLDER).with_suffix("")) for path in FOLDER.rglob("*.cu")
    }


def test_shards_take_every_item_once():
    assert sorted(item for i in range(3) for item in share(range(10), f"{i}/3")) == [*range(10)]


def test_only_a_step_that_succeeds_has_passed(tmp_path):
    steps = [
        Step("hangs", 0.1, [["sleep", "60"]]),
        Step("absent", 30, [[str(tmp_path / "no such tool")]]),
        Step("one fails", 30, [["true"], ["false"]]),
        Step("skips", 30, [["echo", "3 skipped"]], r"\d+ passed"),
        Step("works", 30, [["echo", "3 passed"]], r"\d+ passed"),
    ]
    assert not gpu_check.check("A title", steps, tmp_path)
    summary = (tmp_path / "summary.md").read_text()
    for step, status in zip(steps, [TIMED_OUT, MISSING, FAILED, FAILED, PASSED], strict=True):
        assert f"| {step.name} | {status} |" in summary
    assert "3 skipped" in (tmp_path / "steps.log").read_text()
    assert gpu_check.check("A title", steps[-1:], tmp_path)


def test_gpu_check_ends_within_ten_minutes_even_if_every_step_hangs(tmp_path, monkeypatch):
    """The clock here moves only while a step is waited for, and no interrupt is heeded."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    def hang(process, timeout=None, wait=subprocess.Popen.wait):
        if timeout is None:  # After it has been killed.
            return wait(process, 30)
        clock.now += timeout
        raise subprocess.TimeoutExpired(process.args, timeout)

    monkeypatch.setattr("benchmarks.gpu_check.steps.time", clock)
    monkeypatch.setattr(subprocess.Popen, "wait", hang)
    steps = [
        replace(step, commands=[["sh", "-c", "trap '' INT; exec sleep 99"]] * len(step.commands))
        for step in gpu_check.steps(tmp_path, 2)
    ]
    assert not gpu_check.check("A title", steps, tmp_path)
    assert (tmp_path / "summary.md").read_text().count(TIMED_OUT) == len(steps)
    assert 0 < clock.now < 590


@pytest.mark.full
def test_no_step_of_gpu_check_passes_without_a_gpu(tmp_path, monkeypatch):
    """The contract tests then all skip, and pytest exits with 0."""
    monkeypatch.chdir(ROOT)
    for name, value in NO_GPU.items():
        monkeypatch.setenv(name, value)
    assert not gpu_check.check("A title", gpu_check.steps(tmp_path, 1), tmp_path)
    summary = (tmp_path / "summary.md").read_text()
    assert re.search(rf"\| contract tests \| {FAILED} \| \d+ \| \d+ skipped", summary)
    assert f"| {PASSED} |" not in summary


def test_gpu_check_fails_without_a_gpu(tmp_path):
    done = run_python("-m", "benchmarks.gpu_check", tmp_path, **NO_GPU)
    assert done.returncode == 1
    assert "needs a CUDA GPU" in done.stderr


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("nvcc"), reason="the CUB peer is built with nvcc")
def test_the_cub_peer_builds():
    library = ctypes.CDLL(cub_build.library("sm_90"))
    called = re.findall(r"_library\.(\w+)", (ROOT / "benchmarks/peers/cub.py").read_text())
    assert [hasattr(library, name) for name in called] == [True] * 4
