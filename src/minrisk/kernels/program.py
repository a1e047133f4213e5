"""A model as the flat arrays that the deciding kernel reads.

The numeric features have one Gaussian block, in which each class owns a run of components. Every other
feature has a table. "Groups" are components or classes taken `LANES` at a time, one in each lane.
"""

import math
from typing import NamedTuple

import numpy as np

from minrisk.arrays import Floats, Ints, frozen
from minrisk.kernels.simd import LANES

PANEL = 4
"""How many rows of a matrix are multiplied at once."""

_MOST_INFLATION = 1e6  # Of a variance by collinearity, past which correcting for holes loses digits.
_MOST_SEPARATION = 1e5  # Squared Mahalanobis distance, past which the linear form loses digits.


class Block(NamedTuple):
    """Gaussian components. Arrays that a structure does not need are empty."""

    centre: Floats  # (features,): taken off the rows as they are read
    means: Floats  # (components, features), less the centre
    constants: Floats  # (components,): ln weight − ½ ln |2πΣ|
    scales: Floats  # Diagonal, (components, features): 1 / sd
    panels: Floats  # Full, (components, entries): L⁻¹, in the order in which it is read
    hole_terms: Floats  # (groups, features, LANES): what a lone hole adds to the constant
    lane_means: Floats  # Full, (groups, features, LANES)
    precisions: Floats  # Full, (groups, features, features, LANES): Σ⁻¹
    slopes: Floats  # Shared, (components, features): Σ⁻¹μ
    intercepts: Floats  # Shared, (components,)


class Classes(NamedTuple):
    """How components and tables add up to each class's score."""

    ends: Ints  # (classes,): where each class's run of components ends
    slope: float  # Multiplies the Gaussian block's log-likelihood.
    per_number: Floats  # (classes,): added for each number observed
    constants: Floats  # (classes,): the log priors
    entries: Floats  # (groups, entries, LANES): 0 for a hole, then all the tables' log probabilities
    starts: Floats  # (tables,): where each table starts
    lasts: Floats  # (tables,): each table's last code
    flag_slopes: Floats  # If all features are yes/no, (classes, features): the scores are linear in them
    flag_intercepts: Floats  # (classes,)


def empty(axes: int) -> Floats:
    return np.zeros((0,) * axes)


_NOT_LINEAR = (frozen(empty(2)), empty(1))


def in_lanes(array: Floats) -> Floats:
    """(items, ...) as (groups, ..., LANES). The last item fills the spare lanes."""
    padded = np.concatenate([array, np.repeat(array[-1:], -len(array) % LANES, axis=0)])
    grouped = padded.reshape(len(padded) // LANES, LANES, *array.shape[1:])
    return np.array(np.moveaxis(grouped, 1, -1), order="C")


def diagonal_block(means: Floats, variances: Floats, constants: Floats) -> Block:
    """Components with variances (components, features)."""
    hole_terms = in_lanes(0.5 * np.log(2 * math.pi * variances))
    return Block(
        np.zeros(means.shape[1]),
        means,
        constants,
        variances**-0.5,
        empty(2),
        hole_terms,
        empty(3),
        empty(4),
        *_NOT_LINEAR,
    )


def full_block(means: Floats, variances: Floats, whiteners: Floats, constants: Floats) -> Block:
    """Components with lower triangular whiteners L⁻¹ (components, features, features)."""
    spare = -means.shape[1] % PANEL  # Padding goes first, where the triangle is narrow.
    padded = np.pad(whiteners, ((0, 0), (spare, 0), (spare, 0)))
    strips = [
        padded[:, i : i + PANEL, spare if i else 0 : i + PANEL] for i in range(0, padded.shape[1], PANEL)
    ]
    panels = np.concatenate([strip.mT.reshape(len(means), -1) for strip in strips], axis=1)
    precisions = whiteners.mT @ whiteners
    diagonals = precisions.diagonal(axis1=1, axis2=2)
    hole_terms = in_lanes(0.5 * np.log(2 * math.pi / diagonals))
    lane_precisions = in_lanes(precisions) if (diagonals * variances).max() < _MOST_INFLATION else empty(4)
    return Block(
        np.zeros(means.shape[1]),
        means,
        constants,
        empty(2),
        np.ascontiguousarray(panels),
        hole_terms,
        in_lanes(means),
        lane_precisions,
        *_NOT_LINEAR,
    )


def with_linear_form(block: Block, whitener: Floats) -> Block:
    """For components with one covariance: the scores less the quadratic term, which they all share."""
    centre = block.means.mean(axis=0)
    whitened = (block.means - centre) @ whitener.T
    separations = (whitened**2).sum(axis=1)
    if separations.max() > _MOST_SEPARATION:
        return block
    means = block.means - centre
    return block._replace(
        centre=centre,
        means=means,
        lane_means=in_lanes(means),
        slopes=frozen(whitened @ whitener),
        intercepts=block.constants - separations / 2,
    )


def flag_form(tables: list[Floats], constants: Floats) -> tuple[Floats, Floats]:
    """Slopes and intercepts for tables (classes, entries) that each have two finite entries; else none."""
    if not tables or any(table.shape[1] != 2 or np.isinf(table).any() for table in tables):
        return _NOT_LINEAR
    no, yes = np.moveaxis(np.array(tables), (2, 1), (0, 1))
    return frozen(np.array(yes - no, order="C")), constants + no.sum(axis=1)
