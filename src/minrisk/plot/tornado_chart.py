"""The tornado chart: how far each uncertain parameter can move a rule's saving."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from minrisk.core.base.errors import InputError
from minrisk.plot import canvas
from minrisk.plot.canvas import Entry
from minrisk.plot.lettering import SMALL, height_of, number, wrapped
from minrisk.plot.palette import INK, MUTED, class_colour
from minrisk.plot.spread import check_drawable
from minrisk.validation.doubt.uncertainty import Uncertainty


def tornado(result: Uncertainty, *, ax: Axes | None = None) -> Axes:
    """The saving as each parameter alone crosses its 95% interval, from `minrisk.uncertainty`."""
    check_drawable(result, Uncertainty, "the result of minrisk.uncertainty")
    if not result.swings or not np.isfinite(result.saving):
        raise InputError("A tornado chart needs a finite saving, and parameters that have distributions.")
    ax, entries = canvas.styled_axes(ax), list[Entry]()
    ax.use_sticky_edges = False
    labels = [
        f"{wrapped(name, canvas.panel(ax)[0] / 3, SMALL)}\n{number(values[0])} to {number(values[-1])}"
        for name, (values, _) in result.swings.items()
    ]
    canvas.resize(ax, height=(12 + max(height_of(label, SMALL) for label in labels)) * len(labels) + 60)
    savings = np.array([swing.savings for swing in result.swings.values()])
    middle = savings.shape[1] // 2
    # The low bar is the thicker, so that both show where they lie on one side.
    sides = ("low", savings[:, : middle + 1], 0.6), ("high", savings[:, middle:], 0.44)
    for index, (side, reached, height) in enumerate(sides):
        least, most = reached.min(axis=1), reached.max(axis=1)
        ax.barh(range(len(labels)), most - least, height, least, color=class_colour(index), gid=side)
        entries.append((Patch(facecolor=class_colour(index)), f"parameter {side}"))
    entries.append((ax.axvline(result.saving, color=INK, lw=1.2), f"mean saving: {number(result.saving)}"))
    if savings.min() < 0:
        entries.append((ax.axvline(0, color=MUTED, lw=1.2, ls="--"), "break-even"))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    canvas.name_ticks(ax.yaxis, labels)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    canvas.name_axes(ax, f"saving a row over {result.baseline_action} for all", "")
    canvas.legend(ax, entries)
    return ax
