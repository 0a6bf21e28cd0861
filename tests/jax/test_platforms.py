"""CUDA, by its emulated kernels on XLA's CPU buffers; and what is refused elsewhere."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest

import accy.jax as aj
from accy.jax import bridge, platforms, primitive
from tests.emulator import cupy
from tests.jax.cases import CASES, arrays, assert_close, quick

STREAM = 0x5EED


class AsOnCuda:
    """One of XLA's CPU buffers, as the emulator takes a CUDA one."""

    def __init__(self, buffer):
        self._host = np.asarray(buffer)

    def __dlpack_device__(self):
        return 2, 1

    def __dlpack__(self, stream):
        assert stream == STREAM
        return cupy.ndarray(self._host, (), 1)


@pytest.fixture
def as_cuda(emulator, monkeypatch):
    def callback(graph, context, *buffers):
        on_cuda = ([*map(AsOnCuda, each)] for each in buffers)
        bridge.on_cuda(graph, SimpleNamespace(stream=STREAM), *on_cuda)

    monkeypatch.setitem(bridge.CALLBACKS, "cuda", callback)
    monkeypatch.setattr(platforms, "platform_of", lambda device: "cuda")
    monkeypatch.setattr(primitive, "check_runs_on", lambda *_: None)


@pytest.mark.parametrize("name", quick("top_k"))
def test_cuda_kernels_run_on_xlas_device_and_stream(name, as_cuda):
    def transformed(function, dtype):
        def loss(x, w):
            return (1.0 * jax.tree.leaves(y := function(x, w))[0] ** 2).sum(), y

        return jax.jit(jax.grad(loss, has_aux=True))(*(each.astype(dtype) for each in arrays(0)))

    cupy.events.clear()
    ours = transformed(CASES[name][0], np.float32)
    with jax.enable_x64():
        assert_close(ours, transformed(CASES[name][1], np.float64), 1e-5)
    assert {event[1:] for event in cupy.events if event[0] == "launch"} == {(1, STREAM)}


def test_a_platform_that_would_copy_through_the_host_is_refused(monkeypatch):
    x = np.ones(3, np.float32)
    with pytest.raises(NotImplementedError, match="is to run on tpu"):
        jax.jit(aj.cumsum).trace(x).lower(lowering_platforms=("tpu",))
    monkeypatch.setattr(platforms, "platform_of", lambda device: "tpu")
    with pytest.raises(NotImplementedError, match=r"accy\.jax\.cumsum: .*copied through the host"):
        aj.cumsum(x)
