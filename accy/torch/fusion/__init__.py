"""A user's PyTorch function, as a few programs with nothing large between them."""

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
        # The compiler makes a graph of the function, with what it captures among the arguments.
        # That graph is then recorded as the function itself would be.
        results: R = dynamo_bypassing_wrapper(_recording, lambda: function(*args, **kwargs))
        return results

    if not torch.compiler.is_dynamo_compiling():
        # The compiler counts the times that it has compiled each code object, up to a limit.
        fused.__code__ = fused.__code__.replace()  # type: ignore[attr-defined]
    return fused


def _recording(graph: Callable[..., R]) -> Callable[..., R]:
    return lambda *args: recorded(graph, args, {})
