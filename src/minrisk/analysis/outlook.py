"""Averages over what some measurements might show, given what is known of one case."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from minrisk.arrays import Floats, Seed, log
from minrisk.columns import Coded, Column
from minrisk.densities.base import BaseDensity
from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.categorical import Categorical
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.independent import Independent, over
from minrisk.densities.mixture import Mixture, draw_from_each
from minrisk.errors import ImpossibleEvidenceError, InputError
from minrisk.labels import Label, Name
from minrisk.models.base import BaseModel, normalised
from minrisk.models.model import Model
from minrisk.networks.model import NetworkModel
from minrisk.probabilities import generator
from minrisk.rows import Rows

Score: TypeAlias = Callable[[Floats], Floats]
"""From posteriors (outcomes, classes) to a number for each outcome, which is never negative."""

_MOST_OUTCOMES = 2**16  # To sum over.
_MOST_OUTCOMES_BESIDE_A_NUMBER = 64
_MOST_PANELS = 500

# Lobatto's rule looks at a panel's very ends, where a kink would hide from Gauss's.
_SIXTH = np.polynomial.Legendre.basis(6)
_NODES = np.r_[-1, _SIXTH.deriv().roots().real, 1]
_WEIGHTS = 2 / (42 * _SIXTH(_NODES) ** 2)


class Average(NamedTuple):
    value: float
    uncertainty: float = 0.0
    method: str = "exact"


class Outlook:
    """One case: its row, the posterior now, and the features that could still be measured."""

    def __init__(self, model: BaseModel, row: Rows) -> None:
        if len(row) != 1:
            raise InputError(
                f"The evidence has {len(row):,} rows. Give one case, as a mapping of its values."
            )
        self.row, self.posterior = row, model._posterior(row)[0]
        self.unobserved = tuple(name for name in model.features if not row.observed(name)[0])
        if np.isnan(self.posterior).any():
            raise ImpossibleEvidenceError("No class can produce this evidence. Check its values.")

    def average(self, score: Score, names: tuple[Name, ...]) -> Average:
        """The expected score of the posterior once these features have been measured."""
        raise NotImplementedError


class NetworkOutlook(Outlook):
    def __init__(self, model: NetworkModel, row: Rows) -> None:
        super().__init__(model, row)
        self._model = model
        observed = (name for name in model.features if row.observed(name)[0])
        self._evidence = {name: row.labels(name).decoded()[0] for name in observed}

    def average(self, score: Score, names: tuple[Name, ...]) -> Average:
        joint = self._model._joint(names, self._evidence)
        joint = joint.reshape(len(joint), -1).T
        joint = joint[joint.any(axis=1)]
        chance = joint.sum(axis=1)
        return Average(float(chance @ score(joint / chance[:, None])))


class DensityOutlook(Outlook):
    """Sums over categories, integrates over one Gaussian feature, and simulates the rest."""

    def __init__(
        self, model: Model, row: Rows, *, samples: int, seed: Seed, tolerance: float = 1e-11
    ) -> None:
        super().__init__(model, model._known(row))
        self._model, self._samples, self._seed, self._tolerance = model, samples, seed, tolerance
        self._alive = np.flatnonzero(self.posterior > 0)

    @cached_property
    def _ahead(self) -> list[Independent]:
        """For each class that is still possible, the density of the unobserved features."""
        parts = list(self._model._parts.values())
        return [_given(parts[index], self.row) for index in self._alive]

    def average(self, score: Score, names: tuple[Name, ...]) -> Average:
        names = tuple(name for name in names if name in self._model._modelled)
        if not names:
            return Average(0.0)
        parts = [part._marginal(list(map(part.features.index, names))) for part in self._ahead]
        leaves = {name: [leaf for part in parts for leaf in _leaves(part, name)] for name in names}
        values = {name: found for name in names if (found := self._values(name, leaves[name]))}
        numbers = [name for name in names if name not in values]
        count = math.prod(map(len, values.values()))
        if not numbers and count <= _MOST_OUTCOMES:
            return Average(float(self._terms(score, parts, Rows(_grid(values, 1), count)).sum()))
        if len(numbers) == 1 and count <= _MOST_OUTCOMES_BESIDE_A_NUMBER:
            bells = [leaf for leaf in leaves[numbers[0]] if isinstance(leaf, Gaussian)]

            def integrand(x: Floats) -> Floats:
                outcomes = Rows({numbers[0]: x.repeat(count), **_grid(values, len(x))}, len(x) * count)
                return np.asarray(self._terms(score, parts, outcomes).reshape(-1, count).sum(axis=1))

            if len(bells) == len(leaves[numbers[0]]):
                return _integral(integrand, _edges(bells), self._tolerance)
        return self._simulated(score, parts)

    def _values(self, name: Name, leaves: list[BaseDensity]) -> tuple[Label, ...]:
        """All that a feature can show, or nothing if that is no short list."""
        flags = all(isinstance(leaf, Bernoulli) for leaf in leaves)
        return (0, 1) if flags else self._model._categories.get(name, ())

    def _terms(self, score: Score, parts: Sequence[Independent], outcomes: Rows) -> Floats:
        """Each outcome's probability, or density, times its score."""
        log_likelihood = self._log_likelihood(parts, outcomes)
        terms = np.exp(log_likelihood) @ self.posterior
        possible = terms > 0
        terms[possible] *= score(self._updated(log_likelihood[possible], outcomes))
        return np.asarray(terms)

    def _log_likelihood(self, parts: Sequence[Independent], outcomes: Rows) -> Floats:
        log_likelihood = np.full((len(self.posterior), len(outcomes)), -np.inf)
        log_likelihood[self._alive] = [part._log_density(outcomes) for part in parts]
        return log_likelihood.T

    def _updated(self, log_likelihood: Floats, outcomes: Rows) -> Floats:
        """The posterior that the model would give on seeing each outcome."""
        if (calibration := self._model.calibration) is not None:
            share = np.full(len(log_likelihood), len(outcomes.names) / len(self._model._modelled))
            log_likelihood = calibration.apply(log_likelihood, share)
        return normalised(log_likelihood + log(self.posterior))

    def _simulated(self, score: Score, parts: Sequence[Independent]) -> Average:
        # Half the draws are shared equally, because a rare class can carry most of the risk.
        shares = self.posterior[self._alive]
        counts = np.ceil(self._samples * (shares + 1 / len(shares)) / 2).astype(np.intp) + 1
        which = np.repeat(np.arange(len(shares)), counts)
        outcomes = Rows(draw_from_each(parts, which, generator(self._seed)), len(which))
        scores = score(self._updated(self._log_likelihood(parts, outcomes), outcomes))
        if np.isinf(scores).any():
            return Average(math.inf, 0.0, "simulation")
        by_class = np.split(scores, counts.cumsum()[:-1])
        variance = shares**2 @ [each.var(ddof=1) / len(each) for each in by_class]
        return Average(
            float(shares @ [each.mean() for each in by_class]), 2.576 * math.sqrt(variance), "simulation"
        )


def _given(density: Independent, row: Rows) -> Independent:
    """The density of the features that the row lacks, given those that it has."""
    parts: dict[tuple[Name, ...], BaseDensity] = {}
    for names, part in density.parts.items():
        if rest := tuple(name for name in names if not row.observed(name)[0]):
            parts[rest] = part if rest == names else _conditional(part, names, rest, row)
    return Independent(parts)


def _conditional(
    density: BaseDensity, names: tuple[Name, ...], rest: tuple[Name, ...], row: Rows
) -> BaseDensity:
    seen, unseen = [i for i, name in enumerate(names) if name not in rest], list(map(names.index, rest))
    if isinstance(density, Gaussian):
        return density.conditional({i: row.numbers(names[i])[0] for i in seen})
    if isinstance(density, Mixture):
        components = [over(names, component) for component in density.components]
        weights = normalised(np.array([c._log_density(row) for c in components]).T + log(density.weights))[0]
        return Mixture([_given(components[i], row) for i in np.flatnonzero(weights)], weights[weights > 0])
    if isinstance(density, Categorical):
        known = {i: row.labels(names[i]).decoded()[0] for i in seen}
        cells = {
            tuple(cell[i] for i in unseen): p
            for cell, p in density.probabilities.items()
            if all(cell[i] == value for i, value in known.items())
        }
        total = sum(cells.values())
        return Categorical({cell: p / total for cell, p in cells.items()})
    return density._marginal(unseen)  # Yes/no features are independent, and any other density refuses.


def _leaves(density: Independent, name: Name) -> Iterator[BaseDensity]:
    """The plain densities that cover a feature, inside any mixtures."""
    names, part = next(item for item in density.parts.items() if name in item[0])
    if isinstance(part, Mixture):
        for component in part.components:
            yield from _leaves(over(names, component), name)
    else:
        yield part


def _grid(values: dict[Name, tuple[Label, ...]], times: int) -> dict[Name, Column]:
    """Columns that run through every combination of the values, so many times over."""
    codes = np.array(list(itertools.product(*(range(len(labels)) for labels in values.values()))))
    return {
        name: Coded(values[name], np.tile(each, times)) for name, each in zip(values, codes.T, strict=True)
    }


def _edges(bells: Sequence[Gaussian]) -> Floats:
    """Panels of one or two deviations across each bell, on binary grids so that bells share them."""
    steps = 2 ** np.ceil(np.log2([bell._variances[0] for bell in bells]) / 2)[:, None]
    centres = np.round(np.array([bell.mean for bell in bells]) / steps)
    return np.unique(steps * (centres + np.arange(-10, 11)))


def _integral(integrand: Callable[[Floats], Floats], edges: Floats, tolerance: float) -> Average:
    """Adaptive quadrature: a panel is quartered until its parts agree with it."""

    def panels(low: Floats, width: Floats) -> Any:
        x = low[:, None] + width[:, None] * (_NODES + 1) / 2
        return integrand(x.ravel()).reshape(x.shape) @ _WEIGHTS * width / 2

    low, width = edges[:-1], np.diff(edges)
    whole, value, error = panels(low, width), 0.0, 0.0
    for rounds_left in reversed(range(20)):
        low, width = (low[:, None] + width[:, None] * np.arange(4) / 4).ravel(), np.repeat(width / 4, 4)
        parts = panels(low, width).reshape(-1, 4)
        if np.isinf(parts).any():
            return Average(math.inf, 0.0, "quadrature")
        change = np.abs(parts.sum(axis=1) - whole)
        rough = change > tolerance * (value + parts.sum())
        rough &= rounds_left > 0 and rough.sum() <= _MOST_PANELS
        value, error = value + parts[~rough].sum(), error + change[~rough].sum()
        if not rough.any():
            break
        low, width, whole = low[rough.repeat(4)], width[rough.repeat(4)], parts[rough].ravel()
    return Average(float(value), float(error + tolerance * value), "quadrature")
