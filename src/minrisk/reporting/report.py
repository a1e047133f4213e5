"""One self-contained HTML page about a model, a network or an influence diagram."""

import base64
import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from minrisk.core.base.arrays import Seed
from minrisk.core.base.display import printable
from minrisk.core.base.errors import InputError
from minrisk.core.base.files import replacing
from minrisk.core.base.labels import match_names, one_or_many
from minrisk.core.base.probabilities import Priors
from minrisk.core.decision.loss import Loss
from minrisk.core.measuring.holdout import each_warning_once
from minrisk.core.models.checks import is_model
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.table import as_rows
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.monitoring.periods import Monitoring
from minrisk.networks.influence import InfluenceDiagram
from minrisk.networks.network import Network
from minrisk.plot.lettering import percent
from minrisk.reporting.action_page import action_page
from minrisk.reporting.blocks import CaseForm, Editor, Page
from minrisk.reporting.diagram_page import diagram_page
from minrisk.reporting.logged import logged_for, with_cautions, with_record
from minrisk.reporting.model_page import model_page
from minrisk.reporting.monitor_page import monitor_page
from minrisk.reporting.network_page import network_page
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, series
from minrisk.theory.prices import Prices

_SCRIPTS = [
    "elements",
    "wording",
    "rule",
    "fields",
    "saving",
    "editor",
    "normals",
    "plan",
    "network",
    "worth",
    "case",
    "main",
]


def write_report(
    model: Rule | PosteriorModel | Network | InfluenceDiagram | Monitoring,
    path: str | os.PathLike[str],
    loss: Loss | None = None,
    *,
    rows: Any = None,
    target: Any = None,
    priors: Priors | None = None,
    evidence: Mapping[Any, Any] | None = None,
    prices: Prices | Mapping[Any, float] | None = None,
    by: str | Sequence[str] | None = None,
    groups: Any = None,
    action: Any = None,
    propensity: Any = None,
    positive: Any = None,
    over: Mapping[str, Iterable[float]] | None = None,
    title: str | None = None,
    seed: Seed = 0,
) -> None:
    """Write one HTML page that says what the rule is and what it costs. It needs no network.

    The reader can enter a case's findings, and edit the priors and the loss. So the page holds the model. Of
    `rows`, it holds only sums over ten or more.

    Parameters
    ----------
    model
        A rule, a model of any kind, a `Network`, an `InfluenceDiagram`, or the result of `monitor`.
    path
        The file to write, ending in .html.
    loss
        Zero-one if left out. If its cells differ by row, it needs `rows`.
    rows
        Ten or more cases to find the cost on, in place of the model's own densities or its simulated rows.
    target
        The rows' true classes, as a column's name or as values: the cost is then measured. For a network it
        is the variable to decide about, whose column the rows may have.
    priors
        Other priors than the model's. Labelled rows are then weighted to match, as `score` does it.
    evidence
        What is known of one case, which the page then decides and explains.
    prices
        What measurements cost. Only those with a price are then weighed as the next one to take.
    by
        A column of the labelled rows, or several, for each of whose groups or periods the page has figures.
    groups, positive, action, propensity
        As `score` takes them.
    over
        Parameters of the loss, each with the values to sweep. By default a quarter to twice its own.
    title
        The page's heading.
    seed
        For the cases that describe the rule, and any simulation.

    Examples
    --------
    >>> model = mr.Model({"salmon": mr.Gaussian(4, sd=1), "sea bass": mr.Gaussian(7, sd=1.5)})
    >>> mr.write_report(model, "report.html", title="The fish line")  # doctest: +SKIP
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"The path is a {type(path).__name__}. Call write_report(model, path, loss).")
    if (suffix := Path(path).suffix).lower() not in ("", ".html", ".htm"):
        raise InputError(
            f"A report is a web page, so its name cannot end in {suffix}. "
            "End it in .html; for a PDF, print that page from a browser."
        )
    if not isinstance(evidence, Mapping | None):
        raise InputError("Give the evidence as a mapping for one case, such as {'fever': 'high'}.")
    deciding = {"loss": loss, "rows": rows, "target": target, "priors": priors, "prices": prices}
    deciding |= {"by": by, "groups": groups, "positive": positive, "over": over}
    deciding |= {"action": action, "propensity": propensity}
    given = [name for name, value in deciding.items() if value is not None]
    evidence = {} if evidence is None else dict(evidence)
    with each_warning_once(), replacing(path) as draft:
        if isinstance(model, Network) and target is not None:
            model, target = model.model(target), None
        if is_model(model) or isinstance(model, Rule):
            rule = as_rule(model, loss, priors)
            variable = getattr(rule.model, "variable", None)
            if variable is not None and rows is not None and target is None:
                target = match_names([variable], as_rows(rows).names).get(variable)
            by = () if by is None else one_or_many(by)
            usual = rule.with_exploration(None)
            logged = logged_for(usual, rows, target, action, propensity, groups)
            if rule.model.action_column is not None and not (evidence or prices or over):
                page = action_page(usual)
            else:
                usual.model.unaffected("A page with a case, prices or a sweep")
                labels, parts, people = (None, (), None) if logged else (target, by, groups)
                subject = Subject.of(usual, seed, rows, labels, by=parts, groups=people, positive=positive)
                page = model_page(subject, evidence, prices, over)
            page = with_cautions(with_record(page, logged, rows, by) if logged else page, rule, logged)
        else:
            page = _page_without_rule(model, evidence, seed, given)
        draft.write_text(_html(page if title is None else page._replace(title=title)), encoding="utf-8")


def _page_without_rule(thing: object, evidence: Mapping[Any, Any], seed: Seed, given: list[str]) -> Page:
    """`given` names the arguments that were stated, and that only a rule could use."""
    if isinstance(thing, Monitoring):
        if unused := [*given, "evidence"] if evidence else given:
            raise InputError(f"The result of monitor is complete. Leave out the {series(unused)}.")
        return monitor_page(thing)
    if isinstance(thing, InfluenceDiagram):
        if given:
            raise InputError(f"An influence diagram has its own utilities. Leave out the {series(given)}.")
        return diagram_page(thing, evidence)
    if isinstance(thing, Network):
        if given:
            raise InputError(f"To use the {series(given)}, name the variable to decide about as the target.")
        return network_page(thing, evidence, seed)
    raise InputError(
        f"A report is about a rule, a model, a network or a diagram, not a {type(thing).__name__}."
    )


def _html(page: Page) -> str:
    """Every value is escaped as it enters the template, but for what is marked as our own markup."""
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(amount=amount, percent=percent)
    environment.tests["kind"] = lambda value, name: type(value).__name__ == name
    blocks = [block for section in page.sections for block in section.blocks]
    editors = [block for block in blocks if isinstance(block, Editor)]
    cases = [block.fields for block in blocks if isinstance(block, CaseForm)]
    identity = ascii([page.title, editors, cases])  # Under which the browser remembers edits.
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    return environment.get_template("report.html.jinja").render(
        page=page,
        scripted=any(isinstance(block, Editor | CaseForm) for block in blocks),
        key=hashlib.sha256(identity.encode()).hexdigest()[:16],
        style=Markup(_asset("report.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
        version=metadata.version("minrisk"),
    )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("page", name).read_text(encoding="utf-8")
