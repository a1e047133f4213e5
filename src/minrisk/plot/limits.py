"""The figure of what a limit costs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from minrisk.core.base.errors import InputError
from minrisk.core.decision.limit import Limit
from minrisk.core.rules.rule import Rule
from minrisk.plot import canvas
from minrisk.plot.canvas import Entry
from minrisk.plot.lettering import SMALL, number, wrapped
from minrisk.plot.palette import INK, MUTED, NEUTRAL
from minrisk.plot.spread import check_drawable


def limit(rule: Rule, rows: Any, vary: Limit | None = None, *, ax: Axes | None = None) -> Axes:
    """The cost on some rows, by the model's probabilities, as the bound of one limit is moved.

    `vary` is that limit: by default the rule's first. The rule's other limits stay as they are.
    """
    from minrisk.limits.curve import limit_curve

    check_drawable(rule, Rule, "a rule")
    if not isinstance(vary := vary or next(iter(rule.limits), None), Limit):
        raise InputError(
            "This figure needs a Limit. Give one as `vary`, or a rule that was made by `within`."
        )
    curve, ax = limit_curve(rule, rows, vary), canvas.styled_axes(ax)
    own, scale = vary.bounds[curve.bound], 100 if vary.is_share else 1
    line = ax.plot(scale * curve.values, curve.costs, color=NEUTRAL, lw=2.2, marker="o", ms=3, gid="cost")[0]
    entries: list[Entry] = [(line, "cheapest rule within the limits")]
    if np.isfinite(cost := float(curve.costs[curve.values == own][0])):
        now = canvas.spot(ax, scale * own, cost, "current", INK)
        entries.append((now, f"now: {number(cost)} at {vary.text(own, curve.bound)}"))
    free = ax.axhline(curve.free_cost, color=MUTED, lw=1.5, linestyle=":", gid="free")
    entries.append((free, f"with no limits: {number(curve.free_cost)}"))
    what = {"at_most": "most allowed", "at_least": "least allowed", "within": f"widest gap across {vary.by}"}
    across = f"{what[curve.bound]}: {vary.subject}{' (%)' * vary.is_share}"
    canvas.name_axes(ax, wrapped(across, 300, SMALL), "expected cost a row")
    canvas.legend(ax, entries)
    return ax
