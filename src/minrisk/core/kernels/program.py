"""A model as the flat arrays that the deciding kernel reads.

The numeric features have one Gaussian block, in which each class owns a run of components. Every other
feature has a table. "Groups" are components or classes taken `LANES` at a time, one in each lane.
"""

import math
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, frozen
from minrisk.core.kernels.simd import LANES

PANEL = 4
"""How many rows of a matrix are multiplied at once."""

_MOST_INFLATION = 1e6  # Of a variance by collinearity, past which correcting for blanks loses digits.
_MOST_SEPARATION = 1e5  # Squared Mahalanobis distance from one common centre, past which it costs digits.


def _absent(axes: int) -> Floats:
    return np.zeros((0,) * axes)


_NO_SLOPES = frozen(_absent(2))  # Read-only like a loss, so that one compiled product serves both.


class Gaussians(NamedTuple):
    """Gaussian components. Arrays that a structure does not need are empty."""

    centre: Floats  # (features,): taken off the rows as they are read
    means: Floats  # (components, features), less the centre
    constants: Floats  # (components,): ln weight − ½ ln |2πΣ|
    blank_terms: Floats  # (groups, features, LANES): what a lone blank adds to the constant
    # Diagonal covariances:
    scales: Floats = _absent(2)  # (components, features): 1 / sd
    # Full covariances:
    panels: Floats = _absent(2)  # (components, entries): L⁻¹, in the order in which it is read
    shifts: Floats = _absent(2)  # A row of 0; then, if all are near the centre, each component's −L⁻¹μ
    lane_means: Floats = _absent(3)  # (groups, features, LANES)
    precisions: Floats = _absent(4)  # (groups, features, features, LANES): Σ⁻¹
    # One shared covariance, of either kind:
    slopes: Floats = _NO_SLOPES  # (components, features): Σ⁻¹μ
    intercepts: Floats = _absent(1)  # (components,)
    shared: bool = False  # Whether they have one covariance, and only the differences of their scores matter.


class Classes(NamedTuple):
    """How components and tables add up to each class's score."""

    ends: Ints  # (classes,): where each class's run of components ends
    slope: float  # Multiplies the Gaussian block's log-likelihood.
    per_number: Floats  # (classes,): added for each number observed
    constants: Floats  # (classes,): the log priors
    entries: Floats  # (groups, entries, LANES): 0 for a blank, then all the tables' log probabilities
    starts: Floats  # (tables,): where each table starts
    lasts: Floats  # (tables,): each table's last code
    flag_slopes: Floats  # If all features are yes/no, (classes, features): the scores are linear in them
    flag_intercepts: Floats  # (classes,)
    folded: Floats  # If each class is one Gaussian, (classes,): the constant of a complete row's score


def own_actions(loss: Floats) -> Floats:
    """If each class has an action that gains in it alone, (classes, 2): ln gain, and that action. Else none.

    The best action is then that of the greatest gain × probability, which takes no exponential to find.
    """
    gains, owners = loss.max(axis=0) - loss, loss.argmin(axis=0)
    own = gains.max(axis=0)
    # Gains must be large enough that whatever counts as a tie is close in those terms.
    if np.count_nonzero(gains) == len(set(owners)) == len(own) and own.min() > 1e-4 * np.abs(loss).max():
        return frozen(np.column_stack([np.log(own), owners]))
    return _NO_SLOPES


def in_lanes(array: Floats) -> Floats:
    """(items, ...) as (groups, ..., LANES). The last item fills the spare lanes."""
    padded = np.concatenate([array, np.repeat(array[-1:], -len(array) % LANES, axis=0)])
    grouped = padded.reshape(len(padded) // LANES, LANES, *array.shape[1:])
    return np.array(np.moveaxis(grouped, 1, -1), order="C")


def diagonal_block(means: Floats, variances: Floats, constants: Floats) -> Gaussians:
    """Components with variances (components, features)."""
    blank_terms = in_lanes(0.5 * np.log(2 * math.pi * variances))
    return Gaussians(np.zeros(means.shape[1]), means, constants, blank_terms, scales=variances**-0.5)


def full_block(means: Floats, variances: Floats, whiteners: Floats, constants: Floats) -> Gaussians:
    """Components with lower triangular whiteners L⁻¹ (components, features, features)."""
    components, features = means.shape
    spare = -features % PANEL  # Padding goes first, where the triangle is narrow.
    padded = np.pad(whiteners, ((0, 0), (spare, 0), (spare, 0)))
    strips = [
        padded[:, i : i + PANEL, spare if i else 0 : i + PANEL] for i in range(0, spare + features, PANEL)
    ]
    panels = np.concatenate([strip.mT.reshape(components, -1) for strip in strips], axis=1)
    centre, whitened = _common_centre(means, whiteners) or (np.zeros(features), np.zeros((0, features)))
    precisions = whiteners.mT @ whiteners
    diagonals = precisions.diagonal(axis1=1, axis2=2)
    return Gaussians(
        centre,
        means - centre,
        constants,
        blank_terms=in_lanes(0.5 * np.log(2 * math.pi / diagonals)),
        panels=np.ascontiguousarray(panels),
        shifts=np.pad(-whitened, ((1, 0), (spare, 0))),
        lane_means=in_lanes(means - centre),
        precisions=in_lanes(precisions) if (diagonals * variances).max() < _MOST_INFLATION else _absent(4),
    )


def with_linear_form(block: Gaussians, means: Floats, whitener: Floats) -> Gaussians:
    """For components with one covariance: the scores less the quadratic term, which they all share."""
    block = block._replace(shared=True)
    if (found := _common_centre(means, whitener)) is None:
        return block
    centre, whitened = found
    intercepts = block.constants - (whitened**2).sum(axis=1) / 2
    return block._replace(
        centre=centre, means=means - centre, slopes=frozen(whitened @ whitener), intercepts=intercepts
    )


def _common_centre(means: Floats, whiteners: Floats) -> tuple[Floats, Floats] | None:
    """The mean of the means, and each one's whitened step from it; None if one is too far off."""
    centre = means.mean(axis=0)
    whitened = (whiteners @ (means - centre)[:, :, None])[:, :, 0]
    return (centre, whitened) if np.linalg.norm(whitened, axis=1).max() ** 2 < _MOST_SEPARATION else None


def folded(block: Gaussians, slope: float, constants: Floats) -> Floats:
    """The block's constants with the classes' own, where scores then need no combining; else none."""
    linear, (components, features) = len(block.slopes) > 0, block.means.shape
    centred = len(block.shifts) == 1 or block.shared
    if components != len(constants) or slope != 1 or not features or (centred and not linear):
        return _absent(1)
    return constants + (block.intercepts if linear else block.constants)


def flag_form(tables: list[Floats], constants: Floats) -> tuple[Floats, Floats]:
    """Slopes and intercepts for tables (classes, entries) that each have two finite entries; else none."""
    if not tables or any(table.shape[1] != 2 or np.isinf(table).any() for table in tables):
        return _NO_SLOPES, _absent(1)
    no, yes = np.moveaxis(np.array(tables), (2, 1), (0, 1))
    return frozen(np.array(yes - no, order="C")), constants + no.sum(axis=1)
