"""Sorts and selections as plans: their kernels, scratch, synchronisation, tuning and export."""

import numpy as np
import pytest

import accy
from accy.cli.joining import as_one_pipeline
from accy.export import folder
from accy.primitives.scan import counts
from accy.primitives.stages import Stages
from accy.runtime import planner
from accy.runtime.reference import H100, MODEST_VULKAN_GPU
from accy.vulkan import compiler
from tests.cuda.test_compile import assert_builds_cleanly
from tests.emulator import cupy as emulated_cupy
from tests.gpus import SOFTWARE, VULKAN_GPU, Described, blank
from tests.vulkan.test_shaders import shared_bytes, tool

LENGTH = 2**24
BY_ID = Described(
    accy.segment_sum,
    blank(9000, "int32"),
    segment_ids=blank(9000, "int64"),
    num_segments=300,
    mode="drop",
)
PLANNED_FOR = pytest.mark.parametrize(
    "target", [H100, MODEST_VULKAN_GPU, VULKAN_GPU, SOFTWARE], ids=["H100", "modest", "GPU", "CPU"]
)


def sort(dtype, length=9000):
    return Described(accy.sort, blank(length, dtype))


def argsort(dtype, length=9000):
    return Described(accy.argsort, blank(length, dtype))


def compress(dtype, shape=(9,), axis=0):
    return Described(accy.compress, blank(shape[axis], bool), blank(shape, dtype), axis)


def flatnonzero(length=9):
    return Described(accy.flatnonzero, blank(length, bool))


def own_kernels(target, calls, which=0):
    plans = [p.plan(target, p.schedules(target)[which]) for p in calls]
    stages = [stage for plan in plans for stage in plan.stages]
    return {stage.kernel for stage in stages if not stage.kernel.source.startswith("scan/")}


@pytest.mark.parametrize(
    ("architecture", "which", "calls"),
    [
        ("sm_90", 0, [argsort("float32"), sort("float64"), argsort("int64", 9)]),
        ("sm_90", 0, [compress("complex128"), compress("uint8", (2, 9, 2), 1)]),
        ("sm_90", 0, [BY_ID]),
        ("sm_75", -1, [sort("float16"), flatnonzero()]),
        ("sm_120", -1, [argsort("int8")]),
    ],
)
def test_cuda_kernels_have_no_warnings_and_no_spills(architecture, which, calls):
    for kernel in own_kernels(H100, calls, which):
        assert_builds_cleanly(kernel, architecture)


@pytest.mark.parametrize("target", [MODEST_VULKAN_GPU, SOFTWARE], ids=["modest", "CPU"])
def test_shaders_are_valid_and_ask_for_no_more_than_they_declare(target):
    sorts = [argsort("float16"), sort("float64"), argsort("int8")]
    sorts += [argsort("int64", 9)] * (not target.software)
    selections = [compress("complex128"), compress("uint8", (2, 9, 2), 1), flatnonzero()]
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
    for operation, copies in [(sort, key_bytes), (argsort, 2 * (key_bytes + 4))]:
        call = operation(dtype, LENGTH)
        for schedule in call.schedules(target):
            assert call.plan(target, schedule).scratch_bytes <= (copies + 1.1) * LENGTH


def test_a_sort_on_cuda_moves_nine_words_a_key():
    plan = sort("float32", LENGTH).plan(H100)
    buffers = plan.operands + plan.results + plan.intermediates
    moved = sum(buffers[k].nbytes for stage in plan.stages for k in stage.buffers)
    assert len(plan.stages) == 5
    assert 9 <= moved / (4 * LENGTH) < 9.5  # The rest is the tiles' status.


@PLANNED_FOR
def test_a_selections_scratch_is_its_counts_and_positions(target):
    def scratch_bytes(shape):
        job = compress("float32", shape).dry_run(target).main_job()
        return planner.plan(job.primitive, job.sizes | {"kept": 1000}, target).scratch_bytes

    assert scratch_bytes((LENGTH,)) < LENGTH / 400
    assert scratch_bytes((LENGTH, 8)) == scratch_bytes((LENGTH,)) + 4000


@PLANNED_FOR
def test_counts_are_scanned_by_one_of_scans_own_schedules(target):
    scans = Described(accy.cumsum, blank(1000, "uint32"), dtype="uint32").schedules(target)
    assert all(counts._schedule(Stages(target, {}), few) in scans for few in (False, True))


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


@pytest.mark.parametrize("call", [argsort("float16"), compress("uint8", (2, 9, 2), 1)])
def test_export(call, tmp_path):
    run, format = call.dry_run(MODEST_VULKAN_GPU), MODEST_VULKAN_GPU.format
    (pipeline, scalars), job = as_one_pipeline(run), run.main_job()
    folder.write(job.primitive.operation, pipeline, scalars, job.plan().schedule, format, tmp_path)
    assert folder.read(tmp_path)[0].buffers == pipeline.buffers
