"""The benchmarks run, check their results and report. Nothing here looks at a time."""

import ctypes
import json
import re
import shutil
import sys
from types import SimpleNamespace

import pytest

import accy
from accy.operations.declaration import OPERATIONS
from benchmarks import cases, peers
from benchmarks.bench import FIRST, RESIDENT, TRANSFERS, Bench
from benchmarks.peers import cub_build
from benchmarks.report import headline, targets
from benchmarks.report.__main__ import main as report
from benchmarks.timing import Effort
from tests.support import ROOT, run_cleanly


@pytest.fixture
def bench_on():
    def bench_on(device, chosen_peers):
        fixture = SimpleNamespace(pedantic=lambda call: None, enabled=False, extra_info={})
        return Bench(fixture, device, Effort(1, 1, 0), chosen_peers)

    return bench_on


@pytest.mark.full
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


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("nvcc"), reason="the CUB peer is built with nvcc")
def test_the_cub_peer_builds():
    library = ctypes.CDLL(cub_build.library("sm_90"))
    called = re.findall(r"_library\.(\w+)", (ROOT / "benchmarks/peers/cub.py").read_text())
    assert [hasattr(library, name) for name in called] == [True] * 4
