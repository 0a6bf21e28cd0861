"""Descriptions of devices, to plan for without having them, and every kernel that they get."""

from dataclasses import replace

from accy.model.device import ArtifactFormat, Gpu, Limits
from accy.ops.scan import Scan
from accy.ops.segment import SegmentReduction
from accy.runtime import planner

H100 = Gpu(
    kind="cuda",
    index=0,
    name="NVIDIA H100",
    format=ArtifactFormat.CUDA_PTX,
    family="sm_90",
    vendor_id=0x10DE,
    device_id=0,
    driver="13000",
    software=False,
    limits=Limits(1024, 48 * 1024, (2**31 - 1, 65535, 65535), 256, 80 * 2**30),
)
VULKAN_GPU = replace(
    H100,
    kind="vulkan",
    name="A Vulkan GPU",
    format=ArtifactFormat.VULKAN_SPIRV,
    family="discrete",
    limits=Limits(1024, 64 * 1024, (65535,) * 3, 32, 2**32 - 256),
)
SOFTWARE = replace(VULKAN_GPU, name="A software driver", family="cpu", software=True)
# Vulkan's least threads and shared memory.
SMALLEST = replace(VULKAN_GPU, limits=Limits(128, 16 * 1024, (65535,) * 3, 8, 2**27))

MAIN_TYPES = [
    ("float32", "float32"),
    ("float16", "float16"),
    ("int32", "int64"),
    ("uint32", "uint64"),
]


def every_kernel(gpu, dtype, result, offsets="int64"):
    problems = [
        Scan("sum", dtype, result, 1000),
        SegmentReduction("sum", dtype, result, offsets, 1000, 10),
        SegmentReduction("sum", dtype, result, offsets, 10**6, 10, ordered=False),
    ]
    plans = [planner.plan(p, gpu, s) for p in problems for s in planner.schedules(p, gpu)]
    plans.append(planner.plan_offsets_check(offsets, 1000, 10, gpu))
    return list({stage.target: stage.kernel for plan in plans for stage in plan.stages}.values())
