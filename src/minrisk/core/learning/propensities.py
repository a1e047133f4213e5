"""Each action's probability under past practice: estimated from the features, or stated and checked."""

from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.errors import InputError, RowError, withheld
from minrisk.core.base.labels import plain
from minrisk.core.learning.chunks import Chunk, column_for
from minrisk.core.learning.methods import learner_for
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.columns import Coded, coded
from minrisk.core.rows.table import Rows

_BANDS = 5  # Of the propensities, in each of which the actions are counted.
_LUCK = 5  # Standard errors.
_MISPLACED = 0.02  # Of all the rows. Propensities that were estimated elsewhere are a little off.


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


def check_propensities(done: Floats, practice: Floats, chunk: Chunk) -> None:
    """Each action must have been taken about as often as its chances say. Both are (rows, actions).

    With two actions all the chances are known, and must hold among the rows of low and of high chances alike.
    """
    weights, drawn_with = chunk.mass / chunk.mass.sum(), np.arange(len(chunk))
    if chunk.keys is not None and not np.isnan(chunk.keys[:, 0]).any():  # One draw may serve a whole group.
        drawn_with = np.unique(chunk.keys[:, 0], return_inverse=True)[1]

    def luck(spreads: Floats) -> float:
        return _LUCK * float(np.linalg.norm(np.bincount(drawn_with, weights * spreads)))

    inverses = done / np.maximum(practice, 1e-100)
    is_wrong = any(weights @ each - 1 > max(luck(each), 0.1) for each in inverses.T)
    own, tried = (done * practice).sum(axis=1), np.flatnonzero(done.any(axis=0))
    if len(tried) == 1:  # No draw ever went another way.
        is_wrong |= -np.log(own[np.unique(drawn_with, return_index=True)[1]]).sum() > _LUCK**2
    elif not np.ptp(own) and own[0] < 1:  # One number for all can be no more than an equal share.
        is_wrong |= own[0] * len(tried) > 1 + _MISPLACED * len(tried) and len(own) >= _LUCK**2
    if len(tried) == 2:
        got, chance = done[:, tried[0]], practice[:, tried[0]]
        # Rounded, or 0.2 and 1 − 0.8 would fall in two bands, and the band would tell the action.
        band = np.minimum(np.floor(np.round(chance * _BANDS, 5)), _BANDS - 1)
        for rows in (band >= 0, *(band == number for number in range(_BANDS))):
            gap, spreads = abs(weights @ (rows * (got - chance))), np.sqrt(chance * (1 - chance)) * rows
            # A few rows have longer tails than the normal curve.
            is_wrong |= gap > max(luck(spreads) + 2 * weights.max(), _MISPLACED)
    if is_wrong:
        shares = ", ".join(f"{share:.0%}" for share in weights @ done[:, tried])
        raise InputError(
            f"The actions were not taken as often as the propensities say: their shares are {shares}. Give a "
            "column with each row's probability of the action that it got, which for an untreated row is "
            "that of no treatment, and keep the rows of every action. If one draw served several rows, name "
            "their `groups`. Or leave `propensity` out, to have it estimated."
        )
