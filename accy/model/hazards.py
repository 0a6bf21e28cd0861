"""The exceptions of float arithmetic that a CPU kernel reports."""

from enum import IntFlag


class Hazard(IntFlag):
    """These are NumPy's numbers for them, which threads.cpp also uses."""

    NONE = 0
    OVERFLOW = 2
    UNDERFLOW = 4
    INVALID = 8  # A NaN is made, as from 0 times an infinity.
