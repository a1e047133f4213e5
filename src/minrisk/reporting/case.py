"""One case: what to do about it, why, and what to measure next."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from minrisk import plot
from minrisk.core.base.arrays import Floats
from minrisk.core.base.display import Table
from minrisk.core.base.errors import ImpossibleEvidenceError, InputError, listing
from minrisk.core.base.labels import match_names
from minrisk.explanation.reasons import reasons_for
from minrisk.plot.lettering import feature_text, percent
from minrisk.reporting.blocks import Block, Columns, Note, Pictures, Share, Step, Steps
from minrisk.reporting.findings import check_findings
from minrisk.reporting.form import model_form
from minrisk.reporting.pictures import picture
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, findings, quoted
from minrisk.theory.information import Measurement, matrix_for, value_of_information
from minrisk.theory.prices import Prices, on_sale, prices_for

_MOST_ROWS = 8
_SAMPLES = 20_000
_NEGLIGIBLE = 1e-4  # Of the least that one action costs more than another.


def case_section(
    subject: Subject, evidence: Mapping[Any, Any], prices: Prices | Mapping[Any, float] | None
) -> list[Block]:
    """The answer for any stated case, within the form in which the reader can enter others."""
    tariff = None if prices is None else prices_for(prices, subject.model.features)
    stated = evidence or prices is not None
    *answer, pictures = _answer(subject, evidence, tariff) if stated else [Pictures([])]
    form = model_form(subject, evidence, tariff)
    if isinstance(form, Note):
        return [*answer, pictures, form]
    return [form._replace(answer=answer, pictures=[pictures])]


def _answer(subject: Subject, evidence: Mapping[Any, Any], tariff: Prices | None) -> Iterator[Block]:
    """Its pictures come last."""
    model, loss = subject.model, subject.loss
    if loss.has_arrays:
        loss = subject.typical  # An array has a cost for each of the rows, and none for this case.
    if lacking := [name for name in subject.rule.columns if not match_names([name], evidence)]:
        raise InputError(
            f"What this case costs depends on {listing(lacking)}. Add that to the evidence (--given)."
        )
    row = model.read(evidence, subject.rule.columns)
    if len(row) != 1:
        raise InputError(
            "The evidence is about one case. Give one value for each name, and many cases as rows."
        )
    known = {name: row.labels(name).decoded()[0] for name in row.names if row.observed(name)[0]}
    check_findings(subject, known)
    decisions = subject.decide(evidence, loss)
    if decisions.impossible[0]:
        raise ImpossibleEvidenceError("No class can produce this evidence. Check it against the model.")
    yield f"It is known that {findings(known)}." if known else "Nothing is known about it yet."
    action, posterior = decisions.action_index[0], decisions.posterior[0]
    chances = [[str(model.classes[c]), Share(posterior[c])] for c in _first(-posterior)]
    if decisions.risk[0] == np.inf:
        yield Note("No action is allowed: each is forbidden for a class that this case may be.", caution=True)
        yield Columns([Table("Likeliest classes", (), chances)])
        yield Pictures([])
        return
    what = "answer" if subject.names_classes else "action"
    cost = f"is the best {what} now, at an expected cost of {amount(decisions.risk[0])}"
    if not subject.rule.is_bayes:
        cost = f"is the rule's {what}, at an expected cost of {amount(decisions.risk[0])}"
    elif subject.counts_errors:
        cost = f"is the most likely, with a chance of {percent(posterior.max())}"
    yield Steps([Step(str(loss.actions[action]), cost, subject.colours[action])])

    among = None if tariff is None else on_sale(tariff)
    worth: Mapping[Any, Measurement] = {}
    if (model.can_simulate and subject.rule.is_bayes) or tariff:
        subject.rule.bayes("Advice on what to measure")
        worth = value_of_information(
            model, evidence, loss, prices=tariff, among=among, samples=_SAMPLES, seed=subject.seed
        )
    matrix = matrix_for(loss, row)
    least_gain = _least_gain(matrix)
    if worth:
        yield _advice(*next(iter(worth.items())), least_gain, priced=tariff is not None)
    risks = [[str(loss.actions[a]), float(decisions.risks[0, a])] for a in _first(decisions.risks[0])]
    tables = [Table("Likeliest classes", (), chances), Table("Least expected costs", (), risks)]
    if model.action_column is not None:
        each = zip(
            loss.actions, decisions.posterior_by_action[0, :, subject.sought], decisions.tried[0], strict=True
        )
        chances = [[str(name), Share(p) if tried else "not tried on such cases"] for name, p, tried in each]
        tables[0] = Table(subject.chance_by_action, (), chances)
    yield Columns(tables[: 1 if subject.counts_errors else 2])

    pictures = []
    if known:
        reference = None if model.can_simulate or model.action_column else subject.rows
        reasons = reasons_for(model, evidence, decisions, seed=subject.seed, reference=reference)
        caption = "What spoke for the likeliest class, and what for its nearest rival."
        likeliest = posterior.argmax()
        if model.action_column is not None:
            caption = "What spoke for this action, and what for the next best."
        elif subject.rule.is_bayes and matrix[action, likeliest] > matrix[:, likeliest].min():
            caption += (
                f" If it were surely {quoted(model.classes[likeliest])}, another action would be best."
                " But that would cost too much if it is not."
            )
        pictures.append(picture("Why", caption, partial(plot.reasons, reasons)))
    if any(each.gain > least_gain for each in worth.values()):
        caption = "How much each measurement is expected to lower the cost of this case."
        pictures.append(picture("What to measure next", caption, partial(plot.measurements, worth)))
    yield Pictures(pictures)


def _least_gain(matrix: Floats) -> float:
    """The least saving that is worth a mention, as `leastGain` in page/worth.js has it."""
    with np.errstate(invalid="ignore"):
        regrets = matrix - matrix.min(axis=0)
    return _NEGLIGIBLE * float(min(regrets[(regrets > 0) & (regrets < np.inf)], default=1))


def _first(keys: np.ndarray) -> list[int]:
    return list(np.argsort(keys, kind="stable")[:_MOST_ROWS])


def _advice(names: Any, best: Measurement, least_gain: float, *, priced: bool) -> str:
    if not best.net > max(best.uncertainty, least_gain):
        return f"No further measurement is {'worth its price' if priced else 'likely to change that'}."
    name = " with ".join(map(feature_text, names if isinstance(names, tuple) else [names]))
    price = f", for a price of {amount(best.price)}" if priced else ""
    return f"Before acting, the best thing to measure is {name}: it should save {amount(best.gain)}{price}."
