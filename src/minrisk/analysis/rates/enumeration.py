"""Every row that discrete features can form, where there are few enough to sum."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from minrisk.analysis.rates.points import Batch, Points, pooled
from minrisk.analysis.rates.structure import leaves, modelled, rows_of
from minrisk.analysis.rates.table import Rates
from minrisk.arrays import Floats, Ints, spans
from minrisk.columns import Coded
from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.categorical import Categorical
from minrisk.densities.foreign import SciPy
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
    name = "enumeration"

    def __init__(self, model: BaseModel, values: Mapping[Name, Values]) -> None:
        self._model, self._values = model, values
        self._spans = list(spans(math.prod(map(len, values.values())), _SPAN))

    @classmethod
    def of(cls, model: BaseModel, features: Sequence[Name]) -> "Enumeration | None":
        """Over at least these features. A network's other variables are summed out by inference."""
        if isinstance(model, Model):
            values = _values(model)
        else:
            values = {name: cast("NetworkModel", model).network.nodes[name].states for name in features}
        if values is None or math.prod(map(len, values.values())) * len(model.classes) > MOST_CELLS:
            return None
        return cls(model, values)

    def _rows(self, span: slice) -> Rows:
        columns: dict[Name, Any] = {}
        rest = np.arange(span.start, span.stop)
        for name, values in self._values.items():
            rest, codes = np.divmod(rest, len(values))
            columns[name] = Coded(values, codes) if isinstance(values, tuple) else values[codes]
        return rows_of(self._model, columns, len(rest))

    def _batch(self, rows: Rows) -> Batch:
        return Batch(np.asfortranarray(self._model._log_likelihood(rows)), np.zeros(len(rows)))

    def points(self) -> Points:
        return Points(self.name, [self._batch(rows) for rows in map(self._rows, self._spans)])

    def rates_of(self, choose: Callable[[Rows], Ints], actions: int) -> Rates:
        """Of a rule known only by its actions. It is never asked about a row that cannot occur."""
        tallies = []
        for rows in map(self._rows, self._spans):
            batch, chosen = self._batch(rows), np.full(len(rows), actions)
            if (possible := batch.log_likelihood.max(axis=1) > -np.inf).any():
                chosen[possible] = choose(rows.take(possible))
            tallies.append(batch.tally(chosen, actions))
        return pooled(tallies)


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
