"""The Neyman-Pearson rule: from a model's densities, or with a guarantee from held-out rows."""

import math
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Seed
from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.labels import FrozenMap, Matcher
from minrisk.core.learning.answers import labelled_rows
from minrisk.core.models.checks import as_model, likelihoods_of, require_two_classes
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rules.bayes import BayesRule, log_ratio
from minrisk.theory.rates.methods import Method, best_method
from minrisk.theory.rates.points import Points, RankedRatios
from minrisk.theory.rates.table import mixture_rates
from minrisk.theory.rules import RATIO_TIE, NeymanPearsonRule, threshold_mixture


def neyman_pearson(
    model: PosteriorModel,
    *,
    protect: Any,
    alpha: float,
    rows: Any = None,
    target: Any = None,
    confidence: float = 0.95,
    seed: Seed = 0,
) -> NeymanPearsonRule:
    """Of two classes, the rule that errs least on one while keeping the other's error under `alpha`.

    Without `rows` the limit holds if the densities are right. With them it holds whatever the model is worth.

    Parameters
    ----------
    model
        One that `fit` made or that is generative; or with `rows`, any. Its priors play no part.
    protect, alpha
        A class, and the greatest share of its rows that may be taken for the other.
    rows, target
        Held-out rows, which the model has not been fitted to, and their classes or the name of that column.
        The threshold is then an order statistic of the protected rows' likelihood ratios.
    confidence
        The probability, over the draw of the held-out rows, that the true error is at most `alpha`.
    seed
        For models whose errors must be simulated.

    Examples
    --------
    >>> model = mr.Model({"noise": mr.Gaussian(0, sd=1), "signal": mr.Gaussian(3, sd=1)})
    >>> rule = mr.neyman_pearson(model, protect="noise", alpha=0.01)
    >>> round(rule.errors["signal"], 4), rule.decide([2.3, 2.4]).action.tolist()
    (0.2503, ['noise', 'signal'])
    """
    model = as_model(model)
    require_two_classes(model, "The Neyman-Pearson rule")
    protected = Matcher(model.classes).index(protect, "classes")
    for name, value in (("alpha", alpha), ("confidence", confidence)):
        if not isinstance(value, float | np.floating) or not 0 < value < 1:
            raise InputError(f"`{name}` is {value!r}. Give a number between 0 and 1.")
    if rows is None and target is None:
        truth = likelihoods_of(model, "The Neyman-Pearson rule")
        return _from_densities(truth.deciding_model, protected, float(alpha), best_method(truth, seed, 2**20))
    return _from_rows(model, protected, float(alpha), float(confidence), rows, target)


def _from_densities(model: PosteriorModel, protected: int, alpha: float, method: Method) -> NeymanPearsonRule:
    cut, chance = _threshold(method, protected, alpha)
    rules = threshold_mixture(protected, cut, chance)
    rates = mixture_rates([(share, method.rates(rule)) for share, rule in rules])
    errors = FrozenMap(zip(model.classes, rates.class_risks(1 - np.eye(2)).tolist(), strict=True))
    label, spreads = model.classes[protected], [rates.uncertainty(only, 1 - np.eye(2)) for only in np.eye(2)]
    if spreads[protected] > alpha / 2:
        warn(
            f"The error of {label!r} was simulated to ±{spreads[protected]:.2g}, too roughly to vouch for an "
            f"alpha of {alpha:g}. Raise alpha, or use a model whose risk is exact."
        )
    return NeymanPearsonRule(model, label, alpha, cut, chance, errors, method.name, max(spreads))


def _threshold(method: Method, protected: int, alpha: float) -> tuple[float, float]:
    """The log threshold, and the share of the rows that tie with it which uses up what is left of alpha."""
    cut = _crossing(method, protected, alpha)
    strict, lax = (math.exp(_log_error(method, protected, cut + side)) for side in (RATIO_TIE, -RATIO_TIE))
    if not isinstance(method, Points):
        if lax - strict <= 1e-6 * alpha:  # No rows tie, so the allowance for ties need not cost any power.
            return cut - 0.99 * RATIO_TIE, 0.0
    elif lax - strict <= (0 if method.unseen is None else method.unseen[protected]):
        return cut, 0.0  # A step as low as a few sampled rows is no reason to randomise.
    chance = (alpha - strict) / (lax - strict)
    return cut, 0.0 if chance < 1e-12 else 1.0 if chance > 1 - 1e-12 else chance


def _log_error(method: Method, protected: int, log_threshold: float) -> float:
    return float(method.rates(BayesRule.cutting(protected, log_threshold)).log[1 - protected, protected])


def _crossing(method: Method, protected: int, alpha: float) -> float:
    """The log threshold at which the protected class's error, which falls as it rises, passes alpha."""
    from scipy.optimize import brentq

    if isinstance(method, Points):
        ratios, mass = RankedRatios.of(method.batches).favouring(1 - protected)
        return float(ratios[np.cumsum(mass[:-1, protected]).searchsorted(alpha)])

    def excess(cut: float) -> float:
        return max(_log_error(method, protected, cut) - math.log(alpha), -30.0)

    if excess(-math.inf) <= 0:  # Enough of the protected class lies where the other cannot.
        return -math.inf
    low, high = -1.0, 1.0
    while excess(high) > 0:
        low, high = high, 4 * high
    while excess(low) < 0:
        low, high = 4 * low, low
    return float(brentq(excess, low, high, xtol=1e-14, maxiter=300))


def _from_rows(
    model: PosteriorModel, protected: int, alpha: float, confidence: float, rows: Any, target: Any
) -> NeymanPearsonRule:
    """The threshold is the lowest of the protected rows' ratios that gives the confidence."""
    from scipy.special import bdtr

    model = model.uncalibrated if model.is_generative else model
    table, truth, _ = labelled_rows(model, rows, target)
    if model.summary is not None:
        model.summary.warn_if_as_many(len(table))
    logs, label = model.scaled_log_likelihood(table), model.classes[protected]
    ratios = log_ratio(logs) * (1 if protected else -1)
    own = np.sort(np.where(np.isnan(ratios), -np.inf, ratios)[truth == protected])
    # The fewest rows for which even the greatest ratio will do: (1 − alpha)ⁿ ≤ 1 − confidence.
    needed = math.ceil(math.log1p(-confidence) / math.log1p(-alpha) - 1e-9)
    if len(own) < needed:
        raise InputError(
            f"To keep the error of {label!r} under {alpha:g} with {100 * confidence:g}% confidence takes "
            f"at least {needed:,} held-out rows of that class, but there are {len(own):,}. "
            "Hold out more, or raise alpha, or lower the confidence."
        )
    # With k rows above the threshold, the true error passes alpha with probability P(Binomial(n, alpha) ≤ k).
    above = int(np.sum(bdtr(np.arange(1, len(own)), len(own), alpha) <= 1 - confidence))
    cut = float(own[-1 - above])
    if cut == math.inf:
        raise InputError(
            f"The model holds too many rows of {label!r} to be impossible in that class, so no threshold "
            "protects it. Fit the model with smoothing, or widen that class's density."
        )
    # Rows that tie with the threshold stay protected, even where a wrong model's huge logs round coarsely.
    tied = logs[ratios == cut]
    cut += 1e-13 * float(np.abs(tied).max(where=np.isfinite(tied), initial=0))
    wrong = (ratios > cut + RATIO_TIE) == (truth == protected)
    errors = [float(wrong[truth == index].mean()) if index in truth else math.nan for index in range(2)]
    by_class = FrozenMap(zip(model.classes, errors, strict=True))
    return NeymanPearsonRule(model, label, alpha, cut, 0.0, by_class, "order statistic", 0.0, confidence)
