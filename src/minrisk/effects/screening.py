"""Steps and pairs of columns that change an effect by more than chance explains among so many."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from minrisk.core.base.arrays import Floats
from minrisk.core.models.terms import Term
from minrisk.pooled.learning.basis import Basis, Shape
from minrisk.pooled.learning.logistic import Logistic

Pair: TypeAlias = tuple[Term, Term]

_WAVES, _STEPS = 2, 15  # Of a number, the slowest bends and so many steps may be factors.
_MOST_FACTORS, _MOST_PRODUCTS = 240, 30
_BY_CHANCE = 0.2  # Bonferroni's bound on the products that noise brings in. Like factors make it loose.


class Factor(NamedTuple):
    """One shape of one column, and how likely it is to matter beforehand, against a straight line."""

    term: Term
    prior: float


_ONE = Factor(Term(0, np.zeros(1), np.ones((1, 1)), np.ones(1)), 1.0)


@dataclass(frozen=True, eq=False)
class Screen:
    """Score tests of what would add to a fit, where it multiplies some loadings (rows, loadings)."""

    problem: Logistic
    factors: tuple[Factor, ...]  # The likeliest come first, and the very first is 1.
    values: NDArray[np.float32]  # (factors, rows)

    @classmethod
    def of(cls, basis: Basis, problem: Logistic) -> "Screen":
        x = basis.data.x
        found = [factor for shape, term in basis.groups for factor in _factors(shape, term, x)]
        found.sort(key=lambda factor: -factor.prior)
        lines = sum(factor.prior == 1 for factor in found)
        factors = found[: max(lines, _MOST_FACTORS - 1)]
        values = np.array([np.ones(len(x)), *(factor.term.at(x)[:, 0] for factor in factors)], np.float32)
        return cls(problem, (_ONE, *factors), values)

    def singles(self, coordinates: Floats, loadings: Floats) -> list[Pair]:
        """The factors that tell by themselves, each paired with 1."""
        return list(self._telling(coordinates, loadings, slice(1), slice(None)))

    def pairs(self, coordinates: Floats, loadings: Floats) -> list[Pair]:
        """The products of two factors that tell."""
        return list(self._telling(coordinates, loadings, slice(_MOST_FACTORS), slice(_MOST_FACTORS)))

    def _telling(self, coordinates: Floats, loadings: Floats, lefts: slice, rights: slice) -> Iterator[Pair]:
        """One by one, each judged on what those before it have left."""
        if not loadings.size:
            return
        left, right = self.values[lefts], self.values[rights]
        gradients, curvatures = self._derivatives(coordinates, loadings)
        variances = _cross_sums(left**2, gradients**2, right**2) + 1e-12
        own = np.array([factor.prior for factor in self.factors])
        priors = np.outer(own[lefts], own[rights])
        critical = chdtri(len(gradients), _BY_CHANCE / np.triu(priors).sum()) - 2 * np.log(priors)
        critical[np.tril_indices_from(critical, -1)] = np.inf  # Each pair counts once.
        for _ in range(_MOST_PRODUCTS):
            scores = _cross_sums(left, gradients, right)
            excess = (scores**2 / variances).sum(axis=0) - critical
            first, second = np.unravel_index(excess.argmax(), excess.shape)
            if excess[first, second] < 0:
                return
            critical[first, second] = np.inf
            product = left[first] * right[second]
            newton_steps = scores[:, first, second] / (curvatures @ product**2)
            gradients -= curvatures * np.outer(newton_steps, product)
            if first or second:  # The fit has its own constant.
                yield self.factors[first].term, self.factors[second].term

    def _derivatives(self, coordinates: Floats, loadings: Floats) -> tuple[Floats, Floats]:
        """Each row's first and second derivative of the log loss, as (coordinates × loadings, rows)."""
        _, slopes, _ = self.problem.log_loss(coordinates)
        gradients = (slopes[:, None] * loadings.T).reshape(-1, len(loadings))
        curvatures = self.problem.spreads(coordinates) * loadings.T**2
        return gradients, np.tile(curvatures, (len(slopes), 1))


def with_margins(pairs: list[Pair]) -> list[Pair]:
    """And each of their factors alone: an effect in one corner is a centred product plus both of those."""
    one = _ONE.term
    return pairs + [(one, factor) for pair in pairs if pair[0] is not one for factor in pair]


def _cross_sums(left: NDArray[np.float32], weights: Floats, right: NDArray[np.float32]) -> Floats:
    """Over the rows, Σ weight × left × right, as (weights, left factors, right factors)."""
    return np.array([(left * each) @ right.T for each in weights.astype(np.float32)], dtype=np.float64)


def _factors(shape: Shape, term: Term, x: Floats) -> Iterator[Factor]:
    """A group's shapes one by one, centred and of unit size. A line is likelier than a bend or a step."""
    if shape == Shape.BEND:
        term = _waves_and_steps(term)
        priors = 1 / (2 + np.arange(len(term.blank)))
    else:
        priors = np.full(len(term.blank), min(1, 2 / len(term.blank)))
    seen = term.at(x)
    for at, (mean, size) in enumerate(zip(seen.mean(axis=0), seen.std(axis=0), strict=True)):
        if size > 1e-9:
            centred = replace(term, values=term.values[:, [at]] - mean, blank=term.blank[[at]] - mean)
            yield Factor(centred.scaled(1 / size), priors[at])


def _waves_and_steps(bends: Term) -> Term:
    """The slowest bends, and then steps at evenly spaced knots, from the middle outward."""
    places = np.arange(len(bends.knots))
    cuts = np.unique(np.linspace(0, places[-1], _STEPS + 2).astype(np.intp)[1:-1])
    cuts = cuts[np.abs(cuts - places.mean()).argsort(kind="stable")]
    values = np.hstack([bends.values[:, :_WAVES], places[:, None] > cuts])
    return replace(bends, values=values, blank=values.mean(axis=0))
