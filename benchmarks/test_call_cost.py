"""What a call costs beyond its launches: when it is repeated, and at a new size."""

import itertools
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import accy
from accy.operations.inspection import dry_run
from accy.runtime import devices, planner
from benchmarks import cases
from benchmarks.selection import Values
from tests.emulator import cupy


def only_on(kind):
    return lambda device: [cases.cumsum, cases.segment_sum, cases.transpose] * (device.kind == kind)


@pytest.mark.sweep(make=only_on("vulkan"))
def test_beside_a_bare_replay(bench, device, make):
    """A scan or a sum of so many takes three stages."""
    case = make(2**14 + 1)
    call, recorder = case.resident(device), devices.backend_of(device)._recorder
    if make is cases.segment_sum:
        call = partial(call, mode="clip")  # The check of "raise" is a submission of its own.
    case.check(call)
    call()
    calls = {
        "accy": call,
        "a bare Kompute replay": next(reversed(recorder._recordings.values())).run,
    }
    bench.measure("cost of a call, 2^14 float32", case.operation, calls)


@pytest.mark.sweep(make=only_on("vulkan"))
def test_a_call_at_a_new_size(bench, device, make):
    """There are more sizes than accy keeps plans for, so each is forgotten by its next turn."""
    sizes = range(2**14 + 1, 2**14 + 1 + 2 * planner._KEPT)
    if make is cases.transpose:
        calls = [make(4 * (size - 2**13), shape=(-1, 4)).resident(device) for size in sizes]
    else:
        calls = [make(size).resident(device) for size in sizes]
    others = itertools.cycle(calls[1:])
    calls[0](), calls[-1]()
    timed = {"accy": lambda: next(others)(), "the same, repeated": calls[0]}
    bench.measure("a call at a new size, about 2^14 float32", make.__name__, timed)


@pytest.fixture
def emulated_gpu(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(devices, "_backends", {})
    devices.survey.cache_clear()
    yield devices.find("cuda", 0)
    devices.survey.cache_clear()


class NoDevice:
    __init__ = __enter__ = __exit__ = lambda *_: None


@pytest.mark.sweep(make=only_on("cpu"))
def test_python_on_the_cuda_path(bench, emulated_gpu, monkeypatch, make):
    """CuPy's functions do nothing here, so what is left is accy's own time, and their calls."""
    case = make(2**10)
    call = case.resident(emulated_gpu)
    if make is cases.segment_sum:
        call = partial(call, mode="clip")  # The check of "raise" waits for the device.
    case.check(call)
    result = accy.to_numpy(call()).reshape(-1)
    stub_cupy(
        monkeypatch, lambda length, dtype: unallocated(0, dtype) if dtype is np.uint8 else result
    )
    call()
    bench.measure("accy's Python on the CUDA path, 2^10 float32", case.operation, {"accy": call})


# None of these waits for the device. Each makes a call from x, offsets and ids.
NEVER_WAITING = {
    "cumsum": lambda x, offsets, ids: partial(accy.cumsum, x),
    "segment_sum": lambda x, offsets, ids: partial(accy.segment_sum, x, offsets, mode="clip"),
    "segment_sum with ids": lambda x, offsets, ids: partial(
        accy.segment_sum, x, segment_ids=ids, num_segments=offsets.size - 1, mode="drop"
    ),
    "sort": lambda x, offsets, ids: partial(accy.sort, x),
}


def never_waiting(device):
    names = [*NEVER_WAITING] * (device.kind == "cpu")
    return Values(names, smoke=names)


@pytest.mark.sweep(name=never_waiting)
def test_planning_at_a_new_size(bench, emulated_gpu, monkeypatch, name):
    """There are more sizes than accy keeps plans for, so each is forgotten by its next turn."""
    lengths = range(2**20, 2**20 + 4 * planner._KEPT)
    x, offsets, ids = (
        accy.asarray(np.zeros(length, dtype), emulated_gpu)
        for length, dtype in [(lengths.stop, "float32"), (30_001, "int32"), (lengths.stop, "int32")]
    )
    calls = [NEVER_WAITING[name](x[:n], offsets, ids[:n]) for n in lengths]
    stub_cupy(monkeypatch, unallocated)
    repeated, others = calls[0], itertools.cycle(calls[1::2])
    repeated()
    jobs = itertools.cycle(
        [dry_run(call.func, *call.args, **call.keywords).jobs() for call in calls[2::2]]
    )
    timed = {
        "accy": lambda: [job.plan() for job in next(jobs)],
        "the whole call": lambda: next(others)(),
        "the whole call, repeated": repeated,
    }
    bench.measure("planning on the CUDA path at a new size, 2^20 float32", name, timed)


class NoMemory:
    """It stands for an array's pointer, and for its flags."""

    mem, ptr, c_contiguous = None, 0, True
    __add__ = memset_async = lambda self, *_: self


NO_MEMORY = NoMemory()


def unallocated(length, dtype):
    """It has what a later job asks of an operand, and takes almost no time to make."""
    return SimpleNamespace(size=length, dtype=dtype, itemsize=1, data=NO_MEMORY, flags=NO_MEMORY)


def stub_cupy(monkeypatch, allocate):
    module = SimpleNamespace(get_function=lambda name: lambda grid, threads, arguments: None)
    monkeypatch.setattr(devices, "_backends", {})
    monkeypatch.setattr(cupy, "RawModule", lambda **_: module)
    monkeypatch.setattr(cupy, "empty", allocate)
    monkeypatch.setattr(cupy, "zeros", allocate)
    monkeypatch.setattr(cupy.cuda, "Device", NoDevice)
