"""Holds an operation's results to its declared NumPy answer, within what accy promises."""

import functools
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

import accy
from accy.cli.examples import Arguments, map_arrays
from accy.operations.declaration import Operation
from accy.runtime.arrays import HostArray

# Relative errors, by the bits of the result's dtype. A float16 is computed as a float32.
OF_SUMS = {16: 1e-5, 32: 1e-5, 64: 1e-13}
OF_FUNCTIONS = {16: 2e-5, 32: 2e-5, 64: 1e-12}

_NOT_DATA = ("offsets", "segment_ids", "indices", "mask", "condition")


@np.errstate(all="ignore")
def fault_in(
    returned: object,
    operation: Operation,
    arguments: Arguments,
    errors: Mapping[int, float] = OF_SUMS,
) -> str | None:
    """What is wrong with what the operation returned for these NumPy arguments, if anything."""
    results = [*map(accy.to_numpy, fields_of(returned))]
    answers = _answers(operation, arguments)
    if _layouts(results) != _layouts(answers):
        return f"the result is {_layouts(results)}, not {_layouts(answers)}"

    @functools.cache  # Long doubles are slow, and a fused function has many results.
    def wide_answers() -> tuple[list[NDArray[np.inexact]], ...]:
        """A sum's error is relative to the sum of its terms' magnitudes, which comes second."""
        wide = _change_data(lambda x: x.astype(np.result_type(x, np.longdouble)), arguments)
        return _answers(operation, wide), _answers(operation, _change_data(np.abs, wide))

    for position, (result, expected) in enumerate(zip(results, answers, strict=True)):
        right = _equal(result, expected)
        if operation.rounds and result.dtype.kind in "fc" and not right.all():
            expected, of_magnitudes = (each[position] for each in wide_answers())
            scale = np.abs(of_magnitudes)
            bits = np.finfo(result.dtype).bits
            slack = errors[bits] * np.fmax(scale, np.abs(expected))
            if bits == 16:  # It is rounded once.
                slack += np.spacing(np.abs(result)).astype(slack.dtype) / 2
            else:  # The wide answer may be too small for the dtype, or for a driver that flushes.
                slack += np.finfo(result.dtype).smallest_normal
            is_near = np.isfinite(expected) & (np.abs(result - expected) <= slack)
            right = _equal(result, expected) | is_near
        if not right.all():
            at = int(right.argmin())
            return (
                f"{right.size - right.sum()} wrong; element {at} is {result.flat[at]}, "
                f"not {expected.flat[at]}"
            )
    return None


def fields_of(returned: object) -> tuple[object, ...]:
    return returned if isinstance(returned, tuple) else (returned,)


def _answers(operation: Operation, arguments: Arguments) -> list[HostArray]:
    return [*map(np.asarray, fields_of(operation.answer(**arguments)))]


def _change_data(change: Callable[[HostArray], HostArray], arguments: Arguments) -> Arguments:
    data = {name: value for name, value in arguments.items() if name not in _NOT_DATA}
    return arguments | map_arrays(change, data)


def _layouts(arrays: list[HostArray]) -> str:
    return " and ".join(f"{array.dtype.name} {array.shape}" for array in arrays)


def _equal(result: HostArray, expected: HostArray) -> NDArray[np.bool_]:
    return np.asarray((result == expected) | (np.isnan(result) & np.isnan(expected)))
