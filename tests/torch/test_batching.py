"""`torch.vmap`, against a Python loop over the examples."""

from functools import partial

import pytest
import torch
from torch.autograd.functional import hessian, jacobian
from torch.testing import assert_close

import accy.torch as at
from accy.torch import scatter
from tests.torch.cases import AFFINE, CASES, OFFSETS
from tests.torch.test_gradients import result_and_gradients
from tests.torch.test_modes import Calls

BATCH = 3


def looped(function, dims):
    def loop(*given):
        examples = (
            [
                each if dim is None else each.select(dim, k)
                for each, dim in zip(given, dims, strict=True)
            ]
            for k in range(BATCH)
        )
        return torch.stack([function(*each) for each in examples])

    return loop


def random_tensor(*shape, dtype=torch.float64):
    return torch.randn(shape, generator=torch.Generator().manual_seed(2), dtype=torch.float64).to(
        dtype
    )


def check(function, given, dims):
    floats = [each.requires_grad_() for each in given if each.is_floating_point()]
    both = torch.vmap(function, dims), looped(function, dims)
    assert_close(*(result_and_gradients(lambda *_, f=f: f(*given), floats) for f in both))


@pytest.mark.parametrize(
    ("name", "mapped"),
    [(name, k) for name, case in CASES.items() for k in range(len(case.shapes))],
)
def test_a_batch_of_each_argument(name, mapped):
    given = [each.detach() for each in CASES[name].inputs()]
    given[mapped] = random_tensor(*given[mapped].shape, BATCH)
    check(CASES[name].ours, given, tuple(-1 if k == mapped else None for k in range(len(given))))


@pytest.mark.parametrize("name", CASES)
def test_a_batch_of_cotangents(name):
    inputs = CASES[name].inputs()
    y = CASES[name].ours(*inputs)

    def backward(g):
        return torch.cat([each.flatten() for each in torch.autograd.grad(y, inputs, g, True)])

    g = random_tensor(BATCH, *y.shape)
    assert_close(torch.vmap(backward)(g), looped(backward, (0,))(g))


BY_IDS = {
    **{
        kind: partial(getattr(at, f"segment_{kind}"), num_segments=4, mode="drop", axis=1)
        for kind in ("sum", "prod", "logsumexp", "softmax")
    },
    "max": partial(at.segment_max, num_segments=4, mode="drop", axis=1, fill=7),
    "own": lambda x, **ids: at.segment_reduce(AFFINE, (*x,), num_segments=4, mode="drop", **ids)[1],
    "indices": lambda x, segment_ids: at.segment_mean(x, [0, 2, 7], indices=segment_ids, axis=1),
    "take": lambda x, segment_ids: at.take(x, segment_ids, 1),
    "scatter": lambda x, segment_ids: scatter.scatter_sum(x, segment_ids % 4, 1, dim_size=4),
}


@pytest.mark.parametrize("dim", [None, 0])
@pytest.mark.parametrize("name", BY_IDS)
def test_each_example_has_its_own_ids(name, dim):
    ids = torch.randint(-1, 5, (BATCH, 7), generator=torch.Generator().manual_seed(0))
    x = random_tensor(2, 7) if dim is None else random_tensor(BATCH, 2, 7)
    check(lambda x, ids: BY_IDS[name](x, segment_ids=ids), [x, ids], (dim, 0))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.complex128, torch.int32], ids=str)
def test_a_batch_of_batches_is_one_call(dtype, place):
    x, function = (
        random_tensor(2, BATCH, 7, dtype=dtype).to(place),
        partial(at.segment_sum, offsets=OFFSETS),
    )
    with Calls() as calls:
        y = torch.vmap(torch.vmap(function))(x)
    assert [recipe.count("batched") for _, recipe in calls.first] == [2]
    assert_close(y, function(x, axis=2), rtol=0, atol=0)


def test_every_examples_ids_are_checked():
    function = torch.vmap(
        lambda ids: at.segment_sum(torch.ones(2), segment_ids=ids, num_segments=2)
    )
    with pytest.raises(ValueError, match="less than num_segments"):
        function(torch.tensor([[0, 2], [0, 1]]))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (partial(at.segment_sum, mode="clip"), "offsets that are clipped"),
        (lambda x, offsets: at.rolling("sum", x, 2, offsets), "of a window"),
        (at.repeat, "size would differ"),
        (lambda x, ids: at.segment_sum(x, at.segments(segment_ids=ids)), "share their Segments"),
    ],
)
def test_what_takes_no_batch_is_refused(function, message):
    with pytest.raises(NotImplementedError, match=message):
        torch.vmap(function, (None, 0))(torch.ones(2), torch.tensor([[0, 2], [0, 2]]))


def test_with_no_count_each_example_gets_the_segments_that_any_needs():
    function = torch.vmap(lambda ids: at.segment_sum(torch.ones(2), segment_ids=ids))
    assert function(torch.tensor([[0, 0], [2, 0]])).tolist() == [[2, 0, 0], [1, 0, 1]]


@pytest.mark.parametrize("derivative", [jacobian, hessian])
def test_autograds_own_batches_of_cotangents(derivative):
    def loss(x):
        ids = torch.tensor([1, 0, 1, 1])
        return (at.cumprod(x) * at.segment_softmax(x, segment_ids=ids)).sum()

    x = torch.tensor([1.0, 2.0, -1.0, 0.5], dtype=torch.float64)
    assert_close(derivative(loss, x, vectorize=True), derivative(loss, x))


OWN_OFFSETS = torch.tensor([[0, 2, 2, 5], [0, 0, 4, 5], [0, 5, 5, 5]])


@pytest.mark.parametrize(
    "function",
    [
        *(at.segment_sum, at.segment_softmax, at.segment_cumsum, at.segment_argmax),
        *(
            partial(at.segment_max, fill=0),
            partial(at.segment_mean, fill=1),
            partial(at.segment_shift, fill=0),
        ),
        lambda x, offsets: at.segment_sum(x.T, offsets, axis=1),
        lambda x, offsets: at.linear_scan(x, x, 0, offsets=offsets, initial=1),
    ],
)
def test_each_example_has_offsets_of_its_own(function):
    def with_gradient(x, offsets):
        y = function(x, offsets)
        return y, torch.func.grad(lambda x: (function(x, offsets) * x[0, 0]).sin().sum())(x)

    x = torch.randn(3, 5, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    expected = [torch.stack(each) for each in zip(*map(with_gradient, x, OWN_OFFSETS), strict=True)]
    assert_close([*torch.vmap(with_gradient)(x, OWN_OFFSETS)], expected)


@pytest.mark.parametrize(
    "bad", [[1, 2, 2, 5], [0, 2, 2, 4], [0, 3, 2, 5], [0, 2, 6, 5], [0, 2, 2, 6]]
)
def test_each_examples_offsets_are_checked(bad):
    for k in range(3):
        offsets = OWN_OFFSETS.clone()
        offsets[k] = torch.tensor(bad)
        with pytest.raises(ValueError, match="must start at 0"):
            torch.vmap(at.segment_sum)(torch.ones(3, 5), offsets)
