"""Reading a log of actions and outcomes, with what a rule would have done in its place."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.errors import InputError, hint, listing, warn, withheld
from minrisk.core.base.labels import Label, Matcher, Name, match_names, one_or_many
from minrisk.core.decision.by_action import cell_costs
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.answers import widened
from minrisk.core.learning.chunks import Chunk, column_for
from minrisk.core.learning.copies import fold_keys, originals
from minrisk.core.learning.methods import learner_for
from minrisk.core.learning.propensities import (
    check_propensities,
    cross_fitted_propensities,
    stated_propensities,
)
from minrisk.core.measuring.doubly_robust import DoublyRobust
from minrisk.core.measuring.holdout import with_groups
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.measuring.off_policy import UNRECORDED, Logged
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.columns import Coded, coded
from minrisk.core.rows.logged import LAST_LOGGED, log_marks, logged_propensity
from minrisk.core.rows.table import Rows, as_rows
from minrisk.core.rules.rule import Rule

_HIDING = 0.1  # An action hides outcomes if its share of them is below this much of another's.
_RARE = 0.02  # An estimated propensity below this may as well be 0, unless the action is rare everywhere.
_FEWEST = 30  # Outcomes, to fit a model to.
_ONE_SIDED = (
    "Some outcomes are blank, and all the others of their action are of one class. If a blank stands for "
    "another class, write that class in."
)


class Answers(NamedTuple):
    """What a rule says of some rows. The policy is NaN where it has no answer."""

    policy: Floats  # (rows, actions)
    risks: Floats  # (rows, actions)
    posterior: Floats  # (rows, actions, classes)
    fold: Ints

    @classmethod
    def of(cls, rule: Rule, rows: Any) -> "Answers":
        found, lottery = rule.lottery(rule.model.read(rows, rule.columns))
        policy = lottery.chances(len(found.actions))
        return cls(policy, found.risks, found.posterior_by_action, np.zeros(len(found), dtype=np.intp))

    def take(self, index: Any) -> "Answers":
        return Answers(*(each[index] for each in self))


def ledger_of(chunk: Chunk, table: Rows, loss: Loss, kept: Flags) -> Ledger:
    """For the rows that are `kept` and have a weight, whether or not they have an outcome."""
    with withheld():
        chunk.true_classes(loss.classes)  # It refuses labels that are no class.
        stand_in = Coded(loss.classes, np.where(kept, 0, -1))
        ledger = Ledger.of(replace(chunk, labels=stand_in), table, loss.classes, loss, None)
    return replace(ledger, truth=coded(chunk.labels)[ledger.kept].recode(loss.classes)[0])


class _Arms(NamedTuple):
    """The sets of actions under which a row has one class. An action that hides it does not change it."""

    hiding: Flags  # (actions,)
    of_action: Ints  # (actions,)
    shown_by: Ints  # (arms,): an action that shows each.

    @classmethod
    def of(cls, model: PosteriorModel, actions: Sequence[Label], done: Floats, known: Flags) -> "_Arms":
        """From the actions that were taken (rows, actions), and which rows have an outcome."""
        rows, outcomes = done.sum(axis=0), known @ done
        response = outcomes / np.maximum(rows, 1)
        hiding = response < _HIDING * response.max()
        if model.action_column is None:  # If some action hides the class, none is taken to change it.
            hiding &= rows > 0
            joined = np.full(len(rows), hiding.any())
        else:  # What is known to change the class is not like another action for lack of outcomes.
            unobserved = list(map(Matcher(actions).find, model.unobserved))
            joined = hiding = hiding & [at in unobserved for at in range(len(rows))]
        usual = outcomes[: len(actions)].argmax()
        shown_by, of_action = np.unique(np.where(joined, usual, range(len(rows))), return_inverse=True)
        return cls(hiding, of_action, shown_by)

    def shown(self, chances: Floats) -> Floats:
        """From the chances of the actions (rows, actions), those of showing the class (rows, arms)."""
        return np.asarray(chances @ (np.eye(len(self.shown_by))[self.of_action] * ~self.hiding[:, None]))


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
        if _is_absent(self.action, present):
            return None
        return replace(self, propensity=None) if _is_absent(self.propensity, present) else self

    def measured(self, rule: Rule, rows: Any) -> Logged:
        logged = self.answered(rule.model, rule.loss, rows, Answers.of(rule, rows), held_out=False)
        return replace(logged, limits=tuple(rule.limits))

    def answered(
        self, model: PosteriorModel, loss: Loss, rows: Any, answers: Answers, *, held_out: bool
    ) -> Logged:
        """The answers are the model's; or if `held_out`, those of models like it, fitted to other rows."""
        table = model.schema.respelled(as_rows(rows))
        if _is_absent(self.action, table.names):
            raise InputError(
                f"The rows have no column {self.action!r} of what was done to each. Name that column as "
                f"`action` (--action).{hint(self.action, table.names)}"
            )
        chunk = with_groups(Chunk.read(table, self.target, self.weights), table, self.groups)
        logged, read = coded(column_for(table, self.action, "action")), model.read(rows, loss.columns)
        ledger = ledger_of(chunk, table if table.named else read, loss, _usable(logged, answers))
        answers, done = answers.take(ledger.kept), _done(logged[ledger.kept], loss)

        drivers = read if self.features is None else as_rows(table, one_or_many(self.features))
        past, stated = _past(drivers, done.argmax(axis=1), ledger, chunk.keys), None
        if self.propensity is not None:
            stated = stated_propensities(table, self.propensity, logged, 0)[ledger.kept]
        practice, floors = _practice(past, done, answers.policy, stated)

        arms, own = _Arms.of(model, loss.actions, done, ledger.truth >= 0), slice(len(loss.actions))
        entered, chances = arms.shown(done) > 0, arms.shown(practice)
        chances[chances < floors[arms.shown_by]] = 0
        one_sided = _one_sided(entered, ledger.truth)
        chances[:, one_sided] = 0
        if held_out:
            posterior = answers.posterior[:, np.minimum(arms.shown_by, len(loss.actions) - 1)]
        else:
            posterior = self._posteriors(past, ledger, entered)

        cells = cell_costs(ledger.loss, len(ledger), ledger.columns)
        hidden = [action for action, hides in zip(loss.actions, arms.hiding[own], strict=True) if hides]
        missing = f"The outcome is not seen after {listing(hidden)}." if hidden else ""
        if one_sided.any():
            missing = _ONE_SIDED
        elif blank := np.count_nonzero(entered.any(axis=1) & (ledger.truth < 0)):
            warn(f"{blank:,} rows have no outcome yet. They are taken to be like others of their action.")
        is_priced = done.shape[1] == len(loss.actions)
        is_followed = (done[:, own] == answers.policy).all()
        return Logged(
            DoublyRobust(ledger, cells, arms.of_action[own], entered, chances, posterior),
            policy=answers.policy,
            risks=answers.risks,
            expected=(answers.posterior * np.where(answers.posterior > 0, cells, 0)).sum(axis=2),
            fold=answers.fold,
            done=done if is_priced else None,
            practice=practice if is_priced else None,
            missing=missing,
            caveat=UNRECORDED if stated is None and not is_followed else "",
        )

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


def log_for(
    rule: Rule | None, present: Sequence[Name], target: Any, action: Any, propensity: Any, **rest: Any
) -> Log | None:
    """The log that the arguments describe, if any, in a table with these columns.

    A model of what actions do knows their column, and a service's log has its own.
    """
    if action is None and rule is not None and (action := rule.model.action_column) is not None:
        marks = log_marks(present)
        if LAST_LOGGED in marks or _is_absent(action, present):
            action = marks.get("action", action)
    if action is not None:
        return Log(target, action, logged_propensity(present, action, propensity), **rest)
    if propensity is not None or rest.get("features") is not None:
        raise InputError("Name the column of what was done to each row too: `action` (--action).")
    return None


def warn_of_past_actions(features: Rows, loss: Loss) -> None:
    """A feature that holds the loss's own actions may be what was done to each row."""
    if set(loss.classes) <= set(loss.actions):
        return
    for name in (name for name in features.names if features.kind(name) == "text"):
        taken, others = features.labels(name).recode(loss.actions)
        if not others and len(np.unique(taken[taken >= 0])) > 1:
            warn(
                f"Column {name!r} holds the loss's actions. If they change the outcome, name it as `action`."
            )


def _one_sided(entered: Flags, truth: Ints) -> Flags:
    """The arms with many blanks and just one class, whose blanks cannot be taken to be like the rest."""
    known = (truth[rows & (truth >= 0)] for rows in entered.T)
    is_single = [len(classes) >= _FEWEST and not np.ptp(classes) for classes in known]
    return np.asarray(is_single & ((truth < 0) @ (1.0 * entered) > _HIDING * entered.sum(axis=0)))


def _is_absent(column: Any, present: Sequence[Name]) -> bool:
    return isinstance(column, str) and not match_names([column], present)


def _usable(logged: Coded, answers: Answers) -> Flags:
    usable = (logged.codes >= 0) & ~np.isnan(answers.policy[:, 0])
    if not usable.any():
        raise InputError("No row has both an action and an answer from the model. Check `action`.")
    if left := np.count_nonzero(~usable & (answers.fold >= 0)):
        warn(f"Left out {left:,} row{'s' * int(left != 1)} with no action, or with no answer from the model.")
    return np.asarray(usable)


def _done(logged: Coded, loss: Loss) -> Floats:
    """(rows, actions), with 1 for the action that was taken. All that the loss lacks count as one more."""
    taken, others = logged.recode(loss.actions)
    untaken = [action for at, action in enumerate(loss.actions) if at not in taken]
    if others and untaken:
        nearest = next(filter(None, (hint(other, untaken) for other in others)), "")
        raise InputError(
            f"The rows got the action {listing(others)}, which the loss lacks, and none got "
            f"{listing(untaken)}.{nearest} Give the actions the same names in both."
        )
    if others:
        warn(
            f"Some rows got the action {listing(others)}, which the loss lacks. Their outcomes are not used."
        )
    return np.eye(len(loss.actions) + bool(others))[np.where(taken < 0, len(loss.actions), taken)]


def _past(drivers: Rows, taken: Ints, ledger: Ledger, keys: Floats | None) -> Chunk:
    """The ledger's rows, labelled with their actions. Groups and copies of a row will share a fold."""
    past = Chunk.read(drivers.take(ledger.kept), taken, ledger.counts, learner_for(features=drivers.names))
    if keys is not None:
        return replace(past, keys=keys[ledger.kept])
    copies = originals(map(past.rows.column, past.rows.names), taken)
    return past if copies is None else replace(past, keys=fold_keys(copies))


def _practice(past: Chunk, done: Floats, policy: Floats, stated: Floats | None) -> tuple[Floats, Floats]:
    """The chances (rows, actions) of the past actions, and for each the least that can be gone by."""
    own, floors = np.zeros_like(done), np.full(done.shape[1], 1 / len(done))
    own[:, : policy.shape[1]] = policy
    if np.allclose((own * done).sum(axis=1), 1 if stated is None else stated, rtol=0.01):
        if stated is not None:
            check_propensities(done, own, past)
        return own, floors  # The log is this rule's own.

    shares, tried = np.tile(done.mean(axis=0), (len(done), 1)), np.flatnonzero(done.any(axis=0))
    if stated is None:
        must_estimate = len(tried) > 1
    else:
        must_estimate = len(tried) > 2 and any(np.ptp(stated[done[:, at] > 0]) for at in tried)
    if must_estimate:
        shares[:, tried] = cross_fitted_propensities(past, done[:, tried].argmax(axis=1))[1]
    if stated is None:
        return shares, np.maximum(np.minimum(_RARE, done.mean(axis=0) / 5), 2 * floors)

    # A log has the chance of its own action alone. The others share the rest as they are estimated to.
    others = shares * (1 - done)
    others /= np.maximum(others.sum(axis=1, keepdims=True), 1e-300)
    practice = done * stated[:, None] + others * (1 - stated[:, None])
    check_propensities(done, practice, past)
    return practice, floors
