import math
from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import accy
import accy.torch as at
from accy.torch import scatter
from tests.torch.cases import (
    AFFINE,
    CASES,
    IDS,
    INDICES,
    NAMES,
    OFFSETS,
    Case,
    recurred,
    reduced,
    scanned,
)

# The emulator compiles each kernel, so the quick form gives it one case of each mechanism.
_EMULATED = ("max-gathered", "linear_scan-broadcast", "held", "softmax", "scan", "take")
_EMULATED += "mean-skipping", "rolling-mean"


def result_and_gradients(function, inputs):
    y = function(*inputs)
    g = torch.linspace(-1, 2, y.numel(), dtype=torch.float64).reshape(y.shape).to(y)
    return y, *torch.autograd.grad(y, inputs, g)


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if n in _EMULATED else pytest.mark.full("emulator")) for n in CASES],
)
def test_against_plain_pytorch(name, place):
    case = CASES[name]
    ours = result_and_gradients(case.ours, case.inputs(place))
    assert_close(ours, result_and_gradients(case.plain, case.inputs()), check_device=False)


@pytest.mark.parametrize("name", NAMES)
def test_by_differences(name):
    case = CASES[name]
    assert gradcheck(case.ours, case.inputs(), fast_mode=True, check_forward_ad=True)
    assert gradgradcheck(case.ours, case.inputs(), fast_mode=True, check_fwd_over_rev=True)


@pytest.mark.parametrize("name", CASES)
def test_a_gradient_is_the_same_when_it_is_to_be_differentiated(name):
    inputs = CASES[name].inputs()
    total = CASES[name].ours(*inputs).sin().sum()
    assert_close(*(torch.autograd.grad(total, inputs, None, True, each) for each in (True, False)))


@pytest.mark.parametrize(
    "name",
    [
        *("sum", "mean-gathered", "prod", "prod-gathered", "sum-dropping", "take"),
        *("cumsum-backwards", "cumprod-backwards", "linear_scan", "linear_scan-broadcast"),
    ],
)
def test_complex(name):
    case = CASES[name]
    inputs = [torch.complex(each, each.cos()).detach().requires_grad_() for each in case.inputs()]
    assert gradcheck(case.ours, inputs, fast_mode=True, check_forward_ad=True)
    assert gradcheck(case.ours, [*inputs[:-1], case.inputs()[-1]], fast_mode=True)


def leaf(values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def gradient(function, values):
    x = leaf(values)
    return torch.autograd.grad(function(x).sum(), x)[0].tolist()


@pytest.mark.parametrize("indices", [None, [0, 1, 2]])
def test_ties_share_equally(indices):
    options = {"offsets": [0, 3], "indices": indices}
    assert gradient(lambda x: at.segment_max(x, **options), [4, 4, 1]) == [0.5, 0.5, 0]
    assert gradient(lambda x: at.segment_min(x, **options), [2, 2, 2]) == [1 / 3] * 3
    assert gradient(lambda x: at.segment_max(x, **options), [1, math.nan, 9]) == [0, 1, 0]
    assert gradient(lambda x: at.segment_max(x, fill=0, **options), [0, -1, 0]) == [0.5, 0, 0.5]


def test_ties_share_equally_in_a_running_maximum():
    assert gradient(at.cummax, [4, 1, 4, 5]) == [2.5, 0, 0.5, 1]
    assert gradient(lambda x: at.cummin(x, initial=4), [4, 9, 1]) == [1, 0, 1]


@pytest.mark.parametrize("indices", [None, list(range(7))])
@pytest.mark.parametrize("values", [[2, 0, 3, 0, 0, 5, 0], [0, 2, 3, 4, 1, 0, 2]])
def test_zeros_in_a_product(values, indices):
    def ours(x):
        return at.segment_prod(x, OFFSETS, indices=indices)

    assert gradient(ours, values) == gradient(lambda x: reduced("prod", x, offsets=OFFSETS), values)
    assert gradient(at.cumprod, values) == gradient(lambda x: scanned(torch.mul, 1, x), values)
    for function in (ours, at.cumprod):
        assert gradgradcheck(function, [leaf(values)])


def test_masked_logits_get_no_gradient():
    logits = [-math.inf, -math.inf, 0, -math.inf, 0]
    assert gradient(lambda x: at.segment_logsumexp(x, [0, 2, 5]), logits) == [0, 0, 0.5, 0, 0.5]
    assert gradient(lambda x: at.logcumsumexp(x)[2:], logits) == [0, 0, 2.5, 0, 0.5]


@pytest.mark.parametrize("indices", [None, [0, 1, 2]])
@pytest.mark.parametrize("kind", ["sum", "prod", "mean", "max", "logsumexp", "var"])
def test_a_dropped_nan_reaches_no_gradient(kind, indices):
    x, weights = leaf([1, math.nan, 3]), leaf([2, math.inf, 1])
    options = {"segment_ids": [0, -1, 0], "num_segments": 1, "mode": "drop", "indices": indices}
    getattr(at, f"segment_{kind}")(x, weights=weights, **options).backward(torch.ones(1))
    assert torch.stack([x.grad, weights.grad]).isfinite().all()
    assert x.grad[1] == weights.grad[1] == 0


KINDS = ["sum", "prod", "mean", "min", "max", "logsumexp", "var"]


@pytest.mark.parametrize("is_held", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_row_with_a_stray_index_is_dropped(kind, is_held):
    ids, indices, kept = (
        torch.tensor([0, 1, 0, 0, 1, 1, 0]),
        [1, -1, 2, 3, 0, 2, 0],
        [0, 2, 4, 5, 6],
    )
    given = {"offsets": at.segments(segment_ids=ids)} if is_held else {"segment_ids": ids}

    def ours(x, weights):
        function = getattr(at, f"segment_{kind}")
        return function(x, indices=indices, weights=weights, mode="drop", **given)

    def plain(x, weights):
        own = [indices[r] for r in kept]
        return reduced(kind, x, weights[kept], own, segment_ids=ids[kept], num_segments=2)

    inputs = Case(ours, plain, [(3, 2), (7,)]).inputs()
    compiled = [torch.compile(ours, backend="aot_eager", fullgraph=True)] * (kind == "mean")
    for function in (ours, *compiled):
        assert_close(result_and_gradients(function, inputs), result_and_gradients(plain, inputs))


def test_indices_follow_the_calls_mode_and_not_that_of_the_segments():
    x, groups = leaf([1, 10, 100]), at.segments(torch.tensor([0, 9]), mode="clip")
    assert at.segment_sum(x, groups, indices=[-1]).tolist() == [100]
    assert at.segment_sum(x, groups, indices=[-1], mode="clip").tolist() == [1]
    assert at.segment_sum(x, groups, indices=[-1], mode="drop").tolist() == [0]


OVERLAPPING, WITHIN_RANGE = [1, 5, -2, 3, 2, 9], [1, 5, 0, 3, 2, 7]


@pytest.mark.parametrize("indices", [None, [1, 4, 6, 0, 2, 2, 3]])
@pytest.mark.parametrize("shapes", [[(7, 2)], [(7, 2), (7,)]])
@pytest.mark.parametrize("kind", KINDS)
def test_overlapping_segments_each_contribute(kind, shapes, indices):
    def ours(x, weights=None):
        function = getattr(at, f"segment_{kind}")
        return function(x, OVERLAPPING, indices=indices, weights=weights, mode="clip")[::2]

    def plain(x, weights=None):
        return reduced(kind, x, weights, indices, offsets=WITHIN_RANGE)[::2]

    inputs = Case(ours, plain, shapes).inputs()
    assert_close(result_and_gradients(ours, inputs), result_and_gradients(plain, inputs))
    assert gradgradcheck(ours, inputs, fast_mode=True)


def test_overlapping_segments_under_your_own_operator():
    def ours(x):
        return at.segment_reduce(accy.Operator(np.multiply, 1), x, OVERLAPPING, mode="clip")

    values = [2, 3, 5, 7, 11, 13, 17]
    expected = gradient(lambda x: reduced("prod", x, offsets=WITHIN_RANGE), values)
    assert gradient(ours, values) == expected


@pytest.mark.parametrize(
    "function",
    [
        *(at.segment_softmax, at.segment_cumsum, at.segment_sort),
        partial(at.segment_scan, accy.Operator(np.add, 0)),
    ],
)
def test_overlapping_segments_are_otherwise_refused(function):
    with pytest.raises(RuntimeError, match="offsets that decrease"):
        gradient(lambda x: function(x, torch.tensor(OVERLAPPING), mode="clip"), [1] * 7)


def test_overlapping_segments_contribute_when_compiled():
    function = torch.compile(at.segment_sum, backend="aot_eager", fullgraph=True)
    found = gradient(lambda x: function(x, torch.tensor(OVERLAPPING), mode="clip"), [1] * 7)
    assert found == gradient(lambda x: reduced("sum", x, offsets=WITHIN_RANGE), [1] * 7)


def test_overlapping_segments_fail_an_assertion_on_cuda(as_cuda):
    assert gradient(lambda x: at.segment_sum(x, [1, 2, 9], mode="clip"), [1] * 3) == [0, 1, 1]
    with pytest.raises(RuntimeError, match="offsets that decrease"):
        gradient(lambda x: at.segment_sum(x, OVERLAPPING, mode="clip"), [1] * 7)


@pytest.mark.parametrize("stray", [5 * 10**7, 3 * 10**9, 2**62])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, ids: at.segment_softmax(x[0], segment_ids=ids[0]),
        lambda x, ids: scatter.scatter_softmax(x, ids)[0],
        lambda x, ids: scatter.scatter_log_softmax(x, ids[0])[0].exp(),
    ],
)
def test_a_stray_id_does_not_set_a_softmaxs_memory(function, stray):
    x, ids = leaf([[1, 9, 1], [0, 0, 0]]), torch.tensor([[stray, 0, stray], [0, 1, 1]])
    with torch.profiler.profile(profile_memory=True) as profile:
        y = function(x, ids)
        y[0].backward()
    assert max(each.nbytes() for each in profile.profiler.kineto_results.events()) < 10**4
    assert_close((y, x.grad[0]), (y.new_tensor([0.5, 1, 0.5]), y.new_tensor([0.25, 0, -0.25])))
    with pytest.raises(ValueError, match="must be at least 0"):
        function(x, ids - 1)


def test_no_element_meets_the_identity():
    peak = accy.Operator(np.maximum, 0)
    assert gradient(partial(at.scan, peak), [-3, -1, -2]) == [1, 2, 0]
    assert gradient(partial(at.scan, peak, exclusive=True), [-3, -1, -2]) == [1, 1, 0]
    assert gradient(lambda x: at.segment_reduce(peak, x, [0, 1, 1, 3]), [-3, -1, -2]) == [1, 1, 0]


@pytest.mark.parametrize("shape", [(0,), (0, 3), (2, 0)])
@pytest.mark.parametrize(
    "function",
    [
        *(lambda x, f=f: f(x, 0) for f in (at.cumsum, at.cumprod, at.cummax, at.logcumsumexp)),
        *(
            lambda x, f=f: f(x, [0, 0, len(x)], indices=list(range(len(x))))
            for f in (at.segment_sum, at.segment_prod, at.segment_max, at.segment_var)
        ),
        lambda x: at.segment_mean(x, [0, len(x)], weights=x.new_ones(len(x), requires_grad=True)),
        lambda x: at.segment_softmax(x, [0, len(x)]),
        lambda x: at.linear_scan(x, x, 0, initial=x.sum()),
        lambda x: at.segment_reduce(AFFINE, (x, x), [0, len(x)])[1],
        lambda x: at.take(x, [], 0),
        lambda x: at.repeat(x, 2, 0),
        at.sort,
    ],
)
def test_nothing(function, shape):
    x = torch.ones(shape, requires_grad=True)
    assert torch.autograd.grad(function(x).sum(), x)[0].shape == shape


def test_a_fused_gradient_in_the_compiled_kernels(default_compiler):
    random = torch.Generator().manual_seed(0)
    sources, targets = (torch.randint(500, (5000,), generator=random) for _ in range(2))
    shapes = (500, 3, 20), (5000, 3)
    inputs = [torch.randn(each, generator=random).requires_grad_() for each in shapes]

    def ours(x, weights):
        options = {"segment_ids": targets, "num_segments": 500, "indices": sources}
        return at.segment_sum(x, weights=weights, **options)

    def plain(x, weights):
        return torch.zeros_like(x).index_add(0, targets, x[sources] * weights[..., None])

    expected = result_and_gradients(plain, [each.double() for each in inputs])
    assert_close(
        result_and_gradients(ours, inputs), expected, rtol=1e-5, atol=1e-5, check_dtype=False
    )


def test_a_long_recurrence_in_float32():
    a, b = (torch.rand(3000, generator=torch.Generator().manual_seed(s)) for s in range(2))
    ours = result_and_gradients(at.linear_scan, [a.requires_grad_(), b.requires_grad_()])
    plain = result_and_gradients(recurred, [a.double(), b.double()])
    assert_close(ours, plain, rtol=1e-5, atol=1e-5, check_dtype=False)


class Largest(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        y = function(*args, **kwargs or {})
        sizes = [each.numel() for each in tree_leaves(y) if isinstance(each, torch.Tensor)]
        self.elements = max([self.elements, *sizes])
        return y


@pytest.mark.parametrize("kind", ["sum", "prod", "mean", "max", "logsumexp", "var"])
def test_a_fused_gather_stores_no_rows(kind):
    x, weights = torch.ones(5, 2, 50, requires_grad=True), torch.ones(7, 2, requires_grad=True)
    function = getattr(at, f"segment_{kind}")
    with Largest() as largest:
        function(x, segment_ids=IDS, indices=INDICES, weights=weights).sum().backward()
    assert largest.elements == x.numel()


def test_a_plain_sum_keeps_neither_its_rows_nor_its_result():
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.dtype), lambda t: t):
        at.segment_sum(leaf([1, 2]), [0, 2])
    assert saved == [torch.int64]


def test_a_change_in_place_is_noticed():
    ids = torch.tensor([0, 1])
    y = at.segment_sum(leaf([1, 2]), segment_ids=ids)
    ids.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_out_carries_gradients():
    out = torch.empty(3, dtype=torch.float64)
    assert gradient(lambda x: at.cumsum(x, out=out), [1, 2, 3]) == [3, 2, 1]
    assert out.tolist() == [1, 3, 6]

    _, tangent = torch.autograd.functional.jvp(at.cumsum, torch.ones(2), torch.ones(2))
    assert tangent.tolist() == [1, 2]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w, **sparse: at.take(x, [[1, -1], [1, 2]], 0, **sparse) * w[0],
        lambda x, w, **sparse: at.take(x, [1, -1, 9], 0, mode="fill", fill=1, **sparse) * w[0],
        lambda x, w, **sparse: at.take(x, [1, -1, 9], 0, mode="clip", **sparse) * w[0],
        lambda x, w, **sparse: at.segment_sum(x, OFFSETS, indices=INDICES, weights=w, **sparse),
        lambda x, w, **sparse: at.segment_max(
            x, segment_ids=IDS, indices=INDICES, fill=w[0], **sparse
        ),
        lambda x, w, **sparse: at.segment_mean(
            x,
            segment_ids=IDS,
            indices=[1, 9, -1, 0, 2, 2, 3],
            weights=w,
            mode="drop",
            fill=0,
            **sparse,
        ),
    ],
)
@pytest.mark.parametrize("wrap", [lambda function: function, at.fuse], ids=["plain", "fused"])
def test_a_sparse_gradient_is_the_dense_one(function, wrap):
    case = Case(wrap(partial(function, sparse_grad=True)), function, [(6, 2), (7,)])
    (y, table, weights), dense = (result_and_gradients(each, case.inputs()) for each in case[:2])
    assert table.is_sparse
    assert table._nnz() <= 7
    assert_close((y, table.to_dense(), weights), dense)
    inputs = tuple(each.detach() for each in case.inputs())
    assert_close(*(torch.func.jvp(each, inputs, inputs) for each in case[:2]))


def test_sparse_adam_trains_a_bag_as_it_trains_pytorchs():
    indices, offsets = torch.tensor([1, 4, 4, 0, 2, 2, 3]), torch.tensor(OFFSETS)
    bags = (
        lambda x: at.segment_sum(x, offsets, indices=indices, sparse_grad=True),
        lambda x: torch.nn.functional.embedding_bag(
            indices, x, offsets[:-1], mode="sum", sparse=True
        ),
    )
    tables = [leaf([[k, -k] for k in range(6)]) for _ in bags]
    for bag, table in zip(bags, tables, strict=True):
        optimiser = torch.optim.SparseAdam([table], 0.1)
        for _ in range(3):
            optimiser.zero_grad()
            bag(table).sin().sum().backward()
            optimiser.step()
    assert_close(*tables)
    with pytest.raises(ValueError, match="sparse_grad needs indices of the rows"):
        at.take(tables[0], [0], 1, sparse_grad=True)
