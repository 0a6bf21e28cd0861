"""A fused step runs later than it is written. Nothing in between may show the difference."""

import threading

import pytest
import torch
from torch import func
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import accy.torch as at
from tests.torch.test_fuse import SOURCE, TARGET, assert_alike, table

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")


def checkpointed(x):
    return checkpoint(lambda x: ((x.sin() * 2).exp() * x).erf(), x, use_reentrant=False).cos()


def fused_in_a_checkpoint(x):
    inner = at.fuse(lambda x: ((x.sin() * 2).exp() * x).erf())
    return checkpoint(inner, x, use_reentrant=False).cos()


def read_in_a_checkpoint(x):
    edges = x[SOURCE].sin() * 2
    return checkpoint(lambda x: (x @ edges.t()).exp(), x, use_reentrant=False)


def read_in_inference_mode(x):
    edges = x[SOURCE] * 2
    with torch.inference_mode():
        assert (edges * edges).sum().is_inference()
    return edges


def read_in_a_transform(x):
    edges = x[SOURCE] * 2
    return edges + func.grad(lambda x: (x @ edges.t()).sin().sum())(x).sum()


def mapped(x):
    return torch.vmap(lambda row: (row * 2).sin().sum())(x)


def residual(x):
    h = x @ x.t()
    h += (h * 2).tanh()
    return h.index_add_(0, TARGET, h[SOURCE].sin())


def already_contiguous(x):
    edges = x[SOURCE, None].sum((1, 2))
    same = edges.contiguous(), edges.flatten()
    assert all(each is edges for each in same)
    return torch.stack([edges, *same])


def reshaped_by_a_copy(x):
    columns = x.t() * 2 + 1
    columns.reshape(-1).add_(1)
    return columns


def dropped_out(x):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return functional.dropout(x.t() * 2 + 1)


def viewed_without_gradients(x):
    edges = x[SOURCE] * 2
    with torch.no_grad():
        view = edges.unsqueeze(0)
    return edges * view.requires_grad


def scanned_constant(x):
    return at.cumsum(x.new_ones(3), 0).erf() * x


def long_loop(x):
    for _ in range(300):
        x = x.sin() + 0.1
    return x


def long_loop_that_pytorch_computes(x):
    x, total = x * 2, x.new_zeros(3)
    for _ in range(1100):
        x, total = x.t(), total + 1
    return x * total.erf()


def stencil(x):
    x = x.flatten().repeat(2)
    for _ in range(24):
        x = x[1:] - x[:-1] / 2
    return x


@pytest.mark.parametrize(
    "function",
    [
        *(checkpointed, fused_in_a_checkpoint, read_in_a_checkpoint, read_in_inference_mode),
        *(read_in_a_transform, mapped, residual, already_contiguous, reshaped_by_a_copy),
        *(dropped_out, viewed_without_gradients, scanned_constant),
        *(long_loop, long_loop_that_pytorch_computes, stencil),
    ],
)
def test_values_and_gradients(function):
    assert_alike(function, table(5, 3))


def test_results_have_pytorchs_strides():
    def function(x):
        return x * 2 + 1, (x * 2)[SOURCE % 2], torch.zeros_like(x * 2), (x * 2).contiguous()

    x = table(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert_close(at.fuse(function)(x), function(x), check_stride=True)


def test_each_result_has_a_backward_pass_of_its_own():
    x, y = (table(5, 3).requires_grad_() for _ in range(2))
    first, second = at.fuse(lambda: (x.sin() * (y > 0) * (y * 2).detach(), y.sin() * 2))()
    first.sum().backward()
    assert y.grad is None
    second.sum().backward()
    assert_close((x.grad, y.grad), (x.cos() * (y > 0) * y * 2, y.cos() * 2))


def test_a_tangent_is_not_shared_with_an_excluded_start():
    def peaks(x):
        return x.new_zeros(5).scatter_reduce(0, TARGET, x[SOURCE], "amax", include_self=False)

    given = (torch.zeros(5),), (torch.ones(5),)
    assert_close(func.jvp(at.fuse(peaks), *given), func.jvp(peaks, *given))


@torch.library.custom_op("accy_tests::double", mutates_args=["x"])
def double(x: torch.Tensor) -> None:
    x.mul_(2)


def update_statistics(x):
    torch.native_batch_norm(table(5, 3), None, None, x, x.clone(), True, 0.1, 1e-5)


@pytest.mark.parametrize("write", [torch.ops.accy_tests.double, update_statistics])
def test_a_write_that_its_name_does_not_show(write):
    x = table(3)
    assert_close(at.fuse(lambda: (x * 2 + 1, write(x))[0])(), table(3) * 2 + 1)


def test_a_write_that_no_call_shows_is_refused():
    def function(x):
        edges = x[SOURCE] + 1
        (thread := threading.Thread(target=x.zero_)).start()
        thread.join()
        return edges

    with pytest.raises(RuntimeError, match="changed in place"):
        at.fuse(function)(table(5, 3))


def squashed(x):
    return x.tanh()


def doubled(x):
    return x.mul_(2)


def test_torchscript_takes_a_tensor_unless_that_would_lose_a_gradient():
    scripted, tanh = map(torch.jit.script, (doubled, squashed))

    def function(x):
        edges = x.detach()[SOURCE] + 1
        before = edges + x[TARGET]
        return scripted(edges) * before

    assert_alike(function, table(5, 3))
    with pytest.raises(RuntimeError, match="retain_grad"):
        at.fuse(lambda x: tanh(x[SOURCE] + 1))(table(5, 3).requires_grad_())


@pytest.mark.parametrize("key", [(slice(None), None), slice(1, None), (..., slice(1, None))])
def test_a_slice_leaves_a_size_dynamic(key):
    def function(x):
        return (x.sin() * 2)[key].cos()

    class Sliced(torch.nn.Module):
        def forward(self, x):
            return at.fuse(function)(x)

    shapes = [{0: torch.export.Dim.DYNAMIC}]
    exported = torch.export.export(Sliced(), (table(6, 3),), dynamic_shapes=shapes)
    assert_close(exported.module()(table(9, 3)), function(table(9, 3)))
