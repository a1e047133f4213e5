"""Writing an export, once it has given the library's answers on some rows."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.base.arrays import Floats
from minrisk.core.base.display import Displayed, Table, working
from minrisk.core.base.errors import InputError, MinriskError, listing
from minrisk.core.base.files import replacing
from minrisk.core.base.labels import match_names
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.table import as_rows
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.core.rules.scoring_plan import ScoringPlan
from minrisk.export.engines import Answers, run_onnx, run_sql
from minrisk.export.onnx import onnx_of
from minrisk.export.plans import plan_of
from minrisk.export.scorecard.building import card_of
from minrisk.export.scorecard.card import Scorecard, page_of
from minrisk.export.sql import added_columns, dialect_named, sql_of
from minrisk.saving.files import save
from minrisk.tables.writing import write_table

CARD_SUFFIXES = (".csv", ".xlsx", ".html", ".json")
_ENGINES = {"duckdb": "DuckDB", "sqlite": "SQLite", "postgres": "PostgreSQL", "onnx": "ONNX Runtime"}


@dataclass(frozen=True, repr=False)
class ExportCheck(Displayed):
    """How an export did in the real `engine`, on so many `rows`.

    `unanswered` of them got no action where the library has one, and `ties` got another of the same risk.
    `largest_gap` is that between the probabilities.
    """

    engine: str
    rows: int
    unanswered: int
    ties: int
    largest_gap: float

    def _tables(self) -> list[Table]:
        same = f"{self.rows - self.unanswered - self.ties:,} of {self.rows:,} rows"
        lines = [
            f"{self.engine} gave the library's action on {same}, and its probabilities to "
            f"{self.largest_gap:.0e}."
        ]
        if self.unanswered:
            lines.append(f"It gave no action on {self.unanswered:,}.")
        if self.ties:
            lines.append(
                f"On {self.ties:,} it took another action of the same risk, with any limits' prices."
            )
        return list(map(Table, lines))


def export_file(
    model: PosteriorModel | Rule,
    output: str | os.PathLike[str],
    loss: Loss | None = None,
    *,
    rows: Any = None,
    table: str | None = None,
    dialect: str = "duckdb",
    prefix: str = "",
    database: str | None = None,
) -> ExportCheck | None:
    """Write a rule as its file's suffix says: `.sql`, `.onnx`, or a scorecard as `.csv`, `.xlsx` or `.html`.

    With `rows`, SQL and ONNX are first run on them in the real engine. If any answer differs from the
    library's, that is an error and nothing is written. `database` is the connection string of the PostgreSQL
    to run in, by default that of its environment variables. The other options are those of `to_sql`.
    """
    rule, suffix = as_rule(model, loss), checked_suffix(output)
    if suffix in CARD_SUFFIXES:
        _write_card(card_of(rule, rows), Path(output))
        return None
    engine = "onnx" if suffix == ".onnx" else dialect_named(dialect)
    if rows is not None and engine not in _ENGINES:
        raise InputError(
            f"There is no {engine} here to run the query in. Leave out the rows, and check the same rule "
            "with the dialect duckdb."
        )
    if suffix == ".sql" and table is None:
        raise InputError("SQL needs the name of the table that it will read. Give `table` (--table).")
    with working("Exporting"):
        plan = plan_of(rule)
        made: Any = (
            onnx_of(plan) if table is None or engine == "onnx" else sql_of(plan, table, engine, prefix)
        )
    check = None
    if rows is not None:
        with working(f"Checking in {_ENGINES[engine]}"):
            expected, frame = rule.with_exploration(None).decide(rows, seed=0), _frame(plan, rows)
            if engine == "onnx":
                answers = run_onnx(made, frame, rule.model.schema)
            else:
                added_columns(plan.classes, prefix, list(map(str, as_rows(rows).names)))
                own = str(table).rpartition(".")[2]  # A temporary table has no schema.
                query = made if own == table else sql_of(plan, own, engine, prefix)
                answers = run_sql(query, frame, own, engine, database)
        check = _compared(expected, rule.with_exploration(None).action_probabilities(rows), answers, engine)
    with replacing(output) as draft:
        draft.write_bytes(made.SerializeToString() if engine == "onnx" else f"{made}\n".encode())
    return check


def checked_suffix(output: str | os.PathLike[str]) -> str:
    if (suffix := Path(output).suffix.lower()) not in (".sql", ".onnx", *CARD_SUFFIXES):
        raise InputError(
            f"Cannot export to {output}. Name it .sql, .onnx, or for a scorecard .csv, .xlsx, .html or .json."
        )
    return suffix


def _write_card(card: Scorecard, path: Path) -> None:
    if path.suffix.lower() == ".json":
        save(card, path)
    elif path.suffix.lower() == ".html":
        with replacing(path) as draft:
            draft.write_text(page_of(card), encoding="utf-8")
    else:
        write_table([card.to_frame()], path)


def _frame(plan: ScoringPlan, rows: Any) -> Any:
    """The columns that the plan reads, under its names."""
    frame = as_rows(rows).to_frame()
    found = match_names(plan.columns, frame.columns)
    if absent := [name for name in plan.columns if name not in found]:
        raise InputError(
            f"The export reads the column {listing(absent)}, which the rows lack. Add it, if only as blanks."
        )
    if not len(frame):
        raise InputError("There are no rows to check the export on. Give some, or leave them out.")
    if not found:
        return frame[:, :1]
    return pl.DataFrame([_as_stored(frame[own], rows).alias(name) for name, own in found.items()])


def _as_stored(column: pl.Series, rows: Any) -> pl.Series:
    """The library reads decimals as floats, but an engine spells them with all their zeros."""
    with suppress(LookupError, TypeError, ValueError, ImportError):  # Not all rows give a column by its name.
        if column.dtype.is_float() and (stored := pl.Series(rows[column.name])).dtype == pl.Decimal:
            return stored
    return column


def _compared(expected: Decisions, chances: Floats, answers: Answers, engine: str) -> ExportCheck:
    tolerance = 1e-5 if engine == "onnx" else 1e-9  # ONNX's trees give float32.
    positions = {action: at for at, own in enumerate(expected.actions) for action in (str(own), own)}
    chosen = np.array([positions.get(action, len(expected.actions)) for action in answers.action])
    answered, same = chosen < len(expected.actions), chosen == expected.action_index
    gaps = np.abs(answers.posterior - expected.posterior).max(axis=1)
    with np.errstate(invalid="ignore"):
        scale = np.abs(expected.risks).max(axis=1, where=np.isfinite(expected.risks), initial=0)
        tied = np.abs(expected.with_actions(chosen).risk - expected.risk) <= tolerance * scale
    tied |= chances[np.arange(len(chosen)), np.where(answered, chosen, 0)] > 0  # The library drew another.
    if (wrong := answered & ~((gaps <= tolerance) & (same | tied))).any():
        row = int(wrong.argmax())
        raise MinriskError(
            f"{_ENGINES[engine]} differs from the library on {wrong.sum():,} of {len(wrong):,} rows, so "
            f"nothing was written. Row {row + 1} gets {answers.action[row]!r} for "
            f"{expected.action.tolist()[row]!r}, with probabilities off by {gaps[row]:.1g}. "
            "Check that its labels are spelled exactly as in the model."
        )
    return ExportCheck(
        _ENGINES[engine],
        len(chosen),
        int((~answered & ~same).sum()),
        int((answered & ~same).sum()),
        float(gaps.max(where=answered, initial=0)),
    )
