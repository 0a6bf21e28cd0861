"""Values and shapes at the edges of what a dtype or an index can hold."""

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_same, some
from tests.support import every_schedule, sample

pytestmark = [pytest.mark.quick("compiled"), pytest.mark.on_both_gpus]


def test_any_byte_but_zero_is_true(device):
    def results(x, library):
        ordered = library.argsort(x, stable=True), library.sort(x)
        return *ordered, library.cumsum(x), library.flatnonzero(x), library.compress(x, x)

    def logic(x, y):
        return x == y, x ^ y, ~x, x < y, np.where(x, 1, 2), x.astype(np.float32)

    odd = np.tile(np.uint8([2, 0, 255, 1, 0, 128]), 20).view(bool)
    clean, x = odd.view("uint8") != 0, accy.asarray(odd, device)
    got = [*results(x, accy), *accy.fuse(logic)(x, accy.asarray(odd[::-1], device)), accy.cummin(x)]
    wanted = [*results(clean, np), *logic(clean, clean[::-1]), np.minimum.accumulate(clean)]
    assert [accy.to_numpy(each).tolist() for each in got] == [each.tolist() for each in wanted]


@pytest.mark.parametrize("dtype", some(["float32"], ["float16", "float64"]))
def test_subnormals_are_told_apart(device, dtype):
    def tests(x, y):
        return x < y, x <= y, x == y, x != y, x.astype(bool), np.minimum(x, y)

    x = np.array([0, 3, 1, -2, 5, -7], dtype) * np.finfo(dtype).smallest_subnormal
    assert_same(accy.cummax(x, device=device), np.maximum.accumulate(x))
    assert_same(accy.segment_min(x, [0, 3, 6], device=device), x[[0, 5]])
    assert_same(accy.fuse(tests)(x, np.roll(x, 2), device=device), tests(x, np.roll(x, 2)))
    ordered, needles = np.sort(x), x.astype("float64")
    assert_same(accy.searchsorted(ordered, needles, device=device), ordered.searchsorted(needles))


@pytest.mark.parametrize("dtype", some(["float32", "float64"], ["complex64"]))
def test_a_mean_does_not_overflow_on_the_way(device, dtype):
    most, tiny = np.finfo(dtype).max, np.finfo(dtype).smallest_normal
    segments = [[most / 1.5] * 2, [-most] * 5001, [tiny, 3 * tiny], [most, most, -most, -most / 2]]
    x, offsets = np.concatenate(segments).astype(dtype), np.cumsum([0, *map(len, segments)])
    result = accy.segment_mean(x, offsets, device=device)
    np.testing.assert_allclose(result, [most / 1.5, -most, 2 * tiny, most / 8], rtol=1e-5)
    x[[0, 2, 3]] = np.inf, np.inf, -np.inf
    assert_same(
        accy.segment_mean(x, offsets, device=device).real[:2], x.real.dtype.type([np.inf, np.nan])
    )


@pytest.mark.parametrize(
    ("dtype", "spread"),
    [("float32", 1e-4), pytest.param("float64", 3e-9, marks=pytest.mark.full)],
)
def test_a_long_product_drifts_no_more_than_numpys(device, full, dtype, spread):
    x = (1 + spread * np.random.default_rng(0).normal(size=10**6)).astype(dtype)
    exact = np.cumprod(x, dtype=np.longdouble)
    error = np.abs(np.cumprod(x) / exact - 1).max()
    for schedule in every_schedule(accy.cumprod, x, device=device)[: None if full else 1]:
        result = accy.cumprod(x, device=device, schedule=schedule)
        assert np.abs(result / exact - 1).max() <= error, schedule


@pytest.mark.parametrize("dtype", some(["int32"], ["uint8", "bool"]))
def test_an_empty_mean_is_zero_in_an_integer_out(device, dtype):
    x, expected = np.int32([1, 2]), np.array([0, 1], dtype)
    assert_same(accy.segment_mean(x, [0, 0, 2], out=np.ones(2, dtype), device=device), expected)
    x, out = accy.asarray(x, device), accy.asarray(np.ones(2, dtype), device)
    assert_same(accy.segment_mean(x, [0, 0, 2], out=out), expected)


@pytest.mark.parametrize("shape", [(0, 2**32), (0, 2**20, 2**20), (2**20, 2**20, 0), (2**33, 0, 3)])
def test_an_empty_array_may_have_huge_axes(device, shape):
    host = np.empty(shape, "float32")
    x, empty = accy.asarray(host, device), shape.index(0)
    for axis in range(len(shape)):
        assert_same(accy.cumsum(x, axis), host)
    assert_same(accy.transpose(x), host.T)
    assert_same(accy.fuse(lambda x: x + 1)(x), host)
    assert_same(accy.zeros(shape, "float32", device=device), host)
    assert_same(accy.take(x, [], empty), host)
    assert_same(accy.compress([], x, empty), host)
    assert_same(accy.segment_sum(x, [0], axis=empty), host)
    assert_same(accy.segment_cumsum(x, [0], axis=empty), host)
    assert_same(accy.sum(x), np.float32(0))


def test_an_empty_sum_over_a_huge_axis(device):
    result = accy.sum(np.empty((0, 3, 2**32), "float32"), (0, 2), device=device)
    assert_same(result, np.zeros(3, "float32"))


HUGE = np.broadcast_to(np.array(0, ">i4"), 10**11)  # Reading it would take minutes.


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("x", lambda **on: accy.segment_sum(HUGE, segment_ids=HUGE, **on)),
        ("x", lambda **on: accy.asarray(HUGE, **on)),
        ("offsets", lambda **on: accy.segment_sum([1], HUGE, **on)),
        ("indices", lambda **on: accy.take([1], HUGE, **on)),
        ("segment_ids", lambda **on: accy.segments(segment_ids=HUGE, **on)),
        ("value", lambda **on: accy.full(HUGE.shape, HUGE, "float32", **on)),
        ("y", lambda **on: accy.where(True, 1, HUGE, **on)),
    ],
)
def test_what_is_too_large_is_refused_before_it_is_read(gpu, argument, call):
    with pytest.raises(accy.DeviceLimitExceeded, match=f": {argument} is too large"):
        call(device=gpu)


@pytest.mark.parametrize("name", ["emulator", "cuda"])
def test_misaligned_views(request, name):
    gpu, host = request.getfixturevalue(name), sample((6, 9), "float32")
    for view in (
        lambda floats: floats.reshape(-1)[1:49].view("complex64").reshape((4, 6)),
        lambda floats: floats[:, :8].view("complex64"),  # Every other row is aligned.
    ):
        x, expected = view(accy.asarray(host, gpu)), view(host)
        assert_same((x, accy.transpose(x)), (expected, expected.T))
        assert_same(accy.transpose(accy.asarray(2 * expected, gpu), (0, 1), out=x), 2 * expected)


def test_a_resident_number(device):
    x, ids = accy.asarray(np.float32([1, 2]), device), accy.asarray(np.int32([0, 0]), device)
    for count, fill in [(2, 7), (3, -1)]:  # The second call is no repeat of the first.
        given = {"num_segments": np.array(count), "fill": np.array(fill, "float32")}
        given = {name: accy.asarray(value, device) for name, value in given.items()}
        result = accy.segment_max(x, segment_ids=ids, mode="drop", **given)
        assert_same(result, np.float32([2, *[fill] * (count - 1)]))


def test_a_resident_flag_is_read_on_every_call(vulkan):
    x = accy.asarray(np.float32([1, 2]), vulkan)
    for flag, expected in [(True, [0, 1]), (False, [1, 3])]:
        assert_same(accy.cumsum(x, exclusive=accy.asarray(flag, vulkan)), np.float32(expected))
