"""Options that several commands take, and the call that they describe."""

import argparse
import json
import math
import re
from collections.abc import Sequence

import numpy as np

from accy.cli.examples import (
    ROWS_A_SEGMENT,
    Example,
    Unfilled,
    is_by_segments,
    length_of,
    parameters_of,
    segments_for,
)
from accy.expressions.dtypes import Dtype
from accy.operations.declaration import OPERATIONS

# An option is for the operations that have its parameter.
_PASSED_ON = ("axis", "reverse", "axes", "descending")
_PARAMETERS = {name: name for name in _PASSED_ON} | {
    "segments": "offsets",
    "offsets_dtype": "offsets",
    "ids_dtype": "segment_ids",
}


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for a script")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def add_call(parser: argparse.ArgumentParser, *, shape_help: str, needs_shape: bool) -> None:
    parser.add_argument("operation", choices=sorted(OPERATIONS))
    parser.add_argument("--shape", type=_integers, required=needs_shape, help=shape_help)
    parser.add_argument("--dtype", type=dtype, default="float32", help="default: float32")
    parser.add_argument("--axis", type=int, help="default: flattened, or 0 for segments")
    parser.add_argument("--reverse", action="store_true", default=None, help="for a scan")
    parser.add_argument("--axes", type=_integers, help="for transpose; default: reversed")
    parser.add_argument(
        "--segments", type=count, help=f"for segments; default: one for {ROWS_A_SEGMENT} rows"
    )
    parser.add_argument("--offsets-dtype", type=dtype, help="for segments; default: int32")
    parser.add_argument("--ids-dtype", type=dtype, help="for a reduction by segment_ids instead")
    parser.add_argument("--descending", action="store_true", default=None, help="for a sort")


def example_of(given: argparse.Namespace, shape: Sequence[int]) -> Example:
    """The call that the options of `add_call` describe."""
    operation, shape = OPERATIONS[given.operation], tuple(shape)
    parameters = parameters_of(operation)
    if min(shape) < 0:
        raise ValueError(f"--shape cannot hold a negative extent, as {list(shape)} does")
    chosen = {name: vars(given)[name] for name in _PARAMETERS if vars(given)[name] is not None}
    for option in chosen:
        if (needed := _PARAMETERS[option]) not in parameters:
            owners = sorted(name for name, op in OPERATIONS.items() if needed in parameters_of(op))
            flag = option.replace("_", "-")
            raise ValueError(f"--{flag} is for {', '.join(owners)} alone; leave it out")
    arguments = {name: chosen[name] for name in _PASSED_ON if name in chosen}
    names_segments = any(_PARAMETERS[each] in ("offsets", "segment_ids") for each in chosen)
    if is_by_segments(parameters) or names_segments:
        arguments |= _segments(given, length_of(operation, shape, given.axis))
    elif "axis" in parameters and given.axis is None:
        shape = (math.prod(shape),)
    return Example(operation, shape, given.dtype, arguments)


def _segments(given: argparse.Namespace, rows: int) -> dict[str, object]:
    named = [dtype for dtype in (given.offsets_dtype, given.ids_dtype) if dtype is not None]
    if len(named) > 1 or any(dtype.kind not in "iu" for dtype in named):
        raise ValueError("give --offsets-dtype or --ids-dtype, not both, as a type of integer")
    integer = named[0] if named else "int32"
    segments = segments_for(rows) if given.segments is None else given.segments
    if given.ids_dtype is None:
        return {"offsets": Unfilled("offsets", (segments + 1,), integer, rows)}
    return {
        "segment_ids": Unfilled("positions", (rows,), integer, segments),
        "num_segments": segments,
    }


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a count, such as 1000")
    return int(text)


def _integers(text: str) -> list[int]:
    try:
        return [int(part) for part in re.split("[,x]", text.strip("()[], "))]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1000 or 4096,4096") from None


def dtype(text: str) -> Dtype:
    if text not in np.sctypeDict:
        raise argparse.ArgumentTypeError(f"{text!r} is not a dtype, such as float32 or int64")
    return np.dtype(text)
