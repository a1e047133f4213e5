"""Writing a stream of frames as one file, which replaces the old one only when it is whole."""

import datetime
import gzip
import io
import itertools
import json
import math
import operator
import os
import queue
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal

import polars as pl
from polars.io.plugins import register_io_source

from minrisk.core.base.errors import InputError, TooLargeError
from minrisk.core.base.files import replacing
from minrisk.core.base.scratch import Spool, scratch_folder, writing_scratch
from minrisk.tables.cells import FORMULA
from minrisk.tables.numbers import parse_numbers
from minrisk.tables.records import open_parquet

if TYPE_CHECKING:
    from xlsxwriter.worksheet import Worksheet

SEPARATORS = {"csv": ",", "tsv": "\t"}
AS_WRITTEN = "\0as written"
"""For `write_csv`, the name of a column that has the columns before it as whole lines, with no quotes."""

MAX_SHEET_ROWS = 2**20 - 1
MAX_SHEET_COLUMNS = 2**14
MAX_SHEET_TEXT = 2**15 - 1
_FIRST_DAY = "1900-03-01"  # Sheets count from 1900, and take it for a leap year.
_ONLY_READ = ("xls", "xlsm", "ods", "json", "toml", "dta", "sav", "zsav", "por", "sas7bdat", "xpt", "arff")
_SHORT_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def output_format(path: str | os.PathLike[str]) -> str:
    """The format that a file's name asks for: "csv", "tsv", "jsonl", "parquet" or "xlsx"."""
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix[1:]
    form = {"ndjson": "jsonl", "pq": "parquet"}.get(suffix, suffix)
    if form in _ONLY_READ or (name.endswith(".gz") and form in ("parquet", "xlsx")):
        raise InputError(f"Cannot write a table as {name}. Name it .csv, .tsv, .jsonl, .parquet or .xlsx.")
    return form if form in ("tsv", "jsonl", "parquet", "xlsx") else "csv"


def write_table(
    frames: Iterable[pl.DataFrame],
    path: str | os.PathLike[str],
    *,
    raw: bool = False,
    numeric: Collection[str] = (),
    header: bool = True,
) -> None:
    """Write one or more frames with the same columns. See `write_csv` for the options."""
    form = output_format(path)
    with replacing(path) as draft:
        if form == "parquet":
            _write_parquet(frames, draft)
        elif form == "xlsx":
            _write_xlsx(frames, draft)
        else:
            packed = Path(path).suffix.lower() == ".gz"
            with draft.open("wb") as file, gzip.GzipFile("", "wb", 4, file, 0) if packed else file as stream:
                frames = _sent_to_disk(frames, file)
                if form == "jsonl":
                    stream.writelines(frame.write_ndjson().encode() for frame in frames)
                else:
                    separator = SEPARATORS[form]
                    write_csv(frames, stream, separator=separator, raw=raw, numeric=numeric, header=header)


def _sent_to_disk(frames: Iterable[pl.DataFrame], file: BinaryIO) -> Iterator[pl.DataFrame]:
    """Start the disk on each frame once it is written, and reuse the memory of those that it has finished."""
    for frame in frames:
        yield frame
        if hasattr(os, "posix_fadvise") and file.seekable():
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def write_csv(
    frames: Iterable[pl.DataFrame],
    stream: BinaryIO | gzip.GzipFile,
    *,
    separator: str = ",",
    raw: bool = False,
    numeric: Collection[str] = (),
    header: bool = True,
) -> None:
    """Write UTF-8 at full precision.

    Unless `raw`, text that a spreadsheet would run as a formula gets a leading apostrophe. Columns that are
    known to hold only numbers, listed in `numeric`, need not be searched for it.
    """
    buffer = io.BytesIO()  # Polars would hide a closed pipe or a full disk in an error of its own.
    for number, frame in enumerate(frames):
        buffer.seek(0)
        if header and number == 0:
            names = pl.Series([name for name in frame.columns if name != AS_WRITTEN])
            heading = (names if raw else _escaped(names)).to_frame().transpose()
            heading.write_csv(buffer, separator=separator, include_header=False)
        rows, quoting = _as_cells(frame, separator, set(frame.columns if raw else numeric))
        rows.write_csv(buffer, separator=separator, include_header=False, quote_style=quoting)
        stream.write(buffer.getbuffer()[: buffer.tell()])


def _as_cells(
    frame: pl.DataFrame, separator: str, harmless: Collection[str]
) -> tuple[pl.DataFrame, Literal["necessary", "never"]]:
    """The columns to write, and their quotes. Lines are copied, unless a cell needs a mark of ours."""

    def safe(columns: Iterable[pl.Series]) -> list[pl.Series]:
        flat = ((column.name, _flat(column.alias(str(at)))) for at, column in enumerate(columns))
        return [cells if name in harmless else _escaped(cells) for name, cells in flat]

    if AS_WRITTEN not in frame.columns:
        return pl.DataFrame(safe(frame)), "necessary"
    columns, at = frame.get_columns(), frame.columns.index(AS_WRITTEN)
    own, lines, added = columns[:at], columns[at], safe(columns[at + 1 :])
    texts = (column.alias("") for column in own if column.name not in harmless)
    labels = (column.unique() for column in added if column.dtype == pl.String)
    quoted = any(each.str.contains(f'["\r\n{separator}]|^$').any() for each in labels)
    if not quoted and all(_escaped(text) is text for text in texts):
        return pl.DataFrame([lines, *added]), "never"
    fields = lines.str.split_exact(separator, at - 1).struct.unnest().select(pl.all().replace("", None))
    fields.columns = frame.columns[:at]
    return pl.DataFrame(safe([*fields, *columns[at + 1 :]])), "necessary"


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_flat(column.alias(str(at))) for at, column in enumerate(frame)])


def _flat(column: pl.Series) -> pl.Series:
    """A column that a cell of text can hold: lists, records, bytes and durations become text."""
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    dtype = column.dtype
    if dtype.is_nested():
        texts = [None if cell is None else json.dumps(cell, default=str) for cell in column.to_list()]
        return pl.Series(column.name, texts, dtype=pl.String)
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype == pl.Duration:
        return column.dt.to_string()
    return column.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else column


def _escaped(column: pl.Series) -> pl.Series:
    # Every sign that starts a formula sorts before the letters, so most columns need no search.
    if column.dtype != pl.String or str(column.min()) >= "A":
        return column
    rows = column.str.contains(f"^({FORMULA})").arg_true()
    text = column.gather(rows)
    risky = parse_numbers(text, ".").is_null() & ~text.str.strip_chars().is_in(["-", "--", "+"])
    rows, text = rows.filter(risky), text.filter(risky)
    risky = parse_numbers(text, ",").is_null()
    return column.clone().scatter(rows.filter(risky), "'" + text.filter(risky)) if risky.any() else column


@contextmanager
def _spooled(frames: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.Schema, Iterator[pl.DataFrame]]]:
    """Types that suit all the frames, and the frames once more."""
    with closing(Spool()) as spool:
        headers = []
        for frame in frames:
            frame.write_parquet(buffer := io.BytesIO(), compression="lz4", statistics=False)
            spool.append(buffer.getvalue())
            schema = pl.read_parquet_schema(buffer.getvalue())
            # By position, as Polars takes some names for patterns.
            headers.append(pl.DataFrame(schema={str(at): kind for at, kind in enumerate(schema.values())}))
        kinds = pl.concat(headers, how="vertical_relaxed").dtypes
        yield pl.Schema(zip(schema, kinds, strict=True)), map(pl.read_parquet, spool)


def _write_parquet(frames: Iterable[pl.DataFrame], draft: Path) -> None:
    """Frames go straight into the file. If one has other types than the first, it is all written again."""
    if draft.is_file():
        runs = itertools.groupby(frames, operator.attrgetter("schema"))
        _sink(*next(runs), draft)
        if (changed := next(runs, None)) is None:
            return
        written = (piece.read().frame for piece in open_parquet(draft, draft, str(draft)).pieces)
        frames = itertools.chain(written, changed[1], (frame for _, run in runs for frame in run))
    with _spooled(frames) as (schema, spooled):
        _sink(schema, (pl.DataFrame([c.cast(schema[c.name]) for c in frame]) for frame in spooled), draft)


def _sink(schema: pl.Schema, frames: Iterable[pl.DataFrame], path: Path) -> None:
    """Polars cannot append to a Parquet file. It draws the frames from a queue, in another thread."""
    waiting, failures = queue.Queue[pl.DataFrame | None](1), list[BaseException]()

    def drawn(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := waiting.get()) is not None:
            yield frame

    def sink() -> None:
        try:
            source = register_io_source(drawn, schema=schema)
            source.sink_parquet(file, compression_level=1, row_group_size=2**17)
        except pl.exceptions.ComputeError as error:  # As Polars reports a full disk.
            failures.append(OSError(str(error).partition("\n")[0]))
        except BaseException as error:
            failures.append(error)

    def handed_over(frame: pl.DataFrame | None) -> bool:
        while not failures:
            with suppress(queue.Full):
                waiting.put(frame, timeout=0.1)
                return True
        return False

    with path.open("wb") as file:
        (sinking := threading.Thread(target=sink)).start()
        try:
            for frame in _sent_to_disk(frames, file):
                if not handed_over(frame):
                    break
        finally:
            handed_over(None)
            sinking.join()
            with suppress(queue.Full):
                waiting.put_nowait(None)  # After a failure, Polars may still be waiting for a frame.
    if failures:
        raise failures[0]


def _write_xlsx(frames: Iterable[pl.DataFrame], draft: Path) -> None:
    import xlsxwriter

    # Spooled, so that any refusal comes before the slow part.
    with _spooled(_within_a_sheet(frames)) as (_, spooled), scratch_folder() as scratch, writing_scratch():
        book = xlsxwriter.Workbook(buffer := io.BytesIO(), {"constant_memory": True, "tmpdir": scratch})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        dates = {"date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd hh:mm:ss", "time": "hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": form}) for kind, form in dates.items()}
        try:
            for at, row in enumerate(_sheet_rows(spooled)):
                for column, value in enumerate(row):
                    if value is not None and value == value:
                        _write_cell(sheet, at, column, value if at == 0 else _for_cell(value), styles)
            book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise OSError(str(error)) from None
        finally:
            sheet.row_data_fh.close()
    draft.write_bytes(buffer.getbuffer())


def _within_a_sheet(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    total = 0
    for frame in frames:
        if (total := total + len(frame)) > MAX_SHEET_ROWS or frame.width > MAX_SHEET_COLUMNS:
            raise TooLargeError(
                f"A sheet holds at most {MAX_SHEET_ROWS:,} rows of {MAX_SHEET_COLUMNS:,} columns. "
                "Write CSV or Parquet instead."
            )
        yield frame


def _sheet_rows(frames: Iterable[pl.DataFrame]) -> Iterator[tuple[object, ...]]:
    for number, frame in enumerate(frames):
        if number == 0:
            yield tuple(frame.columns)
        yield from zip(*map(_python_values, _flattened(frame)), strict=True)


def _python_values(column: pl.Series) -> list[object]:
    """Python's times stop at microseconds, and those of a sheet at milliseconds. Finer ones become text."""
    if column.dtype not in (pl.Datetime, pl.Time):
        return column.to_list()
    fine = column.dt.nanosecond() % 10**6 > 0
    cells = zip(column, column.dt.to_string(), fine, strict=True)
    return [text if is_fine else value for value, text, is_fine in cells]


def _for_cell(value: object) -> object:
    """Numbers and dates as such, but only where a sheet gives the same back. Otherwise their text."""
    if isinstance(value, str) and _SHORT_NUMBER.fullmatch(value) and len(value.lstrip("-")) <= 15:
        return float(value)
    if isinstance(value, int) and abs(value) >= 10**15:
        return str(value)
    if isinstance(value, Decimal) and (abs(value) >= 10**15 or Decimal(f"{value:.15g}") != value):
        return f"{value:f}"
    if isinstance(value, datetime.date) and (str(value) < _FIRST_DAY or getattr(value, "tzinfo", None)):
        return str(value)
    return value


def _write_cell(sheet: "Worksheet", row: int, column: int, value: object, styles: dict[str, object]) -> None:
    if isinstance(value, float) and math.isinf(value):
        value = str(value)
    if not isinstance(value, str):
        sheet.write(row, column, value, styles.get(type(value).__name__))
    elif len(value) > MAX_SHEET_TEXT:
        raise TooLargeError(f"A sheet's cell holds at most {MAX_SHEET_TEXT:,} characters. Write CSV instead.")
    elif value.startswith("<r>"):  # XlsxWriter would take it for markup of its own.
        sheet.write_rich_string(row, column, value[0], value[1], value[2:])
    else:
        sheet.write_string(row, column, value)
