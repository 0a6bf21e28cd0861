"""Reduces PyTorch's many spellings of a call, such as `a + b` and `a.add_(b)`, to one namesake."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import functional

from accy.torch.fusion.strides import is_permuted
from accy.torch.namesakes import NAMESAKES

Function = Callable[..., object]


class Spelled(NamedTuple):
    """A call, with the name and the parameters of its namesake."""

    name: str
    args: tuple[object, ...]
    kwargs: dict[str, object]
    in_place: bool = False  # Whether the result replaces the first argument's values.


# A spelling takes a call's arguments. It gives None, or raises a TypeError, if no namesake fits.
SPELLINGS: dict[Function, Callable[..., Spelled | None]] = {}

_SYNONYMS = {
    **{"subtract": "sub", "multiply": "mul", "divide": "div", "true_divide": "div"},
    **{"negative": "neg", "absolute": "abs", "arctan2": "atan2", "clip": "clamp"},
    **{"arcsin": "asin", "arccos": "acos", "arctan": "atan", "swapaxes": "transpose"},
    "broadcast_to": "expand",
}
_OPERATORS = {
    **{name: name for name in ("add", "sub", "mul", "pow", "neg", "abs", "div")},
    **{name: name for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
    **{"truediv": "div", "mod": "remainder", "invert": "bitwise_not"},
}
_OFF_IF_NONE = "dtype", "out", "rounding_mode"  # No namesake takes these, so None is dropped.
# PyTorch's functions of these names take other parameters than the namesakes do.
_NOT_BY_NAME = "embedding", "full", "index_reduce", "slice", "index", "to", "where"


def in_pytorch(name: str) -> Callable[..., Tensor]:
    """The function of PyTorch that the namesake stands for."""
    places = Tensor, torch, functional, torch.linalg
    return _IN_PYTORCH.get(name) or next(getattr(e, name) for e in places if hasattr(e, name))


_IN_PYTORCH: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in ("where", "pow", "sub", "div", "remainder")},
    **dict.fromkeys(("slice", "index"), Tensor.__getitem__),
    "embedding": functional.embedding,
}


def _spells(*functions: Function) -> Callable[[Callable[..., Spelled | None]], None]:
    return lambda spelling: SPELLINGS.update(dict.fromkeys(functions, spelling))


def _with_same_arguments(name: str, in_place: bool, /, *args: object, **kwargs: object) -> Spelled:
    in_place |= bool(kwargs.pop("inplace", False))
    for numpys, own in [("axis", "dim"), ("keepdims", "keepdim")] if kwargs else ():
        if numpys in kwargs and own not in kwargs:
            kwargs[own] = kwargs.pop(numpys)
    return Spelled(
        name,
        args,
        {k: v for k, v in kwargs.items() if v is not None or k not in _OFF_IF_NONE},
        in_place,
    )


def _reflected(name: str, x: Tensor, other: object) -> Spelled | None:
    if isinstance(other, Tensor):
        return None
    return Spelled(name, (x, other) if name in ("add", "mul") else (other, x), {})


def _add_spelling(
    owner: object, attribute: str, spelling: Callable[..., Spelled | None], *given: object
) -> None:
    if callable(function := getattr(owner, attribute, None)):
        SPELLINGS[function] = functools.partial(spelling, *given)


for _own, _name in {**{each: each for each in NAMESAKES}, **_SYNONYMS}.items():
    for _owner in () if _own in _NOT_BY_NAME else (torch, Tensor, functional, torch.linalg):
        _add_spelling(_owner, _own, _with_same_arguments, _name, False)
        _add_spelling(_owner, f"{_own}_", _with_same_arguments, _name, True)
for _own, _name in _OPERATORS.items():
    _add_spelling(Tensor, f"__{_own}__", _with_same_arguments, _name, False)
    _add_spelling(Tensor, f"__i{_own}__", _with_same_arguments, _name, True)
    _add_spelling(Tensor, f"__r{_own}__", _reflected, _name)
for _dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
    _method = {torch.float16: "half", torch.float32: "float", torch.float64: "double"}
    _spells(getattr(Tensor, _method.get(_dtype, "bfloat16")))(
        lambda x, *, dtype=_dtype: Spelled("to", (x, dtype), {})
    )

_spells(Tensor.view)(lambda x, *shape: Spelled("reshape", (x, *shape), {}))
_spells(Tensor.view_as, Tensor.reshape_as)(
    lambda x, other: Spelled("reshape", (x, other.shape), {})
)
_spells(Tensor.expand_as)(lambda x, other: Spelled("expand", (x, other.shape), {}))
_spells(Tensor.T.__get__)(lambda x: Spelled("t", (x,), {}))
_spells(torch.where)(
    lambda condition, input, other: Spelled("where", (condition, input, other), {})
)
_spells(Tensor.where)(lambda x, condition, other: Spelled("where", (condition, x, other), {}))
_spells(Tensor.clamp_min, torch.clamp_min)(lambda x, min: Spelled("clamp", (x, min), {}))
_spells(Tensor.clamp_max, torch.clamp_max)(lambda x, max: Spelled("clamp", (x, None, max), {}))


@_spells(Tensor.to, Tensor.type_as)
def _to(x: Tensor, other: object = None, *, dtype: object = None) -> Spelled | None:
    if isinstance(other, Tensor):
        other = other.dtype if other.device == x.device else other.device
    elif isinstance(other, torch.device) and other == x.device:
        other = None if dtype else x.dtype
    is_a_cast = (other is None) != (dtype is None) and isinstance(other or dtype, torch.dtype)
    return Spelled("to", (x, other or dtype), {}) if is_a_cast else None


@_spells(functional.dropout)
def _dropout(
    x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Spelled | None:
    return Spelled("to", (x, x.dtype), {}) if p == 0 or (not training and 0 < p <= 1) else None


@_spells(Tensor.norm, torch.norm, torch.linalg.norm)
def _norm(
    x: Tensor, p: object = None, dim: object = None, keepdim: bool = False, **others: object
) -> Spelled | None:
    """Spells a vector norm. Along several axes some orders mean a matrix norm, which is refused."""
    is_plain = p in (None, "fro") and not isinstance(dim, tuple | list)
    if any(each is not None for each in others.values()) or not (is_plain or isinstance(dim, int)):
        return None
    return Spelled("vector_norm", (x, 2 if is_plain else p, dim, keepdim), {})


def _extreme(name: str, x: Tensor, other: object = None) -> Spelled | None:
    """Spells `max` or `min`, except along an axis, where PyTorch also gives indices."""
    if isinstance(other, Tensor):
        return Spelled(f"{name}imum", (x, other), {})
    return Spelled(f"a{name}", (x,), {}) if other is None else None


for _name in ("max", "min"):
    _spells(getattr(torch, _name), getattr(Tensor, _name))(functools.partial(_extreme, _name))


@_spells(Tensor.__getitem__)
def _subscript(x: Tensor, key: object) -> Spelled:
    items = key if type(key) is tuple else (key,)
    return Spelled(
        "index" if any(isinstance(e, Tensor) for e in items) else "slice", (x, items), {}
    )


@_spells(functional.embedding)
def _embedding(
    index: Tensor, weight: Tensor, *, norm_type: float = 2.0, **options: object
) -> Spelled | None:
    is_plain = all(each is None or each is False for each in options.values())
    return Spelled("embedding", (index, weight), {}) if is_plain else None


def _scatter(
    in_place: bool, x: Tensor, dim: int, index: Tensor, src: Tensor, *args: object, **kwargs: object
) -> Spelled | None:
    """Spells a scatter as a segment reduction, if its index is broadcast from one axis."""
    if not isinstance(src, Tensor) or index.shape != src.shape or not -src.dim() <= dim < src.dim():
        return None
    axis, layout = dim % src.dim(), zip(index.shape, index.stride(), strict=True)
    if not src.numel() or any(k != axis and n != 1 and step for k, (n, step) in enumerate(layout)):
        return None
    if forward_ad._current_level >= 0 and not kwargs.get("include_self", True):
        return None  # PyTorch's gradient counts an excluded x among the ties. Its tangent does not.
    ids = index[tuple(slice(None) if k == axis else 0 for k in range(src.dim()))]
    name = "index_reduce" if args or kwargs else "index_add"
    return Spelled(name, (x, dim, ids, src, *args), kwargs, in_place)


for _name in ("scatter_add", "scatter_reduce"):
    _spells(getattr(torch, _name), getattr(Tensor, _name))(functools.partial(_scatter, False))
    _spells(getattr(Tensor, f"{_name}_"))(functools.partial(_scatter, True))


def _full(
    size: object,
    fill_value: object,
    like: Tensor | None,
    dtype: object = None,
    device: object = None,
) -> Spelled | None:
    if not isinstance(fill_value, int | float) or not (
        like is not None or dtype or type(fill_value) is float
    ):
        return None
    if like is not None:
        dtype, device = dtype or like.dtype, like.device if device is None else device
    sample = torch.empty(0, dtype=dtype, device=device)  # PyTorch fills in the defaults.
    return Spelled(
        "full",
        (size, float(fill_value) if sample.is_floating_point() else fill_value),
        {"dtype": sample.dtype, "device": sample.device},
    )


def _full_like(x: Tensor, fill_value: object, **options: object) -> Spelled | None:
    return None if is_permuted(x) else _full(x.shape, fill_value, x, **options)


def _size_of(given: tuple[object, ...]) -> object:
    return given[0] if len(given) == 1 and isinstance(given[0], tuple | list) else given


for _name, _value in {"zeros": 0.0, "ones": 1.0}.items():
    _spells(getattr(torch, _name))(
        lambda *size, _value=_value, **options: _full(_size_of(size), _value, None, **options)
    )
    _spells(getattr(Tensor, f"new_{_name}"))(
        lambda x, *size, _value=_value, **options: _full(_size_of(size), _value, x, **options)
    )
    _spells(getattr(torch, f"{_name}_like"))(
        lambda x, *, _value=_value, **options: _full_like(x, _value, **options)
    )
_spells(torch.full)(lambda size, fill_value, **options: _full(size, fill_value, None, **options))
_spells(Tensor.new_full)(
    lambda x, size, fill_value, **options: _full(size, fill_value, x, **options)
)
_spells(torch.full_like)(_full_like)
