"""A user's NumPy function, as a few passes with nothing large between them."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Hashable, Sequence
from types import CodeType, FunctionType, NoneType
from typing import TypeVar

import numpy as np

from accy.arguments import exact
from accy.arguments.array_like import is_array
from accy.arguments.dtypes import check_numbers_or_times, check_numeric
from accy.arguments.out import accept_out
from accy.arguments.placement import DeviceLike, as_array, in_native_order
from accy.arguments.segments import Prepared, plain_segments
from accy.expressions.dtypes import is_time
from accy.expressions.tracing import Symbol, refuse
from accy.lazy.accepting import check_device
from accy.lazy.array import Lazy, adopted, mapped_over
from accy.lazy.finishing import last_run, lazies_in, with_results
from accy.lazy.nulls import WithNulls
from accy.lazy.trace import ACTIVE, Trace, outside_any_trace
from accy.model.device import Gpu
from accy.model.schedule import Schedule
from accy.operations import namesakes  # noqa: F401 (It completes Lazy.)
from accy.operations.creation import check_keeps_imaginary_parts
from accy.operations.declaration import public, with_builder
from accy.program.building import input_at
from accy.program.compiling import Caller
from accy.program.nodes import Elementwise, Input, Node, in_order
from accy.program.numbers import NUMBER_TYPES
from accy.runtime.arrays import HostArray
from accy.vulkan.array import VulkanArray

R = TypeVar("R")

_NEVER_ARRAYS = NUMBER_TYPES | {NoneType, str, type, FunctionType, np.ufunc}
_Devices = dict[int | str, Gpu | None]  # Where each array is, by its position or its name.
_DTYPES = frozenset(map(np.dtype, NUMBER_TYPES))


@public
def fuse(function: Callable[..., R]) -> Callable[..., R]:
    """Compiles a function of arrays, written in plain NumPy and accy's operations, for any device.

    Parameters
    ----------
    function
        It runs on every call, with lazy arrays in place of its array arguments. Its arithmetic,
        indexing, reductions along axes and accy operations are fused, so that a gathered or
        broadcast array is never stored. Anything else gets the values that it needs.

    Returns
    -------
    A function that takes the same arguments, and also `out=`, `device=` and `schedule=`, and gives
    what `function` gives.

    Examples
    --------
    >>> @accy.fuse
    ... def relax(distance, source, length, offsets):
    ...     return np.minimum(distance, accy.segment_min(distance[source] + length, offsets))
    >>> relax([0.0, 9.0, 9.0], [0, 0, 1], [4.0, 7.0, 1.0], [0, 0, 1, 3])
    array([0., 4., 7.])
    """
    if not callable(function):
        raise TypeError(f"function must be callable, not {function!r}")
    owner = _owner_of(function.__code__) if isinstance(function, FunctionType) else object()

    def build(
        trace: Trace,
        /,
        *args: object,
        device: DeviceLike = None,
        schedule: Schedule | None = None,
        **named: object,
    ) -> R:
        out = named.pop("out") if "out" in named and not _takes_out(function) else None
        given = (*args, *named.values()) if named else args
        trace.caller, trace.inputs = Caller(owner, given), [*given]  # type: ignore[list-item]
        passed, places = _with_lazy_arrays(trace, given, named)
        gpu = _place(trace, places, given, device, schedule)
        keywords = dict(zip(named, passed[len(args) :], strict=True)) if named else named
        token = ACTIVE.set(trace)
        try:
            returned = function(*passed[: len(args)], **keywords)
        finally:
            ACTIVE.reset(token)
        for container, before in trace.copies:
            if _identities(container) != _identities(before):
                refuse("a change to a dict or list of arrays", "return a new one")
        if gpu and None in places.values():
            _check_arithmetic_is_in_one_place(trace, returned, gpu)
        return returned if out is None else _bound_to_out(trace, out, returned)

    @functools.wraps(function)
    def fused(*args: object, **named: object) -> R:
        if (outer := ACTIVE.get()) is not None:
            if outer.front_end:
                return function(*args, **named)
            if (inlined := _inlined(outer, function, args, named)) is not NotImplemented:
                return inlined  # type: ignore[return-value]
            returned = outside_any_trace(fused, *args, **named)
            return adopted(outer, returned) if outer.caller else returned
        trace = Trace()
        try:
            built = build(trace, *args, **named)  # type: ignore[arg-type]
            lazies = lazies_in(trace, built)
            arrays = trace.run(last_run(trace, lazies)) if lazies or trace.checks else []
            if trace.value_reads:
                built = mapped_over(built, np.ndarray, _writable)
            return with_results(trace, built, lazies, arrays, scalars=True)
        finally:
            trace.is_over, trace.inputs = True, []

    return public(with_builder(fused, build), "fuse")


@functools.lru_cache(1024)
def _owner_of(code: CodeType) -> Hashable:
    """One token for each code object, so that closures made anew share their compiled programs."""
    return object()


def _writable(array: HostArray) -> HostArray:
    """`numpy.asarray` of a lazy array gives a read-only view, perhaps of an argument."""
    return array if array.flags.writeable else array.copy()


def _takes_out(function: Callable[..., object]) -> bool:
    return isinstance(function, FunctionType) and "out" in inspect.signature(function).parameters


def _inlined(
    outer: Trace, function: Callable[..., object], args: Sequence[object], named: dict[str, object]
) -> object:
    """What it gives as part of an enclosing function; or NotImplemented, if it runs by itself."""
    symbols: list[Symbol] = []
    mapped_over((args, named), Symbol, symbols.append)
    has_arrays = any(map(is_array, (*args, *named.values())))
    if not symbols and (has_arrays or not outer.caller):
        return NotImplemented
    device, _ = named.pop("device", None), named.pop("schedule", None)
    if outer.caller:
        check_device(outer, device)
    if not _takes_out(function) and named.pop("out", None) is not None:
        refuse("out= inside a fused function", "return the result, and pass out= to the outermost")
    return function(*args, **named)


def _with_lazy_arrays(
    trace: Trace, given: Sequence[object], keywords: Sequence[str] | dict[str, object]
) -> tuple[list[object], _Devices]:
    """The arguments to pass, and where each array is. Its slot is its argument's position."""
    passed = [*given]
    places: _Devices = {}
    for slot, each in enumerate(given):
        if type(each) in _NEVER_ARRAYS or isinstance(each, Prepared):
            continue
        if type(each) is np.ndarray and each.ndim and each.dtype in _DTYPES:
            passed[slot] = Lazy(trace, input_at(slot, each.shape, each.dtype, True))
            places[slot] = None
        elif type(each) is VulkanArray:
            passed[slot] = Lazy(trace, input_at(slot, each.shape, each.dtype, False))
            places[slot] = each.device
        else:
            name = ["", *keywords][max(slot + 1 - len(given) + len(keywords), 0)]
            passed[slot] = _taken_in(trace, each, name or _name_of(slot), slot, places)
    return passed, places


def _name_of(argument: int | str) -> str:
    return argument if isinstance(argument, str) else f"argument {argument}"


def _taken_in(trace: Trace, value: object, name: str, slot: int | None, places: _Devices) -> object:
    if _holds_arrays(value):
        assert isinstance(value, dict | list | tuple)
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        items = {k: _taken_in(trace, each, f"{name}[{k!r}]", None, places) for k, each in pairs}
        if not isinstance(value, dict):
            own = getattr(type(value), "_make", type(value))(items.values())
        else:
            (own := copy.copy(value)).update(items)
        trace.copies += ((own, copy.copy(own)),)
        return own
    if isinstance(value, Symbol) or not is_array(value):
        return plain_segments(value)
    has_nulls = exact.has_nulls(value)
    values, is_null = exact.read_with_nulls(value, name) if has_nulls else (value, None)
    array, gpu = as_array(values, name)
    if array.dtype.kind in "OUST":  # Such a column may be keys, and nothing else can take it.
        return value
    check_numbers_or_times(array.dtype, name)
    if has_nulls:
        places[name], masks = (
            None,
            is_null if is_null is None else Lazy(trace, trace.input(is_null)),
        )
        return WithNulls(value, name, Lazy(trace, trace.input(in_native_order(array))), masks)
    if isinstance(array, np.ndarray) and not array.ndim:
        return array  # It is a number.
    places[name], array = gpu, in_native_order(array)
    if slot is None:
        return Lazy(trace, trace.input(array))
    trace.inputs[slot] = array
    return Lazy(trace, input_at(slot, array.shape, array.dtype, gpu is None))


def _holds_arrays(value: object) -> bool:
    """Whether it is a container of arrays. Lists of numbers, nested or not, are one array."""
    if isinstance(value, dict):
        return any(is_array(each) or _holds_arrays(each) for each in value.values())
    if not isinstance(value, list | tuple) or {*map(type, value)} <= NUMBER_TYPES:
        return False
    return any(_holds_arrays(e) or (is_array(e) and getattr(e, "ndim", 0) > 0) for e in value)


def _identities(container: Collection[object]) -> list[int]:
    values = container.values() if isinstance(container, dict) else ()
    return [*map(id, container), *map(id, values)]


def _place(
    trace: Trace, places: _Devices, given: Sequence[object], device: DeviceLike, schedule: object
) -> Gpu | None:
    """It runs where its resident arrays are. Those on the host are uploaded."""
    if not places:
        for each in given:
            if isinstance(each, Prepared):
                places = {"offsets": each._gpu}
    first, gpu = next(iter(places), "x"), None
    for name, other in places.items():
        if gpu is None and other:
            first, gpu = name, other
        elif other and other != gpu:
            _refuse_places(_name_of(name), other, _name_of(first), gpu)
    trace.place(gpu, device, schedule, _name_of(first))
    return gpu


def _check_arithmetic_is_in_one_place(trace: Trace, returned: object, gpu: Gpu) -> None:
    """As undecorated, indices and offsets may be on the host, but an operand of `+` may not."""
    resident, on_host = set[Node](), dict[Node, int]()  # With the argument that each comes from.
    for node in in_order(each._node for each in lazies_in(trace, returned)):
        if type(node) is Input and node.on_host and node.slot not in trace.sources:
            on_host[node] = node.slot
        elif type(node) is Input and not node.on_host:
            resident.add(node)
        slots = [on_host[each] for each in node.operands if each in on_host]
        if not resident.isdisjoint(node.operands):
            resident.add(node)
            if slots and type(node) is Elementwise and isinstance(node.function, np.ufunc):
                _refuse_places(f"argument {slots[0]}", None, trace.argument, gpu)
        elif slots:
            on_host[node] = slots[0]


def _refuse_places(name: str, gpu: Gpu | None, first: str, other: Gpu | None) -> None:
    raise ValueError(
        f"{name} is on {gpu or 'cpu'}, but {first} is on {other or 'cpu'}; put them on one device "
        "with accy.asarray(..., device=...)"
    )


def _bound_to_out(trace: Trace, out: object, returned: R) -> R:
    """Notes `out` in the trace, and gives the results with a distinct lazy array for each."""
    returned = mapped_over(
        returned, object, lambda e: np.array(e) if isinstance(e, np.generic) else e
    )
    returned = mapped_over(adopted(trace, returned), Lazy, copy.copy)
    lazies, outs = lazies_in(trace, returned), out if isinstance(out, tuple) else (out,)
    if len(outs) != len(lazies):
        raise ValueError(
            f"the function returns {len(lazies)} arrays, and out has {len(outs)}; pass a tuple "
            "with an array for each"
        )
    for each, array in zip(lazies, outs, strict=True):
        trace.outs += (accept_out(array, each.shape, trace.device, trace.from_host),)
        if not (is_time(each.dtype) and each.dtype == trace.outs[-1].array.dtype):
            check_numeric(each.dtype, "a result for out")
            check_numeric(trace.outs[-1].array.dtype, "out")
        check_keeps_imaginary_parts(each.dtype, trace.outs[-1].array.dtype, "out")
    return returned
