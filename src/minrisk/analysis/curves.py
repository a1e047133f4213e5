"""Curves over all thresholds and all priors: the ROC, and the Bayes risk as a prior varies."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.analysis.game import Game
from minrisk.analysis.rates.methods import Method, best_method
from minrisk.analysis.rates.points import Points, Ranking
from minrisk.analysis.rates.structure import priors_of, require_two_classes, uncalibrated
from minrisk.arrays import Floats, Seed, frozen, log
from minrisk.decision.loss import Loss, aligned
from minrisk.display import Displayed, Table, plus_or_minus
from minrisk.errors import InputError
from minrisk.labels import Label, Matcher
from minrisk.models.base import BaseModel
from minrisk.models.rules import BayesRule


@dataclass(frozen=True, eq=False, repr=False)
class Roc(Displayed):
    """The receiver operating characteristic of the likelihood ratio, which no other rule's rises above.

    Attributes
    ----------
    positive, negative
        The classes.
    false_alarm_rates, hit_rates
        Points from (0, 0) to (1, 1): the shares of negative and of positive rows that are called positive.
    thresholds
        For each point, the p(x | positive) / p(x | negative) from which rows are called positive.
    area
        The probability that a positive row has a higher ratio than a negative one, with ties counting half.
        It is computed on its own, not from the points.
    d_prime
        √2 Φ⁻¹(area). For Gaussians that share a covariance, it is the means' Mahalanobis distance.
    operating_point
        The false-alarm and hit rates of the Bayes rule: of the action that costs least for a positive row.
    method, uncertainty
        As in `Risk`; the uncertainty is that of the area.
    """

    positive: Label
    negative: Label
    false_alarm_rates: Floats
    hit_rates: Floats
    thresholds: Floats
    area: float
    d_prime: float
    operating_point: tuple[float, float]
    method: str
    uncertainty: float

    def _tables(self) -> list[Table]:
        spread = plus_or_minus(self.uncertainty)
        title = f"ROC for {self.positive!r}: area {self.area:.6g}{spread}, d′ {self.d_prime:.4g}"
        return [
            Table(
                f"{title} (by {self.method})",
                ["", "false alarms", "hits"],
                [["Bayes rule", *self.operating_point]],
            )
        ]


def roc(
    model: BaseModel, loss: Loss | None = None, *, positive: Any, points: int = 65, seed: Seed = 0
) -> Roc:
    """The ROC curve of a model of two classes, its area and d′.

    Parameters
    ----------
    loss
        With the priors, it places the operating point. The curve depends on neither.
    positive
        The class to detect.
    points
        The most points to give. They crowd where the curve bends.
    seed
        For models that must be simulated.

    Examples
    --------
    >>> model = mr.Model({"noise": mr.Gaussian(0, sd=1), "signal": mr.Gaussian(2, sd=1)})
    >>> curve = mr.roc(model, positive="signal")
    >>> round(curve.area, 6), round(curve.d_prime, 6)
    (0.92135, 2.0)
    """
    from scipy.special import ndtri_exp

    model = uncalibrated(model)
    require_two_classes(model, "A ROC curve")
    _check_points(points)
    yes, matrix = Matcher(model.classes).index(positive, "classes"), aligned(loss, model.classes).matrix()
    method = best_method(model, seed)
    false_alarms, hits, log_thresholds = _trace(_tangent(method, yes), points).T
    alarm = np.lexsort((-matrix[:, 1 - yes], matrix[:, yes]))[0]
    called = np.exp(method.rates(BayesRule(matrix, log(priors_of(model)))).log[alarm]).tolist()
    log_misranked = min(method.log_misranked(), math.log(0.5))
    with np.errstate(over="ignore"):
        thresholds = frozen(np.exp(log_thresholds))
    return Roc(
        model.classes[yes],
        model.classes[1 - yes],
        frozen(false_alarms.copy()),
        frozen(hits.copy()),
        thresholds,
        area=-math.expm1(log_misranked),
        d_prime=abs(math.sqrt(2) * float(ndtri_exp(log_misranked))),
        operating_point=(called[1 - yes], called[yes]),
        method=method.name,
        uncertainty=method.misranked_uncertainty() if isinstance(method, Points) else 0.0,
    )


def _tangent(method: Method, yes: int) -> Callable[[float], Floats]:
    """From the log of a slope to the point (false alarms, hits, log threshold) at which the curve has it."""
    if isinstance(method, Points):
        ratios, mass = Ranking.of(method.batches).favouring(yes)
        corners = np.vstack([[0, 0, np.inf], np.c_[np.cumsum(mass[:, [1 - yes, yes]], axis=0), ratios]])
        return lambda slope: corners[np.count_nonzero(ratios >= slope)]

    def at(slope: float) -> Floats:
        called = np.exp(method.rates(BayesRule.cutting(1 - yes, slope)).log[yes])
        return np.array([called[1 - yes], called[yes], slope])

    return at


def _trace(tangent: Callable[[float], Floats], points: int) -> Floats:
    """Split the chord that seems to cut off most, at the tangent parallel to it, until there are enough."""
    curve, bulges = [np.array([0, 0, np.inf]), np.array([1, 1, -np.inf])], [1.0]
    while len(curve) < points and max(bulges) > 0:
        widest = int(np.argmax(bulges))
        left, right = curve[widest : widest + 2]
        run, rise = right[:2] - left[:2]
        point = tangent(math.log(rise) - math.log(run)) if min(run, rise) > 0 else left
        bulge = run * (point[1] - left[1]) - rise * (point[0] - left[0])
        if bulge > 1e-13:
            curve.insert(widest + 1, np.r_[np.clip(point[:2], left[:2], right[:2]), point[2]])
            lengths = np.array([math.dist(point[:2], end[:2]) for end in (left, right)])
            bulges[widest : widest + 1] = bulge * (lengths / math.hypot(run, rise)) ** 3
        else:
            bulges[widest] = 0.0
    return np.array(curve)


@dataclass(frozen=True, eq=False, repr=False)
class RiskCurve(Displayed):
    """The Bayes risk as one class's prior runs from 0 to 1, with the other classes keeping their proportions.

    Attributes
    ----------
    label
        The class whose prior varies.
    priors, risks
        Its priors, and the Bayes risk at each. The curve is concave.
    fixed_risks
        At the same priors, the risk of the rule made for the model's own: a line that touches the curve.
    current, peak
        (prior, risk) at the model's own prior, and at the top of the curve. With two classes the peak is the
        minimax point.
    method, uncertainty
        As in `Risk`; the uncertainty is the greatest along the curve.
    """

    label: Label
    priors: Floats
    risks: Floats
    fixed_risks: Floats
    current: tuple[float, float]
    peak: tuple[float, float]
    method: str
    uncertainty: float

    def _tables(self) -> list[Table]:
        shown = np.unique(np.linspace(0, len(self.priors) - 1, 11).round().astype(int))
        rows = np.c_[self.priors, self.risks, self.fixed_risks][shown].tolist()
        spread = plus_or_minus(self.uncertainty)
        title = (
            f"Risk{spread} by the prior of {self.label!r}, greatest at {self.peak[0]:.4g} (by {self.method})"
        )
        return [Table(title, ["prior", "Bayes risk", "risk of the present rule"], rows)]


def risk_curve(
    model: BaseModel, loss: Loss | None = None, *, vary: Any = None, points: int = 51, seed: Seed = 0
) -> RiskCurve:
    """The Bayes risk as a prior varies, beside the risk of the rule that was made for the model's priors.

    Parameters
    ----------
    vary
        The class whose prior varies: by default the first.
    points
        How many evenly spaced priors to give.
    seed
        For models that must be simulated.

    Examples
    --------
    >>> curve = mr.risk_curve(mr.Model({"a": mr.Bernoulli(0.2), "b": mr.Bernoulli(0.6)}), points=5)
    >>> curve.risks.round(3).tolist(), np.round(curve.peak, 4).tolist()
    ([0.0, 0.25, 0.3, 0.25, 0.0], [0.3333, 0.3333])
    """
    model = uncalibrated(model)
    _check_points(points)
    matrix, own, method = aligned(loss, model.classes).matrix(), priors_of(model), best_method(model, seed)
    index = 0 if vary is None else Matcher(model.classes).index(vary, "classes")
    only = np.eye(len(own))[index]
    rest = (own if own[index] < 1 else 1) * (1 - only)
    ends, grid = np.array([only, rest / rest.sum()]), np.linspace(0, 1, points)
    priors, fixed = np.c_[grid, 1 - grid] @ ends, method.rates(BayesRule(matrix, log(own)))
    best = [(each, method.rates(BayesRule(matrix, log(each)))) for each in priors]
    spread = max(rates.uncertainty(each, matrix) for each, rates in best)
    return RiskCurve(
        label=model.classes[index],
        priors=frozen(grid),
        risks=frozen(np.array([rates.risk(each, matrix)[0] for each, rates in best])),
        fixed_risks=frozen(np.array([fixed.risk(each, matrix)[0] for each in priors])),
        current=(float(own[index]), fixed.risk(own, matrix)[0]),
        peak=_peak(method, matrix, ends, spread / 20),
        method=method.name,
        uncertainty=spread,
    )


def _peak(method: Method, matrix: Floats, ends: Floats, tolerance: float) -> tuple[float, float]:
    """The top of the Bayes risk between two sets of priors: the minimax point of a game with two classes."""

    def respond(shares: Floats) -> Floats:
        rates = method.rates(BayesRule(matrix, log(np.maximum(shares, 1e-300) @ ends)))
        return np.array([rates.risk(end, matrix)[0] for end in ends])

    if np.isinf(respond(np.array([0.5, 0.5]))).any():
        return 0.5, math.inf
    top = Game(respond, np.zeros(2), np.ones(2)).solve(tolerance=tolerance)
    return float(top.priors[0]), top.lower


def _check_points(points: int) -> None:
    if not isinstance(points, int | np.integer) or points < 2:
        raise InputError(f"`points` is {points!r}. Give a whole number from 2 up.")
