"""Calls of accy.torch, each with the same in plain PyTorch, a row at a time."""

import math
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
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
