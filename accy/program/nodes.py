"""The kinds of node in a program.

A node is an array that is not computed yet. It holds no values, so one graph serves every call of
the same shapes and dtypes. Nodes are compared by identity, and `building` gives the same node for
the same arguments, which makes a repeated subexpression one node, and a graph a cheap key.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from accy.expressions.dtypes import Dtype
from accy.expressions.translation import Derivation, Function
from accy.model.schedule import Schedule
from accy.primitives.primitive import Primitive
from accy.runtime.launching import Layout, Shape
from accy.statistics.statistic import Accumulator, Samples, Statistic, accumulator_of

# What becomes of an index: a negative one counts from the end; it is clipped to the axis; or it is
# taken as it is, and one out of range gives any element. A read never leaves its array.
Treatment = Literal["wrap", "clip", "in range"]
Narrowing = Literal["wrap", "clip", "drop"]  # An id that is dropped becomes the limit.


@dataclass(eq=False, slots=True)
class Node:
    shape: Shape
    dtype: Dtype
    operands: tuple["Node", ...]
    # A hash of the steps that lead to it, which is the same for any sizes.
    form: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        step = getattr(self, "function", type(self))
        self.form = hash((step, self.dtype, *[each.form for each in self.operands]))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def layout(self) -> Layout:
        return Layout(self.shape, self.dtype)


@dataclass(eq=False, slots=True)
class Input(Node):
    """One of the arrays that a program is run with."""

    slot: int
    on_host: bool


@dataclass(eq=False, slots=True)
class Number(Node):
    """One of the numbers that a program is run with. A Python number's dtype is only a default."""

    slot: int
    kind: type
    derive: Derivation | None = None  # If it is a part of a complex number.


@dataclass(eq=False, slots=True)
class Iota(Node):
    """`start + step * k`, as int64, where k counts the elements. At most one axis is not 1."""

    start: int
    step: int


@dataclass(eq=False, slots=True)
class Elementwise(Node):
    """A function of its operands, which are broadcast to its shape."""

    function: Function


@dataclass(eq=False, slots=True)
class Pair(Node):
    """A complex number, from two real operands. It is always stored."""


@dataclass(eq=False, slots=True)
class Reshape(Node):
    pass


@dataclass(eq=False, slots=True)
class Permute(Node):
    axes: tuple[int, ...]


@dataclass(eq=False, slots=True)
class Reinterpret(Node):
    """Its operand's memory as another dtype. An element that is split adds a last axis."""


@dataclass(eq=False, slots=True)
class Gather(Node):
    """As `numpy.take_along_axis`. Its operands are the index, and then the array."""

    axis: int
    treatment: Treatment


class Label(NamedTuple):
    """What the tuner knows a pass by."""

    operation: str
    types: str = ""
    samples: Samples = "given"
    is_main: bool = False  # Whether `schedule=` and tuning apply to it.
    schedule: Schedule | None = None  # If the operation has fixed it.


class Groups(NamedTuple):
    """Segment i has the rows `order[offsets[i]:offsets[i + 1]]`, or those whose id is i."""

    segments: int
    offsets: Node | None = None
    order: Node | None = None  # None if the rows are in order.
    ids: Node | None = None
    rising: bool = True  # Whether the offsets never decrease, once the checks have passed.
    covers: bool = True  # Whether every row is in a segment, once the checks have passed.

    @property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(each for each in (self.offsets, self.order, self.ids) if each)


class Walk(NamedTuple):
    """The way that a scan goes along its axis."""

    exclusive: bool = False
    reverse: bool = False
    include_initial: bool = False


@dataclass(eq=False, slots=True)
class Work(Node):
    """A reduction, a scan or the like, which needs a pass. Each of its results is a `Field`."""

    label: Label
    layouts: tuple[Layout, ...]


@dataclass(eq=False, slots=True)
class Field(Node):
    """One result of the `Work` that is its operand."""

    position: int


@dataclass(eq=False, slots=True)
class Accumulate(Work):
    statistic: Statistic
    elements: tuple[Node, ...]  # They are broadcast to `extents`.
    extents: Shape
    groups: Groups | None

    def accumulator(self, on_cpu: bool) -> Accumulator:
        sources = tuple([each.dtype for each in self.elements])
        return accumulator_of(self.statistic, sources, self.dtype, on_cpu)


@dataclass(eq=False, slots=True)
class Reduce(Accumulate):
    """Along whole axes, which it drops; or within the groups of the rows along one axis."""

    axes: tuple[int, ...]
    options: tuple[Node, ...]  # The statistic's own, which are broadcast against the results.


@dataclass(eq=False, slots=True)
class Scan(Accumulate):
    """Along an axis, or within its groups. A row in no group gives 0."""

    axis: int
    walk: Walk
    starts: tuple[Node, ...]  # An element that goes before the first. Its axis has the extent 1.


@dataclass(eq=False, slots=True)
class Window(Accumulate):
    """For each row, a reduction of the last `length` rows of its group. Only the CPU has a pass.

    Anywhere else, and to be differentiated or cut into chunks, it is two scans; see windows.py.
    """

    axis: int
    length: int
    options: tuple[Node, ...]


@dataclass(eq=False, slots=True)
class Spread(Work):
    """From segments back to rows, by offsets.

    Its first result says whether a row is in any segment. Each other has, for each row that is, its
    segment's slice of one table.
    """

    tables: tuple[Node, ...]
    groups: Groups
    axis: int


@dataclass(eq=False, slots=True)
class Launch(Work):
    """A sort, a selection or a search: a primitive that takes stored operands, in its order."""

    primitive: Primitive
    sizes: tuple[tuple[str, int], ...]

    @property
    def named(self) -> dict[str, Node]:
        """Its operands, by the primitive's names for them."""
        return {e.name: own for e, own in zip(self.primitive.operands, self.operands, strict=True)}


@dataclass(eq=False, slots=True)
class SortedIds(Node):
    """One of the two results of sorting ids: the segments' offsets, or the rows' order.

    At run time the order is None if the ids turn out to be sorted already.
    """

    groups: Groups
    waits: bool  # Whether to find out if they are sorted, even if that makes a CUDA call wait.
    both: list[Node]  # The offsets and the order.


@dataclass(eq=False, slots=True)
class Narrowed(Node):
    """A host array of integers, as uint32, which halves its upload. It has been checked."""

    narrowing: Narrowing
    limit: int


def storage_of(node: Node) -> Node:
    """The node whose memory a reshape or a reinterpretation shares."""
    while type(node) is Reshape or type(node) is Reinterpret:
        (node,) = node.operands
    return node


def is_on_host(node: Node) -> bool:
    """Whether its memory is a NumPy array that the program is given."""
    return type(base := storage_of(node)) is Input and base.on_host


def in_order(
    roots: Iterable[Node], is_leaf: Callable[[Node], bool] = lambda _: False
) -> list[Node]:
    """Every node that leads to the roots, after its operands. Those of a leaf are left out."""
    done: dict[Node, None] = {}
    pending = [*roots][::-1]  # A stack of our own, as a long function would overflow Python's.
    while pending:
        node = pending[-1]
        missing = [] if is_leaf(node) else [each for each in node.operands if each not in done]
        if missing:
            pending += reversed(missing)
        else:
            done[pending.pop()] = None
    return [*done]
