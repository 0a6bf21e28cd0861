"""What follows from running every operation, and every gradient, as a program."""

import io

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import accy.torch as at
from accy.torch import scatter
from tests.support import run_cleanly
from tests.torch.cases import AFFINE, IDS, INDICES, scanned, within
from tests.torch.test_gradients import result_and_gradients


def leaf(*shape, seed=0):
    random = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=random, dtype=torch.float64).requires_grad_()


def test_a_new_operation_needs_nothing_of_the_front_end():
    program = """
import numpy as np, torch, accy
from accy.arguments.array_like import ArrayLike
from accy.lazy.accepting import first_array
from accy.operations.declaration import operation

@operation(lambda x, offsets: x)
def segment_wave(x: ArrayLike, offsets: ArrayLike, *, device=None, schedule=None):
    x = first_array(x, device, schedule)
    return accy.segment_max(np.sin(x[::-1]) * x.mean(0), offsets)[1:] / (2 + x.prod())

def plain(x):
    rows = x.flip(0).sin() * x.mean(0)
    return torch.stack([rows[1:3].amax(0), rows[3:].amax(0)]) / (2 + x.prod())

def ours(x):
    return accy.torch.segment_wave(x, [0, 1, 3, 5])

x = torch.linspace(-1, 2, 10, dtype=torch.float64).reshape(5, 2).requires_grad_()
torch.testing.assert_close(ours(x), plain(x))
print(torch.autograd.gradcheck(ours, x), torch.autograd.gradgradcheck(ours, x))
"""
    assert run_cleanly("-c", program).split() == ["True", "True"]


def test_a_standard_deviation_has_no_slope_where_it_is_zero():
    x = torch.tensor([1.0, 3.0, 5.0, 5.0], requires_grad=True)
    at.segment_std(x, [0, 2, 2, 4])[[0, 2]].sum().backward()
    assert x.grad.tolist() == [-0.5, 0.5, 0, 0]
    assert gradgradcheck(lambda x: at.segment_std(x, [0, 3, 7], indices=INDICES), leaf(5, 2))


@pytest.mark.parametrize(
    ("ufunc", "combine"),
    [
        (np.add, torch.add),
        (np.multiply, torch.mul),
        (np.fmax, torch.fmax),
        (np.logaddexp, torch.logaddexp),
    ],
)
def test_a_ufunc_as_the_operator_of_unsorted_segments(ufunc, combine):
    def ours(x):
        return at.segment_scan(ufunc, x, at.segments(segment_ids=torch.tensor(IDS)))

    def plain(x):
        return within(lambda rows: scanned(combine, 0, rows), x, segment_ids=IDS)

    inputs = [leaf(7, 2)]
    assert_close(result_and_gradients(ours, inputs), result_and_gradients(plain, inputs))
    assert gradgradcheck(ours, inputs, fast_mode=True)


def test_an_operators_fields_broadcast_and_keep_their_dtypes():
    assert gradcheck(lambda *x: at.scan(AFFINE, x, 0), [leaf(2), leaf(5, 2)])
    y = at.scan(AFFINE, (torch.ones(2).bfloat16(), torch.ones(2)))
    assert [each.dtype for each in y] == [torch.bfloat16, torch.float32]


def test_a_sort_of_unsorted_segments():
    groups = at.segments(segment_ids=torch.tensor(IDS))
    assert gradcheck(lambda x: at.segment_sort(x, groups, dim=1), leaf(2, 7))


def test_what_a_call_has_read_is_not_taken_for_the_next():
    x = leaf(3)
    for indices, repeats in [([0, 1], [1, 1, 0]), ([0, 7], [0, 2, 3]), ([2, 1], [1, 1, 0])]:
        y = at.segment_sum(x, segment_ids=[0, 0], indices=indices, mode="drop")
        assert_close(y, x[[k for k in indices if k < 3]].sum(0, True))
        assert_close(at.repeat(x, repeats), x.repeat_interleave(torch.tensor(repeats)))


class Sized(torch.nn.Module):
    """Each result has an extent that some operation works out from others."""

    def forward(self, x, ids, offsets):
        half = x.shape[0] // 2
        return (
            at.segment_max(x, segment_ids=ids, num_segments=x.shape[0] + 5, fill=0),
            at.segment_sum(x, offsets, indices=ids, weights=x[:, 0]),
            at.segment_softmax(x, offsets),
            at.cumulative_sum(x, axis=0, include_initial=True),
            at.logcumsumexp(x),
            at.linear_scan(x[:, :1], x, 0),
            at.segment_sort(x, offsets),
            at.top_k(x, half, 0)[0],
            at.repeat(x, x.shape[0], 1),
            at.take(x, ids.expand(2, -1), 0),
        )


def sized(rows, features, segments):
    offsets = torch.linspace(0, rows, segments + 1).long()
    return leaf(rows, features), torch.arange(rows) * 7 % rows, offsets


def test_no_size_is_fixed_by_compiling():
    torch.compiler.reset()
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(Sized(), backend=counter, fullgraph=True, dynamic=True)
    for sizes in [(12, 3, 4), (9, 5, 5), (20, 7, 2)]:
        x, *others = sized(*sizes)
        results = [f(x, *others) for f in (compiled, Sized())]
        assert_close(*results)
        assert_close(*(torch.autograd.grad(sum(map(torch.sum, each)), x) for each in results))
    assert counter.frame_count == 1


def test_an_export_is_saved_and_serves_other_sizes():
    rows, edges = torch.export.Dim("rows", min=4), torch.export.Dim("edges", min=3)
    shapes = {0: rows}, {0: rows}, {0: edges}
    exported = torch.export.export(Sized(), sized(8, 8, 7), dynamic_shapes=shapes)
    torch.export.save(exported, file := io.BytesIO())
    given = sized(11, 8, 3)
    assert_close(torch.export.load(io.BytesIO(file.getvalue())).module()(*given), Sized()(*given))


@pytest.mark.filterwarnings("ignore")
def test_a_jit_trace_takes_numbers_and_follows_the_ids():
    def function(x, ids):
        return scatter.scatter_sum(x, ids), at.cummax(x, initial=-np.inf), at.cumsum(x, initial=0.5)

    traced = torch.jit.trace(function, (torch.ones(2), torch.tensor([0, 1])))
    given = torch.arange(3.0), torch.tensor([4, 0, 4])
    assert_close(traced(*given), function(*given))


@pytest.mark.parametrize("kind", ["sum", "prod", "mean", "max", "logsumexp", "var"])
def test_a_fused_gather_allocates_no_rows_in_its_kernels(kind, compiled):
    rows, width = 4000, 64
    x, weights = torch.ones(20, width, requires_grad=True), torch.ones(rows, requires_grad=True)
    given = {"segment_ids": torch.arange(rows) % 7, "indices": torch.arange(rows) % 20}
    with torch.profiler.profile(profile_memory=True) as profile:
        getattr(at, f"segment_{kind}")(x, weights=weights, **given).sum().backward()
    assert max(each.nbytes() for each in profile.profiler.kineto_results.events()) < rows * width


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: at.cumsum(x, device="cpu"), "unexpected keyword"),
        (lambda x: at.cumsum(x, 0, axis=0), "multiple values"),
        (lambda x: at.take(x), "missing a required"),
        (lambda x: at.cumsum(x, dtype="float32"), "dtype must be a torch.dtype"),
        (lambda x: at.segment_var(x, [0, 3], ddof=x[0]), "ddof must be .* a gradient"),
    ],
)
def test_a_call_that_does_not_fit_its_signature(call, message):
    with pytest.raises(TypeError, match=message):
        call(leaf(3))
