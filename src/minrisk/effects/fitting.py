"""From past rows and their actions to a model of what each action does."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints, frozen
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import Label
from minrisk.core.kernels.threads import one_blas_thread
from minrisk.core.learning.chunks import Chunk
from minrisk.core.learning.copies import fold_keys, originals
from minrisk.core.learning.learner import ChunkLearner
from minrisk.core.learning.packed import sorted_labels, used
from minrisk.core.learning.propensities import cross_fitted_propensities
from minrisk.core.measuring.evaluation import or_priors
from minrisk.core.models.summary import FitSummary
from minrisk.core.rows.columns import coded
from minrisk.effects.history import History, read_history
from minrisk.effects.learning import learned_effects
from minrisk.effects.model import ActionModel, ActionSummary, ActionUse, limited
from minrisk.pooled.learning.training import Training, training_splits
from minrisk.pooled.model import Discriminative

_MOST_ACTIONS = 20
_FEW = 5  # Outcomes. Fewer show nothing of an action.
_RARELY = 0.2  # Of an action's share of all rows. Where it is likelier than that, it counts as tried.


def fit_with_actions(
    learner: ChunkLearner, rows: Any, target: Any, weights: Any, action: Any, propensity: Any
) -> ActionModel:
    """The learner fits the class and a pooled one the past action. What both leave over shows the effects."""
    _check_options(learner, action)
    history = read_history(rows, target, weights, action, propensity, learner)
    observed, unobserved = _actions(history)
    counts, history = _counts(history, observed + unobserved), history.expanded()
    chunk, taken = history.chunk, history.taken.recode(observed)[0]
    seen = chunk.counted() & (taken >= 0)
    practised = np.where(seen, taken, len(observed))
    kinds = practised + (len(observed) + 1) * (coded(chunk.labels).codes + 1)
    copies = originals(map(chunk.rows.column, chunk.rows.names), kinds)
    if chunk.keys is None and copies is not None:
        chunk = replace(chunk, keys=fold_keys(copies))
    method, budget = getattr(learner, "method", "additive"), getattr(learner, "time_budget", None)
    plain_trial = all(
        np.ptp(history.propensity[history.taken.codes == code]) == 0 for code in set(history.taken.codes)
    )
    if budget:
        learner = replace(learner, time_budget=(budget := 0.4 * budget))
    practice, chances = cross_fitted_propensities(
        chunk, practised, method="additive" if plain_trial else method, seed=learner.seed, time_budget=budget
    )
    assert isinstance(practice, Discriminative)
    chances, own = chances[:, : len(observed)], chances[np.arange(len(chunk)), practised]
    if propensity is not None and not plain_trial:
        # Under these weights the action depends on the features alone, whatever else its propensity did.
        chunk = replace(chunk, weights=chunk.mass * own / history.propensity)
    labelled = chunk.take(seen)
    common, log_posterior = learner.cross_fit(labelled)
    data = _training(
        labelled, common.classes, practice, None if copies is None else copies[seen], learner.seed
    )
    shares = chances[seen] / chances[seen].sum(axis=1, keepdims=True)
    with one_blas_thread():
        members, slopes = learned_effects(
            data, limited(or_priors(log_posterior, common)), taken[seen], shares
        )
    cuts = np.array([_cut(own, practised == code, chunk.mass) for code in range(len(observed))])
    untried = [*np.average(chances < cuts, axis=0, weights=chunk.mass).tolist(), *[0.0] * len(unobserved)]
    uses = tuple(
        ActionUse(label, *counts[label], share) for label, share in zip(counts, untried, strict=True)
    )
    _announce(uses)
    shared = {field.name: getattr(common.summary, field.name) for field in fields(FitSummary)}
    return ActionModel(
        action_column=action if isinstance(action, str) else "action",
        randomised=bool(np.mean(history.propensity < 1) > 0.5),
        observed=observed,
        unobserved=unobserved,
        common=common,
        practice=practice,
        cuts=frozen(cuts),
        members=members,
        slopes=frozen(slopes),
        summary=ActionSummary(**shared, actions=uses),
    )


def _check_options(learner: ChunkLearner, action: Any) -> None:
    if action is None:
        raise InputError("A propensity is that of an action. Name the column of actions too (--action).")
    for name in ("priors", "monotone"):
        if getattr(learner, name, None):
            raise InputError(f"{name} does not apply to a fit with `action`. Leave it out.")


def _counts(history: History, actions: tuple[Label, ...]) -> dict[Label, tuple[int, int]]:
    """Each action's numbers of rows and of outcomes."""
    taken, seen = history.taken.recode(actions)[0], history.chunk.counted()
    return {
        label: (int((taken == at).sum()), int(seen[taken == at].sum())) for at, label in enumerate(actions)
    }


def _actions(history: History) -> tuple[tuple[Label, ...], tuple[Label, ...]]:
    """Those whose outcomes are seen, and those that leave all but a few blank."""
    actions = sorted_labels(used(history.taken).values)
    if not 2 <= len(actions) <= _MOST_ACTIONS:
        raise InputError(
            f"The past actions are {listing(actions, most=5)}, and a fit compares from 2 to {_MOST_ACTIONS}. "
            "Check the column, give rows that got another action, or cut a dose into a few bands."
        )
    counts = _counts(history, actions).items()
    hiding = tuple(label for label, (rows, outcomes) in counts if outcomes < min(_FEW, rows - outcomes))
    if len(hiding) == len(actions):
        raise InputError("Next to no row has an outcome, so there is nothing to fit. Check the target.")
    return tuple(label for label in actions if label not in hiding), hiding


def _training(
    chunk: Chunk, classes: tuple[Label, ...], reader: Discriminative, copies: Ints | None, seed: int
) -> Training:
    """The weights add up to Kish's effective size, in which the copies of a row count once."""
    x, truth = reader.matrix(chunk.rows), coded(chunk.labels).recode(classes)[0].astype(np.intp)
    sizes = chunk.mass
    if copies is not None:
        sizes = np.bincount(np.unique(fold_keys(copies)[:, 0], return_inverse=True)[1], sizes)
    weights = chunk.mass * sizes.sum() / (sizes @ sizes)
    levels = np.array([len(reader.categories.get(name, ())) for name in reader.columns], dtype=np.intp)
    splits = training_splits(truth, chunk.keys, seed)
    return Training(x, levels, truth, weights, len(classes), splits, {}, seed, np.empty(0))


def _cut(chances: Floats, got: Flags, weights: Floats) -> float:
    """The propensity below which an action is untried: well under that of all but a few rows that got it."""
    if got.sum() < _FEW:
        return 2.0
    return float(min(np.sort(chances[got])[_FEW - 1] / 2, _RARELY * np.average(got, weights=weights)))


def _announce(uses: tuple[ActionUse, ...]) -> None:
    pass
