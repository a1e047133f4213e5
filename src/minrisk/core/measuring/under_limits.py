"""Rules under limits, measured: where rows stand against the limits, and setting those inside each fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.errors import InputError, withheld
from minrisk.core.base.labels import FrozenMap
from minrisk.core.decision.limit import Limit, columns_of
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.chunks import Chunk
from minrisk.core.learning.folds import inner_splits
from minrisk.core.measuring.holdout import Holdout
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.rows.columns import coded
from minrisk.core.rows.table import Rows, as_rows
from minrisk.core.rules.rule import Rule
from minrisk.core.rules.tally import Standing, Tally, check_columns

_PARTS = 3  # Of a fold's training rows, one of which is held back to set the limits on.


def standings(
    limits: Sequence[Limit], labelled: Ledger, table: Rows, chosen: Ints, confidence: float | None
) -> Mapping[Limit, Standing]:
    """Of the actions `chosen` for the labelled rows of a table."""
    rows, found = limit_columns(limits, table).take(labelled.kept), {}
    for limit in limits:
        classes = labelled.certain(labelled.truth)
        tally = Tally.of(limit, labelled.loss, rows, classes, labelled.weights, labelled.groups)
        found[limit] = tally.standing(1.0 * (chosen == tally.action), guaranteed=confidence is not None)
    return FrozenMap(found)


def limit_columns(limits: Sequence[Limit], table: Rows) -> Rows:
    check_columns(limits, table)
    return as_rows(table, names) if (names := columns_of(limits)) else table.alike({})


@dataclass(frozen=True)
class InFolds:
    """What `evaluate` does with `limits`: each rule's are set on rows that its model has not seen."""

    limits: Sequence[Limit]
    confidence: float | None
    loss: Loss | None
    holdout: Holdout
    table: Rows  # All that was given to fit to.

    def answers(self) -> tuple[Floats, Ints]:
        """The log posterior and the action of every row that is tried."""
        holdout, labelled = self.holdout, self.holdout.labelled
        if labelled.loss.has_arrays:
            raise InputError("With `limits`, a loss's cells cannot be arrays. Name a column in their place.")
        check_columns(self.limits, self.table)
        log_posterior, chosen = (
            np.empty((len(labelled), len(labelled.loss.classes))),
            np.empty(len(labelled), int),
        )
        for fitted, tried in holdout.split_positions():
            rule = self._rule(holdout.training.take(fitted), holdout.sources[fitted])
            rows = self._beside(holdout.rows.take(tried), rule, holdout.table, labelled.positions[tried])
            log_posterior[tried] = holdout.log_posterior(rule.model, holdout.rows.take(tried))
            chosen[tried] = rule.decide(rows, seed=holdout.learner.seed).action_index
        return log_posterior, chosen

    def _rule(self, training: Chunk, sources: Ints) -> Rule:
        labels, priors = coded(training.labels), self.holdout.labelled.priors
        if not (pairs := inner_splits(labels.codes, training.keys, self.holdout.learner.seed, _PARTS)):
            raise InputError("There are too few rows in a fold to set the limits on some of them. Add rows.")
        fitted, held = pairs[0]
        rule = Rule(self.holdout.fitted(training.take(fitted)), self.loss, priors=priors)
        rows = self._beside(training.rows.take(held), rule, self.table, sources[held])
        with withheld():  # Each fold would say it in its own numbers, and of a rule that nobody gets.
            try:
                return rule.within(self.limits, rows, labels[held], confidence=self.confidence)
            except InputError as error:
                raise InputError(
                    f"In each fold, {len(rows):,} rows are held back for the limits. {error}"
                ) from None

    def _beside(self, features: Rows, rule: Rule, table: Rows, places: Ints) -> Any:
        """The features with the other columns that the rule reads."""
        if not (names := [*rule.loss.columns, *columns_of(self.limits)]):
            return features
        others = as_rows(table, list(dict.fromkeys(names))).take(places)
        return features.with_columns({name: others.column(name) for name in others.names})
