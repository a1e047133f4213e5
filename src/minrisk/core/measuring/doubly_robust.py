"""What a way of acting would have cost, from rows on which other actions were taken.

A row's cost is what a model expects of it, plus that model's error on the action that was taken, divided by
the action's propensity. The mean is right if either the model or the propensities are. Where an action had
no chance, its cost is known only to lie between its best and its worst.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.measuring.ledger import Z_95, Ledger


class Bounded(NamedTuple):
    """A mean, or NaN if only `bounds` are known. The 95% `interval` adds the luck of the rows to those."""

    value: float
    interval: tuple[float, float]
    bounds: tuple[float, float]


@dataclass(frozen=True, eq=False)
class DoublyRobust:
    """An arm is a set of actions under which a row has one and the same class."""

    ledger: Ledger  # Its truth is −1 where no outcome was seen.
    cells: Floats  # (rows, actions, classes): the loss.
    arms: Ints  # (actions,)
    entered: Flags  # (rows, arms): whether the row got an action that shows its class in that arm.
    chances: Floats  # (rows, arms): the probability of that, or 0 where it is too small to go by.
    posterior: Floats  # (rows, arms, classes), from a model that has not seen the row.

    def take(self, index: Ints) -> "DoublyRobust":
        """Some of the rows, in ascending order."""
        arrays = {name: getattr(self, name)[index] for name in ("cells", "entered", "chances", "posterior")}
        return replace(self, ledger=self.ledger.take(index), **arrays)

    @cached_property
    def seen(self) -> Flags:
        return np.asarray(self.entered & (self.ledger.truth >= 0)[:, None])

    @cached_property
    def inverse_chances(self) -> Floats:
        """Of being seen in each arm, or 0. An outcome that is still to come is taken to be like its arm's."""
        weights = self.ledger.weights
        chances = self.chances * (weights @ self.seen) / np.maximum(weights @ self.entered, 1e-300)
        return np.asarray(np.divide(1, chances, out=np.zeros_like(chances), where=chances > 0))

    def cost(self, policy: Floats, on_average: Floats | None = None) -> Bounded:
        """The mean cost under these chances (rows, actions) of the actions, or a difference of two such.

        Where the policy holds the actions that were really drawn, `on_average` holds their chances.
        """
        if (forbidden := policy[self._forbidden]).any():
            infinite = math.inf if forbidden.max() > 0 else -math.inf
            return Bounded(infinite, (infinite, infinite), (infinite, infinite))
        stakes, ledger, weights = self._stakes(policy), self.ledger, self.inverse_chances
        errors = stakes if on_average is None else self._stakes(on_average)
        errors = errors - (errors * self.posterior).sum(axis=2, keepdims=True)
        real = np.arange(len(ledger)), slice(None), ledger.truth
        correction = (self.seen * weights * errors[real]).sum(axis=1)
        direct = np.where(self.seen & (weights == 0), stakes[real], (stakes * self.posterior).sum(axis=2))
        unknown = ~self.seen & (weights == 0)
        least, most = (np.where(unknown, end(stakes, axis=2), direct).sum(axis=1) for end in (np.min, np.max))
        # The rows' own spread knows nothing of a heavy weight that has not come up yet, but the model does.
        variances = (weights * (errors**2 * self.posterior).sum(axis=2)).sum(axis=1)
        foreseen = Z_95 * math.sqrt(ledger.weights**2 @ variances)
        down, up = (
            max(ledger.margin(end + correction), math.hypot(ledger.margin(end), foreseen))
            for end in (least, most)
        )
        low, value, high = (ledger.mean(each + correction) for each in (least, direct.sum(axis=1), most))
        is_known = high - low <= min(down, up) + 1e-12 * abs(value)
        return Bounded(value if is_known else math.nan, (low - down, high + up), (low, high))

    @cached_property
    def _forbidden(self) -> Flags:
        """(rows, actions): whether the class that the row is, or may be, forbids the action."""
        barred, truth = np.isinf(self.cells), self.ledger.truth
        return np.where(self.seen[:, self.arms], barred[np.arange(len(truth)), :, truth], barred.any(axis=2))

    def _stakes(self, policy: Floats) -> Floats:
        """(rows, arms, classes): what the policy pays through each arm, if the row is of that class there."""
        paid = policy[..., None] * np.where(np.isinf(self.cells), 0, self.cells)
        return np.stack([paid[:, self.arms == arm].sum(axis=1) for arm in range(self.seen.shape[1])], axis=1)
