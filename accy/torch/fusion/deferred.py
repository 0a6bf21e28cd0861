"""Tensors that have no values yet, and the backlog that computes them when PyTorch needs them."""

import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from accy.lazy.array import mapped_over
from accy.torch.fusion.computing import compute, is_transformed
from accy.torch.fusion.settings import Settings
from accy.torch.fusion.steps import MOST_STEPS, Result, size_of, steps_behind
from accy.torch.fusion.writes import may_read, may_write

T = TypeVar("T")
Function = Callable[..., object]
Args = Sequence[object]
Kwargs = Mapping[str, object]

_ATTRIBUTES = "shape", "dtype", "device", "ndim", "layout", "requires_grad", "itemsize", "nbytes"
_FLAGS = "is_cpu", "is_cuda", "is_meta", "is_sparse", "is_nested", "is_quantized"
_METHODS = "size", "dim", "numel", "__len__", "is_floating_point", "is_complex", "element_size"
# These need no values, so a deferred tensor answers them without being computed.
LAYOUT_QUERIES = frozenset(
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

    _result: Result
    _backlog: "Backlog"

    @classmethod
    def __torch_function__(
        cls, function: Function, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> object:
        """Handles a call from outside the recording, such as one from another thread."""
        if function in LAYOUT_QUERIES:
            return as_plain_tensors(function, args, kwargs)
        return found_in((args, kwargs), Deferred)[0]._backlog.call(function, args, kwargs or {})

    @classmethod
    def __torch_dispatch__(
        cls, function: Function, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> object:
        """Handles a call from native code, such as TorchScript, that autograd has already seen."""
        check_no_gradient_flows(deferred := found_in((args, kwargs), Deferred))
        with torch._C.DisableTorchFunction():  # The recording is still on.
            with torch.overrides.enable_reentrant_dispatch():  # Other steps may need autograd.
                args, kwargs = deferred[0]._backlog.prepared(function, args, kwargs or {})
            return function(*args, **kwargs)


class PartlyFused(Tensor):  # type: ignore[misc]
    """A tensor that was stored only after a program had computed it on the fly.

    Gradients reach its sources rightly. A gradient with respect to this tensor would miss that
    program's share, so this class refuses it.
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
        self.settings = Settings.current()
        self.refusal: GradientWouldBeLost | None = None  # TorchScript would hide this error.
        # A tracer knows each tensor by its identity, so under one no tensor may become real.
        self._is_traced = bool(torch._C._len_torch_dispatch_stack())

    def add(self, result: Result) -> Deferred:
        shape, dtype, device = result.layout
        made: Deferred = Tensor._make_wrapper_subclass(
            Deferred,
            shape,
            result.strides,
            dtype=dtype,
            device=device,
            requires_grad=result.requires_grad,
        )
        made._result, made._backlog = result, self
        self._made.append(weakref.ref(made))
        return made

    def limit(self, operands: list[Tensor]) -> None:
        """Computes a new step's operands if its program would otherwise grow too long."""
        for each in operands:
            if type(each) is Deferred and (step := each._result.step).size >= MOST_STEPS:
                step.size = size_of(each._result)
                if step.size >= MOST_STEPS:
                    self._compute([each])

    def call(self, function: Function, args: Args, kwargs: Kwargs) -> object:
        """Calls one of PyTorch's functions, after computing all that must come before it."""
        args, kwargs = self.prepared(function, args, kwargs)
        return function(*args, **kwargs)

    def prepared(self, function: Function, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        """Computes what the call reads, and what reads the memory that it may write."""
        if targets := _differentiated_by(function, args, kwargs):
            _check_not_fused(targets)
            self._compute(found_in(targets, Deferred))
        writes = may_write(function, kwargs)
        changing = found_in(kwargs.get("out", args[:1]), Tensor) if writes else []
        if deferred := found_in(changing, Deferred):
            self._compute(deferred)
            changing = mapped_over(changing, Deferred, _value_of)
        if deferred := found_in((args, kwargs), Deferred):
            self._compute(deferred, changing, for_one_call=True)
            args, kwargs = mapped_over((args, kwargs), Deferred, _value_of)
        if function in _BACKWARDS:  # It may add to any tensor's `grad`.
            self._compute(self._waiting())
        elif writes:
            written, readers = found_in((args, kwargs), Tensor), self._waiting()
            # Searching a long backlog at each write would take quadratic time.
            if len(readers) <= MOST_STEPS:
                readers = [each for each in readers if may_read(each._result, written)]
            self._compute(readers, changing)
        return args, kwargs

    def finished(self, returned: T) -> T:
        """Computes whatever the function returns, or has kept anywhere else."""
        self._compute(self._waiting())
        return mapped_over(returned, Deferred, _value_of) if self._is_traced else returned

    def _waiting(self) -> list[Deferred]:
        """The deferred tensors that are still referred to, and have no values."""
        held = (each for ref in self._made if type(each := ref()) is Deferred)
        waiting = [each for each in held if each._result.value is None]
        self._made = [*map(weakref.ref, waiting)]
        return waiting

    def _compute(
        self,
        deferred: Iterable[Deferred],
        changing: Sequence[Tensor] = (),
        for_one_call: bool = False,
    ) -> None:
        """Computes the tensors, and any pass on the way that is still held and would run again."""
        if not (wanted := {each._result: None for each in deferred}):
            return
        waiting = self._waiting()
        # An autograd.Function holds on to its arguments, even if its `forward` never reads them.
        check_no_gradient_flows(each for each in waiting if each._use_count() > 1)
        held = {each._result for each in waiting}
        while wanted := {each: None for each in wanted if each.value is None}:
            operands = (e for step in steps_behind(wanted) for e in step.operands)
            pending = (e for e in operands if type(e) is Result and e.value is None)
            stored = [e for e in pending if e in wanted or (e in held and e.step.takes_a_pass)]
            # The user may ask for a stored tensor's gradient, so the rest must be computed from it.
            first = [e for e in stored if e.requires_grad][:1] or [*wanted, *stored]
            with self.settings.restored():
                compute(first, changing, for_one_call)
        for each in () if self._is_traced else waiting:
            if each._result.value is not None:
                _become_real(each)


def as_plain_tensors(function: Function, args: Args, kwargs: Kwargs | None) -> object:
    with torch._C.DisableTorchFunctionSubclass():
        return function(*args, **kwargs or {})


def found_in(value: object, kind: type[T]) -> list[T]:
    found: list[T] = []
    mapped_over(value, kind, found.append)
    return found


def check_no_gradient_flows(deferred: Iterable[Deferred]) -> None:
    """Refuses tensors that autograd has got hold of. It takes them for leaves, with no sources."""
    for each in deferred:
        if each._result.requires_grad or is_transformed():
            each._backlog.refusal = GradientWouldBeLost(
                "accy.torch.fuse: an autograd.Function, a checkpoint, a transform or TorchScript "
                "cannot take a tensor that is not computed yet; "
                "call the tensor's retain_grad() first, which computes it"
            )
            raise each._backlog.refusal


def _differentiated_by(function: Function, args: Args, kwargs: Kwargs) -> list[Tensor]:
    """The tensors with respect to which the call asks for gradients."""
    if function in (Tensor.register_hook, Tensor.retain_grad):
        return found_in(args[0], Tensor)
    if function is torch.autograd.grad:
        return found_in(args[1], Tensor)
    return found_in(kwargs.get("inputs"), Tensor) if function in _BACKWARDS else []


def _check_not_fused(tensors: Iterable[Tensor]) -> None:
    if any(
        type(e) is PartlyFused or (type(e) is Deferred and e._result.was_fused) for e in tensors
    ):
        raise GradientWouldBeLost(
            "accy.torch.fuse: a gradient is wanted by a tensor that has been fused into others; "
            "call its retain_grad() as soon as it is made"
        )


def _value_of(deferred: Deferred) -> Tensor:
    return deferred._result.value


def _become_real(deferred: Deferred) -> None:
    """Turns the object itself into its value, so that whatever holds it has an ordinary tensor."""
    result, backlog = deferred._result, deferred._backlog
    del deferred._result, deferred._backlog
    shell: Tensor = result.value
    torch._C._swap_tensor_impl(deferred, shell)
    deferred.__class__ = PartlyFused if result.was_fused and result.requires_grad else Tensor
    result.value = deferred
    # Native code may still hold the empty tensor, which the swap has put in the other object.
    shell.__class__, shell._result, shell._backlog = Deferred, result, backlog
