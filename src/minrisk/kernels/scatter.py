"""Sums and sums of products by group, in one pass over the rows.

Rows queue by group. When a queue fills, its rows are centred in a small buffer and their products are summed
in registers, so that the group's matrix is read and written once for many rows.
"""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from minrisk.arrays import Floats, Ints, frozen
from minrisk.kernels.jit import kernel, stage
from minrisk.kernels.simd import LANES, aligned, item, load, prefetch, store

_QUEUE = 48
_TILE = 4


def grouped_sums(x: Floats, codes: Ints, groups: int, weights: Floats | None) -> tuple[Floats, ...]:
    """For each group Σ w, an origin (its first row), Σ w z and Σ w z zᵀ, where z = x − origin."""
    n, d = x.shape
    if not x.flags.aligned or min(x.strides) < 0:
        x = x.copy()
    row_step, column_step = (stride // x.itemsize for stride in x.strides)
    # As one run of cells, every layout takes the same compiled code, and none is copied.
    cells = as_strided(x, ((n - 1) * row_step + (d - 1) * column_step + 1,), (x.itemsize,), writeable=False)
    codes = frozen(np.ascontiguousarray(codes, np.intp).view())
    weights = frozen(np.empty(0) if weights is None else np.ascontiguousarray(weights).view())
    # Vectors run over the ends of rows, so these are padded.
    count, origin, sums = np.zeros(groups), np.zeros((groups, d + LANES)), np.zeros((groups, d + LANES))
    products = np.empty((groups, d, d))
    _accumulate(cells, (row_step, column_step), codes, weights, (count, origin, sums, products))
    return count, origin[:, :d], sums[:, :d], products


@kernel
def _accumulate(
    cells: Floats,
    steps: tuple[int, int],
    codes: Ints,
    weights: Floats,
    results: tuple[Floats, Floats, Floats, Floats],
) -> None:
    count, origin, sums, products = results
    groups, d, _ = products.shape
    queues, lengths = np.zeros((groups, _QUEUE), np.intp), np.zeros(groups, np.intp)
    width = -(-d // LANES) * LANES
    z, triangles = aligned((_QUEUE, width)), aligned((groups, -(-d // _TILE) * _TILE, width))
    z.fill(0.0)
    triangles.fill(0.0)
    tiles = 0
    for i in range(0, d, _TILE):
        tiles += i // LANES + 1
    # The rows that are fetched stay a little ahead of all that can be queued.
    row, ahead = 0, cells.ctypes.data + 8 * steps[0] * (groups + 1) * _QUEUE
    while row < len(codes) + groups:
        row, group = _next_queue(codes, row, queues, lengths)
        queue = queues[group, : lengths[group]]
        lengths[group] = 0
        if count[group] == 0 and len(queue):
            for j in range(d):
                origin[group, j] = cells[queue[0] * steps[0] + j * steps[1]]
        _centre(cells, steps, queue, d, origin[group], z, ahead)
        count[group] += _add_sums(z, queue, weights, d, sums[group])
        _add_products(z, len(queue), d, triangles[group], ahead, 8 * steps[0] // tiles + 1)
        ahead += 8 * steps[0] * len(queue)
    for group in range(groups):
        for i in range(d):
            for j in range(i + 1):
                products[group, i, j] = products[group, j, i] = triangles[group, i, j]


@stage
def _next_queue(codes: Ints, row: int, queues: Ints, lengths: Ints) -> tuple[int, int]:
    """Queue rows until a group has enough: the next row, and that group. Past the end, each group in turn."""
    while row < len(codes):
        group = np.uintp(item(codes, row))
        length = lengths[group]
        queues[group, np.uintp(length)] = row
        lengths[group] = length + 1
        row += 1
        if length + 1 == _QUEUE:
            return row, int(np.intp(group))
    return row + 1, row - len(codes)


@stage
def _centre(
    cells: Floats, steps: tuple[int, int], rows: Ints, d: int, origin: Floats, z: Floats, ahead: int
) -> None:
    """Put these rows, less the origin, at the top of z."""
    width = z.shape[1]
    # What a vector takes in past the end of a row bears only on the padding.
    if steps[1] == 1 and len(rows) and item(rows, len(rows) - 1) * steps[0] + width <= len(cells):
        for j in range(0, width, LANES):
            centre = load(origin, j)
            for slot in range(len(rows)):
                store(z, (slot, j), load(cells, item(rows, slot) * steps[0] + j) - centre)
        return
    for j in range(d):
        start, middle = j * steps[1], origin[j]
        if steps[0] == 1:  # Stored column by column, so each is fetched ahead by itself.
            for line in range(0, 8 * _QUEUE, 64):
                prefetch(ahead + 8 * start + line)
        for slot in range(len(rows)):
            z[np.uintp(slot), np.uintp(j)] = item(cells, start + item(rows, slot) * steps[0]) - middle


@stage
def _add_sums(z: Floats, rows: Ints, weights: Floats, d: int, sums: Floats) -> float:
    """Add Σ w z to the sums, scale z by √w for the products, and return Σ w."""
    for j in range(0, d, LANES):
        total = load(sums, j)
        if len(weights):
            for slot in range(len(rows)):
                total += load(z, (slot, j)) * item(weights, item(rows, slot))
        else:
            for slot in range(len(rows)):
                total += load(z, (slot, j))
        store(sums, j, total)
    if not len(weights):
        return len(rows)
    count = 0.0
    for slot in range(len(rows)):
        weight = item(weights, item(rows, slot))
        count += weight
        for j in range(0, d, LANES):
            store(z, (slot, j), load(z, (slot, j)) * np.sqrt(weight))
    return count


@stage
def _add_products(z: Floats, rows: int, d: int, products: Floats, ahead: int, stride: int) -> None:
    """Add the lower triangle of Σ z zᵀ, a tile at a time, while fetching the memory from `ahead` on."""
    for i in range(0, d, _TILE):
        for j in range(0, i + 1, LANES):
            first, second = load(products, (i, j)), load(products, (i + 1, j))
            third, fourth = load(products, (i + 2, j)), load(products, (i + 3, j))
            for row in range(rows):
                prefetch(ahead)
                ahead += stride
                values = load(z, (row, j))
                first += values * item(z, (row, i))
                second += values * item(z, (row, i + 1))
                third += values * item(z, (row, i + 2))
                fourth += values * item(z, (row, i + 3))
            store(products, (i, j), first)
            store(products, (i + 1, j), second)
            store(products, (i + 2, j), third)
            store(products, (i + 3, j), fourth)
