"""Where an action was never tried: on rows that it was unlikely to go to, and in the gaps that it left."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.plans.values import Value, joined
from minrisk.effects.boxes import Bins, Box, BoxSearch
from minrisk.pooled.scorers.base import Scorer
from minrisk.pooled.scorers.terms import Additive

FEW = 5
"""Outcomes. Fewer show nothing of an action."""
_RARELY = 0.2  # Of an action's share of all rows. Where it is likelier than that, it counts as tried.
_BY_CHANCE = 0.01  # That a randomised trial shows any gap.
_NEIGHBOURS = 20  # Rows that got an action, which show how often it was given near an end.
_MOST_BOXES = 20  # For each action.


class Gap(NamedTuple):
    """A box that an action never went to. `outside` counts the columns in which a row lies outside it."""

    action: int
    outside: Scorer


def were_tried(propensities: Floats, cuts: Floats, gaps: Sequence[Gap], x: Floats) -> Flags:
    """(rows, actions)."""
    tried = propensities >= cuts
    for action, outside in gaps:
        tried[:, action] &= outside.log_odds(x)[:, 0] >= 0.5
    return tried


def tried_plan(propensities: Value, cuts: Floats, gaps: Sequence[Gap], x: Value) -> Value:
    """`were_tried` as the steps of a scoring plan."""
    tried = [propensities[action] >= cut for action, cut in enumerate(cuts.tolist())]
    for action, outside in gaps:
        tried[action] = tried[action] * (outside.plan(x) >= 0.5)
    return joined(tried)


def propensity_cut(propensities: Floats, got: Flags, weights: Floats) -> float:
    """The propensity below which an action is untried: well under that of all but a few rows that got it."""
    if got.sum() < FEW:
        return 2.0
    return float(min(np.sort(propensities[got])[FEW - 1] / 2, _RARELY * np.average(got, weights=weights)))


def gaps_of(x: Floats, levels: Ints, got: Flags, expected: Floats) -> tuple[Gap, ...]:
    """The boxes with too many rows for chance to have left an action out.

    `got` and `expected`, as `BoxSearch` has them, are (rows, actions).
    """
    columns = list(map(Bins.of, x.T, levels.tolist()))
    level, gaps = _BY_CHANCE / got.shape[1], []
    for action in np.flatnonzero(got.sum(axis=0) >= FEW).tolist() if columns else ():
        for box in _boxes(BoxSearch(columns, got[:, action], expected[:, action]), levels, level):
            terms = tuple(columns[column].outside(column, inside) for column, inside in box.items())
            gaps.append(Gap(action, Additive(np.zeros(1), terms)))
    return tuple(gaps)


def _boxes(search: BoxSearch, levels: Ints, level: float) -> Iterator[Box]:
    """Labels, ends and blanks come first. They are few, so a smaller gap stands out among them."""
    log_level = np.log(level / (np.maximum(levels, 2) + 1).sum())
    for column, bins in enumerate(search.columns):
        if (inside := _plain_gaps(bins, search.got, log_level)).any():
            yield {column: inside}
            search = search.without({column: inside})
    for _ in range(_MOST_BOXES):
        if (box := search.emptiest(level)) is None:
            return
        yield box
        search = search.without(box)


def _plain_gaps(bins: Bins, got: Flags, log_level: float) -> Flags:
    """The labels, the blanks and the ends of a range that an action missed. Two categories are two ends."""
    sizes, given = bins.sums(None), bins.sums(got)
    missed = (given == 0) & (_log_chance_of_missing(sizes, len(got) - sizes, got.sum()) < log_level)
    if bins.edges is not None and given[:-1].any():
        missed[:-1] = False
        for inward in (np.arange(bins.size - 1), np.arange(bins.size - 1)[::-1]):
            so_far = given[inward].cumsum()
            beyond, beside = (
                inward[so_far == 0],
                inward[(so_far > 0) & (so_far - given[inward] < _NEIGHBOURS)],
            )
            log_chance = _log_chance_of_missing(sizes[beyond].sum(), sizes[beside].sum(), given[beside].sum())
            missed[beyond] = log_chance < log_level
    return np.asarray(missed)


def _log_chance_of_missing(group: Floats | float, others: Floats | float, given: float) -> Floats:
    """That an action, given at random to so many rows, goes to none of a group: Fisher's exact test."""
    everyone = group + others
    ways = gammaln(others + 1) - gammaln(np.maximum(others - given, 0) + 1)
    return np.asarray(ways - gammaln(everyone + 1) + gammaln(everyone - given + 1))
