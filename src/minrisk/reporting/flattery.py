"""Signs that a model was fitted to some of the rows that measure it. It keeps none to compare them with."""

import math

import numpy as np

from minrisk.core.base.arrays import Ints
from minrisk.core.measuring.evaluation import record_of
from minrisk.core.models.model import Model
from minrisk.reporting.privacy import FEWEST
from minrisk.reporting.subject import Subject

_TOO_GOOD = 2  # Standard errors.
_BY_CHANCE = 0.01
_MOST_COLUMNS = 500
_WORTH_SAYING = 0.1  # Of what the model claims to know.


def is_too_good(subject: Subject) -> bool:
    """Whether the log loss is clearly below what the model expects, as it is on the rows of its fit.

    A fit sets its probabilities by held-out rows, so new rows cost about their entropy, under any priors.
    Uncalibrated Gaussians are not set so, and can be too modest about any rows. Their means tell instead.
    """
    model, summary, result = subject.model, subject.model.summary, subject.evaluation
    if result is None or summary is None:
        return False
    if summary.covariance and model.calibration is None:
        return _has_its_means(subject, record_of(result).labelled.truth, summary.rows)
    priors, truth, posterior = model.prior_array, record_of(result).labelled.truth, result.decisions.posterior
    if not (counts := np.bincount(truth, minlength=len(priors)))[priors > 0].all():
        return False
    weights, logs = priors[truth] / counts[truth], np.log(np.maximum(posterior, 1e-15))
    entropies = -(posterior * logs).sum(axis=1)
    gains = entropies + logs[np.arange(len(truth)), truth]
    gain = weights @ gains
    # The fit's own held-out rows leave as much to chance as any others.
    error = math.sqrt(weights**2 @ (gains - gain) ** 2 * (1 + len(truth) / max(summary.rows, 1)))
    claimed = -priors @ np.log(np.maximum(priors, 1e-15)) - weights @ entropies
    return bool(gain > max(_TOO_GOOD * error, _WORTH_SAYING * claimed))


def _has_its_means(subject: Subject, truth: Ints, fitted: int) -> bool:
    """Whether the classes' means lie nearer to the model's than those of new rows would, by chance.

    The more columns there are, the more a fit flatters its own rows, and the surer this test is.
    """
    from scipy.special import chdtr

    if subject.rows is None or not isinstance(model := subject.model, Model):
        return False
    total = variance = terms = 0.0
    for label, density in enumerate(model.parts.values()):
        own = subject.rows.take(np.flatnonzero(truth == label))
        for names, part in density.parts.items():
            if not (gaussians := part.gaussians()):
                continue
            mean = np.sum([weight * gaussian.mean for weight, gaussian in gaussians], axis=0)
            x = (own.matrix(names) - mean)[:, :_MOST_COLUMNS]
            x = x[:, np.count_nonzero(x == x, axis=0) >= FEWEST]
            if not x.size or not (varies := (spread := np.nanstd(x, axis=0)) > 0).any():
                continue
            z = x[:, varies] / spread[varies]
            counts = np.count_nonzero(z == z, axis=0)
            gaps = np.nanmean(z, axis=0)
            # The class had fewer than all the fit's rows, so new rows would be further off still.
            total += float(gaps**2 @ (1 / (1 / counts + 1 / fitted)))
            unit = np.nan_to_num(z - gaps) / np.sqrt(counts)
            variance, terms = variance + float(((unit.T @ unit) ** 2).sum()), terms + len(gaps)
    # Satterthwaite's chi-square, for a sum of correlated squares.
    return bool(terms and chdtr(terms**2 / variance, total * terms / variance) < _BY_CHANCE)
