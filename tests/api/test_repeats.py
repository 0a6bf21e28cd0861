"""A repeated call skips its checks, and must still tell apart calls that differ."""

import gc
import weakref

import numpy as np
import pytest

import accy
from accy.runtime import planner


def test_a_repeated_call_is_not_planned_again_and_takes_its_own_arrays(gpu, monkeypatch):
    first, second, out = (accy.asarray(np.int64(each), gpu) for each in ([1, 2], [3, 4], [0, 0]))
    accy.cumsum(first, out=out), accy.cumsum(first)
    monkeypatch.delattr(planner, "plan")
    assert accy.cumsum(second, out=out) is out
    assert accy.cumsum(first, out=first) is first
    results = [accy.to_numpy(each).tolist() for each in (first, second, out, accy.cumsum(second))]
    assert results == [[1, 3], [3, 4], [3, 7], [3, 7]]


def test_a_call_in_place_is_not_mistaken_for_one_on_two_arrays(gpu):
    first, second, out = (accy.asarray(np.int64([k, 2, 0]), gpu) for k in (1, 3, 0))
    accy.cumsum(first, out=first)
    assert accy.cumsum(second, out=out) is out
    results = [accy.to_numpy(each).tolist() for each in (first, second, out)]
    assert results == [[1, 3, 3], [3, 2, 0], [3, 5, 5]]


def test_arguments_that_are_equal_but_differ(gpu):
    x, offsets = accy.asarray(np.ones((2, 2), "float32"), gpu), accy.asarray([0, 0, 2], gpu)
    for fill in (0.0, -0.0):
        assert np.signbit(
            accy.to_numpy(accy.segment_max(x, offsets, fill=fill))[0, 0]
        ) == np.signbit(fill)
    for operation, good, bad in [(accy.cumsum, 1, True), (accy.transpose, (1, 0), (1.0, 0.0))]:
        operation(x, good)
        with pytest.raises(TypeError, match=r"ax[ie]s must be"):
            operation(x, bad)


def test_resident_offsets_are_checked_every_time(gpu):
    x = accy.asarray(np.ones(2, "float32"), gpu)
    accy.segment_sum(x, accy.asarray([0, 2], gpu))
    with pytest.raises(ValueError, match=r"offsets\[1\] is 3"):
        accy.segment_sum(x, accy.asarray([0, 3], gpu))


def test_tuning_reaches_a_call_that_has_been_made(emulator, records, monkeypatch):
    x, planned, plan = accy.asarray(np.ones(9, "float32"), emulator), [], planner.plan
    accy.cumsum(x)
    accy.tune(accy.cumsum, x)
    monkeypatch.setattr(planner, "plan", lambda *given: planned.append(plan(*given)) or planned[-1])
    accy.cumsum(x)
    assert planned[0].tuned


def test_no_array_is_kept_alive(vulkan):
    arrays = [accy.asarray(each, vulkan) for each in ([1, 2, 3], [0, 3], [0])]
    accy.segment_sum(*arrays[:2], out=arrays[2])
    references = [*map(weakref.ref, arrays)]
    del arrays
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_floats_are_told_apart_by_their_bits():
    class Weight(float):
        pass

    def maximum(x, fill):
        return accy.segment_max(x, offsets, fill=fill)

    x, offsets = np.ones(2), accy.segments([0, 0, 2])
    for function in (maximum, accy.fuse(maximum)):
        for fill in (np.nan, -np.nan, Weight(2), Weight(3)):
            assert function(x, fill)[0].tobytes() == np.float64(fill).tobytes()
