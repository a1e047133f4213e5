"""How unlike each class a row is, and the cut past which it is unlike them all.

A row's surprise under a class adds up over its observed features: r² for a Gaussian, and −2 ln(p / the
largest p) for a table. The cube root of Wilson and Hilferty then puts it on the scale of a standard normal,
given the mean and variance that it has for those features. So rows with different holes share one cut.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from minrisk.arrays import Floats, log
from minrisk.densities.base import BaseDensity
from minrisk.densities.bernoulli import Bernoulli, yes_or_no
from minrisk.densities.categorical import Categorical
from minrisk.densities.foreign import SciPy
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.independent import Independent
from minrisk.densities.mixture import Mixture
from minrisk.errors import InputError
from minrisk.rows import Rows

SHARE = 0.005


@dataclass(frozen=True)
class Novelty:
    """A cut on the score of `mr.unusual`, learned from the training rows.

    Attributes
    ----------
    cut
        Rows that score above this are flagged.
    share
        The share of ordinary rows that the cut was set to flag, at most.
    """

    cut: float
    share: float = SHARE

    @classmethod
    def of(cls, scores: Floats, weights: Floats) -> "Novelty":
        """From the scores of ordinary rows. The cut is never below that of exactly Gaussian classes."""
        finite = np.isfinite(scores)
        cut = NormalDist().inv_cdf(1 - SHARE)
        if finite.any():
            found = np.quantile(scores[finite], 1 - SHARE, weights=weights[finite], method="inverted_cdf")
            cut = max(cut, float(found) * (1 + 1e-9))  # The rows at the cut stay ordinary after rounding.
        return cls(cut)


def novelty_scores(densities: Sequence[Independent], rows: Rows) -> Floats:
    """Of shape (rows, densities), for rows whose categories are spelled as the densities spell them."""
    return np.array([_score(_surprise(density, rows.select(density.features))) for density in densities]).T


def blames(density: BaseDensity, rows: Rows) -> Floats:
    """For each row and feature, how much less surprising the row would be without that feature."""
    if isinstance(density, Independent):
        return np.hstack([blames(part, rows.select(names)) for names, part in density.parts.items()])
    if isinstance(density, Mixture):
        found = np.empty((len(rows), density.dimension))
        nearest = np.argmin(list(map(_score, _component_surprises(density, rows))), axis=0)
        for index in np.unique(nearest):
            component, mine = density.components[index], np.flatnonzero(nearest == index)
            names = component._names or rows.names
            columns = list(map(rows.names.index, names))
            found[mine[:, None], columns] = blames(component, rows.select(names).take(mine))
        return found
    if isinstance(density, Gaussian):
        return _gaussian_blames(density, rows.matrix(rows.names))
    alone = [_surprise(density._marginal([i]), rows.select([name]))[0] for i, name in enumerate(rows.names)]
    return np.transpose(alone)


def _score(surprise: Floats) -> Floats:
    value, mean, variance = surprise
    # The cube root is good for one degree of freedom or more, so take a rarely surprising table for one.
    mean = np.where(variance > 0, np.maximum(mean, np.sqrt(variance / 2)), 1.0)
    spread = np.where(variance > 0, variance, 2.0) / (9 * mean**2)
    return np.asarray((np.cbrt(value / mean) - 1 + spread) / np.sqrt(spread))


def _surprise(density: BaseDensity, rows: Rows) -> Floats:
    """The rows' surprise, and its mean and variance among the density's own rows: (3, rows)."""
    if isinstance(density, Independent):
        parts = (_surprise(part, rows.select(names)) for names, part in density.parts.items())
        return sum(parts, np.zeros((3, len(rows))))
    if isinstance(density, Mixture):
        each = np.array(_component_surprises(density, rows))
        return np.asarray(each[np.argmin(list(map(_score, each)), axis=0), :, np.arange(len(rows))].T)
    if isinstance(density, Gaussian):
        x = rows.matrix(rows.names)
        holes = np.isnan(x)
        freedom = x.shape[1] - (holes.sum(axis=1) if holes.any() else np.zeros(len(x)))
        return np.array([density._distances(x)[0], freedom, 2 * freedom])
    if isinstance(density, Bernoulli):
        flags = (np.nan_to_num(yes_or_no(rows, name), nan=-1).astype(int) for name in rows.names)
        tables = (_table(np.array([1 - p, p]))[:, codes] for p, codes in zip(density.p, flags, strict=True))
        return sum(tables, np.zeros((3, len(rows))))
    if isinstance(density, Categorical):
        return _categorical_surprise(density, rows)
    if isinstance(density, SciPy) and hasattr(density.source, "sf"):
        return _tail_surprise(density, rows.numbers(rows.names[0]))
    raise InputError(
        f"There is no telling how unusual a row is under the density {density}. "
        "Use built-in densities, or SciPy distributions of one feature."
    )


def _component_surprises(mixture: Mixture, rows: Rows) -> list[Floats]:
    return [_surprise(each, rows.select(each._names or rows.names)) for each in mixture.components]


def _table(p: Floats) -> Floats:
    """The surprise of each value, and in a last column that of a hole: (3, values + 1)."""
    surprise, possible = 2 * (log(p.max()) - log(p)), p > 0
    mean = p[possible] @ surprise[possible]
    found = np.zeros((3, len(p) + 1))
    found[0, :-1], found[1, :-1] = surprise, mean
    found[2, :-1] = p[possible] @ (surprise[possible] - mean) ** 2
    return found


def _categorical_surprise(density: Categorical, rows: Rows) -> Floats:
    if density.dimension > 1:  # Each feature by itself, unless they cannot occur together.
        total = np.sum(
            [_surprise(density._marginal([i]), rows.select([n])) for i, n in enumerate(rows.names)], 0
        )
        total[0, density._log_density(rows) == -np.inf] = np.inf
        return np.asarray(total)
    column = rows.labels(rows.names[0])
    chances = dict.fromkeys(column.values, 0.0) | dict(density.probabilities)
    return _table(np.array(list(chances.values())))[:, column.codes]


def _tail_surprise(density: SciPy, x: Floats) -> Floats:
    """The square of the normal deviate that has the same tail as x."""
    from scipy.special import ndtri

    seen = ~np.isnan(x)
    x = np.nan_to_num(x)
    tail = np.minimum(density.source.cdf(x), density.source.sf(x - 1 if density.discrete else x))
    return np.array([np.where(seen, ndtri(np.minimum(tail, 0.5)) ** 2, 0), seen, 2.0 * seen])


def _gaussian_blames(density: Gaussian, x: Floats) -> Floats:
    """Each feature's squared residual given the others, which is what it adds to r²."""
    sd = np.sqrt(density._variances)
    if density._cholesky is None:
        return np.asarray(np.nan_to_num(np.minimum(np.abs(x - density.mean) / sd, 1e150)) ** 2)
    z, correlation, found = (x - density.mean) / sd, density.covariance / np.outer(sd, sd), np.zeros(x.shape)
    patterns, which = np.unique(~np.isnan(x), axis=0, return_inverse=True)
    for index, seen in enumerate(patterns):
        cells, precision = np.ix_(which == index, seen), np.linalg.inv(correlation[np.ix_(seen, seen)])
        with np.errstate(over="ignore"):
            found[cells] = (z[cells] @ precision) ** 2 / precision.diagonal()
    return found
