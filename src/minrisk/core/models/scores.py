"""A model whose probabilities are already in the rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, log
from minrisk.core.base.errors import InputError, RowError, listing
from minrisk.core.base.labels import FrozenMap, Label, Matcher, Name, distinct_labels
from minrisk.core.base.probabilities import SUM_TOLERANCE, Priors, priors_by_class
from minrisk.core.decision.posteriors import ROUNDING, checked_posterior
from minrisk.core.densities.independent import feature_names
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.shapley import Shapley
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import NEVER, Value, each, joined, total, where
from minrisk.core.rows.schema import Schema
from minrisk.core.rows.table import Rows


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Scores(PosteriorModel):
    """A model whose probabilities are columns of the rows, such as a bank's own probability of default.

    A row whose scores are all blank gets no action.

    Parameters
    ----------
    columns
        From each class to the column that holds its probability.
    classes
        All the classes, in order. One of them may then have no column, and takes the rest.
    priors
        The classes' shares of the rows that the scores were learned from, which `with_priors` needs.

    Examples
    --------
    >>> model = mr.Scores({"bad": "pd"}, classes=["good", "bad"], priors={"good": 0.5, "bad": 0.5})
    >>> model.with_priors({"good": 0.9, "bad": 0.1}).posterior({"pd": 0.75})
    array([[0.75, 0.25]])
    """

    saved_as = "scores"

    columns: Mapping[Label, Name]

    def __init__(
        self,
        columns: Mapping[Any, Name],
        *,
        classes: Iterable[Any] | None = None,
        priors: Priors | None = None,
    ) -> None:
        if not isinstance(columns, Mapping) or not columns:
            raise InputError("Scores takes a mapping from classes to their columns, such as {'bad': 'pd'}.")
        labels = distinct_labels(columns if classes is None else classes, "classes")
        matcher = Matcher(labels)
        owners = distinct_labels(
            [labels[matcher.index(label, "classes")] for label in columns], "scores' classes"
        )
        if len(labels) < 2 or len(labels) - len(owners) > 1:
            raise InputError(
                f"The classes are {listing(labels)}, with a column for {listing(owners)}. "
                "List two or more in `classes` (--classes), and give a column to all but at most one."
            )
        features = feature_names(list(columns.values()))
        vars(self).update(
            classes=labels,
            features=features,
            columns=FrozenMap(zip(owners, features, strict=True)),
            priors=None if priors is None else priors_by_class(priors, labels),
            sought=owners[0] if len(features) == 1 else None,
            value_range=(0.0, 1.0) if len(features) == 1 else None,
        )

    def log_posterior(self, rows: Any) -> Floats:
        """ln P(class | x), of shape (rows, classes)."""
        return log(self.posterior(rows))

    def _posterior(self, rows: Rows) -> Floats:
        given = rows.matrix(self.features)
        if (wrong := (given < 0) | (given > 1 + SUM_TOLERANCE)).any():
            row, column = np.argwhere(wrong)[0]
            raise RowError(
                f"Column {self.features[column]!r} holds {given[row, column]:g} in ",
                row,
                ". Give probabilities from 0 to 1, not scores or percentages.",
            )
        posterior = np.repeat(np.maximum(1 - given.sum(axis=1, keepdims=True), 0), len(self.classes), axis=1)
        posterior[:, self._owners] = given
        return checked_posterior(posterior, self.classes)

    def plan(self, inputs: Inputs) -> Value:
        inputs.limit = 1e100
        given = inputs.numbers(self.features)
        whole = total(given)
        rest = each("maximum", 1 - whole, 0)
        p = joined(
            given[self._owners.index(at)] if at in self._owners else rest for at in range(len(self.classes))
        )
        wrong = joined([given < 0, given > 1 + SUM_TOLERANCE, each("absolute", total(p) - 1) > ROUNDING])
        inputs.faults.append(each("fill", total(wrong), 1))
        return where(p > 0, each("log", p), NEVER) - np.where(self.log_priors > -np.inf, self.log_priors, 0)

    @property
    def _owners(self) -> list[int]:
        return list(map(self.classes.index, self.columns))

    def _own_schema(self) -> Schema:
        return self._typed_schema({})

    def contributions(self, rows: Rows, pair: Ints, shapley: Shapley) -> tuple[Floats, Floats]:
        """Each column speaks for its own class, and all share alike in the class that takes the rest."""
        speaks = np.full((len(self.classes), len(self.features)), 1 / len(self.features))
        speaks[self._owners] = np.eye(len(self.features))
        logs = self.scaled_log_likelihood(rows)[np.arange(len(rows)), pair, None]
        first, second = np.where(speaks[pair] > 0, logs, 0) * speaks[pair]
        return np.subtract(*self.log_priors[pair]), first - second

    @property
    def title(self) -> str:
        return "Scores: " + ", ".join(f"{name!r} is P({label})" for label, name in self.columns.items())
