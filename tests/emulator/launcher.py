"""Builds CUDA source with g++, and launches it on the CPU."""

import ctypes
import functools
import itertools
from pathlib import Path

from tests.native import library

HERE = Path(__file__).parent
_FLAGS = ["-U_FORTIFY_SOURCE", "-fcf-protection=none", "-w"]
_KERNEL_FLAGS = [
    "-O1",
    "-fno-strict-aliasing",
    "-fno-gnu-unique",  # Or all modules would share one copy of a template's __shared__ array.
    "-fsanitize=alignment,bounds,float-cast-overflow",
    "-nodefaultlibs",  # So the sanitizer reports to the scheduler's own handlers.
]

_seeds = itertools.count()


class KernelFault(Exception):
    pass


def reseed(seed):
    global _seeds
    _seeds = itertools.count(seed)


def _build(text, *options):
    headers = "".join(path.read_text() for path in sorted(HERE.glob("*.h")))
    return library(text, *_FLAGS, *options, f"-I{HERE}", depends_on=headers)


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
    sizes = (ctypes.c_int * 1024)()  # CUDA allows a kernel 4 KB of parameters.
    module.parameter_sizes(sizes)
    expected, given = [size for size in sizes if size], [len(a) for a in arguments]
    if expected != given:
        raise KernelFault(f"the parameters take {expected} bytes, and the arguments {given}")
    pointers = (ctypes.c_char_p * len(arguments))(*arguments)
    grid, threads = ((ctypes.c_uint * 3)(*(*axes, 1, 1)[:3]) for axes in (grid, threads))
    fault = _scheduler().emulator_launch(module.entry, pointers, grid, threads, next(_seeds))
    if fault:
        raise KernelFault(fault.decode())
