"""A scan with an operator of your own: a moving average of readings that come at uneven times.

python examples/moving_average.py [DEVICE]

Each reading maps the average h to keep * h + gain. Two such maps in a row are again such a map, so
the recurrence is a scan of (keep, gain) pairs. The operator does not commute, and need not.
"""

import math
import sys

import numpy as np

import accy

READINGS = 100_000
HALF_LIFE = 30.0  # In seconds.

one_after_another = accy.Operator(
    lambda earlier, later: (earlier[0] * later[0], earlier[1] * later[0] + later[1]),
    identity=(1, 0),
)


@accy.fuse
def as_map(gaps, readings, half_life):
    keep = np.exp(-math.log(2) / half_life * gaps)
    return keep, (1 - keep) * readings


device = sys.argv[1] if len(sys.argv) > 1 else "auto"
random = np.random.default_rng(0)
gaps = random.exponential(size=READINGS).astype(np.float32)
readings = (20 + np.sin(gaps.cumsum() / 500) + random.normal(size=READINGS)).astype(np.float32)

maps = as_map(accy.asarray(gaps, device), accy.asarray(readings, device), HALF_LIFE)
_, averages = accy.scan(one_after_another, maps, initial=(1, readings[0]))

expected = [float(readings[0])]
for gap, reading in zip(gaps.tolist(), readings.tolist(), strict=True):
    expected.append(reading + (expected[-1] - reading) * 0.5 ** (gap / HALF_LIFE))
np.testing.assert_allclose(accy.to_numpy(averages), expected[1:], rtol=1e-5)
print(f"{READINGS:,} readings, ending at {expected[-1]:.2f}: the results match a plain loop")
