"""No shader strays from its buffers. lavapipe forgives that, and a GPU need not."""

import numpy as np
import pytest

import accy
from accy.vulkan import source
from tests.gpus import AFFINE, AXPY
from tests.support import offsets_of


def defaults(operation, *arguments, **options):
    """Runs the first schedule of each algorithm."""
    listed = accy.schedules(operation, *arguments, **options, device="vulkan")
    for schedule in {each.algorithm: each for each in reversed(listed)}.values():
        operation(*arguments, **options, device="vulkan", schedule=schedule)


def test_a_stray_access_is_seen(strayed, monkeypatch):
    read = source.with_includes
    monkeypatch.setattr(
        source, "with_includes", lambda *given: read(*given).replace("= x[", "= x[1u + ")
    )
    accy.cumsum(np.ones(64, "float32"), device="vulkan")
    assert strayed()


# Whole multiples of 256 bytes leave no padding to stray into.
@pytest.mark.parametrize("width", [3, 64, pytest.param(67, marks=pytest.mark.full)])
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


def wild(length):
    """Resident, so that nothing on the host tames them."""
    values = np.resize(np.int64([-1, 2**31, -(2**63), length, 2**32 + 1, 2**63 - 1, 3]), length)
    return accy.asarray(values, "vulkan")


@pytest.mark.parametrize(
    "features",
    [pytest.param((), marks=pytest.mark.full), (4,), pytest.param((3,), marks=pytest.mark.full)],
)
def test_wild_indices_and_ids(strayed, features):
    for rows in (64, 8192):
        x, offsets = np.ones((rows, *features), "float32"), offsets_of([0] * 62 + [rows])
        gathered = {"indices": wild(rows), "weights": np.ones(rows, "float32")}
        defaults(accy.take, x, wild(rows), 0, mode="clip")
        defaults(accy.segment_sum, x, offsets, **gathered, mode="clip")
        defaults(accy.segment_mean, x, segment_ids=wild(rows), num_segments=64, mode="drop", fill=0)
    assert not strayed()


def test_maps_and_operators_of_two_fields(strayed):
    for length in (0, 63, 64, 8192):
        x = np.ones(length, "float32")
        defaults(AXPY, x, x, 2.0)
        defaults(AXPY, x[:, None], x[:64], 2.0)
    defaults(accy.scan, AFFINE, (x, x))
    defaults(accy.segment_reduce, AFFINE, (x, x), offsets_of([0] * 62 + [x.size]))
    assert not strayed()
