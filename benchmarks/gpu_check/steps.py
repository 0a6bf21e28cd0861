"""Runs steps within their time budgets. Only a step that is seen to succeed has passed."""

import os
import re
import shlex
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

FAILED, TIMED_OUT, PASSED_SO_FAR, PASSED = "FAILED", "TIMED OUT", "passed so far", "passed"
LEFT_OUT, RUNNING = "left out", "UNFINISHED"
GRACE_SECONDS = 8  # An interrupted pytest has this long to save what it has measured.
_PULSE_SECONDS = 5
_PYTEST_WAS_INTERRUPTED = 2


@dataclass(frozen=True)
class Step:
    name: str
    seconds: float
    commands: list[list[str]]  # They run side by side.
    proof: str = ""  # Each command must print a match for this pattern, and exit with 0.
    fills_its_time: bool = False  # Whether the step is a pytest run that may stop at its deadline.
    obstacle: str | None = None  # Why this machine cannot run it.


@dataclass(frozen=True)
class Outcome:
    name: str
    status: str
    seconds: float
    outputs: list[str]  # Each process's output, worst status first; or a left-out step's obstacle.


def run_all(steps, folder):
    """Yields each step's outcome every few seconds while it runs, and once more when it ends.

    Time that a step does not use goes to the next step.
    """
    deadline = time.monotonic()
    for step in steps:
        deadline += step.seconds
        if step.obstacle:
            yield Outcome(step.name, LEFT_OUT, 0, [step.obstacle])
        else:
            yield from _run(step, deadline, folder)


def _run(step, deadline, folder):
    start = time.monotonic()
    logs = [folder / f"{step.name}-{index}.log" for index in range(len(step.commands))]
    with ExitStack() as stack:
        processes = [_start(*each, stack) for each in zip(step.commands, logs, strict=True)]
        late = processes
        while late and (now := time.monotonic()) < deadline:
            yield Outcome(step.name, RUNNING, now - start, [*map(_output, logs)])
            late = _unfinished(late, min(now + _PULSE_SECONDS, deadline))
        for process in late:
            _signal(process, signal.SIGINT)
        _unfinished(late, time.monotonic() + GRACE_SECONDS)
    verdicts = [
        (_status(step, process.returncode, output, process in late), output)
        for process, output in zip(processes, map(_output, logs), strict=True)
    ]
    verdicts.sort(key=lambda each: (FAILED, TIMED_OUT, PASSED_SO_FAR, PASSED).index(each[0]))
    statuses, outputs = zip(*verdicts, strict=True)
    yield Outcome(step.name, statuses[0], time.monotonic() - start, [*outputs])


def _status(step, code, output, is_late):
    is_proven = re.search(step.proof, output)
    if not is_late:
        return PASSED if code == 0 and is_proven else FAILED
    if re.search(r"^(FAILED|ERROR) ", output, re.MULTILINE):
        return FAILED
    # A process that is stuck in a GPU kernel ignores the interrupt, so it was killed instead.
    has_stopped = code in (0, _PYTEST_WAS_INTERRUPTED)
    return PASSED_SO_FAR if step.fills_its_time and has_stopped and is_proven else TIMED_OUT


def _start(command, log, stack):
    """Starts the command in its own process group, so that its children can be ended with it."""
    with log.open("w") as file:
        print(shlex.join(command), file=file, flush=True)
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, process_group=0
        )
    stack.callback(process.wait)
    stack.callback(_signal, process, signal.SIGKILL)
    return process


def _unfinished(processes, deadline):
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
    return [process for process in processes if process.poll() is None]


def _signal(process, number):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def _output(log):
    """Reads a log without its first line, which holds the command."""
    return log.read_text(errors="replace").partition("\n")[2]
