"""PageRank on the best GPU back end present: cumsum builds the graph, segment_sum iterates.

    python examples/pagerank.py [EDGES]

EDGES is a UTF-8 text file with a citation on each line: the cited paper's id, then the citing
paper's, apart by tabs or spaces. Ids are integers, and "# " starts a comment. With no file, it
makes a power-law graph.
"""

import argparse
import importlib
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import accy

DAMPING = 0.85
ITERATIONS = 30
TOLERANCE = 1e-4  # Relative, for every rank, after all the iterations in float32.


def read_citations(path):
    expected = "each line must hold two integer ids, cited then citing, apart by tabs or spaces"
    try:
        with warnings.catch_warnings(action="error"):  # NumPy only warns of an empty file.
            # A bare "#" would pass over a spreadsheet's "#REF!" in silence.
            citations = np.loadtxt(path, np.int64, comments="# ", ndmin=2, encoding="utf-8-sig")
    except (ValueError, Warning) as error:
        raise ValueError(f"{path}: {expected}, in UTF-8 ({error})") from error
    if citations.shape[1] != 2:
        raise ValueError(f"{path}: {expected}")
    return citations


def power_law_citations(papers=300_000, count=3_000_000):
    random = np.random.default_rng(0)
    cited = (papers * random.random(count) ** 4).astype(np.int64)
    return np.stack([cited, random.integers(0, papers, count)], axis=1)


def best_gpu():
    """CUDA, else Vulkan. Unlike device="auto", this takes a software driver before the CPU."""
    for device in accy.devices():
        if device.kind == "cuda":
            return device
    return accy.asarray([0], device="vulkan").device


def pagerank(references, gather_and_sum, xp, dtype):
    """`gather_and_sum(shares)` gives each paper the sum of the shares of those that cite it."""
    papers = references.size
    weights = xp.asarray((1 / np.maximum(references, 1)).astype(dtype))
    dangling = xp.asarray(np.flatnonzero(references == 0))
    ranks = xp.full(papers, 1 / papers, dtype)
    for _ in range(ITERATIONS):
        # A paper that cites nothing shares its rank among all.
        everyone = (1 - DAMPING + DAMPING * ranks[dangling].sum()) / papers
        ranks = everyone + DAMPING * gather_and_sum(ranks * weights)
    return accy.to_numpy(ranks)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, 1000 * (time.perf_counter() - start)


def rank(citations, device):
    ids, edges = np.unique(citations, return_inverse=True)
    cited, citing = edges[np.argsort(edges[:, 0], kind="stable")].T
    references = np.bincount(citing, minlength=ids.size)
    times_cited = np.bincount(cited, minlength=ids.size)

    counts = accy.asarray(np.append(times_cited, 0).astype(np.int32), device)
    # CuPy can gather on the GPU. A Vulkan array cannot, so there each step crosses the bus.
    xp = importlib.import_module("cupy") if device.kind == "cuda" else np
    sources = xp.asarray(np.ascontiguousarray(citing))

    def build_offsets():
        offsets = accy.cumsum(counts, dtype=np.int32, exclusive=True)
        accy.to_numpy(offsets)  # Waits for a GPU that works ahead of Python.
        return offsets

    def with_accy(shares):
        return accy.segment_sum(shares[sources], offsets, device=device)

    def with_numpy(shares):
        return np.bincount(cited, shares[citing], minlength=ids.size)

    first_cumsum_ms = timed(build_offsets)[1]
    offsets, cumsum_ms = timed(build_offsets)
    first_sum_ms = timed(with_accy, xp.zeros(ids.size, np.float32))[1]
    ranks, accy_ms = timed(pagerank, references, with_accy, xp, np.float32)
    expected, numpy_ms = timed(pagerank, references, with_numpy, np, np.float64)
    error = np.max(np.abs(ranks - expected) / expected)
    if not error <= TOLERANCE:
        sys.exit(f"pagerank: the ranks differ from NumPy's by {error:.1e}")

    print(f"device  {device} ({device.name})")
    print(f"graph   {ids.size:,} papers, {cited.size:,} citations")
    print(f"check   the ranks match NumPy's in float64, to within {error:.1e}")
    print(f"\n{'paper':>10}  {'rank':>8}  {'citations':>9}")
    for paper in np.argsort(-ranks, kind="stable")[:10]:
        print(f"{ids[paper]:>10}  {ranks[paper]:.6f}  {times_cited[paper]:>9,}")
    print(f"\n{first_cumsum_ms + first_sum_ms:10.1f} ms  first calls, which load the kernels")
    print(f"{cumsum_ms:10.1f} ms  offsets by accy.cumsum")
    print(f"{accy_ms:10.1f} ms  {ITERATIONS} iterations by accy.segment_sum, gathers included")
    print(f"{numpy_ms:10.1f} ms  {ITERATIONS} iterations by numpy.bincount, gathers included")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("edges", nargs="?", type=Path, help="the file of citations")
    given = parser.parse_args()
    try:
        rank(read_citations(given.edges) if given.edges else power_law_citations(), best_gpu())
    except (accy.AccyError, OSError, ValueError) as error:
        sys.exit(f"pagerank: {error}")


if __name__ == "__main__":
    main()
