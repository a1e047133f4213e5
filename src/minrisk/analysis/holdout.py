"""Fitting on some rows and trying on others: by folds, or on a test table."""

import numbers
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from minrisk.analysis.labelled import Labelled, counted
from minrisk.analysis.scorecard import or_priors
from minrisk.arrays import Flags, Floats, Ints, Seed
from minrisk.columns import Coded, coded
from minrisk.decision.loss import Loss
from minrisk.errors import InputError, hint, listing, warn, withheld
from minrisk.labels import Label, Name
from minrisk.learning.cases import positions, sorted_labels, used
from minrisk.learning.chunks import Chunk, is_stream
from minrisk.learning.fitting import fit_source
from minrisk.learning.options import Options
from minrisk.learning.roles import column_uses
from minrisk.learning.sources import Local
from minrisk.learning.statistics import summarise
from minrisk.models.model import Model
from minrisk.probabilities import Priors, class_priors
from minrisk.rows import Rows, as_rows, in_places_of, is_keyed


@dataclass(frozen=True, eq=False)
class Holdout:
    """Training rows, the rows to try, and which of the latter each fit is tried on."""

    options: Options
    training: Chunk
    rows: Rows
    labelled: Labelled
    fold: Ints | None  # Of each row, where the same rows serve for both.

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
    ) -> "Holdout":
        """From the arguments of `evaluate`, of which `stated` are those for `fit`."""
        if is_stream(rows):
            raise InputError("Rows can be held out of one table only. Join the chunks, or take a sample.")
        options, table = _options(stated, seed), as_rows(rows)
        training = tried = Chunk.read(table, target, stated.get("weights"), options)
        classes = sorted_labels(used(coded(training.labels)[counted(training)]).values)
        if test is not None:
            table, tried = _test_rows(test, target, stated.get("weights"), training.layout.columns)
        labelled = Labelled.of(tried, table if table.named else tried.rows, classes, loss, options.priors)
        blanks = {name: np.full(len(tried.rows), np.nan) for name in training.layout.unread}
        training = _part(training, counted(training))
        labels = coded(training.labels)
        training = replace(training, labels=Coded(classes, labels.recode(classes)[0], labels.kind))
        fold = None
        if test is None:
            fold = _stratified(labelled.truth, folds, options.seed)
            training = _with_columns_settled(training, options)
        return cls(options, training, tried.rows.with_columns(blanks).take(labelled.kept), labelled, fold)

    def splits(self) -> Iterator[tuple[Chunk, Ints]]:
        """The rows of each fit, and the positions of those that it is tried on."""
        if self.fold is None:
            yield self.training, np.arange(len(self.rows))
            return
        for number in np.unique(self.fold):
            left = np.unique(self.labelled.truth[self.fold != number])
            if len(left) < 2 <= len(classes := self.labelled.loss.classes):
                raise InputError(
                    f"Holding out a fold leaves only class {classes[left[0]]!r} to fit, as the others have "
                    "one row each. Add rows of those, or measure on a `test` table."
                )
            yield _part(self.training, self.fold != number), np.flatnonzero(self.fold == number)

    def fitted(self, training: Chunk, **changes: Any) -> Model:
        """A model of some training rows, which may lack a class that has a single row."""
        seen = sorted_labels(used(coded(training.labels)).values)
        priors = priors_among(seen, self.labelled.priors, self.labelled.loss.classes)
        options = replace(self.options, priors=priors, **changes)
        return fit_source(Local([training.pieces()]), options, novelty=False)

    def log_posterior(self, model: Model, rows: Rows) -> Floats:
        """A fold's answer for its rows, over all the classes."""
        return widened(or_priors(model.log_posterior(rows), model.priors), model, self.labelled.loss.classes)


def widened(by_class: Floats, model: Model, classes: tuple[Label, ...], blank: float = -np.inf) -> Floats:
    """A model's answer (rows, its classes) with columns for all the classes, of which it may lack some."""
    if model.classes == classes:
        return by_class
    wide = np.full((len(by_class), len(classes)), blank)
    wide[:, positions(model.classes, classes)] = by_class
    return wide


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


def _options(stated: Mapping[str, Any], seed: Seed) -> Options:
    keywords = [*(field.name for field in fields(Options)), "weights"]
    for name in stated:
        if name not in keywords:
            raise InputError(f"{name!r} is not an option of fit: {listing(keywords)}.{hint(name, keywords)}")
    return Options.checked(**{name: value for name, value in stated.items() if name != "weights"}, seed=seed)


def _test_rows(test: Any, target: Any, weights: Any, columns: Sequence[Name]) -> tuple[Rows, Chunk]:
    if isinstance(test, tuple) and len(test) == 2:
        test, target = test
    elif not isinstance(target, str | int):
        raise InputError("The target is given as values, so `test` needs its own. Pass test=(rows, classes).")
    table = as_rows(test)
    chunk = Chunk.read(table, target, weights if isinstance(weights, str | int) else None, Options())
    return table, replace(chunk, rows=features_of(chunk, test, columns))


def features_of(chunk: Chunk, given: Any, features: Sequence[Name]) -> Rows:
    """What is left of a table beside its target and weights. An array's columns stand for the features."""
    return chunk.rows if chunk.layout.named or is_keyed(given) else in_places_of(chunk.rows, features)


def _with_columns_settled(training: Chunk, options: Options) -> Chunk:
    """The rows with just the columns that a fit to all of them would keep, which no fold may then drop.

    Row numbers with gaps in them can pass for a measurement, and in a sorted table they give the class away.
    """
    if not training.layout.named:
        return training
    statistics = Local([training.pieces()]).reduce(lambda piece: summarise(piece, options)[0])
    kept = tuple(use.name for use in column_uses(statistics) if use.role != "left out")
    layout = replace(training.layout, columns=kept, asked=frozenset(kept))
    return replace(training, rows=training.rows.select(kept), layout=layout)


def _part(chunk: Chunk, rows: Flags) -> Chunk:
    weights = None if chunk.weights is None else chunk.weights[rows]
    return replace(chunk, rows=chunk.rows.take(rows), labels=chunk.labels[rows], weights=weights)


def _stratified(truth: Ints, folds: int, seed: int) -> Ints:
    """Each row's fold, dealt out class by class so that every fold has its share of each."""
    if not isinstance(folds, numbers.Integral) or folds < 2:
        raise InputError(f"`folds` is {folds!r}. Give a whole number from 2 up.")
    if folds > len(truth):
        raise InputError(f"{len(truth):,} rows cannot fill {folds:,} folds. Ask for fewer folds.")
    shuffled = np.random.default_rng(seed).permutation(len(truth))
    return np.argsort(shuffled[np.argsort(truth[shuffled], kind="stable")]) % folds
