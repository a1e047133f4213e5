"""A model and a loss as one plain value: the steps from a row's columns to its action."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from minrisk.core.base.labels import Label
from minrisk.core.decision.formula import FORBIDDING, Formula
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import TIE
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import (
    NEVER,
    Value,
    added,
    constant,
    each,
    greatest,
    in_order,
    joined,
    possible,
    total,
    where,
)
from minrisk.core.rules.bayes import VANISHING
from minrisk.core.rules.rule import Rule

_LEAST_LOG = -745.1332191019411  # Below this, a float's probability is 0.


@dataclass(frozen=True, eq=False)
class ScoringPlan:
    """The results, whose steps `plans.values` describes. All are blank in a row that has no answer."""

    actions: tuple[Label, ...]
    classes: tuple[Label, ...]
    posterior: Value
    action_index: Value
    risk: Value
    gaps: tuple[str, ...]
    """What a row has that the library answers and this plan does not."""

    @classmethod
    def of(cls, rule: Rule) -> "ScoringPlan":
        model, loss, inputs = rule.model, rule.loss.for_any_table(), Inputs(rule.model.schema)
        if model.action_column is not None:
            return cls._by_action(rule, loss, inputs)
        likelihood, costs = model.plan(inputs), _costs(loss, inputs)
        priced, by_prices = rule.priced_costs(costs, inputs), rule.is_bayes or bool(rule.limits)
        floor = NEVER if by_prices else np.log(VANISHING)
        posterior, logs = _normalised(likelihood + np.maximum(model.log_priors, floor), inputs)
        risks_under = cache(partial(_risks, posterior, logs, loss=loss))
        if by_prices:
            choices = [_least_risky(risks_under(own), posterior, logs, own, loss) for own in priced]
        else:
            choices = _by_mixture(rule, likelihood, costs, inputs)
        chosen = _unanimous(choices, inputs)
        risk = _risk_of(chosen, risks_under(costs))
        return cls(loss.actions, loss.classes, posterior, chosen, risk, tuple(inputs.gaps))

    @classmethod
    def _by_action(cls, rule: Rule, loss: Loss, inputs: Inputs) -> "ScoringPlan":
        """As `decision.by_action` has it."""
        (scores, tried), costs = rule.model.plan_by_action(inputs, loss.actions), _costs(loss, inputs)
        priced = rule.priced_costs(costs, inputs)
        posteriors, logs = zip(*(_normalised(own, inputs) for own in scores), strict=True)

        @cache
        def risks_under(cells: Value) -> Value:
            risks = _risks(joined(posteriors), joined(logs), cells, loss)
            return where(tried, risks, greatest(cells, len(loss.classes)))

        choices = [_least_risky(risks_under(own), posteriors[0], logs[0], own, loss) for own in priced]
        chosen = _unanimous(choices, inputs)
        taken = added(
            [each("equal", chosen, at) * own for at, own in enumerate(posteriors)], len(loss.classes)
        )
        risk = _risk_of(chosen, risks_under(costs))
        return cls(loss.actions, loss.classes, taken, chosen, risk, tuple(inputs.gaps))

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it reads."""
        read = (value for value in in_order([self.action_index]) if value.step in ("number", "category"))
        return tuple(dict.fromkeys(value.data.name for value in read))


def _costs(loss: Loss, inputs: Inputs) -> Value:
    """The cells, by action and then class."""
    if loss.numbers is not None:
        return constant(np.minimum(loss.numbers, FORBIDDING))
    cells = joined(
        cell.plan(inputs) if isinstance(cell, Formula) else constant(np.minimum(cell, FORBIDDING))
        for row in loss.cells
        for cell in row
    )
    inputs.faults.append(total(each("fill", cells < -(FORBIDDING**0.75), 1)))
    return cells


def _normalised(joint: Value, inputs: Inputs) -> tuple[Value, Value]:
    """The posterior; and its logarithms, but for a term that makes the greatest 0."""
    top = greatest(joint)
    logs = joint - where(inputs.all_well() * possible(top), top)
    odds = each("exp", logs)
    return odds / total(odds), logs


def _risks(posterior: Value, logs: Value, costs: Value, loss: Loss) -> Value:
    classes = len(loss.classes)
    label, forbidden = np.arange(costs.width) % posterior.width, costs > FORBIDDING**0.75
    terms = posterior[label] * where(forbidden, 0, costs)
    barred = total(forbidden * (logs > _LEAST_LOG)[label], classes) > 0
    return where(barred, FORBIDDING, total(terms, classes))


def _risk_of(chosen: Value, risks: Value) -> Value:
    risk = total(each("equal", chosen, np.arange(risks.width, dtype=np.float64)) * risks)
    return where(chosen >= 0, where(risk < FORBIDDING, risk, np.inf))


def _least_risky(risks: Value, posterior: Value, logs: Value, costs: Value, loss: Loss) -> Value:
    """The first action whose risk ties with the least, as `decision.risks` finds it."""
    actions = len(loss.actions)
    by_class = costs[np.arange(costs.width).reshape(actions, -1).T]
    gains = posterior * each("maximum", greatest(0 - by_class, actions), 0)
    lowest = 0 - greatest(0 - risks)
    tied = risks <= lowest + TIE * (each("absolute", lowest) + total(gains))
    return where(logs[0] <= 0, 0 - greatest(where(tied, -np.arange(actions, dtype=np.float64), -actions)))


def _by_mixture(rule: Rule, likelihood: Value, costs: Value, inputs: Inputs) -> list[Value]:
    """The action of each of its Bayes rules."""
    choices = []
    for _, log_priors in rule.mixture():
        posterior, logs = _normalised(likelihood + np.clip(log_priors, NEVER / 1e10, -NEVER / 1e10), inputs)
        possible_logs = where(possible(logs), 0, NEVER)  # However improbable, a class still forbids.
        risks = _risks(posterior, possible_logs, costs, rule.loss)
        choices.append(_least_risky(risks, posterior, logs, costs, rule.loss))
    return choices


def _unanimous(choices: list[Value], inputs: Inputs) -> Value:
    """The action on which all the choices agree. An export cannot draw among them."""
    if len(choices) == 1:
        return choices[0]
    inputs.gaps.append("an action that the rule leaves to chance")
    return where(total(each("absolute", joined(choices[1:]) - choices[0])) < 0.5, choices[0])
