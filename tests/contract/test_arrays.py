"""Any ordinary array gives the result of a clean copy, and calls are safe from threads."""

from dataclasses import replace

import numpy as np
import pytest

import accy
from tests.gpus import Described, blank, plan_offsets_check
from tests.layouts import LAYOUTS
from tests.oracle import assert_scan
from tests.support import assert_cumsum, assert_segment_sum, offsets_of, run_plan, sample


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(device, layout):
    x, offsets = sample(1000, "float32"), offsets_of([400, 0, 600])
    assert_cumsum(accy.cumsum(layout(x), device=device), x)
    assert_segment_sum(accy.segment_sum(layout(x), layout(offsets), device=device), x, offsets)
    np.testing.assert_array_equal(accy.to_numpy(accy.asarray(layout(x), device)), x, strict=True)


def test_several_axes_are_flattened_in_c_order(device):
    x = sample(1001, "float32").reshape(7, 11, 13)
    for view in (x, np.asfortranarray(x), x.transpose(1, 0, 2), np.broadcast_to(x[0, 0], (77, 13))):
        assert_cumsum(accy.cumsum(view, device=device), view)
        assert_cumsum(accy.cumsum(accy.asarray(view, device)), view)
        assert_scan(accy.cumsum(accy.asarray(view, device), -1), "sum", view, -1)


def test_lists_memory_maps_and_the_only_axis(device, tmp_path):
    for axis in (0, -1, np.int8(0)):
        assert accy.cumsum([1, 2, 3], axis, device=device).tolist() == [1, 3, 6]
    np.arange(4).tofile(tmp_path / "x")
    result = accy.cumsum(np.memmap(tmp_path / "x", int, "r"), device=device)
    assert type(result) is np.ndarray
    assert result.tolist() == [0, 1, 3, 6]


def test_a_result_outlives_later_calls(device):
    arrays = [np.full(100, value, "float32") for value in range(6)]
    results = [accy.cumsum(accy.asarray(x, device)) for x in arrays]
    results += [accy.cumsum(x, device=device) for x in arrays]
    for result, x in zip(results, arrays * 2, strict=True):
        assert_cumsum(result, x)


def test_grids_folded_into_two_axes(gpu, thin):
    narrow = replace(gpu, limits=replace(gpu.limits, grid=(2, 65535, 65535)))
    offsets = offsets_of([3] * 5000 + [300_001])
    x = sample(offsets[-1], "int32")
    matrix, ends = x[:315_000].reshape(1000, 315), offsets_of([1] * 400 + [600])

    def results(operation, *arrays, **options):
        call = Described(operation, *(blank(a.shape, a.dtype) for a in arrays), **options)
        for schedule in thin(call.schedules(narrow), algorithms=3):
            plan = call.plan(narrow, schedule)
            assert any(stage.grid[1] > 1 for stage in plan.stages)
            yield run_plan(plan, gpu, arrays)[0]

    for result in results(accy.cumsum, x):
        assert_cumsum(result, x)
    for result in results(accy.segment_sum, x, offsets, mode="clip"):
        assert_segment_sum(result, x, offsets)
    for result in results(accy.cumsum, matrix, axis=0):
        assert_scan(result.reshape(matrix.shape), "sum", matrix, 0)
    for result in results(accy.segment_sum, matrix, ends):
        assert_segment_sum(result.reshape((401, 315)), matrix, ends)
    for result in results(accy.transpose, matrix):
        np.testing.assert_array_equal(result, matrix.T.reshape(-1))
    check = plan_offsets_check("int64", x.size, 5001, narrow)
    assert run_plan(check, gpu, [offsets])[0].tolist() == [0, 0, 0]
