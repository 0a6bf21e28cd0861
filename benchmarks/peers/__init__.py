"""Other libraries' calls, on the same data as ours.

A peer is a module here with `VERSION`, `upload(array, device)` and `download(result)`. For each
operation that it has, a function of that name takes the uploaded arguments, and returns the calls
to time, by name.
"""

import functools
import importlib
import os
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

BY_DEVICE = {
    "cpu": ["numpy", "scipy", "torch", "pyg", "jax", "numba"],
    "vulkan": ["numpy", "scipy", "torch", "pyopencl"],
    "cuda": ["cupy", "cub", "torch", "torch_eager", "pyg", "jax"],
}
NAMES = sorted({name for names in BY_DEVICE.values() for name in names})

_CHECKED_STEP = 61

# Threads that spin after a call would slow the next contender, and JAX would take most of a GPU.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

versions = {}  # Of the peers that have been asked for.


@dataclass
class Entries:
    calls: dict = field(default_factory=dict)
    inexact: list = field(default_factory=list)  # Timed, but short of accy's promises.
    failures: dict = field(default_factory=dict)

    @contextmanager
    def surviving(self, name):
        try:
            yield
        except Exception as error:
            self.failures[name] = " ".join(f"{type(error).__name__}: {error}".split())[:300]


def enter(case, device, chosen=NAMES):
    """The calls of the chosen peers that are installed, each run once and checked."""
    entries = Entries()
    for name in BY_DEVICE[device.kind]:
        with entries.surviving(name):
            if name in chosen and hasattr(peer := _load(name), case.operation):
                _enter(peer, case, device, entries)
    return entries


def _enter(peer, case, device, entries):
    arguments = case.arguments(lambda array: peer.upload(array, device))
    for name, call in getattr(peer, case.operation)(**arguments).items():
        with entries.surviving(name):
            if not case.is_right(peer.download(call()), _CHECKED_STEP):
                entries.inexact.append(name)
            entries.calls[name] = call


def enter_program(program, arguments, answer, device, chosen=NAMES):
    """As `enter`, for one of benchmarks/programs.py. A peer that has `program` runs its lines."""
    entries = Entries()
    for name in BY_DEVICE[device.kind]:
        with entries.surviving(name):
            if name in chosen and hasattr(peer := _load(name), "program"):
                title, function = peer.program(program)
                call = functools.partial(function, *(_uploaded(peer, a, device) for a in arguments))
                if not np.allclose(peer.download(call()), answer, 2e-5, 2e-5 * abs(answer).max()):
                    entries.inexact.append(title)
                entries.calls[title] = call
    return entries


class Groups(NamedTuple):
    """Segments, in the forms that the peers take. None of them is worked out while it is timed."""

    offsets: object
    ids: object


def _uploaded(peer, argument, device):
    if isinstance(argument, np.ndarray):
        return peer.upload(argument, device)
    return Groups(peer.upload(argument.offsets, device), peer.upload(argument.ids, device))


@functools.cache
def _load(name):
    try:
        peer = importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        versions[name] = f"not installed (no module {error.name})"
        return None
    versions[name] = peer.VERSION
    return peer
