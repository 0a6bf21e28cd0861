"""What runs on the workers. Each function is one task of a graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from accy.arguments.call import Call
from accy.arguments.offsets import decreases, group_by_offsets
from accy.arguments.placement import named_device
from accy.cpu.probe import CPU
from accy.operations.chunks.work import Chunk, Fields, Summary, Surroundings, Work, edges_of
from accy.operations.framework.declaration import public
from accy.operations.scans.folds import check_exact_sums_rise
from accy.operations.segments import counts
from accy.operations.transfers import to_numpy


@dataclass(frozen=True)
class OnChunk:
    """One of the work's methods, on a chunk."""

    method: Callable[..., Any]
    work: Work
    device: str | None
    first_row: int

    def __call__(
        self, arrays: list[Any], edges: Any, indices: Any, weights: Any, ids: Any, *others: Any
    ) -> Any:
        def run() -> Any:
            named = {f"x[{k}]" if k else "x": each for k, each in enumerate(arrays)}
            call, accepted = Call.on_all(named, self.device, None)
            call.chunks = 1
            chunk = Chunk(accepted, self.first_row, edges, indices, weights, ids)
            return self.method(self.work, call, self.work.placed(call, chunk), *others)

        try:
            return public(run, f"dask.{self.work.name}")()
        except (IndexError, ValueError) as error:
            error.add_note(
                f"Its positions count from row {self.first_row:,}, where a chunk starts."
            )
            raise


def results(work: Work, call: Call, chunk: Chunk, *surroundings: Any) -> list[Any]:
    return work.result(call, chunk, Surroundings(*surroundings))


def only_result(work: Work, call: Call, chunk: Chunk, *surroundings: Any) -> Any:
    return results(work, call, chunk, *surroundings)[0]


def joined(work: Work, summaries: list[Summary]) -> Summary:
    return reduce(lambda later, earlier: work.joined(earlier, later), reversed(summaries))


def start(work: Work, shape: tuple[int, ...], starts: list[Any]) -> Summary:
    return work.start([*map(to_numpy, starts)], shape)


def merged(work: Work, tables: list[Fields]) -> Fields:
    return reduce(work.merged, tables)


def finished(work: Work, device: str | None, table: Fields) -> list[Any]:
    call = Call(named_device(device), from_host=True, chunks=1)
    return public(work.finished, f"dask.{work.name}")(call, table)


def cut(offsets: Any, bounds: list[int], mode: str) -> list[NDArray[Any]]:
    """Checks offsets, and gives the edges of each chunk. A segment goes to the one it ends in."""
    rows = bounds[-1]
    grouping = group_by_offsets(Call(CPU), to_numpy(offsets), rows, mode)
    for _, check in grouping.checks:
        check(grouping.offsets)
    if not grouping.ordered and decreases(grouping.offsets, rows):
        raise ValueError(
            "offsets that decrease cannot be taken in chunks; compute the arrays, and call the "
            "function of this name in accy itself"
        )
    ends = grouping.offsets[1:].clip(0, min(rows, np.iinfo(grouping.offsets.dtype).max))
    ended = [0, *np.searchsorted(ends, bounds[1:-1], "right").tolist(), ends.size]
    pairs = zip(pairwise(bounds), pairwise(ended), strict=True)
    return [edges_of(grouping.offsets, range(*own), range(*ending)) for own, ending in pairs]


def concatenated(axis: int, parts: list[Any]) -> NDArray[Any]:
    return np.concatenate([*map(to_numpy, parts)], axis)


def without_negatives(x: Any, result: np.dtype[Any]) -> Any:
    call, array = Call.on(x, None, None)
    public(check_exact_sums_rise, "dask.cumsum")(call, array, result)
    return x


def bincount(minlength: int, device: str | None, x: Any, weights: Any) -> NDArray[Any]:
    return to_numpy(counts.bincount(x, weights, minlength, device=device))


def added(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Counts of any lengths."""
    total = np.zeros(max(each.size for each in parts), parts[0].dtype)
    for each in parts:
        total[: each.size] += each
    return total
