"""Descriptions of devices, to plan for without having them, and every kernel that they get."""

from dataclasses import replace

from accy.model.device import Limits
from accy.ops.scan import Scan
from accy.ops.segment import SegmentReduction
from accy.ops.transpose import Transpose
from accy.runtime import planner
from accy.runtime.reference import MODEST_VULKAN_GPU as SMALLEST

VULKAN_GPU = replace(SMALLEST, limits=Limits(1024, 64 * 1024, (65535,) * 3, 32, 2**32 - 256))
SOFTWARE = replace(VULKAN_GPU, name="A software driver", family="cpu", software=True)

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
        Transpose.simplest(dtype, (999, 999), (1, 0)),
        Transpose.simplest("complex128", (999, 5, 3), (2, 1, 0)),
        Transpose.simplest(result, (999, 999, 3), (1, 0, 2)),
    ]
    plans = [planner.plan(p, gpu, s) for p in problems for s in planner.schedules(p, gpu)]
    plans.append(planner.plan_offsets_check(offsets, 1000, 10, gpu))
    return list({stage.target: stage.kernel for plan in plans for stage in plan.stages}.values())
