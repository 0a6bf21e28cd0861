"""Runs a call on resident arrays without checking it again, if one just like it has been made."""

import functools
from collections.abc import Callable
from operator import attrgetter, is_, itemgetter
from types import NoneType
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from accy.arguments.segments import Held
from accy.cuda.backend import is_cupy_array
from accy.model.device import Device, Gpu
from accy.model.schedule import Schedule
from accy.operations.framework.operator import Operator
from accy.runtime.execution import WATCHER, Job, Launcher, run, watched_by
from accy.tuning.records import RECORDS
from accy.vulkan.array import VulkanArray

P = ParamSpec("P")
R = TypeVar("R")

_KEPT = 1024

# Two equal values of one of these types mean the same.
_PLAIN = (NoneType, int, str, type, np.dtype, np.integer, Device, Schedule, Operator)
_OF_CUPY = attrgetter("shape", "dtype", "device.id")
_OF_VULKAN = attrgetter("_shape", "_dtype", "_writeable", "_lease.backend.device.index")

_Getter = Callable[[tuple[Any, ...]], Any]  # Finds an array among a call's arguments.


class _Repeat(NamedTuple):
    launcher: Launcher
    operands: list[_Getter]
    out: _Getter | None
    gives_tuple: bool
    # If one array was passed twice, there is no telling which place each use of it came from.
    same: list[tuple[_Getter, _Getter]]


_repeats: dict[tuple[object, ...], _Repeat] = {}


def remembering(function: Callable[P, R]) -> Callable[P, R]:
    def call(*args: Any, **kwargs: Any) -> Any:
        arguments = (*args, *kwargs.values())
        kinds = tuple(map(type, arguments))
        describers = _describers(kinds)
        if describers is None or WATCHER.get() is not None:
            return function(*args, **kwargs)
        traits = list(arguments)
        for position, describe in describers:
            traits[position] = describe(traits[position])
        key = function, kinds, RECORDS.revision, *kwargs, *traits
        if repeat := _repeats.get(key):
            launcher, operands, out, gives_tuple, same = repeat
            if not same or all(a(arguments) is b(arguments) for a, b in same):
                results = launcher.run([get(arguments) for get in operands], out and out(arguments))
                return tuple(results) if gives_tuple else results[0]
        with watched_by(recorder := _Recorder()):
            returned = function(*args, **kwargs)
        if repeat := recorder.as_repeat(arguments, returned):
            if len(_repeats) >= _KEPT:
                _repeats.clear()
            _repeats[key] = repeat
        return returned

    return call


class _Recorder:
    inspects = False

    def __init__(self) -> None:
        self.steps = 0
        self.last: tuple[Job, Launcher, list[Any]] | None = None

    def execute(self, job: Job) -> list[Any]:
        self.steps += 1
        if self.steps > 1 or job.download or not isinstance(job.device, Gpu):
            self.last = None
            return run(job)
        launcher = Launcher(job)
        self.last = job, launcher, launcher.run(job.arrays, job.out)
        return self.last[2]

    def decide(self, read: Callable[[], R], assumed: R | None) -> R:
        self.steps, self.last = self.steps + 1, None
        return read()

    def as_repeat(self, arguments: tuple[Any, ...], returned: Any) -> _Repeat | None:
        """Only a call that was one job on its own arguments, and returned that job's results."""
        if self.last is None:
            return None
        (job, launcher, results), gives_tuple = self.last, type(returned) is tuple
        given = returned if gives_tuple else (returned,)
        if len(given) != len(results) or not all(map(is_, given, results)):
            return None
        found = [
            each for position in range(len(arguments)) for each in _arrays(arguments, position)
        ]
        getters = dict(found)
        used = [*map(id, job.arrays), *[id(job.out)] * (job.out is not None)]
        if not getters.keys() >= {*used}:
            return None
        operands = [getters[id(array)] for array in job.arrays]
        same = [(get, getters[key]) for key, get in found if get is not getters[key]]
        return _Repeat(launcher, operands, getters.get(id(job.out)), gives_tuple, same)


def _arrays(arguments: tuple[Any, ...], position: int) -> list[tuple[int, _Getter]]:
    """The id of each resident array in an argument, and a way to find it again."""
    argument = arguments[position]
    if type(argument) is VulkanArray or is_cupy_array(type(argument)):
        return [(id(argument), itemgetter(position))]
    if not isinstance(argument, Held):
        return []
    getters: list[_Getter] = [
        lambda given: given[position]._grouping.offsets,
        lambda given: given[position]._grouping.order,
    ]
    return [(id(get(arguments)), get) for get in getters if get(arguments) is not None]


def _of_tuple(values: tuple[Any, ...]) -> object:
    """(0, 1) equals (0.0, 1.0). A tuple of arrays gets a key that never matches."""
    return repr(values) if all(type(each) in (int, float) for each in values) else object()


@functools.lru_cache(256)
def _describers(kinds: tuple[type, ...]) -> list[tuple[int, Callable[[Any], object]]] | None:
    """For each argument that cannot be a key itself, what gives one. None if there is no way."""
    describers: list[tuple[int, Callable[[Any], object]]] = []
    has_array = False
    for position, kind in enumerate(kinds):
        if kind is VulkanArray or is_cupy_array(kind):
            describers.append((position, _OF_VULKAN if kind is VulkanArray else _OF_CUPY))
            has_array = True
        elif issubclass(kind, Held):
            describers.append((position, attrgetter("_traits")))
        elif kind in (float, tuple):  # 0.0 equals -0.0.
            describers.append((position, repr if kind is float else _of_tuple))
        elif not issubclass(kind, _PLAIN):
            return None
    # Without a resident array, the environment may choose another device for the next call.
    return describers if has_array else None
