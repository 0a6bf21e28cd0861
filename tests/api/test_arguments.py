"""Bad input gets a clear error that names the operation, on every device."""

import numpy as np
import pytest

import accy
from tests.support import run_cleanly

X = np.arange(4, dtype="float32")
OFFSETS = [0, 1, 2, 2, 4]  # As many segments as rows, so that X can be any call's out.


SCANS = [accy.cumsum, accy.cumprod, accy.cummax, accy.cummin, accy.cumulative_sum]
REDUCTIONS = [accy.segment_sum, accy.segment_mean, accy.segment_min, accy.segment_max]
SEGMENTED = [*REDUCTIONS, accy.segment_cumsum]

BAD_X = [
    (np.array(["a", "b"]), TypeError, "x must hold numbers"),
    ([None], TypeError, "x must hold numbers"),
    ([2**70], TypeError, "x must hold numbers"),
    (np.zeros(1, "i4, f4"), TypeError, "x must hold numbers"),
    ([[1], [2, 3]], ValueError, "x is not an array"),
    (np.ma.masked_array(X), TypeError, "x is a masked array"),
]
BAD_OPTIONS = [
    ({"dtype": "U3"}, TypeError, "dtype must be"),
    ({"dtype": "nonsense"}, TypeError, "not understood"),
    ({"out": [0] * 4}, TypeError, "out must be an array"),
    ({"out": np.zeros(3)}, ValueError, "out must have the result's shape"),
    ({"out": np.zeros((1, 4))}, ValueError, "out must have the result's shape"),
    ({"out": np.broadcast_to(0.0, 4)}, ValueError, "out is read-only"),
    ({"out": np.ma.zeros(4)}, TypeError, "out is a masked array"),
    ({"out": np.zeros(4, "U9")}, TypeError, "out must hold numbers"),
    ({"schedule": accy.Schedule("none", 32)}, ValueError, "schedule"),
    ({"device": "tpu"}, ValueError, "unknown device 'tpu'"),
    ({"device": "vulkan:-1"}, ValueError, "unknown device"),
    ({"device": 0}, TypeError, "device must be"),
    ({"device": "vulkan:99"}, accy.DeviceUnavailable, "vulkan"),
]


def assert_refused(operation, arguments, options, error, message):
    with pytest.raises(error, match=rf"^accy\.{operation.__name__}: .*{message}"):
        operation(*arguments, **options)
    assert X.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("operation", SCANS + SEGMENTED)
def test_what_every_operation_refuses(device, operation):
    rest = [OFFSETS] * (operation in SEGMENTED)
    for x, *refusal in BAD_X:
        assert_refused(operation, [x, *rest], {"device": device}, *refusal)
    for options, *refusal in BAD_OPTIONS:
        if "dtype" not in options or operation not in (accy.cummax, accy.cummin):
            assert_refused(operation, [X, *rest], {"device": device, "out": X} | options, *refusal)


@pytest.mark.parametrize("operation", SCANS)
def test_what_scans_refuse(device, operation):
    for x, options, *refusal in [
        (X, {"axis": 1}, np.exceptions.AxisError, "axis 1 is out of bounds"),
        (X, {"axis": 0.0}, TypeError, "axis must be"),
        (X, {"axis": (0,)}, TypeError, "axis must be"),
        (X.reshape(2, 2), {"axis": -3}, np.exceptions.AxisError, "axis -3 is out of bounds"),
    ]:
        assert_refused(operation, [x], {"device": device} | options, *refusal)


def test_what_segment_sum_refuses(device):
    for arguments, options, *refusal in [
        ([X], {}, TypeError, "exactly one"),
        ([X, OFFSETS], {"segment_ids": [0] * 4}, TypeError, "exactly one"),
        ([X, OFFSETS], {"num_segments": 2}, TypeError, "num_segments"),
        ([X, OFFSETS], {"mode": "drop"}, ValueError, "mode must be"),
        ([X[0], [0]], {}, ValueError, "0-d"),
        ([X, []], {}, ValueError, "offsets must be 1-D"),
        ([X, 4], {}, ValueError, "offsets must be 1-D"),
        ([X, [OFFSETS]], {}, ValueError, "offsets must be 1-D"),
        ([X, [0.0, 4.0]], {}, TypeError, "offsets must be integers"),
        ([X, [False, True]], {}, TypeError, "offsets must be integers"),
        ([X, np.ma.masked_array(OFFSETS)], {}, TypeError, "offsets is a masked array"),
        ([X, [0]], {}, ValueError, r"offsets\[0\] is 0"),
        ([X, [0, 0, 1, 1]], {}, ValueError, r"offsets\[3\] is 1.*segment_ids="),
    ]:
        assert_refused(accy.segment_sum, arguments, {"device": device} | options, *refusal)


def test_what_single_operations_refuse(device):
    z, integers = X.astype("complex64"), X.astype("int8")
    for operation, arguments, options, *refusal in [
        (accy.cumulative_sum, [X.reshape(2, 2)], {}, ValueError, "axis is needed"),
        (accy.cummax, [z], {}, TypeError, "no order"),
        (accy.segment_min, [X, OFFSETS], {"dtype": complex}, TypeError, "no order"),
        (accy.cumsum, [z], {"dtype": float}, TypeError, "dtype is float64.*x.real"),
        (accy.cumsum, [z], {"out": X}, TypeError, "out is float32.*x.real"),
        (accy.segment_mean, [X, OFFSETS], {"dtype": int}, TypeError, "a mean is a float"),
        (accy.segment_mean, [X, OFFSETS], {"fill": "0"}, TypeError, "fill must be one number"),
        (accy.segment_mean, [X, OFFSETS], {"fill": [0]}, TypeError, "fill must be one number"),
        (accy.segment_mean, [X, OFFSETS], {"fill": 1j}, ValueError, "float32 cannot hold"),
        (accy.segment_max, [X, OFFSETS], {"fill": 1e39}, ValueError, "float32 cannot hold"),
        (accy.segment_max, [integers, OFFSETS], {"fill": 128}, ValueError, "int8 cannot hold"),
        (accy.segment_max, [integers, OFFSETS], {"fill": 10**30}, ValueError, "int8 cannot hold"),
        (accy.segment_max, [integers, OFFSETS], {"fill": 0.5}, ValueError, "int8 cannot hold"),
        (accy.segment_max, [integers, OFFSETS], {"fill": np.nan}, ValueError, "int8 cannot hold"),
        (accy.segment_cumsum, [X, [0, 3]], {}, ValueError, r"offsets\[1\] is 3"),
        (accy.segment_cumsum, [X, OFFSETS], {"mode": "drop"}, ValueError, "mode must be"),
    ]:
        assert_refused(operation, arguments, {"device": device} | options, *refusal)


@pytest.mark.parametrize(
    ("operation", "dtype"), [(accy.cumsum, "longdouble"), (accy.cumprod, "clongdouble")]
)
def test_dtypes_that_only_the_cpu_takes(gpu, operation, dtype):
    x = X.astype(dtype) + 1
    assert_refused(operation, [x], {"device": gpu}, TypeError, "device='cpu'")
    np.testing.assert_array_equal(operation(x), getattr(np, operation.__name__)(x), strict=True)


def test_resident_arrays_are_never_moved(gpu):
    x, offsets = accy.asarray(X, gpu), accy.asarray(OFFSETS, gpu)
    assert_refused(accy.cumsum, [x], {"device": "cpu"}, ValueError, f"x is on {gpu}")
    assert_refused(accy.segment_sum, [X, offsets], {}, ValueError, f"offsets is on {gpu}")
    assert_refused(accy.cumsum, [x], {"schedule": "fast"}, TypeError, "schedule must be")
    assert_refused(accy.cumsum, [x], {"out": X}, ValueError, "out is on cpu")
    assert_refused(accy.cumsum, [X], {"out": x}, ValueError, f"out is on {gpu}")


def test_arrays_move_between_back_ends_when_asked(vulkan, emulator):
    x = accy.asarray(accy.asarray(X, vulkan), emulator)
    assert accy.to_numpy(accy.asarray(x, vulkan)).tolist() == X.tolist()
    assert_refused(accy.segment_sum, [x, accy.asarray(OFFSETS, vulkan)], {}, ValueError, "cuda:0")


def test_accy_device_places_host_arrays_alone(gpu, monkeypatch):
    monkeypatch.setenv("ACCY_DEVICE", str(gpu))
    assert accy.explain(accy.cumsum, X).format is gpu.format
    assert accy.explain(accy.cumsum, X, device="cpu").format is accy.ArtifactFormat.CPU_NATIVE
    x = accy.asarray(X)
    monkeypatch.setenv("ACCY_DEVICE", "gpu")
    assert accy.to_numpy(accy.cumsum(x)).tolist() == [0, 1, 3, 6]
    assert_refused(accy.cumsum, [X], {}, ValueError, "ACCY_DEVICE .* 'gpu'")


def test_explain(gpu):
    plan = accy.explain(accy.cumsum, np.zeros(100_000, "float32"), 0, device=gpu)
    heading, columns, *rows = str(plan).splitlines()
    assert heading.startswith(f"{gpu.format.name}, schedule {plan.schedule}")
    assert columns.split() == ["stage", "target", "grid", "threads"]
    assert [row.split()[1:] for row in rows] == [
        [stage.target, str(stage.grid[0]), str(stage.threads[0])] for stage in plan.stages
    ]


def test_what_explain_refuses():
    assert_refused(accy.explain, [np.cumsum, X], {}, TypeError, "one of accy.cumsum, ")
    assert_refused(accy.schedules, [accy.cumsum], {}, TypeError, "'x'")


def test_the_host_path_needs_numpy_alone():
    program = """
import sys, numpy
before = set(sys.modules)
import accy
assert accy.segment_sum(accy.cumsum([1, 2]), [0, 2]).tolist() == [4]
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert set(run_cleanly("-c", program).split()) <= {"accy", "numpy"}


def test_what_transpose_refuses(device):
    matrix = X.reshape(2, 2)
    for options, *refusal in [
        ({"axes": (0,)}, ValueError, "each of the 2 axes"),
        ({"axes": (0, -2)}, ValueError, "each of the 2 axes"),
        ({"axes": (0, 2)}, np.exceptions.AxisError, "axis 2 is out of bounds"),
        ({"axes": (0.0, 1.0)}, TypeError, "axes must be"),
        ({"out": X}, ValueError, "out must have the result's shape"),
        ({"out": np.zeros((2, 2))}, TypeError, "out must have the dtype of x"),
    ]:
        assert_refused(accy.transpose, [matrix], {"device": device} | options, *refusal)


def test_only_the_cpu_transposes_what_is_not_numbers(gpu):
    words = np.array([["a", "b"], ["c", "d"]])
    assert accy.transpose(words).tolist() == [["a", "c"], ["b", "d"]]
    assert_refused(accy.transpose, [words], {"device": gpu}, TypeError, "device='cpu'")


def test_what_tune_refuses(gpu, records):
    schedule = accy.schedules(accy.cumsum, X, device=gpu)[0]
    bad_offsets = accy.asarray([0, 9], gpu)
    for arguments, options, message in [
        ([accy.cumsum, X], {"device": gpu, "schedule": schedule}, "leave schedule= out"),
        ([accy.segment_sum, X, bad_offsets], {"device": gpu}, r"offsets\[1\]"),
    ]:
        assert_refused(accy.tune, arguments, options, ValueError, message)
    assert not records.stored()


@pytest.mark.parametrize("function", [accy.transpose, accy.to_numpy, accy.cumsum])
def test_what_numpy_would_only_wrap(function):
    with pytest.raises(TypeError, match=r"x must hold numbers, .* this generator; pass an array"):
        function(each for each in X)
