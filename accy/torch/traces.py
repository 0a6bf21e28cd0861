"""An operator's expressions as text, traced on every call so that nothing it captures is stale.

The compiler holds the text as a constant. It checks a module's attribute before each run of a graph
that has read one, so the text is such an attribute, and reading it traces the operator.
"""

import functools
import sys
import weakref

import torch
from torch import Tensor

from accy.expressions.dtypes import name_of
from accy.expressions.operators import Monoid
from accy.expressions.text import as_text
from accy.expressions.tracing import constant, freeze
from accy.operations.framework.operator import Operator
from accy.torch.dtypes import in_numpy

_PREFIX = "text_of_"
_COMPILED = weakref.WeakValueDictionary[int, Operator]()  # By their ids.
_THIS_MODULE = sys.modules[__name__]


def text_for(operator: Operator, fields: list[Tensor]) -> str:
    dtypes = tuple(each.dtype for each in fields)
    if not torch.compiler.is_dynamo_compiling():
        return _traced(operator, _names_of(dtypes))
    # Reading the id makes the compiler check for this operator.
    text: str = getattr(_THIS_MODULE, _attribute_for(operator, id(operator), dtypes))
    return text


def __getattr__(name: str) -> str:
    if name.startswith(_PREFIX):
        key, *dtypes = name.removeprefix(_PREFIX).split("_")
        if operator := _COMPILED.get(int(key)):
            return _traced(operator, tuple(dtypes))
    raise AttributeError(name)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _attribute_for(operator: Operator, key: int, dtypes: tuple[torch.dtype, ...]) -> str:
    _COMPILED[key] = operator
    return _PREFIX + "_".join([str(key), *_names_of(dtypes)])


def _names_of(dtypes: tuple[torch.dtype, ...]) -> tuple[str, ...]:
    return tuple(name_of(in_numpy(each)) for each in dtypes)


def _traced(operator: Operator, dtypes: tuple[str, ...]) -> str:
    return _text_of(operator._accumulation(dtypes).operator)


@functools.lru_cache(256)
def _text_of(monoid: Monoid) -> str:
    return as_text(monoid.combine, monoid.identity, freeze([constant(monoid.commutative, "bool")]))
