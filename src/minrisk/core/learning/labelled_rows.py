"""Rows with their classes: the one form in which fitting, calibrating and measuring take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.errors import InputError, listing, warn
from minrisk.core.base.labels import Label
from minrisk.core.rows.columns import Coded, Column, coded, concatenated


class _Table(Protocol):
    def take(self, index: Any) -> Self: ...


_Rows = TypeVar("_Rows", bound=_Table)
_Labels = TypeVar("_Labels", bound=Column)


@dataclass(frozen=True, eq=False)
class LabelledRows(Generic[_Rows, _Labels]):
    """The features are `Rows` as they came, or `Packed` for arithmetic."""

    rows: _Rows
    labels: _Labels
    weights: Floats | None = None
    keys: Floats | None = None
    """(rows, 2): numbers for each row's group and time, which folds obey. NaN for one that was not given."""

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Any) -> Self:
        """The rows that a slice, a mask or an array of positions picks."""
        weights, keys = (None if each is None else each[index] for each in (self.weights, self.keys))
        labels: Any = self.labels[index]
        return replace(self, rows=self.rows.take(index), labels=labels, weights=weights, keys=keys)

    @property
    def mass(self) -> Floats:
        """The weights, which are all 1 if none were given."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def counted(self) -> Flags:
        """Which rows have a label and a weight above zero."""
        labelled = coded(self.labels).codes >= 0
        return np.asarray(labelled if self.weights is None else labelled & (self.weights > 0))

    def true_classes(self, classes: Sequence[Label]) -> tuple[Flags, Ints, Floats]:
        """Which rows count, and of those the index of each one's class, and its weight."""
        labels, kept = coded(self.labels), self.counted()
        truth, unknown = labels[kept].recode(classes)
        if unknown:
            raise InputError(
                f"The target holds {listing(unknown)}, but the model's classes are {listing(classes)}. "
                "Correct those labels, or leave the cell blank where the class is not known."
            )
        if not len(truth):
            raise InputError("No row has a label and a weight above zero, so there is nothing to measure.")
        if unlabelled := int((labels.codes < 0).sum()):
            warn(f"Left out {unlabelled:,} row{'s' * (unlabelled != 1)} with no label.")
        return kept, truth, self.mass[kept]


def end_to_end(rows: _Rows, parts: Sequence[LabelledRows[Any, Any]]) -> LabelledRows[_Rows, Coded]:
    """One part after another, whose features have been joined as `rows`."""
    weighted, keys = any(part.weights is not None for part in parts), [part.keys for part in parts]
    return LabelledRows(
        rows,
        coded(concatenated([part.labels for part in parts])),
        np.concatenate([part.mass for part in parts]) if weighted else None,
        None if any(each is None for each in keys) else np.concatenate(keys),  # type: ignore[arg-type]
    )


def keys_of_groups(groups: Floats | Ints) -> Floats:
    """The keys (rows, 2) that folds obey, for rows in these groups and with no times."""
    return np.column_stack([groups, np.full(len(groups), np.nan)])
