"""Runs the benchmarks, the contract tests, the sanitizers and the tuner on the current CUDA GPU."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import accy
from accy.arguments.placement import named_device
from benchmarks.gpu_check.steps import PASSED, Step, run_all

ROOT = Path(__file__).parents[2]
_PYTHON = [sys.executable, "-u", "-m"]
_PYTEST = [*_PYTHON, "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
_WORKLOAD = [*_PYTHON, "benchmarks.gpu_check.workload"]
# Each main operation at one size that is well past the cache.
_HEADLINES = "(test_streaming and 26) or (test_ordering and 24)"


def steps(folder, cores):
    """The most telling come first. The budgets add up to 575 s, and each gets what is left over."""

    def shared(command, most):
        count = min(cores, most)
        return [[*command, f"--shard={index}/{count}"] for index in range(count)]

    def sanitizer(tool, seconds, *options):
        # CuPy raises on an error from the API, except on those that it expects.
        command = [_sanitizer(), "--tool", tool, "--error-exitcode=1", "--report-api-errors=no"]
        proof = r"(?s)calls were right.*SUMMARY: 0 (errors|hazards)"
        return Step(tool, seconds, shared([*command, *_WORKLOAD, *options], 8), proof)

    def timing(name, seconds, *selection):
        saving = ["--benchmark-quiet", f"--benchmark-json={folder / name}.json"]
        command = [*_PYTEST, *selection, "--device=cuda", *saving]
        return Step(name, seconds, [command], r"\d+ passed")

    contract = [*_PYTEST, "-m", "gpu", "--continue-on-collection-errors", "tests"]
    sharded = [*contract, "-p", "benchmarks.gpu_check.shard"]
    tuning = "benchmarks/test_tuning.py"
    # This also fills CuPy's cache, so that nothing compiles under a sanitizer.
    building = [*_PYTHON, "benchmarks.peers.cub_build"]
    yield Step("workload", 60, [*shared(_WORKLOAD, 15), building], "calls were right|CUB is built")
    peers = "--peer=cub", "--peer=cupy", "--peer=torch"
    yield timing("headlines", 50, "benchmarks/test_sizes.py", "-k", _HEADLINES, *peers)
    yield Step("contract tests", 150, shared(sharded, 16), r"\d+ passed")
    yield sanitizer("memcheck", 30, "--no-pool")
    yield sanitizer("racecheck", 45)
    yield sanitizer("synccheck", 25)
    yield timing("tuning", 40, tuning)
    yield timing("sweeps", 150, "benchmarks", f"--ignore={tuning}", "-k", f"not ({_HEADLINES})")
    saved = [str(path) for path in _results(folder) if path.exists() and path.stat().st_size]
    yield Step("report", 25, [[*_PYTHON, "benchmarks.report", *saved]])


def _results(folder):
    return [folder / f"{name}.json" for name in ("headlines", "sweeps", "tuning")]


def _sanitizer():
    toolkit = Path(os.environ.get("CUDA_PATH", "/usr/local/cuda"), "bin")
    name = "compute-sanitizer"
    return shutil.which(name) or shutil.which(name, path=toolkit) or name


def check(title, steps, folder):
    """Whether all passed. The summary is rewritten after each step, in case the run is cut off."""
    lines = [f"# {title}", "", "| step | result | seconds | detail |", "|---|---|---|---|"]
    summary, failed = folder / "summary.md", []
    print("\n".join(lines), flush=True)
    summary.write_text("\n".join([*lines, "", "The run did not finish.\n"]))
    with (folder / "steps.log").open("w") as log:
        for each in run_all(steps, log):
            failed += [each.name] * (each.status != PASSED)
            detail = each.detail.replace("|", "/")
            lines.append(f"| {each.name} | {each.status} | {each.seconds:.0f} | {detail} |")
            print(lines[-1], flush=True)
            summary.write_text("\n".join([*lines, "", "The run did not finish.\n"]))
    verdict = f"NOT PASSED: {', '.join(failed)}. See steps.log." if failed else "All passed."
    summary.write_text("\n".join([*lines, "", f"{verdict}\n"]))
    print(f"\n{verdict} The report is in {folder}")
    return not failed


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the report is left")
    folder = parser.parse_args(argv).folder.resolve()
    try:
        gpu = named_device("cuda")
    except accy.DeviceUnavailable as error:
        sys.exit(f"gpu-check needs a CUDA GPU, and checked nothing: {error}")
    folder.mkdir(parents=True, exist_ok=True)
    for stale in [*_results(folder), *folder.glob("headlines*"), *folder.glob("sweeps*")]:
        stale.unlink(missing_ok=True)
    os.chdir(ROOT)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ACCY_CACHE_DIR"] = cache  # No tuning records, and no need of platformdirs.
        title = f"gpu-check on {gpu.name} ({gpu.family}), driver {gpu.driver}"
        return int(not check(title, steps(folder, len(os.sched_getaffinity(0))), folder))


if __name__ == "__main__":
    sys.exit(main())
