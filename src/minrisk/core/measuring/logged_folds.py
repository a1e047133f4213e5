"""`evaluate` on a log: each fold is decided by a rule that was learned from the others."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags
from minrisk.core.base.display import progress
from minrisk.core.base.errors import InputError, withheld
from minrisk.core.learning.chunks import Chunk, column_for, is_name
from minrisk.core.learning.copies import fold_keys, originals
from minrisk.core.learning.fitting import fit
from minrisk.core.learning.folds import fold_numbers, splits
from minrisk.core.learning.methods import learner_for
from minrisk.core.measuring.logs import Answers, Log
from minrisk.core.measuring.off_policy import Logged
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.columns import coded
from minrisk.core.rows.table import Rows
from minrisk.core.rules.rule import Rule

_BY_ROW = ("target", "action", "propensity", "weights", "groups", "time")


def logged_in_folds(
    log: Log,
    table: Rows,
    rule_of: Callable[[PosteriorModel, Rows], Rule],
    folds: int,
    test: Any,
    options: Mapping[str, Any],
) -> Logged:
    """`rule_of` makes a rule of a model and its training rows. The `options` are those of `fit`."""
    stated = {**options, "target": log.target, "action": log.action, "propensity": log.propensity}
    values = {role: column_for(table, stated[role], role) for role in _BY_ROW if np.ndim(stated.get(role))}

    def learned(rows: Flags | slice) -> Rule:
        own, training = {role: column[rows] for role, column in values.items()}, table.take(rows)
        return rule_of(fit(training, **(stated | own)), training)

    if test is not None:
        if values:
            raise InputError(f"With `test`, give the {next(iter(values))} as the name of a column of both.")
        return log.measured(learned(slice(None)), test)
    learner = learner_for(**options)
    chunk = Chunk.read(table, log.target, log.weights, learner)
    # Folds with equal shares of each outcome would all show one effect, and each would vouch for the rest.
    taken, keys = coded(column_for(table, log.action, "action")).codes + 1, chunk.keys
    kinds = taken + (taken.max() + 1) * (coded(chunk.labels).codes + 1)
    columns = (
        chunk.rows.column(n) for n in chunk.rows.names if not (is_name(log.action) and n == log.action)
    )
    if keys is None and (copies := originals(columns, kinds)) is not None:
        keys = fold_keys(copies)
        log = replace(log, groups=keys[:, 0])
    fold, rule, found = fold_numbers(taken, keys, folds, learner.seed), None, None
    if not len(pairs := [pair for pair in splits(fold, keys) if pair[0].any()]):
        raise InputError("No rows are left to fit when a fold is held out. Check `groups` and `time`.")
    for fitted, held in progress(pairs, "Folds"):
        with withheld() if rule else nullcontext():  # Each fold would say the same, in its own numbers.
            rule = learned(fitted)
            own = Answers.of(rule.with_loss(rule.loss.take(held)), table.take(held), fold[held][0])
        if found is None:
            found = Answers(*(np.full((len(table), *each.shape[1:]), np.nan) for each in own[:-1]), fold)
        for whole, part in zip(found, own, strict=True):
            whole[held] = part
    assert rule is not None
    return log.measured(rule, table, found)
