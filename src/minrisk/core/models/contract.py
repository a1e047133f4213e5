"""What a model is: the little that each kind must give, and what users call."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Floats, Ints, Seed, frozen, log
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import Label, Name, label_array
from minrisk.core.base.probabilities import Priors, priors_by_class
from minrisk.core.decision.decisions import Capacity, Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.posteriors import within_capacity
from minrisk.core.models.calibration import Calibration
from minrisk.core.models.internals import ModelInternals
from minrisk.core.models.normalising import log_normalised
from minrisk.core.models.shapley import Shapley
from minrisk.core.models.terms import Term
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import NEVER, Value, each, greatest, log_sum_exp, possible, where
from minrisk.core.rows.schema import Schema
from minrisk.core.rows.table import Rows

if TYPE_CHECKING:
    import polars as pl

    from minrisk.core.models.generative import GenerativeModel


class PosteriorModel(ModelInternals):
    """Anything that gives P(class | x). A subclass sets three attributes and defines `log_posterior`.

    Attributes
    ----------
    classes, features
        Tuples of labels.
    priors
        From each class to its share of the rows that the model was learned from, or None if that is unknown.
    schema
        How each column is read. `read(rows)` applies it, and gives each feature as an array.
    summary, calibration
        What `fit` inferred and chose, and how the probabilities were corrected; otherwise None.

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

    def log_posterior(self, rows: Any) -> Floats:
        """ln P(class | x), of shape (rows, classes). It holds where the posterior itself underflows."""
        raise NotImplementedError(f"{type(self).__name__} must define log_posterior(rows).")

    def posterior(self, rows: Any) -> Floats:
        """P(class | x), of shape (rows, classes); NaN in a row that the model has no answer for."""
        return self._posterior(self.read(rows))

    def posterior_by_action(self, rows: Any, actions: Sequence[Label]) -> Floats:
        """P(class | x, action), as (rows, actions, classes). It differs by action after `fit(action=)`."""
        posterior = self.posterior(rows)
        return np.broadcast_to(posterior[:, None], (len(posterior), len(actions), len(self.classes)))

    def decide(self, rows: Any, loss: Loss | None = None, *, capacity: Capacity | None = None) -> Decisions:
        """The action of least expected loss for each row.

        Parameters
        ----------
        rows
            An array (rows, features), a frame, a mapping of columns, or one row as a mapping of scalars.
            NaN, None and a key left out of one row mean not observed, so ``{}`` decides on the priors.
        loss
            Zero-one if left out.
        capacity
            For some actions, the most rows that may take them: a whole number, or a share such as 0.03 or
            "3%". The total risk is then the least possible.
        """
        costs = self.aligned_loss(loss)
        table = self.read(rows, costs.columns)
        return within_capacity(self._decide(table, costs).indexed(table.index), capacity)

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
        return Adjusted(self).with_priors(priors)

    def sample(self, n: int, *, seed: Seed = None) -> "pl.DataFrame":
        """Draw n simulated rows under `priors`: a Polars frame of the features, and last the class."""
        return self.simulator("Drawing rows").sample(n, seed=seed)

    @property
    def uncalibrated(self) -> "PosteriorModel":
        return self

    def calibrated(self, calibration: Calibration, priors: Priors, floor: float = 0.0) -> "PosteriorModel":
        """The model with a correction of its scaled likelihoods, under the priors that go with that."""
        return Adjusted(self, priors_by_class(priors, self.classes), calibration, floor)


class Adjusted(PosteriorModel):
    """P(class | x) ∝ calibration(the base's posterior / its priors) × `priors`.

    No correction can move a probability of 0, so those of the base count as at least `floor`.
    """

    saved_as = "adjusted model"

    def __init__(
        self,
        base: PosteriorModel,
        priors: Mapping[Label, float] | None = None,
        calibration: Calibration | None = None,
        floor: float = 0.0,
    ) -> None:
        base.unaffected("Calibrating or moving to other priors")
        self.base, self.priors, self.calibration, self.floor = base, priors or base.priors, calibration, floor
        self.classes, self.features = tuple(base.classes), tuple(base.features)
        self.summary, self.categories, self.value_range = base.summary, base.categories, base.value_range
        self.fitted_schema, self.sought = base.fitted_schema, base.sought

    def scaled_log_likelihood(self, rows: Any) -> Floats:
        logs = self.base.scaled_log_likelihood(rows)
        if self.floor:
            logs = floored(logs, self.base.log_priors, self.floor)
        return logs if self.calibration is None else self.calibration.apply(logs, np.ones(len(logs)))

    def plan(self, inputs: Inputs) -> Value:
        logs = self.base.plan(inputs)
        if self.floor:
            known = self.base.log_priors > -np.inf
            joint = logs + np.maximum(self.base.log_priors, NEVER)
            least = each("maximum", joint - log_sum_exp(joint), np.log(self.floor))
            inputs.faults.append(1 - possible(greatest(joint)))
            logs = where(known, least - np.where(known, self.base.log_priors, 0), NEVER)
        return logs if self.calibration is None else self.calibration.plan(logs, 1)

    def log_posterior(self, rows: Any) -> Floats:
        return log_normalised(self.scaled_log_likelihood(rows) + self.log_priors)

    def with_priors(self, priors: Priors) -> "Adjusted":
        stated = priors_by_class(priors, self.classes)
        trained = zip(self.known_priors, self.base.log_priors, strict=True)
        if never := [label for label, log_prior in trained if stated[label] and log_prior == -np.inf]:
            raise InputError(
                f"Class {listing(never)} has a trained prior of 0, and cannot be given a positive one. "
                "Train with it."
            )
        return self.replace(priors=stated)

    def replace(self, **changes: Any) -> Self:
        shared = changes.keys() & {"summary", "fitted_schema", "reference"}
        if saved_with_base := {name: changes[name] for name in shared}:
            changes["base"] = self.base.replace(**saved_with_base)
        return super().replace(**changes)

    @property
    def uncalibrated(self) -> PosteriorModel:
        return self.base

    def contributions(self, rows: Rows, pair: Ints, shapley: Shapley) -> tuple[Floats, Floats]:
        baseline, parts = self.base.contributions(rows, pair, shapley)
        moved = np.subtract(*self.log_priors[pair]) - np.subtract(*self.base.log_priors[pair])
        return baseline + moved, parts

    def simulator(self, what: str) -> "GenerativeModel":
        return self.base.simulator(what).with_priors(self.known_priors).replace(calibration=self.calibration)

    def known(self, rows: Rows, names: Iterable[Name] | None = None) -> Rows:
        return self.base.known(rows, names)

    def curves(self, what: str) -> Mapping[Name, Term]:
        slope = 1.0 if self.calibration is None else self.calibration.slope
        return {name: term.scaled(slope) for name, term in self.base.curves(what).items()}

    def aligned_loss(self, loss: Loss | None) -> Loss:
        return self.base.aligned_loss(loss)

    def read(self, rows: Any, extra: Sequence[Name] = ()) -> Rows:
        return self.base.read(rows, extra)

    @property
    def schema(self) -> Schema:
        return self.base.schema

    def _answer(self, rows: Rows) -> Floats:
        return self.log_posterior(rows)

    @property
    def target(self) -> str | None:
        return self.base.target

    @property
    def modelled(self) -> tuple[Name, ...]:
        return self.base.modelled

    @property
    def title(self) -> str:
        return f"{self.base.title}, {'under new priors' if self.calibration is None else 'calibrated'}"


def floored(scaled_log_likelihood: Floats, log_priors: Floats, floor: float) -> Floats:
    """The scaled likelihoods of a posterior that is nowhere below the floor."""
    log_posterior = np.maximum(log_normalised(scaled_log_likelihood + log_priors), log(floor))
    return np.where(log_priors > -np.inf, log_posterior - log_priors, -np.inf)
