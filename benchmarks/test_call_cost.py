"""What a small repeated call costs beyond its launches."""

import sys
from functools import partial
from types import SimpleNamespace

import pytest

import accy
from accy.runtime import devices
from benchmarks import cases
from tests.emulator import cupy


def only_on(kind):
    return lambda device: [cases.cumsum, cases.segment_sum, cases.transpose] * (device.kind == kind)


@pytest.mark.sweep(make=only_on("vulkan"))
def test_beside_a_bare_replay(bench, device, make):
    case, replayed = make(2**10), []
    call, recorder = case.resident(device), devices.backend_of(device)._recorder
    case.check(call)
    with pytest.MonkeyPatch.context() as patch:

        def note(key, download, replay=recorder._replay):
            replayed.extend(recorder._recordings[key])
            replay(key, download)

        patch.setattr(recorder, "_replay", note)
        call()
    calls = {"accy": call, "a bare Kompute replay": lambda: [each.eval() for each in replayed]}
    bench.measure("cost of a call, 2^10 float32", case.operation, calls)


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
    module = SimpleNamespace(get_function=lambda name: lambda grid, threads, arguments: None)
    monkeypatch.setattr(devices, "_backends", {})
    monkeypatch.setattr(cupy, "RawModule", lambda **_: module)
    monkeypatch.setattr(cupy, "empty", lambda length, dtype: result)
    monkeypatch.setattr(cupy, "ascontiguousarray", lambda array: array)
    monkeypatch.setattr(cupy.cuda, "Device", NoDevice)
    call()
    bench.measure("accy's Python on the CUDA path, 2^10 float32", case.operation, {"accy": call})
