"""Runs a function while PyTorch's calls are recorded, and computes them once values are needed."""

import functools
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NoReturn, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode

from accy.lazy.array import mapped_over
from accy.torch.autocast import is_widened
from accy.torch.fusion.computing import compute
from accy.torch.fusion.sorts import Sorts
from accy.torch.fusion.spellings import SPELLINGS, Function, Spelled, in_pytorch
from accy.torch.fusion.steps import Call, Result, Step, Writer, outline_of, steps_behind
from accy.torch.namesakes import NAMESAKES, Kind
from accy.torch.registration import is_eager, run
from accy.torch.trace import layouts_of

R = TypeVar("R")
T = TypeVar("T")

_ATTRIBUTES = "shape", "dtype", "device", "ndim", "layout", "requires_grad", "itemsize", "nbytes"
_FLAGS = "is_cpu", "is_cuda", "is_meta", "is_sparse", "is_nested", "is_quantized"
_METHODS = "size", "dim", "numel", "__len__", "is_floating_point", "is_complex", "element_size"
# A deferred tensor answers these as the real one would.
_QUESTIONS = frozenset(
    [
        *(getattr(Tensor, each).__get__ for each in (*_ATTRIBUTES, *_FLAGS)),
        *(getattr(Tensor, each) for each in _METHODS),
        *(torch.numel, torch.is_floating_point, torch.is_complex),
    ]
)
_OF_ITS_GRADIENT = Tensor.register_hook, Tensor.retain_grad
_DIFFERENTIATING = torch.autograd.grad, torch.autograd.backward, Tensor.backward
# These, and any whose name ends in one underscore, may change what a recorded step has yet to read.
_WRITING = {
    "__setitem__",
    "__set__",
    "numpy",
    "__array__",
    "batch_norm",
    "instance_norm",
}
_WRITING |= {f"__i{name}__" for name in ("add", "sub", "mul", "div", "truediv", "floordiv", "mod")}
_WRITING |= {f"__i{name}__" for name in ("pow", "and", "or", "xor", "lshift", "rshift")}


class GradientWouldBeLost(RuntimeError):
    """Autograd has taken a deferred tensor for a real one."""


def recorded(
    function: Callable[..., R],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    sorts: Sorts | None = None,
) -> R:
    modes = torch.overrides._get_current_function_mode_stack()
    if torch.jit.is_tracing() or any(type(each) is Recording for each in modes):
        return function(*args, **kwargs)
    with Recording(sorts) as recording:
        returned = function(*args, **kwargs)
    recording.compute_all()
    return returned if recording.is_eager else mapped_over(returned, Deferred, _value_of)


class Deferred(Tensor):  # type: ignore[misc]
    """A tensor that has no values yet. Once they are computed, it becomes the real tensor."""

    result: Result
    recording: "Recording"

    @classmethod
    def __torch_function__(
        cls,
        function: Function,
        types: object,
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        """Its recording is over, or is working out a call's arguments."""
        if function in _QUESTIONS:
            return _answer(function, args, kwargs)
        recording = _deferred_in((args, kwargs))[0].recording
        return recording.in_pytorch(function, args, kwargs or {})

    @classmethod
    def __torch_dispatch__(
        cls,
        function: Function,
        types: object,
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        """Native code has got hold of it, below autograd."""
        deferred = _deferred_in((args, kwargs))
        _check_no_gradient_is_lost(deferred)
        return deferred[0].recording.in_pytorch(function, args, kwargs or {})


_OURS = frozenset([Tensor, Deferred])  # Any other subclass may give a call another meaning.


class Recording(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, sorts: Sorts | None) -> None:
        super().__init__()
        self.is_eager = (
            not torch._C._len_torch_dispatch_stack()
        )  # If not, a tracer knows each tensor.
        self._sorts, self._sorted = sorts, dict[object, Tensor]()
        self._made: list[weakref.ref[Deferred]] = []
        self._has_tangents = torch._C._is_fwd_grad_enabled()

    def __torch_function__(
        self,
        function: Function,
        types: Sequence[type],
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        if function in _QUESTIONS:
            return _answer(function, args, kwargs)
        kwargs = kwargs or {}
        # Only the `forward` of an autograd.Function runs with forward-mode gradients off.
        if self._has_tangents and not torch._C._is_fwd_grad_enabled():
            _check_no_gradient_is_lost(_deferred_in((args, kwargs)))
        elif (
            _OURS.issuperset(types) and (made := self._recorded(function, args, kwargs)) is not None
        ):
            return made
        return self.in_pytorch(function, args, kwargs)

    def in_pytorch(
        self, function: Function, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        deferred = _deferred_in((args, kwargs))
        if function in _OF_ITS_GRADIENT or function in _DIFFERENTIATING:
            targets = args[0] if function in _OF_ITS_GRADIENT else (args[1:], kwargs)
            self._compute_for_gradients(_deferred_in(targets))
        if deferred:
            self._compute(deferred)
            args, kwargs = mapped_over((args, kwargs), Deferred, _value_of)
        if function in (torch.autograd.backward, Tensor.backward):  # It may add to any `grad`.
            self.compute_all()
        elif _may_write(function, kwargs):
            written = _tensors_in((args, kwargs), Tensor)
            self._compute([each for each in self._waiting() if _may_read(each.result, written)])
        return function(*args, **kwargs)

    def compute_all(self) -> None:
        """Gradients may be taken by any of them, so one that leads to another is stored first."""
        while waiting := self._waiting():
            behind = {
                e
                for step in steps_behind(each.result for each in waiting)
                for e in step.operands
                if type(e) is Result
            }
            leading = [e for e in waiting if e.result in behind and e.result.requires_grad]
            self._compute(leading[:1] or waiting)

    def _waiting(self) -> list[Deferred]:
        """The deferred tensors that anything still holds, in the order in which they were made."""
        held = (each for ref in self._made if type(each := ref()) is Deferred)
        waiting = [each for each in held if each.result.value is None]
        self._made = [*map(weakref.ref, waiting)]
        return waiting

    def _compute(self, deferred: Iterable[Deferred]) -> None:
        """A reduction on the way that is still held is computed too, so as not to be done twice."""
        waiting, wanted = (
            self._waiting(),
            [e.result for e in deferred if type(e) is Deferred and e.result.value is None],
        )
        passes = {e for e in steps_behind(wanted) if e.kind in (Kind.REDUCTION, Kind.SCATTER)}
        compute([*wanted, *(each.result for each in waiting if each.result.step in passes)])
        for each in waiting if self.is_eager else ():
            if each.result.value is not None:
                _become_real(each)

    def _compute_for_gradients(self, deferred: Sequence[Deferred]) -> None:
        for each in sorted(deferred, key=lambda e: len(steps_behind([e.result]))):
            if type(each) is Deferred and each.result.was_fused:
                raise GradientWouldBeLost(
                    "accy.torch.fuse: a gradient is wanted for a tensor that has been fused into "
                    "others; call its retain_grad() as soon as it is made"
                )
            self._compute([each])

    def _recorded(
        self, function: Function, args: Sequence[object], kwargs: dict[str, object]
    ) -> object:
        """None, if PyTorch has to compute the call."""
        if forward_ad._current_level >= 0 and not torch.is_grad_enabled():
            return None  # A program could not stop gradients alone, and let tangents through.
        if function is run and not kwargs:
            return self._of_accy(*args)  # type: ignore[arg-type]
        try:
            spelled = SPELLINGS[function](*args, **kwargs) if function in SPELLINGS else None
        except (TypeError, AttributeError):  # The arguments are not those of the spelling.
            return None
        if spelled is None or spelled.in_place:
            return spelled and self._in_place(spelled)
        if (made := self._of_namesake(spelled)) is not None:
            return made
        # In a call such as `index.expand_as(x)`, only the layout of x is needed.
        is_spared = any(type(each) is Deferred for each in args) and not _deferred_in(spelled)
        return in_pytorch(spelled.name)(*spelled.args, **spelled.kwargs) if is_spared else None

    def _of_accy(
        self,
        recipe: str,
        tensors: list[Tensor],
        integers: list[int],
        numbers: list[complex] | None = None,
    ) -> list[Deferred] | None:
        return (
            self._step(Call(recipe, integers, numbers or []), Kind.SCATTER, tensors, None) or None
        )

    def _of_namesake(self, spelled: Spelled) -> Tensor | None:
        name, args, kwargs, _ = spelled
        kind, first = NAMESAKES[name].kind, args[0] if args else None
        if name == "to" and isinstance(first, Tensor) and first.dtype == args[1]:
            return first
        if (
            kind is Kind.VIEW
            and type(first) is not Deferred
            and name not in ("expand", "sorted_ids")
        ):
            return None
        if self._sorts and name in ("index_select", "index_add", "index_reduce") and len(args) > 2:
            args = (*args[:2], self._sorted_ids(name, *args[:3]), *args[3:])  # type: ignore[arg-type]
        if torch._C._is_any_autocast_enabled() and not spelled.in_place:
            args = mapped_over(args, Tensor, functools.partial(self._autocast, name))
        call = (writer := Writer(name, kind)).call(args, kwargs)
        tensors = writer.tensors
        if (
            tensors
            and name != "sorted_ids"
            and not any(type(e) is Deferred or e.is_floating_point() for e in tensors)
        ):
            return None
        replay = None
        if kind not in (Kind.GATHER, Kind.SCATTER):
            replay = functools.partial(
                _with_values, name, mapped_over((args, kwargs), Tensor, lambda _: _HOLE)
            )
        made = self._step(call, kind, tensors, replay, kwargs.get("device"))
        return made[0] if made else None

    def _autocast(self, name: str, x: Tensor) -> Tensor | None:
        return (
            self._of_namesake(Spelled("to", (x, torch.float32), {})) if is_widened(name, x) else x
        )

    def _in_place(self, spelled: Spelled) -> Tensor | None:
        """A deferred tensor that shares no memory simply stands for another result from now on."""
        x, kind = spelled.args[0], NAMESAKES[spelled.name].kind
        if type(x) is not Deferred or (old := x.result).value is not None:
            return self._added_in_place(spelled) if spelled.name == "index_add" else None
        if (
            old.is_viewed
            or Kind.VIEW in (kind, old.step.kind)
            or (old.requires_grad and not torch.is_grad_enabled())
        ):
            return None
        if (
            type(new := self._of_namesake(spelled)) is not Deferred
            or new.result.layout != old.layout
        ):
            return None
        x.result = new.result
        with torch._C.DisableTorchFunctionSubclass():
            x.requires_grad = new.result.requires_grad
        return x

    def _added_in_place(self, spelled: Spelled) -> Tensor | None:
        """A scatter into a real tensor is fused as one into zeros, which is then added to that."""
        x, *others = spelled.args
        zeros = self._recorded(torch.zeros_like, (x,), {})
        sums = self._of_namesake(spelled._replace(args=(zeros, *others)))
        return None if sums is None else self.in_pytorch(Tensor.add_, (x, sums), {})

    def _sorted_ids(self, name: str, x: Tensor, dim: int, index: Tensor) -> Tensor:
        """The index with its sort, if the call or its gradient will reduce by it."""
        assert self._sorts
        is_reduced = name != "index_select" or (x.requires_grad and torch.is_grad_enabled())
        if not (
            is_reduced and type(index) is Tensor and is_eager([index]) and -x.dim() <= dim < x.dim()
        ):
            return index
        if (sort := self._sorts.of(index, x.shape[dim])) is None:
            return index
        return self._of_namesake(Spelled("sorted_ids", (*sort.tensors,), {}))

    def _step(
        self,
        call: Call,
        kind: Kind,
        tensors: list[Tensor],
        replay: Callable[..., Tensor] | None,
        device: object = None,
    ) -> list[Deferred]:
        """Its results; or none, if it cannot be recorded."""
        with torch._C.DisableTorchFunctionSubclass():
            if not all(map(_can_be_read, tensors)):
                return []
            layouts, varies = layouts_of(tensors), torch._C._any_requires_grad(tensors)
        places = {each[2] for each in layouts} or {device}
        if len(places) > 1 or (device := places.pop()).type not in ("cpu", "cuda"):
            return []
        outline = outline_of(call, layouts)
        operands = [e.result if type(e) is Deferred else e for e in tensors]
        step = Step(call, kind, operands, replay, results=len(outline))
        varies &= step.records_gradients and not call.recipe.startswith("torch.detach")
        if outline and kind is Kind.VIEW and type(operands[0]) is Result:
            operands[0].is_viewed = True
        return [
            self._deferred(
                Result(
                    step,
                    k,
                    (shape, dtype, device),
                    varies and (dtype.is_floating_point or dtype.is_complex),
                )
            )
            for k, (shape, dtype) in enumerate(outline)
        ]

    def _deferred(self, result: Result) -> Deferred:
        shape, dtype, device = result.layout
        made: Deferred = Tensor._make_wrapper_subclass(
            Deferred, shape, dtype=dtype, device=device, requires_grad=result.requires_grad
        )
        made.result, made.recording = result, self
        self._made.append(weakref.ref(made))
        return made


_HOLE = object()


def _with_values(
    name: str, given: tuple[Sequence[object], dict[str, object]], *values: Tensor
) -> Tensor:
    """Calls PyTorch's function, with the values in the holes that its tensors left."""
    rest = iter(values)
    args, kwargs = mapped_over(given, object, lambda each: next(rest) if each is _HOLE else each)
    return in_pytorch(name)(*args, **kwargs)


def _answer(
    function: Function, args: Sequence[object], kwargs: Mapping[str, object] | None
) -> object:
    if type(args[0]) is not Deferred:
        return function(*args, **kwargs or {})
    with torch._C.DisableTorchFunctionSubclass():
        return function(*args, **kwargs or {})


def _can_be_read(x: Tensor) -> bool:
    return x.layout == torch.strided and not (x.is_complex() or x.is_nested or x.is_quantized)


def _may_write(function: Function, kwargs: Mapping[str, object]) -> bool:
    name = getattr(function, "__name__", "").partition(".")[0]
    is_in_place = name in _WRITING or (name.endswith("_") and not name.endswith("__"))
    has_target = kwargs.get("inplace") or any(
        kwargs.get(k) is not None for k in ("out", "max_norm")
    )
    return bool(
        is_in_place
        or has_target
        or getattr(getattr(function, "_schema", None), "is_mutable", False)
    )


def _may_read(result: Result, written: Sequence[Tensor]) -> bool:
    """Whether it may have yet to read the memory of one of those tensors."""
    operands = (each for step in steps_behind([result]) for each in step.operands)
    read = [
        e for each in operands if (e := each.value if type(each) is Result else each) is not None
    ]
    if not all(map(_has_own_memory, (*read, *written))):
        return True
    return any(torch._C._is_alias_of(a, b) for a in read for b in written)


def _has_own_memory(x: Tensor) -> bool:
    is_plain = type(x) in (Tensor, torch.nn.Parameter) and x.layout == torch.strided
    return is_plain and not torch._C._functorch.is_functorch_wrapped_tensor(x)


def _tensors_in(value: object, kind: type[T]) -> list[T]:
    found: list[T] = []
    mapped_over(value, kind, found.append)
    return found


def _deferred_in(value: object) -> list[Deferred]:
    return _tensors_in(value, Deferred)


def _value_of(deferred: Deferred) -> Tensor | None:
    return deferred.result.value


def _become_real(deferred: Deferred) -> None:
    """Whatever holds it then holds an ordinary tensor, with its place in autograd's graph."""
    result = deferred.result
    value = result.value
    vars(deferred).clear()
    torch._C._swap_tensor_impl(deferred, value)
    deferred.__class__, result.value = Tensor, deferred


def _check_no_gradient_is_lost(deferred: Iterable[Deferred]) -> None:
    is_transformed = forward_ad._current_level >= 0 or torch._C._are_functorch_transforms_active()
    if any(each.result.requires_grad or is_transformed for each in deferred):
        _refuse_a_function()


def _refuse_a_function() -> NoReturn:
    raise GradientWouldBeLost(
        "accy.torch.fuse: an autograd.Function cannot take a tensor that is not computed yet; "
        "pass it torch.atleast_1d(tensor), which computes that, or apply it outside the function"
    )
