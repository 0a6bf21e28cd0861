"""PyTorch's tensors, dtypes and devices, as users really pass them."""

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._pytree import tree_map_only

import accy
from tests.contract.checks import assert_same


class Index(torch.Tensor):
    """It keeps its values in another tensor, as PyTorch Geometric's Index and EdgeIndex do."""

    @staticmethod
    def __new__(cls, values):
        wrapper = torch.Tensor._make_wrapper_subclass(cls, values.shape, dtype=values.dtype)
        wrapper.held = values
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        args, kwargs = tree_map_only(cls, lambda each: each.held, (args, kwargs or {}))
        return function(*args, **kwargs)


LAZY = {
    "wrapper": (Index(torch.tensor([1, 2, 3])), np.int64([1, 3, 6])),
    "zeros": (torch._efficientzerotensor(3), np.float32([0, 0, 0])),
    "conjugate": (torch.tensor([1j, 2, 0]).conj(), np.complex64([-1j, 2 - 1j, 2 - 1j])),
    "negated": (torch.tensor([1j, 2j, 0]).conj().imag, np.float32([-1, -3, -3])),
}


@pytest.mark.parametrize("name", LAZY)
def test_a_tensor_whose_memory_does_not_hold_its_values(device, name):
    tensor, expected = LAZY[name]
    assert_same(accy.cumsum(tensor, device=device), expected)
    with pytest.raises(TypeError, match=r"^accy.cumsum: out is a lazy or wrapped tensor"):
        accy.cumsum(expected, out=tensor, device=device)


def test_a_wrapper_in_any_place():
    ids, count = Index(torch.tensor([1, 0, 1])), Index(torch.tensor(3))
    assert accy.segment_sum([1, 2, 4], segment_ids=ids, num_segments=count).tolist() == [2, 5, 0]
    assert accy.segment_sum([1, 2], Index(torch.tensor([0, 3])), indices=ids).tolist() == [5]


def test_a_tensor_with_no_values():
    with FakeTensorMode():
        fake = torch.ones(3)
        with pytest.raises(TypeError, match="no values"):
            accy.cumsum(fake)
    for tensor in (fake, torch.ones(3, device="meta")):
        with pytest.raises(TypeError, match=r"^accy.cumsum: x "):
            accy.cumsum(tensor)
    with pytest.raises(TypeError, match=r"^accy.cumsum: x "):
        torch.vmap(accy.cumsum)(torch.ones(2, 3))


def test_a_plain_tensor_is_not_copied():
    for tensor in (torch.arange(6.0)[::2], torch.nn.Parameter(torch.ones(2), requires_grad=False)):
        assert accy.to_numpy(tensor).ctypes.data == tensor.data_ptr()


@pytest.mark.parametrize("written", [lambda b: b, lambda b: b[:], torch.Tensor.detach])
def test_autograd_sees_a_write(device, written):
    w, b = torch.ones(3, requires_grad=True), torch.tensor([1.0, 2, 3])
    loss = (w * b).sum()
    accy.schedules(accy.cumsum, b, out=written(b), device=device)  # This writes nothing.
    loss.backward(retain_graph=True)
    accy.cumsum(b, out=written(b), device=device)
    assert b.tolist() == [1, 3, 6]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_out_under_inference_mode():
    with torch.inference_mode():
        x = torch.ones(2)
        assert accy.cumsum(x, out=x).tolist() == [1, 2]


def test_an_out_that_overlaps_itself():
    windows, x = torch.zeros(5).unfold(0, 3, 1), np.ones((3, 3), "float32")
    for out in (torch.zeros(1).expand(3, 3), torch.zeros(3).expand(3, 3), windows):
        with pytest.raises(ValueError, match=r"^accy.cumsum: out has elements that share memory"):
            accy.cumsum(x, 0, out=out)
    interleaved = torch.zeros(16).as_strided((3, 3), (3, 4))
    assert accy.cumsum(x, 0, out=interleaved).tolist() == x.cumsum(0).tolist()


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
def test_a_traced_call_is_refused():
    from torch.fx.experimental.proxy_tensor import make_fx

    def model(x):
        return x + torch.from_numpy(accy.cumsum(x))

    for trace in (lambda x: torch.jit.trace(model, x), make_fx(model)):
        with pytest.raises(TypeError, match=r"^accy.cumsum: PyTorch is tracing x"):
            trace(torch.ones(3))


def test_a_forward_gradient_is_not_dropped():
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2))
        with pytest.raises(TypeError, match="needs gradients"):
            accy.cumsum(dual)


def test_its_dtypes_and_devices(vulkan):
    x = torch.tensor([1, 2])
    made = (
        accy.cumsum(x, dtype=torch.float32, device=x.device),
        accy.segment_sum(x, [0, 1, 2], dtype=torch.float32, device=torch.device("cpu", 0)),
        accy.zeros(2, torch.float32, device=x.device),
        accy.asarray(x, vulkan).astype(torch.float32),
    )
    assert_same(made, tuple(np.float32([[1, 3], [1, 2], [0, 0], [1, 2]])))
    with pytest.raises(TypeError, match=r"^accy.cumsum: .*bfloat16"):
        accy.cumsum(x, dtype=torch.bfloat16)
    with pytest.raises(ValueError, match=r"^accy.cumsum: unknown device 'meta'"):
        accy.cumsum(x, device=torch.device("meta"))


@pytest.mark.usefixtures("emulator")
def test_a_cuda_device_as_pytorch_or_cupy_names_it():
    x = accy.asarray([1, 2], torch.device("cuda:1"))
    assert x.device.id == accy.zeros(2, device=x.device).device.id == 1


@pytest.mark.parametrize("stable", [True, False, None])
def test_a_sort_is_stable_whatever_is_asked(stable):
    x = torch.tensor([1, 0] * 50)
    assert accy.argsort(x, stable=stable).tolist() == torch.argsort(x, stable=True).tolist()
    assert accy.sort(x, stable=stable).tolist() == sorted(x.tolist())
