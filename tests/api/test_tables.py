"""Statistics of groups agree with pandas and with Polars, on tables with every kind of gap."""

import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pytest

import accy

ROWS, WINDOW, ALPHA = 1500, 7, 0.25
BY = [("city",), ("store",), ("city", "day", "store")]
LIBRARIES = {"pandas": 0, "Polars": 1}  # Each has a table of its own, from this seed.


@functools.cache
def frame_of(library):
    """One group has over half the rows, and those of Ys and of store 0 have only missing values."""
    random = np.random.default_rng(LIBRARIES[library])
    is_huge = random.random(ROWS) < 0.6

    def key(choices):
        return np.where(is_huge, choices[-1], random.choice(choices, ROWS))

    city, store = key(["Ys", "Oslo", "Åre", "", "Lima"]), key(2**53 + np.arange(6))
    is_unknown = (city == "Ys") | (store == 2**53)
    columns = {
        "city": (city, False),
        "store": (store, False),
        "day": (key(np.arange(3).astype("datetime64[D]").astype("datetime64[ms]")), False),
        "price": (random.normal(10, 3, ROWS), is_unknown),
        "units": (random.integers(-9, 9, ROWS), is_unknown),
        "serial": (2**53 + random.integers(0, 99, ROWS), is_unknown),
    }
    frame = pl.DataFrame(
        pl.Series(name, values).scatter(np.flatnonzero(gaps | (random.random(ROWS) < 0.08)), None)
        for name, (values, gaps) in columns.items()
    )
    if library == "Polars":
        return frame
    dtypes = {"city": "str", "day": "datetime64[ms]", "price": "float64"}
    return pd.DataFrame(
        {each.name: pd.array(each.to_list(), dtypes.get(each.name, "Int64")) for each in frame}
    )


class Grouped(NamedTuple):
    frame: pd.DataFrame | pl.DataFrame
    by: list[str]
    groups: accy.Segments

    def per_group(self, column, in_pandas, in_polars):
        if isinstance(self.frame, pd.DataFrame):
            return in_pandas(self.frame.groupby(self.by)[column])
        grouped = self.frame.drop_nulls(self.by).group_by(self.by)
        return grouped.agg(result=in_polars(pl.col(column))).sort(self.by)["result"]

    def per_row(self, column, in_pandas, in_polars):
        """For the rows that have all their keys."""
        if isinstance(self.frame, pd.DataFrame):
            return self.frame.dropna(subset=self.by).groupby(self.by)[column].transform(in_pandas)
        keyed = self.frame.drop_nulls(self.by)
        return keyed.select(in_polars(pl.col(column)).over(self.by)).to_series()


@functools.cache
def grouped(library, by, device=None):
    frame = frame_of(library)
    groups = accy.segments(keys=tuple(frame[name] for name in by), device=device)
    return Grouped(frame, [*by], groups)


@pytest.fixture(params=[(library, by) for library in LIBRARIES for by in BY], ids=str)
def table(request):
    return grouped(*request.param)


def assert_same(result, expected, null=np.nan):
    """Integers are compared exactly. `null` is what accy gives where the others give a null."""
    expected = [null if pd.isna(each) else each for each in expected.to_list()]
    if result.dtype.kind == "f":
        np.testing.assert_allclose(result, expected, rtol=1e-9, atol=1e-12)
    else:
        assert result.tolist() == expected


def test_the_groups_are_theirs(table):
    if isinstance(table.frame, pd.DataFrame):
        sizes = table.frame.groupby(table.by).size().reset_index(name="len")
    else:
        sizes = table.frame.drop_nulls(table.by).group_by(table.by).len().sort(table.by)
    for name, own in zip(
        [*table.by, "len"], [*table.groups.keys, table.groups.counts], strict=True
    ):
        assert own.tolist() == sizes[name].to_list()
    present = accy.segment_count(table.frame["price"], table.groups, skipna=True)
    assert present.min() == 0 < (table.groups.ids < 0).sum() < ROWS / 3 < present.max()


def call(name, *args, **options):
    return lambda column: getattr(column, name)(*args, **options)


def of_present(name):
    return lambda column: getattr(column.drop_nulls(), name)()


# accy's options, the same in pandas and in Polars, and an integer result if there are no values.
REDUCTIONS = {
    "count": ({}, call("count"), call("count"), 0),
    "sum": ({}, call("sum"), call("sum"), 0),
    "mean": ({}, call("mean"), call("mean"), np.nan),
    "var": ({"ddof": 1}, call("var"), call("var"), np.nan),
    "std": ({}, call("std", ddof=0), call("std", ddof=0), np.nan),
    "median": ({}, call("median"), call("median"), np.nan),
    "quantile": ({"q": 0.3}, call("quantile", 0.3), call("quantile", 0.3, "linear"), np.nan),
    "first": ({}, call("first"), of_present("first"), 0),
    "last": ({}, call("last"), of_present("last"), 0),
}


def check_reduction(table, name, column, device=None):
    options, in_pandas, in_polars, empty = REDUCTIONS[name]
    reduce = getattr(accy, f"segment_{name}")
    result = reduce(table.frame[column], table.groups, **options, skipna=True, device=device)
    null = np.nan if column == "price" else empty
    assert_same(result, table.per_group(column, in_pandas, in_polars), null)


@pytest.mark.parametrize("column", ["price", "units"])
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions(table, name, column):
    check_reduction(table, name, column)


@pytest.mark.parametrize("name", ["min", "max", "first", "last"])
def test_integers_that_no_float_holds(table, name):
    reduce = getattr(accy, f"segment_{name}")
    result = reduce(table.frame["serial"], table.groups, fill=-1, skipna=True)
    assert_same(result, table.per_group("serial", call(name), of_present(name)), -1)


def test_where(table):
    mask = (table.frame["price"].to_numpy() > 9).astype(bool)
    result = accy.segment_median(table.frame["units"], table.groups, where=mask, skipna=True)
    expected = table.per_group(
        "units",
        lambda by: by.agg(lambda own: own[mask[own.index]].astype(float).median()),
        lambda column: column.filter(pl.col("price") > 9).median(),
    )
    assert_same(result, expected)


@pytest.mark.parametrize("largest", [True, False])
def test_top_k(table, largest):
    values, rows = accy.segment_top_k(
        table.frame["serial"], table.groups, 3, largest=largest, skipna=True
    )
    expected = table.per_group(
        "serial",
        lambda by: by.apply(
            lambda own: own.dropna().sort_values(ascending=not largest).head(3).tolist()
        ),
        lambda column: column.drop_nulls().sort(descending=largest).head(3),
    ).to_list()
    serials = table.frame["serial"].to_list()
    assert [own[kept].tolist() for own, kept in zip(values, rows >= 0, strict=True)] == expected
    assert [[serials[row] for row in own if row >= 0] for own in rows] == expected


@pytest.mark.parametrize("periods", [1, -2])
def test_shift(table, periods):
    """It has no `skipna`, so nulls are given as NaN."""
    result = accy.segment_shift(table.frame["price"].to_numpy(), table.groups, periods)
    expected = table.per_row("price", call("shift", periods), call("shift", periods))
    assert_same(result[table.groups.ids >= 0], expected)
    assert np.isnan(result[table.groups.ids < 0]).all()


def check_rolling(table, name, device=None):
    ddof = {"ddof": 1} if name in ("var", "std") else {}
    x = table.frame["price"]
    result = accy.rolling(name, x, WINDOW, table.groups, **ddof, skipna=True, device=device)
    expected = table.per_row(
        "price",
        lambda own: getattr(own.rolling(WINDOW, min_periods=1), name)(),
        call(f"rolling_{name}", WINDOW, min_samples=1),
    )
    empty = {"sum": 0, "min": np.inf, "max": -np.inf}.get(name, np.nan)
    assert_same(result[table.groups.ids >= 0], expected, empty)


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "var", "std"])
def test_rolling(table, name):
    check_rolling(table, name)


def test_cumsum(table):
    """They leave a gap where accy repeats the last sum."""
    result = accy.segment_cumsum(table.frame["serial"], table.groups, skipna=True)
    expected = table.per_row(
        "serial", lambda own: own.cumsum().ffill(), lambda column: column.cum_sum().forward_fill()
    )
    assert_same(result[table.groups.ids >= 0], expected, 0)


def check_moving_average(table, device=None):
    """Each group starts from its first value, and a gap leaves the average as it was."""

    @accy.fuse
    def average(x, groups):
        first = accy.segment_first(x, groups, skipna=True)
        return accy.linear_scan(1 - ALPHA, ALPHA * x, offsets=groups, initial=first, skipna=True)

    result = average(table.frame["price"], table.groups, device=device)
    options = {"alpha": ALPHA, "adjust": False}
    expected = table.per_row(
        "price",
        lambda own: own.ewm(**options, ignore_na=True).mean().bfill(),
        lambda own: own.ewm_mean(**options, ignore_nulls=True).forward_fill().backward_fill(),
    )
    assert_same(result[table.groups.ids >= 0], expected)


def test_exponential_moving_average(table):
    check_moving_average(table)


@pytest.mark.parametrize(
    "check",
    [
        functools.partial(check_reduction, name="median", column="price"),
        functools.partial(check_reduction, name="last", column="serial"),
        functools.partial(check_rolling, name="mean"),
        check_moving_average,
    ],
)
def test_on_a_gpu(check, vulkan):
    check(grouped("Polars", ("city", "store"), "vulkan"), device=vulkan)


def test_a_masked_list_is_a_null_list():
    lists = np.ma.array(np.array([[1], [2, 3]], object), mask=[False, True])
    values, groups = accy.from_lists(lists)
    assert (values.tolist(), groups.counts.tolist()) == ([1], [1, 0])
