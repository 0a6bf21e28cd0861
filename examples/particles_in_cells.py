"""Bins a million particles into a grid's cells, and finds each cell's mean velocity.

Usage: python examples/particles_in_cells.py [device]
"""

import sys

import numpy as np

import accy

PARTICLES, SIDE = 1_000_000, 64
CELLS = SIDE * SIDE


@accy.fuse
def cells_of(positions):
    row, column = (positions * SIDE).astype(np.int32).T
    return row * SIDE + column


device = sys.argv[1] if len(sys.argv) > 1 else "vulkan"
random = np.random.default_rng(0)
positions = random.normal(0.5, 0.12, (PARTICLES, 2)).clip(0, 0.999)  # The corners stay empty.
velocities = (positions[:, ::-1] * [-1, 1] + random.normal(0, 0.1, (PARTICLES, 2))).astype(
    "float32"
)

# From here the arrays stay on the device. Cell c holds members[offsets[c]:offsets[c + 1]].
by_cell = accy.segments(segment_ids=cells_of(accy.asarray(positions, device)), num_segments=CELLS)
means = accy.segment_mean(accy.asarray(velocities, device), by_cell, fill=0)

members, offsets, means = map(accy.to_numpy, (by_cell.order, by_cell.offsets, means))
cells = (positions * SIDE).astype(np.int32) @ [SIDE, 1]
true_counts = np.bincount(cells, minlength=CELLS)
true_sums = np.stack([np.bincount(cells, part, CELLS) for part in velocities.T], axis=1)
assert (members == np.argsort(cells, kind="stable")).all(), "the particles are in a wrong order"
assert (offsets == [0, *true_counts.cumsum()]).all(), "the offsets are wrong"
assert np.allclose(means, true_sums / true_counts.clip(1)[:, None], 0, 1e-5), "a mean is wrong"
print(
    f"{PARTICLES:,} particles fill {np.count_nonzero(true_counts):,} of {CELLS:,} cells, with up "
    f"to {true_counts.max():,} in one; the results match NumPy's."
)
