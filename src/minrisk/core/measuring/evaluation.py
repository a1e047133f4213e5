"""What decisions really cost on labelled rows, and whether the probabilities behind them were honest."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, log
from minrisk.core.base.display import Displayed, Table, cell_text, frame_of, tables_of
from minrisk.core.base.errors import InputError, RowError, warn
from minrisk.core.base.labels import FrozenMap, Label
from minrisk.core.decision.decisions import Decisions, bayes_decisions
from minrisk.core.decision.limit import Limit
from minrisk.core.decision.posteriors import within_capacity
from minrisk.core.decision.risks import least_risky
from minrisk.core.measuring.figures import Figure, figures
from minrisk.core.measuring.ledger import Comparison, Ledger
from minrisk.core.measuring.off_policy import OffPolicyEvaluation
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.columns import Coded, order_of
from minrisk.core.rules.tally import Standing, barred_constants, breaches, standing_table

if TYPE_CHECKING:
    import polars as pl

_BINS = 10
_WORDS = {
    "auc": "AUC",
    "brier": "Brier score",
    "ppv": "positive predictive value",
    "npv": "negative predictive value",
}


class Record(NamedTuple):
    """What an `Evaluation` was worked out from."""

    labelled: Ledger
    log_posterior: Floats
    capacity: Mapping[Label, int] | None = None
    chosen: Ints | None = None
    """The actions of a rule that does not go by least expected loss."""
    limits: Floats | None = None
    """The mean cost in each class that such a rule guarantees not to pass."""
    standings: Mapping[Limit, Standing] = FrozenMap()

    def breach(self) -> str:
        """A sentence if a class costs more than its limit, by more than chance; and otherwise nothing."""
        if broken := breaches(self.standings):
            return " ".join([*broken, "Set the limits again, on rows like these and with a confidence."])
        for label, limit in enumerate(() if self.limits is None else self.limits):
            if not len(rows := np.flatnonzero(self.labelled.truth == label)):
                continue
            own = self.labelled.take(rows)
            paid = own.costs_of(self.decided().action_index[rows])
            if own.interval(paid)[0] > limit:
                return (
                    f"The rule breaks its guarantee on these rows: class {own.loss.classes[label]!r} costs "
                    f"{cell_text(own.mean(paid.costs))} a row, against a limit of {cell_text(limit)}. "
                    "Make it again from labelled rows that the model was not fitted to."
                )
        return ""

    def decided(self, log_posterior: Floats | None = None) -> Decisions:
        """The rule's own decisions, or those of least expected loss under other probabilities."""
        if log_posterior is not None:
            return within_capacity(decided(self.labelled, log_posterior), self.capacity)
        bayes = self.decided(self.log_posterior)
        if self.chosen is None:
            return bayes
        answered = self.chosen < len(bayes.actions)
        return bayes.with_actions(np.where(answered, self.chosen, bayes.action_index))

    def ignoring_loss(self) -> Ints:
        """The actions if the most probable class were certain."""
        return self.decided(log(self.labelled.certain(least_risky(-np.exp(self.log_posterior))))).action_index

    def constant_costs(self) -> Floats:
        """Infinite for an action that a limit or a capacity does not let all the rows have."""
        loss, slots = self.labelled.loss, self.capacity or {}
        are_few = [slots.get(action, np.inf) < len(self.labelled) for action in loss.actions]
        return np.where(
            barred_constants(self.standings, loss) | are_few, np.inf, self.labelled.constant_costs()
        )


@dataclass(frozen=True, eq=False, repr=False)
class Difference(Displayed):
    """Another model's `cost`, `auc` and `brier` less ours on the same rows, with paired 95% `intervals`."""

    cost: float
    auc: float
    brier: float
    intervals: Mapping[str, tuple[float, float]]

    def _tables(self) -> list[Table]:
        rows = [
            [_WORDS.get(name, name), getattr(self, name), interval_text(ends)]
            for name, ends in self.intervals.items()
        ]
        return [Table("The other less this one", ["", "difference", "95% interval"], rows)]


def _figure(name: str) -> Any:
    return property(lambda self: self.figures[name].value if self.figures else np.nan)


def _named(label: Label | None) -> str:
    return "(blank)" if label is None else str(label)


class Reliability(NamedTuple):
    """The calibration curve: for each tenth of the probability scale that has rows, what was said and seen.

    With two classes it follows the positive one, `label`. With more it follows each row's most probable
    class, and `label` is None.
    """

    label: Label | None
    predicted: Floats
    observed: Floats
    share: Floats


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Evaluation(Displayed):
    """The measured cost of a model's decisions. Every cost is a mean loss a row.

    Attributes
    ----------
    cost, interval
        What the decisions cost, and its 95% interval.
    promised
        The risk that the model expected of the same decisions.
    baseline, baseline_action
        The cost of the best constant action, and that action.
    ignoring_loss
        The cost of acting as if the most probable class were certain.
    actions, classes, counts, costs
        Two tables (actions, classes): the rows in each cell, and each cell's part of `cost`.
    log_loss
        The mean of −ln P(true class).
    calibration_error, reliability
        The mean gap between probability and frequency, and the curve on which it is measured.
    comparison
        From each other method to its `cost`, its `difference` from ours, and that difference's `interval`.
    decisions
        Those for the labelled rows, in their order.
    folds
        How many fits were cross-validated, or None.
    positive
        The class that the next figures are about.
    auc, brier, calibration_slope, calibration_intercept
        Of its probability. The intercept is that with the slope held at 1.
    sensitivity, specificity, ppv, npv
        Of the action that costs least in that class: its hit rate, and so on to the predictive values.
    intervals
        The 95% interval of `cost` and of each of those figures, by name.
    action_shares
        For each action, its share of the rows.
    by
        From each value of the `by` column to the `Evaluation` of its rows.
    limits
        From each of the rule's limits to its `value` on these rows, that value's 95% `interval`, and whether
        it is `broken` by more than chance.
    hidden
        None, unless the rows with no outcome are unlike the rest, as declined loans are. It then has the
        bounds that hold for all the rows, and gives the `verdict`. The other figures leave those rows out.
    """

    cost: float
    interval: tuple[float, float]
    promised: float
    baseline: float
    baseline_action: Label
    ignoring_loss: float
    actions: tuple[Label, ...]
    classes: tuple[Label, ...]
    counts: Ints
    costs: Floats
    log_loss: float
    calibration_error: float
    reliability: Reliability
    comparison: Mapping[str, Comparison]
    decisions: Decisions
    folds: int | None
    positive: Label | None
    by: Mapping[Label | None, "Evaluation"] = field(default_factory=FrozenMap)
    hidden: OffPolicyEvaluation | None = None
    record: Record | None

    auc, brier = _figure("auc"), _figure("brier")
    calibration_slope, calibration_intercept = _figure("calibration_slope"), _figure("calibration_intercept")
    sensitivity, specificity = _figure("sensitivity"), _figure("specificity")
    ppv, npv = _figure("ppv"), _figure("npv")

    @cached_property
    def figures(self) -> Mapping[str, Figure]:
        """Worked out when first read, from the rows."""
        if self.record is None:
            return {}
        labelled, log_posterior = self.record.labelled, self.record.log_posterior
        called = self.decisions.action_index == self._alarm
        return figures(labelled, log_posterior, self.classes.index(self.positive), called)

    @cached_property
    def intervals(self) -> Mapping[str, tuple[float, float]]:
        found = {name: figure.interval(record_of(self).labelled) for name, figure in self.figures.items()}
        return FrozenMap({"cost": self.interval, **found})

    @property
    def limits(self) -> Mapping[Limit, Standing]:
        return FrozenMap() if self.record is None else self.record.standings

    @property
    def action_shares(self) -> Mapping[Label, float]:
        shares = np.bincount(self.decisions.action_index, record_of(self).labelled.weights, len(self.actions))
        return FrozenMap(zip(self.actions, shares.tolist(), strict=True))

    @cached_property
    def _alarm(self) -> int:
        """The action that costs least in the positive class; of equals, the one that costs most elsewhere."""
        labelled = record_of(self).labelled
        own = labelled.constant_costs(self.classes.index(self.positive))
        return int(np.lexsort((-labelled.constant_costs(), own))[0])

    def compare(self, other: "Evaluation") -> "Difference":
        """The other's cost, AUC and Brier score less these, paired row by row. It must cover these rows."""
        other, ours = on_rows_of(other, self), record_of(self).labelled
        order = order_of(other.classes, self.classes, "The other model")
        theirs, log_posterior, *_ = record_of(other)
        if not ours.charges_as(theirs):
            warn(
                "The two were measured under different losses, so their costs do not compare. Give both one."
            )
        cost = ours.compared(
            theirs.costs_of(other.decisions.action_index), ours.costs_of(self.decisions.action_index)
        )
        rival = figures(ours, log_posterior[:, order], self.classes.index(self.positive), ours.truth < 0)
        pairs = ((rival[name], self.figures[name]) for name in ("auc", "brier"))
        auc, brier = (Figure(a.value - b.value, a.influence - b.influence) for a, b in pairs)
        intervals = {"cost": cost.interval, "auc": auc.interval(ours), "brier": brier.interval(ours)}
        return Difference(cost.difference, auc.value, brier.value, FrozenMap(intervals))

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with every figure and its interval: a row for all, and one for each of `by`."""
        names, rows = ["cost", *self.figures], []
        for label, each in [("all", self), *self.by.items()]:
            found = [number for name in names for number in (getattr(each, name), *each.intervals[name])]
            shares = each.action_shares.values()
            rows.append([_named(label), len(each.decisions), *found, each.promised, each.baseline, *shares])
        header = ["by", "rows", *(name + end for name in names for end in ("", "_low", "_high"))]
        return frame_of(
            Table("", [*header, "promised", "baseline", *(f"share_{a}" for a in self.actions)], rows)
        )

    @property
    def verdict(self) -> str:
        """A sentence if the rule does not beat the best constant action, or breaks its guarantee."""
        if self.hidden is not None:
            return self.hidden.verdict
        if self.record is not None and self.record.limits is not None:
            return self.record.breach()
        if self.cost < self.baseline - 1e-12 * abs(self.baseline) or self.baseline == np.inf:
            return ""
        how = "loses to" if self.cost > self.baseline + 1e-12 * abs(self.baseline) else "does no better than"
        return (
            f"The rule {how} a constant action: it costs {cell_text(self.cost)} a row, and "
            f"{self.baseline_action!r} for every row costs {cell_text(self.baseline)}."
        )

    def _tables(self) -> list[Table]:
        rows = len(self.decisions)
        title = f"Cost a row, on {rows:,} row{'s' * (rows != 1)}" + (
            f" in {self.folds} folds" if self.folds else ""
        )
        costs = [
            ["measured", self.cost, f"95% interval {interval_text(self.interval)}"],
            ["promised", self.promised, ""],
            ["best constant action", self.baseline, str(self.baseline_action)],
            ["ignoring the loss", self.ignoring_loss, ""],
        ]
        if self.hidden is not None:
            title, costs = f"On just the {rows:,} rows with an outcome, which are unlike the rest", costs[:2]
        honesty = [["log loss", self.log_loss], ["calibration error", self.calibration_error]]
        tables = [Table(title, (), costs), self._actions_by_class(), Table("Probabilities", (), honesty)]
        if self.limits:
            tables.append(standing_table("Limits", self.limits))
        if self.figures:
            tables.append(self._about_one_class())
        if self.by:
            tables.append(self._by_subset())
        if self.comparison:
            tables.append(comparison_table("Other methods, on the same rows", self.comparison))
        if self.hidden is not None:
            return [*tables_of(self.hidden), *tables]
        return [*tables, Table(self.verdict)] if self.verdict else tables

    def _about_one_class(self) -> Table:
        rows = [
            [_WORDS.get(name, name.replace("_", " ")), figure.value, interval_text(self.intervals[name])]
            for name, figure in self.figures.items()
        ]
        title = f"Finding {self.positive!r}, by the action {self.actions[self._alarm]!r}"
        return Table(title, ["", "", "95% interval"], rows)

    def _by_subset(self) -> Table:
        shown = self.actions if len(self.actions) <= 6 else ()
        rows = []
        for label, each in self.by.items():
            costs = each.cost, interval_text(each.interval), each.promised
            rates = each.auc, each.sensitivity, each.specificity
            shares = (f"{each.action_shares[action]:.1%}" for action in shown)
            rows.append([_named(label), len(each.decisions), *costs, *rates, *shares])
        header = ["", "rows", "cost", "95% interval", "promised", "AUC", "sensitivity", "specificity", *shown]
        return Table("By subset", header, rows)

    def _actions_by_class(self) -> Table:
        shown = self.classes if len(self.classes) <= 12 else ()
        rows = [
            [str(action), *counts[: len(shown)].tolist(), int(counts.sum()), float(costs.sum())]
            for action, counts, costs in zip(self.actions, self.counts, self.costs, strict=True)
        ]
        return Table(
            "Actions by class" if shown else "Actions", ["action", *shown, "rows", "part of cost"], rows
        )


def record_of(result: Evaluation) -> Record:
    if isinstance(result, OffPolicyEvaluation):
        raise InputError("This needs each row's class under every action, so it cannot go with `action`.")
    if not isinstance(result, Evaluation):
        raise InputError(
            f"A {type(result).__name__} is no Evaluation. Measure it first, with score or evaluate."
        )
    if result.record is None:
        raise InputError("This Evaluation lacks its rows. Evaluate again.")
    return result.record


def interval_text(interval: tuple[float, float]) -> str:
    return "" if np.isnan(interval[0]) else " to ".join(map(cell_text, interval))


def comparison_table(title: str, comparison: Mapping[str, Comparison]) -> Table:
    rows = [[name, c.cost, c.difference, interval_text(c.interval)] for name, c in comparison.items()]
    return Table(title, ["", "cost", "difference", "95% interval"], rows)


def decided(labelled: Ledger, log_posterior: Floats) -> Decisions:
    return bayes_decisions(np.exp(log_posterior), labelled.loss, labelled.columns)


def or_priors(log_posterior: Floats, model: PosteriorModel) -> Floats:
    """A row that the model has no answer for must still be acted on, and paid for."""
    if not (lost := np.isnan(log_posterior[:, 0])).any():
        return log_posterior
    if model.is_generative:
        warn("Rows that no class can produce were decided on the priors. More `smoothing` would help.")
    elif model.priors is None:
        raise RowError(
            "The model has no answer for ",
            int(lost.argmax()),
            ". Leave out rows without a score, or state the priors to decide them on (--trained-priors).",
        )
    else:
        warn("Rows that the model has no answer for were decided on the priors.")
    return np.where(lost[:, None], model.log_priors, log_posterior)


def evaluation_of(
    record: Record, decisions: Decisions, positive: Label, others: Mapping[str, Floats], folds: int | None
) -> Evaluation:
    """The figures of these decisions, beside those from other methods' log posteriors."""
    labelled, log_posterior, *_ = record
    loss, truth, chosen = labelled.loss, labelled.truth, decisions.action_index
    paid, constant = labelled.costs_of(chosen), record.constant_costs()
    cells, shape = chosen * len(loss.classes) + truth, (len(loss.actions), len(loss.classes))
    parts = labelled.weights * np.where(labelled.weights > 0, paid.costs, 0)
    curve = _reliability(labelled, decisions.posterior, loss.classes.index(positive))
    rivals = {name: labelled.costs_of(record.decided(other).action_index) for name, other in others.items()}
    return Evaluation(
        cost=labelled.mean(paid.costs),
        interval=labelled.interval(paid),
        promised=labelled.mean(decisions.risk),
        baseline=float(constant.min()),
        baseline_action=loss.actions[least_risky(constant[None])[0]],
        ignoring_loss=labelled.mean(labelled.costs_of(record.ignoring_loss()).costs),
        actions=loss.actions,
        classes=loss.classes,
        counts=np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape),
        costs=np.bincount(cells, parts, shape[0] * shape[1]).astype(np.float64).reshape(shape),
        log_loss=labelled.mean(-log_posterior[np.arange(len(truth)), truth]),
        calibration_error=float(curve.share @ np.abs(curve.predicted - curve.observed)),
        reliability=curve,
        comparison=FrozenMap({name: labelled.compared(theirs, paid) for name, theirs in rivals.items()}),
        decisions=decisions,
        folds=folds,
        positive=positive,
        record=record,
    )


def subset_of(whole: Evaluation, rows: Ints) -> Evaluation:
    """The figures of some rows, under the decisions and the capacity that they had among all."""
    everyone = record_of(whole)
    chosen = None if everyone.chosen is None else everyone.chosen[rows]
    limits = None if everyone.limits is None else np.full(len(whole.classes), np.inf)  # None holds of a part.
    record = Record(everyone.labelled.take(rows), everyone.log_posterior[rows], chosen=chosen, limits=limits)
    decisions = record.decided().with_actions(whole.decisions.action_index[rows])
    assert whole.positive is not None
    result = evaluation_of(record, decisions, whole.positive, {}, whole.folds)
    if not everyone.capacity:
        return result
    constant = np.where(np.isinf(everyone.constant_costs()), np.inf, record.constant_costs())
    naive = record.labelled.costs_of(everyone.ignoring_loss()[rows])
    return replace(
        result,
        baseline=float(constant.min()),
        baseline_action=whole.actions[least_risky(constant[None])[0]],
        ignoring_loss=record.labelled.mean(naive.costs),
    )


def _reliability(labelled: Ledger, posterior: Floats, positive: int) -> Reliability:
    classes, weights = labelled.loss.classes, labelled.weights
    label, followed = None, posterior.argmax(axis=1)
    if len(classes) == 2:
        label, followed = classes[positive], np.full(len(posterior), positive)
    said = posterior[np.arange(len(posterior)), followed]
    bins = np.minimum(said * _BINS, _BINS - 1).astype(np.intp)
    share, predicted, observed = (
        np.bincount(bins, weights * each) for each in (1, said, labelled.truth == followed)
    )
    some = share > 0
    return Reliability(
        label, predicted[some] / share[some], observed[some] / share[some], share[some] / share.sum()
    )


def on_rows_of(other: Evaluation, ours: Evaluation) -> Evaluation:
    """The other's figures for just our rows, of which it may have more."""
    own, theirs = record_of(ours).labelled, record_of(other).labelled
    if len(own.kept) == len(theirs.kept) and theirs.kept[own.kept].all():
        rows = np.flatnonzero(own.kept[theirs.kept])
        if (Coded(other.classes, theirs.truth[rows]).recode(ours.classes)[0] == own.truth).all():
            return other if len(rows) == len(theirs) else subset_of(other, rows)
    raise InputError("The two were measured on different rows. Measure both on one table.")
