"""Turns the unstored nodes that one pass needs into values, which read the stored ones.

It takes three steps. `ask` follows each node down to the stored arrays. `name` then gives the
pass's axes their names, and merges those that every array has together. `value` gives the results.
"""

import itertools
import math
from collections.abc import Callable, Container, Mapping, Sequence

import numpy as np

from accy.expressions.access import NamedArray, clip, index, number, number_scalars, size
from accy.expressions.dtypes import INDEX, OPAQUE, Dtype, name_of
from accy.expressions.tracing import Value, cast, constant, where
from accy.expressions.translation import Translator, Weak
from accy.primitives.primitive import MAX_LENGTH
from accy.program import places
from accy.program.building import narrowed
from accy.program.nodes import (
    Elementwise,
    Gather,
    Input,
    Iota,
    Narrowed,
    Node,
    Number,
    Permute,
    Reinterpret,
    Reshape,
    is_on_host,
)
from accy.program.places import Axis, Digit, Given, Index, Part, Picked, Place

Use = tuple[Node, Place]  # One element of a node.


class Reader:
    def __init__(self, stored: Container[Node], translator: Translator, on_cpu: bool) -> None:
        self._stored, self._translator, self._on_cpu = stored, translator, on_cpu
        self.sizes: dict[str, int] = {}  # The run-time scalars, by name.
        # For each size that is a product, its factors, with which resizing.py works it out again.
        # None, if the pass is right only for these very sizes.
        self.factors: dict[str, list[int]] | None = {}
        self.sources: dict[str, Node] = {}  # The arrays that are read, by name.
        self.results: dict[Node, Value] = {}  # What the pass itself gives, at its own place.
        self._uses: dict[Use, list[Use]] = {}  # Each one's operands, which come before it.
        self._values: dict[Use, Value | Weak] = {}
        self._flat_indices: list[Place] = []
        self._indices: set[Node] = set()
        self._names: dict[Digit, str] = {}
        self._spaces: Sequence[tuple[str, ...]] = ()
        self._scalars: dict[object, str] = {}
        self._arrays: dict[tuple[Node, tuple[str, ...]], NamedArray] = {}

    def ask(self, node: Node, place: Place) -> Use:
        """Notes that the pass needs an element of a node, which is broadcast to that place."""
        asked = node, places.broadcast_from(place, node.shape)
        pending = [(asked, self._operands(*asked))]
        while pending:
            operands = pending[-1][1]
            if missing := next((each for each in operands if each not in self._uses), None):
                pending.append((missing, self._operands(*missing)))
            else:
                self._uses[pending.pop()[0]] = operands
        return asked

    def writes_at(self, place: Place) -> None:
        self._flat_indices.append(place)

    def name(self, groups: Mapping[str, Sequence[Axis]]) -> dict[str, tuple[str, ...]]:
        """The names of each group's axes, in order. The group's own name is their product."""
        uses = [*map(places.flattened, self._flat_indices)]
        for digits in uses:  # It grows, as a part's whole is a flat index too.
            uses += [places.flattened([each.whole]) for each in digits if isinstance(each, Part)]
        named = {}
        for group, axes in groups.items():
            runs = places.merged(places.flattened([tuple(axes)]), uses)
            named[group] = tuple(f"{group}{k if len(runs) > 1 else ''}" for k in range(len(runs)))
            self._set_size(group, axes)
            for name, run in zip(named[group], runs, strict=True):
                self._set_size(name, run)
                self._names |= dict.fromkeys(run, name)
        return named

    def enter(self, *spaces: tuple[str, ...]) -> None:
        """Starts a load or a store, which runs along any one of these lists of axes.

        An array that has all of a list but its axes of extent 1 is declared with those too. The
        kernel is then the same for any extents.
        """
        self._spaces, self._values = spaces, {}

    def value(self, use: Use) -> Value:
        pending = [use]
        while pending:
            operands = self._uses[pending[-1]]
            if missing := [each for each in operands if each not in self._values]:
                pending += reversed(missing)
            elif (ready := pending.pop()) not in self._values:
                self._values[ready] = self._value_of(*ready, [self._values[o] for o in operands])
        value = self._values[use]
        return value if isinstance(value, Value) else self._translator.typed(value)

    def array(self, name: str, dtype: str, place: Place) -> tuple[NamedArray, dict[str, Value]]:
        """The array that has this place, and its indices that are not the pass's own."""
        axes: list[str] = []
        given: dict[str, Value] = {}
        for digit in places.flattened(place):
            axis = self._names.get(digit) or self._axis_for(digit, axes)
            if axis not in axes:
                axes.append(axis)
            if not isinstance(digit, Axis):
                given[axis] = self._digit(digit)
        for space in self._spaces:
            if axes == [axis for axis in space if self.sizes[axis] != 1]:
                return NamedArray(name, dtype, space), given
        return NamedArray(name, dtype, tuple(axes)), given

    def is_stored(self, node: Node) -> bool:
        """Whether it has memory, and is not something that this pass works out."""
        while type(node) is Reshape:
            (node,) = node.operands
        return type(node) in (Input, Reinterpret, Narrowed) or node in self._stored

    def _set_size(self, name: str, digits: Sequence[Digit]) -> None:
        extents = [each.extent for each in digits]
        self.sizes[name] = math.prod(extents)
        if self.factors is not None:
            self.factors[name] = extents

    def _operands(self, node: Node, place: Place) -> list[Use]:
        if node in self.results or type(node) is Number:
            return []
        if type(node) is Iota or self.is_stored(node):
            self._flat_indices.append(place)
            return []
        operand = node.operands[-1] if node.operands else node
        if type(node) is Reshape:
            if [n for n in node.shape if n != 1] != [n for n in operand.shape if n != 1]:
                self.factors = None  # How the axes are split depends on what divides what.
            return [(operand, places.reshaped(place, operand.shape))]
        if type(node) is Permute:
            return [(operand, tuple(place[node.axes.index(k)] for k in range(len(place))))]
        if type(node) is Gather:
            source = self._index_of(node), places.broadcast_from(place, node.operands[0].shape)
            self._indices.add(source[0])
            picked = (Picked(operand.shape[node.axis], node, source),)
            place = *place[: node.axis], picked, *place[node.axis + 1 :]
            return [source, (operand, places.broadcast_from(place, operand.shape))]
        return [(each, places.broadcast_from(place, each.shape)) for each in node.operands]

    def _index_of(self, gather: Gather) -> Node:
        indices, array = gather.operands
        if self._on_cpu or not is_on_host(indices):
            return indices
        narrowing = "drop" if gather.treatment == "in range" else gather.treatment
        return narrowed(indices, narrowing, array.shape[gather.axis])

    def _value_of(self, node: Node, place: Place, operands: list[Value | Weak]) -> Value | Weak:
        if node in self.results:
            return self.results[node]
        if type(node) is Number:
            return self._translator.number(node.slot, node.kind, node.derive)
        if type(node) is Iota:
            return self._counted(node, place, "int64")
        if self.is_stored(node):
            return self._read(node, place)
        if type(node) is Elementwise:
            return self._translator.step(node.function, operands, has_one_exponent(node))
        moved = operands[-1]
        return moved if isinstance(moved, Value) else self._translator.typed(moved)

    def _read(self, node: Node, place: Place) -> Value:
        stem = "indices" if node in self._indices else "x"  # The tuner keeps the caller's indices.
        while type(node) is Reshape:
            (node,) = node.operands
        count = sum(name.startswith(stem) for name in self.sources)
        array, given = self.array(f"{stem}{count or ''}", type_of(node.dtype), place)
        array = self._arrays.setdefault((node, array.axes), array)
        self.sources[array.name] = node
        return array.read(**given)

    def _axis_for(self, digit: Digit, taken: Sequence[str]) -> str:
        """Computed digits of one extent share its scalar, but no array has an axis twice."""
        if isinstance(digit, Given):
            self.sizes[digit.name] = digit.extent
            return digit.name
        names = (self._scalar((digit.extent, nth), digit.extent) for nth in itertools.count())
        return next(name for name in names if name not in taken)

    def _scalar(self, key: object, value: int) -> str:
        name = self._scalars.setdefault(key, f"size{len(self._scalars)}")
        self.sizes[name] = value
        return name

    def _extent(self, digit: Digit) -> Value:
        return size(self._names.get(digit) or self._axis_for(digit, ()))

    def _digit(self, digit: Digit) -> Value:
        match digit:
            case Axis():
                return index(self._names[digit])
            case Given():
                return digit.value
            case Part():
                stride = size(self._scalar((digit.stride, 0), digit.stride))
                rest, extent = self._flat(digit.whole) // stride, self._extent(digit)
                return cast(rest - rest // extent * extent, INDEX)
        node, place = digit.source
        if type(node) is Iota:
            return self._counted(node, place, INDEX)
        value, treatment = self.value(digit.source), digit.gather.treatment
        if type(node) is Narrowed or treatment == "in range":
            return cast(value, INDEX)
        if treatment == "clip":
            return clip(value, self._extent(digit) - 1)
        extent = self._extent(digit)
        if not (self._on_cpu and value.op == "read" and not value.operands):
            return _from_the_start(value, extent)
        # The pass reads every index, and so can check them. A vector holds more narrow ones.
        is_narrow = value.dtype.itemsize <= 4 and digit.extent < 2**31
        own = _from_the_start(value, cast(extent, "uint32") if is_narrow else extent)
        return Value("watched", INDEX, own, extent, detail=value.detail[0].name)

    def _flat(self, digits: Index) -> Value:
        distinct = {self._names.get(each, each): each for each in places.flattened([digits])}
        flat = None
        for each in distinct.values():
            own = self._digit(each)
            flat = own if flat is None else flat * self._extent(each) + own
        return constant(0, INDEX) if flat is None else flat

    def _counted(self, iota: Iota, place: Place, dtype: str) -> Value:
        """Scalars are unsigned, so a step backwards is subtracted."""
        if iota.size == 1:
            return self._integer((iota, "start"), iota.start, dtype)
        offset = cast(self._flat(tuple(itertools.chain(*place))), dtype)
        if abs(iota.step) != 1:
            offset = offset * self._integer((iota, "step"), abs(iota.step), dtype)
        if iota.start == 0 and iota.step > 0:
            return offset
        start = self._integer((iota, "start"), iota.start, dtype)
        return cast(start - offset if iota.step < 0 else start + offset, dtype)

    def _integer(self, key: object, value: int, dtype: str) -> Value:
        if 0 <= value <= MAX_LENGTH:
            return cast(size(self._scalar(key, value)), dtype)
        name, self.factors = self._scalar(key, 0), None
        self.sizes |= number_scalars(name, np.int64(value), "int64")
        return cast(number(name, "int64"), dtype)


def _from_the_start(index: Value, extent: Value) -> Value:
    """In the extent's type, for an index that counts from the end if it is negative."""
    own = cast(index, extent.type)
    return where(index < 0, own + extent, own) if index.dtype.kind == "i" else own


def has_one_exponent(node: Node) -> bool:
    """Whether NumPy treats its last operand as one number, and so takes shortcuts for a power."""
    last = node.operands[-1] if node.operands else node
    return last.size == 1 and (node.size > 1 or not last.shape)


def type_of(dtype: Dtype) -> str:
    return name_of(dtype) if dtype.kind in "biufc" else OPAQUE


def translated(
    nodes: Sequence[Node], translator: Translator, other: Callable[[Node, list[Value]], Value]
) -> dict[Node, Value | Weak]:
    """The value of each of the nodes, which are in order, for an element that has no place.

    `other` gives that of a node which is neither a number nor elementwise.
    """
    values: dict[Node, Value | Weak] = {}
    for node in nodes:
        operands = [values[each] for each in node.operands if each in values]
        if type(node) is Number:
            values[node] = translator.number(node.slot, node.kind, node.derive)
        elif type(node) is Elementwise and len(operands) == len(node.operands):
            values[node] = translator.step(node.function, operands, has_one_exponent(node))
        else:
            values[node] = other(node, [each for each in operands if isinstance(each, Value)])
    return values
