"""A model seen along one feature: places to draw at, and the stretch that each action owns."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import Matcher, Name
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.packed import used
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.model import Model, with_densities
from minrisk.core.models.normalising import normalised
from minrisk.core.rows.columns import Coded, Column
from minrisk.core.rows.table import Rows
from minrisk.core.rules.bayes import BayesRule
from minrisk.core.rules.rule import Rule
from minrisk.plot.canvas import checked_limits
from minrisk.plot.spread import blends, continuous, draws, extent, most_telling, small_print, unseen_note
from minrisk.theory.rates.on_line import Line
from minrisk.theory.rates.structure import line, rows_of
from minrisk.theory.rates.switches import runs, switches

_PLACES = 400
_FIGURE = "This figure"
_NOWHERE = np.empty(0)


@dataclass(frozen=True, eq=False)
class LineView:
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
    posterior: Floats  # (places, classes)
    densities: Line | None

    @classmethod
    def of(cls, decider: Rule, feature: Name | None, limits: Any, marks: Floats = _NOWHERE) -> "LineView":
        """The `marks` are places that must be drawn at."""
        model, costs, name = decider.model, decider.loss, _line_feature(decider.model, feature)
        seen = with_densities(model, _FIGURE).marginal(name) if model.parts else model
        rule, ends = decider.bayes_rules(seen)[0][1], None if limits is None else checked_limits(limits, (2,))
        values: list[Any] = []
        if densities := line(seen):
            seen, (cuts, chosen) = with_densities(seen, _FIGURE), densities.intervals(rule)
            low, high = extent(seen, 3.7)[0] if ends is None else ends
            if ends is None and len(marks):
                margin = (high - low) / 20
                low, high = min(low, marks.min() - margin), max(high, marks.max() + margin)
            x = _places(seen, low, high, np.r_[cuts, marks])
            log_likelihood = seen.plain_log_likelihood(Rows.of_array(x[:, None], seen.features))
            finite = log_likelihood.max(axis=1) < 700  # A pole has no height to draw.
            x, log_likelihood = x[finite], log_likelihood[finite]
        elif values := _values(seen, name):
            log_likelihood = _along(seen, name, _column_of(values))
            x, chosen = np.arange(len(values), dtype=np.float64), rule.choose_from(log_likelihood)
            cuts, (low, high) = x[1:] - 0.5, (-0.5, len(x) - 0.5)
        else:
            low, high = _range(seen, name) if ends is None else ends
            x = np.linspace(low, high, _PLACES + 1)
            cuts, chosen = switches(lambda x: rule.choose_from(_along(seen, name, x)), x, np.empty(0))
            x = np.union1d(x, cuts)
            log_likelihood = _along(seen, name, x)
        stretches = stretches_of((low, high), cuts, chosen, len(costs.actions))
        own = BayesRule.of(seen, rule.matrix)
        note = small_print(decider, unseen_note(model, [name]))
        posterior = normalised(own.slope * log_likelihood + own.log_priors)
        return cls(
            name, values, x, log_likelihood, stretches, (low, high), costs, rule, note, posterior, densities
        )

    @property
    def cuts(self) -> list[float]:
        """Those that are in sight."""
        return sorted({end for stretch in self.stretches for end in stretch[:2]} - set(self.limits))

    def dodged(self, index: int, count: int) -> Floats:
        """The places of one of several curves. Pins stand side by side."""
        return self.x + (0.7 * ((index + 0.5) / count - 0.5) if self.values else 0)


def _line_feature(model: PosteriorModel, feature: Name | None) -> Name:
    if feature is not None:
        name = model.features[Matcher(model.features).index(feature, "features")]
        if name not in model.modelled:
            raise InputError(f"The model ignores {name!r}, so it has no density. Name another feature.")
        return name
    if not model.modelled:
        raise InputError(
            "The model uses no feature, so there is no line to draw. Fit it to columns that vary."
        )
    if len(model.modelled) == 1:
        return model.modelled[0]
    if numeric := continuous(model):
        return most_telling(with_densities(model, _FIGURE), numeric)[0] if len(numeric) > 1 else numeric[0]

    def sway(name: Name) -> float:
        """How often the feature alone would find the class; or else how far it moves the probabilities."""
        seen = with_densities(model, _FIGURE).marginal(name) if model.parts else model
        values = _values(seen, name)
        logs = _along(seen, name, _column_of(values) if values else np.linspace(*_range(seen, name), 9))
        if values and model.is_generative:
            return float(np.exp(logs + model.log_priors).max(axis=1).sum())
        return float(np.ptp(normalised(logs + model.log_priors), axis=0).max())

    return max(model.modelled, key=sway)


def _values(seen: PosteriorModel, name: Name) -> list[Any]:
    """A discrete feature's labels, or its numbers that are not rare; and none for a continuous one."""
    if seen.parts:
        model, name = with_densities(seen, _FIGURE), seen.features[0]
        if name in model.values:
            return list(model.values[name])
        low, high = np.quantile(draws(model, [name]), [0.001, 0.999], axis=1)
        return list(range(math.floor(low.min()), math.ceil(high.max()) + 1))
    if seen.is_generative:
        return list(seen.generative(_FIGURE).values.get(name, ()))
    if name in seen.categories or seen.reference is None or seen.reference.kind(name) == "number":
        return list(seen.categories.get(name, ()))
    return list(used(seen.reference.labels(name)).values)


def _column_of(values: list[Any]) -> Coded:
    return Coded(tuple(values), np.arange(len(values)))


def _range(model: PosteriorModel, name: Name) -> tuple[float, float]:
    if model.value_range:
        return model.value_range
    rows = model.reference
    if model.is_generative:
        rows = model.read(model.generative(_FIGURE).sample(2000, seed=0))
    if rows is None:
        raise InputError(f"The model does not know the range of {name!r}. Give `limits`.")
    low, high = np.nanquantile(rows.numbers(name), [0.002, 0.998]).tolist()
    return (low, high) if low < high else (low - 1, high + 1)


def _along(seen: PosteriorModel, name: Name, column: Column) -> Floats:
    """The log-likelihoods as one feature varies. The others are not observed, or else are typical."""
    name = seen.features[0] if seen.parts else name
    if seen.is_generative:
        return seen.generative(_FIGURE).log_likelihood(rows_of(seen, {name: column}, len(column)))
    first = np.zeros(len(column), np.intp)
    others = {other: _typical(seen, other)[first] for other in seen.features if other != name}
    return seen.scaled_log_likelihood(rows_of(seen, {**others, name: column}, len(column)))


def _typical(model: PosteriorModel, name: Name) -> Column:
    """The median or the commonest value, as one row."""
    if (rows := model.reference) is None:
        raise InputError(
            "This figure holds the other features at typical values, which only a model from `fit` knows. "
            "Draw roc, calibration or outcomes from labelled rows instead."
        )
    if rows.kind(name) == "number":
        ordered = np.sort(rows.numbers(name))  # Blanks go last.
        return ordered[[np.count_nonzero(rows.observed(name)) // 2]]
    labels = rows.labels(name)
    return replace(labels, codes=np.array([np.bincount(labels.codes + 1).argmax() - 1]))


def _places(seen: Model, low: float, high: float, cuts: Floats) -> Floats:
    """An even grid, the cuts, and more places across any peak that is too narrow for the grid."""
    peaks = [(each.mean[0], each.covariance[0, 0] ** 0.5) for blend in blends(seen) for _, each in blend]
    close = [mean + sd * np.linspace(-4, 4, 65) for mean, sd in peaks if sd < (high - low) / 50]
    x = np.unique(np.concatenate([np.linspace(low, high, _PLACES + 1), cuts, *close]))
    return x[(low <= x) & (x <= high)]


def stretches_of(
    limits: tuple[float, float], cuts: Floats, chosen: Ints, actions: int
) -> list[tuple[float, float, int]]:
    """Neighbours with one action joined, and without what is out of sight or impossible."""
    found = runs(np.clip([limits[0], *cuts, limits[1]], *limits), chosen)
    return [(low, high, action) for (low, high), action in found if action < actions and low < high]
