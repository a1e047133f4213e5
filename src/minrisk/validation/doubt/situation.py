"""A rule on some rows: what its model expects of them, and what their outcomes show."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError, warn
from minrisk.core.decision.by_action import cell_costs
from minrisk.core.measuring.doubly_robust import DoublyRobust
from minrisk.core.measuring.evaluation import Evaluation, record_of
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.measuring.off_policy import OffPolicyEvaluation
from minrisk.core.rules.rule import Rule
from minrisk.core.rules.tally import Tally, best_constant
from minrisk.validation.doubt.bounds import Bounds
from minrisk.validation.doubt.cases import Cases
from minrisk.validation.doubt.saving import Saving

_NO_DOUBT = "The interval takes the model's effects as right. Outcomes of a trial would show their doubt too."


class Situation(NamedTuple):
    ledger: Ledger
    expected: Cases  # As the rule sees them.
    bounds: Bounds | None
    saving: Saving
    interval: tuple[float, float] = 0, 0  # Of the saving at the mean costs, where it is measured.
    caveat: str = ""

    @classmethod
    def of(cls, rule: Rule, rows: Any, record: Evaluation | OffPolicyEvaluation | None) -> "Situation":
        if isinstance(record, Evaluation) and record.hidden is not None:
            record = record.hidden
        table = rule.model.schema.respelled(rule.model.read(rows, rule.columns))
        decisions, lottery = rule.lottery(table)
        chances, beliefs = lottery.chances(len(rule.loss.actions)), decisions.posterior_by_action
        if record is None:
            if not (kept := ~decisions.impossible).any():
                raise InputError("There are no rows that the model has an answer for. Give some.")
            if not kept.all():
                warn(f"Left out {(~kept).sum():,} of the rows, which the model has no answer for.")
            truth, ones = np.zeros(kept.sum(), np.intp), np.ones(kept.sum())
            ledger = Ledger(kept, truth, ones, rule.loss.take(kept), table.take(kept), None)
        else:
            ledger = (
                record_of(record).labelled
                if isinstance(record, Evaluation)
                else record.record.estimator.ledger
            )
        chances, beliefs, tried = chances[ledger.kept], beliefs[ledger.kept], decisions.tried[ledger.kept]
        if isinstance(record, Evaluation):  # It has decided on the priors where there is no answer.
            taken = np.eye(len(record.actions))[record.decisions.action_index]
            chances, beliefs = (
                np.where(np.isnan(chances), taken, chances),
                record.decisions.posterior[:, None],
            )
        expected = cases = Cases(ledger.loss, ledger.columns, ledger.weights, beliefs)
        if not tried.all():  # Such an action is charged its worst cost.
            worst = ledger.certain(cell_costs(ledger.loss, len(ledger), ledger.columns).argmax(axis=2))
            expected = replace(cases, beliefs=np.where(tried[..., None], beliefs, worst))
        counted = ledger.loss, table.take(ledger.kept), beliefs[:, 0], ledger.weights
        bounds = (
            Bounds.of((Tally.of(each, *counted) for each in rule.limits), chances) if rule.limits else None
        )

        if record is None:
            costs = (expected.risks({}) @ ledger.weights)[:, 0]
            baseline = ledger.loss.actions[best_constant(costs, rule.limits, rule.loss)[0]]
            caveat = _NO_DOUBT if rule.model.action_column else ""
            return cls(ledger, expected, bounds, Saving.of(cases, chances, baseline), caveat=caveat)
        if isinstance(record, Evaluation):
            seen = replace(cases, beliefs=ledger.certain(ledger.truth)[:, None])
            saving = Saving.of(seen, chances, record.baseline_action)
            return cls(ledger, expected, bounds, saving, saving.measured_interval(ledger))
        if record.baseline_action is None or math.isnan(record.gain):
            raise InputError(
                f"These rows cannot show what the rule saves. {record.reason} Give rows of a rule that "
                "explores; or rows with no outcomes, for what the model expects."
            )
        seen = replace(cases, beliefs=_corrected(record.record.estimator))
        saving = Saving.of(seen, chances, record.baseline_action)
        return cls(ledger, expected, bounds, saving, record.gain_interval, record.caveat)


def _corrected(log: DoublyRobust) -> Floats:
    """Beliefs (rows, actions, classes), some negative, under which any cost is the doubly robust one."""
    errors = log.ledger.certain(log.ledger.truth)[:, None] - log.posterior
    weights = log.seen * np.where(log.inverse_chances == 0, 1, log.inverse_chances)
    return np.asarray((log.posterior + weights[..., None] * errors)[:, log.arms])
