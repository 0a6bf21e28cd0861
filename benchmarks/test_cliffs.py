"""Options, layouts and sizes on the CPU, each beside the usual call that moves as many bytes."""

from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import accy
from benchmarks import cases, peers, workloads
from benchmarks.selection import Values, on_the_cpu

SIZE = on_the_cpu([2**24], [2**12])


def square(x):
    return x.reshape(2 ** (x.size.bit_length() // 2), -1)


def half_of_each_row(x):
    return np.tile(x.reshape(-1, 64), 2)[:, :64]


# Each is an operation, and what makes a view of a flat array's elements.
VIEWS = {
    "sum of every other element": (accy.sum, lambda x: x.repeat(2)[::2]),
    "sum of half of each row": (accy.sum, half_of_each_row),
    "the same, along the rows": (partial(accy.sum, axis=1), half_of_each_row),
    "max of windows of 64": (
        partial(accy.max, axis=1),
        lambda x: sliding_window_view(x[: x.size // 64], 64),
    ),
    "sum of a transposed square": (partial(accy.sum, axis=1), lambda x: square(x).T),
    "cumsum of a transposed square": (partial(accy.cumsum, axis=1), lambda x: square(x).T),
}


def variance_by_ids(n):
    case = cases.sum_by_random_ids(n, max(n // 32, 1))
    return cases.Case("segment_var_by_id", case.arrays, case.options, 2e-5)


GROWING = {
    "take": partial(cases.take, features=1),
    "searchsorted": cases.searchsorted,
    "segment_var by ids": variance_by_ids,
}


@pytest.mark.sweep(n=SIZE, name=Values([*VIEWS]))
def test_a_view(bench, device, n, name):
    operation, view_of = VIEWS[name]
    x = view_of(workloads.values(n))
    calls = {
        "accy": partial(operation, x, device=device),
        "accy on a clean copy": partial(operation, np.ascontiguousarray(x), device=device),
    }
    np.testing.assert_array_equal(*(call() for call in calls.values()))
    bench.measure("views", name, calls, elements=x.size, dtype="float32")


@pytest.mark.sweep(n=SIZE)
def test_a_recurrence_from_an_initial_state(bench, device, n):
    case = cases.linear_scan(n)
    calls = {
        "accy": partial(case.resident(device), initial=0),
        "accy without": case.resident(device),
    }
    for call in calls.values():
        case.check(call)
    bench.measure("options", "linear_scan with initial=", calls, elements=n, dtype="float32")


@pytest.mark.sweep(rows=on_the_cpu([82_000], [100]))
def test_a_take_of_tensors(bench, rows):
    torch, case = pytest.importorskip("torch"), cases.take(64 * rows)
    x, indices = map(torch.from_numpy, case.arrays.values())
    calls = {
        "accy": partial(accy.torch.take, x, indices, 0),
        "torch.index_select": partial(x.index_select, 0, indices),
    }
    case.check(calls["accy"])
    bench.measure("options", f"accy.torch.take of {rows:,} rows of 64", calls)


@pytest.mark.sweep(n=on_the_cpu([1_600_000], [640]), name=Values([*GROWING]))
def test_ten_times_the_input(bench, device, n, name):
    """The peers show how much of the growth is the cache's size."""
    calls = {}
    for case, suffix in [(GROWING[name](10 * n), ""), (GROWING[name](n), " on a tenth")]:
        case.check(ours := case.resident(device))
        entered = {"accy": ours, **peers.enter(case, device, bench.chosen_peers).calls}
        calls |= {each + suffix: call for each, call in entered.items()}
    bench.measure(f"ten times the input of {name}", name, calls, elements=10 * n, dtype="float32")
