"""What monitoring finds: one record a period."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import wrap
from typing import TYPE_CHECKING, Any, NamedTuple

from minrisk.core.base.display import Displayed, Table, frame_of, tables_of
from minrisk.core.base.labels import Label, Name
from minrisk.core.decision.limit import Limit
from minrisk.core.measuring.evaluation import interval_text
from minrisk.core.measuring.off_policy import OffPolicyEvaluation
from minrisk.core.rules.tally import Standing, standing_table
from minrisk.monitoring.alerts import AlertKind
from minrisk.monitoring.prior_shift import PriorEstimate

if TYPE_CHECKING:
    import polars as pl

_MOST_SHOWN = 4  # Actions or classes.
_MOST_ALERTED = 3


class Change(NamedTuple):
    """A column that has moved, how, and whether the rule uses it."""

    column: Name
    how: str
    is_used: bool

    def __str__(self) -> str:
        return f"In {self.column!r}, {self.how}."


@dataclass(frozen=True, eq=False, repr=False)
class Period(Displayed):
    """One period's rows against the reference rows. Every cost is a mean a row.

    Attributes
    ----------
    period, rows
        Its label, and how many rows it has that the model has an answer for.
    expected_cost, action_shares
        What the model expects its decisions to cost, and each action's share of the rows.
    priors
        The classes' likely shares, with `.intervals`, and `.moved` where they cannot be trusted.
    drift
        For each feature, largest first, the share of the decisions that would change if it alone had the
        reference's distribution again.
    psi
        Each feature's population stability index.
    cost, interval, outcomes
        The real cost and its 95% interval, on the so many rows whose classes are known; NaN if none is.
    alerts
        Sentences. There are none if all is well.
    alert_kinds
        A word or two for each alert, such as "features" or "real cost".
    changes
        Each `column` that has moved, and `how`. Those that change decisions come first, and then the rest by
        how far they moved.
    limits
        From each of the rule's limits that the rows can test to its `value`, `interval` and `broken`.
    class_shares, baseline, baseline_action
        Among the rows whose classes are known: each class's share, and the cost and the name of the best
        constant action. None and NaN if no class is known.
    off_policy
        With `action`, or where the rows with no outcome are unlike the rest: what can be known of all the
        period's rows. The baseline is then its own, and with `action` so are the cost and its interval.
    """

    period: Label | None
    rows: int
    expected_cost: float
    action_shares: Mapping[Label, float]
    priors: PriorEstimate
    drift: Mapping[Name, float]
    psi: Mapping[Name, float]
    cost: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    outcomes: int = 0
    alerts: tuple[str, ...] = ()
    alert_kinds: tuple[AlertKind, ...] = ()
    changes: tuple[Change, ...] = ()
    class_shares: Mapping[Label, float] | None = None
    baseline: float = math.nan
    baseline_action: Label | None = None
    limits: Mapping[Limit, Standing] | None = None
    off_policy: OffPolicyEvaluation | None = None

    @property
    def name(self) -> str:
        return "(blank)" if self.period is None else str(self.period)

    @property
    def of_all(self) -> "Period | OffPolicyEvaluation":
        """What has the `cost` and the `interval` of all the rows, even if some outcomes are hidden."""
        return self.off_policy or self

    def _tables(self) -> list[Table]:
        ends = self.priors.intervals
        priors = [[str(label), p, interval_text(ends[label])] for label, p in self.priors.items()]
        how = {change.column: change.how for change in self.changes}
        drift = [
            [str(name), f"{self.drift[name]:.1%}", self.psi[name], how.get(name, "")]
            for name in [*dict.fromkeys([*how, *self.drift])][:8]
        ]
        return [
            _overview([self]),
            *(tables_of(self.off_policy) if self.off_policy else []),
            Table("Likely priors", ["class", "prior", "95% interval"], priors),
            Table("Drift", ["feature", "decisions changed", "PSI", "what moved"], drift),
            *([standing_table("Limits", self.limits)] if self.limits else []),
            *([_alerts(self)] if self.alerts else []),
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring(Displayed, Sequence[Period]):
    """A sequence of `Period`s in order. `reference` is the same record for the reference rows.

    Rows whose period is blank come first, so the last of the sequence is the latest period.
    """

    reference: Period
    _periods: tuple[Period, ...]

    def __getitem__(self, index: Any) -> Any:
        return self._periods[index]

    def __len__(self) -> int:
        return len(self._periods)

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row a period."""
        first = self.reference
        header = [
            *("period", "rows", "expected_cost", "cost", "cost_low", "cost_high", "outcomes"),
            *(f"share_{action}" for action in first.action_shares),
            *(f"prior_{label}{end}" for label in first.priors for end in ("", "_low", "_high")),
            *(f"{figure}_{name}" for figure in ("drift", "psi") for name in first.psi),
            "baseline",
            *(f"known_{label}" for label in first.priors),
            "alerts",
        ]
        rows = [
            [
                *(each.name, each.rows, each.expected_cost, each.cost, *each.interval, each.outcomes),
                *each.action_shares.values(),
                *(x for label, prior in each.priors.items() for x in (prior, *each.priors.intervals[label])),
                *(figure[name] for figure in (each.drift, each.psi) for name in first.psi),
                each.baseline,
                *((each.class_shares or {}).get(label, math.nan) for label in first.priors),
                " ".join(each.alerts),
            ]
            for each in self
        ]
        return frame_of(Table("", header, rows))

    def _tables(self) -> list[Table]:
        alerted = [each for each in self if each.alerts]
        shown = alerted if len(alerted) <= _MOST_ALERTED else [alerted[0], *alerted[1 - _MOST_ALERTED :]]
        tables = [_overview([self.reference, *self]), *map(_alerts, shown)]
        if latest := next((each for each in reversed(self) if each.off_policy), None):
            assert latest.off_policy is not None
            tables += [Table(f"In {latest.name}:"), *tables_of(latest.off_policy)]
        if len(alerted) > _MOST_ALERTED:
            return [*tables, Table("The other periods' alerts are in the full table: to_frame(), or -o.")]
        return tables if alerted else [*tables, Table("No alerts.")]


def _alerts(period: Period) -> Table:
    bullets = (wrap(alert, 96, initial_indent="- ", subsequent_indent="  ") for alert in period.alerts)
    return Table(f"Alerts for {period.name}", (), [[line] for lines in bullets for line in lines])


def _real_cost(period: Period) -> object:
    cost = period.of_all.cost
    return None if not period.outcomes else "unknown" if math.isnan(cost) else cost


def _overview(periods: Sequence[Period]) -> Table:
    first = periods[0]
    costs = ["expected cost", "real cost"] if any(each.outcomes for each in periods) else ["expected cost"]
    actions = list(first.action_shares) if len(first.action_shares) <= _MOST_SHOWN else []
    classes = sorted(first.priors, key=first.priors.__getitem__)[:-1][:_MOST_SHOWN]
    rows = [
        [
            *(each.name, each.rows, each.expected_cost),
            *([_real_cost(each)] if "real cost" in costs else []),
            *(f"{each.action_shares[action]:.1%}" for action in actions),
            *("?" if each.priors.moved else f"{each.priors[label]:.1%}" for label in classes),
            str(each.priors.moved[0]) if each.priors.moved else "",
            len(each.alerts),
        ]
        for each in periods
    ]
    shares = [*actions, *(f"likely {label}" for label in classes)]
    return Table("Monitoring", ["period", "rows", *costs, *shares, "most drift", "alerts"], rows)
