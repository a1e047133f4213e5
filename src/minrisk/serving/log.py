"""Writing the log. Nothing is answered before it is on the disk. `tables/decision_log.py` reads it."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.json import decode, encode

from minrisk.core.base.errors import InputError, MinriskError
from minrisk.core.rules.draws import ID
from minrisk.serving.answering import Answerer, Batch, Record
from minrisk.serving.caps import Cap, by_index, within_caps
from minrisk.tables.decision_log import APPLICATION_ID, VERSION, check_log

_PATIENCE = 3  # Seconds, for another writer's lock.
_TABLES = [
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE rules (fingerprint TEXT PRIMARY KEY, fields TEXT, classes TEXT, target TEXT)",
    "CREATE TABLE decisions (id TEXT PRIMARY KEY, time REAL, rule_fingerprint TEXT, action TEXT, "
    "propensity REAL, inputs TEXT, answer TEXT, wanted TEXT, gain REAL, outcome TEXT)",
]
_FOR_CAPS = [
    "CREATE INDEX IF NOT EXISTS taken ON decisions (action, time)",
    "CREATE INDEX IF NOT EXISTS contenders ON decisions (wanted, time, gain) WHERE wanted IS NOT NULL",
]


class LogError(MinriskError):
    """The log cannot be written, so nothing may be answered."""


class UnknownIdError(InputError):
    """The log has no such decision."""


class Log:
    """One process's connection, for one thread at a time."""

    def __init__(self, path: Path, caps: Sequence[Cap] = ()) -> None:
        self.path, self.caps, self.clock = path, caps, time.time
        with self._failures_explained():
            if not path.exists():
                path.touch(0o600)  # It will hold people's data.
            self._inode = path.stat().st_ino
            self._db = sqlite3.connect(path, _PATIENCE, isolation_level=None, check_same_thread=False)
            with self._transaction() as db:
                is_new = not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
                for statement in _TABLES if is_new else ():
                    db.execute(statement)
                check_log(db, str(path))
                for statement in _FOR_CAPS if caps else ():
                    db.execute(statement)
            self._when_free("PRAGMA journal_mode = WAL")  # Readers then hold up no answer.
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA busy_timeout = 1")
        self._noted = ""

    def close(self) -> None:
        self._db.close()

    def keep(self, batch: Batch) -> tuple[list[Record], list[Record]]:
        """Every case's answer, and those that are new. An id that was seen before gets its first answer."""
        keys, fingerprint = list(map(str, batch.ids)), batch.by.fingerprint
        with self._transaction() as db:
            now, contenders = self.clock(), dict[int, tuple[str, float]]()
            known = "SELECT id FROM decisions WHERE id IN (SELECT value FROM json_each(?))"
            seen, fresh = {key for (key,) in db.execute(known, [_text(keys)])}, []
            for row, key in enumerate(keys):
                if key not in seen:
                    seen.add(key)
                    fresh.append(row)
            if self.caps:
                batch, contenders = within_caps(batch, fresh, by_index(self.caps, batch.by.rule), db, now)
            if fingerprint != self._noted:
                self._note(batch.by)
            answers, records = batch.answers(), []
            for row in fresh:
                answer, contest = answers[row], contenders.get(row, (None, None))
                action = None if answer["action"] is None else str(answer["action"])
                texts = _text(batch.cases[row]), _text(answer)
                records.append((keys[row], now, fingerprint, action, answer["propensity"], *texts, *contest))
            db.executemany("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)", records)
            for row in set(range(len(keys))).difference(fresh):
                answers[row] = self._first_answer(keys[row], batch.cases[row], answers[row])
        self._noted = fingerprint
        return answers, [answers[row] for row in fresh]

    def add_outcomes(self, outcomes: Sequence[tuple[str, str | None]]) -> None:
        """Each id's class, in place of any that it had. If one id is unknown, none is kept."""
        with self._transaction() as db:
            for key, outcome in outcomes:
                if not db.execute("UPDATE decisions SET outcome = ? WHERE id = ?", (outcome, key)).rowcount:
                    raise UnknownIdError(f"No decision has the id {key!r}, so no outcome was kept. Check it.")

    def _note(self, by: Answerer) -> None:
        model = by.rule.model
        facts = by.fingerprint, _text(list(by.fields)), _text(model.classes), model.target
        self._db.execute("INSERT OR IGNORE INTO rules VALUES (?, ?, ?, ?)", facts)

    def _first_answer(self, key: str, case: Record, again: Record) -> Record:
        found = self._db.execute("SELECT inputs, answer FROM decisions WHERE id = ?", [key]).fetchone()
        inputs, first = map(decode, found)
        if inputs | {ID: key} != decode(encode(case)) | {ID: key}:
            first["cautions"].append("This id was decided before, with other fields. That answer stands.")
        elif "reasons" in again and again["rule_fingerprint"] == first["rule_fingerprint"]:
            first.setdefault("reasons", again["reasons"])
        return dict(first)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._failures_explained(), self._db:
            if self.path.stat().st_ino != self._inode:  # SQLite would go on writing where nobody can read.
                raise OSError("it was replaced")
            self._when_free("BEGIN IMMEDIATE")
            yield self._db

    def _when_free(self, statement: str) -> None:
        """Left to itself, SQLite sleeps ever longer between tries, and a busy worker starves the others."""
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                self._db.execute(statement)
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise LogError(
                f"Cannot write the log {self.path.name}: {getattr(error, 'strerror', None) or error}. "
                "Nothing was kept or answered. Check the file, and that its folder is writable and has room."
            ) from None


def _text(value: object) -> str:
    return encode(value).decode()
