"""Bar charts: one row's reasons, and the worth of each next measurement."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError
from minrisk.explanation.reasons import Reasons, log_odds_parts
from minrisk.plot import canvas
from minrisk.plot.canvas import Entry
from minrisk.plot.lettering import SMALL, feature_text, height_of, number, width_of, wrapped
from minrisk.plot.palette import FAINT, INK, MUTED, NEUTRAL, class_colour, tint
from minrisk.plot.spread import check_drawable
from minrisk.theory.information import Measurement


def reasons(result: Reasons, *, row: int = 0, top: int = 8, ax: Axes | None = None) -> Axes:
    """What the prior and each feature gave to one row's log-odds, from the result of `minrisk.explain`.

    The `top` features that weighed most get a bar each, and the rest share one.
    """
    check_drawable(result, Reasons, "the result of minrisk.explain")
    if not isinstance(row, int | np.integer) or not -len(result) <= row < len(result):
        raise InputError(f"There is no row {row!r} among {len(result):,}. Count from 0.")
    if result.action[row] is None:
        raise InputError(f"Row {row} is impossible under the model, so it has no reasons. Pick another.")
    parts = log_odds_parts(result, row, _checked_top(top), feature_text, "{} more")
    names, values = zip(*parts, strict=True)
    leading, rival = result.leading[row], result.rival[row]
    colours = [class_colour(result.labels[side].codes[row]) for side in ("leading", "rival")]
    ax, fills = canvas.styled_axes(ax), [colours[int(value < 0)] for value in values]
    fills[:-1] = [tint(fill, 0.6) for fill in fills[:-1]]
    _bars(ax, names, np.array(values), fills, list(map(_with_sign, values)))
    ax.axhline(len(names) - 1.5, color=FAINT, lw=1)
    canvas.name_axes(ax, f"{result.measure} of {leading} against {rival}", "")
    runner_up = result.runner_up[row]
    ahead = "" if runner_up is None else f", ahead of {runner_up} by {number(result.margin[row])}"
    canvas.caption(ax, f"Action: {result.action[row]}{ahead}", INK)
    sides = zip(colours[::-1], (rival, leading), strict=True)
    canvas.legend(ax, [(Patch(facecolor=colour), f"speaks for {label}") for colour, label in sides])
    return ax


def _with_sign(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)


def measurements(result: Mapping[Any, Measurement], *, top: int = 12, ax: Axes | None = None) -> Axes:
    """The gain of each next measurement beside its price, for the `top` best.

    It takes the result of `minrisk.value_of_information` or `minrisk.mutual_information`.
    """
    wanted = "the result of minrisk.value_of_information or minrisk.mutual_information"
    check_drawable(result, Mapping, wanted)
    if not result or not all(isinstance(worth, Measurement) for worth in result.values()):
        raise InputError(f"There are no measurements to draw. Pass {wanted}, with something left to measure.")
    keys, worths = zip(*list(result.items())[: _checked_top(top)], strict=True)
    names = [" + ".join(map(feature_text, key if isinstance(key, tuple) else [key])) for key in keys]
    gains, prices, spreads = np.array([(each.gain, each.price, each.uncertainty) for each in worths]).T
    texts = [f"net {_with_sign(each.net)}" if prices.any() else number(each.gain) for each in worths]
    ax, priced = canvas.styled_axes(ax), np.flatnonzero(np.isfinite(prices) & (prices > 0))
    fills = [NEUTRAL if each.net > 0 else tint(NEUTRAL, 0.35) for each in worths]
    _bars(ax, names, gains, fills, texts, np.maximum(gains + spreads, np.where(np.isinf(prices), 0, prices)))
    if (rough := np.flatnonzero(spreads > 1e-3 * gains.max())).size:
        ax.errorbar(gains[rough], rough, xerr=spreads[rough], fmt="none", color=INK, lw=1)
    title = getattr(result, "_title", "Value of information")
    across = "expected fall in risk" if title.startswith("Value") else title[0].lower() + title[1:]
    canvas.name_axes(ax, across, "")
    canvas.caption(ax, f"The best {top} of {len(result)}" if len(result) > top else "")
    if prices.any():
        (tags,) = ax.plot(prices[priced], priced, "D", c=INK, mec="white", ms=7, clip_on=False, gid="prices")
        kinds = [(NEUTRAL, "gain, worth its price"), (tint(NEUTRAL, 0.35), "gain, not worth it")]
        entries: list[Entry] = [(Patch(facecolor=fill), label) for fill, label in kinds if fill in fills]
        canvas.legend(ax, [*entries, (tags, "price")])
    return ax


def _checked_top(top: int) -> int:
    if not isinstance(top, int | np.integer) or top < 1:
        raise InputError(f"`top` is {top!r}. Give the number of bars to show, from 1 up.")
    return top


def _bars(
    ax: Axes, names: Sequence[str], values: Floats, fills: list[str], texts: list[str], reach: Any = None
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
