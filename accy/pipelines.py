"""Kernels of your own, chained with accy's, with validation and derived launches."""

from accy.api.custom_kernel import register_kernel
from accy.api.custom_pipeline import Builder
from accy.api.program import Program, load
from accy.model.derivation import Scalar, ceil_div, maximum, minimum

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
