"""Weights that make a parallel sum fall if anything can, and the check that it has not."""

from itertools import pairwise

import numpy as np

import accy

WALKS = [{}, {"exclusive": True}, {"reverse": True}, {"exclusive": True, "reverse": True}]


def weights(shape, dtype, axis=0, seed=0):
    """Stretches of every length along the axis are zero, or too small to count, or half zero."""
    random, shape = np.random.default_rng(seed), np.atleast_1d(shape)
    length, ulp = shape[axis], np.finfo(dtype).eps
    scales = np.ones(length)
    for longest in (8, 64, 1024, 2**14, 2**17):
        runs = random.integers(1, longest, 2 * length // longest * 2 + 8)
        choices = [1, 0, ulp, ulp * length / 16]
        scales *= np.resize(
            random.choice(choices, runs.size, p=[0.7, 0.1, 0.1, 0.1]).repeat(runs), length
        )
    scales[: length // 16] = 1  # So that there is something to round.
    x = random.random(shape) * (random.random(shape) < 0.5)
    return np.moveaxis(np.moveaxis(x, axis, -1) * scales, -1, axis).astype(dtype)


def assert_never_falls(sums, x, axis=0, offsets=None, exclusive=False, reverse=False, note=""):
    """And that a zero leaves a sum as it was, and that the sums are right."""
    sums, x = (np.moveaxis(each, axis, 0) for each in (accy.to_numpy(sums), x))
    for begin, end in pairwise([0, len(x)] if offsets is None else offsets):
        y, terms = (each[begin:end][:: -1 if reverse else 1] for each in (sums, x))
        terms = np.concatenate([0 * terms[:1], terms[:-1]]) if exclusive else terms
        steps = np.diff(y, axis=0)
        assert not (steps < 0).any(), f"{(steps < 0).sum()} falls {note}"
        assert not steps[terms[1:] == 0].any(), f"rises at a zero {note}"
        exact, error = terms.cumsum(0, np.longdouble), 1e-13 if x.itemsize == 8 else 1e-5
        assert (abs(y - exact) <= error * exact).all(), f"inaccurate {note}"
