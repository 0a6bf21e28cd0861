"""Options that several commands take, and the call that they describe."""

import argparse
import json
import math
import re
from typing import Any

import numpy as np

from accy.api.call import NO_SCHEDULES
from accy.api.dtypes import sum_dtype
from accy.api.placement import named_device
from accy.api.transpose import permutation, transpose_problem
from accy.model.device import Gpu
from accy.ops.problem import Problem
from accy.ops.scan import Scan
from accy.ops.segment import SegmentReduction

OPERATIONS = ("cumsum", "segment_sum", "transpose")
ROWS_A_SEGMENT = 32  # Where no count of segments is given.


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for a script")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def add_call(parser: argparse.ArgumentParser, *, shape_help: str, needs_shape: bool) -> None:
    parser.add_argument("operation", choices=OPERATIONS)
    parser.add_argument("--shape", type=_integers, required=needs_shape, help=shape_help)
    parser.add_argument("--dtype", type=dtype, default="float32", help="default: float32")
    parser.add_argument("--axes", type=_integers, help="for transpose; default: reversed")
    parser.add_argument(
        "--segments", type=count, help=f"for segment_sum; default: one for {ROWS_A_SEGMENT} rows"
    )
    parser.add_argument(
        "--offsets-dtype", type=dtype, default="int32", help="for segment_sum; default: int32"
    )


def named_gpu(name: str) -> Gpu:
    device = named_device(name)
    if not isinstance(device, Gpu):
        raise ValueError(NO_SCHEDULES)
    return device


def problem_of(given: argparse.Namespace, shape: list[int], gpu: Gpu, *, ordered: bool) -> Problem:
    if min(shape) < 0:
        raise ValueError(f"--shape cannot hold a negative extent, as {shape} does")
    for option, owner in (("axes", "transpose"), ("segments", "segment_sum")):
        if getattr(given, option) is not None and given.operation != owner:
            raise ValueError(f"--{option} is for {owner} alone; leave it out")
    if given.operation == "transpose":
        return transpose_problem(shape, given.dtype, permutation(given.axes, len(shape)))
    types = given.dtype.name, sum_dtype(given.dtype, None, gpu).name
    if given.operation == "cumsum":
        return Scan("sum", *types, math.prod(shape))
    if len(shape) != 1 or given.offsets_dtype.kind not in "iu":
        raise ValueError("segment_sum takes a --shape of one axis, and an integer --offsets-dtype")
    (rows,) = shape
    segments = -(-rows // ROWS_A_SEGMENT) if given.segments is None else given.segments
    return SegmentReduction("sum", *types, given.offsets_dtype.name, rows, segments, ordered)


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a count, such as 1000")
    return int(text)


def _integers(text: str) -> list[int]:
    try:
        return [int(part) for part in re.split("[,x]", text.strip("()[], "))]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1000 or 4096,4096") from None


def dtype(text: str) -> np.dtype[Any]:
    if text not in np.sctypeDict:
        raise argparse.ArgumentTypeError(f"{text!r} is not a dtype, such as float32 or int64")
    return np.dtype(text)
