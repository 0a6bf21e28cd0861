"""Applies an expression to each element of some arrays, which are broadcast together."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from accy.arguments.broadcasting import NamedAxes, Shape, labels_of, name_axes
from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype, check_computable, part_of
from accy.arguments.out import Out
from accy.expressions.access import Space, number, number_scalars
from accy.expressions.dtypes import name_of
from accy.expressions.expression import Expression
from accy.expressions.tracing import Value, cast, freeze, inline, parameter, parameters
from accy.operations.framework import parts
from accy.primitives.map.map import Map
from accy.primitives.primitive import HostArrays, Sizes
from accy.runtime.execution import Layout

_ON_HOST = np.generic | np.ndarray


class Mapping(NamedTuple):
    name: str
    expression: Expression
    results: tuple[Dtype, ...]
    # The arguments that it takes a part at a time. It is then written for their parts' dtypes, and
    # gives a complex result's parts. A real number counts as complex there.
    by_parts: tuple[int, ...] = ()
    digest: str = ""  # What tuning records know it by, if not by its expression's.


class _Input(NamedTuple):
    dtype: Dtype
    axes: tuple[str, ...] | None  # None for a number, which is passed as a scalar.


def prepare(
    call: Call, mapping: Mapping, arguments: Sequence[Any], shape: Shape
) -> tuple[Map, dict[str, Any], dict[str, Any]]:
    """The primitive, its sizes and its operands. An argument that is not used may be None."""
    arrays = {
        k: each for k, each in enumerate(arguments) if each is not None and not _is_number(each)
    }
    extents, named = _axes_of(shape, *[array.shape for array in arrays.values()])
    axes = dict(zip(arrays, named, strict=True))
    inputs = tuple(
        None if a is None else _Input(a.dtype, axes.get(k)) for k, a in enumerate(arguments)
    )
    sizes: dict[str, Any] = extents | parts.SIZES
    for k, each in enumerate(arguments):
        if each is None or k in arrays:
            continue
        if k in mapping.by_parts:
            sizes |= parts.scalars_of(f"x{k}", each[()])
        else:
            sizes |= number_scalars(f"x{k}", each[()], name_of(each.dtype))
    operands = {f"x{k}": array for k, array in arrays.items()}
    return _primitive(mapping, inputs, tuple(extents), call.on_cpu), sizes, operands


def apply(
    call: Call,
    mapping: Mapping,
    arguments: Sequence[Any],
    shape: Shape,
    scalars: Sizes | None = None,
    out: Out | None = None,
    arrays: HostArrays | None = None,
) -> list[Any]:
    """As the call's main job. `scalars` and `arrays` are those that the expression itself names."""
    primitive, sizes, operands = prepare(call, mapping, arguments, shape)
    layouts = [Layout(shape, dtype) for dtype in mapping.results]
    sizes |= scalars or {}
    operands |= arrays or {}
    return call.finish(primitive, sizes, operands, layouts, "given", out)


@functools.lru_cache(256)
def casting(source: Dtype, target: Dtype) -> Mapping:
    by_parts = (0,) * (target.kind == "c")
    value = cast(parameter(name_of(part_of(source))), name_of(part_of(target)))
    return Mapping("astype", freeze([value]), (target,), by_parts)


def broadcast_to(call: Call, array: Any, shape: Shape) -> Any:
    """An operand for a later job."""
    if array.shape == shape:
        return array
    if isinstance(array, np.ndarray) and (array.ndim or call.on_cpu):
        return np.broadcast_to(array, shape)
    return _copied(call, array, array.dtype, shape)


def converted(call: Call, array: Any, dtype: Dtype) -> Any:
    """The same, in another dtype."""
    if isinstance(array, np.ndarray):
        return array.astype(dtype)
    return _copied(call, array, dtype, array.shape)


def _copied(call: Call, array: Any, dtype: Dtype, shape: Shape) -> Any:
    job = prepare(call, casting(array.dtype, dtype), [array], shape)
    return call.step(*job, [Layout(shape, dtype)])[0]


@functools.lru_cache(256)
def _axes_of(whole: Shape, *shapes: Shape) -> NamedAxes:
    return name_axes(dict(enumerate(whole)), [labels_of(shape, whole) for shape in shapes])


def _is_number(argument: Any) -> bool:
    return isinstance(argument, _ON_HOST) and not argument.ndim


@functools.lru_cache(1024)
def _primitive(
    mapping: Mapping, inputs: tuple[_Input | None, ...], axes: tuple[str, ...], on_cpu: bool
) -> Map:
    by_parts = bool(mapping.by_parts)
    given = [
        _read(f"x{k}", each, k in mapping.by_parts) if each else None
        for k, each in enumerate(inputs)
    ]
    values = inline(mapping.expression, *given)  # type: ignore[arg-type]
    load, writes = freeze(values), []
    for k, (value, dtype) in enumerate(zip(parameters(load.dtypes), mapping.results, strict=True)):
        array = parts.array_of(f"y{k}", dtype, axes, by_parts=value.dtype.kind != "c")
        writes += parts.write(array, value, by_parts)
    store = freeze(writes)
    if not on_cpu:
        check_computable(*(step.dtype for step in load.steps + store.steps))
    # The last axis is the columns, so that an array that has only that one moves in runs.
    everything = axes + parts.PARTS * by_parts
    rows = axes[:-1] or axes
    space = Space(rows, everything[len(rows) :])
    return Map(mapping.name, mapping.digest or mapping.expression.digest, space, load, store)


def _read(name: str, given: _Input, by_parts: bool) -> Value:
    if given.axes is not None:
        array = parts.array_of(name, given.dtype, given.axes, by_parts)
        return parts.own_part(array) if by_parts else array.read()
    if by_parts and given.dtype.kind == "c":
        return parts.number_part(name, given.dtype)
    real = number(name, name_of(given.dtype))
    return parts.as_part(real) if by_parts else real
