"""Parameters of a loss that are known only as distributions, and the values at which to integrate them."""

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, frozen
from minrisk.core.base.errors import InputError

LEVELS = 2**16
"""Draws take one of so many equally likely values."""
FINE = 2**14
_REACH = 7  # Standard deviations of the normal score.


class ThreePoint(NamedTuple):
    """The PERT distribution: a beta distribution from `low` to `high`, whose mode is `likely`."""

    low: float
    likely: float
    high: float

    def mean(self) -> float:
        return (self.low + 4 * self.likely + self.high) / 6

    def ppf(self, levels: Floats) -> Any:
        from scipy.special import betaincinv

        width = self.high - self.low
        a, b = 1 + 4 * (self.likely - self.low) / width, 1 + 4 * (self.high - self.likely) / width
        return self.low + width * betaincinv(a, b, levels)


class Uncertain(float):
    """A parameter's mean, which knows the `distribution` that it is the mean of."""

    distribution: Any

    def __new__(cls, distribution: Any) -> Self:
        mean = super().__new__(cls, distribution.mean())
        mean.distribution = distribution
        return mean

    def __reduce__(self) -> Any:
        return Uncertain, (self.distribution,)

    def quantiles(self, levels: Floats) -> Floats:
        inverse = getattr(self.distribution, "ppf", None) or self.distribution.icdf
        return np.asarray(inverse(levels), dtype=np.float64)

    @cached_property
    def equally_likely(self) -> Floats:
        return frozen(self.quantiles((np.arange(LEVELS) + 0.5) / LEVELS))

    @cached_property
    def fine(self) -> Floats:
        """Its values at `normal_scores(FINE)`."""
        return frozen(self.quantiles(normal_scores(FINE).levels))

    def nodes(self, count: int, shift: float = 0.5) -> tuple[Floats, Floats]:
        """Up to `count` values and their weights. They are exact if it takes no more values than that."""
        if hasattr(self.distribution, "pmf") and len(values := np.unique(self.fine)) <= count:
            weights = self.distribution.pmf(values)
            if abs(weights.sum() - 1) < 1e-6:
                return values, weights
        _, levels, weights = normal_scores(count, shift)
        return self.fine if count == FINE else self.quantiles(levels), weights


class NormalScores(NamedTuple):
    scores: Floats
    levels: Floats  # The probability below each.
    weights: Floats


def normal_scores(count: int, shift: float = 0.5) -> NormalScores:
    """The trapezoid rule for a standard normal, with its nodes closest where there is most probability.

    It is all but exact for a smooth function, and unbiased for any if `shift` is drawn from 0 to 1.
    """
    from scipy.special import ndtr

    steps = math.asinh(_REACH) * (2 * (np.arange(count) + shift) / count - 1)
    scores = np.sinh(steps)
    weights = np.exp(-(scores**2) / 2) * np.cosh(steps)
    return NormalScores(scores, ndtr(scores), weights / weights.sum())


@lru_cache(maxsize=8)
def sobol(dimensions: int, count: int) -> Ints:
    """Places (dimensions, count) among the `LEVELS` that fill the cube evenly, and still do after an xor."""
    from scipy.stats import qmc

    places: Ints = (qmc.Sobol(dimensions, rng=0).random(count).T * LEVELS).astype(np.intp)
    return frozen(places)


def parameter_value(name: object, stated: Any) -> float:
    """A number, or an `Uncertain`, from whatever was stated."""
    if isinstance(stated, Mapping):
        stated = _three_point(name, stated)
    if isinstance(stated, Real) and not math.isnan(stated):
        return stated if isinstance(stated, Uncertain) else float(stated)
    if not (hasattr(stated, "ppf") or hasattr(stated, "icdf")):
        raise InputError(
            f"The parameter {name!r} is {stated!r}. Give a number, a SciPy distribution of one variable, "
            "or a mapping with its 'low', 'likely' and 'high' values."
        )
    with suppress(TypeError, ValueError), np.errstate(all="ignore"):
        if np.ndim(stated.mean()) == 0 and math.isfinite(value := Uncertain(stated)):
            return value
    raise InputError(
        f"The distribution of {name!r} has no finite mean to decide by. Give it valid single numbers, "
        "as in scipy.stats.beta(2, 8), or use one with lighter tails."
    )


def _three_point(name: object, stated: Mapping[Any, Any]) -> ThreePoint | float:
    values = [stated.get(key, math.nan) for key in ThreePoint._fields]
    numbers = all(isinstance(value, Real) and math.isfinite(value) for value in values)
    if not (numbers and len(stated) == 3 and sorted(values) == values):
        raise InputError(
            f"The parameter {name!r} is {dict(stated)}. Give the three finite numbers low ≤ likely ≤ high."
        )
    return ThreePoint(*map(float, values)) if values[0] < values[2] else float(values[0])
