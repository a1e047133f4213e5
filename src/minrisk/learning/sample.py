"""A bounded sample of the whole input, in a form that merges."""

from dataclasses import dataclass

import numpy as np

from minrisk.arrays import Floats, Ints
from minrisk.learning.cases import Cases

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio.


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of least key in each class, at most `size` in all, with no class crowded out by a larger one.

    A row's key depends only on the seed and its position, so the cuts between chunks do not matter.
    """

    cases: Cases
    positions: Ints  # Of the rows, in the whole input.
    size: int
    seed: int

    @classmethod
    def draw(cls, cases: Cases, counts: Ints, start: int, size: int, seed: int) -> "Sample":
        """From the rows that follow position `start`, of which each class has `counts`."""
        rows: Ints = np.arange(len(cases))
        if len(cases) > size:
            # Keys are spread evenly, so a generous threshold finds the least without sorting them all.
            quota = _quota(counts, size)
            shares = np.minimum((quota + 6 * np.sqrt(quota) + 6) / np.maximum(counts, 1), 1)
            keys = _keys(np.arange(start, start + len(cases)), seed)
            limits = (shares * 2.0**53).astype(np.uint64)
            rows = np.flatnonzero(keys <= limits.max())
            rows = rows[keys[rows] <= limits[cases.labels.codes[rows]]]
            rows = rows[_least(cases.labels.codes[rows], keys[rows], quota)]
        return cls(cases[rows].compact(), start + rows, size, seed)

    def __add__(self, other: "Sample") -> "Sample":
        cases, positions = self.cases + other.cases, np.concatenate([self.positions, other.positions])
        if len(cases) > self.size:
            codes = cases.labels.codes
            rows = _least(codes, _keys(positions, self.seed), _quota(np.bincount(codes), self.size))
            cases, positions = cases[rows].compact(), positions[rows]
        return Sample(cases, positions, self.size, self.seed)


def _keys(positions: Ints, seed: int) -> Ints:
    """The fractional parts of multiples of the golden ratio, in 53 bits. They fill [0, 1) evenly."""
    keys = positions.astype(np.uint64)
    keys *= _GOLDEN
    keys += np.uint64(seed * 0xD1342543DE82EF95 % 2**64)
    keys >>= np.uint64(11)
    return keys


def _quota(counts: Ints, size: int) -> int:
    """The most rows that a class may have, when smaller classes are taken whole and all must fit in `size`."""
    ascending = np.sort(counts)
    left: Floats = (size - (ascending.cumsum() - ascending)) / np.arange(len(counts), 0, -1)
    return max(int(left.max()), 2)


def _least(codes: Ints, keys: Ints, quota: int) -> Ints:
    """The rows whose keys are among the `quota` least of their class, in their own order."""
    order = np.argsort(codes.astype(np.uint64) << np.uint64(53) | keys)
    counts = np.bincount(codes)
    ranks = np.arange(len(codes)) - np.repeat(counts.cumsum() - counts, counts)
    return np.sort(order[ranks < quota])
