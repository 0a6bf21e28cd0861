"""Every declared operation, at one size. A new one is timed here with no change to this file."""

from functools import partial

import numpy as np
import pytest

import accy
from accy.cli.accuracy import fault_in, fields_of
from accy.cli.examples import Example, is_by_segments, map_arrays, parameters_of, usual_shape
from accy.operations.declaration import OPERATIONS
from benchmarks import workloads, yardstick
from benchmarks.selection import Values, large_to_sort


@pytest.mark.sweep(name=Values([*OPERATIONS], smoke=[*OPERATIONS]), power=large_to_sort)
def test_declared(bench, device, name, power):
    operation = OPERATIONS[name]
    parameters = parameters_of(operation)
    # The answers take a segment at a time in Python, so short segments would be slow to check.
    given = (
        {"offsets": workloads.offsets("length 1000", 2**power)}
        if is_by_segments(parameters)
        else {}
    )
    example = Example(operation, usual_shape(operation, power), "float32", given)
    arguments, arrays = example.values(), []
    ours = example.bind(map_arrays(partial(accy.asarray, device=device), arguments), device)
    returned = ours()
    assert fault_in(returned, operation, arguments) is None
    map_arrays(arrays.append, arguments)
    moved = sum(array.nbytes for array in [*arrays, *fields_of(returned)])
    calls = {"accy": ours, "copy": yardstick.copy(device, moved)}
    if not parameters.keys() & {"offsets", "operator"}:  # Those answers loop in Python.
        calls["its NumPy answer"] = lambda: [
            np.ascontiguousarray(each) for each in fields_of(operation.answer(**arguments))
        ]
    bench.measure("every operation", name, calls, elements=2**power, dtype="float32", bytes=moved)
