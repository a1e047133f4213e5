"""A model seen along one feature: places to draw at, and the stretch that each action owns."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.analysis.rates.structure import line, modelled, rows_of
from minrisk.arrays import Floats
from minrisk.decision.loss import Loss, aligned
from minrisk.errors import InputError
from minrisk.labels import Matcher, Name
from minrisk.models.base import BaseModel, normalised
from minrisk.models.model import Model
from minrisk.models.rules import BayesRule
from minrisk.networks.model import NetworkModel
from minrisk.plot.canvas import checked_limits
from minrisk.plot.spread import (
    blends,
    column_of,
    continuous,
    extent,
    most_telling,
    require,
    unseen,
    values_of,
)
from minrisk.rows import Rows

_PLACES = 400


@dataclass(frozen=True, eq=False)
class Line:
    """A discrete feature's `values` stand at x = 0, 1, 2 and so on; a continuous one has none."""

    feature: Name
    values: list[Any]
    x: Floats
    log_likelihood: Floats  # (places, classes)
    stretches: list[tuple[float, float, int]]  # Low, high and action, from left to right.
    limits: tuple[float, float]
    loss: Loss
    rule: BayesRule
    note: str

    @classmethod
    def of(cls, model: BaseModel, loss: Loss | None, feature: Name | None, limits: Any) -> "Line":
        require(model, BaseModel, "a Model, or network.model(variable)")
        name, costs = _chosen(model, feature), aligned(loss, model.classes)
        seen = model.marginal(name) if isinstance(model, Model) else model
        rule, ends = (
            BayesRule.of(seen, costs.matrix()),
            None if limits is None else checked_limits(limits, (2,)),
        )
        if isinstance(seen, Model) and (densities := line(seen)):
            values, (cuts, chosen) = list[Any](), densities.intervals(rule)
            low, high = extent(seen, 3.7)[0] if ends is None else ends
            x = _places(seen, low, high, cuts)
            log_likelihood = seen._plain_log_likelihood(Rows.of_array(x[:, None], seen.features))
            finite = log_likelihood.max(axis=1) < 700  # A pole has no height to draw.
            x, log_likelihood = x[finite], log_likelihood[finite]
        else:
            values, log_likelihood = _by_value(seen, name)
            x, chosen = np.arange(len(values), dtype=np.float64), rule.choose_from(log_likelihood)
            cuts, (low, high) = x[1:] - 0.5, (-0.5, len(x) - 0.5)
        stretches = _stretches(np.clip([low, *cuts, high], low, high), chosen.tolist(), len(costs.actions))
        return cls(
            name, values, x, log_likelihood, stretches, (low, high), costs, rule, unseen(model, [name])
        )

    @property
    def posterior(self) -> Floats:
        return normalised(self.rule.slope * self.log_likelihood + self.rule.log_priors)


def _chosen(model: BaseModel, feature: Name | None) -> Name:
    if feature is not None:
        name = model.features[Matcher(model.features).index(feature, "features")]
        if name not in modelled(model):
            raise InputError(f"The model ignores {name!r}, so it has no density. Name another feature.")
        return name
    if isinstance(model, Model) and (numeric := continuous(model)):
        return most_telling(model, numeric)[0] if len(numeric) > 1 else numeric[0]
    if not modelled(model):
        raise InputError(
            "The model uses no feature, so there is no line to draw. Fit it to columns that vary."
        )

    def hit_rate(name: Name) -> float:
        seen = model.marginal(name) if isinstance(model, Model) else model
        return float(np.exp(_by_value(seen, name)[1] + model._log_priors).max(axis=1).sum())

    return max(modelled(model), key=hit_rate)


def _by_value(seen: BaseModel, name: Name) -> tuple[list[Any], Floats]:
    """A discrete feature's values, and their log-likelihoods."""
    if isinstance(seen, NetworkModel):
        values = list(seen.network.nodes[name].states)
    else:
        assert isinstance(seen, Model)
        name = seen.features[0]
        values = values_of(seen, name)
    return values, seen.log_likelihood(rows_of(seen, {name: column_of(values)}, len(values)))


def _places(seen: Model, low: float, high: float, cuts: Floats) -> Floats:
    """An even grid, the cuts, and more places across any peak that is too narrow for the grid."""
    peaks = [(each.mean[0], each.covariance[0, 0] ** 0.5) for blend in blends(seen) for _, each in blend]
    close = [mean + sd * np.linspace(-4, 4, 65) for mean, sd in peaks if sd < (high - low) / 50]
    x = np.unique(np.concatenate([np.linspace(low, high, _PLACES + 1), cuts, *close]))
    return x[(low <= x) & (x <= high)]


def _stretches(edges: Floats, chosen: list[int], actions: int) -> list[tuple[float, float, int]]:
    """Neighbours with one action joined, and without what is out of sight or impossible."""
    stretches, start = [], 0
    for action, run in itertools.groupby(chosen):
        stop = start + len(list(run))
        if action < actions and edges[start] < edges[stop]:
            stretches.append((float(edges[start]), float(edges[stop]), action))
        start = stop
    return stretches
