"""Dask arrays whose chunks' sizes are not known until they are computed."""

import math

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import accy
import accy.dask
from tests.contract.tables import Table, assert_close, table

WHOLE = table("ids", "float64", (120, 2))
IS_SELECTED = np.random.default_rng(0).random(120) < np.repeat([0, 0.6, 0, 0.6, 1, 0], 20)
T = Table(WHOLE.x[IS_SELECTED], WHOLE.ids[IS_SELECTED], 42, WHOLE.mask[IS_SELECTED])


def selected(array, is_selected=IS_SELECTED, rows=20):
    """Three of its chunks are empty."""
    return da.from_array(array, (rows, 1)[: array.ndim])[da.from_array(is_selected, rows)]


X, IDS, MASK = map(selected, (WHOLE.x, WHOLE.ids, WHOLE.mask))
BY_IDS = {"segment_ids": IDS, "num_segments": 42, "mode": "drop"}


def test_scans():
    kept = np.where(T.mask & ~np.isnan(T.x), T.x, 0)
    for axis in range(2):
        result = accy.dask.cumsum(X, axis, initial=5, where=MASK, skipna=True)
        assert math.isnan(result.shape[0])
        assert_close(result.compute(), 5 + kept.cumsum(axis), "float64")
    longer = accy.dask.cumulative_sum(X * 1j, axis=0, include_initial=True, skipna=True)
    assert_close(longer.compute(), np.nancumsum(np.vstack([[0, 0], T.x]), 0) * 1j, "complex128")
    assert accy.dask.cummax(IDS[IDS > 99]).compute().shape == (0,)


@pytest.mark.parametrize(
    ("name", "reduce", "empty"),
    [
        ("mean", lambda x, _: x.mean(), np.nan),
        ("count", lambda x, _: x.size, 0),
        ("first", lambda x, _: x[0], np.nan),
        ("last", lambda x, _: x[-1], np.nan),
    ],
)
def test_reductions_by_ids(name, reduce, empty):
    function = getattr(accy.dask, f"segment_{name}")
    for options, is_kept in [({}, True), ({"where": MASK}, T.mask)]:
        expected = T.reduced(reduce, empty, is_kept)
        assert_close(function(X, **BY_IDS, **options).compute(), expected, type(empty))


def test_offsets_along_an_axis_that_is_known():
    assert_close(accy.dask.segment_sum(X, [0, 2], axis=1).compute(), T.x.sum(1)[:, None], float)


def test_the_columns_of_a_frame():
    frame = dd.from_pandas(pd.DataFrame({"shop": [1, 0, 1, 2], "price": [1.0, 2, 3, 4]}), 3)
    shops, prices = frame.shop.values, frame.price.values
    sums = accy.dask.segment_sum(prices, segment_ids=shops, num_segments=3, weights=prices)
    assert sums.compute().tolist() == [4, 10, 16]
    assert accy.dask.bincount(shops, prices).compute().tolist() == [2, 4, 4]


@pytest.mark.parametrize("name", ["segment_sum", "segment_count"])
def test_chunks_whose_lengths_disagree(name):
    ids = selected(WHOLE.ids, IS_SELECTED & (np.arange(120) != 85))
    result = getattr(accy.dask, name)(X, **{**BY_IDS, "segment_ids": ids})
    with pytest.raises(ValueError, match=r"chunk 4 of segment_ids has 19 rows, .* x has 20"):
        result.compute()


@pytest.mark.parametrize(
    "call",
    [
        lambda: accy.dask.cumsum(X),
        lambda: accy.dask.cumsum(X, 0, where=T.mask),
        lambda: accy.dask.segment_sum(X, [0, len(T.x)]),
        lambda: accy.dask.segment_sum(X, [0, 5], mode="clip"),
        lambda: accy.dask.segment_sum(np.ones(4), IDS),
        lambda: accy.dask.segment_sum(X, accy.segments([0, len(T.x)])),
        lambda: accy.dask.segment_sum(X, segment_ids=[0], num_segments=1, indices=[0]),
        lambda: accy.dask.segment_sum(X, segment_ids=selected(WHOLE.ids, rows=9), num_segments=1),
        lambda: accy.dask.segment_argmax(X, **BY_IDS),
        lambda: accy.dask.segment_shift(X, [0, len(T.x)]),
        lambda: accy.dask.rolling("sum", X, 2),
        lambda: accy.dask.bincount(IDS, T.x[:, 0]),
    ],
)
def test_what_needs_the_sizes_says_how_to_get_them(call):
    with pytest.raises(ValueError, match=r"^accy\.dask\.\w+: .*\.compute_chunk_sizes\(\) first"):
        call()
