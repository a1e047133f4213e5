"""Any array, frame or mapping as checked columns."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Flags, Floats
from minrisk.core.base.errors import InputError, RowError, hint, listing
from minrisk.core.base.labels import Name, fold, match_names, plain
from minrisk.core.rows.columns import (
    Coded,
    Column,
    Kind,
    as_array,
    as_column,
    coded,
    concatenated,
    is_instance,
    own_labels,
    shared_index,
)

if TYPE_CHECKING:
    import polars as pl


class Rows:
    """Columns of equal length, each converted when it is first read.

    Attributes
    ----------
    names
        The columns' names, or their positions.
    array
        The same columns as a two-dimensional array of numbers, if they came as one.
    single
        Whether this is one row, given as a mapping of scalars.
    index
        That of the pandas frame that they came from, if any.
    """

    index: Any = None
    from_frame = False  # One row of a frame, which may have other columns too.

    def __init__(self, columns: Mapping[Any, Any], length: int, *, single: bool = False) -> None:
        self.names: tuple[Name, ...] = tuple(columns)
        self.array: NDArray[Any] | None = None
        self.single = single
        self._columns = dict(columns)
        self._length = length

    @classmethod
    def of_array(cls, array: NDArray[Any], names: Sequence[Name]) -> "Rows":
        """The columns of a two-dimensional array under these names."""
        if array.dtype.kind not in "fiub":
            return cls(dict(zip(names, array.T, strict=True)), len(array))
        rows = cls({}, len(array))
        rows.names, rows.array = tuple(names), array
        return rows

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, name: Name) -> NDArray[Any]:
        """A column as numbers with NaN for a blank, or if it holds text, as labels with None."""
        numeric = self.kind(name) in ("number", "boolean", "duration")
        return self.numbers(name) if numeric else self.labels(name).decoded()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        numeric = self.array is not None or all(self.kind(name) == "number" for name in self.names)
        table = self.matrix(self.names) if numeric else np.column_stack([self[name] for name in self.names])
        return np.array(table, dtype=dtype, copy=copy or None)

    @property
    def named(self) -> bool:
        return any(isinstance(name, str) for name in self.names)

    def source(self, name: Name) -> Any:
        if self.array is not None and not self._columns:
            self._columns = dict(zip(self.names, self.array.T, strict=True))
        if name not in self._columns:
            raise InputError(
                f"There is no column {name!r} among {listing(self.names)}.{hint(name, self.names)}"
            )
        return self._columns[name]

    def column(self, name: Name) -> Column:
        """The column in its own type, unchecked."""
        column = self._columns[name] = as_column(self.source(name), name)
        return column

    def kind(self, name: Name) -> Kind:
        column = self.column(name)
        if isinstance(column, Coded):
            return column.kind
        return "boolean" if column.dtype.kind == "b" else "number"

    def observed(self, name: Name) -> Flags:
        column = self.column(name)
        return np.asarray(column.codes >= 0 if isinstance(column, Coded) else column == column)

    def labels(self, name: Name) -> Coded:
        column = self.column(name)
        return coded(self.numbers(name) if _has_infinity(column) else column)

    def numbers(self, name: Name) -> Floats:
        """The column as float64, with NaN where nothing was observed."""
        column = self.column(name)
        numbers = _parse(column, name) if isinstance(column, Coded) else column.astype(np.float64, copy=False)
        if _has_infinity(numbers):
            raise RowError(
                f"Column {name!r} is infinite in ",
                int(np.isinf(numbers).argmax()),
                ". Correct the value, or mark it as not observed with NaN or an empty cell.",
            )
        return numbers

    def matrix(self, names: Sequence[Name]) -> Floats:
        """`numbers` side by side, as (rows, names). It may be the caller's own array."""
        if self.array is not None and tuple(names) == self.names and not _has_infinity(self.array):
            return self.array.astype(np.float64, copy=False)
        columns: list[Any] = list(map(self.column, names))
        if Coded in map(type, columns) or _has_infinity(found := np.array(columns, dtype=np.float64)):
            found = np.array([self.numbers(name) for name in names])  # It reads text, and names any fault.
        return found.reshape(len(names), len(self)).T

    def matrix_in_parts(self) -> Callable[[slice], Floats]:
        """A function that gives a run of the rows of all columns' `matrix`, which is never built whole."""
        if self.array is not None:
            return self.matrix(self.names).__getitem__
        columns = [self.numbers(name) for name in self.names]
        return lambda span: np.array([column[span] for column in columns]).T

    def alike(self, columns: Mapping[Any, Any]) -> "Rows":
        """The same rows, with just these columns."""
        rows = Rows(columns, len(self), single=self.single)
        rows.index = self.index
        return rows

    def select(self, names: Sequence[Name]) -> "Rows":
        if tuple(names) == self.names:
            return self
        return self.alike({name: self.column(name) for name in names})

    def take(self, index: Any) -> "Rows":
        """The rows that a slice, a mask or an array of positions picks."""
        if self.array is not None:
            return Rows.of_array(self.array[index], self.names)
        length = len(np.broadcast_to(False, len(self))[index])
        return Rows({name: self.column(name)[index] for name in self.names}, length)

    def with_columns(self, columns: Mapping[Name, Any]) -> "Rows":
        """These rows with columns added or replaced."""
        if not columns:
            return self
        kept = {name: self.source(name) for name in self.names}
        return self.alike({**kept, **columns})

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame. Columns without names are called x0, x1 and so on."""
        import polars as pl

        def series(name: Name) -> pl.Series:
            column, title = self.column(name), name if isinstance(name, str) else f"x{name}"
            if isinstance(column, Coded):
                return pl.Series([*column.values, None], strict=False).gather(column.codes).alias(title)
            return pl.Series(title, column, nan_to_null=True)

        return pl.DataFrame([series(name) for name in self.names])


def as_rows(data: Any, features: Sequence[Name] | None = None, extra: Sequence[Name] = ()) -> Rows:
    """Read rows, and find the wanted columns in them.

    Parameters
    ----------
    data
        A two-dimensional array, a frame, a mapping of columns, or a mapping of scalars, which is one row.
        A one-dimensional array is many rows of one feature, unless several features are wanted.
    features
        The columns to keep, which an array holds in this order. By default all are kept.
    extra
        Further columns to keep, such as those that a loss's formulas use.
    """
    plain_array = type(data) is np.ndarray and data.dtype.names is None
    rows = None if plain_array or _is_column_of(data, features) else with_names(data)
    if rows is None:
        rows = _from_array(as_array(data, "The array"), features)
        if is_instance(data, "pandas", "Series") and len(rows) == len(data):
            rows.index = data.index
    if features is None or (rows.names == tuple(features) and not extra):
        return rows
    return _find(rows, features, extra)


def joined(tables: Sequence[Rows]) -> Rows:
    """Rows with the same columns, one table after another."""
    if len(tables) == 1:
        return tables[0]
    columns = {name: concatenated([rows.column(name) for rows in tables]) for name in tables[0].names}
    return Rows(columns, sum(map(len, tables)))


def is_keyed(data: Any) -> bool:
    """Whether a table's columns were given labels, though they be numbers, and so are not read by place."""
    if is_instance(data, "pandas", "DataFrame"):
        return own_labels(data.columns) is not None
    return isinstance(data, Mapping)


def in_places_of(rows: Rows, features: Sequence[Name]) -> Rows:
    """An array's columns under the names of the features."""
    _check_width(len(rows.names), features)
    if rows.array is not None:
        return Rows.of_array(rows.array, features)
    return Rows(dict(zip(features, map(rows.column, rows.names), strict=True)), len(rows))


def formula_columns(data: Any, names: Sequence[Name]) -> Rows:
    """The columns that a loss's formulas use. An array holds just those."""
    table = None if type(data) is np.ndarray else with_names(data)
    if table is not None and table.named:
        check_formula_names(names, table.names)
    return as_rows(data if table is None else table, names)


def check_formula_names(names: Sequence[Name], present: Sequence[Name]) -> None:
    found = match_names(names, present)
    if unknown := [name for name in names if name not in found]:
        raise InputError(
            f"The loss's formulas or the limits use {listing(unknown)}, which is no parameter, and the rows "
            f"have no column {listing(unknown)}; they have {listing(present)}.{hint(unknown[0], present)} "
            "Add the column, correct the formula, or give the name a value with `parameters` (--parameters)."
        )


def flat_name(name: Any) -> Any:
    """A column's name, with the levels of a header of several rows joined."""
    if not isinstance(name, tuple):
        return plain(name)
    return "_".join(str(level) for level in name if level != "" and not str(level).startswith("Unnamed: "))


def _check_names(names: Sequence[Name]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"More than one column is called {listing(twice)}. Give each its own name.")


def _is_column_of(data: Any, features: Sequence[Name] | None) -> bool:
    """Whether this is a pandas Series of the only feature, and not a row that is indexed by features."""
    if not is_instance(data, "pandas", "Series") or features is None or len(features) != 1:
        return False
    return data.name == features[0] or not isinstance(features[0], str)


def _has_infinity(column: Column) -> bool:
    return not isinstance(column, Coded) and column.dtype.kind == "f" and bool(np.isinf(column).any())


def _parse(column: Coded, name: Name) -> Floats:
    numbers = np.full(len(column.values) + 1, np.nan)
    for code, value in enumerate(column.values):
        with suppress(ValueError, OverflowError):
            numbers[code] = float(value)
        # The text "nan" is refused too, because `observed` counts it as a value.
        if math.isnan(numbers[code]) and (where := column.codes == code).any():
            raise RowError(
                f"Column {name!r} should hold numbers, but ",
                int(where.argmax()),
                f" has {value!r}. Correct the value, or mark it as not observed: None, null, or an empty "
                "cell in a file.",
            )
    return numbers[column.codes]


def with_names(data: Any) -> Rows | None:
    """The rows of anything whose columns have names, and None for the rest."""
    if isinstance(data, Rows):
        return data
    if isinstance(data, Mapping):
        return _from_mapping(data)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return _from_mapping({name: [row.get(name) for row in data] for name in names})
    if is_instance(data, "pandas", "DataFrame"):
        _check_names(list(map(flat_name, data.columns)))
        rows = Rows({flat_name(name): column for name, column in data.items()}, len(data))
        rows.index = data.index
        return rows
    is_series = is_instance(data, "pandas", "Series")
    if is_series and data.index.inferred_type == "string" and data.index.is_unique:
        rows = Rows({name: [value] for name, value in data.items()}, 1)
        rows.from_frame = True
        return rows
    if is_instance(data, "pyarrow", "Table") or is_instance(data, "pyarrow", "RecordBatch"):
        _check_names(data.column_names)
        return Rows(dict(zip(data.column_names, data.columns, strict=True)), len(data))
    if is_instance(data, "polars", "LazyFrame"):
        data = data.collect()
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        import polars as pl

        data = data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)
    if is_instance(data, "polars", "DataFrame"):
        return Rows(data.to_dict(), data.height)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_mapping({name: data[name] for name in data.dtype.names})
    return None


def _from_mapping(data: Mapping[Any, Any]) -> Rows:
    def is_scalar(value: Any) -> bool:
        return (
            isinstance(value, str | bytes) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0
        )

    lengths = {name: len(value) for name, value in data.items() if not is_scalar(value)}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise InputError(f"The columns differ in length: {found}. Mark what is missing with None.")
    length = next(iter(lengths.values()), 1)
    columns = {plain(name): value if name in lengths else [value] * length for name, value in data.items()}
    rows = Rows(columns, length, single=not lengths)
    rows.index = shared_index((f"column {name!r}", data[name]) for name in lengths)
    return rows


def _from_array(array: NDArray[Any], features: Sequence[Name] | None) -> Rows:
    if array.ndim == 0 and not isinstance(array.item(), str | int | float | None):
        raise InputError(
            f"Cannot read rows from a {type(array.item()).__name__}. "
            "Pass a dense array, a frame, or a mapping from names to columns."
        )
    if array.ndim < 2:
        array = array.reshape(-1, 1) if features is None or len(features) == 1 else array.reshape(1, -1)
    if array.ndim > 2:
        raise InputError(f"The array has shape {array.shape}. Give it two axes: rows, then features.")
    if features is None:
        return Rows.of_array(array, range(array.shape[1]))
    _check_width(array.shape[1], features)
    return Rows.of_array(array, features)


def check_keys(unused: Sequence[Name], lacking: Sequence[Name], wanted: Sequence[Name]) -> None:
    """One row may have other keys, such as an id; but not only those, nor one that looks misspelled."""
    for key in unused:
        if any(_nearly(fold(key), fold(name)) for name in lacking) or len(lacking) == len(wanted):
            raise InputError(f"{key!r} is not one of {listing(wanted)}.{hint(key, lacking)}")


def _nearly(key: str, name: str) -> bool:
    return SequenceMatcher(None, key[:200], name[:200]).ratio() >= (0.5 if len(name) < 4 else 0.65)


def _check_width(width: int, features: Sequence[Name]) -> None:
    if width != len(features):
        raise InputError(
            f"Each row has {width} values, but there are {len(features)} features: "
            f"{listing(features)}. Give one value for each, with NaN where it was not observed."
        )


def _find(rows: Rows, features: Sequence[Name], extra: Sequence[Name]) -> Rows:
    """The wanted columns under the wanted names. One row's mapping may leave some out."""
    wanted = tuple(dict.fromkeys((*features, *extra)))
    if rows.names == wanted:
        return rows
    # Matched apart, because a formula may spell a feature in its own way.
    found = match_names(extra, rows.names) | match_names(features, rows.names)
    lacking = [name for name in wanted if name not in found]
    if rows.named and lacking and not any(isinstance(name, str) for name in wanted):
        raise InputError(
            "The features have no names, so the rows must be an array. Pass one, or name the features."
        )
    unused = [name for name in rows.names if name not in found.values()] if lacking else []
    if rows.single:
        check_keys(unused, lacking, wanted)
    if not rows.single and all(name in extra and name not in features for name in lacking):
        check_formula_names(lacking, rows.names)
    if lacking and not (rows.single or (rows.from_frame and not unused)):
        raise InputError(
            f"The rows have no column {listing(lacking)}; they have {listing(rows.names)}."
            f"{hint(lacking[0], unused)} If a feature was not observed, add it as an empty column."
        )
    columns = {name: rows.source(found[name]) if name in found else [None] for name in wanted}
    return rows.alike(columns)
