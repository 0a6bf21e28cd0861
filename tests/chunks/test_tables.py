"""Masks, nulls, times, `Segments`, shifts and windows, both streamed and on Dask."""

from dataclasses import replace

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback

import accy
import accy.dask
from accy.cli.examples import AFFINE
from accy.program import building
from accy.program.chunks.loads import is_a_slice
from accy.runtime.reference import H100
from tests.contract.tables import assert_close, table

ROWS = 150
CHUNKS = 0, 3, 47, 0, 1, 60, 39, 0
FORMS = ["offsets", "segments"]


def chunked(value, chunks=CHUNKS):
    if isinstance(value, tuple):
        return tuple(map(chunked, value))
    if not isinstance(value, np.ndarray) or len(value) != ROWS:
        return value
    return da.from_array(value, (chunks, *[2] * (value.ndim - 1)))


@pytest.fixture(params=["streamed", "dask"])
def run(request):
    """Calls a function in chunks."""

    def streamed(name, *args, **options):
        return getattr(accy, name)(*args, **options)

    def on_dask(name, *args, **options):
        named = {key: chunked(each, 64) for key, each in options.items()}
        return dask.compute(getattr(accy.dask, name)(*map(chunked, args), **named))[0]

    if request.param == "dask":
        return on_dask
    request.getfixturevalue("cramped")
    return streamed


def by_segments(t, function, empty):
    """`function` takes a segment's rows, and its number."""
    y = np.full(t.x.shape, empty)
    for segment in range(t.segments):
        if (rows := np.flatnonzero(t.ids == segment)).size:
            y[rows] = function(rows, segment)
    return y


REDUCTIONS = {
    "sum": (lambda x, _: x.sum(), 0.0, "float64"),
    "mean": (lambda x, _: x.mean(), np.nan, "float64"),
    "std": (lambda x, _: x.std(), np.nan, "float64"),
    "count": (lambda x, _: x.size, 0, "int64"),
    "first": (lambda x, _: x[0], np.nan, "float64"),
    "last": (lambda x, _: x[-1], np.nan, "float64"),
    "argmax": (lambda x, rows: rows[x.argmax()], -1, "int64"),
}


@pytest.mark.parametrize("form", [*FORMS, "ids"])
def test_reductions_skip(run, form):
    t = table(form, "float64", (ROWS, 3))
    given, is_kept = t.groups(form, "cpu"), t.mask & ~np.isnan(t.x)
    for name, (reduce, empty, dtype) in REDUCTIONS.items():
        result = run(f"segment_{name}", t.x, **given, where=t.mask, skipna=True)
        assert_close(result, t.reduced(reduce, empty, is_kept), dtype)


@pytest.mark.parametrize("name", ["mean", "std", "count", "last"])
def test_fill(run, name):
    t, (reduce, _, dtype) = table("offsets", "float64", (ROWS,)), REDUCTIONS[name]
    result = run(f"segment_{name}", t.x, **t.groups("offsets", "cpu"), fill=-7)
    assert_close(result, t.reduced(reduce, -7), dtype)


def test_a_complex_fill_where_an_axis_of_two_is_cut():
    x = da.ones((4, 2), dtype=complex, chunks=1)
    result = accy.dask.segment_mean(x, segment_ids=[0] * 4, num_segments=2, fill=2 + 3j)
    assert result.compute().tolist() == [[1, 1], [2 + 3j, 2 + 3j]]


def test_scans_skip(run):
    t = table("ids", "float64", (ROWS, 3))
    kept = np.where(t.mask & ~np.isnan(t.x), t.x, 0)
    assert_close(run("cumsum", t.x, 0, where=t.mask, skipna=True), kept.cumsum(0), "float64")
    assert_close(run("cumsum", t.x, where=t.mask, skipna=True), kept.cumsum(), "float64")


def test_a_mask_in_memory_is_cut_as_x_is():
    x, mask = chunked(np.ones(ROWS)), np.arange(ROWS) % 3 == 0
    result = accy.dask.cumsum(x, where=mask)
    assert result.chunks == x.chunks
    assert_close(result.compute(), mask.cumsum(), "float64")


def test_only_the_weights_that_are_kept_must_not_be_negative(run):
    x = table("ids", "int64", (ROWS,)).x
    assert_close(run("cumsum", x, where=x > 0, monotone=True), x.clip(0).cumsum(), "int64")
    with pytest.raises(ValueError, match="negative weight"):
        run("cumsum", x, where=x > -5, monotone=True)


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[ms]"])
def test_times(run, dtype):
    t, nat = table("segments", dtype, (ROWS,)), np.array("NaT", dtype)
    given = t.groups("segments", "cpu")
    latest = t.reduced(lambda x, _: x.max(), nat, ~np.isnat(t.x))
    assert_close(run("segment_max", t.x, **given, skipna=True), latest, dtype)
    assert_close(run("segment_first", t.x, **given), t.reduced(lambda x, _: x[0], nat), dtype)
    assert_close(run("rolling", "min", t.x, 3, **given), t.windowed(np.min, nat, 3), dtype)


def test_masked_arrays(run):
    t = table("ids", "int32", (ROWS,))
    x, given = np.ma.array(t.x, mask=~t.mask), t.groups("ids", "cpu")
    means = t.reduced(lambda x, _: x.mean(), np.nan, t.mask)
    assert_close(run("segment_mean", x, **given, skipna=True), means, "float64")
    weighted = run("segment_mean", np.ones(ROWS), **given, weights=x, skipna=True)
    assert_close(weighted, means, "float64")
    assert_close(run("linear_scan", 1, x, skipna=True), x.filled(0).cumsum(), "int32")
    for name in ("segment_sum", "segment_count"):
        with pytest.raises(TypeError, match=r"masked array.*skipna=True"):
            run(name, x, **given)


def test_strings_are_counted_only_when_asked():
    names = da.from_array(np.array(["a", None, "b", None, "c"], object), 2)
    with Callback(start=lambda _: pytest.fail("it was computed")):
        counts = accy.dask.segment_count(names, [0, 2, 5], skipna=True)
    assert counts.compute().tolist() == [1, 2]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_scans_start_afresh_in_each_segment(run, form, reverse):
    t, step = table(form, "int64", (ROWS, 3)), -1 if reverse else 1
    given, initial = {**t.groups(form, "cpu"), "reverse": reverse}, t.x[: t.segments]

    def sums(rows, _):
        return t.x[rows[::step]].cumsum(0)[::step]

    def states(rows, segment):
        state = initial[segment]
        return [state := term - state for term in t.x[rows[::step]]][::step]

    assert_close(run("segment_cumsum", t.x, **given), by_segments(t, sums, 0), "int64")
    before = by_segments(t, lambda rows, k: initial[k] + sums(rows, k) - t.x[rows], 0)
    result = run("segment_scan", np.add, t.x, **given, initial=initial, exclusive=True)
    assert_close(result, before, "int64")
    result = run("linear_scan", -1, t.x, 0, **given, initial=initial)
    assert_close(result, by_segments(t, states, 0), "int64")


@pytest.mark.parametrize("periods", [1, -2, 55, ROWS + 1])
@pytest.mark.parametrize("form", FORMS)
def test_shift(run, form, periods):
    t = table(form, "int32", (ROWS, 3) if periods < 0 else (ROWS,))

    def shifted(rows, _):
        sources = range(-periods, len(rows) - periods)
        return [t.x[rows[k]] if 0 <= k < len(rows) else np.full_like(t.x[0], 99) for k in sources]

    result = run("segment_shift", t.x, **t.groups(form, "cpu"), periods=periods, fill=99)
    assert_close(result, by_segments(t, shifted, 99), "int32")


@pytest.mark.parametrize("start", [-1, 1])
def test_a_gather_that_leaves_its_array_is_no_slice(start):
    x = building.input_at(0, (5,), building.INT64, True)
    assert not is_a_slice(building.take(x, building.iota((5,), start), 0, "in range"))


@pytest.mark.parametrize(("name", "window"), [("sum", 1), ("max", 4), ("std", 7), ("mean", 66)])
@pytest.mark.parametrize("form", FORMS)
def test_rolling(run, form, name, window):
    t = table(form, "float64", (ROWS, 3) if window == 4 else (ROWS,))
    empty = {"sum": 0.0, "max": -np.inf}.get(name, np.nan)
    expected = t.windowed(getattr(np, name), empty, window, t.mask & ~np.isnan(t.x))
    result = run("rolling", name, t.x, window, **t.groups(form, "cpu"), where=t.mask, skipna=True)
    assert_close(result, expected, "float64")


def test_rolling_under_an_operator_that_does_not_commute(run):
    x = tuple(np.random.default_rng(0).choice([-1, 1], (2, ROWS)))
    windows = (tuple(each[max(row - 4, 0) : row + 1] for each in x) for row in range(ROWS))
    expected = [[each[-1] for each in accy.scan(AFFINE, window)] for window in windows]
    np.testing.assert_array_equal(np.transpose(run("rolling", AFFINE, x, 5)), expected)


@pytest.mark.parametrize("form", [*FORMS, "ids"])
def test_softmax(run, form):
    t = table(form, "int32", (ROWS,))
    expected = by_segments(t, lambda rows, _: np.exp(t.x[rows]) / np.exp(t.x[rows]).sum(), 0.0)
    assert_close(run("segment_softmax", t.x, **t.groups(form, "cpu")), expected, "float64")


def test_segments_that_overlap_are_refused(run):
    with pytest.raises(ValueError, match="overlap"):
        run("segment_shift", np.ones(ROWS), accy.segments([0, 90, 20, ROWS], mode="clip"))


def test_no_rows(run):
    for offsets in ([0], [0, 0, 0]):
        assert run("segment_shift", np.ones((0, 2)), offsets).shape == (0, 2)
        assert run("rolling", "sum", np.ones(0), 2, offsets).shape == (0,)
        assert run("linear_scan", 2, np.ones(0), offsets=offsets, initial=1).shape == (0,)


def test_repeat_streams(cramped):
    counts = np.random.default_rng(0).integers(0, 4, ROWS)
    assert_close(accy.repeat(np.arange(ROWS), counts), np.arange(ROWS).repeat(counts), "int64")


def test_offsets_in_a_dask_array():
    x, offsets = da.arange(1.0, 7.0, chunks=2), da.from_array([0, 3, 3, 6], 3)
    assert accy.dask.segment_shift(x, offsets, fill=0).compute().tolist() == [0, 1, 2, 0, 4, 5]
    assert accy.dask.rolling("sum", x, 2, offsets).compute().tolist() == [1, 3, 5, 4, 9, 11]
    states = accy.dask.linear_scan(1, x, offsets=offsets, initial=[10, 20, 30])
    assert states.compute().tolist() == [11, 13, 16, 34, 39, 45]
    with pytest.raises(ValueError, match=r"offsets\[3\] is 7"):
        accy.dask.segment_shift(x, offsets + offsets // 6).compute()


def test_the_segments_of_pytorch():
    torch = pytest.importorskip("torch")
    groups = accy.torch.segments(segment_ids=torch.tensor([1, 0, 1, 0, 1]))
    x = da.arange(1, 6, chunks=2)
    assert accy.dask.segment_sum(x, groups).compute().tolist() == [6, 9]
    assert accy.dask.segment_cumsum(x, groups).compute().tolist() == [1, 2, 4, 6, 9]


def test_resident_segments_and_chunks(vulkan):
    groups = accy.segments(segment_ids=accy.asarray(np.int32([1, 0, 1, 0, 1]), vulkan))
    x = da.arange(1, 6, chunks=2, dtype="int32")
    assert accy.dask.segment_cumsum(x, groups).compute().tolist() == [1, 2, 4, 6, 9]
    shifted = accy.dask.segment_shift(x.map_blocks(accy.asarray, "vulkan", meta=x._meta), groups)
    assert shifted.map_blocks(accy.to_numpy, meta=x._meta).compute().tolist() == [0, 0, 1, 2, 3]


LARGE = 2**12
EDGES = [0, 5, LARGE // 2, LARGE]
COMPOSITIONS = {
    "count": lambda m, x, **on: m.segment_count(x, EDGES, where=np.ones(1, bool), **on),
    "last": lambda m, x, **on: m.segment_last(x, EDGES, **on),
    "shift": lambda m, x, **on: m.segment_shift(x, EDGES, 3, **on),
    "rolling": lambda m, x, **on: m.rolling("max", x, 2, EDGES, **on),
    "linear_scan": lambda m, x, **on: m.linear_scan(-1, x, 0, offsets=EDGES, initial=x[:3], **on),
    "softmax": lambda m, x, **on: m.segment_softmax(x, EDGES, **on),
}


@pytest.mark.parametrize("name", COMPOSITIONS)
def test_no_task_holds_more_than_a_chunk(name):
    result, sizes = COMPOSITIONS[name](accy.dask, da.ones((LARGE, 1), chunks=LARGE // 16)), []
    with Callback(posttask=lambda _, value, *__: sizes.append(getattr(value, "size", 0))):
        dask.get(dict(result.dask), result.__dask_keys__())
    assert max(sizes) <= LARGE // 16
    assert len(sizes) > 16  # A count stores no rows, so only this shows that it is cut up.


@pytest.mark.parametrize("name", ["shift", "rolling", "linear_scan"])
def test_past_the_limits_of_a_gpu(vulkan, name):
    """The limit on a binding is one that the planner enforces."""
    small = replace(vulkan, limits=replace(vulkan.limits, buffer_bytes=LARGE), exports=True)
    x = np.random.default_rng(0).integers(-9, 9, (LARGE, 1), "int32")
    expected = COMPOSITIONS[name](accy, x)
    assert_close(COMPOSITIONS[name](accy, x, device=small), expected, "int32")


def test_a_window_is_explained_for_a_device_that_is_not_here():
    absent = replace(H100, index=99, memory_bytes=2**16, exports=True)
    assert accy.explain(accy.rolling, "sum", np.ones(2**13), 4, device=absent).chunks > 4
    assert (
        accy.explain(accy.segment_shift, np.ones(LARGE * 2), [0, LARGE * 2], device=absent).chunks
        > 4
    )
