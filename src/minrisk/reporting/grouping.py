"""Rows put in groups of ten or more, so alike that a rule treats a group much as it treats its rows."""

import math
from collections.abc import Iterator

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.reporting.privacy import FEWEST


def alike_groups(kinds: Ints, places: Floats, most: int) -> list[Ints]:
    """The rows of each of at most so many groups.

    The rows are parted by each column of `kinds` in turn, wherever both sides have enough. Then they are
    halved along whichever column of `places` varies most. Equal rows stay together where they can.

    >>> [len(rows) for rows in alike_groups(np.repeat([[0], [1]], [30, 15], 0), np.zeros((45, 1)), 9)]
    [30, 15]
    """

    columns = np.ascontiguousarray(kinds.T), np.ascontiguousarray(places.T)

    def parted(rows: Ints, allowed: int) -> Iterator[Ints]:
        if len(rows) < 2 * FEWEST or allowed < 2 or not (sides := _halves(rows, *columns)):
            yield rows
            return
        # By square roots, so that a rare class gets finer groups than a common one.
        left, right = (math.sqrt(len(side)) for side in sides)
        share = round(allowed * left / (left + right))
        share = min(max(share, allowed - len(sides[1]) // FEWEST, 1), len(sides[0]) // FEWEST, allowed - 1)
        yield from parted(sides[0], share)
        yield from parted(sides[1], allowed - share)

    return list(parted(np.arange(len(kinds)), most))


def _halves(rows: Ints, kinds: Ints, places: Floats) -> list[Ints]:
    """Or none, if the rows are all alike. Here `kinds` and `places` are (columns, rows)."""
    middle = FEWEST * round(len(rows) / 2 / FEWEST)
    for column in kinds.take(rows, axis=1):
        cuts = np.bincount(column).cumsum()
        if len(cuts := cuts[(cuts >= FEWEST) & (cuts <= len(rows) - FEWEST)]):
            return np.split(rows[column.argsort(kind="stable")], [cuts[np.abs(cuts - middle).argmin()]])
    own = places.take(rows, axis=1)
    column = own[(own - own[:, :1]).var(axis=1).argmax()]
    order = column.argsort(kind="stable")
    if not len(cuts := np.flatnonzero(np.diff(column[order])) + 1):
        return []
    return np.split(rows[order], [np.clip(cuts[np.abs(cuts - middle).argmin()], FEWEST, len(rows) - FEWEST)])
