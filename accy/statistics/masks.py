"""Makes any reduction skip some of its elements."""

import functools
from dataclasses import replace

import numpy as np

from accy.expressions.dtypes import Dtype, name_of
from accy.expressions.operators import Monoid
from accy.expressions.tracing import cast, freeze, inline, parameter, parameters, where
from accy.statistics.siblings import side_by_side
from accy.statistics.statistic import Accumulator, Statistic


@functools.lru_cache(256)
def masked(statistic: Statistic) -> Statistic:
    """Its elements have one more operand, a bool. Those for which that is false are absent."""

    def build(sources: tuple[Dtype, ...], result: Dtype, on_cpu: bool) -> Accumulator:
        plain = statistic.build(sources[:-1], result, on_cpu)
        return _masked(plain, [*map(name_of, sources)], "int64" if on_cpu else "uint32")

    return replace(statistic, build=build, unmasked=statistic)


def _masked(plain: Accumulator, sources: list[str], counter: str) -> Accumulator:
    """A skipped element becomes the identity. If the result needs a count, that is a field."""
    *element, is_kept = parameters(sources)
    operator, leave = plain.operator, plain.leave
    pairs = zip(plain.entered(element), inline(operator.identity), strict=True)
    fields = [where(is_kept, *pair) for pair in pairs]
    if plain.reads_count:
        operator = side_by_side((operator, Monoid.of_ufunc("count", np.add, counter, 0)))
        fields.append(cast(is_kept, counter))
        # The new field stands where the number of rows did, and the options move up by one.
        # The mask only fills the places of parameters that are not read.
        totals = parameters(operator.fields)
        steps = (each for each in leave.steps if each.op == "parameter")
        options = {step.detail: parameter(step.dtype, step.detail + 1) for step in steps}
        given = [*totals, *(options.get(k, is_kept) for k in range(len(totals), max(options) + 1))]
        leave = freeze(inline(leave, *given))
    careful = plain.careful and _masked(plain.careful, sources, counter)
    return Accumulator(operator, freeze(fields), leave, careful, plain.hazards)
