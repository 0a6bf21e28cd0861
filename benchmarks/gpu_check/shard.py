"""A pytest plugin for a run that is shared among processes, and that may be cut short.

Use it so: -p benchmarks.gpu_check.shard --shard 0/16
"""

import signal
from collections import defaultdict
from itertools import count

import pytest


def share(items, shard):
    index, shards = map(int, shard.split("/"))
    return items[index::shards]


def pytest_addoption(parser):
    parser.addoption("--shard", default="0/1", help="INDEX/COUNT")


def pytest_sessionstart(session):
    def stop(*_):
        session.shouldstop = "interrupted"  # A finalizer would swallow the exception alone.
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop)


@pytest.hookimpl(trylast=True)  # After -m has chosen.
def pytest_collection_modifyitems(config, items):
    """Every test has its first case run before any has its second."""
    turns = defaultdict(count)
    in_turns = sorted(items, key=lambda item: next(turns[item.path, item.originalname]))
    items[:] = share(in_turns, config.option.shard)


def pytest_report_collectionfinish(items):
    return f"{len(items)} chosen"


def pytest_runtest_logreport(report):
    """A failure is told at once, since the process may not live to give its summary."""
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}")
