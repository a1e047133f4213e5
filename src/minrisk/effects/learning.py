"""Effects on the log-odds, from what the features leave unexplained of the class and of the action.

This is Robinson's partialling out, for a logistic model. An error in either of those fits biases the effects
only in the second order. Each way in which an effect may vary has its own penalty, learned from the evidence,
so that it is the same for all rows unless they show more.
"""

from dataclasses import dataclass

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.pooled.learning.additive import by_evidence
from minrisk.pooled.learning.basis import Basis, Shape
from minrisk.pooled.learning.logistic import Design, Logistic, contrasts
from minrisk.pooled.learning.training import Training
from minrisk.pooled.model import Member
from minrisk.pooled.scorers.base import against_first, with_first
from minrisk.pooled.scorers.terms import Additive


@dataclass(frozen=True, eq=False)
class _Offset(Logistic):
    """A regression on top of fixed coordinates."""

    offset: Floats

    def log_loss(self, coordinates: Floats) -> tuple[float, Floats, Floats]:
        return super().log_loss(coordinates + self.offset)


def learned_effects(
    data: Training, common: Floats, taken: Ints, shares: Floats, *, trees: bool
) -> tuple[tuple[Member, ...], Floats]:
    """The model's `members` and `slopes`, from held-out common log-odds and propensities (rows, actions)."""
    coding = contrasts(shares.shape[1])
    surprise = coding[taken] - shares @ coding
    loadings = np.column_stack([np.ones(len(data)), surprise])
    basis, centre = (
        Basis(data, Basis.of(data, bends=True).groups, ()),
        data.weights @ common / data.weights.sum(),
    )
    shapes = np.array([len(Shape), *basis.shapes[1:], len(Shape) + 1])
    own = np.hstack([basis.design.dense, (common - centre).astype(np.float32)])
    scales = np.full((loadings.shape[1], own.shape[1]), 0.2)
    scales[:, 0] = 1
    dense = np.hstack(
        [
            own * np.outer(each, scale).astype(np.float32)
            for each, scale in zip(loadings.T, scales, strict=True)
        ]
    )
    offset = 2 * with_first(common - data.prior_log_odds) @ contrasts(data.classes)
    problem = _Offset(Design(dense, basis.design.sparse), data.truth, data.weights, data.classes, offset.T)
    shapes = np.concatenate([shapes, *[shapes + len(Shape) + 2] * coding.shape[1]])
    shapes[0] = Shape.LEVEL
    sizes = np.tile([*basis.sizes, len(centre)], len(scales))
    found = against_first((contrasts(data.classes) @ by_evidence(problem, data, shapes, sizes, 1.0)[0]).T)
    found = found.reshape(*scales.shape, -1) * scales[..., None]
    found[0, 0] -= data.prior_log_odds
    blocks = np.concatenate([found[:1], np.tensordot(coding, found[1:], 1)])
    curves, slopes = np.split(np.hstack(list(blocks)), [-len(centre)])
    additive = Additive(curves[0] - centre @ slopes, tuple(basis.terms(curves).values()))
    return (Member("additive", 1.0, additive),), slopes
