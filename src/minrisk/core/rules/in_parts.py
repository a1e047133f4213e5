"""Deciding a table one part at a time, in any order and on any machine: files and Dask both do it so."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from minrisk.core.base.errors import withheld
from minrisk.core.decision.decisions import Decisions
from minrisk.core.rules.rule import Rule
from minrisk.core.rules.shortlist import Allotment, Shortlist


@dataclass(frozen=True, eq=False)
class PartJob:
    """By its `number`, a part gets the same draws however often it is decided."""

    rule: Rule
    seed: int

    def __post_init__(self) -> None:
        self.rule.loss.for_any_table()

    def decisions(self, rows: Any, number: int, allotment: Allotment | None = None) -> Decisions:
        found = self.rule.decide_part(rows, self.seed, number)
        return found if allotment is None else allotment.applied(found, number)

    def contenders(self, rows: Any, number: int, caps: Mapping[int, int]) -> Shortlist:
        """The part's rows that might get a slot."""
        self.rule.for_capacity()
        with withheld():  # Deciding the part will give the same warnings.
            return Shortlist.of(self.decisions(rows, number).risks, number, caps)
