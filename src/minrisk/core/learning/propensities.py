"""Each action's probability under past practice, estimated from the features."""

from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.errors import RowError, withheld
from minrisk.core.base.labels import plain
from minrisk.core.learning.chunks import Chunk, column_for
from minrisk.core.learning.methods import learner_for
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.columns import Coded, coded
from minrisk.core.rows.table import Rows


def cross_fitted_propensities(
    chunk: Chunk, taken: Ints, *, method: str = "best", seed: int = 0, time_budget: float | None = None
) -> tuple[PosteriorModel, Floats]:
    """A model of the action taken, and P(action | x) as (rows, actions) from fits that had not seen the row.

    `taken` counts the actions from 0, and each occurs. The chunk gives the features, the weights, which are
    above zero, and the groups and times that the folds obey.
    """
    learner = learner_for(method, seed=seed, time_budget=time_budget)
    layout = replace(chunk.layout, target="action", leaks_checked=True)  # A past rule follows its columns.
    with withheld():  # The fit of the classes says what there is to say of the columns.
        model, log_posterior = learner.cross_fit(replace(chunk, labels=coded(taken), layout=layout))
    return model, np.exp(log_posterior)


def stated_propensities(rows: Rows, stated: Any, taken: Coded, start: int) -> Floats:
    if stated is None:
        return np.full(len(rows), np.nan)
    given = np.full(len(rows), stated) if type(plain(stated)) is float else stated
    found = Rows({"propensity": column_for(rows, given, "propensity")}, len(rows)).numbers("propensity")
    if (wrong := ~((found > 0) & (found <= 1)) & (taken.codes >= 0)).any():
        raise RowError(
            "The propensity of ",
            start + int(wrong.argmax()),
            f" is {found[wrong.argmax()]:g}. Give the probability of the action that the row got: above 0, "
            "and at most 1.",
        )
    return found
