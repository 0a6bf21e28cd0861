"""Plans, asserted on with no device."""

from dataclasses import replace

import numpy as np
import pytest

import accy
from accy import DeviceLimitExceeded, Schedule
from accy.primitives.primitive import MAX_LENGTH
from accy.primitives.transpose.transpose import simplest
from accy.runtime.reference import H100
from tests.gpus import MAIN_TYPES, SMALLEST, SOFTWARE, VULKAN_GPU, Described, blank

GPUS = [H100, VULKAN_GPU, SOFTWARE, SMALLEST]


def scan(length, dtype="float32", result="float32"):
    return Described(accy.cumsum, blank(length, dtype), dtype=result)


def segments(rows, count, dtype="float32", result="float32", ordered=True):
    arrays = blank(rows, dtype), blank(count + 1, "int32")
    return Described(accy.segment_sum, *arrays, dtype=result, mode="raise" if ordered else "clip")


@pytest.mark.parametrize("gpu", [H100, VULKAN_GPU])
@pytest.mark.parametrize(("length", "threads"), [(5, 32), (40, 64), (1000, 256), (2**14, 256)])
def test_a_short_scan_is_one_block(gpu, length, threads):
    (stage,) = scan(length).plan(gpu).stages
    assert (stage.grid, stage.threads) == ((1, 1, 1), (threads, 1, 1))


def test_a_long_scan_is_one_pass_on_cuda():
    plan = scan(2**24).plan(H100)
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
    plan = scan(2**24).plan(gpu)
    assert (plan.schedule.algorithm, len(plan.stages)) == (algorithm, stages)


@pytest.mark.parametrize("gpu", GPUS)
def test_float16_is_offered_every_algorithm(gpu):
    roomy = replace(gpu, limits=H100.limits)
    offered = {
        dtype: {s.algorithm for s in scan(2**20, dtype, dtype).schedules(roomy)}
        for dtype in ("float16", "float32")
    }
    assert offered["float32"] == offered["float16"] >= {"scan_then_add"}


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize(("rows", "count"), [(2**24, 1), (2**24, 2**19), (10, 2**20)])
def test_large_segment_sums_are_load_balanced(gpu, rows, count):
    plan = segments(rows, count).plan(gpu)
    assert plan.schedule.algorithm == "merge_path" + "_serial" * gpu.software


@pytest.mark.parametrize("gpu", GPUS)
def test_a_small_segment_sum_is_one_launch(gpu):
    plan = segments(1000, 100, ordered=False).plan(gpu)
    assert (len(plan.stages), plan.scratch_bytes) == (1, 0)


def test_four_warps_take_four_segments():
    plan = segments(10**6, 4001).plan(H100, Schedule("warp", 128))
    assert (plan.stages[0].grid, plan.stages[0].threads) == ((1001, 1, 1), (128, 1, 1))


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize(("dtype", "result"), MAIN_TYPES)
def test_every_candidate_fits_and_takes_little_scratch(gpu, dtype, result):
    n = 2**24
    for call in (scan(n, dtype, result), segments(n, n // 2, dtype, result, ordered=False)):
        candidates = call.schedules(gpu)
        assert candidates[0] == call.plan(gpu).schedule
        assert len(set(candidates)) == len(candidates)
        for schedule in candidates:
            plan = call.plan(gpu, schedule)
            # This one alone keeps an accumulator for each element, which is at least 32 bits.
            is_kept = schedule.algorithm == "scan_then_add"
            kept = is_kept * max(plan.results[0].nbytes, 4 * n)
            assert 0 <= plan.scratch_bytes - kept < 0.05 * plan.operands[0].nbytes
            for stage in plan.stages:
                assert stage.threads[0] <= gpu.limits.threads
                assert stage.grid[0] <= gpu.limits.grid[0]


def along(shape, axis):
    return Described(accy.cumsum, blank(shape), axis)


def features(width, elements=2**24):
    rows = elements // width
    return Described(accy.segment_sum, blank((rows, width)), blank(rows // 10 + 1, "int32"))


SHAPES = [(8, 2**21), (4096, 4096), (2**22, 4)]
SHAPED = [*(along(s, axis) for s in SHAPES for axis in (0, 1)), *map(features, (3, 16, 128))]


@pytest.mark.parametrize("call", SHAPED, ids=repr)
def test_every_shape_fills_an_h100_and_is_read_once(call):
    plan = call.plan(H100)
    assert plan.scratch_bytes < 0.03 * plan.operands[0].nbytes  # So there is no transposed copy.
    (stage,) = [stage for stage in plan.stages if 0 in stage.buffers]
    threads, constants = stage.grid[0] * stage.threads[0], dict(stage.kernel.constants)
    assert threads >= 132 * 2048  # All that its multiprocessors hold.
    if plan.schedule.algorithm != "column_walk":  # There a warp takes 32 neighbouring columns.
        # A warp's access is to neighbouring columns, or to whole rows, and so is contiguous.
        job = call.dry_run(H100).main_job()
        width = job.primitive.width(job.sizes)
        assert constants["COLUMNS"] >= min(width, 32)
        assert plan.operands[0].length >= 0.65 * threads * constants["ITEMS"]


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("width", [1, 3, 16, 4096])
def test_ten_times_the_input_takes_ten_times_the_scratch(gpu, width):
    for make in (lambda n: along((n // width, width), 0), lambda n: features(width, n)):
        small, large = (make(n).plan(gpu) for n in (2**24, 10 * 2**24))
        assert large.scratch_bytes < 10.5 * small.scratch_bytes
        assert large.scratch_bytes < 0.06 * large.operands[0].nbytes


def test_one_compilation_serves_every_size():
    for calls in ([scan(10**5), scan(10**9)], [segments(10**5, 7), segments(10**9, 10**8)]):
        kernels = [[stage.kernel for stage in p.plan(H100).stages] for p in calls]
        assert kernels[0] == kernels[1]


def test_the_limit_of_32_bit_indices():
    assert scan(MAX_LENGTH).plan(H100).results[0].length == MAX_LENGTH
    for call in (scan(MAX_LENGTH + 1), scan(2**40), segments(MAX_LENGTH, 1)):
        with pytest.raises(DeviceLimitExceeded, match="32-bit"):
            call.plan(H100)


def test_a_schedule_must_apply():
    for schedule in (Schedule("look_back", 512, 16), Schedule("one_block", 32, 4)):
        with pytest.raises(ValueError, match=r"accy\.schedules"):
            scan(2**20).plan(VULKAN_GPU, schedule)
    with pytest.raises(DeviceLimitExceeded, match="256 threads"):
        scan(2**20).plan(SMALLEST, Schedule("reduce_then_scan", 256, 16))


@pytest.mark.parametrize(
    ("shape", "axes", "extents", "order"),
    [
        ((2, 3, 4), (1, 2, 0), (2, 12), (1, 0)),
        ((2, 1, 3, 4, 5), (3, 4, 1, 0, 2), (6, 20), (1, 0)),
        ((2, 3, 4, 5), (0, 1, 3, 2), (6, 4, 5), (0, 2, 1)),
        ((5, 1), (1, 0), (5,), (0,)),
        ((5, 0), (1, 0), (0,), (0,)),
        ((), (), (1,), (0,)),
    ],
)
def test_a_transpose_drops_unit_axes_and_merges_neighbours(shape, axes, extents, order):
    assert simplest(shape, axes) == ([*extents], order)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize(
    "shape", [(4096, 4096), (2**23, 2), (2, 2**23), (2**20, 3), (999, 64, 64), (2048, 2048, 3)]
)
def test_a_large_transpose_takes_tiles_that_it_fills(gpu, shape):
    axes = (1, 0) if len(shape) == 2 else (1, 0, 2) if shape[2] == 3 else (0, 2, 1)
    call = Described(accy.transpose, blank(shape, "uint32"), axes)
    plan = call.plan(gpu)
    (stage,) = plan.stages
    assert plan.schedule.algorithm == "tiled" + "_direct" * gpu.software
    slots = stage.grid[0] * stage.grid[1] * plan.schedule.threads * plan.schedule.items
    assert plan.operands[0].length >= 0.75 * slots
    assert "naive" in {schedule.algorithm for schedule in call.schedules(gpu)}


WIDEST = accy.Operator(lambda a, b: tuple(map(np.maximum, a, b)), identity=(0, 0, 0, 0))


@pytest.mark.parametrize("gpu", [H100, "vulkan"], ids=["H100", "Vulkan"])
@pytest.mark.parametrize("shape", [(100,), (10**6,), (100, 3), (10**5, 3), (10**4, 48)], ids=str)
def test_the_widest_operator_has_a_schedule_for_every_primitive(request, gpu, shape):
    gpu = request.getfixturevalue(gpu) if isinstance(gpu, str) else gpu
    x, edges = tuple(blank(shape, "uint64") for _ in range(4)), blank(11, "int32")
    by_ids = {"segment_ids": blank(shape[0], "int32"), "num_segments": 10}
    for call in [
        Described(accy.scan, WIDEST, x, 0),
        Described(accy.scan, WIDEST, x, 0, reverse=True, initial=(1, 2, 3, 4)),
        Described(accy.segment_scan, WIDEST, x, edges),
        Described(accy.segment_reduce, WIDEST, x, edges),
        Described(accy.segment_reduce, WIDEST, x, edges, mode="clip"),
        Described(accy.segment_reduce, WIDEST, x, **by_ids),
    ]:
        assert call.plan(gpu).schedule == call.schedules(gpu)[0]
