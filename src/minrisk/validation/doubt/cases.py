"""Weighted rows with their costs, under many values of the parameters at once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.labels import match_names
from minrisk.core.decision.formula import Formula
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.parameters import LEVELS, sobol
from minrisk.core.rows.table import Rows

Draws: TypeAlias = Mapping[str, Floats]
"""Values of some parameters, as many of each."""

_BLOCK = 2**16  # Draws × rows that are held at a time.


@dataclass(frozen=True, eq=False)
class Cases:
    loss: Loss
    columns: Rows | None  # Those that the loss's formulas use.
    weights: Floats
    beliefs: Floats  # The probability of each class under each action, as (rows, actions or 1, classes).

    def belief(self, action: int, label: int) -> Floats:
        return self.beliefs[:, action % self.beliefs.shape[1], label]

    def knowing(self, *names: str) -> "Cases":
        """With these parameters left to be drawn. Each cell is its mean over the others."""
        others = {name: value for name, value in self.loss.parameters.items() if name not in names}
        return replace(self, loss=Loss(self.loss.as_mapping(), parameters=others))

    def take(self, index: Ints, weights: Floats) -> "Cases":
        columns = None if self.columns is None else self.columns.take(index)
        return Cases(self.loss.take(index), columns, weights, self.beliefs[index])

    def values(self, formula: Formula, draws: Draws) -> Floats:
        """As (draws, rows), or whatever broadcasts to that."""
        drawn, rows = match_names(formula.columns, draws), self.columns or Rows({}, 0)
        return formula.evaluate(
            lambda name: draws[drawn[name]][:, None] if name in drawn else rows.numbers(name), rows.labels
        )

    def risks(self, draws: Draws) -> Floats:
        """As (actions, draws, rows), with 0·∞ = 0. With no parameter to draw there is one draw."""
        risks = np.zeros(
            (len(self.loss.actions), max(map(len, draws.values()), default=1), len(self.weights))
        )
        for action, row in enumerate(self.loss.cells):
            for label, cell in enumerate(row):
                p = self.belief(action, label)
                costs = self.values(cell, draws) if isinstance(cell, Formula) else cell
                with np.errstate(invalid="ignore"):
                    risks[action] += p * (costs if p.all() else np.where(p, costs, 0))
        return risks

    def blocks(self, draws: Draws) -> Iterator[Draws]:
        """The draws, few enough at a time to keep memory small."""
        step = max(_BLOCK // len(self.weights), 1)
        for start in range(0, max(map(len, draws.values())), step):
            yield {name: values[start : start + step] for name, values in draws.items()}


def drawn(loss: Loss, count: int, rng: np.random.Generator) -> tuple[Draws, Floats]:
    """Evenly spread values of the uncertain parameters, and one more number from 0 to 1 for each draw."""
    dimensions = len(loss.uncertain) + 1
    *places, spare = sobol(dimensions, count) ^ rng.integers(LEVELS, size=(dimensions, 1))
    pairs = zip(loss.uncertain.items(), places, strict=True)
    return {name: each.equally_likely[at] for (name, each), at in pairs}, (spare + 0.5) / LEVELS


def sampled(sizes: Floats, order: Ints, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Rows taken at even steps along their `sizes` in this order, and how many rows each stands for."""
    if len(index := np.flatnonzero(sizes)) <= count:
        return index, np.ones(len(index))
    reached = sizes[order].cumsum()
    step = reached[-1] / count
    places = reached.searchsorted((np.arange(count) + 1 - rng.random()) * step)
    index, times = np.unique(order[np.minimum(places, len(order) - 1)], return_counts=True)
    return index, times * step / sizes[index]
