"""Any densities of one number: find where the action changes, then weigh each interval by its tails."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from minrisk.analysis.rates.gaussian_pair import log_interval_masses
from minrisk.analysis.rates.points import Batch, Points, Ranking
from minrisk.analysis.rates.quadrature import gauss_nodes, settle
from minrisk.analysis.rates.strands import Strand
from minrisk.analysis.rates.table import Rates
from minrisk.arrays import Floats, Ints, log_sum_exp
from minrisk.models.rules import BayesRule

Braid = Sequence[tuple[float, Strand]]  # A class's density: strands, each with the log of its weight.
Choose = Callable[[Floats], Ints]

_SECTIONS = 64
_MOST_CUTS = 1000
_NOISY = -1e10  # Below this, log densities keep too few digits for their differences to mean anything.


def _subdivided(low: Floats, high: Floats, parts: int) -> Floats:
    """The edges (cells, parts + 1) of equal parts of each cell."""
    return np.c_[low[:, None] + (high - low)[:, None] * (np.arange(parts) / parts), high]


class Line:
    name = "integration on a line"

    def __init__(self, classes: Sequence[Braid]) -> None:
        self._classes = classes
        self._strands = [strand for braid in classes for _, strand in braid]
        ends = np.concatenate([strand.support for strand in self._strands])
        self._ends = np.unique(ends[np.isfinite(ends)])
        quantiles = np.concatenate([strand.quantiles for strand in self._strands])
        self._hull = quantiles.min(), quantiles.max()

    def log_likelihood(self, x: Floats) -> Floats:
        """(places, classes)"""
        terms = ([weight + strand.log_density(x) for weight, strand in braid] for braid in self._classes)
        return np.array([log_sum_exp(np.array(logs), axis=0) for logs in terms]).T

    def _is_far(self, x: Floats) -> np.ndarray:
        return np.asarray((x < self._hull[0]) | (x > self._hull[1]))

    @cached_property
    def grid(self) -> Floats:
        """Places between which no density does anything sudden. None is at the very end of a support."""
        found = [settle(strand.log_density, np.unique(strand.landmarks()))[0] for strand in self._strands]
        x = np.concatenate(found)
        for end, margin in zip(self._ends, 16 * np.abs(np.spacing(self._ends)) + 1e-300, strict=True):
            x = np.r_[x[np.abs(x - end) > margin], end - margin, end + margin]
        return np.unique(x)

    def _changes(self, choose: Choose, x: Floats) -> tuple[Floats, Ints]:
        """The cuts at which the action changes, and the actions before, between and after them."""
        chosen = choose(x)
        at = np.flatnonzero(np.diff(chosen))
        low, high, before, last = x[at], x[at + 1], chosen[at], chosen[at + 1]
        cuts, actions = [np.array([-np.inf])], [chosen[:1]]
        for _ in range(_SECTIONS):  # A third action may lie between two neighbours, and a fourth after it.
            if not len(low):
                break
            cut, after = self._first_change(choose, low, high, before)
            ends = np.r_[self._ends, np.inf][np.searchsorted(self._ends, low)]
            cut, after = np.where(ends < high, ends, cut), np.where(ends < high, last, after)
            cuts.append(cut)
            actions.append(after)
            low, high, before, last = (each[after != last] for each in (cut, high, after, last))
        order = np.argsort(np.concatenate(cuts), kind="stable")
        return np.concatenate(cuts)[order][1:], np.concatenate(actions)[order]

    @staticmethod
    def _first_change(choose: Choose, low: Floats, high: Floats, before: Ints) -> tuple[Floats, Ints]:
        cells = np.arange(len(low))
        for _ in range(9):  # Nine rounds of 64 sections exhaust a float.
            x = _subdivided(low, high, _SECTIONS)
            chosen = choose(x[:, 1:].ravel()).reshape(-1, _SECTIONS)
            first = np.where(
                (chosen != before[:, None]).any(axis=1), (chosen != before[:, None]).argmax(axis=1), -1
            )
            low, high, after = (
                x[cells, first % _SECTIONS],
                x[cells, first % _SECTIONS + 1],
                chosen[cells, first],
            )
        return high, after

    def _lead(self, rule: BayesRule, log_likelihood: Floats) -> Floats:
        """How far the best action is ahead of the next that differs from it, from 0 to 1. NaN if there is none."""
        distinct = np.unique(rule.matrix, axis=0, return_index=True)[1]
        risks = np.sort(
            rule.risks(log_likelihood)[0][:, np.r_[distinct, distinct[:1]][: max(len(distinct), 2)]]
        )
        with np.errstate(invalid="ignore"):
            lead = (risks[:, 1] - risks[:, 0]) / (np.abs(risks[:, 1]) + np.abs(risks[:, 0]))
        return np.where(np.isinf(risks[:, 1]) & np.isfinite(risks[:, 0]), 1.0, lead)

    def places(self, rule: BayesRule) -> Floats:
        """The grid, less far places where the rule is at the mercy of rounding, and finer at near misses."""
        x, log_likelihood = self._readable
        lead = self._lead(rule, log_likelihood)
        kept = ~self._is_far(x) | (lead > 1e-11) | np.isinf(log_likelihood).all(axis=1)
        x, lead = x[kept], lead[kept]
        for _ in range(4):  # Another action may win briefly where the lead dips towards zero.
            left, middle, right = lead[:-2], lead[1:-1], lead[2:]
            dips = np.flatnonzero((middle <= np.minimum(left, right)) & (3 * middle + 1e-13 < left + right))
            extra = _subdivided(x[dips], x[dips + 2], 16).ravel()
            extra = extra[
                np.searchsorted(self._ends, x[dips]).repeat(17)
                == np.searchsorted(self._ends, x[dips + 2]).repeat(17)
            ]
            x, order = np.unique(np.r_[x, extra], return_index=True)
            lead = np.r_[lead, self._lead(rule, self.log_likelihood(extra))][order]
        return x

    @cached_property
    def _readable(self) -> tuple[Floats, Floats]:
        x = self.grid
        log_likelihood = self.log_likelihood(x)
        inside = np.array(
            [
                np.any([(s.support[0] < x) & (x < s.support[1]) for _, s in braid], axis=0)
                for braid in self._classes
            ]
        ).T
        top = log_likelihood.max(axis=1)
        lost = (inside & np.isinf(log_likelihood)).any(axis=1) & (top < -600) | inside.any(axis=1) & (
            top < _NOISY
        )
        kept = ~(lost & self._is_far(x))
        return x[kept], log_likelihood[kept]

    def intervals(self, rule: BayesRule) -> tuple[Floats, Ints]:
        return self._changes(lambda x: rule.choose_from(self.log_likelihood(x)), self.places(rule))

    def rates(self, rule: BayesRule) -> Rates:
        return self._weigh(*self.intervals(rule), len(rule.matrix))

    def rates_of(self, choose: Choose, actions: int) -> Rates | None:
        """Of a rule known only by its actions, tried on a finer grid. None if they change too often to follow."""
        x, log_likelihood = self._readable
        alive = np.flatnonzero((log_likelihood.max(axis=1) > -800) & (np.abs(x) < 1e100))
        x = x[max(alive[0] - 1, 0) : alive[-1] + 2]
        x = np.unique(_subdivided(x[:-1], x[1:], 32))
        if np.count_nonzero(np.diff(choose(x))) > _MOST_CUTS:
            return None
        return self._weigh(*self._changes(choose, x), actions)

    def _weigh(self, cuts: Floats, chosen: Ints, actions: int) -> Rates:
        table = np.full((actions + 1, len(self._classes)), -np.inf)
        for column, braid in zip(table.T, self._classes, strict=True):
            for weight, strand in braid:
                np.logaddexp.at(column, chosen, weight + log_interval_masses(*strand.log_tails(cuts)))
        return Rates(table)

    def _batch(self, edges: Floats, order: int) -> Batch:
        x, log_weights = gauss_nodes(edges[:-1], edges[1:], order)
        return Batch(self.log_likelihood(x.ravel()), log_weights.ravel())

    def points(self) -> Points:
        """Quadrature nodes, for integrands that are smooth."""
        return Points(self.name, [self._batch(np.union1d(self._readable[0], self._ends), 16)])

    def log_misranked(self) -> float:
        """Of two classes, by ranking slices of the line so thin that the ratio barely varies within one."""
        edges = np.union1d(self._readable[0], self._ends)
        shared = self._batch(edges, 1).log_mass.min(axis=1)
        matter = np.flatnonzero(shared > shared.max() - 30)
        parts = int(np.clip(2**18 // max(len(matter), 1), 2, 1024))
        edges = np.union1d(edges, _subdivided(edges[matter], edges[matter + 1], parts))
        log_mass = log_sum_exp(self._batch(edges, 4).log_mass.reshape(-1, 4, 2), axis=1)
        return Ranking.of([Batch(log_mass, np.zeros(len(log_mass)))]).log_misranked()
