"""The Gaussians of all classes as stacked arrays, for scoring many candidates and for EM."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.arrays import Flags, Floats, Ints, log, log_sum_exp, spans
from minrisk.learning.moments import Moments, diagonal, members, ratio

_CELLS = 2**17  # In a temporary array, so that it stays in cache.


@dataclass(frozen=True, eq=False)
class Components:
    """One or more Gaussians for each class, those of a class side by side."""

    owner: Ints  # (components,): the class of each, ascending
    share: Floats  # (components,): of its class
    mean: Floats  # (components, features)
    covariance: Floats  # (components, features, features)

    @classmethod
    def of(cls, owner: Ints, moments: Moments, covariance: Floats) -> "Components":
        share = moments.count / np.bincount(owner, moments.count)[owner]
        return cls(owner, share, moments.mean, covariance)

    def log_likelihood(self, x: Floats) -> Floats:
        """ln p(x | class) of shape (rows, classes), up to a term that all classes share."""
        everyone = slice(None)
        terms = np.empty((len(self.owner), len(x)))
        for rows in self._spans(len(x), len(self.owner)):
            terms[:, rows] = self._complete(x[rows], everyone).log_joint
        firsts = np.flatnonzero(np.diff(self.owner, prepend=-1))
        if len(firsts) == len(self.owner):
            return terms.T
        return np.array([log_sum_exp(part, axis=0) for part in np.split(terms, firsts[1:])]).T

    def expected(self, x: Floats, codes: Ints, weights: Floats) -> Moments:
        """The E step: the moments that each component expects of rows whose classes are `codes`."""
        found = Moments.empty(self.owner.shape, x.shape[1])
        for label, rows in enumerate(members(codes, int(self.owner[-1]) + 1)):
            own = slice(*np.searchsorted(self.owner, [label, label + 1]))
            total = found[own]
            for span in self._spans(len(rows), own.stop - own.start):
                total += self._complete(x[rows[span]], own).moments(weights[rows[span]])
            found.count[own], found.scatter[own] = total.count, total.scatter
            found.mean[own] = self.mean[own] + total.mean
        return found

    def _spans(self, rows: int, components: int) -> Iterator[slice]:
        d = self.mean.shape[1]
        return spans(rows, max(_CELLS // (components * d), d, 64))

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        """A with A Aᵀ = Σ⁻¹, and ln(share / √|Σ|), for each component."""
        factor = np.linalg.cholesky(self.covariance)
        # Inverting an upper triangle needs no pivoting, so the units of the features cannot upset it.
        return np.linalg.inv(factor.mT), log(self.share) - np.log(diagonal(factor)).sum(axis=1)

    @cached_property
    def _precision(self) -> Floats:
        return np.asarray(self._whitening[0] @ self._whitening[0].mT)

    def _complete(self, x: Floats, which: slice) -> "_Completed":
        """Put in each hole its expected value given the rest of the row, under each of some components."""
        whitening, constant = (part[which] for part in self._whitening)
        centred, holes = x - self.mean[which, None], np.isnan(x)
        log_joint, doubts = np.repeat(constant[:, None], len(x), axis=1), []
        if holes.any():
            centred[:, holes] = 0
            precision = self._precision[which]
            pull = centred @ precision
            for rows, columns in _by_number_of_holes(holes, len(constant)):
                # Given the rest, the holes have the inverse of their block of the precision as covariance.
                block = precision[:, columns[:, :, None], columns[:, None, :]]
                doubt, log_determinant = _inverse(block)
                centred[:, rows[:, None], columns] = -(
                    doubt * pull[:, rows[:, None], columns][:, :, None]
                ).sum(3)
                log_joint[:, rows] -= log_determinant / 2
                doubts.append((rows, columns, doubt))
        whitened = centred @ whitening
        return _Completed(centred, log_joint - np.einsum("kij,kij->ki", whitened, whitened) / 2, doubts)


@dataclass(frozen=True, eq=False)
class _Completed:
    """Rows as each of some components sees them."""

    centred: Floats  # (components, rows, features): less the component's mean, with the holes filled
    log_joint: Floats  # (components, rows)
    doubts: list[tuple[Ints, Ints, Floats]]  # Rows, the columns of their holes, and the holes' covariance.

    def moments(self, weights: Floats) -> Moments:
        """Of the centred rows, each shared among the components by its posterior."""
        k, _, d = self.centred.shape
        shares = np.exp(self.log_joint - self.log_joint.max(axis=0))
        shares *= weights / shares.sum(axis=0)
        count = shares.sum(axis=1)
        mean = ratio(shares[:, None] @ self.centred, count[:, None, None])
        weighted = (self.centred - mean) * np.sqrt(shares)[:, :, None]
        scatter = weighted.mT @ weighted
        for rows, columns, doubt in self.doubts:
            cells = (np.arange(k)[:, None, None, None] * d + columns[:, :, None]) * d + columns[:, None, :]
            added = np.bincount(cells.ravel(), (doubt * shares[:, rows, None, None]).ravel(), k * d * d)
            scatter += added.reshape(k, d, d)
        return Moments(count, mean[:, 0], (scatter + scatter.mT) / 2)


def _by_number_of_holes(holes: Flags, components: int) -> Iterator[tuple[Ints, Ints]]:
    """Rows that have equally many holes, and the holes' columns as (rows, holes)."""
    counts = holes.sum(axis=1)
    for count in np.flatnonzero(np.bincount(counts)[1:]) + 1:
        alike = np.flatnonzero(counts == count)
        for span in spans(len(alike), max(_CELLS // (components * count**2), 1)):
            yield alike[span], np.nonzero(holes[alike[span]])[1].reshape(-1, count)


def _inverse(blocks: Floats) -> tuple[Floats, Floats]:
    """The inverses and log determinants of many small positive definite matrices."""
    if blocks.shape[-1] > 8:
        factor = np.linalg.cholesky(blocks)
        root = np.linalg.inv(factor.mT)
        return root @ root.mT, 2 * np.log(diagonal(factor)).sum(axis=-1)
    # Sweeping all the matrices at once, one pivot at a time, beats a LAPACK call for each.
    swept = np.ascontiguousarray(np.moveaxis(blocks, (-2, -1), (0, 1)))
    log_determinant = np.zeros(blocks.shape[:-2])
    for i in range(len(swept)):
        pivot, row = swept[i, i].copy(), swept[i] / swept[i, i]
        swept -= swept[:, i, None] * row
        swept[i], swept[:, i], swept[i, i] = row, row, -1 / pivot
        log_determinant += np.log(pivot)
    return -np.moveaxis(swept, (0, 1), (-2, -1)), log_determinant
