"""Descriptions of devices, to plan for without having them, and every kernel that they get."""

from dataclasses import replace
from itertools import islice

from accy.model.device import Limits
from accy.ops.axis_scan import AxisScan
from accy.ops.convert import Converted
from accy.ops.scan import Scan
from accy.ops.segment import SegmentReduction
from accy.ops.segment_scan import SegmentScan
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
# Between them, every kind of accumulator and of cast.
ARITHMETICS = [
    ("sum", "float16", "float16"),
    ("sum", "int64", "float64"),
    ("sum", "float32", "uint8"),
    ("prod", "float32", "float32"),
    ("prod", "float64", "float64"),
    ("prod", "bool", "int64"),
    ("min", "int8", "int8"),
    ("max", "bool", "bool"),
    ("max", "float64", "float64"),
]


def kernels_of(gpu, problems, schedules=None):
    """Of so many of each problem's schedules, or of all."""
    plans = [
        planner.plan(problem, gpu, schedule)
        for problem in problems
        for schedule in islice(planner.schedules(problem, gpu), schedules)
    ]
    return list({stage.target: stage.kernel for plan in plans for stage in plan.stages}.values())


def every_kernel(gpu, dtype, result, offsets="int64", schedules=None):
    """The flat sums and transposes."""
    problems = [
        Scan("sum", dtype, result, 1000),
        SegmentReduction("sum", dtype, result, offsets, 1000, 10),
        SegmentReduction("sum", dtype, result, offsets, 10**6, 10, ordered=False),
        Transpose.simplest(dtype, (999, 999), (1, 0)),
        Transpose.simplest("complex128", (999, 5, 3), (2, 1, 0)),
        Transpose.simplest(result, (999, 999, 3), (1, 0, 2)),
    ]
    (check,) = planner.plan_offsets_check(offsets, 1000, 10, gpu).stages
    return [*kernels_of(gpu, problems, schedules), check.kernel]


def column_kernels(gpu, operator, dtype, result, schedules=None):
    """The kernels that take axes, with their options, and the flat ones beside them."""
    types, fill = (dtype, result), (0, 0, 0, 0)
    problems = [
        Scan(operator, *types, 10**6),
        AxisScan(operator, *types, 9, 10**5, 1, reverse=True),
        AxisScan(operator, *types, 9, 10**4, 3, initial=True),
        AxisScan(operator, *types, 1, 10**4, 48),
        Converted(AxisScan(operator, *types, 1, 8, 10**5), "input", "float64"),
    ]
    if operator == "sum":
        problems.append(SegmentScan(*types, "int32", 10**5, 10, 2, reverse=True))
    if operator != "prod":
        operator = "mean" if operator == "sum" and "float" in result else operator
        problems.append(SegmentReduction(operator, *types, "int32", 10**5, 10, False, 48, fill))
    return kernels_of(gpu, problems, schedules)
