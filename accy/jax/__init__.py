"""accy's operations on JAX's arrays, under `jit`, `grad` and `vmap`.

The names in `__all__` are the public interface. Every other submodule is private.
"""

try:
    import jax  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("accy.jax needs JAX; run: pip install 'accy[jax]'")
    raise

from accy.jax.functions import FUNCTIONS
from accy.jax.fusion import fuse
from accy.jax.grouping import Segments, segments

globals().update(FUNCTIONS)

__all__ = ["Segments", "fuse", "segments"]
globals()["__all__"] += FUNCTIONS  # Tools that read the source take only plain names above.


def __dir__() -> list[str]:
    return __all__
