"""Columns of other libraries, beside a tensor."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import accy.torch as at


@pytest.mark.parametrize(
    "ids",
    [
        pd.Series([1, 0], index=[5, 6]),
        pd.Series([1, 0], dtype="Int64"),
        pa.array([1, 0]),
        np.arange(2)[::-1],
        np.array([1, 0], ">i8"),
    ],
)
def test_other_libraries_arrays_beside_a_tensor(ids):
    assert at.segment_sum(torch.tensor([3, 4]), segment_ids=ids, weights=ids).tolist() == [0, 3]


@pytest.mark.parametrize(
    "value",
    [np.ma.array([0, 1], mask=[0, 1]), pd.Series([0, None], dtype="Int64"), pa.array([0, None])],
)
@pytest.mark.parametrize("argument", ["x", "segment_ids", "indices", "weights"])
def test_nulls_are_refused_as_in_the_plain_operations(argument, value):
    given = {"x": torch.ones(2), "segment_ids": [0, 0], argument: value}
    with pytest.raises(TypeError, match=f"accy.torch.segment_sum: {argument} .*leave those rows"):
        at.segment_sum(**given)
