"""A weighted sum of densities."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minrisk.arrays import Floats, Ints, log, log_sum_exp
from minrisk.columns import Coded, Column
from minrisk.densities.base import BaseDensity
from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.categorical import Categorical
from minrisk.densities.foreign import as_density
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.independent import Independent, categories_of, over
from minrisk.display import Table
from minrisk.errors import InputError, listing, warn
from minrisk.labels import Label, Name
from minrisk.probabilities import distribution
from minrisk.rows import Rows

_MOST_CELLS = 2**18  # To sum an entropy over, and as many draws to simulate one.


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Mixture(BaseDensity):
    """Σ weight × component, for components over the same features.

    The entropy is exact for Gaussians on a line and for small discrete mixtures. Otherwise it is simulated,
    and a warning gives its uncertainty.

    Examples
    --------
    >>> np.exp(mr.Mixture([mr.Bernoulli(0.2), mr.Bernoulli(0.6)], [0.5, 0.5]).log_density([1]))
    array([0.4])
    """

    components: tuple[BaseDensity, ...]
    weights: Floats
    _features: tuple[Name, ...]  # The components' names, or else positions.
    _parts: tuple[Independent, ...]  # The components over those features.

    def __init__(self, components: Sequence[Any], weights: ArrayLike) -> None:
        if not isinstance(components, Iterable):
            raise InputError("A Mixture takes a list of densities, and a list of their weights.")
        densities = tuple(map(as_density, components))
        shares = distribution(weights, "The weights of a Mixture")
        if len(shares) != len(densities):
            raise InputError(
                f"There are {len(densities)} components but {len(shares)} weights. Give one each."
            )
        names = next((density._names for density in densities if density._names is not None), None)
        features = tuple(range(densities[0].dimension)) if names is None else names
        for density in densities:
            if density.dimension != len(features) or set(density._names or features) != set(features):
                raise InputError(f"The components differ in their features. Give each {listing(features)}.")
        parts = tuple(over(features, density) for density in densities)
        categories_of(parts)
        vars(self).update(components=densities, weights=shares, dimension=len(features))
        vars(self).update(_names=names, _features=features, _parts=parts)

    def _categories(self) -> tuple[tuple[Label, ...] | None, ...]:
        return tuple(map(categories_of(self._parts).get, self._features))

    def _log_density(self, rows: Rows) -> Floats:
        terms = [c._log_density(rows.select(c._names or rows.names)) for c in self.components]
        return log_sum_exp(np.array(terms).T + log(self.weights))

    def _draw(self, n: int, rng: np.random.Generator) -> list[Column]:
        which = rng.choice(len(self.weights), size=n, p=self.weights)
        drawn = draw_from_each(self._parts, which, rng)
        return [drawn[name] for name in self._features]

    def _entropy(self) -> float:
        gaussians = [density for density in self.components if isinstance(density, Gaussian)]
        if self.dimension == 1 and len(gaussians) == len(self.components):
            return self._entropy_on_a_line(gaussians)
        parts = [density for part in self._parts for density in part.parts.values()]
        values = [labels or (0, 1) for labels in self._categories()]
        discrete = all(isinstance(density, Bernoulli | Categorical) for density in parts)
        if discrete and math.prod(map(len, values)) <= _MOST_CELLS:
            log_p = self.log_density(np.array(list(itertools.product(*values)), dtype=object))
            return float(-np.exp(log_p) @ np.where(log_p > -np.inf, log_p, 0))
        log_p = self.log_density(self.sample(_MOST_CELLS, seed=0))
        warn(
            f"This mixture's entropy has no closed form. It was simulated from {_MOST_CELLS:,} seeded draws, "
            f"to ±{2.576 * log_p.std() / math.sqrt(_MOST_CELLS):.2g} nats at 99%."
        )
        return float(-log_p.mean())

    def _entropy_on_a_line(self, gaussians: list[Gaussian]) -> float:
        """Gauss-Legendre quadrature on panels that are short on the scale of every component they meet."""
        steps = np.linspace(-12, 12, 97)
        edges = np.unique([density.mean + np.sqrt(density._variances) * steps for density in gaussians])
        nodes, weights = np.polynomial.legendre.leggauss(20)
        halves = np.diff(edges)[:, None] / 2
        log_p = self.log_density((edges[:-1, None] + halves * (nodes + 1)).ravel())
        return float(-(halves * weights).ravel() @ (np.exp(log_p) * log_p))

    def _marginal(self, positions: Sequence[int]) -> "Mixture":
        if self._names is None:
            return Mixture([density._marginal(positions) for density in self.components], self.weights)
        kept = [self._names[position] for position in positions]
        return Mixture(
            [part._marginal(list(map(part.features.index, kept))) for part in self._parts], self.weights
        )

    def _with_noise(self, covariance: Floats) -> "Mixture":
        noisy = []
        for density in self.components:
            order = list(map(self._features.index, density._names or self._features))
            noisy.append(density._with_noise(covariance[np.ix_(order, order)]))
        return Mixture(noisy, self.weights)

    def _tables(self) -> list[Table]:
        rows = [
            [w, c._tables()[0].title] for w, c in zip(self.weights.tolist(), self.components, strict=True)
        ]
        return [Table(f"Mixture of {len(rows)} components", ["weight", "density"], rows)]


def draw_from_each(
    densities: Sequence[Independent], which: Ints, rng: np.random.Generator
) -> dict[Name, Column]:
    """Columns in which row i is drawn from `densities[which[i]]`."""
    categories = categories_of(densities)
    pieces: dict[Name, list[Any]] = {name: [] for name in densities[0].features}
    for density, count in zip(densities, np.bincount(which, minlength=len(densities)).tolist(), strict=True):
        for name, column in zip(density.features, density._draw(count, rng), strict=True):
            pieces[name].append(column.recode(categories[name])[0] if isinstance(column, Coded) else column)
    order = np.argsort(np.argsort(which, kind="stable"))
    joined = {name: np.concatenate(columns)[order] for name, columns in pieces.items()}
    return {name: Coded(categories[name], c) if name in categories else c for name, c in joined.items()}
