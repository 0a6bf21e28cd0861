"""Segments as a pytree, and between JAX and the rest of accy."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import accy
import accy.jax as aj
from tests.jax.cases import BY_IDS, IDS, OFFSETS, arrays, assert_close, reduced, within


def attributes(groups):
    return [getattr(groups, name) for name in ("offsets", "counts", "order", "ids")]


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit], ids=["eager", "jit"])
def test_attributes(transform):
    make = transform(lambda ids: aj.segments(segment_ids=ids, num_segments=4))
    read = transform(aj.fuse(attributes))
    shuffled, rising = (read(make(np.array(ids))) for ids in ([2, 9, 0, 2], [0, 2, 2, 9]))
    both = [[0, 1, 1, 3, 3], [1, 0, 2, 0]]
    assert [each.tolist() for each in shuffled] == [*both, [2, 0, 3, 1], [2, -1, 0, 2]]
    assert [each.tolist() for each in rising] == [*both, [0, 1, 2, 3], [0, 2, 2, -1]]


def test_they_are_made_under_jit_and_serve_reductions_and_scans(x64):
    def ours(x, ids, offsets):
        by_ids, by_offsets = aj.segments(segment_ids=ids, num_segments=3), aj.segments(offsets)
        return (
            aj.segment_sum(x[:, 0], by_ids),
            aj.segment_max(x, by_ids),
            aj.segment_cumsum(x, by_offsets),
        )

    def plain(x, *_):
        return reduced(jnp.sum, x[:, 0]), reduced(jnp.max, x), within(lambda own: own.cumsum(0), x)

    given = arrays(0)[0], IDS, OFFSETS
    assert_close(*(jax.jit(jax.jacrev(each))(*given) for each in (ours, plain)))


def test_each_example_may_have_its_own():
    groups = jax.vmap(lambda ids: aj.segments(segment_ids=ids, num_segments=2))
    batch = groups(np.array([[1, 0, 1], [0, 0, 5]]))
    sums = jax.vmap(aj.segment_cumsum, (None, 0))(np.array([1, 2, 4]), batch)
    assert sums.tolist() == [[1, 2, 5], [1, 3, 0]]


def test_they_may_be_made_inside_a_fused_function():
    @jax.jit
    @aj.fuse
    def centred(x, ids):
        groups = aj.segments(segment_ids=ids % 2, num_segments=2)
        return x - (accy.segment_sum(x, groups) / groups.counts)[groups.ids], groups

    y, groups = centred(np.float32([1, 5, 3]), np.array([0, 1, 2]))
    assert (y.tolist(), len(groups)) == ([-1, 0, 1], 2)


def test_front_ends_take_each_others():
    x, plain, own = np.arange(7), accy.segments(**BY_IDS, mode="drop"), aj.segments(**BY_IDS)
    results = [
        accy.segment_sum(x, own),
        jax.jit(lambda x: aj.segment_sum(x, plain))(x),
        jax.jit(aj.segment_sum)(x, aj.segments(plain)),
        aj.segment_sum(x, pickle.loads(pickle.dumps(own)).to(jax.devices()[0])),
    ]
    assert [each.tolist() for each in results] == [[5, 9, 5]] * 4


@pytest.mark.parametrize("keys", [[7, 3, 7], ["rye", "oat", "rye"], [2**40 + 1, 2**40, 2**40 + 1]])
def test_keys_pass_through_jit_unchanged(keys):
    sums, groups = jax.jit(lambda x, groups: (aj.segment_sum(x, groups), groups))(
        np.array([1, 2, 4]), aj.segments(keys=np.array(keys))
    )
    assert (sums.tolist(), groups.keys.tolist()) == ([2, 5], sorted({*keys}))


def test_traced_keys_are_refused():
    with pytest.raises(TypeError, match=r"accy\.jax\.segments: keys is traced"):
        jax.jit(lambda keys: aj.segments(keys=keys))(IDS)
