"""A pytest plugin for the suite's two forms: the quick one, and with --full, the long one.

The quick form takes every dtype, operator and schedule, and leaves their product to the long form.

- `pytest.mark.full`, on a test or a `pytest.param`, leaves it to the long form. Its cases on the
  CPU and on a real GPU stay, since they cost little. `pytest.mark.full("emulator")` leaves out the
  cases on the devices that it names, and no others.
- Cases on the devices `compiled` and `plain_vulkan` are left to the long form, unless
  `pytest.mark.quick(device)` keeps them. With `dtype=["int8"]`, it keeps only the cases whose
  parameter has such a value. Most tests reach the CPU's kernels through its schedules, so
  `compiled` is kept only where small inputs matter too. The cases kept on `plain_vulkan` reach
  every kernel's form without subgroups, and the arithmetic that is done in software.
- A contract test with several cases gives them to Vulkan and the emulator in turn, unless it has
  `pytest.mark.on_both_gpus`. That is for the tests that take every dtype or schedule to both.
- `covering` makes a product of parameters, and marks most of it so.
- Inside a test, the fixture `thin` shortens a list of schedules, and `full` tells the form.
"""

import itertools
from collections import defaultdict

import pytest


def covering(*axes):
    """Every combination, of which the quick form takes just enough to have each value.

    On the CPU it takes them all; or a third, if there are hundreds.
    """
    quick = {tuple(i % len(axis) for axis in axes) for i in range(max(map(len, axes)))}
    every = [*itertools.product(*(range(len(axis)) for axis in axes))]

    def marks(indices):
        if indices in quick:
            return []
        is_spare = len(every) > 200 and sum(indices) % 3
        return [pytest.mark.full, pytest.mark.full("cpu")] if is_spare else [pytest.mark.full]

    return [
        pytest.param(
            *(axis[i] for axis, i in zip(axes, indices, strict=True)), marks=marks(indices)
        )
        for indices in every
    ]


@pytest.fixture
def full(request):
    return request.config.getoption("--full")


@pytest.fixture
def thin(request, full):
    """Keeps a schedule of each of the first algorithms; or all, in the long form and on a real GPU.

    On lavapipe the first is the serial one, and the second is the one for a real GPU.
    """

    def thin(schedules, unless=False, algorithms=2):
        if full or unless or "cuda" in _names(request.node):
            return list(schedules)
        firsts = {}
        for schedule in schedules:
            firsts.setdefault(getattr(schedule, "algorithm", None), schedule)
        return list(firsts.values())[:algorithms]

    return thin


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the long form of the suite")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "cuda" in _names(item):
            item.add_marker("gpu")  # So `-m gpu` selects every test that takes the real GPU.
    if not config.getoption("--full"):
        quick = [item for item in items if not _is_long(item)]
        left_out = {*items} - {*quick} | {*_out_of_turn(quick)}
        config.hook.pytest_deselected(items=[item for item in items if item in left_out])
        items[:] = [item for item in items if item not in left_out]


def _out_of_turn(items):
    cases = defaultdict(lambda: defaultdict(dict))  # By test, then by the other parameters.
    for item in items:
        if item.path.parent.name != "contract" or item.get_closest_marker("on_both_gpus"):
            continue
        if devices := _names(item) & {"vulkan", "emulator"}:
            device, *_ = devices
            others = item.name.replace(device, "")
            cases[item.path, item.originalname][others][device] = item
    for test in cases.values():
        shared = [each for each in test.values() if {"vulkan", "emulator"} <= each.keys()]
        for turn, each in enumerate(shared * (len(shared) > 1)):
            yield each["emulator" if turn % 2 else "vulkan"]


def _names(item):
    """Its fixtures and its parameters that are strings, either of which may name its device."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else []
    return {*item.fixturenames, *(each for each in parameters if isinstance(each, str))}


def _is_marked_quick(item, device):
    return any(
        device in mark.args
        and all(item.callspec.params[name] in values for name, values in mark.kwargs.items())
        for mark in item.iter_markers("quick")
    )


def _is_long(item):
    names = _names(item)
    if "compiled" in names and not _is_marked_quick(item, "compiled"):
        return True
    if "plain_vulkan" in names:
        return not _is_marked_quick(item, "plain_vulkan")
    return any(
        names & set(mark.args) if mark.args else not names & {"cpu", "cuda"}
        for mark in item.iter_markers("full")
    )
