"""The E step for holes under one Gaussian a group."""

import numpy as np

from minrisk.arrays import Floats, Ints
from minrisk.kernels.jit import inlined, kernel


@kernel
def fill_holes(
    x: Floats, codes: Ints, weights: Floats, mean: Floats, precision: Floats, doubt: Floats
) -> None:
    """Put in each hole of x its mean given the rest of its row, and add w × the holes' covariance to `doubt`.

    Given the rest, the holes have the inverse of their block of the precision as covariance.
    """
    d = x.shape[1]
    holes, centred, block = np.empty(d + 1, np.intp), np.empty(d), np.empty((d, d + 1))
    for row in range(len(x)):
        group, m = codes[row], 0
        for j in range(d):
            missing = x[row, j] != x[row, j]
            centred[j] = 0.0 if missing else x[row, j] - mean[group, j]
            holes[m] = j
            m += missing
        for a in range(m):
            pull = 0.0
            for j in range(d):
                pull += precision[group, holes[a], j] * centred[j]
            block[a, m] = pull
            for b in range(m):
                block[a, b] = precision[group, holes[a], holes[b]]
        _invert(block, m)
        for a in range(m):
            x[row, holes[a]] = mean[group, holes[a]] - block[a, m]
            for b in range(m):
                doubt[group, holes[a], holes[b]] += weights[row] * block[a, b]


@inlined
def _invert(block: Floats, m: int) -> None:
    """Turn [A | b] into [A⁻¹ | A⁻¹b] by Gauss-Jordan steps. A is positive definite, so needs no pivoting."""
    for i in range(m):
        scale = 1 / block[i, i]
        block[i, i] = 1.0
        for b in range(m + 1):
            block[i, b] *= scale
        for a in range(m):
            if a != i:
                factor = block[a, i]
                block[a, i] = 0.0
                for b in range(m + 1):
                    block[a, b] -= factor * block[i, b]
