"""The CPU run of the .cu files can fail: each fault planted here must be caught."""

import numpy as np
import pytest

import accy
from tests.emulator.launcher import KernelFault
from tests.oracle import assert_scan
from tests.support import assert_cumsum, assert_segment_sum, offsets_of, sample

pytestmark = pytest.mark.usefixtures("emulator")

TICKET = "tile = take_ticket(tile_status);"


def scan(start=0):
    x = sample(200_001, "int32")
    assert_cumsum(accy.cumsum(accy.asarray(x, "cuda")[start:]), x[start:])


def columns():
    x = sample((20_000, 3), "int32")
    assert_scan(accy.cumsum(x, 0, device="cuda"), "sum", x, 0)


def segment_sum():
    offsets = offsets_of([7] * 5000)
    x = sample(offsets[-1], "int32")
    assert_segment_sum(accy.segment_sum(x, offsets, device="cuda"), x, offsets)


def gathered_rows():
    x, offsets = sample((50, 64), "int32"), offsets_of([70] * 50)
    indices = np.arange(offsets[-1]) % 47
    result = accy.segment_sum(x, offsets, indices=indices, device="cuda")
    np.testing.assert_array_equal(result, np.add.reduceat(x[indices], offsets[:-1], dtype=int))


def few_ids():
    x, ids = sample(20_000, "int32"), np.arange(20_000) % 47
    result = accy.segment_sum(x, segment_ids=ids, device="cuda")
    np.testing.assert_array_equal(result, [x[ids == each].sum() for each in range(47)])


@pytest.mark.parametrize(
    ("run", "entry", "before"),
    [
        (scan, "look_back", "= carry;\n    "),
        (scan, "look_back", "last[0]));\n            }\n        }\n    }\n    "),
        (segment_sum, "reduce_tiles", "origin] = 1;\n    }\n    "),
        (segment_sum, "reduce_tiles", "= running;\n    }\n    "),
        (columns, "look_back", "load_cells(tile, access, rows);\n    "),
        (columns, "look_back", "[own_column()] = in_warp;\n    "),
        (columns, "look_back", "before : prefix;\n    }\n    "),
        (gathered_rows, "reduce_bands", "[place] = NONE;\n    "),
        (gathered_rows, "reduce_bands", "origin] = s;\n    }\n    "),
        (gathered_rows, "reduce_bands", "first_ended != NONE;\n    "),
        (few_ids, "fill_tables", "cells[b]);\n    }\n    "),
    ],
)
def test_a_missing_barrier(plant_fault, run, entry, before):
    run()
    plant_fault(entry, f"{before}__syncthreads();", before)
    with pytest.raises(AssertionError, match="Arrays are not equal"):
        run()


@pytest.mark.parametrize(
    ("old", "new", "start", "report"),
    [
        (TICKET, "tile = block_index();", 0, "deadlock"),
        ("access.load_patch_is_aligned() && ", "", 1, "misaligned"),
        ("= at >= begin && at < end ?", "= true ?", 0, "access outside"),
        ("if (at < count) access", "if (at <= count) access", 0, "write outside"),
        (TICKET, TICKET + "if (lane_index() == 5) return;", 0, "lane that has left"),
        (TICKET, TICKET + "if (warp_index() == 1) return;", 0, "thread that has left"),
        ("[lane_index() % WARPS]", "[lane_index()]", 0, "out of bounds"),
        ("unsigned int exclusive)", "uint64 exclusive)", 0, "parameters take"),
    ],
)
def test_faults_are_reported(plant_fault, old, new, start, report):
    scan(start)
    plant_fault("look_back", old, new)
    with pytest.raises(KernelFault, match=report):
        scan(start)


def test_a_cast_that_cpp_leaves_undefined_is_reported(plant_fault):
    plant_fault("map", "(a > Float(LEAST)) & (a < BEYOND) ? a : 0", "a")
    with pytest.raises(KernelFault, match="cast out of range"):
        accy.fuse(lambda x: x.astype("int32"))([1e30], device="cuda")
