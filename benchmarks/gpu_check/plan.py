"""The steps of the check on this machine, with their time budgets."""

import os
import shutil
import sys
from pathlib import Path

from accy.runtime.devices import survey
from benchmarks.gpu_check.steps import Step

ROWS = "aims.jsonl"
_PYTHON = [sys.executable, "-u", "-m"]
# With -v, the log of a process that hangs ends with the name of its test.
_PYTEST = [*_PYTHON, "pytest", "-v", "-rsfE", "--tb=short", "-p", "no:cacheprovider"]
_IN_TURNS = ["-p", "benchmarks.gpu_check.shard"]
_WORKLOAD = [*_PYTHON, "benchmarks.gpu_check.workload"]
_SWEEPS = ["shapes", "distributions", "schedules", "fusion", "sizes"]


def steps(folder, cores):
    """Yields the steps, with the most informative first.

    The budgets add up to 570 s, and a step also gets the time that earlier steps did not use.
    A step is made only when its turn comes, so Vulkan's driver is not loaded until CUDA's aims
    have been timed, and cannot spoil those figures.
    """

    def shared(command, most):
        count = min(cores, most)
        return [[*command, f"--shard={index}/{count}"] for index in range(count)]

    def sanitizer(tool, seconds, *options):
        # The sanitizer need not report CUDA's API errors, because CuPy raises on unexpected ones.
        program = _in_the_toolkit("compute-sanitizer")
        command = [program, "--tool", tool, "--error-exitcode=1", "--report-api-errors=no"]
        proof = r"(?s)calls were right.*SUMMARY: 0 (errors|hazards)"
        obstacle = None if shutil.which(program) else "compute-sanitizer is not installed"
        commands = shared([*command, *_WORKLOAD, *options], 8)
        return Step(tool, seconds, commands, proof, obstacle=obstacle)

    def timing(name, seconds, device, *selection, obstacle=None):
        saving = ["--benchmark-quiet", f"--benchmark-json={folder / name}.json"]
        command = [*_PYTEST, *_IN_TURNS, *selection, f"--device={device}", *saving]
        return Step(name, seconds, [command], r"\d+ passed", True, obstacle)

    aims = "benchmarks/gpu_check/aims.py", f"--rows={folder / ROWS}"
    building = [[*_PYTHON, "benchmarks.peers.cub_build"]] if shutil.which("nvcc") else []
    # This also fills CuPy's cache, so that nothing compiles under a sanitizer.
    yield Step("cuda", 60, [*shared(_WORKLOAD, 15), *building], "calls were right|CUB is built")
    yield timing("cuda-aims", 95, "cuda", *aims)
    obstacle, on_vulkan = _vulkans_obstacle(), shared([*_WORKLOAD, "--device=vulkan"], 8)
    yield Step("vulkan", 30, on_vulkan, "calls were right", obstacle=obstacle)
    yield timing("vulkan-aims", 60, "vulkan", *aims, obstacle=obstacle)
    yield sanitizer("memcheck", 30, "--no-pool")
    yield sanitizer("racecheck", 45)
    yield sanitizer("synccheck", 25)
    tests = [*_PYTEST, *_IN_TURNS, "-m", "gpu", "--continue-on-collection-errors", "tests"]
    # A few tests pass even with no GPU, so the proof requires that none skipped for lack of one.
    proof = r"(?s)\A(?!.*no CUDA GPU).*\d+ passed"
    yield Step("tests", 110, shared(tests, 16), proof, fills_its_time=True)
    yield timing("tuning", 35, "cuda", "benchmarks/test_tuning.py")
    sweeps = [f"benchmarks/test_{name}.py" for name in _SWEEPS]
    yield timing("sweeps", 55, "cuda", *sweeps, "--peer=cub", "--peer=cupy", "--peer=torch")
    saved = [str(path) for path in sorted(folder.glob("*.json")) if path.stat().st_size]
    obstacle = None if saved else "nothing was timed"
    yield Step("tables", 25, [[*_PYTHON, "benchmarks.report", *saved]], obstacle=obstacle)


def _vulkans_obstacle():
    gpus, reason = survey("vulkan")
    if all(gpu.software for gpu in gpus):
        return reason or "Vulkan has only a driver that runs on the CPU"
    return None


def _in_the_toolkit(name):
    toolkit = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"), "bin")
    return shutil.which(name) or shutil.which(name, path=toolkit) or name
