"""Bounds so much tighter that, if some rows meet them, new rows will probably meet the stated ones."""

import math
from bisect import bisect_right
from functools import partial
from statistics import NormalDist

import numpy as np
from scipy.special import bdtr

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError
from minrisk.core.rules.tally import Tally
from minrisk.limits.aiming import Search


def sure(search: Search, confidence: float | None, times: float = 1) -> Search:
    """The search under tightened bounds. The limits share the chance of failing equally."""
    if confidence is None:
        return search
    doubt = (1 - confidence) / len(search.counted)
    return search._replace(tightened=partial(tightened, doubt=doubt, times=times))


def tightened(tally: Tally, taken: Floats, doubt: float, times: float = 1) -> Floats:
    """The bounds of the tally's sides, for a chance of `doubt` that any is really passed.

    A share gets the exact binomial bound, and a gap or a mean the normal one. `times` pretends to more rows.
    """
    (matrix, bounds, names), each = tally.sides, _doubt_of_a_side(tally, doubt)
    found = bounds + NormalDist().inv_cdf(each) * tally.errors(taken) / math.sqrt(times)
    sizes = np.floor(np.abs(matrix) @ tally.sizes(taken) * times + 1e-6)
    for at in np.flatnonzero((names != "within") & tally.limit.is_share):
        below = names[at] == "at_least"  # It is then the rest of the rows that are few.
        found[at] = _most_seen(int(sizes[at]), bounds[at] + below, each) - below
    return np.asarray(found)


def check_rows(tally: Tally, taken: Floats, doubt: float, confidence: float) -> None:
    """Refuse rows that are too few to vouch for the limit, whatever the rule."""
    (matrix, bounds, names), limit, each = tally.sides, tally.limit, _doubt_of_a_side(tally, doubt)
    opening = f"To be {100 * confidence:g}% sure that {limit} takes"
    finding = limit.finds is not None and limit.at_least is not None
    sizes = tally.sizes(tally.members if finding else np.ones(len(taken)))
    for row, bound, name, safe in zip(matrix, bounds, names, tightened(tally, taken, doubt), strict=True):
        room = bound + (name == "at_least")
        if room <= 0 and (name == "within" or limit.is_share):
            raise InputError(f"{opening} endless rows. Loosen the limit, or leave the confidence out.")
        if name == "within" and safe < 0:
            rows = len(taken)
            needed = (
                f"about {_rounded_up(rows * ((bound - safe) / bound) ** 2):,} rows, but there are {rows:,}"
            )
        elif (
            name != "within" and limit.is_share and (size := np.abs(row) @ sizes) < _fewest(room, each) - 1e-6
        ):
            of = "" if limit.among is None and not finding else f" of class {limit.label!r}"
            of += "" if limit.by is None else " in each group"
            needed = f"at least {_fewest(room, each):,} rows{of}, but there are {size:,.0f}"
        else:
            continue
        raise InputError(f"{opening} {needed}. Hold out more, loosen the limit, or lower the confidence.")


def _doubt_of_a_side(tally: Tally, doubt: float) -> float:
    """A precision need not rise with its price, so the search has more than one try at it."""
    return doubt / max(len(tally.sides.bounds), 1) / (1 if tally.limit.finds is None else 2)


def _most_seen(rows: int, bound: float, doubt: float) -> float:
    """The greatest share seen among so many rows that shows the true one to be under the bound, or −1 row."""
    if bound >= 1:
        return 1.0
    count = bisect_right(range(rows), doubt, key=lambda seen: bdtr(seen, rows, bound)) - 1
    return count / rows if count >= 0 else -1 / (rows + 1)


def _fewest(bound: float, doubt: float) -> int:
    """The fewest rows among which seeing none will do: (1 − bound)ⁿ ≤ doubt."""
    return 0 if bound >= 1 else math.ceil(math.log(doubt) / math.log1p(-bound) - 1e-9)


def _rounded_up(rows: float) -> int:
    step = 10 ** max(int(math.log10(rows)) - 1, 0)
    return int(math.ceil(rows / step) * step)
