"""Solves a sparse system in float64 by conjugate gradients, with every vector on the device.

python examples/conjugate_gradients.py [DEVICE]

The matrix is Poisson's equation on a square grid. An iteration is one fused function, and the only
number that comes back while it iterates is the residual's norm, once in a while.
"""

import sys

import numpy as np

import accy

SIDE = 64
TOLERANCE = 1e-10  # Of the residual's norm, relative to the right-hand side's.
CHECK_EVERY = 25
MOST_CHECKS = 100


def poisson_matrix(side):
    """As the `indptr`, `indices` and `data` of SciPy's CSR."""
    row, column = np.divmod(np.arange(side * side)[:, None], side)
    row, column = row + np.array([-1, 0, 0, 0, 1]), column + np.array([0, -1, 0, 1, 0])
    inside = (row >= 0) & (row < side) & (column >= 0) & (column < side)
    data = np.broadcast_to([-1.0, -1.0, 4.0, -1.0, -1.0], inside.shape)[inside]
    return np.append(0, inside.sum(axis=1).cumsum()), (row * side + column)[inside], data


def ratio(a, b):
    """Once the residual is exactly zero, further steps must change nothing."""
    return np.where(b == 0, 0, a / b)


@accy.fuse
def iterate(rows, indices, data, x, residual, direction, squared):
    # This is direction[indices] with no check of the indices, for which a GPU would have to wait.
    image = accy.segment_sum(data * accy.take(direction, indices, mode="clip"), rows)
    alpha = ratio(squared, (direction * image).sum())
    x, residual = x + alpha * direction, residual - alpha * image
    previous, squared = squared, (residual * residual).sum()
    return x, residual, residual + ratio(squared, previous) * direction, squared


def solve(matrix, b):
    """Returns x and the number of iterations. Dot products stay on the device, as 0-d arrays."""
    x, residual, direction = accy.zeros(b.shape, device=DEVICE), b, b
    squared = accy.vecdot(b, b)
    enough = TOLERANCE**2 * accy.to_numpy(squared)
    for checks in range(1, MOST_CHECKS + 1):
        for _ in range(CHECK_EVERY):
            x, residual, direction, squared = iterate(*matrix, x, residual, direction, squared)
        if accy.to_numpy(squared) <= enough:
            return x, checks * CHECK_EVERY
    sys.exit("conjugate_gradients: it did not converge")


DEVICE = sys.argv[1] if len(sys.argv) > 1 else "auto"
indptr, indices, data = poisson_matrix(SIDE)
truth = np.random.default_rng(0).normal(size=SIDE * SIDE)
b = np.add.reduceat(truth[indices] * data, indptr[:-1])

matrix = accy.segments(indptr), accy.asarray(indices, DEVICE), accy.asarray(data, DEVICE)
solution, iterations = solve(matrix, accy.asarray(b, DEVICE))
np.testing.assert_allclose(accy.to_numpy(solution), truth, rtol=0, atol=1e-7)
print(f"{truth.size:,} unknowns in {iterations} iterations: the results match the true solution")
