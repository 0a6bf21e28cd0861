"""Runs an operation without building it again, if a call just like it has been made.

An operation's program follows from its arguments' shapes, dtypes and options, unless it has read
an array's values.
"""

import functools
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import attrgetter, methodcaller
from types import NoneType
from typing import NamedTuple

import numpy as np

from accy.arguments.segments import Prepared
from accy.cuda.backend import is_cupy_array
from accy.lazy.trace import Run, Trace
from accy.model.device import Device
from accy.model.schedule import Schedule
from accy.operations.operator import Operator
from accy.program.compiling import Compiled
from accy.program.steps import Numbers
from accy.runtime.arrays import Array
from accy.runtime.cache import Cache
from accy.tuning.records import RECORDS
from accy.vulkan.array import VulkanArray

# Two equal values of one of these types mean the same. What may change in an operator is among the
# trace's conditions.
_PLAIN = (NoneType, int, str, type, np.dtype, np.integer, np.ufunc, Device, Schedule, Operator)

_OF_NUMPY = attrgetter("shape", "dtype", "strides", "flags.writeable")
_OF_CUPY = attrgetter("shape", "dtype", "strides", "device.id")
_OF_VULKAN = attrgetter("_shape", "_dtype", "_writeable", "_lease.backend.device.index")

_Describer = tuple[int, Callable[..., object]]  # An argument's position, and what keys it.


class Repeat(NamedTuple):
    compiled: Compiled
    numbers: Numbers
    # The position of the argument that each input is, or of which it is an attribute.
    sources: list[tuple[int, str]]
    conditions: Sequence[tuple[Callable[[], object], object]]
    gives_tuple: bool
    gives_scalars: bool

    def run(self, arguments: list[object]) -> object:
        """None, if a condition no longer holds."""
        compiled, numbers, sources, conditions, gives_tuple, gives_scalars = self
        for read, value in conditions:
            if read() is not value:
                return None
        inputs: list[Array] = [
            getattr(arguments[k], part) if part else arguments[k]  # type: ignore[misc]
            for k, part in sources
        ]
        results = compiled.run(inputs, numbers)
        if gives_tuple:
            return tuple(results)
        return results[0][()] if gives_scalars else results[0]


REPEATS = Cache[Repeat]()


def key_of(
    function: Callable[..., object], arguments: list[object], keywords: Mapping[str, object]
) -> Hashable | None:
    """None, if some argument can have no key."""
    kinds = tuple(map(type, arguments))
    describers, is_resident = _describers(kinds)
    if describers is None:
        return None
    traits = arguments.copy()
    for position, describe in describers:
        traits[position] = describe(traits[position])
    default = is_resident or keywords.get("device") is not None or os.environ.get("ACCY_DEVICE")
    return function, kinds, default, RECORDS.revision, *keywords, *traits


def remember(
    key: Hashable,
    trace: Trace,
    run: Run,
    named: Mapping[str, object],
    returned: object,
    gives_scalars: bool,
) -> None:
    """Only a call whose inputs are its own arguments, and all its arguments that are arrays."""
    positions, sources = {name: k for k, name in enumerate(named)}, []
    for slot, array in enumerate(run.inputs):
        name, _, part = trace.sources[slot].partition(".")
        if name not in named or array is not (getattr(named[name], part) if part else named[name]):
            return
        sources.append((positions[name], part))
    arrays = {k for k, each in enumerate(named.values()) if _has_values(type(each))}
    if arrays <= {k for k, _ in sources}:
        is_scalar = gives_scalars and isinstance(returned, np.generic)
        is_tuple = type(returned) is tuple
        REPEATS[key] = Repeat(
            run.compiled, run.numbers, sources, trace.conditions, is_tuple, is_scalar
        )


def _has_values(kind: type) -> bool:
    return kind in (np.ndarray, VulkanArray) or is_cupy_array(kind)


def _of_tuple(values: tuple[object, ...]) -> object:
    """The repr tells (0, 1) from (0.0, 1.0). A tuple of arrays gets a key that never matches."""
    return repr(values) if all(type(each) in (int, float) for each in values) else object()


@functools.lru_cache(256)
def _describers(kinds: tuple[type, ...]) -> tuple[list[_Describer] | None, bool]:
    """For the arguments that cannot be keys themselves; and whether any is on a GPU."""
    describers: list[_Describer] = []
    is_resident = False
    for position, kind in enumerate(kinds):
        if kind is np.ndarray:
            describers.append((position, _OF_NUMPY))
        elif _has_values(kind):
            describers.append((position, _OF_VULKAN if kind is VulkanArray else _OF_CUPY))
            is_resident = True
        elif issubclass(kind, Prepared):
            describers.append((position, attrgetter("_traits")))
        elif kind is tuple:
            describers.append((position, _of_tuple))
        elif issubclass(kind, float | np.floating):  # 0.0 equals -0.0.
            describers.append((position, float.hex if kind is float else methodcaller("tobytes")))
        elif not issubclass(kind, _PLAIN):
            return None, False
    return describers, is_resident
