"""Limits in files, and the rule that keeps them."""

import math
from typing import Any, Self

import numpy as np

from minrisk.core.base.documents import Document
from minrisk.core.base.errors import require
from minrisk.core.base.labels import Label, Name
from minrisk.core.decision.limit import Limit
from minrisk.core.documents.rule import RuleDocument
from minrisk.core.rules.limited import LimitedRule, Surcharge
from minrisk.core.rules.rule import Rule
from minrisk.core.rules.tally import places_of


class LimitDocument(Document):
    """One of a TOML file's `[[limits]]` too."""

    action: Label
    at_most: float | str | None = None
    at_least: float | str | None = None
    among: Label | None = None
    finds: Label | None = None
    spend: float | str | None = None
    by: str | None = None
    within: float | str | None = None

    def build(self) -> Limit:
        stated: dict[str, Any] = {name: getattr(self, name) for name in self.__struct_fields__}
        return Limit(**stated)


class SurchargeDocument(Document, kw_only=True):
    limit: LimitDocument
    groups: tuple[Label, ...] = ()
    prices: list[list[list[float]]]  # By ticket, then group with blanks last, then class.
    typical: float
    reached: float | None
    worth: float

    @classmethod
    def of(cls, thing: Surcharge) -> Self:
        reached = None if math.isnan(thing.reached) else thing.reached
        return cls.copied(
            thing, limit=LimitDocument.copied(thing.limit), prices=thing.prices.tolist(), reached=reached
        )

    def build(self) -> Surcharge:
        reached = math.nan if self.reached is None else self.reached
        return Surcharge(
            self.limit.build(), self.groups, np.array(self.prices), self.typical, reached, self.worth
        )


class LimitedRuleDocument(RuleDocument, kw_only=True):
    limits: list[SurchargeDocument] = []  # noqa: RUF012
    shares: tuple[float, ...] = ()
    drawn: float = 0.0
    keys: tuple[Name, ...] = ()
    rows: int = 0
    measured: bool = False
    cost: float | str = 0.0
    free_cost: float | str = 0.0
    confidence: float | None = None
    room_to_explore: float = 0.0

    @classmethod
    def of(cls, thing: Any) -> Self:
        free = RuleDocument.of(thing)
        own = {name: getattr(free, name) for name in free.__struct_fields__}
        costs = {
            name: x if math.isfinite(x := getattr(thing, name)) else str(x) for name in ("cost", "free_cost")
        }
        return cls.copied(thing, **own, **costs, limits=list(map(SurchargeDocument.of, thing.surcharges)))

    def build(self) -> Rule:
        free, surcharges = super().build(), tuple(each.build() for each in self.limits)
        require(surcharges and min(self.shares, default=0) > 0, "limits and their shares")
        for each in surcharges:
            places_of(each.limit, free.loss)
            shape = len(self.shares), len(each.groups) + 1, len(free.loss.classes)
            require(each.prices.shape == shape and np.isfinite(each.prices).all(), "limits and their prices")
        recorded = ("shares", "drawn", "keys", "rows", "measured", "confidence", "room_to_explore")
        own = {name: getattr(self, name) for name in recorded}
        own |= {name: getattr(free, name) for name in ("model", "loss", "priors_are_stated")}
        rule = LimitedRule(
            surcharges=surcharges, cost=float(self.cost), free_cost=float(self.free_cost), **own
        )
        return rule.with_exploration(self.exploration)
