"""What is particular to CuPy arrays: views, devices and streams."""

import sys

import numpy as np
import pytest

import accy
from accy.cuda.backend import CudaBackend
from accy.runtime import devices, planner
from accy.runtime.devices import survey
from tests.emulator import cupy as emulated
from tests.support import assert_cumsum, assert_segment_sum, offsets_of, sample


@pytest.fixture(params=["emulator", "cuda"])
def cupy(request):
    request.getfixturevalue(request.param)
    return sys.modules["cupy"]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("view", [np.s_[1:], np.s_[2:-1], np.s_[::-2]], ids=str)
def test_unaligned_and_strided_views(cupy, thin, dtype, view):
    host = sample(50_000, dtype)
    x, resident = host[view], cupy.asarray(host)[view]
    offsets = offsets_of([5, 0, x.size - 9, 4])
    strided_offsets = cupy.asarray(np.repeat(offsets, 2))[::2]
    for schedule in thin(accy.schedules(accy.cumsum, resident)):
        result = accy.cumsum(resident, schedule=schedule)
        assert isinstance(result, cupy.ndarray)
        assert_cumsum(result, x)
    for schedule in thin(accy.schedules(accy.segment_sum, resident, offsets)):
        result = accy.segment_sum(resident, strided_offsets, schedule=schedule)
        assert_segment_sum(result, x, offsets)


def test_alignment_does_not_change_the_bits(cupy):
    x = sample(50_000, "float32")
    aligned, unaligned = accy.cumsum(cupy.asarray(x[1:])), accy.cumsum(cupy.asarray(x)[1:])
    assert accy.to_numpy(aligned).tobytes() == accy.to_numpy(unaligned).tobytes()


def test_a_call_runs_on_the_arrays_own_device(emulator):
    host = sample(50_000, "float32")
    x = accy.asarray(host, "cuda:1")
    for result in (accy.cumsum(x, device="cuda"), accy.segment_sum(x, [0, 50_000])):
        assert result.device.id == 1
    assert {device for _, device, _ in emulated.events} == {1}
    assert emulated.cuda.runtime.getDevice() == 0
    assert_cumsum(accy.cumsum(x), host)
    with pytest.raises(ValueError, match="x is on cuda:1, but device='cuda:0'"):
        accy.cumsum(x, device="cuda:0")
    with pytest.raises(ValueError, match="offsets is on cuda:0, but the call runs on cuda:1"):
        accy.segment_sum(x, accy.asarray([0, 50_000], "cuda:0"))


def test_cuda_and_auto_mean_the_current_device(emulator):
    with emulated.cuda.Device(1):
        assert [accy.asarray([1], name).device.id for name in ("cuda", "auto")] == [1, 1]


def test_scratch_and_launches_are_on_the_current_stream(emulator):
    x = accy.asarray(sample(50_000, "float32"), "cuda")
    emulated.events.clear()
    with emulated.cuda.Stream() as stream:
        accy.cumsum(x)
    steps = "allocate", "memset", "allocate", "launch"
    assert list(emulated.events) == [(what, 0, stream) for what in steps]


@pytest.mark.parametrize("name", ["sort", "columns", "features", "ids", "sorted ids"])
def test_a_job_makes_one_scratch_allocation_and_at_most_one_memset(emulator, monkeypatch, name):
    x, counts, run = accy.asarray(sample((20_000, 4), "int32"), "cuda"), [], CudaBackend.run
    offsets, ids = (accy.asarray(each, "cuda") for each in ([0, 20_000], np.arange(20_000) // 9))

    def counting(backend, plan, *arguments, **options):
        emulated.events.clear()
        results = run(backend, plan, *arguments, **options)
        steps = [what for what, *_ in emulated.events]
        counts.append((steps.count("allocate") - len(results), steps.count("memset")))
        return results

    monkeypatch.setattr(CudaBackend, "run", counting)
    {
        "sort": lambda: accy.argsort(x, None),
        "columns": lambda: accy.cumsum(x, 0),
        "features": lambda: accy.segment_sum(x, offsets, mode="clip"),
        "ids": lambda: accy.segment_sum(x, segment_ids=ids, num_segments=300, mode="drop"),
        "sorted ids": lambda: accy.segment_sum(x, segment_ids=ids, num_segments=3000),
    }[name]()
    assert np.max(counts, 0).tolist() == [1, 1]


def test_only_raise_mode_reads_from_the_device(emulator, monkeypatch):
    x, offsets = accy.asarray(sample(50_000, "float32"), "cuda"), accy.asarray([0, 50_000], "cuda")
    reads, asnumpy = [], emulated.asnumpy
    monkeypatch.setattr(emulated, "asnumpy", lambda array: reads.append(array) or asnumpy(array))
    accy.cumsum(x)
    accy.segment_sum(x, offsets, mode="clip")
    assert not reads
    accy.segment_sum(x, offsets)
    assert [array.size for array in reads] == [1]


# Each is given resident values, offsets and ids. Its other arguments are numbers.
NEVER_WAITING = {
    "cumsum": lambda x, offsets, ids: accy.cumsum(x, initial=2),
    "linear_scan": lambda x, offsets, ids: accy.linear_scan(0.5, x, initial=1),
    "linear_scan to a number": lambda x, offsets, ids: accy.linear_scan(x, np.float32(2)),
    "linear_scan of one step": lambda x, offsets, ids: accy.linear_scan(0.5, x[:, None]),
    "segment_max": lambda x, offsets, ids: accy.segment_max(x, offsets, fill=0, mode="clip"),
    "segment_var": lambda x, offsets, ids: accy.segment_var(x, offsets, ddof=1, mode="clip"),
    "segment_softmax": lambda x, offsets, ids: accy.segment_softmax(
        x, segment_ids=ids, num_segments=9, mode="drop"
    ),
    "segment_sort": lambda x, offsets, ids: accy.segment_sort(x, offsets, mode="clip"),
    "searchsorted": lambda x, offsets, ids: accy.searchsorted(x, 0.5),
    "take": lambda x, offsets, ids: accy.take(x, 3, mode="clip"),
    "repeat": lambda x, offsets, ids: accy.repeat(x, 3),
    "top_k": lambda x, offsets, ids: accy.top_k(x, 3),
    "where": lambda x, offsets, ids: accy.where(ids, x, 0.5),
    "full": lambda x, offsets, ids: accy.full(9, 0.5, device="cuda"),
    "sum": lambda x, offsets, ids: accy.sum(x),
}


@pytest.mark.parametrize("name", NEVER_WAITING)
def test_numbers_need_no_transfer(emulator, name):
    """One would wait for the device, and could not be captured in a graph."""
    arrays = np.arange(90, dtype="float32"), [0, 40, 90], np.arange(90) % 9
    resident = [accy.asarray(each, "cuda") for each in arrays]
    emulated.events.clear()
    NEVER_WAITING[name](*resident)
    assert {what for what, *_ in emulated.events} - {"allocate", "memset"} == {"launch"}


def test_explaining_launches_nothing(emulator):
    x, bad_offsets = accy.asarray(sample(50_000, "float32"), "cuda"), accy.asarray([9, 1], "cuda")
    emulated.events.clear()
    assert accy.explain(accy.segment_sum, x, bad_offsets).format is accy.ArtifactFormat.CUDA_PTX
    assert accy.schedules(accy.cumsum, sample(10, "float32"), device="cuda")
    assert not emulated.events


def test_a_repeated_call_compiles_nothing(emulator, monkeypatch):
    x = sample(50_000, "float32")
    accy.cumsum(x, device="cuda")
    monkeypatch.delattr(emulated, "RawModule")
    assert_cumsum(accy.cumsum(x[:40_000], exclusive=True, device="cuda"), x[:40_000], True)


def test_out_of_memory(emulator, monkeypatch):
    x = accy.asarray(np.ones(1000, "int32"), "cuda")
    monkeypatch.setattr(emulated, "MEMORY_BYTES", 4000)
    with pytest.raises(accy.DeviceLimitExceeded, match=r"cuda:0 is out of memory .*8,000 bytes"):
        accy.cumsum(x)
    assert accy.to_numpy(accy.cumsum(x, dtype="int32"))[-1] == 1000


@pytest.mark.parametrize(
    ("error", "way_out"),
    [(RuntimeError, "pip install"), (emulated.cuda.driver.CUDADriverError, "nvidia-smi")],
)
def test_a_kernel_that_cannot_be_built_or_loaded(emulator, monkeypatch, error, way_out):
    def get_function(module, name):
        raise error("the cause")

    monkeypatch.setattr(devices, "_backends", {})
    monkeypatch.setattr(emulated.RawModule, "get_function", get_function)
    with pytest.raises(accy.DeviceUnavailable, match=f"the cause.*{way_out}"):
        accy.cumsum([1], device="cuda")


def test_missing_driver(emulator, monkeypatch):
    def count():
        raise emulated.cuda.runtime.CUDARuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(emulated.cuda.runtime, "getDeviceCount", count)
    survey.cache_clear()
    with pytest.raises(accy.DeviceUnavailable, match=r"InsufficientDriver.*nvidia-smi"):
        accy.cumsum([1], device="cuda")


@pytest.mark.parametrize(("toolkit", "usable"), [(12090, True), (13000, False)])
def test_compute_capability_7_needs_cuda_12(emulator, monkeypatch, toolkit, usable):
    runtime = emulated.cuda.runtime
    volta = runtime.getDeviceProperties(0) | {"major": 7, "minor": 0}
    monkeypatch.setattr(runtime, "getDeviceProperties", lambda index: volta)
    monkeypatch.setattr(runtime, "runtimeGetVersion", lambda: toolkit)
    survey.cache_clear()
    gpus, reason = survey("cuda")
    assert gpus if usable else "cupy-cuda12x" in reason


def test_missing_cupy(monkeypatch, fresh_survey):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(accy.DeviceUnavailable, match=r"^accy.cumsum: .*pip install 'cupy-cuda"):
        accy.cumsum([1], device="cuda")


@pytest.mark.parametrize("is_pinned", [False, True])
def test_an_upload_is_waited_for_only_if_it_is_pinned(emulator, monkeypatch, is_pinned):
    """The caller could refill a pinned array while the device reads it."""
    out, waited, asarray = accy.asarray(np.zeros(3), emulator), [], emulated.asarray
    monkeypatch.setattr(
        emulated, "asarray", lambda x, blocking: waited.append(blocking) or asarray(x)
    )
    monkeypatch.setattr(emulated.cuda.pinned_memory, "is_memory_pinned", lambda _: is_pinned)
    accy.cumsum(np.ones(3), out=out, device=emulator)
    accy.segment_sum(out, [0, 1, 3], weights=np.ones(3), mode="clip")
    accy.cumsum(out.reshape((1, 3)), 0, initial=np.ones(3))
    build = accy.pipelines.Builder()
    operands = build.operand("float64", 3), build.operand("int64", 2)
    build.segment_sum(*operands, build.result("float64", 1))
    build.finish("test.sum").run(out, np.int64([0, 3]), scalars=[])
    assert waited == [is_pinned] * 5


@pytest.mark.parametrize("view", [np.asarray, np.transpose, np.flipud])
def test_a_large_upload_pins_no_copy(cupy, monkeypatch, view):
    x = view(sample((300, 7), "float32"))
    monkeypatch.setattr("accy.cuda.backend._MOST_PINNED_BYTES", x.nbytes - 1)
    with monkeypatch.context() as patched:
        patched.delattr(cupy, "asarray")
        resident = accy.asarray(x, "cuda")
    np.testing.assert_array_equal(accy.to_numpy(resident), x)


def test_an_upload_is_a_copy_where_cupy_gives_a_view(emulator, monkeypatch):
    """CuPy does so if CUPY_ENABLE_UMP is set."""
    monkeypatch.setattr(emulated, "asarray", lambda x, blocking: emulated.ndarray(x, (), 0))
    x = np.ones(3)
    resident = accy.asarray(x, emulator)
    x[:] = 2
    assert resident.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("function", "source", "copies"),
    [
        (lambda x, y: 2 * x + y, np.s_[:-1], 0),
        (lambda x, y: 2 * x + y, np.s_[1:], 1),
        (lambda x, y: x[::-1] + y, np.s_[:-1], 1),
        (lambda x, y: x + x[::-1], np.s_[:-1], 1),
        (lambda x, y: x - x[0], np.s_[:-1], 1),
    ],
    ids=["in place", "shifted", "reversed", "also reversed", "also broadcast"],
)
def test_a_map_overwrites_only_what_it_reads_in_place(cupy, monkeypatch, function, source, copies):
    host, y, copied, copyto = sample(9001, "int32"), sample(9000, "int32"), [], cupy.copyto
    monkeypatch.setattr(cupy, "copyto", lambda *pair: copied.append(copyto(*pair)))
    x = cupy.asarray(host)
    accy.fuse(function)(x[source], cupy.asarray(y), out=x[:-1])
    np.testing.assert_array_equal(accy.to_numpy(x)[:-1], function(host[source], y))
    assert len(copied) == copies


@pytest.mark.parametrize(("word", "size"), [("uint32", 12_001), ("uint64", 12_002)])
def test_a_sort_takes_status_words_of_either_width(cupy, monkeypatch, word, size):
    """The eight passes wrap the words' tags several times."""
    if word == "uint64":  # A fresh planner makes the pipeline again, and keeps it from other tests.
        monkeypatch.setattr("accy.primitives.sort.radix._MOST_FOR_32_BITS", 9000)
        monkeypatch.setattr(planner, "_planner", planner._planner.__wrapped__)
    x = np.random.default_rng(0).integers(-(2**63), 2**63, size)
    kernel = accy.explain(accy.sort, x, device="cuda").stages[-1].kernel
    assert [each.dtype for each in kernel.buffers if each.name == "tile_status"] == [word]
    np.testing.assert_array_equal(accy.sort(x, device="cuda"), np.sort(x))


def test_a_byte_swapped_view_is_refused(cupy):
    x = cupy.asarray(np.int32([1, 2, 3]))
    for arguments in ({"x": x.view(">i4")}, {"x": x, "out": x.view(">i4")}):
        with pytest.raises(TypeError, match="is byte-swapped"):
            accy.cummax(**arguments)


def test_a_lone_negative_zero_keeps_its_sign(cupy):
    assert np.signbit(accy.to_numpy(accy.asarray(np.float32(-0.0), "cuda")))
