"""Runs the CPU's kernels on wild offsets, ids and indices. Another thread may change them."""

import sys
import threading

import numpy as np

import accy

turns, is_changing, is_thorough = map(int, sys.argv[1:])
random, ROWS = np.random.default_rng(0), 140_003
x, wide = np.ones(ROWS, "float32"), np.ones((ROWS, 5), "float32")
offsets, ids, mask = np.zeros(40_000, "int32"), np.zeros(ROWS, "int32"), np.zeros(ROWS, bool)


def scramble(random, is_wild=True):
    for array, limit in [(offsets, ROWS), (ids, 5000)]:
        values = random.integers(0, limit + 1, array.size)
        if not is_wild or random.random() < 0.7:
            values.sort()
        if is_wild and random.random() < 0.5:
            values[random.integers(array.size, size=50)] = random.integers(-(2**31), 2**31, 50)
        array[:] = values
    offsets[[0, -1]], mask[:] = (0, ROWS), random.random(ROWS) < random.random()


REFUSING = [lambda: accy.segment_sum(x, offsets)]  # These raise at a wild offset or index.
CALLS = [lambda: accy.segment_cumsum(x, offsets, mode="clip", reverse=True)]
if is_thorough:
    REFUSING += [
        lambda: accy.segment_var(x, offsets),
        lambda: accy.segment_sum(x, [0, ROWS], indices=ids),
    ]
    REFUSING += [lambda: accy.segment_cumsum(wide, offsets), lambda: accy.take(wide, ids, 0)]
    REFUSING += [
        lambda: accy.rolling("sum", x, 3, offsets),
        lambda: accy.segment_median(x, offsets),
    ]
    REFUSING += [lambda each=each: accy.rolling("max", each, 20, offsets) for each in (x, wide)]
    CALLS += [
        lambda: accy.segment_median(x, segment_ids=ids, num_segments=4000, mode="drop"),
        lambda: accy.segment_cumsum(x, accy.segments(keys=ids)),
        lambda: accy.segment_sum(wide, offsets[:300], indices=ids, mode="clip"),
        lambda: accy.segment_mean(x, segment_ids=ids, num_segments=4000, mode="drop"),
        lambda: accy.segment_sum(x, offsets[:300], indices=ids, mode="clip"),
        lambda: accy.segment_max(wide, segment_ids=ids, num_segments=4000, mode="drop"),
        lambda: accy.segments(segment_ids=ids, num_segments=4000, mode="drop").order,
        lambda: accy.argsort(ids),
        lambda: accy.compress(mask, x),
        lambda: accy.compress(mask, wide, 0),
        lambda: accy.transpose(x[:140_000].reshape(700, 200)),
        lambda: accy.transpose(wide),
        lambda: accy.segment_argsort(ids, offsets, mode="clip"),
        lambda: accy.segment_softmax(x, offsets[:2000], mode="clip"),  # Overlaps multiply the work.
        lambda: accy.top_k(ids[:140_000].reshape(7, -1), 9),
        lambda: accy.top_k(ids[:140_000].reshape(-1, 7), 3),
        lambda: accy.segment_var(x, offsets[:300], mode="clip"),
        lambda: accy.segment_sum(x, segment_ids=ids, num_segments=ROWS, mode="drop"),
        lambda: accy.sum(wide[::-1, :3], 1),
        lambda: accy.unique(ids, return_inverse=True),
        lambda: accy.searchsorted(offsets, ids),
        lambda: accy.repeat(x, mask.view("uint8")),
    ]


def change():
    random = np.random.default_rng(1)
    while True:
        scramble(random)


# A call that only ever raised would show the sanitizers no kernel, so each must take valid input.
scramble(random, is_wild=False)
for call in REFUSING + CALLS:
    call()
if is_changing:
    threading.Thread(target=change, daemon=True).start()
for _ in range(turns):
    scramble(random)
    for call in REFUSING + CALLS:
        try:
            call()
        except (ValueError, IndexError):
            if call not in REFUSING:
                raise
print("finished")
