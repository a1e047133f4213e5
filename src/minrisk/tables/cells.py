"""What every format is reduced to: files, cut into pieces that can be read alone, which hold cells."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, Protocol

import polars as pl

from minrisk.core.base.arrays import Ints
from minrisk.core.base.errors import InputError, RowError, TooLargeError

MAX_COLUMNS = 20_000
_GLANCE = 500  # Cells.
# A piece is a run of whole rows of about this size. Memory grows with it, and not with the file.
PIECE_BYTES = 8 << 20
PADDING = " \t\r\n\x00\x1a\xa0\u2009\u200b\u202f\u3000\ufeff"
FORMULA = r"[\t\r]|[ \n]*[-+=@]"  # How one begins.


@dataclass(frozen=True)
class Wanted:
    """What the reader of a piece can do without. A piece is free to give every cell all the same."""

    numbers: Mapping[str, type[pl.DataType]] = field(default_factory=dict)  # They need not come as text.
    only: Collection[str] | None = None  # Other columns may be left out.
    # The rows will be written with this separator. Then numbers come as text, or else beside `Cells.written`.
    separator: str | None = None


EVERY_CELL = Wanted()


@dataclass(frozen=True)
class Cells:
    """Rows as the file holds them: text, unless the format has types of its own."""

    frame: pl.DataFrame
    source: str
    lines: Sequence[int] | Ints  # Of each row.
    unit: str = "line"
    notes: tuple[str, ...] = ()  # What was skipped, for the user.
    written: pl.Series | None = None  # Each row's whole line, if it has no quotes and the wanted separator.

    def read(self, wanted: Wanted = EVERY_CELL) -> "Cells":
        """Cells in memory are a piece too."""
        return self

    def column(self, name: str) -> pl.Series:
        """A column under a harmless name, as Polars takes `*` and `^...$` for patterns."""
        return self.frame.get_column(name).alias("cell")

    def text(self, name: str) -> pl.Series:
        try:
            return self.column(name).cast(pl.String)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{self.source}: column {name!r} holds {self.column(name).dtype}. "
                "Give it one number or label a row."
            ) from None

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    @contextmanager
    def located(self) -> Iterator[None]:
        """Make errors about the n-th of these rows name its line in the file instead."""
        try:
            yield
        except RowError as error:
            if error.row >= len(self.lines):
                raise
            place = f"{self.unit} {self.lines[error.row]}"
            raise InputError(f"{self.source}: {error.at(place)}") from None


class Piece(Protocol):
    """Part of a file. It can be pickled, and read by any process that sees the file."""

    def read(self, wanted: Wanted = EVERY_CELL) -> Cells: ...


@dataclass(frozen=True)
class TableFile:
    """One table, with at least one piece even if it has no rows."""

    source: str
    names: tuple[str, ...]
    pieces: tuple[Piece, ...]
    duplicates: Mapping[str, str] = field(default_factory=dict)  # New name -> the name that it repeated.
    point: Literal["sure", "likely", "doubtful"] = "sure"  # That 1.234 has a decimal point, if nothing tells.
    pointed: frozenset[str] = frozenset()  # Columns in which we spelled some numbers ourselves.
    typed: bool = False  # Whether text is text because the file says so.
    typed_columns: frozenset[str] = frozenset()  # The same, of some columns only.
    size: int = 0  # In bytes, unpacked.


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise TooLargeError(
            f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that it has one case a row, or keep fewer columns."
        )


def unescaped(text: pl.Series) -> pl.Series:
    """Text without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return text.str.replace(f"^'({FORMULA})", "${1}") if text.str.starts_with("'").any() else text


def repeats_much(column: pl.Series) -> bool:
    """Whether, by its first cells, a long column is quicker to treat by its distinct values."""
    return len(column) > 2 * _GLANCE and 4 * column.head(_GLANCE).n_unique() < _GLANCE


def whole(value: object) -> object:
    """A float that is a whole number as an integer, as sheets keep every number as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def spelled(value: object) -> str:
    """A cell of a sheet or a JSON record as text."""
    return "" if value is None else str(whole(value))


def column_of(name: str, values: Sequence[object]) -> pl.Series:
    """Python values as a column: typed if they are all of one sort, and otherwise text."""
    sorts = set(map(type, values)) - {type(None)}
    if sorts == {date, datetime}:  # A sheet gives midnight as a date.
        return pl.Series(name, [value and datetime.fromisoformat(str(value)) for value in values])
    if len(sorts) == 1 or sorts == {int, float}:
        try:
            return pl.Series(name, values, dtype=pl.Float64 if float in sorts else None)
        except (TypeError, OverflowError):  # Whole numbers past every integer type.
            pass
    return pl.Series(name, [None if value is None else spelled(value) for value in values], dtype=pl.String)
