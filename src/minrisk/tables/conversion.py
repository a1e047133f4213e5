"""Turning cells into typed columns, a piece at a time, by rules that were settled for the whole table."""

import math
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import polars as pl

from minrisk.core.base.errors import InputError, warn, withheld
from minrisk.tables.cells import PADDING, Cells, Piece, Wanted, repeats_much, unescaped
from minrisk.tables.numbers import CURRENCY, NUMERIC_MARKERS, parse_numbers, plain_numbers

Kind: TypeAlias = Literal["number", "whole", "boolean", "date", "text", "states", "own", "unread"]
_WIDE = 50  # Columns.


@dataclass(frozen=True)
class Conversion:
    """How one column is read.

    "text" is tidied. "states" is left for the model to match against its labels, and "own" keeps the type
    that the file gave it. An "unread" column is wanted only for its name, and comes out empty.
    """

    column: str
    name: str  # In the result.
    kind: Kind
    mark: str = "."
    guessed: frozenset[str] = NUMERIC_MARKERS  # Markers of a missing value.
    stated: tuple[str, ...] = ()  # The user's markers, which in a numeric column match by value too.
    spellings: Mapping[str, str] = field(default_factory=dict)
    finite: bool = True
    per_cent: bool | None = None  # Whether all its numbers have that sign, or none; if that is known.
    seen: tuple[str, ...] = ()  # The guessed markers that it was found to hold.

    def apply(self, cells: Cells, cast: pl.Series | None = None) -> pl.Series:
        """The typed column. `cast` is the column as plain numbers, if that was done already."""
        if self.kind == "unread":
            return pl.Series(self.name, dtype=pl.Boolean).extend_constant(None, len(cells.lines))
        column = cells.column(self.column)
        if self.kind in ("number", "whole"):
            return self._numbers(cells, column, cast).alias(self.name)
        if self.kind == "own" or (self.kind == "states" and column.dtype != pl.String and not self.stated):
            return column.alias(self.name)
        written = cells.text(self.column)
        if not repeats_much(written):
            return self._labels(written).alias(self.name)
        labels = self._labels(distinct := written.unique())
        unchanged = labels.dtype == pl.String and labels.equals(distinct)
        return (written if unchanged else written.replace_strict(distinct, labels)).alias(self.name)

    def _labels(self, written: pl.Series) -> pl.Series:
        text = unescaped(written)
        tidy = text.str.strip_chars(PADDING)
        absent = tidy.is_in([*self.guessed, *self.stated])
        text = (text.str.strip_chars("\x00") if self.kind == "states" else tidy.str.normalize("NFC")).set(
            absent, None
        )
        if self.kind == "boolean":
            text = text.str.to_lowercase() == "true"
        elif self.kind == "date":
            text = text.str.to_date("%Y-%m-%d")
        elif self.spellings:
            text = text.replace(self.spellings)
        return text

    def _numbers(self, cells: Cells, column: pl.Series, cast: pl.Series | None) -> pl.Series:
        if column.dtype == pl.Duration:
            numbers = column.dt.total_microseconds() / 1e6
        elif column.dtype.is_numeric() or column.dtype == pl.Boolean:
            numbers = column.cast(pl.Float64)
        else:
            column = cells.text(self.column)
            numbers = plain_numbers(column, self.mark) if cast is None else cast
            if (unread := numbers.null_count()) > column.null_count():
                numbers = self._styled_numbers(cells, column, numbers)
            if numbers.null_count() < unread or self.per_cent:
                self._check_signs(cells, column, numbers)
        if self.stated:
            values = parse_numbers(pl.Series(self.stated).str.replace(",", "."), ".").drop_nulls()
            numbers = numbers.set(numbers.is_in(values.to_list()), None)
        if not math.isfinite(numbers.sum()):  # One quick test for NaN and the infinities.
            numbers = numbers.fill_nan(None)
            if self.finite and numbers.is_infinite().any():
                raise self._refusal(cells, numbers.is_infinite().arg_true()[0], "is not finite")
        if self.kind == "number":
            return numbers
        # Whole numbers past 2⁵³ would lose digits on the way through a float.
        exact = column.cast(pl.Int64, strict=False).set(numbers.is_null(), None)
        if column.dtype.is_numeric() and exact.null_count() > numbers.null_count():
            return column.set(numbers.is_null(), None)
        return exact.fill_null(numbers.cast(pl.Int64, strict=False))

    def _styled_numbers(self, cells: Cells, column: pl.Series, numbers: pl.Series) -> pl.Series:
        """Fill in the cells that are no plain numbers: markers, numbers with signs, and mistakes."""
        rows = (numbers.is_null() & column.is_not_null()).arg_true()
        text = column.gather(rows).str.strip_chars(PADDING)
        text = text.set(text.is_in([*self.guessed, *self.stated]), None)
        if not text.count():
            return numbers
        parsed = parse_numbers(text, self.mark)
        if parsed.null_count() > text.null_count():
            at = (parsed.is_null() & text.is_not_null()).arg_true()[0]
            if parse_numbers(text[at : at + 1], "," if self.mark == "." else ".").has_nulls():
                raise self._refusal(cells, rows[at], "is no number")
            raise self._refusal(cells, rows[at], f"is no number if the decimal mark is {self.mark!r}")
        self._check_currency(cells, rows, text)
        thousands = "," if self.mark == "." else "."
        readings = {
            f"[0-9][{thousands}]": f"{thousands!r} was read as a thousands mark",
            "%": "per cents were divided by 100",
            CURRENCY: "currency signs were dropped",
            r"\(|\d[^.,]?-$": "brackets or a trailing minus were read as a negative sign",
        }
        for pattern, reading in readings.items():
            if text.str.contains(pattern).any():
                warn(f"{cells.source}, column {self.column!r}: {reading}.")
        return numbers.scatter(rows, parsed)

    def _check_currency(self, cells: Cells, rows: pl.Series, text: pl.Series) -> None:
        """Amounts in two currencies cannot be compared."""
        signs = text.str.extract_all(CURRENCY).list.join(" ").str.strip_chars_end(".").replace("", None)
        if len(found := signs.drop_nulls().unique(maintain_order=True)) > 1:
            raise InputError(
                f"{cells.place(rows[(signs == found[1]).arg_true()[0]])}: column {self.column!r} has amounts "
                f"in {found[0]!r} and in {found[1]!r}. Write them all in one currency, or if they are "
                f"categories, say --categorical {self.column!r}."
            )

    def _check_signs(self, cells: Cells, column: pl.Series, numbers: pl.Series) -> None:
        """6.5 beside 6.5% is most likely a hundred times too large."""
        signed = column.str.contains("%", literal=True) & numbers.is_not_null()
        bare = ~signed & (numbers != 0) & ~column.str.strip_chars(PADDING).is_in(self.stated)
        if (signed.any() and self.per_cent is False) or (bare.any() and (self.per_cent or signed.any())):
            row = (signed if self.per_cent is False else bare).arg_true()[0]
            raise InputError(
                f"{cells.place(row)}: column {self.column!r} has {column[row].strip(PADDING)!r}, but its "
                f"other numbers, or those of the fit, {'lack the' if signed[row] else 'have a'} per cent "
                "sign. Write them all in one way."
            )

    def _refusal(self, cells: Cells, row: int, fault: str) -> InputError:
        return bad_cell(cells.place(row), self.column, str(cells.column(self.column)[row]), fault)


def bad_cell(place: str, column: str, cell: str, fault: str, more: str = "") -> InputError:
    cell = cell.strip(PADDING)[:80]
    return InputError(
        f"{place}: column {column!r} holds numbers, but {cell!r} {fault}. Correct it, or if it means not "
        f"observed, say --missing {f'{column}={cell}'!r}.{more}"
    )


@dataclass(frozen=True)
class Part:
    """One piece of a table and how to read it: all that a worker needs."""

    piece: Piece
    conversions: tuple[Conversion, ...]

    def read(self, wanted: Wanted | None = None) -> tuple[Cells, pl.DataFrame]:
        """The cells that are `wanted`, by default only those that it needs; and the typed columns."""
        cells = self.piece.read(wanted or self.needs())
        for note in cells.notes:
            warn(note)
        schema = cells.frame.schema
        done = self._read_alike(cells, schema)
        plain = [
            cells.column(rule.column).alias(str(at))
            for at, rule in enumerate(self.conversions)
            if at not in done
            and rule.kind in ("number", "whole")
            and rule.mark == "."
            and schema[rule.column] == pl.String
        ]
        # Cast together, the columns are shared among the cores.
        cast = pl.DataFrame(plain).cast(pl.Float64, strict=False).to_dict()
        columns = [
            done[at] if at in done else rule.apply(cells, cast.get(str(at)))
            for at, rule in enumerate(self.conversions)
        ]
        return cells, pl.DataFrame(columns)

    def needs(self) -> Wanted:
        types = {"number": pl.Float64, "whole": pl.Int64}
        read = [rule for rule in self.conversions if rule.kind != "unread"]
        as_text = {
            rule.column for rule in read if rule.kind not in types or rule.mark != "." or rule.per_cent
        }
        numbers = {rule.column: types[rule.kind] for rule in read if rule.column not in as_text}
        return Wanted(numbers, {rule.column for rule in read})

    def _read_alike(self, cells: Cells, schema: pl.Schema) -> dict[int, pl.Series]:
        """In a wide table, columns under one rule are read as one long one, unless that needs a remark."""
        groups, height, done = defaultdict(list), len(cells.frame), {}
        for at, rule in enumerate(self.conversions):
            if rule.kind not in ("unread", "own"):
                key = (
                    rule.kind,
                    rule.mark,
                    rule.guessed,
                    rule.stated,
                    rule.finite,
                    rule.per_cent,
                    *rule.spellings.items(),
                )
                groups[schema[rule.column], key].append((at, rule))
        for group in (group for group in groups.values() if len(group) > _WIDE):
            stacked = pl.concat([cells.frame[rule.column] for _, rule in group]).rechunk()
            with withheld() as remarks, suppress(InputError):
                long = group[0][1].apply(Cells(stacked.to_frame(), cells.source, range(len(stacked))))
                for n, (at, rule) in enumerate(() if remarks else group):
                    done[at] = long.slice(n * height, height).alias(rule.name)
        return done
