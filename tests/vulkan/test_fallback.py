"""The one-pass scan gives the same bits whichever groups make progress."""

import numpy as np

import accy
from tests.support import assert_cumsum, sample

SCHEDULE = accy.Schedule("decoupled_fallback", 128, 16)
TILE = 128 * 16

NO_AGGREGATES = ("if (THREAD == 0u) publish(tile, AGGREGATE, aggregate);", "")
FEW_CARRIES = (
    "if (THREAD == 0u) {\n        publish(tile, RUNS",
    "if (THREAD == 0u && tile % 71u == 70u) {\npublish(tile, RUNS",
)


def scan(x):
    return accy.cumsum(x, device="vulkan", schedule=SCHEDULE)


def test_the_fallback_forced(plant_fault):
    x = sample(600 * TILE + 5, "float32")
    x[550 * TILE :: TILE] = np.resize([np.nan, -np.nan], 51)  # Which survives is part of the bits.
    expected = scan(x)
    assert_cumsum(expected, x)
    # Every look-back is long, and no owner publishes the aggregates that it needs.
    for fault in (FEW_CARRIES, NO_AGGREGATES):
        plant_fault("decoupled_fallback", *fault)
    assert scan(x).tobytes() == expected.tobytes()
    plant_fault("decoupled_fallback", "earlier = worked_out;", "earlier = identity();")
    assert scan(x).tobytes() != expected.tobytes()  # So it really was forced.


def test_accuracy_over_many_tiles():
    x = np.full(2**24, 0.1, "float32")
    assert_cumsum(scan(x), x)
