"""Every kernel compiles and links for x86-64 and Arm, on Linux, macOS and Windows."""

import functools
from pathlib import Path

import numpy as np
import pytest

import accy
from accy.cpu import compiler, source, toolchain
from accy.cpu.probe import processor
from accy.cpu.system import Platform
from accy.expressions.tracing import UFUNCS
from accy.primitives.segment import screen
from accy.primitives.segment.ids_on_cpu import SortIds
from accy.primitives.segment.slots import FindSlots
from accy.runtime import planner
from tests.forms import covering

# How each library starts, and the bytes that name its processor, with their offset.
FORMATS = {
    Platform("linux", "x86_64"): (b"\x7fELF", 18, b"\x3e\0"),
    Platform("linux", "aarch64"): (b"\x7fELF", 18, b"\xb7\0"),
    Platform("darwin", "x86_64"): (b"\xcf\xfa\xed\xfe", 4, b"\x07\0\0\x01"),
    Platform("darwin", "aarch64"): (b"\xcf\xfa\xed\xfe", 4, b"\x0c\0\0\x01"),
    Platform("win32", "x86_64"): (b"MZ", 120, b"PE\0\0\x64\x86"),
    Platform("win32", "aarch64"): (b"MZ", 120, b"PE\0\0\x64\xaa"),
}


@accy.fuse
def every_function_of_floats(x):
    """Windows links only if toolchain.py lists all that these call."""
    ufuncs = [each for each in UFUNCS if any(t.startswith("d") for t in each.types)]
    return [each(*[x, x + 1][: each.nin]) for each in sorted(ufuncs, key=str)]


@functools.cache
def kernels():
    """One for each entry of each file, and the arithmetic in both precisions."""
    x, ids = np.zeros(2**18, "float32"), np.arange(2**18) % 100
    rows, offsets, explain = x.reshape(-1, 64), np.array([0, 7, 2**18]), accy.explain
    plans = [
        *(explain(each, x) for each in (accy.cumsum, accy.cumprod, accy.cummax, accy.argsort)),
        *(explain(each, x, offsets) for each in (accy.segment_softmax, accy.segment_sort)),
        explain(accy.segment_sum, x, offsets, mode="clip"),
        explain(accy.segment_sum, rows, segment_ids=ids[: len(rows)]),
        explain(accy.segment_sum, x.reshape(-1, 2), segment_ids=ids[::2]),
        explain(accy.segment_sum, x, segment_ids=ids, num_segments=2**18),
        explain(accy.vecdot, rows, rows[0]),
        explain(accy.sum, x.reshape(2, -1), 1),
        explain(accy.transpose, rows),
        explain(accy.compress, x == 0, x),
        explain(accy.searchsorted, x, x),
        explain(accy.bincount, ids),
        explain(accy.rolling, "max", x, 20),
        explain(accy.segment_median, x, segment_ids=ids),
    ]
    plans += [explain(accy.top_k, each, 2) for each in (rows, x.reshape(-1, 8))]
    few = SortIds("sort_ids", "int32", in_order=False), {"rows": 900, "segments": 9}
    plans.append(planner.plan(*few, processor(), compiles=True))
    plans.append(planner.plan(*screen.within("int32", 2**18, range(9)), processor()))
    hashing = FindSlots("find_slots", "uint64"), {"count": 2**18, "capacity": 2**15}
    plans.append(planner.plan(*hashing, processor()))
    by_entry = {(s.kernel.source, s.kernel.entry): s.kernel for each in plans for s in each.stages}
    arithmetic = [explain(every_function_of_floats, x.astype(each)) for each in ("f4", "f8")]
    return [*by_entry.values(), *(stage.kernel for each in arithmetic for stage in each.stages)]


def test_the_calls_reach_every_file_of_kernels():
    files = {str(each.relative_to(source.FOLDER)) for each in source.FOLDER.rglob("*.cpp")}
    assert {f"{each.source}.cpp" for each in kernels()} == files - {"launch.cpp"}
    assert FORMATS.keys() == toolchain.TRIPLES.keys()


@pytest.mark.parametrize(
    ("system", "architecture"), covering(["linux", "win32", "darwin"], ["aarch64", "x86_64"])
)
def test_every_kernel_builds(system, architecture, monkeypatch):
    platform = Platform(system, architecture)
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.delenv("ACCY_CXXFLAGS", raising=False)
    bundled, (magic, offset, machine) = toolchain.chosen_compiler(), FORMATS[platform]
    assert Path(bundled[0]).parent.name == "ziglang"
    for text in [source.launcher_source(), *map(source.source, kernels())]:
        library = compiler.build(bundled, text, platform)
        assert library.startswith(magic)
        assert library[offset:].startswith(machine)
        assert b"entry" in library
