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
from accy.expressions.tracing import Value, cast, constant, freeze, inline, parameters


@dataclass(frozen=True)
class Monoid:
    name: str = field(compare=False)  # For people to read in a plan.
    combine: Expression  # From the earlier fields, and then the later ones.
    identity: Expression
    commutative: bool
    # The same for each field. NumPy scans and reduces it faster.
    ufunc: np.ufunc | Extreme | None = None
    # Whether a scan must take its elements one by one, as a part may overflow where no prefix does.
    in_sequence: bool = False

    @classmethod
    def trace(
        cls,
        name: str,
        fields: Sequence[str],
        combine: Callable[[list[Value], list[Value]], Sequence[Value]],
        identity: Sequence[Any],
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
        cls, name: str, ufunc: np.ufunc, dtype: str, identity: Any, fields: int = 1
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

    def mirrored(self) -> Self:
        """With its arguments swapped."""
        both, count = parameters(self.fields * 2), len(self.fields)
        swapped = freeze(inline(self.combine, *both[count:], *both[:count]))
        return self if self.commutative else replace(self, combine=swapped)

    def apply(self, earlier: Sequence[Any], later: Sequence[Any]) -> list[Any]:
        """Combines NumPy arrays."""
        return evaluate(self.combine, *earlier, *later)


COUNTING = Monoid.of_ufunc("sum", np.add, "uint32", 0)
LATEST = Monoid.of_ufunc("max", np.maximum, "uint32", 0)  # Of counts that rise, or are 0.
