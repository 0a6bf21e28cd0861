"""An expression: a frozen list of typed steps, each of which uses only earlier ones."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from accy.errors import DeviceLimitExceeded

T = TypeVar("T")

_TRANSCENDENTAL = (
    *("exp", "log", "log1p", "logaddexp", "tanh", "sqrt", "power_by_number"),
    *("expm1", "exp2", "log2", "log10", "sinh", "cosh", "hypot"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
)
_HARD_FOR_FLOATS = ("power", "floor_divide", "remainder")
_TRANSCENDENTAL_STEPS = 50


class Step(NamedTuple):
    """`op` is the name of a NumPy ufunc, or one of these.

    | op                   | operands              | detail                               |
    |----------------------|-----------------------|--------------------------------------|
    | parameter            |                       | its position or name                 |
    | constant             |                       | its bytes                            |
    | scalar               |                       | the name of a run-time size or word  |
    | index                |                       | the name of an axis                  |
    | read                 | indices               | the array, and the indices' axes     |
    | write                | indices, then a value | the same                             |
    | astype               | a value               |                                      |
    | where                | a condition, x and y  |                                      |
    | clip                 | an integer, its limit |                                      |
    | watched              | an index, its extent  | the array that it was read from      |
    | fraction, exponent   | a float               | (the two results of numpy.frexp)     |
    | product_error        | x, y and x * y        | (what it lost in rounding, over it)  |
    | power_by_number      | a float, one exponent | (with NumPy's shortcuts for it)      |
    | times, share, scale  | two values            | (a quicker multiply, divide, ldexp)  |
    | reaches_end          | see `Monoid.settle`   |                                      |
    | of_words, word       | two words; a value    | nothing; which word                  |
    | record, field        | the fields; a record  | nothing; which field                 |

    `watched` gives the index. A CPU kernel also reports a stray, if that is not below the extent.
    """

    op: str
    dtype: str
    operands: tuple[int, ...]
    detail: Any


@dataclass(frozen=True)
class Expression:
    """Two that do the same steps are equal, so an expression can key a cache of kernels."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[object, ...]:
        return Expression, (self.steps, self.results)  # Another process has another hash.

    @property
    def dtypes(self) -> tuple[str, ...]:
        return tuple(self.steps[position].dtype for position in self.results)

    @cached_property
    def digest(self) -> str:
        """The same in every process."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    @cached_property
    def is_transcendental(self) -> bool:
        """Whether it calls a function that is far longer than one instruction."""
        return any(map(_is_transcendental, self.steps))

    @property
    def is_long(self) -> bool:
        """Whether each copy of it that a kernel holds is slow to compile."""
        return self.is_transcendental or len(self.steps) > 100

    @cached_property
    def cost(self) -> int:
        """Its steps, with a function such as `exp` counted as many."""
        steps = (step for step in self.steps if step.operands)
        return sum(_TRANSCENDENTAL_STEPS if _is_transcendental(step) else 1 for step in steps)

    def check_steps(self, most: int, whose: str, way_out: str) -> None:
        """Compilers take a time that grows with the square of the steps, and would seem to hang."""
        if (count := self.cost) > most:
            raise DeviceLimitExceeded(
                f"{whose} has {count:,} steps, with {_TRANSCENDENTAL_STEPS} for each exp, log or "
                f"the like, and the limit is {most:,}; {way_out}"
            )

    def details(self, op: str) -> Iterator[Any]:
        return (step.detail for step in self.steps if step.op == op)

    def interpret(self, apply: Callable[[Step, list[T]], T]) -> list[T]:
        """Calls `apply` on each step and its operands' values, and returns the results' values."""
        values: dict[int, T] = {}
        for position, step in enumerate(self.steps):
            values[position] = apply(step, [values[operand] for operand in step.operands])
            for operand in step.operands:
                # A value may be a block of an array, so it is dropped after its last use.
                if self.last_uses[operand] == position:
                    values.pop(operand, None)
        return [values[position] for position in self.results]

    @cached_property
    def _hash(self) -> int:
        return hash((self.steps, self.results))

    @cached_property
    def last_uses(self) -> dict[int, int]:
        uses = {operand: at for at, step in enumerate(self.steps) for operand in step.operands}
        return uses | dict.fromkeys(self.results, len(self.steps))


def _is_transcendental(step: Step) -> bool:
    return step.op in _TRANSCENDENTAL or (step.op in _HARD_FOR_FLOATS and "float" in step.dtype)
