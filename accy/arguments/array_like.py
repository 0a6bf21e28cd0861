"""Tells the arrays among a fused function's arguments from those that it gets as they are."""

from collections.abc import Sequence
from numbers import Number
from typing import TypeGuard

import numpy as np
import numpy.typing as npt

from accy.runtime.blank import Blank

# Any library's array, a sequence or a number. They share no type, and are told apart when read.
ArrayLike = object

_SEQUENCES, _USUAL_NUMBERS = (list, tuple), {bool, int, float}
_NOT_ARRAYS = (str, bytes, np.generic, type, int, float)
_ARRAYS = (np.ndarray, Blank, memoryview)
_PROTOCOLS = ("__array__", "__array_interface__", "__dlpack__", "__dlpack_device__")


def is_array(value: object) -> TypeGuard[npt.ArrayLike]:
    """Any library's array, or a sequence of numbers or arrays. A NumPy scalar is a number."""
    if isinstance(value, _SEQUENCES) and {*map(type, value)} <= _USUAL_NUMBERS:
        return True
    if isinstance(value, _NOT_ARRAYS):
        return False
    if isinstance(value, _ARRAYS) or any(hasattr(value, name) for name in _PROTOCOLS):
        return True
    if not isinstance(value, Sequence):
        return False
    one_of_each_type = dict(zip(map(type, value), value, strict=True)).values()
    return all(isinstance(each, Number | np.bool_) or is_array(each) for each in one_of_each_type)
