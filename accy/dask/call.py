"""What all the graphs of one call share."""

from collections.abc import Sequence
from typing import NamedTuple

from accy.dask.graph import Chunks, Lengths
from accy.expressions.translation import Number


class Call(NamedTuple):
    name: str
    numbers: Sequence[Number]
    device: str | None
    chunks: Chunks  # Of each axis of each Dask array that it is given.
    lengths: Lengths
