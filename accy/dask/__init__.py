"""accy's scans and segment reductions on Dask arrays. They compute nothing until asked.

`device=` is looked up on each worker. The names in `__all__` are the public interface, and every
submodule is private.
"""

try:
    import dask.array  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("accy.dask needs Dask; run: pip install 'accy[dask]'")
    raise

from accy.dask.calling import on_dask
from accy.dask.counts import bincount
from accy.operations.declaration import OPERATIONS

_FUNCTIONS = {name: on_dask(each.function) for name, each in OPERATIONS.items() if each.splits}
_FUNCTIONS["bincount"] = bincount
globals().update(_FUNCTIONS)

__all__ = sorted(_FUNCTIONS)


def __dir__() -> list[str]:
    return __all__
