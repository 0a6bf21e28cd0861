"""A function is traced on every call, and only compiling is cached."""

import dataclasses
import enum
import math
import operator
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import accy
from accy.operations.inspection import dry_run
from accy.program import compiling as programs
from accy.runtime import cache, planner
from tests.contract.checks import Kernels, assert_same, some, whole_numbers

RATE = 0.1


@pytest.fixture(autouse=True)
def _no_function_has_been_called():
    """A test's cases share its functions' code, and so what is known of their numbers."""
    cache.forget_all()


@pytest.fixture(params=["compiled", "vulkan", "plain_vulkan", "emulator", "cuda"])
def compiling(request):
    return request.getfixturevalue(request.param)


def test_nothing_that_a_function_captures_is_stale(device, monkeypatch):
    state = SimpleNamespace(flag=True, scalar=np.float32(2), helper=np.minimum, shift=1)
    cell, calls = np.array(3, "float32"), []

    def function(x):
        calls.append(None)
        y = x * RATE + offset if state.flag else x - offset
        return state.helper(y, state.scalar) * cell + state.shift

    fused, x, offset = accy.fuse(function), np.float32([1, 2, 40]), 1.0
    resident = accy.asarray(x, device)
    changes = [
        partial(monkeypatch.setitem, globals(), "RATE", 0.5),
        partial(cell.fill, 5),
        *(partial(setattr, state, *each) for each in [("scalar", np.float32(4)), ("shift", 2)]),
        *(partial(setattr, state, *each) for each in [("flag", False), ("helper", np.maximum)]),
    ]
    for change in [list, *changes]:
        change()
        for offset in (1.0, 1.0, 2.0, 1.0):  # noqa: B007
            calls.clear()
            result = fused(resident)
            assert len(calls) == 1
            assert_same(result, function(x))


def test_a_captured_array_of_no_axes_is_read_where_it_is_used(device):
    def function(x):
        cell = np.array(2, "int32")
        y = x * cell
        cell += 1
        return y + cell

    assert_same(accy.fuse(function)(np.int32([5]), device=device), np.int32([13]))


class Level(enum.IntEnum):
    HIGH = 3


@dataclasses.dataclass
class Options:
    scale: float


def test_what_is_no_array_is_passed_as_it_is():
    given = [
        *(True, 3, 0.5, math.nan, 2j, None, "relu", b"raw", np.float32, np.dtype("int8"), np.exp),
        *(np.float32(2), np.True_, np.array(2), Level.HIGH, Options(2.0), {"scale": 2}, {1}),
        *(slice(2), ["a", "b"], (np.exp, np.log), (1, None), partial(max, 1)),
    ]
    seen = []
    fused = accy.fuse(lambda x, *args, **named: seen.extend([*args, *named.values()]) or -x)
    for x in (np.ones(2), [1.0, 1.0]):
        seen.clear()
        assert_same(fused(x, *given[1:], last=given[0]), [-1.0, -1.0])
        assert [*map(id, seen)] == [*map(id, [*given[1:], given[0]])]


def test_sequences_of_numbers_are_arrays():
    for x in ([1, 2], (1.0, True), [[1], [2]], [np.array(1)] * 2, [np.int8(1)], range(3), []):
        assert_same(accy.fuse(lambda x: x * 2)(x), np.asarray(x) * 2, x)


def test_python_works_on_numbers(device):
    def function(x, a, k):
        for _ in range(k):
            x = x * 2 if a is True else x + math.sqrt(a)
        return x * 2**-k if isinstance(k, int) else x

    fused, x = accy.fuse(function), np.float32([1, 2])
    for a, k in ((True, 1), (1, 1), (4.0, 2), (4.0, np.int64(2)), (True, 1)):
        assert_same(fused(accy.asarray(x, device), a, k), function(x, a, k), (a, k))


def test_a_number_that_is_returned_stays_what_it_is(device):
    results = accy.fuse(lambda x, a: (a * 2, -x, 2**70, np.float32(a)))([1], 0.5, device=device)
    assert [*map(type, results)] == [float, np.ndarray, int, np.float32]
    assert results == (1.0, [-1], 2**70, 0.5)


def test_a_fused_closure_inside_a_fused_function(device):
    outer = accy.fuse(lambda x, a: accy.fuse(lambda b: x * b)(a) + 1)
    assert_same(outer(np.int32([2]), 3, device=device), np.int32([7]))


def test_arguments_that_are_equal_at_first_compile_nothing_later(compiling):
    def function(x, a, b):
        return (x * a + 2) * b, x**a, x.astype(np.int8) < b

    fused, kernels, x = accy.fuse(function), Kernels(), np.float32([0, 1, np.inf])
    for a, b in ((2, 2), (2, 3), (3, 2), (1, 1000), (0, -1000), (-1, 2)):
        with np.errstate(all="ignore"):
            assert_same(kernels(fused, x, a, b, device=compiling), function(x, a, b))
    assert len(kernels.seen) == 1


def test_a_captured_number_compiles_once_more_and_keeps_its_bits(compiling):
    numbers, kernels = [0.0, 0.0], Kernels()
    fused = accy.fuse(lambda x: (x * numbers[0], x * numbers[1]))
    for k, value, count in [
        *((0, 0.0, 1), (0, -0.0, 2), (0, math.nan, 2), (0, 0.0, 2)),
        *((1, -0.0, 3), (1, 3.0, 3), (0, 5.0, 3)),
    ]:
        numbers[k] = value
        results = np.ravel(kernels(fused, np.ones(1), device=compiling))
        assert (repr(results.tolist()), len(kernels.seen)) == (repr(numbers), count)


def test_a_nan_is_a_constant_like_any_other(vulkan):
    fused = accy.fuse(lambda x: np.where(x > 0, x, float("nan")))
    assert len({accy.explain(fused, [1.0], device=vulkan).stages[0].kernel for _ in "abc"}) == 1


def test_a_closure_that_is_fused_anew_for_each_call(vulkan):
    kernels, x = Kernels(), np.float32([1, 2])
    for rate in range(5):
        fused = accy.fuse(lambda x, rate=rate: x * rate)
        assert_same(kernels(fused, x, device=vulkan), x * rate)
    assert len(kernels.seen) == 2


def test_where_and_a_vulkan_arrays_operators_compile_nothing_for_a_new_value(vulkan):
    kernels, x = Kernels(), np.float32([0, 1])
    resident = accy.asarray(x, vulkan)
    for a, b in ((2, 2), (2, 3), (1, 0)):
        assert_same(kernels(accy.where, resident, a, b), np.where(x, a, b))
        assert_same(kernels(operator.pow, resident, a), x**a)
        assert_same(kernels(operator.lt, np.float32(b), resident), b < x)
    assert len(kernels.seen) == 3


@pytest.mark.parametrize("dtype", some(["float32"], ["int64"]))
def test_more_numbers_than_a_kernel_has_scalars(compiling, dtype):
    def weighted(x, *weights):
        return sum(x * weight + captured[k] for k, weight in enumerate(weights))

    fused, kernels, x = accy.fuse(weighted), Kernels(), whole_numbers((3, 4), dtype)
    for call in range(4):
        weights, captured = (np.arange(80).reshape(2, 40) + 100 * call).tolist()
        assert_same(kernels(fused, x, *weights, device=compiling), weighted(x, *weights))
        assert len(kernels.seen) == min(call + 1, 2)


def test_an_argument_with_many_uses_is_one_scalar(vulkan):
    def horner(x, a):
        return [x := x * a + 1 for _ in range(40)][-1]

    fused, kernels, x = accy.fuse(horner), Kernels(), np.int32([1, 2])
    for a in (3, 1, 5):
        assert_same(kernels(fused, x, a, device=vulkan), horner(x, a))
    assert [len(kernel.buffers) for kernel in kernels.seen] == [2]


def test_a_repeated_call_is_only_traced(gpu, monkeypatch):
    fused, x = accy.fuse(lambda x, a: x * a + 1), accy.asarray(np.int32([1]), gpu)
    adding = accy.Operator(lambda a, b: a + b, 0)
    fused(x, np.int32(2)), accy.scan(adding, x)
    monkeypatch.delattr(planner, "plan")
    assert_same((fused(x, np.int32(2)), accy.scan(adding, x)), (np.int32([3]), np.int32([1])))


def test_what_is_kept_of_traces_is_bounded():
    x, steps = np.ones(1), [np.negative, abs]
    fused = accy.fuse(lambda x, n: [x := steps[n >> k & 1](x) for k in range(11)][-1])
    for n in range(cache.KEPT + 9):
        fused(x, n)
    assert 0 < len(programs._by_history) < cache.KEPT
    shifting = accy.Operator(lambda a, b: a + b + n, 0)
    for n in range(99):  # noqa: B007
        shifting._typed((np.dtype("float32"),))
    assert len(shifting._built) < 99


def test_tuning_records_of_version_0_2_are_found(vulkan):
    """Each digest is what that version filed the function under."""
    x, n = np.ones(3, "float32"), np.ones(3, "int32")
    for digest, function, arguments in [
        ("9c6c4f7bd8f55552", lambda x: 2 * x**2 + x**0.5 * np.float32(3), [x]),
        ("2c85803ce141f38c", lambda x, a, b: (x * b + a) * b - 1, [x, 0.25, 3]),
        ("64928c9192bb3a24", lambda a, x: np.where(x > a, x**a, a), [2, x]),
        ("7d660e0dcefe0858", lambda n, k: (n < k) | (n >= 7), [n, 5]),
        ("a720730926ee21bc", lambda x, a, b: x * a + b, [x, np.float32(2), np.array(3)]),
    ]:
        job = dry_run(accy.fuse(function), *arguments, device=vulkan).main_job()
        assert job.primitive.types == digest


BINARY = [operator.add, operator.sub, operator.mul, np.minimum, np.maximum, operator.lt]
KINDS = [int, int, float, bool, np.int16, np.float32, partial(np.array, dtype="int32")]


@pytest.mark.parametrize("seed", some(range(2), range(2, 20)))
def test_random_functions_of_numbers_that_change(device, seed):
    """Each of the first three numbers is an argument, and the others are captured."""
    random = np.random.default_rng(seed)

    def pick(choices):
        return choices[random.integers(len(choices))]

    kinds = [pick(KINDS) for _ in range(8)]
    steps = [(pick(BINARY), k, random.integers(2)) for k in random.permutation(16) % 8]
    values, flag = random.integers(3, size=8), False

    def function(x, *arguments):
        numbers = [*arguments, *(kind(value) for kind, value in zip(kinds, values, strict=True))]
        del numbers[3:6]
        total = x
        for step, k, is_first in steps:
            total = total + (step(numbers[k], x) if is_first else step(x, numbers[k]))
        return -total if flag else total

    x = whole_numbers(9, pick(["int8", "int32", "float32"]), seed)
    fused, resident, kernels = accy.fuse(function), accy.asarray(x, device), Kernels()
    changing, changed = [0, 1, 2, *random.choice(range(3, 8), 2, replace=False)], set()
    for call in range(40):
        if call:
            values[k := pick(changing)] = random.integers(-3, 4)
            changed |= {k} - {0, 1, 2}
        flag = call >= 36
        arguments = [kind(value) for kind, value in zip(kinds[:3], values, strict=False)]
        expected = function(x, *arguments)
        assert_same(fused(resident, *arguments), expected, call)
        assert_same(kernels(fused, resident, *arguments), expected, call)
        if flag:
            changing = [0, 1, 2]
        assert len(kernels.seen) <= 1 + len(changed) + flag


def test_nothing_that_an_operator_captures_is_stale(device):
    def combine(a, b):
        return np.minimum(a + b, most)

    capped, x = accy.Operator(combine, 0), accy.asarray(np.int32([1, 2, 3, 4]), device)
    offsets = accy.segments(accy.asarray(np.int32([0, 1, 4]), device))
    for most in (5, 5, 8, 5):
        assert_same(accy.scan(capped, x), np.minimum(np.int32([1, 3, 6, 10]), most))
        assert_same(accy.segment_scan(capped, x, offsets), np.minimum(np.int32([1, 2, 5, 9]), most))
        assert_same(accy.segment_reduce(capped, x, offsets), np.int32([1, most]))


def test_an_operator_on_dask_has_the_values_at_the_time_of_the_call():
    import dask.array as da

    import accy.dask

    capped, results = accy.Operator(lambda a, b: np.minimum(a + b, most), 0), []
    for most in (2, 3):  # noqa: B007
        results.append(accy.dask.scan(capped, da.ones(4, chunks=2)))
    computed = da.compute(*results, scheduler="sync")
    assert [each.tolist() for each in computed] == [[1, 2, 2, 2], [1, 2, 3, 3]]
