"""The fused kernel: rows in; log-likelihoods, or posteriors, actions and risks out, in one pass."""

import numpy as np

from minrisk.arrays import Floats, Ints
from minrisk.kernels.gaussian import score_diagonal, score_full, score_shared
from minrisk.kernels.holes import Gaps, find_fills
from minrisk.kernels.jit import inlined, kernel, stage
from minrisk.kernels.program import PANEL, Block, Classes
from minrisk.kernels.scoring import add_tables, choose, combine, normalise
from minrisk.kernels.simd import LANES, Vector, any_lane, load, splat, store, where
from minrisk.kernels.tiles import read_tile

DONE, UNKNOWN_CATEGORY, NEEDS_NUMPY = range(3)
"""How a run ends. NumPy is needed to report an infinity, and for holes among nearly collinear features."""

_CACHED_ENTRIES = 2048  # Matrices with no more entries than this stay in the first-level cache.


@inlined
def _vectors(count: int) -> Floats:
    """Room for vectors, none of which straddles a cache line."""
    room = np.empty(count * LANES + 8)
    skip = (-np.intp(room.ctypes.data) % 64) // 8
    return room[skip : skip + count * LANES]


@stage
def _count_observed(tile: Floats, features: int) -> Vector:
    """How many of its numbers each row has; NaN if one is infinite."""
    check = splat(0.0)
    for j in range(features):
        check += load(tile, j)
    if not any_lane(check * 0.0 != 0.0):
        return splat(features)
    count = splat(0.0)
    for j in range(features):
        v = load(tile, j)
        count += where(v == v, v * 0.0 + 1.0, 0.0)
    return count


@stage
def _score_block(
    block: Block, tiles: Floats, observed: Floats, gaps: Gaps, centred: Floats, scores: Floats
) -> bool:
    """The components' scores (tiles, components, LANES). False if that needs NumPy."""
    features, complete = block.means.shape[1], True
    for t in range(len(tiles)):
        count = _count_observed(tiles[t], features)
        store(observed, t, count)
        gaps.counts[t] = 0
        if any_lane(count != features):
            complete = False
            if any_lane(count != count) or (len(block.panels) and not len(block.precisions)):
                return False
            if len(block.panels):
                find_fills(block, tiles[t], t, gaps)
    if complete and len(block.slopes):
        for t in range(len(tiles)):
            score_shared(block, tiles[t], centred, scores[t])
    elif len(block.panels):
        score_full(block, tiles, gaps, centred, scores)
    else:
        for t in range(len(tiles)):
            score_diagonal(block, tiles[t], not complete, scores[t])
    return True


@stage
def _run(
    block: Block,
    classes: Classes,
    source: tuple[int, Ints, Floats, int, int],
    rule: tuple[bool, Floats, Floats, float],
    results: tuple[Floats, Ints, Floats],
    room: tuple[Floats, Floats, Floats, Floats, Floats, Floats, Ints],
    gaps: Gaps,
) -> int:
    origin, layout, lowest, start, stop = source
    normalised, loss, gains, tie = rule
    by_class, action_index, risk = results
    tiles, observed, centred, components, scores, work, entries = room
    features = block.means.shape[1]
    for first in range(start, stop, len(tiles) * LANES):
        used = min(len(tiles), (stop - first + LANES - 1) // LANES)
        for t in range(used):
            read_tile(origin, layout, first + t * LANES, min(LANES, stop - first - t * LANES), tiles[t])
        if not _score_block(block, tiles[:used], observed, gaps, centred, components):
            return NEEDS_NUMPY
        for t in range(used):
            row = first + t * LANES
            combine(classes, components[t], load(observed, t), scores)
            if len(lowest) and not add_tables(classes, tiles[t, features:], lowest, entries, work, scores):
                return UNKNOWN_CATEGORY
            if normalised:
                normalise(scores)
            for c in range(len(scores)):
                store(by_class, (c, row), load(scores, c))
            if len(loss):
                chosen, least = choose(loss, gains, tie, scores, work)
                store(action_index, row, chosen)
                store(risk, row, least)
    return DONE


@kernel
def run(
    block: Block,
    classes: Classes,
    source: tuple[int, Ints, Floats, int, int],
    rule: tuple[bool, Floats, Floats, float],
    results: tuple[Floats, Ints, Floats],
) -> int:
    """Work through some rows, and say how that ended.

    Parameters
    ----------
    source
        The origin and layout of the columns, numbers first; each table's lowest value; and the first row,
        which is a multiple of `LANES`, and the row to stop before.
    rule
        Whether to turn scores into posteriors; the loss (actions, classes), with no rows if nothing is to
        be decided; each class's greatest gain, or none; and the tolerance of ties.
    results
        Scores or posteriors (classes, rows), action indices and risks, with room up to a multiple of `LANES`.
    """
    (components, features), columns, labels = block.means.shape, len(source[1]), len(classes.ends)
    count = 4 if block.panels.size <= _CACHED_ENTRIES else 16
    count = max(1, min(count, (source[4] - source[3] + LANES - 1) // LANES))
    padded, most = features + -features % PANEL, max(LANES, len(rule[1]))
    room = (
        _vectors(count * columns).reshape(count, columns, LANES),
        _vectors(count).reshape(count, LANES),
        _vectors(padded).reshape(padded, LANES),
        _vectors(count * components).reshape(count, components, LANES),
        _vectors(labels).reshape(labels, LANES),
        _vectors(most).reshape(most, LANES),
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
