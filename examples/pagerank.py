"""PageRank that never leaves the device: it uploads the graph, iterates, and downloads the ranks.

    python examples/pagerank.py [EDGES] [--source-first | --target-first] [--device DEVICE]

EDGES is a UTF-8 text file, or a .gz of one, with an edge on each line: two integer ids, apart by a
comma, a semicolon, a tab or spaces. The source, which is the citing paper, comes first, as in
SNAP's files. In a .cites file, such as Cora's, the target does. A header such as `target,source`
overrides that, and the two flags override both. There may be a title, quotes, comments that start
with # or %, and other columns, such as weights, which are not used. With no file, it makes a
power-law graph.
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from edge_list import read_edges

import accy

DAMPING = 0.85
ITERATIONS = 30
TOLERANCE = 1e-4  # Relative, for every rank, after all the iterations in float32.


def power_law_citations(papers=300_000, count=3_000_000):
    random = np.random.default_rng(0)
    cited = (papers * random.random(count) ** 4).astype(np.int64)
    return np.stack([cited, random.integers(0, papers, count)], axis=1)


@accy.fuse
def iterate(ranks, references, citing, by_cited):
    """Each paper shares its rank among those that it cites, or among all if it cites none."""
    papers, shares = len(ranks), ranks / np.maximum(references, 1)
    received = accy.segment_sum(shares[citing], by_cited)
    spare = np.where(references == 0, ranks, 0).sum()
    return (1 - DAMPING) / papers + DAMPING * (received + spare / papers)


class Graph:
    """The citations on a device, sorted by the cited paper, so that they are read in order."""

    def __init__(self, cited, citing, papers, device):
        cited, citing = accy.asarray(cited, device), accy.asarray(citing, device)
        groups = accy.segments(segment_ids=cited, num_segments=papers)
        self.citing, self.by_cited = accy.take(citing, groups.order), accy.segments(groups.offsets)
        ones = accy.full(citing.shape, 1, np.float32, device=device)
        self.references = accy.segment_sum(ones, segment_ids=citing, num_segments=papers)
        self.device = device


def pagerank(graph):
    papers = len(graph.by_cited)
    ranks = accy.full(papers, 1 / papers, np.float32, device=graph.device)
    for _ in range(ITERATIONS):
        ranks = iterate(ranks, graph.references, graph.citing, graph.by_cited)
    return accy.to_numpy(ranks)


def pagerank_in_numpy(cited, citing, papers):
    references = np.bincount(citing, minlength=papers)
    ranks = np.full(papers, 1 / papers)
    for _ in range(ITERATIONS):
        received = np.bincount(cited, (ranks / np.maximum(references, 1))[citing], papers)
        ranks = (1 - DAMPING + DAMPING * ranks[references == 0].sum()) / papers + DAMPING * received
    return ranks


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, 1000 * (time.perf_counter() - start)


def rank(citations, devices):
    ids, edges = np.unique(citations, return_inverse=True)
    cited, citing = np.ascontiguousarray(edges.T, np.int32)
    by_cited = np.argsort(cited, kind="stable")  # NumPy too is faster on sorted edges.
    expected, numpy_ms = timed(pagerank_in_numpy, *edges[by_cited].T.copy(), ids.size)
    print(f"graph   {ids.size:,} papers, {cited.size:,} citations")
    print(f"\nMilliseconds for {ITERATIONS} iterations, and the download of the ranks:")
    print(f"{'device':10}{'sorting':>9}{'first run':>11}{'next run':>10}{'speed':>8}{'error':>9}")
    print(f"{'NumPy':10}{'':20}{numpy_ms:10.1f}{1:7.1f}x")
    for device in devices:
        graph, graph_ms = timed(Graph, cited, citing, ids.size, device)
        first_ms = timed(pagerank, graph)[1]  # It compiles the kernels.
        ranks, next_ms = timed(pagerank, graph)
        error = np.max(np.abs(ranks - expected) / expected)
        times = f"{graph_ms:9.1f}{first_ms:11.1f}{next_ms:10.1f}{numpy_ms / next_ms:7.1f}x"
        print(f"{device!s:10}{times}{error:9.1e}")
        if not error <= TOLERANCE:
            sys.exit(f"pagerank: on {device}, the ranks differ from NumPy's by {error:.1e}")

    print("\ncheck   the ranks match NumPy's in float64")
    print(f"\n{'paper':>10}  {'rank':>8}  {'citations':>9}")
    times_cited = np.bincount(cited, minlength=ids.size)
    for paper in np.argsort(-ranks, kind="stable")[:10]:
        print(f"{ids[paper]:>10}  {ranks[paper]:.6f}  {times_cited[paper]:>9,}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("edges", nargs="?", type=Path, help="the file of citations")
    order = parser.add_mutually_exclusive_group()
    flag = partial(order.add_argument, dest="source_first", action="store_const")
    flag("--source-first", const=True, help="each line is the citing paper, then the cited")
    flag("--target-first", const=False, help="each line is the cited paper, then the citing")
    parser.add_argument("--device", help="default: each usable one")
    given = parser.parse_args()
    try:
        if given.edges:
            edges, reading = read_edges(given.edges, given.source_first)
            citations = edges[:, ::-1]
            print(f"edges   {reading}")
            print("        to choose: --source-first or --target-first", end=" ")
            print("(make: SOURCE_FIRST=1 or TARGET_FIRST=1)")
        else:
            citations = power_law_citations()
        rank(citations, [given.device] if given.device else accy.devices())
    except (accy.AccyError, OSError, ValueError) as error:
        sys.exit(f"pagerank: {error}")


if __name__ == "__main__":
    main()
