"""Users' own kernels and pipelines."""

import numpy as np
import pytest

import accy
from accy import pipelines
from accy.cuda.ptx import compile_ptx
from accy.pipelines import Scalar, ceil_div
from tests.support import REAL_DTYPES, assert_cumsum, assert_segment_sum, offsets_of, sample

pytestmark = pytest.mark.usefixtures("registry_restored")

CUDA = "KERNEL { unsigned i = block_index() * 64 + threadIdx.x; if (i < n) y[i] = x[i] * factor; }"
GLSL = "void main() { uint i = GROUP * 64 + THREAD; if (i < n) y[i] = x[i] * factor; }"
X = sample(1000, "float32")


def register(target="test.scale", **changes):
    declaration = {
        "buffers": {"x": ("float32", "read"), "y": (np.float32, "write")},
        "scalars": {"n": "uint32", "factor": "float32"},
        "groups": ceil_div(Scalar(0), 64),
        "threads": 64,
        "cuda": CUDA,
        "glsl": GLSL,
    }
    return pipelines.register_kernel(target, **declaration | changes)


def scaling(kernel):
    build = pipelines.Builder()
    n, factor = build.scalar(bound=5000), build.scalar()
    build.stage(kernel, [build.operand("float32", n), build.result("float32", n)], [n, factor])
    return build.finish("test.scaling")


def test_a_kernel_runs_at_any_length_with_typed_scalars(gpu):
    program = scaling(register())
    for length, factor in [(1000, 0.5), (65, -3), (65, 0.0), (65, -0.0), (0, 1)]:
        result = program.run(X[:length], scalars=[length, factor], device=gpu)
        assert result.tobytes() == (X[:length] * np.float32(factor)).tobytes()
    resident = accy.asarray(X, gpu)
    assert type(program.run(resident, scalars=[1000, 1])) is type(resident)
    assert program.explain(resident, scalars=[1000, 1]).stages[0].grid == (16, 1, 1)


@pytest.mark.parametrize("lengths", [[3, 0, 70], [9000, 1, 0, 70_000]])
def test_our_operations_chain(gpu, lengths):
    build = pipelines.Builder()
    rows, segments = build.scalar(), build.scalar()
    x, counts = build.operand("int32", rows), build.operand("int32", 1 + segments)
    offsets, sums = build.intermediate("int32", segments + 1), build.result("int64", segments)
    prefixes = build.result("int64", rows)
    build.cumsum(counts, offsets, exclusive=True)
    build.segment_sum(x, offsets, sums)
    build.cumsum(x, prefixes)
    values = sample(sum(lengths), "int32")
    results = build.finish("test.chain").run(
        values, np.int32([*lengths, 0]), scalars=[values.size, len(lengths)], device=gpu
    )
    assert_segment_sum(results[0], values, offsets_of(lengths))
    assert_cumsum(results[1], values)


def test_a_segment_sum_takes_feature_rows(gpu):
    build = pipelines.Builder()
    rows, segments, width = build.scalar(), build.scalar(), build.scalar()
    x, offsets = build.operand("float32", rows * width), build.operand("int64", segments + 1)
    build.segment_sum(x, offsets, build.result("float32", segments * width))
    program, offsets = build.finish("test.features"), np.array([0, 7, 7, 125])
    result = program.run(X, offsets, scalars=[125, 3, 8], device=gpu)
    assert_segment_sum(result.reshape(3, 8), X.reshape(125, 8), offsets)


def test_a_transpose_chains(gpu):
    build = pipelines.Builder()
    rows, columns = build.scalar(), build.scalar()
    x, flipped = build.operand("float32", rows * columns), build.intermediate("float32", 1000)
    build.transpose(x, flipped, [rows, columns])
    build.stage(register(), [flipped, build.result("float32", 1000)], [1000, 2])
    result = build.finish("test.flip").run(X, scalars=[25, 40], device=gpu)
    np.testing.assert_array_equal(result, 2 * X.reshape(25, 40).T.reshape(-1))


def test_what_is_updated_must_first_be_written_or_zeroed(gpu):
    kernel = register(
        "test.add",
        buffers={"x": ("float32", "read"), "y": ("float32", "update")},
        cuda=CUDA.replace("] =", "] +="),
        glsl=GLSL.replace("] =", "] +="),
    )

    def adding(zeroed):
        build = pipelines.Builder()
        x, y = build.operand("float32", 1000), build.result("float32", 1000, zeroed=zeroed)
        build.stage(kernel, [x, y], [1000, 2])
        return build.finish("test.adding").run(X, scalars=[], device=gpu)

    for _ in range(2):
        np.testing.assert_array_equal(adding(zeroed=True), 2 * X)
    with pytest.raises(accy.InvalidArtifact, match="not zeroed"):
        adding(zeroed=False)


def test_declared_shared_memory_is_held_to_the_limit(gpu):
    with pytest.raises(accy.DeviceLimitExceeded, match="shared memory"):
        scaling(register(shared_bytes=2**20)).run(X, scalars=[1000, 1], device=gpu)


def test_our_operations_check_their_buffers(gpu):
    build = pipelines.Builder()
    n = build.scalar()
    build.cumsum(build.operand("float32", n), build.result("float32", ceil_div(n, 2)))
    with pytest.raises(accy.LaunchArgumentMismatch, match=r"\[1000, 1000\], not \[1000, 500\]"):
        build.finish("test.short").run(X, scalars=[1000], device=gpu)


def test_a_call_that_does_not_fit(gpu):
    program = scaling(register())
    program.run(X, scalars=[1000, 1], device=gpu)
    for operands, scalars in [
        ([X], [1001, 1]),
        ([X], [1000.0, 1]),
        ([X], [1000]),
        ([X.astype("int32")], [1000, 1]),
        ([X, X], [1000, 1]),
        ([np.zeros(5001, "float32")], [5001, 1]),
    ]:
        with pytest.raises(accy.LaunchArgumentMismatch, match=r"^accy\.pipelines\.Program\.run: "):
            program.run(*operands, scalars=scalars, device=gpu)
    with pytest.raises(TypeError, match="scalars must be"):
        program.run(X, scalars=1000, device=gpu)
    with pytest.raises(ValueError, match="runs on a GPU"):
        program.run(X, scalars=[1000, 1])


def test_a_kernel_for_cuda_alone_is_invalid_on_vulkan(vulkan):
    with pytest.raises(accy.InvalidArtifact, match=r"stage 0 .*VULKAN_SPIRV"):
        scaling(register(glsl=None)).run(X, scalars=[1000, 1], device=vulkan)


def test_a_compiler_error_counts_the_authors_lines(vulkan):
    program = scaling(register("test.typo", glsl="void main() {\n  y[0] = z;\n}"))
    with pytest.raises(accy.InvalidArtifact, match=r":2: 'z'"):
        program.run(X, scalars=[1000, 1], device=vulkan)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"target": ""}, accy.InvalidArtifact, "empty target"),
        ({"target": "accy.kernel.clear"}, ValueError, "does not start with"),
        ({"version": 0}, accy.InvalidArtifact, "version 0"),
        ({"cuda": None, "glsl": None}, TypeError, "source text"),
        ({"buffers": {"x": "float32"}}, TypeError, "buffers must be like"),
        ({"buffers": {}}, accy.InvalidArtifact, "no buffers"),
        ({"buffers": {"x": ("float32", "rw")}}, accy.InvalidArtifact, "'rw'"),
        ({"buffers": {"n": ("float32", "read")}}, accy.InvalidArtifact, "distinct identifiers"),
        ({"scalars": {"n": int}}, accy.InvalidArtifact, "scalar n is int64"),
        ({"buffers": {"x": ("float16", "read")}}, TypeError, "GLSL has only"),
        ({"scalars": {f"s{i}": "uint32" for i in range(33)}}, accy.InvalidArtifact, "at most 32"),
        ({"buffers": {"x": ("complex64", "read")}}, TypeError, "two for an element"),
        ({"threads": 0}, accy.InvalidArtifact, "threads must be"),
        ({"groups": Scalar(2)}, accy.InvalidArtifact, "scalar index 2"),
    ],
)
def test_bad_declarations(changes, error, message):
    with pytest.raises(error, match=rf"^accy\.pipelines\.register_kernel: .*{message}"):
        register(**changes)


def test_a_target_is_registered_once_for_each_version(vulkan):
    register(cuda=None)
    with pytest.raises(accy.InvalidArtifact, match="already registered"):
        register()
    program = scaling(register(version=2, glsl=GLSL.replace("* factor", "+ factor")))
    assert program.run(X, scalars=[1000, 1], device=vulkan).tolist() == (X + 1).tolist()


def test_a_stage_takes_a_registered_kernel_and_declared_buffers():
    build = pipelines.Builder()
    with pytest.raises(TypeError, match="register_kernel"):
        build.stage("test.scale", [], [])
    with pytest.raises(accy.InvalidArtifact, match="not one of this builder's"):
        build.stage(register(), ["x"], [])
    x, y = build.operand("float32", 3), build.result("float32", 3)
    with pytest.raises(accy.InvalidArtifact, match="not one of this builder's"):
        build.cumsum(pipelines.Builder().operand("float32", 3), y)
    with pytest.raises(accy.InvalidArtifact, match=r"Builder\.cumsum: y is also an input"):
        build.cumsum(x, x)


@pytest.mark.parametrize("factor", [-2, 0.5])
def test_a_constant_scalar_keeps_its_type(gpu, factor):
    build = pipelines.Builder()
    buffers = build.operand("float32", 1000), build.result("float32", 1000)
    build.stage(register(), buffers, [1000, factor])
    np.testing.assert_array_equal(
        build.finish("test.by").run(X, scalars=[], device=gpu), factor * X
    )


def test_our_kernels_names_are_free_for_a_users(gpu):
    helpers = "float ceil_div(float a) { return a; }\nstruct Scalars { int UNROLL, CUSTOM; };\n"
    kernel = register(cuda=f"__device__ {helpers}{CUDA}", glsl=helpers + GLSL)
    assert scaling(kernel).run(X, scalars=[1000, 1], device=gpu).tobytes() == X.tobytes()


@pytest.mark.parametrize("name", ["emulator", "cuda"])
def test_every_cuda_buffer_dtype(name, request):
    build, results = pipelines.Builder(), {f"of_{dtype}": dtype for dtype in REAL_DTYPES}
    stores = " ".join(
        f"{buffer}[0] = {'__half(1.f)' if dtype == 'float16' else 1}; "
        f"static_assert(sizeof(*{buffer}) == {np.dtype(dtype).itemsize});"
        for buffer, dtype in results.items()
    )
    kernel = register(
        buffers={buffer: (dtype, "write") for buffer, dtype in results.items()},
        scalars={},
        groups=1,
        threads=1,
        cuda=f"KERNEL {{ {stores} }}",
        glsl=None,
    )
    compile_ptx(*kernel._languages, "sm_90")
    build.stage(kernel, [build.result(dtype, 1) for dtype in REAL_DTYPES], [])
    ones = build.finish("test.ones").run(scalars=[], device=request.getfixturevalue(name))
    assert [each.tolist() for each in ones] == [[1]] * len(REAL_DTYPES)
