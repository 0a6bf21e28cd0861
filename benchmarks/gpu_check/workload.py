"""Runs every family of kernels with every schedule, and the fused programs, and checks them."""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

import accy
from accy.arguments.placement import named_device
from accy.cuda import backend
from benchmarks import cases
from benchmarks.gpu_check.apart import allocate_apart
from benchmarks.gpu_check.shard import share
from benchmarks.programs import PROGRAMS, Graph, resident

LENGTH = 40_003  # Several tiles of every schedule, and a part of one.


def launches(device):
    """Returns the calls to check, as pairs of a case and the extra options for its call."""
    skewed = partial(cases.segment_sum, LENGTH, distribution="one huge among tiny")
    every_schedule = [
        cases.cumsum(LENGTH),
        cases.cumsum(1001),
        cases.cumsum(LENGTH, shape=(-1, 1001), axis=1),
        cases.cumsum(LENGTH, shape=(-1, 3)),
        cases.cumsum(LENGTH, shape=(5, -1)),
        skewed(),
        skewed(features=3),
        skewed(features=48),
        cases.segment_sum_by_index(LENGTH, features=64, weighted=True),
        cases.sum_by_random_ids(LENGTH, 300),
        cases.segment_cumsum(LENGTH),
        cases.transpose(LENGTH, shape=(259, -1)),
        cases.transpose(LENGTH, shape=(-1, 3)),
        cases.argsort(LENGTH),
        cases.argsort(1001),
        cases.transpose(256 * 160, shape=(256, -1)),
        cases.compress(LENGTH),
    ]
    default_schedule = [
        (cases.cumsum(LENGTH, "float16"), {}),
        (cases.cumsum(LENGTH, "int32"), {}),
        (cases.cumsum(LENGTH, "float64"), {}),
        (cases.cumsum(LENGTH, shape=(-1, 48)), {}),
        (cases.cumsum(LENGTH, "float16", shape=(-1, 33)), {}),
        (skewed(), {"mode": "clip"}),
        (replace(skewed(), operation="segment_max"), {"fill": 0}),
        (cases.cumsum(LENGTH), {"dtype": "complex64"}),
        (cases.segment_sum_by_id(LENGTH), {}),
        (cases.segment_sum_by_id(LENGTH, shuffled=False), {}),
        (cases.segment_sum_by_id(LENGTH), {"mode": "drop"}),
        (cases.sort(LENGTH, "int64"), {}),
        (cases.flatnonzero(LENGTH), {}),
        (_compress_rows(), {"axis": 0}),
        (cases.segment_sum_by_index(LENGTH, weighted=True), {}),
        (cases.segment_sum_by_index(LENGTH, features=8), {"mode": "clip"}),
        (cases.linear_scan(LENGTH), {}),
        (cases.of_segments("segment_softmax", LENGTH), {}),
        (cases.of_segments("segment_sort", LENGTH), {}),
        (cases.argsort_of_rows(LENGTH, 101), {}),
        (cases.top_k(LENGTH, 20_001, 5), {}),
        (cases.unique(LENGTH), {}),
    ]
    return default_schedule + [
        (case, {"schedule": schedule})
        for case in every_schedule
        for schedule in case.schedules(device) or [None]
    ]


def _compress_rows():
    case = cases.compress(LENGTH // 3)
    return replace(case, arrays=case.arrays | {"x": cases.transpose(LENGTH, shape=(-1, 3)).data})


def _check_case(case, options, device):
    print(case.operation, case.data.dtype, case.data.shape, options, flush=True)
    case.check(partial(case.resident(device), **options))


def _check_program(name, device):
    print(name, flush=True)
    program = PROGRAMS[name]
    arguments = program.arguments(Graph(nodes=203, edges=3001))
    result = accy.fuse(program.function)(*resident(arguments, device), device=device)
    answer = program.answer(*arguments)
    np.testing.assert_allclose(accy.to_numpy(result), answer, 2e-5, 2e-5 * abs(answer).max())


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--shard", default="0/1", help="INDEX/COUNT")
    parser.add_argument("--no-pool", action="store_true", help="so that an overrun is seen")
    given = parser.parse_args(argv)
    device = named_device(given.device)
    if given.no_pool:
        import cupy

        cupy.cuda.set_allocator(None)
        backend.allocate = allocate_apart
    checks = [partial(_check_case, *each) for each in launches(device)]
    checks += [partial(_check_program, name) for name in PROGRAMS]
    chosen = share(checks, given.shard)
    for check in chosen:
        check(device)
    print(f"{len(chosen)} calls were right")


if __name__ == "__main__":
    main()
