"""accy.torch.scatter, against torch_scatter's definitions worked out an element at a time."""

import itertools
import math
from functools import partial

import pytest
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close

from accy.torch import scatter

SHAPE, SIZE = (2, 5, 3), 4
# By the shape of the index and the dim. They vary along that alone, up to it, and past it.
LAYOUTS = [((5,), 1), ((3,), -1), ((2, 5), 1), ((1, 5, 3), 1), ((2, 5, 3), 0), ((2, 1, 3), -1)]
PLAIN = {
    "sum": torch.sum,
    "mul": torch.prod,
    "mean": lambda v: v.sum() / max(len(v), 1),
    "min": lambda v: v.min() if len(v) else 0,
    "max": lambda v: v.max() if len(v) else 0,
    "logsumexp": lambda v: v.logsumexp(0) if len(v) else 0,
    "std": lambda v: v.std() if len(v) > 1 else 0,
}


def sample(index_shape):
    random = torch.Generator().manual_seed(0)
    src = torch.randn(SHAPE, generator=random, dtype=torch.float64, requires_grad=True)
    return src, torch.randint(SIZE, index_shape, generator=random)


def members(src, index, dim, size=SIZE):
    """Each place in the result, with the line through it and the places along that which it has."""
    dim %= src.dim()
    leading = [1] * dim if index.dim() == 1 else []
    trailing = [1] * (src.dim() - index.dim() - len(leading))
    index = index.reshape(*leading, *index.shape, *trailing).expand_as(src)
    for at in itertools.product(*(range(size if k == dim else n) for k, n in enumerate(src.shape))):
        line = (*at[:dim], slice(None), *at[dim + 1 :])
        yield at, line, (index[line] == at[dim]).nonzero()[:, 0]


@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
@pytest.mark.parametrize("name", PLAIN)
def test_reductions(name, shape, dim):
    (src, index), function = sample(shape), getattr(scatter, f"scatter_{name}")
    y = function(src, index, dim, dim_size=SIZE)
    y, rows = y if name in ("min", "max") else (y, None)
    for at, line, own in members(src, index, dim):
        assert_close(y[at].item(), float(PLAIN[name](src.detach()[line][own])), atol=1e-9, rtol=0)
        if rows is not None:
            assert rows[at] == (own[src[line][own] == y[at]][0] if len(own) else SHAPE[dim])
    assert gradcheck(lambda x: function(x, index, dim), [src], fast_mode=True)


@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_softmax(name, shape, dim):
    (src, index), function = sample(shape), getattr(scatter, f"scatter_{name}")
    y = function(src + 1000, index, dim)
    for _, line, own in members(src, index, dim):
        assert_close(y[line][own], getattr(src[line][own], name)(0))
    assert gradcheck(lambda x: function(x, index, dim), [src], fast_mode=True)


@pytest.mark.parametrize(
    ("indptr", "index"),
    [
        ([[0, 2, 2, 5]], [[0, 0, 2, 2, 2]]),
        ([[0, 2, 2, 5], [0, 1, 5, 5]], [[0, 0, 2, 2, 2], [0, 1, 1, 1, 1]]),
    ],
)
def test_csr_and_coo_are_scatter_along_the_last_axis_of_the_index(indptr, index):
    src, indptr, index = sample(())[0], torch.tensor(indptr), torch.tensor(index)
    for name in ("sum", "add", "mean", "min", "max"):
        expected = getattr(scatter, f"scatter_{name}")(src, index, 1)
        assert_close(getattr(scatter, f"segment_{name}_csr")(src, indptr), expected)
        assert_close(getattr(scatter, f"segment_{name}_coo")(src, index), expected)
        assert gradcheck(scatter.segment_csr, [src, indptr, None, name], fast_mode=True)
    expected = src[:, :3].gather(1, index[..., None].expand(SHAPE))
    for function, structure in ((scatter.gather_csr, indptr), (scatter.gather_coo, index)):
        assert_close(function(src[:, :3], structure), expected)
        assert gradcheck(function, [src[:, :3], structure], fast_mode=True)


def test_complex_numbers_are_gathered_but_have_no_maximum():
    src, indptr = torch.tensor([1j, 2], dtype=torch.complex128), torch.tensor([1, 2, 4])
    assert scatter.gather_csr(src, indptr).tolist() == [0, 1j, 2, 2]
    assert gradcheck(scatter.gather_csr, [src.requires_grad_(), indptr])
    with pytest.raises(TypeError, match="must be real"):
        scatter.segment_max_csr(src, indptr)


def test_ranges_that_leave_rows_out():
    src, indptr = torch.tensor([[1, 2, 4], [8, 16, 32]]), torch.tensor([[1, 2], [0, 2]])
    assert scatter.segment_csr(src, indptr).tolist() == [[2], [24]]
    gathered = scatter.gather_csr(src[:, :1], indptr, torch.full((2, 3), -1))
    assert gathered.tolist() == [[-1, 1, -1], [8, 8, -1]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sum", [7, 3, 8]), ("mul", [9, 3, 15]), ("mean", [3.5, 3, 8]), ("max", [3, 3, 5])],
)
def test_out_takes_part(name, expected):
    out, src = torch.full((3,), 3.0), torch.tensor([1.0, 5.0, 3.0])
    assert scatter.scatter(src, torch.tensor([0, 2, 0]), out=out, reduce=name) is out
    assert out.tolist() == expected


def test_one_row_of_a_tie_gets_the_gradient_and_a_nan_never_wins(place):
    src = torch.tensor([math.nan, 4, 4, math.nan], requires_grad=True, device=place)
    values, rows = scatter.scatter_max(src, torch.tensor([0, 0, 0, 1], device=place))
    assert (values.tolist(), rows.tolist()) == ([4, 0], [1, 4])
    assert torch.autograd.grad(values.sum(), src)[0].tolist() == [0, 1, 0, 0]


def doubles(*values):
    return torch.tensor(values, dtype=torch.float64)


def test_no_epsilon_is_in_an_answer():
    index, close = torch.tensor([0, 0]), partial(assert_close, rtol=1e-15, atol=0)
    for options in ({}, {"eps": 0.5}):
        y = scatter.scatter_log_softmax(doubles(40, 0), index, **options)
        close(y, doubles(-math.exp(-40), -40))
        close(scatter.scatter_logsumexp(doubles(0, 0), index, **options), doubles(math.log(2)))
    close(scatter.scatter_std(doubles(1, 3), index, unbiased=False), doubles(1))


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_a_deviation_fits_where_its_square_does_not(dtype):
    sizes = torch.tensor([torch.finfo(dtype).max, torch.finfo(dtype).tiny, 1], dtype=dtype)
    src, index = torch.cat([sizes, -sizes]), torch.arange(3).repeat(2)
    assert_close(scatter.scatter_std(src, index, unbiased=False), sizes, atol=0, rtol=1e-15)


def test_infinities_and_limits_are_not_taken_for_empty(place):
    inf, nan, tensor = math.inf, math.nan, partial(torch.tensor, device=place)
    y = scatter.scatter_logsumexp(tensor([-inf, -inf, 3, inf]), tensor([0, 1, 1, 3]))
    assert y.tolist() == [-inf, 3, 0, inf]
    index, least = tensor([0, 1, 1, 2, 2, 4]), torch.finfo(torch.float32).min
    for sign, function in ((1, scatter.scatter_max), (-1, scatter.scatter_min)):
        values, rows = function(sign * tensor([-inf, nan, -inf, -inf, least, nan]), index)
        assert (sign * values).tolist() == [-inf, -inf, least, 0, 0]
        assert rows.tolist() == [0, 2, 4, 6, 6]
    values, rows = scatter.segment_max_csr(tensor([-128], dtype=torch.int8), tensor([0, 1, 1]))
    assert (values.tolist(), rows.tolist()) == ([-128, 0], [0, 1])


@pytest.mark.parametrize("index", [[0, 0], [[0, 0]]])
def test_out_is_one_more_element(index):
    index, start = torch.tensor(index), torch.tensor([[-1e9, -math.inf]], requires_grad=True)
    y = scatter.scatter_logsumexp(torch.full((1, 2), -1e9), index, out=start.clone())
    assert y.tolist() == start.tolist()
    assert_close(torch.autograd.grad(y[0, 0], start)[0], torch.tensor([[1 / 3, 0]]))
    y = scatter.scatter_mul(torch.full((1, 2), 2.0**100), index, out=torch.tensor([[2.0**-100]]))
    assert y.tolist() == [[2.0**100]]
    with pytest.raises(ValueError, match="out cannot hold"):
        scatter.scatter_mul(torch.ones(1, 2), index, out=torch.tensor([[1]]))
    with pytest.raises(ValueError, match="out must have shape"):
        scatter.scatter_mul(torch.ones(1, 2), index, out=torch.ones(2, 1))


def test_the_squared_deviations_are_added_to_out():
    out = doubles(7, 4)
    assert scatter.scatter_std(doubles(1, 3), torch.tensor([0, 0]), out=out).tolist() == [3, 2]
    assert out.tolist() == [9, 4]


def test_a_mean_fits_where_its_sum_or_its_count_does_not():
    index = torch.zeros(2**17, dtype=torch.int64)
    assert scatter.scatter_mean(torch.full_like(index, 200).byte(), index).tolist() == [200]
    out = torch.zeros(1, dtype=torch.float16)
    assert scatter.scatter_mean(torch.full_like(index, 3).half(), index, out=out).tolist() == [3]


def test_integers_keep_their_dtype():
    src, index = torch.tensor([-1, -2], dtype=torch.int32), torch.tensor([0, 0])
    assert_close(scatter.scatter_mean(src, index), src.new_tensor([-2]))
    assert_close(scatter.segment_mean_coo(src, index), src.new_tensor([-1]))


@pytest.mark.parametrize("stray", [-1, 2])
def test_a_stray_index_does_not_land_in_another_line(stray):
    src, index = torch.ones(3, 2), torch.tensor([[0, 1], [stray, 0], [0, 0]])
    with pytest.raises(ValueError, match="less than num_segments"):
        scatter.scatter_sum(src, index, 1, dim_size=2)
    with pytest.raises(IndexError, match="out of range"):
        scatter.gather_coo(src, index)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_torchscript_compiles_every_function():
    scripted = {name: torch.jit.script(getattr(scatter, name)) for name in scatter.__all__}
    src, index = sample((2, 5))
    assert_close(scripted["scatter_max"](src, index, 1), scatter.scatter_max(src, index, 1))


@pytest.mark.parametrize(
    "name", ["sum", *(pytest.param(n, marks=pytest.mark.full) for n in [*PLAIN, "softmax"][1:])]
)
def test_compiled_with_a_size_from_the_data(name):
    torch.compiler.reset()
    (src, index), function = sample((2, 5)), getattr(scatter, f"scatter_{name}")
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_close(compiled(src, index, 1), function(src, index, 1))
