"""What accy knows of the libraries whose arrays may hold nulls, or columns of several dtypes.

They are looked up and not imported: no one holds a library's array without having imported it.
"""

import sys
from importlib import import_module

import numpy as np

from accy.model.foreign import Foreign


def is_instance(value: object, module: str, *names: str) -> bool:
    found = sys.modules.get(module)
    return found is not None and isinstance(value, tuple(getattr(found, n, ()) for n in names))


def is_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")


class Library:
    """The strings are source text for a message, in which {x} is the argument."""

    fault = "has nulls, which are not numbers"
    is_null = "np.asarray({x}.is_null())"
    filled = "{x}.fill_null({value})"
    dropped = "{x}.drop_null()"
    as_strays = "{x}.cast('int64').fill_null(-1)"  # Ids, with a null in no segment.

    def columns(self, value: Foreign) -> dict[str, Foreign] | None:
        """Those of a frame, by the subscripts that give them."""
        return None

    def decoded(self, value: Foreign) -> Foreign:
        """In a form whose nulls can be counted, and which NumPy reads exactly if it has none."""
        return value

    def has_nulls(self, value: Foreign) -> bool:
        count = getattr(value, "null_count", 0)
        return bool(count() if callable(count) else count)


class Arrow(Library):
    def columns(self, value: Foreign) -> dict[str, Foreign] | None:
        if not is_instance(value, "pyarrow", "Table", "RecordBatch"):
            return None
        names = value.column_names
        keys = names if len({*names}) == len(names) else range(len(names))
        return {f"[{key!r}]": value[key] for key in keys}

    def decoded(self, value: Foreign) -> Foreign:
        if is_instance(value.type, "pyarrow", "RunEndEncodedType"):
            value = import_module("pyarrow.compute").run_end_decode(value)
        return value

    def has_nulls(self, value: Foreign) -> bool:
        if value.null_count:
            return True
        lists = "ListType", "LargeListType", "FixedSizeListType"
        is_nested = is_instance(value.type, "pyarrow", *lists)
        return is_nested and self.has_nulls(import_module("pyarrow.compute").list_flatten(value))


class ArrowDictionary(Arrow):
    is_null = "np.asarray({x}.cast({x}.type.value_type).is_null())"
    filled = "{x}.cast({x}.type.value_type).fill_null({value})"
    dropped = "{x}.cast({x}.type.value_type).drop_null()"

    def decoded(self, value: Foreign) -> Foreign:
        """Nulls among the values that the codes stand for are not in `null_count`."""
        plain: Foreign = value.cast(value.type.value_type)
        return plain


class Polars(Library):
    dropped = "{x}.drop_nulls()"
    as_strays = "{x}.cast(int).fill_null(-1)"

    def columns(self, value: Foreign) -> dict[str, Foreign] | None:
        if is_instance(value, "polars", "DataFrame"):
            return {f"[{each.name!r}]": each for each in value.get_columns()}
        if is_instance(value.dtype, "polars", "Struct"):
            return {f".struct[{each.name!r}]": each for each in value.struct.unnest()}
        return None

    def has_nulls(self, value: Foreign) -> bool:
        if value.null_count():
            return True
        if is_instance(value.dtype, "polars", "List"):  # An empty list would explode to a null.
            return self.has_nulls(value.filter(value.list.len() > 0).explode())
        is_nested = is_instance(value.dtype, "polars", "Array")
        return is_nested and self.has_nulls(value.reshape((-1,)))


class Pandas(Library):
    is_null = "np.asarray({x}.isna())"
    filled = "{x}.fillna({value})"
    dropped = "{x}.dropna()"
    as_strays = "{x}.astype('Int64').fillna(-1)"

    def columns(self, value: Foreign) -> dict[str, Foreign] | None:
        if not is_instance(value, "pandas", "DataFrame"):
            return None
        if len(dtypes := {*value.dtypes}) == 1 and isinstance(dtypes.pop(), np.dtype):
            return None  # It is one NumPy array, however many columns it has.
        return {f".iloc[:, {k}]": column for k, (_, column) in enumerate(value.items())}

    def decoded(self, value: Foreign) -> Foreign:
        is_backed = is_instance(getattr(value, "dtype", None), "pandas", "ArrowDtype")
        if is_backed and hasattr(kind := value.dtype.pyarrow_dtype, "index_type"):  # A dictionary.
            value = value.astype(type(value.dtype)(kind.value_type))
        return value

    def has_nulls(self, value: Foreign) -> bool:
        """Where a dtype has NaN or NaT for what is missing, that is a value like any other."""
        dtype = getattr(value, "dtype", None)
        if dtype is None or isinstance(dtype, np.dtype):
            return False
        has_own_null = dtype.na_value is sys.modules["pandas"].NA or dtype.name == "category"
        return (has_own_null or dtype.kind in "biu") and bool(np.any(value.isna()))


class Categorical(Pandas):
    filled = (
        "{x}.astype(pd.CategoricalDtype({x}.dtype.categories.union([{value}]))).fillna({value})"
    )


class Xarray(Library):
    is_null = "np.asarray({x}.isnull())"
    filled = "{x}.fillna({value})"
    dropped = "{x}[{x}.notnull()]"
    as_strays = Pandas.as_strays

    def has_nulls(self, value: Foreign) -> bool:
        return not isinstance(value.dtype, np.dtype) and Pandas().has_nulls(value.data)


class Awkward(Library):
    fault = "has a None, which is not a number"
    is_null = "np.asarray(ak.is_none({x}))"
    filled = "ak.fill_none({x}, {value}, axis=None)"
    dropped = "ak.drop_none({x})"
    as_strays = "ak.fill_none(ak.values_astype({x}, 'int64'), -1)"

    def has_nulls(self, value: Foreign) -> bool:
        ak = sys.modules["awkward"]
        if value.fields:  # NumPy reads records as a structured dtype.
            return any(map(self.has_nulls, ak.unzip(value)))
        return any(ak.any(ak.is_none(value, axis), axis=None) for axis in range(value.ndim))


class Masked(Library):
    fault = "is a masked array, whose mask would be ignored"
    is_null = "np.ma.getmaskarray({x})"
    filled = "{x}.filled({value})"
    dropped = "{x}.compressed()"
    as_strays = "{x}.astype(np.int64).filled(-1)"

    def has_nulls(self, value: Foreign) -> bool:
        return True  # Or a program would work only until its first gap.


def library_of(value: object) -> Library | None:
    if isinstance(value, np.ndarray):
        return Masked() if isinstance(value, np.ma.MaskedArray) else None
    if is_instance(value, "pandas", "Series", "DataFrame", "Index") or is_instance(
        value, "pandas.api.extensions", "ExtensionArray"
    ):
        is_coded = is_instance(getattr(value, "dtype", None), "pandas", "CategoricalDtype")
        return Categorical() if is_coded else Pandas()
    if is_instance(value, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch"):
        is_coded = is_instance(getattr(value, "type", None), "pyarrow", "DictionaryType")
        return ArrowDictionary() if is_coded else Arrow()
    if is_instance(value, "polars", "Series", "DataFrame"):
        return Polars()
    if is_instance(value, "xarray", "DataArray"):
        return Xarray()
    if is_instance(value, "awkward", "Array"):
        return Awkward()
    return Library() if is_arrow(value) else None
