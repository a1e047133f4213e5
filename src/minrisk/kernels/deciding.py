"""The fused kernel: rows in; log-likelihoods, or posteriors, actions and risks out, in one pass."""

import numpy as np

from minrisk.arrays import Floats, Ints
from minrisk.kernels.gaussian import multiply, score_diagonal, score_diagonal_with_holes, score_full
from minrisk.kernels.holes import Gaps, find_fills
from minrisk.kernels.jit import inlined, kernel, stage
from minrisk.kernels.program import PANEL, Block, Classes
from minrisk.kernels.scoring import add_tables, choose, combine, normalise
from minrisk.kernels.simd import LANES, Vector, any_lane, keep_loops, load, splat, store, where
from minrisk.kernels.tiles import read_tiles

DONE, UNKNOWN_CATEGORY, NEEDS_NUMPY = range(3)
"""How a run ends. NumPy is needed to report an infinity, and for holes among nearly collinear features."""

_CACHED_ENTRIES = 2048  # Matrices with no more entries than this stay in the first-level cache.


@inlined
def _vectors(count: int) -> Floats:
    """Room for vectors, none of which straddles a cache line."""
    room = np.empty(count * LANES + 8)
    skip = (-np.intp(room.ctypes.data) % 64) // 8
    return room[skip : skip + count * LANES]


@inlined
def _count_observed(tiles: Floats, t: int, features: int) -> Vector:
    """How many of its numbers each row has; NaN if one is infinite."""
    count = splat(0.0)
    for j in range(features):
        v = load(tiles, (t, j))
        count += where(v == v, v * 0.0 + 1.0, 0.0)
    return count


@stage
def _run(
    block: Block,
    classes: Classes,
    source: tuple[int, Ints, Floats, int, int],
    rule: tuple[bool, Floats, float],
    results: tuple[Floats, Ints, Floats],
    room: tuple[Floats, Floats, Floats, Floats, Floats, Floats, Floats, Floats, Ints],
    gaps: Gaps,
) -> int:
    keep_loops()
    origin, layout, zeros, start, stop = source
    normalised, loss, tie = rule
    by_class, action_index, risk = results
    tiles, observed, centred, components, scores, risks, sums, no_biases, entries = room
    features, full = block.means.shape[1], len(block.panels) > 0
    for row in range(start, stop, len(tiles) * LANES):
        count = min(len(tiles) * LANES, stop - row)
        used = (count + LANES - 1) // LANES
        finite, complete = read_tiles(origin, layout, zeros, row, count, tiles), True
        for t in range(used):
            numbers = splat(features) if finite else _count_observed(tiles, t, features)
            store(observed, t, numbers)
            gaps.counts[t] = 0
            if any_lane(numbers != features):
                if any_lane(numbers != numbers) or (full and not len(block.precisions)):
                    return NEEDS_NUMPY
                if full:
                    find_fills(block, tiles[t], t, gaps)
                complete = False
        if complete and len(block.slopes):
            multiply(block.slopes, block.intercepts, tiles[:used], components)
        elif full:
            score_full(block, tiles[:used], gaps, centred, components)
        elif complete:
            score_diagonal(block, tiles[:used], components)
        else:
            score_diagonal_with_holes(block, tiles[:used], components)
        combine(classes, components[:used], observed, scores)
        if len(entries) and not add_tables(classes, tiles[:used], entries, sums, scores):
            return UNKNOWN_CATEGORY
        if normalised:
            normalise(scores[:used])
        for c in range(len(by_class)):
            for t in range(used):
                store(by_class, (c, row + t * LANES), load(scores, (t, c)))
        if len(loss):
            multiply(loss, no_biases, scores[:used], risks)
            choose(risks[:used], tie, row, action_index, risk)
    return DONE


@kernel
def run(
    block: Block,
    classes: Classes,
    source: tuple[int, Ints, Floats, int, int],
    rule: tuple[bool, Floats, float],
    results: tuple[Floats, Ints, Floats],
) -> int:
    """Work through some rows, and say how that ended.

    Parameters
    ----------
    source
        The origin and layout of the columns, numbers first; the value that each counts from; the first
        row, which is a multiple of `LANES`; and the row to stop before.
    rule
        Whether to turn scores into posteriors; the loss (actions, classes) above a row of each class's
        greatest gain, or no rows if nothing is to be decided; and the tolerance of ties.
    results
        Scores or posteriors (classes, rows), action indices and risks, with room up to a multiple of `LANES`.
    """
    (components, features), columns, labels = block.means.shape, len(source[1]), len(classes.ends)
    count = 8 if block.panels.size <= _CACHED_ENTRIES else 16
    count = max(1, min(count, (source[4] - source[3] + LANES - 1) // LANES))
    padded, actions = features + -features % PANEL, len(rule[1])
    room = (
        _vectors(count * columns).reshape(count, columns, LANES),
        _vectors(count).reshape(count, LANES),
        _vectors(padded).reshape(padded, LANES),
        _vectors(count * components).reshape(count, components, LANES),
        _vectors(count * labels).reshape(count, labels, LANES),
        _vectors(count * actions).reshape(count, actions, LANES),
        _vectors(LANES).reshape(LANES, LANES),
        np.zeros(actions),
        np.empty((columns - features, LANES), dtype=np.int32),
    )
    holes, groups = block.precisions.shape[1], len(block.precisions)
    gaps = Gaps(
        np.empty(count, dtype=np.intp),
        np.empty((count, holes * LANES + 1, 2), dtype=np.intp),
        _vectors(count * holes * LANES * groups).reshape(count, holes * LANES, groups * LANES),
        _vectors(count * components).reshape(count, components, LANES),
        _vectors((holes + 2) * holes).reshape(holes + 2, holes, LANES),
    )
    return _run(block, classes, source, rule, results, room, gaps)
