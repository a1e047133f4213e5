"""What the outcomes that are known say of a rule: its real cost, the classes' shares, and its rivals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.display import cell_text
from minrisk.core.decision.limit import Limit
from minrisk.core.measuring.ledger import Z_95, Ledger, RowCosts
from minrisk.core.measuring.off_policy import OffPolicyEvaluation
from minrisk.core.rules.tally import best_constant
from minrisk.monitoring.alerts import FALSE_ALARMS, FEWEST_ROWS, LEAST_SHARE, MATERIAL, Alert

_BY_CHANCE = -NormalDist().inv_cdf(FALSE_ALARMS)  # Standard errors.
_NO_LUCK = 1e7  # Reference outcomes, where there are none and the model is taken at its word.


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Those of some `rows` whose classes are known, with what the rule did and expected in each."""

    labelled: Ledger
    chosen: Ints
    risk: Floats
    posterior: Floats
    rows: int
    limits: Sequence[Limit]

    def __len__(self) -> int:
        return len(self.labelled)

    @cached_property
    def paid(self) -> RowCosts:
        return self.labelled.costs_of(self.chosen)

    @property
    def cost(self) -> float:
        return self.labelled.mean(self.paid.costs)

    @property
    def interval(self) -> tuple[float, float]:
        return self.labelled.interval(self.paid)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.labelled.truth, minlength=self.posterior.shape[1])

    @property
    def shares(self) -> Floats:
        return np.asarray(self.counts / len(self))

    @cached_property
    def best_constant(self) -> tuple[int, float]:
        """The action that would have cost least in every one of these rows, and its cost."""
        return best_constant(self.labelled.constant_costs(), self.limits, self.labelled.loss)

    def shifted_shares(self, usual: "Outcomes | None") -> Iterator[Alert]:
        """Whether a class is more or less common than the model expected, by more than in the reference.

        The expectation is for these very rows, so it holds where only approved loans have an outcome.
        """
        said = self.posterior.mean(axis=0)
        expected, evidence = said, _NO_LUCK
        if usual is not None and len(usual) >= FEWEST_ROWS:
            odds = (said + 1e-12) * usual.shares / (usual.posterior.mean(axis=0) + 1e-12)
            expected, evidence = odds / odds.sum(), len(usual)
        # Exact, since a dozen outcomes can be enough to show that a rare class no longer is.
        luck = zip(self.counts, evidence * expected + 0.5, evidence * (1 - expected) + 0.5, strict=True)
        chance = np.array([beta_binomial_tail(count, len(self), a, b) for count, a, b in luck])
        gap = np.abs(self.shares - expected)
        shifted = (chance < FALSE_ALARMS / 2 / len(gap)) & (
            gap > np.maximum(MATERIAL * expected, LEAST_SHARE)
        )
        if not shifted.any():
            return
        at = int(np.where(shifted, gap / (expected + 1e-12), -1).argmax())
        before = ""
        if usual is not None and len(usual) >= FEWEST_ROWS:
            before = f", against {usual.shares[at]:.1%} in the reference"
        text = (
            f"{self.labelled.loss.classes[at]!r} is {self.shares[at]:.1%} of the {len(self):,} known "
            f"outcomes{before}. The model expected {said[at]:.1%}."
        )
        if len(self) < self.rows:
            text += f" The other {self.rows - len(self):,} are not known, and may differ."
        yield Alert("outcomes", text)

    def excess_cost(self, usual: "Outcomes | None") -> Iterator[Alert]:
        """Whether the cost is above what was expected, by more than in the reference."""
        if len(self) < FEWEST_ROWS:
            return
        expected, allowed, luck = float(self.risk.mean()), 0.0, 0.0
        if usual is not None:
            excess = usual.paid.costs - usual.risk
            allowed, luck = max(excess.mean(), 0), excess.var() / len(usual)
        by_chance = _BY_CHANCE * math.sqrt(_error(self.interval) ** 2 + luck)
        if self.cost == math.inf or self.cost - expected - allowed > max(by_chance, MATERIAL * abs(expected)):
            yield Alert(
                "real cost",
                f"The real cost is {cell_text(self.cost)} a row, where the model expected "
                f"{cell_text(expected)}. Calibrate it on recent outcomes, or fit again.",
            )

    def lost_to_constant(self) -> Iterator[Alert]:
        """Whether one action for every row would have cost less than the rule."""
        action, cost = self.best_constant
        if len(self) < FEWEST_ROWS or not cost < self.cost < math.inf:
            return
        paired = self.labelled.compared(self.labelled.costs_of(np.full(len(self), action)), self.paid)
        if self.cost - cost > max(_BY_CHANCE * _error(paired.interval), MATERIAL * abs(cost)):
            yield Alert(
                "constant action",
                f"The rule loses to a constant action: it costs {cell_text(self.cost)} a row, and "
                f"{self.labelled.loss.actions[action]!r} for every row costs {cell_text(cost)}.",
            )


def beta_binomial_tail(count: int, n: int, a: float, b: float) -> float:
    """The lesser chance: of at most this count, or of at least. SciPy's is slow to import."""
    k = np.arange(n)
    log_terms = np.append(0, np.log((n - k) * (k + a) / ((k + 1) * (n - k - 1 + b))).cumsum())
    terms = np.exp(log_terms - log_terms.max())
    return float(min(terms[: count + 1].sum(), terms[count:].sum()) / terms.sum())


def lost_on_log(result: OffPolicyEvaluation) -> Iterator[Alert]:
    """`lost_to_constant`, where it must hold whatever the outcomes that were not seen."""
    standing, action = result.standing
    cost, gain = result.constants[action]
    by_chance = _BY_CHANCE * (gain.interval[1] - gain.bounds[1]) / Z_95
    if standing == "loses" and -gain.bounds[1] > max(by_chance, MATERIAL * abs(cost.bounds[1])):
        yield Alert("constant action", result.verdict)


def _error(interval: tuple[float, float]) -> float:
    """The interval allows for costly errors that are rare, which the rows' own spread may not show."""
    return (interval[1] - interval[0]) / (2 * Z_95)
