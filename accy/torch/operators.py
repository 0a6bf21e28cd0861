"""A user's operator as text, traced on every call so that nothing it captures is stale.

A graph that holds the text is complete in itself, and may be cached or saved. The compiler checks a
module's attribute before each run of a graph that has read one. So the text is such an attribute,
and reading it traces the operator.
"""

import functools
import sys
import weakref

import numpy as np
import torch

from accy.expressions.dtypes import Dtype
from accy.expressions.evaluation import evaluate
from accy.expressions.operators import Monoid
from accy.expressions.text import as_text, from_text
from accy.expressions.tracing import constant, freeze, inline
from accy.operations.operator import Operator, Typed
from accy.torch.dtypes import computed_as

_PREFIX = "text_of_"
_COMPILED = weakref.WeakValueDictionary[int, Operator]()  # By their ids.
_THIS_MODULE = sys.modules[__name__]


def text_for(operator: Operator, dtypes: tuple[torch.dtype, ...]) -> str:
    if not torch.compiler.is_dynamo_compiling():
        return _text_of(operator._typed(tuple(map(computed_as, dtypes))).monoid)
    # Reading the id makes the compiler check for this operator.
    text: str = getattr(_THIS_MODULE, _attribute_for(operator, id(operator), dtypes))
    return text


def __getattr__(name: str) -> str:
    if name.startswith(_PREFIX):
        key, *dtypes = name.removeprefix(_PREFIX).split("_")
        if operator := _COMPILED.get(int(key)):
            return _text_of(operator._typed(tuple(map(np.dtype, dtypes))).monoid)
    raise AttributeError(name)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _attribute_for(operator: Operator, key: int, dtypes: tuple[torch.dtype, ...]) -> str:
    _COMPILED[key] = operator
    return _PREFIX + "_".join([str(key), *(computed_as(each).name for each in dtypes)])


@functools.lru_cache(256)
def _text_of(monoid: Monoid) -> str:
    return as_text(monoid.combine, monoid.identity, freeze([constant(monoid.commutative, "bool")]))


@functools.lru_cache(256)
class OperatorOfText(Operator):
    def __init__(self, text: str, has_fields: bool) -> None:
        combine, identity, commutative = from_text(text)
        neutral = evaluate(identity)
        super().__init__(
            lambda a, b: inline(combine, *a, *b),
            neutral if has_fields else neutral[0],
            commutative=evaluate(commutative)[0],
        )

    def _typed(self, dtypes: tuple[Dtype, ...]) -> Typed:
        """It has been traced already."""
        return self._built.get(dtypes) or self._build(dtypes, dtypes, self._combine)  # type: ignore[arg-type]
