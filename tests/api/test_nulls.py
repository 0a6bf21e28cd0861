"""Nulls are refused, with a way out that is right for the operation, and no integer is rounded."""

import re
from datetime import UTC, datetime
from functools import partial

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import xarray as xr

import accy
from tests.support import run_cleanly

BIG = 2**53 + 1


def masked(values):
    return np.ma.array([each or 0 for each in values], mask=[each is None for each in values])


def coded(values):
    """Any null is in the dictionary, where `null_count` does not see it."""
    return pa.DictionaryArray.from_arrays(np.int8(range(len(values))), pa.array(values))


def on_arrow(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


ADVISED = {
    "pandas": lambda values: pd.Series(pd.array(values)),
    "pandas array": pd.array,
    "pandas on Arrow": lambda values: on_arrow(pa.array(values)),
    "categorical": lambda values: pd.Series(pd.Categorical(values)),
    "Arrow": pa.array,
    "Arrow dictionary": coded,
    "Polars": pl.Series,
    "Awkward": ak.Array,
    "xarray": lambda values: xr.DataArray(pd.array(values)),
    "masked": masked,
}
FORMS = ADVISED | {
    "pandas index": lambda values: pd.Index(values, dtype="UInt64"),
    "pandas frame": lambda values: pd.DataFrame({"a": values, "b": values}, dtype="Int64"),
    "pandas dictionary": lambda values: pd.arrays.ArrowExtensionArray(coded(values)),
    "xarray variable": lambda values: xr.Variable("row", pd.array(values)),
    "xarray dictionary": lambda values: xr.DataArray(on_arrow(coded(values))),
    "pandas runs": lambda values: on_arrow(pc.run_end_encode(pa.array(values))),
    "Arrow slice": lambda values: pa.chunked_array([coded([*values, None])])[:-1],
    "Arrow runs": lambda values: pa.RunEndEncodedArray.from_arrays([1, 2], pa.array(values)),
    "Arrow table": lambda values: pa.table([coded(values), pa.array(values, "uint64")], ["a"] * 2),
    "Polars frame": lambda values: pl.DataFrame(
        {"a": values, "b": pl.Series(values).cast(pl.UInt64)}
    ),
    "Polars rows": lambda values: pl.Series([values], dtype=pl.Array(pl.Int64, 2)),
    "Polars struct": lambda values: pl.Series([{"a": each} for each in values]),
    "Awkward rows": lambda values: ak.Array([values]),
    "list of columns": lambda values: [pa.array(values), pd.array(values, "UInt64")],
}


@pytest.mark.parametrize("form", FORMS)
def test_integers_are_exact_and_a_null_is_refused(form):
    with pytest.raises(TypeError, match=r"^accy.unique: x.* (has nulls|has a None|is a masked)"):
        accy.unique(FORMS[form]([BIG, None]))
    if form != "masked":
        assert accy.unique(FORMS[form]([BIG, BIG - 1])).tolist() == [BIG - 1, BIG]


@pytest.mark.parametrize(
    ("given", "dtype", "values"),
    [
        ([BIG, 2**63], "uint64", [BIG, 2**63]),
        ([[np.int64(-BIG)], (np.uint64(1),)], "int64", [[-BIG], [1]]),
        ([np.int64([BIG]), np.uint64([1])], "int64", [[BIG], [1]]),
        (range(2**63 - 1, 2**63 + 1), "uint64", [2**63 - 1, 2**63]),
        ([2**60, 0.5], "float64", [2**60, 0.5]),
        ([np.float32(1), np.int8(2)], "float32", [1, 2]),
        ([[], []], "float64", [[], []]),
        (pd.DataFrame({"a": [BIG], "b": np.uint64([2**63 + 1])}), "uint64", [[BIG, 2**63 + 1]]),
        (pd.DataFrame({"a": [BIG], "b": [True]}), "int64", [[BIG, 1]]),
        (pd.DataFrame({"a": [1, 2], "b": [0.5, 4]}), "float64", [[1, 0.5], [2, 4]]),
        (pd.DataFrame({"a": [True], "b": [False]}, dtype="boolean"), "bool", [[True, False]]),
    ],
)
def test_mixed_dtypes_that_one_dtype_holds(given, dtype, values):
    array = accy.to_numpy(given)
    assert (array.dtype, array.tolist()) == (dtype, values)


@pytest.mark.parametrize(
    "given",
    [
        [BIG, 0.5],
        [[-1], [2**63 + 1]],
        [np.int64([BIG]), [0.5]],
        *(frame({"a": [BIG], "b": [0.5]}) for frame in (pd.DataFrame, pl.DataFrame, pa.table)),
    ],
)
def test_mixed_dtypes_that_none_holds(given):
    with pytest.raises(TypeError, match=r"^accy.sort: x holds integers .* rounded"):
        accy.sort(given)


@pytest.mark.parametrize("dtype", ["float64", "Sparse[float64]"])
def test_a_nan_is_a_value(dtype):
    np.testing.assert_array_equal(accy.cumsum(pd.Series([1, np.nan], dtype=dtype)), [1, np.nan])


@pytest.mark.parametrize(
    "lists",
    [
        pa.array,
        pl.Series,
        lambda lists: pa.array(lists, pa.list_view(pa.int64())),
        lambda lists: on_arrow(pa.array(lists)),
    ],
)
def test_a_null_inside_a_list_that_is_only_moved(lists):
    assert accy.take(lists([[BIG, 1], []]), 0).tolist() == [BIG, 1]
    with pytest.raises(TypeError, match="x has nulls"):
        accy.take(lists([[BIG, None], []]), 0)


def test_a_null_inside_a_record_that_is_only_moved():
    with pytest.raises(TypeError, match="x has nulls"):
        accy.take(pa.array([{"a": BIG}, {"a": None}]), 0)


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_times_are_not_read_as_their_ticks(frame):
    with pytest.raises(TypeError, match="share no dtype"):
        accy.sum(frame({"a": [1], "b": np.array([1], "timedelta64[ms]")}))


@pytest.mark.parametrize("form", [each for each in FORMS if each != "list of columns"])
def test_skipping_is_exact(form):
    x = FORMS[form]([BIG, None])
    least = partial(accy.min, skipna=True)
    assert least(x).item() == accy.fuse(least)(x).item() == BIG


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize(
    "form", [pa.array, pl.Series, ak.Array, partial(pd.array, dtype="Float32")]
)
def test_a_column_with_no_values(form, rows):
    x = form([None] * rows)
    assert accy.segment_count(x, [0, rows], skipna=True).tolist() == [0]
    assert accy.segment_sum(x, [0, rows], skipna=True).tolist() == [0]


@pytest.mark.parametrize(
    "form", [pa.array, pl.Series, lambda v: on_arrow(pa.array(v)), pd.Categorical]
)
def test_a_null_time_is_refused_or_skipped(form):
    x = form([datetime(2020, 1, 2, tzinfo=UTC), None])
    assert accy.max(x, skipna=True) == np.datetime64("2020-01-02")
    with pytest.raises(TypeError, match="x has nulls"):
        accy.max(x)


# Of a column with nulls, another, and one with none.
FUSED = {
    "weights": lambda p, q, r: accy.segment_sum(p, [0, 2, 4], weights=q, skipna=True),
    "product": lambda p, q, r: accy.segment_sum(p * q, [0, 2, 4], skipna=True),
    "reflected": lambda p, q, r: accy.cumsum(r - 2 * -p, skipna=True),
    "comparison": lambda p, q, r: accy.segment_count(q > 0, [0, 2, 4], skipna=True),
    "ufunc": lambda p, q, r: accy.segment_mean(np.sqrt(abs(q) ** 2), [0, 2, 4], skipna=True),
    "keys": lambda p, q, r: accy.segment_sum(r, accy.segments(keys=(p, q))),
    "computed keys": lambda p, q, r: accy.segment_sum(r, accy.segments(keys=p > 0)),
}


@pytest.mark.parametrize("form", ["pandas", "pandas on Arrow", "Polars", "Awkward", "masked"])
@pytest.mark.parametrize("name", FUSED)
def test_a_fused_function_gives_what_it_gives_undecorated(form, name):
    columns = [*map(ADVISED[form], ([BIG, 4, None, -1], [1, None, 2, -3])), np.int64(X)]
    expected = FUSED[name](*columns)
    np.testing.assert_array_equal(accy.fuse(FUSED[name])(*columns), expected, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda p: p + 1,
        lambda p: accy.sum(p + 1),
        lambda p: accy.sum((p > 0) | True, skipna=True),
        lambda p: accy.sum(p, where=p > 0, skipna=True),
        lambda p: np.add.reduce(p),
    ],
)
def test_a_fused_function_loses_no_null(function):
    with pytest.raises(TypeError, match="argument 0 has nulls"):
        accy.fuse(function)(pl.Series([0.5, None]))


def test_a_masked_number_is_not_read_as_zero():
    with pytest.raises(TypeError, match="fill is a masked"):
        accy.segment_max([1.0], [0, 0, 1], fill=np.ma.masked)


X, IDS, GAP = [-1, 2, -4, 8], [0, 0, 1, 1], [-3, None, -5, -7]

# A list with a None is given in each form.
CALLS = [
    ("cumsum", {"x": GAP}, [-3, -3, -8, -15]),
    ("cumsum", {"x": [BIG, None]}, [BIG, BIG]),
    ("cumprod", {"x": GAP}, [-3, -3, 15, -105]),
    ("cummax", {"x": GAP}, [-3, -3, -3, -3]),
    ("min", {"x": [2.5, None]}, 2.5),
    ("min", {"x": [True, None]}, True),
    ("sort", {"x": GAP}, [-7, -5, -3]),
    ("bincount", {"x": [1, None, 1], "weights": [1, 2, 4]}, [0, 5]),
    ("segment_mean", {"x": GAP, "offsets": [0, 2, 4]}, [-3, -6]),
    ("segment_mean", {"x": GAP, "offsets": accy.segments(segment_ids=[1, 0, 1, 0])}, [-7, -4]),
    ("segment_mean", {"x": GAP, "segment_ids": [0, 1, 0, 0]}, [-5, np.nan]),
    ("segment_mean", {"x": GAP, "offsets": [0, 3], "indices": [0, 1, -1]}, [-5]),
    ("segment_max", {"x": GAP, "offsets": [0, 1, 2, 4], "fill": 9}, [-3, 9, -5]),
    ("segment_max", {"x": GAP, "segment_ids": IDS, "weights": [-1] * 4}, [3, 7]),
    ("segment_logsumexp", {"x": [-3.0, None], "offsets": [0, 2]}, [-3]),
    ("segment_sum", {"x": [1, 2, 4], "segment_ids": [0, None, 1]}, [1, 4]),
    ("segment_min", {"x": X, "segment_ids": IDS, "weights": [-1, None, 1, 1]}, [1, -4]),
    ("segment_sum", {"x": X, "offsets": [0, 2, 3], "indices": [1, None, 3]}, [2, 8]),
    ("take", {"x": X, "indices": [1, None]}, [2]),
    ("compress", {"mask": [True, None, False, True], "x": X}, [-1, 8]),
    ("repeat", {"x": X, "repeats": [2, None, 0, 1]}, [-1, -1, 8]),
]


@pytest.mark.parametrize("form", ADVISED)
@pytest.mark.parametrize(("name", "arguments", "right"), CALLS)
def test_the_way_out_is_right_when_it_is_pasted(form, name, arguments, right):
    given = {
        key: ADVISED[form](each) if isinstance(each, list) and None in each else each
        for key, each in arguments.items()
    }
    with pytest.raises(TypeError) as raised:
        getattr(accy, name)(**given)
    keep, passed = re.search(r"(?:take (keep = .*), and )?pass (.*)", str(raised.value)).groups()
    names = {"accy": accy, "ak": ak, "np": np, "pd": pd, **given}
    exec(keep or "", names)
    mended = given | eval(f"dict({passed})", names)
    np.testing.assert_equal(getattr(accy, name)(**mended).tolist(), right)


def test_a_shift_is_not_told_to_drop_rows():
    with pytest.raises(TypeError, match=r"as by x.fill_null\(value\)$"):
        accy.segment_shift(pl.Series(GAP), [0, 4])


def test_no_library_is_imported_for_a_list():
    program = """
import sys, accy
accy.vecdot([1, 0.5], (1, 2))
print({"awkward", "pandas", "polars", "pyarrow", "xarray"} & {*sys.modules})
"""
    assert run_cleanly("-c", program) == "set()\n"
