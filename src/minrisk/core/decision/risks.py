"""The Bayes rule on arrays: conditional risks, and the action for which they are least."""

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.decision.loss import Loss, greatest_gains
from minrisk.core.rows.table import Rows

TIE = 1e-12
"""Risks this close, relative to their size, are equal."""


def conditional_risk(posterior: Floats, loss: Floats) -> Floats:
    """Expected loss (rows, actions) of posterior (rows, classes) under loss (actions, classes), with 0·∞ = 0.

    >>> conditional_risk(np.array([[0.75, 0.25], [1, 0]]), np.array([[0, np.inf], [1, 0]]))
    array([[ inf, 0.75],
           [0.  , 1.  ]])
    """
    forbidden = np.isinf(loss)
    if not forbidden.any():
        return (loss @ posterior.T).T  # An action's risks lie side by side, which NumPy compares quickest.
    return np.where((posterior > 0) @ forbidden.T, np.inf, posterior @ np.where(forbidden, 0, loss).T)


def risks_and_gains(posterior: Floats, loss: Loss, rows: Rows | None) -> tuple[Floats, Floats]:
    """The risks (rows, actions) under a loss that may differ by row, and the `gains` for `least_risky`."""
    if loss.numbers is not None:
        return conditional_risk(posterior, loss.numbers), posterior @ greatest_gains(loss.numbers)
    risks, gains = np.zeros((len(loss.actions), len(posterior))), np.zeros(len(posterior))
    for label, p in enumerate(posterior.T):
        cheapest = np.zeros(len(p))
        for action, risk in enumerate(risks):
            cost = loss.cell_values(action, label, len(p), rows)
            term = p * np.where(p > 0, cost, 0)
            risk += term
            np.minimum(cheapest, term, out=cheapest)
        gains -= cheapest
    return risks.T, gains


def least_risky(risks: Floats, gains: Floats | float = 0.0) -> Ints:
    """For each row the first action whose risk ties with the least; past the last where risks are NaN.

    Where gains and losses cancel, a risk near zero has the rounding error of its terms, so the expected
    `gains` count toward its size.

    >>> least_risky(np.array([[0.1 + 0.2, 0.3], [2, 1], [np.nan, np.nan]]))
    array([0, 1, 2])
    """
    lowest, actions = risks.min(axis=1), risks.shape[1]
    worse = risks > (lowest + TIE * (np.abs(lowest) + gains))[:, None]
    # The first that is no worse has the greatest countdown. `argmax` is slow over so short an axis.
    countdown = np.arange(actions, 0, -1, dtype=np.min_scalar_type(actions))
    counted = (~worse * countdown).max(axis=1) * ~np.isnan(lowest)
    return np.asarray(actions - counted.astype(np.intp))
