"""Smoothed tables of categories."""

from collections.abc import Mapping

import numpy as np

from minrisk.arrays import Floats, log
from minrisk.labels import Name
from minrisk.learning.cases import Cases
from minrisk.learning.statistics import Tally


def smoothed(counts: Floats, smoothing: float) -> Floats:
    """P(value | class) from counts (classes, values). A class with nothing to go on takes all the counts."""
    cells = counts + smoothing
    for fallback in (cells.sum(axis=0), 1.0):
        cells = np.where(cells.any(axis=1, keepdims=True), cells, fallback)
    return np.asarray(cells / cells.sum(axis=1, keepdims=True))


def tables_of(cases: Cases, smoothing: float) -> dict[Name, Floats]:
    return {
        name: smoothed(Tally.of(column, cases).counts, smoothing) for name, column in cases.categories.items()
    }


def table_log_likelihood(tables: Mapping[Name, Floats], cases: Cases) -> Floats:
    """Of shape (rows, classes). A category that no class has shown counts as not observed."""
    total = np.zeros((len(cases), len(cases.labels.values)))
    for name, table in tables.items():
        terms = np.where(table.any(axis=0), log(table), 0.0)
        total += np.vstack([terms.T, np.zeros(len(table))])[cases.categories[name].codes]
    return total
