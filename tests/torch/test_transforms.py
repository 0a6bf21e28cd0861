"""The transforms of torch.func, beside the same on plain PyTorch."""

import pytest
import torch
from torch import func
from torch.testing import assert_close

import accy.torch as at
from tests.torch.cases import CASES, NAMES


def _total(function):
    return lambda *inputs: function(*inputs).sin().sum()


def _with_tangents(function):
    return lambda *inputs: func.jvp(function, inputs, tuple(each.cos() for each in inputs))


def _for_each_example(function):
    def batch(*inputs):
        return func.vmap(func.grad(_total(function)))(*(torch.stack([e, e / 2]) for e in inputs))

    return batch


TRANSFORMS = {
    "grad": lambda f: func.grad(_total(f)),
    "jvp": _with_tangents,
    "jacrev": func.jacrev,
    "jacfwd": func.jacfwd,
    "hessian": lambda f: func.hessian(_total(f)),
    "forward twice": lambda f: func.jacfwd(func.jacfwd(_total(f))),
    "reverse of forward": lambda f: func.jacrev(func.jacfwd(_total(f))),
    "vmap of grad": _for_each_example,
}


def by_autograd(name, function, inputs):
    """The oracle's functions write in place, which the transforms refuse."""
    first, rest, plain = inputs[0], inputs[1:], torch.autograd.functional
    if name == "jvp":
        pairs = zip(plain.jacobian(function, tuple(inputs)), inputs, strict=True)
        return function(*inputs), sum(torch.tensordot(j, x.cos(), x.dim()) for j, x in pairs)
    if name == "vmap of grad":
        halves = [each / 2 for each in inputs]
        return torch.stack([by_autograd("grad", function, each) for each in (inputs, halves)])
    own = function if name.startswith("jac") else _total(function)
    derivative = plain.jacobian if name in ("grad", "jacrev", "jacfwd") else plain.hessian
    return derivative(lambda x: own(x, *rest), first)


@pytest.mark.parametrize("name", NAMES)
def test_every_case_under_every_transform(name):
    case = CASES[name]
    inputs = [each.detach() for each in case.inputs()]
    for kind, transform in TRANSFORMS.items():
        expected = by_autograd(kind, case.plain, inputs)
        assert_close(transform(case.ours)(*inputs), expected, msg=lambda m, k=kind: f"{k}: {m}")


def test_segments_are_made_under_a_transform():
    def total(x, ids, offsets):
        by_ids, clipped = at.segments(segment_ids=ids), at.segments(offsets, mode="clip")
        return (
            at.segment_max(x, by_ids).sum()
            + at.segment_softmax(x, segment_ids=ids)[1]
            + at.segment_sum(x, clipped).sum()
        )

    given = torch.tensor([1.0, 2.0, 4.0]), torch.tensor([1, 0, 1]), torch.tensor([0, 1])
    assert func.grad(total)(*given).tolist() == [1, 1, 1]


def test_gradients_flow_out_of_a_transform():
    x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    func.grad(lambda own: at.cumprod(own, 0)[-1])(x).sum().backward()
    assert x.grad.tolist() == [5, 4, 3]
