"""An operator, and the form in which kernels keep its partial results."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from accy.model.kernel import Access, BufferParameter
from accy.ops.kernels import itemsize, tag

# A float product's parts keep their exponents apart. NumPy has no such dtypes.
_STORED_AS = {"scaled32": "uint64", "scaled64": "complex128"}


@dataclass(frozen=True)
class Arithmetic:
    operator: str  # sum, prod, min or max
    accumulator: str
    spare_bits: int = 0  # By which a signed accumulator is wider than the result.

    @classmethod
    def of(cls, operator: str, result: str) -> Self:
        kind, bits = np.dtype(result).kind, 8 * itemsize(result)
        wide = max(bits, 32)
        if kind == "f":
            return cls(operator, f"{'scaled' if operator == 'prod' else 'float'}{wide}")
        if kind == "b":
            return cls({"sum": "max", "prod": "min"}.get(operator, operator), "uint32")
        if kind == "i" and operator in ("min", "max"):
            return cls(operator, f"int{wide}", wide - bits)
        return cls(operator, f"uint{wide}")  # Unsigned, because that wraps in C++ too.

    @property
    def partial(self) -> str:
        """The dtype of a buffer of accumulators."""
        return _STORED_AS.get(self.accumulator, self.accumulator)

    @property
    def nbytes(self) -> int:
        return itemsize(self.partial)

    @property
    def constants(self) -> dict[str, int | str]:
        """What picks it out of operators.cuh and operators.glsl."""
        return {
            f"OPERATOR_{self.operator}": 1,
            f"ACCUMULATOR_{self.accumulator}": 1,
            "ACCUMULATOR": self.accumulator,
            "SPARE_BITS": self.spare_bits,
        }

    def partials(self, name: str, access: Access = "read") -> BufferParameter:
        form = self.accumulator if self.accumulator in _STORED_AS else None
        return BufferParameter(name, self.partial, access, form=form)

    def variant(self, *buffers: BufferParameter) -> str:
        """For a target: the operator, and the types that a kernel reads and writes."""
        narrowed = f"{8 * self.nbytes - self.spare_bits}" if self.spare_bits else ""
        types = (buffer.form or tag(buffer.dtype) for buffer in buffers)
        return "_".join([self.operator + narrowed, *types])
