"""No shader strays from its buffers. lavapipe forgives that, and a GPU need not."""

import numpy as np
import pytest

import accy
from accy.vulkan import compiler
from tests.support import offsets_of


def defaults(operation, *arguments, **options):
    """Runs the first schedule of each algorithm."""
    listed = accy.schedules(operation, *arguments, **options, device="vulkan")
    for schedule in {each.algorithm: each for each in reversed(listed)}.values():
        operation(*arguments, **options, device="vulkan", schedule=schedule)


def test_a_stray_access_is_seen(strayed, monkeypatch):
    read = compiler.read_with_includes
    monkeypatch.setattr(
        compiler, "read_with_includes", lambda *given: read(*given).replace("= x[", "= x[1u + ")
    )
    accy.cumsum(np.ones(64, "float32"), device="vulkan")
    assert strayed()


# Whole multiples of 256 bytes leave no padding to stray into.
@pytest.mark.parametrize("width", [3, 64, 67])
def test_rows_that_fill_their_buffer(strayed, width):
    for rows in (0, 64 * 5 + 21 * (width == 3), 8192):
        x = np.ones((rows, width), "float32")
        defaults(accy.cumsum, x, 0, reverse=True)
        defaults(accy.segment_sum, x, offsets_of([0] * 30 + [rows] + [0] * 32))
    assert not strayed()


def test_every_other_family(strayed):
    for length in (0, 64, 8192):
        x = np.ones(length, "float32")
        defaults(accy.cumsum, x)
        defaults(accy.cumulative_sum, x, include_initial=True)
        defaults(accy.sort, x)
        defaults(accy.compress, x > 0, x)
        defaults(accy.transpose, x.reshape(-1, 4))
    assert not strayed()
