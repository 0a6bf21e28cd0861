"""Builds CUDA source with g++, and launches it on the CPU."""

import ctypes
import functools
import hashlib
import itertools
import os
import subprocess
import threading
from pathlib import Path

HERE = Path(__file__).parent
_FLAGS = ["-std=c++17", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fcf-protection=none", "-w"]
_KERNEL_FLAGS = [
    "-O1",
    "-fno-strict-aliasing",
    "-fno-gnu-unique",  # Or all modules would share one copy of a template's __shared__ array.
    "-fsanitize=alignment,bounds",
    "-nodefaultlibs",  # So the sanitizer reports to the scheduler's own handlers.
]

_seeds = itertools.count()
_building = threading.RLock()


class KernelFault(Exception):
    pass


def reseed(seed):
    global _seeds
    _seeds = itertools.count(seed)


def _build(text, *options):
    headers = "".join(path.read_text() for path in sorted(HERE.glob("*.h")))
    digest = hashlib.sha256(f"{text}{headers}{_FLAGS}{options}".encode()).hexdigest()
    library = HERE.parents[1] / ".test_cache" / "emulator" / f"{digest}.so"
    with _building:
        if not library.exists():
            library.parent.mkdir(parents=True, exist_ok=True)
            draft = library.with_suffix(f".{os.getpid()}")
            command = ["g++", *_FLAGS, *options, f"-I{HERE}", "-xc++", "-", "-o", draft]
            subprocess.run(command, input=text, text=True, check=True)
            draft.replace(library)
    return str(library)


@functools.cache
def _scheduler():
    # PyDLL keeps the interpreter's lock, so launches from several threads take turns.
    path = _build((HERE / "scheduler.cpp").read_text(), "-O2")
    scheduler = ctypes.PyDLL(path, ctypes.RTLD_GLOBAL)
    scheduler.emulator_launch.restype = ctypes.c_char_p
    return scheduler


@functools.cache
def load(code, name):
    _scheduler()
    text = f'#include "maths.h"\n#include "builtins.h"\n{code}\nEMULATOR_EXPORT({name})\n'
    return ctypes.CDLL(_build(text, *_KERNEL_FLAGS))


def launch(module, grid, threads, arguments):
    """Each argument is the bytes that the driver would be handed."""
    sizes = (ctypes.c_int * 64)()
    module.parameter_sizes(sizes)
    expected, given = [size for size in sizes if size], [len(a) for a in arguments]
    if expected != given:
        raise KernelFault(f"the parameters take {expected} bytes, and the arguments {given}")
    pointers = (ctypes.c_char_p * len(arguments))(*arguments)
    grid, threads = ((ctypes.c_uint * 3)(*(*axes, 1, 1)[:3]) for axes in (grid, threads))
    fault = _scheduler().emulator_launch(module.entry, pointers, grid, threads, next(_seeds))
    if fault:
        raise KernelFault(fault.decode())
