"""A pipeline is built once, and then serves other sizes just as one built for them would."""

import functools
import random

import pytest

import accy
from accy.model import resolver
from accy.runtime import planner
from accy.runtime.reference import H100
from tests.gpus import AFFINE, AXPY, SMALLEST, SOFTWARE, Described, blank, fused_calls

# The sizes on either side of each one at which some pipeline changes its stages or its kernels.
LENGTHS = [0, 1, 2, 5, 64, 255, 256, 257, 2064, 2065, 4096, 4097, 8191, 8193, 70_000, 300_000]
WIDTHS = [0, 1, 2, 3, 4, 5, 8, 12, 16, 31, 32, 33, 48]


def edges(segments):
    return blank(segments + 1, "int32")


def by_ids(rows, segments):
    return {"segment_ids": blank(rows, "int32"), "num_segments": segments, "mode": "drop"}


# Each takes two lengths and a width.
CALLS = {
    "scan": lambda n, m, w: Described(accy.cumsum, blank(n)),
    "columns": lambda n, m, w: Described(accy.cumsum, blank((n, w)), 0, reverse=True),
    "lines": lambda n, m, w: Described(
        accy.cumulative_sum, blank((m % 3, n, w)), axis=1, include_initial=True
    ),
    "own scan": lambda n, m, w: Described(accy.scan, AFFINE, (blank((n, w)), blank((n, w))), 0),
    "segment scan": lambda n, m, w: Described(accy.segment_cumsum, blank((n, w)), edges(m)),
    "segments": lambda n, m, w: Described(accy.segment_sum, blank(n), edges(m), mode="clip"),
    "rows": lambda n, m, w: Described(accy.segment_mean, blank((n, w)), edges(m), fill=0),
    "ids": lambda n, m, w: Described(accy.segment_max, blank(n), **by_ids(n, m)),
    "sum": lambda n, m, w: Described(accy.sum, blank((n, w)), m % 2),
    "sort": lambda n, m, w: Described(accy.argsort, blank(10 * n, "int8")),
    "compress": lambda n, m, w: Described(accy.compress, blank(n, bool), blank((n, w)), 0),
    "take": lambda n, m, w: Described(accy.take, blank((n + 1, w)), blank(m, "int32"), 0),
    "fuse": lambda n, m, w: Described(AXPY, blank((n, w)), blank(w), 2.0),
    "transpose": lambda n, m, w: Described(accy.transpose, blank((n, m % 70, w % 6)), (1, 0, 2)),
}


def outcome(call, gpu, schedule):
    """A plan as data, since plans compare by identity."""
    try:
        return vars(call.plan(gpu, schedule))
    except accy.DeviceLimitExceeded as refusal:
        return str(refusal)


@pytest.mark.parametrize("gpu", [H100, SMALLEST, SOFTWARE], ids=["H100", "modest", "software"])
@pytest.mark.parametrize("name", CALLS)
def test_a_reused_pipeline_gives_the_plan_of_a_cold_planner(name, gpu, full, monkeypatch):
    choose = random.Random(f"{name} {gpu.name}").choice
    for _ in range(100 if full else 6):
        call = CALLS[name](choose(LENGTHS), choose(LENGTHS), choose(WIDTHS))
        schedule = choose([None, choose(call.schedules(gpu))])
        reused = outcome(call, gpu, schedule)
        with monkeypatch.context() as cold:
            for cache in ("_cached_plan", "_planner"):
                cold.setattr(planner, cache, functools.cache(getattr(planner, cache).__wrapped__))
            assert outcome(call, gpu, schedule) == reused, (call, schedule)


@pytest.mark.parametrize("gpu", [H100, SMALLEST, SOFTWARE], ids=["H100", "modest", "software"])
def test_a_call_at_a_new_size_builds_and_validates_nothing(gpu, monkeypatch):
    def calls(rows):
        plain = [CALLS[name](rows, rows // 10 + 2, 8) for name in ("scan", "columns", "sort")]
        return [*fused_calls(rows).values(), *plain, CALLS["compress"](rows, 0, 8)]

    first = [call.plan(gpu) for call in calls(10**6)]
    monkeypatch.delattr(planner, "Stages")
    monkeypatch.delattr(resolver, "validate")
    for call, earlier in zip(calls(10**6 + 4321), first, strict=True):
        assert call.plan(gpu).operands != earlier.operands
