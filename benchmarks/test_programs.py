"""Whole jobs as fused functions, beside the same lines in NumPy, jitted JAX and torch.compile."""

from functools import partial

import numpy as np
import pytest

import accy
from benchmarks import programs
from benchmarks.programs import PROGRAMS, Graph, resident
from benchmarks.selection import Values

GRAPHS = Values([(2**16, 2**20)], smoke=[(2**6, 2**10)])


@pytest.mark.sweep(size=GRAPHS, name=Values([*PROGRAMS], smoke=[*PROGRAMS]))
def test_a_job_on_a_graph(bench, device, size, name):
    program, graph = PROGRAMS[name], Graph(*size)
    arguments = program.arguments(graph)
    fused, given = accy.fuse(program.function), resident(arguments, device)
    passes = accy.explain(fused, *given, device=device).passes
    between = sum(each.stored_bytes for each in passes if each.reason != "a result")
    facts = {"elements": graph.edges, "dtype": "float32", "bytes_between": between}
    ours = partial(fused, *given, device=device)
    bench.compare_program("fused programs", name, program, arguments, ours, **facts)


@pytest.mark.sweep(power=Values([22], smoke=[10]), segments=Values([1000], [100_000]))
def test_three_statistics_by_ids(bench, device, power, segments):
    random = np.random.default_rng(0)
    x, y = random.random((2, 2**power), "float32")
    given = resident(
        [x, y, random.integers(segments, size=x.size, dtype="int32"), segments], device
    )
    calls = {
        "accy": partial(accy.fuse(programs.describe), *given, device=device),
        "accy, undecorated": partial(programs.describe, *given),
    }
    for fused, apart in zip(*(call() for call in calls.values()), strict=True):
        np.testing.assert_allclose(accy.to_numpy(fused), accy.to_numpy(apart), 2e-5)
    row = f"three statistics by {segments:,} ids"
    bench.measure("fused programs", row, calls, elements=x.size, dtype="float32")
