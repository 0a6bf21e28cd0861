"""Any producer of DLPack, and those on a GPU. test_tensors.py has PyTorch's own tensors."""

import weakref

import numpy as np
import pytest

import accy
from tests.emulator import cupy


class OnHost:
    def __init__(self, array, **attributes):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
        vars(self).update(attributes)


class OnGpu:
    def __init__(self, array, kind=2):
        self.array, self.kind, self.streams = array, kind, []

    def __dlpack_device__(self):
        return self.kind, self.array.device.id

    def __dlpack__(self, stream):
        self.streams.append(stream)
        return self.array


def test_a_host_array_is_taken_with_no_copy(device):
    x = np.arange(8, dtype="float32")[::2]
    assert np.shares_memory(accy.to_numpy(OnHost(x)), x)
    result = accy.segment_sum(OnHost(x), OnHost(np.array([0, 1, 4])), device=device)
    assert type(result) is np.ndarray
    assert result.tolist() == [0, 12]
    out = OnHost(x)
    assert accy.cumsum(out, out=out, device=device) is out
    assert x.tolist() == [0, 2, 6, 12]


@pytest.mark.usefixtures("emulator")
def test_a_gpu_array_runs_where_it_lives_after_its_producers_stream():
    tensor = OnGpu(accy.asarray(np.float32([1, 2, 3]), "cuda:1"))
    assert accy.asarray(tensor).data.ptr == tensor.array.data.ptr
    with cupy.cuda.Stream() as stream:
        result = accy.cumsum(tensor)
    assert tensor.streams[-1] is stream
    assert (type(result), result.device.id) == (cupy.ndarray, 1)
    assert accy.to_numpy(result).tolist() == [1, 3, 6]
    with pytest.raises(TypeError, match=r"cupy.from_dlpack\(out\)"):
        accy.cumsum(result, out=tensor)
    with pytest.raises(ValueError, match="x is on cuda:1"):
        accy.cumsum(tensor, device="cpu")


@pytest.mark.usefixtures("emulator")
def test_a_gpu_array_is_kept_until_its_kernels_have_finished(monkeypatch):
    x = accy.asarray(np.float32([1, 2, 3]), "cuda")
    view = accy.asarray(OnGpu(x))
    monkeypatch.setattr(cupy.Event, "done", False)
    accy.cumsum(view)
    view = weakref.ref(view)
    accy.cumsum(x)
    assert view() is not None
    monkeypatch.setattr(cupy.Event, "done", True)
    accy.cumsum(x)
    assert view() is None


def refuses(**_):
    raise BufferError("sparse")


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"dtype": "torch.bfloat16"}, "bfloat16.*float32"),
        ({"__dlpack_device__": lambda: (8, 0)}, "copy it to the CPU"),
        ({"__dlpack__": refuses}, "sparse.*dense"),
        ({"__dlpack_device__": refuses}, "sparse.*dense"),
    ],
)
def test_what_cannot_be_taken(attributes, message):
    with pytest.raises(TypeError, match=f"^accy.cumsum: .*{message}"):
        accy.cumsum(OnHost(np.ones(3), **attributes))
