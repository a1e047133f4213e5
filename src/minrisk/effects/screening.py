"""Steps and pairs of columns that change an effect by more than chance explains among so many."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from scipy.special import chdtri

from minrisk.core.base.arrays import Floats
from minrisk.core.models.terms import Term
from minrisk.pooled.learning.basis import Basis, Shape
from minrisk.pooled.learning.logistic import Logistic

Pair: TypeAlias = tuple[Term, Term]

_WAVES, _STEPS = 2, 15  # Of a number, the slowest bends and so many steps may be factors.
_MOST_FACTORS, _MOST_PRODUCTS = 240, 30
_BY_CHANCE = 0.2  # Bonferroni's bound on the products that noise brings in. Like factors make it loose.
_ONE = Term(0, np.zeros(1), np.ones((1, 1)), np.ones(1))


@dataclass(frozen=True, eq=False)
class Screen:
    """The first factor is 1, and the others are single shapes, centred and of unit size."""

    problem: Logistic
    factors: tuple[Term, ...]
    z: Any  # (factors, rows), in single precision.
    priors: Floats  # A line is likelier than a bend, and that than any one step.

    @classmethod
    def of(cls, basis: Basis, problem: Logistic) -> "Screen":
        x, ranked = basis.data.x, [(0, _ONE)]
        for shape, term in basis.groups:
            if shape == Shape.BEND:
                places = np.arange(len(term.knots))
                cuts = np.unique(np.linspace(0, places[-1], _STEPS + 2).astype(np.intp)[1:-1])
                cuts = cuts[np.abs(cuts - places.mean()).argsort(kind="stable")]
                values = np.hstack([term.values[:, :_WAVES], places[:, None] > cuts])
                term = replace(term, values=values, blank=values.mean(axis=0))
            seen = term.at(x)
            for at, (mean, size) in enumerate(zip(seen.mean(axis=0), seen.std(axis=0), strict=True)):
                single = replace(term, values=term.values[:, [at]] - mean, blank=term.blank[[at]] - mean)
                if size > 1e-9:
                    ranked.append((at + (shape == Shape.BEND), single.scaled(1 / size)))
        ranked.sort(key=lambda each: each[0])
        ranks, factors = zip(
            *(each for at, each in enumerate(ranked) if at < _MOST_FACTORS or not each[0]), strict=True
        )
        z = np.array(
            [term.at(x)[:, 0] for term in factors] if x.size else np.ones((1, len(x))), dtype=np.float32
        )
        return cls(problem, factors, z, 1 / (1 + np.array(ranks)))

    def telling(self, coordinates: Floats, loadings: Floats, *, alone: bool = False) -> list[Pair]:
        """The products, or factors `alone`, that would add to a fit where they multiply the `loadings`.

        They are taken one by one, by score tests on what those before have left.
        """
        if not loadings.size:
            return []
        left, right = (self.z[:1], self.z) if alone else (self.z[:_MOST_FACTORS],) * 2
        priors = np.outer(self.priors[: len(left)], self.priors[: len(right)])
        slopes = self.problem.log_loss(coordinates)[1]
        gradients = (slopes[:, None] * loadings.T).reshape(-1, len(loadings)).astype(np.float32)
        curvatures = np.tile(self.problem.spreads(coordinates) * loadings.T**2, (len(slopes), 1))
        variances = np.array([(left * each) ** 2 @ right.T**2 for each in gradients]) + 1e-12
        least, pairs = chdtri(len(gradients), _BY_CHANCE / np.triu(priors).sum()), []
        for _ in range(_MOST_PRODUCTS):
            sums = np.array([(left * each) @ right.T for each in gradients])
            scores = (sums**2 / variances).sum(axis=0) + 2 * np.log(priors)
            if scores.max() < least:
                break
            first, second = np.unravel_index(scores.argmax(), scores.shape)
            product, variances[:, first, second] = left[first] * right[second], np.inf
            gradients -= curvatures * np.outer(sums[:, first, second] / (curvatures @ product**2), product)
            if first or second:  # The fit has its own constant.
                pairs.append((self.factors[first], self.factors[second]))
        return pairs
