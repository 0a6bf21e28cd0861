"""Each kernel variant takes a second or so to build, so the tests share them where they can."""

from dataclasses import replace

import numpy as np
import pytest

import accy
from accy.model.resolver import Resolver
from accy.primitives.sort.radix import radix_schedules, sort_by_low_bits
from accy.primitives.stages import Argument, Stages
from accy.primitives.tiles import tile_of
from tests.gpus import Described, blank
from tests.properties import given, settings, st
from tests.support import every_schedule, run_plan

REAL_DTYPES = [np.dtype(char).name for char in "?bBhHiIqQefd"]
LENGTH = 6500  # More than one tile of every schedule.


def awkward(length, dtype, seed=0):
    """Any bits, and among them many copies of the values at the ends of the order."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(length) < 0.5
    words = np.frombuffer(random.bytes(length * dtype.itemsize), f"u{dtype.itemsize}").copy()
    sign = 1 << 8 * dtype.itemsize - 1
    ends = [0, 1, sign - 1]
    if dtype.kind == "f":
        infinity = int(np.array(np.inf, dtype).view(words.dtype))
        ends += [infinity - 1, infinity, infinity + 1, (infinity + sign) // 2]
    ends = np.array(ends + [end | sign for end in ends], words.dtype)
    chosen = random.random(length) < 0.3
    words[chosen] = random.choice(ends, chosen.sum())
    return words.view(dtype)


def stable_order(x, descending=False):
    ranks = np.unique(x, return_inverse=True)[1].ravel()  # NaNs are equal here, as are zeros.
    order = np.argsort(-ranks if descending else x.ravel(), kind="stable")
    return order.astype(np.int64)


def assert_same(result, expected):
    result = accy.to_numpy(result)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    bits = f"u{result.itemsize}"
    np.testing.assert_array_equal(result.view(bits), expected.view(bits))


def assert_sorts(x, device, descending=False, operations=(accy.sort, accy.argsort), **options):
    resident, order = accy.asarray(x, device), stable_order(x, descending)
    for operation in operations:
        result = operation(resident, descending=descending, **options)
        assert type(result) is type(resident)
        assert_same(result, x.ravel()[order] if operation is accy.sort else order)


def operations_on(dtype):
    """Indices move alike for all keys of one size, so argsort takes one kind of each."""
    both = np.dtype(dtype).kind == "f" or np.dtype(dtype).itemsize == 1
    return [accy.sort, accy.argsort] if both else [accy.sort]


@pytest.mark.parametrize("dtype", REAL_DTYPES)
def test_every_dtype_in_both_directions(device, dtype):
    for descending in (False, True):
        assert_sorts(awkward(LENGTH, dtype), device, descending, operations_on(dtype))


@pytest.mark.quick("plain_vulkan")
@pytest.mark.on_both_gpus
def test_every_schedule_around_its_tiles(device):
    for schedule in every_schedule(accy.argsort, np.int8([0]), device=device):
        tile = tile_of(schedule) if schedule else 64
        for length in (1, tile - 1, tile, tile + 1, 2 * tile - 1, 2 * tile, 2 * tile + 33):
            x = awkward(length, "int8", length)
            assert_sorts(x, device, length % 3 == 0, [accy.argsort], schedule=schedule)


@pytest.mark.quick("plain_vulkan", dtype=["float64"])
@pytest.mark.parametrize("dtype", ["float64", "int32", "float16", "bool"])
def test_one_tile_is_sorted_in_one_launch(gpu, dtype):
    for length, descending in ((6, False), (1900, True)):
        x = awkward(length, dtype)
        assert len(accy.explain(accy.argsort, x, device=gpu).stages) == 1
        assert_sorts(x, gpu, descending, operations_on(dtype))


def test_many_tiles(gpu):
    """Enough that a look-back passes tiles whose prefixes are not ready."""
    x = awkward(100_003, "float32")
    assert_sorts(
        x, gpu, operations=[accy.argsort], schedule=accy.schedules(accy.sort, x, device=gpu)[-1]
    )


def test_wide_keys_in_the_smallest_group(gpu):
    x = awkward(LENGTH, "float64")
    schedule = accy.schedules(accy.sort, x, device=gpu)[-1]
    assert_sorts(x, gpu, operations=[accy.sort], schedule=schedule)


@pytest.mark.parametrize(("which", "dtype"), [(0, "float32"), (-1, "float16")])
def test_keys_with_a_pattern(device, which, dtype):
    ramp = np.arange(LENGTH).astype(dtype)
    nans = ramp + np.nan  # Their digits are those that the gaps of a partial tile are given.
    schedule = every_schedule(accy.argsort, ramp, device=device)[which]
    for x in (ramp * 0, ramp, ramp[::-1], ramp % 3, nans, awkward(LENGTH, dtype)):
        assert_sorts(x, device, operations=[accy.argsort], schedule=schedule)


def test_a_partial_tile_of_ones(device):
    assert_same(accy.sort(np.ones(257, np.uint32), device=device), np.ones(257, np.uint32))


def test_nans_and_zeros_keep_their_order(device):
    x = np.float32([np.nan, 0.0, -np.nan, -0.0, -np.inf, 0.0, np.inf])
    assert accy.argsort(x, device=device).tolist() == [4, 1, 3, 5, 6, 0, 2]
    assert accy.argsort(x, descending=True, device=device).tolist() == [0, 2, 6, 1, 3, 5, 4]


@settings(max_examples=12)
@given(data=st.data(), dtype=st.sampled_from(REAL_DTYPES), descending=st.booleans())
def test_matches_numpy(device, data, dtype, descending):
    seed, distinct = data.draw(st.integers(0, 99)), data.draw(st.sampled_from([1, 2, 17, LENGTH]))
    x = np.random.default_rng(seed).choice(awkward(distinct, dtype, seed), LENGTH)
    assert_sorts(x, device, descending, operations_on(dtype))


@pytest.mark.parametrize("which", [0, -1], ids=["default", "smallest group"])
def test_a_folded_grid(gpu, which):
    schedule = radix_schedules(gpu, "int8", 2**20)[which]
    x = awkward(4 * schedule.threads * schedule.items + 5, "int8")
    narrow = replace(gpu, limits=replace(gpu.limits, grid=(3, 65535, 65535)))
    plan = Described(accy.argsort, blank(x.shape, x.dtype)).plan(narrow, schedule)
    assert plan.stages[-1].grid == (3, 2, 1)  # One group too many.
    assert_same(run_plan(plan, gpu, (x,))[0], stable_order(x))


def test_any_ordinary_array_and_inputs_are_kept(device):
    x = np.random.default_rng(0).normal(size=24).astype(np.float16)
    x.flags.writeable = False
    for view in (x[:0], x[::-2], x[:12].astype(">f2"), np.broadcast_to(x[0], 12), [3, 1, 2]):
        plain = np.array(view, np.asarray(view).dtype.newbyteorder("="))
        assert_same(accy.sort(view, device=device), np.sort(plain))
    assert_sorts(x.reshape(4, 6).T, device, axis=None)
    assert_same(accy.argsort(x[0], device=device), np.int64([0]))
    resident = accy.asarray(x.copy(), device)
    accy.sort(resident, 0), accy.argsort(resident, 0, descending=True)
    assert_same(resident, x)


def sorted_by_low_bits(gpu, keys, bits, flag, described=None):
    """A pipeline of the building block alone, with its intermediates turned into results."""
    stages = Stages(described or gpu, {"count": keys.size})
    build, count = stages.build, stages.sizes["count"]
    x, is_wanted = (Argument(build.operand("uint32", length), "uint32") for length in (count, 1))
    order = stages.scratch(count)
    outputs = sort_by_low_bits(stages, x, order, count, bits, is_wanted), order
    build.result("uint32", 1, zeroed=True)
    plan = Resolver(build.build("test.low_bits"), gpu.format, gpu.limits).plan([keys.size])
    cleared = tuple(buffer._replace(zeroed=True) for buffer in plan.intermediates)
    plan = replace(plan, results=plan.results + cleared, intermediates=())
    _, *buffers = run_plan(plan, gpu, (keys, np.uint32([flag])))
    return [buffers[output.buffer.index] for output in outputs], buffers


@pytest.mark.parametrize("bits", [0, 3, 9, 17, 32])
def test_a_sort_by_low_bits(gpu, bits):
    for keys in (awkward(LENGTH, "uint32"), awkward(1000, "uint32")):
        (ordered, order), _ = sorted_by_low_bits(gpu, keys, bits, flag=7)
        expected = stable_order(keys & np.uint32(2**bits - 1))
        assert_same(order, expected.astype(np.uint32))
        assert_same(ordered, keys[expected])


@pytest.mark.parametrize("software", [True, False], ids=["software", "hardware"])
def test_a_clear_flag_skips_a_sort_by_low_bits(gpu, software):
    keys = awkward(LENGTH, "uint32")
    described = replace(gpu, software=software and gpu.kind == "vulkan")
    (_, order), _ = sorted_by_low_bits(gpu, keys, 5, flag=1, described=described)
    assert_same(order, stable_order(keys % 32).astype(np.uint32))
    outputs, (_, _, counts, *_) = sorted_by_low_bits(gpu, keys, 5, flag=0, described=described)
    assert not any(buffer.any() for buffer in (counts, *outputs))


@pytest.mark.parametrize("operation", [accy.sort, accy.argsort])
@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        ([1j], {}, TypeError, r"x must hold real numbers or bools, not complex128; .*x\.real"),
        (["a"], {}, TypeError, "x must hold real numbers"),
        ([1], {"axis": 1}, np.exceptions.AxisError, "axis 1 is out of bounds"),
        ([1], {"axis": 0.0}, TypeError, "axis must be an integer or None"),
        ([1], {"descending": "no"}, TypeError, "descending must be True or False"),
        (np.ma.array([1]), {}, TypeError, "x is a masked array"),
    ],
)
def test_bad_arguments(operation, x, options, error, message):
    with pytest.raises(error, match=f"accy.{operation.__name__}: {message}"):
        operation(x, **options)


def test_what_a_gpu_refuses(gpu):
    with pytest.raises(accy.DeviceLimitExceeded, match=r"accy\.argsort: .* 32-bit indices"):
        accy.argsort(np.broadcast_to(np.int8(1), 2**32), device=gpu)
    with pytest.raises(TypeError, match=r"accy\.sort: x is .*device='cpu'"):
        accy.sort(np.ones(3, np.longdouble), device=gpu)
    with pytest.raises(ValueError, match=rf"accy\.sort: x is on {gpu}, but device='cpu'"):
        accy.sort(accy.asarray([1], gpu), device="cpu")
