"""Any library's column gives its distinct values as keys, exactly and in ascending order."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import xarray as xr

import accy
from tests.api.test_nulls import BIG, coded, on_arrow

# The lesser key of a column, and the greater.
PAIRS = {
    "integers": (BIG - 1, BIG),
    "floats": (-0.5, 2.5),
    "bools": (False, True),
    "strings": ("Z", "a"),
    "bytes": (b"", b"a"),
    "dates": (date(1960, 1, 2), date(2020, 1, 1)),
    "times": (datetime(1960, 1, 2, 3), datetime(2020, 1, 1)),
    "durations": (timedelta(-1), timedelta(0, 1)),
    "decimals": (Decimal("0.10000000000000000001"), Decimal("0.10000000000000000002")),
}


def categorical(values):
    """Its codes are in the wrong order."""
    return pd.Categorical(values, sorted({*values} - {None}, reverse=True), ordered=True)


FORMS = {
    "list": list,
    "pandas objects": lambda values: pd.Series(values, dtype=object),
    "pandas array": pd.array,
    "pandas index": lambda values: pd.Index(pd.array(values)),
    "pandas on Arrow": lambda values: on_arrow(pa.array(values)),
    "pandas on a dictionary": lambda values: on_arrow(coded(values)),
    "categorical": categorical,
    "Polars": pl.Series,
    "Polars chunks": lambda values: pl.Series(values)[:2].append(pl.Series(values)[2:]),
    "Arrow slice": lambda values: pa.array([None, *values])[1:],
    "Arrow chunks": lambda values: pa.chunked_array([(a := pa.array(values))[:2], a[:0], a[2:]]),
    "Arrow dictionary": coded,
    "Arrow dictionaries": lambda values: pa.chunked_array([coded(values[:2]), coded(values[2:])]),
    "Arrow runs": lambda values: pc.run_end_encode(pa.array(values)),
    "xarray on a categorical": lambda values: xr.DataArray(categorical(values)),
    "xarray on Arrow": lambda values: xr.DataArray(on_arrow(coded(values))),
}


def assert_keys(column, keys, ids):
    groups = accy.segments(keys=column)
    assert (groups.keys.tolist(), groups.ids.tolist()) == (keys, ids)


@pytest.mark.parametrize("kind", PAIRS)
@pytest.mark.parametrize("form", FORMS)
def test_every_kind_in_every_form(form, kind):
    low, high = PAIRS[kind]
    assert_keys(FORMS[form]([high, None, low, high]), [low, high], [1, -1, 0, 1])
    assert_keys(FORMS[form]([high, low, low, high]), [low, high], [1, 0, 0, 1])


WORDS, NUMBERS = ["b", None, "a", "b"], [BIG, None, 1, BIG]
MOMENTS = [datetime(2020, 1, day, tzinfo=UTC) if day else None for day in (2, 0, 1, 2)]
IN_UTC = [datetime(2020, 1, 1), datetime(2020, 1, 2)]
IN_TOKYO = pd.Series(MOMENTS).dt.tz_convert("Asia/Tokyo")
OTHERS = {
    "unused category": (pd.Categorical(WORDS, ["z", "b", "a"]), ["a", "b"]),
    "Polars categorical": (pl.Series(WORDS, dtype=pl.Categorical), ["a", "b"]),
    "Polars enum": (pl.Series(WORDS, dtype=pl.Enum(["z", "b", "a"])), ["a", "b"]),
    "views": (on_arrow(pa.array(WORDS, pa.string_view())), ["a", "b"]),
    "dictionary of views": (coded(pa.array(WORDS, pa.string_view())), ["a", "b"]),
    "NumPy strings": (np.array(WORDS, np.dtypes.StringDType(na_object=None)), ["a", "b"]),
    "NaN among strings": (["b", np.nan, "a", "b"], ["a", "b"]),
    "Awkward strings": (ak.Array(WORDS), ["a", "b"]),
    "Awkward indexed": (ak.Array([1, None, BIG])[[2, 1, 0, 2]], [1, BIG]),
    "masked objects": (np.ma.array([BIG, "?", 1, BIG], object, mask=[0, 1, 0, 0]), [1, BIG]),
    "xarray variable": (xr.Variable("row", pd.array(NUMBERS)), [1, BIG]),
    "128 bits": (pl.Series([2**70 + 1, None, 2**70, 2**70 + 1]), [2**70, 2**70 + 1]),
    "zone": (IN_TOKYO, IN_UTC),
    "zone in categories": (IN_TOKYO.astype("category"), IN_UTC),
    "zone in Polars": (pl.Series(IN_TOKYO), IN_UTC),
    "periods": (
        pd.PeriodIndex(["2021", None, "2020", "2021"], freq="Y"),
        [pd.Period("2020"), pd.Period("2021")],
    ),
    "times of day in Polars": (pl.Series([2, None, 1, 2]).cast(pl.Time), [1, 2]),
    "times of day in Arrow": (pa.array([2, None, 1, 2], pa.time64("ns")), [1, 2]),
    "levels": (pd.MultiIndex([[1, BIG], ["a"]], [[1, -1, 0, 1], [0] * 4]), [(1, "a"), (BIG, "a")]),
}


@pytest.mark.parametrize("name", OTHERS)
def test_the_dtypes_of_one_library(name):
    assert_keys(*OTHERS[name], [1, -1, 0, 1])


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.Categorical,
        pl.Series,
        pa.array,
        lambda values: pd.Series(values, dtype="str"),
        lambda values: pl.Series(values, dtype=pl.String),
        lambda values: pa.chunked_array([[each] for each in values], "int8"),
        lambda values: pa.chunked_array([[each] for each in values], "string").dictionary_encode(),
        ak.Array,
    ],
)
def test_a_column_with_no_keys(form, rows):
    assert_keys(form([None] * rows), [], [-1] * rows)


def test_chunks_with_more_keys_than_their_codes_can_number():
    words = [f"{k:03}" for k in range(200)]
    assert_keys(pa.chunked_array([coded(words[:100]), coded(words[100:])]), words, [*range(200)])


def test_a_row_needs_all_its_keys(vulkan):
    columns = pl.Series(["b", "b", None, "a", "b"]), pd.array([BIG, None, 1, BIG, BIG - 1])
    for device in ("cpu", vulkan):
        groups = accy.segments(keys=columns, device=device)
        assert [each.tolist() for each in groups.keys] == [["a", "b", "b"], [BIG, BIG - 1, BIG]]
        assert groups.ids.tolist() == [2, -1, -1, 0, 1]


@pytest.mark.parametrize("last", ["b", None])
@pytest.mark.parametrize("column", [pl.Series, pd.Series, pa.array, np.array, list])
def test_a_fused_function_takes_strings_as_keys(column, last):
    sums = accy.fuse(lambda keys, x: accy.segment_sum(x, accy.segments(keys=keys)))
    assert sums(column(["a", "a", last]), [1, 2, 4]).tolist() == ([3, 4] if last else [3])
