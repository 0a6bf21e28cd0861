"""Dates and durations keep their dtype, and NumPy's rules for NaT."""

import datetime

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same
from tests.contract.tables import table

pytestmark = pytest.mark.quick("compiled")

DAYS = np.array(["2020-03-01", "NaT", "1969-12-30", "2020-03-01", "2021-01-01"], "M8[D]")
HOURS = np.array([5, -7, "NaT", 0, 48], "m8[h]")


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("min", "M8[ns]"),
        ("max", "M8[D]"),
        ("sum", "m8[s]"),
        ("mean", "m8[s]"),
        ("last", "M8[s]"),
        ("median", "m8[us]"),
    ],
)
def test_segment_reductions(device, name, dtype, skipna):
    data, empty = table("ids", dtype), np.array(0 if name == "sum" else "NaT", dtype)
    reduce = {"last": lambda x: x[-1], "median": lambda x: np.quantile(x, 0.5)}.get(
        name
    ) or getattr(np, name)
    expected = data.reduced(lambda x, _: reduce(x), empty, ~np.isnat(data.x) if skipna else True)
    result = getattr(accy, f"segment_{name}")(
        data.x, **data.groups("ids", device), skipna=skipna, device=device
    )
    assert_same(result, expected)


def test_a_mean_whose_sum_would_wrap(device):
    ticks = [2**62 + 1, 2**62 + 2, 2**63 - 1, -(2**63) + 1, -(2**63) + 2]
    expected = np.array([sum(ticks[:3]) // 3, -(2**63) + 2], "m8[ns]")
    assert_same(accy.segment_mean(np.array(ticks, "m8[ns]"), [0, 3, 5], device=device), expected)


def test_the_other_operations(device):
    on = {"device": device}
    assert_same(accy.cummax(DAYS[2:], **on), np.maximum.accumulate(DAYS[2:]))
    assert_same(accy.cummin(DAYS, **on), np.minimum.accumulate(DAYS))
    assert_same(accy.cummin(DAYS[1:], skipna=True, **on), DAYS[[1, 2, 2, 2]])
    assert_same(accy.cumsum(HOURS, initial=datetime.timedelta(1), **on), np.cumsum(HOURS) + 24)
    assert_same(accy.max(DAYS, skipna=True, **on), DAYS[4])
    assert_same(accy.segment_argmax(DAYS, [0, 3, 5], **on), np.int64([1, 4]))
    assert_same(accy.segment_argmin(DAYS, [0, 3, 5], **on), np.int64([1, 3]))
    assert_same(accy.segment_first(DAYS, [0, 0, 5], fill=DAYS[4], **on), DAYS[[4, 0]])
    assert_same(accy.segment_top_k(DAYS, [0, 5], 2, largest=False, **on)[0], DAYS[None, [2, 0]])
    assert_same(
        accy.segment_shift(DAYS, accy.segments(keys=[1, 0, 1, 0, 1]), **on), DAYS[[1, 1, 0, 1, 2]]
    )
    assert_same(accy.rolling("max", DAYS, 2, **on), DAYS[[0, 1, 1, 3, 4]])
    assert_same(accy.take(DAYS, [4, -1], mode="fill", **on), DAYS[[4, 1]])
    noon = np.datetime64("2000-01-01T12")
    assert_same(
        accy.where(np.timedelta64(0) < HOURS, DAYS, noon, **on),
        np.where(np.timedelta64(0) < HOURS, DAYS, noon),
    )


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("unit", ["D", "h", "M"])
def test_searches(device, side, unit):
    needles, order = DAYS.astype(f"M8[{unit}]"), np.argsort(DAYS)
    expected = np.searchsorted(DAYS, needles, side, order)
    assert_same(accy.searchsorted(DAYS, needles, side, order, device=device), expected)


FUNCTIONS = {
    "differences": lambda t, d: (t[1:] - t[:-1], np.diff(d), t - d, d + t, -d, abs(d)),
    "comparisons": lambda t, d: (t > t[0], t != t, t == t[::-1], d <= np.timedelta64(1, "D")),
    "numbers of days": lambda t, d: (t - np.datetime64("2020-01-01")) / np.timedelta64(1, "D"),
    "extremes": lambda t, d: (np.maximum(t, t + d), np.fmin(t, t[::-1]), t[2:].min(), d[3:].mean()),
    "choices": lambda t, d: (np.where(np.isnat(t), np.datetime64("2000"), t), t[d > d[3]], t),
    "computed": lambda t, d: (t.astype("M8[M]") < t, d * 2, d // d[0], t + 1, t.astype("int64")),
    "moved": lambda t, d: (t[1:].reshape(2, 2).T, np.broadcast_to(d, (2, 5)), t.copy()),
    "read midway": lambda t, d: (d.cumsum(), np.ptp(d[3:]), np.concatenate([t + d, t])),
    "Python's": lambda t, d: (t[2:] >= datetime.date(2020, 3, 1), np.zeros_like(d)),
}


@pytest.mark.filterwarnings("ignore:The 'generic' unit")  # NumPy 2.5 says so of a date plus 1.
@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_fused_functions(device, name):
    function = FUNCTIONS[name]
    assert_same(accy.fuse(function)(DAYS, HOURS, device=device), function(DAYS, HOURS))


def test_gaps_between_events_are_one_program(device):
    import pandas as pd

    @accy.fuse
    def long_gaps(t, groups):
        gap = t - accy.segment_shift(t, groups)
        return accy.segment_count(gap, groups, where=gap > pd.Timedelta(days=200))

    groups = accy.segments([0, 2, 5])
    assert_same(long_gaps(DAYS, groups, device=device), np.int64([0, 2]))
    assert "values" not in str(accy.explain(long_gaps, DAYS, groups, device=device))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: accy.segment_mean(DAYS, [0, 5]), TypeError, "must hold numbers"),
        (lambda: accy.cumprod(HOURS), TypeError, "must hold numbers"),
        (lambda: accy.segment_var(HOURS, [0, 5]), TypeError, "must hold numbers"),
        (lambda: accy.cumsum(HOURS, dtype=float), TypeError, "convert x with astype"),
        (lambda: accy.segment_max(DAYS, [0, 5], fill=0), TypeError, "one numpy.datetime64"),
        (
            lambda: accy.segment_max(DAYS, [0, 5], fill=DAYS[0] + HOURS[0]),
            ValueError,
            "a unit that can",
        ),
        (lambda: accy.where([True] * 5, DAYS, 0), TypeError, "make both dates"),
        (lambda: accy.searchsorted(DAYS, HOURS), TypeError, "make both dates"),
        (
            lambda: accy.segment_shift(HOURS.astype("m8[s]"), [0, 5], fill=np.timedelta64(1, "M")),
            ValueError,
            "a unit that can",
        ),
    ],
)
def test_what_has_no_meaning_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_difference_that_fits_though_an_operand_does_not(device):
    late, early = np.array(["2263-01-01", "NaT"], "M8[D]"), np.array(["2262-01-01"], "M8[ns]")
    result = accy.fuse(lambda a, b: a - b)(late, early, device=device)
    assert_same(result, np.array([365, "NaT"], "m8[D]").astype("m8[ns]"))


@pytest.mark.parametrize("times", [DAYS, HOURS])
def test_the_nat_of_pandas_fills_either_kind(times):
    import pandas as pd

    assert_same(accy.segment_shift(times, [0, 5], fill=pd.NaT), accy.segment_shift(times, [0, 5]))
