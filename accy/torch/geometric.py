"""Makes the layers of a PyTorch Geometric model fused functions."""

import functools
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import Module

from accy.torch.fusion.deferred import GradientWouldBeLost
from accy.torch.fusion.recording import recorded
from accy.torch.fusion.sorts import Sorts
from accy.torch.registration import is_eager

__all__ = ["accelerate"]

M = TypeVar("M", bound=Module)

# Below so many elements in its messages, PyTorch does a layer's work in less time than recording it
# takes. A graph of a new size has its programs built first, and so needs more.
_FEWEST_ELEMENTS, _FEWEST_AT_A_NEW_SIZE = 3 * 2**18, 2**23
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
    """What a layer has learnt from its calls."""

    def __init__(self) -> None:
        self.sorts, self.can_fuse = Sorts(), True
        self._sizes: list[object] = []

    def __reduce__(self) -> tuple[type["_State"], tuple[()]]:
        return _State, ()

    def gains_on(self, method: str, edge_index: Tensor, kwargs: Mapping[str, object]) -> bool:
        if not (self.can_fuse and type(edge_index) is Tensor and edge_index.dim() == 2):
            return False
        given: list[Tensor] = [
            e for v in kwargs.values() for e in (v if type(v) is tuple else (v,))
        ]
        shapes = [each.shape for each in given if isinstance(each, Tensor)]
        elements = edge_index.shape[1] * max([each[1:].numel() for each in shapes], default=0)
        if elements < _FEWEST_ELEMENTS or not is_eager([edge_index]):
            return False
        if elements >= _FEWEST_AT_A_NEW_SIZE:
            return True
        # A checkpoint calls the layer again, and must meet the same steps as it did at first.
        if torch._C._autograd._top_saved_tensors_default_hooks(False):
            return False
        sizes = method, edge_index.shape, shapes
        is_known, self._sizes = sizes in self._sizes, [sizes, *self._sizes[:_SIZES_KEPT]]
        return is_known


class _Accelerated(Module):  # type: ignore[misc]
    """It goes before a layer's own class."""

    _accy_state: _State
    _plain: type

    def propagate(self, edge_index: object, *args: object, **kwargs: object) -> object:
        return self._fused(super().propagate, edge_index, args, kwargs)

    def edge_updater(self, edge_index: object, *args: object, **kwargs: object) -> object:
        return self._fused(super().edge_updater, edge_index, args, kwargs)

    _jinja_propagate = propagate  # A layer goes back to this once it has been explained.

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
        try:
            return recorded(method, (edge_index, *args), kwargs, state.sorts)
        except GradientWouldBeLost:
            state.can_fuse = False
        for each, before in buffers:  # Such as a normalisation's running statistics.
            each.data.copy_(before)
        return method(edge_index, *args, **kwargs)

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """PyTorch Geometric would put its own `propagate` in the place of this one."""

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        """Pickle could not find this class by its name."""
        return _blank, (self._plain,), self.__getstate__()


@functools.cache
def _accelerated(plain: type) -> type:
    names = {"_plain": plain, "__module__": plain.__module__, "__doc__": plain.__doc__}
    return type(plain.__name__, (_Accelerated, plain), names)


def _blank(plain: type) -> object:
    return object.__new__(_accelerated(plain))
