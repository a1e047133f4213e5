"""Effects on the log-odds, from what the features leave unexplained of the class and of the action.

This is Robinson's partialling out, for a logistic model: an error in either of those fits biases the effects
only in the second order. Each way in which an effect may vary has its own penalty, learned from the evidence,
so that it is the same for all rows unless they show more.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.models.terms import Term
from minrisk.pooled.learning.additive import by_evidence
from minrisk.pooled.learning.basis import Basis, Shape
from minrisk.pooled.learning.logistic import Design, Logistic, contrasts
from minrisk.pooled.learning.training import Training
from minrisk.pooled.model import Member
from minrisk.pooled.scorers.base import against_first, with_first
from minrisk.pooled.scorers.products import Products
from minrisk.pooled.scorers.terms import Additive, side_by_side

_VARIATION = 0.1  # What is expected of a curve in an effect, against one in a model of the class.
_SHARING = 1.0
_CONSTANT, _SLOPE, _PRODUCT, _SORTS = range(len(Shape), len(Shape) + 4)  # Beyond the basis's own shapes.
_WAVES = 3  # Of a column's bends, the slowest may be factors of a product.
_MOST_FACTORS, _MOST_PRODUCTS = 200, 30
_BY_CHANCE = 0.1  # The most products that noise alone may be expected to bring in.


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
    coding = contrasts(shares.shape[1])
    loadings = np.column_stack([np.ones(len(data)), coding[taken] - shares @ coding]).astype(np.float32)
    basis = replace(Basis.of(data, bends=True), many=())
    centre = np.average(common, axis=0, weights=data.weights)
    offset = 2 * with_first(common - data.prior_log_odds) @ contrasts(data.classes)

    def fitted(products: Floats) -> tuple[Logistic, Floats, list[Floats]]:
        """The level and each contrast of the actions have the same columns, but penalties of their own."""
        own = np.hstack([basis.design.dense, common - centre, products], dtype=np.float32)
        own[:, 1:] *= _VARIATION
        design = Design((loadings[..., None] * own[:, None]).reshape(len(own), -1), basis.design.sparse)
        sorts = np.array([_CONSTANT, *basis.shapes[1:], _SLOPE, *[_PRODUCT] * products.shape[1]])
        shapes = np.concatenate([[Shape.LEVEL], sorts[1:], *[sorts + _SORTS] * coding.shape[1]])
        sizes = np.tile([*basis.sizes, len(centre), *[1] * products.shape[1]], loadings.shape[1])
        problem = _Offset(design, data.truth, data.weights, data.classes, offset.T)
        coefficients = by_evidence(problem, data, shapes, sizes, _SHARING)[0]
        found = _outputs(coefficients.reshape(len(centre), -1, own.shape[1]).T)
        found[0, : len(centre)] -= data.prior_log_odds
        found[1:] *= _VARIATION
        return (
            problem,
            design.times(coefficients),
            np.split(found, np.cumsum([sum(basis.sizes), len(centre)])),
        )

    problem, coordinates, (curves, slopes, _) = fitted(np.empty((len(data), 0)))
    members = []
    if pairs := _telling_pairs(basis, problem, coordinates, loadings[:, 1:]):
        left, right = zip(*pairs, strict=True)
        curves, slopes, weights = fitted(side_by_side(left, data.x) * side_by_side(right, data.x))[2]
        members.append(Member("products", 1.0, Products(left, right, weights)))
    additive = Additive(curves[0] - centre @ slopes, tuple(basis.terms(curves).values()))
    return (Member("additive", 1.0, additive), *members), slopes


def _outputs(coordinates: Floats) -> Floats:
    """From (n, the level and the actions' contrasts, the classes' contrasts) to a member's (n, outputs)."""
    n, actions, classes = coordinates.shape
    log_odds = against_first(coordinates @ contrasts(classes + 1).T)
    return np.hstack([log_odds[:, :1], contrasts(actions) @ log_odds[:, 1:]]).reshape(n, -1)


def _telling_pairs(
    basis: Basis, problem: Logistic, coordinates: Floats, surprise: Floats
) -> list[tuple[Term, Term]]:
    """Products that change an effect by more than chance explains among so many, one by one by score tests."""
    factors = _factors(basis)
    if len(factors) < 2 or not surprise.size:
        return []
    z, slopes = side_by_side(factors, basis.data.x).astype(np.float32), problem.log_loss(coordinates)[1]
    gradients = (slopes[:, None] * surprise.T).reshape(-1, len(z)).astype(np.float32)
    curvatures = np.tile(problem.spreads(coordinates) * surprise.T**2, (len(slopes), 1))
    variances = np.array([(z.T**2 * each**2) @ z**2 for each in gradients]) + 1e-12
    least, pairs = chdtri(len(gradients), 2 * _BY_CHANCE / len(factors) ** 2), []
    for _ in range(_MOST_PRODUCTS):
        sums = np.array([(z.T * each) @ z for each in gradients])
        scores = np.triu((sums**2 / variances).sum(axis=0), 1)
        if scores.max() < least:
            break
        first, second = np.unravel_index(scores.argmax(), scores.shape)
        product, variances[:, first, second] = z[:, first] * z[:, second], np.inf
        gradients -= curvatures * np.outer(sums[:, first, second] / (curvatures @ product**2), product)
        pairs.append((factors[first], factors[second]))
    return pairs


def _factors(basis: Basis) -> list[Term]:
    """Single shapes of unit size, the plainest first."""
    found = []
    for shape, term in basis.groups:
        sizes = np.sqrt((term.at(basis.data.x) ** 2).mean(axis=0))
        for at in np.flatnonzero(sizes[: _WAVES if shape == Shape.BEND else None] > 1e-9):
            single = replace(term, values=term.values[:, [at]], blank=term.blank[[at]])
            found.append((at + (shape == Shape.BEND), single.scaled(1 / sizes[at])))
    return [term for _, term in sorted(found, key=lambda each: each[0])[:_MOST_FACTORS]]
