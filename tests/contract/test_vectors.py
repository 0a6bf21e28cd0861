"""Kernels move vectors where a shape allows, and single elements where it does not."""

import numpy as np
import pytest

import accy
from tests.forms import covering
from tests.oracle import assert_reduction, assert_scan
from tests.support import offsets_of, sample


def for_a_real_gpu(operation, *arguments, **options):
    """On lavapipe, the default schedules are others."""
    listed = accy.schedules(operation, *arguments, **options)
    return next(s for s in listed if not s.algorithm.endswith(("serial", "direct", "walk")))


def placed(x, gpu):
    """On CUDA, also at an address that no vector can start from."""
    yield accy.asarray(x, gpu)
    if gpu.kind == "cuda":
        yield accy.asarray(np.append(x.flat[:1], x), gpu)[1:].reshape(x.shape)


# Whole rows, which vectors run across; vectors within rows; narrow bands; and shorter vectors.
@pytest.mark.quick("plain_vulkan", width=[3, 32, 33], dtype=["int8"])
@pytest.mark.parametrize(
    ("width", "dtype"), covering([1, 3, 17, 32, 33, 34, 48], ["int8", "int32"])
)
def test_columns(gpu, width, dtype):
    for rows in (9001 // width * 2, 1024 * 16 // width + 1):
        x, options = sample((rows, width), dtype), {"axis": 0, "dtype": dtype}
        offsets = offsets_of([3, 0, rows // 2, 1, 1, 2, rows - rows // 2 - 7])
        for resident in placed(x, gpu):
            schedule = for_a_real_gpu(accy.cumsum, resident, **options, reverse=True)
            result = accy.cumsum(resident, **options, reverse=True, schedule=schedule)
            assert_scan(result, "sum", x, 0, dtype=dtype, reverse=True)
            if width > 1:
                schedule = for_a_real_gpu(accy.segment_sum, resident, offsets, **options)
                result = accy.segment_sum(resident, offsets, **options, schedule=schedule)
                assert_reduction(result, "sum", x, offsets, dtype)


@pytest.mark.parametrize(("dtype", "width"), [("uint8", 4112), ("float16", 4100), ("int64", 4097)])
def test_a_walk_down_few_rows(gpu, dtype, width):
    x = sample((5, width), dtype)
    for resident in placed(x, gpu):
        schedule = accy.Schedule("column_walk", 128, 256)
        assert_scan(accy.cummax(resident, 0, schedule=schedule), "max", x, 0)


@pytest.mark.quick("plain_vulkan", dtype=["uint16"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "uint64"])
def test_transposes(gpu, dtype, full):
    shapes = [(272, 144), (272, 147), (20_000, 2), (2, 20_000), (144, 80, 3), (9, 7, 32)]
    for shape in shapes if full or dtype == "uint8" else shapes[:2]:
        x, axes = sample(shape, dtype), (1, 0, 2)[: len(shape)]
        for resident in placed(x, gpu):
            schedule = for_a_real_gpu(accy.transpose, resident, axes)
            result = accy.transpose(resident, axes, schedule=schedule)
            np.testing.assert_array_equal(accy.to_numpy(result), x.transpose(axes))


def test_an_out_that_no_vector_can_start_from(emulator):
    x, offsets = sample((3000, 8), "float32"), offsets_of([3] * 1000)
    calls = [
        (lambda **out: accy.cumsum(resident, 0, **out), x),
        (lambda **out: accy.segment_sum(resident, offsets, **out), x[:1000]),
        (lambda **out: accy.transpose(resident, **out), x.T),
    ]
    resident = accy.asarray(x, emulator)
    for call, like in calls:
        _, out = placed(like, emulator)
        assert accy.to_numpy(call(out=out)).tobytes() == accy.to_numpy(call()).tobytes()
