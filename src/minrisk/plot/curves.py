"""Curves of a whole rule: risk by prior, ROC, Chernoff's bound, and error against reject rate."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from minrisk.analysis import curves
from minrisk.analysis.bounds import ErrorBounds, error_bounds
from minrisk.analysis.curves import RiskCurve, Roc
from minrisk.analysis.rates.methods import best_method
from minrisk.analysis.rates.structure import priors_of, require_two_classes, uncalibrated
from minrisk.arrays import Floats
from minrisk.decision.loss import Loss, aligned
from minrisk.decision.risks import conditional_risk, least
from minrisk.errors import InputError
from minrisk.models.base import BaseModel
from minrisk.models.rules import BayesRule
from minrisk.plot import canvas
from minrisk.plot.canvas import Entry
from minrisk.plot.lettering import number, percent
from minrisk.plot.palette import INK, MUTED, NEUTRAL, hedges, mistakes, tint
from minrisk.plot.plane import true_classes
from minrisk.plot.spread import require

_STEPS = 36


def risk_curve(
    model: BaseModel | RiskCurve, loss: Loss | None = None, *, vary: Any = None, ax: Axes | None = None
) -> Axes:
    """The Bayes risk against a prior, with the present rule's straight line and the minimax point.

    It takes the arguments of `minrisk.risk_curve`, or its result.
    """
    curve = model if isinstance(model, RiskCurve) else curves.risk_curve(model, loss, vary=vary)
    ax, (prior, risk), (worst_prior, worst) = canvas.prepared(ax), curve.current, curve.peak
    entries: list[Entry] = [
        (ax.plot(curve.priors, curve.risks, color=NEUTRAL, lw=2.2, zorder=3, gid="bayes")[0], "Bayes risk"),
        (
            ax.plot(curve.priors, curve.fixed_risks, "--", color=INK, lw=1.1, gid="fixed")[0],
            "present rule, held fixed",
        ),
        (canvas.spot(ax, prior, risk, "current"), f"now: {number(risk)} at {number(prior)}"),
    ]
    if np.isfinite(worst):
        name = "greatest" if isinstance(model, BaseModel) and len(model.classes) > 2 else "minimax"
        ax.axhline(worst, color=MUTED, lw=0.8, linestyle=":")
        peak = canvas.spot(ax, worst_prior, worst, "peak", NEUTRAL, "D")
        entries.append((peak, f"{name}: {number(worst)} at {number(worst_prior)}"))
    finite = curve.risks[np.isfinite(curve.risks)]
    low, high = finite.min(initial=0), finite.max(initial=0)
    ax.set(xlim=(0, 1), ylim=(low, min(ax.get_ylim()[1], low + 2 * (high - low)) if high > low else None))
    canvas.name_axes(ax, f"prior P({curve.label})", "risk")
    _say_if_simulated(ax, curve.method, curve.uncertainty)
    canvas.legend(ax, entries)
    return ax


def roc(
    model: BaseModel | Roc, loss: Loss | None = None, *, positive: Any = None, ax: Axes | None = None
) -> Axes:
    """The ROC curve, with the Bayes rule's operating point.

    It takes the arguments of `minrisk.roc`, or its result. `positive` is by default the second class.
    """
    require(model, BaseModel | Roc, "a model of two classes, or the result of minrisk.roc")
    if not isinstance(model, Roc):
        model = curves.roc(model, loss, positive=model.classes[-1] if positive is None else positive)
    ax, x, y, (false_alarms, hits) = (
        canvas.prepared(ax),
        model.false_alarm_rates,
        model.hit_rates,
        model.operating_point,
    )
    ax.fill_between(x, y, color=tint(NEUTRAL, 0.1), lw=0)
    curve = ax.plot(x, y, color=NEUTRAL, lw=2.2, clip_on=False, zorder=3, gid="roc")[0]
    entries: list[Entry] = [
        (curve, f"area {number(model.area)}, d′ = {number(model.d_prime)}"),
        (ax.plot([0, 1], [0, 1], ":", color=MUTED, lw=1)[0], "guessing"),
        (
            canvas.spot(ax, false_alarms, hits, "operating"),
            f"Bayes rule: {percent(hits)} hits, {percent(false_alarms)} false alarms",
        ),
    ]
    ax.set(xlim=(0, 1), ylim=(0, 1))
    canvas.name_axes(
        ax, f"false alarms: {model.negative} taken for {model.positive}", f"hits: {model.positive} found"
    )
    _say_if_simulated(ax, model.method, model.uncertainty)
    canvas.legend(ax, entries)
    return ax


def chernoff(model: BaseModel | ErrorBounds, *, ax: Axes | None = None) -> Axes:
    """Of two classes, the bound P₁ˢ P₂¹⁻ˢ ∫ p₁ˢ p₂¹⁻ˢ dx on the error, against s.

    Its least value is Chernoff's bound, and that at s = ½ is Bhattacharyya's. It takes a model, or the result
    of `minrisk.error_bounds`.
    """
    require(model, BaseModel | ErrorBounds, "a model of two classes, or the result of minrisk.error_bounds")
    if isinstance(model, BaseModel):
        require_two_classes(model, "The Chernoff curve")
    bounds = model if isinstance(model, ErrorBounds) else error_bounds(model)
    if bounds.s is None:
        raise InputError("The Chernoff curve needs two classes. Make a model of two of them.")
    ax = canvas.prepared(ax)
    ax.plot(bounds.exponents, bounds.curve, color=NEUTRAL, lw=2.2, gid="bound")
    tightest = canvas.spot(ax, bounds.s, bounds.chernoff, "chernoff")
    halfway = canvas.spot(ax, 0.5, bounds.bhattacharyya, "bhattacharyya", MUTED, "D")
    if 0 < bounds.chernoff < bounds.curve.max() / 50:
        canvas.log_scale(ax)
    else:
        ax.set_ylim(bottom=0)
    ax.set_xlim(0, 1)
    canvas.name_axes(ax, f"s, the exponent of {next(iter(bounds.pairs))[0]}", "bound on the error")
    _say_if_simulated(ax, bounds.method, bounds.uncertainty)
    entries = [
        (tightest, f"Chernoff: {number(bounds.chernoff)} at s = {number(bounds.s)}"),
        (halfway, f"Bhattacharyya: {number(bounds.bhattacharyya)}"),
    ]
    canvas.legend(ax, entries)
    return ax


def error_reject(
    model: BaseModel,
    loss: Loss | None = None,
    *,
    rows: Any = None,
    target: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of rows decided wrongly against the share rejected, as rejecting gets cheaper.

    Parameters
    ----------
    loss
        Zero-one if left out. If it has a reject action, the rule's own point is marked.
    rows, target
        Labelled rows, on which the curve is measured. Without them it follows from the model's densities.
    """
    require(model, BaseModel, "a Model, or network.model(variable)")
    if (rows is None) != (target is None):
        raise InputError("A measured curve needs both `rows` and `target`. Pass both, or neither.")
    matrix = aligned(loss, model.classes).matrix()
    if rows is None:
        curve, own, note = _expected_trade(uncalibrated(model), matrix)
    else:
        curve, own, note = _measured_trade(
            model.posterior(rows), true_classes(rows, target, model.classes), matrix
        )
    ax = canvas.prepared(ax)
    ax.plot(*curve.T, color=NEUTRAL, lw=2.2, clip_on=False, zorder=3, gid="trade")
    ax.set(xlim=(0, 1), ylim=(0, 1.1 * max(curve[:, 1].max(), own[1]) or 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    canvas.name_axes(ax, "rows rejected", "rows decided wrongly")
    canvas.caption(ax, note)
    label = f"Bayes rule: {percent(own[0])} rejected, {percent(own[1])} wrong"
    canvas.legend(ax, [(canvas.spot(ax, own[0], own[1], "operating"), label)])
    return ax


def _expected_trade(model: BaseModel, matrix: Floats) -> tuple[Floats, Floats, str]:
    """Points (rejected, wrong) along the curve, the point of the whole loss, and small print."""
    method, priors, firm = best_method(model, 0), priors_of(model), matrix[~hedges(matrix)]

    def point(costs: Floats, wrong: Any, rejecting: Any) -> Floats:
        joint = np.exp(method.rates(BayesRule(costs, model._log_priors)).log[: len(costs)]) * priors
        return np.array([joint[rejecting].sum(), joint[: len(wrong)][wrong].sum()])

    def at(cost: float) -> Floats:
        return np.r_[point(np.r_[firm, [np.full(len(priors), cost)]], mistakes(firm), -1), cost]

    finite = firm[np.isfinite(firm)]
    curve = [np.r_[point(firm, mistakes(firm), []), finite.max()], np.array([1, 0, finite.min()])]
    for _ in range(_STEPS):  # Halve the range of costs behind the longest stretch of the curve.
        steps = np.diff(curve, axis=0)
        lengths = np.hypot(steps[:, 0], steps[:, 1] / (curve[0][1] or 1))
        longest = int(np.argmax(lengths * (steps[:, 2] < -1e-4 * np.ptp(finite))))
        curve.insert(longest + 1, at(curve[longest][2] + steps[longest, 2] / 2))
    return np.array(curve)[:, :2], point(matrix, mistakes(matrix), hedges(matrix)), f"By {method.name}"


def _measured_trade(posterior: Floats, truth: Any, matrix: Floats) -> tuple[Floats, Floats, str]:
    """The same on rows, of which the riskiest are rejected first."""
    usable = (truth >= 0) & ~np.isnan(posterior).any(axis=1)
    if not usable.any():
        raise InputError("No row has a class that the model knows. Check `target`.")
    risks, truth, firm = conditional_risk(posterior[usable], matrix), truth[usable], ~hedges(matrix)
    wrong, risk = mistakes(matrix)[firm][least(risks[:, firm]), truth], risks[:, firm].min(axis=1)
    _, level, counts = np.unique(-risk, return_inverse=True, return_counts=True)
    rejected, spared = (np.r_[0, np.cumsum(each)] for each in (counts, np.bincount(level, wrong)))
    shown = np.unique(np.linspace(0, len(counts), 500).round().astype(int))
    chosen = least(risks)
    own = np.array([np.mean(~firm[chosen]), np.mean(mistakes(matrix)[chosen, truth])])
    return np.c_[rejected, wrong.sum() - spared][shown] / len(truth), own, f"Measured on {len(truth):,} rows"


def _say_if_simulated(ax: Axes, method: str, uncertainty: float) -> None:
    canvas.caption(ax, f"By {method}, to within {number(uncertainty, 2)}" if uncertainty else "")
