"""accy's operations on PyTorch's tensors, with repeatable gradients.

The names in `__all__` are the public interface. Every other submodule is private.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("accy.torch needs PyTorch; run: pip install 'accy[torch]'")
    raise

from accy.torch import geometric, scatter
from accy.torch.calling import FUNCTIONS
from accy.torch.fusion import fuse
from accy.torch.grouping import Segments, segments

globals().update(FUNCTIONS)

__all__ = ["Segments", "fuse", "geometric", "scatter", "segments"]
globals()["__all__"] += FUNCTIONS  # Tools that read the source take only plain names above.


def __dir__() -> list[str]:
    return __all__
