"""What it is worth to learn about parameters: the regret of today's actions, once more is known.

Each value is the mean of independent trials, whose spread gives its uncertainty. A trial takes a sample of
the rows, most often those whose actions are in doubt, and evenly spread values of the parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.display import cell_text, plus_or_minus
from minrisk.core.decision.formula import FORBIDDING
from minrisk.core.decision.parameters import Uncertain, normal_scores
from minrisk.validation.doubt.bounds import Bounds
from minrisk.validation.doubt.cases import Cases, Draws, drawn, sampled

_TRIALS = 16
_T_99 = 2.947  # Student's t for so many.
_ROWS = 512
_DRAWS = 1024
_PARTS = 32
_REACHES = (0.1, 1, 2.5)  # Multiples of how far the parameters move the risks.
_NODES = 128
_OUTCOMES = 512  # Of a study, that are told apart.
_COARSENESS = 0.002  # The share that may be lost by joining outcomes or values, alike in every trial.


class Simulated(float):
    """A number, whose `uncertainty` is the half-width of the 99% interval of its simulation."""

    uncertainty: float

    def __new__(cls, value: float, uncertainty: float = 0.0) -> Self:
        number = super().__new__(cls, value)
        number.uncertainty = uncertainty
        return number

    def text(self) -> str:
        return cell_text(self) + plus_or_minus(self.uncertainty)


class _Trial(NamedTuple):
    known: Cases  # With the parameters that are learned left to be drawn.
    today: Floats  # The risks (actions, 1, rows) over all the parameters.
    prices: Floats  # What any limits add to those.
    chosen: Ints  # Today's actions, as (1, 1, rows).
    bounds: Bounds | None

    def risks(self, draws: Draws) -> Floats:
        """Finite, so that they can be averaged. A formula may have no value at one draw in a million."""
        if np.isfinite(risks := self.known.risks(draws)).all():
            return risks
        return np.minimum(np.where(risks > -np.inf, risks, self.today), FORBIDDING)

    def regrets(self, informed: Floats) -> Floats:
        """By how much today's action misses the least of these risks, as (draws, rows)."""
        kept = informed if self.bounds is None else informed + self.prices
        kept = np.take_along_axis(kept, self.chosen, axis=0)[0]
        afresh = informed if self.bounds is None else self.bounds.priced(informed, self.known.weights)
        return np.where(self.today.min(axis=0) < FORBIDDING**0.75, kept - afresh.min(axis=0), 0)

    def take(self, index: Ints, weights: Floats) -> "_Trial":
        bounds = self.bounds and self.bounds.take(index)
        return _trial(self.known.take(index, weights), self.today[..., index], bounds)


def _trial(known: Cases, today: Floats, bounds: Bounds | None) -> _Trial:
    prices = np.zeros(1) if bounds is None else bounds.priced(today, known.weights) - today
    return _Trial(known, today, prices, (today + prices).argmin(axis=0)[None], bounds)


@dataclass(frozen=True, eq=False)
class Information:
    cases: Cases
    whole: _Trial
    samples: list[tuple[Ints, Floats]]  # For each trial, its rows and their weights.
    seed: int

    @classmethod
    def of(cls, cases: Cases, bounds: Bounds | None, rng: np.random.Generator) -> "Information":
        today = np.minimum(cases.risks({}), FORBIDDING)
        whole = _trial(cases.knowing(*cases.loss.uncertain), today, bounds)
        sizes, order = _sampling_plan(whole, drawn(cases.loss, 32, rng)[0])
        samples = (sampled(sizes, order, _ROWS, rng) for _ in range(_TRIALS))
        weighted = [(index, cases.weights[index] * times) for index, times in samples]
        return cls(cases, whole, weighted, int(rng.integers(2**63)))

    def perfect(self) -> Simulated:
        """Of knowing every parameter. Unless limits tie them together, every few rows get their own draws."""
        found, rng = np.zeros(_TRIALS), np.random.default_rng(self.seed)
        for at, (index, weights) in enumerate(self.samples):
            parts = 1 if self.whole.bounds else _PARTS
            for part in range(parts):
                own, share = (slice(part, None, parts), 1) if len(index) > parts else (slice(None), 1 / parts)
                trial = self.whole.take(index[own], share * weights[own])
                draws = drawn(self.cases.loss, _DRAWS // 4 if trial.bounds else _DRAWS, rng)[0]
                regrets = [trial.regrets(trial.risks(block)) for block in trial.known.blocks(draws)]
                found[at] += np.concatenate(regrets).mean(axis=0) @ trial.known.weights
        return _mean_of(found)

    def partial(self, name: str, likelihoods: Callable[[Floats], Floats] | None = None) -> Simulated:
        """Of knowing one; or of a study whose `likelihoods` at some values of it are (outcomes, values)."""
        found, rng = np.zeros(_TRIALS), np.random.default_rng(self.seed)
        whole = self.whole._replace(known=self.cases.knowing(name))
        for at, trial in enumerate(whole.take(*sample) for sample in self.samples):
            values, chances = self.cases.loss.uncertain[name].nodes(_NODES, rng.random())
            risks = trial.risks({name: values})
            if likelihoods is not None:
                joint = likelihoods(values) * chances
                joint = joint[joint.any(axis=1)]
                chances = joint.sum(axis=1)
                risks = joint / chances[:, None] @ risks
            found[at] = chances @ trial.regrets(risks) @ trial.known.weights
        return _mean_of(found)


def _sampling_plan(whole: _Trial, draws: Draws) -> tuple[Floats, Ints]:
    """How much each row's action is in doubt, and an order in which neighbours are in like doubt."""
    weights, priced = whole.known.weights, whole.today + whole.prices
    free = _trial(whole.known, priced, None)
    regrets, spreads = np.zeros((len(_REACHES), len(weights))), np.full(len(weights), 1e-100)
    for block in whole.known.blocks(draws):
        moves = whole.risks(block) - whole.today
        spreads += np.ptp(moves, axis=0).sum(axis=0)
        # A small study changes the actions of other rows than a surprise does, so rows are tried for both.
        regrets += [free.regrets(priced + reach * moves).sum(axis=0) for reach in _REACHES]
    totals = regrets @ weights
    sizes = weights * (1 + np.divide(1, totals, out=0 * totals, where=totals > 0) @ regrets)
    two_best = priced[:, 0].argsort(axis=0)[:2]
    leads = np.ptp(np.take_along_axis(priced[:, 0], two_best, axis=0), axis=0)
    return sizes, np.lexsort((leads / spreads, *two_best))


def study_likelihoods(parameter: Uncertain, n: int, sd: float | None) -> Callable[[Floats], Floats]:
    """For the mean of n cases: each normal with this `sd`, or else 1 or 0. Close outcomes are joined."""
    from scipy.special import betainc, ndtr

    scores, levels, _ = normal_scores(_OUTCOMES)
    means = parameter.quantiles(levels)
    if sd is None:
        rates = np.clip(means, 0, 1)
        cuts = np.floor(n * rates + scores * np.sqrt(n * rates * (1 - rates)))
        cuts = np.arange(n) if n < _OUTCOMES else np.unique(np.clip(cuts, 0, n - 1))
    else:
        cuts = means + scores * sd / n**0.5

    def likelihoods(values: Floats) -> Floats:
        if sd is None:
            below = 1 - betainc(cuts[:, None] + 1, n - cuts[:, None], np.clip(values, 0, 1))
        else:
            below = ndtr((cuts[:, None] - values) / sd * n**0.5)
        return np.asarray(np.maximum(np.diff(below, axis=0, prepend=0, append=1), 0))

    return likelihoods


def _mean_of(trials: Floats) -> Simulated:
    mean, error = max(float(trials.mean()), 0.0), float(trials.std(ddof=1)) / _TRIALS**0.5
    return Simulated(mean, _T_99 * error + _COARSENESS * mean)
