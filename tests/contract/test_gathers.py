"""`take`, and `indices=`, `weights=` and `axis=` on segments."""

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_resident, assert_same, some, watch, whole_numbers
from tests.oracle import assert_reduction, assert_segment_scan
from tests.support import every_schedule, offsets_of, sample

OFFSETS = offsets_of([0, 3, 5000, 0, *np.random.default_rng(0).zipf(1.7, 60).clip(max=300), 0])
ROWS = int(OFFSETS[-1])


def positions(count, sources, dtype="int32"):
    least = -sources if np.dtype(dtype).kind == "i" else 0
    return np.random.default_rng(1).integers(least, sources, count).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "axis", "taken"),
    [
        ((5, 7), None, (3, 4)),
        ((50, 8), 0, (1001,)),
        ((3, 50, 5), 1, (2, 9)),
        ((3, 50), -1, ()),
        ((4, 0), 0, (3,)),
        ((0, 4), 0, (0,)),
    ],
)
def test_take_along_any_axis(device, shape, axis, taken):
    x = sample(shape, "float32")
    indices = np.asarray(positions(taken, max(x.size if axis is None else shape[axis], 1)))
    assert_same(accy.take(x, indices, axis, device=device), x.take(indices, axis))
    result = accy.take(accy.asarray(x, device), accy.asarray(indices, device), axis)
    assert_same(result, x.take(indices, axis))
    assert_resident(result, device)


@pytest.mark.parametrize("dtype", some(["bool", "complex128"], ["float16", "int64", "complex64"]))
def test_take_moves_any_dtype(device, dtype):
    x, indices = sample((40, 3), dtype), positions(101, 40)
    assert_same(accy.take(x, indices, 0, device=device), x[indices])


@pytest.mark.parametrize("dtype", some(["int64", "uint8"], ["int8", "int32", "uint32", "uint64"]))
def test_wild_indices_raise_or_are_clipped(device, dtype):
    x, limits = accy.asarray(np.float32([7, 8, 9]), device), np.iinfo(dtype)
    wild = [each for each in (3, -4, 2**32, limits.min, limits.max) if each]
    for value in (each for each in wild if limits.min <= each <= limits.max):
        host = np.array([1, value], dtype)
        for indices in (host, accy.asarray(host, device)):
            assert_same(accy.take(x, indices, mode="clip"), np.float32([8, 9 if value > 0 else 7]))
            with pytest.raises(IndexError, match=rf"^accy.take: indices\[1\] is {value}.*'clip'"):
                accy.take(x, indices)


def test_a_repeated_call_still_checks_its_indices(gpu):
    x = accy.asarray(np.float32([7, 8, 9]), gpu)
    good, bad, offsets = (accy.asarray(np.int32(each), gpu) for each in ([0, 2], [0, 3], [0, 2]))
    for call in (lambda i: accy.take(x, i), lambda i: accy.segment_sum(x, offsets, indices=i)):
        call(good), call(good)
        with pytest.raises(IndexError, match=r"indices\[1\] is 3"):
            call(bad)


@pytest.mark.parametrize("features", [(), (8,), pytest.param((3,), marks=pytest.mark.full)])
def test_a_sparse_product_under_every_schedule(device, thin, features):
    x, indices, weights = sample((90, *features), "float32"), positions(ROWS, 90), sample(ROWS, "f")
    rows = (x[indices].T * weights).T
    options = {"indices": indices, "weights": weights, "device": device}
    for schedule in thin(every_schedule(accy.segment_sum, x, OFFSETS, **options)):
        result = accy.segment_sum(x, OFFSETS, **options, schedule=schedule)
        assert_reduction(result, "sum", rows, OFFSETS)


@pytest.mark.parametrize("operator", some(["mean", "max"], ["sum", "min"]))
def test_gathered_rows_under_shuffled_ids(device, operator):
    x, indices, ids = sample((30, 2), "float32"), positions(200, 30), positions(200, 9, "uint8")
    weights, order = sample(200, "float32"), np.argsort(ids, stable=True)
    x_there, *given = (accy.asarray(each, device) for each in (x, ids, indices, weights))
    options = dict(zip(["segment_ids", "indices", "weights"], given, strict=True))
    result = getattr(accy, f"segment_{operator}")(x_there, **options, num_segments=10)
    rows = (x[indices] * weights[:, None])[order]
    assert_reduction(result, operator, rows, offsets_of(np.bincount(ids, minlength=10)))


def test_weights_for_each_head(device):
    x, indices, offsets = whole_numbers((6, 2, 5), "float32"), positions(9, 6), [0, 4, 4, 9]
    for shape in [(9, 2), (9, 2, 1), (9, 2, 5), (9, 1)]:
        weights = whole_numbers(shape, "float32", 1)
        rows = (x[indices].T * weights.reshape(*shape, *[1] * (3 - len(shape))).T).T
        result = accy.segment_sum(x, offsets, indices=indices, weights=weights, device=device)
        assert_reduction(result, "sum", rows, offsets)


@pytest.mark.parametrize(
    "dtypes",
    some(
        [("int32", "float32"), ("complex64", "complex64")],
        [("float16", "float16"), ("uint8", "int8"), ("float32", "complex64"), ("bool", "bool")],
    ),
    ids="-".join,
)
def test_weights_take_part_in_the_dtype(device, dtypes):
    x, weights = (whole_numbers(20, dtype, seed) for seed, dtype in enumerate(dtypes))
    result = accy.segment_sum(x, [0, 7, 20], weights=weights, device=device)
    assert_reduction(result, "sum", x * weights, [0, 7, 20])


@pytest.mark.parametrize(
    "dtypes", [("complex64", "float32"), ("float32", "complex64")], ids="-".join
)
def test_a_weighted_complex_product(device, dtypes):
    x, weights = (whole_numbers((4, 2), dtype, seed) for seed, dtype in enumerate(dtypes))
    result = accy.segment_prod(x, [0, 1, 4], weights=weights, device=device)
    np.testing.assert_allclose(result, np.multiply.reduceat(x * weights, [0, 1]), rtol=1e-6)


def test_clip_mode_clips_indices(device):
    x, indices = np.float32([1, 10, 100]), accy.asarray(np.int32([-5, 1, 2**31 - 1]), device)
    result = accy.segment_sum(x, [0, 1, 3], indices=indices, mode="clip", device=device)
    assert_same(result, np.float32([1, 110]))


def test_gathered_rows_are_never_stored(gpu, monkeypatch):
    x, indices = np.zeros((100, 64), "float32"), positions(2**17, 100)
    plan = accy.explain(accy.segment_sum, x, [0, 5, 2**17], indices=indices, device=gpu)
    assert plan.scratch_bytes < 0.05 * 2**17 * x[0].nbytes
    x, offsets, indices = (accy.asarray(a, gpu) for a in (x[:, 0], np.int32([0, 9]), indices[:9]))
    seen = watch(gpu, monkeypatch)
    accy.segment_sum(x, offsets, indices=indices, mode="clip")
    assert (len(seen["run"]), seen["upload"], seen["download"]) == (1, [], [])


@pytest.mark.parametrize(("shape", "axis"), [((3, 300), -1), ((2, 300, 3), 1)])
def test_segments_along_any_axis(device, shape, axis):
    x, offsets, indices = sample(shape, "float32"), [0, 0, 7, 290, 300], positions(300, 300)

    def rows_first(array):
        return np.moveaxis(accy.to_numpy(array), axis, 0)

    result = accy.segment_sum(x, offsets, axis=axis, indices=indices, device=device)
    assert_reduction(rows_first(result), "sum", rows_first(x)[indices], offsets)
    result = accy.segment_cumsum(x, offsets, axis=axis, device=device)
    assert_segment_scan(rows_first(result), rows_first(x), offsets)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"indices": [0.0, 1.0]}, TypeError, "indices must be integers"),
        ({"indices": [[0, 1]]}, ValueError, "indices must be 1-D"),
        ({"indices": [0, 2]}, IndexError, r"indices\[1\] is 2"),
        ({"indices": [0, 1, 1]}, ValueError, r"offsets\[1\] is 2"),
        ({"weights": [1, 2, 3]}, ValueError, "weights must have a value for each of the 2 rows"),
        ({"weights": np.ones((2, 2))}, ValueError, r"weights must.*\(3,\)"),
        ({"weights": ["a", "b"]}, TypeError, "weights must hold numbers"),
        ({"axis": 2}, np.exceptions.AxisError, "axis 2"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=f"^accy.segment_sum: .*{message}"):
        accy.segment_sum(np.ones((2, 3)), [0, 2], **options)


@pytest.mark.parametrize("dtype", ["float32", "int64", "complex64", "bool"])
def test_an_index_out_of_range_gives_the_fill(device, dtype):
    x, indices = np.arange(6).reshape(2, 3).astype(dtype), np.int64([[2, -1], [3, 2**40 + 1]])
    expected = np.full((2, 2, 2), np.nan if x.dtype.kind in "fc" else 0, dtype)
    expected[:, 0, 0] = x[:, 2]
    assert_same(accy.take(x, indices, 1, mode="fill", device=device), expected)
    assert_same(accy.take(x[:0], [0], mode="fill", fill=1, device=device), np.ones(1, dtype))


def test_a_fill_for_strings():
    assert accy.take(["a", "b"], [1, -1], mode="fill").tolist() == ["b", ""]
    assert accy.take(["a", "b"], [1, 2], mode="fill", fill="none").tolist() == ["b", "none"]
    with pytest.raises(ValueError, match="pass mode='fill'"):
        accy.take([1], [0], fill=3)


def test_a_sorter(device):
    a, sorter = np.float32([5, 1, 3]), np.int32([1, 2, 0])
    assert_same(accy.searchsorted(a, [3, 9], sorter=sorter, device=device), np.int64([1, 3]))
    for bad, message in [
        (sorter - 1, "out of range"),
        (sorter + 1, "out of range"),
        ([0], "shape"),
    ]:
        with pytest.raises(ValueError, match=f"accy.searchsorted: sorter has .*{message}"):
            accy.searchsorted(a, [3], sorter=bad, device=device)
