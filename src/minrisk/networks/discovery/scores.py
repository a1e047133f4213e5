"""How well some parents explain a variable, less a penalty for the parameters: BDeu or BIC.

Both give a *set* of variables a score H, as if all were joined, and a family H(parents, child) − H(parents).
Graphs that state the same independences therefore tie, and one count serves every family in its set.
"""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.networks.discovery.constraints import members
from minrisk.networks.discovery.observations import Variable
from minrisk.networks.kernels.graph_search import FREEDOM, MOST_CELLS
from minrisk.networks.parameters.least_squares import mean_and_scatter

if TYPE_CHECKING:
    from minrisk.networks.kernels.counting import Counts

Score: TypeAlias = Literal["bdeu", "bic"]


IMAGINED = 1.0  # BDeu's equivalent sample size.
_MOMENT_BYTES = 2**27


class Scores:
    """The scores of sets of variables in cases with no blanks. Each is computed once.

    A `score` that is a number is the log-likelihood less that much for each parameter, where numbers have
    the same covariance in every cell.
    """

    def __init__(
        self, variables: Sequence[Variable], score: Score | float, weights: Floats | None = None
    ) -> None:
        self.sizes = [len(variable.states) for variable in variables]
        self._variables, self._weights, self._bic = variables, weights, score != "bdeu"
        self._rows = len(variables[0].values)
        self._total = float(self._rows if weights is None else weights.sum())
        self._pooled = not isinstance(score, str)
        self._penalty = max(math.log(self._total), 0) / 2 if isinstance(score, str) else score
        self._continuous = sum(1 << v for v, size in enumerate(self.sizes) if not size)
        self._place = {variable: at for at, variable in enumerate(members(self._continuous))}
        self._known = {0: self._of_counts(np.array([self._total]), 1)}
        kept = _MOMENT_BYTES // (8 * 256 * (len(self._place) + 1) ** 2)
        self._scatters = lru_cache(max(kept, 2))(self._scatters_by)
        self._terms = lru_cache(1024)(self._terms_of)

    def family(self, child: int, parents: int) -> float:
        return self._of_set(parents | 1 << child) - self._of_set(parents)

    def with_each(self, child: int, parents: Sequence[int], extras: Sequence[int]) -> list[float]:
        """The family's score with each extra parent in turn: −∞ for one that would make it too large."""
        above, sizes = sum(1 << parent for parent in parents), self.sizes
        # A regression needs rows to spare in each cell, where a table can do with fewer rows than cells.
        most_cells = MOST_CELLS if sizes[child] else min(MOST_CELLS, self._rows)
        room = most_cells // self._cells(above | 1 << child)
        return [self.family(child, above | 1 << x) if sizes[x] <= room else -math.inf for x in extras]

    def seconds_to_search(self) -> float:
        """Roughly, in Python. Each variable is tried as a parent of each other, a few times over."""
        n = len(self.sizes)
        return 5e-3 * (n + 5 * len(self._place)) + 3 * n * n * (3e-5 + self._rows * 8e-9)

    def can_count(self, required: Sequence[int]) -> bool:
        """Whether `counts` gives every score that a search needs, from these parents of each variable."""
        small = all(self._cells(parents | 1 << child) <= MOST_CELLS for child, parents in enumerate(required))
        return small and self._weights is None

    @cached_property
    def counts(self) -> "Counts":
        """The variables as the kernels take them."""
        from minrisk.networks.kernels.counting import BLOCK, Counts
        from minrisk.networks.kernels.moments import Moments

        n, codes = len(self.sizes), np.zeros((len(self.sizes), self._rows), np.uint8)
        for v in np.flatnonzero(self.sizes).tolist():
            codes[v] = self._variables[v].values
        repeats: Floats | Ints = np.ones(self._rows)
        tags = np.random.default_rng(0).integers(1, 2**63, n + 1)
        if not self._continuous:
            # Equal cases are counted once. They are known by a random sum of their codes.
            sums = sum(tag * column for tag, column in zip(tags, codes, strict=False))
            _, firsts, repeats = np.unique(sums, return_index=True, return_counts=True)
            codes = codes.take(firsts, axis=1)
        slots = 2 ** min((128 * n * n).bit_length(), 22)
        columns = np.array(self._standard.T if self._continuous else np.ones((1, 0)), order="C")
        moments = Moments(
            columns,
            columns @ columns.T,
            np.cumsum(np.equal(self.sizes, 0), dtype=np.int64),
            self._pooled,
            chosen=np.zeros(len(columns), np.int64),
            starts=np.empty((len(columns), len(columns)), np.int64),
            sums=np.empty(_MOMENT_BYTES // 8 if self._continuous else 0),
            used=np.zeros(1, np.int64),
            cells=np.zeros(columns.shape[1], np.uint16),
            scatter=np.empty((len(columns), len(columns))),
        )
        return Counts(
            codes,
            repeats.astype(np.uint32),
            np.array(self.sizes, np.int64),
            moments,
            imagined=0.0 if self._bic else IMAGINED,
            penalty=float(self._penalty if self._bic else 0),
            tags=tags,
            keys=np.full(slots, -1, np.int64),
            known=np.empty(slots),
            cells=np.empty(BLOCK, np.uint16),
            table=np.empty(MOST_CELLS, np.uint32),
            margin=np.empty(MOST_CELLS, np.uint32),
            passing=np.empty(n, np.int64),
            places=np.empty(n, np.int64),
        )

    def _cells(self, variables: int) -> int:
        return math.prod(map(self.sizes.__getitem__, members(variables & ~self._continuous)))

    def _of_set(self, variables: int) -> float:
        if variables not in self._known:
            self._known[variables] = self._in_numpy(variables)
        return self._known[variables]

    def _in_numpy(self, variables: int) -> float:
        discrete = variables & ~self._continuous
        if discrete == variables:
            counts = np.bincount(self._cell_of_each_row(discrete), self._weights)
            return self._of_counts(counts[counts > 0].astype(float), self._cells(discrete))
        places = np.array([*map(self._place.__getitem__, members(variables & self._continuous))])
        scatters = self._scatters(discrete)[1][:, places[:, None], places]
        constant, factors = self._terms(discrete, len(places))
        return self._of_set(discrete) + constant + float(factors @ np.linalg.slogdet(scatters)[1])

    def _cell_of_each_row(self, discrete: int) -> Ints:
        cells = np.zeros(self._rows, dtype=np.intp)
        for variable in members(discrete):
            cells = cells * self.sizes[variable] + self._variables[variable].values
        return cells

    def _of_counts(self, counts: Floats, cells: int) -> float:
        if self._bic:
            return float(counts @ np.log(counts)) - self._penalty * cells
        prior = IMAGINED / cells
        return math.fsum(map(math.lgamma, (counts + prior).tolist())) - len(counts) * math.lgamma(prior)

    @cached_property
    def _standard(self) -> Floats:
        """(rows, 1 + numbers): ones, then each number in standard units; times the root of the weight."""
        numbers = np.array([self._variables[variable].values for variable in self._place]).T
        numbers = numbers - np.average(numbers, axis=0, weights=self._weights)
        sd = np.sqrt(np.average(numbers**2, axis=0, weights=self._weights))
        z = np.column_stack([np.ones(self._rows), numbers / np.where(sd > 0, sd, 1)])
        return np.ascontiguousarray(z if self._weights is None else z * np.sqrt(self._weights)[:, None])

    def _scatters_by(self, discrete: int) -> tuple[Floats, Floats]:
        """The weight of each cell that has rows, and the scatter of all the numbers in it, with the prior's.

        That is worth one case, so a constant cell's score is finite. Any set of numbers takes its own part.
        """
        cells = self._cell_of_each_row(discrete)
        order = np.argsort(cells.astype(np.min_scalar_type(cells.max())), kind="stable")
        groups = np.split(self._standard[order], np.flatnonzero(np.diff(cells[order])) + 1)
        moments = np.array([group.T @ group for group in groups])
        n, (mean, scatter) = moments[:, 0, 0].copy(), mean_and_scatter(moments)
        if self._pooled:
            n, scatter = n.sum(keepdims=True), scatter.sum(axis=0, keepdims=True)
        scatter += np.eye(len(self._place))
        if not self._bic:
            scatter += (n / (n + 1))[:, None, None] * mean[:, :, None] * mean[:, None, :]
        return n, scatter

    def _terms_of(self, discrete: int, k: int) -> tuple[float, Floats]:
        """For a Gaussian of k numbers in each cell: a constant, and what multiplies each log-determinant."""
        n, cells = self._scatters(discrete)[0], self._cells(discrete)
        if self._bic:
            parameters = k * (cells + (k + 1) / 2) if self._pooled else cells * k * (k + 3) / 2
            return float(k * n @ np.log(n + 1) / 2 - self._penalty * parameters), -n / 2
        # The marginal likelihood under a normal-Wishart prior (BGe), less what every graph shares.
        halves = (FREEDOM + np.arange(1, k + 1)) / 2
        gammas = sum(map(math.lgamma, (n[:, None] / 2 + halves).ravel().tolist()))
        gammas -= len(n) * sum(map(math.lgamma, halves.tolist()))
        return float(gammas - k * np.log(n + 1).sum() / 2), -(FREEDOM + k + n) / 2
