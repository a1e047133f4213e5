"""The additive member: a logistic model with a smooth curve or a look-up for each column."""

from dataclasses import replace
from functools import partial

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.models.terms import Term
from minrisk.pooled.learning.basis import Basis, Shape
from minrisk.pooled.learning.constrained import constrained
from minrisk.pooled.learning.logistic import Logistic, contrasts
from minrisk.pooled.learning.training import Fitted, Training
from minrisk.pooled.scorers.base import against_first, with_first
from minrisk.pooled.scorers.terms import Additive

_ROUNDS = 6
_SHARING = 1.0
_DENSE = 400, 2500  # The least and the most dense columns to allow. In between, three for each row.
_LEVEL_VARIANCE = 100.0


def additive(data: Training) -> Fitted:
    """Each curve gets a penalty of its own, so those that tell nothing fade away."""
    return _averaged(Basis.of(data, bends=True), _SHARING)


def linear(data: Training) -> Fitted:
    """Straight lines under one penalty, for evidence that is spread thinly over many columns."""
    return _averaged(Basis.of(data, bends=False), 1e6)


def _averaged(basis: Basis, sharing: float) -> Fitted:
    """The mean of the folds' fits. All share their knots, so it is one curve a column."""
    data, fits = basis.data, []
    held_out = np.zeros((len(data), data.classes - 1))
    for train, held, _ in data.splits:
        problem = Logistic(basis.design[train], data.truth[train], data.weights[train], data.classes)
        coefficients, precisions = by_evidence(problem, data, basis.shapes, basis.sizes, sharing)
        curves: dict[int, Term] = {}
        if data.monotone:
            coefficients, curves = constrained(problem, basis, train, coefficients, precisions)
        log_odds = against_first((contrasts(data.classes) @ coefficients).T)
        terms = basis.terms(log_odds)
        terms |= {column: replace(terms[column], values=curve.values) for column, curve in curves.items()}
        fits.append(Additive(log_odds[0], tuple(terms[column] for column in sorted(terms))))
        held_out[held] = fits[-1].log_odds(data.x[held])
    mean = partial(np.average, axis=0, weights=[split.share for split in data.splits])
    means = (
        replace(own[0], values=mean([t.values for t in own]), blank=mean([t.blank for t in own]))
        for own in zip(*(fit.terms for fit in fits), strict=True)
    )
    x = data.x[:: 1 + len(data) // 2000]
    importances = np.array([[with_first(t.at(x)).var(axis=0).sum() for t in fit.terms] for fit in fits])
    return Fitted(Additive(mean([fit.intercept for fit in fits]), tuple(means)), held_out, importances)


def by_evidence(
    problem: Logistic, data: Training, shapes: Ints, sizes: Ints, sharing: float
) -> tuple[Floats, Floats]:
    """Coefficients and their precisions, by MacKay's updates of each group's variance.

    A group's variance is its squared coefficients over the number that the rows determine, counting with
    them `sharing` more at the variance of all the groups of its shape.
    """
    outputs = problem.classes - 1
    used = _strongest(problem)
    group = np.arange(len(shapes)).repeat(sizes)
    if not used.all():
        design = replace(problem.design, dense=problem.design.dense[:, used[: problem.design.split]])
        problem, group = replace(problem, design=design), group[used]
    variances = np.full(len(shapes), min(1.0, 10 / len(shapes)))
    # A few rows may fall apart by chance, and would then drive a variance up without end.
    widest = min(_LEVEL_VARIANCE, data.weights.sum() / 2)
    coefficients = np.zeros((outputs, len(group)))
    coefficients[:, 0] = 2 * contrasts(problem.classes).T @ np.log(data.shares)
    for turn in range(_ROUNDS + 1):
        variances[shapes == Shape.LEVEL] = _LEVEL_VARIANCE
        precisions = 1 / variances[group]
        curvature = problem.curvature(coefficients, precisions)
        if turn > 1:
            determined = np.bincount(group, (1 - precisions * curvature.variances).clip(0), len(shapes))
            squares = np.bincount(group, (coefficients**2).sum(axis=0), len(shapes)) / outputs
            common = ((np.bincount(shapes, squares) + 0.02) / (np.bincount(shapes, determined) + 0.2))[shapes]
            share = sharing / outputs
            variances = ((squares + share * common) / (determined + share)).clip(1e-6, widest)
            variances[shapes == Shape.LEVEL] = _LEVEL_VARIANCE
            precisions = 1 / variances[group]
        coefficients = problem.minimised(coefficients, precisions, curvature, 30 if turn == _ROUNDS else 8)
        if data.deadline.passed():
            break
    whole, fixed = np.zeros((outputs, len(used))), np.full(len(used), 1e12)
    whole[:, used], fixed[used] = coefficients, precisions
    return whole, fixed


def _strongest(problem: Logistic) -> Flags:
    """The columns to fit. Of too many dense ones, those that tell most by themselves."""
    design, most = problem.design, np.clip(3 * len(problem.truth), *_DENSE)
    if design.split <= most:
        return np.ones(design.split + design.sparse.shape[1], dtype=bool)
    slopes = problem.log_loss(np.zeros((problem.classes - 1, len(problem.truth))))[1]
    slopes -= np.outer(slopes.sum(axis=1) / problem.weights.sum(), problem.weights)
    sizes = np.einsum("ij,ij->j", design.dense, design.dense) + 1
    strength = (design.against(slopes)[:, : design.split] ** 2).sum(axis=0) / sizes
    strength[0] = np.inf
    flags = np.argsort(np.argsort(-strength, kind="stable")) < most
    return np.append(flags, np.ones(design.sparse.shape[1], dtype=bool))
