"""`where=` and `skipna=`: a skipped element counts as absent."""

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same
from tests.contract.tables import assert_close, table
from tests.forms import covering

pytestmark = pytest.mark.quick("compiled")

NAN, INF = np.nan, np.inf
REDUCTIONS = {
    "sum": (lambda x, _: x.sum(dtype=float), 0),
    "prod": (lambda x, _: np.sign(x).prod(), 1),
    "mean": (lambda x, _: x.mean(dtype=float), NAN),
    "min": (lambda x, _: x.min(), INF),
    "max": (lambda x, _: x.max(), -INF),
    "var": (lambda x, _: x.var(dtype=float), NAN),
    "std": (lambda x, _: x.std(dtype=float), NAN),
    "logsumexp": (lambda x, _: np.logaddexp.reduce(x, dtype=float), -INF),
    "argmin": (lambda x, rows: rows[x.argmin()], -1),
    "argmax": (lambda x, rows: rows[x.argmax()], -1),
    "count": (lambda x, _: x.size, 0),
    "first": (lambda x, _: x[0], NAN),
    "last": (lambda x, _: x[-1], NAN),
    "median": (lambda x, _: np.median(x), NAN),
}
FORMS, SHAPES = ["offsets", "ids", "Segments"], [(300,), (120, 3)]
SKIPS = ["skipna", "both", "where", "neither"]


def skipped(data, skip):
    """The options, and the elements that they keep."""
    options, is_kept = {"skipna": skip in ("skipna", "both")}, True
    if options["skipna"]:
        is_kept = ~np.isnan(data.x)
    if skip in ("where", "both"):
        options["where"], is_kept = data.mask, is_kept & data.mask
    return options, is_kept


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(
    ("name", "form", "shape", "skip"), covering([*REDUCTIONS], FORMS, SHAPES, SKIPS)
)
def test_segment_reductions(device, name, form, shape, skip):
    data = table(form, shape=shape)
    options, is_kept = skipped(data, skip)
    x = np.sign(data.x) if name == "prod" else data.x
    result = getattr(accy, f"segment_{name}")(
        x, **data.groups(form, device), **options, device=device
    )
    dtype = "int64" if name in ("argmin", "argmax", "count") else "float32"
    assert_close(result, data.reduced(*REDUCTIONS[name], is_kept), dtype)


@pytest.mark.parametrize("name", ["mean", "max", "var", "std", "count", "first", "last", "median"])
def test_a_segment_of_nothing_else_is_empty(device, name):
    x, reduce = np.float32([NAN, 2, NAN, 2]), getattr(accy, f"segment_{name}")
    result = accy.to_numpy(reduce(x, [0, 1, 1, 4], skipna=True, fill=7, device=device))
    assert result.tolist() == [7, 7, 0 if name in ("var", "std") else 2]


@pytest.mark.parametrize(
    ("name", "ufunc", "identity"),
    [
        ("cumsum", np.add, 0),
        ("cumprod", np.multiply, 1),
        ("cummin", np.minimum, INF),
        ("cummax", np.maximum, -INF),
        ("logcumsumexp", np.logaddexp, -INF),
    ],
)
@pytest.mark.parametrize("axis", [None, 0])
def test_a_scan_repeats_its_last_value(device, name, ufunc, identity, axis):
    data = table("ids", shape=(40, 3))
    x, mask = np.sign(data.x), data.mask[:, :1]
    x[0] = NAN
    filled = np.where(mask & ~np.isnan(x), x, identity).astype(float)
    result = getattr(accy, name)(x, axis, where=mask, skipna=True, device=device)
    assert_close(result, ufunc.accumulate(filled.ravel() if axis is None else filled), "float32")


def test_the_other_scans(device):
    x, on = np.float32([1, NAN, 2, 4]), {"skipna": True, "device": device}
    assert_same(accy.segment_cumsum(x, [0, 3, 4], **on), np.float32([1, 1, 3, 4]))
    assert_same(accy.cumulative_sum(x, include_initial=True, **on), np.float32([0, 1, 1, 3, 7]))
    assert_same(accy.cumulative_prod(x, **on), np.float32([1, 1, 2, 8]))
    assert_same(accy.linear_scan(0.5, x, **on), np.float32([1, 1, 2.5, 5.25]))
    assert_same(
        accy.cumsum([1, -5, 2], where=[True, False, True], monotone=True, **on), np.int64([1, 1, 3])
    )
    assert_same(
        accy.segment_softmax(np.float32([1, NAN, 1, NAN]), [0, 3, 4], **on),
        np.float32([0.5, 0, 0.5, 0]),
    )


def test_reductions_along_axes(device):
    x, on = np.float32([[1, NAN, 5], [NAN, NAN, 2]]), {"skipna": True, "device": device}
    assert_same(accy.sum(x, 0, **on), np.float32([1, 0, 7]))
    assert_same(accy.min(x, 0, **on), np.float32([1, INF, 2]))
    assert_same(accy.max(x, 1, where=[True, True, False], **on), np.float32([1, -INF]))
    assert_same(accy.vecdot(x, np.float32([2, 3, NAN]), **on), np.float32([2, 0]))


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "first", "last"])
def test_complex_numbers(device, name):
    x = np.complex64([[1j, complex(1, NAN)], [2, 3j], [complex(NAN, 1), 1]])
    expected = {"sum": [2 + 1j, 1 + 3j], "prod": [2j, 3j], "mean": [1 + 0.5j, 0.5 + 1.5j]}
    expected |= {"first": [1j, 3j], "last": [2, 1]}
    result = getattr(accy, f"segment_{name}")(x, [0, 3], skipna=True, device=device)
    assert_same(result, np.complex64([expected[name]]))


def test_gathered_and_weighted_rows(device):
    x, weights = np.ma.array([1, 9, 4], mask=[0, 1, 0]), [2, 1, NAN, 3, 5]
    given = {"indices": [0, 1, 0, 2, 2], "where": np.arange(5) != 4, "device": device}
    assert_same(
        accy.segment_mean(x, [0, 5], weights=weights, skipna=True, **given), np.float64([7])
    )


def test_a_huge_mean_and_an_integer_at_its_limit(device):
    x, on = np.array([1.5e308, NAN, 1.5e308]), {"skipna": True, "device": device}
    assert_same(accy.segment_mean(x, [0, 3], **on), np.array([1.5e308]))
    least = np.int32([5, -(2**31)])
    assert_same(accy.segment_argmax(least, [0, 2], where=[False, True], **on), np.int64([1]))


def test_a_mask_for_each_row():
    x = np.arange(6).reshape(3, 2)
    assert accy.segment_sum(x, [0, 3], where=[True, False, True]).tolist() == [[4, 6]]
    assert accy.segment_sum(x.T, [0, 3], axis=1, where=[True, False, True]).tolist() == [[4], [6]]
    assert accy.segment_sum(x, [0, 3], where=[True, False]).tolist() == [[6, 0]]
    with pytest.raises(ValueError, match=r"where could be for the 2 rows .*reshape\(\(2, 1\)\)"):
        accy.segment_sum(x[:2], [0, 2], where=[True, False])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"where": [1, 0]}, TypeError, "where must hold bools"),
        ({"where": [True] * 3}, ValueError, r"where has shape \(3,\)"),
        ({"where": [[True] * 2] * 2}, ValueError, "must broadcast to"),
        ({"skipna": "no"}, TypeError, "skipna must be True or False"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=f"^accy.cumsum: .*{message}"):
        accy.cumsum([1, 2], **options)


def test_a_new_mask_of_the_same_shape_is_read(device):
    fused = accy.fuse(lambda x, m: (accy.segment_mean(x, [0, 2], where=m), accy.sum(x, where=~m)))
    for mask, mean in ([True, False], 1), ([False, True], 3):
        x, mask = np.float32([1, 3]), np.array(mask)
        assert_same(
            accy.segment_mean(x, np.array([0, 2]), where=mask, device=device), np.float32([mean])
        )
        assert_same(fused(x, mask, device=device), (np.float32([mean]), np.float32(4 - mean)))


@pytest.mark.parametrize(
    "names",
    [["a", NAN, "nan", NAN], np.ma.array(["a", None, "b", "c"], mask=[0, 0, 0, 1])],
)
def test_every_gap_among_strings_is_left_out_of_a_count(names):
    assert accy.segment_count(names, [0, 2, 4], skipna=True).tolist() == [1, 1]
