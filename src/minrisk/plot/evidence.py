"""Figures of what labelled and watched rows show: decision curves, sweeps, subsets and periods."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from minrisk.core.base.arrays import Floats
from minrisk.core.measuring.evaluation import Evaluation
from minrisk.core.measuring.off_policy import OffPolicyEvaluation
from minrisk.monitoring.periods import Monitoring, Period
from minrisk.plot import canvas
from minrisk.plot.canvas import Entry
from minrisk.plot.lettering import SMALL, number
from minrisk.plot.palette import INK, MUTED, NEUTRAL, class_colour, class_line, tint
from minrisk.plot.spread import check_drawable
from minrisk.theory.thresholds import ThresholdTable
from minrisk.validation.decision_curve import DecisionCurve
from minrisk.validation.sweep import Sweep

_MOST_NAMES = 24


def decision_curve(curves: DecisionCurve | Mapping[str, DecisionCurve], *, ax: Axes | None = None) -> Axes:
    """Net benefit with its 95% band, against treating all and none."""
    named = curves if isinstance(curves, Mapping) else {"model": curves}
    for curve in named.values() or [None]:
        check_drawable(curve, DecisionCurve, "the result of minrisk.decision_curve")
    ax, entries = canvas.styled_axes(ax), list[Entry]()
    for index, (name, each) in enumerate(named.items()):
        order, style = each.thresholds.argsort(), class_line(index)
        x = each.thresholds[order]
        ax.fill_between(x, *each.intervals["net_benefit"][order].T, color=style["color"], alpha=0.12, lw=0)
        entries.append((ax.plot(x, each.net_benefit[order], lw=2, gid="benefit", **style)[0], name))
    entries.append((ax.plot(x, each.treat_all[order], "--", color=MUTED, lw=1.2, gid="all")[0], "treat all"))
    entries.append((ax.axhline(0, color=INK, lw=1), "treat none"))
    top = max(max(each.net_benefit.max(), each.treat_all.max()) for each in named.values())
    ax.set(xlim=(0, min(1.02 * x[-1], 1)), ylim=(-0.25 * top, 1.15 * top) if top > 0 else None)
    across = f"threshold: the probability of {each.positive} at which to treat"
    canvas.name_axes(ax, across, "net benefit a row")
    canvas.legend(ax, entries)
    return ax


def gain_curve(result: OffPolicyEvaluation, *, ax: Axes | None = None) -> Axes:
    """The gain against the share treated, with its 95% band, beside the rule's own share and gain."""
    check_drawable(result, OffPolicyEvaluation, "the result of minrisk.score or evaluate with `action`")
    ax, curve = canvas.styled_axes(ax), result.curve
    x, none = 100 * curve.shares, curve.untreated
    band = ax.fill_between(x, *curve.intervals.T, color=NEUTRAL, alpha=0.15, lw=0)
    own = 100 * (1 - result.action_shares[none]), result.constants[none].gain.value
    entries: list[Entry] = [
        (ax.plot(x, curve.gains, color=NEUTRAL, lw=2.2, gid="gain")[0], "the most promising first"),
        (band, "95% interval"),
        (ax.plot(*own, "o", color=class_colour(1), zorder=3, clip_on=False, gid="rule")[0], "the rule"),
    ]
    if np.isfinite(curve.gains[-1]):
        entries.append((ax.plot([0, 100], [0, curve.gains[-1]], "--", color=MUTED, lw=1.2)[0], "at random"))
    ax.axhline(0, color=INK, lw=1)
    ax.margins(x=0)
    canvas.name_axes(ax, f"per cent treated; the rest get {none}", "gain a row")
    canvas.legend(ax, entries)
    return ax


def sweep(result: Sweep, *, ax: Axes | None = None) -> Axes:
    """The cost along a parameter, beside today's rule and the best constant action."""
    check_drawable(result, Sweep, "the result of minrisk.sweep")
    ax, x = canvas.styled_axes(ax), result.values
    ax.fill_between(x, *result.intervals.T, color=NEUTRAL, alpha=0.15, lw=0)
    entries: list[Entry] = [
        (ax.plot(x, result.costs, color=NEUTRAL, lw=2.2, zorder=3, gid="cost")[0], "decided afresh"),
        (ax.plot(x, result.baselines, ":", color=MUTED, lw=1.5, gid="baseline")[0], "best constant action"),
    ]
    if result.nearly_best is not None and result.current is not None:
        kept = ax.plot(x, result.fixed_costs, "--", color=INK, lw=1.1, gid="fixed")[0]
        span = ax.axvspan(*result.nearly_best, color=tint(MUTED, 0.12), lw=0, zorder=0)
        entries.append((kept, f"today's rule, made for {number(result.current)}"))
        entries.append((span, "it stays nearly best"))
    if (even := result.break_even) is not None:
        mark = ax.axvline(even, color=class_colour(1), lw=1.2, gid="even")
        whose = "break-even" if result.current is None else "today's rule breaks even"
        entries.append((mark, f"{whose}: {number(even)}"))
    ax.margins(x=0)
    canvas.name_axes(ax, result.parameter, "cost a row")
    canvas.legend(ax, entries)
    return ax


def thresholds(result: ThresholdTable, *, ax: Axes | None = None) -> Axes:
    """The cut-offs along a column of the loss, such as the amount. It takes `minrisk.thresholds`' table."""
    check_drawable(result, ThresholdTable, "the result of minrisk.thresholds with `over`")
    ax, x = canvas.styled_axes(ax), np.array(list(result))
    curves: dict[str, Floats] = {}
    for at, each in enumerate(result.values()):
        actions, cuts = each.shown()
        for below, above, cut in zip(actions, actions[1:], cuts[:, 0], strict=False):
            curves.setdefault(f"{below} below, {above} above", np.full(len(x), np.nan))[at] = cut
    entries: list[Entry] = []
    for index, (name, y) in enumerate(curves.items()):
        entries.append((ax.plot(x, y, marker="o", ms=3, gid="cut", **class_line(index))[0], name))
    ax.set(ylim=(0, None), xscale="log" if 0 < 300 * x[0] < x[-1] else "linear")
    canvas.name_axes(ax, result.column, f"P({each.about} | x)")
    canvas.legend(ax, entries)
    return ax


def costs(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The measured cost with its 95% interval, for all the rows and for each value of `by`."""
    check_drawable(result, Evaluation, "the result of minrisk.evaluate or minrisk.score")
    ax, parts = canvas.styled_axes(ax), [result, *result.by.values()]
    real = _draw_intervals(ax, parts)
    (promised,) = ax.plot([each.promised for each in parts], "D", color=class_colour(1), ms=4, gid="promised")
    (best,) = ax.plot([each.baseline for each in parts], "_", color=INK, ms=12, gid="baseline")
    entries = [(real, "measured, with 95% interval"), (promised, "expected"), (best, "best constant action")]
    return _by_name(ax, ["all", *("(blank)" if label is None else label for label in result.by)], entries)


def monitor(result: Monitoring, *, ax: Axes | None = None) -> Axes:
    """The expected and the real cost by period, with the alerts marked."""
    check_drawable(result, Monitoring, "the result of minrisk.monitor")
    ax, expected = canvas.styled_axes(ax), [each.expected_cost for each in result]
    (curve,) = ax.plot(expected, "D-", color=class_colour(1), ms=4, lw=1.5, gid="expected")
    level = ax.axhline(result.reference.expected_cost, color=INK, lw=1, linestyle=":")
    entries: list[Entry] = [(curve, "expected"), (level, "expected in the reference")]
    if any(each.outcomes for each in result):
        entries.append((_draw_intervals(ax, [each.of_all for each in result]), "real, with 95% interval"))
        (best,) = ax.plot([each.baseline for each in result], "_", color=INK, ms=9, zorder=4, gid="baseline")
        entries.append((best, "best constant action"))
    marks = [
        ax.axvspan(at - 0.5, at + 0.5, color=tint(MUTED, 0.18), lw=0, zorder=0, gid="alert")
        for at, each in enumerate(result)
        if each.alerts
    ]
    return _by_name(ax, [each.name for each in result], entries + [(mark, "alert") for mark in marks[:1]])


def _draw_intervals(ax: Axes, parts: Sequence[Evaluation | OffPolicyEvaluation | Period]) -> Line2D:
    """Each part's measured cost, on its interval."""
    low, high = np.transpose([each.interval for each in parts])
    ax.vlines(np.arange(len(parts)), low, high, color=NEUTRAL, lw=1.5, gid="interval")
    return ax.plot([each.cost for each in parts], "o", color=NEUTRAL, zorder=3, gid="cost")[0]


def _by_name(ax: Axes, names: Sequence[object], entries: Sequence[Entry]) -> Axes:
    step = -(-len(names) // _MOST_NAMES)
    ax.set_xlim(-0.5, len(names) - 0.5)
    shown = [name if at % step == 0 else "" for at, name in enumerate(names)]
    drop = canvas.name_columns(ax, shown, step * canvas.room(ax)[0] / len(names)) - SMALL
    canvas.name_axes(ax, "", "cost a row")
    canvas.legend(ax, entries, drop=drop)
    return ax
