"""Has the driver pass for a GPU, and so run the kernels that no schedule reaches on it."""

from dataclasses import replace

import accy
from accy.vulkan import probe
from tests.stress import work


def as_a_gpu(index, facts, describe=probe._describe):
    gpu = describe(index, facts)
    folding = replace(gpu.limits, grid=(7, 65535, 65535))
    return replace(gpu, software=False, family="discrete", limits=folding)


probe._describe = as_a_gpu
for size in (14, 70_001):
    for call in work.CALLS:
        work.check(call, "vulkan", size, size)
print(accy.asarray([0], "vulkan").device.name)
