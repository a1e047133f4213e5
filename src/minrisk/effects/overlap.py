"""Where an action was never tried: on rows that it was unlikely to go to, and in gaps of single columns."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.models.terms import Term
from minrisk.pooled.scorers.base import Scorer
from minrisk.pooled.scorers.terms import Additive

FEW = 5
"""Outcomes. Fewer show nothing of an action."""
_RARELY = 0.2  # Of an action's share of all rows. Where it is likelier than that, it counts as tried.
_BY_CHANCE = 0.01  # That a randomised trial shows any gap.
_NEIGHBOURS = 20  # Rows that got an action, which show how often it was given near an end.
_SHARP = 1e-6  # The width of a step, in standard deviations.


def were_tried(propensities: Floats, cuts: Floats, gaps: Scorer, x: Floats) -> Flags:
    """(rows, actions)."""
    return (propensities >= cuts) & (gaps.log_odds(x) < 0.5)


def propensity_cut(propensities: Floats, got: Flags, weights: Floats) -> float:
    """The propensity below which an action is untried: well under that of all but a few rows that got it."""
    if got.sum() < FEW:
        return 2.0
    return float(min(np.sort(propensities[got])[FEW - 1] / 2, _RARELY * np.average(got, weights=weights)))


def gaps_of(x: Floats, levels: Ints, got: Flags) -> Additive:
    """For each action, a count of the columns in which a row has a value that the action never went to.

    That is a label, or an end of a number's range, with too many rows for chance to have left it out. A model
    of the propensities smooths over so small a group. `got` is (rows, actions).
    """
    log_level = np.log(_BY_CHANCE / max(got.shape[1] * np.maximum(levels, 2).sum(), 1))
    terms: list[Term] = []
    for column, count in enumerate(levels.tolist()):
        seen = ~np.isnan(x[:, column])
        if count > 2:
            terms += _label_gaps(column, x[seen, column].astype(np.intp), count, got[seen], log_level)
        else:
            terms += _end_gaps(column, x[seen, column], got[seen], log_level)
    return Additive(np.zeros(got.shape[1]), tuple(terms))


def _label_gaps(column: int, codes: Ints, count: int, got: Flags, log_level: float) -> Iterator[Term]:
    sizes = np.bincount(codes, minlength=count)[:, None]
    missed = np.column_stack([np.bincount(codes[own], minlength=count) for own in got.T]) == 0
    missed &= _log_chance_of_missing(sizes, len(codes) - sizes, got.sum(axis=0)) < log_level
    if missed.any():
        yield Term(column, np.empty(0), missed.astype(float), np.zeros(got.shape[1]))


def _end_gaps(column: int, values: Floats, got: Flags, log_level: float) -> Iterator[Term]:
    """Steps halfway between the last row that got an action and the next. Two categories are two ends."""
    nothing = np.zeros(got.shape[1])
    for action in np.flatnonzero(got.any(axis=0)):
        marked = np.eye(got.shape[1])[action]
        for sign, sides in ((1, [nothing, marked]), (-1, [marked, nothing])):
            outward = sign * values
            last = np.sort(outward[got[:, action]])[-_NEIGHBOURS:]
            beyond, beside = outward[outward > last[-1]], (last[0] <= outward) & (outward <= last[-1])
            if _log_chance_of_missing(len(beyond), beside.sum(), got[beside, action].sum()) < log_level:
                edge = sign * (last[-1] + beyond.min()) / 2
                width = max(_SHARP * values.std(), abs(np.spacing(edge)))
                yield Term(column, np.array([edge, edge + width]), np.array(sides), nothing)


def _log_chance_of_missing(group: Ints | int, others: Ints | int, given: Ints | int) -> Floats:
    """That an action, given at random to so many rows, goes to none of a group: Fisher's exact test."""
    everyone = group + others
    ways = gammaln(others + 1) - gammaln(np.maximum(others - given, 0) + 1)
    return np.asarray(ways - gammaln(everyone + 1) + gammaln(everyone - given + 1))
