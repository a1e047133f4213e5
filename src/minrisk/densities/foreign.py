"""Densities from elsewhere: frozen SciPy distributions, and any object that follows `Density`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.arrays import Floats
from minrisk.columns import Column
from minrisk.densities.base import BaseDensity, Density
from minrisk.densities.gaussian import Gaussian
from minrisk.display import Table
from minrisk.errors import InputError
from minrisk.rows import Rows


@dataclass(frozen=True, eq=False, repr=False)
class Foreign(BaseDensity):
    """An object that follows `Density`. It is handed complete rows of numbers only."""

    source: Any
    dimension: int

    def _log_density_of_complete(self, x: Floats) -> Any:
        return self.source.log_density(x)

    def _log_density(self, rows: Rows) -> Floats:
        x = rows.matrix(rows.names)
        holes = np.isnan(x).sum(axis=1)
        if (partial := (holes > 0) & (holes < self.dimension)).any():
            raise self._cannot_integrate(f"row {partial.argmax()} lacks some of them")
        result = np.zeros(len(x))
        if (complete := holes == 0).any():
            result[complete] = np.reshape(self._log_density_of_complete(x[complete]), -1)
        if np.isnan(result).any():
            raise InputError(f"The density {self} gave NaN. Check its parameters.")
        # At a pole the class is certain; a huge finite number says so without ∞ − ∞.
        return np.minimum(result, 1e100)

    def _cannot_integrate(self, cause: str) -> InputError:
        return InputError(
            f"Single features cannot be integrated out of the density {self}, but {cause}. "
            "Observe all of its features or none, or use a built-in density."
        )

    def _draw(self, n: int, rng: np.random.Generator) -> list[Column]:
        return list(np.reshape(self.source.sample(n, seed=rng), (n, self.dimension)).T)

    def _entropy(self) -> float:
        return float(self.source.entropy())

    def _marginal(self, positions: Sequence[int]) -> BaseDensity:
        if list(positions) != list(range(self.dimension)):
            raise self._cannot_integrate("a marginal was asked for")
        return self

    def _tables(self) -> list[Table]:
        return [Table(type(self.source).__name__)]


class SciPy(Foreign):
    """A frozen `scipy.stats` distribution."""

    @property
    def discrete(self) -> bool:
        return hasattr(self.source, "logpmf")

    def _log_density_of_complete(self, x: Floats) -> Any:
        with np.errstate(all="ignore"):
            return (self.source.logpmf if self.discrete else self.source.logpdf)(x)

    def _draw(self, n: int, rng: np.random.Generator) -> list[Column]:
        return list(np.reshape(self.source.rvs(size=n, random_state=rng), (n, self.dimension)).T)

    def _tables(self) -> list[Table]:
        if not hasattr(self.source, "dist"):
            return super()._tables()
        named = [f"{name}={value}" for name, value in self.source.kwds.items()]
        return [Table(f"{self.source.dist.name}({', '.join([*map(str, self.source.args), *named])})")]


def as_density(source: Any, dimension: int | None = None) -> BaseDensity:
    """Any accepted density as a built-in one. `dimension` serves those that do not tell their own."""
    if isinstance(source, BaseDensity):
        return source
    if isinstance(source, Density):
        return Foreign(source, getattr(source, "dimension", dimension or 1))
    if type(source).__name__ == "multivariate_normal_frozen":
        return Gaussian(source.mean, covariance=source.cov)
    if type(source).__name__.endswith("_frozen") and hasattr(source, "dim"):
        return SciPy(source, source.dim)
    if not (hasattr(source, "dist") and hasattr(source, "rvs")):
        raise InputError(
            f"A {type(source).__name__} is not a density. Use Gaussian, Bernoulli, Categorical, Mixture, "
            "Independent, or a SciPy distribution with its parameters, such as scipy.stats.gamma(2)."
        )
    low = source.support()[0]
    if np.ndim(low) or np.isnan(low):
        raise InputError(
            f"The parameters of SciPy's {source.dist.name} are not valid for one feature. "
            "Give single numbers in their ranges, and join several features with Independent."
        )
    return Gaussian(source.mean(), sd=source.std()) if source.dist.name == "norm" else SciPy(source, 1)
