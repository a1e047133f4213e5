"""Every row that discrete features can form, where there are few enough to sum."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from minrisk.analysis.rates.points import Batch, Points, pooled
from minrisk.analysis.rates.structure import leaves, modelled, possible_classes, rows_of
from minrisk.analysis.rates.table import Rates
from minrisk.arrays import Floats, Ints, log, spans
from minrisk.columns import Coded
from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.categorical import Categorical
from minrisk.densities.foreign import SciPy
from minrisk.errors import TooLargeError
from minrisk.labels import Label, Name
from minrisk.models.base import BaseModel
from minrisk.models.model import Model
from minrisk.rows import Rows

if TYPE_CHECKING:
    from minrisk.networks.model import NetworkModel

MOST_CELLS = 2**23  # Rows × classes.
_SPAN = 2**15
_BEYOND_FLOATS = -750.0

Values = tuple[Label, ...] | Floats  # A feature's labels, or its numbers.


def deciding_features(model: BaseModel) -> tuple[Name, ...]:
    """The features that the posterior of a complete row depends on: in a network, the Markov blanket."""
    if isinstance(model, Model):
        return modelled(model)
    network, variable = cast("NetworkModel", model).network, cast("NetworkModel", model).variable
    families = [(name, *node.parents) for name, node in network.nodes.items()]
    blanket = {name for family in families if variable in family for name in family}
    return tuple(name for name in model.features if name in blanket)


class Enumeration:
    """A network's likelihoods come whole, as a `table` (rows, classes); a model's are computed in spans."""

    name = "enumeration"

    def __init__(self, model: BaseModel, values: Mapping[Name, Values], table: Floats | None = None) -> None:
        self._model, self._values, self._table = model, values, table
        size = math.prod(map(len, values.values()))
        self._numbers = np.arange(size) if table is None else np.flatnonzero(table.any(axis=1))

    @classmethod
    def of(cls, model: BaseModel, features: Sequence[Name]) -> "Enumeration | None":
        """Over at least these features, or None if they are continuous or too many."""
        if isinstance(model, Model):
            values = _values(model)
            return cls(model, values) if values is not None and _fits(model, values) else None
        network, possible = cast("NetworkModel", model), possible_classes(model)
        states = {name: network.network.nodes[name].states for name in features}
        if not _fits(model, states):
            return None
        try:
            joint = network.with_priors(possible / possible.sum())._joint(features, None)
        except TooLargeError:
            return None
        return cls(model, states, joint.T.reshape(-1, len(model.classes)) * possible.sum())

    def points(self) -> Points:
        return Points(self.name, [self._batch(numbers) for numbers in self._spans()])

    def rates_of(self, choose: Callable[[Rows], Ints], actions: int) -> Rates:
        """Of a rule known only by its actions. It is never asked about a row that cannot occur."""
        tallies = []
        for numbers in self._spans():
            batch, chosen = self._batch(numbers), np.full(len(numbers), actions)
            if (possible := batch.log_likelihood.max(axis=1) > -np.inf).any():
                chosen[possible] = choose(self._rows(numbers[possible]))
            tallies.append(batch.tally(chosen, actions))
        return pooled(tallies)

    def _spans(self) -> list[Ints]:
        return [self._numbers[span] for span in spans(len(self._numbers), _SPAN)]

    def _rows(self, numbers: Ints) -> Rows:
        """The rows with these numbers, whose digits are the features' values, the first changing fastest."""
        columns: dict[Name, Any] = {}
        for name, values in self._values.items():
            numbers, codes = np.divmod(numbers, len(values))
            columns[name] = Coded(values, codes) if isinstance(values, tuple) else values[codes]
        return rows_of(self._model, columns, len(numbers))

    def _batch(self, numbers: Ints) -> Batch:
        table = self._table
        logs = self._model._log_likelihood(self._rows(numbers)) if table is None else log(table[numbers])
        return Batch(np.asfortranarray(logs), np.zeros(len(numbers)))


def _fits(model: BaseModel, values: Mapping[Name, Values]) -> bool:
    return math.prod(map(len, values.values())) * len(model.classes) <= MOST_CELLS


def _values(model: Model) -> dict[Name, Values] | None:
    numbers: dict[Name, list[Floats]] = {}
    for names, leaf in (each for part in model._parts.values() for each in leaves(part)):
        if isinstance(leaf, Categorical):
            continue
        counts = (
            _counts(leaf.source) if isinstance(leaf, SciPy) and leaf.discrete and len(names) == 1 else None
        )
        found = np.arange(2.0) if isinstance(leaf, Bernoulli) else counts
        if found is None:
            return None
        for name in names:
            numbers.setdefault(name, []).append(found)
    return {**model._categories, **{name: _joined(found) for name, found in numbers.items()}}


def _joined(found: list[Floats]) -> Floats:
    """All the values, and the whole numbers between them, where far-apart classes make their rare errors."""
    values = np.unique(np.concatenate(found))
    fill = (values % 1 == 0).all() and np.ptp(values) < 16 * len(values)
    return np.arange(values[0], values[-1] + 1) if fill else values


def _counts(frozen: Any) -> Floats | None:
    """The values of a SciPy distribution whose probability a float can hold, unless they are too many."""
    low, high = frozen.support()
    if hasattr(frozen.dist, "xk"):
        return np.asarray(frozen.dist.xk + (low - frozen.dist.xk.min()), dtype=np.float64)
    middle, steps = float(frozen.median()), 2.0 ** np.arange(0, math.log2(MOST_CELLS), 0.25) // 1
    ends = []
    for places in (np.maximum(middle - steps, low), np.minimum(middle + steps, high)):
        with np.errstate(all="ignore"):
            alive = np.flatnonzero(
                (frozen.logpmf(places) > _BEYOND_FLOATS) & (low < places) & (places < high)
            )
        if len(alive) and alive[-1] == len(steps) - 1:
            return None
        ends.append(places[alive[-1] + 1 if len(alive) else 0])
    return np.arange(ends[0], ends[1] + 1)
