"""bfloat16, which NumPy lacks. It passes for float32, and only a job's load and store know better.

Its bits are the upper half of a float32's.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from accy.expressions.expression import Expression, Step
from accy.expressions.tracing import Value, cast, freeze, thaw, where
from accy.primitives.primitive import Fused
from accy.runtime.execution import Job

_BITS = np.dtype(np.uint16)


@dataclass(frozen=True, eq=False)
class Bfloat16:
    bits: Any  # A uint16 array.
    rounds: bool  # Whether the call's float32 results are to be bfloat16 too, and so uint16.

    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> Any:
        return self.bits.shape

    @property
    def ndim(self) -> Any:
        return self.bits.ndim

    @property
    def size(self) -> Any:
        return self.bits.size


def on_bits(job: Job, *, is_last: bool) -> Job:
    """The job, with the bits of any bfloat16 operand in its place."""
    narrow = {name: each for name, each in job.operands.items() if type(each) is Bfloat16}
    if not narrow:
        return job
    assert isinstance(job.primitive, Fused)
    rounds = is_last and any(each.rounds for each in narrow.values())
    job.primitive = _converting(job.primitive, frozenset(narrow), rounds)
    if job.retry:
        safe = _converting(job.retry.primitive, frozenset(narrow), rounds)
        job.retry = job.retry._replace(primitive=safe)
    job.operands = {**job.operands, **{name: each.bits for name, each in narrow.items()}}
    if rounds:
        job.layouts = [
            each._replace(dtype=_BITS) if each.dtype == np.float32 else each for each in job.layouts
        ]
    return job


@functools.lru_cache(256)
def _converting(primitive: Fused, names: frozenset[str], rounds: bool) -> Fused:
    def convert(step: Step, operands: list[Value]) -> Value:
        is_widened = step.op == "read" and step.detail[0].name in names
        if not (is_widened or (step.op == "write" and rounds and step.dtype == "float32")):
            return thaw(step, operands)
        detail = step.detail[0]._replace(dtype="uint16"), step.detail[1]
        if is_widened:
            word = cast(Value("read", "uint16", *operands, detail=detail), "uint32") << 16
            return Value("of_words", "float32", word, word)
        return Value("write", "uint16", *operands[:-1], _rounded(operands[-1]), detail=detail)

    def converted(expression: Expression) -> Expression:
        return freeze(expression.interpret(convert))

    load, store = converted(primitive.load), converted(primitive.store)
    return replace(primitive, types=f"{primitive.types}_bfloat16", load=load, store=store)


def _rounded(value: Value) -> Value:
    """To the nearest, and a tie to the even one."""
    word = Value("word", "uint32", value, detail=0)
    nearest = (word + 0x7FFF + (word >> 16 & 1)) >> 16
    return cast(where(np.isnan(value), 0x7FC0, nearest), "uint16")
