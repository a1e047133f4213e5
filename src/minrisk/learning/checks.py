"""What a fit refuses once it has seen all the rows, and what it warns of."""

import numpy as np

from minrisk.arrays import Ints
from minrisk.errors import InputError, listing, warn
from minrisk.labels import Label, fold
from minrisk.learning.cases import sorted_labels
from minrisk.learning.choosing import Choice
from minrisk.learning.covariance import Covariances
from minrisk.learning.em import Estimate
from minrisk.learning.options import Options
from minrisk.learning.statistics import Statistics

_MANY_CLASSES = 20


def check_classes(statistics: Statistics) -> None:
    classes = statistics.classes
    if not classes:
        raise InputError(
            "There are no rows with a label and a weight above zero, so there is nothing to fit."
        )
    if len(classes) == 1:
        raise InputError(
            f"The rows have only one class, {classes[0]!r}, so there is nothing to tell apart. "
            "Give rows of two or more classes, or check that the target is the right column."
        )
    if len(classes) > _MANY_CLASSES:
        _check_many_classes(classes, statistics.rows)
    if count := statistics.unlabelled:
        warn(f"Dropped {count:,} {'row that has' if count == 1 else 'rows that have'} no label.")
    spellings: dict[str, list[Label]] = {}
    for label in classes:
        spellings.setdefault(fold(label), []).append(label)
    if alike := [label for labels in spellings.values() if len(labels) > 1 for label in labels]:
        warn(f"The classes {listing(sorted_labels(alike))} differ only in case or spacing, but stay apart.")


def _check_many_classes(classes: tuple[Label, ...], rows: int) -> None:
    """A target of fractions, or one that hardly repeats, is probably a measurement or the wrong column."""
    fractions = any(isinstance(label, float) and not label.is_integer() for label in classes)
    scarce = len(classes) > rows / 2
    found = (
        f"The target has {len(classes):,} different values in {rows:,} rows, such as {listing(classes[:3])}"
    )
    if fractions and scarce:
        raise InputError(f"{found}, so it looks like a continuous measurement. Cut it into a few bands.")
    if fractions or scarce:
        warn(f"{found}. Each is taken for a class. If it is a measurement, cut it into a few bands.")


def check_weights(statistics: Statistics, options: Options) -> None:
    """Weights that were scaled to sum to 1 leave a few options working on what looks like a single row."""
    total = statistics.weights.sum()
    counting = {"smoothing": bool(statistics.tallies and options.smoothing >= total / 100)}
    counting |= {"unbiased": options.unbiased, "calibrate": options.calibrate}
    if total < min(statistics.rows / 10, 100) and (affected := [name for name in counting if counting[name]]):
        warn(
            f"The weights of {statistics.rows:,} rows sum to {total:.3g}, and count as that many rows for "
            f"{listing(affected)}. If they are only relative, scale them to average 1."
        )


def announce_repairs(estimate: Estimate, owner: Ints, covariances: Covariances, choice: Choice) -> None:
    """Say what the fit had to make up."""
    block = estimate.block
    classes, names = np.array(block.classes, dtype=object), np.array(block.names, dtype=object)
    if covariances.borrowed.any():
        warn(
            f"Class {listing(classes[np.unique(owner[covariances.borrowed])])} has no spread in "
            "some directions, and borrows a share of the pooled spread there. `shrinkage` would help."
        )
    if covariances.floored.any():
        warn(
            f"Within the classes there is no spread in column {listing(names[covariances.floored])}, alone "
            "or in some combination. Every class was given the same small variance there."
        )
    if (unseen := block.sums.observed.count == 0).any():
        warn(
            f"Class {listing(classes[unseen.any(axis=1)])} has no value in column "
            f"{listing(names[unseen.any(axis=0)])}, and takes that of all rows there."
        )
    if choice.components == 1 and estimate.change > 1e-3:
        warn("So many values are missing that EM had not settled when it stopped. `shrinkage` would help.")
    if choice.brier is None and (short := np.bincount(owner) < choice.components).any():
        warn(f"Class {listing(classes[short])} has too few distinct rows for {choice.components} components.")
