"""`Rule.within`: from a rule, some limits and some rows to the cheapest rule that keeps them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.errors import InputError, MinriskError, warn, withheld
from minrisk.core.base.labels import Name, match_names
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.limit import Limit, as_limits, columns_of
from minrisk.core.decision.risks import risks_and_gains
from minrisk.core.learning.calibrating import calibrate
from minrisk.core.learning.chunks import Chunk
from minrisk.core.measuring.holdout import with_groups
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.rows.columns import Coded
from minrisk.core.rows.table import Rows, as_rows, with_names
from minrisk.core.rules.exploring import Exploration
from minrisk.core.rules.limited import LimitedRule, Surcharge
from minrisk.core.rules.rule import Rule
from minrisk.core.rules.tally import Tally, check_columns, places_of
from minrisk.limits.aiming import Round, Search
from minrisk.limits.confidence import check_rows, sure
from minrisk.limits.programme import Constraint, unit_of
from minrisk.limits.refusals import why_not
from minrisk.limits.tickets import HAIR, Tickets

MOST_LIMITS = 40
_WORTH_CALIBRATING = 1  # Typical risks, saved over all the rows. The same cut-offs differ by less.
_NEVER = 1e9  # A price, in typical risks.
_HEAD = 5000  # Rows in which to look for what tells cases apart.
_MISCALIBRATED = 8  # Gained in log-likelihood by calibrating, which chance gives about once in 3,000 times.


def within(rule: Rule, limits: Any, rows: Any, target: Any, confidence: float | None) -> Rule:
    wanted = as_limits([*rule.limits, *as_limits(limits)])
    if not wanted:
        return rule
    target = None if rule.model.action_column else target  # An outcome tells of just the action taken.
    _check(wanted, rule, target, confidence)
    cases = Cases.of(rule.without_limits(), wanted, rows, target)
    _check_classes(wanted, cases, confidence)
    if target is not None and rule.model.summary is not None:
        rule.model.summary.warn_if_as_many(len(cases.table))
    cases, found = _cheapest_of_both(cases, wanted, confidence)
    if rule.exploration is not None:
        found = cases.with_room(found, rule.exploration)
    for each in found.surcharges:
        wanted_once = places_of(each.limit, rule.loss)[0] in cases.decisions.action_index
        if each.limit.finds is not None and np.isnan(each.reached) and wanted_once:
            warn(f"No row gets {each.limit.action!r} now, as the cheapest way to keep to this: {each.limit}.")
    found = replace(found, keys=cases.keys() if len(found.shares) > 1 or rule.explore else ())
    return found.with_exploration(rule.exploration and rule.exploration.placed(found, cases.rows))


def _check(limits: Sequence[Limit], rule: Rule, target: Any, confidence: Any) -> None:
    if len(limits) > MOST_LIMITS:
        raise InputError(
            f"There are {len(limits)} limits, and {MOST_LIMITS} is the most. Use `by` for groups."
        )
    if confidence is not None and not (isinstance(confidence, Real) and 0.5 <= float(confidence) < 1):
        raise InputError(f"`confidence` is {confidence!r}. Give a probability from 0.5 up, such as 0.9.")
    for limit in limits:
        if limit.label is not None:
            rule.model.unaffected("A limit with `among` or `finds`")
        if match_names(
            limit.columns, [name for name in (rule.model.target, target) if isinstance(name, str)]
        ):
            raise InputError(
                f"The limit that {limit} reads the class, which is not known when a case is decided. "
                "For the rows of one class, use `among`."
            )
        places_of(limit, rule.loss)


def _check_classes(limits: Sequence[Limit], cases: "Cases", confidence: float | None) -> None:
    """Rows with no class are not left out, since they may be just those that were declined."""
    limit = next((limit for limit in limits if limit.label is not None), None)
    if limit is None or not cases.unlabelled:
        return
    if confidence is not None:
        remedy = "Give the `target` (--target)."
        if cases.labelled is not None:
            remedy = f"{cases.unlabelled:,} have none. Leave those out if they are like the rest."
        raise InputError(f"To be sure that {limit} takes the true classes of all the rows. {remedy}")
    if cases.labelled is not None:
        warn(f"{cases.unlabelled:,} rows have no class, and count by the model's probabilities.")


def _cheapest_of_both(
    cases: "Cases", limits: Sequence[Limit], confidence: float | None
) -> tuple["Cases", LimitedRule]:
    """With the model as it is; or calibrated on these rows, if they show that it must be and that pays."""
    found, refusals = [], []
    for each in filter(None, [cases, cases.recalibrated()]):
        try:
            found.append((each, each.cheapest(limits, confidence)))
        except MinriskError as error:
            refusals.append(error)
    if not found:
        raise refusals[0]
    if len(found) == 1 and found[0][0] is cases:
        return found[0]
    best = better, _ = found[-1]
    # Judged by the better probabilities, which have less luck in them than the classes.
    chances = [rule.action_probabilities(better.table)[better.kept] for _, rule in (found[0], best)]
    saving = better.weights @ ((chances[0] - chances[1]) * np.nan_to_num(better.regrets, posinf=0)).sum(
        axis=1
    )
    best = best if saving > _WORTH_CALIBRATING * better.scale else found[0]
    if best[0] is not cases:
        warn("These rows show that the model's probabilities are off, so it was calibrated on them first.")
    return best


@dataclass(frozen=True, eq=False)
class Cases:
    """The rows that limits are set on. All but `table` and `kept` are of those that count."""

    rule: Rule
    table: Rows
    kept: Flags
    rows: Rows
    decisions: Decisions  # Of the whole table, with no limits.
    labelled: Ledger | None  # Of those among `rows` that have a class.

    @classmethod
    def of(cls, rule: Rule, limits: Sequence[Limit], rows: Any, target: Any) -> "Cases":
        model, named = rule.model, with_names(rows)
        check_columns(limits, as_rows(rows) if named is None else named)
        read = model.read(rows if named is None else named, [*rule.loss.columns, *columns_of(limits)])
        table, decisions = read if named is None else named, rule.decide(read)
        if not (kept := ~decisions.impossible).any():
            raise InputError("There are no rows to set the limits on that the model has an answer for.")
        read, labelled = model.schema.respelled(read).take(kept), None
        if target is not None:
            chunk = with_groups(Chunk.read(model.schema.respelled(table), target, None), table, None)
            priors = model.priors if rule.priors_are_stated else None
            with withheld():  # It would say that rows with no class are left out.
                labelled = Ledger.of(chunk.take(kept), read, model.classes, rule.loss.take(kept), priors)
        return cls(rule, table, kept, read, decisions, labelled)

    @property
    def unlabelled(self) -> int:
        return len(self.rows) - (0 if self.labelled is None else len(self.labelled))

    @cached_property
    def weights(self) -> Floats:
        weights = np.ones(len(self.rows))
        if self.labelled is not None:
            weights[self.labelled.kept] = self.labelled.weights * len(self.labelled)
        return weights

    @cached_property
    def people(self) -> Ints | None:
        """Where some have several rows."""
        if self.labelled is None or self.labelled.groups is None:
            return None
        people = len(self.labelled) + np.arange(len(self.rows))
        people[self.labelled.kept] = self.labelled.groups
        return people

    @cached_property
    def regrets(self) -> Floats:
        """How much riskier each action is than the best. Where all are forbidden, the first is taken."""
        risks = self.decisions.risks[self.kept]
        risks[np.isinf(risks).all(axis=1), 0] = 0
        return np.asarray(risks - risks.min(axis=1, keepdims=True))

    @cached_property
    def scale(self) -> float:
        """A typical difference of risks."""
        gaps = self.regrets[(self.regrets > 0) & (self.regrets < np.inf)]
        return float(np.median(gaps[:: len(gaps) // 5000 + 1])) if len(gaps) else 1.0

    def recalibrated(self) -> "Cases | None":
        """With the model calibrated on these rows, if they show beyond chance that it is off."""
        model, known = self.rule.model, self.labelled
        if known is None or len(np.unique(known.truth)) < len(model.classes) or self.unlabelled:
            return None
        with withheld():
            rule = calibrate(self.rule, self.rows, Coded(model.classes, known.truth))
            decisions = rule.decide(self.table)
        then, now = (
            each.posterior[self.kept, known.truth].clip(1e-6) for each in (self.decisions, decisions)
        )
        is_off = self.weights @ np.log(now / then) > _MISCALIBRATED + len(model.classes) / 2
        return replace(self, rule=rule, decisions=decisions) if is_off else None

    def with_room(self, rule: LimitedRule, exploration: Exploration) -> LimitedRule:
        """The rule made again, with so much kept back from each bound as exploring adds."""
        for _ in range(2):  # What it adds depends a little on the rule.
            exploring = rule.with_exploration(exploration.placed(rule, self.rows))
            usual, tried = (each.action_probabilities(self.rows) for each in (rule, exploring))
            with np.errstate(invalid="ignore"):
                added = [
                    np.nan_to_num(
                        tally.reached(tried[:, tally.action]) - tally.reached(usual[:, tally.action]),
                        posinf=0,
                    )
                    for tally in self.search(rule.limits).counted
                ]
            rule = self.cheapest(rule.limits, rule.confidence, added)
        return replace(rule, room_to_explore=exploration.share)

    def cheapest(
        self, limits: Sequence[Limit], confidence: float | None, reserved: Sequence[Floats] = ()
    ) -> LimitedRule:
        search = self.search(limits)._replace(reserved=reserved)
        if confidence is not None:
            doubt, free = (1 - confidence) / len(limits), self.decisions.action_index[self.kept]
            for tally in search.counted:
                check_rows(tally, 1.0 * (free == tally.action), doubt, confidence)
        aimed, found = sure(search, confidence).best()
        if not found.are_enough:
            raise InputError(why_not(search, found, confidence))
        return self._rule(search, aimed, found, confidence)

    def search(self, limits: Sequence[Limit]) -> Search:
        posterior = self.decisions.posterior[self.kept]
        expected = [
            Tally.of(each, self.rule.loss, self.rows, posterior, self.weights, self.people) for each in limits
        ]
        counted = list(expected)
        for at, tally in enumerate(expected):
            if tally.label is not None and self.labelled is not None:
                counted[at] = replace(tally, members=tally.members.copy())
                counted[at].members[self.labelled.kept] = self.labelled.truth == tally.label
                # Both then have the same sides.
                expected[at] = replace(tally, members=np.maximum(tally.members, 1e-12))
                vars(expected[at])["sides"] = counted[at].sides
            if tally.limit.among is not None and not counted[at].members.any():
                raise InputError(f"No row is of class {tally.limit.among!r}. Add some, or drop its limit.")
        floors = self.decisions.risk[self.kept] / self.scale
        return Search(self.regrets / self.scale, np.nan_to_num(floors, posinf=0), expected, counted, None)

    def _rule(self, search: Search, aimed: Round, found: Tickets, confidence: float | None) -> LimitedRule:
        chances = found.lottery.chances(len(self.rule.loss.actions))
        duals = zip(*map(aimed.programme.by_constraint, [aimed.mix.duals, *found.duals]), strict=True)
        limits = zip(
            search.counted, aimed.programme.constraints, aimed.aims, map(np.array, duals), strict=True
        )
        surcharges = [self._surcharge(*each, chances) for each in limits]
        drawn = int(np.count_nonzero(chances.max(axis=1) < 1))
        is_stray = (
            found.reach == HAIR and drawn <= np.count_nonzero(aimed.mix.duals) and drawn < len(chances) / 20
        )
        return LimitedRule(
            model=self.rule.model,
            loss=self.rule.loss,
            priors_are_stated=self.rule.priors_are_stated,
            surcharges=tuple(surcharges),
            shares=tuple(found.lottery.shares[:, 0].tolist()),
            drawn=0.0 if is_stray else drawn / len(chances),
            keys=(),
            rows=len(chances),
            measured=self.labelled is not None,
            cost=self._cost(chances),
            free_cost=self._cost(np.eye(chances.shape[1])[self.decisions.action_index[self.kept]]),
            confidence=None if confidence is None else float(confidence),
        )

    def _surcharge(
        self, tally: Tally, constraint: Constraint, aims: Floats, duals: Floats, chances: Floats
    ) -> Surcharge:
        """The first of the `duals` are the programme's own, and the rest the tickets'."""
        taken, classes = chances[:, tally.action], len(self.rule.loss.classes)
        uses, worth = np.ones((len(tally.groups) + 1, classes)), duals[0] / unit_of(tally)
        if tally.label is not None:
            uses *= np.arange(classes) == tally.label
        if tally.limit.finds is not None:
            uses -= (aims @ tally.sides.matrix)[:, None]
            worth *= np.abs(constraint.matrix) @ tally.summed(taken) / len(taken)
        # A price between two groups may pass through a third, and must count once.
        is_gap = tally.sides.names == "within"
        worth = np.r_[worth[~is_gap], np.maximum(worth[is_gap] @ tally.sides.matrix[is_gap], 0)]
        prices = self.scale * (duals[1:] @ constraint.matrix)[:, :, None] * uses
        if tally.limit.at_most == 0 and tally.limit.is_share and tally.label is None:
            prices[:] = _NEVER * self.scale  # However much a row to come would gain.
        reached, typical = tally.standing(taken, guaranteed=True).value, float(f"{tally.amounts.mean():.2g}")
        return Surcharge(tally.limit, tally.groups, prices, typical, reached, self.scale * float(worth.sum()))

    def _cost(self, chances: Floats) -> float:
        costs = self.decisions.risks[self.kept]
        if (known := self.labelled) is not None:
            costs[known.kept] = risks_and_gains(known.certain(known.truth), known.loss, known.columns)[0]
        return float(self.weights @ (chances * np.where(chances > 0, costs, 0)).sum(axis=1) / len(chances))

    def keys(self) -> tuple[Name, ...]:
        """The column that names these rows; or else the features, if they tell nearly all of them apart."""
        table, features = self.table.take(np.flatnonzero(self.kept)[:_HEAD]), self.rule.model.modelled
        for name in (name for name in table.names if isinstance(name, str) and name not in features):
            with suppress(InputError):  # A column of lists, say.
                column = table.labels(name)
                is_distinct = column.counts().sum() == np.count_nonzero(column.counts()) == len(table)
                if is_distinct and not any(isinstance(value, float) for value in column.values):
                    return (name,)
        codes = [self.rows.take(slice(_HEAD)).labels(name).codes for name in features]
        return features if codes and np.unique(codes, axis=1).shape[1] > 0.95 * len(table) else ()
