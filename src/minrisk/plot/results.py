"""Figures of results: calibration, actions by classes, one row's reasons, and the worth of measurements."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch

from minrisk.analysis.information import Measurement
from minrisk.analysis.overall_risk import Risk, bayes_risk
from minrisk.analysis.reasons import Reasons
from minrisk.analysis.scorecard import Evaluation
from minrisk.arrays import Floats
from minrisk.decision.loss import Loss, aligned
from minrisk.errors import InputError
from minrisk.models.base import BaseModel
from minrisk.plot import canvas
from minrisk.plot.canvas import Entry
from minrisk.plot.lettering import SMALL, feature_text, height_of, number, percent, width_of, wrapped
from minrisk.plot.palette import FAINT, INK, MUTED, NEUTRAL, class_colour, tint
from minrisk.plot.spread import require

_MOST_WITH_COSTS = 10  # Classes, past which a cell has room for one number.
_MOST_WITH_TEXT = 40


def calibration(result: Evaluation, *, ax: Axes | None = None) -> Axes:
    """How often a class was the true one, against the probability given to it. Honesty is the diagonal.

    It takes the result of `minrisk.evaluate` or `minrisk.score`. A point's area is its share of the rows.
    """
    require(result, Evaluation, "the result of minrisk.evaluate or minrisk.score")
    ax, (label, predicted, observed, share) = canvas.prepared(ax), result.reliability
    colour = NEUTRAL if label is None else class_colour(result.classes.index(label))
    honest = ax.plot([0, 1], [0, 1], ":", color=MUTED, lw=1)[0]
    curve = ax.plot(predicted, observed, color=colour, lw=1.5, gid="reliability")[0]
    ax.scatter(predicted, observed, 16 + 300 * share, colour, edgecolors="white", zorder=3, clip_on=False)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.04, 1.04))
    followed = "the likeliest class" if label is None else label
    canvas.name_axes(ax, f"probability given to {followed}", "how often it was the true class")
    measured = f"measured: off by {number(result.calibration_error, 2)} on average"
    canvas.legend(ax, [(curve, measured), (honest, "perfectly calibrated")])
    return ax


def outcomes(
    result: Evaluation | Risk | BaseModel, loss: Loss | None = None, *, ax: Axes | None = None
) -> Axes:
    """Actions by true classes: how many rows fall in each cell, shaded by its part of the cost.

    It takes the result of `minrisk.evaluate` or `minrisk.score`; or with its loss, a model or a `Risk`.
    """
    require(
        result, Evaluation | Risk | BaseModel, "a model, or the result of minrisk.evaluate, score or risk"
    )
    result = (
        bayes_risk(result, loss, precision=_precision(result, loss))
        if isinstance(result, BaseModel)
        else result
    )
    if isinstance(result, Evaluation):
        amounts, costs, total = result.counts, result.costs, f"Measured cost {number(result.cost)} a row"
    else:
        amounts, costs, total = result.table, _parts_of(result, loss), f"Risk {number(result.value)} a row"
    ax, (actions, classes) = canvas.prepared(ax), costs.shape
    roomy = classes <= _MOST_WITH_COSTS
    size = SMALL if classes <= 6 else 7.5 if roomy else 6.5
    names = [wrapped(action, 120 if roomy else 260, max(size, 8)) for action in result.actions]
    margin = 30 + max(width_of(name, max(size, 8)) for name in names)
    pitch = max((canvas.panel(ax)[0] - margin) / classes, 48 if roomy else min(17, 700 / classes))
    heading = canvas.name_columns(ax, result.classes, pitch, max(size, 8))
    step = max(38 if roomy else min(15, 700 / actions), *(height_of(name, SMALL) for name in names))
    canvas.resize(ax, width=margin + pitch * classes, height=step * actions + heading + 60)
    canvas.name_ticks(ax.yaxis, names, max(size, 8))
    depth = _shade_cells(ax, costs)
    for i, j in np.ndindex(costs.shape if classes <= _MOST_WITH_TEXT else (0, 0)):
        if text := _cell_text(amounts[i, j], costs[i, j], roomy=roomy):
            canvas.write(ax, text, (j, i), size=size, colour="white" if depth[i, j] > 0.62 else INK)
    canvas.name_axes(ax, "true class", "action")
    canvas.caption(ax, f"{total}. The darker a cell, the greater its part of that.")
    return ax


def _precision(model: BaseModel, loss: Loss | None) -> float:
    """What a figure can show of a simulated risk."""
    matrix = aligned(loss, model.classes).matrix()
    return 1e-3 * (float(np.ptp(matrix[np.isfinite(matrix)])) or 1)


def _parts_of(risk: Risk, loss: Loss | None) -> Floats:
    costs = aligned(loss, risk.classes)
    if costs.actions != risk.actions:
        raise InputError(
            "The risk is of other actions than this loss has. Pass the loss that it was found for."
        )
    return risk.table * np.where(risk.table > 0, costs.matrix(), 0)


def _shade_cells(ax: Axes, costs: Floats) -> Floats:
    """Gives each cell's depth of colour, from 0 to 1. A gain is as dark as a cost of its size."""
    sizes = np.abs(costs)
    depth = np.minimum(sizes / (sizes[np.isfinite(sizes)].max(initial=0) or 1), 1)
    colours = LinearSegmentedColormap.from_list("cost", ["white", NEUTRAL])
    y, x = (np.arange(count + 1) - 0.5 for count in costs.shape)
    ax.pcolormesh(x, y, depth, cmap=colours, vmin=0, vmax=1, edgecolors=FAINT, lw=0.5, gid="cells")
    ax.set(xlim=(x[0], x[-1]), ylim=(y[-1], y[0]))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return np.asarray(depth)


def _cell_text(amount: Any, cost: float, *, roomy: bool) -> str:
    counted = isinstance(amount, np.integer)
    if not roomy:
        return "" if amount < 0.0005 else f"{amount}" if counted else f"{100 * amount:.1f}"
    text = f"{amount:,}" if counted else percent(amount)
    return text + (f"\n{'cost' if cost > 0 else 'gain'} {number(abs(cost), 2)}" if cost else "")


def reasons(result: Reasons, *, row: int = 0, top: int = 8, ax: Axes | None = None) -> Axes:
    """What the prior and each feature gave to one row's log-odds, from the result of `minrisk.explain`.

    The `top` features that weighed most get a bar each, and the rest share one.
    """
    require(result, Reasons, "the result of minrisk.explain")
    if not isinstance(row, int | np.integer) or not -len(result) <= row < len(result):
        raise InputError(f"There is no row {row!r} among {len(result):,}. Count from 0.")
    if result.action[row] is None:
        raise InputError(f"Row {row} is impossible under the model, so it has no reasons. Pick another.")
    weights = result.contributions[row]
    order = [index for index in np.argsort(-np.abs(weights), kind="stable") if weights[index]]
    shown, rest = order[: _checked_top(top)], order[top:]
    parts = [("prior", result.prior[row]), *((feature_text(result.features[i]), weights[i]) for i in shown)]
    parts += [(f"{len(rest)} more", weights[rest].sum())] * bool(rest)
    parts += [("calibration", result.calibration[row])] * bool(result.calibration[row])
    names, values = zip(*parts, ("in all", result.log_odds[row]), strict=True)
    pair = [result._labels[side][[row]] for side in ("leading", "rival")]
    (leading, rival), colours = (
        [each.decoded()[0] for each in pair],
        [class_colour(each.codes[0]) for each in pair],
    )
    ax, fills = canvas.prepared(ax), [colours[int(value < 0)] for value in values]
    _bars(
        ax,
        names,
        np.array(values),
        [tint(fill, 0.6) for fill in fills[:-1]] + fills[-1:],
        list(map(_signed, values)),
    )
    ax.axhline(len(names) - 1.5, color=FAINT, lw=1)
    canvas.name_axes(ax, f"log-odds of {leading} against {rival}", "")
    runner_up = result.runner_up[row]
    ahead = "" if runner_up is None else f", ahead of {runner_up} by {number(result.margin[row])}"
    canvas.caption(ax, f"Action: {result.action[row]}{ahead}", INK)
    sides = zip(colours[::-1], (rival, leading), strict=True)
    canvas.legend(ax, [(Patch(facecolor=colour), f"speaks for {label}") for colour, label in sides])
    return ax


def _signed(value: float) -> str:
    return "+" * bool(value > 0) + number(value)


def measurements(result: Mapping[Any, Measurement], *, top: int = 12, ax: Axes | None = None) -> Axes:
    """The gain of each next measurement beside its price, for the `top` best.

    It takes the result of `minrisk.value_of_information` or `minrisk.mutual_information`.
    """
    wanted = "the result of minrisk.value_of_information or minrisk.mutual_information"
    require(result, Mapping, wanted)
    if not result or not all(isinstance(worth, Measurement) for worth in result.values()):
        raise InputError(f"There are no measurements to draw. Pass {wanted}, with something left to measure.")
    keys, worths = zip(*list(result.items())[: _checked_top(top)], strict=True)
    names = [" + ".join(map(feature_text, key if isinstance(key, tuple) else [key])) for key in keys]
    gains, prices, spreads = np.array([(each.gain, each.price, each.uncertainty) for each in worths]).T
    texts = [f"net {_signed(each.net)}" if prices.any() else number(each.gain) for each in worths]
    ax, priced = canvas.prepared(ax), np.flatnonzero(np.isfinite(prices) & prices.any())
    fills = [NEUTRAL if each.net > 0 else tint(NEUTRAL, 0.35) for each in worths]
    _bars(ax, names, gains, fills, texts, np.maximum(gains + spreads, np.where(np.isinf(prices), 0, prices)))
    if (rough := np.flatnonzero(spreads > 1e-3 * gains.max())).size:
        ax.errorbar(gains[rough], rough, xerr=spreads[rough], fmt="none", color=INK, lw=1)
    title = getattr(result, "_title", "Value of information")
    canvas.name_axes(
        ax, "expected fall in risk" if title.startswith("Value") else title[0].lower() + title[1:], ""
    )
    canvas.caption(ax, f"The best {top} of {len(result)}" if len(result) > top else "")
    if prices.any():
        tags = ax.plot(
            prices[priced], priced, "D", color=INK, mec="white", ms=7, clip_on=False, gid="prices"
        )[0]
        kinds = [(NEUTRAL, "gain, worth its price"), (tint(NEUTRAL, 0.35), "gain, not worth it")]
        entries: list[Entry] = [(Patch(facecolor=fill), label) for fill, label in kinds if fill in fills]
        canvas.legend(ax, [*entries, (tags, "price")])
    return ax


def _checked_top(top: int) -> int:
    if not isinstance(top, int | np.integer) or top < 1:
        raise InputError(f"`top` is {top!r}. Give the number of bars to show, from 1 up.")
    return top


def _bars(
    ax: Axes,
    names: Sequence[str],
    values: Floats,
    fills: Sequence[str],
    texts: Sequence[str],
    reach: Floats | None = None,
) -> None:
    """Named bars from the top down, each with a text past its end, or past its `reach`."""
    longest = 1.25 * np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    lengths = np.nan_to_num(values, posinf=longest, neginf=-longest)
    reach = lengths if reach is None else reach
    labels = [wrapped(name, canvas.panel(ax)[0] / 3, SMALL) for name in names]
    step = max(21, *(height_of(label, SMALL) + 4 for label in labels))
    canvas.resize(ax, height=step * len(names) + 72)
    ax.barh(range(len(names)), lengths, 14 / step, color=list(fills), gid="bar")
    ax.axvline(0, color=MUTED, lw=0.8)
    for place, (end, text) in enumerate(zip(reach, texts, strict=True)):
        canvas.write(ax, text, (end, place), (-7 if end < 0 else 7, 0), size=SMALL)
    low, high = reach.min(initial=0), reach.max(initial=0)
    across = canvas.panel(ax)[0] - 20 - max(width_of(label, SMALL) for label in labels)
    share = min((12 + max(width_of(text, SMALL) for text in texts)) / across, 0.4)
    margin = (high - low or 1) * share / (1 - share * (1 + (low < 0)))
    ax.set(xlim=(low - margin * (low < 0), high + margin), ylim=(len(names) - 0.4, -0.6))
    canvas.name_ticks(ax.yaxis, labels)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
