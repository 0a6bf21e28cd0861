"""The table of cases: for each declared operation, a small call and its answer, written out."""

import numpy as np
import pytest

import accy
from accy.operations.declaration import OPERATIONS
from tests.contract.checks import assert_resident, assert_same

pytestmark = [pytest.mark.quick("compiled"), pytest.mark.on_both_gpus]

F, I = np.float32, np.int64  # noqa: E741
X, OFFSETS, MASK = F([3, 1, 4, 2]), np.int32([0, 1, 1, 4]), np.array([True, False, False, True])
LATEST = accy.Operator(lambda earlier, later: np.where(later != 0, later, earlier), 0)

TABLE = {
    "arange": ([3], I([0, 1, 2])),
    "argsort": ([X], I([1, 3, 0, 2])),
    "bincount": ([np.int32([2, 0, 2])], I([1, 0, 2])),
    "compress": ([MASK, X], F([3, 2])),
    "cummax": ([X], F([3, 3, 4, 4])),
    "cummin": ([X], F([3, 1, 1, 1])),
    "cumprod": ([X], F([3, 3, 12, 24])),
    "cumsum": ([X], F([3, 4, 8, 10])),
    "cumulative_prod": ([X], F([3, 3, 12, 24])),
    "cumulative_sum": ([X], F([3, 4, 8, 10])),
    "flatnonzero": ([MASK], I([0, 3])),
    "full": ([2, F(7)], F([7, 7])),
    "linear_scan": ([F([9, 2, 0, -1]), X], F([3, 7, 4, -2])),
    "logcumsumexp": ([F([-np.inf, 0, -np.inf, 500])], F([-np.inf, 0, 0, 500])),
    "max": ([X], F(4)),
    "min": ([X], F(1)),
    "repeat": ([X, np.int32([0, 2, 0, 1])], F([1, 1, 2])),
    "scan": ([LATEST, F([0, 5, 0, 7])], F([0, 5, 5, 7])),
    "searchsorted": ([F([1, 3, 3]), X], I([1, 0, 3, 1])),
    "segment_argmax": ([X, OFFSETS], I([0, -1, 2])),
    "segment_argmin": ([X, OFFSETS], I([0, -1, 1])),
    "segment_argsort": ([X, OFFSETS], I([0, 1, 3, 2])),
    "rolling": (["sum", X, 2, OFFSETS], F([3, 1, 5, 6])),
    "segment_count": ([X, OFFSETS], I([1, 0, 3])),
    "segment_first": ([X, OFFSETS], F([3, np.nan, 1])),
    "segment_last": ([X, OFFSETS], F([3, np.nan, 2])),
    "segment_median": ([X, OFFSETS], F([3, np.nan, 2])),
    "segment_quantile": ([X, OFFSETS, 0.75], F([3, np.nan, 3])),
    "segment_shift": ([X, OFFSETS], F([np.nan, np.nan, 1, 4])),
    "segment_top_k": ([X, OFFSETS, 1], (F([[3], [np.nan], [4]]), I([[0], [-1], [2]]))),
    "segment_cumsum": ([X, OFFSETS], F([3, 1, 5, 7])),
    "segment_logsumexp": ([F([3, 1, 500, 2]), OFFSETS], F([3, -np.inf, 500])),
    "segment_max": ([X, OFFSETS], F([3, -np.inf, 4])),
    "segment_mean": ([F([3, 1, 4, 1]), OFFSETS], F([3, np.nan, 2])),
    "segment_min": ([X, OFFSETS], F([3, np.inf, 1])),
    "segment_prod": ([X, OFFSETS], F([3, 1, 8])),
    "segment_reduce": ([LATEST, F([3, 1, 4, 0]), OFFSETS], F([3, 0, 4])),
    "segment_scan": ([LATEST, F([3, 0, 4, 0]), OFFSETS], F([3, 0, 4, 4])),
    "segment_softmax": ([F([3, 500, 4, 500]), OFFSETS], F([1, 0.5, 0, 0.5])),
    "segment_sort": ([X, OFFSETS], F([3, 1, 2, 4])),
    "segment_std": ([F([3, 1, 5]), np.int32([0, 1, 1, 3])], F([0, np.nan, 2])),
    "segment_sum": ([X, OFFSETS], F([3, 0, 7])),
    "segment_var": ([F([3, 1, 5]), np.int32([0, 1, 1, 3])], F([0, np.nan, 4])),
    "sort": ([X], F([1, 2, 3, 4])),
    "sum": ([X], F(10)),
    "take": ([X, np.int32([2, 2, -1])], F([4, 4, 2])),
    "top_k": ([X, 2], (F([4, 3]), I([2, 0]))),
    "transpose": ([X.reshape(2, 2)], F([[3, 4], [1, 2]])),
    "unique": ([F([3, 1, 3]), True, True, True], (F([1, 3]), I([1, 0]), I([1, 0, 1]), I([1, 2]))),
    "vecdot": ([X, X], F(30)),
    "where": ([MASK, X, 0], F([3, 0, 0, 2])),
    "zeros": ([2, "float32"], F([0, 0])),
}


def test_it_has_every_operation():
    assert TABLE.keys() == OPERATIONS.keys()


@pytest.mark.parametrize("name", TABLE)
def test_a_case(device, name):
    given, expected = TABLE[name]
    assert_same(getattr(accy, name)(*given, device=device), expected)
    resident = [accy.asarray(a, device) if isinstance(a, np.ndarray) else a for a in given]
    # A call with the shapes and dtypes of an earlier one takes a shorter path. The earlier one is
    # on zeros, so that a stale operand or a stale result gives the wrong answer.
    zeros = [
        accy.asarray(np.zeros_like(a), device) if isinstance(a, np.ndarray) and a.dtype == F else b
        for a, b in zip(given, resident, strict=True)
    ]
    assert_resident(getattr(accy, name)(*zeros, device=device), device)
    assert_same(result := getattr(accy, name)(*resident, device=device), expected)
    assert_resident(result, device)
    for argument, original in zip(resident, given, strict=True):
        if isinstance(original, np.ndarray):
            assert_same(argument, original)
