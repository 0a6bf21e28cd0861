"""Sorts and selections as plans: their kernels, scratch, synchronisation, tuning and export."""

import numpy as np
import pytest

import accy
from accy.export import folder
from accy.ops.compress import Compress
from accy.ops.counts import Tiling
from accy.ops.scan import Scan
from accy.ops.segment import SegmentReduction
from accy.ops.segment_ids import ById
from accy.ops.sort import Sort
from accy.runtime import planner
from accy.runtime.reference import H100, MODEST_VULKAN_GPU
from accy.vulkan import compiler
from tests.cuda.test_compile import assert_builds_cleanly
from tests.emulator import cupy as emulated_cupy
from tests.gpus import SOFTWARE, VULKAN_GPU
from tests.vulkan.test_shaders import shared_bytes, tool

LENGTH = 2**24
BY_ID = ById(SegmentReduction("sum", "int32", "int64", "uint32", 9, 300), False, "int64", True)
PLANNED_FOR = pytest.mark.parametrize(
    "target", [H100, MODEST_VULKAN_GPU, VULKAN_GPU, SOFTWARE], ids=["H100", "modest", "GPU", "CPU"]
)


def own_kernels(target, problems, which=0):
    plans = [planner.plan(p, target, list(planner.schedules(p, target))[which]) for p in problems]
    stages = [stage for plan in plans for stage in plan.stages]
    return {stage.kernel for stage in stages if ".scan" not in stage.target}


@pytest.mark.parametrize(
    ("architecture", "which", "problems"),
    [
        ("sm_90", 0, [Sort("argsort", "float32", 9), Sort("sort", "float64", 9)]),
        ("sm_90", 0, [Compress("complex128", 9, 9), Compress("uint8", 9, 9, 2, 2)]),
        ("sm_90", 0, [BY_ID]),
        ("sm_75", -1, [Sort("sort", "float16", 9), Compress(None, 9, 9)]),
        ("sm_120", -1, [Sort("argsort", "int8", 9)]),
    ],
)
def test_cuda_kernels_have_no_warnings_and_no_spills(architecture, which, problems):
    for kernel in own_kernels(H100, problems, which):
        assert_builds_cleanly(kernel, architecture)


@pytest.mark.parametrize("target", [MODEST_VULKAN_GPU, SOFTWARE], ids=["modest", "CPU"])
def test_shaders_are_valid_and_ask_for_no_more_than_they_declare(target):
    sorts = [Sort("argsort", "float16", 9), Sort("sort", "float64", 9), Sort("argsort", "int8", 9)]
    selections = [Compress("complex128", 9, 9), Compress("uint8", 9, 9, 2, 2), Compress(None, 9, 9)]
    for kernel in own_kernels(target, [*sorts, *selections, *[BY_ID] * (not target.software)]):
        binary = compiler.spirv(kernel)
        tool("spirv-val", "--target-env", compiler.TARGET, binary=binary)
        listing = tool("spirv-dis", "--raw-id", binary=binary)
        assert listing.count("OpCapability") == 1, kernel.target  # So no subgroup operation.
        assert shared_bytes(listing) <= kernel.shared_bytes, kernel.target
        assert not (target.software and "OpControlBarrier" in listing), kernel.target


@PLANNED_FOR
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_a_sorts_scratch_is_about_twice_its_keys_and_indices(target, dtype):
    key_bytes = np.dtype(dtype).itemsize
    for operation, copies in [("sort", key_bytes), ("argsort", 2 * (key_bytes + 4))]:
        problem = Sort(operation, dtype, LENGTH)
        for schedule in planner.schedules(problem, target):
            assert planner.plan(problem, target, schedule).scratch_bytes <= (copies + 1.1) * LENGTH


@PLANNED_FOR
def test_a_selections_scratch_is_its_counts_and_positions(target):
    flat, rows = Compress("float32", LENGTH, 1000), Compress("float32", LENGTH, 1000, 1, 8)
    assert planner.plan(flat, target).scratch_bytes < LENGTH / 400
    assert (
        planner.plan(rows, target).scratch_bytes == planner.plan(flat, target).scratch_bytes + 4000
    )


@PLANNED_FOR
def test_counts_are_scanned_by_one_of_scans_own_schedules(target):
    scans = list(planner.schedules(Scan("sum", "uint32", "uint32", 1000), target))
    for problem in (Sort("sort", "uint32", LENGTH), Compress(None, LENGTH, 1)):
        for schedule in planner.schedules(problem, target):
            assert all(Tiling(target.format, schedule, few).scan in scans for few in (False, True))


def test_only_selections_read_from_the_device_and_only_once(emulator, monkeypatch):
    reads, asnumpy = [], emulated_cupy.asnumpy
    monkeypatch.setattr(emulated_cupy, "asnumpy", lambda x: reads.append(x.size) or asnumpy(x))
    x, mask = accy.asarray(np.ones(99, np.float32), emulator), accy.asarray([True] * 99, emulator)
    accy.sort(x), accy.argsort(x), accy.explain(accy.compress, mask, x)
    assert reads == []
    accy.compress(mask, x), accy.flatnonzero(mask)
    assert reads == [1, 1]


def test_a_sort_can_be_captured_in_a_graph(cuda):
    import cupy

    keys = np.random.default_rng(0).random(100_000, np.float32)
    x = accy.asarray(keys[::-1], cuda)
    with cupy.cuda.Stream() as stream:
        accy.argsort(x)  # Loads the kernels, and fills the pool.
        stream.begin_capture()
        order = accy.argsort(x)
        graph = stream.end_capture()
        x.set(keys)
        graph.launch(stream)
        np.testing.assert_array_equal(order.get(), np.argsort(keys, kind="stable"))


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        (accy.argsort, [np.ones(300, np.int8)]),
        (accy.compress, [np.ones(300, bool), np.ones((300, 3), np.float32), 0]),
        (accy.flatnonzero, [np.ones(300, bool)]),
    ],
)
def test_tuning_chooses_the_plan(emulator, records, operation, arguments):
    record = accy.tune(operation, *arguments, device=emulator)
    plan = accy.explain(operation, *arguments, device=emulator)
    assert (plan.tuned, plan.schedule) == (True, record.schedule)


@pytest.mark.parametrize("problem", [Sort("argsort", "float16", 9), Compress("uint8", 9, 9, 2, 2)])
def test_export(problem, tmp_path):
    schedule, format = planner.plan(problem, MODEST_VULKAN_GPU).schedule, MODEST_VULKAN_GPU.format
    folder.write(problem, schedule, format, tmp_path)
    pipeline, _ = folder.read(tmp_path)
    assert pipeline.buffers == problem.pipeline(schedule, format).buffers
