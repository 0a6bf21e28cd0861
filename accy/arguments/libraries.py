"""What accy knows of the libraries whose arrays may hold nulls, or columns of several dtypes.

They are looked up and not imported: no one holds a library's array without having imported it.
"""

import re
import sys
from collections.abc import Callable
from importlib import import_module

import numpy as np

from accy.model.foreign import Foreign
from accy.runtime.arrays import HostArray, Integers

ARROW_LISTS = "ListType", "LargeListType", "FixedSizeListType", "ListViewType", "LargeListViewType"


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

    def masked(self, value: Foreign) -> HostArray | None:
        """Its exact values, with each null masked; or None, if it cannot."""
        return None

    def coded(self, value: Foreign) -> tuple[Integers, object] | None:
        """Codes, with -1 for a null, and what they stand for; or None, if NumPy reads it well."""
        return None


class Arrow(Library):
    def columns(self, value: Foreign) -> dict[str, Foreign] | None:
        if not is_instance(value, "pyarrow", "Table", "RecordBatch"):
            return None
        names = value.column_names
        keys = names if len({*names}) == len(names) else range(len(names))
        return {f"[{key!r}]": value[key] for key in keys}

    def decoded(self, value: Foreign) -> Foreign:
        pyarrow, kind = sys.modules["pyarrow"], value.type
        if is_instance(kind, "pyarrow", "RunEndEncodedType"):
            return self.decoded(import_module("pyarrow.compute").run_end_decode(value))
        if is_instance(kind, "pyarrow", "DictionaryType"):  # Its nulls are not in `null_count`.
            plain = kind.value_type  # Arrow cannot gather views.
            plain = {"string_view": "large_string", "binary_view": "large_binary"}.get(
                str(plain), plain
            )
            return self.decoded(value.cast(pyarrow.dictionary(kind.index_type, plain)).cast(plain))
        if pyarrow.types.is_time(kind):  # Python's times of day have no nanoseconds.
            ticks = value.cast(f"int{kind.bit_width}").cast("int64")
            return ticks.cast(pyarrow.duration(kind.unit))
        return value.cast("float64") if pyarrow.types.is_null(kind) else value

    def has_nulls(self, value: Foreign) -> bool:
        if value.null_count:
            return True
        if is_instance(value.type, "pyarrow", "StructType"):
            return any(map(self.has_nulls, value.flatten()))
        is_nested = is_instance(value.type, "pyarrow", *ARROW_LISTS)
        return is_nested and self.has_nulls(import_module("pyarrow.compute").list_flatten(value))

    def masked(self, value: Foreign) -> HostArray | None:
        if value.type.num_fields:  # It is nested.
            return None
        pyarrow = sys.modules["pyarrow"]
        if not pyarrow.types.is_primitive(value.type):
            return _with_mask(value, value.is_null(), value.fill_null)
        unmarked = [  # Without their bitmaps, NumPy reads the values where they lie.
            each.from_buffers(each.type, len(each), [None, each.buffers()[1]], offset=each.offset)
            for each in getattr(value, "chunks", [value])
        ]
        values = np.asarray(unmarked[0] if len(unmarked) == 1 else pyarrow.chunked_array(unmarked))
        return np.ma.array(values, mask=np.asarray(value.is_null()))

    def coded(self, value: Foreign) -> tuple[Integers, object] | None:
        if not re.match("(large_)?(string|binary)|dictionary", str(getattr(value, "type", ""))):
            return None
        chunks = getattr(value, "chunks", [value])
        if any(hasattr(each, "dictionary") and each.dictionary.null_count for each in chunks):
            return self.coded(self.decoded(value))  # Arrow cannot unify such dictionaries.
        encoded = sys.modules["pyarrow"].chunked_array(chunks, value.type).dictionary_encode()
        if is_instance(value.type, "pyarrow", "DictionaryType"):  # Narrow codes may run out.
            encoded = encoded.cast(
                sys.modules["pyarrow"].dictionary("int64", value.type.value_type)
            )
        whole = encoded.unify_dictionaries().combine_chunks()
        return np.asarray(whole.indices.cast("int64").fill_null(-1)), whole.dictionary


class ArrowDictionary(Arrow):
    is_null = "np.asarray({x}.cast({x}.type.value_type).is_null())"
    filled = "{x}.cast({x}.type.value_type).fill_null({value})"
    dropped = "{x}.cast({x}.type.value_type).drop_null()"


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

    def decoded(self, value: Foreign) -> Foreign:
        if is_instance(value.dtype, "polars", "Int128", "UInt128"):  # NumPy has no such dtype.
            return import_module("polars").Series(value.to_list(), dtype=object)
        if is_instance(value.dtype, "polars", "Time"):  # Python's times of day have no nanoseconds.
            return value.to_physical().cast(sys.modules["polars"].Duration("ns"))
        return value

    def masked(self, value: Foreign) -> HostArray | None:
        if is_instance(value.dtype, "polars", "Array"):
            flat = self.masked(value.reshape((-1,)))
            return flat if flat is None else flat.reshape(len(value), *value.dtype.shape)
        if value.dtype.is_nested():
            return None
        return _with_mask(value, value.is_null(), lambda _: value.fill_null(strategy="zero"))

    def coded(self, value: Foreign) -> tuple[Integers, object] | None:
        if not is_instance(
            getattr(value, "dtype", None), "polars", "String", "Categorical", "Enum"
        ):
            return None
        polars, names = sys.modules["polars"], value.unique().drop_nulls().cast(str)
        codes = value.cast(polars.Enum(names)).to_physical().cast(polars.Int64).fill_null(-1)
        return np.asarray(codes), np.array(names.to_list(), object)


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
        dtype = getattr(value, "dtype", None)
        if is_instance(dtype, "pandas", "DatetimeTZDtype"):  # In UTC, as Arrow and Polars give it.
            return value.to_numpy(value.dtype.base)
        return value

    def has_nulls(self, value: Foreign) -> bool:
        """Where a dtype has NaN or NaT for what is missing, that is a value like any other."""
        dtype = getattr(value, "dtype", None)
        if dtype is None or isinstance(dtype, np.dtype):
            return False
        has_own_null = dtype.na_value is sys.modules["pandas"].NA or dtype.name == "category"
        return (has_own_null or dtype.kind in "biu") and bool(np.any(value.isna()))

    def masked(self, value: Foreign) -> HostArray | None:
        return _with_mask(value, value.isna(), value.fillna)

    def coded(self, value: Foreign) -> tuple[Integers, object] | None:
        if getattr(getattr(value, "dtype", None), "kind", None) not in ("O", "U", "S"):
            return None
        if not is_instance(value, "pandas", "MultiIndex"):
            return value.factorize()  # type: ignore[no-any-return]
        # Beside a missing label, pandas would read a level's integers through floats.
        codes, is_whole = np.full(len(value), -1), np.min(value.codes, 0) >= 0
        codes[is_whole], tuples = value[is_whole].factorize()
        return codes, tuples


class Categorical(Pandas):
    filled = (
        "{x}.astype(pd.CategoricalDtype({x}.dtype.categories.union([{value}]))).fillna({value})"
    )

    def decoded(self, value: Foreign) -> Foreign:
        own: Foreign = getattr(value, "array", value)
        if own.categories.dtype.kind not in "mM":
            return own
        return own.rename_categories(np.asarray(decoded(own.categories)))  # Not as objects.

    def masked(self, value: Foreign) -> HostArray | None:
        """NumPy would read integers through floats."""
        values = np.asarray(value.categories)
        return np.ma.array(
            np.append(values, np.zeros(1, values.dtype))[value.codes], mask=value.codes < 0
        )

    def coded(self, value: Foreign) -> tuple[Integers, object] | None:
        own: Foreign = getattr(value, "array", value)
        return own.codes, own.categories


class Xarray(Library):
    is_null = "np.asarray({x}.isnull())"
    filled = "{x}.fillna({value})"
    dropped = "{x}[{x}.notnull()]"
    as_strays = Pandas.as_strays

    def has_nulls(self, value: Foreign) -> bool:
        return False  # One that may have any holds an array of pandas, and is `unwrapped`.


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
        if not re.search(r"\?|option", str(value.type)):
            return False
        return any(ak.any(ak.is_none(value, axis), axis=None) for axis in range(value.ndim))

    def masked(self, value: Foreign) -> HostArray | None:
        return None if value.fields else np.ma.asarray(sys.modules["awkward"].to_numpy(value))


class Masked(Library):
    fault = "is a masked array, whose mask would be ignored"
    is_null = "np.ma.getmaskarray({x})"
    filled = "{x}.filled({value})"
    dropped = "{x}.compressed()"
    as_strays = "{x}.astype(np.int64).filled(-1)"

    def has_nulls(self, value: Foreign) -> bool:
        return True  # Or a program would work only until its first gap.

    def masked(self, value: Foreign) -> HostArray | None:
        return np.ma.asarray(value)


def _with_mask(column: Foreign, is_null: Foreign, filled: Callable[[object], Foreign]) -> HostArray:
    """NumPy would read integers with nulls through floats, so those are filled first."""
    dtype = np.asarray(column[:0]).dtype
    values = filled(dtype.type(0).item()) if dtype.kind in "biu" else column
    exact = np.asarray(values, dtype if dtype.kind in "fmM" else None)
    return np.ma.array(exact, mask=np.asarray(is_null, bool))


def unwrapped(value: Foreign) -> Foreign:
    """xarray may hold an array of pandas, and pandas one of Arrow. Each is read as its own kind."""
    if is_instance(value, "xarray", "DataArray", "Variable"):
        value = value if isinstance(value.dtype, np.dtype) else value.data
    if is_instance(getattr(value, "dtype", None), "pandas", "ArrowDtype"):
        own: Foreign = getattr(value, "array", value)
        return own.__arrow_array__()
    return value


def decoded(value: Foreign) -> Foreign:
    """A column in a form whose nulls can be counted, which may be another library's."""
    library = library_of(value := unwrapped(value))
    return library.decoded(value) if library else value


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
    if is_instance(value, "xarray", "DataArray", "Variable"):
        return Xarray()
    if is_instance(value, "awkward", "Array"):
        return Awkward()
    return Library() if is_arrow(value) else None
