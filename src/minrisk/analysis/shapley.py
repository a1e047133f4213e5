"""Each feature's share of a row's log-likelihood.

A feature's Shapley share is what it adds to ln p(features so far | class), averaged over the orders in which
the features could arrive. In every order the additions sum to the whole, so the shares do too.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np

from minrisk.arrays import (
    Flags,
    Floats,
    Ints,
    Seed,
    hole_patterns,
    log,
    log_sum_exp,
    spans,
    triangular_inverse,
)
from minrisk.columns import Coded, Column, coded
from minrisk.densities.base import BaseDensity
from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.gaussian import LOG_2PI, Gaussian
from minrisk.densities.independent import Independent
from minrisk.densities.mixture import Mixture
from minrisk.labels import Name
from minrisk.probabilities import generator
from minrisk.rows import Rows

Paths: TypeAlias = Callable[[Rows, Ints, Ints], Floats]
"""From complete rows, their columns' positions and orders (orders, columns) of those, to the log-likelihood
after each arrival: (rows, orders, columns)."""

_MOST_EXACT = 5  # Features, of which every order is taken.
_ORDERS = 64
_CELLS = 2**20  # In a temporary array.


class Orders:
    """Orders of arrival, shared by all classes and rows so that much of their noise cancels in log-odds."""

    def __init__(self, features: Sequence[Name], seed: Seed) -> None:
        turns = generator(seed).random((len(features), _ORDERS // 2))
        self._turns = dict(zip(features, np.hstack([turns, -turns]), strict=True))  # Each, and its reverse.

    def of(self, names: Sequence[Name]) -> Ints:
        """(orders, names), as positions in `names`."""
        if len(names) <= _MOST_EXACT:
            return _every_order(len(names))
        return np.array([self._turns[name] for name in names]).T.argsort(axis=1)


@cache
def _every_order(count: int) -> Ints:
    return np.array(list(itertools.permutations(range(count))))


def density_shares(density: Independent, rows: Rows, orders: Orders) -> dict[Name, Floats]:
    """Each feature's share of ln p(x) in each row."""
    found: dict[Name, Floats] = {}
    for names, part in density.parts.items():
        if len(names) == 1:
            found[names[0]] = part._log_density(rows.select(names))
        elif isinstance(part, Bernoulli) or (isinstance(part, Gaussian) and part._cholesky is None):
            found |= {
                name: part._marginal([i])._log_density(rows.select([name])) for i, name in enumerate(names)
            }
        else:
            found |= zip(names, shares(_paths_of(part, names), rows.select(names), orders).T, strict=True)
    return found


def shares(paths: Paths, rows: Rows, orders: Orders) -> Floats:
    """(rows, features), with 0 for what was not observed and −∞ for what rules the row out."""
    result = np.zeros((len(rows), len(rows.names)))
    for alike, seen in _patterns(rows):
        names = [rows.names[position] for position in seen]
        arrivals = orders.of(names)
        for span in spans(len(alike), max(1, _CELLS // arrivals.size)):
            path = paths(rows.select(names).take(alike[span]), seen, arrivals)
            before = np.concatenate([np.zeros_like(path[..., :1]), path[..., :-1]], axis=2)
            steps = np.subtract(path, before, out=np.zeros_like(path), where=before > -np.inf)
            turns = arrivals.argsort(axis=1) + len(seen) * np.arange(len(arrivals))[:, None]
            result[np.ix_(alike[span], seen)] = steps.reshape(len(steps), -1)[:, turns].mean(axis=1)
    return result


def masked_paths(log_likelihood: Callable[[Rows], Floats], features: Sequence[Name]) -> Paths:
    """Paths from any log-likelihood, by asking it about copies of the rows with the latecomers blanked."""

    def paths(rows: Rows, _: Ints, arrivals: Ints) -> Floats:
        arrived = arrivals.argsort(axis=1)[:, None, :] <= np.arange(arrivals.shape[1])[:, None]
        masks, which = np.unique(arrived.reshape(-1, arrivals.shape[1]), axis=0, return_inverse=True)
        length = len(rows) * len(masks)
        columns: dict[Name, Column] = dict.fromkeys(features, Coded((), np.full(length, -1, dtype=np.int32)))
        copies = rows.take(np.arange(len(rows)).repeat(len(masks)))
        for name, kept in zip(rows.names, masks.T, strict=True):
            columns[name] = blanked(copies.column(name), np.tile(kept, len(rows)))
        values = log_likelihood(Rows(columns, length)).reshape(len(rows), -1)
        return values[:, which.reshape(arrivals.shape)]

    return paths


def blanked(column: Column, kept: Flags) -> Column:
    """The column with nothing observed outside the rows that are kept."""
    if not isinstance(column, Coded) and column.dtype.kind != "b":
        return np.where(kept, column, np.nan)
    labels = coded(column)
    return Coded(labels.values, np.where(kept, labels.codes, -1), labels.kind)


def _patterns(rows: Rows) -> Iterator[tuple[Ints, Ints]]:
    """The rows that have the same features, and the positions of those features, if there are any."""
    observed = np.array([rows.observed(name) for name in rows.names]).T
    if not observed.any():
        return
    pattern = hole_patterns(observed)[1]
    for alike in np.split(pattern.argsort(kind="stable"), np.bincount(pattern).cumsum()[:-1]):
        if observed[alike[0]].any():
            yield alike, np.flatnonzero(observed[alike[0]])


def _paths_of(density: BaseDensity, names: Sequence[Name]) -> Paths:
    mixture = density if isinstance(density, Mixture) else Mixture([density], [1])
    bells = [component for component in mixture.components if isinstance(component, Gaussian)]
    if len(bells) < len(mixture.components):
        return masked_paths(density._log_density, names)

    def paths(rows: Rows, seen: Ints, arrivals: Ints) -> Floats:
        each = [_gaussian_paths(bell, rows.matrix(rows.names), seen, arrivals) for bell in bells]
        if len(each) == 1:
            return each[0]
        return log_sum_exp(np.array(each) + log(mixture.weights)[:, None, None, None], axis=0)

    return paths


def _gaussian_paths(bell: Gaussian, x: Floats, seen: Ints, arrivals: Ints) -> Floats:
    """With the features in order of arrival, the Cholesky factor gives each one's surprise given the last."""
    order = seen[arrivals]
    factors: Floats = np.linalg.cholesky(bell.covariance[order[:, :, None], order[:, None, :]]).astype(float)
    whiteners = np.take_along_axis(triangular_inverse(factors), arrivals.argsort(axis=1)[:, None, :], axis=2)
    surprise = ((x - bell.mean[seen]) @ whiteners.reshape(-1, len(seen)).T).reshape(-1, *arrivals.shape)
    with np.errstate(over="ignore"):
        steps = -0.5 * (surprise**2 + LOG_2PI) - np.log(factors.diagonal(axis1=1, axis2=2))
    return np.asarray(steps.cumsum(axis=2))
