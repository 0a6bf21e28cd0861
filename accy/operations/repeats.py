"""Runs an operation without building it again, if a call just like it has been made.

An operation's program follows from its arguments' shapes, dtypes and options, and from any values
that it has read, such as the greatest id.
"""

import functools
import os
import struct
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from operator import attrgetter, itemgetter, methodcaller
from types import NoneType
from typing import NamedTuple

import numpy as np

from accy.arguments.segments import Prepared
from accy.cuda.backend import is_cupy_array
from accy.lazy.trace import Recheck, Run, Trace
from accy.model.device import Device
from accy.model.foreign import Foreign
from accy.model.schedule import Schedule
from accy.operations.operator import Operator
from accy.program.compiling import Compiled
from accy.program.numbers import NUMBER_TYPES, bits_of
from accy.program.steps import Numbers
from accy.runtime.cache import Cache
from accy.tuning.records import RECORDS
from accy.vulkan.array import VulkanArray

# Two equal values of one of these types mean the same. What may change in an operator is among the
# trace's conditions.
_PLAIN = (NoneType, int, str, type, np.dtype, np.integer, np.ufunc, Device, Schedule, Operator)

_OF_NUMPY = attrgetter("shape", "dtype", "strides", "flags.writeable")
_OF_CUPY = attrgetter("shape", "dtype", "strides", "device.id")
_OF_VULKAN = attrgetter("_shape", "_dtype", "_writeable", "_lease.backend.device.index")

_MOST_ELEMENTS_TO_RECHECK = 2**16  # The elements in an input.

_Taker = Callable[[Foreign], Foreign] | None
_Describer = tuple[int, Callable[..., object]]  # An argument's position, and what keys it.


class Repeat(NamedTuple):
    compiled: Compiled
    numbers: Numbers
    # For each input: the position of an argument, and what takes the input from it, if anything.
    sources: list[tuple[int, _Taker]]
    conditions: Sequence[tuple[Callable[[], object], object]]
    rechecks: Sequence[Recheck]
    gives_tuple: bool
    gives_scalars: bool

    def run(self, arguments: list[Foreign]) -> object:
        """None, if a condition or a recheck no longer holds."""
        compiled, numbers, sources, conditions, rechecks, gives_tuple, gives_scalars = self
        for read, value in conditions:
            if read() is not value:
                return None
        inputs = [take(arguments[k]) if take else arguments[k] for k, take in sources]
        for holds in rechecks:
            if not holds(inputs):
                return None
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
    """Keeps the call if each input is an argument, and each array argument is an input.

    If a recheck no longer holds, the work for it is done twice. So only small calls may have any.
    """
    if trace.rechecks is None or (trace.rechecks and not _is_small_and_on_cpu(trace)):
        return
    positions, sources = {name: k for k, name in enumerate(named)}, list[tuple[int, _Taker]]()
    for slot, array in enumerate(run.inputs):
        name, take = _parsed(trace.sources[slot])
        if slot in trace.computed:  # A recheck fills its slot.
            sources.append((0, None))
        elif name in named and array is (take(named[name]) if take else named[name]):
            sources.append((positions[name], take))
        else:
            return
    if {*_arrays_among(named)} <= {*trace.sources.values()}:
        is_scalar = gives_scalars and isinstance(returned, np.generic)
        premises = trace.conditions, trace.rechecks
        REPEATS[key] = Repeat(
            run.compiled, run.numbers, sources, *premises, type(returned) is tuple, is_scalar
        )


def _arrays_among(named: Mapping[str, object]) -> Iterator[str]:
    """The arguments that are arrays, and the arrays in those that are tuples, as sources."""
    for name, value in named.items():
        if _has_values(type(value)):
            yield name
        elif type(value) is tuple:
            yield from (f"{name}[{k}]" for k, each in enumerate(value) if type(each) is np.ndarray)


def _is_small_and_on_cpu(trace: Trace) -> bool:
    return trace.on_cpu and all(each.size <= _MOST_ELEMENTS_TO_RECHECK for each in trace.inputs)


def _parsed(source: str) -> tuple[str, _Taker]:
    """From `x`, `x[0]` or `x.part`: an argument's name, and what takes an input from it."""
    if source.endswith("]"):
        name, _, position = source[:-1].partition("[")
        return name, itemgetter(int(position))
    name, _, part = source.partition(".")
    return name, attrgetter(part) if part else None


def _has_values(kind: type) -> bool:
    return kind in (np.ndarray, VulkanArray) or is_cupy_array(kind)


def _of_tuple(values: tuple[Foreign, ...]) -> object:
    """One of anything but arrays or numbers gets a key that never matches."""
    kinds = {*map(type, values)}
    if kinds == {np.ndarray}:
        return (*map(_OF_NUMPY, values),)
    return (*map(type, values), bits_of([*values])) if kinds <= NUMBER_TYPES else object()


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
        elif issubclass(kind, float):  # By its bits, as 0.0 equals -0.0.
            describers.append((position, struct.Struct("d").pack))
        elif issubclass(kind, np.floating):
            describers.append((position, methodcaller("tobytes")))
        elif not issubclass(kind, _PLAIN):
            return None, False
    return describers, is_resident
