"""The kernel that runs a program: columns in; results, or posteriors, actions and risks out, in one pass."""

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.kernels.elementary import exp_negative, log_positive
from minrisk.core.kernels.gaussian import multiply
from minrisk.core.kernels.jit import inlined, kernel, stage
from minrisk.core.kernels.scoring import choose, normalise
from minrisk.core.kernels.simd import (
    LANES,
    Vector,
    aligned,
    any_lane,
    gather,
    item,
    keep_loops,
    load,
    maximum,
    minimum,
    splat,
    square_root,
    store,
    where,
)
from minrisk.core.kernels.tiles import any_outside, read_tiles
from minrisk.pooled.kernels.program import (
    ADD,
    DIVIDE,
    EXP,
    LINEAR,
    LOG,
    LOOKUP,
    MAXIMUM,
    MULTIPLY,
    PANEL,
    SPLINE,
    SQUARE,
    SUBTRACT,
    TREES,
    Program,
)
from minrisk.pooled.kernels.trees import Room, add_trees

FAR_OUT, UNANSWERED = 1, 2
"""Flags of how a run ends: with a number outside its usual range, and with a row whose results are NaN."""
ROWS = 256  # In a block.
_Source = tuple[int, Ints, Floats, int, int]
_Rule = tuple[Floats, Floats, Floats, float, Floats]


@inlined
def _operand(tiles: Floats, t: int, numbers: Floats, at: int) -> Vector:
    return load(tiles, (t, at)) if at >= 0 else splat(item(numbers, -1 - at))


@stage
def _each(kind: int, tiles: Floats, numbers: Floats, result: int, first: int, second: int) -> None:
    """Members take the exponential only of what is at most 0."""
    keep_loops()
    for t in range(len(tiles)):
        a, b = _operand(tiles, t, numbers, first), _operand(tiles, t, numbers, second)
        if kind == ADD:
            a = a + b
        elif kind == MAXIMUM:
            a = maximum(a, b)
        elif kind == MULTIPLY or kind == SQUARE:  # noqa: SIM109
            a = a * b
        elif kind == SUBTRACT:
            a = a - b
        elif kind == DIVIDE:
            a = a / b
        else:
            a = exp_negative(a) if kind == EXP else log_positive(a) if kind == LOG else square_root(a)
        store(tiles, (t, result), a)


@stage
def _spline(tiles: Floats, numbers: Floats, result: int, operand: int) -> None:
    """Each piece adds its slope times how far along it the value is."""
    keep_loops()
    for t in range(len(tiles)):
        v, total = load(tiles, (t, operand)), splat(item(numbers, 1))
        for at in range(3, len(numbers), 2):
            low, high = item(numbers, at - 1), item(numbers, at + 1)
            total += item(numbers, at) * (minimum(maximum(v, low), high) - low)
        store(tiles, (t, result), where(v == v, total, item(numbers, 0)))


@stage
def _lookup(tiles: Floats, numbers: Floats, result: int, operand: int, places: Ints) -> None:
    keep_loops()
    for t in range(len(tiles)):
        v = load(tiles, (t, operand))
        store(places, 0, where(v == v, v + 1.0, 0.0))
        for lane in range(LANES):
            tiles[t, np.uintp(result), lane] = item(numbers, item(places, lane))


@stage
def _linear(tiles: Floats, weights: Floats, registers: Ints) -> None:
    keep_loops()
    for t in range(len(tiles)):
        z0 = z1 = z2 = z3 = splat(0.0)
        for j in range(len(registers) - PANEL):
            v = load(tiles, (t, item(registers, PANEL + j)))
            z0 += item(weights, PANEL * j) * v
            z1 += item(weights, PANEL * j + 1) * v
            z2 += item(weights, PANEL * j + 2) * v
            z3 += item(weights, PANEL * j + 3) * v
        store(tiles, (t, item(registers, 0)), z0)
        store(tiles, (t, item(registers, 1)), z1)
        store(tiles, (t, item(registers, 2)), z2)
        store(tiles, (t, item(registers, 3)), z3)


@stage
def _execute(program: Program, tiles: Floats, rows: int, room: Room) -> None:
    keep_loops()
    instructions, numbers, width = program.instructions, program.numbers, room.totals.shape[1]
    for at in range(len(instructions)):
        kind, a, b = item(instructions, (at, 0)), item(instructions, (at, 1)), item(instructions, (at, 2))
        c, d = item(instructions, (at, 3)), item(instructions, (at, 4))
        if kind < SPLINE:
            _each(kind, tiles, numbers, a, b, c)
        elif kind == SPLINE:
            _spline(tiles, numbers[c:d], a, b)
        elif kind == LOOKUP:
            _lookup(tiles, numbers[c:d], a, b, room.nodes[0])
        elif kind == LINEAR:
            _linear(tiles, numbers[c:], program.registers[a:b])
        elif kind == TREES:
            add_trees(program.forests, c, tiles, rows, room)
            for t in range(len(tiles)):
                for output in range(b - a):
                    first = room.totals.ctypes.data + 8 * (t * LANES * width + output)
                    store(tiles, (t, program.registers[a + output]), gather(first, 8 * width, np.float64))


@stage
def _unanswered(tiles: Floats, t: int, blank_is_known: Floats) -> Vector:
    """NaN for a row with an infinity, or with a blank that the program does not know, and otherwise 0."""
    keep_loops()
    found = splat(0.0)
    for j in range(len(blank_is_known)):
        v = load(tiles, (t, j))
        found += (where(v == v, v, 0.0) if item(blank_is_known, j) else v) * 0.0
    return found


@kernel
def run(program: Program, source: _Source, rule: _Rule, results: tuple[Floats, Ints, Floats]) -> int:
    """Work through some rows, and say how that ended.

    Parameters
    ----------
    source
        The origin and layout of the columns; zeros; the first row, which is a multiple of `LANES`; and the
        row to stop before.
    rule
        For each column, 1 if the program knows its blanks; the log priors, with which the results become
        posteriors; the loss above a row of each class's greatest gain; the tolerance of ties; and each
        column's usual range. The second, third and last may be empty.
    results
        The program's results (results, rows), action indices and risks, with room for whole vectors.
    """
    (origin, layout, zeros, start, stop), (blank_is_known, log_priors, loss, tie, usual) = source, rule
    count, forests, ending = min(ROWS, stop - start + LANES - 1) // LANES, program.forests, 0
    tiles, scores = aligned((count, program.size, LANES)), aligned((count, len(program.results), LANES))
    risks, no_biases, length = (
        aligned((count, len(loss), LANES)),
        np.zeros(len(loss)),
        min(count * LANES + 127, ROWS) // 128 * 128,
    )
    room = Room(
        np.empty((2 * len(forests.pages), length), np.uint8),
        np.empty(length, np.uint8),
        np.empty((2, length), np.int32),
        aligned((count * LANES, forests.leaves.shape[1])),
    )
    for row in range(start, stop, ROWS):
        rows = min(ROWS, stop - row)
        used = (rows + LANES - 1) // LANES
        finite = read_tiles(origin, layout, zeros, row, rows, tiles)
        ending |= FAR_OUT * any_outside(tiles[:used], usual)
        _execute(program, tiles[:used], rows, room)
        for t in range(used):
            spoiled = splat(0.0) if finite else _unanswered(tiles, t, blank_is_known)
            ending |= UNANSWERED * any_lane(spoiled != spoiled)
            for at in range(len(program.results)):
                store(
                    scores,
                    (t, at),
                    load(tiles, (t, program.results[at])) + (log_priors[at] if len(log_priors) else 0.0),
                )
            if len(log_priors):
                normalise(scores, t)
            for at in range(len(program.results)):
                store(results[0], (at, row + t * LANES), load(scores, (t, at)) + spoiled)
        if len(loss):
            multiply(loss, no_biases, scores[:used], risks, (origin, 0))
            choose(risks[:used], tie, row, results[1], results[2])
    return ending
