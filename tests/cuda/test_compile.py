"""NVRTC builds the very source that RawModule gets, with no GPU."""

import functools
import re

import numpy as np
import pytest

import accy
from accy.cuda.ptx import compile_ptx
from accy.cuda.source import function_name, source
from accy.runtime.reference import H100
from tests.contract.checks import some
from tests.cuda.costs import occupancy
from tests.gpus import (
    ARITHMETICS,
    MAIN_TYPES,
    SCANS,
    Described,
    blank,
    column_kernels,
    every_kernel,
    fused_calls,
    kernels_of,
    whole_programs,
)


@functools.cache  # Many kernels serve several dtypes.
def build(kernel, architecture):
    # A cached build has no report from the assembler.
    return compile_ptx(kernel, architecture, "--ptxas-options=-v", "--no-cache")


def assert_builds_cleanly(kernel, architecture):
    ptx, log = build(kernel, architecture)
    where = f"{kernel.target}\n{log}"
    assert f".entry {function_name(kernel)}(" in ptx
    assert "warning" not in log, where
    assert " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log, where
    assert sum(map(int, re.findall(r"(\d+) bytes smem", log))) <= kernel.shared_bytes, where


@pytest.mark.parametrize(
    ("dtype", "result", "offsets"),
    [
        ("float32", "float32", "int32"),
        ("float16", "float16", "uint32"),
        pytest.param("int32", "int64", "uint64", marks=pytest.mark.full),
        ("float64", "float64", "int16"),
        pytest.param("int8", "int32", "int8", marks=pytest.mark.full),
    ],
)
def test_no_warnings_and_no_spills(dtype, result, offsets, full):
    schedules = None if full or dtype == "float32" else 1
    for kernel in every_kernel(H100, dtype, result, offsets, schedules):
        assert_builds_cleanly(kernel, "sm_90")


@pytest.mark.parametrize("architecture", ["sm_75", "sm_120"])
def test_older_and_newer_architectures(architecture, full):
    kernels = every_kernel(H100, "float32", "float32", schedules=None if full else 1)
    kernels += column_kernels(H100, "sum", "float32", "float32", schedules=1)
    for kernel in kernels if full else kernels[architecture == "sm_75" :: 2]:
        assert_builds_cleanly(kernel, architecture)


def test_every_schedule_along_axes(full):
    widest = Described(accy.cumprod, blank((9, 48), "float64"), 0)  # It has the smallest tiles.
    kernels = column_kernels(H100, "sum", "float32", "float32") + kernels_of(H100, [widest])
    for kernel in kernels if full else kernels[::3]:
        assert_builds_cleanly(kernel, "sm_90")


@pytest.mark.parametrize("arithmetic", ARITHMETICS, ids="-".join)
def test_every_arithmetic(arithmetic, full):
    kernels = column_kernels(H100, *arithmetic, schedules=1)
    for kernel in kernels if full else kernels[ARITHMETICS.index(arithmetic) % 4 :: 4]:
        assert_builds_cleanly(kernel, "sm_90")


@pytest.mark.parametrize("name", fused_calls())
def test_fused_loads_and_stores(name, full):
    for kernel in kernels_of(H100, [fused_calls()[name]], schedules=None if full else 1):
        assert_builds_cleanly(kernel, "sm_90")


def vector_bytes(ptx, instruction):
    """The size of each vector access."""
    found = re.findall(rf"\b{instruction}\.global(?:\.nc)?\.v(\d)\.[a-z](\d+)", ptx)
    return [int(lanes) * int(bits) // 8 for lanes, bits in found]


@pytest.mark.parametrize(("dtype", "result"), MAIN_TYPES)
def test_a_large_scan_moves_all_its_data_in_vectors(dtype, result):
    plan = Described(accy.cumsum, blank(2**24, dtype), dtype=result).plan(H100)
    (stage,) = plan.stages
    ptx, _ = build(stage.kernel, "sm_90")
    (x,), (y,) = plan.operands, plan.results
    assert sum(vector_bytes(ptx, "ld")) == plan.schedule.items * x.nbytes // x.length
    assert sum(vector_bytes(ptx, "st")) == plan.schedule.items * y.nbytes // y.length
    assert set(vector_bytes(ptx, "st")) == {16}


def test_look_backs_slots_are_whole_volatile_words():
    (stage,) = Described(accy.cumsum, blank(2**24, "int64")).plan(H100).stages
    accesses = re.findall(r"\b(ld|st)\.volatile\.global\.(\S+)", build(stage.kernel, "sm_90")[0])
    assert {(kind, shape[1:]) for kind, shape in accesses} == {("ld", "64"), ("st", "64")}


def float32_instructions(kernel, architecture="sm_90"):
    """Those that compute."""
    found = re.findall(r"^\s*([a-z][\w.]*\.f32\b[\w.]*)", build(kernel, architecture)[0], re.M)
    return {each for each in found if not each.startswith(("ld.", "st.", "mov.", "selp."))}


def flushing(kernel, architecture="sm_90"):
    return {each for each in float32_instructions(kernel, architecture) if ".ftz" in each}


def fused_kernel(function):
    (stage,) = Described(accy.fuse(function), blank(9), blank(9)).plan(H100).stages
    return stage.kernel


@pytest.mark.parametrize(
    ("function", "instruction"),
    [
        (np.add, "add.rn.f32"),
        (np.subtract, "sub.rn.f32"),
        (np.multiply, "mul.rn.f32"),
        (np.divide, "div.rn.f32"),
        (np.less, "setp.lt.f32"),
        (np.equal, "setp.eq.f32"),
        (lambda x, y: np.sqrt(x), "sqrt.rn.f32"),
        (lambda x, y: np.floor(x), "cvt.rmi.f32.f32"),
        (lambda x, y: x.astype("float64"), "cvt.f64.f32"),
        (lambda x, y: x + 0.0, "add.rn.f32"),
    ],
)
def test_an_operation_is_one_instruction_that_keeps_subnormals(function, instruction):
    """One that flushes them has .ftz in its name."""
    assert float32_instructions(fused_kernel(function)) == {instruction}


def test_a_plain_operator_flushes_subnormals_as_it_does_under_cupy(monkeypatch):
    kernel = fused_kernel(np.add)
    plain = source(kernel).replace("#ifdef __CUDA_ARCH__", "#if 0", 1)
    monkeypatch.setattr(
        "accy.cuda.ptx.source", lambda _: re.sub(r"__builtin_(?=\w+f\()", "", plain)
    )
    assert "add.ftz.f32" in compile_ptx(kernel, "sm_90")[0]


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90", "sm_120"])
def test_no_exact_operation_flushes_subnormals(architecture):
    """The emulator cannot show this. A compiler may also make one that does out of other steps."""

    def everything(x, y):
        wide = x.astype("float64")
        arithmetic = x + y, x - y, x * y, x / y, 1 / x, np.sqrt(x), np.floor(x), -x, abs(x), -abs(y)
        tests = x == y, x != y, x < y, x <= y, x > 0, x >= 1e-40, np.isnan(x), np.isfinite(x)
        choices = np.minimum(x, y), np.maximum(x, 0), np.where(x < y, x, y), np.where(x, -y, y)
        casts = wide, (wide * wide).astype("float32"), x.astype("bool"), wide < y
        return *arithmetic, *tests, *choices, *casts

    assert not flushing(fused_kernel(everything), architecture)


LARGE, EDGES = blank(2**24), blank(10**4, "int32")
DEFAULT_CALLS = [
    *(Described(scan, LARGE) for scan in SCANS.values()),
    Described(accy.cumsum, LARGE, dtype="float64"),
    Described(accy.cumsum, blank(2**24, "float64")),
    Described(accy.cumsum, blank(2**24, "float64"), dtype="float32"),
    Described(accy.cumsum, blank((2**18, 64)), 0),
    Described(accy.cumsum, blank((2**18, 64), "float64"), 0),
    Described(accy.cumprod, blank(2**24, "int32")),
    Described(accy.linear_scan, LARGE, LARGE),
    Described(accy.segment_cumsum, LARGE, EDGES),
    Described(accy.segment_mean, LARGE, EDGES),
    Described(accy.segment_prod, LARGE, EDGES),
    Described(accy.segment_argmin, LARGE, EDGES),
    Described(accy.segment_var, LARGE, EDGES),
    Described(accy.searchsorted, LARGE, LARGE),
    Described(accy.sort, LARGE),
]


@pytest.mark.parametrize("call", some(DEFAULT_CALLS[::2], DEFAULT_CALLS[1::2]), ids=repr)
def test_a_large_call_neither_spills_nor_flushes_subnormals(call, full):
    for stage in call.plan(H100).stages:
        assert_builds_cleanly(stage.kernel, "sm_90")
        for architecture in ("sm_90", "sm_120")[: 1 + full]:
            assert not flushing(stage.kernel, architecture), stage.target


def test_cudas_own_functions_do_not_spill():
    """They flush subnormals, as the emulator's do, so its tests check the ways around that."""
    fused = fused_kernel(lambda x, y: (np.log(x), np.tanh(x), x**y, x % y, x // y))
    for kernel in (fused, *kernels_of(H100, [Described(accy.logcumsumexp, LARGE)], schedules=1)):
        assert_builds_cleanly(kernel, "sm_90")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_choice_is_not_taken_for_a_minimum_or_a_maximum(dtype):
    """Those tell -0 from 0, and a comparison does not."""
    choose = accy.fuse(lambda x: (np.where(x < 0, x, 0), np.where(x > -0.0, x, -0.0)))
    (stage,) = Described(choose, blank(9, dtype)).plan(H100).stages
    assert not re.findall(r"\b(?:min|max)[\w.]*\.f\d+", build(stage.kernel, "sm_90")[0])


def test_merge_path_loads_its_rows_in_vectors():
    plan = Described(accy.segment_sum, blank(2**24), blank(10, "int32")).plan(H100)
    assert vector_bytes(build(plan.stages[1].kernel, "sm_90")[0], "ld") == [16] * 4


@pytest.mark.parametrize(
    ("name", "entry", "loaded", "stored"),
    [
        ("fuse", "map", 2, 1),
        ("take rows", "map", 1, 1),
        ("gathered sum", "reduce_tiles", 2, 0),  # The indices and the weights.
        ("mean with a fill", "reduce_tiles", 1, 0),
        ("through an order", "reduce_tiles", 1, 0),  # The order.
        ("affine scan", "look_back", 2, 2),
        ("affine segments", "reduce_tiles", 2, 0),
    ],
)
def test_a_fused_kernel_moves_each_contiguous_array_in_vectors(name, entry, loaded, stored):
    plan = fused_calls()[name].plan(H100)
    (kernel,) = [stage.kernel for stage in plan.stages if stage.kernel.entry == entry]
    ptx, quads = build(kernel, "sm_90")[0], plan.schedule.items // 4
    assert vector_bytes(ptx, "ld") == [16] * loaded * quads
    assert vector_bytes(ptx, "st") == [16] * stored * quads


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
@pytest.mark.parametrize(
    ("operation", "shape", "arguments"),
    [
        (accy.cummax, (10**5, 64), [0]),
        (accy.cummax, (10**5, 3), [0]),
        (accy.cummax, (4096, 4099), [1]),
        (accy.cummax, (8, 2**20), [0]),
        (accy.segment_max, (10**5, 64), [blank(10**4, "int32")]),
        (accy.transpose, (4096, 4096), []),
        (accy.transpose, (512, 512, 64), [(1, 0, 2)]),
    ],
    ids=["columns", "three columns", "lines", "few rows", "features", "matrix", "whole rows"],
)
def test_columns_features_and_transposes_move_16_bytes_at_once(operation, shape, arguments, dtype):
    stages = Described(operation, blank(shape, dtype), *arguments).plan(H100).stages
    kernel = stages[operation is accy.segment_max].kernel
    assert_builds_cleanly(kernel, "sm_90")
    ptx = build(kernel, "sm_90")[0]
    assert set(vector_bytes(ptx, "ld")) == set(vector_bytes(ptx, "st")) == {16}


@pytest.mark.parametrize("width", [33, 40, 65, 100, 129, 1001])
def test_no_width_idles_more_than_a_fifth_of_the_lanes(width):
    (stage,) = Described(accy.cumsum, blank((10**5, width)), 0).plan(H100).stages
    band = dict(stage.kernel.constants)["COLUMNS"]
    assert width >= 0.8 * -(-width // band) * band


@pytest.mark.parametrize("name", whole_programs())
def test_a_whole_program_does_not_spill_and_keeps_half_the_occupancy(name):
    for stage in whole_programs()[name].plan(H100).stages:
        assert_builds_cleanly(stage.kernel, "sm_90")
        ptx, log = build(stage.kernel, "sm_90")
        assert occupancy(stage.kernel, log) >= 0.5, f"{stage.target}\n{log}"
        if (
            stage.kernel.entry.startswith("reduce_") and name != "forces between pairs"
        ):  # Rows of 3.
            assert set(vector_bytes(ptx, "ld")) == {16}, stage.target


def test_a_dot_product_for_each_edge_is_one_launch_that_reduces_by_shuffles():
    (stage,) = whole_programs()["a dot product for each edge"].plan(H100).stages
    ptx, _ = build(stage.kernel, "sm_90")
    assert dict(stage.kernel.constants)["TEAM"] == 64 // 4
    assert "shfl.sync" in ptx
    assert ".shared" not in ptx


@pytest.mark.parametrize("name", ["attention", "a maximum over edges"])
def test_gathered_features_stay_in_registers(name):
    kernel = whole_programs()[name].plan(H100).stages[-3].kernel
    assert kernel.entry == "reduce_bands"
    assert kernel.shared_bytes < dict(kernel.constants)["TILE_ITEMS"] * 64 * 4 / 16


@pytest.mark.parametrize(("fields", "width"), [(3, 17), (3, 18), (5, 17)])
def test_bands_take_accumulators_whose_size_is_not_a_power_of_two(fields, width):
    adding = accy.Operator(lambda a, b: tuple(map(np.add, a, b)), identity=(0,) * fields)
    rows = (blank((5000, width), "float32"),) * fields
    call = Described(accy.segment_reduce, adding, rows, blank(9, "int32"))
    kernel = call.plan(H100, accy.Schedule("merge_bands", 256, 32)).stages[-3].kernel
    assert kernel.entry == "reduce_bands"
    assert_builds_cleanly(kernel, "sm_90")


def test_a_schedules_delays_and_bounds_reach_the_kernel():
    call, found = Described(accy.cumsum, LARGE), {}
    for schedule in call.schedules(H100):
        if (schedule.algorithm, schedule.threads, schedule.items) == ("look_back", 256, 32):
            ptx, _ = build(call.plan(H100, schedule).stages[0].kernel, "sm_90")
            delays = {*map(int, re.findall(r"selp\.\w+\s+%r\d+, (?:0, )?(\d\d+),", ptx))}
            found[str(schedule)] = int(re.search(r"minnctapersm (\d+)", ptx)[1]), delays
    assert found == {
        "look_back 256 x 32": (1, {1140, 688}),
        "look_back 256 x 32, 3 resident": (3, {1140, 688}),
        "look_back 256 x 32, delays of 450 and 350 ns": (1, {450, 350}),
        "look_back 256 x 32, delays of 0 and 20 ns": (1, {20}),
    }


def test_a_sort_counts_its_digits_from_vectors():
    kernel = Described(accy.sort, LARGE).plan(H100).stages[0].kernel
    assert vector_bytes(build(kernel, "sm_90")[0], "ld") == [16] * 4


def test_a_map_that_may_be_in_place_reads_nothing_as_constant():
    assert ".nc" not in build(fused_kernel(np.add), "sm_90")[0]
