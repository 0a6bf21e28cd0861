"""The energy of a signal up to each sample: a kernel of your own, then accy's cumsum.

python examples/custom_kernel.py [DEVICE]
"""

import sys

import numpy as np

import accy
from accy import pipelines

square = pipelines.register_kernel(
    "example.square",
    buffers={"x": ("float32", "read"), "y": ("float32", "write")},
    scalars={"count": "uint32", "gain": "float32"},
    groups=pipelines.ceil_div(pipelines.Scalar(0), 128),
    threads=128,
    cuda="""
        KERNEL {
            unsigned i = block_index() * THREADS + threadIdx.x;
            if (i < count) y[i] = gain * x[i] * x[i];
        }""",
    glsl="""
        void main() {
            uint i = GROUP * THREADS + THREAD;
            if (i < count) y[i] = gain * x[i] * x[i];
        }""",
)

build = pipelines.Builder()
count, gain = build.scalar(), build.scalar()
signal = build.operand("float32", count)
power = build.intermediate("float32", count)
energy = build.result("float32", count)
build.stage(square, [signal, power], [count, gain])
build.cumsum(power, energy)
running_energy = build.finish("example.running_energy")

samples = np.sin(np.arange(100_000, dtype=np.float32))
x = accy.asarray(samples, device=sys.argv[1] if sys.argv[1:] else "vulkan")
result = running_energy.run(x, scalars=[x.size, 0.5])
np.testing.assert_allclose(accy.to_numpy(result), np.cumsum(0.5 * samples**2, dtype=float), 1e-5)
print(running_energy.explain(x, scalars=[x.size, 0.5]))
