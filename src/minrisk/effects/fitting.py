"""From past rows and their actions to a model of what each action does."""

from dataclasses import fields, replace
from typing import Any, cast

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints, frozen
from minrisk.core.base.errors import InputError, listing, warn
from minrisk.core.base.labels import Label
from minrisk.core.kernels.threads import one_blas_thread
from minrisk.core.learning.chunks import Chunk
from minrisk.core.learning.copies import fold_keys, originals
from minrisk.core.learning.learner import ChunkLearner
from minrisk.core.learning.packed import sorted_labels, used
from minrisk.core.learning.propensities import cross_fitted_propensities
from minrisk.core.measuring.evaluation import or_priors
from minrisk.core.measuring.logs import check_propensities
from minrisk.core.models.summary import FitSummary
from minrisk.core.rows.columns import coded
from minrisk.effects.history import MOST_ACTIONS, History, read_history
from minrisk.effects.learning import learned_effects
from minrisk.effects.model import ActionModel, ActionSummary, ActionUse, limited
from minrisk.pooled.learning.training import Training
from minrisk.pooled.model import Discriminative

_FEW = 5  # Outcomes. Fewer show nothing of an action.
_RARELY = 0.2  # Of an action's share of all rows. Where it is likelier than that, it counts as tried.
_NOTICEABLE = 0.01  # A share of the rows.
_EACH_FIT = 0.4  # Of the time budget.


def fit_with_actions(
    learner: ChunkLearner, rows: Any, target: Any, weights: Any, action: Any, propensity: Any
) -> ActionModel:
    """The learner fits the class, and a pooled one the past action. What both leave shows the effects."""
    learner = _checked(learner, action)
    history = read_history(rows, target, weights, action, propensity, learner)
    observed, unobserved = _counted_actions(history)
    history = history.expanded()
    chunk, taken = history.chunk, history.taken.recode([use.action for use in observed])[0]
    seen = chunk.counted() & (taken >= 0)
    practised = np.where(seen, taken, len(observed))
    kinds = practised + (len(observed) + 1) * (coded(chunk.labels).codes + 1)
    copies = originals(map(chunk.rows.column, chunk.rows.names), kinds)
    if chunk.keys is None and copies is not None:
        chunk = replace(chunk, keys=fold_keys(copies))

    is_plain_trial = propensity is not None and _is_plain_trial(history)
    method = "additive" if is_plain_trial else getattr(learner, "method", "additive")
    practice, chances = cross_fitted_propensities(
        chunk, practised, method=method, seed=learner.seed, time_budget=getattr(learner, "time_budget", None)
    )
    practice = cast("Discriminative", practice)
    chances, own = chances[:, : len(observed)], chances[np.arange(len(chunk)), practised]
    cuts = np.array([_cut(own, practised == code, chunk.mass) for code in range(len(observed))])
    untried = np.average(chances < cuts, axis=0, weights=chunk.mass).tolist()
    observed = [replace(use, untried=share) for use, share in zip(observed, untried, strict=True)]
    if propensity is not None and not is_plain_trial:
        # Under these weights the action depends on the features alone, whatever else its propensity did.
        chunk = replace(chunk, weights=chunk.mass * own / history.propensity)

    common, log_posterior = learner.cross_fit(chunk := chunk.take(seen))
    data = _training(chunk, common.classes, practice, None if copies is None else copies[seen], learner.seed)
    log_odds, shares = limited(or_priors(log_posterior, common)), chances / chances.sum(axis=1, keepdims=True)
    with one_blas_thread():
        members, slopes = learned_effects(data, log_odds, taken[seen], shares[seen])
    _announce(observed, unobserved)
    shared = {field.name: getattr(common.summary, field.name) for field in fields(FitSummary)}
    return ActionModel(
        action_column=history.column,
        randomised=bool(np.mean(history.propensity < 1) > 0.5),
        observed=tuple(use.action for use in observed),
        unobserved=tuple(use.action for use in unobserved),
        common=common,
        practice=practice,
        cuts=frozen(cuts),
        members=members,
        slopes=frozen(slopes),
        summary=ActionSummary(**shared, actions=(*observed, *unobserved)),
    )


def _checked(learner: Any, action: Any) -> ChunkLearner:
    if action is None:
        raise InputError("A propensity is that of an action. Name the column of actions too (--action).")
    for name in ("priors", "monotone", "loss"):
        if getattr(learner, name, None):
            raise InputError(f"{name} does not apply to a fit with `action`. Leave it out.")
    if budget := getattr(learner, "time_budget", None):
        learner = replace(learner, time_budget=_EACH_FIT * budget)
    return cast("ChunkLearner", learner)


def _counted_actions(history: History) -> tuple[list[ActionUse], list[ActionUse]]:
    """Those whose outcomes are seen, and those that leave all but a few blank."""
    actions = sorted_labels(used(history.taken).values)
    if not 2 <= len(actions) <= MOST_ACTIONS:
        raise InputError(
            f"The past actions are {listing(actions, most=5)}, and a fit compares from 2 to {MOST_ACTIONS}. "
            "Check the column, give rows that got another action, or cut a dose into a few bands."
        )
    taken, seen = history.taken.recode(actions)[0], history.chunk.counted()
    counts = (np.bincount(codes, minlength=len(actions)).tolist() for codes in (taken, taken[seen]))
    uses = list(map(ActionUse, actions, *counts))
    hiding = [use for use in uses if use.outcomes < min(_FEW, use.rows - use.outcomes)]
    if len(hiding) == len(uses):
        raise InputError("Next to no row has an outcome, so there is nothing to fit. Check the target.")
    return [use for use in uses if use not in hiding], hiding


def _is_plain_trial(history: History) -> bool:
    """Whether each action had one propensity in all rows. Those that belie the actions are refused."""
    done, stated = history.taken.codes[:, None] == np.unique(history.taken.codes), history.propensity[:, None]
    check_propensities(
        1.0 * done, np.where(done, stated, (1 - stated) / (done.shape[1] - 1)), history.chunk.mass
    )
    return bool(stated.max() < 1) and not any(np.ptp(stated[rows]) for rows in done.T)


def _cut(chances: Floats, got: Flags, weights: Floats) -> float:
    """The propensity below which an action is untried: well under that of all but a few rows that got it."""
    if got.sum() < _FEW:
        return 2.0
    return float(min(np.sort(chances[got])[_FEW - 1] / 2, _RARELY * np.average(got, weights=weights)))


def _training(
    chunk: Chunk, classes: tuple[Label, ...], reader: Discriminative, copies: Ints | None, seed: int
) -> Training:
    """The weights add up to Kish's effective size, in which the copies of a row count once."""
    x, truth = reader.matrix(chunk.rows), coded(chunk.labels).recode(classes)[0].astype(np.intp)
    sizes = chunk.mass
    if copies is not None:
        sizes = np.bincount(np.unique(fold_keys(copies)[:, 0], return_inverse=True)[1], sizes).astype(float)
    weights = chunk.mass * sizes.sum() / (sizes @ sizes)
    levels = np.array([len(reader.categories.get(name, ())) for name in reader.columns], dtype=np.intp)
    return Training(x, levels, truth, weights, len(classes), (), {}, seed, np.empty(0))


def _announce(observed: list[ActionUse], unobserved: list[ActionUse]) -> None:
    if unobserved:
        warn(
            f"No outcome is seen after {listing(use.action for use in unobserved)}. That is taken to hide "
            "the class and not to change it, as declining a loan does."
        )
    if blank := sum(use.rows - use.outcomes for use in observed):
        warn(f"Left out {blank:,} row{'s' * (blank != 1)} with no outcome, as if that were blank by chance.")
    if rare := [f"{use.action!r} on {use.untried:.0%}" for use in observed if use.untried >= _NOTICEABLE]:
        warn(
            f"Some actions were next to never tried on rows like some of these: {', '.join(rare)}. They are "
            "not recommended there. If a column records the action or what came of it, name that in `ignore`."
        )
