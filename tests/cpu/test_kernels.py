"""The compiled kernels, on inputs of several tiles."""

import threading
import time
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

import accy
from accy.cli.examples import AFFINE
from tests.contract.checks import assert_same
from tests.oracle import assert_reduction, assert_scan, assert_segment_scan
from tests.support import offsets_of, run_cleanly, sample

pytestmark = pytest.mark.usefixtures("default_compiler")

random = np.random.default_rng(0)
# Each way through the kernel: runs of short segments, tiny ones, empty ones, and long ones.
LENGTHS = [*random.zipf(1.8, 3000).clip(max=9000), *[1] * 700, *[2] * 700, *[5] * 600]
LENGTHS += [*[0] * 5000, 140_001, *random.integers(0, 40, 500)]
OFFSETS = offsets_of(LENGTHS)
X = sample(OFFSETS[-1], "float32")


def compiled(operation, *arguments, **options):
    """The results under each compiled schedule. Those with one size of tile have the same bits."""
    results = {}
    for schedule in accy.schedules(operation, *arguments, **options):
        if schedule.algorithm != "numpy":
            result = operation(*arguments, **options, schedule=schedule)
            assert results.setdefault(schedule.items, result).tobytes() == result.tobytes()
    assert len(results) == 2
    return results.values()


@pytest.mark.parametrize(
    ("shape", "flags"),
    [((1, -1, 1), {}), ((-1, 37, 1), {"reverse": True, "exclusive": True}), ((2, -1, 21), {})],
)
def test_scans(shape, flags):
    x = X[: 37 * 42 * 100].reshape(shape)
    for result in compiled(accy.cumsum, x, 1, **flags):
        assert_scan(result, "sum", x, 1, **flags)


def test_segment_scans():
    for result in compiled(accy.segment_cumsum, X, OFFSETS):
        assert_segment_scan(result, X, OFFSETS)


@pytest.mark.parametrize("width", [1, 3, 70])
def test_segment_reductions(width):
    offsets = OFFSETS if width < 9 else OFFSETS[:3000]
    x = sample((offsets[-1], width), "float32")
    for result in compiled(accy.segment_mean, x, offsets):
        assert_reduction(result, "mean", x, offsets)


@pytest.mark.parametrize(("width", "dtype"), [(2, "int64"), (3, "int32"), (7, "int8")])
@pytest.mark.parametrize("command", ["", "g++"])
def test_running_totals_of_a_few_integer_columns(width, dtype, command, monkeypatch):
    """GCC 12.2 vectorises these loops wrongly, if the integers are added as unsigned ones."""
    monkeypatch.setenv("CXX", command)
    x, offsets = random.integers(-4, 5, (30_000, width), dtype) * 2 + 1, [0, 100, 30_000]
    for operation, ufunc in [(accy.segment_sum, np.add), (accy.segment_prod, np.multiply)]:
        for result in compiled(operation, x, offsets):
            assert_same(result, ufunc.reduceat(x, offsets[:-1], dtype="int64"))


@pytest.mark.parametrize("features", [(8, 8), (3, 35), (40, 60)])
def test_a_weight_for_each_head_through_an_order(features):
    rows, ids = 2000, random.integers(0, 90, 2000)
    x, weights = sample((50, *features), "float32"), sample((rows, features[0]), "float32", 1)
    indices, order = random.integers(-50, 50, rows), np.argsort(ids, stable=True)
    expected = (x[indices] * weights[..., None])[order], offsets_of(np.bincount(ids))
    for result in compiled(accy.segment_sum, x, segment_ids=ids, indices=indices, weights=weights):
        assert_reduction(result, "sum", *expected)


def test_an_operator_that_does_not_commute():
    x = random.choice([-1, 1], (2, X.size)).astype("int32")
    expected = np.zeros(len(LENGTHS), "int32")
    for segment, (begin, end) in enumerate(pairwise(OFFSETS)):
        later_factors = np.append(np.cumprod(x[0, begin:end][:0:-1])[::-1], 1)
        expected[segment] = (later_factors * x[1, begin:end]).sum()
    for schedule in accy.schedules(accy.segment_reduce, AFFINE, tuple(x), OFFSETS)[:-1]:
        assert_same(accy.segment_reduce(AFFINE, tuple(x), OFFSETS, schedule=schedule)[1], expected)


@pytest.mark.parametrize("length", [3, 8, 16, 37, 2049, 70_001])
def test_sums_of_lines(length):
    x = sample((max(140_000 // length, 3), length), "float32")
    for result in compiled(accy.sum, x, 1):
        assert_reduction(result[None], "sum", x.T, [0, length])


@pytest.mark.parametrize("length", [3, 16, 37])
def test_dot_products_with_a_broadcast_factor(length):
    x, y = (sample(shape, "int32") for shape in [(900, 5, length), (900, 1, length)])
    schedule = accy.schedules(accy.vecdot, x, y)[1]
    assert "lines" in accy.explain(accy.vecdot, x, y, schedule=schedule).stages[0].target
    for result in compiled(accy.vecdot, x, y):
        assert_same(result, np.vecdot(x, y))


def test_rows_of_several_stripes():
    x, offsets = sample((1100, 2100), "int16"), [0, 3, 3, 1099, 1100]
    for result in compiled(accy.segment_max, x, offsets):
        assert_reduction(result, "max", x, offsets)


def test_a_stripe_that_is_no_whole_number_of_bands():
    x, weights = sample((200, 169, 12), "float32"), sample((200, 169, 1), "float32", 1)
    both = accy.fuse(lambda x, w, o: (accy.segment_sum(x * w, o), accy.segment_sum(x + w, o)))
    for result, rows in zip(both(x, weights, [0, 200]), (x * weights, x + weights), strict=True):
        assert_reduction(result, "sum", rows, [0, 200])


def test_ids_of_a_small_table_are_not_sorted():
    ids = random.integers(-1, 301, X.size)
    options = {"segment_ids": ids, "num_segments": 300, "mode": "drop"}
    assert all("tables" in s.target for s in accy.explain(accy.segment_mean, X, **options).stages)
    order = np.argsort(ids, stable=True)
    for result in compiled(accy.segment_mean, X, **options):
        assert_reduction(result, "mean", X[order], np.searchsorted(ids[order], np.arange(301)))
    with pytest.raises(ValueError, match=r"segment_ids\[\d+\] is -1"):
        accy.segment_mean(X, segment_ids=ids, num_segments=301)


@pytest.mark.parametrize("segments", [3, 140_000])
def test_tables_that_are_copied_or_shared_among_threads(segments):
    ids = random.integers(0, segments, X.size)
    ids[: X.size // 2].sort()
    for result in compiled(accy.segment_sum, X, segment_ids=ids, num_segments=segments):
        np.testing.assert_allclose(result, np.bincount(ids, X, segments), 1e-6)
    ids[-5] = segments
    with pytest.raises(ValueError, match=rf"segment_ids\[{X.size - 5}\] is {segments}"):
        accy.segment_sum(X, segment_ids=ids, num_segments=segments)


@pytest.mark.parametrize("operation", [accy.segment_sum, accy.segment_softmax, accy.segment_prod])
def test_prepared_segments_take_the_way_that_their_ids_do(operation):
    ids = random.integers(-1, 301, X.size)
    by_ids = {"segment_ids": ids, "num_segments": 300, "mode": "drop"}
    expected, groups = operation(X, **by_ids), accy.segments(**by_ids)
    ids[:] = 0  # They have been copied.
    assert_same(operation(X, groups), expected)
    targets = " ".join(each.target for each in accy.explain(operation, X, groups).stages)
    assert "radix" not in targets
    assert ("tables" in targets) == (operation is not accy.segment_prod)


@pytest.mark.parametrize("rows", [5000, X.size])
def test_ids_in_any_order_are_grouped(rows, request):
    request.getfixturevalue("compiled")
    ids = random.integers(0, rows // 3, rows)
    for each in (ids, np.sort(ids)):
        groups = accy.segments(segment_ids=each)
        assert_same(groups.offsets, offsets_of(np.bincount(ids)))
        assert_same(groups.order, np.argsort(each, stable=True))


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_argsort(dtype):
    clustered = (random.zipf(1.3, X.size) * random.choice([-1, 1], X.size)).astype(dtype)
    for keys in (X.view("int32").astype(dtype), clustered, sample(X.size, dtype)):
        if dtype == "float32":
            keys[::1000], keys[1::1000], keys[2::1000], keys[3::1000] = -np.nan, -0.0, 0, np.nan
        for result in compiled(accy.argsort, keys):
            assert_same(result, np.argsort(keys, stable=True))
        assert accy.sort(keys).tobytes() == np.sort(keys, stable=True).tobytes()


@pytest.mark.parametrize(
    ("length", "k"), [(8, 4), (23, 23), (33, 1), (100, 4), (1000, 40), (5000, 1500)]
)
def test_the_best_of_each_line(length, k):
    x = random.integers(-40, 40, (140_000 // length, length)).astype("float32")
    x[0], x[1], x[2], x[3, ::3] = 0, np.arange(length), -np.arange(length), np.nan
    values, indices = accy.top_k(x, k)
    assert_same(indices, np.argsort(-np.nan_to_num(x, nan=np.inf), stable=True)[:, :k])
    assert_same(values, np.take_along_axis(x, indices, 1))


@pytest.mark.parametrize("length", [5, 17])
def test_sorts_of_short_lines(length):
    x = random.integers(-3, 4, (30_000, length))
    assert_same(accy.argsort(x), np.argsort(x, stable=True))
    assert_same(accy.sort(x), np.sort(x))


@pytest.mark.parametrize(("shape", "axes"), [((3, 259, 200), (0, 2, 1)), ((-1, 2), (1, 0))])
def test_transposes(shape, axes):
    x = X[: 3 * 259 * 200].reshape(shape)
    for result in compiled(accy.transpose, x, axes):
        assert_same(result, x.transpose(axes))


def test_compress():
    mask = (X > 0) & (np.arange(X.size) % 5000 < 3000)
    for result in compiled(accy.compress, mask, X):
        assert_same(result, X[mask])


def test_every_float16_survives_and_rounds_as_in_numpy():
    halves = np.arange(2**16, dtype="uint16").view("float16")
    with np.errstate(all="ignore"):
        for wide in compiled(accy.fuse(lambda x: x.astype(np.float32)), halves):
            assert_same(wide, halves.astype("float32"))
        near = (wide.view("uint32") + np.uint32([[4095], [4096], [4097]])).view("float32")
        for result in compiled(accy.fuse(lambda x: x.astype(np.float16)), near):
            assert_same(result, near.astype("float16"))


def test_float32_sums_neither_overflow_on_the_way_nor_lose_subnormals():
    x = np.zeros(X.size, "float32")
    x[[5, 70_000, 70_001, 140_000]] = 3e38, 3e38, -3e38, -3e38
    assert accy.cumsum(x)[-1] == accy.segment_mean(x[:, None], [0, x.size])[0] == 0
    assert accy.cumsum(np.full(2**17, 2.0**-149, "float32"))[-1] == 2.0**-132


@pytest.mark.parametrize("width", [1, 16])
def test_a_part_that_overflows_changes_no_other_sum(width):
    x, offsets = sample((2**17, width), "float32"), np.arange(0, 2**17 + 1, 32)
    expected = accy.segment_sum(x, offsets)
    x[:32] = 0
    x[[0, 1, 16, 17, 30, 31]] = np.float32([1, 1, 1, -1, -1, -1])[:, None] * 2.0**127
    expected[0] = 0
    assert_same(accy.segment_sum(x, offsets), expected)


@pytest.mark.parametrize("shape", [(-1,), (-1, 16), (4, -1)])
def test_equal_terms_do_not_drift(shape):
    """Their rounding errors all have one sign, so a long chain of float32 would."""
    x = np.full(2**22, 0.1, "float32").reshape(shape)
    axis = int(np.argmax(x.shape))
    np.testing.assert_allclose(accy.sum(x, axis), x.shape[axis] * float(x.flat[0]), 3e-6)


def test_a_memory_map_is_read_where_it_lies_with_little_scratch(tmp_path):
    np.ones(2**22, "float32").tofile(tmp_path / "x")
    x = np.memmap(tmp_path / "x", "float32", "r")
    out, rows = np.empty(x.size, "float32"), x.reshape(-1, 64, 1)[:, :, 0]
    for call in (
        lambda: accy.cumsum(x, out=out),
        lambda: accy.cumsum(rows, 0, out=out.reshape(rows.shape)),
        lambda: accy.segment_cumsum(x, np.array([0, 7, x.size]), out=out),
        lambda: accy.segment_mean(rows, np.array([0, 7, len(rows)])),
    ):
        call()
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 0.02 * x.nbytes


@pytest.mark.parametrize("width", [1, 4, 64, 1000, 2**19])
def test_scratch_is_under_two_percent(width):
    x = np.broadcast_to(np.float32(0), (2**24 // width, width))
    offsets = np.arange(0, len(x) + 1, 2)
    plans = accy.explain(accy.cumsum, x, 0), accy.explain(accy.segment_sum, x, offsets)
    for plan in (*plans, accy.explain(accy.segment_cumsum, x, offsets)):
        assert plan.stages
        assert plan.scratch_bytes < 0.02 * x.nbytes


def test_it_counts_past_32_bits():
    plan = accy.explain(accy.cumsum, np.broadcast_to(np.int8(0), 2**34), dtype="int8")
    assert plan.stages[0].grid == (2**18, 1, 1)


def test_the_gil_is_released():
    x, ticks, is_done = np.ones(2**24, "float32"), [], threading.Event()
    one_thread = accy.Schedule("chained", 1, 2**16)
    accy.cumsum(x, schedule=one_thread)

    def tick():
        while not is_done.wait(0.0005):
            ticks.append(time.perf_counter())

    (thread := threading.Thread(target=tick)).start()
    spans = []
    for _ in range(5):
        spans.append(
            (time.perf_counter(), accy.cumsum(x, schedule=one_thread), time.perf_counter())
        )
    is_done.set()
    thread.join()
    assert max(sum(start < each < stop for each in ticks) for start, _, stop in spans) > 2


def test_any_number_of_threads_beside_openmp_and_in_a_forked_child():
    program = """
import hashlib, os, numpy as np, torch, accy
x = np.random.default_rng(0).random(2**21, np.float32)
def bits():
    return hashlib.sha256(accy.cumsum(x).tobytes()).hexdigest()
torch.from_numpy(x).exp().sum()
first = bits()
for threads in ("1", "3", "64"):
    if not os.fork():
        os.environ["ACCY_NUM_THREADS"] = threads
        print(accy.explain(accy.cumsum, x).schedule.threads, bits() == first, flush=True)
        os._exit(0)
    os.wait()
"""
    assert run_cleanly("-c", program).split() == ["1", "True", "3", "True", "64", "True"]


def test_a_record_serves_another_number_of_threads(records, monkeypatch, default_compiler):
    record = accy.tune(accy.cumsum, X)
    monkeypatch.setenv("ACCY_NUM_THREADS", "7")
    default_compiler()
    plan = accy.explain(accy.cumsum, X)
    assert plan.tuned
    assert (plan.schedule.algorithm, plan.schedule.items) == (
        record.schedule.algorithm,
        record.schedule.items,
    )


@pytest.mark.parametrize(("threads", "by_numpy"), [("3", True), ("4", False)])
def test_a_large_sort_is_numpys_with_few_threads(monkeypatch, default_compiler, threads, by_numpy):
    monkeypatch.setenv("ACCY_NUM_THREADS", threads)
    default_compiler()
    plan = accy.explain(accy.sort, np.zeros(2**18, "float32"))
    assert (plan.schedule.algorithm == "numpy") == by_numpy


def test_a_bad_number_of_threads(monkeypatch, default_compiler):
    monkeypatch.setenv("ACCY_NUM_THREADS", "0")
    default_compiler()
    with pytest.raises(ValueError, match=r"^accy.cumsum: ACCY_NUM_THREADS is '0'"):
        accy.cumsum(X)


def test_dtypes_that_only_numpy_has():
    x = np.ones(2**18, np.longdouble)
    assert [each.algorithm for each in accy.schedules(accy.cumsum, x)] == ["numpy"]
    assert accy.cumsum(x)[-1] == x.size
