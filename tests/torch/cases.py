"""Calls of accy.torch, each with the same in plain PyTorch, a row at a time."""

import math
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pytest
import torch

import accy
import accy.torch as at
from accy.torch import scatter

OFFSETS, CLIPPED = [0, 3, 3, 4, 7], [1, 3, 3, 6]
IDS, STRAYS = [2, 0, 2, 3, 0, 2, 3], [2, -1, 2, 9, 0, 2, 0]
INDICES = [1, 4, -1, 0, 2, 2, 3]

AFFINE = accy.Operator(lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]), identity=(1, 0))
LOG_SUM = accy.Operator(np.logaddexp, identity=-np.inf, commutative=True)
RESETTING = accy.Operator(
    lambda a, b: (np.where(b[1], b[0], a[0] + b[0]), a[1] | b[1]), identity=(0, False)
)
FLAGS = [False, False, True, False, False, True, False]


class Case(NamedTuple):
    ours: object  # Both take a tensor of each shape.
    plain: object
    shapes: list

    def inputs(self, device="cpu", dtype=torch.float64):
        random = torch.Generator().manual_seed(1)
        made = (torch.randn(each, generator=random, dtype=torch.float64) for each in self.shapes)
        return [each.to(device, dtype).requires_grad_() for each in made]


def groups_of(offsets=None, segment_ids=None, num_segments=4, mode=None):
    if offsets is not None:
        return [list(range(*ends)) for ends in pairwise(offsets)]
    return [[r for r, id in enumerate(segment_ids) if id == s] for s in range(num_segments)]


_REDUCTIONS = {  # With what an empty segment gives.
    "sum": (torch.sum, 0),
    "prod": (torch.prod, 1),
    "mean": (torch.mean, math.nan),
    "min": (torch.amin, math.inf),
    "max": (torch.amax, -math.inf),
    "logsumexp": (torch.logsumexp, -math.inf),
    "var": (partial(torch.var, correction=0), math.nan),
}


def reduced(kind, x, weights=None, indices=None, axis=0, fill=None, **segments):
    rows, (function, empty) = x.movedim(axis, 0), _REDUCTIONS[kind]
    rows = rows if indices is None else rows[indices]
    if weights is not None:
        rows = rows * weights.reshape(*weights.shape, *[1] * (rows.dim() - weights.dim()))
    blank = torch.zeros_like(rows[0]) + (empty if fill is None else fill)
    return torch.stack([function(rows[g], 0) if g else blank for g in groups_of(**segments)], axis)


def within(function, x, axis=0, **segments):
    rows = x.movedim(axis, 0)
    y = torch.zeros_like(rows)
    for group in filter(None, groups_of(**segments)):
        y[group] = function(rows[group])
    return y.movedim(0, axis)


def scanned(combine, identity, x, axis=0, exclusive=False, reverse=False, initial=None):
    rows = x.movedim(axis, 0).unbind()[:: -1 if reverse else 1]
    start = torch.zeros_like(rows[0]) + (identity if initial is None else initial)
    states = [start, *accumulate(rows, combine)]
    if initial is not None:
        states = [*accumulate(rows, combine, initial=start)]
    return torch.stack((states[:-1] if exclusive else states[1:])[:: -1 if reverse else 1], axis)


def recurred(a, b, axis=0, initial=0, reverse=False):
    a, b = (each.movedim(axis, 0) for each in torch.broadcast_tensors(a, b))
    states = {}
    for t in range(len(a))[:: -1 if reverse else 1]:
        states[t] = initial = a[t] * initial + b[t]
    return torch.stack([states[t] for t in range(len(a))], axis)


def _affine(a, b):
    return torch.stack([a[0] * b[0], a[1] * b[0] + b[1]])


def _affine_scan(x, **options):
    """The fields are along the last axis of x, and time along the first."""
    return scanned(_affine, torch.tensor([1, 0]), x, **options)


def _by_fields(function, x, *given, **options):
    return torch.stack(function(AFFINE, x.unbind(1), *given, **options), 1)


def _finite(y):
    """So that differences can be taken."""
    return torch.where(y.isfinite(), y, 0)


def _reduction(kind, shapes, **options):
    def ours(x, weights=None):
        return _finite(getattr(at, f"segment_{kind}")(x, weights=weights, **options))

    return Case(ours, lambda *given: _finite(reduced(kind, *given, **options)), shapes)


def _scan(name, combine, identity, shapes, **options):
    def ours(x, initial=None):
        start = {} if initial is None else {"initial": initial}
        return _finite(getattr(at, name)(x, **start, **options))

    def plain(x, initial=None):
        return _finite(scanned(combine, identity, x, initial=initial, **options))

    return Case(ours, plain, shapes)


BY_IDS = {"segment_ids": IDS, "num_segments": 4}
DROPPING = {"segment_ids": STRAYS, "num_segments": 4, "mode": "drop"}
CASES = {}
for kind in _REDUCTIONS:
    CASES |= {
        f"{kind}": _reduction(kind, [(7, 2)], offsets=OFFSETS),
        f"{kind}-dropping": _reduction(kind, [(2, 7), (7,)], axis=1, **DROPPING),
        f"{kind}-gathered": _reduction(kind, [(5, 2, 3), (7, 2)], indices=INDICES, **BY_IDS),
        f"{kind}-clipped": _reduction(
            kind, [(5,)], offsets=CLIPPED, indices=[1, 4, 4, 0, 2, 3, 3], mode="clip"
        ),
    }
for name, *fold in [
    ("cumsum", torch.add, 0),
    ("cumprod", torch.mul, 1),
    ("cummax", torch.maximum, -math.inf),
    ("cummin", torch.minimum, math.inf),
    ("logcumsumexp", torch.logaddexp, -math.inf),
]:
    shapes = [(2, 5, 3), (3,)][: 1 + name.startswith("cum")]
    CASES[name] = _scan(name, *fold, [(6,)], axis=0)
    CASES[f"{name}-backwards"] = _scan(name, *fold, shapes, axis=1, exclusive=True, reverse=True)
CASES |= {
    "cumprod-initial": _scan("cumprod", torch.mul, 1, [(5, 2), ()], axis=0),
    "cumulative_prod": Case(
        partial(at.cumulative_prod, include_initial=True),
        lambda x: torch.cat([x.new_ones(1), x.cumprod(0)]),
        [(5,)],
    ),
    "cumulative_sum": Case(partial(at.cumulative_sum, dim=1), lambda x: x.cumsum(1), [(2, 5)]),
    "linear_scan": Case(
        lambda a, b, h: at.linear_scan(a, b, 1, initial=h),
        lambda a, b, h: recurred(a, b, 1, h),
        [(2, 5, 3), (2, 5, 3), (3,)],
    ),
    "linear_scan-broadcast": Case(
        lambda a, b: at.linear_scan(a, b, dim=1, reverse=True, initial=2),
        lambda a, b: recurred(a, b, 1, 2, reverse=True),
        [(3,), (2, 5, 3)],
    ),
    "linear_scan-number": Case(
        lambda b: at.linear_scan(0.5, b), lambda b: recurred(torch.tensor(0.5), b), [(5,)]
    ),
    "fill": Case(
        lambda x, fill: at.segment_max(x, OFFSETS, fill=fill),
        lambda x, fill: reduced("max", x, fill=fill, offsets=OFFSETS),
        [(7, 2), ()],
    ),
    "held": Case(
        lambda x: at.segment_sum(x, at.segments(segment_ids=x.new_tensor(IDS, dtype=torch.int32))),
        lambda x: reduced("sum", x, **BY_IDS),
        [(7, 2)],
    ),
    "softmax": Case(
        lambda x: at.segment_softmax(x, dim=1, **DROPPING),
        lambda x: within(lambda rows: rows.softmax(0), x, 1, **DROPPING),
        [(2, 7)],
    ),
    "scatter_log_softmax": Case(
        lambda x: scatter.scatter_log_softmax(
            x, x.new_tensor(IDS, dtype=torch.int64), 0, dim_size=4
        ),
        lambda x: within(lambda rows: rows.log_softmax(0), x, **BY_IDS),
        [(7, 2)],
    ),
    "scatter_softmax-stray": Case(
        lambda x: scatter.scatter_softmax(x, x.new_tensor(IDS, dtype=torch.int64) * 10**12, 0),
        lambda x: within(lambda rows: rows.softmax(0), x, **BY_IDS),
        [(7, 2)],
    ),
    "scatter_max": Case(
        lambda x: scatter.scatter_max(x, x.new_tensor(IDS, dtype=torch.int64), 0, dim_size=4)[0],
        lambda x: reduced("max", x, fill=0, **BY_IDS),
        [(7, 2)],
    ),
    "segment_cumsum": Case(
        lambda x: at.segment_cumsum(x, CLIPPED, exclusive=True, mode="clip"),
        lambda x: within(partial(scanned, torch.add, 0, exclusive=True), x, offsets=CLIPPED),
        [(7, 2)],
    ),
    "scan": Case(lambda x: _by_fields(at.scan, x), _affine_scan, [(5, 2)]),
    "scan-initial": Case(
        lambda x, h: _by_fields(at.scan, x, exclusive=True, reverse=True, initial=h.unbind()),
        lambda x, h: _affine_scan(x, exclusive=True, reverse=True, initial=h),
        [(5, 2), (2,)],
    ),
    "scan-infinite-identity": Case(
        lambda x: at.scan(LOG_SUM, x), lambda x: x.logcumsumexp(1), [(2, 4)]
    ),
    "scan-flags": Case(
        lambda x: at.scan(RESETTING, (x, x.new_tensor(FLAGS, dtype=torch.bool)))[0],
        lambda x: within(lambda rows: rows.cumsum(0), x, offsets=[0, 2, 5, 7]),
        [(7,)],
    ),
    "segment_scan": Case(
        lambda x: _by_fields(at.segment_scan, x, CLIPPED, mode="clip"),
        lambda x: within(_affine_scan, x, offsets=CLIPPED),
        [(7, 2)],
    ),
    "segment_reduce": Case(
        lambda x: _by_fields(at.segment_reduce, x, **DROPPING),
        lambda x: torch.stack(
            [reduce(_affine, x[g], x.new_tensor([1, 0])) for g in groups_of(**DROPPING)]
        ),
        [(7, 2)],
    ),
    "take": Case(
        lambda x: at.take(x, [[1, -1], [1, 0]], dim=1), lambda x: x[:, [[1, -1], [1, 0]]], [(2, 3)]
    ),
    "take-clipped": Case(
        lambda x: at.take(x, [-3, 9, 2], mode="clip"), lambda x: x.flatten()[[0, 5, 2]], [(2, 3)]
    ),
    "repeat": Case(lambda x: at.repeat(x, [2, 0, 3], 1), lambda x: x[:, [0, 0, 2, 2, 2]], [(2, 3)]),
    "repeat-evenly": Case(lambda x: at.repeat(x, 2), lambda x: x.repeat_interleave(2), [(2, 3)]),
    "sort": Case(
        lambda x: at.sort(x, dim=0, descending=True), lambda x: x.sort(0, True).values, [(5, 2)]
    ),
    "segment_sort": Case(
        lambda x: at.segment_sort(x, CLIPPED, mode="clip"),
        lambda x: within(lambda rows: rows.sort(0).values, x, offsets=CLIPPED),
        [(7, 2)],
    ),
    "top_k": Case(lambda x: at.top_k(x, 2)[0], lambda x: x.topk(2).values, [(2, 5)]),
}


KEPT = [True, False, True, True, False, True, True]
# Segment 1 is empty, and with KEPT, so is segment 0 of IDS.
_RANKED = {
    "first": lambda rows: rows[0],
    "last": lambda rows: rows[-1],
    "median": lambda rows: rows.quantile(0.5, 0),
}


def _skipping(kind):
    """A NaN that is skipped gets no gradient, and spoils none."""
    function = _RANKED.get(kind) or partial(_REDUCTIONS[kind][0], dim=0)
    empty = _REDUCTIONS[kind][1] if kind in ("sum", "prod") else 0

    def ours(x):
        gaps = torch.where(torch.arange(7, device=x.device)[:, None] == 2, math.nan, x)
        reduce = getattr(at, f"segment_{kind}")
        return _finite(reduce(gaps, **BY_IDS, where=KEPT, skipna=True))

    def plain(x):
        groups = [[r for r in g if KEPT[r] and r != 2] for g in groups_of(**BY_IDS)]
        return torch.stack([function(x[g]) if g else x[0] * 0 + empty for g in groups])

    return Case(ours, plain, [(7, 2)])


def _segments_like(x, **given):
    return at.segments(segment_ids=torch.tensor(IDS, device=x.device), num_segments=4, **given)


def _rolling(name, function):
    def windows(rows):
        return torch.stack([function(rows[max(k - 1, 0) : k + 1], 0) for k in range(len(rows))])

    return Case(
        lambda x: at.rolling(name, x, 2, _segments_like(x)),
        partial(within, windows, **BY_IDS),
        [(7, 2)],
    )


def _recurred_by_segments(a, b, initial):
    groups = enumerate(groups_of(OFFSETS))
    return torch.cat([recurred(a[g], b[g], initial=initial[k]) for k, g in groups if g])


def _summed_from(x, initial):
    return _recurred_by_segments(torch.ones_like(x), x, initial)


def _best(k, x):
    padded = (
        torch.cat([x[g].sort(descending=True)[0], x.new_zeros(k)]) for g in groups_of(OFFSETS)
    )
    return torch.stack([each[:k] for each in padded])


CASES |= {f"{kind}-skipping": _skipping(kind) for kind in [*_REDUCTIONS, *_RANKED]}
CASES |= {f"rolling-{k}": _rolling(k, _REDUCTIONS[k][0]) for k in ("sum", "mean", "max", "var")}
CASES |= {
    "rolling-operator": Case(
        lambda x: at.rolling(LOG_SUM, x, 3, OFFSETS),
        partial(within, lambda rows: rows.logcumsumexp(0), offsets=OFFSETS),
        [(7,)],
    ),
    "cummax-skipping": Case(
        lambda x: at.cummax(x, 0, where=KEPT),
        lambda x: torch.where(torch.tensor(KEPT), x, -math.inf).cummax(0)[0],
        [(7,)],
    ),
    "segment_softmax-skipping": Case(
        lambda x: at.segment_softmax(x, OFFSETS, where=KEPT),
        partial(within, partial(torch.softmax, dim=0), segment_ids=[0, -1, 0, 2, -1, 3, 3]),
        [(7, 2)],
    ),
    "segment_count": Case(
        lambda x: x[:4] * at.segment_count(x, OFFSETS, where=KEPT),
        lambda x: x[:4] * torch.tensor([2, 0, 1, 2]),
        [(7,)],
    ),
    "segment_quantile": Case(
        lambda x: at.segment_quantile(x, [0, 3, 7], 0.3),
        lambda x: torch.stack([x[:3].quantile(0.3), x[3:].quantile(0.3)]),
        [(7,)],
    ),
    **{
        f"segment_top_k-{k}": Case(
            lambda x, k=k: _finite(at.segment_top_k(x, OFFSETS, k)[0]), partial(_best, k), [(7,)]
        )
        for k in (2, 5)
    },
    "segment_shift": Case(
        lambda x, fill: at.segment_shift(x, _segments_like(x), fill=fill),
        lambda x, fill: within(lambda rows: torch.cat([fill[None], rows[:-1]]), x, **BY_IDS),
        [(7, 2), (2,)],
    ),
    "take-fill": Case(
        lambda x: at.take(x, [2, -1, 2, 9], 0, mode="fill", fill=1),
        lambda x: torch.stack([x[2], x[0] ** 0] * 2),
        [(3, 2)],
    ),
    "linear_scan-segments": Case(
        lambda a, b, initial: at.linear_scan(a, b, 0, offsets=OFFSETS, initial=initial),
        _recurred_by_segments,
        [(7, 2), (7, 2), (4, 2)],
    ),
    "segment_scan-initial": Case(
        lambda x, initial: at.segment_scan(np.add, x, OFFSETS, initial=initial),
        _summed_from,
        [(7,), (4,)],
    ),
}

# With their gradients, these call every registered operation.
EVERY_OPERATION = [
    *("max-gathered", "cumprod-initial", "linear_scan-broadcast", "held", "softmax"),
    *("segment_reduce", "take", "repeat", "segment_sort", "top_k"),
    *("scatter_log_softmax", "scatter_softmax-stray", "scatter_max"),
    *("median-skipping", "rolling-mean", "segment_shift", "segment_top_k-2"),
]
NAMES = [pytest.param(n, marks=() if n in EVERY_OPERATION else pytest.mark.full) for n in CASES]
