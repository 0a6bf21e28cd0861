"""A repeated small call is one native call, and still notices all that the first call would."""

from functools import partial

import numpy as np
import pytest

import accy
from accy.cpu.calling import NativeCall
from accy.lazy.trace import Trace
from tests.contract.checks import assert_same
from tests.contract.programs import RandomProgram
from tests.support import sample

pytestmark = pytest.mark.usefixtures("compiled")

X, OFFSETS = sample(1000, "float32"), np.arange(0, 1001, 10)
IDS = np.arange(1000) % 7


def repeated(call):
    """Its result, which is the same before its steps are joined as after."""
    first = call()
    for _ in range(3):
        assert_same(call(), first)
    return first


@pytest.fixture
def native_calls(monkeypatch):
    calls, call = [], NativeCall.__call__
    monkeypatch.setattr(NativeCall, "__call__", lambda *given: calls.append(1) or call(*given))
    return calls


def test_a_check_and_two_passes_are_one_call(native_calls):
    repeated(call := partial(accy.segment_softmax, X, OFFSETS))
    native_calls.clear()
    call()
    assert len(native_calls) == 1


@pytest.mark.parametrize("seed", range(6))
def test_random_programs(seed):
    program = RandomProgram(10**6 + seed, 3 + seed % 4)
    repeated(partial(accy.fuse(program.function), **program.arguments))


def test_each_kind_of_fault_is_named_in_its_turn():
    @accy.fuse
    def job(x, indices, offsets, ids):
        sums = accy.segment_sum(x[indices], offsets)
        return sums, accy.segment_sum(x[indices + 1], segment_ids=ids, num_segments=7)

    indices, offsets, ids = IDS.copy(), OFFSETS.copy(), IDS.copy()
    repeated(call := partial(job, X, indices, offsets, ids))
    for array, value, message in [
        (indices, 999, r"indices\[50\] is 1000"),
        (ids, -1, r"segment_ids\[50\] is -1"),
        (offsets, 0, r"offsets\[50\] is 0"),
        (indices, -1001, r"indices\[50\] is -1001"),
    ]:
        array[50] = value
        with pytest.raises((IndexError, ValueError), match=message):
            call()
        indices[50] = 0


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64"])
@pytest.mark.parametrize("with_out", [False, True], ids=["in the pass", "by a screen"])
def test_indices_at_each_end_of_their_range(dtype, with_out):
    x, indices = X[:100], np.zeros(300, dtype)
    fused, out = accy.fuse(lambda x, i: x[i]), {"out": np.zeros(300, "float32")} if with_out else {}
    for index in [
        99,
        100,
        np.iinfo(dtype).max,
        *[-100, -101, np.iinfo(dtype).min] * (dtype[0] == "i"),
    ]:
        indices[-1] = index
        if -100 <= index < 100:
            assert fused(x, indices, **out)[-1] == x[index]
        else:
            with pytest.raises(IndexError, match=r"indices\[299\]"):
                fused(x, indices, **out)


def test_an_index_that_no_pass_reads_is_checked_too():
    indices = np.append(IDS, 1000)
    for function in (
        lambda x, i: x[i][:-1],
        lambda x, i: accy.segment_sum(x[i], [0, 9], mode="clip"),
    ):
        with pytest.raises(IndexError, match=r"indices\[1000\]"):
            accy.fuse(function)(X, indices)


def test_an_overflow_on_the_way_is_retried():
    x = np.ones(1000)
    repeated(partial(accy.sum, x))
    x[:] = np.repeat([2.0**1023, -(2.0**1023)], 500)
    assert accy.sum(x) == 0


def test_a_number_that_changes_after_the_steps_are_joined():
    scaled = accy.fuse(lambda x, by: accy.cumsum(x * by))
    for by in (2.0, 2.0, 2.0, 4.0, 8.0, 8.0, 8.0, 8.0, 2.0, 8.0):
        assert_same(scaled(X, by), accy.cumsum(X) * by)


SIZED_BY_VALUES = {
    "bincount": (accy.bincount, np.bincount),
    "unique": (accy.unique, np.unique),
    "flatnonzero": (accy.flatnonzero, np.flatnonzero),
    "repeat": (lambda i: accy.repeat(IDS, i), lambda i: np.repeat(IDS, i)),
    "ids": (
        lambda i: accy.segment_sum(IDS, segment_ids=i),
        lambda i: np.bincount(i, IDS).astype(int),
    ),
}


@pytest.mark.parametrize("name", SIZED_BY_VALUES)
def test_a_size_that_is_read_from_the_values(name, monkeypatch):
    (ours, numpys), random = SIZED_BY_VALUES[name], np.random.default_rng(0)
    for limit in (5, 5, 9, 2, 2, 5):
        values = random.integers(limit, size=1000)
        assert_same(repeated(partial(ours, values)), numpys(values))
    monkeypatch.delattr(Trace, "build")  # Other values of the same size are not built again.
    values = random.permutation(values)
    assert_same(ours(values), numpys(values))


def test_a_step_is_recalled_only_for_the_same_arguments():
    def job(x, groups, step, axis, fill):
        return x[::step].sum(axis), accy.segment_max(x, groups, fill=fill) * 2

    x, fused = np.arange(12.0).reshape(4, 3), accy.fuse(job)
    choices = (
        [accy.segments([0, 0, 4]), accy.segments(segment_ids=[1, 0, 1, 1])],
        [1, -2],
        [0, 1],
        [0.0, -0.0],
    )
    for picks in np.random.default_rng(0).integers(2, size=(40, 4)):
        given = [each[k] for each, k in zip(choices, picks, strict=True)]
        assert [e.tobytes() for e in fused(x, *given)] == [e.tobytes() for e in job(x, *given)]
