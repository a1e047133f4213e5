"""Counting the cases in each combination of some variables' states, to score a graph.

One pass over the rows counts a family together with several extra parents, and each one's table is a margin
of that. A family's score is that of the set of all its members, less that of its parents.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.kernels.jit import inlined, stage
from minrisk.networks.kernels import graph_search
from minrisk.networks.kernels.graph_search import MOST_CELLS, SHARED_CELLS
from minrisk.networks.kernels.moments import Moments, add_sums, score_numbers

BLOCK = 4096  # Rows whose cells are worked out together.

_COPIES = 4  # Of a small table, which the rows take in turn so that none waits for the last.


class Counts(NamedTuple):
    """Cases, how to score them, and room to work in."""

    codes: Any  # (variables, rows) of uint8
    repeats: Any  # (rows,) of uint32: how many cases each row stands for.
    sizes: Ints  # 0 for a number.
    moments: Moments
    imagined: float  # BDeu's equivalent sample size, or 0 for the log-likelihood.
    penalty: float  # For each cell.
    tags: Ints  # (variables + 1,): random bits, whose exclusive or names a set.
    keys: Ints  # A cache of sets, by the low bits of their names,
    known: Floats  # and their scores. It also has where the sums of products of two numbers start.
    cells: Any  # (BLOCK,) of uint16
    table: Any  # (MOST_CELLS,) of uint32
    margin: Any  # Likewise.
    passing: Ints  # (variables,): those of one pass.
    places: Ints  # (variables,): the position of each among the extra parents.


@stage
def _of_set(counts: Counts, name: int, cells: int) -> float:
    """The score of the set whose table is in `margin`."""
    slot = name & len(counts.keys) - 1
    if counts.keys[slot] != name:
        prior, score = counts.imagined / cells, -counts.penalty * cells
        offset = math.lgamma(prior) if prior else 0.0
        for count in counts.margin[:cells]:
            if count:
                score += math.lgamma(prior + count) - offset if prior else count * math.log(count)
        counts.keys[slot], counts.known[slot] = name, score
    return counts.known[slot]  # type: ignore[no-any-return]


@inlined
def _find_cells(counts: Counts, width: int, start: int, cells: Any, mask: Any) -> None:
    """Those of the rows from `start` on, by the first variables of `passing`. A `mask` adds an outer axis."""
    for row in range(len(cells)):
        cells[row] = np.uint16(row) & mask
    for variable in counts.passing[:width]:
        column, states = counts.codes[variable, start:], np.uint16(counts.sizes[variable])
        for row in range(len(cells)):
            cells[row] = cells[row] * states + column[row]


@stage
def _tally(counts: Counts, width: int, size: int) -> None:
    """Fill `table`, which has `size` cells, for the first `width` variables of `passing`."""
    table, rows, copies = counts.table, counts.codes.shape[1], _COPIES if size <= SHARED_CELLS else 1
    for cell in range(size * copies):
        table[cell] = 0
    for start in range(0, rows, BLOCK):
        cells, mask = counts.cells[: min(BLOCK, rows - start)], np.uint16(copies - 1)
        _find_cells(counts, width, start, cells, mask)
        repeats = counts.repeats[start:]
        for row in range(len(cells)):
            table[cells[row]] += repeats[row]
    for copy in range(1, copies):
        other = table[copy * size :]
        for cell in range(size):
            table[cell] += other[cell]


@inlined
def _sum_middle(source: Any, target: Any, outer: int, middle: int, inner: int) -> None:
    """Sum (outer, middle, inner) over its middle. The target may be the source."""
    for a in range(outer):
        for c in range(inner):
            total, at = np.uint32(0), np.uint64(a * middle * inner + c)
            for _ in range(middle):
                total += source[at]
                at += np.uint64(inner)
            target[np.uint64(a * inner + c)] = total


@stage
def _rate(counts: Counts, members: Ints, size: int, count: int, rated: Floats) -> None:
    """The score of the family `members[:size]` with each of the next `count` as one more parent."""
    sizes, tags, keys, last = counts.sizes, counts.tags, counts.keys, len(counts.keys) - 1
    child, family, above = members[0], 1, 0
    for at in range(size):
        counts.passing[at] = members[(at + 1) % size]  # The child goes after its parents.
        family, above = family * sizes[members[at]], above ^ tags[members[at]]
    above ^= tags[child]
    at = 0
    while at < count:
        width, cells = size, family
        while at < count:
            extra = members[size + at]
            without, whole = above ^ tags[extra], above ^ tags[extra] ^ tags[child]
            if family * sizes[extra] > MOST_CELLS:
                rated[at] = -math.inf
            elif keys[without & last] == without and keys[whole & last] == whole:
                rated[at] = counts.known[whole & last] - counts.known[without & last]
            elif width > size and cells * sizes[extra] > SHARED_CELLS:
                break
            else:
                counts.passing[width], counts.places[width] = extra, at
                width, cells = width + 1, cells * sizes[extra]
            at += 1
        if width > size:
            _tally(counts, width, cells)
        for axis in range(width - 1, size - 1, -1):
            states, without = sizes[counts.passing[axis]], above ^ tags[counts.passing[axis]]
            cells //= states
            _sum_middle(counts.table, counts.margin, family, cells // family, states)
            score = _of_set(counts, without ^ tags[child], family * states)
            _sum_middle(counts.margin, counts.margin, family // sizes[child], sizes[child], states)
            rated[counts.places[axis]] = score - _of_set(counts, without, family // sizes[child] * states)
            if axis > size:
                _sum_middle(counts.table, counts.table, cells, states, 1)


@stage
def _of_mixed_set(counts: Counts, members: Ints, extra: int) -> float:
    """The score of some variables and one more, any of which may be numbers; −∞ for too many cells."""
    moments, tags, keys, last = counts.moments, counts.tags, counts.keys, len(counts.keys) - 1
    whole, discrete, width, k, cells = 0, 0, 0, 0, 1
    for at in range(len(members) + 1):
        variable = members[at] if at < len(members) else extra
        whole ^= tags[variable]
        states = counts.sizes[variable]
        if states:
            place = width  # In ascending order, so that the cells of kept sums are numbered alike.
            while place and counts.passing[place - 1] > variable:
                counts.passing[place], place = counts.passing[place - 1], place - 1
            counts.passing[place] = variable
            discrete, width, cells = discrete ^ tags[variable], width + 1, cells * states
        else:
            k += 1
            moments.chosen[k] = moments.column_of[variable]
    needed = cells * (k + 1) * (k + 2) // 2
    if needed > len(moments.sums) or (counts.sizes[extra] and cells > min(MOST_CELLS, len(moments.cells))):
        return -math.inf
    if keys[whole & last] == whole:
        return counts.known[whole & last]  # type: ignore[no-any-return]
    if moments.used[0] + needed > len(moments.sums):
        keys.fill(-1)
        moments.used[0] = 0
    for a in range(k + 1):
        for b in range(a + 1):
            first, second = moments.chosen[a], moments.chosen[b]
            name = discrete ^ tags[first] * tags[second]
            if keys[name & last] != name:
                if width:
                    _find_cells(counts, width, 0, moments.cells, np.uint16(0))
                keys[name & last], counts.known[name & last] = name, add_sums(moments, first, second, cells)
                width = 0
            moments.starts[a, b] = counts.known[name & last]
    for cell in range(cells):
        counts.margin[cell] = moments.sums[moments.starts[0, 0] + cell]
    score = _of_set(counts, discrete, cells)
    score += score_numbers(moments, k, cells, counts.penalty, counts.imagined > 0) if k else 0.0
    keys[whole & last], counts.known[whole & last] = whole, score
    return score


@stage
def _rate_number(counts: Counts, members: Ints, size: int, count: int, rated: Floats) -> None:
    for at in range(count):
        rated[at] = _of_mixed_set(counts, members[:size], members[size + at])
        if rated[at] > -math.inf:
            rated[at] -= _of_mixed_set(counts, members[1:size], members[size + at])


@overload(graph_search.rate, jit_options={"_nrt": False})  # type: ignore[untyped-decorator]
def _in_a_compiled_search(scores: Any, members: Any, size: Any, count: Any, rated: Any) -> Any:
    def compiled(scores: Any, members: Any, size: Any, count: Any, rated: Any) -> None:
        if scores.sizes[members[0]]:
            _rate(scores, members, size, np.int64(count), rated)  # type: ignore[arg-type]
        else:
            _rate_number(scores, members, size, np.int64(count), rated)  # type: ignore[arg-type]

    return compiled
