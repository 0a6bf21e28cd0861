"""`accy.torch.fuse`, which runs a PyTorch function without storing its large intermediates.

`recording` sees each call that the function makes. `spellings` reduces the call to one of
`accy.torch.namesakes`, and it becomes one of the `steps`, whose results are `deferred` tensors.
When values are needed, `computing` writes the waiting steps as a recipe, and runs that.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch
from torch._higher_order_ops.wrap import dynamo_bypassing_wrapper

from accy.torch.fusion.recording import recorded

P = ParamSpec("P")
R = TypeVar("R")


def fuse(function: Callable[P, R]) -> Callable[P, R]:
    """Compiles a function of tensors, in plain PyTorch and `accy.torch`, with its gradients.

    Parameters
    ----------
    function
        It runs on every call. Its arithmetic, indexing, reductions and accy operations are fused,
        so that a gathered or broadcast tensor is never stored, forwards or backwards. PyTorch
        computes anything else. It may capture tensors and call modules.

    Examples
    --------
    >>> @accy.torch.fuse
    ... def scores(x, source, target):
    ...     return (x[source] * x[target]).sum(-1)
    >>> scores(torch.tensor([[1.0, 2.0], [3.0, 4.0]]), torch.tensor([0, 1]), torch.tensor([1, 1]))
    tensor([11., 25.])
    """
    if not callable(function):
        raise TypeError(f"accy.torch.fuse: function must be callable, not {function!r}")

    @functools.wraps(function, updated=())
    def fused(*args: P.args, **kwargs: P.kwargs) -> R:
        if not torch.compiler.is_dynamo_compiling():
            return recorded(function, args, kwargs)
        # Dynamo cannot trace the recording. So it traces the function into a graph, whose arguments
        # include the captured tensors, and that graph is recorded in the function's place.
        results: R = dynamo_bypassing_wrapper(_recording, lambda: function(*args, **kwargs))
        return results

    if not torch.compiler.is_dynamo_compiling():
        # Dynamo limits the compilations of each code object, so each function gets its own.
        fused.__code__ = fused.__code__.replace()  # type: ignore[attr-defined]
    return fused


def _recording(graph: Callable[..., R]) -> Callable[..., R]:
    return lambda *args: recorded(graph, args, {})
