"""From a path, a folder, a glob or standard input to open tables, telling formats apart by content."""

import codecs
import functools
import glob
import gzip
import os
import re
import shutil
import signal
import sys
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import polars as pl

from minrisk.core.base.errors import InputError, hint, listing, warn
from minrisk.core.base.labels import match_names, one_or_many
from minrisk.core.base.scratch import scratch_folder
from minrisk.core.rows.periods import natural_order
from minrisk.tables.cells import EVERY_CELL, Cells, Piece, TableFile, Wanted
from minrisk.tables.delimited import open_delimited
from minrisk.tables.dialect import as_utf8, head_of
from minrisk.tables.layout import Hints
from minrisk.tables.records import open_json, open_parquet
from minrisk.tables.statistical import is_arff, open_arff, open_statistical, statistical_format
from minrisk.tables.value_labels import Labelled

Source: TypeAlias = str | os.PathLike[str]
Sources: TypeAlias = Source | Sequence[Source]

_TABLES = re.compile(
    r"[^._~].*\.(csv|tsv|tab|data|dat|xlsx|xlsm|xls|ods|parquet|pq|jsonl|ndjson"
    r"|dta|sav|zsav|por|sas7bdat|xpt|arff)(\.gz)?",
    re.I,
)
_PATIENCE = 10  # Seconds, for work that takes a millisecond.
_PACKED = {b"\x28\xb5\x2f\xfd": "Zstandard", b"\xfd7zXZ": "xz", b"BZh91AY": "bzip2"}


@contextmanager
def open_tables(
    sources: Sources, hints: Hints, *, sheet: str | int | None = None, encoding: str | None = None
) -> Iterator[list[TableFile]]:
    """The tables, whose pieces can be read, in any order and more than once, until the block ends.

    What cannot be read in ranges as it stands (a pipe, gzip, another encoding) is first copied to a
    temporary folder.
    """
    paths = paths_of(sources)
    _check_not_forked()
    with scratch_folder() as scratch:
        tables = []
        for number, path in enumerate(paths):
            source = "standard input" if path == "-" else path
            copy = Path(scratch, str(number))
            try:
                file = _unpacked(path, source, copy)
                table = _open(file, source, copy, hints, sheet, encoding)
                tables.append(replace(table, size=file.stat().st_size))
            except OSError as error:
                spooling = f" while copying it to {scratch} (set TMPDIR)" if error.errno == 28 else ""
                raise InputError(f"Cannot read {source}: {error.strerror or error}{spooling}.") from None
        yield [_matched(table, tables[0]) for table in tables]


@functools.cache
def _polars_process() -> int | None:
    """The process in which Polars' threads run, or None if they are gone. Forks inherit the answer."""
    probe = threading.Thread(target=pl.read_csv, args=[b"a\n1\n"], daemon=True)
    probe.start()
    probe.join(_PATIENCE)
    return None if probe.is_alive() else os.getpid()


def _check_not_forked() -> None:
    if _polars_process() != os.getpid():
        raise InputError(
            "Cannot read a table in a process that was forked after Polars had started its threads, as it "
            "would wait for them forever. Start processes with multiprocessing.get_context('spawn')."
        )


@dataclass(frozen=True)
class _Renamed:
    """A piece of a later file, with its columns named and ordered as in the first."""

    piece: Piece
    names: Mapping[str, str]  # The first file's name -> this file's.

    def read(self, wanted: Wanted = EVERY_CELL) -> Cells:
        numbers = {self.names[name]: kind for name, kind in wanted.numbers.items()}
        cells = self.piece.read(EVERY_CELL if wanted.separator else Wanted(numbers))
        columns = [cells.frame[theirs].alias(ours) for ours, theirs in self.names.items()]
        return replace(cells, frame=pl.DataFrame(columns))


def _renamed(piece: Piece, names: Mapping[str, str]) -> Piece:
    if not isinstance(piece, Labelled):
        return _Renamed(piece, names)
    codings = {ours: piece.codings[theirs] for ours, theirs in names.items() if theirs in piece.codings}
    return Labelled(_Renamed(piece.piece, names), codings)


def _matched(table: TableFile, first: TableFile) -> TableFile:
    if table.names == first.names:
        return table
    found = match_names(first.names, table.names)
    lacking = [name for name in first.names if name not in found]
    if odd := lacking or [name for name in table.names if name not in found.values()]:
        raise InputError(
            f"{first.source} and {table.source} have different columns: only one has {listing(odd)}. "
            "Name only the files that belong together."
        )
    names = {name: found[name] for name in first.names}
    return replace(
        table,
        names=first.names,
        pieces=tuple(_renamed(piece, names) for piece in table.pieces),
        pointed=frozenset(ours for ours, theirs in names.items() if theirs in table.pointed),
    )


def is_table_name(name: str) -> bool:
    return _TABLES.fullmatch(Path(name).name) is not None


def paths_of(sources: Sources) -> list[str]:
    """The files that some names, folders and globs stand for."""
    given = one_or_many(sources)
    if not given or not all(isinstance(source, str | os.PathLike) for source in given):
        raise InputError(
            "Name a table: a file, a folder, a glob such as 'past/*.csv', or - for standard input."
        )
    return [path for source in given for path in _expand(os.fspath(source))]


def _expand(source: str) -> list[str]:
    path = Path(source)
    if source in ("-", "/dev/stdin"):
        return ["-"]
    if os.path.lexists(source):
        if not path.is_dir():
            return [source]
        found = [
            str(file)
            for file in path.rglob("*")
            if is_table_name(file.name)
            and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
        problem = f"The folder {source} holds no CSV, TSV, workbook, Parquet or JSON Lines files."
    else:
        found = glob.glob(source, recursive=True)  # noqa: PTH207 (the pattern may be absolute)
        beside = next(os.walk(path.parent), ("", [], []))[2]
        problem = f"There is no file {source}.{hint(path.name, beside[:1000])}"
    if files := sorted((file for file in found if Path(file).is_file()), key=natural_order):
        return files
    raise InputError(problem)


def _unpacked(name: str, source: str, scratch: Path) -> Path:
    """A regular, uncompressed file."""
    path = Path(name).absolute()
    if name == "-" or not path.is_file():
        if hasattr(signal, "siginterrupt"):  # Under Polars' own handler, Ctrl-C would not end a wait.
            signal.siginterrupt(signal.SIGINT, True)
        with (
            scratch.open("wb") as copy,
            nullcontext(sys.stdin.buffer) if name == "-" else path.open("rb") as pipe,
        ):
            shutil.copyfileobj(pipe, copy)
        path = scratch
    if not head_of(path).startswith(b"\x1f\x8b"):
        return path
    try:
        with gzip.open(path) as packed, scratch.with_suffix(".unpacked").open("wb") as copy:
            shutil.copyfileobj(packed, copy, 1 << 20)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{source} is a damaged gzip file ({error}). Copy or compress it again.") from None
    return scratch.with_suffix(".unpacked")


def _open(
    path: Path, source: str, scratch: Path, hints: Hints, sheet: str | int | None, encoding: str | None
) -> TableFile:
    head = head_of(path)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from minrisk.tables.sheets import open_sheet

        return open_sheet(path, source, sheet, hints)
    if sheet is not None:
        warn(f"{source} is not a workbook, so the sheet {sheet!r} has no bearing on it.")
    if head.startswith(b"PAR1\x15"):
        return open_parquet(path, scratch.with_suffix(".parquet"), source)
    if head.startswith(b"SQLite format 3\x00"):
        from minrisk.tables.decision_log import open_log

        return open_log(path, scratch, source)
    if form := statistical_format(head):
        return open_statistical(path, scratch.with_suffix(".parquet"), source, form, encoding)
    for magic, packing in _PACKED.items():
        if head.startswith(magic):
            raise InputError(f"{source} is compressed with {packing}. Unpack it, or use gzip.")
    path = as_utf8(path, scratch.with_suffix(".utf8"), source, encoding)
    head = head_of(path).removeprefix(codecs.BOM_UTF8)
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) > len(head) / 10 + 2:
        raise InputError(f"{source} is not a table. Save it as CSV, xlsx, Parquet or JSON Lines.")
    if is_arff(path):
        return open_arff(path, scratch.with_suffix(".parquet"), source)
    if re.match(rb'((#|//|```).*\n)*\s*(\[\s*)?\{\s*["}]', head):
        return open_json(path, head, scratch, source)
    if re.match(rb"(?i)\s*<(\?xml|!doctype|html|table)\b[^,;]", head):
        raise InputError(f"{source} is HTML or XML. Open it in a spreadsheet, and save it as xlsx or CSV.")
    return open_delimited(path, scratch.with_suffix(".regular"), source, hints)
