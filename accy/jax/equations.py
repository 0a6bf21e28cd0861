"""Spells JAX's simplest primitives in NumPy, so that a call such as `jnp.exp` can be fused."""

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
from jax.extend.core import ClosedJaxpr, Literal, Primitive

from accy.lazy.array import Lazy
from accy.lazy.trace import Trace

_UFUNCS: dict[str, Callable[..., object]] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "pow": np.power},
    **{"neg": np.negative, "abs": np.absolute, "max": np.maximum, "min": np.minimum},
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal},
    **{"gt": np.greater, "ge": np.greater_equal},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "not": np.invert},
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sqrt", "square")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tanh")},
}


def on_lazy_arrays(
    trace: Trace, primitive: Primitive, params: Mapping[str, object], *given: object
) -> object:
    """What binding the primitive gives. It raises if that cannot be fused."""
    x, *others = operands = [_as_lazy(trace, each) for each in given]
    match primitive.name, params:
        case "jit", {"jaxpr": closed}:
            return _inlined(trace, closed, operands)
        case "div", _ if x.dtype.kind != "f":
            pass  # JAX rounds an integer quotient towards zero, and NumPy has no such division.
        case name, _ if name in _UFUNCS and not any(params.values()):
            return _UFUNCS[name](*operands)
        case "integer_pow", {"y": exponent}:
            return x**exponent
        case "select_n", _ if x.dtype == bool and len(others) == 2:
            return np.where(x, others[1], others[0])
        case "convert_element_type", {"new_dtype": np.dtype() as dtype}:
            return x.astype(dtype)
        case "broadcast_in_dim", {"shape": tuple(shape), "broadcast_dimensions": tuple(axes)}:
            extents = dict(zip(axes, x.shape, strict=True))
            return np.broadcast_to(x.reshape([extents.get(k, 1) for k in range(len(shape))]), shape)
        case "reduce_sum", {"axes": tuple(axes)}:
            return np.sum(x, axes, x.dtype)
    raise NotImplementedError(f"{primitive} is not fused")


def _inlined(trace: Trace, closed: ClosedJaxpr, operands: list[Lazy]) -> list[object]:
    jaxpr = closed.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *operands], strict=True))

    def read(atom: Literal) -> object:
        return np.asarray(atom.val, atom.aval.dtype) if type(atom) is Literal else known[atom]

    for each in jaxpr.eqns:
        made = on_lazy_arrays(trace, each.primitive, each.params, *map(read, each.invars))
        known.update(zip(each.outvars, made if type(made) is list else [made], strict=True))
    return [_as_lazy(trace, read(each)) for each in jaxpr.outvars]


def _as_lazy(trace: Trace, value: object) -> Lazy:
    if type(value) is Lazy:
        return value
    if np.ndim(number := np.asarray(value, getattr(value, "dtype", None))):
        raise NotImplementedError("an array that a jitted function has captured is not fused")
    return Lazy(trace, trace.number(cast(np.generic, number[()])))
