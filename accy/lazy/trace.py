"""One call, while its program is built: its inputs, its numbers, its checks and its device."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import NamedTuple, Protocol, TypeVar
from weakref import ref

import numpy as np

from accy.arguments import exact
from accy.arguments.out import Destination
from accy.arguments.placement import DeviceLike, as_array, choose_device
from accy.arguments.segments import Part, Prepared
from accy.cpu.probe import CPU
from accy.errors import TooLarge
from accy.expressions.translation import Number as NumberValue
from accy.lazy.times import ticks_of
from accy.model.device import Device, Gpu
from accy.model.schedule import Schedule
from accy.program import building
from accy.program.checks import Check, Rule
from accy.program.compiling import Caller, Compiled, compiled
from accy.program.nodes import Input, Label, Node, Number, Work, in_order, is_on_host, storage_of
from accy.program.numbers import bits_of
from accy.program.program import Out, Request
from accy.program.steps import Numbers, download, upload
from accy.runtime.arrays import Array, HostArray, reinterpreted
from accy.runtime.devices import gpu_of
from accy.runtime.launching import Layout
from accy.statistics.statistic import Samples

T = TypeVar("T")


class Holder(Protocol):
    """A lazy array. Once its node is computed, it holds an input instead."""

    _node: Node


class Run(NamedTuple):
    compiled: Compiled
    inputs: Sequence[Array]
    numbers: Numbers
    reason: str = ""  # Why it is run before the call's end, if it is.


# It does again, on other inputs, what a call did to learn a value, and says if that is the same.
Recheck = Callable[[list[Array]], bool]


class Trace:
    # These defaults belong to the class, so that making a trace is quick.
    device: Device = CPU
    is_placed = False
    from_host = True  # Whether the results go back as NumPy arrays.
    argument = "x"  # The one that has placed it.
    schedule: Schedule | None = None
    caller: Caller | None = None  # Only a fused function has one.
    operation = ""  # The innermost one that is being built.
    map_label = Label("map")
    has_main = False  # Whether a pass has been labelled as the main one.
    value_reads = 0  # How often it has needed an array's values.
    rechecks: tuple[Recheck, ...] | None = ()  # For each reading; None, if one has none.
    is_inspected = False  # Whether it is built to be explained or tuned.
    assumes = False  # Whether `peek` gives its `assumed` value, rather than launch a kernel.
    holds_whole_arrays = True  # If not, a pass over all the rows costs less than a gather of some.
    is_transformed = False  # Whether its program may be differentiated or batched.
    drops_stray_ids = False  # Whether it drops them under the default mode too, as JAX does.
    # While a front end's fused function runs, this takes each operation's body and arguments.
    front_end: Callable[..., object] | None = None
    is_over = _is_within_a_step = _is_due_a_release = False
    checks: tuple[Check, ...] = ()
    outs: tuple[Destination, ...] = ()
    computed: tuple[int, ...] = ()  # The slots of the inputs that `compute` has made.
    # Each container of lazy arrays that stands for an argument, and what it held at the start.
    copies: tuple[tuple[Collection[object], Collection[object]], ...] = ()
    # Pairs of a getter and its value. The program holds while each getter still gives that value.
    conditions: tuple[tuple[Callable[[], object], object], ...] = ()

    def __init__(self) -> None:
        self.inputs: list[Array] = []  # A slot that is not in use holds anything.
        self.numbers: list[NumberValue] = []
        self.holders: list[ref[Holder]] = []
        # By their ids. They are held, so that no other object takes the same id.
        self.known: dict[tuple[int, Part], tuple[Prepared, Node | None]] = {}
        self.sources: dict[int, str] = {}  # The argument that each input came from.
        self._free: list[int] = []

    @property
    def on_cpu(self) -> bool:
        return not isinstance(self.device, Gpu)

    @property
    def takes_cpu_shortcuts(self) -> bool:
        """Whether it may use kernels that only the CPU has, which no other program is made from."""
        return self.on_cpu and self.holds_whole_arrays and not self.is_transformed

    def build(self, function: Callable[..., T], /, *args: object, **named: object) -> T:
        token = ACTIVE.set(self)
        try:
            return function(*args, **named)
        finally:
            ACTIVE.reset(token)

    def as_array(self, value: object, argument: str) -> tuple[Array, Gpu | None]:
        return as_array(value, argument)

    def split_off_nulls(self, value: object, argument: str) -> tuple[object, object]:
        """Its values, and any mask of the nulls that are neither NaN nor NaT."""
        return exact.read_with_nulls(value, argument) if exact.has_nulls(value) else (value, None)

    def place(self, gpu: Gpu | None, device: DeviceLike, schedule: object, argument: str) -> None:
        """The call runs where its first array is resident, or else on the device that it names."""
        if schedule is not None and not isinstance(schedule, Schedule):
            raise TypeError(f"schedule must be one of accy.schedules(...), not {schedule!r}")
        self.device, self.from_host = choose_device(device, gpu, argument), gpu is None
        self.is_placed, self.schedule, self.argument = True, schedule, argument

    def input(self, array: Array, argument: str = "") -> Input:
        slot = self._free.pop() if self._free else len(self.inputs)
        self.inputs[slot : slot + 1], self.sources[slot] = [array], argument
        on_host = type(array) is np.ndarray or gpu_of(array) is None
        return building.input_at(slot, array.shape, array.dtype, on_host)

    def part_of(self, prepared: Prepared, part: Part, argument: str) -> Node | None:
        """Each use gets the same node, so as to share passes."""
        if (known := self.known.get(key := (id(prepared), part))) is None:
            array = outside_any_trace(getattr, prepared, part)  # It may sort the ids.
            node = None if array is None else self.input(array, f"{argument}.{part}")
            known = self.known[key] = prepared, node
        return known[1]

    def number(self, number: NumberValue) -> Node:
        self.numbers.append(number)
        kind: type = type(number)
        return building.number_at(len(self.numbers) - 1, kind)

    def label(self, types: str, samples: Samples, *, name: str = "", main: bool = True) -> Label:
        """For a pass of the operation that is being built. In a fused function, none is main."""
        is_main = main and not self.caller
        self.has_main |= is_main
        return Label(name or self.operation, types, samples, is_main)

    def check(self, node: Node, rule: Rule) -> None:
        self.checks += (Check(node, rule, self.operation),)

    def is_on_host(self, node: Node) -> bool:
        """Whether its values are in a NumPy array already."""
        return is_on_host(node)

    def can_peek_freely(self, node: Node) -> bool:
        """Whether reading it leaves no CUDA device idle, and runs nothing of a fused function."""
        is_given = type(storage_of(node)) is Input
        return self.is_on_host(node) or (is_given and self.device.kind == "vulkan")

    def peek(self, node: Node, assumed: object = None) -> HostArray:
        """Values that decide what an operation builds, such as a size. `explain` may assume them.

        One pass over arguments that are on the host runs there.
        """
        if type(storage_of(node)) is Input:
            self._note_reading(None)
            return self.on_host(node)
        device = CPU if self.on_cpu or is_a_summary_of_host_arrays(node) else self.device
        run = self._prepared(Request((node,), device, download=True))
        values = np.asarray(run.compiled.run(run.inputs, run.numbers)[0])
        self._note_reading(partial(_gives_again, run.compiled, run.numbers, values.tobytes()))
        return values

    def measure(
        self, node: Node, function: Callable[[HostArray], int], assumed: object = None
    ) -> int:
        """A function of the values, such as their greatest, for which a recheck is kept."""
        earlier, value = self.rechecks, function(self.peek(node, assumed))
        if type(node) is Input:
            self.rechecks, slot = earlier, node.slot
            self._note_reading(lambda inputs: function(np.asarray(inputs[slot])) == value)
        return value

    def _note_reading(self, recheck: Recheck | None) -> None:
        self.value_reads += 1
        self.rechecks = (
            None if recheck is None or self.rechecks is None else (*self.rechecks, recheck)
        )

    def on_host(self, node: Node) -> HostArray:
        """The values of an input, or of a view of one."""
        array = self._given(ticks_of(node))
        array = download(gpu, array) if (gpu := gpu_of(array)) else array
        return np.asarray(reinterpreted(array, *node.layout))

    def _given(self, node: Node) -> Array:
        base = storage_of(node)
        assert type(base) is Input
        return reinterpreted(self.inputs[base.slot], *node.layout)

    def compute(self, holders: Sequence[Holder], reason: str) -> None:
        """Runs the work that leads to these, and the checks so far. They stay on the device."""
        self.value_reads += 1
        wanted = [each for each in holders if type(storage_of(each._node)) is not Input]
        if not (wanted or (self.checks and self.caller)):
            return
        nodes = tuple(dict.fromkeys(ticks_of(each._node) for each in wanted))
        run = self.prepare(nodes, is_final=False)._replace(reason=reason)
        inputs = dict(zip(nodes, map(self.input, self.run(run)), strict=True))
        slots = [each.slot for each in inputs.values()]
        self.computed += (*slots,)
        self._note_reading(partial(_computes_again, run.compiled, run.numbers, slots))
        for each in wanted:
            if known := inputs.get(ticks_of(each._node)):  # One may be listed twice.
                each._node = building.reinterpret(known, each._node.dtype)

    def cut(self, holders: Sequence[Holder], reason: str) -> None:
        """As `compute`, for a user's function, which then goes on from what is computed.

        So every lazy array that it still holds is computed too, unless that is larger than its
        inputs. A loop that looks at its progress thus never does an earlier turn again. What no
        lazy array needs any more is then released.
        """
        held = self._held()
        inputs = (n.size for n in in_order(each._node for each in held) if type(n) is Input)
        largest = max(inputs, default=0)
        small = [e for e in held if e._node.size <= largest and e._node.operands]
        self.compute([*holders, *small], reason)
        if self._is_within_a_step:
            self._is_due_a_release = True
        else:
            self._release()

    def as_one_step(self, build: Callable[[], T]) -> T:
        """For accy's own code, which may hold bare nodes while it asks for a lazy size's value.

        Those nodes may use any input or number, so none is released until it returns.
        """
        if self._is_within_a_step:
            return build()
        self._is_within_a_step = True
        try:
            built = build()
        finally:
            self._is_within_a_step = False
        if self._is_due_a_release and not isinstance(built, Node):
            self._release()
        return built

    def _held(self) -> list[Holder]:
        return [holder for each in self.holders if (holder := each()) is not None]

    def _release(self) -> None:
        """Frees the inputs and numbers that no lazy array needs, so a loop's turns look alike."""
        held, self._is_due_a_release = self._held(), False
        nodes = in_order([*(each._node for each in held), *(each.node for each in self.checks)])
        used = {each.slot for each in nodes if type(each) is Input}
        self._free = sorted({*range(len(self.inputs))} - used, reverse=True)
        self.inputs = [each if k in used else None for k, each in enumerate(self.inputs)]  # type: ignore[misc]
        self.holders, self.known = [*map(ref, held)], {}
        if not any(type(each) is Number for each in nodes):
            self.numbers = []

    @contextmanager
    def naming_what_is_too_large(self) -> Iterator[None]:
        try:
            yield
        except TooLarge as error:
            raise TooLarge(f"{self.argument} is too large: {error}") from None

    def array_of(self, holder: Holder, reason: str) -> Array:
        """Its values for a user's function, on the host only if the call's arrays are."""
        self.cut([holder], reason)
        return self.on_host(holder._node) if self.from_host else self._given(holder._node)

    def make_resident(self, holder: Holder) -> None:
        """For a host array that two programs read, which would each upload it."""
        if is_on_host(node := holder._node) and not self.on_cpu:
            holder._node = self.input(upload(self.device, True, self.peek(node)))

    def prepare(self, results: tuple[Node, ...], *, is_final: bool) -> Run:
        outs: tuple[Out, ...] = ()
        if is_final and self.outs:
            nodes = [self.input(each.array, "out") for each in self.outs]
            outs = tuple(Out(e.slot, Layout(e.shape, e.dtype), e.on_host) for e in nodes)
        request = Request(
            results,
            self.device,
            is_final and self.from_host,
            self.checks,
            outs,
            self.schedule,
            is_final and not self.has_main,
            self.map_label,
            self.argument,
        )
        self.checks = ()
        return self._prepared(request)

    def run(self, run: Run) -> list[Array]:
        return run.compiled.run(run.inputs, run.numbers)

    def _prepared(self, request: Request) -> Run:
        numbers = Numbers(self.numbers, bits_of(self.numbers))
        may_stream = self.from_host and (not request.outs or all(e.on_host for e in request.outs))
        return Run(compiled(request, numbers, may_stream, self.caller), self.inputs, numbers)


def _gives_again(compiled: Compiled, numbers: Numbers, known: bytes, inputs: list[Array]) -> bool:
    return np.asarray(compiled.run(inputs, numbers)[0]).tobytes() == known


def _computes_again(
    compiled: Compiled, numbers: Numbers, slots: list[int], inputs: list[Array]
) -> bool:
    for slot, array in zip(slots, compiled.run(inputs, numbers), strict=True):
        inputs[slot] = array
    return True


ACTIVE: ContextVar[Trace | None] = ContextVar("trace", default=None)


def active() -> Trace:
    trace = ACTIVE.get()
    assert trace, "an operation's body runs in the trace that its declaration starts"
    return trace


def outside_any_trace(function: Callable[..., T], /, *args: object, **named: object) -> T:
    token = ACTIVE.set(None)
    try:
        return function(*args, **named)
    finally:
        ACTIVE.reset(token)


def is_a_summary_of_host_arrays(node: Node) -> bool:
    nodes = in_order([node])
    is_one_pass = sum(isinstance(each, Work) for each in nodes) <= 1
    return is_one_pass and all(each.on_host for each in nodes if type(each) is Input)
