"""`minrisk report`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from minrisk.batch.source import check_output
from minrisk.cli.findings import assignments, each_once
from minrisk.cli.inputs import StatedRule
from minrisk.cli.options import AS_SAVED, Action, Propensity, Repeated, RuleOptions, Several, logged, range_of
from minrisk.cli.output import tell
from minrisk.core.base.errors import InputError
from minrisk.networks.influence import InfluenceDiagram
from minrisk.networks.network import Network
from minrisk.theory.strategies.protocol import Strategy


def report(
    model: Path | None = None,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    data: Several = (),
    target: str | None = None,
    given: Several = (),
    prices: Path | None = None,
    by: Several = (),
    groups: str | None = None,
    action: Action = None,
    propensity: Propensity = None,
    positive: str | None = None,
    sweep: Repeated = (),
    title: str | None = None,
    seed: int = 0,
    options: RuleOptions = AS_SAVED,
) -> None:
    """Write one HTML page about a model and its decisions.

    The page needs no network, and holds the model. Of the rows in --data it holds only sums
    over ten or more.

    Parameters
    ----------
    model
        A rule, a saved or hand-written model, a network, an influence diagram or a strategy.
    output
        The page to write.
    data
        Rows to find the cost on: files, a folder, a glob, or - for standard input.
    target
        The data's column of true classes. For a network, the variable to decide about.
    given
        What is known of one case: NAME=VALUE, as many as there are.
    prices
        A file with the prices of the measurements that could be taken next.
    by
        Columns of groups or periods, each of which gets its own figures. Daily dates go by month.
    groups
        The column of the patient or customer, whose rows count as one draw in the intervals.
    positive
        The class that is looked for. By default a score's own, or the rarest.
    sweep
        NAME=LOW:HIGH or NAME=A,B,C: the values at which to try a parameter of the loss.
    title
        The page's heading.
    seed
        The seed of the cases that describe the rule, and of any simulation.
    """
    from minrisk.reporting.report import write_report
    from minrisk.tables.prices import read_prices

    check_output(output, [model, options.loss, prices, *data])
    stated = StatedRule(model, options, target)
    subject = stated.saved[0]
    page: dict[str, Any] = {"title": title, "seed": seed, **logged(action, propensity)}
    is_about_a_rule = any(
        [options.loss, options.priors, options.parameters, data, target, prices, by, groups, positive, sweep]
    )
    if isinstance(subject, Strategy):
        if is_about_a_rule or given:
            raise InputError(f"{model} is a strategy, which is settled. It takes only --title.")
        write_report(subject, output, **page)
    elif isinstance(subject, Network | InfluenceDiagram) and not is_about_a_rule:
        write_report(subject, output, evidence=_evidence(given, subject.nodes), **page)
    elif isinstance(subject, InfluenceDiagram):
        raise InputError(f"{model} is an influence diagram. It takes only --given and --title.")
    else:
        rule, rows, column = stated.with_rows(data, others=[*by, groups], needs_classes=False, log=page)
        page["target"] = column if data or isinstance(subject, Network) else target
        over = {name: values for text in sweep for name, values in range_of(text, "--sweep").items()}
        page |= {"by": by or None, "groups": groups, "positive": positive, "over": over or None}
        page["evidence"] = _evidence(given, [*rule.model.features, *rule.columns])
        write_report(rule, output, rows=rows, prices=read_prices(prices) if prices else None, **page)
    tell(f"Wrote {output}")


def _evidence(given: tuple[str, ...], names: Any) -> dict[Any, str]:
    return each_once(assignments(given, dict.fromkeys(names), "--given"))
