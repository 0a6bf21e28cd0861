"""Small inputs of the kinds that other libraries have got wrong."""

import numpy as np
import pytest

import accy
from tests.support import every_schedule


def floats(*values):
    return np.array(values, "float32")


CASES = {
    "no elements": (accy.cumsum, [np.zeros((0, 4), "float32")], {}, floats()),
    "empty axis": (
        accy.cumsum,
        [np.zeros((0, 4), "float32")],
        {"axis": 0},
        np.zeros((0, 4), "float32"),
    ),
    "cast before the sum": (accy.cumsum, [floats(0.6, 0.6)], {"dtype": "int32"}, np.int32([0, 0])),
    "reverse by subtraction": (
        accy.cumsum,
        [floats(1e9, 2, 3)],
        {"reverse": True},
        floats(1e9, 5, 3),
    ),
    "reverse and exclusive": (
        accy.cumsum,
        [floats(1, 2, 3)],
        {"reverse": True, "exclusive": True},
        floats(5, 3, 0),
    ),
    "no rows of features": (
        accy.segment_sum,
        [np.zeros((0, 2), "float32"), [0, 0, 0, 0]],
        {},
        np.zeros((3, 2), "float32"),
    ),
    "NaN dropped": (accy.segment_max, [floats(4, np.nan, 9, 1), [0, 3, 4]], {}, floats(np.nan, 1)),
    "no axes": (accy.cumsum, [np.array(7, "float32")], {}, floats(7)),
    "negative stride": (accy.cumsum, [floats(*range(1, 7))[::-2]], {}, floats(6, 10, 12)),
    "unaligned view": (accy.cumsum, [floats(*range(8))[1:6]], {}, floats(1, 3, 6, 10, 15)),
    "widening": (accy.cumsum, [np.int32([2**31 - 1, 1])], {}, np.int64([2**31 - 1, 2**31])),
    "narrow accumulator": (
        accy.cumsum,
        [np.ones(3000, "float16")],
        {},
        np.arange(1, 3001).astype("float16"),
    ),
    "overflow": (accy.cumsum, [floats(3e38, 3e38, 1)], {}, floats(3e38, np.inf, np.inf)),
    "exclusive by subtraction": (
        accy.cumsum,
        [floats(1, np.inf, 2)],
        {"exclusive": True},
        floats(0, 1, np.inf),
    ),
    "empty segment": (accy.segment_sum, [floats(5, 6, 7), [0, 2, 2, 3]], {}, floats(11, 0, 7)),
    "no segments": (accy.segment_sum, [floats(), [0]], {}, floats()),
    "no rows": (accy.segment_sum, [floats(), [0, 0, 0, 0]], {}, floats(0, 0, 0)),
    "segments by subtraction": (
        accy.segment_sum,
        [floats(1e9, 2, 3), [0, 1, 3]],
        {},
        floats(1e9, 5),
    ),
    "uneven segments": (
        accy.segment_sum,
        [floats(*range(1, 17)), [0, 3, 3, 10, 16]],
        {},
        floats(6, 0, 49, 81),
    ),
    "transpose": (
        accy.transpose,
        [np.float32([[1, 2, 3], [4, 5, 6]])],
        {},
        np.float32([[1, 4], [2, 5], [3, 6]]),
    ),
    "clipped offsets": (
        accy.segment_sum,
        [floats(1, 2, 4, 8), [-2, 2, 9, 4]],
        {"mode": "clip"},
        floats(3, 12, 0),
    ),
}
# Each schedule would compile kernels for these alone, and other suites try theirs.
DEFAULT_ONLY = {"cast before the sum", "NaN dropped", "empty axis", "no rows of features"}


@pytest.mark.parametrize("resident", [False, True], ids=["from the host", "resident"])
def test_known_answers(device, thin, resident):
    for name, (operation, given, options, expected) in CASES.items():
        arguments = [accy.asarray(a, device) for a in given] if resident else given
        before = [accy.to_numpy(argument).copy() for argument in arguments]
        schedules = thin(every_schedule(operation, *arguments, **options, device=device))
        for schedule in schedules[:1] if name in DEFAULT_ONLY else schedules:
            result = operation(*arguments, **options, device=device, schedule=schedule)
            assert type(result) is type(arguments[0])
            np.testing.assert_array_equal(
                accy.to_numpy(result), expected, f"{name}, {schedule}", strict=True
            )
        for argument, original in zip(arguments, before, strict=True):
            np.testing.assert_array_equal(accy.to_numpy(argument), original, name)


def test_more_segments_than_a_grid_axis_holds(device, thin):
    x, offsets = np.arange(70_000, dtype="float32"), np.arange(70_001)
    for schedule in thin(every_schedule(accy.segment_sum, x, offsets, device=device)):
        result = accy.segment_sum(x, offsets, device=device, schedule=schedule)
        np.testing.assert_array_equal(result, x)


@pytest.mark.parametrize("width", [2, 5])
def test_more_rows_than_a_grid_axis_holds(device, width):
    x = np.arange(70_000 * width, dtype="float32").reshape(70_000, width)
    np.testing.assert_array_equal(accy.cumsum(x, 1, device=device), np.cumsum(x, 1))


def test_in_place(device):
    a = accy.asarray(floats(1, 2, 3), device)
    assert accy.cumsum(a, out=a, exclusive=True) is a
    assert accy.to_numpy(a).tolist() == [0, 1, 3]
