"""Arrow's arrays, and the columns of other libraries that are built on them."""

from typing import Any


def is_arrow(value: Any) -> bool:
    return hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")


def check_no_nulls(value: Any, argument: str) -> None:
    """NumPy would read a null as NaN, and turn the integers around it into floats."""
    if hasattr(value, "isna"):  # Only where pandas holds Arrow data is a null not a plain NaN.
        is_backed = "pyarrow" in str(value.dtypes)
        has_nulls, way_out = is_backed and value.isna().to_numpy().any(), "fillna(0)"
    else:
        has_nulls, way_out = _has_nulls(value), "fill_null(0)"
        if "bool" in str(getattr(value, "type", "")):
            way_out = "fill_null(False)"
    if has_nulls:
        raise TypeError(
            f"{argument} has nulls, which are not numbers; fill them in, as by {argument}.{way_out}"
        )


def _has_nulls(value: Any) -> bool:
    if hasattr(value, "schema"):  # A table.
        return any(_has_nulls(value[getattr(field, "name", field)]) for field in value.schema)
    count = getattr(value, "null_count", 0)
    return bool(count() if callable(count) else count)
