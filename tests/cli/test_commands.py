import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

import accy
from accy.cli import cases, check, main
from accy.tuning.key import fingerprint
from tests.support import NO_GPU, ROOT, run_cleanly, run_python, validation_messages


def command(line, **environment):
    return run_cleanly("-m", "accy", *line.split(), **environment)


def test_help_and_version():
    assert command("--version") == f"accy {accy.__version__}\n"
    overview = command("--help")
    for name in ("devices", "check", "tune", "explain", "export"):
        assert name in overview
        assert command(f"{name} --help").startswith(f"usage: accy {name}")


def test_devices(vulkan):
    text, listed = command("devices"), json.loads(command("devices --json"))["devices"]
    assert text.splitlines()[0].split(None, 1) == ["cpu", accy.devices()[0].name]
    assert vulkan.name in text
    assert fingerprint(vulkan) in text
    (entry,) = [device for device in listed if device["device"] == str(vulkan)]
    assert entry["fingerprint"] == fingerprint(vulkan)
    assert entry["limits"]["buffer_bytes"] == vulkan.limits.buffer_bytes


def test_devices_says_all_that_is_missing():
    *_, cuda, vulkan, cpu = command("devices", CXX="no-such-compiler", **NO_GPU).splitlines()
    assert "pip install ziglang" in cpu
    assert cuda.split()[:2] == ["cuda", "unavailable:"]
    assert "mesa-vulkan-drivers" in vulkan


def test_explain_plans_for_cuda_with_no_gpu():
    assert "H100 (assumed" in command("explain cumsum --shape 1000000", **NO_GPU)
    line = "explain transpose --shape 4096,4096 --dtype int32 --device cuda --json"
    plan = json.loads(command(line, **NO_GPU))
    assert (plan["format"], plan["present"]) == ("cuda_ptx", False)
    assert [stage["grid"] for stage in plan["stages"]] == [[4096, 1, 1]]


@pytest.mark.parametrize(
    ("narrowing", "count"),
    [("--operation transpose", 2), pytest.param("", 6, marks=pytest.mark.full)],
)
def test_tune_then_a_new_process_then_list_and_clear(vulkan, records, narrowing, count):
    explain = "explain transpose --shape 30,60 --device vulkan"
    assert "(tuned)" not in command(explain)
    heading, *rows = command(f"tune --device vulkan --largest 2048 {narrowing}").splitlines()
    assert heading.split()[-1] == "gain"
    assert len(rows) == count
    assert "(tuned)" in command(explain)
    listed = json.loads(command("tune --list --json"))
    assert len(listed) == count
    assert min(record["gain"] for record in listed) >= 1
    assert command("tune --clear --device vulkan") == f"Cleared {count} records.\n"
    assert command("tune --list") == "There are no tuning records.\n"
    assert "(tuned)" not in command(explain)


def test_ctrl_c_keeps_what_is_finished_and_a_terminal_gets_a_bar(vulkan, records):
    tuning = subprocess.Popen(
        [sys.executable, "-m", "accy", "tune", "--device", "vulkan", "--operation", "transpose"],
        cwd=ROOT,
        env=os.environ | {"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1", "TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(records.stored()) < 2 and tuning.poll() is None:
        time.sleep(0.05)
    tuning.send_signal(signal.SIGINT)
    output, errors = tuning.communicate(timeout=100)
    assert tuning.returncode == 130
    assert "transpose_1_0" in output
    assert "%" in errors
    assert errors.endswith("accy tune: interrupted\n")
    assert 2 <= len(records.stored()) < 15


@pytest.mark.full
def test_check_passes_with_no_compiler():
    assert command("check --device cpu", PATH="", CXX="c++").endswith("All checks passed.\n")


# In the quick form, the next test runs the checks of the scans on Vulkan.
@pytest.mark.full("vulkan", "emulator")
def test_check_passes(device, capfd, full, monkeypatch):
    if not full and device.kind == "cpu":
        monkeypatch.setattr(check, "cases_for", lambda cpu: [*cases.cases_for(cpu)][::3])
    assert main(["check", "--device", str(device)]) == 0
    output = capfd.readouterr().out
    assert device.name in output
    assert output.endswith("All checks passed.\n")
    assert not validation_messages(output)


def test_check_fails_on_a_broken_kernel_that_no_default_uses(
    vulkan, plant_fault, capfd, monkeypatch
):
    def is_flat_scan(case):
        algorithm = getattr(case.schedule, "algorithm", None)
        chosen = case.example.name in ("cumsum", "scan") and len(case.example.shape) == 1
        return chosen and algorithm in ("scan_then_add", "reduce_then_scan_serial")

    monkeypatch.setattr(check, "cases_for", lambda gpu: filter(is_flat_scan, cases.cases_for(gpu)))
    plant_fault(
        "add_prefixes", "among_tiles(GROUP, aggregates", "among_tiles(GROUP & ~1u, aggregates"
    )
    assert main(["check", "--device", "vulkan", "--json"]) == 1
    report = json.loads(capfd.readouterr().out)
    assert report["passed"] > 14
    # Each length of more than one tile fails, for a sum and for an operator that does not commute.
    assert Counter(failure.split()[1] for failure in report["failures"]) == {"cumsum": 4, "scan": 3}
    assert all("scan_then_add" in failure for failure in report["failures"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("frobnicate", "invalid choice"),
        ("check --device tpu", "unknown device"),
        ("check --device vulkan:99", "no usable vulkan:99"),
        ("tune --largest 5", "at least 1024"),
        ("tune --clear --operation cumsum", "give only --device"),
        ("tune --clear --dtype int8", "give only --device"),
        ("explain transpose --shape 3,4 --axes 0,99999999999999999999999", "too large"),
        ("tune --device vulkan --dtype complex64 --operation cummax", "no order"),
        ("explain cumsum", "--shape"),
        ("explain cumsum --shape big", "4096,4096"),
        ("explain cumsum --shape=-4", "negative"),
        ("explain cumsum --shape 4 --dtype float33", "not a dtype"),
        ("explain cumsum --shape 4 --dtype str", "must hold numbers"),
        ("explain cumsum --shape 4 --axes 0", "for transpose alone"),
        ("export cumsum --format cpu_native --out x", "invalid choice"),
        ("explain cumsum --shape 99999999999999999999", "32-bit"),
        ("explain transpose --shape 4 --axis 0", "--axis is for argsort, "),
        ("explain cumsum --shape 4,4 --axis 2", "out of bounds"),
        ("explain transpose --shape 4,4 --axes 0,5", "out of bounds"),
        ("export cumsum --format dxil --out x", "invalid choice"),
        ("export transpose --axes 1,2,0 --format vulkan_spirv --out x", "simplest form"),
        ("export cumsum --format vulkan_spirv --out /dev/null/x", "Not a directory"),
    ],
)
def test_a_mistake_prints_one_line(line, message, capfd):
    try:
        status = main(line.split())
    except SystemExit as leaving:
        status = leaving.code
    assert status
    (error,) = capfd.readouterr().err.splitlines()
    assert message in error


def test_tune_stops_if_it_cannot_store(vulkan):
    command = "-m accy tune --device vulkan --operation transpose"
    done = run_python(*command.split(), ACCY_CACHE_DIR=os.devnull)
    assert done.returncode == 1
    (error,) = done.stderr.splitlines()
    assert "ACCY_CACHE_DIR" in error


def test_with_no_gpu_it_tunes_the_cpu(records):
    explain = "explain cumsum --shape 1024 --device cpu"
    assert "NumPy, with nothing compiled\n" in command(explain.replace("1024", "100"))
    run_cleanly("-m", "accy", "tune", "--largest=1024", "--operation=cumsum", **NO_GPU)
    assert "(tuned)" in command(explain)
    assert "scan.sums" in command("explain cumsum --shape 1000000 --device cpu")
