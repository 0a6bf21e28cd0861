"""One line for each kind of work: accy beside the fastest library that does it."""

from dataclasses import dataclass

from benchmarks.bench import RESIDENT
from benchmarks.report import targets

# A table, and the rows to take from it. None takes them all.
_CHOSEN = {
    "cumsum by size": None,
    "segment_cumsum by size": None,
    "segment_sum by size": None,
    "segment_sum with ids by size": None,
    "segment_sum by features": ["64, Zipf"],
    "segment_sum with indices by form": ["a sparse matrix times a vector", "64 weighted features"],
    "transpose by size": None,
    "sort by size": None,
    "argsort by size": None,
    "compress by size": None,
    "training, forward and backward": None,
    "accelerated layers, forward and backward": [
        f"{layer}Conv, {graph}"
        for layer in ("GCN", "GAT")
        for graph in ("200,000 edges", "new small batches")
    ],
    "graph layers in JAX, forward and backward": ["GCN by ids, fixed weights"],
    "fused programs": None,
    targets.TABLE: [
        *(f"a sparse matrix times {each}" for each in ("a vector", "16 features", "64 features")),
        "take of rows of 64",
        "sum by 100,000 shuffled ids",
        "three statistics by 100,000 ids",
        "PageRank",
        *("sum by 100,000 sparse keys", "median and deviation by 100,000 keys", "rolling mean"),
    ],
    "Dask, in 16 chunks": None,
}
_NOT_LIBRARIES = ("accy", "copy", "numba")  # Numba's loops are written for the benchmark.


@dataclass(frozen=True)
class Line:
    work: str
    row: dict
    peer: str

    @property
    def speedup(self):
        return 1 / self.row["ratios"][self.peer]


def lines(rows):
    """Of one device's rows, the fastest first. Of a sweep by size, the largest size counts."""
    by_work = {}
    for row in sorted(rows, key=lambda row: row.get("elements", 0)):
        libraries = [name for name in row["ratios"] if not name.startswith(_NOT_LIBRARIES)]
        if libraries and _is_chosen(row):
            work = _work_of(row)
            by_work[work] = Line(work, row, max(libraries, key=row["ratios"].get))
    return sorted(by_work.values(), key=lambda line: -line.speedup)


def _is_chosen(row):
    wanted = _CHOSEN.get(row["table"], [])
    chosen = row.get("sweep") == "work" or wanted is None or row["row"] in wanted
    return chosen and row["section"] == RESIDENT


def _work_of(row):
    table, name = row["table"], row["row"]
    if table == targets.TABLE:
        return name
    match row.get("sweep"):
        case "work":
            return name
        case "size":
            return table.removesuffix(" by size")
        case "features":
            return f"segment_sum of {name.partition(',')[0]} features"
        case "form":
            return f"gather and sum: {name}"
    return f"{table.partition(',')[0]}: {name}"
