"""`minrisk decide`: the action of least expected loss for every row of a table."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import polars as pl
from cyclopts import Parameter

from minrisk.batch.deciding import check_seed, check_table_output, decide_tables
from minrisk.batch.job import Job
from minrisk.batch.source import check_output
from minrisk.cli.inputs import StatedRule
from minrisk.cli.options import AS_SAVED, MaxMemory, Repeated, RuleOptions, Scheduler, refuse
from minrisk.cli.output import show, tell
from minrisk.core.base.display import Table, cell_text
from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.option_text import texts_by_name
from minrisk.core.rules.rule import Rule
from minrisk.saving.files import is_model_file, priors_beside_loss
from minrisk.tables.sources import is_table_name
from minrisk.tables.writing import write_csv

if TYPE_CHECKING:
    from minrisk.monitoring.prior_shift import PriorEstimate

_SHOWN_ROWS = 50
_SHOWN_LETTERS = 40


def decide(
    *files: Annotated[str, Parameter(name="MODEL DATA")],
    output: Annotated[Path | None, Parameter(alias="-o", allow_leading_hyphen=True)] = None,
    target: str | None = None,
    capacity: Repeated = (),
    explain: bool = False,
    unusual: bool = False,
    prefix: str | None = None,
    raw: bool = False,
    seed: int = 0,
    max_memory: MaxMemory = "2GB",
    scheduler: Scheduler = None,
    options: RuleOptions = AS_SAVED,
) -> None:
    """Give every row the action of least expected loss.

    Parameters
    ----------
    files
        A rule, a model or a network; then the rows: files, a folder, a glob, or - for standard input.
        Leave the model out if the rows hold probabilities: see --scores.
    output
        A .csv, .tsv, .jsonl, .parquet or .xlsx file. By default a table on a terminal, and CSV into a pipe.
    target
        A network's variable whose states are the classes.
    capacity
        ACTION=N or ACTION=N%: at most so many of all the rows may take that action. May be repeated.
    explain
        Add the runner-up action, the margin and the leading reasons.
    unusual
        Add whether the row is unlike any class, and the column most to blame.
    prefix
        Put this before the name of each added column.
    raw
        Write no apostrophe before text that a spreadsheet would run as a formula.
    seed
        For a randomised rule, and for the reasons among correlated features.
    """
    loss, priors, scoring = options.loss, options.priors, options.scoring
    in_rows = scoring.scores or scoring.classes or (len(files) == 1 and not is_model_file(files[0]))
    data = files if in_rows else files[1:]
    if not data:
        raise InputError(
            "Name a model and then the rows: minrisk decide MODEL DATA, with - for standard input."
        )
    check_seed(seed)
    output = None if str(output) in ("-", "/dev/stdout") else output
    if output is not None:
        check_table_output(output, data)
        check_output(output, [loss, *files[: len(files) - len(data)]])
    word = priors[0] if tuple(priors) in (("estimate",), ("minimax",)) else None
    if in_rows:
        refuse({"--target": target}, "needs a model")
        moved = priors or (loss and priors_beside_loss(loss))
        if bool(moved) != bool(scoring.trained_priors) and word != "minimax":
            lacking = "--trained-priors: the shares that they were made for" if moved else "--priors"
            raise InputError(
                f"Moving probabilities to new priors needs both the old priors and the new. Add {lacking}."
            )
    elif is_table_name(files[0]):
        raise InputError(
            f"{files[0]} is a table, but the model comes first: minrisk decide MODEL DATA. "
            "For several files that hold probabilities, name the columns with --scores."
        )
    path = None if in_rows else Path(files[0])
    stated = StatedRule(path, replace(options, priors=()) if word else options, target, max_memory)
    if target is not None and not hasattr(stated.saved[0], "nodes"):
        warn(f"{path} has classes of its own, so --target has no bearing on it.")
    with stated.opened(data) as (rule, source, tables):
        totals = decide_tables(
            Job(rule, seed, explain, unusual, prefix, form=None if sys.stdout.isatty() else "csv"),
            source,
            tables,
            output or (_first_rows if sys.stdout.isatty() else _to_pipe),
            word,
            texts_by_name(capacity, "--capacity"),
            raw=raw,
            scheduler=scheduler,
            announce=_announce,
        )
    if output is not None:
        show(totals, f"Saved {output}")
    elif sys.stdout.isatty():
        show(totals)
    else:
        tell(*totals.remarks())


def _announce(found: "Rule | PriorEstimate") -> None:
    if isinstance(found, Rule):
        tell(found)
    else:
        rows = [
            [str(label), p, " to ".join(map(cell_text, found.intervals[label]))] for label, p in found.items()
        ]
        tell(Table("Priors estimated from the rows", ["class", "prior", "95% interval"], rows))


def _to_pipe(frames: Iterable[pl.DataFrame], **style: Any) -> None:
    write_csv(frames, sys.stdout.buffer, **style)


def _first_rows(frames: Iterable[pl.DataFrame], **_: object) -> None:
    """The first rows for a terminal. The rest are decided too, for the totals."""

    def short(cell: object) -> object:
        return (
            cell[: _SHOWN_LETTERS - 1] + "…" if isinstance(cell, str) and len(cell) > _SHOWN_LETTERS else cell
        )

    rows: list[list[object]] = []
    total, header = 0, []
    for frame in frames:
        rows += [list(map(short, row)) for row in frame.head(_SHOWN_ROWS - len(rows)).iter_rows()]
        total, header = total + len(frame), frame.columns
    title = f"The first {len(rows)} of {total:,} rows. To keep them all, name a file with -o."
    show(Table(title if total > len(rows) else "", header, rows))
    print()
