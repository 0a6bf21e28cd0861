"""What runs on the workers. Each function is one task of a graph."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from accy.arguments.array_like import ArrayLike
from accy.arguments.keys import is_missing
from accy.arguments.placement import DeviceLike, accept, choose_device
from accy.cpu.probe import CPU
from accy.dask.graph import STAND_IN
from accy.expressions.dtypes import Dtype
from accy.operations.declaration import public
from accy.operations.segments import counts
from accy.operations.transfers import to_numpy
from accy.program.checks import Check, Rule
from accy.program.chunks.loads import Load, Region
from accy.program.chunks.work import Chunk, Fields, Summary, Surroundings, Work, decreases, edges_of
from accy.program.running import Site, Task
from accy.runtime.arrays import Array, HostArray, Integers, reinterpreted
from accy.runtime.devices import parse


def name_of(device: DeviceLike) -> str | None:
    """For each worker to look up."""
    if device is None:
        return None
    kind, index = parse(device)
    return kind if index is None else f"{kind}:{index}"


@dataclass(frozen=True)
class OnChunk:
    """Calls `method(work, site, chunk, ...)`."""

    name: str
    method: Callable[..., object]
    work: Work
    device: str | None

    def __call__(
        self,
        region: Region,
        arrays: list[Array],
        edges: Integers | None,
        ids: Array | None,
        *others: object,
    ) -> object:
        def run() -> object:
            site, accepted = _site_of([*arrays, *([] if ids is None else [ids])], self.device)
            chunk = Chunk(region, accepted[: len(arrays)], edges, *accepted[len(arrays) :])
            return self.method(self.work, site, chunk, *others)

        return public(run, f"dask.{self.name}")()


def summary(work: Work, site: Site, chunk: Chunk) -> Summary:
    return work.summary(site, chunk)


def results(work: Work, site: Site, chunk: Chunk, *surroundings: object) -> list[Array]:
    return work.result(chunk, Surroundings(*surroundings)).run(site)  # type: ignore[arg-type]


def only_result(work: Work, site: Site, chunk: Chunk, *surroundings: object) -> Array:
    return results(work, site, chunk, *surroundings)[0]


def table(work: Work, site: Site, chunk: Chunk, segments: int) -> list[Array]:
    return work.table(chunk, segments).run(Site(site.device))


def joined(work: Work, summaries: list[Summary]) -> Summary:
    return reduce(lambda later, earlier: work.joined(earlier, later), reversed(summaries))


def start(work: Work, region: Region, starts: list[Array]) -> Summary:
    return work.start([*map(to_numpy, starts)], region)


def merged(work: Work, tables: list[Fields]) -> Fields:
    return reduce(work.merged, tables)


def finished(
    name: str, work: Work, device: str | None, block: Region, table: Fields
) -> list[Array]:
    def run() -> list[Array]:
        return work.finished(table, block).run(_site_of([], device)[0])

    return public(run, f"dask.{name}")()


def applied(
    name: str, load: Load, device: str | None, region: Region, arrays: list[Array]
) -> Array:
    def run() -> Array:
        (site, accepted), task = _site_of(arrays, device), Task(load.numbers)
        task.results = load.on(task, accepted, region)
        return task.run(site)[0]

    return public(run, f"dask.{name}")()


def viewed(dtype: Dtype, region: Region, array: Array) -> Array:
    return reinterpreted(accept(array, "x")[0], tuple(map(len, region)), dtype)


def checked(name: str, rule: Rule, region: Region, array: Array) -> Array:
    task, (accepted, gpu) = Task(), accept(array, "x")
    task.checks = [Check(task.input(accepted), rule, "")]
    with _counting_from(region):
        public(task.run, f"dask.{name}")(Site(gpu or CPU))
    return array


def once_checked(checks: object, array: Array) -> Array:
    return array


def length(axis: int, array: Array) -> Integers:
    return np.array([array.shape[axis]])


def of_length(
    name: str, argument: str, first: str, axis: int, chunk: int, array: Array, length: Integers
) -> Array:
    if array.shape[axis] != length.item():
        raise ValueError(
            f"accy.dask.{name}: chunk {chunk:,} of {argument} has {array.shape[axis]:,} rows, and "
            f"that of {first} has {length.item():,}; select the same rows of both, or call "
            "compute_chunk_sizes() on both first"
        )
    return array


def gaps(values: HostArray) -> HostArray:
    return is_missing(np.asarray(values).reshape(-1)).reshape(values.shape)


def cut(offsets: Array, bounds: list[int], rising: bool) -> list[Integers]:
    """The edges of each chunk. A segment goes to the one that it ends in."""
    rows, values = bounds[-1], to_numpy(offsets)
    if not rising and decreases(values, rows):
        raise ValueError(
            "offsets that decrease cannot be taken in chunks; compute the arrays, and call the "
            "function of this name in accy itself"
        )
    ends = values[1:].clip(0, min(rows, np.iinfo(values.dtype).max))
    ended = [0, *np.searchsorted(ends, bounds[1:-1], "right").tolist(), ends.size]
    pairs = zip(pairwise(bounds), pairwise(ended), strict=True)
    return [edges_of(values, range(*own), range(*ending)) for own, ending in pairs]


def concatenated(axis: int, parts: list[Array]) -> HostArray:
    return np.concatenate([*map(to_numpy, parts)], axis)


def bincount(minlength: int, device: str | None, x: ArrayLike, weights: ArrayLike) -> HostArray:
    return to_numpy(counts.bincount(x, weights, minlength, device=device))


def added(parts: list[HostArray]) -> HostArray:
    """Counts of any lengths."""
    total = np.zeros(max(each.size for each in parts), parts[0].dtype)
    for each in parts:
        np.add(total[: each.size], each, total[: each.size])
    return total


def _site_of(chunks: Sequence[Array], device: str | None) -> tuple[Site, list[Array]]:
    """Chunks that are resident are worked on where they are, and their results stay there."""
    accepted = [accept(each, "x") for each in chunks]
    gpus = {gpu for _, gpu in accepted if gpu}
    if len(gpus) > 1:
        raise ValueError("a task's chunks are on several GPUs; show each worker only one")
    gpu = next(iter(gpus), None)
    return Site(choose_device(device, gpu), download=gpu is None), [array for array, _ in accepted]


@contextmanager
def _counting_from(region: Region) -> Iterator[None]:
    try:
        yield
    except (IndexError, ValueError) as error:
        if region and region[0].start >= STAND_IN:
            error.add_note(f"Its positions count within chunk {region[0].start // STAND_IN:,}.")
        elif region:
            error.add_note(
                f"Its positions count from row {region[0].start:,}, where a chunk starts."
            )
        raise
