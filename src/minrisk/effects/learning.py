"""Effects on the log-odds, from what the features leave unexplained of the class and of the action.

This is Robinson's partialling out, for a logistic model: an error in either of those fits biases the effects
only in the second order. Each way in which an effect may vary has its own penalty, learned from the evidence,
so that it is the same for all rows unless they show more.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from minrisk.core.base.arrays import Floats, Ints
from minrisk.effects.screening import Pair, Screen
from minrisk.pooled.learning.additive import by_evidence
from minrisk.pooled.learning.basis import Basis, Shape
from minrisk.pooled.learning.logistic import Design, Logistic, contrasts
from minrisk.pooled.learning.pooling import HeldOut
from minrisk.pooled.learning.training import Training
from minrisk.pooled.model import Member
from minrisk.pooled.scorers.base import against_first, with_first
from minrisk.pooled.scorers.products import Products
from minrisk.pooled.scorers.terms import Additive

_VARIATION = 0.1  # What is expected of a curve in an effect, against one in a model of the class.
_SHARING = 0.1  # For each curve. The more there are, the more of them stand out by chance.
_CONSTANT, _SLOPE, _PRODUCT, _SORTS = range(len(Shape), len(Shape) + 4)  # Beyond the basis's own shapes.


@dataclass(frozen=True, eq=False)
class _Offset(Logistic):
    """A regression on top of fixed coordinates."""

    offset: Floats

    def log_loss(self, coordinates: Floats) -> tuple[float, Floats, Floats]:
        return super().log_loss(coordinates + self.offset)


def learned_effects(
    data: Training, common: Floats, taken: Ints, shares: Floats
) -> tuple[tuple[Member, ...], Floats]:
    """The model's `members` and `slopes`, from held-out common log-odds and propensities (rows, actions)."""
    coding, to_coordinates = contrasts(shares.shape[1]), 2 * contrasts(data.classes).T
    loadings = np.column_stack([np.ones(len(data)), coding[taken] - shares @ coding]).astype(np.float32)
    basis = Basis.of(data, bends=True)
    centre = np.average(common, axis=0, weights=data.weights)
    # Beside curves that have seen the rows, held-out log-odds would get a negative slope. So that comes first.
    (slope,), _ = HeldOut((common - centre).T[None], data.truth, data.weights, data.prior_log_odds).fitted()
    offset = to_coordinates @ with_first(slope * (common - centre)).T
    problem = _Offset(basis.design, data.truth, data.weights, data.classes, offset)

    few, blocks = len(basis.groups) + 1, np.arange(loadings.shape[1])[:, None]
    many = sparse.hstack([sparse.diags_array(_VARIATION * each) @ basis.design.sparse for each in loadings.T])
    sharing = _SHARING * len(basis.sizes)

    def fitted(pairs: list[Pair]) -> tuple[Floats, list[Floats]]:
        """The level and each contrast of the actions have the same columns, but penalties of their own."""
        products = (left.at(data.x) * right.at(data.x) for left, right in pairs)
        own = np.hstack([basis.design.dense, common - centre, *products], dtype=np.float32)
        own[:, 1:] *= _VARIATION
        dense = loadings[..., None] * own[:, None]
        dense[:, 0, basis.design.split :][:, : len(centre)] = 0
        design = Design(dense.reshape(len(own), -1), many)
        sorts = [_CONSTANT, *basis.shapes[1:few], _SLOPE, *[_PRODUCT] * len(pairs)], basis.shapes[few:]
        counts = [*basis.sizes[:few], len(centre), *[1] * len(pairs)], basis.sizes[few:]
        shapes = np.append(*(each + _SORTS * (blocks > 0) for each in sorts))
        sizes, shapes[0] = np.append(*(np.tile(each, len(blocks)) for each in counts)), Shape.LEVEL
        coefficients = by_evidence(replace(problem, design=design), data, shapes, sizes, sharing)[0]
        parts = (
            each.reshape(len(centre), len(blocks), -1) for each in np.hsplit(coefficients, [design.split])
        )
        found = _outputs(np.dstack(list(parts)).T)
        found[0, : len(centre)] -= centre
        found[1:] *= _VARIATION
        curves, slopes, weights, tables = np.split(
            found, np.cumsum([basis.design.split, len(centre), len(pairs)])
        )
        slopes[:, : len(centre)] = (slope - 1) * np.eye(len(centre))
        return design.times(coefficients), [np.vstack([curves, tables]), slopes, weights]

    screen, (level, surprise) = Screen.of(basis, problem), np.split(loadings, [1], axis=1)
    pairs = screen.telling(to_coordinates @ with_first(centre)[:, None], surprise, alone=True)
    coordinates, (curves, slopes, weights) = fitted(pairs)
    if more := screen.telling(coordinates, surprise) + screen.telling(coordinates, level):
        curves, slopes, weights = fitted(pairs := pairs + more)[1]
    members = [
        Member("additive", 1.0, Additive(curves[0] - centre @ slopes, tuple(basis.terms(curves).values())))
    ]
    if pairs:
        left, right = zip(*pairs, strict=True)
        members.append(Member("products", 1.0, Products(left, right, weights)))
    return tuple(members), slopes


def _outputs(coordinates: Floats) -> Floats:
    """From (n, the level and the actions' contrasts, the classes' contrasts) to a member's (n, outputs)."""
    n, actions, classes = coordinates.shape
    log_odds = against_first(coordinates @ contrasts(classes + 1).T)
    return np.hstack([log_odds[:, :1], contrasts(actions) @ log_odds[:, 1:]]).reshape(n, -1)
