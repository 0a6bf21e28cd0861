"""Graph layers, forward and backward, beside PyTorch Geometric; and the cost of a small call."""

from functools import partial
from itertools import accumulate

import numpy as np
import pytest

import accy
from benchmarks.selection import Values

torch = pytest.importorskip("torch")

FEATURES, HEADS, DEGREE = 64, 8, 16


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


def compare(bench, layer, edges, forwards, inputs):
    def step(forward):
        y = forward()
        return y, *torch.autograd.grad(y, inputs, y.detach())

    calls = {name: partial(step, forward) for name, forward in forwards.items()}
    ours, *others = (call() for call in calls.values())
    for theirs in others:
        for mine, its in zip(ours, theirs, strict=True):
            assert (mine - its).norm() < 1e-3 * its.norm()
    peaks = {name: peak_bytes(call) for name, call in calls.items()}
    table = "graph layers, forward and backward"
    bench.measure(table, layer, calls, elements=edges, dtype="edges", peak_bytes=peaks)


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
    compare(bench, "GCN", len(sources), forwards, [x])


@pytest.mark.sweep(power=nodes)
def test_graph_attention(bench, device, place, pyg, power):
    count, leaky = 2**power, partial(torch.nn.functional.leaky_relu, negative_slope=0.2)
    sources, targets = power_law_graph(count, place)
    inputs = random_tensors(place, (count, HEADS, FEATURES // HEADS), *[(count, HEADS)] * 2)
    (x, sent, received), at = inputs, accy.torch
    groups = at.segments(segment_ids=targets, num_segments=count)

    def ours():
        scores = leaky(at.take(sent, sources, 0) + at.take(received, targets, 0))
        return at.segment_sum(
            x, groups, indices=sources, weights=at.segment_softmax(scores, groups)
        )

    def as_gat_conv(**segments):
        scores = leaky(sent.index_select(0, sources) + received.index_select(0, targets))
        weights = pyg.utils.softmax(scores, num_nodes=count, **segments)
        return pyg.utils.scatter(x.index_select(0, sources) * weights[..., None], targets, 0, count)

    forwards = {"accy": ours}
    if pyg:
        forwards["PyG gather and scatter"] = partial(as_gat_conv, index=targets)
        forwards["PyG gather and scatter, by ptr"] = partial(as_gat_conv, ptr=groups.offsets)
    compare(bench, "GAT", len(sources), forwards, inputs)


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
