"""The log of `minrisk serve` as a table: its own columns, then the fields of the cases."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl
from msgspec import DecodeError
from msgspec.json import decode, encode

from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.labels import fold
from minrisk.core.rows.logged import LAST_LOGGED
from minrisk.tables.cells import TableFile, column_of
from minrisk.tables.records import JsonPiece

APPLICATION_ID, VERSION = int.from_bytes(b"mrsk"), 1
_ROWS = 20_000  # Of a piece.
_MOST_CARRIED = 500  # Columns. Callers name them, and no caller may make the log unreadable.


def check_log(db: sqlite3.Connection, source: str) -> None:
    mark, version = (
        db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if mark != APPLICATION_ID:
        raise InputError(f"{source} is a SQLite database, but no log of `minrisk serve`. Name another file.")
    if version > VERSION:
        raise InputError(f"{source} is the log of a later minrisk. Upgrade minrisk.")


def open_log(path: Path, scratch: Path, source: str) -> TableFile:
    """The log as it stands at one moment. The service may go on writing."""
    # To share a log, SQLite writes files beside it. Where nobody can, nobody is writing the log.
    is_still = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw&immutable={is_still:d}", uri=True)) as db:
            db.execute("BEGIN")
            check_log(db, source)
            columns = _Columns(
                db.execute("SELECT fields, classes, target FROM rules ORDER BY rowid").fetchall()
            )
            rows = db.execute("SELECT rowid, time, outcome, answer, inputs FROM decisions ORDER BY rowid")
            spools: list[Path] = []
            for batch in iter(lambda: rows.fetchmany(_ROWS), []):
                spools.append(scratch.with_suffix(f".{len(spools)}"))
                columns.frame(batch).write_ipc(spools[-1])
    except (sqlite3.Error, DecodeError) as error:
        raise InputError(f"Cannot read the log {source}: {error}. Copy it with sqlite3's .backup.") from None
    if not spools:
        raise InputError(f"The log {source} holds no decisions yet. Send the service some cases.")
    if len(columns.carried) > _MOST_CARRIED:
        warn(f"Of the fields in {source} that no rule reads, only the first {_MOST_CARRIED} are columns.")
    names = (*columns.own.values(), *columns.of_cases)
    pieces = tuple(JsonPiece(spool, source, "row", names) for spool in spools)
    return TableFile(
        source, names, pieces, pointed=frozenset(names), typed_columns=frozenset(columns.own.values())
    )


class _Columns:
    """A field that a rule reads keeps its name, so that the rule runs on the log. Other fields give way."""

    def __init__(self, rules: Sequence[tuple[str, str, str | None]]) -> None:
        self.read = list(dict.fromkeys(name for fields, _, _ in rules for name in decode(fields)))
        self.classes = {str(label): label for _, classes, _ in rules for label in decode(classes)}
        plain = ["id", "time", "action", "risk", *(f"p_{label}" for label in self.classes), "propensity"]
        taken = set(map(fold, [*self.read, *plain, "outcome"]))
        # The outcome stands under the target's name too, where a rule looks for it.
        self.targets = [*dict.fromkeys(name for _, _, name in rules if name and fold(name) not in taken)]
        folded = set(map(fold, self.read))
        self.own = {
            name: f"decision_{name}" if fold(name) in folded else name
            for name in [*plain, "outcome", *self.targets, LAST_LOGGED]
        }
        self._titles = {name: name for name in self.read}  # From a case's key to its column.
        self._by_fold = {fold(name): f"case_{name}" for name in self.own.values()}
        self._by_fold |= {fold(name): name for name in self.read}
        self.carried: dict[str, None] = {}

    @property
    def of_cases(self) -> list[str]:
        return [*self.read, *list(self.carried)[:_MOST_CARRIED]]

    def frame(self, batch: Sequence[tuple[Any, ...]]) -> pl.DataFrame:
        """As a `JsonPiece` reads it: the columns that are known so far, and last the rows' numbers."""
        numbers, times, outcomes, answers, inputs = zip(*batch, strict=True)
        made, cases = list(map(decode, answers)), [self._retitled(decode(text)) for text in inputs]
        own = {
            name: [each[name] for each in made]
            for name in ("id", "action", "risk", "propensity", LAST_LOGGED)
        }
        own |= {f"p_{label}": [each["probabilities"].get(label) for each in made] for label in self.classes}
        labels = [self.classes.get(each, each) for each in outcomes]
        own |= dict.fromkeys(["outcome", *self.targets], labels)
        moments = (pl.Series(times) * 1e3).cast(pl.Int64).cast(pl.Datetime("ms"))
        columns = [moments if name == "time" else column_of("", own[name]) for name in self.own]
        columns += [column_of("", [case.get(name) for case in cases]) for name in self.of_cases]
        return pl.DataFrame([each.alias(str(at)) for at, each in enumerate([*columns, pl.Series(numbers)])])

    def _retitled(self, case: dict[str, Any]) -> dict[str, Any]:
        if "id" not in self._titles:
            case.pop("id", None)
        for key in (key for key in case if key not in self._titles):
            title = self._titles[key] = self._by_fold.setdefault(fold(key), key if fold(key) else "unnamed")
            if title not in self.read:
                self.carried[title] = None
        return {
            self._titles[key]: encode(value).decode() if type(value) in (list, dict) else value
            for key, value in case.items()
        }
