"""The operations that the command knows, and the problem that its options describe."""

import argparse
from collections.abc import Sequence

import numpy as np

from accy.api.axis import axis_or_none, lines_of
from accy.api.dtypes import result_dtype
from accy.api.fill import accept_fill
from accy.api.scan import scan_problem
from accy.api.segment import reduction_problem
from accy.api.segment_scan import segment_scan_problem
from accy.api.transpose import permutation, transpose_problem
from accy.ops.problem import Problem

ROWS_A_SEGMENT = 32  # Where no count of segments is given.

_SCANS = ("cumsum", "cumprod", "cummax", "cummin")
_REDUCTIONS = ("segment_sum", "segment_mean", "segment_min", "segment_max")
_BY_OFFSETS = (*_REDUCTIONS, "segment_cumsum")
OPERATIONS = (*_SCANS, "cumulative_sum", *_BY_OFFSETS, "transpose")

_OWNERS = {
    "axis": (*_SCANS, "cumulative_sum"),
    "reverse": (*_SCANS, "segment_cumsum"),
    "axes": ("transpose",),
    "segments": _BY_OFFSETS,
    "offsets_dtype": _BY_OFFSETS,
}


def problem_of(given: argparse.Namespace, shape: Sequence[int], *, ordered: bool) -> Problem:
    if min(shape) < 0:
        raise ValueError(f"--shape cannot hold a negative extent, as {shape} does")
    for option, owners in _OWNERS.items():
        if getattr(given, option) is not None and given.operation not in owners:
            flag = option.replace("_", "-")
            raise ValueError(f"--{flag} is for {', '.join(owners)} alone; leave it out")
    if given.operation == "transpose":
        return transpose_problem(shape, given.dtype, permutation(given.axes, len(shape)))
    if given.operation in _BY_OFFSETS:
        return _by_offsets(given, tuple(shape), ordered)
    initial = given.operation == "cumulative_sum"  # Without include_initial, it is cumsum.
    operator = "sum" if initial else given.operation.removeprefix("cum")
    lines = lines_of(shape, axis_or_none(given.axis, len(shape), given.operation))
    result = result_dtype(operator, given.dtype, None, None)
    return scan_problem(operator, given.dtype, result, lines, False, bool(given.reverse), initial)


def _by_offsets(given: argparse.Namespace, shape: tuple[int, ...], ordered: bool) -> Problem:
    offsets = np.dtype(np.int32) if given.offsets_dtype is None else given.offsets_dtype
    if offsets.kind not in "iu":
        raise ValueError(f"--offsets-dtype must be an integer, not {offsets}")
    segments = -(-shape[0] // ROWS_A_SEGMENT) if given.segments is None else given.segments
    operator = given.operation.removeprefix("segment_").removeprefix("cum")
    result = result_dtype(operator, given.dtype, None, None)
    sizes = shape, given.dtype, result, offsets.name, segments
    if given.operation == "segment_cumsum":
        return segment_scan_problem(*sizes, reverse=bool(given.reverse))
    return reduction_problem(operator, *sizes, ordered, accept_fill(None, operator, result))
