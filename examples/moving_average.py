"""A recurrence: a moving average of readings that come at uneven times.

python examples/moving_average.py [DEVICE]

Each reading maps the average h to keep * h + gain. `linear_scan` applies those maps in turn, and
works each one out as it reads the readings, so that only the averages are stored.
"""

import math
import sys

import numpy as np

import accy

READINGS = 100_000
HALF_LIFE = 30.0  # In seconds.


@accy.fuse
def moving_average(gaps, readings, half_life):
    keep = np.exp(-math.log(2) / half_life * gaps)
    return accy.linear_scan(keep, (1 - keep) * readings, initial=readings[0])


device = sys.argv[1] if len(sys.argv) > 1 else "auto"
random = np.random.default_rng(0)
gaps = random.exponential(size=READINGS).astype(np.float32)
readings = (20 + np.sin(gaps.cumsum() / 500) + random.normal(size=READINGS)).astype(np.float32)

averages = moving_average(accy.asarray(gaps, device), accy.asarray(readings, device), HALF_LIFE)

expected = [float(readings[0])]
for gap, reading in zip(gaps.tolist(), readings.tolist(), strict=True):
    expected.append(reading + (expected[-1] - reading) * 0.5 ** (gap / HALF_LIFE))
np.testing.assert_allclose(accy.to_numpy(averages), expected[1:], rtol=1e-5)
print(f"{READINGS:,} readings, ending at {expected[-1]:.2f}: the results match a plain loop")
