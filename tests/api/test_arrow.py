"""Arrow's arrays."""

import numpy as np
import pyarrow as pa
import pytest

import accy

FORMS = {
    "array": pa.array,
    "slice": lambda values, kind: pa.array([None, *values], kind)[1:],
    "chunks": lambda values, kind: pa.chunked_array([values[:1], values[1:]], kind),
    "dictionary": lambda values, kind: pa.array(values, kind).dictionary_encode(),
    "table": lambda values, kind: pa.table({"column": pa.array(values, kind)}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32"])
def test_values_are_taken_and_nulls_are_not(form, dtype):
    host = np.array([1, 0, 1], dtype)
    values, kind = host.tolist(), pa.from_numpy_dtype(host.dtype)
    np.testing.assert_array_equal(
        accy.cumsum(FORMS[form](values, kind)), host.cumsum(), strict=True
    )
    with pytest.raises(TypeError, match=r"^accy.cumsum: x\S* has nulls"):
        accy.cumsum(FORMS[form]([*values, None], kind))


def test_a_list_array_and_a_mask(device):
    lists, mask = pa.array([[1, 2], [], [3]]), pa.array([True, False, True])
    assert accy.segment_sum(lists.values, lists.offsets, device=device).tolist() == [3, 0, 3]
    assert accy.compress(mask, lists.values, device=device).tolist() == [1, 3]


def test_numbers_are_read_where_they_lie_and_never_written():
    x = pa.array([1.0, 2.0])
    assert accy.to_numpy(x).ctypes.data == x.buffers()[1].address
    with pytest.raises(TypeError, match="out must be an array"):
        accy.cumsum(x, out=x)
