"""Runs a call without working it out again, if one just like it has been made."""

import functools
import os
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter, itemgetter
from types import NoneType
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from accy.arguments.segments import Held
from accy.cuda.backend import is_cupy_array
from accy.model.device import Device, Gpu
from accy.model.schedule import Schedule
from accy.runtime.execution import WATCHER, Job, Launcher, launcher_for, run, watching
from accy.tuning.records import RECORDS
from accy.vulkan.array import VulkanArray

P = ParamSpec("P")
R = TypeVar("R")

_KEPT = 1024


class Watched:
    """An argument whose key is its identity. What may change in it is read through `depend_on`."""


# Two equal values of one of these types mean the same.
_PLAIN = (NoneType, int, str, type, np.dtype, np.integer, Device, Schedule, Watched)
_PLAIN_OPTIONS = (NoneType, str, Schedule, Device)
_OF_NUMPY = attrgetter("shape", "dtype", "strides", "flags.writeable")
_OF_CUPY = attrgetter("shape", "dtype", "strides", "device.id")
_OF_VULKAN = attrgetter("_shape", "_dtype", "_writeable", "_lease.backend.device.index")
_OF_KIND = {np.ndarray: _OF_NUMPY, VulkanArray: _OF_VULKAN}

_Getter = Callable[[list[Any]], Any]  # Finds an array among a call's arguments.
_Condition = tuple[Callable[[], object], object]  # A way to read something, and what it gave.


class _Repeat(NamedTuple):
    """Each job's results join the arguments, so that later jobs can find them there."""

    jobs: list[tuple[Launcher, list[_Getter], _Getter | None]]  # With its operands and its out.
    gives_tuple: bool
    # If one array was passed twice, there is no telling which place each use of it came from.
    same: list[tuple[_Getter, _Getter]]
    conditions: list[_Condition]

    def run(self, arguments: list[Any]) -> Any:
        """None, if the call is not like the first after all."""
        jobs, gives_tuple, same, conditions = self
        for a, b in same:
            if a(arguments) is not b(arguments):
                return None
        for read, value in conditions:
            if read() is not value:
                return None
        for launcher, operands, out in jobs:
            arrays = [get(arguments) for get in operands]
            arguments += (results := launcher.run(arrays, out and out(arguments)))
        return tuple(results) if gives_tuple else results[0]


_repeats: dict[tuple[object, ...], _Repeat] = {}


def remembering(function: Callable[P, R]) -> Callable[P, R]:
    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = [*args, *kwargs.values()]
        kinds = tuple(map(type, arguments))
        describers, is_resident = _describers(kinds)
        if not describers or WATCHER.get() is not None:
            return function(*args, **kwargs)
        traits = arguments.copy()
        for position, describe in describers:
            traits[position] = describe(traits[position])
        is_placed = is_resident or kwargs.get("device") is not None
        default = is_placed or os.environ.get("ACCY_DEVICE")
        key = function, kinds, default, RECORDS.revision, *kwargs, *traits
        if (repeat := _repeats.get(key)) and (returned := repeat.run(arguments)) is not None:
            return returned
        places = [each for each, _ in describers]
        return _record(key, arguments, places, functools.partial(function, *args, **kwargs))

    return call


def remembered(
    rest: Hashable,
    arrays: list[Any],
    device: object,
    schedule: object,
    function: Callable[..., R],
    args: tuple[object, ...],
) -> R:
    """`function(*args, device, schedule)`, where `rest` stands for all in `args` but the arrays.

    Those are NumPy's, CuPy's or Vulkan's. This is quicker than `remembering`.
    """
    has_plain_options = isinstance(device, _PLAIN_OPTIONS) and isinstance(schedule, _PLAIN_OPTIONS)
    if not has_plain_options or WATCHER.get() is not None:
        return function(*args, device, schedule)
    default = type(arrays[0]) is not np.ndarray or os.environ.get("ACCY_DEVICE")
    key: tuple[object, ...] = rest, device, schedule, default, RECORDS.revision
    for each in arrays:
        kind = type(each)
        key += kind, _OF_KIND.get(kind, _OF_CUPY)(each)
    returned: R
    if (repeat := _repeats.get(key)) and (returned := repeat.run(arrays)) is not None:
        return returned
    call = functools.partial(function, *args, device, schedule)
    return _record(key, arrays, range(len(arrays)), call)


def _record(
    key: tuple[object, ...], arguments: list[Any], places: Iterable[int], call: Callable[[], R]
) -> R:
    returned = watching(recorder := _Recorder(), call)
    if repeat := recorder.as_repeat(arguments, places, returned):
        if len(_repeats) >= _KEPT:
            _repeats.clear()
        _repeats[key] = repeat
    return returned


def depend_on(read: Callable[[], R]) -> R:
    """Reads what may change while a call's arguments do not. A repeat needs the same object."""
    value = read()
    if isinstance(recorder := WATCHER.get(), _Recorder):
        recorder.conditions.append((read, value))
    return value


class _Recorder:
    inspects = False

    def __init__(self) -> None:
        self._jobs: list[tuple[Launcher, list[Any], Any, list[Any]]] = []
        self._can_repeat = True
        self.conditions: list[_Condition] = []

    def execute(self, job: Job) -> list[Any]:
        if not self._can_repeat or (job.download and isinstance(job.device, Gpu)):
            self._can_repeat = False
            return run(job)
        launcher, arrays = launcher_for(job), job.arrays
        results = launcher.run(arrays.copy(), job.out)
        self._jobs.append((launcher, arrays, job.out, results))
        return results

    def decide(self, read: Callable[[], R], assumed: R | None) -> R:
        self._can_repeat = False
        return read()

    def as_repeat(
        self, arguments: list[Any], places: Iterable[int], returned: Any
    ) -> _Repeat | None:
        """Only a call that was jobs on its own arguments, and returned the last job's results."""
        given = returned if type(returned) is tuple else (returned,)
        if not (self._can_repeat and self._jobs):
            return None
        if [*map(id, given)] != [*map(id, self._jobs[-1][-1])]:
            return None
        found = [each for position in places for each in _arrays(arguments, position)]
        if not found:
            return None
        getters, jobs, position = dict(found), [], len(arguments)
        same = [(get, getters[key]) for key, get in found if get is not getters[key]]
        used = {id(array) for _, arrays, out, _ in self._jobs for array in (*arrays, out)}
        if not used >= getters.keys():  # The call may have read such an array's value instead.
            return None
        for launcher, arrays, out, results in self._jobs:
            try:
                operands = [getters[id(array)] for array in arrays]
                jobs.append((launcher, operands, None if out is None else getters[id(out)]))
            except KeyError:
                return None
            for result in results:
                getters[id(result)], position = itemgetter(position), position + 1
        return _Repeat(jobs, given is returned, same, self.conditions)


def _arrays(arguments: list[Any], position: int) -> list[tuple[int, _Getter]]:
    """The id of each resident array in an argument, and a way to find it again."""
    argument = arguments[position]
    if type(argument) in (np.ndarray, VulkanArray) or is_cupy_array(type(argument)):
        return [(id(argument), itemgetter(position))]
    if not isinstance(argument, Held):
        return []
    getters: list[_Getter] = [
        lambda given: given[position]._grouping.offsets,
        lambda given: given[position]._grouping.order,
    ]
    return [(id(get(arguments)), get) for get in getters if get(arguments) is not None]


def _of_tuple(values: tuple[Any, ...]) -> object:
    """The repr tells (0, 1) from (0.0, 1.0). A tuple of arrays gets a key that never matches."""
    return repr(values) if all(type(each) in (int, float) for each in values) else object()


@functools.lru_cache(256)
def _describers(kinds: tuple[type, ...]) -> tuple[list[tuple[int, Callable[[Any], object]]], bool]:
    """The position of each argument that cannot be a key itself, and a function that gives its key.

    The list is empty if some argument can have no key, and so the call cannot be remembered.
    The flag says whether any is on a GPU. If not, the environment may choose the device.
    """
    describers: list[tuple[int, Callable[[Any], object]]] = []
    is_resident = False
    for position, kind in enumerate(kinds):
        if kind is np.ndarray:
            describers.append((position, _OF_NUMPY))
        elif kind is VulkanArray or is_cupy_array(kind):
            describers.append((position, _OF_VULKAN if kind is VulkanArray else _OF_CUPY))
            is_resident = True
        elif issubclass(kind, Held):
            describers.append((position, attrgetter("_traits")))
        elif kind in (float, tuple):  # 0.0 equals -0.0.
            describers.append((position, repr if kind is float else _of_tuple))
        elif not issubclass(kind, _PLAIN):
            return [], False
    return describers, is_resident
