"""A group-by on a Polars table, whose keys are strings and dates, and whose prices have gaps.

Usage: python examples/group_by.py [device]

It needs Polars, which also checks the results.
"""

import sys

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import accy

ROWS, WINDOW = 50_000, 30


@accy.fuse
def summary(price, quantity, groups):
    _, dearest = accy.segment_top_k(price, groups, 1, skipna=True)
    return {
        "priced": accy.segment_count(price, groups, skipna=True),
        "revenue": accy.segment_sum(price * quantity, groups, skipna=True),
        "median": accy.segment_median(price, groups, skipna=True),
        "deviation": accy.segment_std(price, groups, ddof=1, skipna=True),
        "dearest row": dearest[:, 0],
    }


@accy.fuse
def history(day, price, by_shop):
    """The results are in the table's own order, though each shop's rows lie apart."""
    return {
        "days since": (day - accy.segment_shift(day, by_shop)) / np.timedelta64(1, "D"),
        "usual price": accy.rolling("mean", price, WINDOW, by_shop, skipna=True),
    }


device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
random = np.random.default_rng(0)
sales = pl.DataFrame(
    {
        "shop": random.choice(["Leeds", "Bath", "York"], ROWS),
        "day": np.sort(random.integers(730, size=ROWS)) + np.datetime64("2024-01-01"),
        "price": pl.Series(random.gamma(2, 5, ROWS)).set(
            pl.Series(random.random(ROWS) < 0.05), None
        ),
        "quantity": random.integers(1, 9, ROWS),
    }
).with_columns(year=pl.col("day").dt.year())

groups = accy.segments(keys=(sales["shop"], sales["year"]), device=device)
shops, years = groups.keys
columns = summary(sales["price"], sales["quantity"], groups, device=device)
report = pl.DataFrame({"shop": shops.tolist(), "year": years, **columns})
print(report)

by_shop = accy.segments(keys=sales["shop"], device=device)
trends = history(sales["day"], sales["price"], by_shop, device=device)
print(sales.with_columns(**trends).tail(3))

price = pl.col("price")
expected = (
    sales.with_row_index()
    .group_by("shop", "year")
    .agg(
        price.count().alias("priced"),
        (price * pl.col("quantity")).sum().alias("revenue"),
        price.median().alias("median"),
        price.std().alias("deviation"),
        pl.col("index").get(price.arg_max()).alias("dearest row"),
    )
)
assert_frame_equal(report, expected.sort("shop", "year"), check_dtypes=False)
usual = sales.select(price.rolling_mean(WINDOW, min_samples=1).over("shop"))["price"]
np.testing.assert_allclose(trends["usual price"], usual)
waits = sales.select(pl.col("day").diff().over("shop").dt.total_days())["day"]
np.testing.assert_array_equal(trends["days since"], waits)
print("In every column, the results match Polars'.")
