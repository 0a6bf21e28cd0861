"""A statistic, and the accumulator that it has for given dtypes on a given kind of device."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from accy.expressions.dtypes import Dtype, carried_as, name_of
from accy.expressions.expression import Expression, Step
from accy.expressions.operators import Monoid
from accy.expressions.tracing import Value, cast, freeze, parameters, thaw
from accy.model.hazards import Hazard

ROW_BITS = 48  # No segment has 2 ** 48 rows.

# The data that tuning judges schedules on.
Samples = Literal[
    "terms",  # Values whose sums are exact.
    "factors",  # Values whose products are exact.
    "any",  # Any values, as they are only compared and moved.
    "given",  # The caller's own, as none are known to be exact.
]


class Accumulator(NamedTuple):
    """`enter` makes an element into fields, `operator` combines those, and `leave` gives results.

    After the fields, a reduction passes `leave` its number of rows, and then its options.
    """

    operator: Monoid
    enter: Expression
    leave: Expression
    # A slower accumulator, with which the CPU starts again if this one meets any of the hazards.
    careful: "Accumulator | None" = None
    hazards: Hazard = Hazard.NONE

    @classmethod
    def by_casting(cls, operator: Monoid, dtypes: Sequence[str]) -> "Accumulator":
        entered = map(cast, parameters(dtypes), operator.fields)
        return cls(operator, freeze(entered), freeze(parameters(operator.fields)))

    def entered(self, element: Sequence[Value]) -> list[Value]:
        """The fields of one element, which is first cast to the dtypes that `enter` takes."""

        def apply(step: Step, operands: list[Value]) -> Value:
            is_given = step.op == "parameter"
            return cast(element[step.detail], step.dtype) if is_given else thaw(step, operands)

        return self.enter.interpret(apply)

    @property
    def reads_count(self) -> bool:
        """Whether a result depends on the number of rows."""
        return len(self.operator.fields) in self.leave.details("parameter")


@dataclass(frozen=True, eq=False)
class Statistic:
    name: str
    # From the dtypes of an element's operands, that of the first result, and whether the device is
    # the CPU.
    build: Callable[[tuple[Dtype, ...], Dtype, bool], Accumulator]
    # The result's dtype for elements of a given one, unless the caller asks for another.
    dtype: Callable[[Dtype], Dtype] = lambda dtype: dtype
    samples: Samples = "given"
    # If an element's last operand says whether it counts: the statistic of the other operands.
    unmasked: "Statistic | None" = None


@functools.lru_cache(1024)
def accumulator_of(
    statistic: Statistic, sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool
) -> Accumulator:
    return statistic.build(sources, result, on_cpu)


@functools.lru_cache(1024)
def fixed(accumulator: Accumulator, samples: Samples = "given") -> Statistic:
    """The statistic that has this accumulator on every device."""
    return Statistic(accumulator.operator.name, lambda *_: accumulator, samples=samples)


def accumulated_in(dtype: str, on_cpu: bool) -> str:
    """For floats. The CPU combines in long chains, which would drift in float32."""
    return name_of(np.promote_types(dtype, np.float64)) if on_cpu else carried_as(dtype)
