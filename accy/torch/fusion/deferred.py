"""Tensors that have no values yet, and the backlog that computes them when PyTorch needs them."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from accy.lazy.array import mapped_over
from accy.torch.fusion.computing import compute, is_transformed
from accy.torch.fusion.steps import Result, steps_behind
from accy.torch.fusion.writes import may_read, may_write

T = TypeVar("T")
Function = Callable[..., object]
Args = Sequence[object]
Kwargs = Mapping[str, object]

_ATTRIBUTES = "shape", "dtype", "device", "ndim", "layout", "requires_grad", "itemsize", "nbytes"
_FLAGS = "is_cpu", "is_cuda", "is_meta", "is_sparse", "is_nested", "is_quantized"
_METHODS = "size", "dim", "numel", "__len__", "is_floating_point", "is_complex", "element_size"
# A deferred tensor answers these as the real one would, with no values.
QUESTIONS = frozenset(
    [
        *(getattr(Tensor, each).__get__ for each in (*_ATTRIBUTES, *_FLAGS)),
        *(getattr(Tensor, each) for each in _METHODS),
        *(torch.numel, torch.is_floating_point, torch.is_complex),
    ]
)
_BACKWARDS = torch.autograd.backward, Tensor.backward


class GradientWouldBeLost(RuntimeError):
    """Autograd would miss some of the paths that a gradient has to take."""


class Deferred(Tensor):  # type: ignore[misc]
    """A tensor with a layout and no values. Once those are computed, it becomes a real tensor."""

    result: Result
    backlog: "Backlog"

    @classmethod
    def __torch_function__(
        cls, function: Function, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> object:
        """Only a call that nothing records comes here."""
        if function in QUESTIONS:
            return as_plain_tensors(function, args, kwargs)
        return found_in((args, kwargs), Deferred)[0].backlog.call(function, args, kwargs or {})

    @classmethod
    def __torch_dispatch__(
        cls, function: Function, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> object:
        """Native code has got hold of the tensor, below autograd."""
        check_no_gradient_flows(deferred := found_in((args, kwargs), Deferred))
        return deferred[0].backlog.call(function, args, kwargs or {})


class PartlyFused(Tensor):  # type: ignore[misc]
    """A real tensor that an earlier program has worked out again for itself, without storing it.

    Gradients flow through both. But a gradient by this tensor would miss that program's part.
    """

    @classmethod
    def __torch_function__(
        cls, function: Function, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> object:
        _check_not_fused(_differentiated_by(function, args, kwargs or {}))
        return as_plain_tensors(function, args, kwargs)


class Backlog:
    """The deferred tensors of one call of a fused function."""

    def __init__(self) -> None:
        self._made: list[weakref.ref[Deferred]] = []
        # A tracer knows each tensor by its identity, so under one a deferred tensor stays as it is.
        self._is_traced = bool(torch._C._len_torch_dispatch_stack())

    def add(self, result: Result) -> Deferred:
        shape, dtype, device = result.layout
        made: Deferred = Tensor._make_wrapper_subclass(
            Deferred, shape, dtype=dtype, device=device, requires_grad=result.requires_grad
        )
        made.result, made.backlog = result, self
        self._made.append(weakref.ref(made))
        return made

    def call(self, function: Function, args: Args, kwargs: Kwargs) -> object:
        """Calls one of PyTorch's functions, after computing all that must come before it."""
        if targets := _differentiated_by(function, args, kwargs):
            _check_not_fused(targets)
            self._compute(found_in(targets, Deferred))
        if deferred := found_in((args, kwargs), Deferred):
            self._compute(deferred)
            args, kwargs = mapped_over((args, kwargs), Deferred, _value_of)
        if function in _BACKWARDS:  # It may add to any tensor's `grad`.
            self._compute(self._waiting())
        elif may_write(function, kwargs):
            written = found_in((args, kwargs), Tensor)
            self._compute([each for each in self._waiting() if may_read(each.result, written)])
        return function(*args, **kwargs)

    def finished(self, returned: T) -> T:
        """Computes whatever the function returns, or has kept anywhere else."""
        self._compute(self._waiting())
        return mapped_over(returned, Deferred, _value_of) if self._is_traced else returned

    def _waiting(self) -> list[Deferred]:
        """The tensors that anything still holds, and that have no values."""
        held = (each for ref in self._made if type(each := ref()) is Deferred)
        waiting = [each for each in held if each.result.value is None]
        self._made = [*map(weakref.ref, waiting)]
        return waiting

    def _compute(self, deferred: Iterable[Deferred]) -> None:
        """A pass on the way is stored too if its tensor is still held, so as not to run twice."""
        waiting, wanted = self._waiting(), {each.result: None for each in deferred}
        # An autograd.Function holds on to its arguments, even if its `forward` never reads them.
        check_no_gradient_flows(each for each in waiting if each._use_count() > 1)
        held = {each.result for each in waiting}
        while wanted := {each: None for each in wanted if each.value is None}:
            operands = (e for step in steps_behind(wanted) for e in step.operands)
            pending = (e for e in operands if type(e) is Result and e.value is None)
            stored = [e for e in pending if e in wanted or (e in held and e.step.takes_a_pass)]
            # A gradient may be taken by one of those, so the others have to be computed from it.
            compute([e for e in stored if e.requires_grad][:1] or [*wanted, *stored])
        for each in () if self._is_traced else waiting:
            if each.result.value is not None:
                _become_real(each)


def as_plain_tensors(function: Function, args: Args, kwargs: Kwargs | None) -> object:
    with torch._C.DisableTorchFunctionSubclass():
        return function(*args, **kwargs or {})


def found_in(value: object, kind: type[T]) -> list[T]:
    found: list[T] = []
    mapped_over(value, kind, found.append)
    return found


def check_no_gradient_flows(deferred: Iterable[Deferred]) -> None:
    """For tensors that autograd has taken as they are, with no link to what they are made from."""
    if any(each.result.requires_grad or is_transformed() for each in deferred):
        raise GradientWouldBeLost(
            "accy.torch.fuse: an autograd.Function cannot take a tensor that is not computed yet; "
            "call the tensor's retain_grad() first, which computes it"
        )


def _differentiated_by(function: Function, args: Args, kwargs: Kwargs) -> list[Tensor]:
    """The tensors whose own gradients the call asks for."""
    if function in (Tensor.register_hook, Tensor.retain_grad):
        return found_in(args[0], Tensor)
    if function is torch.autograd.grad:
        return found_in(args[1], Tensor)
    return found_in(kwargs.get("inputs"), Tensor) if function in _BACKWARDS else []


def _check_not_fused(tensors: Iterable[Tensor]) -> None:
    if any(type(e) is PartlyFused or (type(e) is Deferred and e.result.was_fused) for e in tensors):
        raise GradientWouldBeLost(
            "accy.torch.fuse: a gradient is wanted by a tensor that has been fused into others; "
            "call its retain_grad() as soon as it is made"
        )


def _value_of(deferred: Deferred) -> Tensor:
    return deferred.result.value


def _become_real(deferred: Deferred) -> None:
    """Whatever holds the tensor then holds an ordinary one, with its place in autograd's graph."""
    result = deferred.result
    del deferred.result, deferred.backlog
    torch._C._swap_tensor_impl(deferred, result.value)
    deferred.__class__ = PartlyFused if result.was_fused and result.requires_grad else Tensor
    result.value = deferred
