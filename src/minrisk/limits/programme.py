"""The linear programme of a rule under limits, with many rows and few constraints, solved exactly.

Rows are pooled into cells, all of whose rows get the same mix of actions. That small programme gives prices,
and each cell is split by the action that its rows would take at those prices. When none would take another,
the prices are optimal for the rows too (Bienstock and Zuckerberg, 2010). It takes a dozen passes or so.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.errors import MinriskError
from minrisk.core.rules.tally import Tally

ROUNDING = 1e-12  # Of a sum over the rows, for each row.
_MOST_CELLS = 80  # Past so many, those that get the same action are pooled again.
_MOST_DENSE = 200_000  # Entries. SciPy takes longer to check a small sparse matrix than to solve it.
_EXACT = {"presolve": False, "primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}


class Constraint(NamedTuple):
    """One limit as `matrix` @ (each group's Σ weight × taken × `uses`) ≤ `bounds`, in units of a row."""

    action: int
    codes: Ints
    uses: Floats
    matrix: Floats
    bounds: Floats

    @classmethod
    def of(cls, tally: Tally, bounds: Floats) -> "Constraint":
        """With these in place of the bounds of its sides."""
        matrix, scale = tally.sides.matrix, len(tally.codes) / unit_of(tally)
        uses, base = tally.members * tally.amounts, tally.members
        if tally.limit.finds is not None:  # Its denominator is the rule's to choose, so it is multiplied out.
            uses, base, bounds = uses - (bounds @ matrix)[tally.codes], np.ones(len(uses)), 0 * bounds
        totals = tally.summed(base)
        return cls(
            tally.action, tally.codes, uses, scale * matrix / np.where(totals, totals, 1), scale * bounds
        )

    def used(self, weights: Floats, cells: Ints | int, count: int) -> Floats:
        """The left of each side (sides, cells), if just that cell's rows took the action so often."""
        groups = self.matrix.shape[1]
        sums = np.bincount(cells * groups + self.codes, weights * self.uses, count * groups)
        return np.asarray(self.matrix @ sums.reshape(count, groups).T)


def unit_of(tally: Tally) -> float:
    """The size of the limit's values: 1 for a share."""
    return 1.0 if tally.limit.is_share else float(np.abs(tally.amounts).mean()) or 1.0


class Mix(NamedTuple):
    """The answer of a small programme. If that cannot be met, it is the mix that comes nearest."""

    shares: Floats  # (cells, choices)
    duals: Floats  # For each side of each constraint.
    value: float  # The cost; or if the constraints are not met, by how much.
    shortfalls: Floats | None  # For each constraint, if they are not met.


class Programme(NamedTuple):
    """The `risks` (rows, actions) are of about 1, or infinite. The `weights` have a mean of 1."""

    risks: Floats
    weights: Floats
    constraints: Sequence[Constraint]

    def by_constraint(self, duals: Floats) -> list[Floats]:
        return np.split(duals, np.cumsum([len(each.bounds) for each in self.constraints])[:-1])

    def priced(self, duals: Floats, *, costs: bool = True) -> Floats:
        """The risks plus the prices, or without `costs` the prices alone."""
        priced = self.risks.copy() if costs else np.where(np.isinf(self.risks), np.inf, 0.0)
        for each, own in zip(self.constraints, self.by_constraint(duals), strict=True):
            if own.any():
                priced[:, each.action] += (own @ each.matrix)[each.codes] * each.uses
        return priced

    def solved(self, cells: Ints | None = None) -> tuple[Mix, Ints]:
        """The best mix, and each row's cell. Any earlier `cells` are a good start."""
        actions, forbidden, best = self.risks.shape[1], np.isinf(self.risks), (True, np.inf)
        # A cell's rows must all have the same actions open.
        kinds = np.unique(forbidden, axis=0, return_inverse=True)[1] if forbidden.any() else np.zeros(1, int)
        costs = (self.weights[:, None] * self.risks).T.copy()
        bounds = np.concatenate([each.bounds for each in self.constraints])
        cells = _split(self.risks.argmin(axis=1) if cells is None else cells, kinds)
        while True:
            count = int(cells.max()) + 1
            sums = np.array([np.bincount(cells, each, count) for each in costs], dtype=np.float64).T
            mix = cheapest_mix(sums, list(self._uses(cells, count)), bounds)
            priced = self.priced(mix.duals, costs=mix.shortfalls is None)
            wanted = priced.argmin(axis=1)
            least = self.weights * priced.ravel()[np.arange(0, priced.size, actions) + wanted]
            gap, finer = mix.value - (least.sum() - mix.duals @ bounds), _split(cells, wanted)
            if finer.max() < count or gap <= ROUNDING * (len(cells) + np.abs(least).sum()):
                return mix, cells
            # Pooling again could go round in circles, unless the answer has just become better.
            if finer.max() >= _MOST_CELLS and (mix.shortfalls is not None, mix.value + 1e-9) < best:
                is_pure = mix.shares.max(axis=1) > 1 - 1e-12
                pooled = np.where(is_pure, mix.shares.argmax(axis=1), actions + np.arange(count))
                finer = _split(_split(pooled[cells], wanted), kinds)
            cells, best = finer, (mix.shortfalls is not None, mix.value)

    def _uses(self, cells: Ints, count: int) -> Iterator[Floats]:
        for each in self.constraints:
            uses = np.zeros((len(each.bounds), count, self.risks.shape[1]))
            uses[:, :, each.action] = each.used(self.weights, cells, count)
            yield uses

    def loosened(self, shortfalls: Floats) -> "Programme":
        pairs = zip(self.constraints, shortfalls, strict=True)
        return self._replace(
            constraints=[each._replace(bounds=each.bounds + by + 1e-7) for each, by in pairs]
        )


def cheapest_mix(costs: Floats, uses: Sequence[Floats], bounds: Floats) -> Mix:
    """For `costs` (cells, choices), and what each constraint counts of them as (sides, cells, choices)."""
    allowed = np.flatnonzero(np.isfinite(costs))
    sides, places = np.concatenate(uses).reshape(len(bounds), costs.size)[:, allowed], np.arange(len(allowed))

    def solved(objective: Floats, left: Floats) -> Mix | None:
        shape, cell_of = (len(costs), len(objective)), allowed // costs.shape[1]
        if math.prod(shape) < _MOST_DENSE:
            wholes = np.zeros(shape)
            wholes[cell_of, places] = 1
        else:
            wholes = sparse.csc_array((np.ones(len(places)), (cell_of, places)), shape)
        found = linprog(
            objective, left, bounds, wholes, np.ones(len(costs)), method="highs-ds", options=_EXACT
        )
        if not found.success:
            return None
        shares, slacks = np.zeros(costs.shape), found.x[len(allowed) :]
        shares.flat[allowed] = np.maximum(found.x[places], 0)
        return Mix(
            shares, np.maximum(-found.ineqlin.marginals, 0), found.fun, slacks if len(slacks) else None
        )

    if mix := solved(costs.flat[allowed], sides):
        return mix
    owners = np.repeat(np.eye(len(uses)), [len(each) for each in uses], axis=0)
    if mix := solved(np.r_[np.zeros(len(allowed)), np.ones(len(uses))], np.hstack([sides, -owners])):
        return mix
    raise MinriskError("The limits cannot be solved, as the costs or the amounts differ too greatly in size.")


def _split(cells: Ints, parts: Ints) -> Ints:
    """A cell, numbered from 0 up, for each pair that some row has."""
    pairs = cells * (parts.max() + 1) + parts
    return np.asarray((np.cumsum(np.bincount(pairs) > 0) - 1)[pairs])
