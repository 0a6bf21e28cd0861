"""The variance. Its one option is `ddof`, as a float64."""

import numpy as np

from accy.expressions.dtypes import INDEX, Dtype, carried_as, float_for, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, constant, freeze, parameter, parameters, where
from accy.statistics.statistic import ROW_BITS, Accumulator, Statistic, accumulated_in


def _variance(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
    """An element of two operands is a product of integers; see `_of_integer_products`."""
    if len(sources) == 2:
        return _of_integer_products()
    dtype = centred_in(sources[0])
    field = "float64" if is_rounded_by_float64(dtype) else accumulated_in(dtype, on_cpu)
    has_room = field != dtype and not is_rounded_by_float64(dtype)
    if has_room or result == np.float16:
        return _in_wider_fields(dtype, field)
    return _shifted_variance(dtype, field)


VARIANCE = Statistic("var", _variance, float_for)


def root(variance: Value) -> Value:
    """The slope of a plain root is infinite at 0, and that of this one is 0."""
    return where(variance == 0, 0, np.sqrt(where(variance == 0, 1, variance)))


def centred_in(source: Dtype) -> str:
    """The dtype in which a statistic subtracts one element from another."""
    is_exact = is_rounded_by_float64(name_of(source))
    return carried_as(name_of(source if is_exact else float_for(source)))


def is_rounded_by_float64(dtype: str) -> bool:
    """Such integers are subtracted before they become floats, or near ones would be equal."""
    return dtype in ("int64", "uint64")


def _in_wider_fields(dtype: str, field: str) -> Accumulator:
    """Counts, means and squared deviations, merged as by Chan, Golub and LeVeque."""

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        count, gap = a[0] + b[0], b[1] - a[1]
        step = gap * (b[0] / np.maximum(count, 1))
        return [count, a[1] + step, a[2] + b[2] + gap * (step * a[0])]

    x = cast(parameter(dtype), field)
    return Accumulator(
        Monoid.trace("var", [field] * 3, combine, [0] * 3, commutative=True),
        enter=freeze([constant(1, field), x, x - x]),  # As in NumPy, an infinity has no variance.
        leave=freeze([_per_degree_of_freedom(parameter(field, 2), fields=3)]),
    )


def _shifted_variance(dtype: str, field: str) -> Accumulator:
    """For fields that are no wider than the data.

    A mean far from zero would round away the deviations, so it is kept as its distance from an
    origin, which is one of the elements. The squares may overflow where the variance does not, so
    they are also summed on a smaller scale. The fields are the count, the mean's distance, the
    squares, the scaled squares and the origin.
    """

    def combine(a: list[Value], b: list[Value]) -> list[Value]:
        count, origin = a[0] + b[0], where(cast(a[0], "bool"), a[4], b[4])
        gap = (b[4] - origin) + (b[1] - a[1])
        step = gap * Value("share", field, b[0], where(cast(count, "bool"), count, 1))
        pull = step * a[0]
        squares, scaled = a[2] + b[2] + gap * pull, a[3] + b[3] + gap * 2.0**-ROW_BITS * pull
        return [count, a[1] + step, squares, scaled, origin]

    x, zero = parameter(dtype), constant(0, field)
    if is_rounded_by_float64(dtype):
        low = where(abs(cast(x, field)) < 2**53, 0, x & 2047)  # The bits that a float64 may lack.
        entered = [constant(1, field), cast(low, field), zero, zero, cast(x - low, field)]
    else:  # As in NumPy, an infinity has no variance. Its count is NaN, which marks that.
        entered = [1 + (x - x), zero, zero, zero, x]
    count, _, squares, scaled, _ = parameters([field] * 5)
    # A gap that overflows leaves NaNs, and the variance is then far past the range.
    large = where(np.isnan(count), np.nan, where(np.isnan(scaled), np.inf, scaled))
    is_plain = np.isfinite(squares)
    result = _per_degree_of_freedom(where(is_plain & ~np.isnan(count), squares, large), fields=5)
    return Accumulator(
        Monoid.trace("var", [field] * 5, combine, [0] * 5, commutative=True),
        enter=freeze(entered),
        leave=freeze([where(is_plain, result, result * 2.0**ROW_BITS)]),
    )


def _of_integer_products() -> Accumulator:
    """`enter` takes a product twice: rounded to float64, and wrapped to int64.

    The difference between the two is what rounding lost, if the product has at most 64 bits.
    """
    rounded, wrapped = parameters(["float64", "int64"])
    magnitude = cast(cast(abs(rounded), "uint64"), "int64")
    lost = cast(wrapped - where(rounded < 0, -magnitude, magnitude), "float64")
    one, zero = constant(1, "float64"), constant(0, "float64")
    entered = freeze([one, where(abs(rounded) < 2.0**64, lost, 0), zero, zero, rounded])
    return _shifted_variance("float64", "float64")._replace(enter=entered)


def _per_degree_of_freedom(squares: Value, fields: int) -> Value:
    """An empty segment gives NaN."""
    count = cast(parameter(INDEX, fields), squares.type)
    freedom = np.maximum(count - cast(parameter("float64", fields + 1), squares.type), 0)
    return where(count == 0, np.nan, squares / freedom)
