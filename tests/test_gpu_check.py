"""gpu_check's steps and report, as far as a machine with no GPU can show them."""

import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import accy
from accy.cuda.source import FOLDER
from benchmarks import peers
from benchmarks.gpu_check import __main__ as gpu_check
from benchmarks.gpu_check import plan, summary, workload
from benchmarks.gpu_check.shard import share
from benchmarks.gpu_check.steps import FAILED, LEFT_OUT, PASSED, PASSED_SO_FAR, TIMED_OUT, Step
from benchmarks.programs import PROGRAMS, Graph, Program
from tests.support import NO_GPU, ROOT, run_python


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # pytest-benchmark would do nothing.
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def check(work):
    """Runs steps, and gives whether they passed, and the summary."""

    def check(*steps):
        passed = gpu_check.check("A title", steps, work, work.parent)
        return passed, (work.parent / gpu_check.SUMMARY).read_text(encoding="utf-8")

    return check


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


def test_the_sanitizers_workload_fails_on_a_wrong_program(monkeypatch):
    monkeypatch.setattr(workload, "launches", lambda device: [])
    monkeypatch.setattr(Program, "answer", lambda *given, own=Program.answer: 1.001 * own(*given))
    with pytest.raises(AssertionError, match="Not equal"):
        workload.main(["--device=cpu"])


def test_shards_take_every_item_once():
    assert sorted(item for i in range(3) for item in share(range(10), f"{i}/3")) == [*range(10)]


def test_only_a_step_that_succeeds_has_passed(check):
    steps = [
        Step("hangs", 0.1, [["sleep", "60"]], fills_its_time=True),
        Step("one fails", 30, [["true"], ["false"]]),
        Step("skips", 30, [["echo", "3 skipped"]], r"\d+ passed"),
        Step("absent", 30, [["false"]], obstacle="it has no tool"),
        Step("works", 30, [["echo", "3 passed"]] * 2, r"\d+ passed"),
    ]
    passed, page = check(*steps)
    assert not passed
    assert "NOT PASSED: hangs, one fails, skips." in page
    for step, status in zip(steps, [TIMED_OUT, FAILED, FAILED, LEFT_OUT, PASSED], strict=True):
        assert f"| {step.name} | {status} |" in page
    passed, page = check(*steps[-2:])
    assert passed
    assert "| 6 passed |" in page
    assert "- absent: it has no tool" in page


@pytest.mark.parametrize(("answer", "status"), [(2, PASSED_SO_FAR), (3, FAILED)])
def test_tests_that_outlast_their_time(check, work, monkeypatch, answer, status):
    """The time is up once a slow case has begun, which is after the first case of every test.

    That case waits in a finalizer, where Python swallows the interrupt.
    """
    begun = work / "begun"
    (work / "test_some.py").write_text(f"""
import time, pytest
class Slow:
    def __del__(self):
        open("{begun}", "w").close()
        time.sleep(60)
@pytest.mark.parametrize("make", [int, Slow, Slow])
def test_slow(make): make()
def test_sum(): assert 1 + 1 == {answer}
def test_absent(): pytest.skip("needs a package")
""")
    clock = SimpleNamespace(monotonic=lambda: 60.0 * begun.exists())
    monkeypatch.setattr("benchmarks.gpu_check.steps.time", clock)
    monkeypatch.setattr("benchmarks.gpu_check.steps._PULSE_SECONDS", 0.1)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = [sys.executable, "-m", "pytest", "-rs", "-p", "benchmarks.gpu_check.shard", str(work)]
    passed, page = check(Step("tests", 30, [command], r"\d+ passed", fills_its_time=True))
    assert f"| tests | {status} | 60 | 5 chosen, " in page
    assert "test_some.py: needs a package" in page
    assert passed == ("- the rest of tests: the time ran out" in page) == (answer == 2)
    assert ("test_some.py::test_sum" in page) == (answer == 3)


def test_the_report_is_whole_while_a_step_runs(check, work, monkeypatch):
    """The second step ends only once the archive holds what it has printed."""
    monkeypatch.setattr("benchmarks.gpu_check.steps._PULSE_SECONDS", 0.05)
    archive, copy = work.parent / gpu_check.ARCHIVE, work.parent / "copy.zip"
    waiting = f"""
import pathlib, zipfile
print("3", "passed", flush=True)
copy = pathlib.Path("{copy}")
while not (copy.exists() and b"3 passed" in zipfile.ZipFile(copy).read("second-0.log")):
    copy.write_bytes(open("{archive}", "rb").read())
"""
    steps = Step("first", 30, [["true"]]), Step("second", 30, [[sys.executable, "-c", waiting]])
    assert check(*steps)[0]
    early = zipfile.ZipFile(copy).read(gpu_check.SUMMARY).decode()
    assert "The run did not finish." in early
    assert f"| first | {PASSED} |" in early
    left = {each.name for each in work.parent.iterdir()} - {work.name, copy.name}
    assert left == {gpu_check.SUMMARY, gpu_check.ARCHIVE}


def test_an_aim_is_judged_by_its_fastest_rival():
    row = {"device": "cuda:0", "row": "sort", "elements": 8, "seconds": {"accy": 0.001}}
    row |= {"ratios": {"cub.a": 0.5, "cub.b": 1.25, "copy": 9}, "inexact": [], "failures": {}}
    aims = [("easy", 0.8, "cub."), ("hard", 0.9, "cub."), ("alone", 1, "torch")]
    page = summary.page("A title", [], [row | {"aim": aim} for aim in aims], True)
    assert "| 1.000 | cub.a 2.00; cub.b 0.80; copy 0.11 | easy | met |" in page
    assert "| hard | **missed** |" in page
    assert "| alone | no such rival |" in page


def test_every_aim_and_program_gets_its_figure(check, work, monkeypatch):
    """The step for Vulkan runs here on the CPU, on little data."""
    monkeypatch.setenv("ACCY_CXXFLAGS", "-O0")
    (step,) = [each for each in plan.steps(work, 1) if each.name == "vulkan-aims"]
    command = [each.replace("=vulkan", "=cpu") for each in step.commands[0]] + ["--sweep=smoke"]
    passed, page = check(replace(step, seconds=200, commands=[command], obstacle=None))
    assert passed
    assert page.count("| 90% of a copy |") == 3
    assert page.count("| level with CUB |") == page.count("| level with cuSPARSE |") == 2
    assert re.search(r"\| attention \|.*\| 3 times PyTorch's gather and scatter \|", page)
    assert all(f"| {name} |" in page for name in PROGRAMS)


@pytest.mark.parametrize("name", PROGRAMS)
def test_pytorchs_gather_and_scatter_gives_a_programs_answer(name, cpu, monkeypatch):
    monkeypatch.setitem(peers.BY_DEVICE, "cpu", ["torch_eager"])
    program = PROGRAMS[name]
    arguments = program.arguments(Graph(8, 64))
    entries = peers.enter_program(program, arguments, program.answer(*arguments), cpu)
    assert ([*entries.calls], entries.inexact) == (["torch gather and scatter"], [])


def test_gpu_check_ends_within_ten_minutes_even_if_every_step_hangs(check, work, monkeypatch):
    """The clock here moves only while a step is waited for, and no interrupt is heeded."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    def hang(process, timeout=None, wait=subprocess.Popen.wait):
        if timeout is None:  # After it has been killed.
            return wait(process, 30)
        clock.now += timeout
        raise subprocess.TimeoutExpired(process.args, timeout)

    monkeypatch.setattr("benchmarks.gpu_check.steps.time", clock)
    monkeypatch.setattr(subprocess.Popen, "wait", hang)
    deaf = ["sh", "-c", "trap '' INT; exec sleep 99"]
    steps = [
        replace(step, commands=[deaf] * len(step.commands), obstacle=None)
        for step in plan.steps(work, 2)
    ]
    passed, page = check(*steps)
    assert not passed
    assert page.count(TIMED_OUT) == len(steps)
    assert 0 < clock.now < 590


@pytest.mark.full
def test_no_step_of_gpu_check_passes_without_a_gpu(check, work, monkeypatch, fresh_survey):
    """The tests that need one then skip, and pytest exits with 0."""
    for name, value in NO_GPU.items():
        monkeypatch.setenv(name, value)
    passed, page = check(*plan.steps(work, 1))
    assert not passed
    assert re.search(rf"\| tests \| {FAILED} \| .* \d+ skipped", page)
    assert f"| {PASSED}" not in page


def test_gpu_check_fails_without_a_gpu(tmp_path):
    done = run_python("-m", "benchmarks.gpu_check", tmp_path, **NO_GPU)
    assert done.returncode == 1
    assert "needs a CUDA GPU" in done.stderr
