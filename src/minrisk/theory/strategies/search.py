"""A strategy grown on some cases, looking ahead by rollouts, and pruned on others."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.theory.strategies.cases import Cases, Menu
from minrisk.theory.strategies.scales import FEWEST, Scale
from minrisk.theory.strategies.steps import Draft

_DEPTH = 10  # In splits, two ways each.
_WIDTH = 8  # The measurements that are tried at each split.
_TOLL = 3e-3  # What a split must save, as a share of the regret and the prices of a greedy tree.
_SURE = 0.5  # Standard errors by which a purchase must pay on the held-out cases.


class Split(NamedTuple):
    scale: int
    left: Flags  # For each result, and last for a blank.


class Tree(NamedTuple):
    """Its `cost` is regret, prices and tolls. A leaf has no split."""

    cost: float
    split: Split | None = None
    sides: tuple["Tree", ...] = ()


class Search:
    """Splits are found from histograms (scales, results, figures).

    The figures are each action's regret, the weight, and the count of the cases.
    """

    def __init__(self, cases: Cases, scales: Sequence[Scale], menu: Menu) -> None:
        self.cases, self._scales, self._menu = cases, scales, menu
        self._results = max((len(scale.labels) for scale in scales), default=0) + 2
        self._slots = (cases.codes % self._results + self._results * np.arange(len(scales))).astype(np.int32)
        self._ordered = np.array([scale.cuts is not None for scale in scales])[:, None]
        finite = np.abs(cases.risks).max(where=cases.risks < np.inf, initial=0)
        risks = np.minimum(cases.risks, 1e3 * (finite + menu.prices.total(menu.for_sale)) or 1)
        regrets = risks - risks.min(axis=1, keepdims=True)
        self._figures = np.column_stack(
            [cases.weights[:, None] * regrets, cases.weights, np.ones(len(risks))]
        )
        self._toll = _TOLL * float(self._figures[:, :-2].sum(axis=0).min()) / 2

    def greedy(self) -> Tree:
        rows = np.arange(len(self._figures))
        return self._greedy(rows, self._histogram(rows), 0, _DEPTH) if self._scales else Tree(0.0)

    def _looking_ahead(self, rows: Ints, histogram: Floats, had: int, depth: int) -> Tree:
        """Try several splits, finish each greedily, and keep the one whose whole tree costs least."""
        best = self._greedy(rows, histogram, had, depth, _WIDTH)
        return self._after(best.split, rows, histogram, had, depth, ahead=True) if best.split else best

    def _greedy(self, rows: Ints, histogram: Floats, had: int, depth: int, width: int = 1) -> Tree:
        splits = self._splits(histogram, had, width) if depth else []
        trials = [self._after(split, rows, histogram, had, depth) for split in splits]
        return min([Tree(_regret(histogram)), *trials], key=lambda tree: tree.cost)

    def _after(
        self, split: Split, rows: Ints, histogram: Floats, had: int, depth: int, *, ahead: bool = False
    ) -> Tree:
        parts = _parted(split, self.cases, rows)
        smaller = self._histogram(min(parts, key=len))
        histograms = [smaller, histogram - smaller][:: 1 if len(parts[0]) <= len(parts[1]) else -1]
        grow = self._looking_ahead if ahead else self._greedy
        sides = tuple(
            grow(*side, had | 1 << split.scale, depth - 1) for side in zip(parts, histograms, strict=True)
        )
        spent = histogram[0, :, -2].sum() * (self._menu.dues(had)[split.scale] or 0)
        return Tree(spent + self._toll + sum(side.cost for side in sides), split, sides)

    def _histogram(self, rows: Ints) -> Floats:
        from scipy.sparse import csc_array

        slots, count = self._slots[rows].ravel(), len(self._scales)
        starts = np.arange(0, len(slots) + 1, count, dtype=np.int32)
        members = csc_array((np.ones(len(slots)), slots, starts), (count * self._results, len(rows)))
        return np.asarray(members @ self._figures[rows]).reshape(count, self._results, -1)

    def _splits(self, histogram: Floats, had: int, most: int) -> list[Split]:
        """The best split of each of the most promising measurements."""
        total, regret = histogram[0].sum(axis=0), _regret(histogram)
        if regret <= self._toll:
            return []
        spent = total[-2] * np.array([due or 0 for due in self._menu.dues(had)])
        # Labels are put in order by how much they favour one of the two best actions.
        results, (first, second) = histogram[:, :-1], total[:-2].argsort()[:2]
        leaning = (results[..., first] - results[..., second]) / np.maximum(results[..., -2], 1e-300)
        order = np.where(self._ordered, 0, leaning).argsort(axis=1, kind="stable")
        left = results[np.arange(len(order))[:, None], order].cumsum(axis=1)
        if histogram[:, -1, -1].any():  # Blanks may go to either side.
            left = np.hstack([left, left + histogram[:, -1:]])
        left = np.ascontiguousarray(left.transpose(2, 0, 1))
        right = total[:, None, None] - left
        # Where the actions are equally good, the impurity is their regret over their number.
        gains = (len(total) - 2) * (_impurity(total) - _impurity(left) - _impurity(right))
        # Where no cut tells anything by itself, one near the middle leaves the most to the next split.
        gains += 0.02 * regret * left[-2] * right[-2] / total[-2] ** 2
        gains[(np.minimum(left[-1], right[-1]) < FEWEST) | (spent + self._toll >= regret)[:, None]] = -np.inf
        best, found = gains.max(axis=1), []
        for scale in np.argsort(spent - best, kind="stable")[:most].tolist():
            if best[scale] > (self._toll if most == 1 else 0):
                blank, cut = divmod(int(gains[scale].argmax()), order.shape[1])
                found.append(Split(scale, np.append(order[scale].argsort() <= cut, bool(blank))))
        return found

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
                if not savings.sum() > self._toll / 2 + _SURE * math.sqrt(savings @ savings) * bool(price):
                    return ~action, at_once
            sides = np.append(left[: len(self._scales[scale].labels)], left[-1])
            return draft.place(scale, price, np.where(sides, *places).tolist()), costs

        rows, tree = np.arange(len(self._figures)), self.greedy()
        if self._scales:
            self._toll = max(_TOLL * tree.cost, self._toll / 100)
            tree = self._looking_ahead(rows, self._histogram(rows), 0, _DEPTH)
        return prune(tree, rows, np.arange(len(held.weights)), 0)[0]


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
    return float(histogram[0, :, :-2].sum(axis=0).min())


def _impurity(figures: Floats) -> Floats:
    """A smooth stand-in for the least regret. With two actions it is Gini's, weighted by the costs."""
    return np.asarray(1 / (1 / np.maximum(figures[:-2], 1e-200)).sum(axis=0))
