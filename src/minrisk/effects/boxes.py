"""Boxes of a few columns in which an action was never taken, though its propensities expected it often.

Past rules leave them, such as "no offer to new customers in the north".
A model of the propensities smooths them over.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import xlogy

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.models.terms import Term

Box: TypeAlias = dict[int, Flags]
"""For each of its columns, the bins that are inside."""

_BINS = 2048
_STARTS, _STEPS = 8, 4
_SHARP = 1e-6  # The width of a step, in standard deviations.


@dataclass(frozen=True, eq=False)
class Bins:
    """A column's labels, or narrow ranges of its numbers. The last bin has the blanks."""

    codes: Ints
    size: int
    edges: Floats | None = None  # Halfway between two bins of numbers.
    width: float = 0.0

    @classmethod
    def of(cls, values: Floats, levels: int) -> Self:
        blank = np.isnan(values)
        if levels > 2:
            return cls(np.where(blank, levels, values).astype(np.intp), levels + 1)
        distinct = np.unique(values[~blank])
        edges = ((distinct[1:] + distinct[:-1]) / 2)[:: 1 + len(distinct) // _BINS]
        codes = np.where(blank, len(edges) + 1, edges.searchsorted(values))
        width = min(_SHARP * distinct.std(), np.diff(distinct).min() / 4) if len(edges) else 0.0
        return cls(codes, len(edges) + 2, edges, width)

    def sums(self, weights: Floats | Flags | None, rows: Ints | slice = slice(None)) -> Floats:
        found = np.bincount(self.codes[rows], None if weights is None else weights[rows], self.size)
        return found.astype(float)

    def between(self, first: int, last: int) -> Flags:
        return (first <= np.arange(self.size)) & (np.arange(self.size) <= last)

    def outside(self, column: int, inside: Flags) -> Term:
        """0 in those bins, and 1 in the others."""
        counts = (~inside).astype(np.float64)
        values, blank = counts[:-1, None], counts[-1:]
        if self.edges is None:
            return Term(column, np.empty(0), values, blank)
        steps = np.flatnonzero(np.diff(inside[:-1]))
        if not len(steps):
            return Term(column, np.zeros(1), values[:1], blank)
        edges = self.edges[steps]
        knots = np.column_stack([edges, edges + np.maximum(self.width, abs(np.spacing(edges)))])
        return Term(column, knots.ravel(), values[np.column_stack([steps, steps + 1]).ravel()], blank)


class _Found(NamedTuple):
    score: float
    box: Box


@dataclass(frozen=True, eq=False)
class BoxSearch:
    """From each of the likeliest columns, it narrows a box toward where the action was rarest."""

    columns: Sequence[Bins]
    got: Flags
    expected: Floats
    """Each row's −ln(1 − propensity). Their sum is minus the log probability that none got the action."""

    def rows_in(self, box: Box, *, but: int | None = None) -> Ints:
        rows = np.arange(len(self.got))
        for column in box.keys() - {but}:
            rows = rows[box[column][self.columns[column].codes[rows]]]
        return rows

    def without(self, box: Box) -> Self:
        """So that it is not found again."""
        expected = self.expected.copy()
        expected[self.rows_in(box)] = 0
        return replace(self, expected=expected)

    def emptiest(self, level: float) -> Box | None:
        """If chance would leave so empty a box less often than `level`, among all that there are."""
        # The first step goes by the action's share of all rows: the propensities have learned single columns.
        evenly = replace(self, expected=self.expected.mean() * (self.expected > 0))
        starts = sorted(evenly.changes({}, empty=False), key=_score, reverse=True)[:_STARTS]
        boxes = [{}, *(box for start in starts for box in self._path(start.box))]
        ends = (max(self.changes(box, empty=True), key=_score) for box in boxes)
        best = max((self._widened(end) for end in ends), key=_score)
        return best.box if best.score > np.log(self.got.sum() / level) else None

    def _path(self, box: Box) -> Iterator[Box]:
        score = -np.inf
        for _ in range(_STEPS):
            yield box
            step = max(self.changes(box, empty=False), key=_score)
            if step.score <= score:
                return
            score, box = step

    def _widened(self, found: _Found) -> _Found:
        """Each side is moved out as far as the others let it, and dropped if they leave the box empty."""
        for column in [*found.box] * 2:
            if column in found.box:
                rows = self.rows_in(found.box, but=column)
                found = max(found, self._empty(found.box, column, rows), key=_score)
        return found

    def changes(self, box: Box, *, empty: bool) -> Iterator[_Found]:
        """For each column, the best box that differs in that one alone."""
        inside = self.rows_in(box)
        for column in range(len(self.columns)):
            rows = self.rows_in(box, but=column) if column in box else inside
            yield (self._empty if empty else self._sparse)(box, column, rows)

    def _sparse(self, box: Box, column: int, rows: Ints) -> _Found:
        """The one bin, or the one end, with the greatest shortfall by Poisson's likelihood ratio."""
        bins = self.columns[column]
        sums = np.array([bins.sums(self.got, rows), bins.sums(self.expected, rows)])
        if bins.edges is not None:
            sums = np.hstack([sums, sums[:, :-1].cumsum(axis=1), sums[:, -2::-1].cumsum(axis=1)])
        given, expected = sums
        scores = np.where(given < expected, expected - given + xlogy(given, given / (expected + 1e-12)), 0)
        each, top = np.arange(bins.size), bins.size - 2
        best = scores.argmax()
        first = np.concatenate([each, 0 * each[:-1], top - each[:-1]])[best]
        last = np.concatenate([each, each[:-1], np.full(top + 1, top)])[best]
        box = box | {column: bins.between(first, last)}
        return _Found(scores[best] - self._choice * len(box), box)

    def _empty(self, box: Box, column: int, rows: Ints) -> _Found:
        """The labels, or the one run of numbers, in which most was expected and nothing given."""
        bins, others = self.columns[column], {at: inside for at, inside in box.items() if at != column}
        is_empty = bins.sums(self.got, rows) == 0
        expected = is_empty * bins.sums(self.expected, rows)
        if is_empty.all():
            return _Found(expected.sum() - self._choice * len(others), others)
        singly = expected - np.log(bins.size if bins.edges is None else self._choice)
        inside, score = singly > 0, singly.clip(0).sum()
        if bins.edges is not None:
            runs = np.cumsum(~is_empty[:-1])
            sums = np.bincount(runs, expected[:-1])
            inside[:-1] = is_empty[:-1] & (runs == sums.argmax()) & (sums.max() > np.log(self._choice))
            score = sums.max() * inside[:-1].any() + singly[-1] * inside[-1]
        return _Found(score - self._choice * (len(others) + 1), others | {column: inside})

    @property
    def _choice(self) -> float:
        """The log of the number of ways to add a column to a box: which one, and where its two sides are."""
        return float(np.log(len(self.columns) * 2 * (1 + np.log(len(self.got)))))


def _score(found: _Found) -> float:
    return found.score
