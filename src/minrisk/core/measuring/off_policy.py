"""A rule beside what was done and each constant action, and the verdict that the rows can support."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.display import Displayed, Table, cell_text, frame_of, paragraph
from minrisk.core.base.labels import FrozenMap, Label
from minrisk.core.decision.limit import Limit
from minrisk.core.measuring.doubly_robust import Bounded, DoublyRobust
from minrisk.core.measuring.gain_curve import GainCurve
from minrisk.core.rules.tally import barred_constants

if TYPE_CHECKING:
    import polars as pl

UNRECORDED = (
    "The past actions are not known to have been drawn at random. So this holds only if nothing unrecorded "
    "drove them: whatever bore on both the action and the outcome must be among the model's features."
)
_UNTRIED = "Some actions were never tried on rows like these, or next to never."
_REMEDY = "To find out, let the rule explore (--explore), and measure it with `action` and `propensity`."


class Alternative(NamedTuple):
    """Another way to act: its cost, and the rule's gain over it."""

    cost: Bounded
    gain: Bounded


@dataclass(frozen=True, eq=False)
class Logged:
    """What an `OffPolicyEvaluation` is worked out from. The arrays are (rows, actions), but for `fold`."""

    estimator: DoublyRobust
    policy: Floats  # The rule's chances.
    risks: Floats  # As the model that decided the row saw them.
    expected: Floats  # The same, with no caution about actions that were never tried.
    fold: Ints
    done: Floats | None = None  # 1 for the action that was taken.
    practice: Floats | None = None  # The chances with which it was drawn.
    wobble: Floats | None = None  # How the policy differs with the rows that it was learned from.
    missing: str = ""  # A sentence, where some actions hide the outcome.
    caveat: str = ""
    is_noticed: bool = False  # Whether the past actions are unknown, and only the blanks tell of them.
    limits: tuple[Limit, ...] = ()

    @property
    def rivals(self) -> Ints:
        """The actions that the limits let every row have."""
        return np.flatnonzero(~barred_constants(self.limits, self.estimator.ledger.loss))

    def take(self, index: Ints) -> "Logged":
        by_row = (name for name, value in vars(self).items() if isinstance(value, np.ndarray))
        arrays = {name: getattr(self, name)[index] for name in by_row}
        return replace(self, estimator=self.estimator.take(index), **arrays)

    def among(self, positions: Ints) -> "Logged | None":
        """Those at these positions of the whole table, if any."""
        rows = np.flatnonzero(np.isin(self.estimator.ledger.positions, positions))
        return self.take(rows) if len(rows) else None

    def evaluation(self, subsets: Mapping[Label | None, Ints] = FrozenMap()) -> "OffPolicyEvaluation":
        ledger, cost = self.estimator.ledger, self.estimator.cost
        actions, own, done = ledger.loss.actions, self._of_rule(self.policy), None
        constants = [self._alternative(self._taking(at)) for at in range(len(actions))]
        if self.done is not None and self.practice is not None:
            gain = self._of_rule(self.done - self.policy, self.practice - self.policy)
            done = Alternative(cost(self.done, self.practice), gain)
        action, best = self._best_constant(constants)
        parts = ((label, self.among(positions)) for label, positions in subsets.items())
        return OffPolicyEvaluation(
            rows=len(ledger),
            cost=own.value,
            interval=own.interval,
            bounds=own.bounds,
            promised=ledger.mean((self.policy * np.where(self.policy > 0, self.expected, 0)).sum(axis=1)),
            baseline=best.cost.value,
            baseline_action=None if action is None else actions[action],
            gain=best.gain.value,
            gain_interval=best.gain.interval,
            done=done,
            constants=FrozenMap(zip(actions, constants, strict=True)),
            action_shares=FrozenMap(zip(actions, (ledger.weights @ self.policy).tolist(), strict=True)),
            caveat=self.caveat,
            by=FrozenMap((label, part.evaluation()) for label, part in parts if part is not None),
            record=self,
        )

    def _taking(self, action: int | Ints) -> Floats:
        return np.broadcast_to(np.eye(self.policy.shape[1])[action], self.policy.shape)

    def _alternative(self, policy: Floats) -> Alternative:
        return Alternative(self.estimator.cost(policy), self._of_rule(policy - self.policy))

    def _of_rule(self, policy: Floats, on_average: Floats | None = None) -> Bounded:
        """A figure in which the rule has a part.

        Each fold helps to make the rules for the others. So the spread that comes of the rules' own
        unsteadiness counts twice, and the rows show it only once.
        """
        found = self.estimator.cost(policy, on_average)
        if not (self._unsteadiness and math.isfinite(found.bounds[0])):
            return found
        down, up = np.hypot(np.subtract(found.interval, found.bounds), self._unsteadiness).tolist()
        return found._replace(interval=(found.bounds[0] - down, found.bounds[1] + up))

    @cached_property
    def _unsteadiness(self) -> float:
        if self.wobble is None:
            return 0.0
        found = self.estimator.cost(self.wobble)
        return found.interval[1] - found.bounds[1] if math.isfinite(found.bounds[1]) else 0.0

    def _best_constant(self, constants: list[Alternative]) -> tuple[int | None, Alternative]:
        """The one that the model expects to be best, unless the rows show another to be better.

        The least of several noisy costs is too low, and against it a rule that adds nothing would lose.
        """
        rivals = self.rivals
        weights, chosen = self.estimator.ledger.weights, np.empty(len(self.fold), dtype=np.intp)
        for rows in (self.fold == number for number in np.unique(self.fold)):
            chosen[rows] = rivals[(weights[rows] @ self.expected[rows])[rivals].argmin()]
        constants = [constants[at] for at in rivals]
        least = int(rivals[np.argmin([each.cost.bounds[1] for each in constants])])
        difference = self.estimator.cost(self._taking(chosen) - self._taking(least))
        if (difference.interval[0] > 0 and self.wobble is None) or math.isnan(difference.value):
            chosen[:] = least
        best = self._alternative(self._taking(chosen))
        cost, gain = map(_least, zip(*constants, strict=True))
        doubtful = (each.cost for each in constants if math.isnan(each.cost.value))
        if not all(each.bounds[0] > best.cost.value for each in doubtful):
            return None, Alternative(cost, gain)
        ends = min(gain.interval[0], best.gain.interval[0]), best.gain.interval[1]  # Another may be the best.
        return int(np.bincount(chosen).argmax()), best._replace(gain=best.gain._replace(interval=ends))


def _least(figures: tuple[Bounded, ...]) -> Bounded:
    """The interval and the bounds of the least of some figures."""
    interval, bounds = np.min([each[1:] for each in figures], axis=0).tolist()
    return Bounded(math.nan, tuple(interval), tuple(bounds))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OffPolicyEvaluation(Displayed):
    """What a rule would have cost on rows that got other actions, or whose outcomes some actions hid.

    Every cost is a mean loss a row. A figure is NaN where the rows give only bounds for it.

    Attributes
    ----------
    rows, action_shares, promised
        How many rows there are, each action's share of them under the rule, and the risk that it expected.
    cost, bounds, interval
        The rule's cost; the least and the most that it can be, given the outcomes that could not be seen;
        and the 95% interval, which takes in those bounds.
    baseline, baseline_action, gain, gain_interval
        The best constant action, and what the rule saves against it. It is the one that the model expects
        to be best, unless the rows show beyond chance that another is better.
    done, constants
        What was really done, and each action for every row. Each has its `cost` and the rule's `gain` over
        it, and each of those has a `value`, `bounds` and an `interval`.
    curve
        The gain against the share of the rows that are treated.
    verdict, caveat
        A sentence unless the rule beats every constant action beyond chance; and what all this rests on.
    by
        From each value of the `by` column to the result for its rows.
    """

    rows: int
    cost: float
    interval: tuple[float, float]
    bounds: tuple[float, float]
    promised: float
    baseline: float
    baseline_action: Label | None
    gain: float
    gain_interval: tuple[float, float]
    done: Alternative | None
    constants: Mapping[Label, Alternative]
    action_shares: Mapping[Label, float]
    caveat: str
    by: Mapping[Label | None, "OffPolicyEvaluation"] = field(default_factory=FrozenMap)
    record: Logged

    @cached_property
    def curve(self) -> GainCurve:
        return GainCurve.of(self.record.estimator, self.record.risks, self.record.fold)

    @cached_property
    def standing(self) -> tuple[Literal["beats", "loses", "same", "unknown", "unsure"], Label]:
        """How the rule does against the constant actions, and the one that settles it."""
        actions = list(self.constants)
        gains = {actions[at]: self.constants[actions[at]].gain for at in self.record.rivals}
        if gains[worst := min(gains, key=lambda action: gains[action].interval[1])].interval[1] < 0:
            return "loses", worst
        if gains[worst].interval == (0, 0):
            return "same", worst
        if gains[rival := min(gains, key=lambda action: gains[action].interval[0])].interval[0] > 0:
            return "beats", min(gains, key=lambda action: gains[action].bounds[0])
        return "unknown" if math.isnan(gains[rival].value) else "unsure", rival

    @property
    def proviso(self) -> str:
        """Words for the end of a verdict, where not every constant action is a rival."""
        return " that its limits allow" * (len(self.record.rivals) < len(self.constants))

    @property
    def reason(self) -> str:
        """Why some figures may be unknown."""
        return self.record.missing or _UNTRIED

    @property
    def verdict(self) -> str:
        standing, action = self.standing
        ends, rival = _between(self.constants[action].gain.interval), f"{action!r} for every row"
        gain = f"With 95% confidence its gain over that is {ends} a row."
        return {
            "beats": "",
            "loses": f"The rule loses to a constant action: {rival}. {gain}",
            "same": f"The rule does no better than a constant action: it is {rival}.",
            "unsure": f"These rows are too few to tell whether the rule beats {rival}. {gain}",
            "unknown": f"The verdict is withheld: these rows cannot show whether the rule beats {rival}. "
            f"{self.reason} All that can be said is that it gains {ends} a row. {_REMEDY}",
        }[standing]

    @property
    def own(self) -> Bounded:
        return Bounded(self.cost, self.interval, self.bounds)

    def ways(self) -> dict[str, tuple[Bounded, Bounded | None]]:
        """By name, the rule and each other way to act, with its cost and the rule's gain over it."""
        done = {} if self.done is None else {"what was done": self.done}
        constants = {f"{action} for all": each for action, each in self.constants.items()}
        return {"the rule": (self.own, None), **done, **constants}

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each way to act: for all the rows, and for each value of `by`."""
        rows = []
        for label, each in [("all", self), *self.by.items()]:
            for way, (cost, gain) in each.ways().items():
                gained = (0.0, 0.0, 0.0) if gain is None else (gain.value, *gain.interval)
                rows.append([str(label), each.rows, way, cost.value, *cost.interval, *gained])
        figures = (name + end for name in ("cost", "gain") for end in ("", "_low", "_high"))
        return frame_of(Table("", ["by", "rows", "way", *figures], rows))

    def _tables(self) -> list[Table]:
        rows = [[way, *_cells(cost), *_cells(gain)] for way, (cost, gain) in self.ways().items()]
        header = ["", "cost", "95% interval", "the rule gains", "95% interval"]
        shares = ", ".join(f"{share:.1%} {action}" for action, share in self.action_shares.items())
        tables = [Table(f"Cost a row, on {self.rows:,} rows. The rule takes {shares}", header, rows)]
        if self.by:
            rival, parts = self.standing[1], []
            for label, each in self.by.items():
                figures = *_cells(each.own), *_cells(each.constants[rival].gain)
                parts.append(["(blank)" if label is None else str(label), each.rows, *figures])
            header = ["", "rows", *header[1:3], f"gain over {rival}", header[2]]
            tables.append(Table("By subset", header, parts))
        verdict = self.verdict or f"The rule beats every constant action{self.proviso}."
        missing = "" if self.record.missing in verdict else self.record.missing
        return tables + [paragraph(text) for text in (verdict, missing, self.caveat) if text]


def _between(ends: tuple[float, float]) -> str:
    return " to ".join(map(cell_text, ends))


def _cells(figure: Bounded | None) -> list[object]:
    if figure is None:
        return [None, ""]
    return ["unknown" if math.isnan(figure.value) else figure.value, _between(figure.interval)]
