"""Elements are paired only where their labels agree."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import accy

PAIR = accy.Operator(lambda a, b: (a[0] + b[0], a[1] + b[1]), (0, 0))
SUBTRACT = accy.fuse(lambda p, q: p - q)

ROWS, COLUMNS = ["a", "b", "c"], ["u", "v", "w"]
SERIES = pd.Series([1, 0, 2], ROWS)
FRAME = pd.DataFrame(np.arange(9).reshape(3, 3), ROWS, COLUMNS)
BY_COLUMN = pd.Series([1, 0, 2], COLUMNS)
NARROW = FRAME[COLUMNS[:2]]
GRID = xr.DataArray(FRAME, dims=("row", "column"))

# A call, an array, and another that it pairs with that one.
CALLS = {
    "fuse": (SUBTRACT, SERIES, SERIES),
    "fuse by keyword": (lambda p, q: SUBTRACT(p, q=q), FRAME, FRAME),
    "fuse across": (SUBTRACT, FRAME, BY_COLUMN),
    "fuse on xarray": (SUBTRACT, GRID, GRID),
    "both libraries": (SUBTRACT, GRID, FRAME),
    "where": (lambda p, q: accy.where(p, 0, q), SERIES, SERIES),
    "vecdot": (accy.vecdot, FRAME, BY_COLUMN),
    "vecdot down": (lambda p, q: accy.vecdot(p, q, axis=0), FRAME, SERIES),
    "linear_scan": (accy.linear_scan, SERIES, SERIES),
    "its initial": (lambda p, q: accy.linear_scan(1, p, initial=q), FRAME, SERIES),
    "initial": (lambda p, q: accy.cumsum(p, 0, initial=q), FRAME, BY_COLUMN),
    "fields": (lambda p, q: accy.scan(PAIR, (p, q)), SERIES, SERIES),
    "fields' initial": (lambda p, q: accy.scan(PAIR, [p, p], 1, initial=(0, q)), FRAME, SERIES),
    "fields' ids": (lambda p, q: accy.segment_reduce(PAIR, (p, p), segment_ids=q), FRAME, SERIES),
    "stacked rows": (lambda p, q: accy.sum([p, q], 0), SERIES, SERIES),
    "ids": (lambda p, q: accy.segment_sum(p, segment_ids=q), FRAME, SERIES),
    "ids across": (lambda p, q: accy.segment_max(p, segment_ids=q, axis=1), GRID, BY_COLUMN),
    "Segments": (lambda p, q: accy.segment_sum(p, accy.segments(segment_ids=q)), SERIES, SERIES),
    "weights": (lambda p, q: accy.segment_sum(p, [0, 1, 3], weights=q), FRAME, SERIES),
    "weights' columns": (lambda p, q: accy.segment_sum(p, [0, 1, 3], weights=q), FRAME, FRAME),
    "edges": (lambda p, q: accy.segment_sum([1, 2, 4], segment_ids=p, indices=q), SERIES, SERIES),
    "mask": (lambda p, q: accy.compress(q, p, axis=0), FRAME, SERIES),
    "repeats": (accy.repeat, SERIES, SERIES),
    "bincount": (accy.bincount, SERIES, SERIES),
    "keys": (lambda p, q: accy.segment_median(p, accy.segments(keys=q)), SERIES, SERIES),
    "two keys": (lambda p, q: accy.segments(keys=(p, q)).ids, SERIES, SERIES),
    "shift": (lambda p, q: accy.segment_shift(p, accy.segments(keys=(q, q))), FRAME, SERIES),
    "where=": (lambda p, q: accy.sum(p, 0, where=q > 0), GRID, BY_COLUMN),
    "where= rows": (lambda p, q: accy.segment_sum(p, [0, 3], where=q > 0), NARROW, SERIES),
    "where= columns": (lambda p, q: accy.segment_sum(p, [0, 2], where=q > 0), FRAME[:2], BY_COLUMN),
    "where= windows": (lambda p, q: accy.rolling("sum", p, 2, where=q > 0), NARROW, SERIES),
    "where= edges": (
        lambda p, q: accy.segment_sum([1, 2, 4], [0, 3], indices=p, where=q > 0),
        SERIES,
        SERIES,
    ),
    "where= steps": (
        lambda p, q: accy.linear_scan(1, p, 0, offsets=[0, 3], where=q > 0),
        NARROW,
        SERIES,
    ),
    "segments' initial": (
        lambda p, q: accy.linear_scan(1, p, offsets=[0, 3], initial=q.T),
        FRAME,
        FRAME[["u"]].T,
    ),
    "dask": (lambda p, q: accy.dask.bincount(p, q).compute(), SERIES, SERIES),
}


@pytest.mark.parametrize("name", CALLS)
def test_labels_must_agree(name):
    call, first, second = CALLS[name]
    np.testing.assert_array_equal(call(first, second), call(first.values, second.values))
    backward = second[:, ::-1] if second is GRID else second.iloc[..., ::-1]
    with pytest.raises(ValueError, match=r"^accy\.[\w.]+: the labels of .* differ"):
        call(first, backward)
    call(first, accy.to_numpy(backward))


@pytest.mark.parametrize("x", [FRAME, GRID])
@pytest.mark.parametrize("y", [FRAME[::-1], FRAME[COLUMNS[::-1]], GRID[::-1], GRID[:, ::-1]])
def test_the_way_out_pairs_by_label(x, y):
    with pytest.raises(ValueError, match="labels") as raised:
        accy.vecdot(x, y)
    aligned = eval(re.search(r"pass (.*), or by position", str(raised.value))[1], {"x": x, "y": y})
    assert accy.vecdot(x, aligned).tolist() == [5, 50, 149]


@pytest.mark.parametrize("ids", [SERIES[::-1], (SERIES[::-1], -SERIES[::-1])])
def test_the_way_out_makes_segments_again(ids):
    with pytest.raises(ValueError, match="labels") as raised:
        accy.segment_sum(SERIES, accy.segments(keys=ids))
    advice = re.search(r"pass (.*), or by position", str(raised.value))[1]
    groups = eval(advice, {"accy": accy, "x": SERIES, "ids": ids})
    assert accy.segment_sum(SERIES, groups).tolist() == [0, 1, 2]


@pytest.mark.parametrize("grid", [GRID, GRID.drop_vars(["row", "column"])])
def test_dimensions_must_agree(grid):
    for other in (grid.T, grid[:, 0]):
        with pytest.raises(ValueError, match=r"^accy.fuse: the dimension '\w+' of args\[1\]"):
            SUBTRACT(grid, other)
    with pytest.raises(ValueError, match="'column' of segment_ids would be paired with 'row'"):
        accy.segment_sum(grid, segment_ids=grid[0])


def test_what_is_not_paired_with_the_rows_may_have_any_labels():
    others = pd.Series([0, 1, 3], [7, 8, 9])
    assert accy.segment_sum(SERIES, others).tolist() == [1, 2]
    assert accy.explain(accy.segment_sum, SERIES, others).chunks == 1
    assert accy.take(SERIES, others // 2).tolist() == [1, 1, 0]
    assert accy.searchsorted(others, SERIES).tolist() == [1, 0, 2]
    assert accy.segment_sum(SERIES, [0, 3], indices=others // 2, weights=others).tolist() == [1]
    gathered = accy.segment_sum(NARROW, [0, 1], indices=[2], where=NARROW[2:].set_axis([7]) > 6)
    assert gathered.tolist() == [[0, 7]]
    assert accy.segment_sum(FRAME, [0, 3], weights=FRAME[["u"]]).tolist() == [[45, 54, 63]]


def test_segments_keep_their_labels_when_they_move():
    series = pd.Series([1, 2, 4])
    groups = accy.segments(keys=series[::-1])
    for moved in (groups.to("vulkan").to("cpu"), pickle.loads(pickle.dumps(groups))):
        with pytest.raises(ValueError, match="the labels of offsets differ"):
            accy.segment_sum(series, moved)
