"""From moments to covariance matrices: the structures, blending, shrinkage, and mending what is singular."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.arrays import Flags, Floats
from minrisk.learning.moments import Moments, diagonal, ratio

# A direction has no spread if its variance on the correlation scale is below this. The pooled covariance is
# judged more strictly than a group's, so that a direction which all of them lack is mended alike in all.
_FLAT_POOLED = 1e-10
_FLAT = 1e-12
_NOTHING = 1e-32  # Of a feature's overall variance. EM can drive a variance toward zero without reaching it.
_LEAST_SHARE = 1e-6
_SOUND_SHRINKAGE = 1e-3  # With this much, no covariance can be singular.


@dataclass(frozen=True)
class Recipe:
    """Σ = (1 − shrinkage) ((1 − pooling) own + pooling × pooled) + shrinkage × diag(pooled)."""

    structure: str
    pooling: float = 0.0
    shrinkage: float = 0.0


@dataclass(frozen=True, eq=False)
class Covariances:
    matrices: Floats  # (groups, features, features), positive definite
    borrowed: Flags  # (groups,): lacked spread in some direction, and took it from the pooled covariance
    floored: Flags  # (features,): part of a direction in which no group has any spread


class Spreads:
    """The groups' own and pooled covariances, from which every recipe is made.

    `overall` is each feature's variance over all the rows, the only scale for one that varies in no group.
    """

    def __init__(self, moments: Moments, overall: Floats, *, unbiased: bool = False) -> None:
        varies = moments.variance > _NOTHING * overall
        scatter = moments.scatter * (varies[:, :, None] & varies[:, None, :])
        freedom = np.where(moments.count >= 1, moments.count - unbiased, moments.count)
        self._own = ratio(scatter, freedom[:, None, None])
        self._pooled = ratio(scatter.sum(axis=0), freedom.sum())
        self._loans = 1 / np.clip(moments.count, 1, 1 / _LEAST_SHARE)
        self._floor_share = 1 / np.clip(moments.count.sum(), 1, 1 / _LEAST_SHARE)
        self._still = np.asarray(~varies.any(axis=0))
        self._scale = np.where(self._still, overall, diagonal(self._pooled))

    def cooked(self, recipe: Recipe) -> Covariances:
        groups, d, _ = self._own.shape
        floors = self._floor_share * self._scale * self._still
        if recipe.structure == "spherical":
            variance = diagonal(self._pooled).mean() or floors.mean()
            matrices = np.broadcast_to(variance * np.eye(d), self._own.shape)
            return Covariances(matrices, np.zeros(groups, bool), np.full(d, self._still.all()))

        pooled_diagonal = np.diag(diagonal(self._pooled) + floors)
        if recipe.structure == "diagonal" or recipe.shrinkage >= _LEAST_SHARE:
            floor, floored = np.diag(floors), self._still
        else:
            floor = self._floor
            floored = diagonal(floor) > 1e-6 * self._floor_share * self._scale
        pooled = self._pooled + floor
        if recipe.structure == "diagonal":
            blend, pooled = self._own * np.eye(d) + floor, pooled_diagonal
        elif recipe.structure == "shared":
            blend = pooled[None]
        else:
            blend = (1 - recipe.pooling) * (self._own + floor) + recipe.pooling * pooled
        matrices = (1 - recipe.shrinkage) * blend + recipe.shrinkage * pooled_diagonal
        sound = recipe.structure == "shared" or recipe.shrinkage >= _SOUND_SHRINKAGE
        borrowed = np.zeros(groups, bool) if sound else singular(matrices)
        for group in np.flatnonzero(borrowed):
            lender = (1 - recipe.shrinkage) * pooled + recipe.shrinkage * pooled_diagonal
            matrices[group] = _borrow(matrices[group], lender, self._loans[group])
        return Covariances(np.broadcast_to(matrices, self._own.shape), borrowed, floored)

    @cached_property
    def _floor(self) -> Floats:
        """A little spread, the same for all groups, in the directions where none of them has any."""
        sd = np.sqrt(self._scale)
        variances, axes = np.linalg.eigh(self._pooled / np.outer(sd, sd))
        flat = sd[:, None] * axes[:, variances < _FLAT_POOLED]
        return np.asarray(self._floor_share * (flat @ flat.T))


def singular(matrices: Floats) -> Flags:
    """For each matrix, whether some direction has no spread, judged on the correlation scale."""
    sd = np.sqrt(diagonal(matrices))
    correlations = ratio(ratio(matrices, sd[:, :, None]), sd[:, None, :])
    try:  # Factoring is much quicker than finding eigenvalues, and nearly always settles it.
        np.linalg.cholesky(correlations - _FLAT * np.eye(sd.shape[1]))
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.eigvalsh(correlations)[:, 0] < _FLAT)
    return np.zeros(len(matrices), bool)


def _borrow(own: Floats, pooled: Floats, share: float) -> Floats:
    """Give each direction in which `own` has no spread that share of its pooled variance."""
    sd = np.sqrt(np.where(diagonal(own) > 0, diagonal(own), diagonal(pooled)))
    variances, axes = np.linalg.eigh(own / np.outer(sd, sd))
    flat = axes[:, variances < _FLAT] / sd[:, None]
    # With P = L Lᵀ pooled and N the flat axes, P N (NᵀP N)⁻¹ NᵀP equals P on N and does not depend on the
    # units. It is L Q QᵀLᵀ, for an orthonormal basis Q of LᵀN.
    factor = np.linalg.cholesky(pooled)
    reach = factor @ np.linalg.qr(factor.T @ flat).Q
    mended: Floats = own + share * (reach @ reach.T)
    # Where the pooled spread is itself nearly nothing, a share of it is lost in rounding.
    return mended + _FLAT_POOLED * np.diag(diagonal(mended)) if singular(mended[None])[0] else mended
