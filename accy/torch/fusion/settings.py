"""PyTorch's per-thread settings that change what autograd does with a call.

A step is computed later than it is recorded, perhaps inside a checkpoint, a transform or inference
mode. So steps are recorded only under the settings that the function began with, and those are
put back while the steps are computed.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch._C import _autograd, _functorch
from torch.autograd import forward_ad


class Settings(NamedTuple):
    is_inference: bool
    has_forward_mode: bool
    transforms: int  # How many of `torch.func`'s transforms are running.
    saving_hooks: tuple[Callable[..., object], ...] | None  # A checkpoint sets these.

    @classmethod
    def current(cls) -> "Settings":
        return cls(
            torch.is_inference_mode_enabled(),
            torch._C._is_fwd_grad_enabled(),
            _functorch.get_dynamic_layer_stack_depth(),
            _autograd._top_saved_tensors_default_hooks(True),
        )

    @property
    def is_in_an_autograd_function(self) -> bool:
        """Apart from inference mode, only such a function's `forward` has forward mode off."""
        return not (self.has_forward_mode or self.is_inference)

    @contextmanager
    def restored(self) -> Iterator[None]:
        with ExitStack() as undo:
            while _functorch.get_dynamic_layer_stack_depth() > self.transforms:
                layer = _functorch.pop_dynamic_layer_stack()
                undo.callback(_functorch.push_dynamic_layer_stack, layer)
            while (hooks := Settings.current().saving_hooks) and hooks != self.saving_hooks:
                _autograd._pop_saved_tensors_default_hooks()
                undo.callback(_autograd._push_saved_tensors_default_hooks, *hooks)
            if torch.is_inference_mode_enabled() != self.is_inference:
                undo.enter_context(torch.inference_mode(self.is_inference))
            undo.enter_context(forward_ad._set_fwd_grad_enabled(self.has_forward_mode))
            yield
