"""The way out for an argument with nulls. No one value stands for a null in every operation."""

import re

import numpy as np

from accy.arguments.advice import Given
from accy.arguments.libraries import Library
from accy.model.foreign import Foreign

BY_SKIPNA = "to leave them out, and NaNs too, pass skipna=True"

_BY_ROW = ("x", "segment_ids", "indices", "weights", "where")
_SKIPPED = re.compile(r"(x|y|a|b|weights)\b")  # The arguments whose nulls `skipna` leaves out.
# These give the same for the other rows, if some are left out. A shift would pair other rows.
_WITHOUT_ROWS = re.compile(r"segment_(?!shift).*|(arg)?sort|top_k|unique|bincount")
_GIVES_POSITIONS = re.compile(r".*arg.*|top_k|unique")


def way_out(library: Library, value: Foreign, argument: str, operation: str, given: Given) -> str:
    x = "array" if " " in argument or "..." in argument else argument  # As source text.
    blank = _without_elements(value)

    def filled(number: object) -> str:
        return library.filled.format(x=x, value=number)

    if argument == "out":
        return "pass a plain array"
    if argument in ("mask", "condition", "where"):
        false = 0 if blank.dtype.kind in "iuf" else False
        return f"to count a null as false, pass {x}={filled(false)}"
    if argument == "repeats":
        return f"to make no copy for a null, pass {x}={filled(0)}"
    if argument == "offsets":
        return "where a null stands for an empty segment, give it the value of the next offset"
    if argument == "segment_ids" and blank.dtype.kind in "iu":
        return f"to leave those rows out, pass {x}={library.as_strays.format(x=x)}, mode='drop'"
    if argument == "indices" and operation == "take":
        return f"to take nothing for them, pass {x}={library.dropped.format(x=x)}"
    if given.get("skipna") is False and _SKIPPED.match(argument):
        return BY_SKIPNA
    is_in_x = re.match(r"x\b", argument) and "operator" not in given
    if not _WITHOUT_ROWS.fullmatch(operation) or not (is_in_x or argument in _BY_ROW):
        return f"fill in the value that they stand for, as by {filled('value')}"
    if argument in _BY_ROW and blank.ndim == 1 and "operator" not in given:
        return _leaving_rows_out(library, argument, operation, given)
    return "pass each column on its own, as a 1-D array without the rows that are null in it"


def _without_elements(value: Foreign) -> np.ndarray[tuple[int, ...], np.dtype[np.generic]]:
    """It has the dtype and the axes that NumPy would read, if there were no nulls."""
    try:
        return np.asarray(value[:0] if getattr(value, "ndim", 1) else value)
    except (TypeError, ValueError):  # It has no slices, or is ragged too.
        return np.empty((0, 0), object)


def _leaving_rows_out(library: Library, argument: str, operation: str, given: Given) -> str:
    """Every argument with an entry for each row must lose the same rows."""
    keep = f"~{library.is_null.format(x=argument)}"
    passed = {name: f"accy.compress(keep, {name}, 0)" for name in _BY_ROW if name in given}
    if "x" in passed:
        passed["x"] = f"accy.compress(keep, x, {given.get('axis', 0)})"
    passed[argument] = library.dropped.format(x=argument)
    if "indices" in given:
        del passed["x"]
    if hasattr(given.get("offsets"), "order"):  # They are Segments.
        passed["offsets"] = (
            "accy.segments(segment_ids=offsets.ids[keep], num_segments=len(offsets), mode='drop')"
        )
    elif "offsets" in given:
        kept_before = "accy.cumulative_sum(keep, include_initial=True)"
        passed["offsets"] = f"accy.take({kept_before}, offsets, mode='clip')"
    elif "segment_ids" in given and argument != "segment_ids" and "num_segments" not in given:
        passed["num_segments"] = "int(accy.max(segment_ids)) + 1"
    listed = ", ".join(f"{name}={source}" for name, source in passed.items())
    if _GIVES_POSITIONS.fullmatch(operation):
        listed += ". Positions then count only the rows that are kept"
    return f"to leave those rows out, take keep = {keep}, and pass {listed}"
