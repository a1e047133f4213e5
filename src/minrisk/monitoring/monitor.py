"""Watching a rule in use, period by period, against reference rows on which it was known to work.

An alert needs a change that is beyond chance, with the luck of the reference rows counted, and large enough
to matter. The first condition guards small periods, and the second large ones.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints, Seed
from minrisk.core.base.display import cell_text
from minrisk.core.base.errors import InputError, listing, warn, withheld
from minrisk.core.base.labels import FrozenMap, Label, Name, match_names
from minrisk.core.base.probabilities import generator
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.chunks import column_for
from minrisk.core.measuring.off_policy import OffPolicyEvaluation
from minrisk.core.measuring.subsets import subsets
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rows.columns import Column
from minrisk.core.rows.table import Rows
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.core.rules.tally import breaches
from minrisk.monitoring.alerts import FALSE_ALARMS, FEWEST_ROWS, LEAST_SHARE, MATERIAL, Alert
from minrisk.monitoring.decided_rows import DecidedRows
from minrisk.monitoring.drift import Feature, Gap
from minrisk.monitoring.limits import standings_in
from minrisk.monitoring.outcomes import Outcomes, lost_on_log
from minrisk.monitoring.periods import Change, Monitoring, Period
from minrisk.monitoring.prior_shift import PriorEstimate

_FAR_PRIORS = 0.25  # A relative gap that is more than the luck of a model's own training rows.
_NEARLY_ALL = 0.9  # With outcomes for this share of the rows, those that are missing matter little.
_DRIFT_ROWS = 2000
_DRIFT_DECISIONS = 50_000  # In a period, over all the features that have not changed.


def monitor(
    model: PosteriorModel | Rule,
    rows: Any,
    loss: Loss | None = None,
    *,
    reference: Any,
    by: Any = None,
    target: Any = None,
    action: str | None = None,
    propensity: str | float | None = None,
    seed: Seed = 0,
) -> Monitoring:
    """For each period the expected cost, the actions, the likely priors, drift by feature, and alerts.

    Parameters
    ----------
    model, rows, loss
        A rule and rows; or a model, rows and a loss. The rows need no outcomes.
    reference
        Rows on which the rule was known to work, and best not those that the model was fitted to.
    by
        The column of periods, or its values. Daily dates go by month. Without it the rows are one period.
    target
        The name of the column of classes, which may be blank until an outcome is known, or be absent from the
        rows or the reference. In the reference, it makes the priors right even if the model is not
        calibrated. By default it is the column that the model was fitted to.
    action, propensity
        The names of those columns, as `score` takes them. The reference may lack them.
    seed
        For the sample of each period on which drift is weighed.

    Examples
    --------
    >>> model = mr.Model({"good": mr.Gaussian(0, sd=1), "bad": mr.Gaussian(2, sd=1)}, priors=[0.9, 0.1])
    >>> usual, worse = model.sample(9000, seed=0), model.with_priors([0.7, 0.3]).sample(9000, seed=1)
    >>> (period,) = mr.monitor(model, worse["x0"].to_numpy(), reference=usual["x0"].to_numpy())
    >>> round(period.priors["bad"], 1), period.priors.moved
    (0.3, ())
    """
    rule = as_rule(model, loss)
    rule.loss.for_any_table()
    # Classes that are given as values belong to the rows alone.
    usual_target = target if isinstance(target, str) else None
    before = DecidedRows(rule, reference, usual_target, action, propensity, may_lack=True)
    now = DecidedRows(rule, rows, target, action, propensity, may_lack=action is None and propensity is None)
    if before.answered.sum() < FEWEST_ROWS:
        raise InputError(
            f"The reference has {before.answered.sum()} rows with an answer. Give {FEWEST_ROWS} or more."
        )
    if not now.answered.any():
        raise InputError("There are no rows to watch, or none that the model has an answer for. Give some.")
    if isinstance(target, str) and not (before.has_target or now.has_target):
        warn(f"Neither the rows nor the reference have a column {target!r}, so no outcome is known.")
    periods: dict[Label | None, Ints] = {"all": np.arange(len(now.rows))}
    if by is not None:
        periods = subsets(column_for(now.table, by, "by"), by)
    watch = _Watch(rule, before, now, generator(seed), by)
    records = [watch.period(*each) for each in periods.items()]
    return Monitoring(watch.reference(), tuple(sorted(records, key=lambda each: each.period is not None)))


def ignored_columns(rule: Rule) -> list[str]:
    """The named features that bear on no decision, such as those that were constant in the fit."""
    used = {*rule.model.modelled, *rule.columns}
    return [name for name in rule.model.features if isinstance(name, str) and name not in used]


class _Watch:
    def __init__(
        self, rule: Rule, before: DecidedRows, now: DecidedRows, rng: np.random.Generator, by: Any
    ) -> None:
        self.rule, self.before, self.now, self.rng = rule, before, now, rng
        self.model, self.loss, model = rule.model, rule.loss, rule.model
        self.usual = np.flatnonzero(before.answered)
        self.even = np.full(len(self.usual), 1 / len(self.usual))
        self.used = list(dict.fromkeys([*model.modelled, *rule.columns]))
        ignored = [name for name in ignored_columns(rule) if before.holds(name) and now.holds(name)]
        if isinstance(by, str):
            ignored = [name for name in ignored if not match_names([by], [name])]
        self.features = {name: Feature.of(*self._columns(name)) for name in [*self.used, *ignored]}
        # Each reference row's class, or failing that its posterior.
        posterior = self.classes = before.decisions.posterior[self.usual]
        known = before.labelled if model.action_column is None else None
        if known is not None and len(np.unique(known.truth)) == len(model.classes):
            self.classes = posterior.copy()
            self.classes[self.usual.searchsorted(known.positions)] = known.certain(known.truth)
        self.priors = self.classes.mean(axis=0)
        if model.action_column is None:
            self._check_priors()
        # The mean posterior is linear in the priors, whether or not it is calibrated. This inverts that map.
        means = self.classes.T @ posterior / np.maximum(self.classes.sum(axis=0), 1e-300)[:, None]
        self.unmix = np.linalg.inv(means) if np.linalg.cond(means) < 1e9 and not model.action_column else None
        self.usual_outcomes = before.outcomes(self.usual)

    def _check_priors(self) -> None:
        """Without all its outcomes, the reference's shares are only as right as the model's probabilities."""
        known = self.before.labelled is not None and len(self.before.labelled) == len(self.usual)
        if self.model.priors is None or not self.rule.is_bayes or (known and not self.rule.priors_are_stated):
            return
        stated = self.model.prior_array
        gaps, by_chance = np.abs(self.priors - stated), 4 * np.sqrt(stated * (1 - stated) / len(self.usual))
        if (off := gaps > np.maximum(by_chance, _FAR_PRIORS * stated)).any():
            at = int(np.where(off, stated, np.inf).argmin())
            effect = "the likely priors may be biased. Give the outcome of every reference row (`target`)"
            if known:
                effect = "the real costs will not be the expected ones. Check the rule's priors"
            warn(
                f"The model's prior for {self.model.classes[at]!r} is {stated[at]:.1%}, but the reference "
                f"rows suggest {self.priors[at]:.1%}, so {effect}."
            )

    def _columns(self, name: Name) -> tuple[Column, Column]:
        both = self.before.rows.take(self.usual), self.now.rows
        if name in self.model.categories and name in self.used:
            with withheld():
                both = self.model.known(both[0], [name]), self.model.known(both[1], [name])
        elif all(rows.kind(name) != "text" or not rows.observed(name).any() for rows in both) and all(
            rows.kind(name) != "other" for rows in both
        ):
            return both[0].numbers(name), both[1].numbers(name)
        return both[0].labels(name), both[1].labels(name)

    def reference(self) -> Period:
        errors = self.classes.std(axis=0) / math.sqrt(len(self.usual))
        zeros = FrozenMap(dict.fromkeys(self.features, 0.0))
        priors = PriorEstimate(self.model.classes, self.priors, errors)
        record = self._record("reference", self.before, self.usual, priors, zeros, zeros)
        return self._with_outcomes(record, self.usual_outcomes, self.before.off_policy(self.usual))

    def period(self, label: Label | None, everyone: Ints) -> Period:
        if not len(index := everyone[self.now.answered[everyone]]):
            unknown = PriorEstimate(self.model.classes, self.priors, np.ones(len(self.priors)))
            blank = FrozenMap(dict.fromkeys(self.loss.actions, math.nan))
            zeros = FrozenMap(dict.fromkeys(self.features, 0.0))
            record = Period(label, 0, math.nan, blank, unknown, zeros, zeros)
            alert = f"The model has no answer for any of the {len(everyone):,} rows."
            return replace(record, alerts=(alert,), alert_kinds=("no answer",))
        priors, errors, mixed = self._mix(index)
        gaps = {name: feature.gap(index, self.even) for name, feature in self.features.items()}
        changed = [name for name, gap in gaps.items() if self._counts(gap)]
        left = (self.features[name].gap(index, mixed) for name in self.used)
        known = self.now.outcomes(index)
        is_belied = self._is_belied(PriorEstimate(self.model.classes, priors, errors), known)
        unexplained = any(name in self.used for name in changed) and (
            is_belied or any(map(self._counts, left))
        )
        drift = self._drift(index, self.even if unexplained else mixed, gaps)
        # A few decisions more or less are the luck of the sample, and must not outrank a large shift.
        changed.sort(key=lambda name: (drift[name] * (drift[name] > LEAST_SHARE), gaps[name].distance))
        moved = [name for name in reversed(changed) if name in self.used and unexplained]
        ignored = [
            name
            for name in reversed(changed)
            if name not in self.used and (unexplained or self._counts(self.features[name].gap(index, mixed)))
        ]
        estimate = PriorEstimate(self.model.classes, priors, errors, moved)
        psi = FrozenMap((name, gap.psi) for name, gap in gaps.items())
        record = self._record(label, self.now, index, estimate, drift, psi)
        record = self._with_outcomes(record, known, self.now.off_policy(index))
        record = replace(record, changes=tuple(self._change(name, index) for name in [*moved, *ignored]))
        alerts = list(self._alerts(record, known, index, everyone))
        return replace(
            record,
            alerts=tuple(each.text for each in alerts),
            alert_kinds=tuple(each.kind for each in alerts),
        )

    def _counts(self, gap: Gap) -> bool:
        return gap.is_material and gap.chance < FALSE_ALARMS / len(self.features)

    def _is_belied(self, estimate: PriorEstimate, known: Outcomes | None) -> bool:
        """Whether the outcomes show that the class whose share seems to have shifted most has not."""
        if known is None or len(known) < _NEARLY_ALL * known.rows:
            return False
        likely = np.array(list(estimate.values()))
        at = int(np.abs(likely - self.priors).argmax())
        real, (low, high) = known.shares[at], estimate.intervals[self.model.classes[at]]
        return bool(abs(real - self.priors[at]) < abs(real - likely[at]) and not low <= real <= high)

    def _change(self, name: Name, index: Ints) -> Change:
        blank = "blanks and new labels" if name in self.model.categories else "blanks"
        return Change(name, self.features[name].change(index, blank=blank), name in self.used)

    def _record(
        self,
        label: Label | None,
        table: DecidedRows,
        index: Ints,
        priors: PriorEstimate,
        drift: Mapping[Name, float],
        psi: Mapping[Name, float],
    ) -> Period:
        counts = np.bincount(table.decisions.action_index[index], minlength=len(self.loss.actions))
        shares = FrozenMap(zip(self.loss.actions, (counts / len(index)).tolist(), strict=True))
        expected = float(table.decisions.risk[index].mean())
        limits = standings_in(self.rule, table.rows, table.decisions, table.labelled, index)
        return Period(label, len(index), expected, shares, priors, drift, psi, limits=limits)

    def _with_outcomes(
        self, record: Period, known: Outcomes | None, logged: OffPolicyEvaluation | None
    ) -> Period:
        if known is None:
            return record
        action, baseline = known.best_constant
        record = replace(
            record,
            cost=known.cost,
            interval=known.interval,
            outcomes=len(known),
            class_shares=FrozenMap(zip(self.model.classes, known.shares.tolist(), strict=True)),
            baseline=baseline,
            baseline_action=self.loss.actions[action],
        )
        if logged is None:
            return record
        own = [] if logged.record.is_noticed else ["cost", "interval"]
        figures = {name: getattr(logged, name) for name in [*own, "baseline", "baseline_action"]}
        return replace(record, off_policy=logged, **figures)

    def _mix(self, index: Ints) -> tuple[Floats, Floats, Floats]:
        """The priors, their standard errors, and weights that give the reference rows those priors."""
        if self.model.action_column is not None:  # The classes' shares follow from what the rule does.
            expected = self.now.decisions.posterior[index]
            return expected.mean(axis=0), expected.std(axis=0) / math.sqrt(len(index)), self.even
        if self.unmix is None:  # The model tells nothing of the classes.
            return self.priors, np.ones(len(self.priors)), self.even
        votes = self.now.decisions.posterior[index] @ self.unmix
        priors = np.maximum(votes.mean(axis=0), 0)
        priors /= priors.sum()
        parts = self.classes * priors / np.maximum(self.priors, 1e-300)
        weights = parts.sum(axis=1)
        misses = weights[:, None] * (self.before.decisions.posterior[self.usual] @ self.unmix) - parts
        spread, luck = votes.var(axis=0), misses.var(axis=0)
        if len(index) < FEWEST_ROWS:
            spread = np.maximum(spread, luck + 0.25)
        return (priors, np.sqrt(spread / len(index) + luck / len(misses)), weights / weights.sum())

    def _drift(self, index: Ints, weights: Floats, gaps: Mapping[Name, Gap]) -> FrozenMap[Name, float]:
        index = self.rng.permutation(index)[:_DRIFT_ROWS]
        few = index[: max(_DRIFT_DECISIONS // max(len(self.used), 1), _DRIFT_ROWS // 10)]
        shares = dict.fromkeys(self.features, 0.0)

        @cache
        def sample(has_changed: bool) -> tuple[Ints, Rows, Ints]:
            """Decided afresh, so that no action differs by the luck of a draw."""
            rows = self.now.rows.take(some := index if has_changed else few)
            return some, rows, self.rule.decide(rows, seed=0).action_index

        with withheld():  # The rows have been decided once already.
            for name in self.used:
                some, rows, chosen = sample(self._counts(gaps[name]))
                restored = rows.with_columns({name: self.features[name].restored(some, weights, self.rng)})
                shares[name] = float(np.mean(self.rule.decide(restored, seed=0).action_index != chosen))
        return FrozenMap(sorted(shares.items(), key=lambda item: (-item[1], -gaps[item[0]].distance)))

    def _alerts(self, record: Period, known: Outcomes | None, index: Ints, everyone: Ints) -> Iterator[Alert]:
        before, now, usual = self.before.decisions, self.now.decisions, self.usual
        if broken := breaches(record.limits or {}):
            yield Alert("limits", " ".join([*broken, "Set the limits again on recent rows."]))
        if moved := record.priors.moved:
            share = record.drift[moved[0]]
            effect = f"That changes {share:.1%} of the decisions." if share else "That changes no decision."
            yield Alert(
                "features",
                "Features have moved in a way that no mix of the classes explains: "
                f"{listing(moved, most=4)}. {record.changes[0]} {effect} The likely priors cannot be "
                "trusted: check the data, or fit again.",
            )
        else:
            yield from self._shifted_priors(record, known, index)
        yield from _moved_unseen([change for change in record.changes if not change.is_used])
        actions = np.arange(len(self.loss.actions))
        taken = now.action_index[index, None] == actions, before.action_index[usual, None] == actions
        if (at := _most_changed(*taken)) is not None:
            new, old = (each[:, at].mean() for each in taken)
            yield Alert(
                "actions",
                f"{self.loss.actions[at]!r} is the action for {new:.1%} of the rows, against {old:.1%} in "
                "the reference.",
            )
        if _most_changed(now.risk[index], before.risk[usual], least_gap=0) is not None:
            new, old = map(cell_text, (record.expected_cost, before.risk[usual].mean()))
            yield Alert("expected cost", f"The expected cost is {new} a row, against {old} in the reference.")
        if known is not None:
            yield from known.shifted_shares(self.usual_outcomes)
            yield from known.excess_cost(self.usual_outcomes)
            if self.rule.is_bayes:  # A rule with a guarantee does not aim at the least cost.
                yield from lost_on_log(record.off_policy) if record.off_policy else known.lost_to_constant()
        lost = ~self.now.answered[everyone], ~self.before.answered
        if _most_changed(*lost) is not None and lost[0].mean() > lost[1].mean():
            share = lost[0].mean()
            yield Alert("no answer", f"The model has no answer for {share:.1%} of the rows. Check the data.")

    def _shifted_priors(self, record: Period, known: Outcomes | None, index: Ints) -> Iterator[Alert]:
        if self.unmix is None:
            return
        now, before = self.now.decisions.posterior[index], self.before.decisions.posterior[self.usual]
        if (at := _most_changed(now @ self.unmix, before @ self.unmix)) is None:
            return
        label = self.model.classes[at]
        likely, usual, (low, high) = record.priors[label], self.priors[at], record.priors.intervals[label]
        if known is not None and self._is_belied(record.priors, known):
            yield Alert(
                "features",
                f"The features look as if {label!r} were {likely:.1%} of the rows, but it is "
                f"{known.shares[at]:.1%} of the known outcomes. Check the data.",
            )
            return
        yield Alert(
            "priors",
            f"The priors have shifted: {label!r} is likely {likely:.1%} of the rows ({low:.1%} to "
            f"{high:.1%}), against {usual:.1%} in the reference. Decide under the new priors.",
        )


def _moved_unseen(changes: Sequence[Change]) -> Iterator[Alert]:
    if changes:
        names = listing([change.column for change in changes], most=4)
        yield Alert(
            "ignored columns",
            f"Columns that the model ignores have moved: {names}. {changes[0]} Fit again on recent "
            "rows, so that it can learn from them.",
        )


def _most_changed(now: Floats | Flags, before: Floats | Flags, least_gap: float = LEAST_SHARE) -> int | None:
    """Of the columns whose means differ materially and beyond chance, the most changed for its size."""
    now, before = (np.reshape(each, (len(each), -1)).astype(np.float64) for each in (now, before))
    with np.errstate(invalid="ignore", divide="ignore"):
        gap, size = np.abs(now.mean(axis=0) - before.mean(axis=0)), np.abs(before.mean(axis=0))
        # The larger spread, since a few rows often lack the rare large values that make a mean skewed.
        variance = np.maximum(now.var(axis=0), before.var(axis=0)) * (1 / len(now) + 1 / len(before))
        by_chance = -NormalDist().inv_cdf(FALSE_ALARMS / 2 / len(gap)) * np.sqrt(variance)
        changed = (gap > by_chance) & (gap > np.maximum(MATERIAL * size, least_gap) + 1e-12)
        return int(np.where(changed, gap / (size + 1e-300), -1).argmax()) if changed.any() else None
