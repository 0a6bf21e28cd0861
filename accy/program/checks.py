"""The rules that offsets, ids, indices and exponents must keep, and the errors that name a fault.

No kernel strays or hangs on bad indices, ids or exponents. So on a device their verdict is one more
node of the program, which is read once. The array is downloaded only to name a fault.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from accy.expressions.dtypes import Dtype, name_of
from accy.expressions.tracing import Value, cast, where
from accy.model.device import Gpu
from accy.primitives.primitive import Sizes
from accy.primitives.segment.offsets import CheckOffsets
from accy.primitives.segment.screen import Screen, rising_to, within
from accy.primitives.tiles import tag
from accy.program import building
from accy.program.nodes import Label, Node
from accy.runtime.arrays import Array, Integers
from accy.runtime.devices import backend_of, gpu_of
from accy.runtime.launching import read_out
from accy.statistics.folds import MAX


class Rule(ABC):
    @abstractmethod
    def enforce(self, values: Integers) -> None:
        """Raises if a NumPy array breaks the rule."""

    @abstractmethod
    def verdict(self, node: Node) -> Node | None:
        """A 0-d node that says whether the rule is broken; or None, if it must be known first."""

    def screen(self, node: Node) -> tuple[Screen, Sizes] | None:
        """The kernel with which the CPU looks for a fault, if there is one, and its sizes."""
        return None

    def enforce_anywhere(self, array: Array) -> None:
        gpu = gpu_of(array)
        self.enforce(np.asarray(array) if gpu is None else backend_of(gpu).download(array))


class Check(NamedTuple):
    node: Node
    rule: Rule
    operation: str  # For the message. It is empty for indexing and arithmetic.

    def enforce(self, array: Array) -> None:
        try:
            if type(array) is np.ndarray:
                self.rule.enforce(array)
            else:
                self.rule.enforce_anywhere(array)
        except (IndexError, ValueError) as error:
            error.args = (f"accy.{self.operation}: {error}" if self.operation else str(error),)
            raise


@dataclass(frozen=True)
class Indices(Rule):
    """Each is within an axis of this extent, from either end."""

    extent: int

    def enforce(self, values: Integers) -> None:
        extent = self.extent
        if not values.size or ((least := int(values.min())) >= -extent and values.max() < extent):
            return
        position = np.argwhere(np.atleast_1d((values < -extent) | (values >= extent)))[0]
        raise IndexError(
            f"indices{position.tolist()} is {np.atleast_1d(values)[*position]}, which is out of "
            f"range for an axis of {extent:,}; to take the nearest instead, pass "
            f"np.clip(accy.to_numpy(indices), {-extent if least < 0 else 0}, {extent - 1}), "
            "or if none counts from the end, mode='clip'"
        )

    def verdict(self, node: Node) -> Node:
        reach = building.elementwise(_reach, node) if node.dtype.kind == "i" else node
        return _reaches(reach, self.extent)

    def screen(self, node: Node) -> tuple[Screen, Sizes]:
        return within(name_of(node.dtype), node.size, range(-self.extent, self.extent))


@dataclass(frozen=True)
class Ids(Rule):
    segments: int

    def enforce(self, values: Integers) -> None:
        if values.size and (values.min() < 0 or values.max() >= self.segments):
            row = int(((values < 0) | (values >= self.segments)).argmax())
            raise ValueError(
                f"segment_ids[{row}] is {values[row]}, but ids must be at least 0 and less than "
                f"num_segments = {self.segments}. To leave such rows out, pass mode='drop'"
            )

    def verdict(self, node: Node) -> Node:
        return has_strays(node, self.segments)

    def screen(self, node: Node) -> tuple[Screen, Sizes]:
        return within(name_of(node.dtype), node.size, range(self.segments))


@dataclass(frozen=True)
class Positions(Ids):
    """Indices that may not count from the end, as for PyTorch's `index_select`."""

    def enforce(self, values: Integers) -> None:
        if values.size and (values.min() < 0 or values.max() >= self.segments):
            stray = values[(values < 0) | (values >= self.segments)][0]
            raise IndexError(f"index {stray} is out of range for an axis of {self.segments:,}")


@dataclass(frozen=True)
class NotNegative(Rule):
    message: str

    def enforce(self, values: Integers) -> None:
        if values.size and np.fmin.reduce(values, None) < 0:
            raise ValueError(self.message)

    def verdict(self, node: Node) -> Node:
        return greatest(building.elementwise(_is_negative, node))


@dataclass(frozen=True)
class Fits(Rule):
    """A cast to this dtype of integers or bools changes none of them."""

    dtype: Dtype
    argument: str

    def enforce(self, values: Integers) -> None:
        with np.errstate(invalid="ignore"):
            changed = values[values.astype(self.dtype) != values]
        if changed.size:
            raise ValueError(
                f"{self.argument} has {changed[0]}, which {self.dtype} cannot hold; use a dtype "
                "that can"
            )

    def verdict(self, node: Node) -> Node:
        return greatest(building.elementwise(_differ, building.astype(node, self.dtype), node))


@dataclass(frozen=True)
class Offsets(Rule):
    """They partition so many rows."""

    rows: int

    def enforce_anywhere(self, array: Array) -> None:
        gpu = gpu_of(array)
        if gpu is None or self._looks_wrong_on(gpu, array):
            super().enforce_anywhere(array)

    def enforce(self, values: Integers) -> None:
        rows, decreases = self.rows, np.count_nonzero(values[1:] < values[:-1])
        if not decreases and values.item(0) == 0 and values.item(-1) == rows:
            return
        bad = values > rows
        bad[1:] |= values[1:] < values[:-1]
        bad[0] |= values[0] != 0
        bad[-1] |= values[-1] != rows
        position = int(bad.argmax())
        if bad[position]:  # Another thread may have mended them meanwhile.
            raise ValueError(
                f"offsets[{position}] is {values[position]}, but offsets must start at 0, never "
                f"decrease, and end at len(x) = {rows}. {' '.join(_ways_out(values, rows))}"
            )

    def verdict(self, node: Node) -> None:
        """A merge path is safe only for offsets that never decrease."""
        return None

    def screen(self, node: Node) -> tuple[Screen, Sizes]:
        return rising_to(name_of(node.dtype), node.size, self.rows)

    def _looks_wrong_on(self, gpu: Gpu, offsets: Array) -> bool:
        check = CheckOffsets("check_offsets", name_of(offsets.dtype))
        return bool(read_out(check, gpu, offsets, rows=self.rows, segments=offsets.size - 1).any())


def greatest(node: Node) -> Node:
    """Of all its elements, of which there must be some."""
    label = Label("greatest", tag(name_of(node.dtype)), "any")
    return building.reduce(label, MAX, (node,), (node.dtype,), tuple(range(len(node.shape))))[0]


def has_strays(integers: Node, limit: int) -> Node:
    """Whether any is negative, or is not below the limit."""
    limit = min(limit, int(np.iinfo(integers.dtype.name).max) + 1, 2**63 - 1)
    unsigned = np.dtype(f"u{integers.dtype.itemsize}")  # A negative one is then the greatest.
    return _reaches(building.astype(integers, unsigned), limit)


def _reaches(node: Node, limit: int) -> Node:
    return building.elementwise(np.greater_equal, greatest(node), building.iota((), limit))


def _reach(index: Value) -> Value:
    """How far it is from the end that it counts from."""
    return where(index < 0, ~index, index)


def _is_negative(value: Value) -> Value:
    return cast(value < 0, "uint32")


def _differ(a: Value, b: Value) -> Value:
    return cast(a != b, "uint32")


def _ways_out(offsets: Integers, rows: int) -> list[str]:
    """One for each thing that such numbers could be meant as."""
    first, last, ways = int(offsets[0]), int(offsets[-1]), []
    in_order, as_list = not (offsets[1:] < offsets[:-1]).any(), "accy.to_numpy(offsets).tolist()"
    if in_order and first > 0 and rows in (last - first, last):
        ways.append(
            f"If x holds only the rows from {first} on, as flatten() gives of a slice of an Arrow "
            f"list array, pass accy.to_numpy(offsets) - {first}."
        )
    elif in_order and last > rows:
        ways.append(
            "If x is flatten() of an Arrow list array, whose null lists may span rows, pass "
            "accy.cumulative_sum(lists.value_lengths().fill_null(0), include_initial=True)."
        )
    if in_order and first == 0 and last < rows:
        ways.append(f"If they are only the segments' starts, pass [*{as_list}, {rows}].")
    if in_order and first > 0 and last == rows:
        ways.append(f"If they are only the segments' ends, pass [0, *{as_list}].")
    if offsets.min() >= 0 and offsets.sum() == rows:
        ways.append("If they are lengths, pass accy.cumulative_sum(offsets, include_initial=True).")
    ways.append("If they are ids, one for each row, they belong in segment_ids=.")
    if in_order and first >= 0 and last <= rows:  # Clipping any others would change segments.
        ways.append(
            "Only if x has rows that are in no segment, pass mode='clip' to leave them out."
        )
    elif not in_order:
        ways.append("Only if the segments are meant to overlap, reduce them with mode='clip'.")
    return ways
