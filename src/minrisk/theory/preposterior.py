"""Averages over what some measurements might show, given what is known of one case."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, Seed, log
from minrisk.core.base.errors import ImpossibleEvidenceError, InputError
from minrisk.core.base.labels import Label, Name
from minrisk.core.base.probabilities import generator
from minrisk.core.densities.gaussian import Gaussian
from minrisk.core.densities.independent import Independent
from minrisk.core.densities.mixture import draw_from_each
from minrisk.core.densities.quadrature import lobatto, settle
from minrisk.core.models.generative import GenerativeModel
from minrisk.core.models.normalising import normalised
from minrisk.core.rows.columns import Coded, Column, coded
from minrisk.core.rows.table import Rows
from minrisk.theory.rates.structure import rows_of
from minrisk.theory.rates.table import Z_99

Score: TypeAlias = Callable[[Floats], Floats]
"""From posteriors (outcomes, classes) to a number for each outcome, which is never negative."""

_MOST_OUTCOMES = 2**16  # To sum over.
_MOST_OUTCOMES_BESIDE_A_NUMBER = 64
_MOST_DRAWS, _MOST_CELLS = 30_000, 2**23  # From a fit's rough density.
_GROUPS, _GROUP_DRAWS = 32, 20
_PARTS = 8  # Whose spread gives the uncertainty.


class Average(NamedTuple):
    value: float
    uncertainty: float = 0.0
    method: str = "exact"


class Preposterior:
    """One case: its row, the posterior now, and the features that could still be measured."""

    def __init__(self, model: GenerativeModel, row: Rows, samples: int, seed: Seed, tolerance: float) -> None:
        self._model, self._samples, self._seed, self._tolerance = model, samples, seed, tolerance
        self.row = model.known(row).select(model.features)
        self.posterior = model.posterior(self.row)[0]
        self.unobserved = tuple(name for name in model.features if not self.row.observed(name)[0])
        self._alive = np.flatnonzero(self.posterior > 0)
        if np.isnan(self.posterior).any():
            raise ImpossibleEvidenceError("No class can produce this evidence. Check its values.")

    def average(self, score: Score, names: tuple[Name, ...]) -> Average:
        """The expected score of the posterior once these features have been measured."""
        names = tuple(name for name in names if name in self._model.modelled)
        return self._average(score, names) if names else Average(0.0)

    def _average(self, score: Score, names: tuple[Name, ...]) -> Average:
        raise NotImplementedError


class LikelihoodPreposterior(Preposterior):
    """For a model without densities: sums over its joint table if it has one, and otherwise simulates.

    One number that it forecasts as a mixture of Gaussians is integrated over.
    """

    def _average(self, score: Score, names: tuple[Name, ...]) -> Average:
        if (joint := self._model.joint(names, self.row)) is None:
            return self._by_quadrature(score, names) or self._by_simulation(score, names)
        joint = joint.reshape(len(joint), -1).T
        joint = joint[joint.any(axis=1)]
        chance = joint.sum(axis=1)
        return Average(float(chance @ score(joint / chance[:, None])))

    @cached_property
    def _log_evidence(self) -> float:
        return float(self._model.log_evidence(self.row)[0])

    @cached_property
    def _forecast(self) -> Callable[[Name], list[Gaussian]]:
        return cache(partial(self._model.forecast, row=self.row))

    def _by_quadrature(self, score: Score, names: tuple[Name, ...]) -> Average | None:
        model = self._model
        values = {name: model.values[name] for name in names if name in model.values}
        numbers, count = [name for name in names if name not in values], math.prod(map(len, values.values()))
        if len(numbers) != 1 or count > _MOST_OUTCOMES_BESIDE_A_NUMBER:
            return None
        if not (bells := self._forecast(numbers[0])):
            return None

        def integrand(x: Floats) -> Floats:
            outcomes = {numbers[0]: x.repeat(count), **outcome_grid(values, len(x))}
            both = self.row.take(np.zeros(len(x) * count, dtype=np.intp)).with_columns(outcomes)
            joint = np.exp(model.log_likelihood(both) + model.log_priors - self._log_evidence)
            terms = joint.sum(axis=1)
            possible = terms > 0
            terms[possible] *= score(joint[possible] / terms[possible, None])
            return np.asarray(terms.reshape(-1, count).sum(axis=1))

        return _integral(integrand, _edges(bells), self._tolerance)

    def _by_simulation(self, score: Score, names: tuple[Name, ...]) -> Average:
        """Outcomes are drawn as if nothing were known, and weighted by what the evidence says of them."""
        model, rng, count = self._model, generator(self._seed), self._samples // len(self._alive) + 2
        value = variance = 0.0
        for label in self._alive.tolist():
            drawn = model.draw_from(label, count, rng)
            outcomes = {name: drawn.column(name) for name in names}
            both = self.row.take(np.zeros(count, dtype=np.intp)).with_columns(outcomes)
            given = model.log_likelihood(both)[:, label]
            alone = model.log_likelihood(rows_of(model, outcomes, count))[:, label]
            weights = normalised((given - alone)[None])[0]
            scores = score(model.posterior(both.take(weights > 0)))
            mean = float(weights[weights > 0] @ scores)
            value += self.posterior[label] * mean
            variance += self.posterior[label] ** 2 * weights[weights > 0] ** 2 @ (scores - mean) ** 2
        return Average(float(value), Z_99 * math.sqrt(variance), "simulation")


class DensityPreposterior(Preposterior):
    """Sums over categories, integrates over one Gaussian feature, and simulates the rest."""

    @cached_property
    def _ahead(self) -> list[Independent]:
        """For each class that is still possible, the density of the unobserved features."""
        parts = list(self._model.parts.values())
        return [parts[index].given(self.row) for index in self._alive]

    def _average(self, score: Score, names: tuple[Name, ...]) -> Average:
        parts = [part.marginal(list(map(part.features.index, names))) for part in self._ahead]
        values = {name: self._model.values[name] for name in names if name in self._model.values}
        numbers = [name for name in names if name not in values]
        count = math.prod(map(len, values.values()))
        if not numbers and count <= _MOST_OUTCOMES:
            return Average(float(self._terms(score, parts, Rows(outcome_grid(values, 1), count)).sum()))
        if len(numbers) == 1 and count <= _MOST_OUTCOMES_BESIDE_A_NUMBER:
            leaves = [leaf.gaussians() for part in parts for own, leaf in part.leaves() if numbers[0] in own]

            def integrand(x: Floats) -> Floats:
                outcomes = Rows({numbers[0]: x.repeat(count), **outcome_grid(values, len(x))}, len(x) * count)
                return np.asarray(self._terms(score, parts, outcomes).reshape(-1, count).sum(axis=1))

            if all(leaves):
                return _integral(integrand, _edges([leaf[0][1] for leaf in leaves]), self._tolerance)
        return self._by_simulation(score, parts)

    def _terms(self, score: Score, parts: Sequence[Independent], outcomes: Rows) -> Floats:
        """Each outcome's probability, or density, times its score."""
        log_likelihood = self._log_likelihood(parts, outcomes)
        terms = np.exp(log_likelihood) @ self.posterior
        possible = terms > 0
        terms[possible] *= score(self._posterior_after(log_likelihood[possible], outcomes))
        return np.asarray(terms)

    def _log_likelihood(self, parts: Sequence[Independent], outcomes: Rows) -> Floats:
        log_likelihood = np.full((len(self.posterior), len(outcomes)), -np.inf)
        log_likelihood[self._alive] = [part.log_density_at(outcomes) for part in parts]
        return log_likelihood.T

    def _posterior_after(self, log_likelihood: Floats, outcomes: Rows) -> Floats:
        """The posterior that the model would give on seeing each outcome."""
        if (calibration := self._model.calibration) is not None:
            share = np.full(len(log_likelihood), len(outcomes.names) / len(self._model.modelled))
            log_likelihood = calibration.apply(log_likelihood, share)
        return normalised(log_likelihood + log(self.posterior))

    def _by_simulation(self, score: Score, parts: Sequence[Independent]) -> Average:
        # Half the draws are shared equally, because a rare class can carry most of the risk.
        shares = self.posterior[self._alive]
        counts = np.ceil(self._samples * (shares + 1 / len(shares)) / 2).astype(np.intp) + 1
        which = np.repeat(np.arange(len(shares)), counts)
        outcomes = Rows(draw_from_each(parts, which, generator(self._seed)), len(which))
        scores = score(self._posterior_after(self._log_likelihood(parts, outcomes), outcomes))
        if np.isinf(scores).any():
            return Average(math.inf, 0.0, "simulation")
        by_class = np.split(scores, counts.cumsum()[:-1])
        mean = float(shares @ [each.mean() for each in by_class])
        variance = shares**2 @ [each.var(ddof=1) / len(each) for each in by_class]
        return Average(mean, Z_99 * math.sqrt(variance), "simulation")


class SimulatedPreposterior(Preposterior):
    """Draws the rest of the case many times, and groups the draws by what the measurements show.

    A tree finds the groups in a third of the draws, and the others give each group's posterior. So noise
    does not pass for information.
    """

    @cached_property
    def _draws(self) -> tuple[Rows, Floats]:
        """The cases, and each one's weight in every class, which sum to the posterior now."""
        count = min(self._samples, _MOST_DRAWS, _MOST_CELLS // len(self._model.modelled)) + 3 * _PARTS
        rows, mass = self._model.completions(self.row, count, generator(self._seed))
        return rows, mass * (self.posterior / np.maximum(mass.sum(axis=0), 1e-300))

    def _average(self, score: Score, names: tuple[Name, ...]) -> Average:
        rows, mass = self._draws
        groups, mass = self._groups(names, len(rows) // 3), mass[len(rows) // 3 :]
        mass = mass * (self.posterior / np.maximum(mass.sum(axis=0), 1e-300))

        def mean(some: slice) -> float:
            joint = np.transpose([np.bincount(groups[some], own) for own in mass[some].T])
            joint = joint[joint.any(axis=1)]
            return float(joint.sum(axis=1) @ score(joint / joint.sum(axis=1, keepdims=True)) / joint.sum())

        if (value := mean(slice(None))) == math.inf:
            return Average(value, 0.0, "simulation")
        parts = [mean(slice(part, None, _PARTS)) for part in range(_PARTS)]
        return Average(value, Z_99 * float(np.std(parts, ddof=1)) / math.sqrt(_PARTS), "simulation")

    def _groups(self, names: tuple[Name, ...], first: int) -> Ints:
        """Of the draws after the `first` so many."""
        from sklearn.tree import DecisionTreeRegressor

        rows, mass = self._draws
        shown, weights = [coded(rows.column(name)).codes for name in names], mass.sum(axis=1) + 1e-300
        if len(names) > 1:  # A tree alone would miss much of what many measurements tell together.
            seen = self.row.take(np.zeros(len(rows), np.intp)).with_columns(
                {n: rows.column(n) for n in names}
            )
            shown += list(self._model.posterior(seen).T)
        x = np.column_stack(shown).astype(np.float32)
        tree = DecisionTreeRegressor(max_leaf_nodes=_GROUPS, min_samples_leaf=_GROUP_DRAWS, random_state=0)
        tree.fit(x[:first], mass[:first] / weights[:first, None], weights[:first])
        return np.asarray(tree.apply(x[first:]))


def preposterior_of(
    model: GenerativeModel, row: Rows, samples: int, seed: Seed, tolerance: float = 1e-11
) -> Preposterior:
    if not isinstance(samples, int | np.integer) or samples < 100:
        raise InputError(f"`samples` is {samples!r}. Give a whole number from 100 up.")
    if len(row) != 1:
        raise InputError(f"The evidence has {len(row):,} rows. Give one case, as a mapping of its values.")
    if model.is_simulated:
        return SimulatedPreposterior(model, row, samples, seed, tolerance)
    kind = DensityPreposterior if model.parts else LikelihoodPreposterior
    return kind(model, row, samples, seed, tolerance)


def outcome_grid(values: dict[Name, tuple[Label, ...]], times: int) -> dict[Name, Column]:
    """Columns that run through every combination of the values, so many times over."""
    codes = np.indices([len(labels) for labels in values.values()])
    return {name: Coded(values[name], np.tile(codes[at].ravel(), times)) for at, name in enumerate(values)}


def _edges(bells: Sequence[Gaussian]) -> Floats:
    """Panels of one or two deviations across each bell, on binary grids so that bells share them."""
    steps = 2 ** np.ceil(np.log2([bell.variances[0] for bell in bells]) / 2)[:, None]
    centres = np.round(np.array([bell.mean for bell in bells]) / steps)
    return np.unique(steps * (centres + np.arange(-10, 11)))


def _integral(integrand: Callable[[Floats], Floats], edges: Floats, tolerance: float) -> Average:
    """Of a function that is nowhere negative, but for rounding."""
    _, log_integral, error = settle(lambda x: log(integrand(x).clip(0)), edges, lobatto(), tolerance / 10)
    value = math.exp(log_integral)
    return Average(value, (error + tolerance) * value if value < math.inf else 0.0, "quadrature")
