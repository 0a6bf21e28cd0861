"""Ways to hold the same values."""

import pickle

import numpy as np


def _read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


LAYOUTS = {
    "plain": lambda x: x,
    "strided": lambda x: np.stack([x, x, x], axis=-1)[..., 1],
    "reversed": lambda x: np.flip(np.array(np.flip(x))),
    "Fortran": lambda x: np.array(x, order="F"),
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "read-only": _read_only,
    "unpickled": lambda x: pickle.loads(pickle.dumps(x)),
    "misaligned": lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
}
