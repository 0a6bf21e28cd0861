"""A kernel's declaration. Back ends generate its parameters and bindings from this."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from accy.expressions.routines import Routine
from accy.model.device import ArtifactFormat
from accy.model.launch import Launch

Access = Literal["read", "write", "update"]
ScalarDtype = Literal["uint32", "int32", "float32"]


@dataclass(frozen=True)
class BufferParameter:
    name: str
    dtype: str
    access: Access = "read"
    quads: bool = False  # GLSL indexes it four elements at a time.
    opaque: bool = False  # The kernel only moves elements, so any dtype of this size will do.
    accumulators: bool = False  # Whether the source sees these words as an array of `Acc`.

    def takes(self, dtype: str) -> bool:
        same_size = np.dtype(dtype).itemsize == np.dtype(self.dtype).itemsize
        in_halves = (dtype, self.dtype) == ("complex128", "uint64")
        return dtype == self.dtype or (self.opaque and (same_size or in_halves))


@dataclass(frozen=True)
class ScalarParameter:
    name: str
    dtype: ScalarDtype = "uint32"  # On the CPU, every one is an index of 64 bits.
    fixed: int | None = None  # If set, a CPU kernel has this value as a constant.


@dataclass(frozen=True)
class Kernel:
    target: str
    version: int
    format: ArtifactFormat
    source: str  # The file, without its suffix, in the back end's folder of sources.
    entry: str  # Which of the file's kernels.
    buffers: tuple[BufferParameter, ...]
    scalars: tuple[ScalarParameter, ...]
    launch: Launch
    constants: tuple[tuple[str, int | str], ...] = ()  # Defined as macros.
    shared_bytes: int = 0  # An upper bound.
    # In place of the file: source text, or an artifact whose entry point is `entry`.
    code: str | bytes = field(default="", repr=False)
    fields: tuple[str, ...] = ()  # The dtypes in its accumulator, `Acc`.
    arithmetic: tuple[Routine, ...] = ()  # Functions for the source to call, such as `combine`.
    accesses: tuple[Routine, ...] = ()  # Functions that use its buffers, such as `load`.
    # The kernel's one result may overwrite these inputs, as a thread reads only where it writes.
    in_place: tuple[str, ...] = ()

    def __hash__(self) -> int:
        # Every new plan hashes its kernels, and all their fields would take long to hash.
        return hash(self.target)
