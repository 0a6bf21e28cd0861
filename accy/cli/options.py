"""Options that several commands take, and the call that they describe."""

import argparse
import json
import re
from typing import Any

import numpy as np

from accy.api.placement import named_device
from accy.cli.operations import OPERATIONS, ROWS_A_SEGMENT
from accy.model.device import Gpu


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for a script")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def add_call(parser: argparse.ArgumentParser, *, shape_help: str, needs_shape: bool) -> None:
    parser.add_argument("operation", choices=OPERATIONS)
    parser.add_argument("--shape", type=_integers, required=needs_shape, help=shape_help)
    parser.add_argument("--dtype", type=dtype, default="float32", help="default: float32")
    parser.add_argument("--axis", type=int, help="for a scan or compress; default: flattened")
    parser.add_argument("--reverse", action="store_true", default=None, help="for a scan")
    parser.add_argument("--axes", type=_integers, help="for transpose; default: reversed")
    parser.add_argument(
        "--segments", type=count, help=f"for segments; default: one for {ROWS_A_SEGMENT} rows"
    )
    parser.add_argument("--offsets-dtype", type=dtype, help="for segments; default: int32")
    parser.add_argument("--ids-dtype", type=dtype, help="for a reduction by segment_ids instead")
    parser.add_argument("--descending", action="store_true", default=None, help="for a sort")


def named_gpu(name: str) -> Gpu:
    device = named_device(name)
    if not isinstance(device, Gpu):
        raise ValueError("the CPU has no schedules or plans; pass --device cuda or --device vulkan")
    return device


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
