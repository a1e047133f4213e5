"""The classes' shares among unlabelled rows, by expectation-maximisation."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minrisk.arrays import Floats
from minrisk.errors import InputError, warn
from minrisk.labels import FrozenMap, Label
from minrisk.models.base import BaseModel, normalised
from minrisk.models.checks import check_model

_GAP = 1e-10  # The most log-likelihood a row that may be left to gain.
_MOST_ROUNDS = 500


def estimate_priors(model: BaseModel, rows: Any) -> Mapping[Label, float]:
    """The priors under which these unlabelled rows are most likely.

    It assumes that the classes' shares have changed and nothing else. A calibration is taken into account,
    and helps: overconfident likelihoods bias the estimate.

    Parameters
    ----------
    model
        A `Model`, or a network's model.
    rows
        Rows as `decide` takes them.

    Returns
    -------
    Mapping
        From each class to its prior, ready for `with_priors`.

    Examples
    --------
    >>> model = mr.Model({"well": mr.Bernoulli(0.1), "ill": mr.Bernoulli(0.9)})
    >>> round(mr.estimate_priors(model, [1] * 18 + [0] * 82)["ill"], 6)
    0.1
    """
    check_model(model)
    likelihood = relative_likelihood(model._log_weights(model._read(rows)))
    priors = most_likely_priors(lambda p: tally(likelihood, p), np.array(list(model.priors.values())))
    return FrozenMap(zip(model.classes, priors.tolist(), strict=True))


def relative_likelihood(log_likelihood: Floats) -> Floats:
    """Likelihoods (rows, classes) scaled to sum to 1, without the rows that are impossible or tell nothing.

    For someone else's probabilities, pass ln posterior − ln trained priors.
    """
    return normalised(log_likelihood[log_likelihood.max(axis=1) > log_likelihood.min(axis=1)])


def tally(likelihood: Floats, priors: Floats) -> Floats:
    """The E step: each class's expected count, and last the log-likelihood. Tallies of chunks add up."""
    evidence = likelihood @ priors
    return np.append(priors * ((1 / evidence) @ likelihood), np.log(evidence).sum())


def most_likely_priors(total: Callable[[Floats], Floats], start: Floats) -> Floats:
    """Run EM, where `total(priors)` is the sum of `tally` over every chunk of `relative_likelihood`.

    Plain EM crawls where classes overlap, so each pair of steps is extrapolated (the SQUAREM scheme), and
    the leap is kept if it raises the likelihood.
    """

    def step(priors: Floats) -> tuple[Floats, float]:
        sums = total(priors)
        return _positive(sums[:-1]), float(sums[-1])

    priors = _positive(start, floor=1e-6)  # EM never leaves a zero.
    if not total(priors)[:-1].any():
        raise InputError(
            "No row tells the classes apart: there are none, or each is empty or impossible. "
            "Give rows with observed features, or state the priors."
        )
    for _ in range(_MOST_ROUNDS):
        once, _ = step(priors)
        # The log-likelihood is concave, so its steepest slope bounds what is left to gain.
        if (once / priors).max() - 1 < _GAP:
            return once
        twice, reached = step(once)
        leapt, height = step(_leap(priors, once, twice))
        priors = leapt if height >= reached - 1e-14 * abs(reached) else twice
    warn("The priors did not settle, as the rows barely tell some classes apart. Use more rows.")
    return priors


def _leap(start: Floats, once: Floats, twice: Floats) -> Floats:
    """Where two steps are heading, drawn back until every prior is positive."""
    change, bend = once - start, twice - 2 * once + start
    length = np.sqrt((change @ change) / (bend @ bend)) if bend @ bend > 0 else 1.0
    while length > 1.001:
        if ((target := start + 2 * length * change + length**2 * bend) > -1e-100).all():
            return _positive(target)
        length = (length + 1) / 2
    return twice


def _positive(counts: Floats, floor: float = 1e-100) -> Floats:
    shares = np.maximum(counts / (counts.sum() or 1), floor)
    return np.asarray(shares / shares.sum())
