"""Expressions as text, for a library whose graphs hold strings but no objects of ours."""

import ast
import functools

from accy.expressions.expression import Expression, Step


def as_text(*expressions: Expression) -> str:
    """Of expressions that read no arrays."""
    return repr([([*map(tuple, each.steps)], each.results) for each in expressions])


@functools.lru_cache(256)
def from_text(text: str) -> list[Expression]:
    return [
        Expression(tuple(Step(*step) for step in steps), results)
        for steps, results in ast.literal_eval(text)
    ]
