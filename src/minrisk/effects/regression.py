"""The penalised regression of the class on the surprise in each row's action."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from minrisk.core.base.arrays import Floats, Ints
from minrisk.effects.screening import Pair
from minrisk.pooled.learning.additive import by_evidence
from minrisk.pooled.learning.basis import Basis, Shape
from minrisk.pooled.learning.logistic import Design, Logistic, contrasts
from minrisk.pooled.scorers.base import against_first, with_first

_VARIATION = 0.1  # What is expected of a curve in an effect, against one in a model of the class.
_SHARING = 0.1  # For each curve. The more there are, the more of them stand out by chance.
_CONSTANT, _SLOPE, _PRODUCT, _SHAPES = range(len(Shape), len(Shape) + 4)  # Beyond the basis's own shapes.


@dataclass(frozen=True, eq=False)
class OffsetLogistic(Logistic):
    """A regression on top of fixed coordinates."""

    offset: Floats

    def log_loss(self, coordinates: Floats) -> tuple[float, Floats, Floats]:
        return super().log_loss(coordinates + self.offset)


class Solution(NamedTuple):
    """Coefficients as (columns, outputs). The outputs are the level's log-odds, and then each action's."""

    curves: Floats  # Of the basis's columns, from its constant on.
    slopes: Floats  # Of the common log-odds.
    products: Floats
    coordinates: Floats  # (classes − 1, rows): the fit itself, less the offset.


@dataclass(frozen=True, eq=False)
class Regression:
    """Log-odds = offset + Σ loading × (constant + curves + slope × common log-odds + products).

    The first loading is 1. It gives the level, which mends what the common model missed. The others are the
    contrasts of the action, less their means on such rows. All multiply the same columns, but the level's
    penalties are learned apart from those of the effects.
    """

    basis: Basis
    loadings: Floats  # (rows, actions)
    common: Floats  # (rows, classes − 1): centred log-odds.
    offset: Floats  # Likewise.

    @cached_property
    def problem(self) -> OffsetLogistic:
        data = self.basis.data
        offset = coordinates_of(self.offset)
        return OffsetLogistic(self.basis.design, data.truth, data.weights, data.classes, offset)

    def solved(self, pairs: Sequence[Pair]) -> Solution:
        design, sharing = self._design(pairs), _SHARING * len(self.basis.sizes)
        problem = replace(self.problem, design=design)
        coefficients, _ = by_evidence(problem, self.basis.data, *self._groups(len(pairs)), sharing)

        by_loading = len(coefficients), self.loadings.shape[1], -1
        dense, tables = (part.reshape(by_loading) for part in np.hsplit(coefficients, [design.split]))
        outputs = _outputs(np.concatenate([dense, tables], axis=2).T)
        outputs[1:] *= _VARIATION
        ends = np.cumsum([self.basis.design.split, self.common.shape[1], len(pairs)])
        curves, slopes, products, look_ups = np.split(outputs, ends)
        return Solution(np.vstack([curves, look_ups]), slopes, products, design.times(coefficients))

    def _design(self, pairs: Sequence[Pair]) -> Design:
        """A block of dense columns for each loading, and then a block of sparse ones for each."""
        own, x = self.basis.design, self.basis.data.x
        products = [left.at(x) * right.at(x) for left, right in pairs]
        columns = np.hstack([own.dense, self.common, *products], dtype=np.float32)
        columns[:, 1:] *= _VARIATION
        dense = self.loadings.astype(np.float32)[:, :, None] * columns[:, None, :]
        dense[:, 0, own.split : own.split + self.common.shape[1]] = 0  # The level's slope is in the offset.
        tables = [sparse.diags_array(_VARIATION * loading) @ own.sparse for loading in self.loadings.T]
        return Design(dense.reshape(len(x), -1), sparse.hstack(tables))

    def _groups(self, products: int) -> tuple[Ints, Ints]:
        """The shape and the size of each group of the design's columns that has one penalty."""
        groups = list(zip(self.basis.shapes, self.basis.sizes, strict=True))
        split = 1 + len(self.basis.groups)
        dense = [
            (_CONSTANT, 1),
            *groups[1:split],
            (_SLOPE, self.common.shape[1]),
            *[(_PRODUCT, 1)] * products,
        ]
        shifts = [0] + [_SHAPES] * (self.loadings.shape[1] - 1)
        shapes, sizes = np.transpose(
            [
                (shape + shift, size)
                for block in (dense, groups[split:])
                for shift in shifts
                for shape, size in block
            ]
        )
        shapes[0] = Shape.LEVEL
        return shapes, sizes


def coordinates_of(log_odds: Floats) -> Floats:
    """From (rows, classes − 1) against the first class to (classes − 1, rows) as `Logistic` has them."""
    scores = with_first(log_odds)
    return np.asarray(2 * contrasts(scores.shape[1]).T @ scores.T)


def _outputs(coordinates: Floats) -> Floats:
    """From (columns, loadings, classes − 1) to (columns, outputs)."""
    columns, actions, width = coordinates.shape
    log_odds = against_first(coordinates @ contrasts(width + 1).T)
    level, effects = log_odds[:, :1], contrasts(actions) @ log_odds[:, 1:]
    return np.hstack([level, effects]).reshape(columns, -1)
