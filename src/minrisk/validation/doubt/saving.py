"""What a rule saves over the best constant action, as its parameters and its rows might have been."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.labels import FrozenMap, Label
from minrisk.core.decision.formula import Formula
from minrisk.core.decision.means import folded, is_among, terms_of
from minrisk.core.measuring.ledger import Z_95, Ledger, RowCosts
from minrisk.validation.doubt.cases import Cases, Draws, drawn, sampled

_DRAWS = 2**15
_ROWS = 1024  # On which a term is followed if its columns and parameters cannot be parted.
_LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])


class Swing(NamedTuple):
    """Values across a parameter's 95% interval, with its median in the middle, and the saving at each."""

    values: Floats
    savings: Floats


@dataclass(frozen=True, eq=False)
class Saving:
    """`shifts` (rows, actions) are the constant action's chances of each action, less the rule's."""

    cases: Cases
    baseline: Label
    shifts: Floats

    @classmethod
    def of(cls, cases: Cases, chances: Floats, baseline: Label) -> "Saving":
        shifts = np.array([action == baseline for action in cases.loss.actions]) - chances
        return cls(cases, baseline, np.where(cases.weights[:, None] > 0, shifts, 0))

    def by_row(self, **changes: object) -> Floats:
        """Over the parameters' distributions, with any `changes` to the cases."""
        risks = replace(self.cases, **changes).risks({})[:, 0].T  # type: ignore[arg-type]
        with np.errstate(invalid="ignore"):
            savings = (self.shifts * np.where(self.shifts == 0, 0, risks)).sum(axis=1)
        return np.where(np.isnan(savings), -np.inf, savings)

    def mean(self, **changes: object) -> float:
        savings = self.by_row(**changes)
        return -np.inf if savings.min() == -np.inf else float(self.cases.weights @ savings)

    def swings(self) -> Mapping[str, Swing]:
        """Widest first."""
        loss, found = self.cases.loss, {}
        for name, parameter in loss.uncertain.items():
            values = parameter.quantiles(_LEVELS)
            savings = [self.mean(loss=loss.with_parameters(**{name: value})) for value in values.tolist()]
            found[name] = Swing(values, np.array(savings))
        return FrozenMap(sorted(found.items(), key=lambda each: -np.ptp(np.nan_to_num(each[1].savings) / 2)))

    def measured_interval(self, rows: Ledger) -> tuple[float, float]:
        """At the mean costs, with room for a costly row that has not been met yet."""
        sure = np.eye(len(self.cases.loss.classes))[:, None, None]
        possible = np.array([self.by_row(beliefs=each) for each in sure])
        ends = (end(possible, where=np.isfinite(possible), initial=0) for end in (np.min, np.max))
        return rows.interval(RowCosts(self.by_row(), *ends), skewed=False)

    def simulated(
        self, rows: Ledger | None, interval: tuple[float, float], rng: np.random.Generator
    ) -> Floats:
        """Draws of the saving. Given the parameters, it is normal with the standard error of these `rows`.

        That is widened by as much as the `interval` at the mean costs is wider than a normal one.
        """
        from scipy.special import ndtri

        if not np.isfinite(mean := self.mean()):
            return np.full(_DRAWS, mean)
        draws, spare = drawn(self.cases.loss, _DRAWS, rng)
        # A row's saving is the sum of these vectors, each times a factor that the parameters settle.
        savings, vectors = np.full(_DRAWS, mean), defaultdict[Formula, Floats](lambda: np.zeros(1))
        for share, factor, rest in self._terms():
            if draws.keys().isdisjoint(rest.columns):
                vectors[factor] = vectors[factor] + share * np.where(share, self.cases.values(rest, {}), 0)
            else:
                savings += _centred(self._on_a_sample(folded(np.multiply, [factor, rest]), share, draws, rng))
        factors = [_centred(self.cases.values(factor, draws)[:, 0]) for factor in vectors]
        for values, vector in zip(factors, vectors.values(), strict=True):
            savings += values * (self.cases.weights @ vector)
        if rows is None:
            return savings
        if (margin := rows.margin(at_means := self.by_row())) == np.inf:
            return np.where(spare < 0.5, -np.inf, np.inf)
        squares = _squared_margins(rows, [np.ones(_DRAWS), *factors], [at_means, *vectors.values()])
        squares += max(((interval[1] - interval[0]) / 2) ** 2 - margin**2, 0)
        return np.asarray(savings + ndtri(spare) * np.sqrt(squares) / Z_95)

    def _terms(self) -> Iterator[tuple[Floats, Formula, Formula]]:
        """For each uncertain term of a cell: each row's share in it, its factor of parameters, the rest."""
        loss, names = self.cases.loss, self.cases.loss.uncertain.keys()
        for action, row in enumerate(loss.as_mapping().values()):
            for label, cell in enumerate(row.values()):
                share = self.shifts[:, action] * self.cases.belief(action, label)
                for term in terms_of(cell, loss.parameters) if isinstance(cell, Formula) else ():
                    if share.any() and any(names & each.columns for each in term):
                        factor = folded(np.multiply, [each for each in term if is_among(each, names)])
                        rest = folded(np.multiply, [each for each in term if not is_among(each, names)])
                        yield share, factor, rest

    def _on_a_sample(self, term: Formula, share: Floats, draws: Draws, rng: np.random.Generator) -> Floats:
        """A term's part of the saving in each draw, from rows that are taken by how far they move it."""
        weights, trials = share * self.cases.weights, drawn(self.cases.loss, 16, rng)[0]
        moves = np.nan_to_num(self.cases.values(term, trials), posinf=0).std(axis=0)
        sizes = np.abs(weights) * (moves + (moves.mean() / 4 or 1))
        index, times = sampled(sizes, np.lexsort((moves, np.sign(weights))), _ROWS, rng)
        some = self.cases.take(index, weights[index] * times)
        return np.concatenate([some.values(term, block) @ some.weights for block in some.blocks(draws)])


def _centred(values: Floats) -> Floats:
    """Less their mean. A formula may have no value at one draw in a million."""
    usable = np.isfinite(values)
    return np.where(usable, values - values.mean(where=usable), 0)


def _squared_margins(rows: Ledger, factors: list[Floats], vectors: list[Floats]) -> Floats:
    """For each draw, that of the rows' mean of Σ factor × vector."""
    # The ledger knows of weights, groups and priors, and 4 cov(x, y) = var(x + y) − var(x − y).
    scales, total = [np.abs(factor).max() or 1 for factor in factors], np.zeros(_DRAWS)
    for i, j in itertools.combinations_with_replacement(range(len(vectors)), 2):
        x, y = scales[i] * vectors[i], scales[j] * vectors[j]
        covariance = (rows.margin(x + y) ** 2 - rows.margin(x - y) ** 2) / (4 * scales[i] * scales[j])
        total += (1 if i == j else 2) * covariance * factors[i] * factors[j]
    return np.maximum(total, 0)
