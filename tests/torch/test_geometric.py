"""Accelerated layers of PyTorch Geometric, beside the plain ones."""

import copy
import inspect
import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from accy.torch import geometric, running
from accy.torch.fusion import sorts
from accy.torch.geometric import accelerate
from tests.torch.test_deferring import squashed
from tests.torch.test_fuse import Reversed

pyg = pytest.importorskip("torch_geometric")
conv = pyg.nn.conv

NODES, EDGES, WIDTH = 9, 30, 4


def rand(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def graph(edges=EDGES, sources=NODES, targets=NODES, seed=0):
    return (rand(2, edges, seed=seed) * torch.tensor([[sources], [targets]])).long()


def mlp(inputs, outputs=WIDTH):
    return nn.Sequential(nn.Linear(inputs, 5), nn.Tanh(), nn.Linear(5, outputs))


@pytest.fixture(autouse=True)
def recipes(monkeypatch):
    """Those that have run. Layers fuse however small the graph is, and dtypes are float64."""
    monkeypatch.setattr(geometric, "_FEWEST_ELEMENTS", 0)
    monkeypatch.setattr(geometric, "_FEWEST_AT_A_NEW_SIZE", 0)
    ran, run = [], running.run
    monkeypatch.setattr(
        running, "run", lambda recipe, *given: ran.append(recipe) or run(recipe, *given)
    )
    torch.set_default_dtype(torch.float64)
    yield ran
    torch.set_default_dtype(torch.float32)


def outcome(model, *args, **kwargs):
    def leaf(x):
        return x.clone().requires_grad_() if x.is_floating_point() else x

    args, kwargs = torch.utils._pytree.tree_map_only(torch.Tensor, leaf, (args, kwargs))
    torch.manual_seed(0)
    results = [e for e in torch.utils._pytree.tree_leaves(model(*args, **kwargs)) if e is not None]
    leaves = torch.utils._pytree.tree_leaves([args, kwargs, [*model.parameters()]])
    leaves = [each for each in leaves if getattr(each, "requires_grad", False)]
    total = sum(each.sin().sum() for each in results if each.requires_grad)
    return results, torch.autograd.grad(total, leaves, materialize_grads=True), model.state_dict()


def assert_alike(plain, *args, **kwargs):
    ours = accelerate(copy.deepcopy(plain))
    assert_close(outcome(ours, *args, **kwargs), outcome(plain, *args, **kwargs), equal_nan=True)


def _settings():
    """By the name of a parameter of a layer's constructor."""
    widths = ("in_channels", "out_channels", "channels", "hidden_channels", "hidden_size", "dim")
    return {
        **dict.fromkeys(widths, WIDTH),
        **dict.fromkeys(
            ("K", "num_layers", "num_relations", "heads", "kernel_size", "num_stacks"), 2
        ),
        **dict.fromkeys(("num_node_types", "num_edge_types", "edge_type_emb_dim"), 2),
        **dict.fromkeys(("filter_size", "first_aggr", "propagate_dimensions", "k"), 2),
        **dict.fromkeys(("edge_dim", "edge_attr_emb_dim", "space_dimensions"), WIDTH),
        "alpha": 0.1,
        "nn": mlp(WIDTH),
        "aggregators": ["sum", "mean", "min", "max", "var", "std"],
        "scalers": ["identity", "amplification"],
        "deg": torch.tensor([1, 2, 3]),
        "metadata": (["a"], [("a", "to", "a")]),
    }


def _arguments():
    """By the name of a parameter of `forward`."""
    return {
        **{name: rand(NODES, WIDTH, seed=k) - 0.5 for k, name in enumerate(("x", "x_0"))},
        **{name: rand(NODES, 3, seed=k) for k, name in enumerate(("pos", "normal"))},
        "edge_index": graph(),
        **{name: graph(seed=k) for k, name in enumerate(("pos_edge_index", "neg_edge_index"))},
        "hyperedge_index": graph(),
        "edge_attr": rand(EDGES, WIDTH),
        "edge_type": torch.arange(EDGES) // (EDGES // 2),
        "node_type": torch.arange(NODES) % 2,
        "x_dict": {"a": rand(NODES, WIDTH)},
        "edge_index_dict": {("a", "to", "a"): graph()},
    }


_OWN_SETTINGS = {
    "EdgeConv": lambda: {"nn": mlp(2 * WIDTH)},
    "NNConv": lambda: {"nn": mlp(WIDTH, WIDTH**2)},
    "GENConv": lambda: {"edge_dim": WIDTH, "learn_t": True},
    "GeneralConv": lambda: {"out_channels": WIDTH, "in_edge_channels": WIDTH, "attention": True},
    "CGConv": lambda: {"dim": WIDTH, "batch_norm": True},
    "PointGNNConv": lambda: {"mlp_h": mlp(WIDTH, 3), "mlp_f": mlp(WIDTH + 3), "mlp_g": mlp(WIDTH)},
    "SignedConv": lambda: {"first_aggr": True},
    "DNAConv": lambda: {"heads": 2},
    "EGConv": lambda: {"num_heads": 2, "aggregators": ["symnorm", "max", "std"]},
    "MeshCNNConv": dict,
    **dict.fromkeys(
        ("GATConv", "GATv2Conv", "TransformerConv"),
        lambda: {"heads": 2, "edge_dim": WIDTH, "dropout": 0.3},
    ),
    **dict.fromkeys(("ResGatedGraphConv", "GINEConv"), lambda: {"edge_dim": WIDTH}),
    "PNAConv": lambda: {"edge_dim": WIDTH},
    "RGATConv": lambda: {"edge_dim": WIDTH},
}
_OWN_ARGUMENTS = {
    "DNAConv": lambda: {"x": rand(NODES, 2, WIDTH)},
    "SuperGATConv": lambda: {"neg_edge_index": graph(seed=1)},
    "MeshCNNConv": lambda: {
        "edge_index": torch.stack([graph(4 * NODES)[0], torch.arange(4 * NODES) // 4])
    },
    "PANConv": lambda: {},
}
_NEEDING_OTHER_PACKAGES = {
    "DynamicEdgeConv",
    "FusedGATConv",
    "GravNetConv",
    "PANConv",
    "SplineConv",
}
LAYERS = {
    each.__name__: each
    for each in vars(conv).values()
    if inspect.isclass(each)
    and conv.MessagePassing in each.__mro__[1:]
    and each.__name__ not in _NEEDING_OTHER_PACKAGES
}


def _filled(function, values, also=()):
    parameters = inspect.signature(function).parameters.values()
    named = (e for e in parameters if e.kind is e.POSITIONAL_OR_KEYWORD)
    return {
        e.name: values[e.name]
        for e in named
        if e.name in values and (e.default is e.empty or e.name in also)
    }


def layer_and_arguments(name):
    torch.manual_seed(0)
    layer = LAYERS[name](**_filled(LAYERS[name], _settings()) | _OWN_SETTINGS.get(name, dict)())
    arguments = _filled(layer.forward, _arguments(), also=("edge_attr", "edge_type"))
    return layer, arguments | _OWN_ARGUMENTS.get(name, dict)()


@pytest.mark.parametrize("name", LAYERS)
def test_every_layer(name, recipes):
    layer, arguments = layer_and_arguments(name)
    assert_alike(layer, **arguments)
    assert any(each.startswith("fused(") for each in recipes)


MAIN = {
    "GCN": lambda: conv.GCNConv(WIDTH, 3),
    "GraphSAGE": lambda: conv.SAGEConv(WIDTH, 3),
    "GIN": lambda: conv.GINConv(mlp(WIDTH)),
    "GAT": lambda: conv.GATConv(WIDTH, 3, heads=2),
    "GATv2": lambda: conv.GATv2Conv(WIDTH, 3, heads=2),
    "Transformer": lambda: conv.TransformerConv(WIDTH, 3, heads=2),
}
each_main_layer = pytest.mark.parametrize("make", MAIN.values(), ids=MAIN)


@each_main_layer
def test_a_gather_and_its_aggregation_are_one_program(make, recipes):
    accelerate(make())(rand(NODES, WIDTH), graph())
    assert len(recipes) <= 2
    assert all("index_select" in each and "index_add" in each for each in recipes[:1])


@pytest.mark.parametrize("make", [MAIN["GCN"], MAIN["GAT"]], ids=["GCN", "GAT"])
def test_on_each_device(make, place):
    assert_alike(make().to(place), rand(NODES, WIDTH).to(place), graph().to(place))


@each_main_layer
def test_other_graphs(make):
    assert_alike(make(), rand(NODES, WIDTH), graph(0))
    assert_alike(make(), rand(0, WIDTH), graph(0))
    assert_alike(make(), rand(NODES, WIDTH), graph().sort(1).values)
    assert_alike(make(), rand(NODES, WIDTH), pyg.EdgeIndex(graph()))
    if not isinstance(layer := make(), conv.GCNConv):
        assert_alike(layer, (rand(NODES, WIDTH), rand(4, WIDTH)), graph(targets=4))


@pytest.mark.parametrize(
    "aggr",
    [
        "sum",
        "mean",
        "min",
        "max",
        "mul",
        "var",
        "std",
        "softmax",
        "powermean",
        "median",
        ["mean", "max"],
    ],
    ids=str,
)
def test_aggregations(aggr):
    x = (rand(NODES, WIDTH) - 0.3).relu()  # Its zeros tie.
    assert_alike(conv.SAGEConv(WIDTH, 3, aggr, flow="target_to_source"), x, graph())


def test_a_batch_of_features_on_one_graph():
    assert_alike(conv.GCNConv(WIDTH, 3), rand(2, NODES, WIDTH), graph(), rand(EDGES))


def test_a_heterogeneous_model():
    edges = {
        ("a", "to", "b"): graph(targets=4),
        ("b", "to", "a"): graph(sources=4),
        ("a", "to", "a"): graph(0),
    }
    plain = pyg.nn.to_hetero(pyg.nn.GraphSAGE(WIDTH, 5, 2), (["a", "b"], [*edges]))
    assert_alike(plain, {"a": rand(NODES, WIDTH), "b": rand(4, WIDTH)}, edges)


@pytest.mark.parametrize("name", ["GAT", "Transformer"])
def test_attention_weights_come_back(name):
    assert_alike(MAIN[name](), rand(NODES, WIDTH), graph(), return_attention_weights=True)


def test_hooks_see_and_change_the_messages():
    layer, seen = conv.SAGEConv(WIDTH, 3), []
    layer.register_message_forward_hook(
        lambda _, given, messages: seen.append(messages) or messages * 2
    )
    layer.register_aggregate_forward_hook(lambda _, given, total: total + 1)
    assert_alike(layer, rand(NODES, WIDTH), graph())
    assert type(seen[0]) is torch.Tensor
    assert_close(*seen)


def test_a_layer_with_its_own_gradient_runs_as_it_did():
    class Layer(conv.MessagePassing):
        def __init__(self):
            super().__init__()
            self.norm = nn.BatchNorm1d(WIDTH)

        def forward(self, x, edge_index):
            return self.propagate(edge_index, x=x)

        def message(self, x_i, x_j):
            return Reversed.apply(self.norm(x_i) * x_j, torch.sin)

    assert_alike(Layer(), rand(NODES, WIDTH), graph())


class Restarted(conv.MessagePassing):
    def __init__(self, activation):
        super().__init__()
        self.activation, self.linear = activation, nn.Linear(WIDTH, WIDTH)

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return self.activation(nn.functional.dropout(self.linear(x_i).sin()) * x_j)


class Checkpointed(nn.Sequential):
    def forward(self, *given):
        return checkpoint(self[0], *given, use_reentrant=False)


def test_a_call_that_starts_again_draws_the_same_numbers_and_meets_a_checkpoint():
    layer = Restarted(lambda x: Reversed.apply(x, torch.sin).exp())
    assert_alike(layer, rand(NODES, WIDTH), graph())
    assert_alike(Checkpointed(layer), rand(NODES, WIDTH), graph())


@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
def test_torchscript():
    scripted = torch.jit.script(squashed)
    assert_alike(Restarted(lambda x: scripted(x)), rand(NODES, WIDTH), graph())
    ours = accelerate(copy.deepcopy(plain := MAIN["GraphSAGE"]()))
    given = rand(NODES, WIDTH), graph()
    assert_close(torch.jit.script(ours)(*given), plain(*given))


def test_an_explanation(recipes):
    def masks(model):
        torch.manual_seed(0)
        task = {"mode": "regression", "task_level": "node", "return_type": "raw"}
        explainer = pyg.explain.Explainer(
            model, pyg.explain.GNNExplainer(3), "model", task, edge_mask_type="object"
        )
        return explainer(rand(NODES, WIDTH), graph(), index=0).edge_mask

    ours = accelerate(copy.deepcopy(plain := pyg.nn.GCN(WIDTH, 3, 2)))
    assert_close(masks(ours), masks(plain))
    recipes.clear()
    ours(rand(NODES, WIDTH), graph())
    assert len(recipes) == 2


def _saved_and_loaded(model):
    torch.save(model, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, _saved_and_loaded, accelerate])
def test_a_copy_is_accelerated_and_has_its_own_parameters(duplicate, recipes):
    plain = pyg.nn.GAT(WIDTH, 4, 2)
    first = accelerate(copy.deepcopy(plain))
    first(rand(NODES, WIDTH), graph())
    second = duplicate(first)
    for each in (plain, second):
        each.convs[0].att_src.data += 1
    recipes.clear()
    assert_close(*(outcome(each, rand(NODES, WIDTH), graph()) for each in (second, plain)))
    assert recipes
    assert repr(second) == repr(plain)


def test_nothing_outside_the_model_changes(recipes):
    accelerate(conv.GCNConv(WIDTH, 3))
    conv.GCNConv(WIDTH, 3)(rand(NODES, WIDTH), graph())
    assert not recipes


def test_a_graph_is_sorted_once_and_again_when_it_changes(monkeypatch):
    sorted_ids, sort = [], sorts._sorted
    monkeypatch.setattr(sorts, "_sorted", lambda ids, n: sorted_ids.append(ids) or sort(ids, n))
    plain, x, edges = pyg.nn.GAT(WIDTH, 4, 3), rand(NODES, WIDTH), graph(seed=41)
    ours = accelerate(copy.deepcopy(plain))
    for _ in range(3):
        outcome(ours, x, edges.clone())
    assert len(sorted_ids) == 2
    edges.numpy()[1, :5] = 0  # PyTorch's count of versions does not see this.
    assert_close(outcome(ours, x, edges), outcome(plain, x, edges))
    assert len(sorted_ids) > 2


def test_training_on_new_batches_keeps_few_sorts(monkeypatch):
    monkeypatch.setattr(sorts, "_FEWEST_IDS_KEPT", 0)
    plain = pyg.nn.GIN(WIDTH, 4, 2)
    models = plain, accelerate(copy.deepcopy(plain))
    for model in models:
        optimiser = torch.optim.SGD(model.parameters(), 0.01)
        for step in range(8):
            optimiser.zero_grad()
            model(
                rand(NODES + step, WIDTH), graph(EDGES + step // 2, seed=step)
            ).sin().sum().backward()
            optimiser.step()
    assert_close(*(each.state_dict() for each in models))
    assert len(models[1].convs[1]._accy_state.sorts._recent) == 4


def test_inference_then_training():
    ours = accelerate(copy.deepcopy(plain := MAIN["GAT"]()))
    x, edges = rand(NODES, WIDTH), graph(seed=7)
    with torch.inference_mode():
        assert_close(ours(x, edges), plain(x, edges))
    assert_close(outcome(ours, x, edges), outcome(plain, x, edges))


def test_autocast_gives_the_plain_dtype():
    ours = accelerate(copy.deepcopy(plain := MAIN["GAT"]().float()))
    with torch.autocast("cpu"):
        results = [each(rand(NODES, WIDTH).float(), graph()) for each in (ours, plain)]
    assert_close(*results, rtol=2**-6, atol=2**-7)


def test_a_compiled_model_is_one_graph():
    ours = accelerate(copy.deepcopy(plain := MAIN["GraphSAGE"]()))
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    assert_close(compiled(rand(NODES, WIDTH), graph()), plain(rand(NODES, WIDTH), graph()))


def test_an_edge_to_no_node_raises():
    for edges in ([[0, NODES], [0, 1]], [[0, -1], [0, 1]], [[0, 1], [0, NODES]]):
        with pytest.raises(IndexError, match="out of range"):
            accelerate(MAIN["GraphSAGE"]())(rand(NODES, WIDTH), torch.tensor(edges))


def test_a_small_graph_is_left_to_pytorch(monkeypatch, recipes):
    monkeypatch.setattr(geometric, "_FEWEST_AT_A_NEW_SIZE", 2**20)
    layer = accelerate(MAIN["GCN"]())
    layer(rand(NODES, WIDTH), graph())
    assert not recipes
    layer(rand(NODES, WIDTH), graph())
    assert recipes


@pytest.mark.parametrize("fewest", [0, 2**20])
def test_a_checkpoint_meets_the_same_steps_again(fewest, monkeypatch):
    monkeypatch.setattr(geometric, "_FEWEST_AT_A_NEW_SIZE", fewest)

    assert_alike(Checkpointed(MAIN["GAT"]()), rand(NODES, WIDTH), graph())
