"""Runs steps within their time budgets. Only a step that is seen to succeed has passed."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

PASSED, FAILED, TIMED_OUT, MISSING = "passed", "FAILED", "TIMED OUT", "MISSING TOOL"
GRACE_SECONDS = 8  # For an interrupted pytest to save what it has measured.


@dataclass(frozen=True)
class Step:
    name: str
    seconds: float
    commands: list[list[str]]  # They run side by side.
    proof: str = ""  # A pattern that each must print, besides exiting with 0.


@dataclass(frozen=True)
class Outcome:
    name: str
    status: str
    seconds: float
    detail: str = ""


def run_all(steps, log):
    """Yields each step's outcome. The time that a step leaves goes to the next."""
    deadline = time.monotonic()
    for step in steps:
        deadline += step.seconds
        start = time.monotonic()
        status, detail = _run(step, deadline, log)
        yield Outcome(step.name, status, time.monotonic() - start, detail)


def _run(step, deadline, log):
    for program, *_ in step.commands:
        if not shutil.which(program):
            return MISSING, f"{program} is not on PATH"
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in step.commands]
        processes = [_start(*each, stack) for each in zip(step.commands, files, strict=True)]
        late = _unfinished(processes, deadline)
        for process in late:
            _signal(process, signal.SIGINT)
        _unfinished(late, time.monotonic() + GRACE_SECONDS)
        outputs = [_read(file) for file in files]
    verdicts = []
    for command, process, output in zip(step.commands, processes, outputs, strict=True):
        print(f"==== {step.name}: {shlex.join(command)}\n{output}", file=log, flush=True)
        right = process.returncode == 0 and re.search(step.proof, output)
        status = TIMED_OUT if process in late else PASSED if right else FAILED
        verdicts.append((status, output.strip().rpartition("\n")[2][:200] or "no output"))
    status, last_line = min(verdicts, key=lambda each: (FAILED, TIMED_OUT, PASSED).index(each[0]))
    passed = sum(each[0] == PASSED for each in verdicts)
    share = f"{passed} of {len(verdicts)} processes passed; one ends: "
    return status, (share if len(verdicts) > 1 else "") + last_line


def _start(command, output, stack):
    """In a group of its own, so that its children end with it."""
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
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


def _read(file):
    file.seek(0)
    return file.read().decode(errors="replace")
