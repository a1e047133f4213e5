"""How a feature's values differ from those in reference rows, and the same rows with that undone."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.display import cell_text
from minrisk.core.rows.columns import Coded, Column, concatenated
from minrisk.monitoring.alerts import LEAST_SHARE, MATERIAL

_BINS = 10
_LEAST_COUNT = 5  # That a bin is taken to expect, since the chi-square test fails on fewer.
_LEAST_DISTANCE = 0.05  # The share of rows that change bins.
_HEAP = 0.4  # The share of rows that one value must have to be set apart from the other numbers.
_HEAPED = 0.75  # Past this share in heaps, the deciles say next to nothing of the other numbers.
_FEWEST_SHOWN = 10  # Rows. A label or a mean of fewer could be traced to a person.


class Gap(NamedTuple):
    """The share of rows that must change bins, the stability index, and the chance of so large a gap."""

    distance: float
    psi: float
    chance: float
    is_material: bool


@dataclass(frozen=True)
class Feature:
    """One column of the reference rows, and then of the rows to watch, in bins that the former settle."""

    column: Column
    bins: Ints  # Blanks have the first.
    references: int
    heaps: tuple[float, ...] = ()  # Numbers that a large part of the reference has, such as 0.

    @classmethod
    def of(cls, reference: Column, watched: Column) -> "Feature":
        both = concatenated([reference, watched])
        if isinstance(both, Coded):
            counts = np.bincount(both.codes[: len(reference)] + 1, minlength=len(both.values) + 1)[1:]
            ranks = np.minimum((-counts).argsort(kind="stable").argsort(), 2 * _BINS)
            ranks[counts == 0] = 2 * _BINS + 1
            return cls(both, np.append(ranks + 1, 0)[both.codes], len(reference))
        own = both[: len(reference)][~np.isnan(both[: len(reference)])]
        values, counts = np.unique(own, return_counts=True)
        heaps, edges = values[counts > _HEAP * len(own)], _deciles(own)
        if len(rest := own[~np.isin(own, heaps)]) < (1 - _HEAPED) * len(own):
            edges = np.union1d(edges, _deciles(rest))
        # A value that many rows share has a bin to itself.
        bins = sum((both >= edge for edge in edges), np.zeros(len(both), np.int8))
        shared = np.isin(both, [edge for edge in edges if np.mean(own == edge) > 0.5 / _BINS])
        return cls(both, np.where(np.isnan(both), 0, 1 + 2 * bins - shared), len(reference), tuple(heaps))

    def gap(self, rows: Ints, weights: Floats) -> Gap:
        """Between these watched rows and the reference rows under weights that sum to 1."""
        from scipy.special import chdtrc

        now = np.bincount(self.bins[self.references + rows], minlength=4 * _BINS) / len(rows)
        before = np.bincount(self.bins[: self.references], weights, len(now))
        sizes = np.array([len(rows), 1 / (weights @ weights)])
        pooled = sizes @ [now, before] / sizes.sum()
        terms = (now - before) ** 2 / np.maximum(pooled, _LEAST_COUNT / sizes.min())
        half_row = 0.5 / sizes.min()
        psi = (now - before) @ np.log(np.maximum(now, half_row) / np.maximum(before, half_row))
        chance = chdtrc(max(np.count_nonzero(pooled) - 1, 1), terms.sum() / (1 / sizes).sum())
        distance = float(np.abs(now - before).sum() / 2)
        # Where nearly all rows are 0 or blank, the few others are what the column has to say.
        enough = np.clip((1 - before.max()) / 2, LEAST_SHARE, _LEAST_DISTANCE)
        return Gap(distance, float(psi), float(chance), bool(distance > enough))

    def change(self, rows: Ints, *, blank: str = "blanks") -> str:
        """As a clause, what differs most between the reference rows and these watched ones."""
        column, sides = self.column, (np.arange(self.references), self.references + rows)
        if isinstance(column, Coded):
            kinds, names = column.codes + 1, [blank, *map(repr, column.values)]
        else:
            special = [np.isnan(column), *(column == heap for heap in self.heaps)]
            kinds = np.select(special, list(range(len(special))), len(special))
            names = [blank, *(f"the value {heap:.12g}" for heap in self.heaps)]
        counts = np.array([np.bincount(kinds[side], minlength=len(names) + 1) for side in sides])
        before, now = (counts / counts.sum(axis=1, keepdims=True))[:, : len(names)]
        gaps = np.abs(now - before).round(12) * (counts.sum(axis=0)[: len(names)] >= _FEWEST_SHOWN)
        # Two labels move by as much. The one that was the more common is the natural one to speak of.
        at = np.lexsort((before, gaps))[-1]
        share = f"{names[at]} went from {_per_cent(before[at])} to {_per_cent(now[at])} of the rows"
        if isinstance(column, Coded):
            return share if gaps[at] else "the mix of rare labels changed"
        if gaps[at] > self.gap(rows, np.full(self.references, 1 / self.references)).distance / 2:
            return share
        old, new = (column[side[kinds[side] == len(names)]] for side in sides)
        apart = " and ".join(f"{heap:.12g}" for heap in self.heaps)
        return _change_of_numbers(old, new, f", leaving out {apart}," if apart else "")

    def restored(self, rows: Ints, weights: Floats, rng: np.random.Generator) -> Column:
        """These watched rows' values, changed as little as will give them the reference's distribution."""
        own, column = self.references + rows, self.column
        kinds = column.codes + 1 if isinstance(column, Coded) else np.isnan(column).astype(np.intp)
        kinds_before = kinds[: self.references]
        now = np.bincount(kinds[own], minlength=kinds.max() + 1) / len(own)
        before = np.bincount(kinds_before, weights, len(now))
        # Rows leave the categories, or the blanks, that have grown, and join those that have shrunk.
        leaving = rng.random(len(own)) * now[kinds[own]] > before[kinds[own]]
        wanting = weights * (np.maximum(before - now, 0) / np.maximum(before, 1e-300))[kinds_before]
        source = own.copy()
        if leaving.any() and wanting.any():
            source[leaving] = rng.choice(self.references, leaving.sum(), p=wanting / wanting.sum())
        if not isinstance(column, Coded) and len(seen := np.flatnonzero(kinds_before == 0)):
            # Numbers keep their ranks, and take the reference's quantiles.
            staying = rng.permutation(np.flatnonzero(~leaving & (kinds[own] == 0)))
            ascending = staying[column[own[staying]].argsort(kind="stable")]
            seen = seen[column[seen].argsort()]
            reached = weights[seen].cumsum()
            quantiles = (np.arange(len(ascending)) + 0.5) / max(len(ascending), 1)
            source[ascending] = seen[reached.searchsorted(quantiles * reached[-1])]
        return column[source]


def _deciles(values: Floats) -> Floats:
    if not len(values):
        return values
    return np.unique(np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower"))


def _per_cent(share: float) -> str:
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.1 else f"{share:.0%}"


def _change_of_numbers(old: Floats, new: Floats, aside: str) -> str:
    if min(len(old), len(new)) >= _FEWEST_SHOWN:
        figures = {"mean": (old.mean(), new.mean()), "standard deviation": (old.std(), new.std())}
        for name, ends in figures.items():
            if abs(ends[1] - ends[0]) > MATERIAL * old.std():
                before, now = map(cell_text, ends)
                if before == now:
                    return f"the {name}{aside} moved by {ends[1] - ends[0]:+.2g}"
                return f"the {name}{aside} went from {before} to {now}"
    return "the shape of the distribution changed"
