"""Cutting a curve into a few ranges with round ends."""

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.labels import roundest
from minrisk.pooled.learning.scales import QUANTILES

_WORTH = 5e-4  # The mean squared error in log-odds that one more range must save.
_WORTH_OF_VARIANCE = 2e-3  # Or this share of the curve's own, which leaves a straight one about ten ranges.


def ranges_of(knots: Floats, values: Floats) -> tuple[tuple[float, ...], Floats]:
    """The cuts, and the curve's mean in each range. Knots lie at quantiles, so they stand for rows."""
    along = np.linspace(0, 1, 3 * len(knots) - 2)
    x, ranks = (np.interp(along, np.linspace(0, 1, len(each)), each) for each in (knots, QUANTILES))
    x, same = np.unique(x.round() if (knots == knots.round()).mean() > 0.5 else x, return_inverse=True)
    counts = np.bincount(same, np.gradient(ranks) if len(knots) > len(QUANTILES) / 2 else None)
    y, weights = np.interp(x, knots, values), counts / counts.sum()
    y0 = y - weights @ y
    mass, first, second = (np.append(0, (weights * y0**power).cumsum()) for power in range(3))
    price = max(_WORTH, _WORTH_OF_VARIANCE * second[-1])
    best, before = np.zeros(len(x) + 1), np.zeros(len(x) + 1, dtype=np.intp)
    for stop in range(1, len(x) + 1):
        errors = second[stop] - second[:stop] - (first[stop] - first[:stop]) ** 2 / (mass[stop] - mass[:stop])
        before[stop] = np.argmin(best[:stop] + errors)
        best[stop] = (best[:stop] + errors).min() + price
    ends = [len(x)]
    while ends[0]:
        ends.insert(0, int(before[ends[0]]))
    cuts = tuple(roundest(x[at - 1], x[at]) for at in ends[1:-1])
    return cuts, weights @ y + np.diff(first[ends]) / np.diff(mass[ends])
