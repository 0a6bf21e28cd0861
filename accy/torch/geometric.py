"""Makes the layers of a PyTorch Geometric model fused functions."""

import functools
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import Module

from accy.torch.fusion.deferred import GradientWouldBeLost
from accy.torch.fusion.recording import recorded
from accy.torch.fusion.settings import Settings
from accy.torch.fusion.sorts import Sorts
from accy.torch.registration import is_eager

__all__ = ["accelerate"]

M = TypeVar("M", bound=Module)

# A layer is fused only if its messages have this many elements, since recording a smaller one takes
# longer than it saves. At sizes that the layer has not met, building the programs raises the bar.
_FEWEST_ELEMENTS, _FEWEST_AT_A_NEW_SIZE = 2**21, 2**23
_SIZES_KEPT = 16


def accelerate(model: M) -> M:
    """Changes a model in place, so that each layer's `message` and aggregation run fused.

    Its outputs, gradients and `state_dict` stay those of the plain model, up to rounding.

    Parameters
    ----------
    model
        A module that is, or holds, PyTorch Geometric's `MessagePassing` layers. It is returned.

    Examples
    --------
    >>> from torch_geometric.nn import GAT
    >>> model = accy.torch.geometric.accelerate(GAT(8, 16, num_layers=2))
    >>> model(torch.ones(3, 8), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 16])
    """
    if not isinstance(model, Module):
        raise TypeError(
            f"accy.torch.geometric.accelerate: model must be a torch.nn.Module, not {model!r}"
        )
    from torch_geometric.nn import MessagePassing

    for layer in model.modules():
        if isinstance(layer, MessagePassing) and not isinstance(layer, _Accelerated):
            layer.__class__ = _accelerated(layer.__class__)
            layer._accy_state = _State()
    return model


class _State:
    """What a layer keeps between calls: its sorts, its recent sizes and whether it can be fused."""

    def __init__(self) -> None:
        self.sorts, self.can_fuse = Sorts(), True
        self._sizes: list[object] = []

    def __reduce__(self) -> tuple[type["_State"], tuple[()]]:
        return _State, ()

    def gains_on(self, method: str, edge_index: Tensor, kwargs: Mapping[str, object]) -> bool:
        """Whether fusing this call would save time. It also notes the call's sizes."""
        if not (type(edge_index) is Tensor and edge_index.dim() == 2):
            return False
        given: list[Tensor] = [
            e for v in kwargs.values() for e in (v if type(v) is tuple else (v,))
        ]
        shapes = [each.shape for each in given if isinstance(each, Tensor)]
        elements = edge_index.shape[1] * max([each[1:].numel() for each in shapes], default=0)
        elements *= 4 if method == "edge_updater" else 1  # A softmax there takes many passes.
        if elements < _FEWEST_ELEMENTS or not is_eager([edge_index]):
            return False
        # A checkpoint calls the layer again and expects the same steps, so history cannot count.
        if Settings.current().saving_hooks:
            return bool(elements >= _FEWEST_AT_A_NEW_SIZE)
        if not self.can_fuse or elements >= _FEWEST_AT_A_NEW_SIZE:
            return self.can_fuse
        sizes = method, edge_index.shape, shapes
        is_known, self._sizes = sizes in self._sizes, [sizes, *self._sizes[:_SIZES_KEPT]]
        return is_known


class _Accelerated(Module):  # type: ignore[misc]
    """A mixin that goes before a layer's own class, and fuses its two ways of passing messages."""

    _accy_state: _State
    _plain: type

    def propagate(self, edge_index: object, *args: object, **kwargs: object) -> object:
        return self._fused(super().propagate, edge_index, args, kwargs)

    def edge_updater(self, edge_index: object, *args: object, **kwargs: object) -> object:
        return self._fused(super().edge_updater, edge_index, args, kwargs)

    _jinja_propagate = propagate  # An explainer resets `propagate` to this when it finishes.

    def _fused(
        self,
        method: Callable[..., object],
        edge_index: object,
        args: tuple[object, ...],
        kwargs: dict[str, object],
    ) -> object:
        state = self._accy_state
        if torch.compiler.is_compiling() or not state.gains_on(method.__name__, edge_index, kwargs):
            return method(edge_index, *args, **kwargs)
        buffers = [(each, each.clone()) for each in self.buffers()]
        generator = _generator_for(edge_index)
        random_state = generator.get_state()
        try:
            return recorded(method, (edge_index, *args), kwargs, state.sorts)
        except GradientWouldBeLost:
            state.can_fuse = False
        # The call starts again, so undo its dropout's draws and its normalisations' updates.
        generator.set_state(random_state)
        for each, before in buffers:
            each.data.copy_(before)
        return method(edge_index, *args, **kwargs)

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """Does nothing, since PyTorch Geometric's version would replace this `propagate`."""

    def __prepare_scriptable__(self) -> Module:
        """TorchScript cannot compile this class, so it gets a plain layer that shares the rest."""
        plain: Module = object.__new__(self._plain)
        vars(plain).update({k: each for k, each in vars(self).items() if k != "_accy_state"})
        return plain

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        """Pickles the plain class, since this one is made at run time and cannot be imported."""
        return _blank, (self._plain,), self.__getstate__()


def _generator_for(x: Tensor) -> torch.Generator:
    return torch.cuda.default_generators[x.device.index] if x.is_cuda else torch.default_generator


@functools.cache
def _accelerated(plain: type) -> type:
    names = {"_plain": plain, "__module__": plain.__module__, "__doc__": plain.__doc__}
    return type(plain.__name__, (_Accelerated, plain), names)


def _blank(plain: type) -> object:
    return object.__new__(_accelerated(plain))
