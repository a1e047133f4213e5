"""One column from any library, brought to one of two forms: an array of numbers, or coded labels."""

import numbers
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Ints
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import Label, Matcher, label_array, moment, plain

Kind: TypeAlias = Literal["number", "boolean", "text", "duration", "other"]

_HEAD = 2000  # The first rows usually show every label, which spares a search through all the rest.


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as distinct values, and for each row an index into them, or −1 where nothing was observed.

    A value may be listed that no row has. `kind` is "text" for a column declared as categories. Durations
    are in seconds, and dates in their shortest ISO spelling.
    """

    values: tuple[Label, ...]
    codes: Ints
    kind: Kind = "text"
    declared: bool = False  # Whether it came with a categorical type, which a classifier may expect back.
    ordered: bool = False  # Whether that type gave the values an order.

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Any) -> "Coded":
        return Coded(self.values, self.codes[index], self.kind, self.declared, self.ordered)

    def recode(self, declared: Sequence[Label]) -> tuple[Ints, list[Label]]:
        """Indices into `declared`, and the values that rows have but it lacks, which get −1."""
        found = list(map(Matcher(declared).find, self.values))
        unknown = [code for code, index in enumerate(found) if index is None]
        if unknown:
            used = np.zeros(len(found) + 1, dtype=bool)
            used[self.codes] = True
            unknown = [code for code in unknown if used[code]]
        if found == list(range(len(found))):
            return self.codes, []
        lookup = np.array([-1 if index is None else index for index in found] + [-1], dtype=np.int32)
        return lookup.take(self.codes), [self.values[code] for code in unknown]

    def with_values(self, values: Sequence[Label | None]) -> "Coded":
        """The column with another value in place of each of its own, where None is a blank."""
        if tuple(values) == self.values:
            return self
        distinct = tuple(dict.fromkeys(value for value in values if value is not None))
        places = {None: -1} | {value: code for code, value in enumerate(distinct)}
        codes = np.array([*map(places.__getitem__, values), -1], dtype=np.int32).take(self.codes)
        return replace(
            self, values=distinct, codes=codes, kind=self.kind if self.declared else _kind(distinct)
        )

    def counts(self) -> Ints:
        """How many rows have each of the values."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))

    def decoded(self) -> NDArray[Any]:
        """Each row's label, or None."""
        blank = [None] if (self.codes < 0).any() else []
        return label_array([*self.values, *blank])[self.codes]


Column: TypeAlias = NDArray[Any] | Coded


def is_instance(value: object, library: str, name: str) -> bool:
    """`isinstance` that does not import the library: if it is not loaded, the value is none of its."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def own_labels(axis: Any) -> list[Any] | None:
    """The labels along a frame's axis, or None if pandas merely counted from 0."""
    labels = list(map(plain, axis))
    counted = is_instance(axis, "pandas", "RangeIndex") and labels == list(range(len(labels)))
    return None if counted else labels


def axis_labels(values: Any) -> list[Any] | None:
    """The labels of a Series, or of a frame's columns; None if it has none but positions."""
    axis = values.index if is_instance(values, "pandas", "Series") else getattr(values, "columns", ())
    labels = list(map(plain, axis))
    return (
        None if labels in (list(range(len(labels))), [f"column_{i}" for i in range(len(labels))]) else labels
    )


def in_order(values: Any, wanted: Sequence[Label] | None, what: str) -> Any:
    """A Series or a square frame with each labelled axis in the wanted order. Anything else is left alone."""
    if wanted is None or (labels := axis_labels(values)) is None:
        return values
    across = order_of(labels, wanted, what)
    if (array := np.asarray(values)).ndim == 1:
        return array[across]
    down = axis_labels(values.iloc[:, 0]) if hasattr(values, "iloc") else None
    return array[:, across][order_of(down or labels, wanted, what)] if len(array) == len(labels) else array


def order_of(labels: Sequence[Any], wanted: Sequence[Label], what: str) -> list[int]:
    """Where each of the wanted labels stands."""
    found = list(map(Matcher(wanted).find, labels))
    if len(found) != len(wanted) or set(found) != set(range(len(wanted))):
        raise InputError(
            f"{what} is labelled {listing(labels)}, where {listing(wanted)} are needed. "
            "Use the same labels, or give an array."
        )
    return list(map(found.index, range(len(wanted))))


def index_of(values: Any) -> Any:
    """The pandas index that these values carry, or None."""
    index = getattr(values, "index", None)
    return index if is_instance(index, "pandas", "Index") else None


def shared_index(columns: Iterable[tuple[str, Any]]) -> Any:
    """The first index among some described columns, none of which may have it in another order."""
    index = None
    for what, values in columns:
        check_index(index, values, what)
        index = index_of(values) if index is None else index
    return index


def check_index(index: Any, values: Any, what: str) -> None:
    """Refuse values that pandas would pair with the rows differently than their positions do."""
    own = index_of(values)
    if index is None or own is None or len(own) != len(index):
        return
    if not own.equals(index) and own.isin(index).all() and index.isin(own).all():
        raise InputError(
            f"The index of the {what} is that of the rows in another order. To pair them by index, reorder "
            "with .loc[rows.index]. To pair them by position, pass .to_numpy()."
        )


def as_column(values: Any, name: object) -> Column:
    """Numbers and booleans as a one-dimensional array, not copied if possible; anything else as codes."""
    if isinstance(values, Coded) or (
        type(values) is np.ndarray and values.ndim == 1 and values.dtype == float
    ):
        return values
    if is_instance(values, "pandas", "Series"):
        return _from_pandas(values, name)
    if is_instance(values, "pandas", "Categorical"):
        return _from_pandas(sys.modules["pandas"].Series(values), name)
    if is_instance(values, "pyarrow", "ChunkedArray") or is_instance(values, "pyarrow", "Array"):
        return _from_arrow(values, name)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _from_polars(values, name)
    if isinstance(values, list) and values and isinstance(values[0], str):
        return _from_objects(values, name)
    array = as_array(values, f"Column {name!r}")
    if array.ndim != 1:
        raise InputError(f"Column {name!r} has shape {array.shape}. Give it one value a row.")
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "c":
        raise InputError(f"Column {name!r} holds complex numbers. Give the two parts a column each.")
    if array.dtype.kind in "mM":
        distinct = np.unique(array[~np.isnat(array)])
        codes = np.where(np.isnat(array), -1, distinct.searchsorted(array))
        if array.dtype.kind == "m":
            return Coded(tuple((distinct / np.timedelta64(1, "s")).tolist()), codes, "duration")
        return Coded(tuple(np.datetime_as_string(distinct, unit="auto").tolist()), codes, "other")
    if array.dtype.kind == "U" and len(array) > _HEAD:
        distinct = np.unique(array[:_HEAD])
        codes = distinct.searchsorted(array)
        if (distinct.take(codes, mode="clip") == array).all():
            return Coded(tuple(distinct.tolist()), codes)
    return _from_objects(array.tolist(), name)


def as_array(values: Any, what: str) -> NDArray[Any]:
    """An array in which numbers that stand beside text stay numbers, and masked cells are not observed."""
    if type(values) is np.ndarray:
        return values
    if is_instance(values, "numpy.ma", "MaskedArray"):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{what} has rows of different lengths. Mark what is missing with None.") from None
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


def coded(column: Column) -> Coded:
    """Any column as labels. Whole numbers become ints, as a hole turns them into floats in most libraries."""
    if isinstance(column, Coded):
        return column
    if column.dtype.kind == "b":
        return Coded((False, True), column.astype(np.int32), "boolean")
    if column.dtype.kind == "i" and len(column):
        low, high = int(column.min()), int(column.max())
        if high - low <= len(column):  # Counting is many times quicker than sorting.
            steps = np.subtract(column, low, dtype=np.intp)
            used = np.bincount(steps) > 0
            codes = steps if used.all() else (used.cumsum() - 1).take(steps)
            return Coded(tuple((np.flatnonzero(used) + low).tolist()), codes, "number")
    observed = column == column
    distinct = np.unique(column[observed])
    values = list(map(plain, distinct)) if distinct.dtype == np.float32 else distinct.tolist()
    if all(float(value).is_integer() for value in values):
        values = list(map(int, values))
    return Coded(tuple(values), np.where(observed, distinct.searchsorted(column), -1), "number")


def concatenated(columns: Sequence[Column]) -> Column:
    """Columns end to end: as labels if any of them is."""
    first = next((column for column in columns if isinstance(column, Coded)), None)
    if first is None:
        return np.concatenate(cast("Sequence[NDArray[Any]]", columns))
    parts, index = list(map(coded, columns)), dict[Label, int]()
    lookups = [[*(index.setdefault(value, len(index)) for value in part.values), -1] for part in parts]
    codes = np.concatenate([np.take(lookup, part.codes) for lookup, part in zip(lookups, parts, strict=True)])
    return Coded(tuple(index), codes, first.kind, first.declared)


def _kind(values: Sequence[Any]) -> Kind:
    if not all(isinstance(value, Label) for value in values):
        return "other"
    if any(isinstance(value, str) for value in values):
        return "text"
    return "boolean" if values and all(isinstance(value, bool) for value in values) else "number"


def _is_missing(value: Any) -> bool:
    if value is None or is_instance(value, "pandas.api.typing", "NAType"):
        return True
    return bool(value != value)


def _from_distinct(distinct: Sequence[Any], codes: Ints, *, categories: bool = False) -> Coded:
    values = [float(value) if isinstance(value, Decimal) else plain(value) for value in distinct]
    kind = _kind(values)
    if values and all(isinstance(value, timedelta | np.timedelta64) for value in values):
        kind, values = "duration", [float(np.timedelta64(value) / np.timedelta64(1, "s")) for value in values]
    elif kind == "other":
        values = [value if isinstance(value, Label) else moment(str(value)) or str(value) for value in values]
    return Coded(tuple(values), codes, "text" if categories else kind, categories)


def _from_objects(cells: list[Any], name: object) -> Column:
    types = set(map(type, cells)) - {type(None)}
    if float in types and bool not in types and all(issubclass(kind, numbers.Real) for kind in types):
        with suppress(OverflowError):  # Such a number is reported with its row, if it is read as one.
            return np.array(cells, dtype=np.float64)
    try:
        index = dict.fromkeys(cells, -1)
    except TypeError as error:
        raise InputError(f"Column {name!r} holds an {error}. Give it one number or label a row.") from None
    distinct = [value for value in index if not _is_missing(value)]
    index.update({value: code for code, value in enumerate(distinct)})
    return _from_distinct(distinct, np.fromiter(map(index.__getitem__, cells), np.int32, len(cells)))


def _from_pandas(series: Any, name: object) -> Column:
    if isinstance(series.dtype, np.dtype):
        return as_column(series.to_numpy(), name)
    if series.dtype.name == "category":
        distinct = series.cat.categories
        values = list(distinct.to_numpy()) if distinct.dtype == np.float32 else distinct.tolist()
        found = _from_distinct(values, series.cat.codes.to_numpy(), categories=True)
        return replace(found, ordered=series.cat.ordered)
    if hasattr(series.dtype, "pyarrow_dtype"):
        return _from_arrow(series.array.__arrow_array__(), name)
    if series.dtype.kind == "M":
        return as_column(series.dt.tz_convert(None), name)
    if series.dtype.kind == "f":
        return as_column(series.to_numpy(f"f{series.dtype.itemsize}", na_value=np.nan), name)
    codes, distinct = series.factorize()
    return _from_distinct(distinct.tolist(), codes)


def _from_arrow(values: Any, name: object) -> Column:
    """Polars would decode a dictionary of numbers, and has no type for the widest decimals."""
    arrow = sys.modules["pyarrow"]
    if arrow.types.is_dictionary(values.type):
        whole = arrow.chunked_array([values]) if isinstance(values, arrow.Array) else values
        whole = whole.combine_chunks()
        codes = whole.indices.cast("int32").fill_null(-1).to_numpy()
        distinct = coded(as_column(whole.dictionary, name))
        labels = Coded(distinct.values, distinct.codes).decoded().tolist()  # In the dictionary's own order.
        column = Coded((), codes, "text", declared=True, ordered=values.type.ordered)
        return column.with_values(labels) if labels else column
    return _from_polars(values.cast("float64") if arrow.types.is_decimal(values.type) else values, name)


def _from_polars(values: Any, name: object) -> Column:
    import polars as pl

    # Polars takes some names, such as "*", for patterns.
    series = (values if isinstance(values, pl.Series) else pl.Series(values)).alias("")
    if (dtype := series.dtype) == pl.Float64:
        return series.to_numpy()
    if dtype == pl.Boolean and series.has_nulls():
        return Coded((False, True), series.cast(pl.Int32).fill_null(-1).to_numpy(), "boolean")
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return as_column(series.to_numpy(), name)
    if dtype in (pl.Null, pl.Decimal) or str(dtype).endswith("Int128"):
        return series.cast(pl.Float64).to_numpy()
    if dtype.is_numeric() or dtype == pl.Boolean:
        return series.to_numpy()
    few_words = dtype == pl.String and series.null_count() < len(series) < 5000  # Quicker than any query.
    if few_words or dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return _from_objects(series.to_list(), name)
    if not isinstance(dtype, pl.Enum):
        series = series.dt.to_string() if dtype.is_temporal() else series.cast(pl.String)
        labelled = series.cast(pl.Enum(series.head(_HEAD).drop_nulls().unique().sort()), strict=False)
        if labelled.null_count() > series.null_count():
            labelled = series.cast(pl.Enum(series.drop_nulls().unique().sort()))
        series = labelled
    assert isinstance(series.dtype, pl.Enum)
    codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Coded(
        tuple(series.dtype.categories),
        codes,
        "other" if dtype.is_temporal() else "text",
        dtype in (pl.Enum, pl.Categorical),
        isinstance(dtype, pl.Enum),
    )
