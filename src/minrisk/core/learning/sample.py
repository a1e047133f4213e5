"""A bounded sample of the whole input, in a form that merges."""

from dataclasses import dataclass

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.learning.labelled_rows import end_to_end
from minrisk.core.learning.packed import PackedRows, compacted

_GOLDEN = np.uint64(0x13C6EF372FE94F)  # 2⁵³ over the golden ratio.
_MASK = np.uint64(2**53 - 1)
_STIR = 0xD1342543DE82EF95  # Any large odd number, to set the seeds apart.
_SPAN = 512


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of least key in each class, at most `size` in all, with no class crowded out by a larger one.

    A row's key depends only on the seed and its position, so the cuts between chunks do not matter.
    """

    cases: PackedRows
    positions: Ints  # Of the rows, in the whole input.
    size: int
    quota: int  # The most rows that a class may have. It only falls as rows are added.
    seed: int

    @classmethod
    def draw(cls, cases: PackedRows, counts: Ints, start: int, size: int, seed: int) -> "Sample":
        """From the rows that follow position `start`, of which each class has `counts`."""
        quota, codes = class_quota(counts, size), cases.labels.codes
        if quota >= counts.max(initial=0):
            return cls(cases.take(np.arange(len(cases))), start + np.arange(len(cases)), size, quota, seed)
        # Keys are spread evenly, so a generous limit finds the least without sorting them all.
        shares = np.minimum((quota + 6 * np.sqrt(quota) + 6) / counts, 1)
        limits = (shares * 2.0**53).astype(np.uint64)
        rows = _below(limits.max(), start, len(cases), seed)
        keys = _keys(start + rows, seed)
        low = keys <= limits[codes[rows]]
        rows = rows[low][_least(codes[rows[low]], keys[low], quota)]
        return cls(compacted(cases.take(rows)), start + rows, size, quota, seed)

    def __add__(self, other: "Sample") -> "Sample":
        cases = end_to_end(self.cases.rows + other.cases.rows, [self.cases, other.cases])
        positions = np.concatenate([self.positions, other.positions])
        counts = np.bincount(cases.labels.codes)
        quota = min(self.quota, other.quota, class_quota(counts, self.size))
        if quota < counts.max(initial=0):
            rows = _least(cases.labels.codes, _keys(positions, self.seed), quota)
            cases, positions = compacted(cases.take(rows)), positions[rows]
        return Sample(cases, positions, self.size, quota, self.seed)


def _keys(positions: Ints, seed: int) -> Ints:
    """The fractional parts of multiples of the golden ratio, in 53 bits. They fill [0, 1) evenly."""
    return (positions.astype(np.uint64) * _GOLDEN + np.uint64(seed * _STIR % 2**64)) & _MASK


def _below(limit: np.uint64, start: int, length: int, seed: int) -> Ints:
    """Which of the rows from position `start` on have keys up to the limit."""
    # Every span's keys are the first span's, turned by a constant. So sort those, and look up a run for each.
    firsts = np.arange(0, length, _SPAN)
    turns, keys = _keys(start + firsts, seed), _keys(np.arange(_SPAN), 0)
    order = np.argsort(keys)
    twice = np.concatenate([keys[order], keys[order] + _MASK + np.uint64(1)])
    zeros = -turns & _MASK
    lows, highs = twice.searchsorted(zeros), twice.searchsorted(zeros + min(limit, _MASK), side="right")
    counts = highs - lows
    within = np.arange(counts.sum()) + np.repeat(lows - (counts.cumsum() - counts), counts)
    rows = np.sort(np.repeat(firsts, counts) + order[within % _SPAN])
    return np.asarray(rows[rows < length])


def class_quota(counts: Ints, size: int) -> int:
    """The most rows a class may have, when smaller classes are taken whole and all must fit in `size`."""
    ascending = np.sort(counts)
    left: Floats = (size - (ascending.cumsum() - ascending)) / np.arange(len(counts), 0, -1)
    return max(int(left.max()), 2) if len(counts) else size


def _least(codes: Ints, keys: Ints, quota: int) -> Ints:
    """The rows whose keys are among the `quota` least of their class, in their own order."""
    ranked = codes.astype(np.uint64) << np.uint64(53) | keys
    counts = np.bincount(codes)
    lasts = counts.cumsum() - counts + np.minimum(counts, quota) - 1
    return np.flatnonzero(ranked <= np.sort(ranked)[lasts][codes])
