"""The fused kernel: rows in; log-likelihoods, or posteriors, actions and risks out, in one pass."""

from typing import NamedTuple

import numpy as np

from minrisk.arrays import Floats, Ints
from minrisk.kernels.gaussian import (
    multiply,
    score_diagonal,
    score_diagonal_with_holes,
    score_full,
    score_full_centred,
)
from minrisk.kernels.holes import Gaps, find_fills
from minrisk.kernels.jit import inlined, kernel, stage
from minrisk.kernels.program import Block, Classes
from minrisk.kernels.scoring import add_tables, are_flags, choose, combine, normalise
from minrisk.kernels.simd import LANES, Vector, any_lane, keep_loops, load, splat, store, where
from minrisk.kernels.tiles import prefetch_tile, read_tiles

DONE, UNKNOWN_CATEGORY, NEEDS_NUMPY = range(3)
"""How a run ends. NumPy is needed to report an infinity, and for holes among nearly collinear features."""

_TILES = 16  # In a block: enough to repay the calls between stages, and few enough to stay in cache.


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
def _write(scores: Floats, normalised: bool, by_class: Floats, row: int, origin: int, layout: Ints) -> None:
    """Write a block's scores or posteriors, and fetch the next block's rows.

    Tile by tile, memory does both while the processor is busy with exponentials.
    """
    keep_loops()
    for t in range(len(scores)):
        prefetch_tile(origin, layout, row + (len(scores) + t) * LANES)
        if normalised:
            normalise(scores, t)
        for c in range(len(by_class)):
            store(by_class, (c, row + t * LANES), load(scores, (t, c)))


class _Room(NamedTuple):
    """Arrays of vectors for one block of tiles."""

    tiles: Floats  # (tiles, columns)
    observed: Floats  # (tiles,): how many of its numbers each row has
    centred: Floats  # (1, features)
    components: Floats  # (tiles, components): their scores
    scores: Floats  # (tiles, classes)
    risks: Floats  # (tiles, actions + 1)
    sums: Floats  # (LANES,): each row's sum over the tables
    entries: Ints  # (tables,): where in them each row looks


@stage
def _score(block: Block, classes: Classes, tiles: Floats, finite: bool, room: _Room, gaps: Gaps) -> int:
    """Put the tiles' class scores in `room.scores`, by the cheapest stages that suit them."""
    keep_loops()
    if finite and len(classes.flag_slopes) and are_flags(tiles):
        multiply(classes.flag_slopes, classes.flag_intercepts, tiles, room.scores)
        return DONE
    features, full, complete = block.means.shape[1], len(block.panels) > 0, True
    for t in range(len(tiles)):
        numbers = splat(features) if finite else _count_observed(tiles, t, features)
        store(room.observed, t, numbers)
        gaps.counts[t] = 0
        if any_lane(numbers != features):
            if any_lane(numbers != numbers) or (full and not len(block.precisions)):
                return NEEDS_NUMPY
            if full:
                find_fills(block, tiles[t], t, gaps)
            complete = False
    if complete and len(block.slopes):
        multiply(block.slopes, block.intercepts, tiles, room.components)
    elif complete and len(block.shifts) > 1:
        score_full(block, tiles, room.components)
    elif full:
        score_full_centred(block, tiles, gaps, room.centred, room.components)
    elif complete:
        score_diagonal(block, tiles, room.components)
    else:
        score_diagonal_with_holes(block, tiles, room.components)
    combine(classes, room.components[: len(tiles)], room.observed, room.scores)
    if len(room.entries) and not add_tables(classes, tiles, room.entries, room.sums, room.scores):
        return UNKNOWN_CATEGORY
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
    origin, layout, zeros, start, stop = source
    (normalised, loss, tie), (by_class, action_index, risk) = rule, results
    (components, features), columns, labels = block.means.shape, len(layout), len(classes.ends)
    count = max(1, min(_TILES, (stop - start + LANES - 1) // LANES))
    actions = len(loss)
    room = _Room(
        _vectors(count * columns).reshape(count, columns, LANES),
        _vectors(count).reshape(count, LANES),
        _vectors(features).reshape(1, features, LANES),
        _vectors(count * components).reshape(count, components, LANES),
        _vectors(count * labels).reshape(count, labels, LANES),
        _vectors(count * actions).reshape(count, actions, LANES),
        _vectors(LANES).reshape(LANES, LANES),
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
    no_biases = np.zeros(actions)
    for row in range(start, stop, count * LANES):
        rows = min(count * LANES, stop - row)
        used = (rows + LANES - 1) // LANES
        finite = read_tiles(origin, layout, zeros, row, rows, room.tiles)
        ending = _score(block, classes, room.tiles[:used], finite, room, gaps)
        if ending != DONE:
            return ending
        _write(room.scores[:used], normalised, by_class, row, origin, layout)
        if actions:
            multiply(loss, no_biases, room.scores[:used], room.risks)
            choose(room.risks[:used], tie, row, action_index, risk)
    return DONE
