"""JAX, on CUDA or the CPU. It runs apart from its caller, so each time includes a wait for it."""

from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import workloads

VERSION = jax.__version__
download = np.asarray

jax.config.update("jax_enable_x64", True)


def upload(array, device):
    return jax.device_put(array, jax.devices(device.kind)[device.index])


def cumsum(x, axis):
    dtype = jnp.int64 if x.dtype.kind == "i" else None  # As NumPy's.
    return {"jax.numpy.cumsum": _compiled(partial(jnp.cumsum, axis=axis, dtype=dtype), x)}


def segment_sum(x, offsets):
    return _given_ids(
        "jax.ops.segment_sum", lambda x, _, by: by(jax.ops.segment_sum, x), x, offsets
    )


def segment_sum_by_id(x, segment_ids, num_segments):
    reduce = partial(jax.ops.segment_sum, num_segments=num_segments)
    return {"jax.ops.segment_sum": _compiled(reduce, x, segment_ids)}


def transpose(x):
    return {"jax.numpy.transpose": _compiled(jnp.transpose, x)}


def sort(x):
    return {"jax.numpy.sort": _compiled(jnp.sort, x)}


def argsort(x):
    return {"jax.numpy.argsort": _compiled(jnp.argsort, x)}


def compress(mask, x):
    """The result's size is compiled in, as JAX needs it to be."""
    select = partial(jnp.compress, size=int(np.count_nonzero(np.asarray(mask))))
    return {"jax.numpy.compress given the count": _compiled(select, mask, x)}


def linear_scan(a, b, axis):
    def by_steps(a, b):
        a, b = (jnp.moveaxis(each, axis, 0) for each in (a, b))
        states = jax.lax.scan(lambda h, t: (t[0] * h + t[1],) * 2, jnp.zeros_like(b[0]), (a, b))[1]
        return jnp.moveaxis(states, 0, axis)

    def by_pairs(*fields):
        return jax.lax.associative_scan(_affine, fields, axis=axis)[1]

    return {
        "jax.lax.scan": _compiled(by_steps, a, b),
        "jax.lax.associative_scan": _compiled(by_pairs, a, b),
    }


def logcumsumexp(x, axis):
    return {"jax.lax.cumlogsumexp": _compiled(partial(jax.lax.cumlogsumexp, axis=x.ndim + axis), x)}


def segment_softmax(x, offsets):
    def softmax(x, ids, by):
        powers = jnp.exp(x - by(jax.ops.segment_max, x)[ids])
        return powers / by(jax.ops.segment_sum, powers)[ids]

    return _given_ids("jax.ops softmax", softmax, x, offsets)


def segment_var(x, offsets):
    def variance(x, ids, by):
        total, counts = partial(by, jax.ops.segment_sum), jnp.diff(offsets).astype(x.dtype)
        return total((x - (total(x) / counts)[ids]) ** 2) / counts

    return _given_ids("jax.ops variance", variance, x, offsets)


def segment_argmax(x, offsets):
    def first_row(x, ids, by):
        is_best = x == by(jax.ops.segment_max, x)[ids]
        rows = jnp.arange(x.size, dtype=jnp.int32)
        return by(jax.ops.segment_min, jnp.where(is_best, rows, x.size))

    return _given_ids("jax.ops argmax", first_row, x, offsets)


def take(x, indices, axis):
    return {"jax.numpy.take": _compiled(partial(jnp.take, axis=axis), x, indices)}


def top_k(x, k):
    return {"jax.lax.top_k": _compiled(lambda x: jax.lax.top_k(x, k)[1], x)}


def searchsorted(a, v):
    return {"jax.numpy.searchsorted": _compiled(jnp.searchsorted, a, v)}


def bincount(x):
    count = partial(jnp.bincount, length=int(x.max()) + 1)
    return {"jax.numpy.bincount given the length": _compiled(count, x)}


def repeat(x, repeats):
    spread = partial(jnp.repeat, total_repeat_length=int(repeats.sum()))
    return {"jax.numpy.repeat given the length": _compiled(spread, x, repeats)}


def _affine(earlier, later):
    return earlier[0] * later[0], earlier[1] * later[0] + later[1]


def _given_ids(name, function, x, offsets):
    """The function also takes the ids, and a way to reduce by them."""

    def with_ids(x, ids):
        options = {"num_segments": offsets.size - 1, "indices_are_sorted": True}
        return function(x, ids, lambda reduce, values: reduce(values, ids, **options))

    ids = jax.device_put(workloads.ids_of(np.asarray(offsets)), x.sharding)
    return {f"{name} given ids": _compiled(with_ids, x, ids)}


def _compiled(function, *arrays):
    compiled = jax.jit(function)
    return lambda: compiled(*arrays).block_until_ready()


def program(lines):
    def by(reduce):
        return lambda x, groups: reduce(x, groups.ids, len(groups.offsets) - 1, True)

    def softmax(x, groups):
        powers = jnp.exp(x - operations.segment_max(x, groups)[groups.ids])
        return powers / operations.segment_sum(powers, groups)[groups.ids]

    names = "segment_sum", "segment_min", "segment_max"
    reductions = {name: by(getattr(jax.ops, name)) for name in names}
    operations = SimpleNamespace(**reductions, segment_softmax=softmax)
    jitted = jax.jit(lines.using(jnp, operations))
    return "jax.jit", lambda *arguments: jitted(*arguments).block_until_ready()
