"""An operator on known dtypes: its fields, identity and combine, and whether it commutes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from accy.expressions.dtypes import record_bytes, words_in
from accy.expressions.evaluation import evaluate
from accy.expressions.expression import Expression
from accy.expressions.extremes import Extreme, as_in_kernels
from accy.expressions.tracing import Value, cast, constant, freeze, inline, parameters, where


@dataclass(frozen=True)
class Monoid:
    name: str = field(compare=False)  # For people to read in a plan.
    combine: Expression  # From the earlier fields, and then the later ones.
    identity: Expression
    commutative: bool
    # If one ufunc combines every field, NumPy scans and reduces with that, which is faster.
    ufunc: np.ufunc | Extreme | None = None
    # Whether a scan takes its elements one by one. Products near 1 drift further in a tree.
    in_sequence: bool = False
    # If its last field says whether it holds any element: the operator of the other fields.
    unflagged: "Monoid | None" = None
    is_monotone: bool = False  # Whether a scan must keep its float sums from falling; see `settle`.
    # The operators whose fields it holds side by side, if any. NumPy is faster with each alone.
    siblings: tuple["Monoid", ...] = ()
    # The fields that are float64 sums of float32, of which the CPU adds a few at a time in float32.
    narrow_fields: tuple[int, ...] = ()

    @classmethod
    def trace(
        cls,
        name: str,
        fields: Sequence[str],
        combine: Callable[[list[Value], list[Value]], Sequence[Value]],
        identity: Sequence[object],
        *,
        commutative: bool,
        ufunc: np.ufunc | None = None,
    ) -> Self:
        both = parameters([*fields, *fields])
        combined = map(cast, combine(both[: len(fields)], both[len(fields) :]), fields)
        neutral = map(constant, identity, fields)
        on_host = as_in_kernels(ufunc, fields[0]) if ufunc else None
        return cls(name, freeze(combined), freeze(neutral), commutative, on_host)

    @classmethod
    def of_ufunc(
        cls, name: str, ufunc: np.ufunc, dtype: str, identity: object, fields: int = 1
    ) -> Self:
        def combine(earlier: list[Value], later: list[Value]) -> list[Value]:
            return [*map(ufunc, earlier, later)]

        identities = [identity] * fields
        return cls.trace(name, [dtype] * fields, combine, identities, commutative=True, ufunc=ufunc)

    @cached_property
    def fields(self) -> tuple[str, ...]:
        return self.identity.dtypes

    @cached_property
    def nbytes(self) -> int:
        """The size of the accumulator in a kernel."""
        return record_bytes(self.fields)

    @property
    def words(self) -> int:
        """The same in 32-bit words, less any padding."""
        return sum(map(words_in, self.fields))

    @cached_property
    def neutral(self) -> list[Any]:
        """The identity's fields, as NumPy scalars."""
        return evaluate(self.identity)

    @cached_property
    def field_ufuncs(self) -> list[str | None]:
        """For each field, the name of the ufunc that combines it, if that is all that does."""
        steps, count = self.combine.steps, len(self.fields)

        def ufunc_of(k: int, position: int) -> str | None:
            operands = {(steps[each].op, steps[each].detail) for each in steps[position].operands}
            is_plain = operands == {("parameter", k), ("parameter", count + k)}
            return steps[position].op if is_plain else None

        return [ufunc_of(*each) for each in enumerate(self.combine.results)]

    @property
    def part_fields(self) -> tuple[str, ...]:
        """The dtypes in which the CPU combines a few elements."""
        pairs = enumerate(self.fields)
        return tuple("float32" if k in self.narrow_fields else dtype for k, dtype in pairs)

    @cached_property
    def float_sums(self) -> list[int]:
        """The positions of the fields that are sums of floats."""
        pairs = enumerate(zip(self.field_ufuncs, self.fields, strict=True))
        return [k for k, (ufunc, dtype) in pairs if ufunc == "add" and dtype.startswith("float")]

    @cached_property
    def settle(self) -> Expression:
        """`settle(prefix, local, total, end)` keeps a parallel sum of weights from falling.

        A scan cuts its elements into parts, and finds the prefix at each part's `end` in another
        order than the prefixes within it, so they may disagree by a rounding. `local` is the
        part's own prefix at this element, and `total` its last one. If `total == local`, the rest
        of the part adds nothing, and the result is `end`. If `total > local`, the result is the
        lesser of `prefix` and `end`. If `total < local`, these are no weights, and `prefix` stays.
        So does a prefix that has overflowed, as its true value may be far below `end`.
        For any other operator than a monotone one, this gives `prefix` as it is.
        """
        count = len(self.fields)
        given = parameters(self.fields * 4)
        settled = given[:count]
        for k in self.float_sums if self.is_monotone else []:
            prefix, local, total, end = given[k::count]
            settled[k] = where(Value("reaches_end", "bool", prefix, local, total, end), end, prefix)
        return freeze(settled)

    def for_scans(self) -> Self:
        return replace(self, is_monotone=True) if self.float_sums else self

    def mirrored(self) -> Self:
        """With its arguments swapped."""
        both, count = parameters(self.fields * 2), len(self.fields)
        swapped = freeze(inline(self.combine, *both[count:], *both[:count]))
        unflagged = self.unflagged and self.unflagged.mirrored()
        return self if self.commutative else replace(self, combine=swapped, unflagged=unflagged)

    def apply(self, earlier: Sequence[object], later: Sequence[object]) -> list[Any]:
        """Combines NumPy arrays."""
        return evaluate(self.combine, *earlier, *later)


COUNTING = Monoid.of_ufunc("sum", np.add, "uint32", 0)
GREATEST_COUNT = Monoid.of_ufunc("max", np.maximum, "uint32", 0)
