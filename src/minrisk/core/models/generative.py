"""Models that know how each class's rows are distributed."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints, Seed, log_sum_exp
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import Label, Name
from minrisk.core.base.probabilities import Priors, priors_by_class
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.normalising import log_normalised, normalised
from minrisk.core.rows.columns import Coded
from minrisk.core.rows.table import Rows

if TYPE_CHECKING:
    import polars as pl

    from minrisk.core.densities.gaussian import Gaussian
    from minrisk.core.densities.independent import Independent
    from minrisk.core.models.shapley import Shapley


class RankedRows(NamedTuple):
    """Rows as some densities take them, for `unusual`."""

    densities: "Sequence[Independent]"
    owners: Ints  # Each density's class.
    rows: Rows
    names: Mapping[Name, Name]  # From the densities' features to the model's.
    cut: float | None  # As it was learned.


class GenerativeModel(PosteriorModel):
    """A model that knows how each class's rows are distributed, and so its own risk without any rows.

    A subclass sets `classes`, `features` and `priors`, and defines `log_likelihood` and `sample`.
    """

    priors: Mapping[Label, float]
    is_generative = True
    is_simulated = False
    """Whether its rows come from a density that a fit made beside the probabilities."""

    def log_likelihood(self, rows: Any) -> Floats:
        """ln p(x | class), of shape (rows, classes), with what was not observed integrated out."""
        raise NotImplementedError(f"{type(self).__name__} must define log_likelihood(rows).")

    def sample(self, n: int, *, seed: Seed = None) -> "pl.DataFrame":
        """Draw n rows under `priors`: a table of the features, and last the class."""
        raise NotImplementedError(f"{type(self).__name__} must define sample(n, seed=).")

    def log_evidence(self, rows: Any) -> Floats:
        """ln p(x) = ln Σ p(x | class) P(class), of shape (rows,)."""
        return log_sum_exp(self.log_likelihood(rows) + self.log_priors)

    def log_posterior(self, rows: Any) -> Floats:
        """ln P(class | x), of shape (rows, classes). It holds where the posterior itself underflows."""
        return log_normalised(self.scaled_log_likelihood(rows) + self.log_priors)

    def with_priors(self, priors: Priors) -> Self:
        """The same likelihoods under other priors, given by class."""
        return self.replace(priors=priors_by_class(priors, self.classes))

    # The rest serves the package, as in `ModelInternals`.

    def scaled_log_likelihood(self, rows: Any) -> Floats:
        return self.log_likelihood(rows)

    def generative(self, what: str) -> Self:
        return self

    @property
    def deciding_model(self) -> PosteriorModel:
        """The model that a rule made from this one decides with."""
        return self

    @property
    def uncalibrated(self) -> Self:
        return self if self.calibration is None else self.replace(calibration=None)

    @property
    def possible(self) -> Flags:
        """Which classes have a likelihood."""
        return np.ones(len(self.classes), dtype=bool)

    @property
    def values(self) -> Mapping[Name, tuple[Label, ...]]:
        """All that each feature can show, for those that are categories or yes/no."""
        return self.categories

    def joint(self, features: Sequence[Name], row: Rows | None = None) -> Floats | None:
        """P(class, features | row) with an axis for each, if the model can give that as one table."""
        return None

    def forecast(self, feature: Name, row: Rows) -> "list[Gaussian]":
        """The components of p(feature | row), if the model can say that it is a mixture of Gaussians."""
        return []

    def completions(self, row: Rows, n: int, rng: "np.random.Generator") -> tuple[Rows, Floats]:
        """If `is_simulated`: n copies of a row with its blanks drawn, and their weights in each class."""
        raise NotImplementedError

    def ranked(self, rows: Rows) -> RankedRows:
        raise InputError(
            "Flagging unusual rows needs a density for each class, which a "
            f"{type(self).__name__} does not have. State a Model, or fit one with method='gaussian'."
        )

    def draw_from(self, label: int, n: int, rng: "np.random.Generator") -> Rows:
        """n rows of one class."""
        return self.read(self.with_priors(np.eye(len(self.classes))[label]).sample(n, seed=rng))

    def contributions(self, rows: Rows, pair: Ints, shapley: "Shapley") -> tuple[Floats, Floats]:
        """Shares are additive, so those of a ratio are the first class's less the second's."""
        result = np.zeros((len(rows), len(self.features)))
        position = {name: index for index, name in enumerate(self.features)}
        for label in np.unique(pair).tolist():
            concerned = np.flatnonzero((pair == label).any(axis=0))
            sign = np.where(pair[0, concerned] == label, 1, -1)
            for name, share in self._shares(label, rows.take(concerned), shapley).items():
                with np.errstate(invalid="ignore"):  # A value that rules out both classes has no share.
                    result[concerned, position[name]] += sign * share
        return np.subtract(*self.log_priors[pair]), result

    def _shares(self, label: int, rows: Rows, shapley: "Shapley") -> dict[Name, Floats]:
        """Each feature's share of the log-likelihood of one class."""
        names = [name for name in self.features if name in rows.names]
        return shapley.by_masking(lambda masked: self.log_likelihood(masked)[:, label], rows.select(names))

    @property
    def _new_likelihoods(self) -> bool:
        """Whether they are a new array each time, in which the posterior may then be written."""
        return False

    def _posterior(self, rows: Rows) -> Floats:
        own = rows.select([name for name in self.features if name in rows.names])
        logs = self._checked(self.scaled_log_likelihood(own), rows)
        return normalised(logs, self.log_priors, overwrite=self._new_likelihoods)


def with_classes(rows: Rows, model: PosteriorModel, which: Ints) -> "pl.DataFrame":
    """A sample as users get it, with each row's class in a last column."""
    name = "class"
    while name in model.features:
        name += "_"
    return rows.with_columns({name: Coded(model.classes, which)}).to_frame()
