"""NumPy's functions that a fused function runs as accy's operations of the same names."""

import numpy as np

from accy.lazy.functions import records
from accy.operations.order.sorting import sort
from accy.operations.reductions import vecdot
from accy.operations.scans import cumprod, cumsum
from accy.operations.segments.counts import repeat
from accy.operations.selection import take

records(np.cumsum)(lambda a, axis=None, dtype=None: cumsum(a, axis, dtype))
records(np.cumprod)(lambda a, axis=None, dtype=None: cumprod(a, axis, dtype))
records(np.take)(lambda a, indices, axis=None: take(a, indices, axis))
records(np.repeat)(lambda a, repeats, axis=None: repeat(a, repeats, axis))
records(np.vecdot)(lambda x1, x2, /, *, axis=-1: vecdot(x1, x2, axis=axis))
records(np.sort)(lambda a, axis=-1: None if a.dtype.kind == "c" else sort(a, axis))
