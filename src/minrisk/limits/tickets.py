"""From the prices of a programme to a few fixed rules, a draw among which meets the limits.

At the optimal prices some rows tie between actions, and the limits are met only if those are divided in the
right way. Prices that are moved by a hair settle every tie one way or another. So such rules are added one
at a time, each moved to mend what the best mix of the others still lacks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.decision.risks import least_risky
from minrisk.core.rules.draws import Lottery
from minrisk.limits.programme import ROUNDING, Constraint, Mix, Programme, cheapest_mix

HAIR = 1e-7  # Of a typical risk.
_JITTER = 1e-3  # Of each move, so that it leaves no tie to rounding.
_TRIES = 3
_MOST_RULES = 400


class Tickets(NamedTuple):
    """The duals (tickets, sides) of the rules that are drawn among, likeliest first, and what they choose."""

    duals: Floats
    lottery: Lottery
    mix: Mix
    reach: float  # How far the prices had to move.

    @property
    def are_enough(self) -> bool:
        return self.mix.shortfalls is None


def tickets(
    programme: Programme, duals: Floats, measured: Sequence[Constraint], floors: Floats, farthest: float
) -> Tickets:
    """The cheapest mix of rules near these prices that meets the `measured` constraints, or comes nearest.

    Those may count true classes, where the programme's own count probabilities. With `floors` the risks
    are the whole ones, so that ties are judged just as the rule will judge them.
    """
    rng, rows, weights = np.random.default_rng(0), np.arange(len(programme.risks)), programme.weights
    bounds, reach = np.concatenate([each.bounds for each in measured]), HAIR
    # The most that a unit of each dual adds to a risk.
    effects = np.concatenate(
        [np.abs(e.matrix).max(axis=1) * np.abs(e.uses).max() for e in programme.constraints]
    )
    effects = np.where(effects > 0, effects, 1)

    def moved(toward: Floats) -> Floats:
        step = toward * effects / (np.abs(toward * effects).max(initial=0) or 1)
        return np.asarray(duals + reach * (step + _JITTER * rng.standard_normal(len(duals))) / effects)

    def column(own: Floats) -> tuple[Floats, Floats, float, list[Floats]]:
        chosen = least_risky(programme.priced(own) + floors[:, None])
        uses = [each.used(weights * (chosen == each.action), 0, 1) for each in measured]
        return own, chosen.astype(np.int16), float(weights @ programme.risks[rows, chosen]), uses

    def best_mix() -> Mix:
        uses = [np.stack(each, axis=2) for each in zip(*(uses for *_, uses in columns), strict=True)]
        return cheapest_mix(np.array([[cost for _, _, cost, _ in columns]]), uses, bounds)

    columns = [column(moved(duals) if duals.any() else duals)]
    mix, failures = best_mix(), 0
    while len(columns) < _MOST_RULES and (duals.any() or mix.shortfalls is not None or len(columns) > 1):
        is_met = mix.shortfalls is None
        new = *_, cost, uses = column(moved(mix.duals - duals if is_met else mix.duals))
        gain = mix.value - cost * is_met - mix.duals @ (np.concatenate(uses)[:, 0] - bounds)
        if gain > 100 * ROUNDING * len(rows):
            columns.append(new)
            mix, failures = best_mix(), 0
        elif (failures := failures + 1) >= _TRIES:
            if is_met or reach >= farthest:
                break
            reach, failures = reach * 3, _TRIES - 1
    kept = [at for at in np.argsort(-mix.shares[0], kind="stable") if mix.shares[0, at] > 1e-12]
    shares = mix.shares[0, kept] / mix.shares[0, kept].sum()
    lottery = Lottery(np.array([columns[at][1] for at in kept], dtype=np.intp), shares[:, None])
    return Tickets(np.array([columns[at][0] for at in kept]), lottery, mix, reach)
