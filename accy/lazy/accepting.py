"""Takes an operation's arguments into the active trace, as lazy arrays."""

from collections.abc import Mapping

import numpy as np

from accy.arguments.dtypes import check_numbers_or_times, check_numeric, check_real
from accy.arguments.out import accept_out
from accy.arguments.placement import DeviceLike, in_native_order, named_device, names
from accy.errors import TooLarge
from accy.expressions.dtypes import Dtype, is_time
from accy.expressions.tracing import PYTHON_NUMBERS, refuse
from accy.lazy.array import Lazy
from accy.lazy.nulls import WithNulls
from accy.lazy.times import have_a_fixed_ratio, in_unit
from accy.lazy.trace import Trace, active
from accy.lazy.traced import Traced, refuse_kept_value
from accy.model.device import Gpu
from accy.primitives.primitive import MAX_LENGTH
from accy.program.checks import Fits
from accy.program.numbers import is_number
from accy.runtime.arrays import Array
from accy.runtime.launching import Shape

_COPIED = (list, tuple, range, *PYTHON_NUMBERS, np.generic)


def first_array(value: object, device: DeviceLike, schedule: object, argument: str = "x") -> Lazy:
    """The array that decides where the call runs."""
    trace = active()
    if trace.is_placed:
        check_device(trace, device)
        return further_array(value, argument)
    array, gpu = _as_array(trace, value, argument)
    trace.place(gpu, device, schedule, argument)
    return _lazy(trace, array, argument)


def further_array(value: object, argument: str) -> Lazy:
    """One that is on the host, or resident where the call runs."""
    trace = active()
    if type(value) is Lazy and value._trace is trace:
        return value
    array, gpu = _as_array(trace, value, argument)
    check_is_here(trace, gpu, argument)
    return _lazy(trace, array, argument)


def arrays_together(
    given: Mapping[str, object],
    device: DeviceLike,
    schedule: object,
    *,
    numbers: bool = True,
    times: bool = False,
) -> list[Lazy]:
    """Arrays that are all in one place. With `numbers`, a 0-d one on the host is a number."""
    trace = active()
    read = {
        name: _as_array(trace, value, name)
        for name, value in given.items()
        if not (type(value) is Lazy or (numbers and type(value) in PYTHON_NUMBERS))
    }
    places = {name: gpu for name, (array, gpu) in read.items() if gpu or array.ndim}
    first = next(iter(places), "x")
    for name, gpu in places.items():
        if gpu != places[first]:
            raise ValueError(
                f"{name} is on {gpu or 'cpu'}, but {first} is on {places[first] or 'cpu'}; put "
                "them on one device with accy.asarray(..., device=...)"
            )
    if trace.is_placed:
        check_device(trace, device)
    else:
        trace.place(places.get(first), device, schedule, first)
    lazies, check = [], check_numbers_or_times if times else check_numeric
    for name, value in given.items():
        if name not in read:
            lazies.append(
                Lazy(trace, trace.number(value)) if is_number(value) else further_array(value, name)
            )
            check(lazies[-1].dtype, name)
            continue
        array, gpu = read[name]
        check(array.dtype, name)
        check_is_here(trace, gpu, name)
        if numbers and isinstance(array, np.ndarray) and not (array.ndim or is_time(array.dtype)):
            lazies.append(Lazy(trace, trace.number(array.flat[0])))
        else:
            lazies.append(_lazy(trace, array, name))
    return lazies


def in_one_unit(*given: Lazy) -> list[Lazy]:
    """Dates, or else durations, in the finest of their units."""
    dtype = np.result_type(*(each.dtype for each in given))
    return [
        each._with(in_unit(each._node, dtype))
        if have_a_fixed_ratio(each.dtype, dtype)
        else each.astype(dtype)
        for each in given
    ]


def placed_trace(device: DeviceLike, schedule: object) -> Trace:
    """For an operation that takes no array. Its result stays on the device."""
    trace = active()
    if trace.is_placed:
        check_device(trace, device)
    else:
        trace.place(None, device, schedule, "x")
        trace.from_host = False
    return trace


def check_device(trace: Trace, device: DeviceLike) -> None:
    """An operation in a fused function runs where that function does."""
    if device is None:
        return
    here = trace.device
    if not (names(device, here) if isinstance(here, Gpu) else named_device(device) == here):
        raise ValueError(
            f"device={str(device)!r}, but the fused function runs on {here}; leave it out here, "
            "and pass it to the fused function"
        )


def check_is_here(trace: Trace, gpu: Gpu | None, argument: str) -> None:
    if gpu is not None and gpu != trace.device:
        raise ValueError(
            f"{argument} is on {gpu}, but the call runs on {trace.device}; put x and {argument} "
            "on one device with accy.asarray(..., device=...)"
        )


def check_fits(array: Lazy, dtype: Dtype, argument: str) -> None:
    """For an array that stands where a number might. It may be rounded, and must not wrap."""
    if dtype.kind in "biu" and array.size and not np.can_cast(array.dtype, dtype):
        check_real(array.dtype)
        array._trace.check(array._node, Fits(dtype, argument))


def result_goes_to(out: object, shape: Shape) -> Dtype | None:
    """Makes `out` the call's result, and gives its dtype; or None, if it is None."""
    if out is None:
        return None
    trace = active()
    if trace.caller:
        refuse("out= inside a fused function", "return the result, and pass out= to the function")
    trace.outs = (destination := accept_out(out, shape, trace.device, trace.from_host),)
    return destination.array.dtype


def _as_array(trace: Trace, value: object, argument: str) -> tuple[Array, Gpu | None]:
    if isinstance(value, WithNulls):
        value.refuse()
    if isinstance(value, Traced):
        refuse_kept_value()
    if trace.caller and not isinstance(value, _COPIED):
        if type(value) is not np.ndarray or value.ndim:
            refuse(
                f"a captured {type(value).__name__}, as {argument},",
                "pass it as an argument, or copy it with accy.asarray inside the function",
            )
        value = value.copy()
    return trace.as_array(value, argument)


def _lazy(trace: Trace, array: Array, argument: str) -> Lazy:
    if not array.dtype.isnative and array.size > MAX_LENGTH:
        raise TooLarge(
            f"{argument} is too large: a byte-swapped array is copied whole, and may have at most "
            f"{MAX_LENGTH:,} elements; convert it to native byte order, a part at a time"
        )
    return Lazy(trace, trace.input(in_native_order(array), argument))
