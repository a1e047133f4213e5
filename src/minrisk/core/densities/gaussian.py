"""The normal density in any dimension."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minrisk.core.base.arrays import Flags, Floats, frozen, missing_patterns, spans, triangular_inverse
from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import Name
from minrisk.core.base.probabilities import finite_array
from minrisk.core.densities import scoring_steps
from minrisk.core.densities.base import BaseDensity, Gaussians, Labels, OnLine
from minrisk.core.densities.blanks import fill_blanks
from minrisk.core.densities.univariate import NormalUnivariate
from minrisk.core.kernels.threads import in_parallel, one_blas_thread
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import Value
from minrisk.core.rows.columns import Column, axis_labels, in_order
from minrisk.core.rows.table import Rows

LOG_2PI = math.log(2 * math.pi)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Gaussian(BaseDensity):
    """The normal density N(μ, Σ).

    Parameters
    ----------
    mean
        A number, or one for each feature.
    covariance
        A variance for all features, a vector of variances, or a matrix.
    sd
        In place of `covariance`: a standard deviation, or one for each feature.

    Examples
    --------
    >>> mr.Gaussian([0, 0], covariance=[[1.1, 0.3], [0.3, 1.9]]).squared_mahalanobis([1, 2.2])
    array([2.952])
    """

    mean: Floats
    variances: Floats
    cholesky: Floats | None  # Lower triangular, with Σ = L Lᵀ; None where Σ is diagonal.

    def __init__(
        self, mean: ArrayLike, *, covariance: ArrayLike | None = None, sd: ArrayLike | None = None
    ) -> None:
        centre = np.atleast_1d(finite_array(mean, "The mean"))
        if centre.ndim != 1 or not len(centre):
            raise InputError(f"The mean has shape {centre.shape}. Give one number for each feature.")
        if (covariance is None) == (sd is None):
            raise InputError("A Gaussian needs either `covariance` or `sd`. Give one of the two.")
        labels = axis_labels(mean) or axis_labels(covariance) or axis_labels(sd)
        covariance, sd = in_order(covariance, labels, "The covariance"), in_order(sd, labels, "`sd`")
        if labels:
            vars(self).update(labels=tuple(labels))
        if sd is not None:
            deviations = finite_array(sd, "The standard deviations")
            if deviations.ndim > 1 or (deviations <= 0).any():
                raise InputError(f"`sd` is {sd!r}. Give one positive number, or one for each feature.")
            covariance = deviations**2
        spread = checked_covariance(covariance, len(centre))
        variances = spread if spread.ndim == 1 else spread.diagonal()
        if (variances <= 0).any():
            raise InputError(
                f"The covariance is not positive definite: feature {variances.argmin()} has variance "
                f"{variances.min():g}. Make every variance positive."
            )
        vars(self).update(mean=centre, dimension=len(centre), variances=variances, cholesky=None)
        if np.count_nonzero(spread) > len(centre):
            vars(self).update(covariance=spread, cholesky=_factor(spread))

    @cached_property
    def covariance(self) -> Floats:
        """Σ, of shape (features, features)."""
        return frozen(np.diag(self.variances))

    @property
    def sd(self) -> Floats:
        """Each feature's standard deviation."""
        return np.sqrt(self.variances)

    def squared_mahalanobis(self, x: Any) -> Floats:
        """r² = (x − μ)ᵀ Σ⁻¹ (x − μ) for each row, over the features that it has."""
        rows = self._read(x)
        return self._distances(rows.matrix(rows.names))[0]

    def principal_axes(self) -> tuple[Floats, Floats]:
        """The variances Λ along the axes, largest first, and the axes Φ as the columns of a matrix."""
        # The factor's singular values keep the small variances that Σ's own eigenvalues would lose.
        factor = np.diag(self.sd) if self.cholesky is None else self.cholesky
        axes, deviations, _ = np.linalg.svd(factor)
        leading = axes[np.abs(axes).argmax(axis=0), np.arange(self.dimension)]
        return deviations**2, axes * np.sign(leading) + 0.0

    def whitening(self) -> Floats:
        """A = Φ Λ^(−½), for which y = Aᵀx has the identity as its covariance."""
        variances, axes = self.principal_axes()
        return axes / np.sqrt(variances)

    def transform(self, matrix: ArrayLike) -> "Gaussian":
        """The density N(Aᵀμ, AᵀΣA) of y = Aᵀx, for A of shape (features, new features) or a vector."""
        a = np.atleast_1d(finite_array(matrix, "The transform"))
        if a.ndim > 2 or len(a) != self.dimension:
            raise InputError(
                f"The transform has shape {a.shape}. Give it {self.dimension} rows, one a feature."
            )
        a = a.reshape(self.dimension, -1)
        factor = a.T * self.sd if self.cholesky is None else a.T @ self.cholesky
        return Gaussian(self.mean @ a, covariance=factor @ factor.T)

    def marginal(self, features: int | Sequence[int]) -> "Gaussian":
        """The density of the features at these positions."""
        kept = self._positions(np.atleast_1d(features).tolist())
        if kept == list(range(self.dimension)):
            return self
        spread = self.variances[kept] if self.cholesky is None else self.covariance[np.ix_(kept, kept)]
        return Gaussian(self.mean[kept], covariance=spread)

    def conditional(self, given: Mapping[int, float]) -> "Gaussian":
        """The density of the other features, given the values at some positions."""
        if not isinstance(given, Mapping) or any(map(np.ndim, given.values())):
            raise InputError("`given` takes a mapping from positions to single values, such as {0: 1.5}.")
        known = self._positions(list(given))
        rest = [position for position in range(self.dimension) if position not in known]
        if not rest:
            raise InputError("Every feature is given, so no density is left. Leave at least one out.")
        # With the known features first, the Cholesky factor holds the regression and its residual.
        factor, k = _factor(self.covariance[np.ix_(known + rest, known + rest)]), len(known)
        values = finite_array(list(given.values()), "The given values")
        surprise = np.linalg.solve(factor[:k, :k], values - self.mean[known])
        residual = factor[k:, k:]
        return Gaussian(self.mean[rest] + factor[k:, :k] @ surprise, covariance=residual @ residual.T)

    def _positions(self, features: list[Any]) -> list[int]:
        valid = all(feature in range(self.dimension) for feature in features)
        if not features or not valid or len(set(features)) < len(features):
            raise InputError(
                f"Cannot pick features {features}. Give distinct positions from 0 to {self.dimension - 1}."
            )
        return list(map(int, features))

    @cached_property
    def whitener(self) -> Floats:
        """L⁻¹, which is lower triangular and turns x − μ into independent standard normals."""
        if self.cholesky is None:
            return np.diag(self.variances**-0.5)
        return triangular_inverse(self.cholesky)

    @cached_property
    def log_normaliser(self) -> float:
        """ln |2πΣ|, as a sum of logs because the determinant itself underflows."""
        pivots = self.variances if self.cholesky is None else self.cholesky.diagonal() ** 2
        return float(np.log(pivots).sum() + self.dimension * LOG_2PI)

    def _distances(self, x: Floats) -> tuple[Floats, Floats]:
        """r² and ln |2πΣ| for each row of x (rows, features), both over the row's observed features."""
        centred = x - self.mean
        holes = np.isnan(centred)
        gappy = np.flatnonzero(holes.any(axis=1)) if holes.any() else np.arange(0)
        if len(gappy):
            centred[holes] = 0
        normaliser = np.full(len(x), self.log_normaliser)
        with np.errstate(over="ignore"):
            if self.cholesky is None:
                whitened = centred / self.sd
                normaliser[gappy] = ~holes[gappy] @ (np.log(self.variances) + LOG_2PI)
            else:
                if len(gappy) and self._scaled_precision is not None:
                    precision, scale = self._scaled_precision
                    scaled = (centred * scale).T[None]
                    normaliser += fill_blanks(scaled, holes, precision[None], 2**17)[0]
                    normaliser += holes @ (2 * np.log(scale) - LOG_2PI)
                    np.divide(scaled[0].T, scale, out=centred, where=holes)
                    gappy = gappy[holes[gappy].all(axis=1)]
                whitened = np.matmul(centred, self.whitener.T, out=np.empty_like(centred))
                for span in spans(len(gappy), max(1, 2**19 // self.dimension**2)):
                    some = gappy[span]
                    whitened[some], normaliser[some] = self._whiten_observed(centred[some], holes[some])
            return np.einsum("ij,ij->i", whitened, whitened), normaliser

    @cached_property
    def _scaled_precision(self) -> tuple[Floats, Floats] | None:
        """P = Σ⁻¹ with ones on its diagonal, and that scale. None where collinearity would cost it digits."""
        scale = np.linalg.norm(self.whitener, axis=0)
        unit = self.whitener / scale
        return (unit.T @ unit, scale) if (scale**2 * self.variances).max() < 1e6 else None

    def _whiten_observed(self, centred: Floats, holes: Flags) -> tuple[Floats, Floats]:
        """Whitened rows and ln |2πΣ| where each row's Σ has lost the rows and columns of its holes."""
        first, pattern = missing_patterns(holes)
        seen = ~holes[first]
        # The identity in a hole's place keeps all the matrices one size, and adds nothing to either result.
        factors = np.linalg.cholesky(
            np.where(seen[:, :, None] & seen[:, None, :], self.covariance, np.eye(self.dimension))
        )
        normalisers = 2 * np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1) + seen.sum(axis=1) * LOG_2PI
        return np.einsum("rij,rj->ri", triangular_inverse(factors)[pattern], centred), normalisers[pattern]

    def log_density_at(self, rows: Rows) -> Floats:
        part, result = rows.matrix_in_parts(), np.empty(len(rows))
        blocks = list(spans(len(rows), max(256, 2**18 // self.dimension)))  # Keeps the temporaries in cache.

        def fill(span: slice) -> None:
            squared_distance, normaliser = self._distances(part(span))
            result[span] = -0.5 * (squared_distance + normaliser)

        # On a busy machine, BLAS's own threads would wait for each other at every block.
        with one_blas_thread() if len(blocks) > 1 else nullcontext():
            in_parallel(fill, blocks)
        return result

    def plan(self, inputs: Inputs, names: Sequence[Name], labels: Labels) -> Value:
        return scoring_steps.log_density(inputs, self, names)

    def draw(self, n: int, rng: "np.random.Generator") -> list[Column]:
        z = rng.standard_normal((n, self.dimension))
        spread = z * self.sd if self.cholesky is None else z @ self.cholesky.T
        return list((self.mean + spread).T)

    def _entropy(self) -> float:
        return 0.5 * (self.log_normaliser + self.dimension)

    @property
    def factorises(self) -> bool:
        return self.cholesky is None

    def gaussians(self) -> Gaussians:
        return [(1.0, self)]

    def on_line(self) -> OnLine:
        return [(0.0, NormalUnivariate(float(self.mean[0]), math.sqrt(self.variances[0])))]

    def given(self, row: Rows) -> "Gaussian":
        return self.conditional({i: x for i, x in enumerate(row.matrix(row.names)[0]) if not np.isnan(x)})

    def surprise(self, rows: Rows) -> Floats:
        x = rows.matrix(rows.names)
        missing = np.isnan(x)
        freedom = x.shape[1] - (missing.sum(axis=1) if missing.any() else np.zeros(len(x)))
        return np.array([self._distances(x)[0], freedom, 2 * freedom])

    def blames(self, rows: Rows) -> Floats:
        """Each feature's squared residual given the others, which is what it adds to r²."""
        z = (rows.matrix(rows.names) - self.mean) / self.sd
        if self.cholesky is None:
            return np.asarray(np.nan_to_num(np.minimum(np.abs(z), 1e150)) ** 2)
        correlation, found = self.covariance / np.outer(self.sd, self.sd), np.zeros(z.shape)
        patterns, which = np.unique(~np.isnan(z), axis=0, return_inverse=True)
        for index, seen in enumerate(patterns):
            cells, precision = np.ix_(which == index, seen), np.linalg.inv(correlation[np.ix_(seen, seen)])
            with np.errstate(over="ignore"):
                found[cells] = (z[cells] @ precision) ** 2 / precision.diagonal()
        return found

    def with_noise(self, covariance: Floats) -> "Gaussian":
        return Gaussian(self.mean, covariance=self.covariance + covariance)

    def _tables(self) -> list[Table]:
        shape = "diagonal" if self.cholesky is None else "full"
        if self.dimension == 1:
            return [Table(f"Gaussian with mean {self.mean[0]:.6g} and sd {self.variances[0] ** 0.5:.6g}")]
        rows = list(zip(range(20), self.mean.tolist(), self.sd.tolist(), strict=False))
        return [Table(f"Gaussian of {self.dimension} features, {shape} covariance", ["", "mean", "sd"], rows)]


def checked_covariance(covariance: Any, dimension: int) -> Floats:
    """A stated covariance as a vector of variances or as a symmetric matrix."""
    spread = finite_array(covariance, "The covariance")
    if spread.ndim == 0:
        return frozen(np.full(dimension, spread))
    if spread.shape not in ((dimension,), (dimension, dimension)):
        raise InputError(
            f"The covariance has shape {spread.shape}, but there are {dimension} features. "
            f"Give one variance, {dimension} of them, or a {dimension} × {dimension} matrix."
        )
    if spread.ndim == 1:
        return spread
    scale = np.sqrt(np.abs(spread.diagonal()))
    lopsided = np.abs(spread - spread.T) > 1e-7 * np.outer(scale, scale)
    if lopsided.any():
        i, j = np.argwhere(lopsided)[0]
        raise InputError(
            f"The covariance is not symmetric: cell ({i}, {j}) is {spread[i, j]:g}, "
            f"but cell ({j}, {i}) is {spread[j, i]:g}. Make them equal."
        )
    return frozen((spread + spread.T) / 2)


def _factor(covariance: Floats) -> Floats:
    """The Cholesky factor of a matrix that must be positive definite by more than rounding."""
    try:
        factor = np.asarray(np.linalg.cholesky(covariance), dtype=np.float64)
        if (factor.diagonal() ** 2 > 4 * np.finfo(float).eps * covariance.diagonal()).all():
            return factor
    except np.linalg.LinAlgError:
        pass
    raise InputError(
        "The covariance is not positive definite: some combination of the features has no variance, or a "
        "negative one. Drop a feature that the others determine, or weaken the correlations."
    )
