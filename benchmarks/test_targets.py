"""The CPU's speed targets. Each row has its goals, and is also timed on one thread."""

from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np
import pytest

import accy
from accy.cpu.calling import RESOURCES
from benchmarks import cases, programs, workloads, yardstick
from benchmarks.programs import PROGRAMS, Graph
from benchmarks.report.targets import ONE_THREAD, TABLE
from benchmarks.selection import Values, on_the_cpu

# Each goal is how many times as fast to be as the fastest of some rivals, whose names start so.
# Any one of a row's goals will do.
COMPILERS = "torch.compile", "jax.jit"
SCANS = {
    "cumsum": (cases.cumsum, 1.25),
    "segment_cumsum": (cases.segment_cumsum, 1.6),
    **{
        f"cumsum of {name}, axis {axis}": (partial(cases.cumsum, shape=shape, axis=axis), 1.6)
        for name, shape in [("8 rows", (8, -1)), ("a square", (4096, -1)), ("4 columns", (-1, 4))]
        for axis in (0, 1)
    },
}
OTHERS = {
    "take of rows of 64": (cases.take, 1, "torch.index_select"),
    "transpose of a square": (cases.transpose, 1 / 1.6, "copy"),
    "top 50 of rows of 128,000": (cases.top_k, 2, "torch"),
    "top 4 of rows of 8": (partial(cases.top_k, length=8, k=4), 2, "torch"),
    "bincount": (cases.bincount, 1.5, "torch"),
}
FUSED = {
    "a dot product for each edge": (1.5, ["torch.compile"]),
    "a maximum over edges": (8, COMPILERS),
    "attention": (5, COMPILERS),
}


def on_one_thread(call):
    def limited():
        token = RESOURCES.set(RESOURCES.get()._replace(most_threads=lambda: 1))
        try:
            return call()
        finally:
            RESOURCES.reset(token)

    return {ONE_THREAD: limited}


def race(bench, work, case, goals, rivals=None, ours=None):
    """Only the peers that the goals name are timed."""
    named = [name for _, names in goals for name in names]
    chosen = [peer for peer in bench.chosen_peers if any(n.startswith(peer) for n in named)]
    ours = ours or case.resident(bench.device)
    rivals = {**(rivals or {}), **on_one_thread(ours)}
    replace(bench, chosen_peers=chosen).compare(
        "target", work, case, rivals, ours=ours, table=TABLE, goals=goals
    )


@pytest.mark.sweep(n=on_the_cpu([2**24], [2**12]), work=Values([*SCANS]))
def test_scans(bench, n, work):
    make, copies = SCANS[work]
    race(bench, work, make(n), [(1 / copies, ["copy"])])


@pytest.mark.sweep(n=on_the_cpu([2**24], [2**10]), distribution=Values(workloads.DISTRIBUTIONS))
def test_segment_sums(bench, n, distribution):
    case = cases.segment_sum(n, distribution=distribution)
    read = yardstick.read(sum(each.nbytes for each in case.arrays.values()))
    goals = [(2, ["numpy", "torch"]), (1, ["read"])]
    race(bench, f"segment_sum, {distribution}", case, goals, {"read": read})


@pytest.mark.sweep(
    size=on_the_cpu([(2**16, 2**20)], [(2**6, 2**10)]), width=Values([1, 16, 64, 256])
)
def test_sparse_products(bench, size, width):
    case = cases.sparse_product(Graph(*size), width)
    work, peer = ("a vector", "CSR") if width == 1 else (f"{width} features", "embedding_bag")
    race(bench, f"a sparse matrix times {work}", case, [(1, [f"torch {peer}"])])


@pytest.mark.sweep(n=on_the_cpu([2**24], [2**10]), work=Values([*OTHERS]))
def test_moves_and_counts(bench, n, work):
    make, times, rival = OTHERS[work]
    race(bench, work, make(n), [(times, [rival])])


@pytest.mark.sweep(n=on_the_cpu([2**23], [2**10]), segments=Values([1000, 100_000]))
def test_sums_by_ids(bench, n, segments):
    case = cases.sum_by_random_ids(n, segments)
    race(bench, f"sum by {segments:,} shuffled ids", case, [(1.2, ["jax"])])


@pytest.mark.sweep(n=on_the_cpu([2**23], [2**10]), segments=Values([1000, 100_000]))
def test_sums_by_prepared_segments(bench, device, n, segments):
    case = cases.sum_by_random_ids(n, segments)
    groups = accy.segments(segment_ids=case.arrays["segment_ids"], num_segments=segments)
    ours, by_ids = partial(accy.segment_sum, case.data, groups, device=device), "accy by its ids"
    rivals, work = {by_ids: case.resident(device)}, f"sum by Segments of {segments:,} shuffled ids"
    race(bench, work, case, [(1, [by_ids])], rivals, ours)


@pytest.mark.sweep(size=on_the_cpu([(2**16, 2**20)], [(2**6, 2**10)]), name=Values([*FUSED]))
def test_fused_programs(bench, device, size, name):
    program, graph = PROGRAMS[name], Graph(*size)
    arguments = program.arguments(graph)
    ours = partial(accy.fuse(program.function), *arguments, device=device)
    compilers = [each for each in bench.chosen_peers if each != "numpy"]
    replace(bench, chosen_peers=compilers).compare_program(
        TABLE, name, program, arguments, ours, on_one_thread(ours), goals=[FUSED[name]]
    )


@pytest.mark.sweep(n=on_the_cpu([2**23], [2**10]), segments=Values([1000, 100_000]))
def test_three_statistics(bench, device, n, segments):
    polars, case = pytest.importorskip("polars"), cases.sum_by_random_ids(n, segments)
    x, ids = case.arrays.values()
    y, column = x[::-1].copy(), polars.col
    frame = polars.DataFrame({"x": x, "y": y, "id": ids})
    wanted = {
        "a": column("x").mean(),
        "b": column("x").max(),
        "c": (column("x") * column("y")).sum(),
    }
    ours = partial(accy.fuse(programs.describe), x, y, ids, segments, device=device)
    calls = {"accy": ours, "polars group_by": lambda: frame.group_by("id").agg(**wanted)}
    present, *theirs = calls["polars group_by"]().to_numpy().T
    np.testing.assert_allclose(np.array(ours())[:, present.astype(int)], theirs, 1e-4)
    work, goals = f"three statistics by {segments:,} ids", [(10, ["polars"])]
    bench.measure(TABLE, work, calls | on_one_thread(ours), goals=goals)


@pytest.mark.sweep(size=on_the_cpu([(300_000, 3_000_000)], [(100, 1000)]))
def test_pagerank(bench, device, size, monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "examples")
    demo, papers = import_module("pagerank"), size[0]
    edges = demo.power_law_citations(*size)
    cited, citing = edges[edges[:, 0].argsort(stable=True)].T.copy()
    graph = demo.Graph(cited.astype("int32"), citing.astype("int32"), papers, device)
    ours = partial(demo.pagerank, graph)
    calls = {"accy": ours, "numpy": partial(demo.pagerank_in_numpy, cited, citing, papers)}
    np.testing.assert_allclose(ours(), calls["numpy"](), demo.TOLERANCE)
    bench.measure(TABLE, "PageRank", calls | on_one_thread(ours), goals=[(6, ["numpy"])])
