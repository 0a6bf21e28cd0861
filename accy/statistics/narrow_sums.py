"""Lets the CPU's reductions add a few float32 at a time in float32, before it adds those totals."""

import functools
from dataclasses import replace

import numpy as np

from accy.expressions.expression import Step
from accy.expressions.tracing import Value, freeze, inline, parameter, parameters, thaw, where
from accy.model.hazards import Hazard
from accy.statistics.siblings import side_by_side
from accy.statistics.statistic import Accumulator


@functools.lru_cache(256)
def in_narrow_parts(wide: Accumulator) -> Accumulator:
    """Narrows a float64 sum of float32, and returns any other accumulator as it is.

    A partial sum in float32 may overflow. The careful accumulator then also has the wide sum, which
    it uses only where the narrow one is not finite, so that no other result changes.
    """
    steps = [(step.op, step.dtype) for step in wide.enter.steps]
    is_widening = steps == [("parameter", "float32"), ("astype", "float64")]
    if not (is_widening and wide.operator.field_ufuncs == ["add"] and wide.operator.ufunc):
        return wide
    narrow, (quick, safe) = replace(wide.operator, narrow_fields=(0,)), parameters(["float64"] * 2)

    def from_both(step: Step, operands: list[Value]) -> Value:
        if step.op != "parameter":
            return thaw(step, operands)
        is_total = step.detail == 0
        return (
            where(np.isfinite(quick), quick, safe)
            if is_total
            else parameter(step.dtype, step.detail + 1)
        )

    careful = Accumulator(
        side_by_side((narrow, wide.operator)),
        enter=freeze(inline(wide.enter, parameter("float32")) * 2),
        leave=freeze(wide.leave.interpret(from_both)),
    )
    return wide._replace(operator=narrow, careful=careful, hazards=Hazard.OVERFLOW)
