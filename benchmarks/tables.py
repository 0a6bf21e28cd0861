"""Jobs on tables, cubes and lists, from the user's columns to the result, with their peers."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import accy

WINDOW, SMOOTHING = 20, 0.1


class Job(NamedTuple):
    ours: Callable
    rivals: dict[str, Callable]
    answer: Callable  # What ours must give, from the first rival's result.
    input_bytes: int

    def check(self):
        first, *_ = self.rivals.values()
        for own, theirs in zip(self.ours(), self.answer(first()), strict=True):
            np.testing.assert_allclose(own, theirs, rtol=1e-4, atol=1e-5)


def _frame(rows, **distinct):
    """Each key is drawn from so many sparse 64-bit integers, or from a range."""
    polars, random = pytest.importorskip("polars"), np.random.default_rng(0)
    pools = {
        k: random.integers(2**63, size=n) if type(n) is int else n for k, n in distinct.items()
    }
    keys = {name: random.choice(pool, rows) for name, pool in pools.items()}
    return polars.DataFrame({**keys, "x": random.normal(size=rows)}), polars.col("x")


def _by_key(frame, ours, *wanted):
    keys = frame.columns[:-1]

    def by_accy():
        groups = accy.segments(keys=tuple(frame[key] for key in keys))
        return ours(frame["x"], groups)

    def answer(theirs):
        columns = theirs.sort(keys).drop(keys)
        return [e.list.to_array(2) if e.dtype.is_nested() else e for e in columns]

    rivals = {"polars group_by": lambda: frame.group_by(keys).agg(*wanted)}
    return Job(by_accy, rivals, answer, frame.estimated_size())


def _sums(x, groups):
    return [accy.segment_sum(x, groups)]


def sum_by_sparse_keys(rows):
    frame, x = _frame(rows, key=min(100_000, rows // 20))
    return _by_key(frame, _sums, x.sum())


def sum_by_two_keys(rows):
    frame, x = _frame(rows, shop=np.arange(1000) * 7, year=np.arange(1925, 2025))
    return _by_key(frame, _sums, x.sum())


def median_and_deviation(rows, distinct=100_000):
    frame, x = _frame(rows, key=min(distinct, rows // 20))

    def ours(x, groups):
        return accy.segment_median(x, groups), accy.segment_std(x, groups, ddof=1)

    return _by_key(frame, ours, x.median().alias("median"), x.std())


def top_two(rows, distinct=100_000):
    frame, x = _frame(rows, key=min(distinct, rows // 20))
    job = _by_key(frame, lambda x, groups: accy.segment_top_k(x, groups, 2)[:1], x.top_k(2))
    in_order = pytest.importorskip("polars").col("x").list.sort(descending=True)
    return job._replace(answer=lambda theirs: job.answer(theirs.with_columns(in_order)))


def climatology(elements):
    flox, numbagg = (pytest.importorskip(name) for name in ("flox", "numbagg"))
    random, days = np.random.default_rng(0), max(elements // (36 * 72), 365)
    cube = random.normal(size=(days, 36, 72)).astype(np.float32)
    cube[random.random(cube.shape) < 0.05] = np.nan
    months = np.arange(days).astype("M8[D]").astype("M8[M]").astype(int) % 12
    by_flox = partial(flox.groupby_reduce, cube.transpose(1, 2, 0), months, func="nanmean")
    rivals = {
        "numbagg": partial(numbagg.group_nanmean, cube, months, axis=0, num_labels=12),
        **{f"flox, {each} engine": partial(by_flox, engine=each) for each in ("flox", "numbagg")},
    }
    return Job(
        lambda: [accy.segment_mean(cube, accy.segments(keys=months), skipna=True)],
        rivals,
        lambda theirs: [np.moveaxis(theirs, -1, 0)],
        cube.nbytes,
    )


def moving(name, rows, keys_ascend=True):
    pandas, (frame, x) = pytest.importorskip("pandas"), _frame(rows, key=min(3000, rows // 20))
    frame = frame.sort("key") if keys_ascend else frame.sort(frame["key"].hash()).rechunk()
    table = pandas.DataFrame({each.name: each.to_numpy() for each in frame})

    def ours():
        values, groups = frame["x"], accy.segments(keys=frame["key"])
        return [
            _average(values, groups)
            if name == "average"
            else accy.rolling(name, values, WINDOW, groups)
        ]

    def by_pandas():
        grouped = table.groupby("key", sort=False)["x"]
        if name == "average":
            return grouped.ewm(alpha=SMOOTHING, adjust=False).mean()
        return getattr(grouped.rolling(WINDOW, min_periods=1), name)()

    if name == "average":
        wanted = x.ewm_mean(alpha=SMOOTHING, adjust=False)
    else:
        wanted = getattr(x, f"rolling_{name}")(WINDOW, min_samples=1)
    rivals = {"polars over": lambda: frame.select(wanted.over("key")), "pandas groupby": by_pandas}
    return Job(ours, rivals, lambda theirs: [theirs["x"]], frame.estimated_size())


@accy.fuse
def _average(x, groups):
    first = accy.segment_first(x, groups)
    return accy.linear_scan(1 - SMOOTHING, SMOOTHING * x, offsets=groups, initial=first)


def _events(objects):
    ak, random = pytest.importorskip("awkward"), np.random.default_rng(0)
    counts = random.poisson(5, objects // 5)
    fields = {name: random.exponential(size=counts.sum()).astype("f4") for name in ("pt", "eta")}
    return ak, ak.unflatten(ak.zip(fields), counts)


def sums_of_lists(objects):
    ak, events = _events(objects)
    return Job(
        lambda: [accy.segment_sum(*accy.from_lists(events["pt"]))],
        {"awkward": lambda: ak.sum(events["pt"], axis=1)},
        lambda theirs: [theirs],
        events["pt"].nbytes,
    )


def leading_objects(objects):
    ak, events = _events(objects)

    def ours():
        pt, groups = accy.from_lists(events["pt"])
        eta, _ = accy.from_lists(events["eta"])
        return [accy.take(eta, accy.segment_argmax(pt, groups), mode="fill")]

    def by_awkward():
        return ak.firsts(events["eta"][ak.argmax(events["pt"], axis=1, keepdims=True)])

    return Job(
        ours, {"awkward": by_awkward}, lambda theirs: [ak.fill_none(theirs, np.nan)], events.nbytes
    )


# Each takes a number of rows, and has a goal: how many times as fast as its fastest rival to be.
JOBS = {
    "sum by 100,000 sparse keys": (sum_by_sparse_keys, 2),
    "sum by two keys": (sum_by_two_keys, 2),
    "median and deviation by 100,000 keys": (median_and_deviation, 2),
    "median and deviation by 1,000 keys": (partial(median_and_deviation, distinct=1000), 2),
    "top two by 100,000 keys": (top_two, 2),
    "top two by 1,000 keys": (partial(top_two, distinct=1000), 2),
    "mean by month of a cube with NaNs": (climatology, 2),
    **{
        f"{kind} {name}{suffix}": (partial(moving, name, keys_ascend=not suffix), 2)
        for suffix in ("", ", keys unsorted")
        for kind, name in [("moving", "average"), ("rolling", "mean"), ("rolling", "max")]
    },
    "sums of lists": (sums_of_lists, 3),
    "leading objects of lists": (leading_objects, 3),
}
