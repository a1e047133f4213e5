"""A strategy grown on some cases, looking ahead by rollouts, and pruned on others."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.theory.strategies.cases import Cases, Menu
from minrisk.theory.strategies.scales import FEWEST, Scale
from minrisk.theory.strategies.steps import Draft

_DEPTH = 10  # In splits, two ways each.
_WIDTH = 8  # The measurements that are tried at each split.
_TOLL = 3e-3  # What a split must save, as a share of the regret and the prices of a greedy tree.
_SURE = 0.5  # Standard errors by which a split must pay on the held-out cases.
_REGRETS, _WEIGHT, _COUNT = slice(-2), -2, -1  # Among a histogram's figures.


class Split(NamedTuple):
    scale: int
    left: Flags  # For each result, and last for a blank.


class Tree(NamedTuple):
    """Its `cost` is regret, prices and tolls. A leaf has no split."""

    cost: float
    split: Split | None = None
    sides: tuple["Tree", ...] = ()


Grower = Callable[[Ints, Floats, int, int], Tree]
"""Of rows, their histogram, the measurements that they have had, and the depth that is left."""


class Search:
    """Splits are found from histograms (scales, results, figures).

    The figures are each action's regret, the weight, and the count of the cases.
    """

    def __init__(self, cases: Cases, scales: Sequence[Scale], menu: Menu) -> None:
        self.cases, self._scales, self._menu = cases, scales, menu
        self._results = max((len(scale.labels) for scale in scales), default=0) + 2
        self._slots = (cases.codes % self._results + self._results * np.arange(len(scales))).astype(np.int32)
        self._ordered = np.array([scale.cuts is not None for scale in scales])[:, None]
        # A forbidden action counts as a very dear one, so that histograms can be subtracted.
        finite = np.abs(cases.risks).max(where=cases.risks < np.inf, initial=0)
        risks = np.minimum(cases.risks, 1e3 * (finite + menu.prices.total(menu.for_sale)) or 1)
        regrets = risks - risks.min(axis=1, keepdims=True)
        self._figures = np.column_stack(
            [cases.weights[:, None] * regrets, cases.weights, np.ones(len(risks))]
        )
        self._toll = _TOLL * float(self._figures[:, _REGRETS].sum(axis=0).min()) / 2

    def greedy(self) -> Tree:
        rows = np.arange(len(self._figures))
        return self._greedy(rows, self._histogram(rows), 0, _DEPTH) if self._scales else Tree(0.0)

    def grown(self) -> Tree:
        rows, tree = np.arange(len(self._figures)), self.greedy()
        if not self._scales:
            return tree
        self._toll = max(_TOLL * tree.cost, self._toll / 100)
        return self._looking_ahead(rows, self._histogram(rows), 0, _DEPTH)

    def _looking_ahead(self, rows: Ints, histogram: Floats, had: int, depth: int) -> Tree:
        """Try several splits, finish each greedily, and keep the one whose whole tree costs least."""
        best = self._screened(rows, histogram, had, depth, _WIDTH, ends=2)
        return (
            self._after(best.split, self._looking_ahead, rows, histogram, had, depth) if best.split else best
        )

    def _screened(self, rows: Ints, histogram: Floats, had: int, depth: int, width: int, ends: int) -> Tree:
        """A greedy tree, behind a cheap measurement if that spares the cases at its ends a dear one.

        No greedy step finds that, for the dear one tells more.
        """
        tree = self._greedy(rows, histogram, had, depth, width)
        split = self._screen(tree, rows, histogram, had) if ends and tree.split else None
        if split is None:
            return tree
        screened = self._after(
            split, partial(self._screened, width=1, ends=ends - 1), rows, histogram, had, depth
        )
        return screened if screened.cost < tree.cost else tree

    def _screen(self, tree: Tree, rows: Ints, histogram: Floats, had: int) -> Split | None:
        """The cut past which acting at once would save most, on the measurement whose two ends save most."""
        costs = np.zeros(len(self._figures))
        self._add_costs(costs, tree, rows, had)
        savings = self._sums(rows, costs[rows, None]) - histogram[..., _REGRETS]
        order = self._order(histogram)
        figures = np.take_along_axis(np.dstack([savings, histogram[..., _COUNT]]), order[..., None], axis=1)
        low = figures.cumsum(axis=1)
        ends = np.stack([low, low[:, -1:] - low], axis=1)  # (scales, ends, cuts, actions and the count)
        counts = ends[..., _COUNT]
        are_enough = np.minimum(counts, len(rows) - counts) >= FEWEST
        saved = np.where(are_enough, ends[..., :_COUNT].max(axis=-1), 0)
        net = saved.max(axis=2).sum(axis=1) - self._spending(histogram, had)
        scale = int(net.argmax())
        if net[scale] <= self._toll:
            return None
        is_high, cut = divmod(int(saved[scale].argmax()), order.shape[1])
        return Split(scale, np.append(order[scale].argsort() <= cut, bool(is_high)))  # Blanks go on.

    def _add_costs(self, costs: Floats, tree: Tree, rows: Ints, had: int) -> None:
        """Each case's weighted regret and prices in the tree."""
        if tree.split is None:
            regrets = self._figures[rows, _REGRETS]
            costs[rows] += regrets[:, regrets.sum(axis=0).argmin()]
            return
        costs[rows] += self._figures[rows, _WEIGHT] * (self._menu.dues(had)[tree.split.scale] or 0)
        for side, some in zip(tree.sides, _parted(tree.split, self.cases, rows), strict=True):
            self._add_costs(costs, side, some, had | 1 << tree.split.scale)

    def _greedy(self, rows: Ints, histogram: Floats, had: int, depth: int, width: int = 1) -> Tree:
        splits = self._splits(histogram, had, width) if depth else []
        trials = [self._after(split, self._greedy, rows, histogram, had, depth) for split in splits]
        return min([Tree(_regret(histogram)), *trials], key=lambda tree: tree.cost)

    def _after(self, split: Split, grow: Grower, rows: Ints, histogram: Floats, had: int, depth: int) -> Tree:
        parts = _parted(split, self.cases, rows)
        smaller = self._histogram(min(parts, key=len))
        larger = histogram - smaller
        histograms = [smaller, larger] if len(parts[0]) <= len(parts[1]) else [larger, smaller]
        sides = tuple(
            grow(*side, had | 1 << split.scale, depth - 1) for side in zip(parts, histograms, strict=True)
        )
        spent = histogram[0, :, _WEIGHT].sum() * (self._menu.dues(had)[split.scale] or 0)
        return Tree(spent + self._toll + sum(side.cost for side in sides), split, sides)

    def _spending(self, histogram: Floats, had: int) -> Floats:
        """What each measurement would cost for all these cases."""
        return np.asarray(
            histogram[0, :, _WEIGHT].sum() * np.array([due or 0 for due in self._menu.dues(had)])
        )

    def _histogram(self, rows: Ints) -> Floats:
        return self._sums(rows, self._figures[rows])

    def _sums(self, rows: Ints, figures: Floats) -> Floats:
        from scipy.sparse import csc_array

        slots, count = self._slots[rows].ravel(), len(self._scales)
        starts = np.arange(0, len(slots) + 1, count, dtype=np.int32)
        members = csc_array((np.ones(len(slots)), slots, starts), (count * self._results, len(rows)))
        return np.asarray(members @ figures).reshape(count, self._results, -1)

    def _splits(self, histogram: Floats, had: int, most: int) -> list[Split]:
        """The best split of each of the most promising measurements."""
        total, regret = histogram[0].sum(axis=0), _regret(histogram)
        if regret <= self._toll:
            return []
        spent = self._spending(histogram, had)
        order = self._order(histogram)
        left = np.take_along_axis(histogram[:, :-1], order[..., None], axis=1).cumsum(axis=1)
        if histogram[:, -1, _COUNT].any():  # Blanks may go to either side.
            left = np.hstack([left, left + histogram[:, -1:]])
        gains = _gains(np.ascontiguousarray(left.transpose(2, 0, 1)), total)
        gains[spent + self._toll >= regret] = -np.inf
        best, found = gains.max(axis=1), []
        # A rollout may try a split that gains little by itself.
        least = self._toll if most == 1 else 0
        for scale in np.argsort(spent - best, kind="stable")[:most].tolist():
            if best[scale] > least:
                blank, cut = divmod(int(gains[scale].argmax()), order.shape[1])
                found.append(Split(scale, np.append(order[scale].argsort() <= cut, bool(blank))))
        return found

    def _order(self, histogram: Floats) -> Ints:
        """(scales, results): ranges as they are, and labels by how much they favour the best action."""
        best, second = histogram[0, :, _REGRETS].sum(axis=0).argsort()[:2]
        results = histogram[:, :-1]
        leaning = (results[..., best] - results[..., second]) / np.maximum(results[..., _WEIGHT], 1e-300)
        return np.where(self._ordered, 0, leaning).argsort(axis=1, kind="stable")

    def pruned(self, held: Cases, draft: Draft) -> int:
        """Grow a tree, and keep the splits that pay on the held-out cases. Gives its first place."""

        def prune(tree: Tree, own: Ints, others: Ints, had: int) -> tuple[int, Floats]:
            action = self.cases.best_action(own)
            at_once = held.risks[others, action]
            if tree.split is None:
                return ~action, at_once
            scale, left = tree.split
            price, on_left = self._menu.dues(had)[scale], left[held.codes[others, scale]]
            costs, places = np.full(len(others), price or 0.0), []
            parts = _parted(tree.split, self.cases, own)
            for side, some, here in zip(tree.sides, parts, [on_left, ~on_left], strict=True):
                place, onward = prune(side, some, others[here], had | 1 << scale)
                costs[here] += onward
                places.append(place)
            if np.isfinite(at_once).all():
                savings = held.weights[others] * (at_once - costs)
                if not savings.sum() > self._toll / 2 + _SURE * math.sqrt(savings @ savings):
                    return ~action, at_once
            sides = np.append(left[: len(self._scales[scale].labels)], left[-1])
            return draft.place(scale, price, np.where(sides, *places).tolist()), costs

        return prune(self.grown(), np.arange(len(self._figures)), np.arange(len(held.weights)), 0)[0]


def leaves(tree: Tree, cases: Cases, rows: Ints) -> Iterator[Ints]:
    """The rows that end in each leaf."""
    if tree.split is None:
        yield rows
    else:
        for side, some in zip(tree.sides, _parted(tree.split, cases, rows), strict=True):
            yield from leaves(side, cases, some)


def _parted(split: Split, cases: Cases, rows: Ints) -> tuple[Ints, Ints]:
    on_left = split.left[cases.codes[rows, split.scale]]
    return rows[on_left], rows[~on_left]


def _regret(histogram: Floats) -> float:
    return float(histogram[0, :, _REGRETS].sum(axis=0).min())


def _gains(left: Floats, total: Floats) -> Floats:
    """What each cut promises to save, from the figures (figures, scales, cuts) on its left."""
    right, regrets = total[:, None, None] - left, total[_REGRETS]
    # Where the actions are equally good, the impurity is their regret over their number.
    gains = len(regrets) * (_impurity(total) - _impurity(left) - _impurity(right))
    # Where no cut tells anything by itself, one near the middle leaves the most to the next split.
    gains += 0.02 * regrets.min() * left[_WEIGHT] * right[_WEIGHT] / total[_WEIGHT] ** 2
    return np.where(np.minimum(left[_COUNT], right[_COUNT]) < FEWEST, -np.inf, gains)


def _impurity(figures: Floats) -> Floats:
    """A smooth stand-in for the least regret. With two actions it is Gini's, weighted by the costs."""
    return np.asarray(1 / (1 / np.maximum(figures[_REGRETS], 1e-200)).sum(axis=0))
