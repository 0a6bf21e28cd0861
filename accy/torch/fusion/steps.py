"""A call that has been recorded and not yet computed, and the layouts of its results."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import SymFloat, SymInt, Tensor

from accy.runtime.cache import Cache
from accy.torch.namesakes import REFUSALS, Kind
from accy.torch.running import outline
from accy.torch.sizes import symbol_of
from accy.torch.trace import TensorLayout

_LITERALS = bool, str, torch.dtype, type(None)


class Call(NamedTuple):
    """A recipe, but for its tensors."""

    recipe: str
    integers: list[int]
    numbers: list[complex]


@dataclass(eq=False, slots=True)
class Step:
    call: Call
    kind: Kind
    operands: list["Tensor | Result"]
    # The same in PyTorch, from the operands' values. It is None if PyTorch would be no quicker.
    in_pytorch: Callable[..., Tensor] | None
    records_gradients: bool = field(default_factory=torch.is_grad_enabled)
    results: int = 1

    @property
    def takes_a_pass(self) -> bool:
        return self.kind in (Kind.REDUCTION, Kind.SCATTER, Kind.ACCY)


_DONE = Step(Call("", [], []), Kind.CONSTANT, [], None)


@dataclass(eq=False, slots=True)
class Result:
    step: Step
    position: int
    layout: TensorLayout
    requires_grad: bool
    value: Tensor | None = None
    is_viewed: bool = False  # Whether a view of it has been taken.
    # Whether a program has worked it out without storing it, so that gradients pass it by.
    was_fused: bool = False

    def fill(self, value: Tensor) -> None:
        """It lets go of its step, and so of all that it was computed from."""
        self.value, self.step = value, _DONE


def steps_behind(results: Iterable[Result]) -> list[Step]:
    """Those that have yet to be computed for the results, each after those that it reads."""
    done: dict[Step, None] = {}
    pending = [each.step for each in results][::-1]
    while pending:
        operands = pending[-1].operands
        missing = [
            e.step for e in operands if type(e) is Result and e.step not in done and e.value is None
        ]
        if missing:
            pending += reversed(missing)
        else:
            done[pending.pop()] = None
    return [*done]


class Writer:
    """Writes a call of a namesake as a recipe, and collects its tensors."""

    def __init__(self, name: str, kind: Kind) -> None:
        self._name, self._kind = name, kind
        self.tensors: list[Tensor] = []
        self._integers: list[int] = []
        self._numbers: list[complex] = []

    def call(self, args: Iterable[object], kwargs: dict[str, object]) -> Call:
        parts = [*map(self._text, args), *[f"{k}={self._text(v)}" for k, v in kwargs.items()]]
        return Call(f"torch.{self._name}({', '.join(parts)})", self._integers, self._numbers)

    def _text(self, value: object) -> str:
        if isinstance(value, Tensor):
            self.tensors.append(value)
            return "tensor"
        if isinstance(value, _LITERALS) or value is ...:
            return "..." if value is ... else repr(value)
        if isinstance(value, int | SymInt) and self._kind is not Kind.ARITHMETIC:
            self._integers.append(value)
            return "integer"
        if isinstance(value, int | float) and (
            self._name == "pow" or self._kind is not Kind.ARITHMETIC
        ):
            return f"number({str(float(value))!r})"  # The builder looks at its value.
        if isinstance(value, int | float | SymInt | SymFloat) and self._name != "pow":
            self._numbers.append(float(value) if isinstance(value, float) else value)
            return "number"
        if isinstance(value, tuple | list):
            return f"({''.join([self._text(each) + ', ' for each in value])})"
        if isinstance(value, torch.device):
            return repr(str(value))
        if isinstance(value, slice):
            return f"slice{self._text((value.start, value.stop, value.step))}"
        return "'?'"  # No builder takes a string for it.


_Outline = list[tuple[tuple[int, ...], torch.dtype]]
_outlines = Cache[_Outline]()


def outline_of(call: Call, layouts: list[TensorLayout]) -> _Outline:
    """The results' shapes and dtypes; or none, if the call is refused or needs values."""
    recipe, integers, numbers = call
    try:
        key = recipe, *integers, *map(type, numbers), *layouts
        if (known := _outlines.get(key)) is not None:
            return known
    except TypeError:  # The compiler's symbolic sizes have no hash.
        key = None
    try:
        trace, results = outline(recipe, layouts, integers, numbers)
    except REFUSALS:
        found: _Outline = []
    else:
        described = [(tuple(map(symbol_of, e.node.shape)), e.dtype) for e in results]
        found = [] if trace.tensors_read_by(trace.peeked) else described
    if key:
        _outlines[key] = found
    return found
