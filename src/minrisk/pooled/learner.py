"""The methods "additive", "boosted" and "best", and their options."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import Label, Name
from minrisk.core.base.option_text import numbers_by_name
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.chunks import Chunk
from minrisk.core.learning.labelled_rows import keys_of_groups
from minrisk.core.learning.learner import ChunkLearner
from minrisk.core.learning.options import FEWEST_SAMPLED, is_within, option
from minrisk.core.learning.roles import column_uses
from minrisk.core.learning.sources import Local, Source
from minrisk.core.learning.statistics import Statistics
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.summary import ColumnUse

_TRAINING_ROWS = 200_000
_TRAINING_CELLS = 2**24
_CELLS_A_SECOND = 40_000  # An estimate and not a measurement, so that every run draws the same rows.


def _directions(values: Iterable[str]) -> dict[str, dict[str, int]] | None:
    """Values such as `income:bad=-1,age:bad=+1`. A column's name may itself hold colons."""
    found: dict[str, dict[str, int]] = {}
    for name, sign in numbers_by_name(values, "--monotone").items():
        column, _, label = name.rpartition(":")
        if not column or abs(sign) != 1:
            raise InputError(f"--monotone takes COLUMN:CLASS=+1 or -1, and {name}={sign:g} is not that.")
        found.setdefault(column.strip(), {})[label.strip()] = int(sign)
    return found or None


@dataclass(frozen=True, kw_only=True, eq=False)
class PooledLearner(ChunkLearner):
    """It learns from a bounded sample alone."""

    method: ClassVar[str]
    calibrates = True

    monotone: Mapping[Name, Mapping[Label, int]] | None = option(
        None,
        "COLUMN:CLASS=+1 or -1: that class's probability may only rise, or only fall, as the column rises.",
        _directions,
    )
    time_budget: float | None = option(None, "The seconds that a fit may take.")
    loss: Loss | None = option(None, None)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(
            "monotone",
            self.monotone is None or _are_directions(self.monotone),
            "For each column give a class and +1 if its probability may only rise with the column, or -1 if "
            "it may only fall: {'income': {'bad': -1}}",
        )
        timed = self.time_budget is None or (is_within(self.time_budget, 0, math.inf) and self.time_budget)
        self._check("time_budget", timed, "Give a number of seconds above 0")
        if not isinstance(self.loss, Loss | None):
            raise InputError(f"loss is a {type(self.loss).__name__}. Make one with Loss(...) or read_loss.")

    def sample_size(self, columns: int) -> int:
        in_time = (self.time_budget or math.inf) * _CELLS_A_SECOND / max(columns, 20)
        return int(min(_TRAINING_ROWS, _TRAINING_CELLS // max(columns, 1), max(in_time, FEWEST_SAMPLED)))

    def uses(self, statistics: Statistics) -> tuple[ColumnUse, ...]:
        return column_uses(statistics, by_ranks=True)

    def fit(self, source: Source[Chunk], *, novelty: bool = True) -> PosteriorModel:
        started = time.monotonic()
        from minrisk.pooled.learning.fitting import pooled_model  # Loads scikit-learn and SciPy.

        return pooled_model(source, self, started)[0]

    def cross_fit(self, chunk: Chunk) -> tuple[PosteriorModel, Floats]:
        """The pool has held rows out already. Of very many it holds some, and one row then matters little."""
        from minrisk.pooled.learning.fitting import pooled_model

        keys = keys_of_groups(np.arange(len(chunk))) if chunk.keys is None else chunk.keys  # Merges no rows.
        model, held, log_posterior = pooled_model(
            Local([[replace(chunk, keys=keys)]]), self, time.monotonic()
        )
        found = model.log_posterior(chunk.rows)
        found[held] = log_posterior
        return model, found


class AdditiveLearner(PooledLearner):
    """A logistic model with a smooth curve for each column."""

    method, rivals = "additive", ("boosted", "best")


class BoostedLearner(PooledLearner):
    """Gradient-boosted trees."""

    method, rivals = "boosted", ("additive", "best")


class BestLearner(PooledLearner):
    """Those and more, pooled by how they do on held-out rows."""

    method, rivals = "best", ("additive", "boosted")


def _are_directions(stated: Any) -> bool:
    return isinstance(stated, Mapping) and all(
        isinstance(signs, Mapping)
        and signs
        and all(is_within(s, -1, 1) and abs(s) == 1 for s in signs.values())
        for signs in stated.values()
    )
