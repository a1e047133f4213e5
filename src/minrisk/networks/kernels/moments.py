"""The score of a set that holds numbers, from their sums of products in each cell of its discrete members.

The sums of one pair of numbers serve every set with the same discrete members, so they are kept.
"""

import math
from typing import Any, NamedTuple

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.kernels.jit import inlined, stage
from minrisk.networks.kernels.graph_search import FREEDOM


class Moments(NamedTuple):
    """Numbers, and room for their sums."""

    columns: Floats  # (1 + numbers, rows): ones, and then each number in standard units.
    totals: Floats  # (1 + numbers, 1 + numbers): their sums of products over all the rows.
    column_of: Ints  # (variables,)
    pooled: bool  # Whether all cells have one covariance.
    chosen: Ints  # The columns of one set, the ones first.
    starts: Ints  # For each two of those, where their sums start in `sums`.
    sums: Floats
    used: Ints  # (1,): how much of `sums`.
    cells: Any  # (rows,) of uint16
    scatter: Floats  # Of one cell.


@stage
def add_sums(moments: Moments, first: int, second: int, cells: int) -> int:
    """Append the sums by cell of two columns' products, and say where they start."""
    start, x, y = int(moments.used[0]), moments.columns[first], moments.columns[second]
    sums, moments.used[0] = moments.sums[start:], start + cells
    for cell in range(cells):
        sums[cell] = 0.0 if cells > 1 else moments.totals[first, second]
    for row in range(len(x) if cells > 1 else 0):
        sums[moments.cells[row]] += x[row] * y[row]
    return start


@stage
def score_numbers(moments: Moments, k: int, cells: int, penalty: float, bayesian: bool) -> float:
    """What k numbers add to the score of the discrete members, as `Scores` has it."""
    sums, starts, scatter, n = moments.sums, moments.starts, moments.scatter, 0.0
    score = -penalty * (k * (cells + (k + 1) / 2) if moments.pooled else cells * k * (k + 3) / 2)
    for cell in range(cells):
        count = sums[starts[0, 0] + cell]
        if count > 0:
            for a in range(1, k + 1):
                mean = sums[starts[a, 0] + cell] / (count + bayesian)
                for b in range(1, a + 1):
                    own = sums[starts[a, b] + cell] - mean * sums[starts[b, 0] + cell]
                    scatter[a, b] = own + (scatter[a, b] if n > 0 else 1.0 * (a == b))
            n += count
        if n > 0 and (cell == cells - 1 or not moments.pooled):
            score, n = score + _of_cell(n, k, _log_determinant(scatter, k), bayesian), 0.0
    return score


@inlined
def _log_determinant(lower: Floats, k: int) -> float:
    """By elimination in place, over the rows 1 to k."""
    total = 0.0
    for pivot in range(1, k + 1):
        total += math.log(lower[pivot, pivot])
        for a in range(pivot + 1, k + 1):
            factor = lower[a, pivot] / lower[pivot, pivot]
            for b in range(pivot + 1, a + 1):
                lower[a, b] -= factor * lower[b, pivot]
    return total


@inlined
def _of_cell(n: float, k: int, log_determinant: float, bayesian: bool) -> float:
    if not bayesian:
        return n * (k * math.log(n + 1) - log_determinant) / 2
    score = -(k * math.log(n + 1) + (FREEDOM + k + n) * log_determinant) / 2
    for freedom in range(FREEDOM + 1, FREEDOM + k + 1):
        score += math.lgamma((n + freedom) / 2) - math.lgamma(freedom / 2)
    return score
