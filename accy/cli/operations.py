"""The operations that the command knows, and the problem that its options describe."""

import argparse
import math
from collections.abc import Sequence
from functools import partial

from accy.api.axis import axis_or_none, lines_of
from accy.api.dtypes import check_held, result_dtype
from accy.api.fill import accept_fill
from accy.api.reduction import reduction_problem
from accy.api.scan import scan_problem
from accy.api.segment_scan import segment_scan_problem
from accy.api.sort import sort_problem
from accy.api.transpose import permutation, transpose_problem
from accy.model.device import Gpu
from accy.ops.compress import Compress
from accy.ops.problem import Problem
from accy.ops.segment_ids import ById

ROWS_A_SEGMENT = 32  # Where no count of segments is given.

_SCANS = ("cumsum", "cumprod", "cummax", "cummin")
_REDUCTIONS = ("segment_sum", "segment_mean", "segment_min", "segment_max")
_BY_OFFSETS = (*_REDUCTIONS, "segment_cumsum")
_SORTS = ("sort", "argsort")
_SELECTIONS = ("compress", "flatnonzero")
OPERATIONS = (*_SCANS, "cumulative_sum", *_BY_OFFSETS, "transpose", *_SORTS, *_SELECTIONS)

_OWNERS = {
    "axis": (*_SCANS, "cumulative_sum", "compress"),
    "reverse": (*_SCANS, "segment_cumsum"),
    "axes": ("transpose",),
    "segments": _BY_OFFSETS,
    "offsets_dtype": _BY_OFFSETS,
    "ids_dtype": _REDUCTIONS,
    "descending": _SORTS,
}


def problem_of(
    given: argparse.Namespace, shape: Sequence[int], gpu: Gpu, *, checked: bool
) -> Problem:
    """`checked` is whether offsets and ids are known to be sound."""
    if min(shape) < 0:
        raise ValueError(f"--shape cannot hold a negative extent, as {shape} does")
    for option, owners in _OWNERS.items():
        if getattr(given, option) is not None and given.operation not in owners:
            flag = option.replace("_", "-")
            raise ValueError(f"--{flag} is for {', '.join(owners)} alone; leave it out")
    if given.operation == "transpose":
        return transpose_problem(shape, given.dtype, permutation(given.axes, len(shape)))
    if given.operation in _BY_OFFSETS:
        return _by_segment(given, tuple(shape), gpu, checked)
    if given.operation in _SORTS:
        return sort_problem(given.operation, given.dtype, math.prod(shape), bool(given.descending))
    lines = lines_of(shape, axis_or_none(given.axis, len(shape), given.operation))
    if given.operation == "flatnonzero":
        return Compress(None, lines[1], lines[1])
    if given.operation == "compress":
        check_held(given.dtype)
        return Compress.along(given.dtype.name, lines, 1, lines[1])
    initial = given.operation == "cumulative_sum"  # Without include_initial, it is cumsum.
    operator = "sum" if initial else given.operation.removeprefix("cum")
    result = result_dtype(operator, given.dtype, None, None)
    return scan_problem(operator, given.dtype, result, lines, False, bool(given.reverse), initial)


def _by_segment(
    given: argparse.Namespace, shape: tuple[int, ...], gpu: Gpu, checked: bool
) -> Problem:
    named = [dtype for dtype in (given.offsets_dtype, given.ids_dtype) if dtype is not None]
    if len(named) > 1 or any(dtype.kind not in "iu" for dtype in named):
        raise ValueError("give --offsets-dtype or --ids-dtype, not both, as a type of integer")
    marks = named[0].name if named else "int32"
    segments = -(-shape[0] // ROWS_A_SEGMENT) if given.segments is None else given.segments
    operator = given.operation.removeprefix("segment_").removeprefix("cum")
    result = result_dtype(operator, given.dtype, None, None)
    values = shape, given.dtype, result
    if given.operation == "segment_cumsum":
        return segment_scan_problem(*values, marks, segments, reverse=bool(given.reverse))
    fill = accept_fill(None, operator, result)
    if given.ids_dtype is None:
        return reduction_problem(operator, *values, marks, segments, checked, fill)
    by_id = partial(ById, software=gpu.software, ids_dtype=marks, dropping=not checked)
    return reduction_problem(operator, *values, "uint32", segments, True, fill, by_id)
