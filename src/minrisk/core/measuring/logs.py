"""Reading a log of actions and outcomes, with what a rule would have done in its place."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.errors import InputError, hint, listing, warn, withheld
from minrisk.core.base.labels import Name, match_names, one_or_many
from minrisk.core.decision.by_action import cell_costs
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.answers import widened
from minrisk.core.learning.chunks import Chunk, column_for
from minrisk.core.learning.methods import learner_for
from minrisk.core.learning.propensities import cross_fitted_propensities, stated_propensities
from minrisk.core.measuring.doubly_robust import DoublyRobust
from minrisk.core.measuring.holdout import with_groups
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.measuring.off_policy import UNRECORDED, Logged
from minrisk.core.rows.columns import Coded, coded
from minrisk.core.rows.table import Rows, as_rows
from minrisk.core.rules.rule import Rule

_HIDING = 0.1  # An action hides outcomes if its share of them is below this much of another's.
_RARE = 0.02  # An estimated propensity below this may as well be 0, unless the action is rare everywhere.
_FEWEST = 30  # Outcomes, to fit a model to.


class Answers(NamedTuple):
    """What a rule says of some rows. The policy is NaN where it has no answer."""

    policy: Floats  # (rows, actions)
    risks: Floats  # (rows, actions)
    posterior: Floats  # (rows, actions, classes)
    fold: Ints

    @classmethod
    def of(cls, rule: Rule, rows: Any, fold: int = 0) -> "Answers":
        found, lottery = rule.lottery(rule.model.read(rows, rule.columns))
        policy = lottery.chances(len(found.actions))
        return cls(policy, found.risks, found.posterior_by_action, np.full(len(found), fold))

    def take(self, index: Any) -> "Answers":
        return Answers(*(each[index] for each in self))


def ledger_of(chunk: Chunk, table: Rows, loss: Loss, kept: Flags) -> Ledger:
    """For the rows that are `kept` and have a weight, whether or not they have an outcome."""
    with withheld():
        chunk.true_classes(loss.classes)  # It refuses labels that are no class.
        stand_in = Coded(loss.classes, np.where(kept, 0, -1))
        ledger = Ledger.of(replace(chunk, labels=stand_in), table, loss.classes, loss, None)
    return replace(ledger, truth=coded(chunk.labels)[ledger.kept].recode(loss.classes)[0])


@dataclass(frozen=True)
class Log:
    """The arguments that say what is in a log, as `score` takes them."""

    target: Any
    action: Any
    propensity: Any = None
    weights: Any = None
    groups: Any = None
    features: Name | Iterable[Name] | None = None

    def among(self, present: Sequence[Name]) -> "Log | None":
        """For a table with these columns, which may lack the propensities or the actions too."""
        absent = [
            isinstance(n, str) and not match_names([n], present) for n in (self.action, self.propensity)
        ]
        return None if absent[0] else replace(self, propensity=None) if absent[1] else self

    def measured(self, rule: Rule, rows: Any, held_out: Answers | None = None) -> Logged:
        """The rule on these rows; or the answers of rules like it that were each fitted to other rows."""
        model, loss, table = rule.model, rule.loss, rule.model.schema.respelled(as_rows(rows))
        answers = Answers.of(rule, rows) if held_out is None else held_out
        chunk = with_groups(Chunk.read(table, self.target, self.weights), table, self.groups)
        logged = coded(column_for(table, self.action, "action"))
        kept = (logged.codes >= 0) & ~np.isnan(answers.policy[:, 0])
        if left := int((~kept & (answers.fold >= 0)).sum()):
            warn(
                f"Left out {left:,} row{'s' * (left != 1)} with no action, or with no answer from the model."
            )
        read = model.read(rows, loss.columns)
        ledger = ledger_of(chunk, table if table.named else read, loss, kept)
        answers, (taken, count) = answers.take(ledger.kept), _numbered(logged[ledger.kept], loss)
        if self.features is not None:
            read = as_rows(table, one_or_many(self.features))
        past = Chunk.read(read.take(ledger.kept), taken, ledger.counts, learner_for(features=read.names))
        past = replace(past, keys=None if chunk.keys is None else chunk.keys[ledger.kept])
        stated = None if self.propensity is None else stated_propensities(table, self.propensity, logged, 0)
        done = np.eye(count)[taken]
        practice, floors = self._practice(
            past, done, answers, None if stated is None else stated[ledger.kept]
        )

        response = (ledger.truth >= 0) @ done / np.maximum(done.sum(axis=0), 1)
        hiding = (response < _HIDING * response.max()) & done.any(axis=0)
        pooled = bool(hiding.any()) and model.action_column is None
        # An action that hides the class is taken not to change it.
        usual = int(((ledger.truth >= 0) @ done)[: len(loss.actions)].argmax())
        sources, arms = np.unique(np.where(hiding | pooled, usual, range(count)), return_inverse=True)
        showing = np.eye(len(sources))[arms] * ~hiding[:, None]
        entered, chances = done @ showing > 0, practice @ showing
        if held_out is None:
            posterior = self._posteriors(past, ledger, entered)
        else:
            posterior = answers.posterior[:, np.minimum(sources, len(loss.actions) - 1)]
        chances = np.where(chances >= floors[sources], chances, 0)
        cells, own = cell_costs(ledger.loss, len(ledger), ledger.columns), slice(len(loss.actions))
        hidden = [action for action, hides in zip(loss.actions, hiding, strict=False) if hides]
        return Logged(
            DoublyRobust(ledger, cells, arms[own], entered, chances, posterior),
            answers.policy,
            answers.risks,
            answers.fold,
            *((done, practice) if count == len(loss.actions) else (None, None)),
            missing=f"The outcome is not seen after {listing(hidden)}." if hidden else "",
            caveat="" if stated is not None or (done[:, own] == answers.policy).all() else UNRECORDED,
        )

    def _practice(
        self, past: Chunk, done: Floats, answers: Answers, stated: Floats | None
    ) -> tuple[Floats, Floats]:
        """The chances (rows, actions) of the past actions, and for each the least that can be gone by."""
        own, tried = np.zeros_like(done), done.any(axis=0)
        own[:, : answers.policy.shape[1]] = answers.policy
        floors = np.full(len(tried), 1 / len(done))
        if np.allclose((own * done).sum(axis=1), 1 if stated is None else stated, rtol=0.01):
            return own, floors  # The log is this rule's own.
        shares = np.broadcast_to(done.mean(axis=0), done.shape).copy()
        is_even = stated is not None and all(np.ptp(stated[rows > 0]) == 0 for rows in done.T[tried])
        if tried.sum() > (1 if stated is None else 2) and not is_even:
            taken = done[:, tried].argmax(axis=1)
            shares[:, tried] = cross_fitted_propensities(past, taken)[1]
        if stated is None:
            return shares, np.maximum(np.minimum(_RARE, done.mean(axis=0) / 5), 2 * floors)
        # A log has the chance of its own action alone. The others share the rest as they are estimated to.
        others = shares * (1 - done)
        others /= np.maximum(others.sum(axis=1, keepdims=True), 1e-300)
        practice = done * stated[:, None] + others * (1 - stated[:, None])
        _check_propensities(done, practice, past.mass)
        return practice, floors

    def _posteriors(self, past: Chunk, ledger: Ledger, entered: Flags) -> Floats:
        """(rows, arms, classes), from fits to each arm that had not seen the row.

        Under known propensities they only narrow the intervals, and a quick fit does.
        """
        classes, known = ledger.loss.classes, ledger.truth >= 0
        learner = learner_for("best" if self.propensity is None else "additive")
        counts = np.bincount(ledger.truth[known], minlength=len(classes)) + 1
        found = np.tile(counts / counts.sum(), (*entered.shape, 1))
        layout = replace(past.layout, leaks_checked=True)
        past = replace(past, labels=Coded(classes, ledger.truth), layout=layout)
        for arm, seen in enumerate(entered.T & known):
            if seen.sum() >= _FEWEST:
                with withheld(), suppress(InputError):  # An arm of one class keeps the shares of all.
                    model, held_out = learner.cross_fit(past.take(seen))
                    logs = model.log_posterior(past.rows)
                    logs[seen] = held_out
                    found[:, arm] = np.exp(widened(logs, model, classes))
        return found


def _numbered(logged: Coded, loss: Loss) -> tuple[Ints, int]:
    """Each row's action, and how many there are. All that the loss lacks count as one more."""
    taken, others = logged.recode(loss.actions)
    untaken = [action for at, action in enumerate(loss.actions) if at not in taken]
    if others and untaken:
        raise InputError(
            f"The rows got the action {listing(others)}, which the loss lacks, and none got "
            f"{listing(untaken)}.{hint(others[0], untaken)} Give the actions the same names in both."
        )
    return np.where(taken < 0, len(loss.actions), taken), len(loss.actions) + bool(others)


def _check_propensities(done: Floats, practice: Floats, weights: Floats) -> None:
    """Each action must have been taken about as often as its chances say. With two, those are all known."""
    weights = weights / weights.sum()
    found = weights @ (done / np.maximum(practice, 1e-300))
    luck = 5 * np.sqrt(weights**2 @ (done / np.maximum(practice, 1e-100) ** 2))
    wrong = found - 1 > np.maximum(luck, 0.1)
    if done.any(axis=0).sum() == 2:
        luck = 5 * np.sqrt(weights**2 @ (practice * (1 - practice)))
        wrong |= np.abs(weights @ (done - practice)) > np.maximum(luck, 0.02)
    if wrong.any():
        raise InputError(
            "The actions were not taken as often as the propensities say. Give each row the probability of "
            "the action that it got, which for an untreated row is that of no treatment, and keep the rows "
            "of every action. Or leave `propensity` out, to have it estimated."
        )


def log_for(rule: Rule | None, target: Any, action: Any, propensity: Any, **rest: Any) -> Log | None:
    """The log that the arguments describe, if any. A model of what actions do knows their column."""
    if action is None and (rule is None or (action := rule.model.action_column) is None):
        if propensity is not None or rest.get("features") is not None:
            raise InputError("Name the column of what was done to each row too: `action` (--action).")
        return None
    return Log(target, action, propensity, **rest)
