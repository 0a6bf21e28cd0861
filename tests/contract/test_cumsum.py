import numpy as np
import pytest

import accy
from tests.properties import given, st
from tests.support import MAIN_DTYPES, OTHER_DTYPES, assert_cumsum, every_schedule, sample


def tile_of(schedule):
    return schedule.items * (1 if schedule.algorithm.endswith("serial") else schedule.threads)


def around(*boundaries):
    return sorted({boundary + step for boundary in boundaries for step in (-1, 0, 1)})


@pytest.mark.quick("plain_vulkan")
@pytest.mark.on_both_gpus
@pytest.mark.parametrize(
    "dtype",
    [
        pytest.param("float32", marks=pytest.mark.full),
        pytest.param("float16", marks=pytest.mark.full),
        "int32",
    ],
)
def test_every_schedule_around_each_tile_boundary(gpu, thin, full, dtype):
    schedules = accy.schedules(accy.cumsum, sample(1, dtype), device=gpu)
    assert len({schedule.algorithm for schedule in schedules}) >= 2
    for schedule in thin(schedules, unless=dtype == "int32"):
        tile = tile_of(schedule)
        # 32 tiles fill a node of look-back's tree, and a group of the serial schedules.
        many = [] if schedule.algorithm == "one_block" else [32 * tile]
        for length in around(1, 4, 32 * schedule.items, tile, 2 * tile, *many):
            x = sample(length, dtype, seed=length)
            resident = accy.asarray(x, device=gpu)
            for exclusive in (False, True) if full else [length % 2 == 0]:
                result = accy.cumsum(resident, exclusive=exclusive, schedule=schedule)
                assert_cumsum(result, x, exclusive)


def test_more_totals_than_one_tile_holds(gpu, thin):
    """Past 2,048 tiles, the middle of three stages loops, and look-back's tree has three levels."""
    schedules = accy.schedules(accy.cumsum, sample(2**17, "int32"), dtype="int32", device=gpu)
    smallest = dict.fromkeys(s.algorithm for s in schedules)
    smallest |= {s.algorithm: s for s in sorted(schedules, key=tile_of, reverse=True)}
    for schedule in thin(smallest.values(), algorithms=3):
        x = sample(2049 * tile_of(schedule) + 1, "int32")
        result = accy.cumsum(x, dtype="int32", device=gpu, schedule=schedule)
        np.testing.assert_array_equal(result, np.cumsum(x, dtype="int32"))


@pytest.mark.on_both_gpus
@pytest.mark.parametrize("dtype", MAIN_DTYPES + OTHER_DTYPES)
@pytest.mark.parametrize(
    "length", [0, pytest.param(1001, marks=pytest.mark.full("vulkan")), 70_001]
)
def test_dtypes(device, dtype, length):
    x = sample(length, dtype)
    assert_cumsum(accy.cumsum(x, device=device), x)
    assert_cumsum(accy.cumsum(x, exclusive=True, device=device), x, exclusive=True)


@pytest.mark.parametrize(
    ("dtype", "result"), [("int32", "int32"), ("int64", "uint32"), ("int8", "uint64")]
)
def test_a_requested_integer_dtype_wraps(device, dtype, result):
    x = sample(1001, dtype)
    sums = accy.cumsum(x, dtype=result, device=device)
    np.testing.assert_array_equal(sums, np.cumsum(x, dtype=result), strict=True)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        pytest.param("float32", "random", marks=pytest.mark.full),
        ("float32", "constant"),
        pytest.param("float64", "constant", marks=pytest.mark.full),
    ],
)
def test_accuracy_on_a_long_positive_array(device, full, dtype, values):
    length = 2**24 if full else 2**22
    x = np.abs(sample(length, dtype)) if values == "random" else np.full(length, 0.1, dtype)
    assert_cumsum(accy.cumsum(x, device=device), x)


def test_the_same_bits_on_every_run(gpu):
    x = accy.asarray(sample(300_000, "float32"), device=gpu)
    for schedule in accy.schedules(accy.cumsum, x):
        runs = {accy.to_numpy(accy.cumsum(x, schedule=schedule)).tobytes() for _ in range(4)}
        assert len(runs) == 1


@pytest.mark.parametrize("poison", [np.inf, np.nan, 1e30])
def test_a_poison_touches_only_the_sums_that_cover_it(device, poison):
    x = np.ones(20_000, "float32")
    x[9001] = poison
    for schedule in every_schedule(accy.cumsum, x, device=device):
        sums = accy.cumsum(x, exclusive=True, device=device, schedule=schedule)
        np.testing.assert_array_equal(sums[:9002], np.arange(9002))
        np.testing.assert_array_equal(sums[9002:], np.float32(poison))


def test_any_nonzero_byte_is_true(device):
    x = np.array([2, 0, 255, 1], "uint8").view("bool")
    assert accy.cumsum(x, device=device).tolist() == [1, 1, 2, 3]


@given(
    length=st.integers(0, 300) | st.integers(0, 100_000),
    dtype=st.sampled_from(["float32", "float16", "int32"]),
    exclusive=st.booleans(),
    data=st.data(),
)
def test_matches_the_oracle(device, thin, length, dtype, exclusive, data):
    x = sample(length, dtype, seed=length)
    schedule = data.draw(st.sampled_from(thin(every_schedule(accy.cumsum, x, device=device))))
    result = accy.cumsum(x, exclusive=exclusive, device=device, schedule=schedule)
    assert_cumsum(result, x, exclusive)
