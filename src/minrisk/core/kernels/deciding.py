"""The fused kernel: rows in; log-likelihoods, or posteriors, actions and risks out, in one pass."""

from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.kernels.gaussian import (
    multiply,
    score_diagonal,
    score_diagonal_with_blanks,
    score_full,
    score_full_centred,
)
from minrisk.core.kernels.jit import inlined, kernel, stage
from minrisk.core.kernels.missing import Blanks, integrate_blanks
from minrisk.core.kernels.program import Classes, Gaussians
from minrisk.core.kernels.scoring import add_tables, are_flags, choose, combine, normalise
from minrisk.core.kernels.simd import (
    LANES,
    Vector,
    aligned,
    any_lane,
    item,
    keep_loops,
    load,
    maximum,
    minimum,
    prefetch_vector,
    splat,
    store,
    where,
)
from minrisk.core.kernels.tiles import Ahead, any_outside, prefetch_tile, read_tiles, rows_ahead

DONE, FAR_OUT, UNKNOWN_CATEGORY, NEEDS_NUMPY = range(4)
"""How a run ends. `FAR_OUT` is done too, but with some number outside its usual range.

NumPy is needed to report an infinity, and for blanks among nearly collinear features, and for a row so far
out that only the linear form tells the classes apart, where that form is not in use."""

_FAR = -1e9
_CLOSE = 1e-7  # A lead in merit of less than this, or than this share of the merit, settles no action.
_ROWS = 128  # In a block: enough to repay the calls between stages, and few enough to stay in cache.
_WIDE = 2**12  # Entries of the matrices. More do not stay in cache, so a block has more tiles to use them on.
_WIDE_TILES = 16

_Source = tuple[int, Ints, Floats, int, int]
_Rule = tuple[bool, Floats, float, Floats, Floats]
_Results = tuple[Floats, Ints, Floats]


@inlined
def _count_observed(tiles: Floats, t: int, features: int) -> Vector:
    """How many of its numbers each row has; NaN if one is infinite."""
    count = splat(0.0)
    for j in range(features):
        v = load(tiles, (t, j))
        count += where(v == v, v * 0.0 + 1.0, 0.0)
    return count


@inlined
def _any_far(components: Floats) -> bool:
    """Whether some row is far from every component."""
    for t in range(len(components)):
        best = load(components, (t, 0))
        for k in range(1, components.shape[1]):
            best = maximum(load(components, (t, k)), best)
        if any_lane(best < _FAR):
            return True
    return False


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
        for c in range(len(by_class) if by_class.shape[1] else 0):
            store(by_class, (c, row + t * LANES), load(scores, (t, c)))
            prefetch_vector(by_class.ctypes.data + 8 * (c * by_class.shape[1] + row + t * LANES + _ROWS))


@stage
def _choose_by_merit(
    scores: Floats, own_actions: Floats, action_index: Ints, row: int, origin: int, layout: Ints
) -> bool:
    """Write the action of the class whose score and gain are greatest. False if any row is close to a tie."""
    keep_loops()
    close = splat(0.0)
    for t in range(len(scores)):
        prefetch_tile(origin, layout, row + (len(scores) + t) * LANES)
        best, second, chosen = splat(-np.inf), splat(-np.inf), splat(0.0)
        for c in range(len(own_actions)):
            merit = load(scores, (t, c)) + item(own_actions, (c, 0))
            chosen = where(merit > best, item(own_actions, (c, 1)), chosen)
            best, second = maximum(merit, best), maximum(minimum(merit, best), second)
        store(action_index, row + t * LANES, chosen)
        close = where(best - second > _CLOSE * (1.0 + maximum(best, 0.0 - best)), close, 1.0)
    return not any_lane(close > 0.0)


class _Workspace(NamedTuple):
    """Arrays of vectors for one block of tiles."""

    tiles: Floats  # (tiles, columns)
    observed: Floats  # (tiles,): how many of its numbers each row has
    centred: Floats  # (1, features)
    components: Floats  # (tiles, components): their scores
    scores: Floats  # (tiles, classes)
    risks: Floats  # (tiles, actions + 1)
    sums: Floats  # (LANES,): each row's sum over the tables
    entries: Ints  # (tables,): where in them each row looks
    no_biases: Floats  # (actions + 1,): zeros


@inlined
def _score(
    block: Gaussians,
    classes: Classes,
    tiles: Floats,
    finite: bool,
    work: _Workspace,
    blanks: Blanks,
    ahead: Ahead,
) -> int:
    """Put the tiles' class scores in `work.scores`, by the cheapest stages that suit them."""
    if finite and len(classes.flag_slopes) and are_flags(tiles):
        multiply(classes.flag_slopes, classes.flag_intercepts, tiles, work.scores, ahead)
        return DONE
    features, full, complete = block.means.shape[1], len(block.panels) > 0, True
    for t in range(len(tiles)):
        numbers = splat(features) if finite else _count_observed(tiles, t, features)
        store(work.observed, t, numbers)
        blanks.counts[t] = 0
        if any_lane(numbers != features):
            if any_lane(numbers != numbers) or (full and not len(block.precisions)):
                return NEEDS_NUMPY
            if full:
                integrate_blanks(block, tiles[t], t, blanks)
            complete = False
    linear, folded = complete and len(block.slopes) > 0, complete and len(classes.folded) > 0
    constants = classes.folded if folded else block.intercepts if linear else block.constants
    sums = work.scores if folded else work.components
    if linear:
        multiply(block.slopes, constants, tiles, sums, ahead)
    elif complete and len(block.shifts) > 1:
        score_full(block, constants, tiles, sums, ahead)
    elif full:
        score_full_centred(block, tiles, blanks, work.centred, work.components)
    elif complete:
        score_diagonal(block.means, block.scales, constants, tiles, sums, ahead)
    else:
        score_diagonal_with_blanks(block, tiles, work.components)
    if block.shared and not linear and _any_far(work.components[: len(tiles)]):
        return NEEDS_NUMPY
    if not folded:
        combine(classes, work.components[: len(tiles)], work.observed, work.scores)
    if len(work.entries) and not add_tables(classes, tiles, work.entries, work.sums, work.scores):
        return UNKNOWN_CATEGORY
    return DONE


@stage
def _run_blocks(
    block: Gaussians,
    classes: Classes,
    source: _Source,
    rule: _Rule,
    results: _Results,
    work: _Workspace,
    blanks: Blanks,
) -> int:
    keep_loops()
    (origin, layout, zeros, start, stop), count = source, len(work.tiles)
    (normalised, loss, tie, own_actions, usual), (by_class, action_index, risk) = rule, results
    far_out = False
    for row in range(start, stop, count * LANES):
        rows = min(count * LANES, stop - row)
        used = (rows + LANES - 1) // LANES
        finite = read_tiles(origin, layout, zeros, row, rows, work.tiles)
        far_out = far_out or any_outside(work.tiles[:used], usual)
        ahead = rows_ahead(origin, layout, row + count * LANES)
        # Scoring complete rows fetches those that lie end to end. Others are fetched as results are written.
        unfetched, nothing = layout[:0] if ahead[1] and finite else layout, (ahead[0], 0)
        ending = _score(block, classes, work.tiles[:used], finite, work, blanks, ahead)
        if ending != DONE:
            return ending
        if len(own_actions) and _choose_by_merit(
            work.scores[:used], own_actions, action_index, row, origin, unfetched
        ):
            continue
        _write(work.scores[:used], normalised, by_class, row, origin, unfetched)
        if len(loss):
            multiply(loss, work.no_biases, work.scores[:used], work.risks, nothing)
            choose(work.risks[:used], tie, row, action_index, risk)
    return FAR_OUT if far_out else DONE


@kernel
def run(block: Gaussians, classes: Classes, source: _Source, rule: _Rule, results: _Results) -> int:
    """Work through some rows, and say how that ended.

    Parameters
    ----------
    source
        The origin and layout of the columns, numbers first; the value that each counts from; the first
        row, which is a multiple of `LANES`; and the row to stop before.
    rule
        Whether to turn scores into posteriors; the loss (actions, classes) above a row of each class's
        greatest gain, or no rows if nothing is to be decided; the tolerance of ties; any `own_actions`
        to try first; and the numbers' usual ranges (numbers, 2). The last two may be empty.
    results
        Scores or posteriors (classes, rows), action indices and risks, with room up to a multiple of `LANES`.
        The first and the last may have no room, and are then not written.
    """
    (_, layout, _, start, stop), actions = source, len(rule[1])
    (components, features), columns, labels = block.means.shape, len(layout), len(classes.ends)
    count = _WIDE_TILES if block.panels.size > _WIDE else _ROWS // LANES
    count = max(1, min(count, (stop - start + LANES - 1) // LANES))
    work = _Workspace(
        aligned((count, columns, LANES)),
        aligned((count, LANES)),
        aligned((1, features, LANES)),
        aligned((count, components, LANES)),
        aligned((count, labels, LANES)),
        aligned((count, actions, LANES)),
        aligned((LANES, LANES)),
        np.empty((columns - features, LANES), dtype=np.int32),
        np.zeros(actions),
    )
    width, groups = block.precisions.shape[1], len(block.precisions)
    blanks = Blanks(
        np.empty(count, dtype=np.intp),
        np.empty((count, width * LANES + 1, 2), dtype=np.intp),
        aligned((count, width * LANES, groups * LANES)),
        aligned((count, components, LANES)),
        aligned((width + 2, width, LANES)),
    )
    return _run_blocks(block, classes, source, rule, results, work, blanks)
