"""How a fused function takes its arguments. tests/expressions has its arithmetic."""

from functools import partial

import numpy as np
import pytest

import accy
from tests.contract.checks import assert_resident, assert_same, some, watch
from tests.layouts import LAYOUTS
from tests.support import every_schedule, sample


def step(x, p, alpha):
    return x + alpha * p


@pytest.mark.parametrize("dtype", some(["uint8", "float32"], ["bool", "int32", "float16"]))
def test_python_numbers_are_weak_and_numpys_are_not(device, dtype):
    def products(x, *numbers):
        frozen = x * 3, x * 0.1, x * np.float32(0.1)
        return *(x * each for each in numbers), *frozen

    numbers = True, 3, 0.1, np.int16(3), np.float64(0.1), np.array(0.1, "float32"), np.True_
    x = sample(50, dtype)
    assert_same(accy.fuse(products)(x, *numbers, device=device), products(x, *numbers))


def test_arithmetic_among_python_numbers_is_pythons(device):
    def mixed(x, a, n):
        return x * (1 - a), x + a / 3, x * 2**-n, x + (n << 70 >> 69), x * (n > 2), x * -a

    x = sample(50, "float32")
    for a, n in ((0.1, 3), (1e-9, -2)):
        assert_same(accy.fuse(mixed)(x, a, n, device=device), mixed(x, a, n))


def test_a_power_of_python_integers_may_turn_out_to_be_a_float(device):
    scaled = accy.fuse(lambda x, n: x * 2**n)
    assert_same(scaled(np.array([8]), 2, device=device), [32])
    assert_same(scaled(np.array([8]), -2, device=device), [2.0])


def test_a_python_integer_that_the_dtype_cannot_hold(device):
    fused, x = accy.fuse(lambda x, n: x + n), np.ones(3, "uint8")
    assert_same(fused(x, 255, device=device), x + 255)
    for n in (256, -1):
        with pytest.raises(OverflowError, match=rf"^accy.fuse: .*{n}.*uint8"):
            fused(x, n, device=device)


@pytest.mark.parametrize("kind", [float, int, np.float32, np.array, "resident"])
def test_a_new_value_or_length_compiles_nothing(gpu, monkeypatch, kind):
    def scaled(x, alpha):
        return x * alpha + marker  # No other test has built this kernel.

    marker = np.float32(np.random.default_rng([*repr(kind).encode()]).random())
    # A partial shares nothing with the other cases, in which the marker has another value.
    fused, seen = accy.fuse(partial(scaled)), watch(gpu, monkeypatch)
    for length, value in ((100, 2), (100, -3), (5001, 0), (100, 2)):
        x = sample(length, "float32")
        alpha = np.array(value, "float32") if kind == "resident" else kind(value)
        given = accy.asarray(alpha, gpu) if kind == "resident" else alpha
        assert_same(fused(accy.asarray(x, gpu), given), scaled(x, alpha))
    assert len(seen["compile"]) == 1
    assert len(seen["run"]) == 4


def test_numbers_keep_their_bits(device):
    fused = accy.fuse(lambda x, a, n: (x * a, x.astype(np.uint64) * n))
    x = accy.asarray(np.ones(2), device)
    for a, n in ((0.0, 2**64 - 1), (-0.0, 2**32), (np.inf, 0), (np.nan, 1), (1 + 2**-52, 2**63)):
        floats, integers = map(accy.to_numpy, fused(x, a, n))
        assert_same((floats, integers), (np.full(2, a), np.full(2, n, np.uint64)))
        assert np.isnan(a) or np.signbit(floats[0]) == np.signbit(a)


SHAPES = [
    ((5, 8), (8,), ()),
    ((5, 7), (5, 1), (7,)),
    ((1,), (1, 1), (1031,)),
    ((3, 1, 4), (5, 1), (3, 5, 1)),
    ((2, 1, 3, 1, 2), (4, 1, 5, 1), (2, 4, 3, 5, 2)),
    ((0,), (1,), ()),
    ((3, 0, 2), (3, 1, 1), (2,)),
    ((), (), ()),
]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_broadcasting(device, shapes):
    dtypes = "int32", "int8", "int16"
    arrays = [sample(*each, seed=1) for each in zip(shapes, dtypes, strict=True)]
    with np.errstate(over="ignore"):
        expected = step(*arrays)
    fused, resident = accy.fuse(step), [accy.asarray(each, device) for each in arrays]
    assert_same(fused(*arrays, device=device), expected)
    for schedule in every_schedule(fused, *resident)[:: 1 if shapes == SHAPES[1] else 9]:
        assert_same(result := fused(*resident, schedule=schedule), expected)
        assert_resident(result, device)


def test_each_result_has_the_shape_that_numpy_gives_it(device):
    def several(x, y, a):
        return x + y, -x, y, x, a * 2, 7, np.isnan(y), np.isfinite(x), x < 2**70

    x, y = sample((3, 1), "int32"), sample(4, "int16")
    results = accy.fuse(several)(x, y, 0.5, device=device)
    assert_same(results, several(x, y, 0.5))
    assert not any(np.shares_memory(result, each) for result in results for each in (x, y))


def test_a_tuple_of_one_stays_a_tuple_and_equal_results_are_apart(device):
    x = accy.asarray(np.int32([1, 2]), device)
    for _ in range(2):  # The second call is a repeat.
        assert_same(accy.fuse(lambda x: (x + 1,))(x), (np.int32([2, 3]),))
    first, second = accy.fuse(lambda x: (x + 1, x + 1))(x)
    accy.cumsum(first, out=first)
    assert_same(second, np.int32([2, 3]))


def test_no_axes_give_a_numpy_scalar(device):
    assert type(accy.fuse(step)(np.float32(1), 2, 3, device=device)) is np.float32
    assert accy.fuse(step)(1, 2, 0.5, device=device) == 2.0


def test_any_layout(device):
    x, p, fused = sample((6, 5), "float32"), sample((6, 5), "float32", 1), accy.fuse(step)
    for name, layout in LAYOUTS.items():
        assert_same(fused(layout(x), layout(p), 0.5, device=device), step(x, p, 0.5), name)
    wide = np.broadcast_to(p[:, :1], p.shape)
    assert_same(fused(x, wide, 0.5, device=device), step(x, wide, 0.5))
    assert_same(fused([1, 2], (3, 4), 2, device=device), [7, 10])


def test_arrays_longer_than_a_block_of_the_cpu():
    for shapes in (((300_001,), ()), ((3, 100_001), (3, 1)), ((100_001, 3), (3,))):
        x, p = (sample(shape, "int32") for shape in shapes)
        assert_same(accy.fuse(step)(x, p, 1), step(x, p, 1))


def test_keywords_and_defaults(device):
    fused = accy.fuse(lambda x, y=10, *, z=100: x - 2 * y + z)
    x, y = (accy.asarray(np.int32([each]), device) for each in (1, 3))
    for _ in range(2):
        results = fused(x), fused(x, y), fused(x, z=y), fused(y=x, x=y), fused(x=x, y=y)
        assert [accy.to_numpy(each).item() for each in results] == [81, 95, -16, 101, 95]


def test_a_fused_function_may_call_another(gpu):
    inner = accy.fuse(step)
    outer = accy.fuse(lambda x, p: inner(inner(x, p, 2), p, alpha=3))
    x = sample(9, "int32")
    assert_same(outer(x, x, device=gpu), 6 * x)
    assert len(accy.explain(outer, x, x, device=gpu).stages) == 1
    assert inner.__name__ == "step"


def test_a_long_function():
    def long(x):
        for _ in range(2000):
            x = x * 3 + 1
        return x

    assert_same(accy.fuse(long)(np.arange(5)), long(np.arange(5)))


def test_bad_arguments(gpu):
    fused, x = accy.fuse(step), np.ones(3, "float32")
    with pytest.raises(ValueError, match=r"^accy.fuse: .*broadcast.*\(3,\).*\(2,\)"):
        fused(x, x[:2], 1, device=gpu)
    with pytest.raises(ValueError, match=r"^accy.fuse: argument 1 is on cpu.*accy.asarray"):
        fused(accy.asarray(x, gpu), x, 1)
    with pytest.raises(TypeError, match=r"^accy.fuse: an array of dtype <U1 .*use a number"):
        fused(x, x, alpha=np.array(["2"]), device=gpu)
    with pytest.raises(TypeError, match=r"^accy.fuse: .*str cannot be compiled.*number"):
        fused(x, x, alpha="2", device=gpu)
    with pytest.raises(TypeError, match=r"^accy.fuse: .*masked"):
        fused(np.ma.array(x), x, 1, device=gpu)
    with pytest.raises(TypeError, match=r"^accy.fuse: .*missing.*alpha"):
        fused(x, x, device=gpu)


def test_tuning_is_keyed_by_the_expression(gpu, records):
    x = sample(100, "float32")
    record = accy.tune(accy.fuse(step), x, x, 0.5, device=gpu)
    again = accy.explain(accy.fuse(lambda a, b, c: a + c * b), x, x, 2.0, device=gpu)
    assert (again.tuned, again.schedule) == (True, record.schedule)
    assert not accy.explain(accy.fuse(lambda a, b, c: a - c * b), x, x, 0.5, device=gpu).tuned
