"""CSV and its kin, as ranges of bytes that Polars reads one at a time."""

import codecs
import csv
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import polars as pl

from minrisk.core.base.arrays import Flags, Ints
from minrisk.core.base.errors import InputError, TooLargeError
from minrisk.tables import cells as limits
from minrisk.tables.cells import EVERY_CELL, PADDING, Cells, TableFile, Wanted
from minrisk.tables.dialect import SPACES, find_separator, requote
from minrisk.tables.footer import LABEL_COLUMNS, find_footer, named_totals, without_subtotals
from minrisk.tables.layout import SAMPLE_ROWS, Header, Hints, Row, find_header
from minrisk.tables.numbers import looks_numeric
from minrisk.tables.signs import Signs

MAX_ROW_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 18
_PLAIN_START = re.compile(rb'[-"0-9A-Za-w]')  # Polars may take any other bytes for compressed data.
_POINT: dict[str, Literal["sure", "likely", "doubtful"]] = {",": "sure", SPACES: "sure", ";": "doubtful"}


@dataclass(frozen=True)
class _Range:
    """Whole records of a file in regular form."""

    path: Path
    start: int
    stop: int
    lines: range
    width: float | None  # The mean number of fields in a record; None unless each is one line.

    @classmethod
    def of(cls, signs: Signs, path: Path, start: int, stop: int, line: int, separator: str) -> "_Range":
        width = 1 + signs.count(separator) / signs.lines if 0 < signs.lines == signs.records else None
        return cls(path, start, stop, range(line, line + signs.lines), width)

    def load(self) -> bytes:
        with self.path.open("rb") as stream:
            stream.seek(self.start)
            block = stream.read(self.stop - self.start)
        return block + b"\n" if block and not block.endswith(b"\n") else block


def _blank_together(columns: list[pl.Series]) -> bool:
    """Whether some row is null in all of them."""
    if not all(column.has_nulls() for column in columns):
        return False
    return bool(pl.DataFrame(columns).select(pl.all_horizontal(pl.all().is_null()).any()).item())


class _Records:
    """The records of a range: where each starts, and on which line."""

    def __init__(self, span: _Range, separator: str, source: str) -> None:
        self.span, self.block, self.separator, self.source = span, span.load(), separator, source
        self.signs = Signs(self.block)
        self.starts = np.append(0, 1 + self.signs.places("\n"))
        self.lines = span.lines.start + np.searchsorted(self.signs.places("\n", quoted=True), self.starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def row(self, at: int) -> Row:
        text = self.block[self.starts[at] : self.starts[at + 1]].decode().rstrip("\r\n")
        try:
            fields = next(csv.reader([text], delimiter=self.separator)) if '"' in text else None
        except csv.Error:
            raise TooLargeError(
                f"{self.source}, line {self.lines[at]}: a quoted field runs on for more than "
                f"{csv.field_size_limit():,} characters. Check that its quote is closed."
            ) from None
        return Row.of(int(self.lines[at]), fields or text.split(self.separator))

    def between(self, first: int, end: int) -> _Range:
        """The range of these records alone."""
        start, stop = int(self.starts[first]), int(self.starts[end])
        signs, at, line = Signs(self.block[start:stop]), self.span.start, int(self.lines[first])
        return _Range.of(signs, self.span.path, at + start, at + stop, line, self.separator)

    def sample_size(self) -> int:
        return min(len(self), SAMPLE_ROWS, max(20, _SAMPLE_BYTES * len(self) // max(len(self.block), 1)))


@dataclass(frozen=True)
class TextPiece:
    """A range of data rows. Blank rows, comments and repeated headers are dropped, ragged rows refused."""

    span: _Range
    source: str
    separator: str
    header: Header

    def read(self, wanted: Wanted = EVERY_CELL) -> Cells:
        if wanted.separator is None:
            return self._read_typed(self.span.load(), wanted) or self._read_text()
        if wanted.separator != self.separator or not self._is_plain or b'"' in (block := self.span.load()):
            return self._read_text()
        cells = self._read_typed(block, wanted) or self._read_text()
        if cells.frame.shape != (len(self.span.lines), len(self.header.names)):  # Something was skipped.
            return cells
        lines = pl.read_lines(block) if _PLAIN_START.match(block) else pl.read_lines(b"\n" + block)[1:]
        return replace(cells, written=lines.to_series())

    @property
    def _is_plain(self) -> bool:
        """Whether the number of fields is right in all. If no row is then too long, none is too short."""
        return self.span.width == len(self.header.names)

    def _read_typed(self, block: bytes, wanted: Wanted) -> Cells | None:
        """Numbers straight from the bytes. None if any needs its text, or if a row may be no case."""
        names = list(filter(None, self.header.names))
        # Under a heading that is no number, a repeat of the header cannot pass for a row.
        types = {
            at: wanted.numbers[name]
            for at, (name, heading) in enumerate(zip(names, self.header.written, strict=False))
            if name in wanted.numbers and not looks_numeric(heading)
        }
        if not types or not self._is_plain or None in self.header.names:
            return None
        last, needed = len(names) - 1, set(names if wanted.only is None else wanted.only)
        kept = [at for at, name in enumerate(names) if name in needed or at < LABEL_COLUMNS]
        kept = sorted({*kept, min(types), last})
        try:
            frame = self._parse(block, types=types, columns=kept)
        except pl.exceptions.PolarsError:
            return None
        # Polars passes over surplus fields once columns are left out. Then only a short row shows them.
        if len(kept) < len(names) and frame[str(last)].has_nulls():
            return self._read_typed(block, replace(wanted, only=None))
        numbers = [frame[str(at)] for at in kept if at in types]
        if not all(math.isfinite(column.sum()) for column in numbers) or _blank_together(numbers):
            return None
        if self.header.cases and named_totals(frame).any():
            return None
        frame.columns = [names[at] for at in kept]
        return Cells(frame, self.source, self.span.lines)

    def _read_text(self) -> Cells:
        frame, lines = self._parse_plain() or self._parse_checked()
        skipped, notes = self._not_data(frame)
        if skipped.any():
            frame, lines = frame.filter(~skipped), np.asarray(lines)[~skipped]
        cells = Cells(frame, self.source, lines, notes=notes)
        for at, name in enumerate(self.header.names):
            if name is None and (values := frame[str(at)].str.strip_chars(PADDING) != "").any():
                raise InputError(
                    f"{cells.place(values.arg_true()[0])}: field {at + 1} has a value, but its column has "
                    "no name. Name it in the header, or quote the field that holds the separator."
                )
        if None in self.header.names:
            frame = frame.drop(str(at) for at, name in enumerate(self.header.names) if name is None)
        frame.columns = list(filter(None, self.header.names))
        cells = replace(cells, frame=frame)
        return without_subtotals(cells) if self.header.cases else cells

    def _parse(
        self,
        block: bytes,
        *,
        truncate: bool = False,
        types: Mapping[int, type[pl.DataType]] | None = None,
        columns: list[int] | None = None,
    ) -> pl.DataFrame:
        # A first line of our own fixes the width, and gives a plain start.
        fields = [str(at) for at in range(len(self.header.names))]
        headed = truncate or not _PLAIN_START.match(block)
        return pl.read_csv(
            self.separator.join(fields).encode() + b"\n" + block if headed else block,
            has_header=headed,
            separator=self.separator,
            schema={field: (types or {}).get(at, pl.String) for at, field in enumerate(fields)},
            columns=columns if columns and len(columns) < len(fields) else None,
            truncate_ragged_lines=truncate,
        )

    def _parse_plain(self) -> tuple[pl.DataFrame, range] | None:
        try:
            return (self._parse(self.span.load()), self.span.lines) if self._is_plain else None
        except pl.exceptions.PolarsError:
            return None

    def _parse_checked(self) -> tuple[pl.DataFrame, Ints]:
        records = _Records(self.span, self.separator, self.source)
        widths = 1 + np.diff(np.searchsorted(records.signs.places(self.separator), records.starts))
        kept = np.ones(len(records), dtype=bool)
        for at in np.flatnonzero(widths != len(self.header.names)).tolist():
            kept[at] = self._is_data(records.row(at))
        return self._parse(records.block, truncate=True).filter(kept), records.lines[:-1][kept]

    def _is_data(self, row: Row) -> bool:
        """Judge a row with too many or too few fields."""
        names = self.header.names
        if not any(row.cells) or (row.is_comment and len(row.cells) < len(names)):
            return False
        if not any(row.cells[len(names) :]) and not any(names[len(row.cells) :]):
            return True
        if row.is_comment and row.cells[0].startswith("# "):
            return False
        advice = (
            f"Quote any field that holds {self.separator!r}, such as a number with a decimal comma."
            if len(row.cells) > len(names)
            else "Check that the line is whole, and keep the separators of empty fields."
        )
        raise InputError(
            f"{self.source}, line {row.line} has {len(row.cells)} field{'s' * (len(row.cells) > 1)}, "
            f"but the table has {len(names)}. {advice}"
        )

    def _not_data(self, frame: pl.DataFrame) -> tuple[Flags, tuple[str, ...]]:
        """Which rows of the right width are blank, comments or the header again."""
        skipped, header = np.zeros(len(frame), dtype=bool), self.header
        first = frame["0"].fill_null("").str.strip_chars(PADDING)
        suspects = (first.is_in(["", header.written[0]]) | first.str.starts_with("# ")).arg_true()
        if not len(suspects):
            return skipped, ()
        rest_blank = pl.all_horizontal(pl.lit(True), pl.exclude("0") == "")
        blank, comment, repeat = (
            frame[suspects]
            .select(pl.all().fill_null("").str.strip_chars(PADDING))
            .select(
                blank=rest_blank & (pl.col("0") == ""),
                comment=rest_blank & pl.col("0").str.starts_with("# "),
                repeat=pl.all_horizontal(pl.nth(at) == name for at, name in enumerate(header.written)),
            )
        )
        repeat &= header.distinctive
        skipped[suspects.filter(comment | repeat | (blank & (not header.sparse)))] = True
        outcome = "kept, as cases with nothing observed" if header.sparse else "skipped"
        found = {f"rows with no values were {outcome}": blank, "repeats of the header were skipped": repeat}
        return skipped, tuple(f"{self.source}: {note}." for note, rows in found.items() if rows.any())


def open_delimited(path: Path, scratch: Path, source: str, hints: Hints) -> TableFile:
    """Find the separator, the header, the footer and the pieces of a UTF-8 file."""
    separator = find_separator(path)
    point = _POINT.get(separator, "likely")
    ranges = [] if separator == SPACES else list(_ranges(path, separator, source))
    if not ranges or ranges[-1].stop < path.stat().st_size:
        separator = requote(path, scratch, separator, source)
        ranges = list(_ranges(scratch, separator, source))

    head = _Records(ranges[0], separator, source)
    first = int(head.block.lstrip(b'"').startswith(b"sep="))
    rows = [head.row(at) for at in range(first, head.sample_size())]
    header = find_header(rows, source, hints)
    first += header.start

    tail = head if len(ranges) == 1 else _Records(ranges[-1], separator, source)
    sample = range(max(len(tail) - tail.sample_size(), first if tail is head else 0), len(tail))
    end = sample.start + find_footer([tail.row(at) for at in sample], header, source)
    if tail is head:
        ranges = [head.between(first, end)]
    else:
        ranges = [head.between(first, len(head)), *ranges[1:-1], tail.between(0, end)]

    pieces = tuple(TextPiece(span, source, separator, header) for span in ranges)
    return TableFile(source, tuple(filter(None, header.names)), pieces, header.duplicates, point)


def _ranges(path: Path, separator: str, source: str) -> Iterator[_Range]:
    """Cut a file between records. Stops early at quotes that are not regular."""
    size, line = path.stat().st_size, 1
    with path.open("rb") as stream:
        start = stream.seek(3 if stream.read(3) == codecs.BOM_UTF8 else 0)
        while True:
            # The last piece takes a small remainder too, so that it holds the whole footer.
            block = stream.read(-1 if size - start < 1.25 * limits.PIECE_BYTES else _whole_lines(stream))
            if (signs := Signs(block)).ends_inside or not block.endswith(b"\n"):
                signs = Signs(block := block + _rest_of_record(stream, inside=signs.ends_inside))
            if len(block) > MAX_ROW_BYTES and not signs.ends_inside:
                _check_rows(block, line, source)
            if signs.ends_inside or not signs.are_regular(separator):
                return
            yield (span := _Range.of(signs, path, start, start + len(block), line, separator))
            start, line = span.stop, span.lines.stop
            if start >= size:
                return


def _whole_lines(stream: BinaryIO) -> int:
    """How many bytes take the next piece to the end of a line, which spares joining the rest on."""
    start = stream.tell()
    stream.seek(start + limits.PIECE_BYTES - 1)
    length = limits.PIECE_BYTES - 1 + len(stream.readline(1 << 16))
    stream.seek(start)
    return length


def _rest_of_record(stream: BinaryIO, *, inside: bool) -> bytes:
    rest = bytearray()
    while len(rest) <= MAX_ROW_BYTES + 1 and (more := stream.readline(1 << 20)):
        rest += more
        inside ^= more.count(b'"') % 2 == 1
        if not inside and more.endswith(b"\n"):
            break
    return bytes(rest)


def _check_rows(block: bytes, line: int, source: str) -> None:
    ends = np.append(-1, Signs(block).places("\n"))
    if len(long := np.flatnonzero(np.diff(ends) > MAX_ROW_BYTES + 1)):
        line += block.count(b"\n", 0, ends[long[0]] + 1)
        raise TooLargeError(
            f"{source}, line {line} is a row of more than {MAX_ROW_BYTES >> 20} MB. "
            "Check that it is the right file, and that its lines have their ends."
        )
