"""The linear recurrence h[t] = a[t] * h[t - 1] + b[t], as a scan that composes its steps."""

import numpy as np

from accy.expressions.dtypes import Dtype, carried_as, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, parameters, where
from accy.model.hazards import Hazard
from accy.statistics.products import bounded_exponent, multiply, scale, scaled_times, split
from accy.statistics.statistic import Accumulator, Statistic, accumulated_in


def _recurrence(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    """An element is the parts of a, and then those of b."""
    quick = _composing(name_of(result), parts=len(sources) // 2)
    if result.kind != "f" or len(sources) > 2:
        return quick
    careful = _composing_through_infinities(name_of(result))
    if not on_cpu:
        return careful
    # A first factor may meet no other step, but the plain loop multiplies it by 0. So each does
    # that here: a NaN then spreads, and an infinity raises the hazard.
    a, b = parameters([name_of(result)] * 2)
    enter = freeze(quick.entered([a, b + a * 0]))
    return quick._replace(enter=enter, careful=careful, hazards=Hazard.INVALID)


def _decaying(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    """For real factors no larger than 1, whose products cannot overflow and need no exponent."""

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        return [earlier[0] * later[0], earlier[1] * later[0] + later[1]]

    fields = [accumulated_in(name_of(result), on_cpu)] * 2
    operator = Monoid.trace("recurrence", fields, combine, (1, 0), commutative=False)
    quick = Accumulator.by_casting(operator, [name_of(result)] * 2)
    return quick._replace(
        leave=freeze(parameters(fields)[1:]),
        careful=_composing_through_infinities(name_of(result)),
        hazards=Hazard.INVALID | Hazard.OVERFLOW,
    )


RECURRENCE, DECAYING = (Statistic("recurrence", each) for each in (_recurrence, _decaying))


def _composing(part: str, parts: int) -> Accumulator:
    """Composes the steps h -> a * h + b. `enter` takes a and b, and `leave` gives h."""
    field, is_scaled = carried_as(part), np.dtype(part).kind == "f"
    factor = parts + is_scaled  # The fields of a. Integers wrap, and so need no exponent.

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        carried = multiply(later[:parts], earlier[factor:])
        if is_scaled:
            a = scaled_times(earlier[:factor], later[:factor])
            carried = scale(carried, later[parts])
        else:
            a = multiply(earlier[:factor], later[:factor])
        return [*a, *(p + q for p, q in zip(carried, later[factor:], strict=True))]

    fields = [*[field] * parts, *(["int32"] if is_scaled else []), *[field] * parts]
    given = [cast(each, field) for each in parameters([part] * 2 * parts)]
    identity = [1] + [0] * (len(fields) - 1)
    return Accumulator(
        Monoid.trace("recurrence", fields, combine, identity, commutative=False),
        enter=freeze([*split(given[:parts]), *given[parts:]] if is_scaled else given),
        leave=freeze(parameters(fields)[factor:]),
    )


def _composing_through_infinities(dtype: str) -> Accumulator:
    """As `_composing`, for real floats. That one would make NaNs of infinities, and this does not.

    Its fields are `fraction`, `twice_exponent`, `term` and `special`. Finite steps compose to
    h -> fraction * 2 ** exponent * h + term, and `special` is 0.

    Once the plain loop's h is infinite, later steps can only flip it or make it NaN. So from the
    first step that is not finite, the composition is *frozen*: its exponent stays, and no more is
    added to its term. `special` then follows what an infinite `b` or a NaN has become. An infinite
    `a` multiplies all that has been composed, which the lowest bit of `twice_exponent` notes.
    """
    field = carried_as(dtype)

    def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
        fraction, twice_exponent, term, special = earlier
        product, scaled_term, scaled_special = (
            Value("times", field, each, later[0]) for each in (fraction, term, special)
        )
        is_frozen = cast(cast(twice_exponent & 1, field) + special, "bool")
        is_low = abs(product) < 0.5
        doublings = cast(is_low, "int32")
        total = bounded_exponent(twice_exponent + later[1] - 2 * doublings)
        carried = Value("scale", field, scaled_term, where(is_frozen, doublings, later[1] >> 1))
        return [
            where(is_low, product + product, product),
            where(is_frozen, twice_exponent, total | (later[1] & 1)),
            # A term that has overflowed stays so, though the later one may have overflowed too.
            where(~is_frozen & np.isfinite(carried), carried + later[2], carried),
            scaled_special + later[3],
        ]

    fields = field, "int32", field, field
    a, b = (cast(each, field) for each in parameters([dtype] * 2))
    (fraction, exponent), is_infinite = split([a]), ~np.isfinite(a) & ~np.isnan(a)
    entered = [
        where(np.isfinite(a), fraction, where(a < 0, constant(-0.5, field), 0.5)),
        2 * exponent + cast(is_infinite, "int32"),
        where(np.isfinite(a) & np.isfinite(b), b, 0),
        where(np.isnan(a), a, where(np.isfinite(b), 0, b)),
    ]
    _, twice_exponent, term, special = parameters(fields)
    unless_infinite = where(cast(special, "bool"), special, term)
    # This tests the lowest bit. GCC does not vectorise `& 1` as a condition.
    h = where((twice_exponent << 31) < 0, term * np.inf + special, unless_infinite)
    operator = Monoid.trace("recurrence", fields, combine, (0.5, 2, 0, 0), commutative=False)
    return Accumulator(operator, freeze(entered), freeze([h]))
