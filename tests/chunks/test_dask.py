import math
import os
import signal
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster, wait

import accy
from accy.cli.examples import AFFINE
from tests.chunks.cases import BY_IDS, OFFSETS, ROWS, WIDE, X, assert_right, call, cases
from tests.support import sample
from tests.weights import WALKS, assert_never_falls, weights


def chunked(value, shift=0):
    """Uneven chunks, some of them empty."""
    if type(value) is tuple:
        return tuple(chunked(each, k) for k, each in enumerate(value))
    if not isinstance(value, np.ndarray):
        return value
    cuts = (
        [0, 0, 3 + shift, 100, 100, 101, 403, n, n] if n > 403 else [0, 1, n] for n in value.shape
    )
    return da.from_array(value, [tuple(np.diff(each).tolist()) for each in cuts])


def lazily(name, given, lazy_offsets=False, **options):
    arrays = {k: v if k == "offsets" and not lazy_offsets else chunked(v) for k, v in given.items()}
    return call(accy.dask, name, arrays, **options)


def computed(result):
    (values,) = dask.compute(result)
    for lazy, each in zip(*(v if type(v) is tuple else [v] for v in (result, values)), strict=True):
        assert lazy.dtype == each.dtype
        assert math.isnan(lazy.size) or lazy.shape == each.shape
    return values


@pytest.mark.parametrize(("name", "given"), cases())
def test_every_operation(cpu, name, given):
    for lazy_offsets in {False, "offsets" in given}:
        result = lazily(name, given, lazy_offsets)
        assert_right(computed(result), name, given)


def test_each_chunk_has_the_size_that_is_declared():
    result = accy.dask.segment_sum(chunked(X), OFFSETS)
    assert tuple(len(each.compute()) for each in result.blocks) == result.chunks[0]


def test_nothing_is_computed_until_asked():
    def fail(block):
        raise AssertionError

    x, ids = (chunked(a).map_blocks(fail, meta=a[:0]) for a in (X, BY_IDS["segment_ids"]))
    results = [
        accy.dask.cumsum(ids, monotone=True, initial=ids[0], device="cuda:7"),
        accy.dask.segment_sum(x, ids, weights=x),
        accy.dask.segment_max(x, segment_ids=ids, num_segments=3, indices=ids),
        accy.dask.bincount(ids, x),
    ]
    assert all(isinstance(each, da.Array) for each in results)


def test_options_tell_graphs_apart():
    x, own = chunked(X), [accy.Operator(each, 0) for each in (np.add, np.maximum)]
    results = [
        *(accy.dask.cumsum(x, initial=each) for each in (None, 0, 1, x[0], x[1])),
        *(accy.dask.scan(each, x) for each in own),
        *(accy.dask.segment_max(x, [0, k, ROWS], fill=f) for k in (1, 2) for f in (0, 1e-9)),
        *(accy.dask.segment_var(x, OFFSETS, ddof=each) for each in (0, 1)),
    ]
    assert len({each.name for each in results}) == len(results)
    assert accy.dask.cumsum(x).name == results[0].name


def test_initial_and_broadcasting():
    x, start = chunked(WIDE), chunked(WIDE[:, 0])
    expected = WIDE.cumsum(1, float) + WIDE[:, :1]
    np.testing.assert_allclose(computed(accy.dask.cumsum(x, 1, initial=start)), expected, atol=1e-5)
    ones = da.ones(5, dtype=int, chunks=2)
    assert computed(accy.dask.cumsum(ones, initial=ones.sum())).tolist() == [6, 7, 8, 9, 10]
    result = accy.dask.linear_scan([1, -1], da.ones((4, 2), dtype=int, chunks=1), 0, initial=3)
    assert computed(result).T.tolist() == [[4, 5, 6, 7], [-2, 3, -2, 3]]


def test_monotone():
    weights = np.maximum(X, 0)
    steps = np.diff(computed(accy.dask.cumsum(chunked(weights), monotone=True)))
    assert (steps[weights[1:] == 0] == 0).all()
    np.testing.assert_allclose(steps, weights[1:], atol=1e-4)
    with pytest.raises(ValueError, match="negative weight"):
        accy.dask.cumsum(da.from_array([1, 2, -1], 2), monotone=True).compute()


def test_chunks_run_where_they_are_or_on_the_workers_device(gpu):
    x = chunked(X).map_blocks(accy.asarray, str(gpu), meta=X[:0])
    for result, name, given in [
        (accy.dask.cumsum(x), "cumsum", {}),
        (accy.dask.segment_sum(x, OFFSETS), "segment_sum", {"offsets": OFFSETS}),
    ]:
        blocks = dask.compute(*result.to_delayed())
        assert {type(each) for each in blocks} == {type(accy.asarray(X, gpu))}
        assert_right(np.concatenate([*map(accy.to_numpy, blocks)]), name, {"x": X, **given})
    result = computed(accy.dask.cumsum(chunked(X), device=gpu))
    assert_right(result, "cumsum", {"x": X})


def test_vulkan_chunks_are_computed_and_have_their_true_size(vulkan):
    x = chunked(X).map_blocks(accy.asarray, "vulkan")
    assert_right(np.asarray(accy.dask.cumsum(x).compute()), "cumsum", {"x": X})
    assert 4000 <= sizeof(accy.zeros(1000, "float32", device=vulkan)) < 4200


def test_no_silent_fallback():
    with pytest.raises(accy.DeviceUnavailable, match=r"accy\.dask\.cumsum: .*cuda"):
        accy.dask.cumsum(chunked(X), device="cuda:99").compute()


def depth_of(array):
    graph, depths = dict(array.__dask_graph__()), {}

    def depth(key):
        if key not in depths:
            depths[key] = 1 + max(map(depth, dask.core.get_dependencies(graph, key)), default=0)
        return depths[key]

    return max(map(depth, dask.core.flatten(array.__dask_keys__())))


@pytest.mark.parametrize("power", [4, 10])
def test_depth_grows_with_the_logarithm_of_the_chunks(power):
    assert depth_of(accy.dask.cumsum(da.ones(2**power, chunks=1))) <= 2 * power + 3


def test_the_plain_function_still_loads_a_dask_array():
    assert type(accy.cumsum(chunked(X))) is np.ndarray


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: accy.dask.cumsum(x, 1), np.exceptions.AxisError, "out of bounds"),
        (lambda x: accy.dask.cumsum(x, device="gpu"), ValueError, "cumsum: unknown device"),
        (lambda x: accy.dask.cumsum(x, initial=x), ValueError, "cumsum: initial has shape"),
        (lambda x: accy.dask.scan(AFFINE, (x, x[:2])), ValueError, "scan: the arrays do not"),
        (lambda x: accy.dask.segment_sum(x, [0, 5]), ValueError, r"segment_sum: offsets\[1\] is 5"),
        (lambda x: accy.dask.segment_sum(x, [0, 5, 2], mode="clip"), ValueError, "decrease"),
        (lambda x: accy.dask.segment_sum(x, OFFSETS, weights=x[:1]), ValueError, "weights must"),
        (lambda x: accy.dask.segment_sum(x, segment_ids=[0]), TypeError, "pass num_segments="),
        (lambda x: accy.dask.segment_sum(x, segment_ids=[0], num_segments=1), ValueError, "an id"),
        (lambda x: accy.dask.bincount(x), TypeError, "bincount: x must be integers"),
    ],
)
def test_bad_arguments_are_refused_at_once(function, error, message):
    with pytest.raises(error, match=message):
        function(chunked(X))


def test_a_stray_id_says_which_chunk_it_is_in():
    ids = da.from_array([0, 0, 0, 5], chunks=2)
    result = accy.dask.segment_sum(da.ones(4, chunks=2), segment_ids=ids, num_segments=2)
    with pytest.raises(ValueError, match=r"(?s)segment_ids\[1\] is 5.*from row 2"):
        result.compute()


def die_once(block, marker, block_id=None):
    if block_id == (9,) and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.01)
    return block


@pytest.mark.full
def test_a_cluster_that_loses_a_worker_gives_the_same_bits(tmp_path):
    values = sample(16 * 20_000, "float64")
    x = da.from_array(values, 20_000)
    ids, doubling = (abs(x) * 50).astype(int), accy.Operator(lambda a, b: a + b + a * b / 1e9, 0)

    def results(x):
        by_ids = accy.dask.segment_sum(x, segment_ids=ids, num_segments=60)
        moving = accy.dask.rolling("sum", x, 3, [0, 7, x.size])
        return accy.dask.cumsum(x), accy.dask.scan(doubling, x), by_ids, moving

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    staying = {"work-stealing": False, "bandwidth": 1000}
    with (
        # Or the scheduler would move such small chunks to whichever worker is less busy.
        dask.config.set({f"distributed.scheduler.{k}": v for k, v in staying.items()}),
        LocalCluster(**options, host="127.0.0.1", local_directory=tmp_path) as cluster,
        Client(cluster) as client,
    ):
        held = client.persist(da.random.default_rng(0).random(2**21, chunks=2**17))
        wait(held)
        wait(client.persist(accy.dask.cumsum(held)))
        moved = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        assert 0 < sum(moved.values()) < held.blocks[0].nbytes / 10

        expected = client.compute([*results(x)], sync=True)
        dying = x.map_blocks(die_once, str(tmp_path / "died"), meta=values[:0])
        survived = client.compute([*results(dying)], sync=True)
    assert (tmp_path / "died").exists()
    assert [each.tobytes() for each in survived] == [each.tobytes() for each in expected]
    np.testing.assert_allclose(survived[0], values.cumsum(), atol=1e-9)


@pytest.mark.parametrize("walk", WALKS, ids=str)
def test_a_sum_of_weights_never_falls(walk):
    host, offsets = weights(3000, "float64"), [0, 7, 7, 1500, 1530, 3000]
    x = da.from_array(host, ((0, 3, *[37] * 40, 0, *[37] * 41),))
    assert_never_falls(accy.dask.cumsum(x, **walk).compute(), host, **walk)
    sums = accy.dask.segment_cumsum(x, offsets, **walk).compute()
    assert_never_falls(sums, host, 0, offsets, **walk)


def test_a_row_whose_index_is_out_of_range_is_dropped():
    indices = da.from_array(np.resize([1, -1, 3, 2], 200), 30)
    given = {"segment_ids": da.zeros_like(indices), "num_segments": 1, "indices": indices}
    means = accy.dask.segment_mean(np.float64([1, 10, 100]), **given, mode="drop")
    assert means.compute().tolist() == [55]


def test_other_libraries_arrays_are_read_exactly():
    large = [2**63 + 1, np.int64(1)]
    assert accy.dask.cummax(large).compute().tolist() == [2**63 + 1] * 2
    with pytest.raises(TypeError, match="null"):
        accy.dask.cumsum(pa.array([1, None]))
