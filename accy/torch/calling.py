"""Makes a function of tensors from each operation. It writes its call as a recipe, and runs that.

`torch.compile` traces through the functions, so they use only the Python that it can follow.
"""

import inspect
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import torch
from torch import SymFloat, SymInt, Tensor

from accy.arguments.array_like import ArrayLike
from accy.arguments.segments import OfAFrontEnd
from accy.arguments.tensors import NOT_IN_ACCY_TORCH
from accy.operations.declaration import OPERATIONS, Operation, docstring_like
from accy.operations.operator import Operator
from accy.operations.segments import grouping
from accy.torch.arguments import accept, beside, check_groups, into
from accy.torch.autocast import is_widened
from accy.torch.grouping import Segments, count_of, has_values, on_tensors
from accy.torch.operators import text_for
from accy.torch.registration import call, run
from accy.torch.sparse import with_a_sparse_gradient

_INTEGERS = ("offsets", "segment_ids", "indices", "repeats")  # A list of these becomes int64.
_WITH_FIELDS = ("x", "initial")  # Under an operator with fields, these are tuples.
_NUMBERS = int, float, complex, SymInt, SymFloat
_AS_THEY_ARE = Tensor, type(None), Segments, *_NUMBERS
_KINDS = {"operator": "an accy.Operator", "dtype": "a torch.dtype"}
_BY_NAME = inspect.Parameter.KEYWORD_ONLY

Results: TypeAlias = Tensor | tuple[Tensor, ...]


class _Function:
    """What an operation's signature says of its arguments."""

    def __init__(self, name: str, operation: Operation) -> None:
        plain = inspect.signature(operation.function)
        own = [e for e in plain.parameters.values() if e.name not in ("device", "schedule")]
        if "axis" in plain.parameters:
            own.append(plain.parameters["axis"].replace(name="dim", default=None, kind=_BY_NAME))
        if "indices" in plain.parameters:
            own.append(inspect.Parameter("sparse_grad", _BY_NAME, default=False, annotation=bool))
        self.name, self.by_rows = name, operation.by_rows
        self.signature = inspect.Signature(own, return_annotation=Results)
        self.positional = [each.name for each in own if each.kind is not _BY_NAME]
        self.keywords = {each.name for each in own if each.kind is not each.POSITIONAL_ONLY}
        required = [each.name for each in own if each.default is each.empty]
        self.required = {*required}
        self.arrays = {each.name for each in own if each.annotation is ArrayLike}
        indexing = (each.name for each in own if "SupportsIndex" in str(each.annotation))
        self.integers = {*indexing, *_INTEGERS}  # A shape may depend on these, and on no other.
        self.operands = [k for k in required if k in self.arrays and k not in _INTEGERS]

    def call(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Results:
        given = self._bound(args, kwargs)
        out, operator = given.pop("out", None), given.get("operator", given.get("statistic"))
        has_fields = isinstance(operator, Operator) and operator._has_fields
        if torch._C._is_any_autocast_enabled() and given.get("dtype") is None and out is None:
            given = {k: self._autocast(k, each) for k, each in given.items()}
        operands, is_sparse = self._operands(given, operator), given.pop("sparse_grad", False)
        for name, value in given.items():
            if name in self.arrays and not isinstance(value, _AS_THEY_ARE):
                if has_fields and name in _WITH_FIELDS and isinstance(value, tuple | list):
                    given[name] = tuple([self._array(name, each, operands[0]) for each in value])
                else:
                    given[name] = self._array(name, value, operands[0])
        if "segment_ids" in self.keywords:
            self._count_segments(given)
        recipe = _Recipe(self, [each.dtype for each in operands], given.get("mode", "raise"))
        arguments = [f"{name}={recipe.noted(name, value)}" for name, value in given.items()]
        text = f"{self.name}({', '.join(arguments)})"
        tensors = recipe.tensors
        if is_sparse is not False:
            text, tensors = with_a_sparse_gradient(self.name, is_sparse, given, text, tensors)
        results = call(text, tensors, recipe.integers, recipe.numbers or None)
        if has_fields or len(results) > 1:
            return tuple(results)
        return results[0] if out is None else into(self.name, out, results[0])

    def _bound(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
        """`Signature.bind` is slow, so it only words the error."""
        given = dict(zip(self.positional, args, strict=False))
        given.update(kwargs)
        is_whole = len(given) == len(args) + len(kwargs) and self.required.issubset(given)
        if not (is_whole and kwargs.keys() <= self.keywords):
            self.signature.bind(*args, **kwargs)
        if (dim := given.pop("dim", None)) is not None:
            if given.get("axis") is not None:
                raise TypeError(
                    f"accy.torch.{self.name}: dim is another name for axis; give only one"
                )
            given["axis"] = dim
        return given

    def _autocast(self, name: str, value: Tensor) -> object:
        is_operand = isinstance(value, Tensor) and name in self.operands
        return value.float() if is_operand and is_widened(self.name, value) else value

    def _operands(self, given: dict[str, object], operator: object) -> list[Tensor]:
        """The tensors that it computes with. If it takes several, some may be numbers."""
        values = [given[name] for name in self.operands]
        if isinstance(operator, Operator) and operator._has_fields:
            if not isinstance(values[0], tuple | list) or len(values[0]) != len(operator._identity):
                raise TypeError(
                    f"accy.torch.{self.name}: x must be a tuple of {len(operator._identity)}, like "
                    "the operator's identity"
                )
            return [accept(self.name, each, "x") for each in values[0]]
        tensors = [each for each in values if isinstance(each, Tensor)]
        return tensors or [accept(self.name, values[-1], self.operands[-1])]

    def _array(self, name: str, value: object, like: Tensor) -> object:
        if isinstance(value, _AS_THEY_ARE):
            return value
        if isinstance(value, grouping.Segments | OfAFrontEnd):
            return on_tensors(value, like.device)
        is_a_factor = name not in ("initial", "where", "q") and like.is_floating_point()
        dtype = torch.int64 if name in _INTEGERS else like.dtype if is_a_factor else None
        return beside(self.name, like, name, value, dtype)

    def _count_segments(self, given: dict[str, object]) -> None:
        """So that the recipe's program, and its gradient's, follow from shapes alone."""
        ids, count = given.get("segment_ids"), given.get("num_segments")
        check_groups(self.name, given.get("offsets"), ids, count)
        if isinstance(ids, Tensor) and count is None:
            count = count_of(ids)
            if self.by_rows and not (has_values(ids) and count <= ids.shape[0]):
                given["segment_ids"] = ids = run("dense_ids(x=tensor, axis=0)", [ids], [])[0]
                count = count_of(ids)
            given["num_segments"] = count


class _Recipe:
    """Gives each argument's text, and keeps what that stands for."""

    def __init__(self, function: _Function, dtypes: list[torch.dtype], mode: object) -> None:
        self._function, self._dtypes, self._mode = function, dtypes, mode
        self.tensors: list[Tensor] = []
        self.integers: list[int] = []
        self.numbers: list[complex] = []

    def noted(self, name: str, value: object) -> str:
        if isinstance(value, Tensor):
            if name in self._function.arrays or name == "fill":
                self.tensors.append(value)
                return "tensor"
            if name == "num_segments" and torch.jit.is_tracing():  # It would freeze the number.
                self.tensors.append(value.new_empty((value, 0)))
                return "length"
            if value.numel() != 1 or value.requires_grad:
                raise self._refusal(name, "a tensor with several elements or a gradient")
            value = value.item()
        if value is None or isinstance(value, bool | str):
            return repr(value)
        if isinstance(value, int | SymInt) and name in self._function.integers:
            self.integers.append(value)
            return "integer"
        if not isinstance(value, _NUMBERS):
            return self._of_object(name, value)
        if torch.jit.is_tracing():  # It cannot record a list of numbers.
            return repr(value) if isinstance(value, int) else f"number({str(value)!r})"
        self.numbers.append(value)
        return "number"

    def _of_object(self, name: str, value: object) -> str:
        if isinstance(value, Segments):
            if value._rows is None and value._covers and self._mode == "raise":
                return self.noted(name, value._offsets)
            return value._noted(self.tensors, self.integers)
        if isinstance(value, Operator):
            return f"Operator({text_for(value, tuple(self._dtypes))!r}, {value._has_fields})"
        if isinstance(value, tuple | list) and name in _WITH_FIELDS:
            return f"({''.join([self.noted(name, each) + ', ' for each in value])})"
        if isinstance(value, torch.dtype):
            return str(value)
        if isinstance(value, np.ufunc):
            return f"numpy.{value.__name__}"
        if isinstance(value, np.generic | np.ndarray) and not value.ndim:
            return self.noted(name, value.item())
        raise self._refusal(name, f"a {type(value).__name__}")

    def _refusal(self, name: str, what: str) -> TypeError:
        function = self._function.name
        wanted = _KINDS.get(name, f"as for accy.{function}")
        return TypeError(f"accy.torch.{function}: {name} must be {wanted}, not {what}")


def _on_tensors(own: _Function, plain: Callable[..., object]) -> Callable[..., Results]:
    def function(*args: object, **kwargs: object) -> Results:
        return own.call(args, kwargs)

    # The compiler counts the times that it has compiled each code object, up to a limit.
    function.__code__ = function.__code__.replace(co_name=own.name, co_qualname=own.name)
    function.__name__ = function.__qualname__ = own.name
    function.__module__, vars(function)["__signature__"] = "accy.torch", own.signature
    difference = "with tensors, to which gradients flow. `dim` is another name for `axis`."
    if "sparse_grad" in own.keywords:
        difference += (
            "\n    With `sparse_grad`, `x` gets a sparse gradient, of the rows at `indices`."
        )
    function.__doc__ = docstring_like(plain, own.signature.parameters, difference)
    return function


FUNCTIONS = {
    name: _on_tensors(_Function(name, each), each.function)
    for name, each in OPERATIONS.items()
    if name not in NOT_IN_ACCY_TORCH and _Function(name, each).operands
}
