"""The one name for what the type checker cannot follow."""

from typing import Any, TypeAlias

# An object of a library that may not be installed, such as CuPy, PyTorch or pandas, or of a
# compiled module.
Foreign: TypeAlias = Any
