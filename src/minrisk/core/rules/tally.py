"""What a limit counts in a table of rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError, RowError, TooLargeError, hint, listing
from minrisk.core.base.labels import Label, Matcher, match_names
from minrisk.core.decision.limit import Limit
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import least_risky
from minrisk.core.rows.columns import Coded
from minrisk.core.rows.schema import MARKERS
from minrisk.core.rows.table import Rows

MOST_GROUPS = 30
_FALSE_ALARMS = 0.004  # For each limit that is just kept.
_LEEWAY = 0.1  # Of a bound. A limit that was set without a confidence has the luck of its own rows in it.


class Standing(NamedTuple):
    """Where some rows stand against a limit.

    `value` is what the limit bounds: the gap if it has `within`, or else that of the group nearest the bound.
    `interval` is its 95% interval. It is `broken` if it is past the bound by more than chance.
    """

    value: float
    interval: tuple[float, float]
    broken: bool
    bound: str


@dataclass(frozen=True, eq=False)
class Tally:
    """A limit on some rows. In each group its value is Σ weight × taken × gain / Σ weight × base.

    `taken` is each row's chance of the limit's action.
    """

    limit: Limit
    action: int
    label: int | None
    groups: tuple[Label, ...]  # Blanks are one more.
    codes: Ints
    amounts: Floats
    members: Floats  # Each row's chance of being of the limit's class, or 1 if it names none.
    weights: Floats
    people: Ints | None = None  # The rows of each count as one draw.

    @classmethod
    def of(
        cls,
        limit: Limit,
        loss: Loss,
        rows: Rows,
        classes: Floats,
        weights: Floats,
        people: Ints | None = None,
    ) -> "Tally":
        """`classes` (rows, classes) are posteriors, or 1 at the true class."""
        action, label = places_of(limit, loss)
        members = np.ones(len(rows)) if label is None else classes[:, label]
        groups = () if limit.by is None else _groups_in(rows.labels(limit.by), limit.by)
        codes = group_codes(limit, groups, rows)[0]
        return cls(limit, action, label, groups, codes, amounts_of(limit, rows), members, weights, people)

    def summed(self, values: Floats | float) -> Floats:
        """In each group, weighted."""
        return np.bincount(self.codes, self.weights * values, len(self.groups) + 1).astype(np.float64)

    def base(self, taken: Floats) -> Floats:
        """How far each row is among those that the value is a mean of."""
        return self.members if self.limit.finds is None else taken

    def values(self, taken: Floats) -> Floats:
        """In each group; NaN in one that has no rows to count."""
        with np.errstate(invalid="ignore"):
            return self.summed(taken * self.members * self.amounts) / self.summed(self.base(taken))

    def sizes(self, taken: Floats) -> Floats:
        """How many equal and independent rows each value is worth, by Kish's formula."""
        base, parts, codes = self.base(taken), self.weights**2, self.codes
        if self.people is not None:
            pairs = np.unique(self.people * (len(self.groups) + 1) + codes, return_inverse=True)[1]
            parts = self.weights * np.bincount(pairs, self.weights * (base > 0))[pairs]
        return self.summed(base) ** 2 / np.maximum(
            np.bincount(codes, parts * base, len(self.groups) + 1), 1e-300
        )

    def errors(self, taken: Floats) -> Floats:
        """The standard error of each of `sides`. Two more rows at either extreme keep it honest for few."""
        values, sizes = np.nan_to_num(self.values(taken)), self.sizes(taken)
        most = float(np.abs(self.amounts).max(initial=0))
        squares = self.summed(taken * self.members * self.amounts**2)
        squares /= np.maximum(self.summed(self.base(taken)), 1e-300)
        mean, square = (
            (sizes * values + 2 * most) / (sizes + 4),
            (sizes * squares + 2 * most**2) / (sizes + 4),
        )
        return np.sqrt(self.sides.matrix**2 @ (np.maximum(square - mean**2, 0) / (sizes + 4)))

    @cached_property
    def sides(self) -> "Sides":
        """The limit as inequalities between the groups that have rows to count."""
        present = np.eye(len(self.groups) + 1)[self.summed(self.base(np.ones(len(self.codes)))) > 0]
        gaps = (present[:, None] - present)[~np.eye(len(present), dtype=bool)]
        forms = {"at_most": (present, 1), "at_least": (-present, -1), "within": (gaps, 1)}
        stated = [(name, *forms[name], bound) for name, bound in self.limit.bounds.items()]
        return Sides(
            np.vstack([matrix for _, matrix, _, _ in stated]),
            np.concatenate([np.full(len(matrix), sign * bound) for _, matrix, sign, bound in stated]),
            np.concatenate([np.full(len(matrix), name) for name, matrix, _, _ in stated]),
        )

    def reached(self, taken: Floats) -> Floats:
        """The left of each of `sides`. A precision of no rows is as good as can be."""
        values = self.values(taken)
        empty = np.abs(self.sides.matrix) @ np.isnan(values) > 0
        return np.where(empty, -np.inf, self.sides.matrix @ np.nan_to_num(values))

    def standing(self, taken: Floats, *, guaranteed: bool) -> Standing:
        """`guaranteed` limits were set with a confidence, and get no leeway."""
        (_, bounds, names), reached = self.sides, self.reached(taken)
        if not np.isfinite(reached).any():
            return Standing(np.nan, (np.nan, np.nan), False, next(iter(self.limit.bounds)))
        room = np.minimum(np.abs(bounds), 1 - np.abs(bounds)) if self.limit.is_share else np.abs(bounds)
        errors, z = self.errors(taken), -NormalDist().inv_cdf(_FALSE_ALARMS / len(bounds))
        broken = reached - z * errors > bounds + (0 if guaranteed else _LEEWAY * room)
        at = int(np.lexsort((reached - bounds, broken))[-1])
        value = float(-reached[at] if names[at] == "at_least" else reached[at]) + 0.0
        ends = value + 1.96 * errors[at] * np.array([-1, 1])
        low, high = (ends.clip(0, 1) if self.limit.is_share else ends).tolist()
        return Standing(value, (low, high), bool(broken[at]), str(names[at]))


class Sides(NamedTuple):
    """`matrix` (sides, groups) @ values ≤ `bounds`. `names` say which of a limit's bounds each comes from."""

    matrix: Floats
    bounds: Floats
    names: np.ndarray


def places_of(limit: Limit, loss: Loss) -> tuple[int, int | None]:
    """The positions of the limit's action and of its class."""
    action = Matcher(loss.actions).index(limit.action, "actions")
    return action, None if limit.label is None else Matcher(loss.classes).index(limit.label, "classes")


def barred_constants(limits: Iterable[Limit], loss: Loss) -> Flags:
    """The actions that the limits do not let every row have, and that so are no rivals. Never all of them.

    A bound on what an action spends or finds is taken to say that not every row may have it.
    """
    barred = np.zeros(len(loss.actions), dtype=bool)
    for limit in limits:
        own = np.arange(len(barred)) == places_of(limit, loss)[0]
        if limit.finds is not None:
            barred |= own
            continue
        if limit.at_most is not None and (limit.at_most < 1 or not limit.is_share):
            barred |= own
        if limit.at_least is not None and limit.at_least > 0:
            barred |= ~own
    return barred & ~barred.all()


def best_constant(costs: Floats, limits: Iterable[Limit], loss: Loss) -> tuple[int, float]:
    """From the cost of always taking each action, the best that the limits allow, and its cost."""
    allowed = np.where(barred_constants(limits, loss), np.inf, costs)
    return int(least_risky(allowed[None])[0]), float(allowed.min())


def check_columns(limits: Sequence[Limit], rows: Rows) -> None:
    for limit in limits:
        found = match_names(limit.columns, rows.names)
        if lacking := [name for name in limit.columns if name not in found]:
            raise InputError(
                f"The limit that {limit} needs the column {listing(lacking)}, and the rows have "
                f"{listing(rows.names)}.{hint(lacking[0], rows.names)} Add it to them."
            )


def amounts_of(limit: Limit, rows: Rows) -> Floats:
    """What the limit's action spends in each row, or 1."""
    spent = 1.0 if limit.formula is None else limit.formula.evaluate(rows.numbers, rows.labels)
    if not (usable := np.isfinite(amounts := np.broadcast_to(spent, len(rows)))).all():
        raise RowError(
            f"What {limit.action!r} spends, {limit.spend!r}, has no value in ",
            int(usable.argmin()),
            ". Fill in or correct the row, or leave it out.",
        )
    return amounts


def group_codes(limit: Limit, groups: Sequence[Label], rows: Rows) -> tuple[Ints, list[Label]]:
    """Each row's group, where blanks and any strange labels are past the last; and those labels."""
    if limit.by is None:
        return np.zeros(len(rows), dtype=np.intp), []
    codes, strange = rows.labels(limit.by).recode(groups)
    strange = [label for label in strange if str(label).strip() not in MARKERS]
    return np.where(codes < 0, len(groups), codes).astype(np.intp), strange


def _groups_in(column: Coded, name: str) -> tuple[Label, ...]:
    """The labels, each in its commonest spelling, in order."""
    groups, counts = list[Label](), column.counts()
    for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        label = column.values[at]
        if str(label).strip() not in MARKERS and Matcher(groups).find(label) is None:
            groups.append(label)
        if len(groups) > MOST_GROUPS:
            raise TooLargeError(
                f"Column {name!r} has more than {MOST_GROUPS} different values, which is the most for a "
                "limit's `by`. Cut it into bands."
            )
    return tuple(sorted(groups, key=lambda label: (isinstance(label, str), label)))


def breaches(standings: Mapping[Limit, Standing]) -> list[str]:
    """A sentence for each limit that is broken."""
    return [
        f"The limit that {limit} is broken: it is {limit.text(found.value, found.bound)}."
        for limit, found in standings.items()
        if found.broken
    ]


def standing_table(title: str, standings: Mapping[Limit, Standing]) -> Table:
    rows = []
    for limit, (value, ends, broken, bound) in standings.items():
        low, high = (limit.text(end, bound) for end in ends)
        seen = [limit.text(value, bound), f"{low.removesuffix(' points')} to {high}"]
        rows.append([str(limit), *(["no rows", ""] if np.isnan(value) else seen), "broken" * broken])
    return Table(title, ["limit", "seen", "95% interval", ""], rows)
