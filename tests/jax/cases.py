"""A call of each function, and the same in plain JAX. Each takes x and w, of shape [7, 2]."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import accy
import accy.jax as aj

OFFSETS = np.array([0, 3, 5, 7])
IDS = np.array([2, 0, -1, 1, 0, 2, 1])  # One row is in no segment.
INDICES = np.array([6, 0, 3, 3, 1, 5, 2])
BY_IDS = {"segment_ids": IDS, "num_segments": 3}
RUNNING = accy.Operator(lambda a, b: a + b + a * b, 0)  # It multiplies the elements plus one.


def arrays(seed, *batch):
    return [*np.random.default_rng(seed).uniform(0.5, 1.5, (2, *batch, 7, 2))]


def assert_close(actual, expected, tolerance=1e-10):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for own, right in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert isinstance(own, jax.Array)
        assert own.shape == np.shape(right)
        np.testing.assert_allclose(own, right, rtol=tolerance, atol=tolerance)


def reduced(function, x):
    return jnp.stack([function(x[k == IDS], axis=0) for k in range(3)])


def within(function, x):
    return jnp.concatenate([function(x[start:end]) for start, end in pairwise(OFFSETS)])


def recurrence(a, b):
    return jax.lax.scan(lambda h, row: (row[0] * h + row[1],) * 2, jnp.zeros_like(b[0]), (a, b))[1]


def row_of(choose, x):
    return jnp.stack(
        [jnp.array(np.flatnonzero(k == IDS))[choose(x[k == IDS], 0)] for k in range(3)]
    )


def _reduction(name, function):
    return (
        lambda x, w: getattr(aj, name)(x, **BY_IDS, indices=INDICES, weights=w),
        lambda x, w: reduced(function, x[INDICES] * w),
    )


def _of_rows(name, function, **options):
    return (
        lambda x, w: getattr(aj, name)(x, **BY_IDS, **options),
        lambda x, w: reduced(function, x),
    )


def _along(name, function):
    return lambda x, w: getattr(aj, name)(x, axis=0), lambda x, w: function(x, axis=0)


def _within(name, function):
    return (
        lambda x, w: getattr(aj, name)(x, OFFSETS),
        lambda x, w: within(partial(function, axis=0), x),
    )


CASES = {
    **{
        f"segment_{name}": _reduction(f"segment_{name}", getattr(jnp, name))
        for name in ("sum", "prod", "mean", "min", "max", "var", "std")
    },
    "segment_logsumexp": _reduction("segment_logsumexp", jax.nn.logsumexp),
    "segment_first": _of_rows("segment_first", lambda x, axis: x[0]),
    "segment_last": _of_rows("segment_last", lambda x, axis: x[-1]),
    "segment_count": _of_rows("segment_count", jnp.count_nonzero),
    "segment_median": _of_rows("segment_median", jnp.median),
    "segment_quantile": _of_rows("segment_quantile", partial(jnp.quantile, q=0.3), q=0.3),
    "segment_argmax": (
        lambda x, w: aj.segment_argmax(x, **BY_IDS),
        lambda x, w: row_of(jnp.argmax, x),
    ),
    "segment_argmin": (
        lambda x, w: aj.segment_argmin(x, **BY_IDS),
        lambda x, w: row_of(jnp.argmin, x),
    ),
    "segment_top_k": (
        lambda x, w: aj.segment_top_k(x[:, 0], k=1, **BY_IDS),
        lambda x, w: (reduced(jnp.max, x[:, :1]), row_of(jnp.argmax, x[:, :1])),
    ),
    "segment_reduce": (
        lambda x, w: aj.segment_reduce(RUNNING, x, **BY_IDS),
        lambda x, w: reduced(jnp.prod, x + 1) - 1,
    ),
    **{
        name: _along(name, getattr(jnp, name))
        for name in ("cumsum", "cumprod", "cumulative_sum", "cumulative_prod", "sort", "argsort")
    },
    "cummax": _along("cummax", jnp.maximum.accumulate),
    "cummin": _along("cummin", jnp.minimum.accumulate),
    "logcumsumexp": _along("logcumsumexp", lambda x, axis: jnp.log(jnp.exp(x).cumsum(axis))),
    "scan": (
        lambda x, w: aj.scan(RUNNING, x, 0, initial=w[0]),
        lambda x, w: (w[0] + 1) * (x + 1).cumprod(0) - 1,
    ),
    "linear_scan": (partial(aj.linear_scan, axis=0), recurrence),
    "segment_cumsum": _within("segment_cumsum", jnp.cumsum),
    "segment_softmax": _within("segment_softmax", jax.nn.softmax),
    "segment_sort": _within("segment_sort", jnp.sort),
    "segment_argsort": (
        lambda x, w: aj.segment_argsort(x, OFFSETS),
        lambda x, w: within(partial(jnp.argsort, axis=0), x) + np.c_[[0, 0, 0, 3, 3, 5, 5]],
    ),
    "segment_scan": (
        lambda x, w: aj.segment_scan(RUNNING, x, OFFSETS),
        lambda x, w: within(lambda own: (own + 1).cumprod(0) - 1, x),
    ),
    "segment_shift": (
        lambda x, w: aj.segment_shift(x, OFFSETS, fill=w[0, 0]),
        lambda x, w: within(lambda own: jnp.roll(own, 1, 0).at[0].set(w[0, 0]), x),
    ),
    "rolling": (
        lambda x, w: aj.rolling("mean", x, 3),
        lambda x, w: jnp.stack([x[max(k - 2, 0) : k + 1].mean(0) for k in range(7)]),
    ),
    "take": (lambda x, w: aj.take(x, INDICES, 0), lambda x, w: x[INDICES]),
    "repeat": (
        lambda x, w: aj.repeat(x, INDICES % 3, 0),
        lambda x, w: jnp.repeat(x, INDICES % 3, 0),
    ),
    "top_k": (
        lambda x, w: aj.top_k(x[:, 0], 2),
        lambda x, w: tuple(jax.lax.top_k(x[:, 0], 2)),
    ),
}


def quick(*names):
    """Every case, of which the quick form takes only these."""
    return [pytest.param(each, marks=() if each in names else pytest.mark.full) for each in CASES]
