"""`calibrate`: the slope and offsets under which a model's log-odds mean what they say."""

from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, log
from minrisk.core.base.errors import warn
from minrisk.core.base.newton import minimised
from minrisk.core.learning.answers import answered, labelled_rows
from minrisk.core.models.calibration import Calibration
from minrisk.core.models.checks import as_model, is_model
from minrisk.core.models.contract import PosteriorModel, floored
from minrisk.core.models.normalising import log_normalised
from minrisk.core.rows.table import Rows

_LEAST_SLOPE = 1e-4
_LEAST_SPREAD = 1e-6  # Of log-odds that differ by more than rounding.
_WORST_MISS = np.log(1000)  # An honest likelihood ratio is 1,000 to 1 wrong in at most one row in 1,000.

_HIGHEST_FLOOR = 0.01


def calibrate(model: Any, rows: Any, target: Any, *, weights: Any = None) -> Any:
    """The model with its probabilities corrected on labelled rows that it was not fitted to.

    The log-odds get one slope, and each class an offset. That replaces any earlier calibration. The result's
    priors are the classes' shares of these rows; `with_priors` moves it to others.

    Parameters
    ----------
    model
        Of any kind. A rule gives a rule, with the same loss and any stated priors.
    rows, target, weights
        As `fit` takes them.

    Examples
    --------
    >>> rows = {"pd": [0.01] * 500 + [0.99] * 500, "y": [0] * 400 + [1] * 100 + [0] * 100 + [1] * 400}
    >>> mr.calibrate(mr.Scores({1: "pd"}, classes=[0, 1]), rows, "y").posterior({"pd": 0.99}).round(2)
    array([[0.2, 0.8]])
    """
    base = as_model(model).uncalibrated
    table, truth, counts = labelled_rows(base, rows, target, weights)
    table = base.known(table)
    found = corrected(base, base.scaled_log_likelihood(table), table, truth, counts)
    return found if is_model(model) else model.remade(found, "Calibrating")


def corrected(model: PosteriorModel, logs: Floats, rows: Rows, truth: Ints, counts: Floats) -> PosteriorModel:
    """The model calibrated on its scaled likelihoods for some rows, which may have come from folds."""
    kept = answered(model, logs, truth)
    logs, observed, truth, counts = logs[kept], model.share_observed(rows)[kept], truth[kept], counts[kept]
    shares, floor = np.bincount(truth, counts) / counts.sum(), 0.0
    if not model.is_generative and np.isinf(logs).any():
        # A forest's 0, or a rounded score's, means only "less than the rest".
        p = np.exp(log_normalised(logs + model.log_priors))
        floor = min(float(p[p > 0].min()) / 2, _HIGHEST_FLOOR)
        logs = floored(logs, model.log_priors, floor)
    start = model.log_priors if model.priors is None else log(shares)
    found = calibration_of(logs, observed, truth, counts, start)
    if found.slope <= _LEAST_SLOPE:
        warn(
            "On these rows the probabilities tell nothing of the class, or the opposite, so every row now "
            "gets about the priors. Check which class each probability is of."
        )
    offsets = found.offsets + start - log(shares)
    return model.calibrated(replace(found, offsets=tuple(offsets.tolist())), shares, floor)


def calibration_of(
    log_likelihood: Floats, share_observed: Floats, codes: Ints, weights: Floats, log_priors: Floats
) -> Calibration:
    """The calibration of least log loss on rows of classes `codes`.

    Log loss has no bound, so one wild row could flatten the slope for all the rest. A miss therefore counts
    for no more than `_WORST_MISS` once calibrated, and the fit is repeated until that cap has settled.
    """
    usable = np.flatnonzero(np.isfinite(log_likelihood[np.arange(len(codes)), codes]))
    share, codes, weights = share_observed[usable], codes[usable], weights[usable]
    # Against the true class's own score, so that what all the classes share cancels before it is squared.
    scores = log_likelihood[usable] - log_likelihood[usable, codes][:, None]
    base = np.where(np.isfinite(scores), log_priors, -np.inf)
    scores = np.where(np.isfinite(scores), scores, 0.0)

    def capped(theta: Floats) -> Floats:
        offsets = share[:, None] * (theta[1:] - theta[1:][codes, None])
        return np.asarray(np.minimum(scores, np.maximum(_WORST_MISS - offsets, 0) / theta[0]))

    neutral, precision = np.append(1.0, np.zeros(len(log_priors))), _prior_precision(scores, weights)
    theta, current = neutral * _LEAST_SLOPE, capped(neutral)  # From a small slope, Newton's steps are safe.
    for _ in range(30):
        theta = _least_log_loss(theta, precision, current, base, share, codes, weights)
        previous, current = current, capped(theta)
        if np.allclose(previous, current, rtol=0.01, atol=0):
            break
    return Calibration(float(theta[0]), tuple(theta[1:].tolist()))


def _prior_precision(scores: Floats, weights: Floats) -> Floats:
    """Of the normal prior on the slope and the offsets, which is standard unless the scores barely vary.

    Such scores need a great slope, and offsets that cancel what it does to their mean. The prior is then on
    what the correction does to the log-odds.
    """
    centred = scores - scores.mean(axis=1, keepdims=True)
    mean = np.average(centred, axis=0, weights=weights)
    spread = np.sqrt(2 * np.average((centred - mean) ** 2, axis=0, weights=weights).sum())
    root = np.eye(len(mean) + 1)
    if _LEAST_SPREAD < spread < 1:
        root[0, 0], root[1:, 0] = spread, (1 - spread**2) * mean
    return root.T @ root


def _least_log_loss(
    theta: Floats,
    precision: Floats,
    scores: Floats,
    base: Floats,
    share: Floats,
    codes: Ints,
    weights: Floats,
) -> Floats:
    """The slope and then the offsets, by Newton's method from `theta`.

    A normal prior around no correction keeps them finite where the classes never overlap.
    """
    neutral = np.append(1.0, np.zeros(len(theta) - 1))
    scores, base = np.asfortranarray(scores), np.asfortranarray(base)  # Sums over classes are then quick.

    def log_posterior(theta: Floats) -> Floats:
        return log_normalised(theta[0] * scores + np.outer(theta[1:], share).T + base)

    def log_loss(theta: Floats) -> float:
        return float(
            (theta - neutral) @ precision @ (theta - neutral) / 2
            - weights @ log_posterior(theta)[np.arange(len(codes)), codes]
        )

    def newton_step(theta: Floats) -> Floats:
        posterior = np.exp(log_posterior(theta))
        mean_score = (posterior * scores).sum(axis=1)
        deviations, pulls = scores - mean_score[:, None], weights * share
        offset_gradient = pulls @ posterior - np.bincount(codes, pulls, len(theta) - 1)
        gradient = np.append(weights @ mean_score, offset_gradient) + precision @ (theta - neutral)
        hessian = precision.copy()
        hessian[0, 0] += weights @ (posterior * deviations**2).sum(axis=1)
        hessian[0, 1:] = hessian[1:, 0] = precision[0, 1:] + pulls @ (posterior * deviations)
        weighted = posterior * (pulls * share)[:, None]
        hessian[1:, 1:] += np.diag(weighted.sum(axis=0)) - weighted.T @ posterior
        if theta[0] <= _LEAST_SLOPE and gradient[0] > 0:  # Scores that tell nothing: fit the offsets alone.
            return np.append(0.0, -np.linalg.solve(hessian[1:, 1:], gradient[1:]))
        return np.asarray(-np.linalg.solve(hessian, gradient))

    return minimised(log_loss, newton_step, theta, np.where(neutral, _LEAST_SLOPE, -np.inf))
