"""What it is worth to learn about parameters: the regret of today's actions, once more is known.

Each value is the mean of independent trials, whose spread gives its uncertainty. A trial takes a sample of
the rows, most often those whose actions are in doubt, and evenly spread values of the parameters.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.display import cell_text, plus_or_minus
from minrisk.core.decision.formula import FORBIDDING
from minrisk.core.decision.parameters import Uncertain, normal_scores
from minrisk.validation.doubt.cases import Cases, Draws, drawn, sampled

_TRIALS = 16
_T_99 = 2.947  # Student's t for so many.
_ROWS = 512
_DRAWS = 2048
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


@dataclass(frozen=True, eq=False)
class Information:
    cases: Cases
    samples: list[tuple[Ints, Floats]]  # For each trial, its rows and their weights.
    seed: int

    @classmethod
    def of(cls, cases: Cases, rng: np.random.Generator) -> "Information":
        today, known = cases.risks({}), cases.knowing(*cases.loss.uncertain)
        blocks = known.blocks(drawn(cases.loss, 64, rng)[0])
        regrets = sum((_regrets(today, _risks(known, today, block)).sum(axis=0) for block in blocks), 0.0)
        sizes = cases.weights * (regrets + (np.sum(cases.weights * regrets) / 4 or 1))
        order = np.lexsort((np.ptp(np.minimum(today[:, 0], FORBIDDING), axis=0), regrets))
        samples = (sampled(sizes, order, _ROWS, rng) for _ in range(_TRIALS))
        weighted = [(index, cases.weights[index] * times) for index, times in samples]
        return cls(cases, weighted, int(rng.integers(2**63)))

    def perfect(self) -> Simulated:
        """Of knowing every parameter."""
        found = []
        for today, known, rng in self._trials(*self.cases.loss.uncertain):
            count = _DRAWS << min(int(np.log2(_ROWS / len(known.weights))), 4)
            blocks = known.blocks(drawn(self.cases.loss, count, rng)[0])
            regrets = [_regrets(today, _risks(known, today, block)) @ known.weights for block in blocks]
            found.append(np.concatenate(regrets).mean())
        return _mean_of(found)

    def partial(self, name: str, likelihoods: Callable[[Floats], Floats] | None = None) -> Simulated:
        """Of knowing one; or of a study whose `likelihoods` at some values of it are (outcomes, values)."""
        found = []
        for today, known, rng in self._trials(name):
            values, chances = self.cases.loss.uncertain[name].nodes(_NODES, rng.random())
            risks = _risks(known, today, {name: values})
            if likelihoods is not None:
                joint = likelihoods(values) * chances
                joint = joint[joint.any(axis=1)]
                chances = joint.sum(axis=1)
                risks = joint / chances[:, None] @ risks
            found.append(chances @ _regrets(today, risks) @ known.weights)
        return _mean_of(found)

    def _trials(self, *names: str) -> Iterator[tuple[Floats, Cases, np.random.Generator]]:
        """Today's risks, and the cases with these parameters left to draw. Every call has the same draws."""
        known, rng = self.cases.knowing(*names), np.random.default_rng(self.seed)
        for sample in self.samples:
            yield self.cases.take(*sample).risks({}), known.take(*sample), rng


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


def _risks(known: Cases, today: Floats, draws: Draws) -> Floats:
    """Finite, so that they can be averaged. A formula may have no value at one draw in a million."""
    risks = known.risks(draws)
    if np.isfinite(risks).all():
        return risks
    return np.minimum(np.where(risks > -np.inf, risks, today), FORBIDDING)


def _regrets(today: Floats, informed: Floats) -> Floats:
    """By how much the action that is best today misses the least of the informed risks, as (draws, rows)."""
    kept = np.take_along_axis(informed, today.argmin(axis=0)[None], axis=0)[0]
    return np.where(np.isfinite(today.min(axis=0)), kept - informed.min(axis=0), 0)


def _mean_of(trials: list[float]) -> Simulated:
    mean, error = float(np.mean(trials)), float(np.std(trials, ddof=1)) / _TRIALS**0.5
    return Simulated(mean, _T_99 * error + _COARSENESS * mean)
