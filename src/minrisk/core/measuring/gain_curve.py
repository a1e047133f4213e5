"""The gain against the share of the rows that are treated: the uplift curve, in the units of the loss."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.display import Displayed, Table, frame_of
from minrisk.core.base.labels import Label
from minrisk.core.measuring.doubly_robust import DoublyRobust

if TYPE_CHECKING:
    import polars as pl

_SHARES = np.arange(21) / 20
_TIE_DIGITS = 12  # Past these, gains differ by rounding alone.


@dataclass(frozen=True, eq=False, repr=False)
class GainCurve(Displayed):
    """What treating a share of the rows gains over treating none, where the most promising go first.

    Attributes
    ----------
    untreated
        The action that is cheapest in itself. To be treated is to get the best of the others.
    shares, gains, intervals
        From 0 to 1; the gain a row, counted over all rows; and its 95% interval, as (shares, 2).
    """

    untreated: Label
    shares: Floats
    gains: Floats
    intervals: Floats

    @classmethod
    def of(cls, estimator: DoublyRobust, risks: Floats, fold: Ints) -> "GainCurve":
        """Each fold's rows are ranked by their own model's `risks`. Rows that tie are treated alike."""
        from scipy.stats import rankdata

        cells, actions = estimator.cells, estimator.ledger.loss.actions
        none = int(cells.mean(axis=(0, 2)).round(9).argmin())
        others = np.where(np.arange(len(actions)) == none, np.inf, risks)
        allowed = others.min(axis=1) < np.inf
        extra = np.full(len(risks), np.inf)
        np.subtract(others.min(axis=1), risks[:, none], out=extra, where=allowed)
        extra = (extra / (np.abs(risks).max(where=risks < np.inf, initial=0) or 1)).round(_TIE_DIGITS)
        change = (np.eye(len(actions))[others.argmin(axis=1)] - np.eye(len(actions))[none]) * allowed[:, None]
        start, end = np.empty((2, len(risks)))
        for rows in (fold == number for number in np.unique(fold)):
            start[rows] = (rankdata(extra[rows], "min") - 1) / rows.sum()
            end[rows] = rankdata(extra[rows], "max") / rows.sum()
        treated = (np.clip((share - start) / (end - start), 0, 1) for share in _SHARES)
        gains, intervals, _ = zip(*(estimator.cost(-change * each[:, None]) for each in treated), strict=True)
        return cls(actions[none], _SHARES, np.array(gains), np.array(intervals))

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each share."""
        return frame_of(self._table())

    def _table(self) -> Table:
        rows = np.column_stack([self.shares, self.gains, self.intervals]).tolist()
        title = f"Gain a row over {self.untreated!r} for all, with its 95% interval"
        return Table(title, ["share_treated", "gain", "gain_low", "gain_high"], rows)

    def _tables(self) -> list[Table]:
        return [self._table()]
