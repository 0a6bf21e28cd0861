"""Builds cub.cu with nvcc, once. Run as a program, it does that ahead of the benchmarks."""

import functools
import hashlib
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_name("cub.cu")
FOLDER = Path(__file__).parents[2] / ".benchmarks"


@functools.cache
def version():
    return subprocess.check_output(["nvcc", "--version"], text=True).splitlines()[-2]


def library(architecture):
    digest = hashlib.sha256(f"{SOURCE.read_text()}{version()}".encode()).hexdigest()[:12]
    path = FOLDER / f"cub_{architecture}_{digest}.so"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as drafts:
            draft = Path(drafts, path.name)
            options = ["-O3", "-std=c++17", "-shared", "-Xcompiler=-fPIC", f"-arch={architecture}"]
            subprocess.run(["nvcc", *options, SOURCE, "-o", draft], check=True)
            draft.replace(path)
    return path


if __name__ == "__main__":
    from accy.arguments.placement import named_device

    print("CUB is built:", library(named_device("cuda").family).name)
