"""A summed-area table, which gives the sum of any rectangle of an image from four of its entries.

Usage: python examples/summed_area_table.py [device]
"""

import sys

import numpy as np

import accy

HEIGHT, WIDTH = 1080, 1920

device = sys.argv[1] if len(sys.argv) > 1 else "vulkan"
random = np.random.default_rng(0)
image = random.integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)

# The leading zeros spare rectangles at the edges a special case. 32 bits hold 16 million pixels.
table = accy.asarray(image, device)
for axis in (0, 1):
    table = accy.cumulative_sum(table, axis=axis, dtype=np.uint32, include_initial=True)
table = accy.to_numpy(table)

for _ in range(100):
    (top, bottom), (left, right) = (
        np.sort(random.integers(n + 1, size=2)) for n in (HEIGHT, WIDTH)
    )
    total = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
    assert (total == image[top:bottom, left:right].sum((0, 1))).all(), "a rectangle's sum is wrong"
print(
    f"The mean colour is {(table[-1, -1] / (HEIGHT * WIDTH)).round(1)}; the results match NumPy's."
)
