"""Shifts, moving windows, and scans that start afresh in each segment."""

from itertools import pairwise

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same, assert_same_with_signs
from tests.contract.tables import assert_close, table
from tests.forms import covering

pytestmark = pytest.mark.quick("compiled")

NAN, INF = np.nan, np.inf
FORMS, SHAPES = ["offsets", "Segments"], [(300,), (300,), (120, 3)]
EMPTY = {"sum": 0.0, "mean": NAN, "min": INF, "max": -INF, "var": NAN, "std": NAN}
AFFINE = accy.Operator(lambda p, q: (p[0] * q[0], p[1] * q[0] + q[1]), identity=(1, 0))


@pytest.mark.parametrize(
    ("name", "window", "form", "shape", "skips"),
    covering([*EMPTY], [7, 2, 1, 260, 10**12], FORMS, SHAPES[1:], [True, False, False]),
)
def test_rolling(device, name, window, form, shape, skips):
    data = table(form, shape=shape)
    options = {"skipna": True, "where": data.mask} if skips else {}
    is_kept = data.mask & ~np.isnan(data.x) if skips else True
    result = accy.rolling(
        name, data.x, window, **data.groups(form, device), **options, device=device
    )
    expected = data.windowed(
        lambda x: getattr(np, name)(x.astype(float)), EMPTY[name], window, is_kept
    )
    assert_close(result, expected, "float32")


def test_rolling_along_an_axis(device):
    x = np.int8([[100, 100, 100], [1, 2, 4]])
    assert_same(
        accy.rolling("sum", x, 2, axis=1, device=device), np.int64([[100, 200, 200], [1, 3, 6]])
    )
    assert_same(accy.rolling("var", x[1], 2, ddof=1, device=device), np.array([NAN, 0.5, 2]))
    assert_same(
        accy.rolling("mean", np.complex64([2j, 4, 0]), 2, device=device),
        np.complex64([2j, 2 + 1j, 2]),
    )
    assert accy.rolling("max", x[:, :0], 2, axis=1, device=device).shape == (2, 0)


@pytest.mark.parametrize("name", ["sum", "mean", "var"])
def test_a_huge_value_touches_only_its_windows(device, name):
    x = np.ones(40, "float32")
    x[[9, 20, 30]] = 1e30, INF, NAN
    is_clean = np.convolve(x != 1, np.ones(4))[:40] == 0
    result = accy.to_numpy(accy.rolling(name, x, 4, device=device))
    assert (result[is_clean][3:] == {"sum": 4, "mean": 1, "var": 0}[name]).all()
    assert not (result[~is_clean] < 1e20).any()


def test_a_window_keeps_the_range_and_the_digits(device):
    assert_same(accy.rolling("mean", np.full(5, 1.5e308), 2, device=device), np.full(5, 1.5e308))
    far = 17 * 10**17 + np.int64([0, 100, 200, 500])
    assert_same(accy.rolling("var", far, 2, device=device), np.array([0.0, 2500, 2500, 22500]))


def test_rolling_by_an_operator(device):
    a, b = np.int32([2, 3, -1, 2, 5]), np.int32([1, 1, 4, 0, 2])
    result = accy.rolling(AFFINE, (a, b), 3, device=device)
    assert_same(result, (np.int32([2, 6, -6, -6, -10]), np.int32([1, 4, 0, 6, 42])))
    greatest, x = accy.Operator(np.maximum, 0), np.float32([-3, NAN, NAN, -5])
    assert_same(
        accy.rolling(greatest, x, 2, skipna=True, device=device), np.float32([-3, -3, 0, -5])
    )
    assert_same(
        accy.rolling(np.multiply, x, 4, skipna=True, device=device), np.float32([-3, -3, -3, 15])
    )


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        (("sum", [1], 0), ValueError, "window must be at least 1"),
        (("sum", [1], "3D"), TypeError, "window must be an integer"),
        (("sum", [1], 2.0), TypeError, "window must be an integer"),
        (("median", [1], 2), ValueError, "statistic must be 'sum'"),
        ((np.mean, [1], 2), TypeError, "must be an accy.Operator"),
        (("sum", [1], 2, [0, 2]), ValueError, r"offsets\[1\] is 2"),
    ],
)
def test_bad_arguments_of_rolling(given, error, message):
    with pytest.raises(error, match=f"^accy.rolling: .*{message}"):
        accy.rolling(*given)


@pytest.mark.parametrize(
    ("dtype", "periods", "form", "shape"),
    covering(["float32", "int64", "complex64", "bool"], [1, -2, 0, 10**20], FORMS, SHAPES[1:]),
)
def test_shift(device, dtype, periods, form, shape):
    data = table(form, dtype, shape)
    expected = np.full_like(data.x, NAN if data.x.dtype.kind in "fc" else 0)
    for segment in range(data.segments):
        rows = np.flatnonzero(data.ids == segment).tolist()
        for k, row in enumerate(rows):
            if 0 <= k - periods < len(rows):
                expected[row] = data.x[rows[k - periods]]
    groups = data.groups(form, device)["offsets"]
    assert_same(accy.segment_shift(data.x, groups, periods, device=device), expected)


def test_shift_with_a_fill(device):
    x = np.int32([[1, 2, 3]])
    assert_same(
        accy.segment_shift(x, [0, 2, 3], axis=1, fill=-1, device=device), np.int32([[-1, 1, -1]])
    )
    assert accy.segment_shift(x[:0], [0, 0], device=device).shape == (0, 3)


@pytest.mark.parametrize(
    ("initial", "form", "shape", "reverse"),
    covering([None, "number", "table"], FORMS, SHAPES[1:], [False, False, True]),
)
def test_linear_scan_by_segments(device, initial, form, shape, reverse):
    data = table(form, shape=shape)
    a = np.where(data.mask, 0.5, -1).astype("float32")
    starts = np.arange(data.segments * a[0].size, dtype="float32").reshape(-1, *shape[1:])
    given = {None: None, "number": 3, "table": starts}[initial]
    expected = np.zeros(shape)
    for segment in range(data.segments):
        h = starts[segment] if initial == "table" else given or 0
        for row in np.flatnonzero(data.ids == segment)[:: -1 if reverse else 1]:
            expected[row] = h = a[row].astype(float) * h + data.x[row]
    options = {"initial": given, "reverse": reverse, **data.groups(form, device)}
    assert_close(accy.linear_scan(a, data.x, 0, **options, device=device), expected, "float32")


def test_nothing_crosses_a_boundary(device):
    a, b = np.float32([INF, NAN, INF, 2]), np.float32([1, 1, 1, 1])
    result = accy.linear_scan(a, b, offsets=[0, 2, 3, 4], initial=[1, -1, 5], device=device)
    assert_same(result, np.float32([INF, NAN, -INF, 11]))
    turned = accy.linear_scan(
        1j, np.complex64([1, 1, 1]), offsets=[0, 2, 3], initial=2j, device=device
    )
    assert_same(turned, np.complex64([-1, 1 - 1j, -1]))


@pytest.mark.parametrize("exclusive", [False, True])
def test_a_segment_scan_starts_from_its_own_initial(device, exclusive):
    x, groups = np.int32([1, 2, 3, 4]), accy.segments(segment_ids=[2, 0, 2, -1], mode="drop")
    on = {"exclusive": exclusive, "device": device}
    sums = accy.segment_scan(np.add, x, groups, initial=[10, 20, 30], **on)
    assert_same(sums, np.int32([30, 10, 31, 0] if exclusive else [31, 12, 34, 0]))
    _, states = accy.segment_scan(
        AFFINE, (x, x), groups, initial=(1, [1, 0, 2]), reverse=True, **on
    )
    assert_same(states, np.int32([9, 1, 2, 0] if exclusive else [10, 4, 9, 0]))


@pytest.mark.parametrize("shape", [(9000,), (3000, 3), (600, 40)])
@pytest.mark.parametrize("window", [3, 17, 2500])
def test_windows_across_the_cpus_tiles(compiled, shape, window):
    x = np.random.default_rng(0).integers(-9, 9, shape).astype("float32")
    edges = np.array([5, 6, 6, len(x) // 3, len(x) - 7])
    expected, groups = np.zeros_like(x), accy.segments(edges, mode="clip")
    for begin, end in pairwise(edges):
        sums = x[begin:end].cumsum(0)
        expected[begin:end] = sums
        expected[begin:end][window:] -= sums[:-window]
    assert_same(accy.rolling("sum", x, window, groups), expected)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_extremes_of_special_values(device, dtype):
    x = np.array([-INF, -0.0, 0, -0.0, -2, NAN, -NAN, 1, INF, 3], dtype)
    greatest = [-INF, -0.0, 0, 0, -0.0, NAN, NAN, NAN, INF, INF]
    least = [-INF, -INF, -0.0, -0.0, -2, NAN, NAN, NAN, 1, 3]
    for name, expected in ("max", greatest), ("min", least):
        assert_same_with_signs(accy.rolling(name, x, 2, device=device), np.array(expected, dtype))


def test_a_moving_average_by_keys_that_come_in_runs(device):
    keys, x = np.repeat([9, 2, 5], 2000), np.random.default_rng(0).normal(size=6000)
    x[[1000, 3000]], groups = (INF, 1e300), accy.segments(keys=keys)
    expected, starts = np.zeros(6000), {2: 10.0, 5: 20.0, 9: 30.0}
    for row, key in enumerate(keys):
        expected[row] = starts[key] = 0.75 * starts[key] + x[row]
    result = accy.linear_scan(0.75, x, offsets=groups, initial=[10, 20, 30], device=device)
    assert_close(result, expected, float, 1e-12)
    assert_same(accy.segment_sort(keys, groups, device=device), keys)
    assert_same(accy.segment_shift(keys, groups, 1999, device=device)[1999::2000], keys[::2000])


@pytest.mark.parametrize("first", [NAN, INF])
@pytest.mark.parametrize("shape", [(6,), (6, 3), (3000,), (600, 5)])
def test_a_first_factor_multiplies_the_zero_that_a_scan_starts_from(device, shape, first):
    a, b, half = np.ones(shape), np.ones(shape), shape[0] // 2
    a[half] = first
    expected = np.concatenate([b[:half].cumsum(0), NAN * b[half:]])
    assert_same(accy.linear_scan(a, b, 0, offsets=[0, half, 2 * half], device=device), expected)
    assert_same(accy.linear_scan(a[half:], b[half:], 0, device=device), expected[half:])
