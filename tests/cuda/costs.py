"""Prints what the benchmarked programs cost on CUDA: launches, waits, bytes and registers.

It runs each one on the emulator, at its full size, with resident arguments. That takes a minute.
"""

import re
import sys
from collections import Counter

import numpy as np

import accy
from accy.cuda.backend import CudaBackend
from accy.cuda.ptx import compile_ptx
from benchmarks.programs import PROGRAMS, Graph, describe
from tests.emulator import cupy as emulated


def registers_in(log):
    return int(re.search(r"Used (\d+) registers", log)[1])


def occupancy(kernel, log):
    """The share of an H100's 64 warps for each multiprocessor, by the assembler's report."""
    warps, shared = (
        kernel.launch.threads[0] // 32,
        sum(map(int, re.findall(r"(\d+) bytes sm", log))),
    )
    # Each quarter of a multiprocessor has 512 registers for a lane, and gives them out in eights.
    by_registers = 4 * (512 // (-(-registers_in(log) // 8) * 8)) // warps
    by_shared_memory = 228 * 1024 // (shared + 1024)  # The system keeps 1 KiB for each block.
    return min(by_registers, by_shared_memory, 64 // warps, 32) * warps / 64


def bytes_moved(plan):
    """Each buffer counts once for each stage that has it, or twice if that updates it."""
    buffers = *plan.operands, *plan.results, *plan.intermediates
    return sum(each.nbytes for each in buffers if each.zeroed) + sum(
        buffers[position].nbytes * (1 + (parameter.access == "update"))
        for stage in plan.stages
        for position, parameter in zip(stage.buffers, stage.kernel.buffers, strict=True)
    )


def costs_of(function, arguments, monkeypatch):
    """The counts for one call on the emulator, and the kernels that it launches."""
    counts, kernels, run, download = Counter(), set(), CudaBackend.run, CudaBackend.download

    def resident(each):
        if isinstance(each, accy.Segments):
            counts["least"] += 4 * each.offsets.size
            return accy.segments(accy.asarray(each.offsets.astype("int32"), "cuda"))
        counts["least"] += getattr(each, "nbytes", 0)
        return accy.asarray(each, "cuda") if isinstance(each, np.ndarray) else each

    def counted_run(backend, plan, *given, **options):
        counts.update(launches=len(plan.stages), moved=bytes_moved(plan))
        kernels.update(stage.kernel for stage in plan.stages)
        return run(backend, plan, *given, **options)

    def counted_download(backend, array):
        counts["waits"] += 1
        return download(backend, array)

    given = [*map(resident, arguments)]
    with monkeypatch.context() as patched:
        patched.setattr(CudaBackend, "run", counted_run)
        patched.setattr(CudaBackend, "download", counted_download)
        results = accy.fuse(function)(*given)
    counts["least"] += sum(r.nbytes for r in (results if type(results) is tuple else [results]))
    return counts, kernels


def calls(graph, rows):
    """Each program's function and arguments, by name."""
    named = {name: (each.function, each.arguments(graph)) for name, each in PROGRAMS.items()}
    ids = np.random.default_rng(0).integers(1000, size=rows, dtype="int32")
    return named | {"three statistics": (describe, [*graph.values(2, rows), ids, 1000])}


if __name__ == "__main__":
    import pytest

    sys.modules["cupy"] = emulated
    for name, call in calls(Graph(), 2**22).items():
        if sys.argv[1:] in ([], [name]):
            counts, kernels = costs_of(*call, pytest.MonkeyPatch())
            logs = {
                k: compile_ptx(k, "sm_90", "--ptxas-options=-v", "--no-cache")[1] for k in kernels
            }
            counts["registers"] = max(map(registers_in, logs.values()))
            print(name, dict(counts), "occupancy", min(map(occupancy, logs, logs.values())))
