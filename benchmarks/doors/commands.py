"""Whole processes on CSV files, from their start to their last byte."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import polars as pl

import minrisk as mr
from benchmarks.doors.race import Race, alike
from benchmarks.doors.tables import MIXED, NUMBERS, PEERS, PERIOD, TARGET, Table

READ = "import polars as pl; rows = pl.read_csv('rows.csv')\n"
# The peer's file is the benchmark's own.
PEER = f"""{READ}
import pickle
peer, kinds = pickle.load(open("peer.pickle", "rb"))
x = rows.select(list(kinds)).to_pandas().astype(kinds)
"""
THEIR_FIT = f"{PEER}pickle.dump(peer.fit(x, rows[{TARGET!r}].to_numpy()), open('fitted.pickle', 'wb'))"
THEIR_DECIDE = f"""{PEER}
p = peer.predict_proba(x)
action = pl.Series(list(peer.classes_)).gather(p.argmax(axis=1))
posterior = pl.DataFrame(p, [f"p_{{label}}" for label in peer.classes_])
rows.with_columns(action=action, risk=1 - p.max(axis=1)).hstack(posterior).write_csv("theirs.csv")
"""


def on_files() -> Iterator[Race]:
    for table, kind, n in (
        (MIXED, "default", 1000),
        (MIXED, "default", MIXED.large),
        (NUMBERS, "Gaussian", 250_000),
    ):
        with tempfile.TemporaryDirectory(prefix="minrisk-") as folder:
            yield from _commands(table, kind, n, Path(folder))


def _commands(table: Table, kind: str, n: int, folder: Path) -> Iterator[Race]:
    @cache
    def write_files():
        table.by_month(n).write_csv(folder / "rows.csv")
        table.rows(table.past).write_csv(folder / "past.csv")
        mr.save(table.model(kind), folder / "model.json")
        kinds = dict(table.pandas(table.past)[0].dtypes)
        (folder / "peer.pickle").write_bytes(pickle.dumps((table.peer(kind), kinds)))

    def python(*arguments):
        return lambda: subprocess.run(
            [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
        )

    def race(line, against="floor: Polars reads the file", theirs=READ, *compare):
        about, ours = (
            (line.split()[0], "command", kind, table.title(n)),
            python("-m", "minrisk", *line.split()),
        )
        return Race(*about, ours, against, python("-c", theirs), *compare, prepare=write_files)

    def same_actions(*_):
        return alike(*(pl.read_csv(folder / name)["action"] for name in ("ours.csv", "theirs.csv")))

    peer = f"Polars, {PEERS[kind]}"
    yield race("decide model.json rows.csv -o ours.csv", peer, THEIR_DECIDE, same_actions)
    if kind == "Gaussian":
        yield race(
            f"fit rows.csv --target {TARGET} --ignore {PERIOD} --covariance full -o new.json", peer, THEIR_FIT
        )
        return
    yield race("evaluate model.json rows.csv")
    yield race(f"monitor model.json rows.csv --reference past.csv --by {PERIOD}")
    yield race("report model.json --data rows.csv --target outcome -o report.html")
    if n < table.large:
        yield race("export model.json --table cases -o rule.sql")
        yield race("analyze model.json")
