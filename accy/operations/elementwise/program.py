"""Runs a recording as maps: one for each shape among its results."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from accy.arguments.broadcasting import Shape, broadcast_shape
from accy.arguments.call import Call
from accy.arguments.dtypes import Dtype
from accy.arguments.greatest import greatest
from accy.arguments.out import Out
from accy.arguments.results import Array, as_numpy_gives_it
from accy.expressions import powers
from accy.expressions.tracing import Value, freeze
from accy.expressions.translation import Number, Recording, translate
from accy.operations.elementwise.numbers import History, Passing, Room, marks_of
from accy.operations.framework.mapping import Mapping, apply
from accy.primitives.primitive import HostArrays, Sizes
from accy.runtime.execution import decide

_MOST_STEPS = 12_000
_KEPT = 1024
_KEPT_FORMS = 16

Arguments = Sequence[Any]  # Arrays as `Call` has accepted them, and the rest as they were given.


class Program:
    """One function's recording, and what its calls have shown of its numbers."""

    def __init__(self, name: str, recording: Recording) -> None:
        self.name, self.recording = name, recording
        self._history: History | None = None
        self._forms: dict[tuple[History, Room, frozenset[int]], _Form] = {}
        entries, results = recording
        sources: list[frozenset[int]] = []  # The array arguments that each entry follows from.
        self._exponents: dict[int, frozenset[int]] = {}
        for place, entry in enumerate(entries):
            if not isinstance(entry, tuple):
                sources.append(frozenset([place]))
                continue
            places = [each for each in entry if isinstance(each, int)]
            sources.append(frozenset().union(*(sources[each] for each in places)))
            if entry[0] in powers.FUNCTIONS and isinstance(entry[-1], int):
                self._exponents[entry[-1]] = sources[entry[-1]]
        self.uses = [sorted(sources[place]) for place in results]

    def run(
        self, call: Call, arguments: Arguments, numbers: Sequence[Number], out: Out | None = None
    ) -> tuple[Array, ...]:
        # As in NumPy, a result has the shape of the arguments that it uses.
        by_shape: dict[Shape, list[int]] = {}
        for position, sources in enumerate(self.uses):
            shape = _shape_of(arguments, sources)
            by_shape.setdefault(_shape_in(out, shape) if out else shape, []).append(position)
        form = self._form(arguments, numbers, Room.of([*by_shape], call.on_cpu))
        scalars, table = form.passing.lay_out(numbers)
        for check in form.checks:
            check.run(call, arguments, scalars, table)
        results: dict[int, Array] = {}
        for shape, positions in by_shape.items():
            mapping, used = form.mapping(tuple(positions), out.array.dtype if out else None)
            given = _only(arguments, used)
            made = apply(call, mapping, given, shape, scalars, out, table)
            results.update(zip(positions, made, strict=True))
        return tuple([as_numpy_gives_it(results[position]) for position in range(len(results))])

    def _form(self, arguments: Arguments, numbers: Sequence[Number], room: Room) -> "_Form":
        marks, known = marks_of([*arguments, *numbers]), self._history
        history = known.after(marks) if known else History.of_first_call(marks, len(arguments))
        key = history, room, self._singles(arguments)
        if (form := self._forms.get(key)) is None:
            form = _Form(self, numbers, *key)
            if not known:  # A number that changes later must not take a function past the limit.
                freeze(form.for_tuning).check_steps(
                    _MOST_STEPS, "the function", "split it into several, and call those in turn"
                )
            if history is not known or len(self._forms) >= _KEPT_FORMS:
                self._forms.clear()
            self._history, self._forms[key] = history, form
        return form

    def _singles(self, arguments: Arguments) -> frozenset[int]:
        """The places of the exponents that NumPy treats as one number, and so takes shortcuts for.

        Those have no axes, or one element that is broadcast.
        """
        if not self._exponents:
            return frozenset()
        entries = self.recording[0]
        is_broadcast = any(entries[k] and each.size > 1 for k, each in enumerate(arguments))
        return frozenset(
            place
            for place, used in self._exponents.items()
            if all(arguments[k].size == 1 and (is_broadcast or not arguments[k].ndim) for k in used)
        )


@functools.lru_cache(_KEPT)
def program_of(name: str, owner: object, recording: Recording) -> Program:
    """Each owner has its own, or two functions that differ in a literal would seem to be one."""
    return Program(name, recording)


class _Form:
    """A program's values, with some of its numbers compiled in."""

    def __init__(
        self,
        program: Program,
        numbers: Sequence[Number],
        history: History,
        room: Room,
        singles: frozenset[int],
    ) -> None:
        recording, self._name, self._uses = program.recording, program.name, program.uses
        shared = Passing(history, numbers, shares=True)
        plain = translate(recording, shared.read_for_tuning, powers.plainly)
        self.for_tuning = [plain[place] for place in recording[1]]
        # The first way whose numbers fit in the kernel's scalars is taken.
        for passing, most in (
            (Passing(history, numbers, shares=False), room.apart),
            (Passing(history, numbers, shares=True), room.shared),
            (Passing(history, numbers, shares=False, in_table=True), np.inf),
        ):
            self.passing, self.checks = passing, list[_ExponentCheck]()
            values = translate(recording, passing.read, self._power, singles)
            if passing.words <= most:
                break
        self._results = [values[place] for place in recording[1]]
        self._mappings: dict[object, tuple[Mapping, frozenset[int]]] = {}

    def mapping(
        self, positions: tuple[int, ...], out: Dtype | None
    ) -> tuple[Mapping, frozenset[int]]:
        """For some of the results, with the arguments that those use."""
        if known := self._mappings.get((positions, out)):
            return known
        values = [self._results[position] for position in positions]
        if out is not None and not np.can_cast(values[0].dtype, out, "same_kind"):
            raise TypeError(
                f"the result is {values[0].dtype}, which cannot be written to {out} in place; "
                "write x = x + y, or convert with astype"
            )
        dtypes = tuple(value.dtype for value in values) if out is None else (out,)
        digest = freeze(self.for_tuning[position] for position in positions).digest
        used = frozenset(k for position in positions for k in self._uses[position])
        mapping = Mapping(self._name, freeze(values), dtypes, digest=digest)
        return self._mappings.setdefault((positions, out), (mapping, used))

    def _power(self, power: powers.Power) -> Value:
        if powers.may_be_negative(power.exponent) and _arrays_in(power.exponent):
            self.checks.append(_ExponentCheck(power))
        return powers.as_numpy(power)


class _ExponentCheck:
    """A kernel cannot raise, so a pass of its own looks for a negative power of an integer."""

    def __init__(self, power: powers.Power) -> None:
        self._mapping = Mapping("negative", freeze([power.exponent < 0]), (np.dtype(bool),))
        self._used, self._in_base = _arrays_in(power.exponent), _arrays_in(power.base)

    def run(self, call: Call, arguments: Arguments, scalars: Sizes, table: HostArrays) -> None:
        def finds_one() -> bool:
            given, shape = _only(arguments, self._used), _shape_of(arguments, self._used)
            (marks,) = apply(call.part(), self._mapping, given, shape, scalars, arrays=table)
            return bool(greatest(marks, call.device))

        is_empty = 0 in _shape_of(arguments, self._used | self._in_base)
        if not is_empty and decide(finds_one, assumed=False):
            raise ValueError("Integers to negative integer powers are not allowed.")


def _arrays_in(value: Value) -> frozenset[int]:
    return frozenset(freeze([value]).details("parameter"))


def _only(arguments: Arguments, used: frozenset[int]) -> Arguments:
    return [each if k in used else None for k, each in enumerate(arguments)]


def _shape_of(arguments: Arguments, used: Iterable[int]) -> Shape:
    return broadcast_shape({f"argument {k}": arguments[k].shape for k in used})


def _shape_in(out: Out, shape: Shape) -> Shape:
    whole: Shape = out.array.shape
    if broadcast_shape({"the result": shape, "out": whole}) != whole:
        raise ValueError(f"out must have the result's shape, {shape}, not {whole}")
    return whole
