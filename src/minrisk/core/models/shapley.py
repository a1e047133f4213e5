"""Each feature's share of a row's log-likelihood or log-odds.

A feature's Shapley share is what it adds to the answer from the features so far, averaged over the orders in
which they could arrive. In every order the additions sum to the whole, so the shares do too. A generative
model integrates out the features that have not arrived. Any other takes them from reference rows.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import TypeAlias

import numpy as np

from minrisk.core.base.arrays import (
    Flags,
    Floats,
    Ints,
    Seed,
    log_sum_exp,
    missing_patterns,
    spans,
    triangular_inverse,
)
from minrisk.core.base.display import progress
from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.labels import Name
from minrisk.core.base.probabilities import generator
from minrisk.core.densities.base import Gaussians
from minrisk.core.densities.gaussian import LOG_2PI, Gaussian
from minrisk.core.densities.independent import Independent
from minrisk.core.rows.columns import Coded, Column, coded
from minrisk.core.rows.table import Rows, joined

Paths: TypeAlias = Callable[[Rows, Ints, Ints], Floats]
"""From complete rows, their columns' positions and orders (orders, columns) of those, to the log-likelihood
after each arrival: (rows, orders, columns)."""

_MOST_EXACT = 5  # Features, of which every order is taken.
_ORDERS = 64
_LOG_ZERO = np.log(1e-4)  # What a forest's probability of exactly 0 counts as, along a path.
_CELLS = 2**20  # In a temporary array.


class Shapley:
    """Orders of arrival, shared by all classes and rows so that much of their noise cancels in log-odds."""

    def __init__(self, features: Sequence[Name], seed: Seed, reference: Rows | None = None) -> None:
        self._rng, self.reference = generator(seed), reference
        turns = self._rng.random((len(features), _ORDERS // 2))
        self._turns = np.hstack([turns, -turns])  # Each order, and its reverse.
        self._places = {name: at for at, name in enumerate(features)}

    def orders(self, names: Sequence[Name]) -> Ints:
        """(orders, names), as positions in `names`."""
        if len(names) <= _MOST_EXACT:
            return _every_order(len(names))
        return self._drawn_orders(names)

    def _drawn_orders(self, names: Sequence[Name]) -> Ints:
        return self._turns[[self._places[name] for name in names]].T.argsort(axis=1)

    def of_density(self, density: Independent, rows: Rows) -> dict[Name, Floats]:
        """Each feature's share of ln p(x) in each row."""
        found: dict[Name, Floats] = {}
        for names, part in density.parts.items():
            if part.factorises:
                for i, name in enumerate(names):
                    alone = part if len(names) == 1 else part.marginal([i])
                    found[name] = alone.log_density_at(rows.select([name]))
            elif gaussians := part.gaussians():
                found |= self._shares(partial(_mixture_paths, gaussians), rows.select(names))
            else:
                found |= self.by_masking(part.log_density_at, rows.select(names))
        return found

    def by_masking(self, log_likelihood: Callable[[Rows], Floats], rows: Rows) -> dict[Name, Floats]:
        return self._shares(_masked_paths(log_likelihood, rows.names), rows)

    def _shares(self, paths: Paths, rows: Rows) -> dict[Name, Floats]:
        """With 0 for what was not observed, and −∞ for what rules the row out."""
        result = np.zeros((len(rows), len(rows.names)))
        for alike, seen in progress(list(_patterns(rows)), "Explaining"):
            names = [rows.names[position] for position in seen]
            arrivals = self.orders(names)
            for span in progress(list(spans(len(alike), max(1, _CELLS // arrivals.size))), "Explaining"):
                path = paths(rows.select(names).take(alike[span]), seen, arrivals)
                before = np.concatenate([np.zeros_like(path[..., :1]), path[..., :-1]], axis=2)
                steps = np.subtract(path, before, out=np.zeros_like(path), where=before > -np.inf)
                turns = arrivals.argsort(axis=1) + len(seen) * np.arange(len(arrivals))[:, None]
                result[np.ix_(alike[span], seen)] = steps.reshape(len(steps), -1)[:, turns].mean(axis=1)
        return dict(zip(rows.names, result.T, strict=True))

    def against_reference(
        self,
        log_posterior: Callable[[Rows], Floats],
        rows: Rows,
        pair: Ints,
        reference: Rows | None,
        costs: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """The reference rows' mean log-odds of `pair[0]` against `pair[1]`, and what each feature adds.

        With `costs` (rows, actions, classes) and a log posterior for each action, it is one action's saving.
        """
        typical = self.typical(rows, reference)

        def along(span: slice, starts: Ints, turns: Ints) -> Floats:
            arrived = turns[:, None, :] < np.arange(len(rows.names) + 1)[:, None]  # (paths, steps, features)
            both, own = joined([typical.take(starts), rows.take(span)]), np.arange(span.stop - span.start)
            source = np.where(arrived, _ORDERS + own[:, None, None, None], np.arange(_ORDERS)[:, None, None])
            columns = {name: both.column(name)[source[..., i].ravel()] for i, name in enumerate(rows.names)}
            logs = log_posterior(Rows(columns, source[..., 0].size))
            if costs is not None:
                by_action = np.exp(logs).reshape(len(own), -1, *costs.shape[1:])
                return np.asarray(-(by_action * costs[span, None]).sum(axis=3))
            return np.where(logs == -np.inf, _LOG_ZERO, logs)

        return self.by_paths(along, rows.names, pair, len(typical))

    def by_paths(
        self,
        along: Callable[[slice, Ints, Ints], Floats],
        names: Sequence[Name],
        pair: Ints,
        references: int,
    ) -> tuple[Floats, Floats]:
        """Each path turns a reference row into the row, a feature at a time, and has a twin in reverse.

        `along` gets some of the rows, each path's reference row, and the features' turns (paths, features).
        It gives the classes' log scores for each row and path, at the start and after each arrival.
        """
        rows, width = pair.shape[1], len(names)
        turns = self._drawn_orders(names).argsort(axis=1)
        starts = self._rng.permutation(references)[np.arange(_ORDERS) % (_ORDERS // 2) % references]
        baseline, parts = np.empty(rows), np.empty((rows, width))
        for span in progress(list(spans(rows, max(1, _CELLS // (turns.size * (width + 1))))), "Explaining"):
            own = np.arange(span.stop - span.start)
            logs = along(span, starts, turns).reshape(len(own), _ORDERS, width + 1, -1)
            path = logs[own, :, :, pair[0, span]] - logs[own, :, :, pair[1, span]]
            baseline[span] = path[:, :, 0].mean(axis=1)
            parts[span] = np.diff(path)[:, np.arange(_ORDERS)[:, None], turns].mean(axis=1)
        return baseline, parts

    def typical(self, rows: Rows, own: Rows | None) -> Rows:
        """The reference rows that were asked for, or else the model's own, or else the rows themselves."""
        if reference := self.reference or own:
            return reference.select(rows.names)
        if len(rows) == 1 or not rows.names:
            raise InputError(
                "This model's reasons are measured against typical rows, and by its features. "
                "Pass some as `reference`, such as those that it was fitted to."
            )
        warn(
            "The reasons are measured against these rows' own average. To fix the baseline, give `reference`."
        )
        return rows


@cache
def _every_order(count: int) -> Ints:
    return np.array(list(itertools.permutations(range(count))))


def _masked_paths(log_likelihood: Callable[[Rows], Floats], features: Sequence[Name]) -> Paths:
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
    pattern = missing_patterns(observed)[1]
    for alike in np.split(pattern.argsort(kind="stable"), np.bincount(pattern).cumsum()[:-1]):
        if observed[alike[0]].any():
            yield alike, np.flatnonzero(observed[alike[0]])


def _mixture_paths(gaussians: Gaussians, rows: Rows, seen: Ints, arrivals: Ints) -> Floats:
    x = rows.matrix(rows.names)
    each = [np.log(weight) + _gaussian_paths(gaussian, x, seen, arrivals) for weight, gaussian in gaussians]
    return np.asarray(each[0]) if len(each) == 1 else log_sum_exp(np.array(each), axis=0)


def _gaussian_paths(gaussian: Gaussian, x: Floats, seen: Ints, arrivals: Ints) -> Floats:
    """With the features in order of arrival, the Cholesky factor gives each one's surprise given the last."""
    order = seen[arrivals]
    covariances = gaussian.covariance[order[:, :, None], order[:, None, :]]
    factors: Floats = np.linalg.cholesky(covariances).astype(float)
    whiteners = np.take_along_axis(triangular_inverse(factors), arrivals.argsort(axis=1)[:, None, :], axis=2)
    surprise = ((x - gaussian.mean[seen]) @ whiteners.reshape(-1, len(seen)).T).reshape(-1, *arrivals.shape)
    with np.errstate(over="ignore"):
        steps = -0.5 * (surprise**2 + LOG_2PI) - np.log(factors.diagonal(axis1=1, axis2=2))
    return np.asarray(steps.cumsum(axis=2))
