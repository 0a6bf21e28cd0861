"""Spares a fused function from building a step again, if it has taken one just like it before.

The function runs on every call. Indexing, or an operation, would otherwise take longer to build
than a small array takes to compute.
"""

from collections.abc import Callable, Hashable, Sequence
from types import EllipsisType, NoneType
from typing import NamedTuple, TypeVar

import numpy as np

from accy.arguments.segments import Prepared
from accy.expressions.translation import Number
from accy.lazy.trace import Trace
from accy.lazy.traced import Traced
from accy.program.checks import Check
from accy.program.nodes import Node
from accy.program.numbers import bits_of
from accy.runtime.cache import Cache

T = TypeVar("T")

_KEYED_BY_VALUE = frozenset([NoneType, EllipsisType, int, bool, str, type])
_NO_KEY = object()


class _Step(NamedTuple):
    """A lazy array's class and node, and all that making it added to the trace."""

    kind: type[Traced]
    node: Node
    checks: tuple[Check, ...]
    numbers: list[Number]


_steps = Cache[_Step]()


def recalled(
    trace: Trace, step: Hashable, arguments: Sequence[object], build: Callable[[], T]
) -> T:
    """What `build` gives, which must follow from `step`, the arguments and the trace's device."""
    if type(trace) is not Trace or not trace.caller or trace.is_over:
        return trace.as_one_step(build)
    keys = [_key_of(trace, each) for each in arguments]
    key = step, trace.device, trace.from_host, trace.operation, len(trace.numbers), *keys
    if known := _steps.get(key):
        trace.checks += known.checks
        trace.numbers += known.numbers
        return known.kind(trace, known.node)  # type: ignore[return-value]
    checks, numbers, before = len(trace.checks), len(trace.numbers), _state_of(trace)
    built = trace.as_one_step(build)
    if isinstance(built, Traced) and _NO_KEY not in keys and _state_of(trace) == before:
        _steps[key] = _Step(
            type(built), built._node, trace.checks[checks:], trace.numbers[numbers:]
        )
    return built


def _state_of(trace: Trace) -> object:
    """A step that changes any of this has read values, or taken in an array, and is not kept."""
    return trace.value_reads, [*map(id, trace.inputs)], len(trace.conditions)


def _key_of(trace: Trace, value: object) -> Hashable:
    if isinstance(value, Traced):
        return value._node if value._trace is trace and not value._has_nulls else _NO_KEY
    kind: type = type(value)
    if kind in _KEYED_BY_VALUE or isinstance(value, np.dtype):
        return kind, value
    if type(value) is float:
        return bits_of([value])
    if type(value) is tuple or type(value) is slice:
        parts = (value.start, value.stop, value.step) if isinstance(value, slice) else value
        keys = [_key_of(trace, each) for each in parts]
        return _NO_KEY if _NO_KEY in keys else (kind, *keys)
    if isinstance(value, Prepared):
        return value._traits, *[trace.part_of(value, part, "offsets") for part in value._parts]
    return _NO_KEY
