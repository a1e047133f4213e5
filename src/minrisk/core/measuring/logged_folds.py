"""`evaluate` on a log: each fold is decided by a rule that was learned from the others."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags, Ints
from minrisk.core.base.display import progress
from minrisk.core.base.errors import InputError, withheld
from minrisk.core.decision.loss import Loss, aligned
from minrisk.core.learning.chunks import Chunk, column_for, is_name
from minrisk.core.learning.copies import fold_keys, originals_by_action
from minrisk.core.learning.fitting import fit
from minrisk.core.learning.folds import fold_numbers, splits
from minrisk.core.learning.methods import learner_for
from minrisk.core.measuring.logs import Answers, Log
from minrisk.core.measuring.off_policy import Logged
from minrisk.core.rows.columns import Coded, coded
from minrisk.core.rows.table import Rows
from minrisk.core.rules.rule import Rule

_BY_ROW = ("target", "action", "propensity", "weights", "groups", "time")


def logged_in_folds(
    log: Log,
    table: Rows,
    loss: Loss | None,
    limited: Callable[[Rule, Rows], Rule],
    folds: int,
    test: Any,
    options: Mapping[str, Any],
) -> Logged:
    """`limited` sets any limits of a rule on its training rows. The `options` are those of `fit`."""
    stated = {**options, "target": log.target, "action": log.action, "propensity": log.propensity}
    as_values = [role for role in _BY_ROW if role in stated and np.ndim(stated[role])]
    values = {role: column_for(table, stated[role], role) for role in as_values}
    actions = coded(column_for(table, log.action, "action"))

    def learned(rows: Flags | slice) -> Rule:
        own, training = {role: column[rows] for role, column in values.items()}, table.take(rows)
        model = fit(training, **(stated | own))
        return limited(Rule(model, loss and _without(loss, actions, rows)), training)

    if test is not None:
        if values:
            raise InputError(f"With `test`, give the {next(iter(values))} as the name of a column of both.")
        return log.measured(learned(slice(None)), test)
    learner = learner_for(**options)
    chunk = Chunk.read(table, log.target, log.weights, learner)
    taken, keys = actions.codes + 1, chunk.keys
    if keys is None and (copies := _copies(chunk, taken, log.action)) is not None:
        keys = fold_keys(copies)
        log = replace(log, groups=keys[:, 0])
    # Folds with equal shares of each outcome would all show one effect, and each would vouch for the rest.
    fold, rules = fold_numbers(taken, keys, folds, learner.seed), list[Rule]()
    if not (pairs := [(fitted, held) for fitted, held in splits(fold, keys) if fitted.any()]):
        raise InputError("No rows are left to fit when a fold is held out. Check `groups` and `time`.")
    for fitted, _ in progress(pairs, "Folds"):
        with withheld() if rules else nullcontext():  # Each fold would say the same, in its own numbers.
            rules.append(learned(fitted))
    whole = aligned(loss, rules[-1].model.classes)
    logged = _held_out(log, table, whole, rules, [held for _, held in pairs], fold)
    return replace(logged, limits=tuple(rules[-1].limits))


def _without(loss: Loss, actions: Coded, fitted: Flags | slice) -> Loss:
    """The loss, with those actions forbidden that only the held-out rows got: a rare one, or a new one."""
    taken = actions.recode(loss.actions)[0]
    lacking = [loss.actions[at] for at in np.setdiff1d(taken[taken >= 0], taken[fitted])]
    forbidden = {action: dict.fromkeys(loss.classes, np.inf) for action in lacking}
    return Loss(loss.with_series() | forbidden, parameters=loss.parameters) if lacking else loss


def _copies(chunk: Chunk, taken: Ints, action: Any) -> Ints | None:
    """Each row's original, if rows are repeated whole, with their action and their outcome."""
    features = (name for name in chunk.rows.names if not (is_name(action) and name == action))
    return originals_by_action(map(chunk.rows.column, features), taken, chunk.labels)


def _held_out(
    log: Log, table: Rows, loss: Loss, rules: Sequence[Rule], folds: Sequence[Flags], fold: Ints
) -> Logged:
    """Each rule on its own fold, beside the rule of the fold before."""
    shape = len(table), len(loss.actions), len(loss.classes)
    found = Answers(np.full(shape[:2], np.nan), np.zeros(shape[:2]), np.zeros(shape), fold)
    changes = np.zeros(shape[:2])
    for at, held in enumerate(folds):
        with withheld():
            pair = (rule.with_loss(rule.loss.take(held)) for rule in (rules[at], rules[at - 1]))
            own, other = (Answers.of(rule, table.take(held)) for rule in pair)
        found.policy[held], found.risks[held], found.posterior[held], _ = own
        changes[held] = np.nan_to_num(own.policy - other.policy)
    logged = log.answered(rules[-1].model, loss, table, found, held_out=True)
    # Two folds share most of their rows. For rules that cut at a threshold, this scales to unshared ones.
    scale = (max(len(folds) - 1, 1) / 8) ** 0.25
    return replace(logged, wobble=scale * changes[logged.estimator.ledger.kept])
