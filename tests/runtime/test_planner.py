"""Plans, asserted on with no device."""

from dataclasses import replace

import pytest

from accy import DeviceLimitExceeded, Schedule
from accy.api.axis import lines_of
from accy.ops.axis_scan import AxisScan
from accy.ops.problem import MAX_LENGTH
from accy.ops.scan import Scan
from accy.ops.segment import SegmentReduction
from accy.ops.transpose import Transpose
from accy.runtime import planner
from accy.runtime.reference import H100
from tests.gpus import MAIN_TYPES, SMALLEST, SOFTWARE, VULKAN_GPU

GPUS = [H100, VULKAN_GPU, SOFTWARE, SMALLEST]


def scan(length, dtype="float32", result="float32"):
    return Scan("sum", dtype, result, length)


def segments(rows, count, dtype="float32", result="float32", ordered=True):
    return SegmentReduction("sum", dtype, result, "int32", rows, count, ordered)


@pytest.mark.parametrize("gpu", [H100, VULKAN_GPU])
@pytest.mark.parametrize(("length", "threads"), [(5, 32), (40, 64), (1000, 256), (2**14, 256)])
def test_a_short_scan_is_one_block(gpu, length, threads):
    (stage,) = planner.plan(scan(length), gpu).stages
    assert (stage.grid, stage.threads) == ((1, 1, 1), (threads, 1, 1))


def test_a_long_scan_is_one_pass_on_cuda():
    plan = planner.plan(scan(2**24), H100)
    assert plan.schedule.algorithm == "look_back"
    assert len(plan.stages) == 1
    assert [buffer.zeroed for buffer in plan.intermediates] == [True]


@pytest.mark.parametrize(
    ("gpu", "algorithm", "stages"),
    [
        (VULKAN_GPU, "decoupled_fallback", 1),
        (SMALLEST, "decoupled_fallback", 1),
        (SOFTWARE, "reduce_then_scan_serial", 3),
    ],
)
def test_a_long_scan_on_vulkan(gpu, algorithm, stages):
    plan = planner.plan(scan(2**24), gpu)
    assert (plan.schedule.algorithm, len(plan.stages)) == (algorithm, stages)


@pytest.mark.parametrize("gpu", GPUS)
def test_float16_is_never_rounded_twice(gpu):
    roomy = replace(gpu, limits=H100.limits)
    offered = {
        dtype: {s.algorithm for s in planner.schedules(scan(2**20, dtype, dtype), roomy)}
        for dtype in ("float16", "float32")
    }
    assert offered["float32"] - offered["float16"] == {"scan_then_add"}


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize(("rows", "count"), [(2**24, 1), (2**24, 2**19), (10, 2**20)])
def test_large_segment_sums_are_load_balanced(gpu, rows, count):
    plan = planner.plan(segments(rows, count), gpu)
    assert plan.schedule.algorithm == "merge_path" + "_serial" * gpu.software


@pytest.mark.parametrize("gpu", GPUS)
def test_a_small_segment_sum_is_one_launch(gpu):
    plan = planner.plan(segments(1000, 100, ordered=False), gpu)
    assert (len(plan.stages), plan.scratch_bytes) == (1, 0)


def test_four_warps_take_four_segments():
    plan = planner.plan(segments(10**6, 4001), H100, Schedule("warp", 128))
    assert (plan.stages[0].grid, plan.stages[0].threads) == ((1001, 1, 1), (128, 1, 1))


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize(("dtype", "result"), MAIN_TYPES)
def test_every_candidate_fits_and_takes_little_scratch(gpu, dtype, result):
    n = 2**24
    for problem in (scan(n, dtype, result), segments(n, n // 2, dtype, result, ordered=False)):
        candidates = list(planner.schedules(problem, gpu))
        assert candidates[0] == planner.plan(problem, gpu).schedule
        assert len(set(candidates)) == len(candidates)
        for schedule in candidates:
            plan = planner.plan(problem, gpu, schedule)
            assert plan.scratch_bytes < 0.05 * plan.operands[0].nbytes
            for stage in plan.stages:
                assert stage.threads[0] <= gpu.limits.threads
                assert stage.grid[0] <= gpu.limits.grid[0]


def along(shape, axis):
    return AxisScan("sum", "float32", "float32", *lines_of(shape, axis))


def features(width, elements=2**24):
    rows = elements // width
    return SegmentReduction("sum", "float32", "float32", "int32", rows, rows // 10, width=width)


SHAPES = [(8, 2**21), (4096, 4096), (2**22, 4)]
SHAPED = [*(along(s, axis) for s in SHAPES for axis in (0, 1)), *map(features, (3, 16, 128))]


@pytest.mark.parametrize("problem", SHAPED, ids=lambda problem: str(problem.scalars))
def test_every_shape_fills_an_h100_and_is_read_once(problem):
    plan = planner.plan(problem, H100)
    assert plan.scratch_bytes < 0.03 * plan.operands[0].nbytes  # So there is no transposed copy.
    (stage,) = [stage for stage in plan.stages if 0 in stage.buffers]
    threads, constants = stage.grid[0] * stage.threads[0], dict(stage.kernel.constants)
    assert threads >= 132 * 2048  # All that its multiprocessors hold.
    if plan.schedule.algorithm != "column_walk":  # There a warp takes 32 neighbouring columns.
        # A warp's access is to neighbouring columns, or to whole rows, and so is contiguous.
        width = problem.scalars.get("inner") or problem.width
        assert constants["COLUMNS"] >= min(width, 32)
        assert plan.operands[0].length >= 0.65 * threads * constants["ITEMS"]


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("width", [1, 3, 16, 4096])
def test_ten_times_the_input_takes_ten_times_the_scratch(gpu, width):
    for make in (lambda n: along((n // width, width), 0), lambda n: features(width, n)):
        small, large = (planner.plan(make(n), gpu) for n in (2**24, 10 * 2**24))
        assert large.scratch_bytes < 10.5 * small.scratch_bytes
        assert large.scratch_bytes < 0.06 * large.operands[0].nbytes


def test_one_compilation_serves_every_size():
    for problems in ([scan(10**5), scan(10**9)], [segments(10**5, 7), segments(10**9, 10**8)]):
        kernels = [[stage.kernel for stage in planner.plan(p, H100).stages] for p in problems]
        assert kernels[0] == kernels[1]


def test_the_limit_of_32_bit_indices():
    assert planner.plan(scan(MAX_LENGTH), H100).results[0].length == MAX_LENGTH
    for problem in (scan(MAX_LENGTH + 1), scan(2**40), segments(MAX_LENGTH, 1)):
        with pytest.raises(DeviceLimitExceeded, match="32-bit"):
            planner.plan(problem, H100)


def test_a_schedule_must_apply():
    for schedule in (Schedule("look_back", 512, 16), Schedule("one_block", 32, 4)):
        with pytest.raises(ValueError, match=r"accy\.schedules"):
            planner.plan(scan(2**20), VULKAN_GPU, schedule)
    with pytest.raises(DeviceLimitExceeded, match="256 threads"):
        planner.plan(scan(2**20), SMALLEST, Schedule("reduce_then_scan", 256, 16))


@pytest.mark.parametrize(
    ("shape", "axes", "extents", "simplest"),
    [
        ((2, 3, 4), (1, 2, 0), (2, 12), (1, 0)),
        ((2, 1, 3, 4, 5), (3, 4, 1, 0, 2), (6, 20), (1, 0)),
        ((2, 3, 4, 5), (0, 1, 3, 2), (6, 4, 5), (0, 2, 1)),
        ((5, 1), (1, 0), (5,), (0,)),
        ((5, 0), (1, 0), (0,), (0,)),
        ((), (), (1,), (0,)),
    ],
)
def test_a_transpose_drops_unit_axes_and_merges_neighbours(shape, axes, extents, simplest):
    assert Transpose.simplest("uint32", shape, axes) == Transpose("uint32", extents, simplest)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize(
    "shape", [(4096, 4096), (2**23, 2), (2, 2**23), (2**20, 3), (999, 64, 64), (2048, 2048, 3)]
)
def test_a_large_transpose_takes_tiles_that_it_fills(gpu, shape):
    axes = (1, 0) if len(shape) == 2 else (1, 0, 2) if shape[2] == 3 else (0, 2, 1)
    problem = Transpose.simplest("uint32", shape, axes)
    plan = planner.plan(problem, gpu)
    (stage,) = plan.stages
    assert plan.schedule.algorithm == "tiled" + "_direct" * gpu.software
    slots = stage.grid[0] * stage.grid[1] * plan.schedule.threads * plan.schedule.items
    assert problem.size >= 0.75 * slots
    assert "naive" in {schedule.algorithm for schedule in planner.schedules(problem, gpu)}
