"""Records on disk survive rivals, crashes and damage, and never stop a computation."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import accy
from accy.folders import cache_folder
from accy.runtime.reference import H100
from tests.gpus import Described, blank
from tests.support import ROOT, assert_cumsum, run_cleanly, sample

# As version 1 stores it. Every later accy must find this file, and use it.
PATH_1 = "tuning/ecb2d205aef57ad8/b7c7cfc1b951d613.json"
RECORD_1 = {
    "format": "accy.tuning-record",
    "version": 1,
    "key": {
        "fingerprint": "ecb2d205aef57ad8",
        "family": "scan",
        "operation": "cumsum",
        "dtype": "f32_f32",
        "version": 1,
        "buckets": [131072],
    },
    "device": "NVIDIA H100",
    "schedule": {"algorithm": "look_back", "threads": 128, "items": 24},
    "seconds": 1e-5,
    "runner_up_seconds": 2e-5,
    "default_seconds": 3e-5,
    "samples": 9,
}


def store(folder, content):
    (folder / PATH_1).parent.mkdir(parents=True)
    (folder / PATH_1).write_bytes(
        content if type(content) is bytes else json.dumps(content).encode()
    )


def plan_for(length=100_000):
    return Described(accy.cumsum, blank(length)).plan(H100)


@pytest.mark.parametrize("chosen", [{"resident": 3}, {"delays": (450, 350)}, {}], ids=str)
def test_a_record_keeps_its_bounds_and_delays(records, tmp_path, chosen):
    """Without them, its schedule is stored as every earlier release stored it."""
    schedule = accy.Schedule("look_back", 256, 32, **chosen)
    key = Described(accy.cumsum, blank(100_000)).tuning_key(H100)
    records.add(accy.Record(key, "a GPU", schedule, 1.0, None, 1.0, 9))
    stored = json.loads((tmp_path / PATH_1).read_text())["schedule"]
    assert stored.keys() == {*RECORD_1["schedule"], *chosen}
    assert [record.schedule for record in records.stored()] == [schedule]
    assert (plan_for().tuned, plan_for().schedule) == (True, schedule)


def test_version_1_opens(records, tmp_path):
    store(tmp_path, RECORD_1)
    assert (plan_for().tuned, plan_for().schedule) == (True, accy.Schedule("look_back", 128, 24))
    (record,) = records.stored()
    assert (record.device, record.gain, record.samples) == ("NVIDIA H100", pytest.approx(3), 9)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\x00\x81",
        b"[]",
        b"null",
        b"[" * 100_000,
        json.dumps(RECORD_1).encode()[:-20],
        RECORD_1 | {"version": 2},
        RECORD_1 | {"seconds": 0},
        RECORD_1 | {"seconds": "fast"},
        RECORD_1 | {"schedule": None},
        RECORD_1 | {"schedule": RECORD_1["schedule"] | {"threads": [128]}},
        RECORD_1 | {"schedule": RECORD_1["schedule"] | {"threads": 4096}},
        RECORD_1 | {"schedule": RECORD_1["schedule"] | {"resident": [4]}},
        RECORD_1 | {"schedule": RECORD_1["schedule"] | {"delays": [450]}},
        RECORD_1 | {"key": RECORD_1["key"] | {"buckets": [64]}},
        RECORD_1 | {"key": RECORD_1["key"] | {"fingerprint": None}},
    ],
    ids=lambda content: str(content)[-24:],
)
def test_an_unusable_record_gives_one_warning_and_the_default(records, tmp_path, content):
    store(tmp_path, content)
    with pytest.warns(RuntimeWarning, match="is ignored.*accy tune --clear") as warnings:
        plans = [plan_for(length) for length in (100_000, 100_001, 100_000)]
    assert len(warnings) == 1
    assert {(plan.tuned, plan.schedule.threads) for plan in plans} == {(False, 256)}
    assert records.clear() == 1


TUNE = """
import sys, accy, numpy as np
for length in sys.argv[1:]:
    accy.tune(accy.transpose, np.zeros((2, int(length), 2), "float32"), (1, 0, 2), device="vulkan")
"""


def test_processes_that_tune_at_once_lose_nothing(vulkan, records):
    own_lengths = [4, 8, 16, 32]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda own: run_cleanly("-c", TUNE, 64, own, 128), own_lengths))
    assert [record.key.buckets[1] for record in records.stored()] == [*own_lengths, 64, 128]


def test_a_process_killed_as_it_writes(vulkan, records, tmp_path):
    run_cleanly("-c", TUNE, 64)
    before = records.stored()
    die = """
import json, os, signal
def dump(value, file, **options):
    file.write(json.dumps(value)[:40])
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
json.dump = dump
"""
    killed = subprocess.run([sys.executable, "-c", die + TUNE, "64"], cwd=ROOT, timeout=200)
    assert killed.returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("tuning/*/*"))) == 2
    assert records.stored() == before
    assert records.clear() == 1
    assert not list(tmp_path.glob("tuning/*/*"))


def test_a_read_only_folder_serves_its_records_and_stops_nothing(vulkan, records, monkeypatch):
    def refuse(path, mode="r", *args, **kwargs):
        if "w" in mode and cache_folder() in path.parents:
            raise PermissionError(13, "Permission denied")
        return open_path(path, mode, *args, **kwargs)

    run_cleanly("-c", TUNE, 64)
    open_path = Path.open
    monkeypatch.setattr(
        Path, "open", refuse
    )  # Permissions would not hold a test that runs as root.
    assert accy.explain(
        accy.transpose, sample((2, 64, 2), "float32"), (1, 0, 2), device=vulkan
    ).tuned
    x = sample(70_000, "float32")
    with pytest.warns(RuntimeWarning, match="cannot be stored.*ACCY_CACHE_DIR"):
        accy.tune(accy.cumsum, x, device=vulkan)
    assert accy.explain(accy.cumsum, x, device=vulkan).tuned
    assert_cumsum(accy.cumsum(x, device=vulkan), x)
    assert len(records.stored()) == 1


@pytest.mark.parametrize("damage", ["shaders", "folder"])
def test_a_new_process_computes_whatever_has_become_of_the_cache(records, tmp_path, damage):
    (tmp_path / "shaders").unlink()  # What is damaged must be its own, and not the shared ones.
    program = "import accy; print(accy.cumsum([1, 2], device='vulkan'))"
    run_cleanly("-c", program)
    (shader,) = tmp_path.rglob("*.spv")
    shader.write_bytes(shader.read_bytes()[:400] + b"\xff" * 400)
    folder = tmp_path if damage == "shaders" else shader
    assert run_cleanly("-c", program, ACCY_CACHE_DIR=str(folder)) == "[1 3]\n"


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_write_leaves_no_draft(vulkan, records, tmp_path, monkeypatch, step):
    def fail(*_):
        raise OSError("no space left")

    monkeypatch.setattr(f"os.{step}", fail)
    with pytest.warns(RuntimeWarning, match="cannot be stored"):
        accy.tune(accy.transpose, np.ones(3, "float32"), device=vulkan)
    assert not [*tmp_path.glob("tuning/*/*")]


@pytest.mark.parametrize("operation", [accy.cumprod, accy.segment_mean])
def test_a_record_of_a_narrower_accumulator_still_serves(emulator, records, operation):
    """In 0.1, these had fewer fields, and a thread took more items."""
    is_scan = operation is accy.cumprod
    call = Described(operation, blank((10**5, 8)), 0 if is_scan else blank(11, "int32"))
    old = accy.Schedule("look_back", 128, 15) if is_scan else accy.Schedule("merge_path", 128, 31)
    records.add(accy.Record(call.tuning_key(emulator), "a GPU", old, 1.0, None, 1.0, 9))
    plan = call.plan(emulator)
    assert (plan.tuned, plan.schedule.algorithm, plan.schedule.threads) == (
        True,
        old.algorithm,
        128,
    )


def test_a_record_serves_without_its_bounds_where_they_would_spill(records):
    plain = Described(accy.segment_sum, blank(10**5), blank(11, "int32"))
    weighted = Described(accy.segment_sum, *plain.arguments, weights=blank(10**5))
    bounded = accy.Schedule("merge_path", 256, 16, resident=5)
    records.add(accy.Record(plain.tuning_key(H100), "a GPU", bounded, 1.0, None, 1.0, 9))
    plans = [call.plan(H100) for call in (plain, weighted)]
    assert [(plan.tuned, plan.schedule.resident) for plan in plans] == [(True, 5), (True, None)]
