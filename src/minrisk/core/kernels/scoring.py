"""From a tile's component scores and categories to its classes' scores, posteriors and decisions."""

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.kernels.elementary import ROUNDER, exp_negative, log_positive
from minrisk.core.kernels.jit import inlined, stage
from minrisk.core.kernels.program import Classes
from minrisk.core.kernels.simd import (
    LANES,
    any_lane,
    gather,
    item,
    keep_loops,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)


@stage
def combine(classes: Classes, components: Floats, observed: Floats, scores: Floats) -> None:
    """Each class's score from its components' scores and the count of numbers observed."""
    keep_loops()
    start = 0
    for c in range(len(classes.ends)):
        end = item(classes.ends, c)
        for t in range(len(components) if end > start + 1 else 0):
            top, total = load(components, (t, start)), splat(0.0)
            for k in range(start + 1, end):
                top = maximum(top, load(components, (t, k)))
            for k in range(start, end):
                total += exp_negative(load(components, (t, k)) - top)
            store(components, (t, start), top + log_positive(maximum(total, 1.0)))
        per_number, constant = item(classes.per_number, c), item(classes.constants, c)
        for t in range(len(components)):
            score = where(load(observed, t) > 0.0, load(components, (t, start)), 0.0)
            store(scores, (t, c), classes.slope * score + (per_number * load(observed, t) + constant))
        start = end


@stage
def are_flags(tiles: Floats) -> bool:
    """Whether finite values are all 0 or 1."""
    keep_loops()
    wrong = splat(0.0)
    for j in range(len(tiles) * tiles.shape[1]):
        v = load(tiles, (0, j))
        wrong = maximum(where(v == 1.0, 0.0, v * v), wrong)
    return not any_lane(wrong > 0.0)


@stage
def add_tables(classes: Classes, tiles: Floats, entries: Ints, sums: Floats, scores: Floats) -> bool:
    """Add the tables' entries for the codes in the tiles' last columns. False if a code has no entry."""
    keep_loops()
    tables, wrong = len(entries), splat(0.0)
    first = tiles.shape[1] - tables
    for t in range(len(tiles)):
        for j in range(tables):
            code, last = load(tiles, (t, first + j)), item(classes.lasts, j)
            valid = minimum(maximum((code + ROUNDER) - ROUNDER, 0.0), last)
            wrong = maximum((code - valid) * (code - valid), wrong)
            store(entries, j, LANES * where(code == code, valid + item(classes.starts, j), 0.0))
        # Each row looks up its own entries, so here the lanes hold classes.
        for group in range(len(classes.entries)):
            for lane in range(0, LANES, 4):
                z0 = z1 = z2 = z3 = splat(0.0)
                for j in range(tables):
                    z0 += load(classes.entries, (group, 0, item(entries, (j, lane))))
                    z1 += load(classes.entries, (group, 0, item(entries, (j, lane + 1))))
                    z2 += load(classes.entries, (group, 0, item(entries, (j, lane + 2))))
                    z3 += load(classes.entries, (group, 0, item(entries, (j, lane + 3))))
                store(sums, lane, z0)
                store(sums, lane + 1, z1)
                store(sums, lane + 2, z2)
                store(sums, lane + 3, z3)
            for lane in range(min(LANES, scores.shape[1] - group * LANES)):
                c, across = group * LANES + lane, gather(sums.ctypes.data + 8 * lane, 8 * LANES, np.float64)
                store(scores, (t, c), load(scores, (t, c)) + across)
    return not any_lane(wrong > 0.0)


@inlined
def normalise(scores: Floats, t: int) -> None:
    """Turn a tile's log joint probabilities into posteriors in place; NaN where no class is possible."""
    classes, top, total = scores.shape[1], splat(-np.inf), splat(0.0)
    for c in range(classes):
        top = maximum(load(scores, (t, c)), top)
    for c in range(classes):
        joint = exp_negative(load(scores, (t, c)) - top)
        store(scores, (t, c), joint)
        total += joint
    inverse = 1.0 / total
    for c in range(classes):
        store(scores, (t, c), load(scores, (t, c)) * inverse)


@stage
def choose(risks: Floats, tie: float, row: int, action_index: Ints, risk: Floats) -> None:
    """Write the first action that ties with the least risky. `risks` end with the expected gains."""
    keep_loops()
    actions = risks.shape[1] - 1
    for t in range(len(risks)):
        lowest = load(risks, (t, 0))
        for a in range(1, actions):
            lowest = minimum(load(risks, (t, a)), lowest)
        bar = lowest + tie * (maximum(lowest, 0.0 - lowest) + load(risks, (t, actions)))
        chosen, counter, least = splat(actions), splat(actions), lowest
        for a in range(actions - 1, -1, -1):
            counter -= 1.0
            tied = load(risks, (t, a)) <= bar
            chosen, least = where(tied, counter, chosen), where(tied, load(risks, (t, a)), least)
        store(action_index, row + t * LANES, chosen)
        if len(risk):
            store(risk, row + t * LANES, least)
