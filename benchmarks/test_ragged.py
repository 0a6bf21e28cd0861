"""Recurrences, statistics, sorts of rows, searches and counts: beside the peers, and by shape."""

from functools import partial

import pytest

from benchmarks import cases
from benchmarks.selection import Values, large

BY_SEGMENT = ["segment_softmax", "segment_argmax", "segment_var", "segment_sort"]
WORK = {
    "linear_scan": cases.linear_scan,
    "linear_scan of 64 channels": partial(cases.linear_scan, channels=64),
    "logcumsumexp": cases.logcumsumexp,
    **{name: partial(cases.of_segments, name) for name in BY_SEGMENT},
    "argsort of rows of 1,024": cases.argsort_of_rows,
    "top 50 of rows of 128,000": cases.top_k,
    "searchsorted": cases.searchsorted,
    "unique with its inverse": cases.unique,
    "bincount": cases.bincount,
    "repeat": cases.repeat,
}
# Each takes a number of elements and a distribution.
RAGGED = {**{name: WORK[name] for name in BY_SEGMENT}, "repeat": cases.repeat}
# Each takes a number of elements and the length of a row.
ROWS = {
    "logcumsumexp": lambda n, length: cases.logcumsumexp(n, (-1, length)),
    "argsort": cases.argsort_of_rows,
    "top_k": partial(cases.top_k, k=4),
}


def elements(power, device):
    """lavapipe binds at most 128 MiB, which the widest fields of 2^24 elements would pass."""
    return 2 ** (power - 2 * (device.kind == "vulkan" and power > 20))


@pytest.mark.sweep(power=large, work=Values([*WORK]))
def test_beside_the_peers(bench, device, power, work):
    bench.compare("work", work, WORK[work](elements(power, device)))


@pytest.mark.sweep(power=large, name=Values([*RAGGED, *ROWS]))
def test_no_shape_is_a_cliff(bench, device, power, name):
    n = elements(power, device)
    if name in ROWS:
        shaped = {"rows of 8": ROWS[name](n, 8), "8 rows": ROWS[name](n, n // 8)}
    else:
        shaped = {each: RAGGED[name](n, each) for each in ("length 8", "8 segments", "Zipf")}
    calls = {shape: case.resident(device) for shape, case in shaped.items()}
    for case, call in zip(shaped.values(), calls.values(), strict=True):
        case.check(call)
    first, *_ = calls
    bench.measure(
        "shapes",
        f"{name}, {first}",
        {"accy": calls.pop(first), **calls},
        elements=n,
        dtype="float32",
    )
