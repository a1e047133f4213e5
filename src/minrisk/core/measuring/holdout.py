"""Fitting on some rows and trying on others: by folds, or on a test table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints, Seed
from minrisk.core.base.errors import InputError, warn, withheld
from minrisk.core.base.labels import Label, Name
from minrisk.core.base.probabilities import Priors, class_priors
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.answers import features_of, widened
from minrisk.core.learning.chunks import Chunk, group_keys, is_stream
from minrisk.core.learning.copies import fold_keys, originals
from minrisk.core.learning.folds import fold_numbers, splits
from minrisk.core.learning.labelled_rows import keys_of_groups
from minrisk.core.learning.leaks import check_leaks
from minrisk.core.learning.learner import ChunkLearner
from minrisk.core.learning.methods import learner_for
from minrisk.core.learning.packed import positions, sorted_labels, used
from minrisk.core.learning.people import person_keys
from minrisk.core.learning.sources import Local
from minrisk.core.learning.statistics import statistics_of
from minrisk.core.measuring.evaluation import or_priors
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.models.checks import HasModel, is_model
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.columns import Coded, coded
from minrisk.core.rows.table import Rows, as_rows


@dataclass(frozen=True, eq=False)
class Holdout:
    """Training rows, the rows to try, and which of the latter each fit is tried on."""

    learner: ChunkLearner
    training: Chunk
    rows: Rows
    labelled: Ledger
    table: Rows  # All the columns and rows of the table that is tried.
    fold: Ints | None  # Of each training row, where the same rows serve for both.
    sources: Ints  # Where each training row stood in the table that was given.
    whole: Chunk  # The rows of `table`, those with no label too.

    @classmethod
    def of(
        cls,
        rows: Any,
        target: Any,
        loss: Loss | None,
        *,
        folds: int,
        seed: Seed,
        test: Any,
        stated: Mapping[str, Any],
        by: Any = None,
    ) -> "Holdout":
        """From the arguments of `evaluate`, of which `stated` are those for `fit`."""
        table, learner = one_table(rows), learner_for(**stated, seed=seed)
        if isinstance(by, str) and table.named and learner.features is None:
            learner = replace(learner, ignore=(*learner.ignore, by))
        training = tried = Chunk.read(table, target, stated.get("weights"), learner)
        classes = sorted_labels(used(coded(training.labels)[training.counted()]).values)
        if test is not None:
            table, tried = _test_rows(
                test, target, stated.get("weights"), learner.groups, training.layout.columns
            )
        labelled = Ledger.of(tried, table if table.named else tried.rows, classes, loss, learner.priors)
        blanks = {name: np.full(len(tried.rows), np.nan) for name in training.layout.unread}
        sources = np.flatnonzero(training.counted())
        training = training.take(training.counted())
        labels = coded(training.labels)
        training = replace(training, labels=Coded(classes, labels.recode(classes)[0], labels.kind))
        training, fold = _with_columns_settled(training, learner, folded=test is None), None
        if test is None:
            keys = training.keys
            columns = map(training.rows.column, training.rows.names)
            if keys is None and (copies := originals(columns, labelled.truth)) is not None:
                keys = fold_keys(copies)
                labelled = replace(labelled, groups=np.unique(keys[:, 0], return_inverse=True)[1])
            fold = _folds(labelled.truth, keys, folds, learner.seed)
            labelled = replace(labelled.take(np.flatnonzero(fold >= 0)), priors=labelled.priors)
        tried = replace(tried, rows=tried.rows.with_columns(blanks))
        return cls(learner, training, tried.rows.take(labelled.kept), labelled, table, fold, sources, tried)

    def splits(self) -> Iterator[tuple[Chunk, Ints]]:
        """The rows of each fit, and the positions of those that it is tried on."""
        return ((self.training.take(fitted), tried) for fitted, tried in self.split_positions())

    def split_positions(self) -> Iterator[tuple[Flags, Ints]]:
        """The same, with flags for the training rows."""
        if self.fold is None:
            yield np.ones(len(self.sources), dtype=bool), np.arange(len(self.rows))
            return
        for fitted, held in splits(self.fold, self.training.keys):
            left = np.unique(coded(self.training.labels).codes[fitted])
            if len(left) < 2 <= len(classes := self.labelled.loss.classes):
                raise InputError(
                    f"Holding out a fold leaves only class {classes[left[0]]!r} to fit, as the others have "
                    "one row or group each. Add rows of those, or measure on a `test` table."
                )
            yield fitted, np.flatnonzero(held[self.fold >= 0])

    def fitted(self, training: Chunk, learner: ChunkLearner | None = None) -> PosteriorModel:
        """A model of some training rows, which may lack a class that has a single row."""
        seen = sorted_labels(used(coded(training.labels)).values)
        priors = priors_among(seen, self.labelled.priors, self.labelled.loss.classes)
        return replace(learner or self.learner, priors=priors).fit(Local([training.pieces()]), novelty=False)

    def log_posterior(self, model: PosteriorModel, rows: Rows) -> Floats:
        """A fold's answer for its rows, over all the classes."""
        return widened(or_priors(model.log_posterior(rows), model), model, self.labelled.loss.classes)


def one_table(rows: Any) -> Rows:
    if is_model(rows) or isinstance(rows, HasModel):
        raise InputError("evaluate fits to rows in folds. To measure a rule or a model, use score.")
    if is_stream(rows):
        raise InputError("Rows can be held out of one table only. Join the chunks, or take a sample.")
    return as_rows(rows)


def priors_among(seen: Sequence[Label], priors: Priors | None, classes: Sequence[Label]) -> Priors | None:
    """Any priors of all the classes, as those of a model that has seen only some."""
    if priors is None:
        return None
    kept = class_priors(priors, classes)[positions(seen, classes)]
    return dict(zip(seen, kept / (kept.sum() or 1), strict=True))


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Every fold makes much the same guesses, which need saying only once."""
    with withheld() as messages:
        yield
    for message in dict.fromkeys(messages):
        warn(message)


def _folds(truth: Ints, keys: Floats | None, folds: int, seed: int) -> Ints:
    """Each row's fold. In time, a block whose past has only one class is fitted to and never tried."""
    fold = fold_numbers(truth, keys, folds, seed)
    if keys is None:
        return fold
    if timed := not np.isnan(keys[0, 1]):
        early = [held for fitted, held in splits(fold, keys) if len(np.unique(truth[fitted])) < 2]
        fold[fold <= max((fold[held][0] for held in early), default=-1)] = -1
    if fold.max() < (0 if timed else 1):
        raise InputError(
            "No period has two classes before it, in other groups. Check `time`, or measure on a `test` "
            "table."
            if timed
            else "All the rows are of one group, so none can be held out. Check `groups`."
        )
    return fold


def with_groups(chunk: Chunk, table: Rows, groups: Any) -> Chunk:
    """The chunk with the groups that are in its table, for rows that are only measured."""
    if groups is None:
        return replace(chunk, keys=person_keys(table, chunk.layout.columns))
    return replace(chunk, keys=keys_of_groups(group_keys(table, groups)))


def _test_rows(
    test: Any, target: Any, weights: Any, groups: Any, columns: Sequence[Name]
) -> tuple[Rows, Chunk]:
    if isinstance(test, tuple) and len(test) == 2:
        test, target = test
    elif not isinstance(target, str | int):
        raise InputError("The target is given as values, so `test` needs its own. Pass test=(rows, classes).")
    table = as_rows(test)
    chunk = Chunk.read(table, target, weights if isinstance(weights, str | int) else None)
    chunk = with_groups(chunk, table, groups if isinstance(groups, str) else None)
    return table, replace(chunk, rows=features_of(chunk, test, columns))


def _with_columns_settled(training: Chunk, learner: ChunkLearner, *, folded: bool) -> Chunk:
    """The rows with just the columns that a fit to all of them would keep, which no fold may then drop.

    Row numbers with gaps in them can pass for a measurement, and in a sorted table they give the class away.
    Leaks are looked for here too, as each fold would tell of them with counts of its own.
    """
    statistics = Local([training.pieces()]).reduce(partial(statistics_of, options=learner))
    settles = folded and training.layout.named
    with nullcontext() if settles else withheld():  # Otherwise the fits make these guesses, and say so.
        uses = learner.uses(statistics)
    check_leaks(statistics, uses)
    layout = replace(training.layout, leaks_checked=True)
    if not settles:
        return replace(training, layout=layout)
    kept = tuple(use.name for use in uses if use.role != "left out")
    layout = replace(layout, columns=kept, asked=frozenset(kept))
    return replace(training, rows=training.rows.select(kept), layout=layout)
