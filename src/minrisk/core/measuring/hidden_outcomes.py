"""Noticing that the rows with no outcome are not like the rest, as when a declined loan has none."""

from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags, Floats
from minrisk.core.base.errors import withheld
from minrisk.core.decision.by_action import cell_costs
from minrisk.core.decision.decisions import bayes_decisions
from minrisk.core.decision.loss import Loss, aligned
from minrisk.core.learning.answers import features_of
from minrisk.core.learning.chunks import Chunk
from minrisk.core.measuring.doubly_robust import DoublyRobust
from minrisk.core.measuring.holdout import Holdout, with_groups
from minrisk.core.measuring.logs import Answers, Log, ledger_of
from minrisk.core.measuring.off_policy import Logged
from minrisk.core.rows.columns import Coded, coded
from minrisk.core.rows.logged import log_marks
from minrisk.core.rows.table import Rows, as_rows, formula_columns
from minrisk.core.rules.rule import Rule

_FEWEST_BLANKS = 5
_FALSE_ALARMS = 0.001


def hidden_from(rule: Rule, rows: Any, target: Any, weights: Any = None, groups: Any = None) -> Logged | None:
    """If blank outcomes go with the rule's actions or its probabilities, what holds whatever they are.

    A log has the actions that hid them, and the chances by which any exploring tells of the rest.
    """
    table = rule.model.schema.respelled(as_rows(rows))
    if not _has_blanks(chunk := Chunk.read(table, target, weights)):
        return None
    if "action" in (marks := log_marks(table.names)) and _hides(coded(table.column(marks["action"])), chunk):
        logged = Log(target, marks["action"], marks["propensity"], weights, groups).measured(rule, rows)
        if logged.missing:
            return logged
    with withheld():
        read = rule.model.read(features_of(chunk, rows, rule.model.features), rule.columns)
        answers, chunk = Answers.of(rule, read), with_groups(chunk, table, groups)
    found = _bounded(answers, chunk, table if table.named else read, rule.loss)
    return found and replace(found, limits=tuple(rule.limits))


def hidden_in_folds(holdout: Holdout, loss: Loss | None, log_posterior: Floats) -> Logged | None:
    """The same for `evaluate`. The rows that no fold has answered are decided by a fit to all the others."""
    if not _has_blanks(whole := holdout.whole):
        return None
    loss, table = aligned(loss, holdout.labelled.loss.classes), holdout.table
    with withheld():
        posterior = np.exp(holdout.log_posterior(holdout.fitted(holdout.training), whole.rows))
    posterior[holdout.labelled.kept] = np.exp(log_posterior)
    found = bayes_decisions(posterior, loss, formula_columns(table, loss.columns) if loss.columns else None)
    policy, fold = np.eye(len(loss.actions))[found.action_index], np.zeros(len(found), dtype=np.intp)
    return _bounded(Answers(policy, found.risks, found.posterior_by_action, fold), whole, table, loss)


def _has_blanks(chunk: Chunk) -> bool:
    return _FEWEST_BLANKS <= int(_blank(chunk).sum()) < len(chunk)


def _blank(chunk: Chunk) -> Flags:
    return coded(chunk.labels).codes < 0


def _hides(taken: Coded, chunk: Chunk) -> bool:
    return _most_blank(_blank(chunk), taken.codes[:, None] == range(len(taken.values))) is not None


def _bounded(answers: Answers, chunk: Chunk, table: Rows, loss: Loss) -> Logged | None:
    answered = ~np.isnan(answers.policy[:, 0])
    if not (answered & chunk.counted()).any():
        return None
    ledger = ledger_of(chunk, table, loss, answered)
    answers, blank = answers.take(ledger.kept), ledger.truth < 0
    posterior, taken = answers.posterior[:, :1], answers.policy.argmax(axis=1)
    likely = posterior[:, 0] >= np.quantile(posterior[:, 0], 0.8, axis=0)
    if (at := _most_blank(blank, taken[:, None] == range(len(loss.actions)))) is not None:
        share, which = blank[taken == at].mean(), f"that the rule gives {loss.actions[at]!r}"
    elif (at := _most_blank(blank, likely)) is not None:
        share, which = blank[likely[:, at]].mean(), f"that are likeliest to be {loss.classes[at]!r}"
    else:
        return None
    cells, arms = cell_costs(ledger.loss, len(ledger), ledger.columns), np.zeros(len(loss.actions), np.intp)
    estimator = DoublyRobust(ledger, cells, arms, ~blank[:, None], np.zeros((len(blank), 1)), posterior)
    missing = f"The outcome is missing for {share:.0%} of the rows {which}, and {blank.mean():.0%} of all."
    policy, risks, _, fold = answers
    return Logged(estimator, policy, risks, expected=risks, fold=fold, missing=missing, is_noticed=True)


def _most_blank(blank: Flags, sets: Flags) -> int | None:
    """Of some sets (rows, sets), any in which blanks are twice as common as elsewhere, and beyond chance."""
    from scipy.stats import hypergeom

    sizes, within = sets.sum(axis=0), sets[blank].sum(axis=0)
    inside = within / np.maximum(sizes, 1)
    outside = (blank.sum() - within) / np.maximum(len(blank) - sizes, 1)
    chance = hypergeom.sf(within - 1, len(blank), blank.sum(), sizes)
    telling = (chance < _FALSE_ALARMS / len(sizes)) & (inside - outside > np.minimum(outside, 1 - inside))
    return int(np.where(telling, inside, -1).argmax()) if telling.any() else None
