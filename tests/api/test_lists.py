"""`from_lists` gives any library's lists as exact values and their segments."""

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import accy
from tests.api.test_nulls import BIG, on_arrow

FORMS = {
    "lists": list,
    "arrays": lambda lists: [each and pa.array(each) for each in lists],
    "pandas objects": lambda lists: pd.Series(lists, dtype=object).fillna(np.nan),
    "pandas on Arrow": lambda lists: on_arrow(pa.array(lists)),
    "Arrow": pa.array,
    "Arrow slice": lambda lists: pa.array([*lists, *lists, *lists])[len(lists) : -len(lists)],
    "Arrow large": lambda lists: (a := pa.array(lists)).cast(pa.large_list(a.type.value_type)),
    "Arrow views": lambda lists: pa.array(lists, pa.list_view(pa.array(lists).type.value_type)),
    "Arrow chunks": lambda lists: pa.chunked_array([(a := pa.array(lists))[:1], a[:0], a[1:]]),
    "Polars": lambda lists: pl.Series(pa.array(lists)),
    "Polars chunks": lambda lists: (s := pl.Series(pa.array(lists)))[:1].append(s[1:]),
    "Awkward": ak.Array,
    "Awkward indexed": lambda lists: ak.Array(lists[::-1])[np.arange(len(lists))[::-1]],
    "Awkward slice": lambda lists: ak.Array([*lists, *lists])[len(lists) :],
}


def assert_lists(column, lists):
    values, groups = accy.from_lists(column)
    own = np.split(values, groups.offsets[1:-1]) if len(groups) else []
    assert [each.tolist() for each in own] == [each or [] for each in lists]
    assert np.ma.isMaskedArray(values) == ("None" in str([each for each in lists if each]))


@pytest.mark.parametrize(
    "lists",
    [
        [[BIG, 1], [], [3]],
        [None, [BIG, 1], [], None, [3]],
        [[BIG, None], None, [None, 3]],
        [[0.5, None], [2.0]],
        [[True], [None, False]],
        [["a", "bc"], [], [None]],
        [[], []],
        [[None], None],
    ],
    ids=str,
)
@pytest.mark.parametrize("form", FORMS)
def test_every_form(form, lists):
    assert_lists(FORMS[form](lists), lists)


SPANNING = pa.ListArray.from_arrays([0, 1, 3, 4], [1, 7, 7, 3], mask=pa.array([False, True, False]))
PAIRS, POINTS = [[BIG, 1], None, [2, None]], [[[0.5, None]], [None, [1, 2]]]
FILLED_POINTS = [[[0.5, None]], [[None, None], [1, 2]]]
OTHERS = {
    "a null spans values": (SPANNING, [[1], [], [3]]),
    "the same in Polars": (pl.Series(SPANNING), [[1], [], [3]]),
    "the same in Awkward": (ak.from_arrow(SPANNING), [[1], [], [3]]),
    "views overlap": (pa.ListViewArray.from_arrays([1, 0], [1, 2], [4, 5]), [[5], [4, 5]]),
    "no chunks": (pa.chunked_array([], pa.list_(pa.int8())), []),
    "no lists": ([], []),
    "fixed size": (pa.array(PAIRS, pa.list_(pa.int64(), 2)), PAIRS),
    "Polars array": (pl.Series(PAIRS, dtype=pl.Array(pl.Int64, 2)), PAIRS),
    "rows": (pa.array(POINTS, pa.list_(pa.list_(pa.float64(), 2))), FILLED_POINTS),
    "Polars rows": (pl.Series(POINTS, dtype=pl.List(pl.Array(pl.Float64, 2))), FILLED_POINTS),
    "regular": (ak.Array(np.eye(2)), [[1, 0], [0, 1]]),
    "a field": (ak.Array([[{"pt": BIG}], []])["pt"], [[BIG], []]),
    "a matrix": (np.eye(2), [[1, 0], [0, 1]]),
    "both signs": ([np.int64([BIG]), np.array([]), np.uint64([1])], [[BIG], [], [1]]),
    "only nulls": ([np.int64([BIG]), [None], pa.nulls(1)], [[BIG], [None], [None]]),
    "arrays and lists": ([np.int64([BIG]), [pd.NA, 1]], [[BIG], [None, 1]]),
}


@pytest.mark.parametrize("name", OTHERS)
def test_the_layouts_of_one_library(name):
    assert_lists(*OTHERS[name])


VALUES = np.arange(10.0)
ARROW = pa.LargeListArray.from_arrays([0, 3, 3, 7, 10], VALUES)
AWKWARD = ak.unflatten(VALUES, [3, 0, 4, 3])
TOGETHER = {
    "Arrow": ARROW,
    "Arrow slice": ARROW[2:],
    "one chunk": pa.chunked_array([ARROW]),
    "a null list": pa.ListArray.from_arrays([0, 3, None, 3, 10], VALUES),
    "a null value": pa.ListArray.from_arrays([0, 10], pa.array(VALUES, mask=VALUES == 4)),
    "fixed size": pa.FixedSizeListArray.from_arrays(VALUES, 2),
    "pandas": on_arrow(ARROW)[1:],
    "Polars": pl.Series(ARROW)[1:],
    "Awkward": AWKWARD[2:],
    "Awkward field": ak.zip({"pt": AWKWARD, "eta": -AWKWARD})["pt"],
    "a matrix": VALUES.reshape(5, 2),
}


@pytest.mark.parametrize("name", TOGETHER)
def test_values_that_lie_together_are_not_copied(name):
    assert np.shares_memory(accy.from_lists(TOGETHER[name])[0], VALUES)


@pytest.mark.parametrize(
    ("lists", "fault"),
    [
        ([[BIG], [0.5]], "would be rounded"),
        ([np.int64([BIG]), np.float32([1])], "would be rounded"),
        ([np.int64([1]), np.array(["a"])], "share no dtype"),
        ([["a"], [1]], "must hold numbers"),
        (pl.Series([[1]], dtype=pl.List(pl.Int128)), "must hold numbers"),
        (pl.Series([[1]]).cast(pl.List(pl.Decimal(20, 1))), "must hold numbers"),
        (ak.Array([[{"pt": 1}]]), "one field of records"),
        (pd.Series(["ab"]), "a column of lists"),
        (pd.DataFrame({"dtype": [[1]]}), "a column of lists"),
    ],
)
def test_what_cannot_be_read_exactly_is_refused(lists, fault):
    with pytest.raises(TypeError, match=f"^accy.from_lists: .*{fault}"):
        accy.from_lists(lists)


def test_the_result_is_ready_for_a_reduction(vulkan):
    values, groups = accy.from_lists(pa.array([[BIG, None, 2], None, [None]]))
    for device in ("cpu", vulkan):
        sums = accy.segment_sum(values, groups, skipna=True, device=device)
        assert sums.tolist() == [BIG + 2, 0, 0]
