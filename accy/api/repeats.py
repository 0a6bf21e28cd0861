"""Runs a call on resident arrays without checking it again, if one just like it has been."""

import functools
from collections.abc import Callable
from operator import attrgetter, is_
from types import NoneType
from typing import Any

import numpy as np

from accy.api.call import Call, GpuCall, Prepared
from accy.cuda.backend import is_cupy_array
from accy.model.device import Device
from accy.model.schedule import Schedule
from accy.tuning.records import RECORDS
from accy.vulkan.array import VulkanArray

_KEPT = 1024

# Two equal values of one of these types mean the same.
_PLAIN = (NoneType, int, str, type, np.dtype, np.integer, Device, Schedule)
_OF_CUPY = attrgetter("shape", "dtype", "device.id")
_OF_VULKAN = attrgetter("shape", "dtype", "device.index")

_Traits = list[tuple[int, Callable[[Any], object]]]

_prepared: dict[tuple[object, ...], tuple[Prepared, list[int], int | None]] = {}


def run(check: Callable[..., Call], *arguments: Any) -> Any:
    """`check(*arguments).run()`."""
    kinds = tuple(map(type, arguments))
    described = _describers(kinds)
    if described is None:
        return check(*arguments).run()
    traits = list(arguments)
    for position, describe in described:
        traits[position] = describe(traits[position])
    key = check, kinds, RECORDS.revision, *traits
    if known := _prepared.get(key):
        prepared, operands, out = known
        return prepared.run(
            [*map(arguments.__getitem__, operands)], None if out is None else arguments[out]
        )
    call = check(*arguments)
    if type(call) is GpuCall:
        _remember(key, call, arguments, [i for i, describe in described if describe is not repr])
    return call.run()


def _remember(
    key: tuple[object, ...], call: GpuCall, arguments: tuple[Any, ...], arrays: list[int]
) -> None:
    """Only if the arguments' arrays are just the call's operands, and then its `out`."""
    used = [*call.operands, *([call.out.array] if call.out else [])]
    if len(used) == len(arrays) and all(map(is_, used, (arguments[i] for i in arrays))):
        if len(_prepared) >= _KEPT:
            _prepared.clear()
        _prepared[key] = (
            call.prepare(),
            arrays[: len(call.operands)],
            arrays[-1] if call.out else None,
        )


@functools.lru_cache(256)
def _describers(kinds: tuple[type, ...]) -> _Traits | None:
    """For each argument that cannot be a key itself, what gives one. None if there is no way."""
    described: _Traits = []
    for position, kind in enumerate(kinds):
        if kind is VulkanArray or is_cupy_array(kind):
            described.append((position, _OF_VULKAN if kind is VulkanArray else _OF_CUPY))
        elif kind in (float, tuple):  # 0.0 equals -0.0, and (0, 1) equals (0.0, 1.0).
            described.append((position, repr))
        elif not issubclass(kind, _PLAIN):
            return None
    return described
