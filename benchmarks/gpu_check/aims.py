"""Times the work that has a speed target on an H100, and every fused program. pytest runs it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pytest

import accy
from benchmarks import cases
from benchmarks.programs import PROGRAMS, Graph, resident
from benchmarks.selection import Values

TABLE = "aims"


class Aim(NamedTuple):
    words: str
    times: float  # accy should be this many times as fast as the rival.
    rival: str  # The rival's name starts with this.


COPY = Aim("90% of a copy", 0.9, "copy")
CUB = Aim("level with CUB", 1, "cub.")
CUSPARSE = Aim("level with cuSPARSE", 1, "torch CSR")  # On CUDA, PyTorch calls cuSPARSE for it.
SCATTER = Aim("3 times PyTorch's gather and scatter", 3, "torch gather and scatter")


def sparse_product(n, features):
    """A sparse product that gathers `n` elements in all, with about 16 entries in each row."""
    edges = n // features
    return cases.sparse_product(Graph(edges // 16, edges), features)


# Each entry has a case, an aim and a size. The size is well past the GPU's cache, but small enough
# for NumPy to compute the expected answer in seconds.
WORK = {
    "cumsum": (cases.cumsum, COPY, 2**28),
    "segment_sum": (cases.segment_sum, COPY, 2**28),
    "transpose": (cases.transpose, COPY, 2**28),
    "sort": (cases.sort, CUB, 2**24),
    "argsort": (cases.argsort, CUB, 2**24),
    "a sparse matrix times a vector": (partial(sparse_product, features=1), CUSPARSE, 2**26),
    "a sparse matrix times 64 features": (partial(sparse_product, features=64), CUSPARSE, 2**27),
}


def beside(bench, *peers):
    """Returns the bench with these peers on CUDA, and with no peers on Vulkan.

    Vulkan's peers would run on the CPU, where these sizes take too long.
    """
    return replace(bench, chosen_peers=peers if bench.device.kind == "cuda" else [])


@pytest.mark.sweep(shrunk=Values([1], smoke=[2**14]), work=Values([*WORK], smoke=[*WORK]))
def test_an_operation(bench, shrunk, work):
    make, aim, n = WORK[work]
    beside(bench, "cub", "torch").compare("aim", work, make(n // shrunk), table=TABLE, aim=aim)


@pytest.mark.sweep(shrunk=Values([1], smoke=[2**10]), name=Values([*PROGRAMS], smoke=[*PROGRAMS]))
def test_a_fused_program(bench, device, shrunk, name):
    program, graph = PROGRAMS[name], Graph(2**16 // shrunk, 2**20 // shrunk)
    arguments = program.arguments(graph)
    ours = partial(accy.fuse(program.function), *resident(arguments, device), device=device)
    facts = {"elements": graph.edges, "dtype": "edges"}
    facts |= {"aim": SCATTER} if name == "attention" else {}
    beside(bench, "torch_eager").compare_program(TABLE, name, program, arguments, ours, **facts)
