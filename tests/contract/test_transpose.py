import itertools

import numpy as np
import pytest

import accy
from tests.properties import given, st
from tests.support import every_schedule

ONE_OF_EACH_SIZE = ["uint8", "float16", "float32", "int64", "complex128"]


def any_bits(shape, dtype):
    """NaNs with payloads among them, which must arrive untouched."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(size).bytes(size), dtype).reshape(shape)


def assert_transposed(result, x, axes=None):
    result, expected = accy.to_numpy(result), np.transpose(x, axes)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert result.flags.c_contiguous
    assert not np.shares_memory(result, x)
    assert result.tobytes() == expected.tobytes()


@pytest.mark.on_both_gpus
@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
def test_every_schedule_around_each_tile_boundary(device, thin, dtype):
    schedules = every_schedule(accy.transpose, any_bits((99, 99), dtype), device=device)
    for schedule in thin(schedules, unless=dtype == "float32"):
        for shape in itertools.product([63, 64, 65, 130], [63, 64, 65]):
            x = any_bits(shape, dtype)
            assert_transposed(accy.transpose(x, device=device, schedule=schedule), x)


@pytest.mark.parametrize(
    "dtype", ["uint8", pytest.param("float32", marks=pytest.mark.full("vulkan"))]
)
@pytest.mark.parametrize(
    ("shapes", "axes"),
    [
        ([(2047, 2), (2048, 2), (4099, 2)], (1, 0)),
        ([(3, 1023), (3, 1024), (3, 2051)], (1, 0)),
        ([(5, 67, 65), (3, 64, 128)], (0, 2, 1)),
        ([(67, 3, 65)], (2, 1, 0)),
        ([(33, 35, 3), (64, 64, 3), (65, 67, 2), (65, 67, 4), (33, 35, 5)], (1, 0, 2)),
        ([(3, 2, 300, 3)], (0, 2, 1, 3)),
    ],
    ids=["tall", "wide", "batched", "batched between", "last axis kept", "thin pixels"],
)
def test_every_schedule_on_thin_and_batched_shapes(device, thin, dtype, shapes, axes):
    for shape in shapes:
        x = any_bits(shape, dtype)
        resident = accy.asarray(x, device)
        for schedule in thin(every_schedule(accy.transpose, resident, axes), algorithms=None):
            result = accy.transpose(resident, axes, schedule=schedule)
            assert type(result) is type(resident)
            assert_transposed(result, x, axes)


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefdFD"])
def test_every_dtype(device, dtype):
    x = any_bits((70, 67), dtype)
    assert_transposed(accy.transpose(x, device=device), x)


@pytest.mark.parametrize("shape", [(), (0,), (5,), (0, 4), (3, 0, 2), (1, 1), (1, 7), (2,) * 20])
def test_few_and_many_axes(device, shape):
    x = any_bits(shape, "int16")
    assert_transposed(accy.transpose(x, device=device), x)
    assert_transposed(accy.transpose(accy.asarray(x, device)), x)


def test_views_and_negative_axes(device):
    x = any_bits((12, 10, 8), "float32")
    for view in (x.T, x[::-2, 1:], np.broadcast_to(x[0], x.shape)):
        assert_transposed(accy.transpose(view, [-1, 0, -2], device=device), view, (2, 0, 1))


@given(data=st.data(), shape=st.lists(st.sampled_from([1, 2, 3, 7, 33]), max_size=4))
def test_matches_numpy(device, thin, data, shape):
    axes = data.draw(st.permutations(range(len(shape))))
    x = any_bits(shape, data.draw(st.sampled_from(ONE_OF_EACH_SIZE)))
    schedules = thin(every_schedule(accy.transpose, x, axes, device=device))
    schedule = data.draw(st.sampled_from(schedules))
    assert_transposed(accy.transpose(x, axes, device=device, schedule=schedule), x, axes)
