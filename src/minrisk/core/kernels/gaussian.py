"""Gaussian log densities for a tile of rows: one stage for each structure of covariance."""

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.kernels.jit import inlined, stage
from minrisk.core.kernels.missing import Blanks
from minrisk.core.kernels.program import PANEL, Gaussians
from minrisk.core.kernels.simd import LANES, Vector, item, keep_loops, load, prefetch, splat, store, where
from minrisk.core.kernels.tiles import Ahead


@stage
def multiply(matrix: Floats, biases: Floats, tiles: Floats, products: Floats, ahead: Ahead) -> None:
    """products = matrix @ tile + biases for each tile, of which only the first columns are read."""
    keep_loops()
    height, width = matrix.shape
    address, step = ahead[0], ahead[1] // max(width * ((height + PANEL - 1) // PANEL), 1)
    for i in range(0, height, PANEL):  # A last panel that is short repeats its last row.
        i1, i2, i3 = min(i + 1, height - 1), min(i + 2, height - 1), min(i + 3, height - 1)
        for t in range(len(tiles)):
            z0, z1 = splat(item(biases, i)), splat(item(biases, i1))
            z2, z3 = splat(item(biases, i2)), splat(item(biases, i3))
            for j in range(width):
                prefetch(address)
                address += step
                v = load(tiles, (t, j))
                z0 += item(matrix, (i, j)) * v
                z1 += item(matrix, (i1, j)) * v
                z2 += item(matrix, (i2, j)) * v
                z3 += item(matrix, (i3, j)) * v
            store(products, (t, i), z0)
            store(products, (t, i1), z1)
            store(products, (t, i2), z2)
            store(products, (t, i3), z3)


@inlined
def _standardised(means: Floats, scales: Floats, v: Vector, k: int, j: int) -> Vector:
    return (v - item(means, (k, j))) * item(scales, (k, j))


@stage
def score_diagonal(
    means: Floats, scales: Floats, constants: Floats, tiles: Floats, scores: Floats, ahead: Ahead
) -> None:
    """Complete rows, two components at a time."""
    keep_loops()
    components, features = means.shape
    address, step = ahead[0], ahead[1] // max((components + 1) // 2 * features, 1)
    for k in range(0, components, 2):
        other = min(k + 1, components - 1)
        for t in range(len(tiles)):
            first = second = splat(0.0)
            for j in range(features):
                prefetch(address)
                address += step
                v = load(tiles, (t, j))
                y, z = _standardised(means, scales, v, k, j), _standardised(means, scales, v, other, j)
                first += y * y
                second += z * z
            store(scores, (t, k), item(constants, k) - 0.5 * first)
            store(scores, (t, other), item(constants, other) - 0.5 * second)


@stage
def score_diagonal_with_blanks(block: Gaussians, tiles: Floats, scores: Floats) -> None:
    keep_loops()
    components, features = block.means.shape
    for k in range(components):
        for t in range(len(tiles)):
            total = splat(0.0)
            for j in range(features):
                z = _standardised(block.means, block.scales, load(tiles, (t, j)), k, j)
                total += where(z == z, z * z, -2 * item(block.blank_terms, (k // LANES, j, k % LANES)))
            store(scores, (t, k), item(block.constants, k) - 0.5 * total)


@inlined
def _squared_length(block: Gaussians, k: int, shift: int, vectors: Floats, t: int) -> Vector:
    """|L⁻¹v + s|² for component k's L, the v at `vectors[t]`, and row `shift` of the block's shifts."""
    panels, shifts, features = block.panels, block.shifts, block.means.shape[1]
    spare = shifts.shape[1] - features
    total, at = splat(0.0), k * panels.shape[1]
    for i in range(-spare, features, PANEL):
        z0, z1 = splat(item(shifts, (shift, spare + i))), splat(item(shifts, (shift, spare + i + 1)))
        z2, z3 = splat(item(shifts, (shift, spare + i + 2))), splat(item(shifts, (shift, spare + i + 3)))
        for j in range(i):
            v = load(vectors, (t, j))
            z0 += item(panels, (0, at)) * v
            z1 += item(panels, (0, at + 1)) * v
            z2 += item(panels, (0, at + 2)) * v
            z3 += item(panels, (0, at + 3)) * v
            at += PANEL
        # The panel ends in a triangle, whose zeros are skipped. Padding has no weight: any v will do.
        v = load(vectors, (t, max(i, 0)))
        z0 += item(panels, (0, at)) * v
        z1 += item(panels, (0, at + 1)) * v
        z2 += item(panels, (0, at + 2)) * v
        z3 += item(panels, (0, at + 3)) * v
        v = load(vectors, (t, max(i + 1, 0)))
        z1 += item(panels, (0, at + 5)) * v
        z2 += item(panels, (0, at + 6)) * v
        z3 += item(panels, (0, at + 7)) * v
        v = load(vectors, (t, max(i + 2, 0)))
        z2 += item(panels, (0, at + 10)) * v
        z3 += item(panels, (0, at + 11)) * v
        z3 += item(panels, (0, at + 15)) * load(vectors, (t, i + 3))
        at += PANEL * PANEL
        total = total + z0 * z0 + z1 * z1 + z2 * z2 + z3 * z3
    return total


@stage
def score_full(block: Gaussians, constants: Floats, tiles: Floats, scores: Floats, ahead: Ahead) -> None:
    """Complete rows, as they stand. Each component's matrix is fetched once for all the tiles."""
    keep_loops()
    address, step = ahead[0], ahead[1] // len(block.means)
    for k in range(len(block.means)):
        for t in range(len(tiles)):
            for line in range(address, address + step, 64):
                prefetch(line)
            address += step
            store(scores, (t, k), item(constants, k) - 0.5 * _squared_length(block, k, k + 1, tiles, t))


@stage
def score_full_centred(
    block: Gaussians, tiles: Floats, blanks: Blanks, centred: Floats, scores: Floats
) -> None:
    """Rows less each component's own mean, which serves for blanks and for components far apart."""
    keep_loops()
    components, features = block.means.shape
    for k in range(components):
        for t in range(len(tiles)):
            for j in range(features):
                store(centred, (0, j), load(tiles, (t, j)) - item(block.means, (k, j)))
            constant = splat(item(block.constants, k))
            if item(blanks.counts, t):
                for cell in range(item(blanks.counts, t)):
                    j, lane = item(blanks.cells, (t, cell, 0)), item(blanks.cells, (t, cell, 1))
                    centred[0, np.uintp(j), np.uintp(lane)] = item(blanks.means, (t, cell, k))
                constant += load(blanks.terms, (t, k))
            store(scores, (t, k), constant - 0.5 * _squared_length(block, k, 0, centred, 0))
