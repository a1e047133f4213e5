"""Measuring what decisions really cost: refitted in folds, or for a model as it stands."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from minrisk.core.base.arrays import Floats, Seed
from minrisk.core.base.display import cell_text
from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.labels import FrozenMap, Name, one_or_many
from minrisk.core.base.probabilities import Priors
from minrisk.core.decision.capacity import slots_by_action
from minrisk.core.decision.decisions import Capacity
from minrisk.core.decision.limit import Limit, as_limits
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.answers import features_of, widened
from minrisk.core.learning.chunks import Chunk, column_for
from minrisk.core.learning.gaussian.options import STRUCTURES
from minrisk.core.learning.methods import with_method
from minrisk.core.measuring.evaluation import (
    Evaluation,
    Record,
    evaluation_of,
    interval_text,
    or_priors,
    subset_of,
)
from minrisk.core.measuring.hidden_outcomes import hidden_from, hidden_in_folds
from minrisk.core.measuring.holdout import Holdout, each_warning_once, one_table, with_groups
from minrisk.core.measuring.ledger import TOLERATED, Ledger
from minrisk.core.measuring.logged_folds import logged_in_folds
from minrisk.core.measuring.logs import log_for, warn_of_past_actions
from minrisk.core.measuring.off_policy import Logged, OffPolicyEvaluation
from minrisk.core.measuring.subsets import subsets
from minrisk.core.measuring.under_limits import InFolds, standings
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.table import Rows, as_rows
from minrisk.core.rules.positive import positive_class, rarest_class
from minrisk.core.rules.rule import Rule, as_rule

_OURS = ""
_FREE = "with no limits"


@overload
def evaluate(
    rows: Any, target: Any, loss: Loss | None = None, *, action: None = None, **options: Any
) -> Evaluation: ...
@overload
def evaluate(rows: Any, target: Any, loss: Loss, *, action: Any, **options: Any) -> OffPolicyEvaluation: ...
def evaluate(
    rows: Any,
    target: Any,
    loss: Loss | None = None,
    *,
    folds: int = 10,
    seed: Seed = 0,
    test: Any = None,
    compare: bool = False,
    groups: Any = None,
    time: Any = None,
    by: Any = None,
    positive: Any = None,
    capacity: Capacity | None = None,
    limits: Any = (),
    confidence: float | None = None,
    action: Any = None,
    propensity: Any = None,
    **options: Any,
) -> Evaluation | OffPolicyEvaluation:
    """What the decisions of a fitted model cost on rows that it has not seen.

    Each fold is decided by a model that was chosen, fitted and calibrated on the others alone. A warning says
    when the promised risk is off.

    Parameters
    ----------
    rows, target
        One table and its classes, as `fit` takes them.
    loss
        Zero-one if left out. Its cells may differ by row.
    folds
        How many parts to cut the rows into. Each gets its share of every class.
    seed
        For the folds and the fits.
    test
        Rows to measure on instead of folds: a table with the target's column, or a pair (rows, classes).
    compare
        Also try Gaussians of each covariance structure, logistic regression and gradient boosting. "best",
        "additive" and "boosted" are compared with each other too.
    groups
        The column of the patient or customer. A group's rows stay together in every fold, the fits' own too,
        and count as one draw in the intervals.
    time
        A column of dates or numbers. The rows are cut into `folds` + 1 periods, and each but the first is
        decided by a fit to those before it.
    by
        A column, for each of whose values the result has an `Evaluation` of its own. Like `groups` and `time`
        it is no feature, and may be given as values.
    positive
        The class that AUC, sensitivity and the like are about. By default the rarest.
    capacity
        For some actions, the most rows that may take them: a whole number, or a share such as 0.03 or "3%".
    limits, confidence
        As `Rule.within` takes them. In each fold they are set on a third of the training rows, which the
        model is then not fitted to.
    action, propensity
        As `fit` takes them. The result is then an `OffPolicyEvaluation`, as from `score`.
    **options
        Those of `fit`. `weights` weigh the measurement too, and `priors` reweigh the classes to match.

    Examples
    --------
    >>> rows = {"x": [0, 1, 2, 3, 10, 11, 12, 13], "class": list("aaaabbbb")}
    >>> result = mr.evaluate(rows, "class", folds=4, method="gaussian")
    >>> result.cost, result.baseline
    (0.0, 0.5)
    """
    options, wanted = options | {"groups": groups, "time": time}, as_limits(() if limits is None else limits)
    if confidence is not None and not wanted:
        raise InputError(
            "`confidence` (--confidence) is that with which limits hold. Give some, or leave it out."
        )
    if wanted and (compare or capacity is not None):
        raise InputError(
            "Limits go with neither `compare` nor a `capacity`. State the capacity as a limit too."
        )
    table, weights = one_table(rows), options.get("weights")
    if log := log_for(None, table.names, target, action, propensity, weights=weights, groups=groups):
        _refuse_with_action(compare=compare or None, positive=positive, capacity=capacity)
        if isinstance(by, str) and options.get("features") is None:
            options["ignore"] = (*one_or_many(options.get("ignore", ())), by)

        def limited(rule: Rule, training: Rows) -> Rule:
            return rule.within(wanted, training, confidence=confidence)

        with each_warning_once():
            logged = logged_in_folds(log, table, loss, limited, folds, test, options | {"seed": seed})
        return _judged(logged, table if test is None else as_rows(test), by)
    with each_warning_once():
        holdout = Holdout.of(rows, target, loss, folds=folds, seed=seed, test=test, stated=options, by=by)
        ledger = holdout.labelled
        about = rarest_class(ledger.loss.classes, positive, ledger.class_counts)
        measure = _measuring(ledger, holdout.table, by, about, capacity)
        if wanted:
            log_posterior, chosen = InFolds(wanted, confidence, loss, holdout, table).answers()
            record, found = Record(ledger, log_posterior, chosen=chosen), {_FREE: log_posterior}
            record = _under(wanted, confidence, record, holdout.table)
        else:
            found = _log_posteriors(holdout, compare=compare)
            record = Record(ledger, found.pop(_OURS))
        hidden = hidden_in_folds(holdout, loss, record.log_posterior)
    used = None if holdout.fold is None else len(np.unique(holdout.fold[holdout.fold >= 0]))
    result = measure(record, found, used, hidden)
    _check_promise(result, holdout.learner.calibrate or holdout.learner.calibrates, fitted=True)
    if result.verdict:
        warn_of_past_actions(holdout.rows, ledger.loss)
    return result


@overload
def score(
    model: Any, rows: Any, target: Any, loss: Loss | None = None, *, action: None = None, **options: Any
) -> Evaluation: ...
@overload
def score(
    model: Any, rows: Any, target: Any, loss: Loss | None = None, *, action: Any, **options: Any
) -> OffPolicyEvaluation: ...
def score(  # type: ignore[misc]
    model: PosteriorModel | Rule,
    rows: Any,
    target: Any,
    loss: Loss | None = None,
    *,
    priors: Priors | None = None,
    weights: Any = None,
    groups: Any = None,
    by: Any = None,
    positive: Any = None,
    capacity: Capacity | None = None,
    action: Any = None,
    propensity: Any = None,
    features: Name | Iterable[Name] | None = None,
) -> Evaluation | OffPolicyEvaluation:
    """What the decisions of a rule or a model, as it stands, cost on labelled rows.

    Rows that the model was fitted to flatter it: use others, or `evaluate`.

    Parameters
    ----------
    model
        A rule; or a model of any kind.
    rows, target, weights
        As `fit` takes them.
    loss
        Zero-one if left out. Its cells may differ by row.
    priors
        The classes' real shares, where the rows' own are not. The model takes them, and the rows are
        reweighted to match.
    groups, by, positive, capacity
        As `evaluate` takes them.
    action, propensity
        What was done to each row, and the probability with which that was drawn; without it, that is
        estimated. The result is then an `OffPolicyEvaluation`: what the rule would have cost in its place.
        After `fit(action=)`, the column is by default the one that it was given. A service's log and a file
        of drawn decisions have their own two columns, which need not be named.
    features
        With `action`, all the columns that drove the past actions, if those are not the model's features.

    Examples
    --------
    >>> model = mr.Model({"well": mr.Bernoulli(0.25), "ill": mr.Bernoulli(0.75)})
    >>> result = mr.score(model, [0, 0, 1, 1], ["well", "well", "well", "ill"])
    >>> round(result.cost, 6), round(result.promised, 6)
    (0.25, 0.25)
    """
    rule = as_rule(model, loss, priors)
    roles = {"weights": weights, "groups": groups, "features": features}
    if log := log_for(rule, as_rows(rows).names, target, action, propensity, **roles):
        _refuse_with_action(priors=priors, positive=positive, capacity=capacity)
        return _judged(log.measured(rule, rows), as_rows(rows), by)
    if capacity is not None:
        rule.for_capacity()
    record, table = record_on(rule, rows, target, weights, groups)
    about = positive_class(rule.model, positive, record.labelled.class_counts)
    hidden = hidden_from(rule, rows, target, weights, groups)
    others = {_FREE: record.log_posterior} if rule.limits else {}
    result = _measuring(record.labelled, table, by, about, capacity)(record, others, None, hidden)
    if rule.is_bayes:
        _check_promise(result, rule.model.calibration is not None, fitted=rule.model.is_generative)
    return result


def record_on(
    rule: Rule, rows: Any, target: Any, weights: Any = None, groups: Any = None
) -> tuple[Record, Rows]:
    """What the rule says of the rows that have a class; and the whole table."""
    model, table = rule.model, rule.model.schema.respelled(as_rows(rows))
    chunk = with_groups(Chunk.read(table, target, weights), table, groups)
    read = model.read(features_of(chunk, rows, model.features).take(slice(None)))
    priors = model.priors if rule.priors_are_stated else None
    labelled = Ledger.of(chunk, table if table.named else read, model.classes, rule.loss, priors)
    kept = read if labelled.kept.all() else read.take(labelled.kept)
    log_posterior = or_priors(model.log_posterior(kept), model)
    if not rule.draws:
        return Record(labelled, log_posterior), table
    chosen = rule.decide(table if table.named else read, seed=0).action_index[labelled.kept]
    limits = None if rule.is_bayes else rule.class_limits()
    record = Record(labelled, log_posterior, chosen=chosen, limits=limits)
    return _under(rule.limits, rule.confidence, record, table if table.named else read), table


def _under(limits: Sequence[Limit], confidence: float | None, record: Record, table: Rows) -> Record:
    """The record, with where its actions stand against any limits."""
    if not limits:
        return record
    found = standings(limits, record.labelled, table, record.decided().action_index, confidence)
    return record._replace(standings=found, limits=np.full(len(record.labelled.loss.classes), np.inf))


def _measuring(
    labelled: Ledger, table: Rows, by: Any, positive: int, capacity: Capacity | None
) -> Callable[[Record, Mapping[str, Floats], int | None, Logged | None], Evaluation]:
    """From log posteriors to the result. The options are checked now, before any long fit."""
    about, actions, slots = labelled.loss.classes[positive], labelled.loss.actions, None
    parts = {} if by is None else subsets(column_for(table, by, "by")[labelled.kept], by)
    if capacity is not None:
        slots = {actions[at]: cap for at, cap in slots_by_action(capacity, actions, labelled.__len__).items()}

    def measure(
        answers: Record, others: Mapping[str, Floats], folds: int | None, hidden: Logged | None
    ) -> Evaluation:
        record = answers._replace(capacity=slots)
        if hidden is not None:  # One-sided outcomes can neither keep a limit nor break it.
            record = record._replace(standings=FrozenMap())
        whole = evaluation_of(record, record.decided(), about, others, folds)
        loses = whole.cost > whole.baseline + 1e-12 * abs(whole.baseline)
        if hidden is not None:
            whole = replace(whole, hidden=_judged(hidden, table, by))
        elif (loses or record.limits is not None) and whole.verdict:
            warn(whole.verdict)
        counted = {label: rows for label, rows in parts.items() if labelled.weights[rows].any()}
        found = {label: subset_of(whole, rows) for label, rows in counted.items()}
        if whole.hidden is not None:
            found = {label: replace(each, hidden=whole.hidden.by.get(label)) for label, each in found.items()}
        return replace(whole, by=FrozenMap(found))

    return measure


def _judged(logged: Logged, table: Rows, by: Any) -> OffPolicyEvaluation:
    result = logged.evaluation({} if by is None else subsets(column_for(table, by, "by"), by))
    if result.standing[0] in ("loses", "unknown"):
        warn(result.verdict)
    return result


def _refuse_with_action(**options: Any) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"`{given[0]}` does not apply together with `action`. Leave it out.")


def _log_posteriors(holdout: Holdout, *, compare: bool) -> dict[str, Floats]:
    """For each method, the log posterior of every row from a fit that has not seen it."""
    found: dict[str, Floats] = {}
    for training, tried in holdout.splits():
        rows, model = holdout.rows.take(tried), holdout.fitted(training)
        answers = {_OURS: holdout.log_posterior(model, rows)}
        if compare:
            answers |= _rivals(holdout, model, training, rows)
        for name, answer in answers.items():
            if name not in found:
                found[name] = np.empty((len(holdout.rows), len(holdout.labelled.loss.classes)))
            found[name][tried] = answer
    return found


def _rivals(holdout: Holdout, model: PosteriorModel, training: Chunk, rows: Rows) -> dict[str, Floats]:
    from minrisk.core.measuring.peers import PEERS, peer_log_posterior  # Loads scikit-learn.

    answers, learner = {}, holdout.learner
    table = holdout.training.rows
    if any(table.kind(name) == "number" and name not in training.layout.categorical for name in table.names):
        for structure in (other for other in STRUCTURES if other != getattr(learner, "covariance", None)):
            rival = holdout.fitted(training, with_method(learner, "gaussian", covariance=structure))
            answers[f"{structure} covariance"] = holdout.log_posterior(rival, rows)
    for method in learner.rivals:
        answers[method] = holdout.log_posterior(holdout.fitted(training, with_method(learner, method)), rows)
    for name, fitted in PEERS.items():
        answer = peer_log_posterior(fitted, model, training, rows, learner.seed)
        answers[name] = widened(answer, model, holdout.labelled.loss.classes)
    return answers


def _check_promise(result: Evaluation, calibrated: bool, *, fitted: bool) -> None:
    (low, high), cost, promised = result.interval, result.cost, result.promised
    # A lucky run of rows has few errors and so a narrow interval too, which earns it twice the room.
    by_chance = low <= promised <= high + (high - cost)
    if by_chance or promised == cost or abs(promised - cost) < TOLERATED * abs(cost):
        return
    how = "Calibrate it (calibrate, or fit --calibrate)"
    if fitted:
        how = "Fit with method='best' (--method best) or calibrate=True (--calibrate)"
    remedy = "Check that" if calibrated else f"{how}, and check that"
    warn(
        f"The model promised a risk of {cell_text(promised)} a row, but cost {cell_text(cost)} "
        f"(95% interval {interval_text(result.interval)}). {remedy} its priors and features suit these rows."
    )
