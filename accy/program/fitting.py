"""Chooses the primitive for a group of nodes, and says whether a device can run it as one pass."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from accy.expressions import powers
from accy.expressions.dtypes import CARRIERS, OPAQUE
from accy.expressions.expression import Expression
from accy.expressions.tracing import Value, freeze, parameter
from accy.expressions.translation import Number, Translator, Use
from accy.model.device import Device, Gpu
from accy.model.validation import MOST_SCALARS
from accy.primitives.primitive import Fused, Primitive
from accy.primitives.tiles import opaque, tag
from accy.primitives.transpose.transpose import Transpose, simplest
from accy.program import building
from accy.program.nodes import (
    Accumulate,
    Field,
    Groups,
    Input,
    Label,
    Launch,
    Node,
    Permute,
    Reduce,
    Scan,
    Spread,
    Window,
    Work,
    in_order,
    storage_of,
)
from accy.program.numbers import History, Passing
from accy.program.passes import Fitter, Pass, suits_tables
from accy.program.reading import Reader, translated, type_of
from accy.program.rewriting import rewritten

MOST_STEPS = 12_000  # In a map.
_MOST_STEPS_BESIDE_WORK = 1000  # A scan's or a reduction's kernel has many copies of its load.
_MOST_WORDS_ON_THE_CPU = 256
# What a kernel takes for itself, beside its load and store. A map takes no buffer.
_SCALARS_OF_A_MAP, _MOST_OWN_SCALARS, _MOST_OWN_BUFFERS = 3, 10, 5


@dataclass(frozen=True)
class Fitting:
    """What all the passes of one program share."""

    device: Device
    label: Label  # For the maps.
    numbers: Sequence[Number]
    history: History | None  # Only a fused function has one.
    in_warp_tables: Collection[Groups] = ()  # The groups whose ids CUDA need not sort.

    @property
    def is_fused(self) -> bool:
        return self.history is not None

    @functools.cached_property
    def on_cpu(self) -> bool:
        return not isinstance(self.device, Gpu)

    def fit(
        self,
        works: Sequence[Work],
        fields: Sequence[Field],
        outputs: Sequence[Node],
        stored: Collection[Node],
    ) -> Pass:
        """The pass that does the works, if there are any, and gives the outputs."""
        work = works[0] if works else None
        if isinstance(work, Launch):
            names = (each.name for each in work.primitive.operands)
            sources = dict(zip(names, work.operands, strict=True))
            made = Pass(work.label, work.primitive, dict(work.sizes), sources, outputs, factors={})
        elif work is None and len(outputs) == 1 and _only_moves(outputs[0], stored):
            made = self._moving(outputs[0], stored)
        else:
            label = self._label(works, outputs, stored)
            groups = self._groups(works)
            made = self._with_numbers(label, works, groups, fields, outputs, stored)
            if groups and groups.order and groups is not getattr(work, "groups", None):
                rows_in_place = groups._replace(order=None)
                made.if_sorted = functools.partial(
                    self._with_numbers, label, works, rows_in_place, fields, outputs, {*stored}
                )
        made.works = works
        return made

    def can_run(self, made: Pass) -> bool:
        """Whether it is within the limits on buffers, scalars and steps.

        Only a fused function can pass them, so an operation called alone is not checked.
        """
        primitive, has_work = made.primitive, bool(made.works)
        if not self.is_fused or not isinstance(primitive, Fused):
            return True
        if has_work and primitive.load.cost + primitive.store.cost > _MOST_STEPS_BESIDE_WORK:
            return False
        if not isinstance(self.device, Gpu):
            return True
        buffers = len(primitive.operands) + len(primitive.results)
        buffers += _MOST_OWN_BUFFERS if has_work else 0
        return buffers <= self.device.limits.buffers and self._room(primitive, has_work) >= 0

    def _room(self, primitive: Fused, has_work: bool) -> int:
        """How many more words of scalars the kernel could take."""
        most = _MOST_WORDS_ON_THE_CPU if self.on_cpu else MOST_SCALARS
        reserved = _MOST_OWN_SCALARS if has_work else _SCALARS_OF_A_MAP
        return most - reserved - len(primitive.scalars)

    def _groups(self, works: Sequence[Work]) -> Groups | None:
        groups: Groups | None = getattr(works[0], "groups", None) if works else None
        if groups is None or groups.ids is None or groups in self.in_warp_tables:
            return groups
        reductions = [each for each in works if isinstance(each, Reduce)]
        if self.on_cpu and reductions and suits_tables(reductions, groups):
            return groups
        return building.sorted_by_ids(groups, self.on_cpu)

    def _with_numbers(
        self,
        label: Label,
        works: Sequence[Work],
        groups: Groups | None,
        fields: Sequence[Field],
        outputs: Sequence[Node],
        stored: Collection[Node],
    ) -> Pass:
        """It takes the first way of passing its numbers for which the kernel has room."""
        for options in ({}, {"shares": True}, {"in_table": True}):
            numbers = Passing(self.history, self.numbers, **options)
            reader = Reader(stored, Translator(numbers.read, powers.as_numpy), self.on_cpu)
            made = _fitted(Fitter(reader, label, outputs, self.on_cpu, fields), works, groups)
            assert isinstance(made.primitive, Fused)
            if not numbers or self._room(made.primitive, bool(works)) >= 0:
                break
        if not self.on_cpu:
            _check_computable(made.primitive)
        made.numbers = numbers if numbers else None
        return made

    def _moving(self, output: Node, stored: Collection[Node]) -> Pass:
        """Elements that are only moved go as their bits, so they keep them, and share kernels."""
        dtype = type_of(output.dtype)
        if not self.on_cpu:
            _check_held(dtype)
        if dtype not in CARRIERS and dtype not in ("complex64", "complex128"):
            dtype = types = OPAQUE
        else:
            types = tag(opaque(dtype))
        if type(output) is Permute and storage_of(output.operands[0]) in stored:
            (x,) = output.operands
            extents, order = simplest(x.shape, output.axes)
            label = Label("_".join(map(str, ["transpose", *order])), types, "any")
            primitive = Transpose(*label[:2], dtype, order)
            sizes = dict(zip(primitive.scalars, extents, strict=True))
            return Pass(label, primitive, sizes, {"x": x}, [output])
        label = Label("fuse", types) if self.is_fused else self.label
        made = self._with_numbers(label, [], None, [], [building.as_bits(output)], stored)
        return replace(made, outputs=[output])

    def _label(
        self, works: Sequence[Work], outputs: Sequence[Node], stored: Collection[Node]
    ) -> Label:
        """A pass of a fused function is known by its arithmetic, whatever its arguments' values."""
        if not self.is_fused:
            return works[0].label if works else self.label
        numbers = Passing(self.history, self.numbers, shares=True)
        expression = _described(outputs, stored, numbers.read_for_tuning)
        if not works and expression.cost > MOST_STEPS:  # Reading numbers must not count.
            constant = _described(outputs, stored, lambda use: use.as_constant(self.numbers))
            constant.check_steps(
                MOST_STEPS, "the function", "split it into several, and call those in turn"
            )
        name = " + ".join(each.label.operation for each in works)
        return Label(f"{name} in fuse" if works else "fuse", _digest(expression))


def with_known_sorts(
    roots: Sequence[Node], sorts: Mapping[Node, Groups], on_cpu: bool
) -> list[Node]:
    """Work that would sort its ids takes their offsets and order from `sorts`, if it has them."""

    def change(_: Node, node: Node) -> Node:
        if not (isinstance(node, Accumulate) and (groups := node.groups) and groups.ids):
            return node
        if (known := sorts.get(groups.ids)) is None:
            return node
        has_tables = on_cpu and type(node) is Reduce and suits_tables([node], groups)
        if has_tables or known.segments != groups.segments:
            return node
        return replace(node, groups=known, operands=(*node.operands[:-1], *known.nodes))

    return rewritten(roots, change) if sorts else [*roots]


def _described(
    outputs: Sequence[Node], stored: Collection[Node], read: Callable[[Use], Value]
) -> Expression:
    """A pass's steps, with no sizes or places."""

    def value_of(node: Node, operands: list[Value]) -> Value:
        if type(node) is Input or node in stored:
            return parameter(type_of(node.dtype), getattr(node, "slot", -1))
        detail = node.label[:2] if isinstance(node, Work) else None
        return Value(type(node).__name__, type_of(node.dtype), *operands, detail=detail)

    nodes = in_order(outputs, stored.__contains__)
    values = translated(nodes, Translator(read, powers.plainly), value_of)
    return freeze(value for each in outputs if isinstance(value := values[each], Value))


@functools.lru_cache(1024)
def _digest(expression: Expression) -> str:
    """Equal expressions are made again for each new size, and hashing their text is slow."""
    return expression.digest


def _fitted(fitter: Fitter, works: Sequence[Work], groups: Groups | None) -> Pass:
    match works:
        case []:
            return fitter.map()
        case [Spread() as work]:
            return fitter.spread(work)
        case [Window() as window] if groups:
            return fitter.windows(window, groups)
        case [Scan() as scan]:
            return fitter.scan_in_groups(scan, groups) if groups else fitter.scan_along_axis(scan)
    reductions = [each for each in works if isinstance(each, Reduce)]
    if groups:
        return fitter.reduce_in_groups(reductions, groups)
    return fitter.reduce_along_axes(reductions)


def _only_moves(output: Node, stored: Collection[Node]) -> bool:
    node = output
    while building.only_rearranges(node) and node not in stored:
        node = node.operands[-1]
    return storage_of(node) in stored and not building.only_rearranges(node)


def _check_computable(primitive: Primitive) -> None:
    assert isinstance(primitive, Fused)
    expressions = [primitive.load, primitive.store]
    if operator := getattr(primitive, "operator", None):
        expressions.append(operator.combine)
    for dtype in {step.dtype for each in expressions for step in each.steps} - CARRIERS.keys():
        kind = "complex numbers" if "complex" in dtype else "long doubles"
        raise TypeError(
            f"a GPU does not do this arithmetic on {kind}; pass real numbers of up to 64 bits, or "
            "use device='cpu'"
        )


def _check_held(dtype: str) -> None:
    if dtype not in CARRIERS and dtype not in ("complex64", "complex128"):
        raise TypeError(f"a GPU does not hold {dtype}; use device='cpu'")


def can_share_a_pass(first: Node, other: Node, on_cpu: bool) -> bool:
    """Whether they are reductions over the same elements, which may be combined in one order."""
    if not (isinstance(first, Reduce) and isinstance(other, Reduce)):
        return False
    return _way_of(first, on_cpu) == _way_of(other, on_cpu)


def _way_of(work: Reduce, on_cpu: bool) -> tuple[object, ...]:
    operator = work.accumulator(on_cpu).operator
    has_kernels = all(each in CARRIERS for each in operator.fields)
    traits = operator.commutative, operator.in_sequence, has_kernels
    return work.extents, work.axes, work.groups, traits


def accumulator_bytes(works: Sequence[Work], on_cpu: bool) -> int:
    accumulators = (each.accumulator(on_cpu) for each in works if isinstance(each, Accumulate))
    return 8 * sum(len((each.careful or each).operator.fields) for each in accumulators)
