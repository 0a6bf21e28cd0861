"""A user's own operator."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from accy.arguments.fill import accept_number
from accy.expressions.folds import Accumulation, carried_as
from accy.expressions.operators import Monoid
from accy.expressions.powers import of_any_exponent
from accy.expressions.recording import Lazy, Recorder, bits_of
from accy.expressions.tracing import Value
from accy.expressions.translation import Number, Recording, translate
from accy.operations.framework.repeats import Watched, depend_on

MOST_FIELDS = 4
_MOST_STEPS = 500  # A kernel holds dozens of copies of `combine`.
_KEPT = 64

_Combine = Callable[[list[Value], list[Value]], Sequence[Value]]


class Operator(Watched):
    """An associative way to combine two elements, for `scan`, `segment_scan` and `segment_reduce`.

    Parameters
    ----------
    combine
        `combine(earlier, later)`, in the NumPy arithmetic that `fuse` takes. If an element has
        several fields, each argument and the result are tuples. It is called with symbolic values
        on every call, so the variables that it captures are read afresh.
    identity
        A number, or a tuple of up to four, which is the result for no elements.
    commutative
        Whether `combine` gives the same with its arguments swapped. Some kernels are then faster.

    Examples
    --------
    >>> latest = accy.Operator(lambda a, b: np.where(b != 0, b, a), identity=0)
    >>> accy.scan(latest, [0, 5, 0, 7, 0]).tolist()
    [0, 5, 5, 7, 7]
    """

    def __init__(
        self, combine: Callable[[Any, Any], Any], identity: Any, *, commutative: bool = False
    ) -> None:
        self._has_fields = isinstance(identity, tuple | list)
        self._identity = tuple(identity) if self._has_fields else (identity,)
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
        self._built: dict[Hashable, Accumulation] = {}

    def __repr__(self) -> str:
        name = getattr(self._combine, "__name__", type(self._combine).__name__)
        return f"<accy.Operator {name}, from {self._pack(self._identity)!r}>"

    def _unpack(self, value: Any, argument: str) -> dict[str, Any]:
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

    def _pack(self, fields: Sequence[Any]) -> Any:
        return tuple(fields) if self._has_fields else fields[0]

    def _accumulation(self, dtypes: tuple[str, ...]) -> Accumulation:
        """Traces `combine`, and makes a repeat of this call depend on its tracing the same."""
        return depend_on(partial(self._trace, dtypes, tuple(map(carried_as, dtypes)) * 2))

    def _trace(self, dtypes: tuple[str, ...], both: tuple[str, ...]) -> Accumulation:
        """`both` has the types of the earlier element's fields, and then of the later one's."""
        recorder = Recorder(both)
        if self._has_fields:
            given = tuple([Lazy(recorder, place, dtype) for place, dtype in enumerate(both)])
            returned = self._combine(given[: len(dtypes)], given[len(dtypes) :])
        else:
            returned = self._combine(Lazy(recorder, 0, both[0]), Lazy(recorder, 1, both[1]))
        is_one = type(returned) is Lazy and not self._has_fields
        recording = recorder.finish((returned,) if is_one else self._fields_of(returned))
        key = dtypes, recording, bits_of(recorder.numbers)
        return self._built.get(key) or self._build(
            key, dtypes, partial(_replayed, recording, recorder.numbers)
        )

    def _fields_of(self, returned: object) -> Sequence[object]:
        count = len(returned) if isinstance(returned, tuple | list) else None
        if count != (len(self._identity) if self._has_fields else None):
            form = f"a tuple of {len(self._identity)}" if self._has_fields else "one value"
            raise TypeError(f"the operator's combine must return {form}, as its identity is")
        return returned if isinstance(returned, tuple | list) else [returned]

    def _build(self, key: Hashable, dtypes: tuple[str, ...], combine: _Combine) -> Accumulation:
        pairs = zip(self._identity, map(np.dtype, dtypes), strict=True)
        identity = [accept_number(*pair, "the operator's identity") for pair in pairs]
        fields, commutative = [*map(carried_as, dtypes)], self._commutative
        monoid = Monoid.trace("own", fields, combine, identity, commutative=commutative)
        monoid.combine.check_steps(
            _MOST_STEPS, "the operator's combine", "do the work on single elements by accy.fuse"
        )
        if len(self._built) >= _KEPT:
            self._built.clear()
        return self._built.setdefault(key, Accumulation.by_casting(monoid, dtypes))


class FixedOperator(Operator):
    """An operator that accy itself defines. Its `combine` captures nothing that changes, so it is
    traced once, on lists of `Value`s.
    """

    def _accumulation(self, dtypes: tuple[str, ...]) -> Accumulation:
        return self._built.get(dtypes) or self._build(dtypes, dtypes, self._combine)


def _replayed(
    recording: Recording, numbers: Sequence[Number], earlier: list[Value], later: list[Value]
) -> list[Value]:
    values = translate(recording, lambda use: use.as_constant(numbers), of_any_exponent)
    results = [values[place] for place in recording[1]]
    for result, field in zip(results, earlier, strict=True):
        if not keeps_its_kind(result.dtype, field.dtype):
            raise TypeError(
                f"the operator's combine gives {result.dtype} for a field of {field.dtype}; "
                f"convert x with x.astype(np.{result.dtype}), or cast inside combine"
            )
    return results


def keeps_its_kind(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Whether a cast only rounds or wraps, as the arithmetic of the target does itself."""
    return np.can_cast(source, target, "same_kind") or {source.kind, target.kind} <= {*"iu"}


def digest(operator: Monoid) -> str:
    """A user's operator is known to the tuning records by its expression."""
    facts = operator.combine.digest, operator.identity.digest, operator.commutative
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
