"""A rule under limits: each is a price that is added to the loss, so a row is still decided by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.display import Table, cell_text, tables_of
from minrisk.core.base.errors import InputError, listing, warn
from minrisk.core.base.labels import FrozenMap, Label, Name, match_names
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.formula import Formula
from minrisk.core.decision.limit import Limit, columns_of
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import least_risky
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import Value, added, constant, curve
from minrisk.core.rows.table import Rows
from minrisk.core.rules.bayes import BayesRule
from minrisk.core.rules.draws import Lottery
from minrisk.core.rules.rule import Rule
from minrisk.core.rules.tally import amounts_of, group_codes, places_of


@dataclass(frozen=True, eq=False)
class Surcharge:
    """What one limit adds to the loss of its action, for each unit that the action spends."""

    limit: Limit
    groups: tuple[Label, ...]
    prices: Floats  # (tickets, groups and one more for blanks, classes)
    typical: float  # What the action spends in a typical row.
    reached: float  # The limit's value on the rows that it was set on.
    worth: float  # What loosening it would save.

    def expected(self, rows: Rows, posterior: Floats) -> Floats:
        """What it adds to the action's risk, as (tickets, rows)."""
        codes, strange = group_codes(self.limit, self.groups, rows)
        if strange:
            warn(
                f"Column {self.limit.by!r} holds {listing(strange)}, which was no group when the limits were "
                "set. Such rows are priced as blanks. Set the limits again on rows that have them."
            )
        elif self.limit.by is not None and not self.prices[:, -1].any() and (codes == len(self.groups)).any():
            warn(f"Some rows have no {self.limit.by!r}, so the limit across it puts no price on them.")
        amounts = amounts_of(self.limit, rows)
        return np.array([amounts * (table[codes] * posterior).sum(axis=1) for table in self.prices])

    def plan(self, inputs: Inputs, loss: Loss, ticket: int) -> Value:
        """What it adds to each cell, by action and then class."""
        cells = np.zeros((len(self.groups) + 1, len(loss.actions), len(loss.classes)))
        cells[:, places_of(self.limit, loss)[0]] = self.prices[ticket]
        found = constant(cells[-1])
        if self.limit.by is not None and self.groups:
            group = inputs.category(self.limit.by, self.groups, other=len(self.groups))
            found = curve(group, [], cells, cells[-1])
        return found if self.limit.formula is None else found * self.limit.formula.plan(inputs)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LimitedRule(Rule):
    """The cheapest rule that kept some limits on some rows. `Rule.within` finds it.

    Where a limit can be met only by dividing rows that tie, it draws among a few sets of prices, its
    tickets, which differ by just enough to settle those ties each way.

    Attributes
    ----------
    limits
        As they were given.
    limit_prices
        From each limit to the risk a row that loosening its bound by 1 would save, at the present rate.
    cost, free_cost
        The mean cost on those rows, and that of the rule with no limits.
    confidence
        The probability with which the limits hold for new rows, if one was asked for.
    """

    saved_as = "limited rule"
    is_bayes = False

    model: PosteriorModel
    loss: Loss
    priors_are_stated: bool
    surcharges: tuple[Surcharge, ...]
    shares: tuple[float, ...]  # Of the tickets, greatest first.
    drawn: float  # The share of the rows that it leaves to chance; 0 if those are a stray few.
    keys: tuple[Name, ...]  # The columns that told those rows apart.
    rows: int
    measured: bool  # Whether by their true classes, and not by the model's probabilities.
    cost: float
    free_cost: float
    confidence: float | None
    room_to_explore: float = 0.0

    @property
    def limits(self) -> tuple[Limit, ...]:
        return tuple(each.limit for each in self.surcharges)

    @property
    def limit_prices(self) -> Mapping[Limit, float]:
        return FrozenMap((each.limit, each.worth) for each in self.surcharges)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.loss.columns, *columns_of(self.limits)]))

    def needs(self, present: Sequence[Name]) -> dict[str, tuple[str, ...] | None]:
        found: dict[str, tuple[str, ...] | None] = {}
        for each in self.surcharges:
            compared = each.limit.formula.labels if each.limit.formula else []
            for name in each.limit.columns:
                labels = (
                    each.groups or [name]
                    if name == each.limit.by
                    else [x for of, x in compared if of == name]
                )
                found[name] = tuple(map(str, labels)) or None
        features = match_names(list(found), self.model.modelled)
        return {name: labels for name, labels in found.items() if name not in features} | super().needs(
            present
        )

    def weighed(self, table: Rows) -> tuple[Decisions, Lottery]:
        found = self.model.decide(table, self.loss)
        priced = np.repeat(found.risks[None], len(self.shares), axis=0)
        for each in self.surcharges:
            priced[:, :, places_of(each.limit, self.loss)[0]] += each.expected(table, found.posterior)
        choices: Ints = np.array([least_risky(risks) for risks in priced])
        return found, Lottery(choices, np.array(self.shares)[:, None])

    def priced_costs(self, costs: Value, inputs: Inputs) -> list[Value]:
        return [
            added([costs, *(each.plan(inputs, self.loss, ticket) for each in self.surcharges)], costs.width)
            for ticket in range(len(self.shares) if self.drawn else 1)
        ]

    def typical_prices(self, ticket: int = 0) -> Floats:
        """What they add to the cells (actions, classes) in a typical row, before any group's own price."""
        cells = np.zeros((len(self.loss.actions), len(self.loss.classes)))
        for each in self.surcharges:
            if each.limit.by is None:
                cells[places_of(each.limit, self.loss)[0]] += each.prices[ticket, 0] * each.typical
        return cells

    def fixed_rules(self) -> list[tuple[float, BayesRule]]:
        matrix, shares = self._same_for_all().matrix(), self.shares if self.drawn else [1.0]
        return [
            (share, BayesRule(matrix + self.typical_prices(ticket), self.model.log_priors))
            for ticket, share in enumerate(shares)
        ]

    @property
    def implied_loss(self) -> Loss:
        table = self._same_for_all().as_mapping()
        for row, prices in zip(table.values(), self.typical_prices().tolist(), strict=True):
            for (label, cell), price in zip(row.items(), prices, strict=True):
                row[label] = (
                    Formula.parse(f"({cell.text}) + {price}") if isinstance(cell, Formula) else cell + price
                )
        return Loss(table, parameters=self.loss.parameters)

    def _same_for_all(self) -> Loss:
        if columns := columns_of(self.limits):
            raise InputError(
                f"This needs a loss whose cells are all numbers, but the limits' prices differ by "
                f"{listing(columns)}. Measure the rule on rows with score, or see its report."
            )
        return self.loss

    @property
    def title(self) -> str:
        sure = "" if self.confidence is None else f", with {100 * self.confidence:g}% confidence"
        count = len(self.surcharges)
        return f"It is the cheapest rule within {'its limit' if count == 1 else f'{count} limits'}{sure}"

    def limit_table(self) -> Table:
        basis = "of known class" if self.measured else "by the model's probabilities"
        rows = [[str(each.limit), _reached(each), _worth(each)] for each in self.surcharges]
        return Table(
            f"Limits, set on {self.rows:,} rows {basis}", ["limit", "there", "loosening it saves"], rows
        )

    def remarks(self) -> list[str]:
        said = [
            f"On those rows it costs {cell_text(self.cost)} a row, against "
            f"{cell_text(self.free_cost)} with no limits."
        ]
        if self.room_to_explore:
            said.append(
                "Those figures are of its usual actions, which leave room in the limits for exploring."
            )
        if self.drawn:
            said.append(f"It leaves {self.drawn:.1%} of them to chance, since their risks tie.")
        if groups := [limit.by for limit in self.limits if limit.by is not None]:
            said.append(
                f"It reads {listing(dict.fromkeys(groups))} to decide. Check that the law allows that."
            )
        return said

    def _tables(self) -> list[Table]:
        own = [Table(self.title), self.limit_table(), *map(Table, self.remarks())]
        return [*own, *tables_of(self.model), *tables_of(self.loss), *self.notes]


def _reached(each: Surcharge) -> str:
    gap = "within" if list(each.limit.bounds) == ["within"] else ""
    return "no rows" if np.isnan(each.reached) else each.limit.text(each.reached, gap)


def _worth(each: Surcharge) -> str:
    if not each.worth:
        return "nothing"
    return (
        f"{cell_text(each.worth / 100)} a row for a point"
        if each.limit.is_share
        else (f"{cell_text(each.worth)} for each 1")
    )
