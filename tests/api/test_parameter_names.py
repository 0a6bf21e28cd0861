"""Any Python name serves for a buffer or a scalar of a user's kernel."""

import keyword

import numpy as np
import pytest

import accy
from accy import pipelines
from accy.export import artifacts
from accy.model.device import ArtifactFormat

pytestmark = pytest.mark.usefixtures("registry_restored")

WORDS = """
    input output out sample filter buffer shared common active half length step floor main vec4
    mat3x2 sampler2D uint float16_t x y float double int long void const unsigned new delete default
    this operator template xor threadIdx block_index KERNEL CUDARTAPI gl_x gl_ GL_core_profile a__b
    __global__ _ x_ accy_Scalars device λ größe 長さ e\u0301
"""
NAMES = [*keyword.kwlist, *WORDS.split(), "long" * 300]
CUDA_START = "KERNEL { unsigned i = block_index() * THREADS + threadIdx.x;"
GLSL_START = "void main() { uint i = GROUP * THREADS + gl_LocalInvocationID.x;"


def register(buffers, scalars, cuda=None, glsl=None):
    return pipelines.register_kernel(
        "test.names",
        buffers=dict.fromkeys(buffers, ("float32", "update")),
        scalars=dict.fromkeys(scalars, "float32"),
        groups=1,
        threads=4,
        cuda=cuda,
        glsl=glsl,
    )


def run(kernel, buffers, scalars, gpu):
    build = pipelines.Builder()
    build.stage(kernel, [build.result("float32", 4, zeroed=True) for _ in range(buffers)], scalars)
    results = build.finish("test.run").run(scalars=[], device=gpu)
    return [accy.to_numpy(each).tolist() for each in results]


def kernel_of(buffers, scalars):
    """Each buffer gets its own scalar, and its place."""
    body = "".join(
        f"\n{buffer}[i] = {scalar}; if (i < 4) {buffer}[i] += float(i) * {scalar} * floor(1.5f);"
        for buffer, scalar in zip(buffers, scalars, strict=True)
    )
    return register(buffers, scalars, f"{CUDA_START}{body}}}", f"{GLSL_START}{body}}}")


def batches():
    """Every name is a buffer in one, and a scalar in another."""
    for start in range(0, len(NAMES), 32):
        names = NAMES[start : start + 32]
        names += ["plain"] * (len(names) % 2)
        yield from ((names[::2], names[1::2]), (names[1::2], names[::2]))


@pytest.mark.parametrize(("buffers", "scalars"), [*batches()])
def test_any_name_works(gpu, buffers, scalars):
    numbers = [k + 0.5 for k in range(len(scalars))]
    results = run(kernel_of(buffers, scalars), len(buffers), numbers, gpu)
    assert results == np.outer(numbers, [1, 2, 3, 4]).tolist()


@pytest.mark.parametrize("format", ["cuda_ptx", "vulkan_spirv", "metal_msl"])
def test_any_name_is_exported_with_its_slot(format):
    buffers, scalars = ["input", "_", "x_", "長さ", "new"], ["out", "double", "a__b", "min", "x"]
    kernel = kernel_of(buffers, scalars)._languages[format != "cuda_ptx"]
    artifact = artifacts.build(kernel, ArtifactFormat(format))
    assert len({*artifact.buffer_slots} - {None}) == len(buffers)


def test_glsl_keeps_its_own_sense_of_a_word(vulkan):
    glsl = """
        #define SCALED(v) (v) * step
        #define LEAST min
        struct Range { float min, x; };  // The length is in out.
        void twice(in float a, out float b) { b = 2.0 * a; return; }
        void main() {
            Range range = Range(LEAST, vec2(x, 9).x);
            float doubled;
            twice(length(vec2(3, 4)) * length, doubled);
            out[THREAD] = SCALED(step(0.0, 1.0)) + min(range.min, min) + doubled + range.x;
            in[THREAD] = float(out.length() >= 4) + return;
            GROUP[GROUP + THREAD] = float(true);
        }"""
    kernel = register(["out", "in", "GROUP"], ["step", "min", "length", "x", "return"], glsl=glsl)
    assert run(kernel, 3, [1, 20, 30, 4000, 7], vulkan) == [[4321] * 4, [8] * 4, [1] * 4]


@pytest.mark.parametrize("name", ["emulator", "cuda"])
def test_cuda_keeps_its_own_sense_of_a_word(request, name):
    cuda = """
        struct Pair { float n, output; __device__ Pair(float n): n(n), output(1) {} };
        __device__ float first(const float* new) { Pair output{*new}; return output.n; }
        KERNEL {
            float* own = (float*)new + threadIdx.x;
            switch (threadIdx.x) { default: *own = (double)n + static_cast<float>(default); }
            output[threadIdx.x] = first(own) + float(double) * sizeof(float) + threadIdx * float;
        }"""
    kernel = register(["new", "output"], ["n", "default", "double", "threadIdx", "float"], cuda)
    artifacts.build(*kernel._languages, ArtifactFormat.CUDA_PTX)
    results = run(kernel, 2, [1, 20, 100, 1000, 5], request.getfixturevalue(name))
    assert results == [[21] * 4, [5421] * 4]


@pytest.mark.parametrize(
    ("name", "language", "source"),
    [
        ("true", "glsl", GLSL_START + "\ny[i] = {}; }"),
        ("THREAD", "glsl", GLSL_START + "\ny[i] = {}; }"),
        ("NULL", "cuda", CUDA_START + "\ny[i] = {}; }"),
        ("double", "cuda", CUDA_START + "\ny[i] = ({} * i); }"),
    ],
)
def test_an_ambiguous_name_is_refused_with_a_way_out(name, language, source):
    with pytest.raises(accy.InvalidArtifact, match=f"line 2, '{name}' could be.*'my_{name}'"):
        register(["y"], [name], **{language: source.replace("{}", name)})
    kernel = register(["y"], [f"my_{name}"], **{language: source.replace("{}", f"my_{name}")})
    artifacts.build(*kernel._languages, kernel._languages[0].format)
