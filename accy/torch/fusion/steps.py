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
# A long loop is cut into programs of this many steps, so that their derivatives still compile.
MOST_STEPS = 64


class Call(NamedTuple):
    """A recipe with its integers and numbers. Its tensors are kept apart."""

    recipe: str
    integers: list[int]
    numbers: list[complex]


@dataclass(eq=False, slots=True)
class Step:
    call: Call
    kind: Kind
    operands: list["Tensor | Result"]
    # PyTorch's own function of the operands' values. One of accy's operations has none.
    in_pytorch: Callable[..., Tensor] | None
    records_gradients: bool = field(default_factory=torch.is_grad_enabled)
    results: int = 1
    size: int = field(init=False)  # An upper bound on `size_of` this step.
    versions: list[int | None] = field(init=False)  # Those of the operands, when it was recorded.

    def __post_init__(self) -> None:
        self.size = 1 + sum([e.step.size for e in self.operands if type(e) is Result])
        self.versions = [_version_of(stored(each)) for each in self.operands]

    @property
    def takes_a_pass(self) -> bool:
        """Whether it needs a loop of its own, which a later step's loop cannot absorb."""
        return self.kind in (Kind.REDUCTION, Kind.SCATTER, Kind.ACCY)

    def check_operands(self) -> None:
        """Catches the writes that no recorded call shows, such as TorchScript's or a thread's."""
        for each, version in zip(self.operands, self.versions, strict=True):
            known = each.version if version is None and type(each) is Result else version
            if _version_of(stored(each)) != known:
                raise RuntimeError(
                    "accy.torch.fuse: a tensor was changed in place, out of the function's sight, "
                    "before the steps that read it had run; change a clone() of it"
                )


@dataclass(eq=False, slots=True)
class Result:
    """One of a step's results. It has a value once it has been stored."""

    step: Step
    position: int
    layout: TensorLayout
    requires_grad: bool
    strides: tuple[int, ...] | None = None  # None if it is contiguous.
    value: Tensor | None = None
    version: int | None = None  # That of the value, when it was stored.
    is_viewed: bool = False  # Whether a view of it has been taken.
    # Whether a program has computed it without storing it. That program's gradient bypasses it.
    was_fused: bool = False

    def fill(self, value: Tensor) -> None:
        """Stores the value, and drops the step so that its operands can be freed."""
        self.value, self.version, self.step = value, _version_of(value), _DONE


_DONE = Step(Call("", [], []), Kind.CONSTANT, [], None)


def stored(operand: Tensor | Result) -> Tensor | None:
    """The operand's value, or None if that has yet to be computed."""
    return operand.value if type(operand) is Result else operand


def _version_of(x: Tensor | None) -> int | None:
    return None if x is None or x.is_inference() else x._version


def size_of(result: Result) -> int:
    """The steps that a program would run for the result.

    A step counts once for each chain of views and gathers that leads to it, since each chain reads
    it at other positions. The count would otherwise double, unseen, at each turn of a stencil.
    """
    chains: dict[Step, set[tuple[Step, ...]]] = {result.step: {()}}
    for step in reversed(steps_behind([result])):
        own = {(step,)} if step.takes_a_pass else chains[step]
        if step.kind in (Kind.VIEW, Kind.GATHER):
            own = {(*each, step) for each in own}
        for each in step.operands:
            if type(each) is Result and each.value is None:
                chains.setdefault(each.step, set()).update(own)
    return sum([1 if step.takes_a_pass else len(own) for step, own in chains.items()])


def steps_behind(results: Iterable[Result]) -> list[Step]:
    """The steps that the results still need, each after the steps that it reads."""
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


class RecipeWriter:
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
            return f"number({str(float(value))!r})"  # The program depends on its value.
        if isinstance(value, int | float | SymInt | SymFloat) and self._name != "pow":
            self._numbers.append(float(value) if isinstance(value, float) else value)
            return "number"
        if isinstance(value, tuple | list):
            return f"({''.join([self._text(each) + ', ' for each in value])})"
        if isinstance(value, torch.device):
            return repr(str(value))
        if isinstance(value, slice):
            return f"slice{self._text((value.start, value.stop, value.step))}"
        return "'?'"  # Every builder refuses this, so PyTorch computes the call.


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
