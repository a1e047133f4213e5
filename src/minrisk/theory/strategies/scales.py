"""The results that a strategy tells apart: a measurement's labels, or a number's ranges."""

import itertools
from collections.abc import Sequence

import msgspec
import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.labels import Label, Name, lower_edges, roundest
from minrisk.core.rows.schema import Field
from minrisk.core.rows.table import Rows
from minrisk.networks.discovery.observations import interval_names
from minrisk.networks.inference.cases import in_intervals

FEWEST = 10
"""Nothing in a strategy rests on fewer rows."""
_FLAG = ("0", "1")
_QUANTILES = np.r_[0.003, 0.01, np.linspace(0.025, 0.975, 26), 0.99, 0.997]  # Between two lies a cut.


class Scale(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One measurement. With `cuts` it is a number, and the labels name the ranges between those."""

    name: Name
    labels: tuple[Label, ...]
    cuts: tuple[float, ...] | None = None

    @classmethod
    def of_column(cls, rows: Rows, name: Name, weights: Floats) -> "Scale":
        """A column's common labels, or round cuts among its numbers."""
        if rows.kind(name) not in ("number", "duration"):
            column = rows.labels(name)
            return cls(name, tuple(itertools.compress(column.values, column.counts() >= FEWEST)))
        seen = rows.observed(name)
        order = rows.numbers(name)[seen].argsort()
        x, below = rows.numbers(name)[seen][order], weights[seen][order].cumsum()
        if np.array_equal(np.unique(x), [0, 1]):
            return cls(name, _FLAG, (1.0,))
        cuts: tuple[float, ...] = ()
        if len(x) >= 2 * FEWEST:
            places = below.searchsorted(_QUANTILES * below[-1]).clip(FEWEST - 1, len(x) - FEWEST)
            cuts = tuple(itertools.starmap(roundest, itertools.pairwise(np.unique(x[places]).tolist())))
        return cls(name, interval_names(cuts), cuts)

    def codes(self, rows: Rows, other: Label | None = None) -> Ints:
        """Each row's result, or −1 for none. A label that is not on the scale counts as the `other`."""
        if self.cuts is None:
            column = rows.labels(self.name)
        else:
            column = in_intervals(rows, self.name, self.labels, lower_edges(self.cuts).tolist())
        return Field(self.name, "category", self.labels, other=other).known(column).codes

    def words(self, codes: Sequence[int], *, per_cent: bool = False) -> str:
        """Some results, in ascending order, of which the one past the labels is a blank.

        >>> Scale("age", ("a", "b", "c", "d"), (40.0, 50.0, 60.0)).words([1, 2, 4])
        '40 to under 60, or no result'
        """
        shown = [code for code in codes if code < len(self.labels)]
        parts = [f"“{text}”" if "," in text else text for text in (str(self.labels[code]) for code in shown)]
        if self.cuts and (per_cent or self.labels != _FLAG):
            texts = (f"{100 * cut:,.13g}%" if per_cent else f"{cut:,.15g}" for cut in self.cuts)
            ends = [None, *texts, None]
            lows = [ends[code] for code in shown if code - 1 not in shown]
            highs = [ends[code + 1] for code in shown if code + 1 not in shown]
            parts = list(map(_range_text, lows, highs))
        if len(shown) < len(codes):
            parts.append("or no result" if parts else "no result")
        return ", ".join(parts)


def _range_text(low: str | None, high: str | None) -> str:
    if low and high:
        return f"{low} to under {high}"
    return f"{low} or more" if low else f"under {high}" if high else "any result"
