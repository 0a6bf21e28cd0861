"""A user's function of JAX's arrays, as a few passes with nothing large between them."""

import functools
from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np

from accy.jax.deferred import Deferring
from accy.jax.recording import Composite, deferring
from accy.program.numbers import is_number

R = TypeVar("R")


def fuse(function: Callable[..., R]) -> Callable[..., R]:
    """Fuses a function of JAX's arrays, written in NumPy's spelling and accy's operations.

    Parameters
    ----------
    function
        It gets lazy arrays in place of the arrays in its arguments, which may be any pytrees. What
        `accy.fuse` fuses is fused, and so are its derivatives. JAX computes everything else.

    Returns
    -------
    A function that takes the same arguments, and gives what `function` gives.

    Examples
    --------
    >>> @accy.jax.fuse
    ... def convolve(x, source, weight, offsets):
    ...     return accy.segment_sum(np.tanh(weight) * x[source], offsets)
    >>> edges = jnp.array([0, 1, 1]), jnp.full(3, 20.0), jnp.array([0, 1, 3])
    >>> jax.grad(lambda x: convolve(x, *edges).sum())(jnp.ones(2))
    Array([1., 2.], dtype=float32)
    """
    if not callable(function):
        raise TypeError(f"accy.jax.fuse: function must be callable, not {function!r}")

    @functools.wraps(function)
    def fused(*args: object, **named: object) -> R:
        def build(trace: Deferring) -> R:
            passed = jax.tree.map(
                lambda each: trace.deferred(_as_array(each)), (args, named), is_leaf=_stays_whole
            )
            return function(*passed[0], **passed[1])

        return deferring(build)

    return fused


def _stays_whole(value: object) -> bool:
    return isinstance(value, Composite) or _is_list_of_numbers(value)


def _is_list_of_numbers(value: object) -> bool:
    return type(value) is list and bool(value) and all(map(is_number, value))


def _as_array(value: object) -> object:
    return np.asarray(value) if _is_list_of_numbers(value) else value
