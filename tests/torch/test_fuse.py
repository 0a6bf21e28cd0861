"""Fused functions, beside the same functions undecorated."""

import io
import math
import random
from functools import partial
from itertools import product

import functorch.compile
import pytest
import torch
from torch import func
from torch._dynamo.backends.common import aot_autograd
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import accy.torch as at
from accy.torch import host
from accy.torch.fusion.spellings import SPELLINGS
from tests.torch.cases import Case
from tests.torch.test_gradients import result_and_gradients
from tests.torch.test_modes import Calls

SOURCE, TARGET = torch.tensor([0, 1, 1, 3, 4, 2, 0]), torch.tensor([1, 0, 3, 3, 1, 4, 4])
MOLECULES = torch.tensor([0, 0, 2, 2, 2, 3])


def energy(position):
    source, target = SOURCE[SOURCE != TARGET], TARGET[SOURCE != TARGET]
    r = (position[source] - position[target]).square().sum(-1).sqrt()
    return at.segment_sum(torch.exp(-r) / r, segment_ids=MOLECULES, num_segments=4)


def link_decoder(x):
    return (x[SOURCE] * x.index_select(0, TARGET)).sum(-1).sigmoid()


def attention(x, weight):
    scores = functional.leaky_relu((x[SOURCE] + x[TARGET]) * weight, 0.2).sum(-1)
    shares = at.segment_softmax(scores, segment_ids=TARGET, num_segments=5)
    return torch.zeros_like(x).index_add_(0, TARGET, shares.unsqueeze(-1) * x[SOURCE])


def pooling(x):
    messages = (x[SOURCE] - x[TARGET]).tanh()
    index = TARGET.view(-1, 1).expand_as(messages)
    return x.new_zeros(5, 3).scatter_reduce_(0, index, messages, "amax", include_self=False)


def with_a_layer(x, weight):
    edges = functional.silu(x[SOURCE] * 2)
    return (functional.linear(edges, weight) * edges).norm(dim=1)


def distances(a, b):
    return (a[:, None] - b[None]).norm(dim=-1).clamp(min=1).rsqrt().mean(1)


PROGRAMS = {
    each.__name__: Case(at.fuse(each), each, shapes)
    for each, shapes in [
        (energy, [(5, 3)]),
        (link_decoder, [(5, 3)]),
        (attention, [(5, 2, 3), (2, 3)]),
        (pooling, [(5, 3)]),
        (with_a_layer, [(5, 3), (3, 3)]),
        (distances, [(4, 3), (5, 3)]),
    ]
}
each_program = pytest.mark.parametrize("case", PROGRAMS.values(), ids=PROGRAMS)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def assert_alike(function, *inputs, **tolerances):
    ours, plain = (
        result_and_gradients(each, [x.detach().clone().requires_grad_() for x in inputs])
        for each in (at.fuse(function), function)
    )
    assert_close(ours, plain, **tolerances)


def table(*shape, dtype=torch.float64):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(dtype)


@each_program
def test_values_and_gradients(case, place):
    if place == "cuda":
        case = Case(*(partial(_with_indices_on, place, each) for each in case[:2]), case.shapes)
    ours = result_and_gradients(case.ours, case.inputs(place))
    assert_close(ours, result_and_gradients(case.plain, case.inputs(place)))


def _with_indices_on(place, function, *inputs):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SOURCE", "TARGET", "MOLECULES"):
            patch.setitem(globals(), name, globals()[name].to(place))
        return function(*inputs)


@each_program
def test_by_differences(case):
    assert gradcheck(case.ours, case.inputs(), check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(case.ours, case.inputs(), fast_mode=True, check_fwd_over_rev=True)


@each_program
def test_transforms(case):
    inputs = [each.detach() for each in case.inputs()]
    hessians = (func.hessian(lambda *x, f=f: f(*x).sin().sum())(*inputs) for f in case[:2])
    assert_close(*hessians)
    batch = [torch.stack([each, each + 1]) for each in inputs]
    assert_close(func.vmap(case.ours)(*batch), torch.stack([*map(case.plain, *batch)]))


@each_program
def test_opcheck(case):
    with Calls() as calls:
        result_and_gradients(case.ours, case.inputs())
    recipes = [given for (_, recipe), given in calls.first.items() if "fused(" in recipe]
    assert recipes
    for recipe, tensors, *others in recipes:
        fresh = [each.detach().requires_grad_(each.is_floating_point()) for each in tensors]
        results = torch.library.opcheck(torch.ops.accy.run.default, (recipe, fresh, *others))
        assert {*results.values()} == {"SUCCESS"}


class Largest(TorchDispatchMode):
    """The most elements that any call has given."""

    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        results = function(*args, **kwargs or {})
        stored = (
            e.untyped_storage().nbytes() // e.itemsize
            for e in tree_leaves(results)
            if torch.is_tensor(e)
        )
        self.size = max([self.size, *stored])
        return results


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "energy"])
def test_compiled_as_one_graph(name, dynamic):
    case, graphs = PROGRAMS[name], []

    def keep(graph, _):
        graphs.append(graph.code)
        return functorch.compile.make_boxed_func(graph)

    backend = aot_autograd(fw_compiler=keep)
    compiled = torch.compile(case.ours, backend=backend, fullgraph=True, dynamic=dynamic)
    assert_close(*(result_and_gradients(each, case.inputs()) for each in (compiled, case.plain)))
    assert "fused(" in graphs[0]
    assert "gradient(fused(" in graphs[1]


def test_a_compiled_function_captures_tensors_and_calls_modules():
    layer, scale = torch.nn.Linear(3, 3).double(), table(3).requires_grad_()

    def scores(x, source):
        return (layer(x)[source] * scale).relu().sum(-1)

    compiled = torch.compile(at.fuse(scores), backend="aot_eager", fullgraph=True, dynamic=True)
    for rows in (5, 9):
        x, source = table(rows, 3), torch.arange(2 * rows) % rows
        ours, plain = (
            torch.autograd.grad(each(x, source).sum(), [scale, layer.weight])
            for each in (compiled, scores)
        )
        assert_close(ours, plain)


@pytest.mark.parametrize("strict", [False, True])
def test_segments_are_an_input_of_an_exported_program(strict):
    class Pool(torch.nn.Module):
        def forward(self, x, groups):
            return at.fuse(lambda: at.segment_sum(x.exp() * x, groups) + 1)()

    x, groups, free = table(7, 2), at.segments(segment_ids=TARGET), torch.export.Dim.DYNAMIC
    shapes = [{0: free}, [{0: free}, {0: free}, None]]
    exported = torch.export.export(Pool(), (x, groups), dynamic_shapes=shapes, strict=strict)
    torch.export.save(exported, file := io.BytesIO())
    loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    for ids in ([2, 0, 2, 1], [0, 0, 1, 1, 3]):
        x, ids = table(len(ids), 2), torch.tensor(ids)
        expected = torch.ones(ids.max() + 1, 2).double().index_add(0, ids, x.exp() * x)
        assert_close(loaded(x, at.segments(segment_ids=ids)), expected)


@pytest.mark.parametrize("function", [link_decoder, attention, pooling])
def test_no_pass_stores_the_features_of_each_edge(function, monkeypatch):
    nodes, edges, features = 20, 300, 32
    for name in ("SOURCE", "TARGET"):
        monkeypatch.setitem(
            globals(),
            name,
            torch.randint(
                5, (edges,), generator=torch.Generator().manual_seed(len(name) + ord(name[0]))
            ),
        )
    x = table(5, features).requires_grad_()
    function = {
        link_decoder: link_decoder,
        attention: lambda x: attention(x[:, None], x[:1]),
        pooling: lambda x: at.segment_max(
            x[SOURCE] - x[TARGET], segment_ids=TARGET, num_segments=nodes
        ),
    }[function]
    sizes, allocate = [], host._PYTORCHS.empty
    monkeypatch.setattr(
        host,
        "_PYTORCHS",
        host._PYTORCHS._replace(
            empty=lambda shape, dtype: sizes.append(math.prod(shape)) or allocate(shape, dtype)
        ),
    )
    with Largest() as largest:
        (slope,) = torch.autograd.grad(at.fuse(function)(x).square().sum(), x, create_graph=True)
        slope.square().sum().backward()
    assert edges <= max([largest.size, *sizes]) < edges * features / 4


_UNARY = [
    *(torch.relu, torch.sigmoid, torch.tanh, torch.sin, torch.abs, torch.neg, torch.square),
    *(functional.silu, functional.softplus, functional.leaky_relu, functional.elu, functional.gelu),
    *(lambda x: x.clamp(-0.5, 0.7), lambda x: (x * x + 1).rsqrt(), lambda x: (x.abs() + 1) ** 1.5),
    *(lambda x: 2 - x, lambda x: 1 / (2 + x.cos()), lambda x: x**3 / 8, lambda x: x.detach() * x),
    *(lambda x: x - x.mean(-1, keepdim=True), lambda x: x / (1 + x.norm(dim=1, keepdim=True))),
    *(
        lambda x: x.amax(1, True).expand_as(x),
        lambda x: x.t().reshape(x.shape),
        lambda x: x.flip(0),
    ),
    *(
        lambda x: x[:, :1] * x,
        lambda x: x.flatten().view_as(x),
        lambda x: x.masked_fill(x > 1, 0.5),
    ),
    *(lambda x: (x + 1).mul_(0.5).relu_(), lambda x: x.softmax(1), lambda x: x @ x[:3] / 4),
    *(lambda x: at.cumsum(x, 0) / 4, lambda x: x[TARGET], lambda x: x[SOURCE - 7]),
    lambda x: torch.zeros_like(x).index_add(0, SOURCE, x),
    lambda x: x.scatter_reduce(0, TARGET[:, None].expand_as(x), x.cos(), "amin"),
    lambda x: at.segment_softmax(x, segment_ids=TARGET, num_segments=5),
    lambda x: at.segment_mean(x, segment_ids=SOURCE, num_segments=5)[TARGET],
    lambda x: functional.embedding(SOURCE, x),
]
_BINARY = [
    *(torch.add, torch.mul, torch.maximum, partial(torch.sub, alpha=0.5)),
    *(lambda a, b: torch.where((a > 0) & ~(b > 1), a, b), lambda a, b: a * b.sum(0) / 8),
    *(lambda a, b: a / (b.exp() + 1), lambda a, b: torch.cat([a, b], 1)[:, 1:4]),
]


def random_program(seed):
    chance = random.Random(seed)
    steps = [
        (chance.choice(_BINARY), chance.randrange(k), k - 1)
        if chance.random() < 0.4
        else (chance.choice(_UNARY), k - 1)
        for k in range(2, chance.randrange(4, 10))
    ]

    def program(x, y):
        values = [x[SOURCE], y]
        for function, *operands in steps:
            values.append(function(*(values[k] for k in operands)))
            if len(values) % 3 == 0:  # Some are held to the end, and others are not.
                values[-1] = values[-1] + values[0]
        return values[-1] * y + values[0]

    return program


@pytest.mark.parametrize(
    "first",
    [*range(0, 120, 30), *(pytest.param(k, marks=pytest.mark.full) for k in range(120, 3000, 30))],
)
def test_random_programs(first):
    def derivatives(function, inputs):
        y = function(*inputs)
        slopes = torch.autograd.grad(y.sin().sum(), inputs, create_graph=True)
        return y, slopes, torch.autograd.grad(sum(e.square().sum() for e in slopes), inputs)

    for seed in range(first, first + 30):
        case = Case(at.fuse(program := random_program(seed)), program, [(5, 3), (7, 3)])
        ours, plain = (derivatives(each, case.inputs()) for each in case[:2])
        assert_close(ours, plain, msg=lambda message, seed=seed: f"seed {seed}: {message}")


def _every_spelling():
    for function, spelling in SPELLINGS.items():
        if isinstance(spelling, partial) and isinstance(name := spelling.args[0], str):
            yield function, name


def test_every_spelling_means_what_pytorch_does():
    """Each is given every list of arguments, most of which PyTorch refuses."""
    x, y = table(7, 3)[:5], table(3)
    x[0], x[1, 0], y[0] = torch.tensor([0, torch.inf, torch.nan]), 1, 1
    lists = [
        (),
        (y,),
        (y.float(),),
        (y[1],),
        (0,),
        (1,),
        (0, True),
        (2,),
        (0.5,),
        (0, 1),
        ((1, 0),),
        (None, 0.25),
        (y > 0,),
    ]

    def outcome(function, start):
        try:
            return function(start)
        except (TypeError, RuntimeError, IndexError, ValueError, AttributeError):
            return None

    for (function, name), rest, is_bool in product(_every_spelling(), lists, [False, True]):

        def call(x, function=function, rest=rest, is_bool=is_bool):
            result = function(x[SOURCE] > 0 if is_bool else x[SOURCE], *rest)
            return result * 1 if torch.is_tensor(result) else result

        ours, plain = outcome(at.fuse(call), x), outcome(call, x)
        if plain is NotImplemented:
            assert ours is NotImplemented
        else:
            assert_close(
                ours, plain, equal_nan=True, msg=lambda m, n=(function, name, rest): f"{n}: {m}"
            )


@pytest.mark.parametrize(
    "function",
    [
        *(
            torch.relu,
            torch.abs,
            functional.leaky_relu,
            lambda x: x.clamp(0, 1),
            lambda x: x.amax(1),
        ),
        *(lambda x: x.norm(dim=1), lambda x: torch.maximum(x, x * 0), lambda x: x.norm(1, 1)),
        lambda x: x.abs() ** x.abs().flip(1),
        lambda x: x.new_zeros(5, 2).scatter_reduce(
            0, TARGET[:, None].expand(7, 2), x, "amax", include_self=False
        ),
    ],
)
def test_gradients_at_kinks_and_ties_are_pytorchs(function):
    x = torch.tensor([[0, 0], [1, 1], [0, -1], [1, 0], [0, 1]], dtype=torch.float64)
    assert_alike(lambda x: function(x[SOURCE]), x)


def test_derivatives_that_pytorch_gives_as_zero_are_the_true_ones():
    x, y = torch.tensor([2.0], requires_grad=True), torch.tensor([0.0], requires_grad=True)
    clamped = at.fuse(lambda x, y: (-x).clamp(y, y).sum())(x, y)
    assert torch.autograd.grad(clamped, y)[0].tolist() == [1]
    (slope,) = torch.autograd.grad(at.fuse(lambda x, y: (x**y).sum())(x, y), x, create_graph=True)
    assert torch.autograd.grad(slope, y)[0].tolist() == [0.5]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_dtypes_are_pytorchs(dtype):
    def function(x, wide):
        narrow = (x[SOURCE] * wide[0, 0] + 0.5).sum(0)
        return torch.cat(
            [narrow.double(), (x[TARGET] * wide[0]).sum(1), wide[SOURCE].to(dtype).double()[0]]
        )

    x, wide = table(5, 3, dtype=dtype), table(5, 3) / 3
    assert_close(
        at.fuse(function)(x, wide), function(x, wide), rtol=torch.finfo(dtype).eps * 2, atol=0
    )
    assert at.fuse(lambda x: x[SOURCE] * wide[0, 0] + 1)(x).dtype == dtype
    assert torch.equal(
        at.fuse(lambda x: x[SOURCE].to(dtype).double() + 0)(wide), wide[SOURCE].to(dtype).double()
    )


def test_a_change_in_place_comes_after_what_was_recorded_before_it():
    def function(x):
        copy = x.clone()
        copy.tolist()
        before = copy[SOURCE] + 1
        copy.mul_(2)
        after = copy[SOURCE] * 3
        row = after[0]
        row += 1
        before[1] = 7
        return before + after

    assert_alike(function, table(5, 3))


def test_a_scatter_into_a_real_tensor_stores_no_messages():
    total, x = torch.ones(5, 64, dtype=torch.float64), table(5, 64)
    expected = total.index_add(0, TARGET, x[SOURCE] * 2)
    with Largest() as largest:
        assert at.fuse(lambda: total.index_add_(0, TARGET, x[SOURCE] * 2))() is total
    assert_close(total, expected)
    assert largest.size == total.numel()


def test_parts_without_gradients():
    def function(x):
        edges = x[SOURCE] * x[TARGET]
        with torch.no_grad():
            peak = edges.amax(1, keepdim=True) * 2
        return edges - peak

    assert_alike(function, table(5, 3))
    x = table(5, 3).requires_grad_()
    constant, varying = at.fuse(lambda: (x.detach()[SOURCE] + 1, x[SOURCE] + 1))()
    assert (constant.requires_grad, varying.requires_grad) == (False, True)
    assert_close(
        *(func.jvp(each, (table(5, 3),), (table(5, 3),)) for each in (at.fuse(function), function))
    )


def test_what_escapes_is_an_ordinary_tensor_in_the_graph():
    kept = {}

    def function(x):
        kept["gaps"] = x[SOURCE] - x[TARGET]
        return kept["gaps"].square().sum()

    total = at.fuse(function)(table(5, 3).requires_grad_())
    assert type(kept["gaps"]) is type(total) is torch.Tensor
    assert_close(torch.autograd.grad(total, kept["gaps"])[0], 2 * kept["gaps"])


def test_forces_are_taken_inside_the_function():
    def forces(position):
        gaps = position[SOURCE] - position[TARGET]
        (slopes,) = torch.autograd.grad(gaps.square().sum(1).cos().sum(), gaps, create_graph=True)
        return torch.zeros_like(position).index_add(0, SOURCE, slopes)

    assert_alike(forces, table(5, 3))


def test_a_gradient_by_a_tensor_that_was_never_stored_is_refused():
    def forces(position, is_retained=False):
        gaps = position[SOURCE] - position[TARGET]
        if is_retained:
            gaps.retain_grad()
        return torch.autograd.grad(gaps.sum(1).erf().sum() + gaps.sum(), gaps)[0]

    x = table(5, 3).requires_grad_()
    with pytest.raises(RuntimeError, match="retain_grad"):
        at.fuse(forces)(x)
    assert_close(at.fuse(forces)(x, True), forces(x))


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, how=lambda x: x):
        return how(x)

    @staticmethod
    def backward(ctx, g):
        return -g, None


def test_so_is_one_by_a_tensor_that_was_stored_only_later():
    def function(x):
        gaps = x[SOURCE] - x[TARGET]
        return gaps.sum(1).erf().sum() + gaps.erf().sum(), gaps

    x = table(5, 3).requires_grad_()
    total, gaps = at.fuse(function)(x)
    with pytest.raises(RuntimeError, match="retain_grad"):
        torch.autograd.grad(total, gaps)
    assert_alike(lambda x: sum(each.sum() for each in function(x)), x)


@pytest.mark.parametrize("how", [lambda x: x, torch.sin, lambda x: torch.ones(7, 3).double()])
def test_an_autograd_function_is_refused_until_its_argument_is_computed(how):
    x = table(5, 3).requires_grad_()
    with pytest.raises(RuntimeError, match=r"autograd\.Function.*retain_grad"):
        at.fuse(lambda: Reversed.apply(x[SOURCE], how))()

    def function(x):
        (edges := x[SOURCE]).retain_grad()
        return Reversed.apply(edges, how)[TARGET] * 2

    assert_alike(function, x)


@pytest.mark.parametrize("stray", [5, -1])
def test_a_bad_index_raises(stray, place):
    x, index = table(5, 3).to(place), torch.tensor([0, stray], device=place)
    for function in (
        lambda: x.index_select(0, index).sum(1),
        lambda: x.index_add(0, index, x[:2] * 2),
        lambda: x[index - 6 * (stray < 0)] + 1,
    ):
        with pytest.raises(IndexError, match="out of range"):
            at.fuse(function)()
    with pytest.raises(RuntimeError, match="must match the size"):
        at.fuse(lambda: x[index % 5] + x)()


def test_a_changed_number_or_capture_is_seen():
    state = {"scale": 1.0, "table": table(5, 3)}
    function = at.fuse(plain := lambda: (state["table"][SOURCE] * state["scale"]).sum(1))
    for scale in (1.0, 2.0, -0.0, 3):
        state.update(scale=scale, table=state["table"] + 1)
        assert_close(function(), plain())
