"""Runs a function while each of its calls of PyTorch is recorded as a step, if it can be."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch._dynamo.utils import set_torch_function_mode_stack
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode

from accy.lazy.array import mapped_over
from accy.torch.autocast import is_widened
from accy.torch.dtypes import is_inexact
from accy.torch.fusion.deferred import (
    LAYOUT_QUERIES,
    Args,
    Backlog,
    Deferred,
    Function,
    Kwargs,
    PartlyFused,
    as_plain_tensors,
    check_no_gradient_flows,
    found_in,
)
from accy.torch.fusion.settings import Settings
from accy.torch.fusion.sorts import Sorts
from accy.torch.fusion.spellings import SPELLINGS, Spelled, in_pytorch
from accy.torch.fusion.steps import Call, RecipeWriter, Result, Step, outline_of
from accy.torch.fusion.strides import are_alike, strides_of
from accy.torch.namesakes import NAMESAKES, Kind
from accy.torch.registration import is_eager, run
from accy.torch.trace import layouts_of

R = TypeVar("R")

_KNOWN_CLASSES = {Tensor, Deferred, PartlyFused}  # Another subclass may redefine any call.
_BY_IDS = "index_select", "index_add", "index_reduce"
_HOLE = object()  # Marks where a tensor was, among the arguments that a step keeps.


def recorded(
    function: Callable[..., R], args: Args, kwargs: Kwargs, sorts: Sorts | None = None
) -> R:
    """Runs the function fused. `sorts` keeps the sorts of its indices from one call to the next."""
    modes = torch.overrides._get_current_function_mode_stack()
    outer = next((each for each in modes if type(each) is _Recording), None)
    if torch.jit.is_tracing() or (outer and outer.backlog.settings == Settings.current()):
        return function(*args, **kwargs)
    if outer:  # A checkpoint will call this function again by itself, and expect the same steps.
        set_torch_function_mode_stack([each for each in modes if each is not outer])
        try:
            return recorded(function, *outer.backlog.finished((args, kwargs)), sorts)
        finally:
            set_torch_function_mode_stack(modes)
    try:
        with _Recording(backlog := Backlog(), sorts):
            returned = function(*args, **kwargs)
    except RuntimeError as error:
        if backlog.refusal and "TorchScript interpreter" in str(error):
            raise backlog.refusal from error
        raise
    return backlog.finished(returned)


class _Recording(TorchFunctionMode):  # type: ignore[misc]
    """Sees each call of PyTorch. A `_record` method gives None to leave the call to PyTorch."""

    def __init__(self, backlog: Backlog, sorts: Sorts | None) -> None:
        super().__init__()
        self.backlog, self._sorts = backlog, sorts

    def __torch_function__(
        self,
        function: Function,
        types: Sequence[type],
        args: Args = (),
        kwargs: Kwargs | None = None,
    ) -> object:
        if function in LAYOUT_QUERIES and _KNOWN_CLASSES.issuperset(types):
            return as_plain_tensors(function, args, kwargs)
        made, kwargs = None, kwargs or {}
        if (settings := Settings.current()) != self.backlog.settings:
            if settings.is_in_an_autograd_function:
                check_no_gradient_flows(found_in((args, kwargs), Deferred))
        elif _KNOWN_CLASSES.issuperset(types):
            made = self._record(function, args, kwargs)
        return self.backlog.call(function, args, kwargs) if made is None else made

    def _record(self, function: Function, args: Args, kwargs: Kwargs) -> object:
        if forward_ad._current_level >= 0 and not torch.is_grad_enabled():
            return None  # `no_grad` lets tangents through, and a program's `detach` does not.
        if function is run and not kwargs:
            return self._record_recipe(*args)  # type: ignore[arg-type]
        try:
            spelled = SPELLINGS[function](*args, **kwargs) if function in SPELLINGS else None
        except (TypeError, AttributeError):  # The arguments are not those of the spelling.
            return None
        if spelled is None or spelled.in_place:
            return spelled and self._record_in_place(spelled)
        if (made := self._record_namesake(spelled)) is not None:
            return made
        # `index.expand_as(x)` is spelled with only the shape of x, so x need not be computed.
        if Deferred in map(type, args) and not found_in(spelled, Deferred):
            return in_pytorch(spelled.name)(*spelled.args, **spelled.kwargs)
        return None

    def _record_recipe(
        self,
        recipe: str,
        tensors: list[Tensor],
        integers: list[int],
        numbers: list[complex] | None = None,
    ) -> list[Deferred] | None:
        return self._add_step(Call(recipe, integers, numbers or []), Kind.ACCY, tensors) or None

    def _record_namesake(self, spelled: Spelled) -> Tensor | None:
        name, args, kwargs, in_place = spelled
        kind, first = NAMESAKES[name].kind, args[0] if args else None
        if name == "to" and isinstance(first, Tensor) and first.dtype == args[1]:
            return first
        # PyTorch takes a real tensor's views, except `expand`, whose gradient it would store whole.
        if kind is Kind.VIEW and type(first) is not Deferred and name != "expand":
            return None
        if kind is Kind.VIEW and name != "detach" and _is_cut_off(first):
            return None  # PyTorch's view would still say that it requires a gradient.
        if self._sorts and name in _BY_IDS and len(args) > 2:
            args = (*args[:2], self._with_its_sort(name, *args[:3]), *args[3:])  # type: ignore[arg-type]
        if torch._C._is_any_autocast_enabled() and not in_place:
            args = mapped_over(args, Tensor, functools.partial(self._autocast, name))
        call = (writer := RecipeWriter(name, kind)).call(args, kwargs)
        tensors = writer.tensors
        if tensors and not any(type(e) is Deferred or e.is_floating_point() for e in tensors):
            return None
        holes = mapped_over((args, kwargs), Tensor, lambda _: _HOLE)
        replay = functools.partial(_with_values, name, holes)
        made = next(iter(self._add_step(call, kind, tensors, replay, kwargs.get("device"))), None)
        if made is not None and name in ("contiguous", "flatten") and are_alike(made, first):
            return first  # As PyTorch does.
        return made

    def _autocast(self, name: str, x: Tensor) -> Tensor | None:
        widening = Spelled("to", (x, torch.float32), {})
        return self._record_namesake(widening) if is_widened(name, x) else x

    def _record_in_place(self, spelled: Spelled) -> Tensor | None:
        """Points a deferred tensor at the step's result, unless a view shares its memory."""
        x = spelled.args[0]
        if type(x) is not Deferred or (old := x._result).value is not None:
            return (
                self._add_into(*spelled.args)
                if spelled.name == "index_add" and not spelled.kwargs
                else None
            )
        is_shared = old.is_viewed or Kind.VIEW in (old.step.kind, NAMESAKES[spelled.name].kind)
        if is_shared or _is_cut_off(x):
            return None
        new = self._record_namesake(spelled)
        if type(new) is not Deferred or new.dtype != x.dtype or not are_alike(new, x):
            return None
        x._result = new._result
        with torch._C.DisableTorchFunctionSubclass():
            x.requires_grad = new._result.requires_grad
        return x

    def _add_into(self, x: Tensor, *others: object) -> Tensor | None:
        """Fuses a scatter into the real tensor x, as a scatter into zeros that is added to x."""
        zeros = self._record(Tensor.new_zeros, (x, x.shape), {})
        sums = self._record_namesake(Spelled("index_add", (zeros, *others), {}))
        return None if sums is None else self.backlog.call(Tensor.add_, (x, sums), {})

    def _with_its_sort(self, name: str, x: Tensor, dim: int, index: Tensor) -> Tensor:
        """The index, marked with its sort if the call or its gradient will reduce by it."""
        assert self._sorts
        is_reduced = name != "index_select" or (x.requires_grad and torch.is_grad_enabled())
        is_usable = type(index) is Tensor and is_eager([index]) and dim in range(-x.dim(), x.dim())
        if not (is_reduced and is_usable and (sort := self._sorts.of(index, x.shape[dim]))):
            return index
        call = (writer := RecipeWriter("sorted_ids", Kind.VIEW)).call(sort.tensors, {})
        return self._add_step(call, Kind.VIEW, writer.tensors, lambda ids, *_: ids)[0]

    def _add_step(
        self,
        call: Call,
        kind: Kind,
        tensors: list[Tensor],
        replay: Callable[..., Tensor] | None = None,
        device: object = None,
    ) -> list[Deferred]:
        """The step's results, or none if it is refused. A constant is made on `device`."""
        self.backlog.limit(tensors)
        with torch._C.DisableTorchFunctionSubclass():
            if not all(map(_can_be_read, tensors)):
                return []
            layouts, varies = layouts_of(tensors), torch._C._any_requires_grad(tensors)
        place, *others = {each[2] for each in layouts} or {device}
        if (
            others
            or place.type not in ("cpu", "cuda")
            or not (outline := outline_of(call, layouts))
        ):
            return []
        operands = [e._result if type(e) is Deferred else e for e in tensors]
        step = Step(call, kind, operands, replay, results=len(outline))
        varies &= step.records_gradients and not call.recipe.startswith("torch.detach")
        if kind is Kind.VIEW and type(operands[0]) is Result:
            operands[0].is_viewed = True
        strides = replay and strides_of(replay, kind, tensors)
        results = (
            Result(step, k, (shape, dtype, place), varies and is_inexact(dtype), strides)
            for k, (shape, dtype) in enumerate(outline)
        )
        return [*map(self.backlog.add, results)]


def _is_cut_off(x: Tensor) -> bool:
    """Whether x requires a gradient that `no_grad` is stopping."""
    return not torch.is_grad_enabled() and x.requires_grad


def _can_be_read(x: Tensor) -> bool:
    return x.layout == torch.strided and not (x.is_complex() or x.is_nested or x.is_quantized)


def _with_values(name: str, holes: tuple[Args, Kwargs], *values: Tensor) -> Tensor:
    """Calls PyTorch's function, with the values in the holes that its tensors have left."""
    rest = iter(values)
    args, kwargs = mapped_over(holes, object, lambda each: next(rest) if each is _HOLE else each)
    return in_pytorch(name)(*args, **kwargs)
