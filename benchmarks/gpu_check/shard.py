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
        # Python discards an exception that is raised inside a finalizer, so a flag is set too.
        session.shouldstop = "interrupted"
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, stop)


@pytest.hookimpl(trylast=True)  # This hook runs after -m has selected the tests.
def pytest_collection_modifyitems(config, items):
    """Puts every test's first case before any test's second case, and keeps this shard's share."""
    turns = defaultdict(count)
    in_turns = sorted(items, key=lambda item: next(turns[item.path, item.originalname]))
    items[:] = share(in_turns, config.option.shard)


def pytest_report_collectionfinish(items):
    return f"{len(items)} chosen"


def pytest_runtest_logreport(report):
    """A failure is told at once, since the process may not live to give its summary."""
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}")
