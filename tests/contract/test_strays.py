"""One stray index or id neither joins a result nor decides how much memory a call needs."""

import tracemalloc

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same, some

X = np.float32([1, 10, 100])


@pytest.mark.parametrize("times", [1, 5000])
@pytest.mark.parametrize("resident", [False, True])
def test_a_row_whose_index_is_out_of_range_is_dropped(device, resident, times):
    def placed(values):
        values = np.tile(np.int32(values), times)
        return accy.asarray(values, device) if resident else values

    x, ids, indices = accy.asarray(X, device), placed([0, 0, 1, 2, 0]), placed([1, -1, 3, 0, 2])
    for groups in ({"segment_ids": ids}, {"offsets": accy.segments(segment_ids=ids)}):
        given = {**groups, "indices": indices, "mode": "drop"}
        assert_same(accy.segment_sum(x, **given), np.float32([110, 0, 1]) * times)
        assert_same(accy.segment_mean(x, **given), np.float32([55, np.nan, 1]))
        assert_same(accy.segment_argmin(x, **given), np.int64([0, -1, 3]))


@pytest.mark.parametrize("stray", some([3 * 10**9], [5 * 10**7]))
def test_a_softmax_needs_memory_in_proportion_to_its_rows(device, stray):
    x, ids = (accy.asarray(each, device) for each in (np.float32([1, 2, 1]), [stray, 0, stray]))
    tracemalloc.start()
    shares = accy.segment_softmax(x, segment_ids=ids)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_same(shares, np.float32([0.5, 1, 0.5]))
    assert peak < 2**25
    assert accy.explain(accy.segment_softmax, x, segment_ids=ids).scratch_bytes < 2**20
    fewer = {"segment_ids": ids, "num_segments": stray}
    assert_same(accy.segment_softmax(x, **fewer, mode="drop"), np.float32([0, 1, 0]))
    with pytest.raises(ValueError, match=r"segment_ids\[0\] is"):
        accy.segment_softmax(x, **fewer)
