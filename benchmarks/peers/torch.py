"""PyTorch: on CUDA beside a CUDA device, and otherwise on the CPU."""

from functools import partial

import torch

VERSION = torch.__version__


def upload(array, device):
    return torch.as_tensor(array, device=str(device) if device.kind == "cuda" else "cpu")


def download(result):
    return result.cpu().numpy()


def cumsum(x, axis):
    return {"torch.cumsum": lambda: torch.cumsum(x, axis)}


def segment_sum(x, offsets):
    calls = {"torch.segment_reduce": lambda: torch.segment_reduce(x, "sum", offsets=offsets)}
    if x.ndim > 1:
        ids = torch.repeat_interleave(offsets.diff().long())
        zeros = partial(x.new_zeros, offsets.numel() - 1, *x.shape[1:])
        calls["torch.index_add_ given ids"] = lambda: zeros().index_add_(0, ids, x)
    return calls if x.is_floating_point() else {}


def segment_sum_by_id(x, segment_ids, num_segments):
    return {"torch.index_add_": lambda: x.new_zeros(num_segments).index_add_(0, segment_ids, x)}


def segment_sum_by_index(x, offsets, indices, weights=None):
    table, shape = x.reshape(len(x), -1), (-1, *x.shape[1:])
    options = {"mode": "sum", "per_sample_weights": weights, "include_last_offset": True}
    bag = torch.nn.functional.embedding_bag
    calls = {"torch embedding_bag": lambda: bag(indices, table, offsets, **options).reshape(shape)}
    if weights is not None:
        size = offsets.numel() - 1, len(x)
        matrix = torch.sparse_csr_tensor(offsets, indices, weights, size, check_invariants=False)
        calls["torch CSR @ x"] = lambda: matrix @ x
    return calls


def take(x, indices, axis):
    return {"torch.index_select": lambda: x.index_select(axis, indices)}


def transpose(x):
    return {"torch x.T.contiguous": lambda: x.T.contiguous()}


def sort(x):
    return {"torch.sort stable": lambda: torch.sort(x, stable=True).values}


def argsort(x):
    return {"torch.argsort stable": lambda: torch.argsort(x, stable=True)}


def compress(mask, x):
    return {"torch x[mask]": lambda: x[mask]}


def flatnonzero(mask):
    return {"torch.nonzero": lambda: torch.nonzero(mask)[:, 0]}


def logcumsumexp(x, axis):
    return {"torch.logcumsumexp": lambda: torch.logcumsumexp(x, axis)}


def top_k(x, k):
    return {"torch.topk": lambda: torch.topk(x, k).indices}


def searchsorted(a, v):
    return {"torch.searchsorted": lambda: torch.searchsorted(a, v)}


def unique(x, return_inverse):
    return {"torch.unique": lambda: torch.unique(x, return_inverse=True)[1]}


def bincount(x):
    return {"torch.bincount": lambda: torch.bincount(x)}


def repeat(x, repeats):
    return {"torch.repeat_interleave": lambda: x.repeat_interleave(repeats)}


class _Arithmetic:
    """NumPy's functions, as far as the programs use them."""

    minimum, sqrt = staticmethod(torch.minimum), staticmethod(torch.sqrt)
    maximum = staticmethod(torch.clamp_min)


class _BySegments:
    @staticmethod
    def reduce(x, groups, reduction, start):
        rows = groups.ids.reshape(-1, *[1] * (x.ndim - 1)).expand_as(x)
        totals = x.new_full((len(groups.offsets) - 1, *x.shape[1:]), start)
        return totals.scatter_reduce(0, rows, x, reduction)

    @staticmethod
    def segment_sum(x, groups):
        return x.new_zeros(len(groups.offsets) - 1, *x.shape[1:]).index_add(0, groups.ids, x)

    @staticmethod
    def segment_min(x, groups):
        return _BySegments.reduce(x, groups, "amin", torch.inf)

    @staticmethod
    def segment_max(x, groups):
        return _BySegments.reduce(x, groups, "amax", -torch.inf)

    @staticmethod
    def segment_softmax(x, groups):
        powers = torch.exp(x - _BySegments.segment_max(x, groups)[groups.ids])
        return powers / _BySegments.segment_sum(powers, groups)[groups.ids]


def eager(lines):
    return lines.using(_Arithmetic, _BySegments)


def program(lines):
    torch.compiler.reset()  # Code compiled earlier from these lines has other globals.
    return "torch.compile", torch.compile(eager(lines), dynamic=False)
