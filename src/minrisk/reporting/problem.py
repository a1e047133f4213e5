"""A model, its loss and any rows, checked once and ready for every part of the page."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from minrisk.analysis.evaluation import score
from minrisk.analysis.labelled import Labelled
from minrisk.analysis.rates.structure import line, modelled
from minrisk.analysis.scorecard import Evaluation
from minrisk.arrays import Floats, Seed
from minrisk.decision.loss import Loss, aligned
from minrisk.errors import InputError, listing
from minrisk.labels import Name
from minrisk.learning.chunks import Chunk
from minrisk.learning.options import Options
from minrisk.models.base import BaseModel
from minrisk.models.calibration import Calibration
from minrisk.models.model import Model
from minrisk.plot.palette import action_colours
from minrisk.probabilities import Priors, generator
from minrisk.reporting.wording import digits_for
from minrisk.rows import Rows

_DRAWS = 20_000


@dataclass(frozen=True, eq=False)
class Problem:
    """What a report on a model is about. Where the rows have classes, those without one are gone."""

    model: BaseModel
    loss: Loss
    seed: Seed
    rows: Rows | None = None
    labelled: Labelled | None = None
    evaluation: Evaluation | None = None

    @classmethod
    def of(
        cls, model: BaseModel, loss: Loss | None, rows: Any, target: Any, priors: Priors | None, seed: Seed
    ) -> "Problem":
        model = model if priors is None else model.with_priors(priors)
        costs = aligned(loss, model.classes)
        if rows is None:
            if target is not None:
                raise InputError("A target names the rows' column of classes. Give rows (--data) too.")
            if costs._numbers is None:
                cause = f", by {listing(costs.columns)}" if costs.columns else ""
                raise InputError(
                    f"The loss differs from row to row{cause}. "
                    "Give rows (--data) to find its cost on, or put typical values in its place."
                )
            return cls(model, costs, seed)
        read = model._read(rows, costs.columns)
        if not len(read):
            raise InputError("There are no rows to report on. Give some, or leave them out.")
        if target is None:
            return cls(model, costs, seed, read)
        evaluation = score(model, rows, target, costs, priors=priors)
        labelled = Labelled.of(Chunk.read(rows, target, None, Options()), read, model.classes, costs, priors)
        return cls(model, labelled.loss, seed, read.take(labelled.kept), labelled, evaluation)

    @cached_property
    def varying(self) -> Mapping[tuple[int, int], Floats]:
        """For each cell (action, class) of the loss that differs by row, its value in every row."""
        return {
            (action, label): np.asarray(self.loss._values(action, label, len(self.rows or ()), self.rows))
            for action, row in enumerate(self.loss._cells)
            for label, cell in enumerate(row)
            if not isinstance(cell, float)
        }

    def matrix(self, varying: Mapping[tuple[int, int], float]) -> Floats:
        """The loss (actions, classes), with these numbers in the cells that differ by row."""
        rows = enumerate(self.loss._cells)
        return np.array([[varying.get((a, c), cell) for c, cell in enumerate(row)] for a, row in rows])

    @cached_property
    def typical(self) -> Loss:
        """The loss with each cell that differs by row at its median, for thresholds and figures."""
        medians = {
            place: float(np.quantile(values, 0.5, method="lower")) for place, values in self.varying.items()
        }
        actions, classes = self.loss.actions, self.loss.classes
        return Loss.from_matrix(self.matrix(medians), actions=actions, classes=classes, rows_are="actions")

    @property
    def colours(self) -> list[str]:
        """Those that the figures give the actions."""
        return action_colours(self.typical.matrix())

    @property
    def counts_errors(self) -> bool:
        """Whether the loss is zero-one, so that a cost is a rate of errors."""
        classes = self.model.classes
        same = self.loss.actions == classes and not self.varying
        return same and np.array_equal(self.loss.matrix(), 1 - np.eye(len(classes)))

    @property
    def calibration(self) -> Calibration | None:
        return self.model.calibration if isinstance(self.model, Model) else None

    @property
    def features(self) -> tuple[Name, ...]:
        """Those that bear on a decision."""
        return modelled(self.model)

    @cached_property
    def places(self) -> Floats | None:
        """For a model whose regions lie on a line, an ascending grid over where its classes' cases fall."""
        if self.calibration is not None or not isinstance(self.model, Model) or line(self.model) is None:
            return None
        classes = np.arange(_DRAWS) % len(self.model.classes)
        drawn = self.model._draw(classes, generator(self.seed)).numbers(self.features[0])
        steps = np.linspace(0, 1, 500)  # Even steps cover the gaps, and quantiles the crowded places.
        return np.unique(np.r_[np.quantile(drawn, steps), drawn.min() + steps * np.ptp(drawn)])

    @property
    def digits(self) -> int:
        """How many significant digits tell the `places` apart."""
        assert self.places is not None
        return digits_for(np.abs(self.places).max(), float(np.ptp(self.places)))
