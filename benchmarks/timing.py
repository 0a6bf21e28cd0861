"""Times calls in turns. A shared machine's speed drifts between seconds, but less within a round.

A sampler is a function that returns the seconds of one call.
"""

import time
from dataclasses import dataclass

_FEWEST_SECONDS = 0.003  # A shorter call is repeated within its sample.
_TICK = 0.005  # In this time, the system counts what each running thread has used.


@dataclass(frozen=True)
class Effort:
    fewest_rounds: int
    most_rounds: int
    seconds: float  # For rounds beyond the fewest. A rival that has used half as many sits out.


def sampler(call, device=None):
    """For a call that has run before. By a CUDA device's events, else by the wall clock."""
    clock = _by_events if device and device.kind == "cuda" else _by_wall_clock
    repeats = 1

    def sample():
        nonlocal repeats
        while (seconds := clock(call, repeats)) * repeats < _FEWEST_SECONDS:
            repeats *= 2
        return seconds

    return sample


def take_turns(samplers, effort):
    """Each sampler's times. The first is in every round, and all are in the first two."""
    samples = {name: [] for name in samplers}
    ours, deadline = next(iter(samplers)), time.perf_counter() + effort.seconds
    for rounds in range(1, effort.most_rounds + 1):
        for name, times in samples.items():
            if name == ours or rounds <= 2 or sum(times) <= effort.seconds / 2:
                times.append(samplers[name]())
                if times[-1] > _TICK:
                    _wait_for_other_threads()
        if rounds >= effort.fewest_rounds and time.perf_counter() > deadline:
            break
    return samples


def _wait_for_other_threads():
    """JAX's threads stay busy after a large call returns, and would slow the next contender."""
    for _ in range(100):
        used, end = time.process_time() - time.thread_time(), time.perf_counter() + _TICK
        while time.perf_counter() < end:  # Sleep would leave the next one a cold core.
            pass
        if time.process_time() - time.thread_time() - used < _TICK / 10:
            return


def _by_wall_clock(call, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def _by_events(call, repeats):
    import cupy

    # The default stream is CuPy's, PyTorch's and CUB's alike. JAX's calls wait for their own.
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    stop.record()
    stop.synchronize()  # Work that is already queued must not hide the cost of a launch.
    start.record()
    for _ in range(repeats):
        call()
    stop.record()
    stop.synchronize()
    return cupy.cuda.get_elapsed_time(start, stop) / 1000 / repeats
