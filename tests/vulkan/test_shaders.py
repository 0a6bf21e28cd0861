import functools
import re
import subprocess
from dataclasses import replace

import pytest

import accy
from accy.vulkan import compiler
from tests.gpus import (
    ARITHMETICS,
    MAIN_TYPES,
    SMALLEST,
    SOFTWARE,
    VULKAN_GPU,
    Described,
    blank,
    column_kernels,
    every_kernel,
    fused_calls,
    kernels_of,
)

COPY = Described(accy.transpose, blank(9)).plan(SMALLEST).stages[0].kernel


def tool(*command, binary):
    done = subprocess.run([*command, "-"], input=binary, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def shared_bytes(listing):
    """The size of the Workgroup variables, with no padding."""
    defined = dict(re.findall(r"(%\d+) = (Op.*)", listing))

    def size(name):
        opcode, *operands = defined[name].split()
        if opcode in ("OpTypeArray", "OpTypeVector"):
            count = defined[operands[1]].split()[-1] if opcode == "OpTypeArray" else operands[1]
            return size(operands[0]) * int(count)
        if opcode == "OpTypePointer":
            return size(operands[1])
        return sum(map(size, operands)) if opcode == "OpTypeStruct" else 4

    return sum(map(size, re.findall(r"OpVariable (%\d+) Workgroup", listing)))


@functools.cache  # Many kernels serve several dtypes.
def checked_shared_bytes(kernel, allowed=()):
    binary = compiler.spirv(kernel)
    tool("spirv-val", "--target-env", compiler.TARGET, binary=binary)
    listing = tool("spirv-dis", "--raw-id", binary=binary)
    assert {*re.findall(r"OpCapability (\w+)", listing)} <= {"Shader", *allowed}, kernel.target
    assert shared_bytes(listing) <= kernel.shared_bytes, kernel.target
    return shared_bytes(listing)


@pytest.mark.parametrize(("dtype", "result"), [*MAIN_TYPES[:3], ("int8", "int32")])
def test_shaders_are_valid_and_ask_for_no_more_than_they_declare(dtype, result):
    kernels = every_kernel(SOFTWARE, dtype, result)
    assert max(map(checked_shared_bytes, kernels)) > 16_384  # So the listing was really read.


@pytest.mark.parametrize("arithmetic", ARITHMETICS[::2], ids="-".join)
def test_every_arithmetic_fits_the_smallest_gpu(arithmetic):
    kernels = column_kernels(SMALLEST, *arithmetic, schedules=1)
    assert 4096 < max(map(checked_shared_bytes, kernels)) <= SMALLEST.limits.shared_bytes


@pytest.mark.parametrize(
    ("feature", "call", "capability"),
    [
        ("float64", Described(accy.cumsum, blank(9, "float64")), "Float64"),
        ("int64", Described(accy.cumsum, blank(9, "int64")), "Int64"),
        ("narrow_storage", Described(accy.sort, blank(9, "int8")), "StorageBuffer8BitAccess"),
        ("subgroups", Described(accy.cumsum, blank((9000, 16)), 0), "GroupNonUniformShuffle"),
        ("subgroups", Described(accy.argsort, blank(9000)), "GroupNonUniformBallot"),
    ],
)
def test_a_feature_is_used_where_the_device_has_it(feature, call, capability):
    with_it = replace(VULKAN_GPU, features=frozenset([feature]))
    allowed = "GroupNonUniform", "GroupNonUniformShuffle", capability
    kernels = kernels_of(with_it, [call], schedules=1)
    for kernel in kernels:
        checked_shared_bytes(kernel, allowed)
    assert f"OpCapability {capability}\n" in tool("spirv-dis", binary=compiler.spirv(kernels[-1]))


FLOAT_CONTROLS = {
    "subnormal_float32": "DenormPreserve 32",
    "subnormal_float64": "DenormPreserve 64",
    "special_float32": "SignedZeroInfNanPreserve 32",
    "special_float64": "SignedZeroInfNanPreserve 64",
}


@pytest.mark.parametrize("features", [[], *([each] for each in FLOAT_CONTROLS), [*FLOAT_CONTROLS]])
def test_a_shader_asks_for_each_float_control_that_the_device_has(features):
    gpu = replace(VULKAN_GPU, features=frozenset(["float64", *features]))
    (stage,) = Described(accy.cumsum, blank(9), dtype="float64").plan(gpu).stages
    binary = compiler.spirv(stage.kernel)
    tool("spirv-val", "--target-env", compiler.TARGET, binary=binary)
    modes = re.findall(r"OpExecutionMode %main (\w+Preserve \d+)", tool("spirv-dis", binary=binary))
    assert sorted(modes) == sorted(FLOAT_CONTROLS[each] for each in features)


@pytest.mark.parametrize("name", fused_calls())
def test_fused_loads_and_stores(name, full):
    for gpu in (SOFTWARE, SMALLEST):
        for kernel in kernels_of(gpu, [fused_calls()[name]], schedules=None if full else 1):
            assert checked_shared_bytes(kernel) <= gpu.limits.shared_bytes


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    monkeypatch.setenv("ACCY_CACHE_DIR", str(tmp_path))
    seen, compile_ = [], compiler._compile
    monkeypatch.setattr(compiler, "_compile", lambda *given: seen.append(1) or compile_(*given))
    return seen


def test_a_shader_is_compiled_once_for_each_text(compilations, tmp_path):
    assert compiler.spirv(COPY) == compiler.spirv(COPY)
    assert len(compilations) == len(list(tmp_path.rglob("*.spv"))) == 1
    compiler.spirv(replace(COPY, constants=(*COPY.constants, ("OTHER", 1))))
    assert len(compilations) == 2


def test_another_glslang_compiles_a_shader_again(compilations, monkeypatch):
    compiler.spirv(COPY)
    monkeypatch.setattr(compiler.binding(), "GLSLANG_VERSION", (0, 0, 1))
    compiler.spirv(COPY)
    assert len(compilations) == 2


@pytest.mark.parametrize("damaged", ["*.spv", "*.sha256"])
@pytest.mark.parametrize("keep", [0, 40])
def test_a_damaged_cache_entry_is_compiled_again(compilations, tmp_path, damaged, keep):
    binary = compiler.spirv(COPY)
    (path,) = tmp_path.rglob(damaged)
    path.write_bytes(path.read_bytes()[:keep])
    assert compiler.spirv(COPY) == compiler.spirv(COPY) == binary
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written(monkeypatch, tmp_path):
    binary = compiler.spirv(COPY)
    (tmp_path / "file").touch()
    monkeypatch.setenv("ACCY_CACHE_DIR", str(tmp_path / "file"))
    assert compiler.spirv(COPY) == binary


def test_a_shader_that_does_not_compile():
    with pytest.raises(accy.InvalidArtifact, match=r"(?s)accy.kernel.transpose.* .*'extent0'"):
        compiler.spirv(replace(COPY, scalars=()))
