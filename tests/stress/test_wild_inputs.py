"""Any offsets, ids and indices, with every access checked.

The emulator's guard pages check the CUDA kernels, and `strayed` the shaders.
"""

import numpy as np
import pytest

import accy
from tests.oracle import assert_reduction
from tests.support import offsets_of


def wild(random, dtype, count, within):
    limits = np.iinfo(dtype)
    edges = [limits.min, limits.max, -1, 0, within, 2**31, 2**32, 2**32 + 3, 3 - 2**32, 2**63]
    edges = np.array([edge for edge in edges if limits.min <= edge <= limits.max], dtype)
    plain = random.integers(0, min(within, limits.max), count, dtype, endpoint=True)
    values = np.where(random.random(count) < 0.2, random.choice(edges, count), plain)
    return np.sort(values) if random.random() < 0.3 else values


@pytest.mark.parametrize("name", ["vulkan", "emulator", "cuda"])
def test_wild_offsets_and_ids(name, request, full):
    device, random = request.getfixturevalue(name), np.random.default_rng(0)
    strayed = request.getfixturevalue("strayed") if name == "vulkan" else None
    dtypes = ["int8", "uint16", "int32", "uint32", "int64", "uint64"] if full else ["int64"]
    for turn in range(240 if full else 6):
        dtype, rows = random.choice(dtypes), random.choice([64, 8192] + [0, 1, 70_000] * full)
        host = random.integers(-9, 9, (rows, *[(), (3,)][turn % 2 * full])).astype("float32")
        x, offsets = accy.asarray(host, device), wild(random, dtype, 64, rows)
        placed = accy.asarray(offsets, device)
        schedules = accy.schedules(accy.segment_sum, x, placed, mode="clip")
        for schedule in {each.algorithm: each for each in reversed(schedules)}.values():
            result = accy.segment_sum(x, placed, mode="clip", schedule=schedule)
            assert_reduction(result, "sum", host, offsets)
        accy.segment_cumsum(x, placed, mode="clip", reverse=True)  # Its values are unspecified.
        with pytest.raises(ValueError, match="offsets"):
            accy.segment_sum(x, placed)

        ids = wild(random, dtype, rows, 63)
        groups = [host[ids == segment] for segment in range(63)]
        placed = accy.asarray(ids, device)
        result = accy.segment_mean(x, segment_ids=placed, num_segments=63, mode="drop")
        assert_reduction(result, "mean", np.concatenate(groups), offsets_of([*map(len, groups)]))
    assert not (strayed and strayed())


@pytest.mark.parametrize("name", ["cpu", "vulkan", "emulator", "cuda"])
def test_wild_indices(name, request, full):
    device, random = request.getfixturevalue(name), np.random.default_rng(0)
    strayed = request.getfixturevalue("strayed") if name == "vulkan" else None
    dtypes = ["int8", "uint16", "int32", "uint32", "int64", "uint64"] if full else ["int64"]
    for turn in range(60 if full else 2):
        rows, count = random.choice([1, 63, 5000]), random.choice([4000, 140_000])
        host = random.integers(-9, 9, (rows, *[(), (4,)][turn % 2 * full])).astype("float32")
        indices = wild(random, random.choice(dtypes), count, rows)
        x, placed = (accy.asarray(each, device) for each in (host, indices))
        expected = host[indices.astype(object).clip(0, rows - 1).astype(int)]
        assert (accy.to_numpy(accy.take(x, placed, 0, mode="clip")) == expected).all()
        offsets = [0, 1, count // 2, count]
        result = accy.segment_sum(x, offsets, indices=placed, mode="clip")
        assert_reduction(result, "sum", expected, offsets)
        if -rows <= int(indices.min()) and int(indices.max()) < rows:  # Any int8, of 5000 rows.
            assert (accy.to_numpy(accy.take(x, placed, 0)) == host[indices]).all()
            result = accy.segment_sum(x, offsets, indices=placed)
            assert_reduction(result, "sum", host[indices], offsets)
        else:
            with pytest.raises(IndexError, match="indices"):
                accy.take(x, placed, 0)
            with pytest.raises(IndexError, match="indices"):
                accy.segment_sum(x, offsets, indices=placed)
        places = accy.to_numpy(accy.searchsorted(placed, placed))  # They may not be sorted.
        assert 0 <= places.min() <= places.max() <= count
    assert not (strayed and strayed())
