"""`segments`, which checks and sorts once."""

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_resident, assert_same, watch

IDS, X = np.int32([2, 0, 7, 2, -1, 0, 3]), np.float32([1, 2, 4, 8, 16, 32, 64])


@pytest.mark.parametrize("resident", [False, True], ids=["from the host", "resident"])
def test_shuffled_ids_with_rows_in_no_segment(device, resident):
    ids = accy.asarray(IDS, device) if resident else IDS
    groups = accy.segments(segment_ids=ids, num_segments=5, mode="drop", device=device)
    assert len(groups) == 5
    assert_same(groups.offsets, np.int64([0, 2, 2, 4, 5, 5]))
    assert_same(groups.counts, np.int64([2, 0, 2, 1, 0]))
    assert_same(groups.ids, np.int64([2, 0, -1, 2, -1, 0, 3]))
    assert_same(groups.order, np.int64([1, 5, 0, 3, 6, 2, 4]))
    assert_resident(groups.ids, device if resident else accy.devices()[0])
    assert_same(accy.segment_sum(X, groups, device=device), np.float32([34, 0, 9, 64, 0]))
    assert_same(accy.segment_cumsum(X, groups, device=device), np.float32([1, 2, 0, 9, 0, 34, 64]))


def test_rows_that_are_in_order_have_their_own(device):
    offsets, ids = (accy.asarray(np.int32(a), device) for a in ([0, 0, 2, 2, 3], [1, 1, 3]))
    for groups in (accy.segments(offsets), accy.segments(segment_ids=ids)):
        assert_same(groups.order, np.int64([0, 1, 2]))
        assert_same(groups.offsets, np.int64([0, 0, 2, 2, 3]))
        assert_same(groups.ids, np.int64([1, 1, 3]))
        assert accy.segments(groups) is groups


def test_nothing_that_is_changed_later_changes_it(device):
    offsets = accy.asarray(np.int64([0, 3, 7]), device)
    groups, x = accy.segments(offsets), accy.asarray(X, device)
    for array in (offsets, groups.offsets, groups.counts, groups.ids):
        accy.cumsum(array, out=array, reverse=True)
    assert_same(accy.segment_sum(x, groups), np.float32([7, 120]))


def test_a_call_neither_checks_nor_sorts_nor_uploads_again(gpu, monkeypatch):
    x, groups = accy.asarray(X, gpu), accy.segments(segment_ids=abs(IDS))
    other = accy.segments(segment_ids=abs(IDS)[::-1])
    expected = [np.bincount(ids, X).astype("float32") for ids in (abs(IDS), abs(IDS)[::-1])]
    accy.segment_sum(x, groups), accy.segment_sum(x, other)
    seen = watch(gpu, monkeypatch)
    results = [accy.segment_sum(x, each) for each in (groups, other, groups, other)]
    assert (len(seen["run"]), seen["upload"], seen["download"]) == (4, [], [])
    assert_same(tuple(results), tuple(expected * 2))


def test_clipped_offsets_serve_any_number_of_rows(device):
    groups = accy.segments(accy.asarray(np.int32([-1, 2, 5]), device), mode="clip")
    for rows, expected in [(3, [3, 4]), (7, [3, 28])]:
        assert_same(accy.segment_sum(X[:rows], groups, device=device), np.float32(expected))


def test_bad_arguments(device):
    with pytest.raises(ValueError, match=r"^accy.segments: offsets\[2\] is 1"):
        accy.segments(accy.asarray(np.int32([0, 2, 1]), device))
    with pytest.raises(ValueError, match=r"^accy.segments: segment_ids\[4\] is -1.*'drop'"):
        accy.segments(segment_ids=accy.asarray(IDS, device))
    with pytest.raises(TypeError, match=r"^accy.segments: give exactly one"):
        accy.segments()
    with pytest.raises(ValueError, match=r"^accy.segment_sum: .*made for 2 rows, and there are 7"):
        accy.segment_sum(X, accy.segments([0, 2]), device=device)
