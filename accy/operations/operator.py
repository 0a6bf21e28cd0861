"""A user's own operator."""

import functools
import hashlib
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from accy.arguments.fill import accept_number
from accy.expressions.dtypes import Dtype, carried_as, name_of
from accy.expressions.operators import Monoid
from accy.expressions.powers import of_any_exponent
from accy.expressions.tracing import Value, refuse
from accy.expressions.translation import Number, Translator
from accy.lazy.trace import Trace
from accy.lazy.traced import Traced
from accy.primitives.tiles import tag
from accy.program import building
from accy.program.nodes import Input, Node, in_order
from accy.program.numbers import bits_of
from accy.program.reading import translated
from accy.statistics.identities import apart_from_its_identity
from accy.statistics.statistic import Accumulator, Statistic, fixed

T = TypeVar("T")

MOST_FIELDS = 16
_MOST_STEPS = 500  # A kernel holds dozens of copies of `combine`.
_KEPT = 64

Combine = Callable[[list[Value], list[Value]], Sequence[Value]]


class Typed(NamedTuple):
    """An operator on known dtypes."""

    monoid: Monoid  # As the user wrote it.
    statistic: Statistic
    types: str  # For a tuning key.


class Operator:
    """An associative way to combine two elements, for `scan`, `segment_scan` and `segment_reduce`.

    Parameters
    ----------
    combine
        `combine(earlier, later)`, in the NumPy arithmetic that `fuse` takes. If an element has
        several fields, each argument and the result are tuples. It is called with symbolic values
        on every call, so the variables that it captures are read afresh.
    identity
        A number, or a tuple of up to 16, which is the result for no elements.
    commutative
        Whether `combine` gives the same with its arguments swapped. Some kernels are then faster.

    Examples
    --------
    >>> latest = accy.Operator(lambda a, b: np.where(b != 0, b, a), identity=0)
    >>> accy.scan(latest, [0, 5, 0, 7, 0]).tolist()
    [0, 5, 5, 7, 7]
    """

    def __init__(
        self, combine: Callable[..., object], identity: object, *, commutative: bool = False
    ) -> None:
        self._has_fields = isinstance(identity, tuple | list)
        self._identity = tuple(identity) if isinstance(identity, tuple | list) else (identity,)
        if not callable(combine):
            raise TypeError(f"accy.Operator: combine must be a function, not {combine!r}")
        are_numbers = all(
            isinstance(n, int | float | complex | np.number | np.bool_) for n in self._identity
        )
        if not (are_numbers and 1 <= len(self._identity) <= MOST_FIELDS):
            raise TypeError(
                f"accy.Operator: identity must be a number, or a tuple of 1 to {MOST_FIELDS} "
                f"numbers, not {identity!r}"
            )
        self._combine, self._commutative = combine, bool(commutative)
        self._built: dict[Hashable, Typed] = {}

    def __repr__(self) -> str:
        name = getattr(self._combine, "__name__", type(self._combine).__name__)
        return f"<accy.Operator {name}, from {self._pack(self._identity)!r}>"

    def _unpack(self, value: object, argument: str) -> dict[str, object]:
        """An argument's fields, by the names that a message would give them."""
        if not self._has_fields:
            if type(value) is tuple and any(np.ndim(each) for each in value):
                raise TypeError(
                    f"{argument} is a tuple, but the operator's identity is one number; give it a "
                    "tuple, with a number for each field"
                )
            return {argument: value}
        if not isinstance(value, tuple | list) or len(value) != len(self._identity):
            raise TypeError(
                f"{argument} must be a tuple of {len(self._identity)}, like the operator's identity"
            )
        return {f"{argument}[{k}]": each for k, each in enumerate(value)}

    def _pack(self, fields: Sequence[T]) -> T | tuple[T, ...]:
        return tuple(fields) if self._has_fields else fields[0]

    def _typed(self, dtypes: tuple[Dtype, ...]) -> Typed:
        """Traces `combine`. It gives the same object again, if that has done the same."""
        trace = Trace()
        given = [Traced(trace, each) for each in _elements(dtypes)]
        earlier, later = self._pack(given[: len(dtypes)]), self._pack(given[len(dtypes) :])
        returned = trace.build(self._combine, earlier, later)
        results = tuple(map(given[0]._operand, self._fields_of(returned)))
        key = dtypes, results, bits_of(trace.numbers)
        return self._built.get(key) or self._build(
            key, dtypes, partial(_replayed, results, trace.numbers)
        )

    def _fields_of(self, returned: object) -> Sequence[object]:
        count = len(returned) if isinstance(returned, tuple | list) else None
        if count != (len(self._identity) if self._has_fields else None):
            form = f"a tuple of {len(self._identity)}" if self._has_fields else "one value"
            raise TypeError(f"the operator's combine must return {form}, as its identity is")
        fields = returned if isinstance(returned, tuple | list) else [returned]
        for each in fields:
            if not isinstance(each, Traced | int | float | complex | np.generic):
                refuse(f"a returned {type(each).__name__}", "return a value computed from a and b")
        return fields

    def _build(self, key: Hashable, dtypes: tuple[Dtype, ...], combine: Combine) -> Typed:
        pairs = zip(self._identity, dtypes, strict=True)
        identity = [accept_number(*pair, "the operator's identity") for pair in pairs]
        if len(self._built) >= _KEPT:
            self._built.clear()
        return self._built.setdefault(key, typed(combine, identity, dtypes, self._commutative))


def typed(
    combine: Combine, identity: Sequence[Number], dtypes: Sequence[Dtype], commutative: bool = False
) -> Typed:
    names = [*map(name_of, dtypes)]
    monoid = Monoid.trace(
        "own", [*map(carried_as, names)], combine, identity, commutative=commutative
    )
    monoid.combine.check_steps(
        _MOST_STEPS, "the operator's combine", "do the work on single elements by accy.fuse"
    )
    statistic = fixed(apart_from_its_identity(Accumulator.by_casting(monoid, names)))
    facts = monoid.combine.digest, monoid.identity.digest, commutative
    digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
    return Typed(monoid, statistic, f"{tag(*names)}_{digest}")


@functools.lru_cache(256)
def _elements(dtypes: tuple[Dtype, ...]) -> list[Node]:
    """The earlier element's fields, and then the later one's."""
    carried = [np.dtype(carried_as(name_of(each))) for each in dtypes * 2]
    return [building.input_at(k, (2,), each, True) for k, each in enumerate(carried)]


def _replayed(
    results: Sequence[Node], numbers: Sequence[Number], earlier: list[Value], later: list[Value]
) -> list[Value]:
    def field(node: Node, operands: list[Value]) -> Value:
        assert type(node) is Input
        return [*earlier, *later][node.slot]

    translator = Translator(lambda use: use.as_constant(numbers), of_any_exponent)
    values = translated(in_order(results), translator, field)
    combined = [translator.typed(values[each]) for each in results]
    for result, own in zip(combined, earlier, strict=True):
        if not keeps_its_kind(result.dtype, own.dtype):
            raise TypeError(
                f"the operator's combine gives {result.dtype} for a field of {own.dtype}; "
                f"convert x with x.astype(np.{result.dtype}), or cast inside combine"
            )
    return combined


def keeps_its_kind(source: Dtype, target: Dtype) -> bool:
    """Whether a cast only rounds or wraps, as the arithmetic of the target does itself."""
    return np.can_cast(source, target, "same_kind") or {source.kind, target.kind} <= {*"iu"}
