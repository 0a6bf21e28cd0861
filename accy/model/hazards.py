"""What a CPU kernel reports: the exceptions of float arithmetic, and bad positions."""

from enum import IntFlag


class Hazard(IntFlag):
    """The first three have NumPy's numbers. The kernels use the same ones."""

    NONE = 0
    OVERFLOW = 2
    UNDERFLOW = 4
    INVALID = 8  # A NaN is made, as from 0 times an infinity.
    STRAY = 16  # An offset, an id or an index may break its rule.
