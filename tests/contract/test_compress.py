from dataclasses import replace

import numpy as np
import pytest

import accy
from accy.primitives.tiles import tile_of
from accy.runtime import planner
from tests.gpus import Described, blank
from tests.properties import given, settings, st
from tests.support import every_schedule, run_plan


def any_bits(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(size).bytes(size), dtype).reshape(shape)


def random_mask(length, density=0.5):
    return np.random.default_rng(length).random(length) < density


def assert_same(result, expected):
    result = accy.to_numpy(result)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert result.flags.c_contiguous
    assert result.tobytes() == expected.tobytes()


def assert_selects(mask, device, **options):
    x = any_bits(mask.shape, "float32")
    assert_same(accy.compress(mask, x, device=device, **options), x[mask])
    assert_same(accy.flatnonzero(mask, device=device, **options), np.flatnonzero(mask))


@pytest.mark.on_both_gpus
def test_every_schedule_around_its_tiles(device):
    for schedule in every_schedule(accy.flatnonzero, [True], device=device):
        tile = tile_of(schedule) if schedule else 64
        for length in (0, 1, tile - 1, tile, tile + 1, 2 * tile + 17):
            mask = random_mask(length)
            mask[-1:] = True
            assert_selects(mask, device, schedule=schedule)


def test_every_schedule_on_masks_with_a_pattern(device):
    ramp = np.arange(9000)
    any_bytes = (any_bits(9000, "uint8") & any_bits(9000, "uint8")[::-1] & 0xC1).view(bool)
    for schedule in every_schedule(accy.flatnonzero, [True], device=device):
        for mask in (ramp < 0, ramp >= 0, ramp == 0, ramp == 8999, ramp > 4500, any_bytes):
            assert_selects(mask, device, schedule=schedule)


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefdFD"])
def test_every_dtype(device, dtype):
    x, mask = any_bits(4500, dtype), random_mask(4500)
    assert_same(accy.compress(mask, x, device=device), x[mask])


@pytest.mark.parametrize("dtype", ["uint8", "complex128"])
def test_narrow_and_wide_elements_in_the_smallest_group(gpu, dtype):
    x, mask = any_bits((2, 4500, 3), dtype), random_mask(4500)
    schedule = accy.schedules(accy.flatnonzero, mask, device=gpu)[-1]
    assert_same(accy.compress(mask, x[0, :, 0], device=gpu, schedule=schedule), x[0, mask, 0])
    assert_same(accy.compress(mask, x, 1, device=gpu, schedule=schedule), x[:, mask])


@settings(max_examples=30)
@given(data=st.data(), shape=st.lists(st.sampled_from([3, 1, 2, 0, 7, 33]), max_size=3))
def test_matches_numpy(device, data, shape):
    x = any_bits(shape, data.draw(st.sampled_from(["uint8", "float32"])))
    axis = data.draw(st.sampled_from([*range(-x.ndim, x.ndim), None]))
    length = x.size if axis is None else shape[axis]
    mask = random_mask(length, data.draw(st.sampled_from([0.5, 0, 0.1, 1])))
    assert_same(accy.compress(mask, x, axis, device=device), np.compress(mask, x, axis))


def test_results_are_where_x_is_and_inputs_are_kept(device):
    x, mask = any_bits((6, 5), "float32"), random_mask(5)
    there, mask_there = accy.asarray(x.copy(), device), accy.asarray(mask.copy(), device)
    for given_mask, given_x in [(mask_there, there), (mask.tolist(), there), (mask_there, x)]:
        result = accy.compress(given_mask, given_x, -1, device=device)
        assert type(result) is type(given_x)
        assert_same(result, x[:, mask])
    assert type(accy.flatnonzero(mask_there)) is type(mask_there)
    assert_same(there, x)
    assert_same(mask_there, mask)


def test_any_ordinary_array(device):
    x, mask = any_bits((6, 8), "float32"), random_mask(48)
    assert_same(accy.compress(mask[::-1], x.T, device=device), x.T.ravel()[mask[::-1]])
    assert_same(accy.compress(mask[::8], x.astype(">f4"), 0, device=device), x[mask[::8]])
    assert_same(accy.compress([], x[:0], 0, device=device), x[:0])
    assert_same(accy.compress([True], x[0, 0], 0, device=device), x[0, :1])
    for other in (mask.reshape(6, 8).T, np.True_, np.broadcast_to(True, 5)):
        assert_same(accy.flatnonzero(other, device=device), np.flatnonzero(other))


@pytest.mark.parametrize("name", ["emulator", "cuda"])
def test_unaligned_views(request, name):
    gpu, x, mask = request.getfixturevalue(name), any_bits(5000, "float32"), random_mask(5000)
    views = accy.asarray(mask, gpu)[1:], accy.asarray(x, gpu)[1:]
    assert_same(accy.compress(*views), x[1:][mask[1:]])


@pytest.mark.parametrize("inner", [1, 3])
def test_whole_pipelines_with_any_room_in_a_folded_grid(gpu, inner):
    """As they are exported. Too little room cuts the result short, and too much leaves a tail."""
    narrow = replace(gpu, limits=replace(gpu.limits, grid=(3, 65535, 65535)))
    schedules = accy.schedules(accy.flatnonzero, [True], device=gpu)
    for schedule in (schedules[0], schedules[-1]):
        mask = random_mask(4 * schedule.threads * schedule.items + 5)
        x, kept = any_bits((mask.size, inner), "float32"), int(mask.sum())
        job = (
            Described(accy.compress, blank(mask.size, bool), blank(x.shape), 0)
            .dry_run(gpu)
            .main_job()
        )
        for room in (kept // 2, kept + 99):
            plan = planner.plan(job.primitive, job.sizes | {"kept": room}, narrow, schedule)
            assert plan.stages[0].grid == (3, 2, 1)  # One group too many.
            y, ends = run_plan(plan, gpu, (x, mask))
            assert ends[-1] == kept
            assert_same(y.reshape(room, inner)[:kept], x[mask][:room])


@pytest.mark.parametrize(
    ("mask", "axis", "error", "message"),
    [
        ([True] * 5, None, ValueError, r"mask has shape \(5,\), .* 6 entries of x, flattened"),
        ([True] * 2, 1, ValueError, r"mask has shape \(2,\), .* 3 entries of axis 1 of x"),
        ([[True] * 3] * 2, None, ValueError, r"mask has shape \(2, 3\), .*mask\.reshape\(-1\)"),
        (["a", ""], 0, TypeError, "mask must hold numbers or bools"),
        (np.ma.array([True] * 2), 0, TypeError, "mask is a masked array"),
        ([True] * 2, 2, np.exceptions.AxisError, "axis 2 is out of bounds"),
        ([True] * 2, "0", TypeError, "axis must be an integer or None"),
    ],
)
def test_bad_arguments(mask, axis, error, message):
    with pytest.raises(error, match=f"accy.compress: {message}"):
        accy.compress(mask, np.ones((2, 3)), axis)


def test_what_a_gpu_refuses(gpu):
    mask = accy.asarray([True], gpu)
    with pytest.raises(accy.DeviceLimitExceeded, match=r"accy\.flatnonzero: .* 32-bit indices"):
        accy.flatnonzero(np.broadcast_to(True, 2**32), device=gpu)
    with pytest.raises(accy.DeviceLimitExceeded, match=r"accy\.compress: .* 32-bit indices"):
        accy.compress([True] * 2, np.broadcast_to(np.int8(1), (2, 2**31)), 0, device=gpu)
    with pytest.raises(TypeError, match=r"accy\.compress: x is <U1, .*device='cpu'"):
        accy.compress([True], ["a"], device=gpu)
    with pytest.raises(ValueError, match=rf"accy\.compress: mask is on {gpu}, but .* on cpu"):
        accy.compress(mask, [1.0])
    with pytest.raises(ValueError, match=rf"accy\.flatnonzero: mask is on {gpu}, but device="):
        accy.flatnonzero(mask, device="cpu")


def test_a_sparse_mask_whose_every_position_would_not_fit(vulkan):
    length = min(vulkan.limits.buffer_bytes // 8 + 1, 2**25)
    mask = np.zeros(length, bool)
    mask[[5, -1]] = True
    assert accy.flatnonzero(mask, device=vulkan).tolist() == [5, length - 1]


def test_a_mask_of_complex_numbers(device):
    assert accy.to_numpy(accy.flatnonzero(accy.asarray([0, 1j, 2], device))).tolist() == [1, 2]
