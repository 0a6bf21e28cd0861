"""The reductions that take lines, bands of features and tables of ids, at their edges."""

import numpy as np
import pytest

import accy
from benchmarks.programs import PROGRAMS, Graph, edge_dot
from tests.cuda.costs import costs_of
from tests.gpus import AFFINE
from tests.support import offsets_of, sample

TEAMS = accy.Schedule("teams", 256, 16)
BANDS = accy.Schedule("merge_bands", 256, 32)


@pytest.fixture(params=["vulkan", "emulator", "cuda"])
def gpu(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["emulator", "cuda"])
def on_cuda(request):
    return request.getfixturevalue(request.param)


def integers(shape):
    """Their sums are exact in any order, so one that is missed or repeated shows."""
    return np.random.default_rng(0).integers(-99, 99, shape).astype("float32")


@pytest.mark.parametrize("shape", [(777, 3), (301, 48), (5, 1027), (3, 2052), (1, 70_001)], ids=str)
def test_teams_reduce_each_line(gpu, shape):
    x = integers(shape)
    means = accy.fuse(lambda x: x.mean(-1))(x, device=gpu, schedule=TEAMS)
    np.testing.assert_allclose(means, x.mean(-1, float), 2e-7)


def test_teams_reduce_gathered_lines(gpu):
    z, (source, target) = integers((50, 3, 16)), np.random.default_rng(0).integers(50, size=(2, 99))
    result = accy.fuse(edge_dot)(z, source, target, device=gpu, schedule=TEAMS)
    np.testing.assert_array_equal(result, edge_dot(z, source, target))


def test_a_dot_product_for_each_edge_waits_once_and_stores_nothing_between(emulator, monkeypatch):
    graph = Graph(2**6, 2**10)
    arguments = PROGRAMS["a dot product for each edge"].arguments(graph)
    counts, _ = costs_of(edge_dot, arguments, monkeypatch)
    assert counts["waits"] == 1
    checked = graph.source.nbytes + graph.target.nbytes
    assert 0 <= counts["moved"] - counts["least"] - checked < 100  # The rest is the verdict.


# With 64 columns, a tile has 512 rows and ends, of which a team takes 32.
LENGTHS = [0, 0, 1, 31, 32, 33, 0, 1500, *[1] * 600, *[0] * 1100, 511, 512, 2, 700, 0]


@pytest.mark.parametrize("width", [17, 64, 260])
def test_bands_reduce_each_segment(gpu, width):
    offsets = offsets_of(LENGTHS) + 7  # Some rows at each end are in no segment.
    x = integers((offsets[-1] + 600, width))
    result = accy.segment_mean(x, offsets, fill=-1, mode="clip", device=gpu, schedule=BANDS)
    means = [each.mean(0, float) if len(each) else [-1] * width for each in np.split(x, offsets)]
    np.testing.assert_allclose(result, means[1:-1], 2e-7)


def test_bands_take_a_wide_accumulator(gpu):
    offsets = offsets_of([3, 700, 40])
    x = sample((offsets[-1], 20), "float64")
    schedules = accy.schedules(accy.segment_var, x, offsets, device=gpu)
    bands = next(each for each in schedules if each.algorithm == "merge_bands")
    result = accy.segment_var(x, offsets, device=gpu, schedule=bands)
    np.testing.assert_allclose(result, [each.var(0) for each in np.split(x, offsets[1:-1])], 1e-12)


def test_a_scan_of_many_columns_takes_a_wide_accumulator(on_cuda):
    """Its tile has only a few rows, as do those that scan the carries of such bands."""
    adding = accy.Operator(lambda a, b: tuple(map(np.add, a, b)), identity=(0,) * 6)
    x = integers((6, 300, 20)).astype("float64")
    np.testing.assert_array_equal(accy.scan(adding, tuple(x), 0, device=on_cuda), x.cumsum(1))


def test_bands_keep_the_order_of_the_rows(gpu):
    offsets = offsets_of(LENGTHS)
    b = integers((offsets[-1], 20))
    a = np.where(b[::-1] < 0, np.float32(-1), np.float32(1))
    _, result = accy.segment_reduce(AFFINE, (a, b), offsets, device=gpu, schedule=BANDS)
    expected = np.zeros_like(result)
    for segment, own_a, own_b in zip(np.repeat(range(len(LENGTHS)), LENGTHS), a, b, strict=True):
        expected[segment] = own_a * expected[segment] + own_b
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(("shape", "axis"), [((301, 48), 1), ((1, 70_001), 1), ((1500, 64), 0)])
def test_alignment_does_not_change_the_bits(on_cuda, shape, axis):
    x = sample(np.prod(shape) + 1, "float32")
    views = accy.asarray(x[1:], on_cuda), accy.asarray(x, on_cuda)[1:]
    first, second = (accy.to_numpy(accy.sum(each.reshape(shape), axis)) for each in views)
    assert first.tobytes() == second.tobytes()


@pytest.mark.parametrize(("segments", "spread"), [(1, 1), (1000, 3), (1000, 1000)])
def test_tables_reduce_by_few_ids(on_cuda, segments, spread):
    x, ids = integers(20_001), np.random.default_rng(0).integers(-1, spread + 1, 20_001)
    by = {"segment_ids": ids, "num_segments": segments, "mode": "drop", "device": on_cuda}
    plan = accy.explain(accy.segment_mean, x, **by)
    assert [stage.kernel.entry for stage in plan.stages] == ["fill_tables", "reduce_pieces"]
    means = [x[ids == s].mean(dtype=float) if s in ids else -1 for s in range(segments)]
    np.testing.assert_allclose(accy.segment_mean(x, fill=-1, **by), means, 2e-7)


def test_tables_give_the_same_bits_in_every_run_and_refuse_a_stray_id(on_cuda):
    x, ids = sample(20_001, "float32"), np.random.default_rng(0).integers(9, size=20_001)
    x, ids = accy.asarray(x, on_cuda), accy.asarray(ids, on_cuda)
    sums = [accy.segment_sum(x, segment_ids=ids, num_segments=9) for _ in range(3)]
    assert len({accy.to_numpy(each).tobytes() for each in sums}) == 1
    with pytest.raises(ValueError, match="is 8, but ids must be"):
        accy.segment_sum(x, segment_ids=ids, num_segments=8)


def test_the_schedules_of_a_resident_bincount_serve_few_counts(emulator):
    values = np.arange(20_000) % 7
    x = accy.asarray(values, emulator)
    for schedule in accy.schedules(accy.bincount, x)[:2]:
        counts = accy.to_numpy(accy.bincount(x, schedule=schedule))
        assert counts.tolist() == np.bincount(values).tolist()
