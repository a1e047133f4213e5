"""Why some limits cannot be met, and what would do."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.limits.aiming import Search
from minrisk.limits.confidence import sure
from minrisk.limits.tickets import Tickets


def why_not(search: Search, nearest: Tickets, confidence: float | None) -> str:
    """`search` is that with no confidence, and `nearest` what the one with it came to."""
    if confidence is None or not (nearest := search.best()[1]).are_enough:
        return _conflict(search, nearest) + " With a confidence, leave more room still." * bool(confidence)
    rows, needed = len(search.risks), "over a hundred times as many"
    for times in (2, 4, 8, 16, 32, 100):
        if sure(search, confidence, times).best()[1].are_enough:
            needed = f"about {times * rows:,}"
            break
    return (
        f"These {rows:,} rows can meet the limits, but to be {100 * confidence:g}% sure of new ones takes "
        f"{needed}. Hold out more, loosen a limit, or lower the confidence."
    )


def _conflict(search: Search, nearest: Tickets) -> str:
    """Which limits stand in each other's way, and bounds that could be met."""
    chances, involved, offers = nearest.lottery.chances(search.risks.shape[1]), [], []
    ends = np.cumsum([len(tally.sides.bounds) for tally in search.counted])
    for tally, duals in zip(search.counted, np.split(nearest.mix.duals, ends[:-1]), strict=True):
        (_, bounds, names), reached = tally.sides, tally.reached(chances[:, tally.action])
        passed = reached > bounds + 1e-9
        if passed.any() or duals.any():
            involved.append(str(tally.limit))
        loosest: dict[str, Any] = {
            name: _rounded_up(reached[names == name].max()) * (-1 if name == "at_least" else 1) + 0.0
            for name in names[passed].tolist()
        }
        if loosest:
            offers.append(str(replace(tally.limit, **loosest)))
    if not offers:
        return "The limits leave no room to explore so much. Explore less, or loosen a limit."
    fault = "These limits cannot all be met" if len(involved) > 1 else "This limit cannot be met"
    return (
        f"{fault}: {'; and '.join(involved)}. The nearest that can, with any others as they are: "
        f"{'; and '.join(offers)}."
    )


def _rounded_up(bound: float) -> float:
    """To three digits."""
    step = 10.0 ** (math.floor(math.log10(abs(bound) or 1)) - 2)
    return round(math.ceil(bound / step - 1e-6) * step, 12)
