"""`decide_file`: deciding files of any size, a part at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import polars as pl

from minrisk.batch.cluster import connected
from minrisk.batch.job import Job, rows_of
from minrisk.batch.progress import streamed
from minrisk.batch.source import FileSource, check_output, is_among
from minrisk.batch.totals import Totals
from minrisk.core.base.display import progress
from minrisk.core.base.errors import InputError, warn, withheld
from minrisk.core.base.labels import one_or_many
from minrisk.core.base.probabilities import Priors
from minrisk.core.decision.capacity import slots_by_action
from minrisk.core.decision.decisions import Capacity
from minrisk.core.decision.loss import Loss
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rules.rule import Rule, as_rule, guarantee_refusal
from minrisk.tables.cells import TableFile
from minrisk.tables.conversion import Part
from minrisk.tables.reading import Markers, model_parts
from minrisk.tables.rewriting import is_as_written
from minrisk.tables.sources import Sources, paths_of
from minrisk.tables.writing import output_format, write_table

if TYPE_CHECKING:
    from minrisk.batch.workers import Workers

Writer: TypeAlias = Callable[..., None]
"""Takes the frames, and `raw` and `numeric` as `write_table` does."""


def decide_file(
    model: PosteriorModel | Rule,
    source: Sources,
    output: str | os.PathLike[str],
    loss: Loss | None = None,
    *,
    priors: Priors | Literal["estimate", "minimax"] | None = None,
    capacity: Capacity | None = None,
    explain: bool = False,
    unusual: bool = False,
    prefix: str | None = None,
    raw: bool = False,
    seed: int = 0,
    scheduler: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    missing: Markers | Mapping[str, Markers] = (),
    numeric: Iterable[str] = (),
) -> Totals:
    """Write the rows of files with their actions, as `minrisk decide` does. They need not fit in memory.

    Parameters
    ----------
    model
        A rule; or a model of any kind.
    source, sheet, encoding, decimal, missing, numeric
        As `read_table` takes them.
    output
        A .csv, .tsv, .jsonl, .parquet or .xlsx file. If anything fails, an existing one stays as it was.
    loss
        Zero-one if left out. Its cells are numbers or formulas.
    priors
        Other priors; "estimate", from these rows; or "minimax", the safest if they are unknown.
    capacity
        For some actions, the most rows of all the files together that may take them, or their share.
    explain, unusual
        Add the leading reasons; and whether the row is unlike any class.
    prefix
        Put before the name of each added column.
    raw
        Write no apostrophe before text that a spreadsheet would run as a formula.
    seed
        For a rule that randomises, and for the reasons among correlated features.
    scheduler
        Let a Dask cluster do the work: its scheduler's address, or "local" to start one here.
    """
    files, path = FileSource(source, sheet, encoding, decimal, missing, numeric), Path(output)
    check_seed(seed)
    check_table_output(path, one_or_many(source))
    job = Job(files.with_markers(as_rule(model, loss)), seed, explain, unusual, prefix)
    with files.opened([*job.rule.model.features, *job.rule.columns]) as tables:
        return decide_tables(job, files, tables, path, priors, capacity, raw=raw, scheduler=scheduler)


def check_seed(seed: object) -> None:
    if not isinstance(seed, int) or seed < 0:
        raise InputError(f"The seed (--seed) is {seed!r}. Give a whole number from 0 up.")


def check_table_output(path: Path, inputs: Sequence[str | Path]) -> None:
    """A lone table may be replaced by itself with more columns. A workbook would lose its other sheets."""
    alone = len(inputs) == 1 and is_among(path, inputs[0]) and len(paths_of(inputs)) == 1
    check_output(path, () if alone and output_format(path) != "xlsx" else inputs)


def decide_tables(
    job: Job,
    files: FileSource,
    tables: Sequence[TableFile],
    output: Path | Writer,
    priors: Priors | str | None,
    capacity: Capacity | None,
    *,
    raw: bool,
    scheduler: str | None,
    announce: Callable[[Any], None] = lambda found: None,
) -> Totals:
    """`decide_file` on tables that are open. `announce` is told any estimated priors or minimax rule."""
    if scheduler is not None and not (isinstance(output, Path) and (output.is_file() or not output.exists())):
        raise InputError("With --scheduler the workers write the rows themselves. Name a file with -o.")
    parts = model_parts(
        job.rule.model, tables, files.conventions(tables[0]), extra=job.rule.needs(tables[0].names)
    )
    caps = {}
    if capacity:
        actions = job.rule.bayes("A capacity (--capacity)").loss.actions
        caps = slots_by_action(capacity, actions, partial(_row_count, parts))
    numeric = [rule.column for rule in parts[0].conversions if rule.kind == "number"]
    in_place = isinstance(output, Path) and any(is_among(output, each) for each in one_or_many(files.paths))
    if isinstance(output, Path) and in_place and not is_as_written(output, tables[0], numeric):
        raise InputError(
            f"Writing {output} would replace the input by a plain {output_format(output).upper()} file, and "
            "lose what else it has: titles, comments, totals, or its own separator, encoding or types. "
            "Name another file."
        )
    style = {"raw": raw, "numeric": numeric}
    job = replace(job, typed=isinstance(output, Path) and output_format(output) not in ("csv", "tsv"))
    with connected(scheduler) as workers:
        if priors is not None:
            found = _settled(priors, job, parts, workers, capped=bool(caps))
            if isinstance(priors, str):
                announce(found)
            job = replace(job, rule=found if isinstance(found, Rule) else Rule(job.rule, priors=found))
        if workers is not None and isinstance(output, Path):
            totals = workers.decide(job, parts, caps, output, **style)
        else:
            write = partial(write_table, path=output) if isinstance(output, Path) else output
            totals = _decided_here(job, parts, caps, partial(write, **style))
    if totals.impossible:
        cause = "No class can produce" if job.rule.model.is_generative else "The model has no answer for"
        warn(
            f"{cause} {totals.impossible:,} of the rows, which got no action "
            f"(the first is at {totals.first_impossible})."
        )
    return replace(totals, priors=job.rule.model.priors)


def _settled(
    priors: Priors | str, job: Job, parts: Sequence[Part], workers: "Workers | None", *, capped: bool
) -> Priors | Rule:
    """The stated priors, or those that all the rows suggest, or the minimax rule."""
    job.rule.bayes("Moving to other priors (--priors)")
    if not isinstance(priors, str):
        return priors
    if priors == "estimate":
        from minrisk.core.learning.sources import Local
        from minrisk.monitoring.prior_shift import estimated_priors

        here = Local(([part] for part in progress(parts, "Estimating priors")), rows_of)
        return estimated_priors(workers.source(parts) if workers else here, job.rule.model)
    if priors != "minimax":
        raise InputError(f"The priors are {priors!r}. Give a mapping by class, 'estimate' or 'minimax'.")
    if capped:
        raise InputError(guarantee_refusal("A capacity (--capacity)"))
    from minrisk.theory.minimax import minimax

    return minimax(job.rule)


def _row_count(parts: Sequence[Part]) -> int:
    with withheld():  # They will be read again.
        return sum(len(part.piece.read().frame) for part in progress(parts, "Counting"))


def _decided_here(job: Job, parts: Sequence[Part], caps: Mapping[int, int], write: Writer) -> Totals:
    numbers, allotment, totals = range(len(parts)), None, []
    if caps:
        from minrisk.core.learning.sources import pairwise_sum

        with closing(streamed(lambda n: job.shortlist(parts[n], n, caps), numbers, "Weighing")) as shortlists:
            allotment = pairwise_sum(shortlists).allotted(job.rule.loss.actions)

    # Reasons can take minutes a part, beside which there is nothing to gain by writing meanwhile.
    decided = streamed(lambda n: job.run(parts[n], n, allotment), numbers, "Deciding", ahead=not job.explain)

    def frames() -> Iterator[pl.DataFrame]:
        for frame, total in decided:
            totals.append(total)
            yield frame

    with closing(decided):
        write(frames())
    return sum(totals[1:], totals[0])
