"""Checks and times accy on the current CUDA GPU, through CUDA and through Vulkan."""

import argparse
import json
import os
import shutil
import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import accy
from accy.arguments.placement import named_device
from benchmarks.gpu_check import plan, summary
from benchmarks.gpu_check.steps import RUNNING, run_all

ROOT = Path(__file__).parents[2]
SUMMARY, ARCHIVE = "summary.md", "gpu-check.zip"


def check(title, steps, work, folder):
    """Runs the steps, and returns whether all that ran have passed.

    The report is rewritten every few seconds, in case the run is cut off.
    """
    outcomes = {}

    def publish(is_finished=False):
        text = summary.page(title, outcomes.values(), _rows(work / plan.ROWS), is_finished)
        (work / SUMMARY).write_text(text, encoding="utf-8")
        # A draft is renamed, so a run that is killed leaves a whole archive.
        os.replace(shutil.make_archive(folder / "draft", "zip", work), folder / ARCHIVE)
        shutil.copy(work / SUMMARY, folder)
        return text

    with closing(run_all(steps, work)) as running:
        for each in running:
            outcomes[each.name] = each
            publish()
            if each.status != RUNNING:
                print(f"{each.name}: {each.status}: {summary.detail(each)}", flush=True)
    print(f"\n{publish(is_finished=True)}\nAll of it is in {folder / ARCHIVE}")
    return summary.has_passed(outcomes.values())


def _rows(file):
    """Reads the benchmarks' rows, and leaves out a last line that is only partly written."""
    return [*map(json.loads, file.read_text().split("\n")[:-1])] if file.exists() else []


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("folder", type=Path, help=f"where {SUMMARY} and {ARCHIVE} are left")
    folder = parser.parse_args(argv).folder.resolve()
    try:
        gpu = named_device("cuda")
    except accy.DeviceUnavailable as error:
        sys.exit(f"gpu-check needs a CUDA GPU, and checked nothing: {error}")
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(ROOT)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So the steps' processes end too.
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as work:
        # A new cache has no tuning records, and accy needs no platformdirs to find it.
        os.environ["ACCY_CACHE_DIR"] = cache
        title = f"gpu-check on {gpu.name} ({gpu.family}), driver {gpu.driver}"
        steps = plan.steps(Path(work), len(os.sched_getaffinity(0)))
        return int(not check(title, steps, Path(work), folder))


if __name__ == "__main__":
    sys.exit(main())
