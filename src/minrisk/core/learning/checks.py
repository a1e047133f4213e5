"""What a fit refuses once it has seen all the rows, and what it warns of."""

from collections import Counter

from minrisk.core.base.errors import InputError, listing, warn
from minrisk.core.base.labels import Label, fold
from minrisk.core.learning.packed import sorted_labels
from minrisk.core.learning.statistics import Statistics

_MANY_CLASSES = 20
_NOTICEABLE = 0.05  # Rows with no label, for each that has one.
_HIDDEN = (
    " If an action hid their outcomes, as declining a loan does, the rest are not typical: name the column "
    "of actions (--action)."
)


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
        hint = _HIDDEN if count > _NOTICEABLE * statistics.rows else ""
        warn(f"Dropped {count:,} {'row that has' if count == 1 else 'rows that have'} no label.{hint}")
    if alike := spelled_alike(classes):
        warn(f"The classes {listing(alike)} differ only in case or spacing, but stay apart.")


def spelled_alike(labels: tuple[Label, ...]) -> tuple[Label, ...]:
    counts = Counter(map(fold, labels))
    return sorted_labels(label for label in labels if counts[fold(label)] > 1)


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
