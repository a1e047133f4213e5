"""A strategy as people use it: printed as a protocol, and followed down a table of cases."""

import itertools
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.display import Displayed, Table, cell_text
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import FrozenMap, Label, Name, match_names
from minrisk.core.base.saveable import Saveable
from minrisk.core.rows.columns import Coded
from minrisk.core.rows.schema import Field, Schema
from minrisk.core.rows.table import Rows, as_rows, is_keyed, with_names
from minrisk.theory.strategies.scales import Scale
from minrisk.theory.strategies.steps import Step, flow, possible_results

if TYPE_CHECKING:
    import polars as pl

_MOST_PRINTED = 60  # Steps.
_WIDEST = 50  # Letters, in a printed list of results.


class Line(NamedTuple):
    """One way on from a step, in words."""

    step: int
    do: str
    result: str
    then: str
    share: float
    place: int


@dataclass(frozen=True, eq=False, repr=False)
class Followed(Displayed):
    """What a strategy did with each row.

    Attributes
    ----------
    action, action_index
        (rows,): the action that it ended in, and its position among the loss's.
    spent
        (rows,): the prices paid.
    bought
        For each measurement that it ever buys, which rows did.
    lacking
        (rows,): the first measurement that it asked for and the row lacks, or None. For a case that is still
        being tested, that is the next test.
    """

    action: NDArray[Any]
    action_index: Ints
    spent: Floats
    bought: Mapping[Name, Flags]
    lacking: NDArray[Any]

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with the columns `action`, `spent` and `lacking`."""
        columns = {"action": self.action, "spent": self.spent, "lacking": self.lacking}
        return Rows(columns, len(self.spent)).to_frame().cast({"lacking": str})

    def _tables(self) -> list[Table]:
        rows = list(zip(*(own[:10].tolist() for own in (self.action, self.spent, self.lacking)), strict=True))
        title = "Followed for 1 row" if len(rows) == 1 else f"Followed for {len(self.spent):,} rows"
        if len(self.spent) > len(rows):
            title += f", the first {len(rows)}"
        return [Table(title, ["action", "spent", "lacking"], rows)]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Strategy(Displayed, Saveable):
    """Measurements and actions, each of which follows from the results before it. It needs no model.

    Attributes
    ----------
    expected_cost, expected_spent
        The mean of loss and prices a case, and the part of that which is prices.
    uncertainty
        The half-width of a 99% interval of the cost, or 0 if it is exact.
    method, how
        "exact" or "search", and a sentence on how it was found.
    """

    saved_as = "strategy"

    expected_cost: float
    uncertainty: float
    method: str
    how: str
    actions: tuple[Label, ...]
    findings: Mapping[Name, Label]  # Those of every case that it is for.
    fields: tuple[Field, ...]  # Of the model's features, in their order.
    scales: tuple[Scale, ...]
    steps: tuple[Step, ...]
    start: int

    @property
    def expected_spent(self) -> float:
        return sum((step.price or 0) * sum(step.shares) for step in self.steps) + 0.0

    def follow(self, rows: Any) -> Followed:
        """Take each row through the steps. A result that it lacks is paid for, and counts as "no result"."""
        table = self._read(rows)
        codes = np.zeros((len(table), len(self.scales)), np.int32)
        for at in {step.scale for step in self.steps}:
            codes[:, at] = self.scales[at].codes(table, self.schema.field(self.scales[at].name).other)
        names = tuple(scale.name for scale in self.scales)
        chosen, spent, lacking = np.zeros(len(table), np.intp), np.zeros(len(table)), np.full(len(table), -1)
        bought = {
            names[step.scale]: np.zeros(len(table), bool) for step in self.steps if step.price is not None
        }
        for at, here in flow(self.steps, codes, self.start, np.arange(len(table))):
            if at < 0:
                chosen[here] = ~at
                continue
            scale, price, *_ = self.steps[at]
            lacking[here[(codes[here, scale] < 0) & (lacking[here] < 0)]] = scale
            if price is not None:
                spent[here] += price
                bought[names[scale]][here] = True
        action, first_lacking = Coded(self.actions, chosen).decoded(), Coded(names, lacking).decoded()
        return Followed(action, chosen, spent, FrozenMap(bought), first_lacking)

    def _read(self, rows: Any) -> Rows:
        """A frame needs only the columns that the steps look at."""
        table = with_names(rows)
        if table is None or table.single or not (table.named or is_keyed(rows)):
            table = as_rows(rows, [field.name for field in self.fields], self.features)
        stated = list(match_names(list(self.findings), table.names))
        table = Schema(self.fields).cleaned(as_rows(table, [*self.features, *stated]))
        for name in stated:
            if others := table.labels(name).recode([self.findings[name]])[1]:
                raise InputError(
                    f"The strategy is for cases in which {name!r} is {self.findings[name]!r}, but the rows "
                    f"have {listing(others)}. Make one with just the name in `known`."
                )
        return table

    def to_frame(self) -> "pl.DataFrame":
        """The whole protocol as a Polars frame, with a row for each way on from each step."""
        import polars as pl

        return pl.DataFrame(list(self.lines()), Line._fields, orient="row").drop("place")

    # The rest serves the package.

    @cached_property
    def features(self) -> tuple[Name, ...]:
        """Those that its steps look at."""
        return tuple(dict.fromkeys(self.scales[step.scale].name for step in self.steps))

    @cached_property
    def schema(self) -> Schema:
        return Schema(map(Schema(self.fields).field, self.features))

    def lines(self) -> Iterator[Line]:
        if not self.steps:
            yield Line(1, "measure nothing", "", str(self.actions[~self.start]), 1.0, self.start)
        for number, step, possible in zip(itertools.count(1), self.steps, possible_results(self.steps)):
            scale = self.scales[step.scale]
            name = scale.name if isinstance(scale.name, str) else f"x{scale.name}"
            do = f"look at {name}" if step.price is None else f"measure {name} ({cell_text(step.price)})"
            per_cent = bool(self.schema.field(scale.name).per_cent)
            for place, share in zip(step.places, step.shares, strict=True):
                if not (codes := [code for code in possible if step.then[code] == place]):
                    continue
                result = scale.words(codes, per_cent=per_cent)
                then = str(self.actions[~place]) if place < 0 else f"go to {place + 1}"
                yield Line(number, do, result, then, share, place)

    @property
    def scope(self) -> str:
        """The cases that it is for, unless that is all."""
        stated = " and ".join(f"{name} is {value}" for name, value in self.findings.items())
        return stated and f"where {stated}"

    @property
    def title(self) -> str:
        return f"Protocol, {self.scope}" if self.scope else "Protocol"

    @property
    def cost_in_words(self) -> str:
        cost, spent = cell_text(self.expected_cost), cell_text(self.expected_spent)
        if self.uncertainty:
            cost += f" ± {cell_text(self.uncertainty)}"
        return f"It costs {cost} a case, of which {spent} goes on measurements."

    def table(self, most: int, width: int | None = None) -> Table:
        """The first steps. A list of results that is wider than `width` runs on in the rows below."""
        rows, last = list[list[str]](), 0
        for line in itertools.takewhile(lambda line: line.step <= most, self.lines()):
            opening = [f"{line.step}.", line.do] if line.step > last else ["", ""]
            first, *rest = (width and textwrap.wrap(line.result, width)) or [line.result]
            rows.append([*opening, first, line.then, _share_text(line.share)])
            rows += [["", "", f"  {more}", "", ""] for more in rest]
            last = line.step
        title = self.title
        if len(self.steps) > most:
            title += f": the first {most:,} of {len(self.steps):,} steps. to_frame() or a .csv file has all"
        return Table(title, ["step", "do", "if the result is", "then", "cases"], rows)

    def _tables(self) -> list[Table]:
        return [self.table(_MOST_PRINTED, _WIDEST), Table(self.cost_in_words), Table(self.how)]


def _share_text(share: float) -> str:
    """A rare way on may be the one that matters, so it is never shown as 0.0%.

    >>> [_share_text(share) for share in (0.5, 0.000123, 1e-9, 0.9999)]
    ['50.0%', '0.012%', '<0.001%', '>99.9%']
    """
    if 0 < share < 0.001:
        return f"{share:.3%}" if share >= 1e-5 else "<0.001%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{share:.1%}"
