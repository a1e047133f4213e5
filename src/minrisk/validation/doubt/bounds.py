"""Deciding afresh within a rule's limits, for many draws at once, by moving the limits' prices."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.rules.tally import Tally
from minrisk.limits.programme import Constraint

_MOST_STEPS = 24


class Bounds(NamedTuple):
    """Inequalities of the form Σ weight × use × chance of the action ≤ room, one for each side of a limit."""

    actions: Ints
    uses: Floats  # (sides, rows)
    used: Floats  # The same, times today's chance of the action.
    slack: Floats  # The room that is left today.

    @classmethod
    def of(cls, tallies: Iterable[Tally], chances: Floats) -> "Bounds":
        """A limit that today's `chances` (rows, actions) pass on these rows is held where it is."""
        sides = []
        for tally in tallies:
            limit = Constraint.of(tally, tally.sides.bounds)
            for uses, room in zip(limit.matrix[:, limit.codes] * limit.uses, limit.bounds, strict=True):
                used = uses * chances[:, limit.action]
                sides.append((limit.action, uses, used, max(room - used @ tally.weights, 0)))
        return cls(*map(np.array, zip(*sides, strict=True)))

    def take(self, index: Ints) -> "Bounds":
        return self._replace(uses=self.uses[:, index], used=self.used[:, index])

    def priced(self, risks: Floats, weights: Floats) -> Floats:
        """Risks (actions, draws, rows) whose least in each row add up to the least cost within the bounds.

        This is the Lagrangian at the best prices. One price is found exactly. Several are improved in turn,
        and any that is left short makes the cost too low, and so a value of information too high.
        """
        risks, rooms = risks.copy(), self.used @ weights + self.slack
        prices, side = np.zeros((risks.shape[1], len(rooms))), None
        for _ in range(min(6 * len(rooms) - 5, _MOST_STEPS)):
            chosen = risks.argmin(axis=0)
            own = ((chosen == a) * weights @ (self.uses.T * (self.actions == a)) for a in set(self.actions))
            excess = sum(own) - rooms
            needs = np.where(prices > 0, np.abs(excess), np.maximum(excess, 0)).sum(axis=0)
            needs[[] if side is None else side] = 0
            if not needs[side := int(needs.argmax())]:
                break
            price = np.maximum(prices[:, side] + self._rise(risks, side, weights, rooms[side]), 0)
            risks[self.actions[side]] += np.outer(price - prices[:, side], self.uses[side])
            prices[:, side] = price
        return np.asarray(risks - (prices @ rooms)[:, None] / weights.sum())

    def _rise(self, risks: Floats, side: int, weights: Floats, room: float) -> Floats:
        """For each draw, by how much one price must rise for its bound to be just met."""
        action, counted = self.actions[side], self.uses[side] != 0
        leads = np.delete(risks, action, axis=0).min(axis=0) - risks[action]
        uses = (weights * self.uses[side])[counted]
        switches = leads[:, counted] / self.uses[side, counted]  # A row's use falls as the price passes it.
        if (excess := uses[uses > 0].sum() - room - 1e-9 * np.abs(uses).sum()) <= 0:
            return np.full(len(leads), -np.inf)
        order, draws = switches.argsort(axis=1), np.arange(len(leads))
        met = (np.abs(uses)[order[:, :-1]].cumsum(axis=1) < excess).sum(axis=1)
        return np.asarray(switches[draws, order[draws, met]])
