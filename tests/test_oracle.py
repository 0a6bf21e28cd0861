"""The oracle can fail: it takes a right answer, and refuses one that is only just wrong."""

import numpy as np
import pytest

from tests.oracle import assert_reduction, assert_scan, assert_segment_scan

CHECKS = {
    "scan": (lambda y, x: assert_scan(y, "sum", x), [1, 3, 6, 10]),
    "reduction": (lambda y, x: assert_reduction(y, "sum", x, [0, 1, 1, 4]), [1, 0, 9]),
    "segment scan": (lambda y, x: assert_segment_scan(y, x, [0, 1, 4]), [1, 2, 5, 9]),
}


@pytest.mark.parametrize(("check", "answer"), CHECKS.values(), ids=CHECKS)
@pytest.mark.parametrize(
    ("dtype", "error"),
    [("int64", 1), ("float16", 2**-7), ("float32", 2e-4), ("float32", np.nan), ("float64", 2e-12)],
)
def test_a_wrong_value_dtype_or_shape_is_refused(check, answer, dtype, error):
    x, right = np.array([1, 2, 3, 4], dtype), np.array(answer, dtype)
    check(right, x)
    off = right.copy()
    off[-1] += error
    for wrong in (off, right.astype("int32"), right[None]):
        with pytest.raises(AssertionError):
            check(wrong, x)
