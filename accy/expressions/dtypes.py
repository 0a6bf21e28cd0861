"""The types of an expression's values.

A type is a name, and not a NumPy dtype, so that there is room for those that NumPy lacks.
"""

import functools

import numpy as np
from numpy.typing import DTypeLike

Dtype = np.dtype[np.generic]

INDEX = "index"  # A position in an array: 32 bits on a GPU, and as wide as a pointer on the CPU.
RECORD = "Acc"  # All the fields of an operator, as the struct that kernels accumulate in.
OPAQUE = "opaque"  # Any element that the CPU only moves, such as a string.

NAT = -(2**63)  # The ticks of "not a time". Kernels see dates and durations as their int64 ticks.

# Kernels compute in six types. A narrower value is carried in one of them, and is wrapped or
# rounded after each step.
CARRIERS = {
    **dict.fromkeys(["bool", "uint8", "uint16", "uint32", INDEX], "uint32"),
    **dict.fromkeys(["int8", "int16", "int32"], "int32"),
    **dict.fromkeys(["float16", "float32"], "float32"),
    **{name: name for name in ("uint64", "int64", "float64")},
}


@functools.lru_cache(64)
def name_of(dtype: Dtype) -> str:
    return dtype.name  # NumPy works this out in Python, at a cost that a small call notices.


def carried_as(dtype: str) -> str:
    """The dtype that arithmetic on this one is done in."""
    return "float32" if dtype == "float16" else dtype


def float_for(dtype: Dtype) -> Dtype:
    """The dtype itself if it is a float, and otherwise float64."""
    return dtype if dtype.kind == "f" else np.dtype(np.float64)


def is_time(dtype: Dtype) -> bool:
    """Whether it is that of dates or of durations."""
    return dtype.kind in "mM"


def part_of(dtype: Dtype) -> Dtype:
    """The dtype of a complex number's two parts, or of a time's ticks. Any other gives itself."""
    if dtype.kind == "c":
        return np.dtype(dtype.char.lower())
    return np.dtype(np.int64) if is_time(dtype) else dtype


def as_dtype(given: DTypeLike) -> Dtype:
    """What a user passes for a dtype: whatever NumPy takes, or PyTorch's."""
    is_torchs = type(given).__module__ == "torch"
    return np.dtype(str(given).removeprefix("torch.") if is_torchs else given)


def numpy_dtype(name: str) -> Dtype:
    return np.dtype(np.intp if name == INDEX else name)


def words_in(name: str) -> int:
    """How many 32-bit words a kernel holds such a value in."""
    return np.dtype(CARRIERS[name]).itemsize // 4


def as_words(value: np.generic, name: str) -> list[int]:
    """A number's bits as a kernel carries them, the low word first."""
    words: list[int] = np.array([value]).astype(CARRIERS[name]).view(np.uint32).tolist()
    return words


def record_bytes(fields: tuple[str, ...]) -> int:
    """The size of a struct of these fields, which C++ and GLSL lay out alike."""
    words = 0
    for size in map(words_in, fields):
        words += -words % size + size
    return 4 * (words + -words % max(map(words_in, fields)))


def extremes(dtype: Dtype) -> tuple[float, float]:
    """The least and the greatest value of a real dtype."""
    if dtype.kind in "iu":
        limits = np.iinfo(name_of(dtype))
        return limits.min, limits.max
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)
