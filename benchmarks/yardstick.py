"""The fastest plain copy or read on a device, that moves so many bytes in all."""

import os
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

import accy
from accy.cpu.probe import processor
from accy.model.builder import PipelineBuilder
from accy.model.derivation import Scalar, ceil_div
from accy.model.kernel import BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch
from accy.model.resolver import Resolver
from accy.operations.declaration import public
from accy.runtime.devices import backend_of
from benchmarks import timing

# (threads, quads a thread, quads between them)
_SHAPES = [(256, 1, 1), (256, 2, 1), (64, 4, 1), (128, 4, 1), (256, 4, 1), (256, 4, 256)]
_fastest_shapes = {}
_POOL = ThreadPoolExecutor(os.cpu_count())


@lru_cache(1)
def copy(device, moved):
    host = _data(moved)
    x = accy.asarray(host, device)
    if device.kind == "vulkan":
        call = _fastest_shader(x)
        assert np.array_equal(accy.to_numpy(call()), host)
        return call
    if device.kind == "cpu":
        return partial(_on_every_thread, x)
    import cupy

    return partial(cupy.copyto, accy.asarray(host, device), x)  # It calls cudaMemcpyAsync.


def _on_every_thread(x):
    """Into a new array, whose page faults an operation's result pays for too."""
    y, threads = np.empty_like(x), processor().limits.threads if x.size >= 2**18 else 1
    first, *others = zip(np.array_split(y, threads), np.array_split(x, threads), strict=True)
    started = [_POOL.submit(np.copyto, *pair) for pair in others]
    np.copyto(*first)
    wait(started)
    return y


def read(nbytes):
    """On the CPU. NumPy's maximum of integers keeps up with memory."""
    first, *others = np.array_split(np.ones(nbytes // 4, np.int32), processor().limits.threads)

    def on_every_thread():
        started = [_POOL.submit(np.max, each) for each in others]
        first.max()
        wait(started)

    return on_every_thread


def round_trip(device, moved):
    host = _data(moved)
    return lambda: accy.to_numpy(accy.asarray(host, device))


def _data(moved):
    """Rounded to what the shaders' threads or groups take: by 32 bytes, or by 0.4% at most."""
    unit = 4096 if moved >= 2**22 else 16
    return np.arange(max(round(moved / 8 / unit), 1) * unit, dtype=np.float32)


def _fastest_shader(x):
    shapes = tuple(shape for shape in _SHAPES if x.size % (4 * shape[1] * shape[2]) == 0)
    key = x.device, x.size.bit_length(), shapes
    if key not in _fastest_shapes:
        samplers = {shape: timing.sampler(_shader(x, *shape)) for shape in shapes}
        samples = timing.take_turns(samplers, timing.Effort(4, 6, seconds=0.6))
        _fastest_shapes[key] = min(shapes, key=lambda shape: min(samples[shape]))
    return _shader(x, *_fastest_shapes[key])


def _shader(x, threads, quads, stride):
    kernel = Kernel(
        target=f"benchmark.copy_{threads}_{quads}_{stride}",
        version=1,
        format=x.device.format,
        source=str(Path(__file__).with_name("copy")),  # A relative path would be in shaders/.
        entry="copy",
        buffers=(
            BufferParameter("x", "float32", quads=True),
            BufferParameter("y", "float32", "write", quads=True),
        ),
        scalars=(ScalarParameter("count"),),
        launch=Launch.derived(ceil_div(Scalar(0), 4 * threads * quads), threads),
        constants=(("QUADS", quads), ("STRIDE", stride)),
    )
    build = PipelineBuilder()
    count = build.scalar()
    build.stage(kernel, [build.operand("float32", count), build.result("float32", count)], [count])
    plan = Resolver(build.build(kernel.target), x.device.format, x.device.limits).plan([x.size])
    backend = backend_of(x.device)
    return public(lambda: backend.run(plan, [x])[0], "copy")
