"""Dtypes, memory, streams, threads and bad arguments."""

import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import accy
import accy.torch as at
from accy.cpu.probe import processor
from accy.runtime.devices import backend_of
from accy.torch import running
from tests.emulator import cupy
from tests.support import run_cleanly
from tests.torch.cases import CASES
from tests.torch.test_gradients import result_and_gradients

_EMULATED = ("sum-gathered", "cumsum", "rolling-mean")


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if n in _EMULATED else pytest.mark.full("emulator")) for n in CASES],
)
def test_bfloat16_is_float32_rounded_once(name, place):
    case = CASES[name]
    narrow = case.inputs(place, torch.bfloat16)
    wide = [each.detach().float().requires_grad_() for each in narrow]
    y, expected = case.ours(*narrow), case.ours(*wide)
    assert_close(y, expected.bfloat16(), rtol=0, atol=0)
    ours, expected = (torch.autograd.grad(a.sum(), b) for a, b in ((y, narrow), (expected, wide)))
    assert_close(ours, [each.bfloat16() for each in expected], rtol=2**-6, atol=2**-5)


def test_what_cuda_must_save_is_known_with_no_gpu():
    forward = at.repeat(torch.ones(4, requires_grad=True), 2).grad_fn
    layouts = [(shape, dtype, torch.device("cuda")) for shape, dtype, _ in forward.layouts]
    _, recipe, *scalars = forward.call
    assert running.tensors_to_save(recipe, layouts, 1, (0,), *scalars) == ()


def test_bfloat16_sums_do_not_stall(place):
    x = torch.ones(2**17 + 512, dtype=torch.bfloat16, device=place)
    expected = torch.arange(1, len(x) + 1, device=place).float()
    assert_close(at.cumsum(x), expected.bfloat16(), rtol=0, atol=0)
    assert_close(at.segment_sum(x, [0, len(x)], dtype=torch.float32), expected[-1:])


def test_every_bfloat16_survives_and_nan_stays_nan():
    x = torch.arange(-(2**15), 2**15).short().view(torch.bfloat16)
    assert_close(at.cummax(x[None], 0)[0], x, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("x", "weights", "expected"),
    [
        (torch.int32, None, torch.int64),
        (torch.bool, None, torch.int64),
        (torch.float16, torch.float16, torch.float16),
        (torch.bfloat16, torch.bool, torch.bfloat16),
        (torch.bfloat16, torch.float32, torch.float32),
        (torch.float32, torch.complex64, torch.complex64),
    ],
    ids=str,
)
def test_dtypes(x, weights, expected):
    for device in ("meta", "cpu"):
        given = (each and torch.ones(3, dtype=each, device=device) for each in (x, weights))
        y = at.segment_sum(next(given), [0, 3], weights=next(given))
        assert y.dtype == expected
    assert y.tolist() == [3]


def test_pythons_floats_keep_their_digits():
    x = torch.ones(1, 1, dtype=torch.float64)
    assert at.cumprod(x, 0, initial=[0.1]).item() == 0.1
    assert at.segment_sum(x, [0, 1], weights=(0.1,)).item() == 0.1
    assert at.segment_sum(x.long(), [0, 1], weights=[0.1]).item() == 0.1


def test_results_without_gradients():
    x, offsets = torch.tensor([3.0, 7.0, 7.0, 1.0], requires_grad=True), [0, 3, 3, 4]
    assert at.segment_argmax(x, offsets).tolist() == [1, -1, 3]
    assert at.segment_argmin(x, offsets).tolist() == [0, -1, 3]
    assert at.argsort(x.bfloat16(), descending=True).tolist() == [1, 2, 0, 3]
    assert at.segment_argsort(x, [0, 2, 4]).tolist() == [0, 1, 3, 2]
    assert at.segment_var(x, [0, 2, 4], ddof=1).tolist() == [8, 18]
    assert at.take(x, 1).shape == ()
    assert at.cumsum(x.detach()[0], monotone=True).tolist() == [3]


@pytest.mark.parametrize(
    "options",
    [
        {"segment_ids": [2, 0, 2, 7], "num_segments": 3, "mode": "drop"},
        {"segment_ids": [0, 0, 2, 2]},
        {"offsets": [0, 3, 3, 4]},
        {"offsets": [1, 3, 3], "mode": "clip"},
    ],
)
def test_segments_are_as_the_plain_ones(options, place):
    given = {k: torch.tensor(v, device=place) if type(v) is list else v for k, v in options.items()}
    ours, plain = at.segments(**given), accy.segments(**options)
    next(iter(given.values())).zero_()  # They were copied.
    assert len(ours) == len(plain)
    for name in ("offsets", "counts", "ids"):
        assert getattr(ours, name).tolist() == getattr(plain, name).tolist()
    order = np.argsort(options.get("segment_ids", np.zeros(len(plain.ids))), kind="stable")
    assert_close(ours.order, torch.tensor(order, device=place))
    x = torch.arange(4, device=place)
    assert at.segment_sum(x, ours).tolist() == accy.segment_sum(np.arange(4), plain).tolist()


def test_views_are_read_rightly_and_can_still_be_resized():
    x = torch.arange(12.0).reshape(3, 4).clone()
    for view in (x.T, x[1:, ::2], x[:1].expand(3, 4), (x * 1j).conj(), torch._neg_view(x)):
        assert_close(at.cumsum(view, 0), view.cumsum(0))
    assert x.resize_(100).shape == (100,)


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_can_be_resized(name):
    for each in result_and_gradients(CASES[name].ours, CASES[name].inputs()):
        assert each.untyped_storage().resizable()


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kernels", ["cpu", "compiled"])
def test_a_result_serves_as_out_of_a_larger_call(kernels, dtype, request):
    request.getfixturevalue(kernels)
    x, longer = torch.ones(3, dtype=dtype), torch.arange(200).to(dtype)
    for y in (at.cumsum(x), at.sort(x), at.segment_sum(x, [0, 3]), at.take(x, []), at.take(x, 1)):
        assert_close(torch.neg(longer, out=y), -longer)


def test_a_kernels_result_is_not_copied(compiled):
    x = torch.ones(2**16)
    with torch.profiler.profile(profile_memory=True) as profile:
        at.cumsum(x)
    events = profile.profiler.kineto_results.events()
    assert sum(each.name() == "[memory]" and each.nbytes() >= x.nbytes for each in events) == 1


WITH_NO_AXES = {
    "sort": (at.sort, lambda x: x.sort().values),
    "sort, descending": (lambda x: at.sort(x, descending=True), lambda x: x.sort(-1, True).values),
    "argsort": (lambda x: at.argsort(x, descending=True), lambda x: x.argsort(-1, True)),
    "top_k": (lambda x: at.top_k(x, 1), lambda x: tuple(x.topk(1))),
    "cumsum": (lambda x: at.cumsum(x, 0), lambda x: x.cumsum(0)),
    "cumprod": (lambda x: at.cumprod(x, dim=-1, reverse=True), lambda x: x.cumprod(-1)),
    "cummax": (lambda x: at.cummax(x, 0), lambda x: x.cummax(0).values),
    "cummin": (lambda x: at.cummin(x, 0), lambda x: x.cummin(0).values),
    "cumulative_sum": (lambda x: at.cumulative_sum(x, axis=0), lambda x: x.cumsum(0)),
    "logcumsumexp": (lambda x: at.logcumsumexp(x, 0), lambda x: x.logcumsumexp(0)),
    "linear_scan": (lambda x: at.linear_scan(x, 1, initial=3), lambda x: x * 3 + 1),
    "scan": (lambda x: at.scan(accy.Operator(np.add, 0), x), lambda x: x.cumsum(-1)),
    "take": (lambda x: at.take(x, [0, 0]), lambda x: x.take(torch.tensor([0, 0]))),
    "repeat": (lambda x: at.repeat(x, 2), lambda x: x.repeat_interleave(2)),
}


@pytest.mark.parametrize("shape", [(), (1,), (1, 1)])
@pytest.mark.parametrize("name", WITH_NO_AXES)
def test_one_element_has_pytorchs_shapes_and_values(name, shape):
    x = torch.full(shape, 2.0, requires_grad=True)
    ours, theirs = (function(x) for function in WITH_NO_AXES[name])
    assert_close(ours, theirs)
    if name not in ("argsort", "top_k"):
        assert_close(*(torch.autograd.grad(each.sum(), x) for each in (ours, theirs)))


@pytest.mark.quick("compiled")
def test_the_cpu_uses_pytorchs_memory_and_threads(compiled, monkeypatch):
    x, backend, threads = torch.ones(2**20), backend_of(processor()), []
    at.cumsum(x[1:])
    launch = backend._entry
    monkeypatch.setattr(backend, "_entry", lambda *a: threads.append(a[2]) or launch(*a))
    monkeypatch.setenv("ACCY_DEVICE", "vulkan")  # A CPU tensor stays on the CPU.
    before = torch.get_num_threads()
    tracemalloc.start()  # It sees NumPy's allocations, and not PyTorch's.
    try:
        for count in (1, 2):
            torch.set_num_threads(count)
            assert at.cumsum(x)[-1] == 2**20
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 8
    finally:
        tracemalloc.stop()
        torch.set_num_threads(before)
    assert threads == [1, 2]


def test_cuda_uses_pytorchs_memory_and_stream_and_does_not_wait(as_cuda):
    case = CASES["max-gathered"]
    x, weights = case.inputs()
    options = {"segment_ids": [2, 0, 2, 3, 0, 2, 3], "num_segments": 4, "mode": "drop"}
    result_and_gradients(
        lambda *_: at.segment_max(x, indices=[0] * 7, weights=weights, **options), [x, weights]
    )
    assert {what for what, _, _ in cupy.events} <= {"launch", "memset"}
    assert {stream for _, _, stream in cupy.events} == {as_cuda.cuda_stream}


def test_a_backward_pass_does_not_check_again(as_cuda):
    case = CASES["max-gathered"]
    y = case.ours(*case.inputs())
    assert "download" in {what for what, _, _ in cupy.events}
    cupy.events.clear()
    y.sum().backward()
    assert {what for what, _, _ in cupy.events} <= {"launch", "memset"}


X = torch.ones(3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: at.cumsum([1, 2]), TypeError, r"cumsum: x must be a tensor.*as_tensor"),
        (lambda: at.cumsum(X, 0, dim=0), TypeError, "cumsum: dim is another name"),
        (lambda: at.cummax(X.byte(), initial=torch.tensor(-1)), ValueError, "initial has -1"),
        (
            lambda: at.segment_max(X.int(), [0, len(X)], fill=torch.tensor(0.5)),
            ValueError,
            "fill has",
        ),
        (lambda: at.cumsum(X, dtype=float), TypeError, "dtype must be a torch.dtype"),
        (lambda: at.scatter.scatter_softmax(X, X), TypeError, "index must hold integers"),
        (lambda: at.sort(X, axis=-1, dim=0), TypeError, "sort: dim is another name"),
        (lambda: at.cumsum(X, 1), IndexError, "cumsum: axis 1 is out of range"),
        (lambda: at.sort(X, 0.5), TypeError, "sort: axis must be an integer"),
        (lambda: at.cumsum(X, out=X.long()), ValueError, "cumsum: out must hold"),
        (lambda: at.cumsum(X.to(torch.float8_e5m2)), TypeError, r"tensor.float\(\)"),
        (lambda: at.cumulative_sum(X[None]), ValueError, "axis is needed"),
        (lambda: at.segment_sum(X), TypeError, "segment_sum: give either offsets"),
        (lambda: at.segment_sum(X, [0, 2]), ValueError, r"segment_sum: offsets\[1\] is 2"),
        (lambda: at.segment_sum(X, X), TypeError, "offsets must be 1-D integers"),
        (lambda: at.segment_max(X, segment_ids=[0, -1, 0]), ValueError, "mode='drop'"),
        (lambda: at.segment_sum(X, [0, 1], indices=[3]), IndexError, "out of range"),
        (lambda: at.segment_sum(X, [0, 3], weights=X[:2]), ValueError, "weights must have"),
        (lambda: at.segment_sum(X, at.segments(torch.tensor([0, 2]))), ValueError, "for 2 rows"),
        (lambda: at.segments(torch.tensor([0, 2, 1])), ValueError, r"offsets\[2\] is 1"),
        (lambda: at.scan(max, X), TypeError, "must be an accy.Operator"),
        (lambda: at.segment_max(X, [0, 3], fill=X), ValueError, "fill has shape"),
        (lambda: at.top_k(X, 4), ValueError, "top_k: k"),
        (lambda: at.repeat(X, -1), ValueError, "negative count"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_it_is_imported_on_first_use_and_says_how_to_get_pytorch():
    program = """
import sys, accy
assert "torch" not in sys.modules and "dask" not in sys.modules
sys.modules["torch"] = sys.modules["dask"] = None
for name in ("torch", "dask"):
    try:
        getattr(accy, name)
    except ImportError as error:
        print(*error.__notes__)
"""
    output = run_cleanly("-c", program)
    assert "pip install 'accy[torch]'" in output
    assert "pip install 'accy[dask]'" in output


def test_each_front_end_takes_the_others_segments(place):
    plain = accy.segments(keys=(["b", None, "a", "b"], [1, 1, 2, 1]))
    x = torch.tensor([1.0, 2.0, 4.0, 8.0], device=place)
    assert at.segment_cumsum(x, plain).tolist() == [1, 0, 4, 9]
    own = pickle.loads(pickle.dumps(at.segments(keys=torch.tensor([7, 3, 7, 3], device=place))))
    assert (own.keys.tolist(), own.to("cpu").keys.device.type) == ([3, 7], "cpu")
    assert accy.segment_cumsum([1, 2, 4, 8], own).tolist() == [1, 2, 5, 10]
    assert accy.segments(own).keys.tolist() == [3, 7]
    means = accy.fuse(lambda x, groups: accy.segment_sum(x, groups) / groups.counts)
    assert means([1, 2, 4, 8], own).tolist() == [5, 2.5]
    names, numbers = at.segments(plain).keys
    assert (names.tolist(), numbers.tolist()) == (["a", "b"], [2, 1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_child_does_not_wait_for_pytorchs_threads():
    script = """
import os, signal, torch, accy.torch
torch.set_num_threads(2)
x = torch.ones(2**21)
accy.torch.cumsum(x, 0)
if not os.fork():
    signal.alarm(60)
    os._exit(int(accy.torch.cumsum(x, 0)[-1] != 2**21))
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_segments_of_jax_serve():
    jax = pytest.importorskip("jax")
    groups = accy.jax.segments(segment_ids=jax.numpy.array([1, 0, 1]), num_segments=2)
    for given in (groups, at.segments(groups)):
        assert at.segment_sum(torch.tensor([1, 2, 4]), given).tolist() == [2, 5]
