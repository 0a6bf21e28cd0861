"""The CPU's targets for tables, cubes and lists, with their memory and their growth."""

import tracemalloc

import pytest

from benchmarks.report.targets import TABLE
from benchmarks.selection import Values, on_the_cpu
from benchmarks.tables import JOBS
from benchmarks.test_targets import on_one_thread


def held_bytes(call):
    """The most that NumPy has allocated at once, which includes accy's scratch, less the result."""
    tracemalloc.start()
    results = call()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak - sum(each.nbytes for each in results)


@pytest.mark.sweep(rows=on_the_cpu([5_000_000], [10_000]), name=Values([*JOBS]))
def test_a_job(bench, rows, name):
    make, goal = JOBS[name]
    job, tenth = make(rows), make(rows // 10)
    job.check()
    tenth.ours()
    calls = {"accy": job.ours, **job.rivals, **on_one_thread(job.ours)}
    bench.measure(
        TABLE,
        name,
        calls | {"accy on a tenth": tenth.ours},
        goals=[(goal, [*job.rivals])],
        peak_bytes={"accy": held_bytes(job.ours)},
        bytes=job.input_bytes,
    )
