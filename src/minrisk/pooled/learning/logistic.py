"""Penalised multinomial logistic regression, with its penalties learned from the evidence."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, optimize

from minrisk.core.base.arrays import Floats, Ints

_CURVATURE_ROWS = 6000


@cache
def contrasts(classes: int) -> Floats:
    """(classes, classes − 1): from coordinates to scores. All classes fare alike; two get their log-odds."""
    return np.asarray(linalg.helmert(classes).T / np.sqrt(2))


@dataclass(frozen=True, eq=False)
class Design:
    """Dense columns in single precision, and then sparse ones, such as the indicators of many categories."""

    dense: Any
    sparse: Any

    def __getitem__(self, rows: Ints) -> "Design":
        return Design(self.dense[rows], self.sparse[rows])

    @property
    def split(self) -> int:
        return int(self.dense.shape[1])

    def times(self, coefficients: Floats) -> Floats:
        """From (outputs, columns) to (outputs, rows)."""
        found = (self.dense @ coefficients[:, : self.split].T.astype(np.float32)).T.astype(float, order="C")
        if self.sparse.shape[1]:
            found = found + coefficients[:, self.split :] @ self.sparse.T
        return np.asarray(found)

    def against(self, residuals: Floats) -> Floats:
        """From (outputs, rows) to (outputs, columns)."""
        found = (residuals.astype(np.float32) @ self.dense).astype(float)
        return np.hstack([found, residuals @ self.sparse]) if self.sparse.shape[1] else np.asarray(found)


@dataclass(frozen=True, eq=False)
class Curvature:
    """One Hessian for all classes, which is exact for two. Sparse columns get only its diagonal."""

    root: Floats  # The dense columns' covariance is root.T @ root.
    scales: Floats

    def whiten(self, gradient: Floats) -> Floats:
        split = len(self.root)
        return np.hstack([gradient[:, :split] @ self.root.T, gradient[:, split:] * self.scales])

    def colour(self, step: Floats) -> Floats:
        split = len(self.root)
        return np.hstack([step[:, :split] @ self.root, step[:, split:] * self.scales])

    @property
    def variances(self) -> Floats:
        return np.append(np.einsum("ij,ij->j", self.root, self.root), self.scales**2)


@dataclass(frozen=True, eq=False)
class Logistic:
    """Labelled rows. Coefficients are (classes − 1, columns), each with a normal prior around 0."""

    design: Design
    truth: Ints
    weights: Floats
    classes: int

    def log_loss(self, coordinates: Floats) -> tuple[float, Floats, Floats]:
        """Of coordinates (classes − 1, rows): the total, its gradient, and the posterior (classes, rows)."""
        basis, rows = contrasts(self.classes), np.arange(len(self.truth))
        scores = basis @ coordinates
        scores -= scores.max(axis=0)
        posterior = np.exp(scores)
        totals = posterior.sum(axis=0)
        posterior /= totals
        loss = self.weights @ (np.log(totals) - scores[self.truth, rows])
        return float(loss), (basis.T @ posterior - basis.T[:, self.truth]) * self.weights, posterior

    def spreads(self, coordinates: Floats) -> Floats:
        """Each row's weight in the Hessian."""
        posterior = self.log_loss(coordinates)[2]
        return np.asarray(self.weights * (1 - (posterior**2).sum(axis=0)).clip(1e-9) / (2 * self.classes - 2))

    def curvature(self, coefficients: Floats, precisions: Floats) -> Curvature:
        design, spreads = self.design, self.spreads(self.design.times(coefficients))
        # Rows that are nearly certain add little, so a few of them stand for the rest.
        chances = np.minimum(spreads * _CURVATURE_ROWS / spreads.sum(), 1)
        rows = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
        scaled = design.dense[rows] * np.sqrt(spreads[rows] / chances[rows]).astype(np.float32)[:, None]
        hessian = (scaled.T @ scaled).astype(float)
        rounding = 1e-6 * hessian.diagonal()
        while True:
            factor, failed = linalg.lapack.dpotrf(hessian + np.diag(precisions[: design.split] + rounding), 1)
            if not failed:
                break
            rounding = 10 * rounding + 1e-12
        scales = (spreads @ design.sparse**2 + precisions[design.split :]) ** -0.5
        return Curvature(linalg.lapack.dtrtri(factor, lower=1)[0], scales)

    def minimised(self, start: Floats, precisions: Floats, curvature: Curvature, steps: int) -> Floats:
        """The coefficients of highest posterior, by L-BFGS in coordinates that the curvature makes round."""

        def objective(step: Floats) -> tuple[float, Floats]:
            coefficients = start + curvature.colour(step.reshape(start.shape))
            loss, slopes, _ = self.log_loss(self.design.times(coefficients))
            pull = precisions * coefficients
            gradient = curvature.whiten(self.design.against(slopes) + pull)
            return loss + float((pull * coefficients).sum()) / 2, gradient.ravel()

        return start + curvature.colour(lbfgs(objective, np.zeros(start.size), steps).reshape(start.shape))


def lbfgs(objective: Any, start: Floats, steps: int, bounds: Any = None) -> Floats:
    """Where an objective that gives its gradient is least, to a small part of a standard error."""
    options = {"maxiter": steps, "gtol": 5e-3, "ftol": 1e-7}
    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(found.x)
