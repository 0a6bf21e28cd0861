"""accy.dask beside Dask's own functions, on the same chunks; and streaming at two sizes."""

from functools import partial

import numpy as np
import pytest

import accy
from benchmarks import workloads
from benchmarks.selection import Values

CHUNKS, BINS = 16, 1000


def on_the_cpu(device):
    return Values([26], smoke=[10]) if device.kind == "cpu" else Values([], smoke=[])


def persisted(array):
    return pytest.importorskip("dask.array").from_array(array, array.size // CHUNKS).persist()


@pytest.mark.sweep(power=on_the_cpu)
def test_dask_cumsum(bench, device, power):
    """The result stays in chunks, as it would on a cluster."""
    host = workloads.values(2**power)
    x = persisted(host)
    calls = {
        "accy": lambda: accy.dask.cumsum(x).persist(),
        "dask.array.cumsum": lambda: x.cumsum(0).persist(),
        "dask.array.cumsum, blelloch": lambda: x.cumsum(0, method="blelloch").persist(),
    }
    np.testing.assert_allclose(calls["accy"]()[::997], host.cumsum(dtype=float)[::997], rtol=1e-6)
    bench.measure(f"Dask, in {CHUNKS} chunks", "cumsum", calls, elements=x.size, dtype="float32")


@pytest.mark.sweep(power=on_the_cpu, weighted=Values([False, True]))
def test_dask_bincount(bench, device, power, weighted):
    ids = persisted(np.random.default_rng(0).integers(BINS, size=2**power, dtype="int32"))
    weights = persisted(workloads.values(2**power)) if weighted else None
    theirs = pytest.importorskip("dask.array").bincount
    calls = {
        "accy": lambda: accy.dask.bincount(ids, weights, BINS).compute(),
        "dask.array.bincount": lambda: theirs(ids, weights, BINS).compute(),
    }
    np.testing.assert_allclose(*(call() for call in calls.values()))
    row = "bincount" + ", weighted" * weighted
    bench.measure(f"Dask, in {CHUNKS} chunks", row, calls, elements=ids.size, dtype="int32")


@pytest.mark.sweep(power=Values([], [26], smoke=[]))
def test_streaming(bench, device, power):
    """In place, which the CPU streams too. A CUDA device has room to take these whole."""
    large = np.zeros(10 * (2**power + 1), "int32")
    sizes = {"accy": large, "a tenth of the data": large[: 2**power + 1]}
    calls = {
        name: partial(accy.cumsum, x, dtype="int32", out=x, device=device)
        for name, x in sizes.items()
    }
    large[0] = 1
    assert calls["accy"]()[-1] == 1
    bench.measure("streaming", "cumsum in place", calls, elements=large.size, dtype="int32")
