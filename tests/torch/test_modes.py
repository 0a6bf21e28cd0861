"""PyTorch's compiler, its checks of registered operations, and its modes."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import accy
import accy.torch as at
from accy.torch import autocast, scatter
from tests.torch.cases import CASES, EVERY_OPERATION, NAMES
from tests.torch.test_gradients import result_and_gradients

_SIZED_BY_VALUES = ("held", "repeat", "scatter_softmax-stray")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Calls(TorchDispatchMode):
    """The arguments of the first call of each operation, and of each recipe."""

    def __init__(self):
        super().__init__()
        self.first = {}

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace == "accy":
            self.first.setdefault((function, args[0] if type(args[0]) is str else ""), args)
        return function(*args, **kwargs or {})


def calls_of(names):
    with Calls() as calls:
        for name in names:
            result_and_gradients(CASES[name].ours, CASES[name].inputs())
    return calls.first


def test_the_quick_cases_call_every_operation():
    registered = {name for name in torch._C._dispatch_get_all_op_names() if name[:6] == "accy::"}
    assert {each.name() for each, _ in calls_of(EVERY_OPERATION)} == registered


def test_no_operation_is_captured_in_a_cuda_graph():
    assert all(torch.Tag.cudagraph_unsafe in each.tags for each, _ in calls_of(EVERY_OPERATION))


@pytest.mark.parametrize(
    "names", [EVERY_OPERATION, *(pytest.param([n], marks=pytest.mark.full, id=n) for n in CASES)]
)
def test_opcheck(names, monkeypatch):
    # An empty segment's mean is NaN, which opcheck takes to differ from itself.
    monkeypatch.setattr(torch.testing, "assert_close", partial(assert_close, equal_nan=True))

    def fresh(tensor):
        return tensor.detach().requires_grad_(tensor.is_floating_point())

    for (function, _), arguments in calls_of(names).items():
        results = torch.library.opcheck(function, tree_map_only(torch.Tensor, fresh, arguments))
        assert {*results.values()} == {"SUCCESS"}


@pytest.mark.parametrize("name", NAMES)
def test_compiled_as_one_graph(name):
    case = CASES[name]
    compiled = torch.compile(case.ours, backend="aot_eager", fullgraph=True, dynamic=True)
    results = (result_and_gradients(each, case.inputs()) for each in (compiled, case.ours))
    assert_close(*results, rtol=0, atol=0)


IDS, OFFSETS = torch.tensor([1, 0, 1, 1]), torch.tensor([0, 1, 4])
WITH_A_NUMBER = {
    "axis": lambda x, n: at.cumsum(x, n) + at.sort(x, dim=-n) + at.linear_scan(x, x, n),
    "axis of segments": lambda x, n: at.segment_sum(x, OFFSETS, axis=n),
    "num_segments": lambda x, n: at.segment_softmax(x, segment_ids=IDS, num_segments=n + 1),
    "k": lambda x, n: at.top_k(x, n, n)[0],
    "repeats": lambda x, n: at.repeat(x, n, n),
    "ddof": lambda x, n: at.segment_var(x, OFFSETS[::2], ddof=n),
    "fill": lambda x, n: at.segment_max(x, segment_ids=IDS, num_segments=3, fill=n / 2),
    "initial": lambda x, n: at.cummax(x, 0, initial=n) + at.linear_scan(n / 2, x, initial=n),
    "dim and dim_size": lambda x, n: scatter.scatter_mean(x, IDS, n, dim_size=n + 2),
    "dim of a composite": lambda x, n: scatter.scatter_logsumexp(x, IDS, n, dim_size=2, eps=n / 9),
}


@pytest.mark.parametrize("name", WITH_A_NUMBER)
def test_a_number_may_be_a_compiled_functions_argument(name):
    """The compiler then makes a symbol of it."""
    function = WITH_A_NUMBER[name]
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    x = torch.randn(4, 4, 4, generator=torch.Generator().manual_seed(0))
    for number in (2, 1):
        assert_close(compiled(x, number), function(x, number), rtol=0, atol=0)


def attend(x, scores, sources, targets):
    groups = at.segments(segment_ids=targets, num_segments=x.shape[0])
    weights = at.segment_softmax(at.take(scores, sources, 0), groups)
    pooled = scatter.scatter_max(x[sources], targets, 0, dim_size=x.shape[0])[0]
    return at.segment_sum(x, groups, indices=sources, weights=weights) + at.cumsum(pooled, 0)


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.full)])
def test_one_graph_serves_every_size(backend):
    counter, random = CompileCounterWithBackend(backend), torch.Generator().manual_seed(0)
    compiled = torch.compile(attend, backend=counter, fullgraph=True, dynamic=True)
    for nodes, edges in [(11, 40), (17, 23), (9, 90)]:
        graph = [torch.randint(nodes, (edges,), generator=random) for _ in range(2)]
        shapes = (nodes, 3, 5), (nodes, 3)
        inputs = [torch.randn(each, generator=random).requires_grad_() for each in shapes]
        results = [
            result_and_gradients(lambda *given, f=f, graph=graph: f(*given, *graph), inputs)
            for f in (compiled, attend)
        ]
        assert_close(*results)
    assert counter.frame_count == 1


def test_a_compiled_function_tells_operators_and_segments_apart():
    @torch.compile(backend="eager", fullgraph=True)
    def compiled(operator, x, groups):
        return at.segment_reduce(operator, x, groups)

    x = torch.tensor([2.0, 3.0, 4.0])
    for combine, ids, expected in [
        (np.add, [0, 0, 1], [5, 4]),
        (np.maximum, [0, 0, 1], [3, 4]),
        (np.maximum, [1, 0, 0], [4, 2]),
    ]:
        groups = at.segments(segment_ids=torch.tensor(ids))
        assert compiled(accy.Operator(combine, 0), x, groups).tolist() == expected


@pytest.mark.parametrize("is_compiled", [False, True])
def test_what_an_operator_captures_is_never_stale(is_compiled):
    rate = 0
    operator = accy.Operator(lambda a, b: a + b + rate * a * b, 0)

    def function(x):
        return at.scan(operator, x)[-1]

    counter, x = (
        CompileCounterWithBackend("aot_eager"),
        torch.tensor([2.0, 3.0], requires_grad=True),
    )
    run = torch.compile(function, backend=counter, fullgraph=True) if is_compiled else function
    for rate in (0.5, 0.5, 2.0):
        y = run(x)
        assert y == 5 + 6 * rate
        assert torch.autograd.grad(y, x)[0].tolist() == [1 + 3 * rate, 1 + 2 * rate]
    assert counter.frame_count == 2 * is_compiled


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "trace",
    [
        lambda function, given: make_fx(function)(*given),
        torch.jit.trace,
        lambda function, given: torch.compile(function, backend="eager", fullgraph=True),
    ],
)
def test_a_trace_of_sorted_ids_serves_unsorted_ones(trace):
    def function(x, ids):
        return at.segment_sum(x, at.segments(segment_ids=ids, num_segments=2))

    x, ids = torch.tensor([1.0, 2.0, 4.0]), torch.tensor([0, 0, 1])
    traced = trace(function, (x, ids))
    assert [traced(x, each).tolist() for each in (ids, ids.flip(0))] == [[3, 4], [6, 1]]


@pytest.mark.parametrize("name", [name for name in CASES if name not in _SIZED_BY_VALUES])
def test_meta_tensors(name):
    case = CASES[name]
    meta, real = (result_and_gradients(case.ours, case.inputs(each)) for each in ("meta", "cpu"))
    assert [(t.shape, t.dtype, t.is_meta) for t in meta] == [(t.shape, t.dtype, True) for t in real]


def test_a_meta_tensor_has_no_size_to_read():
    x, ids = torch.ones(3, device="meta"), torch.ones(3, dtype=torch.int64, device="meta")
    with pytest.raises(ValueError, match="give the number of segments"):
        at.segment_sum(x, segment_ids=ids)
    assert at.segment_sum(x, at.segments(segment_ids=ids, num_segments=5)).shape == (5,)
    with pytest.raises(ValueError, match="pass an int"):
        at.repeat(x, ids)


@pytest.mark.parametrize("name", CASES)
def test_inference_mode_and_autocast_change_nothing(name):
    case = CASES[name]
    expected = result_and_gradients(case.ours, case.inputs(dtype=torch.float32))
    with torch.autocast("cpu"):
        ours = result_and_gradients(case.ours, case.inputs(dtype=torch.float32))
    assert_close(ours, expected, rtol=0, atol=0)
    with torch.inference_mode():
        assert_close(case.ours(*case.inputs(dtype=torch.float32)), expected[0], rtol=0, atol=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: at.cumsum(x, out=torch.empty_like(x)),
        lambda x: scatter.scatter_mean(x, IDS, out=x.new_ones(2)),
        lambda x: scatter.scatter_mul(x, IDS, out=x.new_ones(2)),
    ],
)
def test_out_in_one_graph(function):
    x = torch.tensor([1.0, 2.0, 3.0, 4.0])
    assert_close(torch.compile(function, backend="aot_eager", fullgraph=True)(x), function(x))


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_a_trace_counts_the_segments_of_each_call():
    traced = torch.jit.trace(lambda x, ids: at.segment_sum(x, segment_ids=ids), (IDS * 1.0, IDS))
    assert traced(torch.ones(2), torch.tensor([0, 0])).tolist() == [2]
    assert traced(torch.ones(2), torch.tensor([0, 2])).tolist() == [1, 0, 1]


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_gives_the_dtypes_of_pytorchs_namesakes(kind, dtype):
    """Fake tensors take autocast's rules for CUDA with no device."""
    pairs = [
        *((getattr(at, e), getattr(torch, e)) for e in ("cumsum", "cumprod", "logcumsumexp")),
        (at.cumulative_sum, lambda x, axis: x.cumsum(axis)),
        (at.sort, lambda x, axis: x.sort(axis).values),
        *(
            (
                partial(getattr(at, f"segment_{name}"), offsets=[0, 4]),
                partial(getattr(torch, name), dim=0),
            )
            for name in ("sum", "prod", "mean", "softmax", "logsumexp")
        ),
    ]
    fused = [
        torch.exp,
        torch.sum,
        torch.square,
        torch.tanh,
        torch.prod,
        torch.norm,
        torch.nn.functional.softplus,
    ]
    with FakeTensorMode(), _autocast(kind):
        x = torch.ones(4, dtype=dtype, device=kind)
        offsets = torch.empty(2, dtype=torch.int64, device=kind)
        for ours, theirs in pairs:
            if isinstance(ours, partial):
                assert ours(x, offsets=offsets).dtype == theirs(x).dtype, ours
            else:
                assert ours(x, axis=0).dtype == theirs(x, 0).dtype, ours
        for function in fused:
            assert at.fuse(lambda f=function: f(x + x) * 2)().dtype == function(x).dtype, function


@contextmanager
def _autocast(kind):
    """`torch.autocast` would switch itself off for a device that is not there."""
    torch.set_autocast_enabled(kind, True)
    try:
        yield
    finally:
        torch.set_autocast_enabled(kind, False)


def test_a_float16_cumsum_does_not_overflow_under_cudas_autocast(monkeypatch):
    monkeypatch.setitem(autocast._IN_FLOAT32, "cpu", autocast._IN_FLOAT32["cuda"])
    with torch.autocast("cpu"):
        assert at.cumsum(torch.full([2], 60_000.0).half(), 0).tolist() == [60_000, 120_000]
