"""What a strategy is planned on: the measurements on offer, and weighted cases with their risks."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import Matcher, Name, match_names
from minrisk.core.decision.risks import least_risky
from minrisk.theory.prices import Prices, prices_for


class Menu:
    """What is `known` from the start, and what is `for_sale`. A set of their `names` is a mask of bits."""

    def __init__(
        self,
        features: Sequence[Name],
        prices: Prices | Mapping[Any, float],
        known: Iterable[Name],
        columns: Sequence[Name],
        *,
        unpriced_are_known: bool,
        settled: bool = False,
    ) -> None:
        """`columns` are the loss's. What is known is `settled` if it is the same in every case."""
        self.prices, matcher = prices_for(prices, features), Matcher([*features, *columns])
        given = [matcher.declared[matcher.index(name, "features")] for name in known]
        self.hidden = [name for name in features if name in self.prices.each and name not in given]
        if needed := match_names(self.hidden, columns):
            raise InputError(f"The loss uses {listing(needed)}, which has a price. Add it to `known`.")
        unpriced = [name for name in features if name not in self.prices.each and unpriced_are_known]
        spelled = match_names(columns, features)
        self.taken_as_free = [name for name in unpriced if name not in {*given, *spelled.values()}]
        self.known: list[Any] = list(
            dict.fromkeys([*given, *unpriced, *(spelled.get(c, c) for c in columns)])
        )
        self.for_sale = [name for name in self.hidden if self.prices.each[name] < math.inf]
        self.names: list[Name] = [*([] if settled else self.known), *self.for_sale]
        self.dues = cache(self._dues)

    def _dues(self, had: int) -> list[float | None]:
        """What each would cost once these were measured, or None for one that is at hand."""
        paid = {*self.known, *(name for at, name in enumerate(self.names) if had >> at & 1)}
        return [None if name in paid else self.prices.total([name], paid=paid) for name in self.names]


class Cases(NamedTuple):
    codes: Ints  # (cases, scales): the results, with −1 for a blank.
    weights: Floats  # All above zero.
    posterior: Floats  # (cases, classes)
    risks: Floats  # (cases, actions)

    def take(self, index: Any) -> "Cases":
        return Cases(*(part[index] for part in self))

    def best_action(self, rows: Ints) -> int:
        return int(least_risky((self.weights[rows] @ self.risks[rows])[None])[0])


def pooled(*parts: tuple[float, Cases]) -> Cases:
    """Sets of cases, each with its share of the weight, which comes to 1."""
    total = sum(share for share, _ in parts)
    scaled = (own._replace(weights=own.weights * share / total / own.weights.sum()) for share, own in parts)
    return Cases(*map(np.concatenate, zip(*scaled, strict=True)))
