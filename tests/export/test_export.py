import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import accy
from accy import pipelines
from accy.cli import main
from accy.cli.accuracy import fault_in
from accy.cli.examples import Example, parameters_of, usual_shape
from accy.export.folder import checksum
from accy.operations.declaration import OPERATIONS
from tests.support import NO_GPU, assert_cumsum, assert_segment_sum, run_cleanly, run_python, sample

FORMATS = {"vulkan": "vulkan_spirv", "cuda": "cuda_ptx"}


def export(folder, operation="cumsum", format="vulkan_spirv", *options):
    assert main(["export", operation, "--format", format, "--out", str(folder), *options]) == 0
    return json.loads((folder / "manifest.json").read_text())


def test_a_manifest_is_enough(vulkan, tmp_path):
    export(tmp_path, "cumsum", "vulkan_spirv", "--dtype", "int32")
    runner = Path(__file__).with_name("without_accy.py")
    assert run_cleanly(runner, tmp_path).split() == ["1000", "300001"]


@pytest.mark.parametrize(
    "operation",
    [
        pytest.param("cumsum", marks=pytest.mark.full),
        "segment_sum",
        pytest.param("transpose", marks=pytest.mark.full),
    ],
)
@pytest.mark.parametrize("format", ["cuda_ptx", "vulkan_spirv", "metal_msl"])
def test_artifacts_agree_with_their_manifest_and_need_no_gpu(tmp_path, operation, format):
    command = ["export", operation, "--format", format, "--dtype", "float16", "--out", tmp_path]
    listed = json.loads(run_cleanly("-m", "accy", *command, "--json", **NO_GPU))["files"]
    assert set(map(Path, listed)) == set(tmp_path.iterdir())
    pipelines.load(tmp_path)
    for kernel in json.loads((tmp_path / "manifest.json").read_text())["kernels"]:
        path, buffers, scalars = tmp_path / kernel["file"], kernel["buffers"], kernel["scalars"]
        if format == "vulkan_spirv":
            subprocess.run(["spirv-val", "--target-env", "vulkan1.1", path], check=True)
            assert kernel["threads"][0] <= 128
            assert kernel["shared_bytes"] <= 16 * 1024
        elif format == "cuda_ptx":
            signature = re.search(
                rf"\.entry {kernel['entry_point']}\((.*?)\)", path.read_text(), re.S
            )
            bits = re.findall(r"\.param \.[ub](\d+)", signature[1])
            assert bits == ["64"] * len(buffers) + ["32"] * len(scalars)
        else:
            (signature,) = re.findall(rf"kernel void {kernel['entry_point']}\(.*", path.read_text())
            slots = [buffer["slot"] for buffer in buffers] + [kernel["scalars_slot"]]
            assert sorted(slots) == list(range(signature.count("[[buffer(")))


@pytest.mark.parametrize("name", ["vulkan", "cuda"])  # The emulator runs no PTX.
def test_a_loaded_export_runs_at_any_size(name, request, tmp_path):
    device = request.getfixturevalue(name)
    programs = {}
    for operation in ("cumsum", "segment_sum", "transpose"):
        export(tmp_path / operation, operation, FORMATS[name])
        programs[operation] = pipelines.load(tmp_path / operation)
    for rows, columns in [(1, 7), (301, 333)]:
        x = sample(rows * columns, "float32")
        result = programs["cumsum"].run(x, scalars=[x.size, 1], device=device)
        assert_cumsum(result, x, exclusive=True)
        offsets = np.int32([-4, 3, x.size + 9, 2, 6])
        result = programs["segment_sum"].run(x, offsets, scalars=[x.size, 4], device=device)
        assert_segment_sum(result, x, offsets)
        result = programs["transpose"].run(x, scalars=[rows, columns], device=device)
        np.testing.assert_array_equal(result, x.reshape(rows, columns).T.reshape(-1))


def test_an_export_keeps_its_bounds_and_its_format(vulkan, tmp_path):
    export(tmp_path / "small", "cumsum", "vulkan_spirv", "--shape", "1000")
    export(tmp_path / "metal", "cumsum", "metal_msl")
    x = sample(70_000, "float32")
    with pytest.raises(accy.LaunchArgumentMismatch, match="bound of 65536"):
        pipelines.load(tmp_path / "small").run(x, scalars=[x.size, 0], device=vulkan)
    with pytest.raises(accy.InvalidArtifact, match="holds metal_msl"):
        pipelines.load(tmp_path / "metal").run(x, scalars=[x.size, 0], device=vulkan)


@pytest.mark.parametrize("depth", [2, 4])
def test_an_export_for_pixels_refuses_another_depth(vulkan, tmp_path, depth):
    export(tmp_path, "transpose", "vulkan_spirv", "--shape", "99,99,3", "--axes", "1,0,2")
    program, x = pipelines.load(tmp_path), sample((5, 6, 3), "float32")
    result = program.run(x, scalars=x.shape, device=vulkan)
    np.testing.assert_array_equal(result, x.transpose(1, 0, 2).reshape(-1))
    with pytest.raises(accy.LaunchArgumentMismatch, match="bound"):
        program.run(sample(30 * depth, "float32"), scalars=[5, 6, depth], device=vulkan)


def test_any_damaged_or_missing_file(tmp_path):
    export(tmp_path)
    for path in tmp_path.iterdir():
        sound = path.read_bytes()
        wrong_digit = sound.replace(b"2048", b"2049") if path.suffix == ".json" else sound[::-1]
        for damaged in (b"", b"[]", sound[: len(sound) // 2], wrong_digit, None):
            path.write_bytes(damaged) if damaged is not None else path.unlink()
            with pytest.raises(
                accy.InvalidArtifact, match=r"^accy\.pipelines\.load: .*export again"
            ):
                pipelines.load(tmp_path)
        path.write_bytes(sound)
    pipelines.load(tmp_path)


def test_a_manifest_may_be_saved_again_in_another_layout(vulkan, tmp_path):
    text = json.dumps(export(tmp_path), indent="\t", sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "manifest.json").write_text(text, encoding="utf-8-sig")
    x = sample(1000, "float32")
    assert_cumsum(pipelines.load(tmp_path).run(x, scalars=[1000, 0], device=vulkan), x)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=2), "version 2, and this accy reads 1"),
        (lambda m: m["kernels"].pop(), "stage 6 .* no entry"),
        (lambda m: m["pipeline"]["stages"][1]["buffers"][0].update(index=9), "out of range"),
        (lambda m: m["kernels"][0].update(grid=[{"ceil_div": [1, 0]}, 1, 1]), "zero divisor"),
        (lambda m: m["kernels"][0].update(threads=["many", 1, 1]), "not of type int"),
        (lambda m: m["kernels"][0].update(file="../other.spv"), "FileNotFoundError"),
    ],
)
def test_loading_validates_beyond_the_checksum(tmp_path, change, message):
    manifest = export(tmp_path, "segment_sum")
    del manifest["sha256"]
    change(manifest)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"sha256": checksum(manifest)}))
    with pytest.raises(accy.InvalidArtifact, match=message):
        pipelines.load(tmp_path)


@pytest.mark.parametrize(
    ("format", "way_out"), [("cuda_ptx", "pip install"), ("metal_msl", "install spirv-cross")]
)
def test_a_missing_compiler_names_the_way_out_and_writes_nothing(tmp_path, format, way_out):
    program = "import sys; sys.modules['cuda'] = None; from accy.cli import main; sys.exit(main())"
    done = run_python(
        "-c", program, "export", "cumsum", "--format", format, "--out", tmp_path, PATH=""
    )
    assert done.returncode == 1
    assert way_out in done.stderr
    assert not list(tmp_path.iterdir())


IDS, ENDS = np.int32([2, 0, 9, 2, 1, -1]), np.int32([0, 1, 1, 6])
X = np.float32([3, -1, 4, 1, -5, 9])


@pytest.mark.parametrize(
    ("call", "operands", "scalars", "expected"),
    [
        ("cummax --shape 9999,3 --axis 0 --reverse", [X], [1, 3, 2, 0], [4, 9, 4, 9, -5, 9]),
        ("cumulative_sum", [X], [1, 6, 1, 0], [0, 3, 2, 6, 7, 2, 11]),
        ("segment_cumsum", [X, ENDS], [6, 3, 1, 0], [3, -1, 3, 4, -1, 8]),
        pytest.param(
            "segment_min --shape 9999,3",
            [X, ENDS],
            [3, 3, 2],
            [3, -1, np.inf, np.inf, -5, 1],
            marks=pytest.mark.full,
        ),
        pytest.param("segment_mean", [X, ENDS], [6, 3], [3, np.nan, 1.6], marks=pytest.mark.full),
        ("segment_sum --ids-dtype int32 --segments 9", [X, IDS], [6, 3], [-1, -5, 4]),
        pytest.param(
            "cumsum --dtype complex64",
            [X],
            [1, 3, 2, 0],
            [3, -1, 7, 0, 2, 9],
            marks=pytest.mark.full,
        ),
        pytest.param(
            "segment_sum --dtype complex64",
            [X, ENDS],
            [3, 3, 2],
            [3, -1, 0, 0, -1, 10],
            marks=pytest.mark.full,
        ),
        pytest.param(
            "segment_sum --shape 3,9999 --axis 1",
            [X, ENDS],
            [3, 3, 2],
            [3, 0, 3, 1, 0, 4],
            marks=pytest.mark.full,
        ),
        ("argsort --descending", [X], [6], [5, 2, 0, 3, 1, 4]),
        ("compress", [X, X > 0], [6, 4], [3, 4, 1, 9]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_family_exports(vulkan, tmp_path, call, operands, scalars, expected):
    operation, *options = call.split()
    export(tmp_path, operation, "vulkan_spirv", *options)
    result = pipelines.load(tmp_path).run(*operands, scalars=scalars, device=vulkan)
    np.testing.assert_allclose(result[0] if operation == "compress" else result, expected, 1e-6)


REFUSED = [
    "scan",
    "segment_scan",
    "segment_reduce",
    "take",
    "sum",
    "min",
    "max",
    "vecdot",
    "zeros",
    "full",
    "bincount",
    "repeat",
    "searchsorted",
    "segment_argsort",
    "segment_softmax",
    "segment_sort",
    "segment_var",
    "top_k",
    "unique",
    *("rolling", "segment_count", "segment_first", "segment_last", "segment_median"),
    *("segment_quantile", "segment_shift", "segment_top_k", "segment_std"),
]
# The tests above run these, or others with the same kernels. The long form runs them here too.
RUN_ABOVE = [name for name in OPERATIONS if re.search("cum|segment|sort|transpose|compress", name)]


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_exported_names_the_way_out(name, tmp_path, capfd):
    assert main(["export", name, "--format", "vulkan_spirv", "--out", str(tmp_path)]) == 1
    (error,) = capfd.readouterr().err.splitlines()
    assert f"call accy.{name} from Python" in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.full] * (name in RUN_ABOVE))
        for name in OPERATIONS
        if name not in REFUSED
    ],
)
def test_every_other_operation_runs_at_other_sizes(vulkan, name, tmp_path):
    scalars = export(tmp_path, name)["pipeline"]["scalars"]
    operation, program = OPERATIONS[name], pipelines.load(tmp_path)
    given = {"include_initial": True} if "include_initial" in parameters_of(operation) else {}
    for power in (3, 15):
        shape = tuple(extent + 1 for extent in usual_shape(operation, power))
        example = Example(operation, shape, "float32", given)
        values, sizes = example.values(), {**example.dry_run(vulkan).main_job().sizes}
        operands = [value for value in values.values() if isinstance(value, np.ndarray)]
        if "mask" in values:  # It comes last, and the caller says how much room the result has.
            operands, sizes["kept"] = operands[::-1], np.count_nonzero(values["mask"])
        result = program.run(*operands, scalars=[sizes[each] for each in scalars], device=vulkan)
        result = result[0] if "mask" in values else result
        shaped = result.reshape(operation.answer(**values).shape)
        assert fault_in(shaped, operation, values) is None
