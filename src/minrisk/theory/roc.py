"""The ROC curve: implied by a model's likelihoods, or measured on labelled rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from minrisk.core.base.arrays import Floats, Seed
from minrisk.core.base.display import Displayed, Table, plus_or_minus
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import Label
from minrisk.core.decision.loss import Loss
from minrisk.core.measuring.figures import area_under_curve
from minrisk.core.models.checks import likelihoods_of, require_two_classes
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rules.bayes import BayesRule, log_ratio
from minrisk.core.rules.positive import positive_class
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.theory.rates.methods import Method, best_method, labelled_points
from minrisk.theory.rates.points import LabelledBatch, Points, RankedRatios
from minrisk.theory.rates.table import Z_99


@dataclass(frozen=True, eq=False, repr=False)
class Roc(Displayed):
    """The receiver operating characteristic of the likelihood ratio.

    Attributes
    ----------
    positive, negative
        The classes.
    false_alarm_rates, hit_rates
        Points from (0, 0) to (1, 1): the shares of negative and of positive rows that are called positive.
    thresholds
        For each point, the p(x | positive) / p(x | negative) from which rows are called positive.
        Where the model's priors are unknown, it is the odds on the positive class.
    area
        The probability that a positive row has a higher ratio than a negative one, with ties counting half.
        It is computed on its own, not from the points.
    d_prime
        √2 Φ⁻¹(area). For Gaussians that share a covariance, it is the means' Mahalanobis distance.
    operating_point
        The false-alarm and hit rates of the Bayes rule: of the action that costs least for a positive row.
    method, uncertainty
        As in `Risk`, or "labelled rows". The uncertainty is that of the area; on rows it is DeLong's.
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
        area = f"{self.area:.6g}{plus_or_minus(self.uncertainty)}"
        title = f"ROC for {self.positive!r}: area {area}, d′ {self.d_prime:.4g} (by {self.method})"
        return [Table(title, ["", "false alarms", "hits"], [["Bayes rule", *self.operating_point]])]


def roc(
    model: PosteriorModel | Rule,
    loss: Loss | None = None,
    *,
    positive: Any = None,
    points: int = 65,
    seed: Seed = 0,
    rows: Any = None,
    target: Any = None,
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
    rows, target
        Labelled rows to measure the curve on. Without them it is the one that the model's densities or its
        simulated rows imply.

    Examples
    --------
    >>> model = mr.Model({"noise": mr.Gaussian(0, sd=1), "signal": mr.Gaussian(2, sd=1)})
    >>> curve = mr.roc(model, positive="signal")
    >>> round(curve.area, 6), round(curve.d_prime, 6)
    (0.92135, 2.0)
    """
    from scipy.special import ndtri_exp

    whole = as_rule(model, loss)
    model = whole.model
    require_two_classes(model, "A ROC curve")
    check_points(points)
    yes, matrix = positive_class(model, positive), whole.implied_loss.matrix()
    method: Method
    if rows is None and target is None:
        method = best_method(likelihoods_of(model, "A ROC curve", say=False), seed)
        rule = BayesRule.of(model, matrix)
        curve = _trace(_tangent(method, yes), points)
        log_misranked = min(method.log_misranked(), math.log(0.5))
        uncertainty = method.misranked_uncertainty() if isinstance(method, Points) else 0.0
    else:
        method, rule = labelled_points(model, rows, target)[0], BayesRule(matrix, model.log_priors)
        ranked = RankedRatios.of(method.batches)
        curve = _thin_corners(_corners(ranked, yes), points)
        log_misranked, uncertainty = ranked.log_misranked(), _area_uncertainty(method, yes)
    false_alarms, hits, log_thresholds = curve.T.copy()
    alarm = np.lexsort((-matrix[:, 1 - yes], matrix[:, yes]))[0]
    called = np.exp(method.rates(rule).log[alarm]).tolist()
    with np.errstate(over="ignore"):
        thresholds = np.exp(log_thresholds)
    return Roc(
        model.classes[yes],
        model.classes[1 - yes],
        false_alarms,
        hits,
        thresholds,
        area=-math.expm1(log_misranked),
        d_prime=0.0 - math.sqrt(2) * float(ndtri_exp(min(log_misranked, 0))),
        operating_point=(called[1 - yes], called[yes]),
        method=method.name,
        uncertainty=uncertainty,
    )


def _corners(ranked: RankedRatios, yes: int) -> Floats:
    """(false alarms, hits, log threshold) at every value of the ratio, from (0, 0) up."""
    ratios, mass = ranked.favouring(yes)
    return np.vstack([[0, 0, np.inf], np.c_[np.minimum(mass[:, [1 - yes, yes]].cumsum(axis=0), 1), ratios]])


def _area_uncertainty(method: Points, yes: int) -> float:
    """The half-width of DeLong's 99% interval, on labelled rows."""
    (batch,) = cast(Sequence[LabelledBatch], method.batches)
    scores = (log_ratio(batch.log_likelihood) * (1 - 2 * yes)).round(10)
    weights = np.full(len(scores), 1 / len(scores))
    area = area_under_curve(scores, batch.truth == yes, weights)
    return Z_99 * float(np.linalg.norm(weights * area.influence))


def _thin_corners(corners: Floats, points: int) -> Floats:
    """Corners at even steps along the curve."""
    if len(corners) <= points:
        return corners
    along = corners[:, :2].sum(axis=1)
    return corners.take(np.unique(along.searchsorted(np.linspace(0, along[-1], points))), axis=0)


def _tangent(method: Method, yes: int) -> Callable[[float], Floats]:
    """From the log of a slope to the point (false alarms, hits, log threshold) at which the curve has it."""
    if isinstance(method, Points):
        corners = _corners(RankedRatios.of(method.batches), yes)
        return lambda slope: corners[np.count_nonzero(corners[1:, 2] >= slope)]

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


def check_points(points: int) -> None:
    if not isinstance(points, int | np.integer) or points < 2:
        raise InputError(f"`points` is {points!r}. Give a whole number from 2 up.")
