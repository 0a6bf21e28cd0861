"""A group-by: several statistics of each shop's sales, with the keys sorted only once.

Usage: python examples/group_by.py [device]
"""

import sys

import numpy as np

import accy


@accy.fuse
def describe(sales, groups):
    in_order = accy.segment_sort(sales[groups.order], groups.offsets)
    return {
        "count": groups.counts,
        "mean": accy.segment_mean(sales, groups),
        "deviation": accy.segment_std(sales, groups, ddof=1),
        "median": in_order[groups.offsets[:-1] + (groups.counts - 1) // 2],
        "best row": accy.segment_argmax(sales, groups),
    }


device = sys.argv[1] if len(sys.argv) > 1 else "vulkan"

random = np.random.default_rng(0)
host_shops = random.choice(np.int32([104, 2201, 7, 90_210, 55]), 20_000)
host_sales = random.gamma(2, 1 + host_shops % 10).astype(np.float32)
shops, sales = (accy.asarray(each, device) for each in (host_shops, host_sales))

keys, ids = accy.unique(shops, return_inverse=True)
groups = accy.segments(segment_ids=ids, num_segments=len(keys))
columns = {"shop": keys, **describe(sales, groups)}

print(*(f"{name:>10}" for name in columns))
for row in zip(*map(accy.to_numpy, columns.values()), strict=True):
    print(*(f"{value:10.5g}" for value in row))
    rows = np.flatnonzero(host_shops == row[0])
    own = host_sales[rows].astype(float)
    median = np.quantile(own, 0.5, method="lower")
    expected = own.size, own.mean(), own.std(ddof=1), median, rows[own.argmax()]
    np.testing.assert_allclose(row[1:], expected, rtol=1e-5)
print("In every column, the results match NumPy's.")
