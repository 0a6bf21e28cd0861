"""A pytest plugin that shares tests among processes: -p benchmarks.gpu_check.shard --shard 0/16"""

import pytest


def share(items, shard):
    index, count = map(int, shard.split("/"))
    return items[index::count]


def pytest_addoption(parser):
    parser.addoption("--shard", default="0/1", help="INDEX/COUNT")


@pytest.hookimpl(trylast=True)  # After -m has chosen.
def pytest_collection_modifyitems(config, items):
    items[:] = share(items, config.option.shard)
