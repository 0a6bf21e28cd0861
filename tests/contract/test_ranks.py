"""Quantiles, and the best few rows of each segment."""

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same
from tests.contract.tables import assert_close, table
from tests.forms import covering

pytestmark = pytest.mark.quick("compiled")

NAN, INF = np.nan, np.inf
FORMS, SHAPES = ["offsets", "ids", "Segments"], [(300,), (120, 3)]
DTYPES = ["float32", "int64", "float64", "uint8", "float16", "uint64", "int32"]


@pytest.mark.parametrize(
    ("dtype", "form", "shape", "skips"), covering(DTYPES[:4], FORMS, SHAPES, [True, False])
)
def test_quantiles(device, dtype, form, shape, skips):
    data, q = table(form, dtype, shape), [0, 0.3, 0.5, 1]
    options = {"skipna": True, "where": data.mask} if skips else {}
    is_kept = data.mask & ~np.isnan(data.x) if skips else True
    result = accy.segment_quantile(
        data.x, q=q, **data.groups(form, device), **options, device=device
    )
    expected = data.reduced(lambda x, _: np.quantile(x.astype(float), q), [NAN] * 4, is_kept)
    assert_close(result, np.moveaxis(expected, -1, 0), dtype if "float" in dtype else float)


def test_quantiles_at_the_ends_of_the_range(device):
    x, offsets = np.float32([-3e38, 3e38, 1, INF, INF, INF, -INF, INF]), [0, 2, 4, 6, 8]
    expected = np.float32([[-3e38, 1, INF, -INF], [0, INF, INF, NAN]])
    assert_same(accy.segment_quantile(x, offsets, [0, 0.5], device=device), expected)
    assert_same(accy.segment_median([-1.7e308, 1.7e308], [0, 2], device=device), np.zeros(1))


def test_quantiles_along_another_axis(device):
    x = np.arange(24, dtype="float32").reshape(2, 4, 3) % 7
    expected = np.stack([np.quantile(part, [[0.25]], axis=1) for part in (x[:, :3], x[:, 3:])], 3)
    assert_close(
        accy.segment_quantile(x, [0, 3, 4], [[0.25]], axis=1, device=device), expected, "f4"
    )


@pytest.mark.parametrize("q", [50, -0.1, NAN, [0.5, 2], [NAN]])
def test_a_bad_quantile(device, q):
    with pytest.raises(ValueError, match="segment_quantile: q must be from 0 to 1"):
        accy.segment_quantile([1.0], [0, 1], q, device=device)


def test_segments_that_overlap_are_refused():
    assert accy.segment_median([9, 1, 3, 9], [1, 3], mode="clip").tolist() == [2]
    with pytest.raises(ValueError, match="offsets decrease"):
        accy.segment_median([1, 2, 3], [0, 3, 1, 3], mode="clip")


@pytest.mark.parametrize(
    ("dtype", "k", "form", "shape", "largest", "skips"),
    covering(DTYPES, [1, 2, 4, 7, 9], FORMS, SHAPES, [True, False], [False, True, True]),
)
def test_top_k(device, dtype, k, form, shape, largest, skips):
    data = table(form, dtype, shape)

    def best(x, rows):
        ranks = np.unique(x, return_inverse=True)[1]
        return [*rows[np.argsort(-ranks if largest else ranks, stable=True)], *[-1] * k][:k]

    options = {"where": data.mask} if skips else {}
    groups = data.groups(form, device)
    values, rows = accy.segment_top_k(
        data.x, k=k, largest=largest, **groups, **options, device=device
    )
    expected = np.moveaxis(data.reduced(best, [-1] * k, data.mask if skips else True), -1, 1)
    fill = np.array(NAN if "float" in dtype else 0, dtype)
    assert_same(rows, expected)
    assert_same(
        values, np.where(expected < 0, fill, np.take_along_axis(data.x[:, None], expected, 0))
    )


@pytest.mark.parametrize("k", [3, 5])
@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64"])
def test_top_k_tells_the_worst_value_from_no_value(device, dtype, k):
    least, most = (-INF, INF) if dtype == "float64" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    x, mask = np.array([least, least, most], dtype), [False, True, True]
    _, rows = accy.segment_top_k(x, [0, 3], k, where=mask, device=device)
    assert_same(rows, np.int64([[2, 1, -1, -1, -1][:k]]))


@pytest.mark.parametrize("shape", [(0,), (0, 2), (3, 0)])
def test_nothing_to_rank(device, shape):
    x, offsets, features = np.zeros(shape, "float32"), [0, 0, shape[0]], shape[1:]
    for name in ("median", "first", "last"):
        assert_same(
            getattr(accy, f"segment_{name}")(x, offsets, device=device),
            np.full((2, *features), NAN, "f4"),
        )
    for k in (0, 2, 6):
        padded = np.full((2, k, *features), NAN, "f4"), np.full((2, k, *features), -1)
        assert_same(accy.segment_top_k(x, offsets, k, device=device), padded)
    assert accy.segment_median(x[:0], [0], device=device).shape == (0, *features)


@pytest.mark.parametrize("dtype", ["float64", "int16", "float16", "uint64"])
@pytest.mark.parametrize("arranged", ["shuffled", "sorted", "tied"])
def test_quantiles_of_long_segments(compiled, dtype, arranged):
    random, rows = np.random.default_rng(0), 300_000
    ids, x = random.zipf(1.6, rows).clip(max=50), random.integers(0, 2000, rows).astype(dtype)
    x = {"shuffled": x, "sorted": np.sort(x), "tied": x % 2}[arranged]
    expected = [np.quantile(x[ids == k].astype(float), [0.9, 0.5]) for k in range(1, 51)]
    result = accy.segment_quantile(x, q=[0.9, 0.5], segment_ids=ids - 1)
    assert_same(result, np.transpose(expected).astype(result.dtype))


@pytest.mark.parametrize(
    ("dtype", "fill", "filled"),
    [("T", None, ""), ("T", "none", "none"), ("U1", "none", "none"), (object, [1, 2], [1, 2])],
)
def test_a_row_of_minus_one_takes_the_fill_among_strings(dtype, fill, filled):
    names = np.array(["a", "b"], dtype)
    assert accy.take(names, [1, -1], mode="fill", fill=fill).tolist() == ["b", filled]
