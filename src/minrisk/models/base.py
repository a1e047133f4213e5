"""What every model shares: from likelihoods and priors to posteriors and decisions."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minrisk.arrays import Floats, Seed, log, log_sum_exp
from minrisk.decision.decisions import Decisions, bayes_decisions
from minrisk.decision.loss import Loss, aligned
from minrisk.decision.rule import within
from minrisk.display import Displayed
from minrisk.labels import Label, Name
from minrisk.probabilities import Priors
from minrisk.rows import Rows

if TYPE_CHECKING:
    import polars as pl


class BaseModel(Displayed):
    """Classes with priors and likelihoods. Subclasses say how rows are read and how likely they are."""

    classes: tuple[Label, ...]
    features: tuple[Name, ...]
    priors: Mapping[Label, float]

    def log_likelihood(self, rows: Any) -> Floats:
        """ln p(x | class), of shape (rows, classes), with what was not observed integrated out."""
        return self._log_likelihood(self._read(rows))

    def log_evidence(self, rows: Any) -> Floats:
        """ln p(x) = ln Σ p(x | class) P(class), of shape (rows,)."""
        return log_sum_exp(self.log_likelihood(rows) + self._log_priors)

    def log_posterior(self, rows: Any) -> Floats:
        """ln P(class | x), of shape (rows, classes). It holds where the posterior itself underflows."""
        return log_normalised(self._log_weights(self._read(rows)) + self._log_priors)

    def posterior(self, rows: Any) -> Floats:
        """P(class | x), of shape (rows, classes); NaN in a row that no class can produce."""
        return self._posterior(self._read(rows))

    def decide(
        self, rows: Any, loss: Loss | None = None, *, capacity: Mapping[Any, int] | None = None
    ) -> Decisions:
        """The action of least expected loss for each row.

        Parameters
        ----------
        rows
            An array (rows, features), a frame, a mapping of columns, or one row as a mapping of scalars.
            NaN, None and a key left out of one row mean not observed, so ``{}`` decides on the priors.
        loss
            Zero-one if left out.
        capacity
            For some actions, the most rows that may take them. The total risk is then the least possible.
        """
        costs = aligned(loss, self.classes)
        return within(self._decide(self._read(rows, costs.columns), costs), capacity)

    def with_priors(self, priors: Priors) -> Self:
        """The same likelihoods under other priors, given by class."""
        raise NotImplementedError

    def sample(self, n: int, *, seed: Seed = None) -> "pl.DataFrame":
        """Draw n labelled rows."""
        raise NotImplementedError

    def _read(self, rows: Any, extra: Sequence[Name] = ()) -> Rows:
        """The features' columns and the `extra` ones."""
        raise NotImplementedError

    def _log_likelihood(self, rows: Rows) -> Floats:
        raise NotImplementedError

    def _log_weights(self, rows: Rows) -> Floats:
        """What multiplies the priors, in logs: the likelihood, as any calibration corrects it."""
        return self._log_likelihood(rows)

    def _posterior(self, rows: Rows) -> Floats:
        return normalised(self._log_weights(rows) + self._log_priors)

    def _decide(self, rows: Rows, loss: Loss) -> Decisions:
        return bayes_decisions(self._posterior(rows), loss, rows)

    @cached_property
    def _log_priors(self) -> Floats:
        return log(list(self.priors.values()))


def _from_top(log_joint: Floats) -> Floats:
    """Each row less its largest entry; NaN where all are −∞."""
    with np.errstate(invalid="ignore"):
        return np.asarray(log_joint - log_joint.max(axis=1, keepdims=True))


def normalised(log_joint: Floats) -> Floats:
    """Bayes' formula: the posterior from ln p(x, class), both of shape (rows, classes)."""
    joint = np.exp(_from_top(log_joint))
    return np.asarray(joint / joint.sum(axis=1, keepdims=True))


def log_normalised(log_joint: Floats) -> Floats:
    """The logarithm of `normalised`, accurate near 0 as well as far below it."""
    shifted = _from_top(log_joint)
    others = np.exp(shifted)
    others[np.arange(len(shifted)), shifted.argmax(axis=1)] -= 1
    return np.asarray(shifted - np.log1p(others.sum(axis=1, keepdims=True)))
