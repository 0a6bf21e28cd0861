"""JAX, on CUDA or the CPU. It runs apart from its caller, so each time includes a wait for it."""

from functools import partial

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
    ids = jax.device_put(workloads.ids_of(np.asarray(offsets)), x.sharding)
    reduce = partial(jax.ops.segment_sum, num_segments=offsets.size - 1, indices_are_sorted=True)
    return {"jax.ops.segment_sum given ids": _compiled(reduce, x, ids)}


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


def _compiled(function, *arrays):
    compiled = jax.jit(function)
    return lambda: compiled(*arrays).block_until_ready()
