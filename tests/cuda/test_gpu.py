"""What only a real GPU can show. The contract suite runs there too."""

import numpy as np
import pytest

import accy
from tests.oracle import assert_scan, assert_segment_scan
from tests.support import assert_cumsum, assert_segment_sum, offsets_of, sample


@pytest.fixture
def cupy(cuda):
    import cupy

    return cupy


def test_calls_are_ordered_on_their_own_streams(cupy):
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(4)]
    inputs, results = [], []
    for stream in streams:
        with stream:
            inputs.append(cupy.zeros(2**25, "int32"))
    for _ in range(5):
        results.clear()
        for stream, x in zip(streams, inputs, strict=True):
            with stream:
                for _ in range(20):  # Work that a launch on another stream would overtake.
                    x += 1
                results.append(accy.cumsum(x))
    cupy.cuda.Device().synchronize()
    for result in results:
        assert (result == 100 * cupy.arange(1, 2**25 + 1)).all()


def test_graph_capture(cupy):
    host_offsets = offsets_of([3] * 1000 + [997_000])
    x, offsets = cupy.zeros(10**6, "float32"), cupy.asarray(host_offsets)

    ids = cupy.asarray(np.repeat(np.arange(1001), np.diff(host_offsets)))
    maxima = cupy.empty((250_000, 4), "float32")

    def calls():
        accy.cummax(x.reshape(-1, 4), 0, out=maxima[:, ::-1])
        return (
            accy.linear_scan(1, x),
            accy.cumsum(x),
            accy.segment_sum(x, offsets, mode="clip"),
            accy.segment_cumsum(x, offsets, mode="clip"),
            accy.segment_sum(x, segment_ids=ids, num_segments=1001, mode="drop"),
        )

    calls()  # Modules cannot be loaded during a capture.
    cupy.cuda.Device().synchronize()
    graph_pool = cupy.cuda.MemoryPool()  # The graph's scratch must be no one else's.
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with cupy.cuda.using_allocator(graph_pool.malloc):
            stream.begin_capture()
            states, prefixes, sums, running, by_id = calls()
            graph = stream.end_capture()
        for seed in range(3):
            host = sample(10**6, "float32", seed)
            x.set(host)
            graph.launch(stream)
            stream.synchronize()
            assert_cumsum(states, host)
            assert_cumsum(prefixes, host)
            assert_segment_sum(sums, host, host_offsets)
            assert_segment_sum(by_id, host, host_offsets)
            assert_segment_scan(running, host, host_offsets)
            assert_scan(maxima[:, ::-1], "max", host.reshape(-1, 4), 0)


def test_a_pytorch_tensor_is_ordered_after_its_own_stream(cupy):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        x = torch.zeros(2**25, dtype=torch.int32, device="cuda")
        for _ in range(100):  # Work that our launch would overtake.
            x += 1
        assert accy.asarray(x).data.ptr == x.data_ptr()
        result = torch.from_dlpack(accy.cumsum(x))
        assert (result == 100 * torch.arange(1, 2**25 + 1, device="cuda")).all()
    with pytest.raises(TypeError, match="bfloat16"):
        accy.cumsum(x.bfloat16())
    with pytest.raises(TypeError, match="detach"):
        accy.cumsum(x.float().requires_grad_())


def test_a_freed_pytorch_tensor_is_not_reused_under_our_kernels(cupy):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        ones = torch.ones(2**26, dtype=torch.int32, device="cuda")
        results = [accy.sort(ones * factor) for factor in range(8)]
        assert [bool((result == i).all()) for i, result in enumerate(results)] == [True] * 8


def test_past_two_to_the_31_elements(cupy):
    length, chunk = 2**31 + 12_345, 2**26
    if cupy.cuda.Device().mem_info[0] < 6 * length:
        pytest.skip("needs 13 GB of free GPU memory")
    x = cupy.ones(length, "uint8")
    for schedule in accy.schedules(accy.cumsum, x, dtype="uint32"):
        sums = accy.cumsum(x, dtype="uint32", schedule=schedule)
        for start in range(0, length, chunk):
            stop = min(start + chunk, length)
            assert (sums[start:stop] == cupy.arange(start + 1, stop + 1)).all(), schedule
        del sums
    for shape, axis in [((-1, 13), 0), ((13, -1), 1)]:
        lines = x[: length // 13 * 13].reshape(shape)
        sums = accy.cumsum(lines, axis, "uint32", reverse=True)
        assert (sums.take(0, axis) == length // 13).all()
        assert (sums.take(length // 13 - 1, axis) == 1).all()
        del sums
    lengths = [5, 2**31 + 1, 0, 12_339]
    offsets = cupy.asarray(offsets_of(lengths))
    for schedule in accy.schedules(accy.segment_sum, x, offsets):
        assert accy.segment_sum(x, offsets, schedule=schedule).tolist() == lengths


def test_look_back_gives_the_same_bits_on_a_full_device(cupy):
    host = np.abs(sample(2**26, "float32"))
    x = cupy.asarray(host)
    first = accy.cumsum(x)
    assert_cumsum(first, host)
    for _ in range(200):
        assert (accy.cumsum(x) == first).all()


def test_an_array_on_another_gpu(cupy):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two CUDA GPUs")
    host = sample(10**6, "float32")
    result = accy.cumsum(accy.asarray(host, "cuda:1"))
    assert (result.device.id, cupy.cuda.runtime.getDevice()) == (1, 0)
    assert_cumsum(result, host)
