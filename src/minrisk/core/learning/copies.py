"""Rows that are copies of each other, as oversampling and joins make them.

In two folds each would vouch for the other. But equal rows are natural where features have few values.
Copies differ from those in being more than the columns' own frequencies explain.
"""

import math
from collections.abc import Iterable

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.errors import listing, warn
from minrisk.core.learning.labelled_rows import keys_of_groups
from minrisk.core.learning.moments import members
from minrisk.core.learning.packed import PackedRows
from minrisk.core.rows.columns import Column, coded

_SURPLUS = 1.3  # Times as many pairs of equal rows as independent columns would give.
_FEW_CELLS, _FEW_VALUES = 40, 10
_WELL_FILLED = 10  # Rows, of which two or more are of another class than the rest.
_PURE = 0.97
_AGREEING = 0.75  # Of the sets of equal rows. Copies have one class, where look-alikes often differ.
_LEAST_SHARE = 0.02  # Of a class's rows. Fewer copies flatter a fit by less than chance does.
_PROBES, _AMONG, _NEIGHBOURS = 100, 3000, 25


def originals(columns: Iterable[Column], truth: Ints, counts: Floats | None = None) -> Ints | None:
    """For each row a number that it shares with its copies, or −1 where equal rows are natural.

    It is None if there are no copies. `counts` are whole numbers: how often each row occurs.
    """
    weights = np.ones(len(truth)) if counts is None else counts
    cell, pairs = np.zeros(len(truth), np.intp), _pairs(weights.sum(keepdims=True))
    expected, widest = pairs, 0  # The most values that a column of numbers has.
    for column in map(coded, columns):
        cell = np.unique(cell * (len(column.values) + 1) + column.codes + 1, return_inverse=True)[1]
        if counts is None and cell.max(initial=0) == len(cell) - 1:
            return None
        expected *= _pairs(np.bincount(column.codes + 1, weights)) / max(pairs, 1)
        widest = max(widest, len(column.values) * (column.kind == "number"))
    if cell.max(initial=0) < _FEW_CELLS and widest <= _FEW_VALUES:
        return None
    kinds, kind = np.unique(cell * (truth.max() + 1) + truth, return_inverse=True)
    sizes, alike = np.bincount(cell, weights), np.bincount(kind, weights)
    pure = widest > _FEW_CELLS and _pairs(alike) >= _PURE * _pairs(sizes)
    if _pairs(sizes) <= _SURPLUS * expected and not pure:
        return None
    most = np.zeros(len(sizes))
    np.maximum.at(most, kinds // (truth.max() + 1), alike)
    natural = ((sizes >= _WELL_FILLED) & (sizes - most >= 2))[cell]
    repeated = (sizes > 1) & (np.bincount(cell, natural) == 0)
    if np.count_nonzero(repeated & (most == sizes)) < _AGREEING * np.count_nonzero(repeated):
        return None
    spare = np.bincount(truth, ~natural * weights * (1 - 1 / alike[kind]))
    return np.where(natural, -1, cell) if (spare > _LEAST_SHARE * np.bincount(truth, weights)).any() else None


def originals_by_action(columns: Iterable[Column], taken: Ints, labels: Column) -> Ints | None:
    """`originals`, where a copy has the same action too, and the same class or blank."""
    return originals(columns, taken + (taken.max() + 1) * (coded(labels).codes + 1))


def fold_keys(numbers: Ints) -> Floats:
    """`originals` as the groups that folds obey."""
    return keys_of_groups(np.where(numbers < 0, -1 - np.arange(len(numbers)), numbers))


def _pairs(sizes: Floats | Ints) -> float:
    return float(sizes @ (sizes - 1) / 2)


def check_near_copies(cases: PackedRows) -> None:
    """Warn of rows that were made from others, by adding noise or by SMOTE. No fold can undo that."""
    if cases.keys is not None:
        return
    step = math.ceil(len(cases) / (4 * _AMONG))
    x, truth = cases.rows.numbers[::step], cases.labels.codes[::step]
    x = x[:, [len(np.unique(column[column == column])) > len(x) / 3 for column in x.T]][:, :30]
    if x.shape[1] < 3:
        return
    made = []
    for label, rows in zip(cases.labels.values[:50], members(truth, len(cases.labels.values)), strict=False):
        own = np.unique(x[rows[:_AMONG]], axis=0)
        if len(own := own[~np.isnan(own).any(axis=1)]) > 2 * _NEIGHBOURS and _share_made(own) > 0.3:
            made.append(label)
    if made:
        warn(
            f"Many rows of class {listing(made)} lie very near others, or on the lines between them, as "
            "after SMOTE or added noise. Held-out rows then flatter the model, and its risks are too low. "
            "Fit to the real rows, and let the loss and `priors` weigh the classes; or name each row's "
            "source in `groups`."
        )


def _share_made(x: Floats) -> float:
    """The share of some rows that lie in line with two neighbours, or far nearer to one than to others."""
    low, high = np.quantile(x, [0.1, 0.9], axis=0)
    z = ((x - low) / np.where(high > low, high - low, np.inf)).clip(-5, 5)
    if np.linalg.eigvalsh(np.cov(z.T))[-3] < 1e-3:  # The columns themselves lie in a plane.
        return 0.0
    probes = z[:: math.ceil(len(z) / _PROBES)]
    squares = (z**2).sum(axis=1) - 2 * probes @ z.T
    near = np.argpartition(squares, _NEIGHBOURS, axis=1)[:, : _NEIGHBOURS + 1]
    near = np.take_along_axis(near, np.take_along_axis(squares, near, axis=1).argsort(axis=1), axis=1)[:, 1:]
    steps = z[near] - probes[:, None]
    lengths = np.linalg.norm(steps, axis=2) + 1e-300
    ways = (steps / lengths[..., None])[:, :8]
    in_line = (np.triu(np.abs(ways @ ways.mT), 1) > 1 - 1e-5).any(axis=(1, 2))
    return float(np.mean(in_line | (lengths[:, 0] < 0.1 * lengths[:, -1])))
