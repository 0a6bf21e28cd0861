"""Builds C++ into shared libraries, which are kept between runs."""

import hashlib
import os
import subprocess
import threading
from pathlib import Path

CACHE = Path(__file__).parents[1] / ".test_cache"

_building = threading.Lock()


def library(text, *options, depends_on=""):
    """The path of the library. It is built again when the text, options or `depends_on` change."""
    digest = hashlib.sha256(f"{text}{options}{depends_on}".encode()).hexdigest()
    path = CACHE / "native" / f"{digest}.so"
    with _building:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            command = ["g++", "-std=c++17", "-shared", "-fPIC", "-pipe", "-xc++", "-", *options]
            subprocess.run([*command, "-o", draft], input=text, text=True, check=True)
            draft.replace(path)
    return str(path)
