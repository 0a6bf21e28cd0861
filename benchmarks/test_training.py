"""Training, forward and backward, beside PyTorch and PyTorch Geometric; and a small call."""

import copy
from functools import partial
from itertools import accumulate, count, cycle, islice

import numpy as np
import pytest

import accy
from benchmarks.selection import Values

torch = pytest.importorskip("torch")

FEATURES, HEADS, DEGREE = 64, 8, 16
TRAINING = "training, forward and backward"


@pytest.fixture
def place(device):
    if device.kind == "cuda" and not torch.cuda.is_available():
        pytest.skip("this build of PyTorch has no CUDA")
    return str(device)


@pytest.fixture
def pyg(bench):
    """Its functions, or None."""
    try:
        import torch_geometric
    except ModuleNotFoundError:
        return None
    return torch_geometric if "pyg" in bench.chosen_peers else None


def nodes(device):
    none = device.kind == "vulkan"
    return Values([] if none else [17], smoke=[] if none else [6])


def power_law_graph(count, place):
    """Its edges' sources, and their targets in order. Degrees fall as the rank to the -0.8."""
    random, chances = np.random.default_rng(0), np.arange(1.0, count + 1) ** -0.8
    sources, targets = (
        random.permutation(count)[random.choice(count, DEGREE * count, p=chances / chances.sum())]
        for _ in range(2)
    )
    return (torch.as_tensor(each, device=place) for each in (sources, np.sort(targets)))


def random_tensors(place, *shapes):
    random = torch.Generator().manual_seed(0)
    return [torch.randn(each, generator=random).to(place).requires_grad_() for each in shapes]


def peak_bytes(call):
    """Of what PyTorch's allocator hands out during the call, which includes accy's scratch."""
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda each: each.start_ns())
    return max(accumulate(each.nbytes() for each in events if each.name() == "[memory]"))


def sizes(size):
    def of_device(device):
        none = device.kind == "vulkan"
        return Values([] if none else [size], smoke=[] if none else [1000])

    return of_device


def measure(bench, table, case, calls, edges):
    ours, *others = (call() for call in calls.values())
    for theirs in others:
        pairs = [(a.to_dense(), b.to_dense()) for a, b in zip(ours, theirs, strict=True)]
        floor = 1e-3 * max(its.norm() for _, its in pairs)  # Some gradients cancel to nothing.
        assert all((mine - its).norm() < 1e-3 * max(its.norm(), floor) for mine, its in pairs)
    peaks = {name: peak_bytes(call) for name, call in calls.items()}
    bench.measure(table, case, calls, elements=edges, dtype="edges", peak_bytes=peaks)


def compare(bench, case, edges, forwards, inputs):
    def step(forward):
        y = forward()
        return y, *torch.autograd.grad(y, inputs, y.detach())

    measure(bench, TRAINING, case, {k: partial(step, each) for k, each in forwards.items()}, edges)


def _fused_and_plain(function, edges):
    forms = {"accy": accy.torch.fuse(function), "torch": function}
    return forms | ({"torch.compile": torch.compile(function)} if edges > 1000 else {})


@pytest.mark.sweep(power=nodes)
def test_graph_convolution(bench, device, place, pyg, power):
    count = 2**power
    sources, targets = power_law_graph(count, place)
    x, weights = random_tensors(place, (count, FEATURES), sources.shape)
    groups, weights = accy.torch.segments(segment_ids=targets, num_segments=count), weights.detach()
    matrix = torch.sparse_csr_tensor(groups.offsets, sources, weights, (count, count))
    forwards = {
        "accy": lambda: accy.torch.segment_sum(x, groups, indices=sources, weights=weights),
        "torch.sparse.mm": lambda: torch.sparse.mm(matrix, x),
    }
    if pyg:
        edges = torch.stack([targets, sources])
        index = pyg.EdgeIndex(edges, sparse_size=(count, count), sort_order="row").fill_cache_()
        forwards |= {
            "PyG EdgeIndex.matmul, cached": lambda: index.matmul(x, weights),
            "PyG gather and scatter": lambda: pyg.utils.scatter(
                x.index_select(0, sources) * weights[:, None], targets, 0, count
            ),
        }
    compare(bench, "a sum by Segments, as in GCN", len(sources), forwards, [x])


def _layer(pyg, name, inputs, outputs):
    heads = {"out_channels": outputs // HEADS, "heads": HEADS}
    if name == "GINConv":
        return pyg.nn.GINConv(torch.nn.Linear(inputs, outputs))
    is_attention = name in ("GATConv", "GATv2Conv", "TransformerConv")
    return getattr(pyg.nn, name)(inputs, **heads if is_attention else {"out_channels": outputs})


def _random_graphs(place, nodes, edges, features):
    """Each has a few more nodes and edges than the last."""
    random = torch.Generator().manual_seed(0)
    for k in count():
        x = torch.randn(nodes + k, features, generator=random)
        yield x.to(place), torch.randint(nodes + k, (2, edges + 3 * k), generator=random).to(place)


# Nodes, edges, and the features before and after. Cora's graph is random here, at its size.
GRAPHS = {
    "200,000 edges": (200_000 // DEGREE, 200_000, FEATURES, FEATURES),
    "Cora's size": (2708, 10_556, 1433, FEATURES),
    "new small batches": (1500, 3500, FEATURES, FEATURES),
}
LAYERS = "GCNConv", "SAGEConv", "GINConv", "GATConv", "GATv2Conv", "TransformerConv"


def layers(device):
    none = device.kind == "vulkan"
    return Values([] if none else LAYERS, smoke=[] if none else LAYERS[:1])


@pytest.mark.sweep(name=layers, graph=Values([*GRAPHS], smoke=["new small batches"]))
def test_an_accelerated_layer(bench, device, place, pytestconfig, name, graph):
    pyg = pytest.importorskip("torch_geometric")
    nodes, edges, inputs, outputs = GRAPHS[graph]
    is_new, plain = graph.startswith("new"), _layer(pyg, name, inputs, outputs).to(place)
    models = {"accy": accy.torch.geometric.accelerate(copy.deepcopy(plain)), "PyG": plain}
    if "torch" in bench.chosen_peers and pytestconfig.option.sweep != "smoke":
        torch.compiler.reset()
        models["torch.compile"] = torch.compile(copy.deepcopy(plain), dynamic=is_new)
    batches = [*islice(_random_graphs(place, nodes, edges, inputs), 200 if is_new else 1)]

    def step(model, batches):
        x, edge_index = next(batches)
        # As a hidden layer's would, its input takes a gradient; but not Cora's 1,433 words.
        x = x.detach().requires_grad_(inputs == outputs)
        y = model(x, edge_index)
        return y, *torch.autograd.grad(y, [x, *model.parameters()][inputs != outputs :], y.detach())

    calls = {peer: partial(step, model, cycle(batches)) for peer, model in models.items()}
    measure(bench, "accelerated layers, forward and backward", f"{name}, {graph}", calls, edges)


@pytest.mark.sweep(edges=sizes(200_000))
def test_a_link_decoder(bench, device, place, edges):
    (x,) = random_tensors(place, (edges // DEGREE, FEATURES))
    source, target = next(_random_graphs(place, len(x), edges, 1))[1]

    def decode():
        return (x.index_select(0, source) * x.index_select(0, target)).sum(-1)

    compare(bench, "link decoder", edges, _fused_and_plain(decode, edges), [x])


@pytest.mark.sweep(edges=sizes(50_000), potential=["Morse", "16 Gaussians"])
def test_a_potential_that_is_trained_on_forces(bench, device, place, edges, potential):
    """Molecules of 50 atoms, with 20 neighbours each. A compiled graph has no second gradient."""
    atoms, random = edges // 20, torch.Generator().manual_seed(0)
    source = torch.arange(edges) // 20
    target = source // 50 * 50 + (source + torch.randint(1, 50, (edges,), generator=random)) % 50
    source, target, centres = (e.to(place) for e in (source, target, torch.linspace(0, 4, 16)))
    molecules, molecule_of_edge = atoms // 50, source // 50
    position, weights = random_tensors(place, (atoms, 3), 16)

    def energies():
        gaps = position.index_select(0, source) - position.index_select(0, target)
        r = gaps.square().sum(-1).sqrt()  # PyTorch's second gradient of `norm` is slower.
        if potential == "Morse":
            terms = weights[0] * (1 - torch.exp(-weights[1].abs() * (r - weights[2]))).square()
        else:
            terms = (torch.exp(-4 * (r[:, None] - centres).square()) * weights).sum(-1)
        return terms.new_zeros(molecules).index_add(0, molecule_of_edge, terms)

    def step(function):
        (forces,) = torch.autograd.grad((energy := function()).sum(), position, create_graph=True)
        return torch.autograd.grad(forces.square().mean() + energy.square().mean(), weights)

    calls = {"accy": partial(step, accy.torch.fuse(energies)), "index_add": partial(step, energies)}
    measure(bench, TRAINING, f"forces, {potential}", calls, edges)


@pytest.mark.sweep(rows=sizes(10**6))
def test_a_bag_of_embeddings(bench, device, place, rows):
    """Bags of 20 rows, and one for each 250 rows of the table."""
    (table,), offsets = random_tensors(place, (rows, FEATURES)), torch.arange(rows // 250 + 1) * 20
    indices = torch.randint(rows, (int(offsets[-1]),), generator=torch.Generator().manual_seed(0))
    indices, offsets = indices.to(place), offsets.to(place)
    bag = partial(torch.nn.functional.embedding_bag, mode="sum", sparse=True)
    forwards = {
        "accy": lambda: accy.torch.segment_sum(table, offsets, indices=indices, sparse_grad=True),
        "embedding_bag": lambda: bag(indices, table, offsets, include_last_offset=True),
    }
    compare(bench, "bag of embeddings", len(indices), forwards, [table])


@pytest.mark.sweep(edges=sizes(1000))
def test_a_tiny_pass(bench, device, place, edges):
    (x,), ids = random_tensors(place, edges), torch.arange(edges, device=place) // 10
    forwards = {
        "accy": lambda: accy.torch.segment_sum(x, segment_ids=ids, num_segments=edges // 10),
        "index_add": lambda: x.new_zeros(edges // 10).index_add(0, ids, x),
    }
    compare(bench, "a tiny pass", edges, forwards, [x])


@pytest.mark.sweep(power=nodes, name=["cumsum", "segment_sum"])
def test_a_small_call(bench, device, place, power, name):
    (leaf,) = random_tensors(place, 1000)
    tensors = [leaf.detach(), torch.arange(0, 1001, 10, device=place)][: 1 + (name != "cumsum")]
    ours, plain = getattr(accy.torch, name), getattr(accy, name)
    calls = {
        "accy": partial(ours, *tensors),
        "on plain arrays": partial(plain, *map(accy.asarray, tensors), device=device),
        "recording a gradient": partial(ours, leaf, *tensors[1:]),
    }
    assert calls["accy"]().tolist() == calls["on plain arrays"]().tolist()
    bench.measure("a small call of accy.torch", name, calls, elements=1000, dtype="float32")
