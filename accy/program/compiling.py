"""Caches the program for each request, and notes which of a fused function's numbers change."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from accy.program.chunks import streaming
from accy.program.executable import Executable
from accy.program.numbers import History, marks_of
from accy.program.program import Program, Request
from accy.program.steps import Numbers, Runner
from accy.runtime.arrays import Array
from accy.runtime.cache import Cache
from accy.tuning.records import RECORDS


class Caller(NamedTuple):
    """A fused function, and what one call has passed to it."""

    owner: Hashable  # Identifies the function, so that no two share a history of their numbers.
    arguments: Sequence[object]


class Compiled:
    """A program that runs at once on its device, or else streams."""

    def __init__(self, program: Program, numbers: Numbers, may_stream: bool) -> None:
        self.program = program
        is_streamed = may_stream and streaming.is_past_limits(program)
        self._executable = None if is_streamed else Executable(program, numbers)
        self._may_copy = may_stream and streaming.may_need_a_large_copy(program)
        always = None if self._may_copy else self._executable
        self.run: Runner = always.run if always else self._run_or_stream

    def executable_for(self, inputs: Sequence[Array]) -> Executable | None:
        """None, if it streams."""
        avoids_a_copy = self._may_copy and streaming.needs_a_copy(self.program, inputs)
        return None if avoids_a_copy else self._executable

    def _run_or_stream(self, inputs: Sequence[Array], numbers: Numbers) -> list[Array]:
        executable = self.executable_for(inputs)
        if executable is None:
            return streaming.Streamed(self.program, inputs, numbers).run()
        return executable.run(inputs, numbers)


_by_numbers, _by_history, _histories = Cache[Compiled](), Cache[Compiled](), Cache[History]()


def compiled(
    request: Request, numbers: Numbers, may_stream: bool, caller: Caller | None = None
) -> Compiled:
    """Without a caller, no number is compiled in."""
    key = request, may_stream, RECORDS.revision, caller and caller.owner
    if caller and (known := _by_numbers.get((key, numbers.bits))):
        return known
    history = caller and _history(request, numbers, caller)
    if (known := _by_history.get((key, history))) is None:
        known = Compiled(Program(request, numbers.values, history), numbers, may_stream)
        _by_history[key, history] = known
    if caller:
        _by_numbers[key, numbers.bits] = known
    return known


def _history(request: Request, numbers: Numbers, caller: Caller) -> History:
    """It is kept for the same steps at any sizes."""
    marks = marks_of([*caller.arguments, *numbers.values])
    key = caller.owner, len(caller.arguments), len(marks), *[e.form for e in request.results]
    known = _histories.get(key)
    history = known.after(marks) if known else History.of_first_call(marks, len(caller.arguments))
    _histories[key] = history
    return history
