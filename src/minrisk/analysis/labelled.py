"""Rows whose classes are known, and honest averages over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minrisk.arrays import Flags, Floats, Ints
from minrisk.columns import coded
from minrisk.decision.loss import Loss, aligned
from minrisk.decision.risks import risks_and_gains
from minrisk.errors import InputError, listing, warn
from minrisk.labels import Label
from minrisk.learning.chunks import Chunk
from minrisk.probabilities import Priors, class_priors
from minrisk.rows import Rows, as_rows

_Z = 1.959964  # For 95% intervals.


class Comparison(NamedTuple):
    """Another way to decide the same rows: its cost, that less ours, and the difference's 95% interval."""

    cost: float
    difference: float
    interval: tuple[float, float]


class Bill(NamedTuple):
    """What each row cost, and the least and the most that any could have cost, short of infinity."""

    costs: Floats
    least: float
    most: float


@dataclass(frozen=True, eq=False)
class Labelled:
    """The rows that have a label and a weight, with what it takes to charge for an action on each."""

    kept: Flags  # Which of the rows given these are.
    truth: Ints  # Indices into the loss's classes.
    counts: Floats  # The weights as given.
    loss: Loss
    columns: Rows | None  # Those that the loss's formulas use.
    priors: Floats | None  # Where they were stated, the classes are weighted to match.

    @classmethod
    def of(
        cls, chunk: Chunk, table: Rows, classes: Sequence[Label], loss: Loss | None, priors: Priors | None
    ) -> "Labelled":
        """From a chunk's labels and weights, and the whole table that it was read from."""
        labels, kept = coded(chunk.labels), counted(chunk)
        truth, unknown = labels[kept].recode(classes)
        if unknown:
            raise InputError(
                f"The target holds {listing(unknown)}, but the model's classes are {listing(classes)}. "
                "Correct those labels, or leave their rows out."
            )
        if not len(truth):
            raise InputError("No row has a label and a weight above zero, so there is nothing to measure.")
        if unlabelled := int((labels.codes < 0).sum()):
            warn(f"Left out {unlabelled:,} row{'s' * (unlabelled != 1)} with no label.")
        stated = None if priors is None else class_priors(priors, classes)
        absent = [c for i, c in enumerate(classes) if stated is not None and stated[i] and i not in truth]
        if absent:
            raise InputError(f"No row is of class {listing(absent)}, to be weighted to its prior. Add some.")
        costs = aligned(loss, tuple(classes))
        _check_lengths(costs, len(kept))
        columns = as_rows(table.take(kept), costs.columns) if costs.columns else None
        counts = np.ones(len(truth)) if chunk.weights is None else chunk.weights[kept]
        return cls(kept, truth, counts, costs._take(kept), columns, stated)

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def weights(self) -> Floats:
        """Each row's share in an average."""
        if self.priors is None:
            return np.asarray(self.counts / self.counts.sum())
        within_class = self.counts / np.bincount(self.truth, self.counts)[self.truth]
        return np.asarray(self.priors[self.truth] * within_class)

    def constant_costs(self) -> Floats:
        """For each action, the mean cost of taking it in every row."""
        costs = risks_and_gains(self.certain(self.truth), self.loss, self.columns)[0]
        return np.array([self.mean(column) for column in costs.T])

    def certain(self, classes: Ints) -> Floats:
        """The posterior that is sure of these classes."""
        return np.eye(len(self.loss.classes))[classes]

    def bill(self, chosen: Ints, spent: Floats | float = 0.0) -> Bill:
        """What these actions really cost, with whatever each row spent on the way."""
        rows = np.arange(len(self))
        if self.loss._numbers is not None:
            losses = self.loss._numbers[chosen].T
        else:
            sure = (self.certain(np.full(len(self), label)) for label in range(len(self.loss.classes)))
            losses = np.array([risks_and_gains(p, self.loss, self.columns)[0][rows, chosen] for p in sure])
        cells = losses + spent  # (classes, rows)
        most = cells.max(where=cells < np.inf, initial=-np.inf)
        return Bill(cells[self.truth, rows], float(cells.min()), float(most))

    def mean(self, values: Floats) -> float:
        counts = self.weights > 0  # 0·∞ = 0.
        return float(self.weights[counts] @ values[counts])

    def interval(self, bill: Bill) -> tuple[float, float]:
        """The 95% interval of the mean.

        A normal interval knows nothing of a costly error that has not happened yet. So each end is computed
        as if there were one more row, at the least or the most that a row could have cost.
        """
        if not math.isfinite(mean := self.mean(bill.costs)):
            return mean, mean
        costs = np.where(self.weights > 0, bill.costs, 0)
        centres = np.full(len(self.loss.classes), mean)
        if self.priors is not None:  # The classes' shares are then no matter of chance.
            sums = np.bincount(self.truth, self.weights * costs, len(centres))
            np.divide(sums, self.priors, out=centres, where=self.priors > 0)
        variance = self.weights**2 @ (costs - centres[self.truth]) ** 2
        one_more = 1 / (1 + 1 / float(self.weights @ self.weights))
        down, up = (mean - bill.least) * one_more, (bill.most - mean) * one_more
        low = mean - down - _Z * math.sqrt(variance + down**2)
        high = mean + up + _Z * math.sqrt(variance + up**2)
        return max(low, bill.least), min(high, bill.most)

    def compared(self, theirs: Bill, ours: Bill) -> Comparison:
        """Two ways to decide, paired row by row."""
        unequal = theirs.costs != ours.costs
        extra = np.subtract(theirs.costs, ours.costs, out=np.zeros(len(self)), where=unequal)
        differences = Bill(extra, theirs.least - ours.most, theirs.most - ours.least)
        with np.errstate(invalid="ignore"):
            return Comparison(self.mean(theirs.costs), self.mean(extra), self.interval(differences))


def counted(chunk: Chunk) -> Flags:
    """Which rows have a label and a weight above zero."""
    labelled = coded(chunk.labels).codes >= 0
    return np.asarray(labelled if chunk.weights is None else labelled & (chunk.weights > 0))


def _check_lengths(loss: Loss, rows: int) -> None:
    for action, row in enumerate(loss._cells):
        for label, cell in enumerate(row):
            if isinstance(cell, np.ndarray):
                loss._values(action, label, rows, None)
