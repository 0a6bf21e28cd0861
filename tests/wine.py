"""Runs `accy check` on the CPU, in a Windows Python under Wine. `make check-wine` runs this.

It needs `wine` and `micromamba` on PATH. Every folder that accy sees has a space and other
alphabets in its name, and the cache starts empty. Any arguments replace those given to Python.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
HOME = ROOT / ".test_cache" / "wine"
PYTHON = HOME / "Питон 3"
VERSION = "3.11"  # 3.13 crashes in Wine 8.


def install():
    """The dependencies are named without their markers, which pip would judge by this system."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = [each.partition(";")[0] for each in project["dependencies"]]
    draft = HOME / "draft"
    conda = "--yes", "--quiet", "--platform=win-64", "--channel=conda-forge", f"--prefix={draft}"
    subprocess.run(["micromamba", "create", *conda, f"python={VERSION}"], check=True)
    wheels = "--platform=win_amd64", f"--python-version={VERSION}", "--only-binary=:all:"
    target = f"--target={draft / 'Lib' / 'site-packages'}"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", *wheels, target, *wanted], check=True
    )
    shutil.rmtree(draft / "lib", ignore_errors=True)  # To Windows, it would hide Lib.
    draft.rename(PYTHON)


def in_windows(path):
    return "Z:" + str(path).replace("/", "\\")


def main(arguments):
    if missing := [each for each in ("wine", "micromamba") if not shutil.which(each)]:
        sys.exit(f"this needs {' and '.join(missing)} on PATH")
    if not PYTHON.exists():
        install()
    with tempfile.TemporaryDirectory(prefix="臨時 folder ") as folder:
        environment = os.environ | {
            "WINEPREFIX": str(HOME / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "ucrtbase=n,b",  # Microsoft's own, which comes with that Python.
            "LC_ALL": "C.UTF-8",
            "PYTHONIOENCODING": "utf-8",
            "PYTHONPATH": in_windows(ROOT),
            "ACCY_CACHE_DIR": in_windows(Path(folder, "κρυφή μνήμη")),
            "TMPDIR": folder,  # Wine needs a Unix path here. Python finds that on drive Z.
        }
        environment.pop("CXX", None)
        # With no compiler the checks would pass through NumPy, after a warning.
        command = ["wine", PYTHON / "python.exe", "-W", "error:accy", *arguments]
        # Python fails to start under Wine unless its standard streams are pipes.
        pipes = {"input": b"", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, env=environment, cwd=ROOT, **pipes)
    print(done.stdout.decode(errors="replace"))
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["-m", "accy", "check", "--device", "cpu"]))
