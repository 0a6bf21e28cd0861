"""A copy shader, run through the same back end as the operations that it is compared with."""

import time
from pathlib import Path

from accy.model.builder import PipelineBuilder
from accy.model.derivation import Scalar, ceil_div
from accy.model.kernel import BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch
from accy.model.registry import Registry
from accy.model.resolver import resolve
from accy.runtime.devices import backend_of

# (threads, quads a thread, quads between them)
SHAPES = [(256, 1, 1), (256, 2, 1), (64, 4, 1), (128, 4, 1), (256, 4, 1), (256, 4, 256)]


def fastest_copy(x):
    """A function that copies x, a resident float32 array whose length is a multiple of 4096."""
    copies = [_copy(x, *shape) for shape in SHAPES]
    times = [[_seconds(copy) for copy in copies] for _ in range(8)]
    best = [min(samples) for samples in zip(*times, strict=True)]
    return copies[best.index(min(best))]


def _seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def _copy(x, threads, quads, stride):
    kernel = Kernel(
        target=f"benchmark.copy_{threads}_{quads}_{stride}",
        version=1,
        format=x.device.format,
        source=str(Path(__file__).with_name("copy")),
        entry="copy",
        buffers=(
            BufferParameter("x", "float32", quads=True),
            BufferParameter("y", "float32", "write", quads=True),
        ),
        scalars=(ScalarParameter("count"),),
        launch=Launch.derived(ceil_div(Scalar(0), 4 * threads * quads), threads),
        constants=(("QUADS", quads), ("STRIDE", stride)),
    )
    build, registry = PipelineBuilder(), Registry()
    count = build.scalar()
    build.stage(kernel, [build.operand("float32", count), build.result("float32", count)], [count])
    pipeline = build.register(registry, kernel.target, 1)
    plan = resolve(pipeline, [x.size], registry, x.device.format, x.device.limits)
    backend = backend_of(x.device)
    return lambda: backend.run(plan, [x])[0]
