"""The page for a model: the rule, its cost, the editor, and then the figures and tables that apply."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from minrisk.core.base.display import Table
from minrisk.core.base.labels import Name, match_names
from minrisk.core.decision.formula import Formula
from minrisk.core.measuring.evaluation import Evaluation
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.model import with_densities
from minrisk.core.models.summary import FitSummary
from minrisk.core.rows.table import Rows
from minrisk.core.rules.rule import Rule
from minrisk.plot.lettering import feature_text, percent
from minrisk.plot.spread import continuous
from minrisk.reporting.account import account, is_faithful
from minrisk.reporting.blocks import Block, CaseForm, Page, Section, Step, Steps
from minrisk.reporting.case import case_section
from minrisk.reporting.conditions import Leaf, short_rule
from minrisk.reporting.cost import Costs, cost_in_words, modelled_risk, verdict
from minrisk.reporting.editor import editor_blocks
from minrisk.reporting.evidence import evidence_blocks
from minrisk.reporting.form import model_form
from minrisk.reporting.gallery import gallery
from minrisk.reporting.limits import limit_blocks
from minrisk.reporting.network_page import size_in_words
from minrisk.reporting.pictures import beside_form
from minrisk.reporting.population import Population
from minrisk.reporting.protocol import planned
from minrisk.reporting.rule import rule_in_words
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, chance, counted, digits_for, quoted, series
from minrisk.theory.prices import Prices
from minrisk.theory.rates.structure import normals
from minrisk.theory.risk import Risk

_MOST_CLASSES = 6  # Across a table.
_MOST_ACTIONS = 30
_MOST_NAMES = 40
_MOST_AVERAGES = 12
_NEEDS_ROWS = (
    "The model gives only probabilities, so its cost can be found only on cases. Give some (--data)."
)
_COVARIANCES = {
    "spherical": "have one spread, the same in every {}, and are uncorrelated",
    "shared": "have the same spreads and correlations in every {}",
    "diagonal": "have their own spreads in each {}, and are uncorrelated",
    "full": "have their own spreads and correlations in each {}",
}


def model_page(
    subject: Subject,
    evidence: Mapping[Any, Any],
    prices: Prices | Mapping[Any, float] | None,
    over: Mapping[str, Iterable[float]] | None,
) -> Page:
    model = subject.model
    measurable = (model.can_simulate and not subject.rule.columns) or subject.rows is not None
    result: Evaluation | Risk | None = subject.evaluation
    if subject.rows is None and measurable:
        result = modelled_risk(subject)
    case, stated = case_section(subject, evidence, prices), bool(evidence) or prices is not None
    costs = Costs.of(subject, result) if measurable else None
    # A rule on one number is short already.
    plain = (subject.line is not None or model.value_range is not None) and not (
        subject.varying or subject.rule.columns
    )
    allowed = costs is not None and costs.value < np.inf
    cases = None if plain or not allowed else Population.of(subject)
    lines = [] if cases is None else short_rule(cases)
    sections = [
        Section("The case in hand", case if stated else []),
        Section(
            "What to measure, step by step", [] if prices is None else planned(subject, evidence, prices)
        ),
        Section("The rule", list(_rule(subject, costs, lines, priced=prices is not None))),
        Section("What it costs", [_NEEDS_ROWS] if costs is None else list(cost_in_words(subject, costs))),
        Section("Limits", list(limit_blocks(subject))),
        Section("Who gets what, and why", [] if cases is None else list(account(cases, lines))),
        Section("Try a case", [] if stated else case),
        Section("Try other numbers", list(editor_blocks(subject, costs))),
        Section("Does it hold up?", list(evidence_blocks(subject, over))),
        Section("In pictures", list(gallery(subject, result, costs))),
        Section("The network", _network(subject, evidence)),
        Section("What it rests on", list(basis(subject))),
    ]
    return Page(_title(subject), _subtitle(subject), sections)


def form_page(rule: Rule) -> Page:
    """For costs that differ by row, with no rows. The form needs typical costs only to colour the actions."""
    columns = {name: [labels[0] if labels else 1.0] for name, labels in rule.needs(rule.columns).items()}
    subject = Subject(rule, rule.model, rule.loss, 0, None, Rows(columns, 1))
    if isinstance(form := model_form(subject, {}, None), CaseForm):
        form = form._replace(data={**form.data, "needed": series(map(feature_text, rule.loss.columns))})
    sections = [
        Section("Try a case", [form]),
        Section(
            "What it costs", ["Its costs differ from case to case. To find their mean, give rows (--data)."]
        ),
        Section("What it rests on", list(basis(subject))),
    ]
    return Page(_title(subject), _subtitle(subject), sections)


def _rule(subject: Subject, costs: Costs | None, lines: Sequence[Leaf], *, priced: bool) -> Iterator[Block]:
    """The verdict, and the rule with how many get each action and who most of them are."""
    places = {str(action): at for at, action in enumerate(subject.loss.actions)}

    def with_detail(step: Step) -> Step:
        if costs is None or (at := places.get(step.action)) is None:
            return step
        own = [line for line in lines if line.action == at and is_faithful(lines)]
        covered = own[0].agreeing / costs.shares[at] if own and costs.shares[at] else 0
        detail = f"{percent(min(costs.shares[at], 1))} of cases."
        if covered > 0.25:
            detail += f" {'Mostly' if covered > 0.5 else 'Often'} those where {own[0].when}."
        return step._replace(detail=detail)

    if costs is not None:
        yield verdict(subject, costs, priced=priced)
    for block in rule_in_words(subject):
        yield Steps(list(map(with_detail, block.steps))) if isinstance(block, Steps) else block


def _network(subject: Subject, evidence: Mapping[Any, Any]) -> list[Block]:
    if (network := subject.network) is None:
        return []
    assert subject.variable is not None
    own = match_names(list(network.nodes), evidence)
    known = network.findings({name: evidence[spelled] for name, spelled in own.items()})
    known.pop(subject.variable, None)
    # Under stated priors, the network's own bars would disagree with the rest of the page.
    same = np.allclose(list(network.query(subject.variable).values()), subject.model.prior_array)
    return beside_form(network, known, subject.variable, bars=same)


def _title(subject: Subject) -> str:
    if subject.network is not None and subject.network.title:
        return f"{subject.network.title}: {subject.variable}"
    if subject.variable is not None:
        return f"Deciding on {subject.variable}"
    return f"Deciding between {series(map(str, subject.model.classes), most=3)}"


def _subtitle(subject: Subject) -> str:
    model, kind = subject.model, "A model"
    if subject.network is not None:
        kind = f"A belief network of {size_in_words(subject.network)}"
    elif model.summary is not None:
        kind = f"A model fitted to {counted(model.summary.rows, 'case')}"
    classes = counted(len(model.classes), "class", "classes")
    return f"{kind}, with {classes} and {counted(len(subject.loss.actions), 'action')}."


def basis(subject: Subject) -> Iterator[Block]:
    """The stated numbers, which stay on the page whatever is typed in the editor."""
    model, loss = subject.model, subject.loss
    if subject.counts_errors:
        yield "Every error costs 1, and a right answer costs nothing."
    elif len(loss.classes) <= _MOST_CLASSES and len(loss.actions) <= _MOST_ACTIONS:
        cells = [list(map(_in_words, row)) for row in loss.cells] if subject.varying else loss.cells
        rows = [[str(action), *row] for action, row in zip(loss.actions, cells, strict=True)]
        yield Table("What each action costs in each class", ["Action", *map(str, loss.classes)], rows)
    else:
        yield "The costs are too many to list here."
    if loss.parameters:
        values = {name: amount(x, 10) for name, x in loss.parameters.items()}
        values |= {name: f"{amount(x)} on average" for name, x in loss.uncertain.items()}
        yield f"In the costs, {series(f'{name} is {value}' for name, value in values.items())}."
    if model.priors is not None and len(model.classes) <= _MOST_ACTIONS:
        shares = [[str(label), chance(p)] for label, p in model.priors.items()]
        yield Table("How common each class is", (), shares)
    if subject.origin == "rows":
        yield "The model does not say what mix of classes it was made for. These cases' own is assumed."
    if not model.is_generative:
        yield f"{model.title}."
    if model.parts or model.summary:
        yield from _assumptions(model)


def _assumptions(model: PosteriorModel) -> Iterator[Block]:
    if features := model.modelled:
        yield f"The model looks at {series(map(feature_text, features), most=_MOST_NAMES)}."
    yield from _averages(model)
    if (summary := model.summary) is not None:
        if summary.covariance and (numbers := continuous(model)):
            yield _shape(summary, numbers)
        if idle := [use for use in summary.columns if use.role not in ("number", "category")]:
            named = (quoted(use.name) + (f" ({use.reason})" if use.reason else "") for use in idle)
            yield f"It makes no use of {series(named)}."
    if model.calibration is not None:
        yield "Its probabilities were calibrated: corrected on cases that were held out of the fit."


def _shape(summary: FitSummary, numbers: Sequence[Name]) -> str:
    mixed = summary.components > 1
    shape = f"bell-shaped, in up to {summary.components} clusters a class" if mixed else "bell-shaped"
    if len(numbers) == 1:
        return f"It takes {feature_text(numbers[0])} to be {shape}."
    spreads = _COVARIANCES[summary.covariance].format("cluster" if mixed else "class")
    return f"It takes the numbers to be {shape}. They {spreads}."


def _averages(model: PosteriorModel) -> Iterator[Block]:
    """Each class's mean and standard deviation of the features that are Gaussian, if they are few."""
    numbers = continuous(model)
    if 0 < len(numbers) <= _MOST_AVERAGES and len(model.classes) <= _MOST_CLASSES:
        classes = normals(with_densities(model, "This table").marginal(numbers)) or []
        columns = [map(_average, each.mean, np.sqrt(each.covariance.diagonal())) for each in classes]
        rows = list(zip(map(feature_text, numbers), *columns, strict=True))
        if columns:
            header = ["Feature", *map(str, model.classes)]
            yield Table("Mean ± standard deviation in each class", header, rows)


def _average(mean: float, deviation: float) -> str:
    return f"{amount(mean, digits_for(mean, deviation))} ±\N{NO-BREAK SPACE}{amount(deviation, 3)}"


def _in_words(cell: object) -> str:
    return amount(cell) if isinstance(cell, float) else cell.text if isinstance(cell, Formula) else "by case"
