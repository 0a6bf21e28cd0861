"""A case is one call's arguments on the host. Each function here makes one of `n` elements."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np

import accy
from accy.cli.accuracy import fields_of
from benchmarks import answers, workloads

_SUM_ERRORS = {"float16": 1e-3, "float32": 1e-5, "float64": 1e-13}
_CHUNK = 2**16  # Compared at a time, to keep the temporaries in the cache.


@dataclass(frozen=True, eq=False)
class Case:
    operation: str  # The name of a function in `answers`, and in each peer that has it.
    arrays: dict
    options: dict = field(default_factory=dict)
    error: float | None = None  # Relative to the answer plus 1. Sums need not give one.

    @property
    def function(self):
        return getattr(accy, self.operation.partition("_by_")[0])

    @property
    def title(self):
        return self.operation.replace("_by_id", " with ids").replace("_by_index", " with indices")

    @property
    def data(self):
        return self.arrays.get("x", [*self.arrays.values()][-1])

    @property
    def elements(self):
        """Those that the call works on, which under `indices` are the gathered ones."""
        indices = self.arrays.get("indices")
        return self.data.size if indices is None else indices.size * self.data[0].size

    def arguments(self, upload):
        return {name: upload(array) for name, array in self.arrays.items()} | self.options

    def resident(self, device):
        """accy's call, with its arrays on the device."""
        arguments = self.arguments(partial(accy.asarray, device=device))
        on_cpu = {"device": device} if device.kind == "cpu" else {}  # Whatever ACCY_DEVICE says.
        return partial(self.function, **arguments, **on_cpu)

    def from_host(self, device):
        return partial(self.function, **self.arrays, **self.options, device=device)

    def schedules(self, device):
        return accy.schedules(self.function, **self.arrays, **self.options, device=device)

    def check(self, call):
        """Holds a call of accy's to the right answer, and returns its last result as NumPy."""
        result = accy.to_numpy(fields_of(call())[-1])
        assert self.is_right(result), f"{self.operation} of {self.data.shape} is wrong"
        return result

    def is_right(self, result, step=1):
        """To the accuracy that accy promises, in every `step`th element."""
        if result.shape != self._answer.shape:
            raise ValueError(f"the result's shape is {result.shape}, not {self._answer.shape}")
        got, wanted = result.ravel()[::step], self._answer.ravel()[::step]
        if self.error:
            return np.allclose(got, wanted, self.error, self.error)
        error = _SUM_ERRORS.get(self.data.dtype.name) if "sum" in self.operation else None
        if error is None:
            return np.array_equal(got, wanted)
        chunks = (slice(start, start + _CHUNK) for start in range(0, got.size, _CHUNK))
        return all((abs(got[at] - wanted[at]) <= error * wanted[at]).all() for at in chunks)

    @cached_property
    def _answer(self):
        return getattr(answers, self.operation)(**self.arrays, **self.options)


@lru_cache(1)
def baseline(make, n, device):
    """The checked call of a plain case, for the rows of a table to share as a rival."""
    case = make(n)
    case.check(call := case.resident(device))
    return call


def cumsum(n, dtype="float32", shape=(-1,), axis=0):
    x = workloads.shaped(workloads.values(n, dtype), shape)
    return Case("cumsum", {"x": x}, {"axis": axis})


def segment_sum(n, dtype="float32", distribution="Zipf", features=None):
    x = workloads.shaped(workloads.values(n, dtype), (-1, features) if features else (-1,))
    return Case("segment_sum", {"x": x, "offsets": workloads.offsets(distribution, len(x))})


def segment_sum_by_id(n, distribution="Zipf", ids_dtype="int32", shuffled=True):
    offsets = workloads.offsets(distribution, n)
    ids = workloads.ids_of(offsets, ids_dtype)
    if shuffled:
        np.random.default_rng(2).shuffle(ids)
    arrays = {"x": workloads.values(n), "segment_ids": ids}
    return Case("segment_sum_by_id", arrays, {"num_segments": offsets.size - 1})


def segment_sum_by_index(n, features=None, weighted=False):
    """It gathers `n` elements in all, and takes each row of x about eight times."""
    rows = n // (features or 1)
    x = workloads.shaped(workloads.values(n // 8), (-1, features) if features else (-1,))
    indices = np.random.default_rng(3).integers(len(x), size=rows, dtype=np.int32)
    arrays = {"x": x, "offsets": workloads.offsets("Zipf", rows), "indices": indices}
    weights = {"weights": workloads.values(rows)} if weighted else {}
    return Case("segment_sum_by_index", arrays | weights)


def sum_by_random_ids(n, segments):
    ids = np.random.default_rng(2).integers(segments, size=n, dtype=np.int32)
    arrays = {"x": workloads.values(n), "segment_ids": ids}
    return Case("segment_sum_by_id", arrays, {"num_segments": segments})


def sparse_product(graph, features):
    x = workloads.values(graph.nodes * features).reshape(graph.nodes, features).squeeze()
    offsets, weights = graph.by_target.offsets.astype(np.int32), workloads.values(graph.edges)
    arrays = {"x": x, "offsets": offsets, "indices": graph.source, "weights": weights}
    return Case("segment_sum_by_index", arrays)


def take(n, features=64):
    """It takes each row about four times."""
    x = workloads.values(n // 4).reshape(-1, features).squeeze()
    indices = np.random.default_rng(3).integers(len(x), size=n // features)
    return Case("take", {"x": x, "indices": indices}, {"axis": 0})


def segment_cumsum(n, dtype="float32", distribution="Zipf"):
    return Case("segment_cumsum", segment_sum(n, dtype, distribution).arrays)


def transpose(n, dtype="float32", shape=None):
    square = 2 ** (n.bit_length() // 2), -1
    return Case("transpose", {"x": workloads.shaped(workloads.values(n, dtype), shape or square)})


def sort(n, dtype="float32"):
    return Case("sort", {"x": workloads.values(n, dtype)})


def argsort(n, dtype="float32", keys=None):
    return Case("argsort", {"x": workloads.keys(keys, n) if keys else workloads.values(n, dtype)})


def compress(n, dtype="float32", kept=0.5):
    return Case("compress", {"mask": workloads.mask(n, kept), "x": workloads.values(n, dtype)})


def flatnonzero(n):
    return Case("flatnonzero", {"mask": workloads.mask(n, 0.5)})


def linear_scan(n, channels=None):
    shape = (-1, min(4096, n // channels), channels) if channels else (-1,)
    a, b = (half.reshape(shape) for half in np.split(workloads.values(2 * n), 2))
    return Case("linear_scan", {"a": a, "b": b}, {"axis": int(bool(channels))}, 1e-5)


def logcumsumexp(n, shape=(-1,)):
    return Case("logcumsumexp", {"x": workloads.values(n).reshape(shape)}, {"axis": -1}, 2e-5)


def of_segments(operation, n, distribution="Zipf"):
    rounds = "arg" not in operation and "sort" not in operation
    return Case(operation, segment_sum(n, distribution=distribution).arrays, error=2e-5 * rounds)


def argsort_of_rows(n, length=1024):
    return Case("argsort", {"x": workloads.shaped(workloads.values(n), (-1, min(length, n)))})


def top_k(n, length=128_000, k=50):
    x = workloads.shaped(workloads.values(n), (-1, min(length, n)))
    return Case("top_k", {"x": x}, {"k": min(k, length)})


def searchsorted(n):
    v = workloads.values(n)
    return Case("searchsorted", {"a": np.sort(v[: n // 16]), "v": v})


def unique(n):
    x = np.random.default_rng(0).integers(n // 16, size=n)
    return Case("unique", {"x": x}, {"return_inverse": True})


def bincount(n, bins=2**16):
    return Case("bincount", {"x": np.random.default_rng(0).integers(bins, size=n)})


def repeat(n, distribution="Zipf"):
    counts = np.diff(workloads.offsets(distribution, n)).astype(np.int64)
    return Case("repeat", {"x": workloads.values(n)[: counts.size], "repeats": counts})
