"""What actions cost on rows whose classes are known, and honest averages of that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints, picked
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import Label
from minrisk.core.base.probabilities import Priors, class_priors
from minrisk.core.decision.loss import Loss, aligned
from minrisk.core.learning.chunks import Chunk
from minrisk.core.rows.table import Rows, formula_columns

Z_95 = 1.959964
TOLERATED = 0.1
"""How far off an expected cost may be, as a share of the real one."""


class Comparison(NamedTuple):
    """Another way to decide the same rows: its cost, that less ours, and the difference's 95% interval."""

    cost: float
    difference: float
    interval: tuple[float, float]


class RowCosts(NamedTuple):
    """What each row cost, and the least and the most that any could have cost, short of infinity."""

    costs: Floats
    least: float
    most: float


@dataclass(frozen=True, eq=False)
class Ledger:
    """What it takes to charge for an action on each of the rows that have a label and a weight."""

    kept: Flags  # Which of the rows given these are.
    truth: Ints  # Indices into the loss's classes.
    counts: Floats  # The weights as given.
    loss: Loss
    columns: Rows | None  # Those that the loss's formulas use.
    priors: Floats | None  # Where they were stated, the classes are weighted to match.
    groups: Ints | None = None  # Rows of one group count as one draw.
    merged: Floats | float = 1.0  # So many independent rows, in effect, have been merged into each.

    @classmethod
    def of(
        cls, chunk: Chunk, table: Rows, classes: Sequence[Label], loss: Loss | None, priors: Priors | None
    ) -> "Ledger":
        """From a chunk's labels and weights, and the whole table that it was read from."""
        kept, truth, counts = chunk.true_classes(classes)
        stated = None if priors is None else class_priors(priors, classes)
        absent = [c for i, c in enumerate(classes) if stated is not None and stated[i] and i not in truth]
        if absent:
            raise InputError(f"No row is of class {listing(absent)}, to be weighted to its prior. Add some.")
        costs = aligned(loss, tuple(classes))
        _check_lengths(costs, len(kept))
        costs.check_order(table.index)
        columns = formula_columns(table.take(kept), costs.columns) if costs.columns else None
        groups = None
        if chunk.keys is not None and not np.isnan(chunk.keys[:, 0]).any():
            groups = np.unique(chunk.keys[kept, 0], return_inverse=True)[1]
        return cls(kept, truth, counts, costs.take(kept), columns, stated, groups)

    @classmethod
    def of_classes(cls, truth: Ints, weights: Floats, loss: Loss, columns: Rows | None = None) -> "Ledger":
        """For rows that all count, whose classes are numbered as the loss has them."""
        return cls(np.ones(len(truth), dtype=bool), truth, weights, loss, columns, None)

    def take(self, index: Ints) -> "Ledger":
        """Some of these rows, in ascending order. They keep their weights."""
        if len(index) == len(self):
            return self
        kept, groups = np.zeros_like(self.kept), None if self.groups is None else self.groups[index]
        kept[self.positions[index]] = True
        columns = None if self.columns is None else self.columns.take(index)
        return Ledger(
            kept, self.truth[index], self.weights[index], self.loss.take(index), columns, None, groups
        )

    def with_loss(self, loss: Loss) -> "Ledger":
        vars(other := replace(self, loss=loss))["weights"] = self.weights  # So as not to work them out again.
        return other

    def merged_by(self, keys: Ints) -> tuple["Ledger", Ints]:
        """A row for each key and class, and its key: enough for the mean and margin of what those settle."""
        if self.groups is not None:
            return self, keys
        cells = keys * len(self.loss.classes) + self.truth
        counts, squares = (np.bincount(cells, (self.counts / self.counts.max()) ** power) for power in (1, 2))
        keys, truth = np.divmod(some := np.flatnonzero(squares), len(self.loss.classes))
        totals = counts[some].astype(np.float64)
        merged = totals**2 / squares[some]
        return Ledger(some >= 0, truth, totals, self.loss, None, self.priors, merged=merged), keys

    @cached_property
    def positions(self) -> Ints:
        return np.flatnonzero(self.kept)

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def weights(self) -> Floats:
        """Each row's share in an average."""
        if self.priors is None:
            return np.asarray(self.counts / self.counts.sum())
        within_class = self.counts / np.bincount(self.truth, self.counts)[self.truth]
        return np.asarray(self.priors[self.truth] * within_class)

    @property
    def class_counts(self) -> Floats:
        """The rows of each class, as they are weighted."""
        return np.asarray(len(self) * np.bincount(self.truth, self.weights, len(self.loss.classes)))

    def constant_costs(self, label: int | None = None) -> Floats:
        """For each action, the mean cost of taking it in every row; or if all were of one class."""
        truth = self.truth if label is None else np.full(len(self), label)
        actions = range(len(self.loss.actions))
        return np.array([self.mean(self._cells(np.s_[action, :], truth)) for action in actions])

    def _cells(self, line: tuple[Any, Any], index: Ints) -> Floats:
        """Of one action's or one class's line of the loss, the cell that each row picks."""
        if self.loss.numbers is not None:
            return np.asarray(self.loss.numbers[line].take(index))
        places = np.indices((len(self.loss.actions), len(self.loss.classes)))[:, *line].T
        cells = np.empty((len(places), len(self)))
        for values, (action, label) in zip(cells, places.tolist(), strict=True):
            values[:] = self.loss.cell_values(action, label, len(self), self.columns)
        return picked(cells, index)

    def certain(self, classes: Ints) -> Floats:
        """The posterior that is sure of these classes."""
        return np.eye(len(self.loss.classes)).take(classes, axis=0)

    def costs_of(self, chosen: Ints, spent: Floats | float = 0.0) -> RowCosts:
        """What these actions really cost, with whatever each row spent on the way."""
        classes = len(self.loss.classes)
        if self.loss.numbers is not None and np.ndim(spent) == 0:
            table = self.loss.numbers + spent
            cells, costs = (
                table[np.flatnonzero(np.bincount(chosen))],
                table.take(chosen * np.intp(classes) + self.truth),
            )
        else:
            cells = np.array([self._cells(np.s_[:, label], chosen) for label in range(classes)]) + spent
            costs = picked(cells, self.truth)
        most = top if (top := cells.max()) < np.inf else cells.max(where=cells < np.inf, initial=-np.inf)
        return RowCosts(costs, float(cells.min()), float(most))

    def charges_as(self, other: "Ledger") -> bool:
        """Whether the two losses of these rows share some actions, and agree on what those cost."""

        def costs(side: Ledger, action: Label) -> Floats:
            return side.costs_of(np.full(len(self), side.loss.actions.index(action))).costs

        shared = [action for action in self.loss.actions if action in other.loss.actions]
        return bool(shared) and all(np.allclose(costs(self, a), costs(other, a), atol=0) for a in shared)

    def mean(self, values: Floats) -> float:
        return float(self.weights @ self._counted(values))

    def _counted(self, values: Floats) -> Floats:
        """With 0 where a row has no weight, so that 0·∞ = 0."""
        return values if self.weights.min(initial=1) > 0 else np.where(self.weights > 0, values, 0)

    def margin(self, values: Floats) -> float:
        """The half-width of the normal 95% interval of the mean of these values."""
        values = self._counted(values)
        centres = np.full(len(self.loss.classes), self.mean(values))
        if self.priors is not None:  # The classes' shares are then no matter of chance.
            sums = np.bincount(self.truth, self.weights * values, len(centres))
            np.divide(sums, self.priors, out=centres, where=self.priors > 0)
        parts = self.weights * (values - centres.take(self.truth))
        if self.groups is None:
            return Z_95 * math.sqrt(parts @ (parts / self.merged))
        from scipy.special import stdtrit

        # The jackknife: how the mean moves as each whole group is left out, with Student's t for few groups.
        shares = np.bincount(self.groups, self.weights)
        if (count := np.count_nonzero(shares)) < 2:
            return math.inf
        moves = np.bincount(self.groups, parts) / (1 - shares)
        return float(stdtrit(count - 1, 0.975)) * math.sqrt(moves @ moves * (count - 1) / count)

    def interval(self, paid: RowCosts, *, skewed: bool = True) -> tuple[float, float]:
        """The 95% interval of the mean.

        A normal interval knows nothing of a costly error that has not happened yet. So each end is computed
        as if there were one more row, at the least or the most that a row could have cost. Where the values
        are not `skewed`, that only adds to their spread. Either way it leaves room for three such groups.
        """
        if not math.isfinite(mean := self.mean(paid.costs)):
            return mean, mean
        margin, gaps = self.margin(paid.costs), np.array([mean - paid.least, paid.most - mean])
        shares = self.weights if self.groups is None else np.bincount(self.groups, self.weights)
        row, group = (gaps / (1 + 1 / float(each @ each)) for each in (self.weights, shares))
        down, up = np.maximum(
            np.hypot(margin, Z_95 * row) + (row if skewed else 0), (1 + Z_95) * group
        ).tolist()
        return max(mean - down, paid.least), min(mean + up, paid.most)

    def compared(self, theirs: RowCosts, ours: RowCosts) -> Comparison:
        """Two ways to decide, paired row by row."""
        unequal = theirs.costs != ours.costs
        extra = np.subtract(theirs.costs, ours.costs, out=np.zeros(len(self)), where=unequal)
        differences = RowCosts(extra, theirs.least - ours.most, theirs.most - ours.least)
        with np.errstate(invalid="ignore"):
            return Comparison(
                self.mean(theirs.costs), self.mean(extra), self.interval(differences, skewed=False)
            )


def _check_lengths(loss: Loss, rows: int) -> None:
    for action, row in enumerate(loss.cells):
        for label, cell in enumerate(row):
            if isinstance(cell, np.ndarray):
                loss.cell_values(action, label, rows, None)
