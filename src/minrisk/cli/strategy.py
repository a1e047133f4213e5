"""`minrisk strategy`: plan which tests to take, or follow a saved plan down a table."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from minrisk.batch.source import check_output
from minrisk.cli.findings import assignments, each_once
from minrisk.cli.inputs import StatedRule
from minrisk.cli.options import AS_SAVED, Reading, Repeated, RuleOptions, Several, as_flags, refuse
from minrisk.cli.output import show, tell
from minrisk.cli.rule import as_labelled
from minrisk.cli.saving import check_outputs, is_figure, save_result
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import match_names, split_names
from minrisk.saving.files import save
from minrisk.tables.cells import EVERY_CELL
from minrisk.tables.prices import read_prices
from minrisk.tables.reading import model_parts
from minrisk.tables.writing import write_csv, write_table
from minrisk.theory.strategies.planning import strategy as planned
from minrisk.theory.strategies.protocol import Strategy


def strategy(
    model: Path,
    /,
    *,
    prices: Path | None = None,
    target: str | None = None,
    known: Repeated = (),
    given: Several = (),
    data: Several = (),
    follow: Several = (),
    output: Annotated[tuple[Path, ...], Parameter(alias="-o", show_default=False)] = (),
    seed: int = 0,
    options: RuleOptions = AS_SAVED,
) -> None:
    """Plan which tests to take, in what order, and when to stop; or follow such a plan.

    Parameters
    ----------
    model
        A rule, a model or a network; or a saved strategy.
    prices
        A file with the prices of the measurements.
    target
        For a network, the variable to decide about. With --data, the column of true classes.
    known
        NAME,NAME: what is known of every case from the start, and costs nothing.
    given
        NAME=VALUE: plan for cases with just these findings.
    data
        Labelled rows to search and prune on.
    follow
        Rows to take through the steps. They are written out with their action, spending and lacking result.
    output
        The strategy (.json), its steps (.csv, .xlsx), its flow chart (.png, .svg, .pdf) or a page (.html).
        With --follow, the table. May be repeated.
    seed
        The seed of the search.
    """
    for path in output:
        check_output(path, inputs := [model, prices, options.loss, *data, *follow])
        check_outputs([path] if follow or path.suffix.lower() != ".json" else [], inputs, pages=not follow)
        refuse({"--follow": follow and is_figure(path)}, f"writes a table, and {path} is a picture")
    stated = StatedRule(model, options, target)
    if isinstance(plan := stated.saved[0], Strategy):
        idle = {"prices": prices, "target": target, "known": known, "given": given, "data": data}
        idle |= {"loss": options.loss, "priors": options.priors, "parameters": options.parameters}
        refuse(as_flags(idle), "has no bearing on a saved strategy")
    else:
        refuse({"--known": known and given}, "cannot go with --given, which says all that is known")
        refuse({"--data": data and given}, "cannot go with --given. Give just the rows with those findings")
        rule, rows, column = stated.with_rows(data)
        names = [*rule.model.features, *rule.loss.columns]
        findings: Any = each_once(assignments(given, dict.fromkeys(names), "--given"))
        tariff, past = read_prices(prices) if prices else None, as_labelled(rows, column)
        plan = planned(rule, prices=tariff, known=findings or split_names(known, names), seed=seed, **past)
    if follow:
        _follow(plan, follow, output, options.reading)
        return
    show(plan)
    for path in output:
        if path.suffix.lower() == ".json":
            save(plan, path)
            tell(f"Saved {path}")
        else:
            save_result([path], plan.to_frame(), "strategy", plan)


def _follow(plan: Strategy, data: tuple[str, ...], output: tuple[Path, ...], reading: Reading) -> None:
    frames = []
    with (files := reading.of(data)).opened(plan.features) as tables:
        # The findings that it is for are read too, so that other cases are refused.
        stated = {name: (value,) if isinstance(value, str) else None for name, value in plan.findings.items()}
        extra = {str(name): stated[name] for name in match_names(list(stated), tables[0].names)}
        for part in model_parts(plan, tables, files.conventions(tables[0]), extra=extra):
            cells, rows = part.read(EVERY_CELL)
            with cells.located():
                added = plan.follow(rows).to_frame()
            if taken := [name for name in added.columns if name in cells.frame.columns]:
                raise InputError(f"The table has the column {listing(taken)} already. Rename that.")
            frames.append(cells.frame.hstack(added))
    for path in output:
        write_table(frames, path)
        tell(f"Saved {path}")
    if not output:
        write_csv(frames, sys.stdout.buffer)
