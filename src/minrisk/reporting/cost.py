"""What the rule costs: measured on labelled rows, promised for other rows, or worked out from the model."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError
from minrisk.core.decision.risks import conditional_risk
from minrisk.core.measuring.evaluation import Evaluation, record_of
from minrisk.core.models.checks import likelihoods_of
from minrisk.core.rules.tally import best_constant
from minrisk.plot.lettering import percent
from minrisk.reporting.blocks import Block, Heading, Headline, Headlines, Lead, Note, Share
from minrisk.reporting.flattery import is_too_good
from minrisk.reporting.privacy import too_few
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, chance, counted, quoted, series
from minrisk.theory.rates.table import cost_parts, rough_precision
from minrisk.theory.risk import Risk, bayes_risk, risk

_MOST_ACTIONS = 12
_MOST_CLASSES = 4  # Each with a sentence of its own.
_MOST_PAIRS = 8
_BY_CHANCE = 4  # Standard errors.


class Costs(NamedTuple):
    """The cost and its basis; the best constant action and its cost; each action's part; who gets what."""

    value: float
    basis: str
    baseline_action: int
    baseline: float
    parts: Floats
    table: Floats  # The share of all cases in each cell (actions, classes).
    saving: tuple[float, float] | None = None  # Its 95% interval, where it was measured.
    too_good: bool = False  # Whether the model seems to have been fitted to the rows.

    @classmethod
    def of(cls, subject: Subject, result: Evaluation | Risk | None) -> "Costs":
        """From the result on labelled rows, the model's own risk, or with neither the unlabelled rows."""
        if isinstance(result, Evaluation):
            return _measured_costs(subject, result)
        return _promised_costs(subject) if result is None else _modelled_costs(subject, result)

    @property
    def shares(self) -> Floats:
        return np.asarray(self.table.sum(axis=1))


def modelled_risk(subject: Subject) -> Risk:
    """Of the model's rule, calibrated as it may be, on cases that follow the model's densities."""
    precision = rough_precision(subject.loss.matrix())
    densities = likelihoods_of(subject.model, "A cost without rows", say=False)
    if subject.model.calibration is None and subject.rule.is_bayes:
        return bayes_risk(densities, subject.loss, precision=precision, seed=subject.seed)
    return risk(densities, subject.rule, precision=precision, seed=subject.seed)


def verdict(subject: Subject, costs: Costs, *, priced: bool) -> Lead:
    """Whether to follow the rule, and what that is worth."""
    baseline, always = costs.baseline, quoted(subject.loss.actions[costs.baseline_action])
    own, other = subject.cost_text(costs.value), subject.cost_text(baseline)
    measured = costs.saving is not None
    basis = "If the model is right,"
    if measured:
        basis = f"On {counted(len(subject.rows or ()), 'case')} of known outcome"
    if subject.counts_errors:
        wrong = f"{'was' if measured else 'is'} wrong in {own} of cases"
        text = f"{basis} it {wrong}, against {other} for always answering {always}."
    else:
        paid = f"{'cost' if measured else 'costs'} {own} per case"
        text = f"{basis} it {paid}, against {other} if every case gets {always}."
    if costs.value == math.inf:
        return Lead("Do not use this rule: some cases get an action that is forbidden.", text, good=False)
    if not subject.rule.is_bayes and subject.evaluation is not None and subject.evaluation.verdict:
        return Lead("Do not rely on this rule's guarantee.", subject.evaluation.verdict, good=False)
    if subject.rule.limits:  # One action for every case may well break them.
        return Lead(f"This rule has limits. {subject.rule.title}.", f"{text.rpartition(', against')[0]}.")
    if not subject.rule.is_bayes:
        return Lead(f"This rule keeps a guarantee. {subject.rule.title}.", text)
    if math.isclose(costs.value, baseline, rel_tol=1e-9):
        return Lead(
            f"The model adds nothing at these costs: {always} for all does as well.", text, good=False
        )
    if costs.value > baseline:
        return Lead(f"Do not use this rule as it stands: {always} for all does better.", text, good=False)
    if baseline == math.inf:
        return Lead("Follow this rule. No single action can serve for all.", text)
    saving = f"{amount(baseline - costs.value)} per case"
    if costs.value >= 0:
        what = "errors" if subject.counts_errors else "cost"
        saving = f"{_part(baseline - costs.value, baseline)} of the {what}"
    if priced:
        saving += ", before paying for measurements"
        text += " That takes every feature to be known, at no price." if subject.rows is None else ""
    doubt, summary = None, subject.model.summary
    if summary is not None and summary.doubt and (summary.leaks or not measured):
        doubt = summary.doubt
    elif costs.saving is not None and not costs.saving[0] > 0:
        doubt = "that could be luck. Try it on more cases"
    elif measured and _may_be_its_own(subject) and not 1e-6 < _mix_gap(subject) <= _BY_CHANCE:
        # Other rows would have a mix near the model's, but not the same.
        doubt = "it may have been fitted to these very cases. Try it on others"
    elif costs.too_good:
        doubt = "the model does too well on these cases for them all to be new to it. Try it on others"
    if doubt:
        return Lead(f"This rule seems to save {saving}, but {doubt}.", text, good=False)
    advice = "Where everything is measured, follow this rule" if priced else "Follow this rule"
    return Lead(f"{advice}. It {'saves' if measured else 'should save'} {saving}.", text)


def _may_be_its_own(subject: Subject) -> bool:
    return subject.model.summary is not None and subject.model.summary.rows == len(subject.rows or ())


def _mix_gap(subject: Subject) -> float:
    """The farthest that a class's share of the labelled rows is from its prior, in standard errors."""
    priors = subject.model.prior_array
    errors = np.sqrt(priors * (1 - priors) / len(subject.rows or ())) + 1e-12
    return float((np.abs(subject.row_shares - priors) / errors).max())


def _part(part: float, whole: float) -> str:
    return f"{amount(round(100 * part / whole, 1), 3)}%"


def cost_in_words(subject: Subject, costs: Costs) -> Iterator[Block]:
    yield Headlines(list(_headlines(subject, costs)))
    if subject.evaluation is None:
        yield from _unchecked_cost(subject)
    else:
        yield from _record_in_words(subject, subject.evaluation, costs)
    yield from _mix(subject)
    yield from _wrong_actions(subject, costs)
    if len(subject.loss.actions) <= _MOST_ACTIONS:
        errors, shown = subject.counts_errors, 2 if parts_are_private(subject, costs) else 3
        rows = [
            [str(action), Share(share), Share(part) if errors else float(part)][:shown]
            for action, share, part in zip(subject.loss.actions, costs.shares, costs.parts, strict=True)
        ]
        header = ["Action", "Share of cases", "Part of the error rate" if errors else "Part of the cost"]
        yield Table("Where the cases go", header[:shown], rows)
        if shown == 2:
            yield Note("The cost is not split by action, since a part would be that of under ten cases.")


def parts_are_private(subject: Subject, costs: Costs) -> bool:
    """Whether some part of the cost is the own costs of just a few rows."""
    if subject.evaluation is not None:
        return any(too_few(subject.evaluation.counts[cell]) for cell in subject.varying)
    counts = np.rint(costs.shares * len(subject.rows or ()))
    return any(too_few(counts[action]) for action, _ in subject.varying)


def _measured_costs(subject: Subject, result: Evaluation) -> Costs:
    labelled = record_of(result).labelled
    low, high = map(subject.cost_text, subject.interval(result.interval))
    chosen, best = result.decisions.action_index, result.actions.index(result.baseline_action)
    cells = np.bincount(chosen * len(result.classes) + labelled.truth, labelled.weights, result.counts.size)
    table = cells.astype(np.float64).reshape(result.counts.shape)
    saving = labelled.compared(labelled.costs_of(np.full(len(chosen), best)), labelled.costs_of(chosen))
    basis = f"measured; likely range {low} to {high}"
    parts, too_good = result.costs.sum(axis=1), is_too_good(subject)
    return Costs(result.cost, basis, best, result.baseline, parts, table, saving.interval, too_good)


def _promised_costs(subject: Subject) -> Costs:
    decisions = subject.decide(subject.rows, subject.loss)
    possible, actions = ~decisions.impossible, len(decisions.actions)
    if not (count := int(possible.sum())):
        raise InputError("No class can produce any of these rows. Check that they are meant for this model.")
    chosen, risks = decisions.action_index[possible], decisions.risk[possible]
    left_out = f", less {len(decisions) - count:,} that no class can produce" if not possible.all() else ""
    return Costs(
        float(risks.mean()),
        f"expected for {counted(len(decisions), 'case')}{left_out}",
        *best_constant(decisions.risks[possible].mean(axis=0), subject.rule.limits, subject.loss),
        np.bincount(chosen, risks, actions) / count,
        np.transpose([np.bincount(chosen, p, actions) for p in decisions.posterior[possible].T]) / count,
    )


def _modelled_costs(subject: Subject, result: Risk) -> Costs:
    matrix = subject.loss.matrix()
    constants = conditional_risk(subject.model.prior_array[None], matrix)[0]
    spread = amount(result.uncertainty, 2)
    if subject.counts_errors:
        spread = chance(float(f"{result.uncertainty:.2g}"))
    basis = (
        f"expected; ± {spread} by simulation"
        if subject.model.is_generative
        else "expected on simulated cases"
    )
    return Costs(
        result.value,
        basis if result.uncertainty else "expected; exact under the model",
        *best_constant(constants, subject.rule.limits, subject.loss),
        cost_parts(result.table, matrix).sum(axis=1),
        result.table,
    )


def _headlines(subject: Subject, costs: Costs) -> Iterator[Headline]:
    yield Headline(subject.cost_title, subject.cost_text(costs.value), costs.basis)
    if not subject.rule.is_bayes:  # It is not meant to save, and a constant action would break its guarantee.
        return
    baseline = costs.baseline
    always = f"{quoted(subject.loss.actions[costs.baseline_action])} for every case: the best single action"
    yield Headline("Without the model", subject.cost_text(baseline), always)
    if math.isfinite(saving := baseline - costs.value) and (baseline or saving):
        title = "The rule saves" if saving >= -1e-12 * abs(baseline) else "The rule loses"
        if baseline > 0 and costs.value >= 0:
            errors = subject.counts_errors and saving >= 0
            of = "of those errors" if errors else f"or {amount(abs(saving))} per case"
            yield Headline(title, _part(abs(saving), baseline), of)
        else:
            yield Headline(title, amount(abs(saving)), "per case; a negative cost is a gain")


def _record_in_words(subject: Subject, result: Evaluation, costs: Costs) -> Iterator[Block]:
    count, (low, high) = len(result.decisions), result.interval
    text = f"This is the rule's record on {counted(count, 'case')}. Other cases would give other figures"
    exact = not subject.loss.uncertain
    if subject.rule.is_bayes and exact and costs.saving is not None and np.isfinite(costs.saving).all():
        least_saved, most_saved = map(subject.cost_text, subject.interval(costs.saving))
        unit = "of all cases" if subject.counts_errors else "per case"
        text += f": with 95% confidence, the true saving is between {least_saved} and {most_saved} {unit}"
    text += "."
    if not subject.counts_errors and result.ignoring_loss > result.cost:
        naive = amount(result.ignoring_loss)
        text += f" Acting as if the most probable class were certain would cost {naive}."
    yield text
    if subject.unlabelled:
        yield Note(
            f"The page leaves out {counted(subject.unlabelled, 'case')} of unknown outcome, on which "
            "the rule may act differently. “minrisk monitor” shows what it does with those.",
            caution=True,
        )
    if subject.rule.is_bayes and not costs.too_good and not low <= result.promised <= high:
        side = "hopeful" if result.promised < low else "gloomy"
        yield Note(
            f"The model's own chances are too {side} about these cases. Calibrating it may improve the rule.",
            caution=True,
        )
    if _may_be_its_own(subject):
        yield Note(
            f"The model was fitted to {counted(count, 'case')} too. If these are the same, "
            "they flatter it, and new cases are likely to cost more.",
            caution=True,
        )
    elif costs.too_good:
        yield Note(
            "The model suits these cases better than it should suit new ones. "
            "If it was fitted to some of them, they flatter it: leave those out, and make the page again.",
            caution=True,
        )
    elif subject.model.summary is not None:
        yield Note("The record is fair only if the model was not fitted to these cases.")


def _mix(subject: Subject) -> Iterator[Block]:
    """The priors that every figure rests on, and where they come from."""
    model, seen, priors = subject.model, subject.row_shares, subject.model.prior_array

    def listed(shares: Floats) -> str:
        order = np.argsort(-shares, kind="stable") if len(shares) > 7 else range(len(shares))
        words = (f"{chance(float(f'{shares[c]:.15g}'))} {quoted(model.classes[c])}" for c in order)
        return series(words, most=6 if len(shares) <= 7 else 3)

    sources = {"model": "the model's own shares", "stated": "as stated", "rows": "as in these cases"}
    taken = f"the cases to be {listed(priors)} ({sources[subject.origin]})."
    if np.allclose(seen, priors, rtol=1e-9, atol=0):
        yield f"Every figure takes {taken}"
    elif subject.origin == "stated":
        yield f"Every figure takes {taken} The cases at hand are {listed(seen)}, and were weighted to match."
    elif not subject.rule.is_bayes:
        yield f"The record is for the mix of the cases at hand: {listed(seen)}."
    else:
        yield f"The rule takes {taken} Its record is for the mix of the cases at hand: {listed(seen)}."
        if _mix_gap(subject) > _BY_CHANCE:
            yield Note(
                "Those shares differ by more than chance. If the cases at hand show the real mix, enter it "
                "under “Try other numbers”, or make the rule again with it (--priors).",
                caution=True,
            )


def _wrong_actions(subject: Subject, costs: Costs) -> Iterator[Block]:
    """The cases that get another action than the one that is best for their true class."""
    actions, classes, matrix = subject.loss.actions, subject.loss.classes, subject.typical.matrix()
    rates = costs.table / np.maximum(costs.table.sum(axis=0), 1e-300)
    wrong = (matrix > matrix.min(axis=0)) & (rates > 0)
    if not wrong.any():
        return
    yield Heading("Who gets the wrong answer" if subject.counts_errors else "Who gets the wrong action")
    counts = None if subject.evaluation is None else subject.evaluation.counts
    if len(classes) > _MOST_CLASSES:
        with np.errstate(invalid="ignore"):
            regret = np.where(wrong, costs.table * (matrix - matrix.min(axis=0)), 0)
        worst = np.argsort(-regret, axis=None, kind="stable")[: min(_MOST_PAIRS, wrong.sum())]
        pairs = zip(*np.unravel_index(worst, regret.shape), strict=True)
        header = ["True class", "Taken for" if subject.counts_errors else "Gets", "Share of that class"]
        rows = [[str(classes[c]), str(actions[a]), Share(rates[a, c])] for a, c in pairs]
        order = "" if subject.counts_errors else ", costliest first"
        yield Table(f"The pairs most confused{order}", header, rows)
        return
    verb = "are taken for" if subject.counts_errors else "get"
    for c in np.flatnonzero(wrong.any(axis=0)):
        parts = []
        for a in np.argsort(-rates[:, c], kind="stable"):
            if wrong[a, c]:
                count = "" if counts is None else f" ({counts[a, c]:,})"
                parts.append(f"{percent(rates[a, c])}{count} {verb} {quoted(actions[a])}")
        whole = "" if counts is None else f"{counts[:, c].sum():,} "
        right = quoted(actions[matrix[:, c].argmin()])
        best = "" if subject.counts_errors else f", where {right} would have been best"
        yield f"Of the {whole}cases that are really {quoted(classes[c])}, {series(parts, most=3)}{best}."


def _unchecked_cost(subject: Subject) -> Iterator[Block]:
    observed = "" if subject.rows is not None else ", and if every feature of every case is known"
    text = (
        f"This is what to expect if the model is right{observed}. It was not checked against real outcomes."
    )
    if subject.rows is None and not subject.model.is_generative:
        yield Note(
            f"These figures are from cases that were simulated to be like those of the fit. {text} "
            "Give real ones (--data) to measure the cost.",
            caution=True,
        )
    elif subject.model.summary is not None:
        yield Note(f"{text} A fitted model usually underestimates its cost.", caution=True)
    else:
        yield text
