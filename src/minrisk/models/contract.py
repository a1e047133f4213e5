"""What a model is: the little that each kind must give, and all that it then gets."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from minrisk.arrays import Flags, Floats, Ints, Seed, frozen, log, log_sum_exp, spans
from minrisk.columns import Coded
from minrisk.decision.decisions import Decisions, bayes_decisions
from minrisk.decision.loss import Loss, aligned
from minrisk.decision.rule import within
from minrisk.display import Displayed, Table
from minrisk.errors import InputError, listing, warn
from minrisk.labels import FrozenMap, Label, Name, are_no_and_yes, label_array
from minrisk.models.calibration import Calibration
from minrisk.pickles import once_private
from minrisk.plans.inputs import Inputs
from minrisk.plans.values import Value
from minrisk.probabilities import Priors, class_priors, priors_by_class
from minrisk.rows import Rows, as_rows

if TYPE_CHECKING:
    import polars as pl

    from minrisk.densities.gaussian import Gaussian
    from minrisk.densities.independent import Independent
    from minrisk.models.plan import ScoringPlan
    from minrisk.models.scorers.terms import Term
    from minrisk.models.shapley import Shapley
    from minrisk.models.summary import FitSummary

ColumnTypes: TypeAlias = Mapping[Any, Sequence[Label] | None]
"""For each column its declared labels, None for numbers, or nothing if its cells do not matter."""


class PosteriorModel(Displayed):
    """Anything that gives P(class | x). A subclass sets three attributes and defines `log_posterior`.

    Attributes
    ----------
    classes, features
        Tuples of labels.
    priors
        From each class to its share of the rows that the model was learned from, or None if that is unknown.

    Examples
    --------
    >>> class Fever(mr.PosteriorModel):
    ...     classes, features, priors = ("well", "ill"), ("temperature",), {"well": 0.9, "ill": 0.1}
    ...     def log_posterior(self, rows):
    ...         log_odds = 2 * (self.read(rows)["temperature"] - 38)
    ...         return -np.logaddexp(0, np.column_stack([log_odds, -log_odds]))
    >>> Fever().decide({"temperature": [37, 39]}).action
    array(['well', 'ill'], dtype=object)
    """

    classes: tuple[Label, ...]
    features: tuple[Name, ...]
    priors: Mapping[Label, float] | None = None
    calibration: Calibration | None = None
    summary: "FitSummary | None" = None

    categories: Mapping[Name, tuple[Label, ...]] = FrozenMap()
    """The labels of each categorical feature."""
    limits: tuple[float, float] | None = None
    """The least and the greatest value of the only feature, where it has them."""
    reference: Rows | None = None
    """Typical rows, against which the reasons for a row are measured."""
    parts: "Mapping[Label, Independent]" = FrozenMap()
    """Each class's density over named features, if the model is made of densities."""
    is_generative = False

    __setstate__ = once_private("parts", "categories", "log_priors")

    def log_posterior(self, rows: Any) -> Floats:
        """ln P(class | x), of shape (rows, classes). It holds where the posterior itself underflows."""
        raise NotImplementedError(f"{type(self).__name__} must define log_posterior(rows).")

    def posterior(self, rows: Any) -> Floats:
        """P(class | x), of shape (rows, classes); NaN in a row that the model has no answer for."""
        return self._posterior(self.read(rows))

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
        costs = self.aligned_loss(loss)
        return within(self._decide(self.read(rows, costs.columns), costs), capacity)

    def actions(self, rows: Any, loss: Loss | None = None) -> NDArray[Any]:
        """`decide(rows, loss).action`, and for some models sooner, as it keeps no probabilities or risks."""
        actions, chosen = self.aligned_loss(loss).actions, self.action_index(rows, loss)
        labels = label_array([*actions, None] if chosen.max(initial=0) == len(actions) else actions)
        counted = labels.dtype == chosen.dtype and (labels == range(len(labels))).all()
        return chosen if counted else frozen(labels.take(chosen))

    def action_index(self, rows: Any, loss: Loss | None = None) -> Ints:
        """As `actions`, but their positions among the loss's actions, which spares looking up the labels."""
        return self.decide(rows, loss).action_index

    def with_priors(self, priors: Priors) -> "PosteriorModel":
        """The model for rows whose classes have these shares, and are otherwise the same."""
        from minrisk.models.adjusted import Adjusted

        return Adjusted(self).with_priors(priors)

    def read(self, rows: Any, extra: Sequence[Name] = ()) -> Rows:
        """Rows of any sort as the features' columns, and the `extra` ones. `result[name]` is an array."""
        return as_rows(rows, self.features, extra)

    # The rest serves the package. A kind overrides what it can do better.

    def aligned_loss(self, loss: Loss | None) -> Loss:
        """The loss with its classes in this model's order; or for None, the one that it then decides by."""
        return aligned(loss, tuple(self.classes))

    def scaled_log_likelihood(self, rows: Any) -> Floats:
        """What multiplies the priors, in logs: ln p(x | class), calibrated, but for a term in each row."""
        return self._answer(self.read(rows)) - np.where(self.log_priors > -np.inf, self.log_priors, 0)

    def plan(self, inputs: Inputs) -> Value:
        """`scaled_log_likelihood` as the steps that an export renders."""
        raise InputError(
            f"A {type(self).__name__} is computed by code that cannot leave Python. Fit a model with "
            "method='best', or put its probabilities in columns and export Scores of those."
        )

    def scoring_plan(self, loss: Loss | None = None) -> "ScoringPlan":
        from minrisk.models.plan import ScoringPlan

        return ScoringPlan.of(self, self.aligned_loss(loss))

    @cached_property
    def log_priors(self) -> Floats:
        """Zeros where the priors are unknown, so that the scaled likelihood is then the posterior."""
        return np.zeros(len(self.classes)) if self.priors is None else log(self.prior_array)

    @property
    def prior_array(self) -> Floats:
        return class_priors(self.known_priors, self.classes)

    @property
    def known_priors(self) -> Mapping[Label, float]:
        if self.priors is None:
            raise InputError(
                "This needs the priors under which the probabilities were learned. State them with `priors=` "
                "(--trained-priors), or calibrate the model on labelled rows."
            )
        return self.priors

    @property
    def modelled(self) -> tuple[Name, ...]:
        """The features that bear on the answer, in the model's order."""
        return self.features

    @property
    def deciding_features(self) -> tuple[Name, ...]:
        """The features that the posterior of a complete row depends on."""
        return self.modelled

    @property
    def focus(self) -> int:
        """Of two classes, the one whose probability is spoken of: the first, unless the second means yes."""
        return int(are_no_and_yes(self.classes))

    @property
    def uncalibrated(self) -> "PosteriorModel":
        return self

    def calibrated(self, calibration: Calibration, priors: Priors, floor: float = 0.0) -> "PosteriorModel":
        """The model with a correction of its scaled likelihoods, under the priors that go with that."""
        from minrisk.models.adjusted import Adjusted

        return Adjusted(self, priors_by_class(priors, self.classes), calibration, floor)

    def share_observed(self, rows: Rows) -> Floats:
        """How much of a calibration's offsets each row gets."""
        return np.ones(len(rows))

    def generative(self, what: str) -> "GenerativeModel":
        """The model itself if it has likelihoods. Otherwise the one refusal of `what` needs them."""
        raise InputError(
            f"{what} needs to know how each class's rows are distributed, and this model gives only their "
            "probabilities. Measure it on labelled rows instead: with score, or with `rows` and `target` in "
            "roc, minimax and neyman_pearson. Or fit a model with method='gaussian'."
        )

    def curves(self, what: str) -> "Mapping[Name, Term]":
        """What each feature adds to the log-odds, if those are a sum of that. Otherwise the one refusal."""
        raise InputError(
            f"{what} needs log-odds that are a sum of one curve a feature, and this model's are not. "
            "Pass one that was fitted with method='additive', or use explain for the reasons of a row."
        )

    def column_types(self, present: Sequence[str]) -> ColumnTypes | None:
        """How to read the features from a file that has these columns; None for as their cells show."""
        return None

    def known(self, rows: Rows, names: Iterable[Name] | None = None) -> Rows:
        """The rows with categories in the model's spelling, and those that it lacks as not observed."""
        columns = {}
        for name in self.categories if names is None else names:
            codes, unknown = rows.labels(name).recode(self.categories[name])
            columns[name] = Coded(self.categories[name], codes)
            if unknown:
                warn(
                    f"Column {name!r} holds {listing(unknown)}, unknown to the model and treated as missing."
                )
        return rows.with_columns(columns)

    def contributions(self, rows: Rows, pair: Ints, shapley: "Shapley") -> tuple[Floats, Floats]:
        """The log-odds of class `pair[0]` against `pair[1]` in each row, before any calibration, in parts.

        The parts are a baseline (rows,) and what each feature adds to it (rows, features).
        """
        return shapley.against_reference(self.log_posterior, rows.select(self.features), pair, self.reference)

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed, and without what was computed from them."""
        model = copy.copy(self)
        for name in list(vars(model)):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(model)[name]
        vars(model).update(changes)
        return model

    def _answer(self, rows: Rows) -> Floats:
        return self._checked(self.log_posterior(rows.select(self.features)), rows)

    def _checked(self, logs: Any, rows: Rows) -> Floats:
        if np.shape(logs) != (len(rows), len(self.classes)):
            raise InputError(
                f"{type(self).__name__} gave an array of shape {np.shape(logs)} for {len(rows):,} rows. "
                f"Give it a row for each, and a column for each of {listing(self.classes)}."
            )
        return np.asarray(logs, dtype=np.float64)

    def _posterior(self, rows: Rows) -> Floats:
        return normalised(self._answer(rows))

    def _decide(self, rows: Rows, loss: Loss) -> Decisions:
        return bayes_decisions(self._posterior(rows), loss, rows)

    @property
    def title(self) -> str:
        return f"{type(self).__name__} of {listing(self.features)}"

    def _tables(self) -> list[Table]:
        shown = ["unknown"] * len(self.classes) if self.priors is None else self.prior_array.tolist()
        return [Table(self.title, ["class", "prior"], list(zip(map(str, self.classes), shown, strict=True)))]


class GenerativeModel(PosteriorModel):
    """A model that knows how each class's rows are distributed, and so its own risk without any rows.

    A subclass sets `classes`, `features` and `priors`, and defines `log_likelihood` and `sample`.
    """

    priors: Mapping[Label, float]
    is_generative = True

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

    def aligned_loss(self, loss: Loss | None) -> Loss:
        """The loss with its classes in this model's order; or for None, the one that it then decides by."""
        return aligned(loss, tuple(self.classes))

    def scaled_log_likelihood(self, rows: Any) -> Floats:
        return self.log_likelihood(rows)

    def generative(self, what: str) -> Self:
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


def _from_top(log_joint: Floats) -> Floats:
    """Each row less its largest entry; NaN where all are −∞."""
    with np.errstate(invalid="ignore"):
        return np.asarray(log_joint - log_joint.max(axis=1, keepdims=True))


def normalised(logs: Floats, log_priors: Floats | float = 0.0, *, overwrite: bool = False) -> Floats:
    """Bayes' formula: the posterior (rows, classes) from ln p(x, class), or from likelihoods and priors."""
    posterior = logs if overwrite else np.empty_like(logs, dtype=np.float64)
    for span in spans(len(logs), 2**13):  # Keeps the temporaries in cache.
        joint = np.exp(_from_top(logs[span] + log_priors))
        posterior[span] = joint / joint.sum(axis=1, keepdims=True)
    return posterior


def log_normalised(log_joint: Floats) -> Floats:
    """The logarithm of `normalised`, accurate near 0 as well as far below it."""
    shifted = _from_top(log_joint)
    others = np.exp(shifted)
    others[np.arange(len(shifted)), shifted.argmax(axis=1)] -= 1
    return np.asarray(shifted - np.log1p(others.sum(axis=1, keepdims=True)))
