"""From past rows and their actions to a model of what each action does."""

from dataclasses import fields, replace
from typing import Any, cast

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, frozen
from minrisk.core.base.errors import InputError, listing, warn
from minrisk.core.kernels.threads import one_blas_thread
from minrisk.core.learning.chunks import Chunk
from minrisk.core.learning.copies import fold_keys, originals_by_action
from minrisk.core.learning.learner import ChunkLearner
from minrisk.core.learning.packed import sorted_labels, used
from minrisk.core.learning.propensities import check_propensities, cross_fitted_propensities
from minrisk.core.measuring.evaluation import or_priors
from minrisk.core.models.summary import FitSummary
from minrisk.core.rows.columns import coded
from minrisk.effects.history import MOST_ACTIONS, History, read_history
from minrisk.effects.learning import learned_effects
from minrisk.effects.model import ActionModel, ActionSummary, ActionUse, limited
from minrisk.effects.overlap import FEW, gaps_of, propensity_cut, were_tried
from minrisk.pooled.learning.training import Training
from minrisk.pooled.model import Discriminative
from minrisk.pooled.scorers.base import against_first

_NOTICEABLE = 0.01  # A share of the rows.
_EACH_FIT = 0.4  # Of the time budget.


def fit_with_actions(
    learner: ChunkLearner, rows: Any, target: Any, weights: Any, action: Any, propensity: Any
) -> ActionModel:
    """The learner fits the class, and a pooled one the past action. What both leave shows the effects."""
    learner = _checked(learner, action)
    history = read_history(rows, target, weights, action, propensity, learner).expanded()
    observed, unobserved = _counted_actions(history)
    actions = tuple(use.action for use in observed)
    taken = history.taken.recode(actions)[0]
    seen = history.chunk.counted() & (taken >= 0)
    practised = np.where(seen, taken, len(actions))  # To have no outcome is one more action.
    chunk, copies = _with_copies_together(history.chunk, practised)

    # Whatever the learner, a pool fits past practice: a plainer model would miss where an action never went.
    is_plain_trial = propensity is not None and _is_plain_trial(history)
    fitted, chances = cross_fitted_propensities(
        chunk,
        practised,
        method="additive" if is_plain_trial else "best",
        seed=learner.seed,
        time_budget=getattr(learner, "time_budget", None),
    )
    practice = cast("Discriminative", fitted)
    chances, own = chances[:, : len(actions)], chances[np.arange(len(chunk)), practised]
    x, got = practice.matrix(chunk.rows), practised[:, None] == np.arange(len(actions))
    cuts = np.array([propensity_cut(own, each, chunk.mass) for each in got.T])
    levels = np.array([len(practice.categories.get(name, ())) for name in practice.columns], dtype=np.intp)
    gaps = gaps_of(x, levels, got, -np.log1p(-chances.clip(max=0.99)) / _group_sizes(chunk)[:, None])
    untried = np.average(~were_tried(chances, cuts, gaps, x), axis=0, weights=chunk.mass).tolist()
    observed = [replace(use, untried=share) for use, share in zip(observed, untried, strict=True)]

    if propensity is not None and not is_plain_trial:
        # Under these weights the action depends on the features alone, whatever else its propensity did.
        chunk = replace(chunk, weights=chunk.mass * own / history.propensity)
    labelled = chunk.take(seen)
    common, log_posterior = learner.cross_fit(labelled)
    truth = coded(labelled.labels).recode(common.classes)[0].astype(np.intp)
    scales = _effective_scales(labelled.mass, truth, None if copies is None else copies[seen])
    weights = labelled.mass * scales[truth]
    data = Training(x[seen], levels, truth, weights, len(scales), (), {}, learner.seed, np.empty(0))
    with one_blas_thread():
        members, slopes = learned_effects(
            data,
            common=limited(or_priors(log_posterior, common)),
            taken=taken[seen],
            propensities=chances[seen] / chances[seen].sum(axis=1, keepdims=True),
            shift=against_first(np.log(scales)),
        )

    _announce(observed, unobserved)
    shared = {field.name: getattr(common.summary, field.name) for field in fields(FitSummary)}
    return ActionModel(
        action_column=history.column,
        randomised=bool(np.mean(history.propensity < 1) > 0.5),
        observed=actions,
        unobserved=tuple(use.action for use in unobserved),
        common=common,
        practice=practice,
        cuts=frozen(cuts),
        gaps=gaps,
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
    hiding = [use for use in uses if use.outcomes < min(FEW, use.rows - use.outcomes)]
    if len(hiding) == len(uses):
        raise InputError("Next to no row has an outcome, so there is nothing to fit. Check the target.")
    return [use for use in uses if use not in hiding], hiding


def _with_copies_together(chunk: Chunk, practised: Ints) -> tuple[Chunk, Ints | None]:
    """With the copies of a row in one fold; and their `originals`. A copy has the same action and class."""
    copies = originals_by_action(map(chunk.rows.column, chunk.rows.names), practised, chunk.labels)
    if chunk.keys is None and copies is not None:
        chunk = replace(chunk, keys=fold_keys(copies))
    return chunk, copies


def _group_sizes(chunk: Chunk) -> Ints:
    """How many rows each row's group has. They may all have got their action by one draw."""
    if chunk.keys is None:
        return np.ones(len(chunk), dtype=np.intp)
    _, group, sizes = np.unique(chunk.keys[:, 0], return_inverse=True, return_counts=True, equal_nan=False)
    return sizes[group]


def _is_plain_trial(history: History) -> bool:
    """Whether each action had one propensity in all rows. Those that belie the actions are refused."""
    got, stated = history.taken.codes[:, None] == np.unique(history.taken.codes), history.propensity[:, None]
    others = (1 - stated) / (got.shape[1] - 1)
    check_propensities(got.astype(float), np.where(got, stated, others), history.chunk)
    return bool(stated.max() < 1) and not any(np.ptp(stated[rows]) for rows in got.T)


def _effective_scales(weights: Floats, truth: Ints, copies: Ints | None) -> Floats:
    """For each class, what makes its weights add up to Kish's effective size, in which copies count once."""
    case = np.arange(len(truth))
    if copies is not None:
        case = np.unique(fold_keys(copies)[:, 0], return_inverse=True)[1]
    sizes = [np.bincount(case[truth == label], weights[truth == label]) for label in range(truth.max() + 1)]
    return np.array([each.sum() / (each @ each) for each in sizes])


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
