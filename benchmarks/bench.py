"""What the `bench` fixture gives a benchmark: ways to time calls and to save a table's row."""

import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np

import accy
from accy.cpu.probe import CPU
from benchmarks import peers, timing, yardstick

RESIDENT = "Resident calls"
TRANSFERS = "Calls from host arrays, with their transfers"
FIRST = "First calls, with empty caches"


@dataclass(frozen=True)
class Bench:
    benchmark: Any  # pytest-benchmark's fixture.
    device: accy.Device
    effort: timing.Effort
    chosen_peers: list[str]

    def compare(
        self,
        sweep,
        row,
        case,
        rivals=None,
        *,
        ours=None,
        section=RESIDENT,
        sampler=None,
        table=None,
        **facts,
    ):
        """Checks a case, and times it beside the copy, the peers and any other `rivals`.

        The caller has checked the rivals. `ours` replaces the plain resident call, and `sampler`
        the way that it is timed.
        """
        ours = ours or case.resident(self.device)
        moved = case.check(ours).nbytes + sum(array.nbytes for array in case.arrays.values())
        if section == TRANSFERS:
            home, copy = CPU, {"copy there and back": yardstick.round_trip(self.device, moved)}
        else:
            home, copy = self.device, {"copy": yardstick.copy(self.device, moved)}
        entries = peers.enter(case, home, self.chosen_peers)
        calls = {"accy": ours, **(rivals or {}), **copy, **entries.calls}
        samplers = {name: timing.sampler(call, home) for name, call in calls.items()}
        self.save(
            samplers | ({"accy": sampler} if sampler else {}),
            section,
            table or f"{case.title} by {sweep}",
            row,
            sweep=sweep,
            elements=case.elements,
            dtype=case.data.dtype.name,
            bytes=moved,
            inexact=entries.inexact,
            failures=entries.failures,
            **facts,
        )

    def compare_program(self, table, row, program, arguments, ours, rivals=None, **facts):
        """Checks our call of one of programs.py, and times it beside the peers'."""
        answer = program.answer(*arguments)
        np.testing.assert_allclose(accy.to_numpy(ours()), answer, 2e-5, 2e-5 * abs(answer).max())
        entries = peers.enter_program(program, arguments, answer, self.device, self.chosen_peers)
        calls = {"accy": ours, **(rivals or {}), **entries.calls}
        self.measure(table, row, calls, inexact=entries.inexact, failures=entries.failures, **facts)

    def measure(self, table, row, calls, section=RESIDENT, **facts):
        """Times any calls, which the caller has checked. The first is ours."""
        samplers = {name: timing.sampler(call, self.device) for name, call in calls.items()}
        self.save(samplers, section, table, row, **facts)

    def save(self, samplers, section, table, row, **facts):
        """Takes samples in turns, and saves their row. The first sampler is ours."""
        samples = timing.take_turns(samplers, self.effort)
        (_, ours), *others = samples.items()
        # pytest-benchmark knows neither turns nor events, so it is handed our call's samples.
        self.benchmark.pedantic(lambda: None)
        if self.benchmark.enabled:
            self.benchmark.stats.stats.data[:] = ours
            self.benchmark.stats.group = f"{self.device}: {table}"
        self.benchmark.extra_info.update(
            device=str(self.device),
            section=section,
            table=table,
            row=str(row),
            seconds={name: statistics.median(times) for name, times in samples.items()},
            rounds={name: len(times) for name, times in samples.items()},
            ratios={
                name: statistics.median(a / b for a, b in zip(ours, times, strict=False))
                for name, times in others
            },
            **facts,
        )
