"""Holding out parts of the rows in turn: by class, by group, or each after its past."""

import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.errors import InputError
from minrisk.core.learning.packed import PackedRows

_Rows = TypeVar("_Rows", Flags, Floats)

FOLDS = 5
FEWEST_ROWS = 20  # Distinct ones, to choose or calibrate on.
UNCALIBRATED = (
    f"The model is not calibrated: holding rows out takes {FEWEST_ROWS} distinct ones or more, "
    "and a fold that leaves some of every class."
)
ENOUGH_ROWS = 3000  # Held out, past which another fold adds little.


@dataclass(frozen=True, eq=False)
class Folds:
    """The sample's distinct rows with their summed weights, and the share of each that a fold holds out.

    The rows are sorted, so neither their order, nor their units, nor whether they were repeated or weighted
    bears on the folds.
    """

    cases: PackedRows
    held: Floats  # (folds, rows); no folds where every class has just one row
    too_few: bool  # To choose or calibrate on.
    fitted: Floats | None = None  # (folds, rows), where a fold is not fitted to all that it does not hold

    @classmethod
    def of(cls, sample: PackedRows, seed: int) -> "Folds":
        if sample.keys is not None:
            pairs = inner_splits(sample.labels.codes, sample.keys, seed)
            fitted, held = np.array(pairs, dtype=np.float64).reshape(-1, 2, len(sample)).transpose(1, 0, 2)
            return cls(sample, held, not pairs or len(sample) < FEWEST_ROWS, fitted)
        cases, opens_group = _distinct(sample)
        group, codes, weights = opens_group.cumsum() - 1, cases.labels.codes, cases.mass
        # Rows that are alike in every feature share a fold, or else each would vouch for its copy. But where
        # the features have few values, rows that fill a large part of the sample are no copies of each other.
        group_weights = np.bincount(group, weights)
        common = (group_weights >= max(FEWEST_ROWS, weights.sum() / FEWEST_ROWS))[group]
        fold = stratified_folds(codes[opens_group], FOLDS, seed)[group]
        held = np.where(common, 1 / FOLDS, fold == np.arange(FOLDS)[:, None])
        for shares in held:  # No fold may take the whole of a class.
            shares[(np.bincount(codes, 1 - shares) == 0)[codes]] = 0
        too_few = not held.any() or (len(group_weights) < FEWEST_ROWS and not common.any())
        return cls(cases, held[held.any(axis=1)], too_few)

    def __len__(self) -> int:
        return len(self.held)

    def splits(self, enough: float = ENOUGH_ROWS) -> Iterator[tuple[PackedRows, PackedRows]]:
        """Rows to fit and rows to test, fold by fold until `enough` have been tested."""
        pairs = list(zip(1 - self.held if self.fitted is None else self.fitted, self.held, strict=True))
        for fitted, shares in until_enough(pairs, enough):
            yield self._part(fitted), self._part(shares)

    def _part(self, shares: Floats) -> PackedRows:
        return replace(self.cases, weights=self.cases.mass * shares).take(shares > 0)


def _distinct(cases: PackedRows) -> tuple[PackedRows, Flags]:
    """The distinct rows in order, and for each whether its features differ from those of the row before."""
    numbers = np.nan_to_num(cases.rows.numbers.T, nan=np.inf)
    keys = np.vstack(
        [cases.labels.codes, *(column.codes for column in cases.rows.categories.values()), numbers]
    )
    order = np.lexsort(leading := keys[-3:])
    if (leading[:, order[1:]] == leading[:, order[:-1]]).all(axis=0).any():  # Measurements seldom leave ties.
        order = np.lexsort(keys)
    differs = np.ones(keys.shape, dtype=bool)
    differs[:, 1:] = keys[:, order[1:]] != keys[:, order[:-1]]
    firsts = np.flatnonzero(differs.any(axis=0))
    distinct = replace(cases.take(order[firsts]), weights=np.add.reduceat(cases.mass[order], firsts))
    return distinct, np.asarray(differs[1:, firsts].any(axis=0))


def stratified_folds(truth: Ints, folds: int, seed: int) -> Ints:
    """Each row's fold, dealt out class by class so that every fold has its share of each."""
    shuffled = np.random.default_rng(seed).permutation(len(truth))
    return np.argsort(shuffled[np.argsort(truth[shuffled], kind="stable")]) % folds


def fold_numbers(truth: Ints, keys: Floats | None, folds: int, seed: int) -> Ints:
    """The fold that holds each row out. With a time, the earliest rows are only fitted to, and have −1."""
    if not isinstance(folds, numbers.Integral) or folds < 2:
        raise InputError(f"`folds` is {folds!r}. Give a whole number from 2 up.")
    if folds > len(truth):
        raise InputError(f"{len(truth):,} rows cannot fill {folds:,} folds. Ask for fewer folds.")
    plain = stratified_folds(truth, folds, seed)
    if keys is None:
        return plain
    if not np.isnan(time := keys[:, 1]).any():
        place, counts = np.unique(time, return_inverse=True, return_counts=True)[1:]
        blocks = (counts.cumsum() - counts / 2) * (folds + 1) // len(time)  # Equal times stay together.
        return np.unique(blocks, return_inverse=True)[1][place] - 1
    group = np.unique(keys[:, 0], return_inverse=True)[1]
    # A group counts for the rarest class among its rows, so that every fold gets some of that.
    rarity = np.full(group.max() + 1, len(truth))
    np.minimum.at(rarity, group, np.bincount(truth).argsort(kind="stable").argsort()[truth])
    if len(rarity) == 1:
        return np.zeros_like(plain)
    return stratified_folds(rarity, min(folds, len(rarity)), seed)[group]


def splits(fold: Ints, keys: Floats | None) -> Iterator[tuple[Flags, Flags]]:
    """For each fold, the rows to fit and the rows to try. No group is among both."""
    for number in np.unique(fold[fold >= 0]):
        held = fold == number
        if keys is None or np.isnan(keys[0, 1]):
            yield ~held, held
        else:
            yield (fold < number) & ~np.isin(keys[:, 0], keys[held, 0]), held


def inner_splits(
    truth: Ints, keys: Floats | None, seed: int, folds: int = FOLDS
) -> list[tuple[Flags, Flags]]:
    """The `splits` for a fit's own use: those that leave it every class, with the latest first.

    Where the groups or the times allow none, plain folds are better than learning nothing.
    """
    pairs = splits(fold_numbers(truth, keys, min(folds, len(truth)), seed), keys)
    found = [pair for pair in pairs if len(np.unique(truth[pair[0]])) == len(np.unique(truth))][::-1]
    return found if found or keys is None else inner_splits(truth, None, seed, folds)


def until_enough(pairs: Sequence[tuple[_Rows, _Rows]], enough: float) -> Sequence[tuple[_Rows, _Rows]]:
    """The first folds, until they have held out enough rows. More would add little."""
    return pairs[: 1 + int(np.searchsorted(np.cumsum([np.count_nonzero(held) for _, held in pairs]), enough))]
