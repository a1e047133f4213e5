"""What the package asks of a model, beyond its contract. A kind overrides what it can do better."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, log
from minrisk.core.base.display import Displayed, Table
from minrisk.core.base.errors import InputError, UnavailableError, listing
from minrisk.core.base.labels import FrozenMap, Label, Name
from minrisk.core.base.probabilities import class_priors
from minrisk.core.base.saveable import Saveable
from minrisk.core.decision.decisions import Decisions, bayes_decisions
from minrisk.core.decision.loss import Loss, aligned
from minrisk.core.models.calibration import Calibration
from minrisk.core.models.normalising import normalised
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import Value
from minrisk.core.rows.schema import Field, Schema
from minrisk.core.rows.table import Rows, as_rows

if TYPE_CHECKING:
    from minrisk.core.densities.independent import Independent
    from minrisk.core.models.generative import GenerativeModel
    from minrisk.core.models.shapley import Shapley
    from minrisk.core.models.summary import FitSummary
    from minrisk.core.models.terms import Term

_NEED_DENSITIES = frozenset({"densities", "log_likelihood", "log_evidence", "marginal", "with_noise"})


class ModelInternals(Displayed, Saveable):
    """The base of `PosteriorModel`. Every member has a default that needs only `log_posterior`."""

    classes: tuple[Label, ...]
    features: tuple[Name, ...]
    priors: Mapping[Label, float] | None = None
    calibration: Calibration | None = None
    summary: "FitSummary | None" = None

    categories: Mapping[Name, tuple[Label, ...]] = FrozenMap()
    """The labels of each categorical feature."""
    value_range: tuple[float, float] | None = None
    """The least and the greatest value of the only feature, where it has them."""
    reference: Rows | None = None
    """Typical rows, against which the reasons for a row are measured."""
    parts: "Mapping[Label, Independent]" = FrozenMap()
    """Each class's density over named features, if the model is made of densities."""
    fitted_schema = Schema()
    """What a fit learned about the columns, beyond their kinds and labels."""
    sought: Label | None = None
    """The class that the model itself is about, as a score or a scorecard is."""
    action_column: str | None = None
    """The column of past actions, if the model has learned how they change the class."""
    randomised = False
    """Whether those actions were drawn by chance, with known propensities."""
    unobserved: tuple[Label, ...] = ()
    """Those after which it saw no outcomes, and which it takes to hide the class and not to change it."""
    is_generative = False

    if not TYPE_CHECKING:  # A type checker would take any name for an attribute.

        def __getattr__(self, name: str) -> Any:
            if name in _NEED_DENSITIES and not hasattr(type(self), name):
                raise UnavailableError(
                    f"`{name}` needs a density for each class, which this model does not have. "
                    "State a Model, or fit one with method='gaussian'."
                )
            return object.__getattribute__(self, name)  # For the usual error, or a property's own.

    def log_posterior(self, rows: Any) -> Floats:
        raise NotImplementedError(f"{type(self).__name__} must define log_posterior(rows).")

    def read(self, rows: Any, extra: Sequence[Name] = ()) -> Rows:
        """Rows of any sort as the features' columns, and the `extra` ones. `result[name]` is an array."""
        return self.schema.cleaned(self._columns(rows, extra))

    def _columns(self, rows: Any, extra: Sequence[Name]) -> Rows:
        return as_rows(rows, self.features, extra)

    @cached_property
    def schema(self) -> Schema:
        """How each column is read."""
        return self._own_schema().updated(self.fitted_schema.values())

    def _own_schema(self) -> Schema:
        """The kinds and labels, which the model's own parameters settle."""
        return Schema(map(Field, self.features))

    def _typed_schema(self, labels: Mapping[Name, tuple[Label, ...]]) -> Schema:
        """For a model whose modelled features are numbers, but for those with these labels."""
        fields = {name: Field(name, "unused") for name in self.features}
        for name in self.modelled:
            fields[name] = Field(name, "category", labels[name]) if name in labels else Field(name, "number")
        return Schema(fields.values())

    def known(self, rows: Rows, names: Iterable[Name] | None = None) -> Rows:
        """The rows with categories in the model's own labels."""
        wanted = self.categories if names is None else names
        return rows.with_columns({name: self.schema[name].known(rows.labels(name)) for name in wanted})

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed, and without what was computed from them."""
        model = copy.copy(self)
        for name in list(vars(model)):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(model)[name]
        vars(model).update(changes)
        return model

    def aligned_loss(self, loss: Loss | None) -> Loss:
        """The loss with its classes in this model's order; or for None, the one that it then decides by."""
        return aligned(loss, tuple(self.classes))

    def scaled_log_likelihood(self, rows: Any) -> Floats:
        """What multiplies the priors, in logs: ln p(x | class), calibrated, but for a term in each row."""
        self.unaffected("This analysis")
        return self._answer(self.read(rows)) - np.where(self.log_priors > -np.inf, self.log_priors, 0)

    def plan(self, inputs: Inputs) -> Value:
        """`scaled_log_likelihood` as the steps that an export renders."""
        raise InputError(
            f"A {type(self).__name__} is computed by code that cannot leave Python. Fit a model with "
            "method='best', or put its probabilities in columns and export Scores of those."
        )

    def plan_by_action(self, inputs: Inputs, actions: Sequence[Label]) -> tuple[list[Value], Value]:
        """With an `action_column`: each action's log scores of the classes, and whether each was tried."""
        raise NotImplementedError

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
    def target(self) -> str | None:
        """The name of the column of classes that it was fitted to, if that is known."""
        return self.summary.target if self.summary else None

    @property
    def modelled(self) -> tuple[Name, ...]:
        """The features that bear on the answer, in the model's order."""
        return self.features

    @property
    def deciding_features(self) -> tuple[Name, ...]:
        """The features that the posterior of a complete row depends on."""
        return self.modelled

    def share_observed(self, rows: Rows) -> Floats:
        """How much of a calibration's offsets each row gets."""
        return np.ones(len(rows))

    def unaffected(self, what: str) -> Self:
        """The model itself if a row's class is the same whatever is done. Otherwise the one refusal."""
        if self.action_column is not None:
            raise InputError(
                f"{what} needs a class that is the same whatever is done, and this model has probabilities "
                "for each action. Read them from decide or posterior_by_action, and measure the rule with "
                f"score(action={self.action_column!r}) (--action). Or fit a model without `action`."
            )
        return self

    def generative(self, what: str) -> "GenerativeModel":
        """The model itself if it has likelihoods. Otherwise the one refusal of `what` needs them."""
        self.unaffected(what)
        raise InputError(
            f"{what} needs to know how each class's rows are distributed, and this model gives only their "
            "probabilities. Measure it on labelled rows instead: with score, or with `rows` and `target` in "
            "roc, minimax and neyman_pearson (--data and --target). Or fit a model with method='gaussian' "
            "(--method gaussian)."
        )

    def simulator(self, what: str) -> "GenerativeModel":
        """A model that can draw this one's rows: itself, or one made of the density that its fit learned."""
        return self.generative(what)

    @property
    def can_simulate(self) -> bool:
        with suppress(InputError):
            return bool(self.simulator(""))
        return False

    def curves(self, what: str) -> "Mapping[Name, Term]":
        """What each feature adds to the log-odds, if those are a sum of that. Otherwise the one refusal."""
        self.unaffected(what)
        raise InputError(
            f"{what} needs log-odds that are a sum of one curve a feature, and this model's are not. "
            "Pass one that was fitted with method='additive', or use explain for the reasons of a row."
        )

    def contributions(self, rows: Rows, pair: Ints, shapley: "Shapley") -> tuple[Floats, Floats]:
        """The log-odds of class `pair[0]` against `pair[1]` in each row, before any calibration, in parts.

        The parts are a baseline (rows,) and what each feature adds to it (rows, features).
        """
        return shapley.against_reference(self.log_posterior, rows.select(self.features), pair, self.reference)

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
        loss.check_order(rows.index)
        self.schema.warn_if_far_out(rows)
        return bayes_decisions(self._posterior(rows), loss, rows)

    @property
    def title(self) -> str:
        return f"{type(self).__name__} of {listing(self.features)}"

    def _tables(self) -> list[Table]:
        shown = ["unknown"] * len(self.classes) if self.priors is None else self.prior_array.tolist()
        return [Table(self.title, ["class", "prior"], list(zip(map(str, self.classes), shown, strict=True)))]
