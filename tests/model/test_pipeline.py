from dataclasses import replace

import numpy as np
import pytest

from accy import ArtifactFormat, DeviceLimitExceeded, InvalidArtifact, LaunchArgumentMismatch
from accy.model.builder import PipelineBuilder
from accy.model.derivation import Binary, Scalar, ceil_div
from accy.model.device import Limits
from accy.model.kernel import BufferParameter, Kernel, ScalarParameter
from accy.model.launch import Launch
from accy.model.pipeline import Bound, Buffer, Reference, Role
from accy.model.registry import Registry
from accy.model.resolver import Resolver
from accy.model.validation import validate

CUDA = ArtifactFormat.CUDA_PTX
LIMITS = Limits(threads=64, shared_bytes=256, grid=(65535,) * 3, buffers=3, buffer_bytes=20_000)


def resolve(pipeline, scalars, format, limits):
    return Resolver(pipeline, format, limits).plan(scalars)


def kernel(target, *access, scalars=("uint32",)):
    return Kernel(
        target,
        1,
        CUDA,
        "source",
        target,
        tuple(BufferParameter(f"b{i}", "float32", mode) for i, mode in enumerate(access)),
        tuple(ScalarParameter(f"s{i}", dtype) for i, dtype in enumerate(scalars)),
        Launch.derived(ceil_div(Scalar(0), 64), 64),
        shared_bytes=256,
    )


@pytest.fixture
def scan():
    """Scan blocks of 64, scan their aggregates, add the prefixes."""
    build = PipelineBuilder()
    length = build.scalar(bound=5000)
    blocks = ceil_div(length, 64)
    x, y = build.operand("float32", length), build.result("float32", length)
    totals, bases = build.intermediate("float32", blocks), build.intermediate("float32", blocks)
    build.stage(kernel("blocks", "read", "write", "write"), [x, y, totals], [length])
    build.stage(kernel("totals", "read", "write"), [totals, bases], [blocks])
    build.stage(kernel("add", "update", "read"), [y, bases], [length])
    return build.build("scan")


def test_a_three_stage_scan(scan):
    plan = resolve(scan, [5000], CUDA, LIMITS)
    assert [buffer.length for buffer in plan.intermediates] == [79, 79]
    assert plan.scratch_bytes == 2 * 79 * 4
    assert [stage.scalars for stage in plan.stages] == [(5000,), (79,), (5000,)]
    assert [stage.grid for stage in plan.stages] == [(79, 1, 1), (2, 1, 1), (79, 1, 1)]
    assert [stage.buffers for stage in plan.stages] == [(0, 1, 2), (2, 3), (1, 3)]


def test_empty_grids_are_not_launched(scan):
    assert resolve(scan, [0], CUDA, LIMITS).stages == ()


@pytest.mark.parametrize("scalars", [[5001], [5000.0], [], [-1], [1, 2]])
def test_scalars_that_do_not_fit(scan, scalars):
    with pytest.raises(LaunchArgumentMismatch):
        resolve(scan, scalars, CUDA, LIMITS)


def test_scalars_take_the_kernels_types():
    build = PipelineBuilder()
    scalars = [build.scalar() for _ in range(3)]
    typed = kernel("typed", "write", scalars=("uint32", "float32", "int32"))
    build.stage(typed, [build.result("float32", 1)], scalars)
    pipeline = build.build("typed")
    (stage,) = resolve(pipeline, [1, 0.5, -2], CUDA, LIMITS).stages
    assert stage.scalars == (1, 0.5, -2)
    assert list(map(type, stage.scalars)) == [np.uint32, np.float32, np.int32]
    for wrong in ([1, 0.5, 2.0], [1, 0.5, 2**31], [1, "half", 2]):
        with pytest.raises(LaunchArgumentMismatch, match="must be a"):
            resolve(pipeline, wrong, CUDA, LIMITS)


@pytest.mark.parametrize("limit", ["threads", "shared_bytes", "buffers", "buffer_bytes"])
def test_each_limit_is_named_with_the_need(scan, limit):
    need = getattr(LIMITS, limit)
    with pytest.raises(DeviceLimitExceeded, match=rf"needs? {need:,} .* {need - 1:,};"):
        resolve(scan, [5000], CUDA, replace(LIMITS, **{limit: need - 1}))


def test_a_pipeline_for_cuda_alone_is_invalid_for_vulkan(scan):
    with pytest.raises(InvalidArtifact, match=r"stage 0 \('blocks'\): no entry .* VULKAN_SPIRV"):
        validate(scan, ArtifactFormat.VULKAN_SPIRV)


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"target": ""}, "empty target"),
        ({"version": 0}, "version 0"),
        ({"stages": ()}, "no stages"),
        ({"results": (Buffer("float32", 1),) * 2}, "no stage writes result 1"),
        ({"results": (Buffer("float32", 1.5),)}, "neither an integer"),
        ({"results": (Buffer("object", 1),)}, "which no kernel takes"),
        ({"bounds": (Bound(Scalar(1), 5),)}, "scalar index 1 .* bound"),
        ({"results": (Buffer("float32", Scalar(3)),)}, "scalar index 3 .* result 0"),
        ({"results": (Buffer("float32", ceil_div(Scalar(0), 0)),)}, "zero divisor"),
    ],
)
def test_invalid_pipelines(scan, change, rule):
    with pytest.raises(InvalidArtifact, match=rule):
        validate(replace(scan, **change), CUDA)


TOTALS = Reference(Role.INTERMEDIATE, 0)


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"target": ""}, "empty target"),
        ({"version": 0}, "version 0"),
        ({"version": 2}, "no entry"),
        ({"buffers": (TOTALS,)}, "1 buffers, where the kernel takes 2"),
        ({"buffers": (TOTALS, Reference(Role.INTERMEDIATE, 2))}, "intermediate 2 is out of range"),
        ({"buffers": (TOTALS, Reference(Role.RESULT, -1))}, "result -1 is out of range"),
        ({"buffers": (TOTALS, Reference(Role.OPERAND, 0))}, "would write to operand 0"),
        ({"buffers": (TOTALS, TOTALS)}, "passed twice"),
        ({"buffers": (Reference(Role.INTERMEDIATE, 1), TOTALS)}, "before any stage writes it"),
        ({"scalars": ()}, "0 scalars, where the kernel takes 1"),
        ({"scalars": (Scalar(1),)}, "scalar index 1"),
        ({"scalars": (ceil_div(Scalar(0), 0),)}, "zero divisor"),
        ({"scalars": (ceil_div(Scalar(0), 64) * 0,)}, "zero scale"),
        ({"scalars": (Binary("power", 2, 2),)}, "unknown operator"),
    ],
)
def test_invalid_stages_are_named(scan, change, rule):
    first, second, third = scan.stages
    with pytest.raises(InvalidArtifact, match=f"stage 1 .*{rule}"):
        validate(replace(scan, stages=(first, replace(second, **change), third)), CUDA)


def test_a_buffer_of_the_wrong_dtype(scan):
    with pytest.raises(InvalidArtifact, match=r"stage 0 .* operand 0 is int32"):
        validate(replace(scan, operands=(Buffer("int32", 1),)), CUDA)


def test_a_launch_is_derived_from_the_stages_own_scalars(scan):
    stray = replace(kernel("stray", "read", "write"), launch=Launch.derived(Scalar(1), 64))
    pipeline = replace(
        scan, scalar_count=2, stages=(replace(scan.stages[1], target="stray"),), kernels=(stray,)
    )
    with pytest.raises(InvalidArtifact, match=r"scalar index 1 .* launch"):
        validate(pipeline, CUDA)


def test_the_registry_holds_one_entry_for_each_name(scan):
    registry, entry = Registry(scan.kernels), scan.kernels[-1]
    assert registry.find("add", 1, CUDA) is entry
    with pytest.raises(InvalidArtifact, match="already registered"):
        registry.add(entry)
    for other in (replace(entry, version=2), replace(entry, format=ArtifactFormat.METAL_MSL)):
        registry.add(other)
        assert registry.find("add", other.version, other.format) is other


def test_two_kernels_of_one_name_are_invalid(scan):
    with pytest.raises(InvalidArtifact, match="already registered"):
        validate(replace(scan, kernels=(*scan.kernels, kernel("add", "write"))), CUDA)
