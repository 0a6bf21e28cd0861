"""Kernels of your own, chained with accy's, with validation and derived launches."""

from accy.model.derivation import Scalar, ceil_div, maximum, minimum
from accy.pipelines.builder import Builder
from accy.pipelines.kernel import register_kernel
from accy.pipelines.program import Program, load

__all__ = [
    "Builder",
    "Program",
    "Scalar",
    "ceil_div",
    "load",
    "maximum",
    "minimum",
    "register_kernel",
]
