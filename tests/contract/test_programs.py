"""A fused function gives what it gives undecorated, in few passes that store nothing large."""

import tracemalloc

import numpy as np
import pytest

import accy
from accy.operations.inspection import dry_run
from accy.program import resizing
from accy.program.chunks import stream, streaming
from accy.runtime import cache, planner
from accy.runtime.reference import H100
from benchmarks import programs as graphs
from tests.contract.checks import Kernels, assert_resident, assert_same, some, whole_numbers
from tests.contract.programs import RandomProgram

X, IDS = whole_numbers((6, 4), "float32"), np.int32([2, 0, 2, 1, 0, 2])


def assert_as_undecorated(program, device):
    with np.errstate(all="ignore"):
        expected = program.function(**program.arguments)
    fused = accy.fuse(program.function)
    assert_same(fused(**program.arguments, device=device), expected, program.source)


def resident(arguments, device):
    return [accy.asarray(a, device) if isinstance(a, np.ndarray) else a for a in arguments]


def passes_of(function, *arguments, **options):
    return accy.explain(accy.fuse(function), *arguments, **options).passes


def test_random_programs_in_numpy(full, monkeypatch):
    monkeypatch.setattr(planner, "_SMALL", 2**17)  # Or thousands of these would compile kernels.
    for seed in range(20_000 if full else 600):
        assert_as_undecorated(RandomProgram(seed, 1 + seed % 9), "cpu")


@pytest.mark.parametrize("seed", some(range(6), range(6, 150)))
def test_random_programs_in_kernels(device, seed):
    assert_as_undecorated(RandomProgram(10**6 + seed, 3 + seed % 4), device)


@pytest.mark.parametrize("target", ["cpu", H100], ids=["cpu", "H100"])
def test_other_sizes_take_the_passes_that_lowering_would_give_them(target, monkeypatch, full):
    def jobs(program):
        jobs = dry_run(fused, **program.arguments, device=target).jobs()
        return [(each.primitive, each.sizes, [*each.layouts]) for each in jobs]

    lowered, lower, reused = [], resizing.lower, 0
    monkeypatch.setattr(resizing, "lower", lambda *given: lowered.append(1) or lower(*given))
    for seed in range(5000 if full else 300):
        first, second = (
            RandomProgram(seed, 1 + seed % 5, extents, cuts=False)
            for extents in ([1, 2, 5, 6, 11, 13], [1, 2, 6, 5, 10, 14])
        )
        fused = accy.fuse(first.function)
        if first.source == second.source:
            jobs(first)
            lowered.clear()
            resized = jobs(second)
            reused += not lowered
            cache.forget_all()
            assert resized == jobs(second), first.source
    assert reused > 20


def test_a_program_at_other_sizes_is_not_lowered_again(device, monkeypatch):
    program = graphs.PROGRAMS["attention"]
    fused = accy.fuse(program.function)
    for nodes, edges in [(50, 700), (51, 690), (55, 720)]:
        arguments = program.arguments(graph := graphs.Graph(nodes, edges, 32))
        for groups in (graph.by_target, accy.segments(segment_ids=graph.target[::-1])):
            given = *arguments[:-1], groups
            np.testing.assert_allclose(
                fused(*given, device=device), program.function(*given), 2e-5, 2e-5
            )
        monkeypatch.setattr(resizing, "lower", None)


def test_random_programs_in_chunks(monkeypatch, full):
    monkeypatch.setattr(streaming, "is_past_limits", streaming._has_chunkable_work)
    monkeypatch.setattr(stream, "CHUNK_BYTES", 2048)
    for seed in range(2000 if full else 60):
        program = RandomProgram(seed, 1 + seed % 9)
        expected = program.function(**program.arguments)
        cache.forget_all()
        assert_same(accy.fuse(program.function)(**program.arguments), expected, program.source)
    cache.forget_all()


@pytest.mark.parametrize("name", graphs.PROGRAMS)
def test_the_benchmarked_programs(device, name):
    program = graphs.PROGRAMS[name]
    arguments = program.arguments(graphs.Graph(nodes=50, edges=700, features=16))
    result = accy.fuse(program.function)(*resident(arguments, device), device=device)
    assert_resident(result, device)
    np.testing.assert_allclose(accy.to_numpy(result), program.answer(*arguments), 2e-5, 2e-5)


@pytest.mark.on_both_gpus
@pytest.mark.parametrize("shape", some([(20, 3, 12)], [(20, 4), (20, 64), (20, 6), (20, 2, 5000)]))
def test_a_dot_product_for_each_edge_under_every_schedule(device, shape):
    z, (source, target) = whole_numbers(shape, "float32"), whole_numbers((2, 301), "int32") % 20
    fused = accy.fuse(graphs.edge_dot)
    for schedule in accy.schedules(fused, z, source, target, device=device):
        result = fused(z, source, target, device=device, schedule=schedule)
        assert_same(result, graphs.edge_dot(z, source, target), schedule)


@pytest.mark.parametrize("name", graphs.WITH_FEATURES)
def test_no_array_of_edges_by_features_is_planned(device, name):
    graph, program = graphs.Graph(2**10, 2**14, 64), graphs.PROGRAMS[name]
    plan = accy.explain(accy.fuse(program.function), *program.arguments(graph), device=device)
    between = sum(each.stored_bytes for each in plan.passes if each.reason != "a result")
    assert max(plan.scratch_bytes, between) < graph.edges * graph.features * 4 / 4


@pytest.mark.parametrize("name", graphs.WITH_FEATURES)
def test_no_array_of_edges_by_features_is_allocated(compiled, name):
    graph, program = graphs.Graph(2**10, 2**14, 64), graphs.PROGRAMS[name]
    fused, arguments = accy.fuse(program.function), program.arguments(graph)
    fused(*arguments)
    tracemalloc.start()
    result = fused(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.nbytes <= peak < result.nbytes + graph.edges * graph.features * 4 / 4


def test_three_statistics_by_ids_read_the_rows_once(device):
    x, y, kernels = X[:, 0].copy(), X[:, 1].copy(), Kernels()
    results = kernels(accy.fuse(graphs.describe), x, y, IDS, 3, device=device)
    groups = [each == IDS for each in range(3)]
    expected = [[x[g].mean(), x[g].max(), (x * y)[g].sum()] for g in groups]
    np.testing.assert_allclose(np.transpose(results), expected, rtol=1e-6)
    works = [each.work for each in passes_of(graphs.describe, x, y, IDS, 3, device=device)]
    assert [w for w in works if "ids" not in w] == ["segment_mean + segment_max + segment_sum"]
    assert sum("segment_" in plan.target for plan in kernels.plans) == 1


def test_explain_gives_each_pass_its_bytes_and_its_reason(device):
    def function(x, ids):
        centred = x - x.mean(0)
        return accy.segment_sum(centred @ centred.T, segment_ids=ids, num_segments=3).max(1)

    plan = accy.explain(accy.fuse(function), X, IDS, device=device)
    assert (plan.passes[0].work, plan.passes[0].stored_bytes) == ("mean", 16)
    assert (plan.passes[-1].stored_bytes, plan.passes[-1].reason) == (12, "a result")
    assert any("numpy.matmul" in each.reason for each in plan.passes)
    assert all(each.reason in repr(plan) for each in plan.passes)


def test_explain_shows_a_cut_before_any_work():
    assert "std" in passes_of(lambda x: x.std(0) + 1, X)[0].reason
    assert "size" in passes_of(lambda x, i: accy.segment_sum(x, segment_ids=i), X, IDS)[0].reason


CUTS = {
    "matmul": lambda x, i: (x + 1) @ (x * 2).T + 1,
    "linalg": lambda x, i: np.linalg.norm(x[i] * 2, 1, axis=1) + 1,
    "a mask": lambda x, i: x[i > 0].sum(0),
    "float": lambda x, i: x * float(x.sum()),
    "if": lambda x, i: x if x.max() > 0 else -x,
    "a loop": lambda x, i: [x := x + 1 for _ in range(5) if x.min() < 0][-1],
    "a size": lambda x, i: accy.zeros(int(i.max()) + 1) + x.sum(),
    "segments": lambda x, i: accy.segment_sum(x, accy.segments(segment_ids=i % 2)),
    "namesakes": lambda x, i: np.vecdot(np.take(x, i, 0), np.sort(x.cumsum(0))).repeat(2),
    "where=": lambda x, i: x.sum(0, where=x > 0) + x.max(0, None, True, initial=1),
    "two indices": lambda x, i: x[i, i[::-1]],
}


@pytest.mark.parametrize("name", CUTS)
def test_what_needs_values_gets_them(device, name):
    assert_same(accy.fuse(CUTS[name])(X, IDS, device=device), CUTS[name](X, IDS))


def test_a_tuple_that_is_an_argument_serves_as_a_shape_or_as_axes():
    fused = accy.fuse(lambda x, shape, axes: x.reshape(shape).sum(axis=axes))
    assert_same(fused(X, (2, 3, 4), (0, 2)), X.reshape(2, 3, 4).sum((0, 2)))


def test_arguments_and_results_may_be_in_containers(device):
    def function(batch, scale):
        return {"sum": [batch["x"].sum(0) * scale, batch["name"]], "rows": len(batch["x"])}

    result = accy.fuse(function)({"x": X, "name": "a"}, 2, device=device)
    np.testing.assert_equal(result, {"sum": [X.sum(0) * 2, "a"], "rows": 6})


def test_no_result_shares_memory_with_an_argument_or_another_result():
    results = accy.fuse(lambda x: (x, x.reshape(-1), x + 1, (x + 1).reshape(-1)))(X)
    assert not any(np.shares_memory(a, b) for k, a in enumerate(results) for b in (X, *results[:k]))


MISTAKES = {
    "an index": lambda x, i: x[i + 4].sum(1),
    "a negative index": lambda x, i: accy.segment_max(x[i - 7], [0, 6]),
    "an index whose result is not used": lambda x, i: (x[i * 9], x + 1)[1],
    "an index that is computed": lambda x, i: x[accy.cumsum(i)].max(),
    "an id": lambda x, i: accy.segment_sum(x, segment_ids=i + 1, num_segments=3) + 1,
    "offsets": lambda x, i: accy.segment_sum(x * 2, i),
    "an integer index": lambda x, i: x[6],
    "too many indices": lambda x, i: x[0, 0, 0],
    "a float index": lambda x, i: x[i / 2],
    "shapes": lambda x, i: x + i,
    "a reshape": lambda x, i: x.reshape(5, -1),
    "an axis": lambda x, i: x.sum(2),
    "an empty maximum": lambda x, i: x[:0].max(),
    "a dtype": lambda x, i: x[i] & 1,
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_raises_what_it_raises_undecorated(device, name):
    with pytest.raises((IndexError, TypeError, ValueError)) as undecorated:
        MISTAKES[name](X, IDS)
    kind = TypeError if isinstance(undecorated.value, TypeError) else type(undecorated.value)
    with pytest.raises(kind):
        accy.fuse(MISTAKES[name])(*resident([X, IDS], device), device=device)


@pytest.mark.parametrize("name", graphs.PROGRAMS)
def test_a_wild_index_reads_nothing_out_of_bounds(vulkan, strayed, name):
    program = graphs.PROGRAMS[name]
    arguments = program.arguments(graph := graphs.Graph(nodes=50, edges=700, features=16))
    graph.source[::7] = np.resize([2**31 - 1, -(2**31), 50, -51], 100)
    with pytest.raises(IndexError, match=r"indices\[0\] is 2147483647"):
        accy.fuse(program.function)(*resident(arguments, vulkan), device=vulkan)
    assert not strayed()


def test_out(device):
    fused = accy.fuse(lambda x, i: (x[i] + x, x.sum(0)))
    x, i, total = resident([X.copy(), IDS, np.zeros(4, "float64")], device)
    first, second = fused(x, i, out=(x, total))
    assert first is x
    assert second is total
    assert_same((x, total), (X[IDS] + X, X.sum(0, "float64")))
    with pytest.raises(IndexError):
        fused(x, accy.asarray(IDS + 4, device), out=(x, total))
    assert_same(x, X[IDS] + X)
    with pytest.raises(ValueError, match="returns 2 arrays, and out has 1"):
        fused(x, i, out=x)


def test_more_arrays_than_a_kernel_has_buffers(gpu):
    def function(*arrays):
        return accy.segment_sum(sum(arrays), [0, 2, 6])

    arrays = [X + k for k in range(gpu.limits.buffers + 3)]
    assert_same(accy.fuse(function)(*arrays, device=gpu), function(*arrays))
    assert "limit" in passes_of(function, *arrays, device=gpu)[0].reason


OPERATORS = ["add", "multiply", "minimum", "maximum", "fmin", "fmax", "logaddexp"]
OPERATORS += [f"{kind}_{name}" for kind in ("bitwise", "logical") for name in ("and", "or", "xor")]


@pytest.mark.parametrize("name", OPERATORS)
def test_a_ufunc_is_an_operator(device, name):
    ufunc, x = getattr(np, name), np.float32([3, 0, np.nan if "fm" in name else 2, 5, 1, -2])
    x = x.astype("int32") if "bitwise" in name else x
    dtype = bool if "logical" in name else x.dtype
    for result, expected in [
        (accy.scan(ufunc, x, device=device), ufunc.accumulate(x, dtype=dtype)),
        (
            accy.segment_reduce(ufunc, x, [0, 2, 6], device=device),
            ufunc.reduceat(x, [0, 2], 0, dtype),
        ),
    ]:
        np.testing.assert_allclose(result, expected, rtol=1e-6, strict=True)


def test_an_operator_of_sixteen_fields_that_broadcast(device):
    def combine(a, b):
        return tuple(
            p + q if k % 2 else np.maximum(p, q) for k, (p, q) in enumerate(zip(a, b, strict=True))
        )

    operator = accy.Operator(combine, (-np.inf, 0) * 8)
    fields = (X, X[0], X[:, :1], X + 1) * 4
    ufuncs = [np.maximum, np.add] * 8
    expected = [
        u.accumulate(np.broadcast_to(f, X.shape)) for u, f in zip(ufuncs, fields, strict=True)
    ]
    assert_same(accy.scan(operator, fields, 0, device=device), tuple(expected))


@pytest.mark.parametrize(("dtype", "large"), [("float16", 300), ("float32", 1e18)])
def test_a_standard_deviation_whose_variance_is_large(device, dtype, large):
    x = np.array([large, -large], dtype)
    np.testing.assert_allclose(accy.segment_std(x, [0, 2], device=device), x[:1], 1e-6, strict=True)


AS_IN_NUMPY = {
    "a tuple of index arrays": (lambda x, i: x[i], np.nonzero(np.eye(3))),
    "arrays of two dtypes": (
        lambda x, p: x * p[0] + p[1].sum(),
        [np.int8([1, 2, 3]), np.ones(4, "f4")],
    ),
    "arrays in a dict in a list": (lambda x, p: x + p[0]["a"], [{"a": np.arange(3)}]),
    "clip between a number and an array": (lambda x, y: np.clip(x, 0.5, y), np.float32([2, 3, 4])),
    "a list times a count": (lambda x, y: np.array([7] * (x > y).sum()), 5),
    "a key": (lambda x, d: x * d[x[0, 1]], {1: 5}),
    "astype's options": (lambda x, order: x.astype("f4", order, "same_kind"), "C"),
    "the greatest complex number": (lambda x, z: z.max() * np.ones(()), np.array([1j, 2, 2 + 1j])),
    "a view of an argument": (lambda x, _: np.asarray(x), None),
}


@pytest.mark.parametrize("name", AS_IN_NUMPY)
def test_python_around_the_arrays(name):
    (function, other), x = AS_IN_NUMPY[name], np.arange(9, dtype="int16").reshape(3, 3)
    result = accy.fuse(function)(x, other)
    np.testing.assert_array_equal(result, function(x, other), strict=True)
    assert not np.shares_memory(result, x)


def test_a_computed_scalar_goes_to_out():
    out = np.zeros(())
    assert accy.fuse(np.linalg.norm)(np.array([3.0, 4.0]), out=out) is out
    assert out == 5


def test_a_change_to_a_container_of_arguments_would_be_lost():
    with pytest.raises(TypeError, match="return a new one"):
        accy.fuse(lambda table: table.update(y=table["x"] * 2))({"x": np.ones(2)})


WITH_A_LAZY_SIZE = {
    "slice": lambda x, i: (x * 2)[: i.max()] + 1,
    "segments": lambda x, i: accy.segment_sum(x, segment_ids=i // 2, num_segments=i.max()) * 3,
    "fill": lambda x, i: accy.segment_max(x, [0, 0, 6], fill=x.min()) - [[1], [2]],
    "repeat": lambda x, i: np.repeat(x * 2, [i.max(), 1, 1, 0], 1) - 5,
    "list": lambda x, i: np.where(x > 0, 7, [x.min(), x.max(), 1, 2]) * 3,
}


@pytest.mark.parametrize("name", WITH_A_LAZY_SIZE)
def test_a_step_that_needs_a_value_keeps_the_numbers_and_arrays_that_it_has_taken(name):
    function = WITH_A_LAZY_SIZE[name]
    for _ in range(2):
        assert_same(accy.fuse(function)(X, IDS), function(X, IDS))
