import functools
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import accy
from accy.vulkan import compiler, msl
from accy.vulkan.float_controls import with_float_controls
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
    "rounding_float32": "RoundingModeRTE 32",
    "rounding_float64": "RoundingModeRTE 64",
}


@pytest.mark.parametrize("features", [[], *([each] for each in FLOAT_CONTROLS), [*FLOAT_CONTROLS]])
def test_a_shader_asks_for_each_float_control_that_the_device_has(features):
    gpu = replace(VULKAN_GPU, features=frozenset(["float64", *features]))
    (stage,) = Described(accy.cumsum, blank(9), dtype="float64").plan(gpu).stages
    binary = with_float_controls(compiler.spirv(stage.kernel), gpu.features)
    tool("spirv-val", "--target-env", compiler.TARGET, binary=binary)
    modes = re.findall(r"OpExecutionMode %main (\w+ \d+)\n", tool("spirv-dis", binary=binary))
    assert sorted(modes) == sorted(FLOAT_CONTROLS[each] for each in features)
    assert with_float_controls(binary, gpu.features) == binary


@pytest.mark.parametrize(
    "call",
    [
        Described(accy.cummax, blank(9)),
        Described(accy.cummin, blank(9, "float16")),
        Described(accy.segment_max, blank(9), blank(3, "int32"), mode="clip"),
        Described(accy.fuse(lambda x: np.log(x) / x), blank(9)),
    ],
    ids=repr,
)
def test_fast_math_finds_no_infinity_or_nan_among_the_constants(call):
    for kernel in kernels_of(SMALLEST, [call], schedules=1):
        folding = ["spirv-opt", "-O", "-", "-o", "-"]
        folded = subprocess.check_output(folding, input=compiler.spirv(kernel))
        assert not re.findall(r"OpConstant %float \S+p\+128", tool("spirv-dis", binary=folded))


def test_exported_metal_turns_fast_math_off_or_else_keeps_its_slow_calls():
    (stage,) = Described(accy.cumsum, blank(9)).plan(SMALLEST).stages
    text = re.sub("#include.*", "", msl.translate(stage.kernel)).encode()
    old, new = (tool("cpp", f"-D__METAL_VERSION__={v}", binary=text) for v in (310, 320))
    assert re.findall("#pragma METAL fp (.*)", new) == ["math_mode(safe)", "contract(off)"]
    assert "optnone" not in new
    assert "#pragma METAL" not in old
    assert "[[clang::optnone]] T spvFAdd(" in old


def test_a_group_that_uses_subgroups_fills_the_widest():
    gpu = replace(VULKAN_GPU, features=frozenset(["subgroups"]))
    calls = [Described(accy.sort, blank(9000)), Described(accy.flatnonzero, blank(9000, bool))]
    kernels = [
        *every_kernel(gpu, "float32", "float32"),
        *column_kernels(gpu, "sum", "float64", "float64"),
        *kernels_of(gpu, calls),
    ]
    threads = {k.launch.threads[0] for k in kernels if "FEWEST_LANES" in dict(k.constants)}
    assert {each % 128 for each in threads} == {0}


def test_a_product_keeps_a_negative_zero_on_metal(vulkan, plant_fault):
    """spirv-cross writes a `precise` product as fma(a, b, 0)."""
    x = accy.asarray(np.float32([-0.0, 2]), vulkan)
    product = "intBitsToFloat(second + 127 << 23)"
    entry = accy.explain(accy.cumprod, x).stages[-1].kernel.entry
    plant_fault(entry, product, f"{product} + unforeseen_float(0u)")
    assert np.signbit(accy.cumprod(np.asarray(x), device=vulkan)).all()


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
