"""Each action's probability under past practice, estimated from the features."""

from dataclasses import replace

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.errors import withheld
from minrisk.core.learning.chunks import Chunk
from minrisk.core.learning.methods import learner_for
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.columns import coded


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
