"""From a tile's component scores and categories to its classes' scores, posteriors and decisions."""

import numpy as np

from minrisk.arrays import Floats, Ints
from minrisk.kernels.elementary import ROUNDER, exp_negative, log_positive
from minrisk.kernels.gaussian import multiply
from minrisk.kernels.jit import stage
from minrisk.kernels.program import Classes
from minrisk.kernels.simd import (
    LANES,
    Vector,
    any_lane,
    gather,
    item,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)


@stage
def combine(classes: Classes, components: Floats, observed: Vector, scores: Floats) -> None:
    """Each class's score from its components' and the count of numbers observed."""
    start = 0
    for c in range(len(classes.ends)):
        end, score = item(classes.ends, c), load(components, start)
        if end > start + 1:
            for k in range(start + 1, end):
                score = maximum(score, load(components, k))
            total = splat(0.0)
            for k in range(start, end):
                total += exp_negative(load(components, k) - score)
            score += log_positive(maximum(total, 1.0))
        score = classes.slope * where(observed > 0.0, score, 0.0) + item(classes.per_number, c) * observed
        store(scores, c, score + item(classes.constants, c))
        start = end


@stage
def add_tables(
    classes: Classes, values: Floats, lowest: Floats, entries: Ints, work: Floats, scores: Floats
) -> bool:
    """Add the entries for values (tables, LANES), which count from `lowest`. False if one has no entry."""
    tables, wrong = len(values), splat(0.0)
    for j in range(tables):
        start = item(classes.starts, j)
        size = item(classes.starts, j + 1) - start - 1
        code = load(values, j) - item(lowest, j)
        valid = minimum(maximum((code + ROUNDER) - ROUNDER, 0.0), size - 1.0)
        wrong = where(code == code, where(code == valid, wrong, 1.0), wrong)
        store(entries, j, where(code == code, valid, size) + start)
    # Each row looks up its own entries, so here the lanes hold classes.
    for group in range(len(classes.entries)):
        for lane in range(0, LANES, 4):
            z0 = z1 = z2 = z3 = splat(0.0)
            for j in range(tables):
                z0 += load(classes.entries, (group, item(entries, (j, lane))))
                z1 += load(classes.entries, (group, item(entries, (j, lane + 1))))
                z2 += load(classes.entries, (group, item(entries, (j, lane + 2))))
                z3 += load(classes.entries, (group, item(entries, (j, lane + 3))))
            store(work, lane, z0)
            store(work, lane + 1, z1)
            store(work, lane + 2, z2)
            store(work, lane + 3, z3)
        for c in range(group * LANES, min(len(scores), (group + 1) * LANES)):
            across = gather(work.ctypes.data + 8 * (c % LANES), 8 * LANES, np.float64)
            store(scores, c, load(scores, c) + across)
    return not any_lane(wrong > 0.0)


@stage
def normalise(scores: Floats) -> None:
    """Turn log joint probabilities into posteriors in place; NaN where no class is possible."""
    top, total = splat(-np.inf), splat(0.0)
    for c in range(len(scores)):
        top = maximum(load(scores, c), top)
    for c in range(len(scores)):
        joint = exp_negative(load(scores, c) - top)
        store(scores, c, joint)
        total += joint
    inverse = 1.0 / total
    for c in range(len(scores)):
        store(scores, c, load(scores, c) * inverse)


@stage
def choose(
    loss: Floats, gains: Floats, tie: float, posterior: Floats, risks: Floats
) -> tuple[Vector, Vector]:
    """The index and the risk of the first action that ties with the least risky, under a finite loss."""
    multiply(loss, posterior, risks)
    lowest, size = load(risks, 0), splat(0.0)
    for a in range(1, len(loss)):
        lowest = minimum(load(risks, a), lowest)
    for c in range(len(gains)):
        size += item(gains, c) * load(posterior, c)
    bar = lowest + tie * (maximum(lowest, 0.0 - lowest) + size)
    chosen, risk = splat(len(loss)), lowest
    for a in range(len(loss) - 1, -1, -1):
        tied = load(risks, a) <= bar
        chosen, risk = where(tied, a, chosen), where(tied, load(risks, a), risk)
    return chosen, risk
