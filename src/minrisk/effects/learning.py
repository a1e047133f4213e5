"""Effects on the log-odds, from what the features leave unexplained of the class and of the action.

This is Robinson's partialling out, for a logistic model: an error in either of those fits biases the effects
only in the second order. Each way in which an effect may vary has its own penalty, learned from the evidence,
so that it is the same for all rows unless they show more.
"""

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.effects.regression import Regression, Solution, coordinates_of
from minrisk.effects.screening import Pair, Screen, with_margins
from minrisk.pooled.learning.basis import Basis
from minrisk.pooled.learning.logistic import contrasts
from minrisk.pooled.learning.pooling import HeldOut
from minrisk.pooled.learning.training import Training
from minrisk.pooled.model import Member
from minrisk.pooled.scorers.products import Products
from minrisk.pooled.scorers.terms import Additive


def learned_effects(
    data: Training, *, common: Floats, taken: Ints, propensities: Floats, shift: Floats
) -> tuple[tuple[Member, ...], Floats]:
    """The model's `members` and `slopes`, from held-out common log-odds and propensities (rows, actions).

    The weights may favour some classes. `shift` is what that adds to the log-odds, and the level undoes it.
    """
    coding = contrasts(propensities.shape[1])
    loadings = np.column_stack([np.ones(len(data)), coding[taken] - propensities @ coding])
    centre = np.average(common, axis=0, weights=data.weights)
    centred = common - centre
    calibration = _calibration_slope(data, centred)
    basis = Basis.of(data, bends=True)
    regression = Regression(basis, loadings, centred, offset=calibration * centred)
    solution, pairs = _with_products(regression, centre + shift)

    # The model adds the level to the common log-odds as they are, neither centred nor calibrated.
    width, slopes = len(centre), solution.slopes.copy()
    slopes[:, :width] = (calibration - 1) * np.eye(width)
    intercept = solution.curves[0] - centre @ slopes
    intercept[:width] -= centre + shift
    members = [Member("additive", 1.0, Additive(intercept, tuple(basis.terms(solution.curves).values())))]
    if pairs:
        left, right = zip(*pairs, strict=True)
        members.append(Member("products", 1.0, Products(left, right, solution.products)))
    return tuple(members), slopes


def _calibration_slope(data: Training, log_odds: Floats) -> float:
    """Fitted by itself: beside curves that have seen the rows, held-out log-odds get a negative slope."""
    slopes, _ = HeldOut(log_odds.T[None], data.truth, data.weights, data.prior_log_odds).fitted()
    return float(slopes[0])


def _with_products(regression: Regression, intercept: Floats) -> tuple[Solution, list[Pair]]:
    """Steps are sought first, or smooth curves would take their place. Pairs are sought in the rest."""
    screen = Screen.of(regression.basis, regression.problem)
    level, surprise = np.hsplit(regression.loadings, [1])
    pairs = screen.singles(coordinates_of(intercept[None]), surprise)
    solution = regression.solved(pairs)
    more = with_margins(screen.pairs(solution.coordinates, surprise))
    more += screen.pairs(solution.coordinates, level)
    return (regression.solved(pairs + more) if more else solution), pairs + more
