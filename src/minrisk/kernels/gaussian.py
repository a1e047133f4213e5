"""Gaussian log densities for a tile of rows: one stage for each structure of covariance."""

import numpy as np

from minrisk.arrays import Floats
from minrisk.kernels.holes import Gaps
from minrisk.kernels.jit import inlined, stage
from minrisk.kernels.program import PANEL, Block
from minrisk.kernels.simd import LANES, Vector, item, load, splat, store, where


@stage
def multiply(matrix: Floats, vectors: Floats, products: Floats) -> None:
    """products = matrix @ vectors, for arrays of vectors."""
    height, width = matrix.shape
    whole = height - height % PANEL
    for i in range(0, whole, PANEL):
        z0 = z1 = z2 = z3 = splat(0.0)
        for j in range(width):
            v = load(vectors, j)
            z0 += item(matrix, (i, j)) * v
            z1 += item(matrix, (i + 1, j)) * v
            z2 += item(matrix, (i + 2, j)) * v
            z3 += item(matrix, (i + 3, j)) * v
        store(products, i, z0)
        store(products, i + 1, z1)
        store(products, i + 2, z2)
        store(products, i + 3, z3)
    for i in range(whole, height):
        z0 = splat(0.0)
        for j in range(width):
            z0 += item(matrix, (i, j)) * load(vectors, j)
        store(products, i, z0)


@stage
def score_shared(block: Block, tile: Floats, centred: Floats, scores: Floats) -> None:
    """The linear discriminants of complete rows."""
    for j in range(len(block.centre)):
        store(centred, j, load(tile, j) - item(block.centre, j))
    multiply(block.slopes, centred, scores)
    for k in range(len(block.intercepts)):
        store(scores, k, load(scores, k) + item(block.intercepts, k))


@inlined
def _standardised(block: Block, tile: Floats, k: int, j: int) -> Vector:
    return (load(tile, j) - item(block.means, (k, j))) * item(block.scales, (k, j))


@stage
def score_diagonal(block: Block, tile: Floats, gappy: bool, scores: Floats) -> None:
    components, features = block.means.shape
    paired = 0 if gappy else features - features % 2
    for k in range(components):
        even = odd = splat(0.0)  # Two sums, so that neither waits for the other.
        for j in range(0, paired, 2):
            y, z = _standardised(block, tile, k, j), _standardised(block, tile, k, j + 1)
            even += y * y
            odd += z * z
        for j in range(paired, features):
            z = _standardised(block, tile, k, j)
            even += where(z == z, z * z, -2 * item(block.hole_terms, (k // LANES, j, k % LANES)))
        store(scores, k, item(block.constants, k) - 0.5 * (even + odd))


@inlined
def squared_length(panels: Floats, k: int, centred: Floats, spare: int) -> Vector:
    """|L⁻¹v|² for component k, where v stands in `centred` after `spare` vectors of padding."""
    total, at = splat(0.0), k * panels.shape[1]
    for i in range(0, len(centred), PANEL):
        z0 = z1 = z2 = z3 = splat(0.0)
        for j in range(spare, i):
            v = load(centred, j)
            z0 += item(panels, (0, at)) * v
            z1 += item(panels, (0, at + 1)) * v
            z2 += item(panels, (0, at + 2)) * v
            z3 += item(panels, (0, at + 3)) * v
            at += PANEL
        # The panel ends in a triangle, whose zeros are skipped.
        v = load(centred, i)
        z0 += item(panels, (0, at)) * v
        z1 += item(panels, (0, at + 1)) * v
        z2 += item(panels, (0, at + 2)) * v
        z3 += item(panels, (0, at + 3)) * v
        v = load(centred, i + 1)
        z1 += item(panels, (0, at + 5)) * v
        z2 += item(panels, (0, at + 6)) * v
        z3 += item(panels, (0, at + 7)) * v
        v = load(centred, i + 2)
        z2 += item(panels, (0, at + 10)) * v
        z3 += item(panels, (0, at + 11)) * v
        z3 += item(panels, (0, at + 15)) * load(centred, i + 3)
        at += PANEL * PANEL
        total = total + z0 * z0 + z1 * z1 + z2 * z2 + z3 * z3
    return total


@stage
def score_full(block: Block, tiles: Floats, gaps: Gaps, centred: Floats, scores: Floats) -> None:
    """Several tiles at once, so that each component's matrix is fetched once for all of them."""
    components, features = block.means.shape
    spare = len(centred) - features
    for j in range(spare):
        store(centred, j, splat(0.0))
    for k in range(components):
        for t in range(len(tiles)):
            for j in range(features):
                store(centred, spare + j, load(tiles, (t, j)) - item(block.means, (k, j)))
            constant = splat(item(block.constants, k))
            if item(gaps.counts, t):
                for cell in range(item(gaps.counts, t)):
                    j, lane = item(gaps.cells, (t, cell, 0)), item(gaps.cells, (t, cell, 1))
                    centred[np.uintp(spare + j), np.uintp(lane)] = item(gaps.fills, (t, cell, k))
                constant += load(gaps.terms, (t, k))
            store(scores, (t, k), constant - 0.5 * squared_length(block.panels, k, centred, spare))
