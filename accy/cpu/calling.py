"""Lays a plan out in memory for launch.cpp, and calls that with NumPy arrays."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from accy.cpu.compiler import Library
from accy.expressions.dtypes import Dtype
from accy.model.plan import Plan

_Array = NDArray[Any]
Layouts = Sequence[tuple[tuple[int, ...], Dtype]]
Entry = Callable[[int, bytes, int, int], int]

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_uint64] * 2)
_STACK_BYTES = 2**16  # So much of a plan's scratch goes on the stack, where it costs nothing.
_ARRAY, _NEW_ARRAY, _ON_STACK = range(3)  # The kinds of buffer.
_DENSE = 0x101  # NumPy's flags for C-contiguous and aligned.


class Resources(NamedTuple):
    """The allocator and threads for kernels. A library that calls accy may set its own."""

    empty: Callable[[tuple[int, ...], Dtype], _Array]
    most_threads: Callable[[], int]
    team: int = 0  # The address of its `GOMP_parallel`, if it lends its OpenMP threads.


# NumPy's allocator asks for huge pages. Without them, the page faults of a large result take longer
# than computing it.
_DEFAULT_RESOURCES = Resources(np.empty, lambda: 2**32)
RESOURCES = ContextVar("resources", default=_DEFAULT_RESOURCES)


def entry_of(launcher: Library) -> Entry:
    return _ENTRY(launcher.address)


def is_dense(array: _Array) -> bool:
    return array.flags.num & _DENSE == _DENSE


class NativeCall:
    """A plan that is ready to run. `layouts` are those of its first results; the rest are flat."""

    def __init__(
        self, entry: Entry, plan: Plan, kernels: Sequence[Library], layouts: Layouts
    ) -> None:
        flat = [((each.length,), each.type) for each in plan.results]
        self._entry, self._kernels = entry, kernels  # Their code stays loaded while they are held.
        self._results = [*layouts, *flat[len(layouts) :]]
        self._scratch: list[tuple[tuple[int, ...], Dtype]] = []
        buffers, room = [_ARRAY, 0, 0] * len(plan.operands), _STACK_BYTES
        for each in plan.results:
            buffers += _NEW_ARRAY, each.nbytes, each.zeroed
        for each in plan.intermediates:
            if on_stack := each.nbytes <= room:
                room -= each.nbytes
            else:
                self._scratch.append(((each.length,), each.type))
            # It is no _NEW_ARRAY: scratch may go unused, so its pages are not mapped early.
            buffers += _ON_STACK if on_stack else _ARRAY, each.nbytes, each.zeroed
        self._words = _laid_out(plan, buffers, kernels)
        self._address = ctypes.addressof(self._words)
        arrays = len(plan.operands) + len(plan.results) + len(self._scratch)
        self._pack = struct.Struct(f"{arrays}P").pack

    def __call__(
        self, operands: Sequence[_Array], out: _Array | None = None
    ) -> tuple[list[_Array], int]:
        """The results, and the bits of each `Hazard` that was met. `out` is the one result."""
        empty, most_threads, team = RESOURCES.get()
        results = [empty(*each) for each in self._results] if out is None else [out]
        arrays = [*operands, *results]
        for each in self._scratch:
            arrays.append(empty(*each))
        # In CPython an object's id is its address. ctypes releases the GIL.
        return results, self._entry(
            self._address, self._pack(*map(id, arrays)), most_threads(), team
        )


def _laid_out(
    plan: Plan, buffers: list[int], kernels: Sequence[Library]
) -> ctypes.Array[ctypes.c_uint64]:
    """launch.cpp's `Plan`, its buffers, its stages, and the lists that those point to.

    Every field is a 64-bit word.
    """
    first_stage = 6 + len(buffers)
    first_list = first_stage + 6 * len(plan.stages)
    count = first_list + sum(len(each.buffers) + len(each.scalars) for each in plan.stages)
    # The length is rounded up, as ctypes makes a class for each.
    words = (ctypes.c_uint64 * (1 << count.bit_length()))()
    start, stages, lists = ctypes.addressof(words), list[int](), list[int]()
    for library, (kernel, grid, positions, scalars) in zip(kernels, plan.stages, strict=True):
        at, threads = start + 8 * (first_list + len(lists)), kernel.launch.threads[0]
        stages += library.address, at, len(positions), at + 8 * len(positions), grid[0], threads
        lists += *positions, *map(int, scalars)
    head = start + 8 * 6, len(buffers) // 3, start + 8 * first_stage, len(plan.stages)
    threads = plan.schedule.threads if plan.schedule else 1
    words[:count] = [*head, object.__basicsize__, threads, *buffers, *stages, *lists]
    return words
