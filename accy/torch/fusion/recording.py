"""Runs a function while each of its calls of PyTorch is recorded as a step, if it can be."""

import functools
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode

from accy.lazy.array import mapped_over
from accy.torch.autocast import is_widened
from accy.torch.dtypes import is_inexact
from accy.torch.fusion.deferred import (
    QUESTIONS,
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
from accy.torch.fusion.sorts import Sorts
from accy.torch.fusion.spellings import SPELLINGS, Spelled, in_pytorch
from accy.torch.fusion.steps import Call, Result, Step, Writer, outline_of
from accy.torch.namesakes import NAMESAKES, Kind
from accy.torch.registration import is_eager, run
from accy.torch.trace import layouts_of

R = TypeVar("R")

_KNOWN_CLASSES = {Tensor, Deferred, PartlyFused}  # Any other may give a call another meaning.
_BY_IDS = "index_select", "index_add", "index_reduce"
_HOLE = object()


def recorded(
    function: Callable[..., R], args: Args, kwargs: Kwargs, sorts: Sorts | None = None
) -> R:
    """What the function returns. With `sorts`, an index that it has met before is not sorted."""
    modes = torch.overrides._get_current_function_mode_stack()
    if torch.jit.is_tracing() or any(type(each) is _Recording for each in modes):
        return function(*args, **kwargs)
    with _Recording(backlog := Backlog(), sorts):
        returned = function(*args, **kwargs)
    return backlog.finished(returned)


class _Recording(TorchFunctionMode):  # type: ignore[misc]
    """Each method that records gives None instead, if PyTorch has to compute the call."""

    def __init__(self, backlog: Backlog, sorts: Sorts | None) -> None:
        super().__init__()
        self._backlog, self._sorts = backlog, sorts
        self._began_in_a_function = _is_in_an_autograd_function()

    def __torch_function__(
        self,
        function: Function,
        types: Sequence[type],
        args: Args = (),
        kwargs: Kwargs | None = None,
    ) -> object:
        if function in QUESTIONS and _KNOWN_CLASSES.issuperset(types):
            return as_plain_tensors(function, args, kwargs)
        made, kwargs = None, kwargs or {}
        if _is_in_an_autograd_function() and not self._began_in_a_function:
            check_no_gradient_flows(found_in((args, kwargs), Deferred))
        elif _KNOWN_CLASSES.issuperset(types):
            made = self._record(function, args, kwargs)
        return self._backlog.call(function, args, kwargs) if made is None else made

    def _record(self, function: Function, args: Args, kwargs: Kwargs) -> object:
        if forward_ad._current_level >= 0 and not torch.is_grad_enabled():
            return None  # A program could not stop gradients and let tangents through.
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
        # A call such as `index.expand_as(x)` needs only the layout of x, which the spelling has.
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
        # A view of a real tensor is free. But one that expands it would get a gradient as large.
        if kind is Kind.VIEW and type(first) is not Deferred and name != "expand":
            return None
        if self._sorts and name in _BY_IDS and len(args) > 2:
            args = (*args[:2], self._with_its_sort(name, *args[:3]), *args[3:])  # type: ignore[arg-type]
        if torch._C._is_any_autocast_enabled() and not in_place:
            args = mapped_over(args, Tensor, functools.partial(self._autocast, name))
        call = (writer := Writer(name, kind)).call(args, kwargs)
        tensors, replay = writer.tensors, None
        if tensors and not any(type(e) is Deferred or e.is_floating_point() for e in tensors):
            return None
        if kind not in (Kind.GATHER, Kind.SCATTER):
            holes = mapped_over((args, kwargs), Tensor, lambda _: _HOLE)
            replay = functools.partial(_with_values, name, holes)
        return next(iter(self._add_step(call, kind, tensors, replay, kwargs.get("device"))), None)

    def _autocast(self, name: str, x: Tensor) -> Tensor | None:
        widening = Spelled("to", (x, torch.float32), {})
        return self._record_namesake(widening) if is_widened(name, x) else x

    def _record_in_place(self, spelled: Spelled) -> Tensor | None:
        """A deferred tensor that shares no memory simply stands for the new result from now on."""
        x = spelled.args[0]
        if type(x) is not Deferred or (old := x.result).value is not None:
            return (
                self._add_into(*spelled.args)
                if spelled.name == "index_add" and not spelled.kwargs
                else None
            )
        is_shared = old.is_viewed or Kind.VIEW in (old.step.kind, NAMESAKES[spelled.name].kind)
        if is_shared or (old.requires_grad and not torch.is_grad_enabled()):
            return None
        new = self._record_namesake(spelled)
        if type(new) is not Deferred or new.result.layout != old.layout:
            return None
        x.result = new.result
        with torch._C.DisableTorchFunctionSubclass():
            x.requires_grad = new.result.requires_grad
        return x

    def _add_into(self, x: Tensor, *others: object) -> Tensor | None:
        """A scatter into a real tensor is fused as one into zeros, which is then added to that."""
        zeros = self._record(torch.zeros_like, (x,), {})
        sums = self._record_namesake(Spelled("index_add", (zeros, *others), {}))
        return None if sums is None else self._backlog.call(Tensor.add_, (x, sums), {})

    def _with_its_sort(self, name: str, x: Tensor, dim: int, index: Tensor) -> Tensor:
        """The index, marked with its sort if the call or its gradient will reduce by it."""
        assert self._sorts
        is_reduced = name != "index_select" or (x.requires_grad and torch.is_grad_enabled())
        is_usable = type(index) is Tensor and is_eager([index]) and dim in range(-x.dim(), x.dim())
        if not (is_reduced and is_usable and (sort := self._sorts.of(index, x.shape[dim]))):
            return index
        call = (writer := Writer("sorted_ids", Kind.VIEW)).call(sort.tensors, {})
        return self._add_step(call, Kind.VIEW, writer.tensors, lambda ids, *_: ids)[0]

    def _add_step(
        self,
        call: Call,
        kind: Kind,
        tensors: list[Tensor],
        replay: Callable[..., Tensor] | None = None,
        device: object = None,
    ) -> list[Deferred]:
        """The step's results; or none, if it cannot be recorded. `device` is for a constant."""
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
        operands = [e.result if type(e) is Deferred else e for e in tensors]
        step = Step(call, kind, operands, replay, results=len(outline))
        varies &= step.records_gradients and not call.recipe.startswith("torch.detach")
        if kind is Kind.VIEW and type(operands[0]) is Result:
            operands[0].is_viewed = True
        results = (
            Result(step, k, (shape, dtype, place), varies and is_inexact(dtype))
            for k, (shape, dtype) in enumerate(outline)
        )
        return [*map(self._backlog.add, results)]


def _is_in_an_autograd_function() -> bool:
    """Only its `forward`, and inference mode, run with forward-mode gradients off."""
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def _can_be_read(x: Tensor) -> bool:
    return x.layout == torch.strided and not (x.is_complex() or x.is_nested or x.is_quantized)


def _with_values(name: str, holes: tuple[Args, Kwargs], *values: Tensor) -> Tensor:
    """Calls PyTorch's function, with the values in the holes that its tensors have left."""
    rest = iter(values)
    args, kwargs = mapped_over(holes, object, lambda each: next(rest) if each is _HOLE else each)
    return in_pytorch(name)(*args, **kwargs)
