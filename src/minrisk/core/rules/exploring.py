"""Taking another action now and then, so that the outcomes of every action go on being seen."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.display import cell_text
from minrisk.core.base.errors import InputError, listing, warn, withheld
from minrisk.core.base.labels import Label, Matcher
from minrisk.core.decision.by_action import cell_costs
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.rows.table import Rows, as_rows, in_places_of
from minrisk.core.rules.draws import Lottery

if TYPE_CHECKING:
    from minrisk.core.rules.rule import Rule

Explore: TypeAlias = float | Mapping[Any, float]
"""The share of all rows that get another action; or for some actions, the share that get it so."""

_MOST = 0.5  # Of the rows, and of any one row's chance.
_DOUBT = 0.1  # How far a posterior is moved toward even, since the model is what is being tested.
_NEAR = 0.1  # An extra cost below this share of its own spread is as good as none.
_SIMULATED = 10_000
_STREAM = 7919  # Rows may have been sampled with the same seed, and who explores must not follow from that.


@dataclass(frozen=True)
class Exploration:
    """A `share` of the rows try another action, or one of those in `only`.

    A row's chance is `scale` times its `_worth`, and that adds `cost` a row. Where there were no rows to
    find the scale on, every row has the same chance.
    """

    share: float
    only: tuple[Label, ...] = ()
    scale: float | None = None
    cost: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.share, Real) and 0 <= self.share <= _MOST):
            raise InputError(f"`explore` is {self.share!r}. Give a share from 0 to {_MOST}, such as 0.02.")
        if self.scale is not None and not 0 <= self.scale < np.inf:
            raise InputError(f"The scale of exploring is {self.scale!r}. Make the rule again.")

    @classmethod
    def of(cls, explore: Explore, loss: Loss) -> "Exploration":
        if not isinstance(explore, Mapping):
            return cls(explore)
        if len(explore) != 1:
            raise InputError("`explore` takes a share, or one action with its share: {'approve': 0.02}.")
        ((action, share),) = explore.items()
        return cls(share, (loss.actions[Matcher(loss.actions).index(action, "actions")],))

    def placed(self, rule: "Rule", rows: Any = None) -> "Exploration":
        """With the scale that gives the share on these rows, or else on any that can be simulated."""
        if rows is None:
            with suppress(InputError), withheld():  # It cannot draw rows, or not the columns of the loss.
                drawn = as_rows(rule.model.sample(_SIMULATED, seed=0))
                return self.placed(rule, in_places_of(drawn.select(drawn.names[:-1]), rule.model.features))
            return self
        table = rule.model.read(rows, rule.columns)
        found, lottery = rule.weighed(table)
        if not (answered := ~found.impossible).any():
            raise InputError("There are no rows with an answer to place the exploring on. Give some.")
        worth, extra = (each[answered] for each in self._worth(found, lottery, rule.loss, table))
        totals, low, high = worth.sum(axis=1), -30.0, 30.0
        for _ in range(50):  # The share grows with the logarithm of the scale.
            middle = (low + high) / 2
            share = np.minimum(np.exp(middle) * totals, _MOST).mean()
            low, high = (middle, high) if share < self.share else (low, middle)
        if share < 0.99 * self.share:
            warn(f"Only {share:.1%} of these rows can explore. Too few have another action to try.")
        scale = float(np.exp(low))
        return replace(
            self, scale=scale, cost=float((self._chances(worth, scale) * extra).sum(axis=1).mean())
        )

    def lottery(self, found: Decisions, usual: Lottery, loss: Loss, table: Rows) -> Lottery:
        """From the lottery of any rule, that of the rule which explores."""
        tried = self._chances(self._worth(found, usual, loss, table)[0], self.scale)
        actions = np.arange(len(loss.actions))[:, None]
        others = np.where(usual.choices[0] == len(actions), len(actions), actions)
        kept = usual.shares / usual.shares.sum(axis=0) * (1 - tried.sum(axis=1))
        return Lottery(np.vstack([usual.choices, others]), np.vstack([kept, tried.T]), _STREAM)

    def _chances(self, worth: Floats, scale: float | None) -> Floats:
        totals = worth.sum(axis=1, keepdims=True)
        chance = self.share if scale is None else np.minimum(scale * totals, _MOST)
        return np.asarray(chance * worth / np.where(totals > 0, totals, 1))

    def _worth(self, found: Decisions, usual: Lottery, loss: Loss, table: Rows) -> tuple[Floats, Floats]:
        """For each row and action, what trying it teaches for what it costs; and that extra cost.

        A trial teaches as much as its cost is in doubt. So an action that costs the same in every class is
        hardly tried, and one that is forbidden in any class never.
        """
        cells, chances = cell_costs(loss, len(found), table), usual.chances(len(loss.actions))
        allowed = np.isfinite(cells).all(axis=2) & (chances < 1)
        if self.only:
            allowed &= [action in self.only for action in loss.actions]
        cells = np.where(np.isfinite(cells), cells, 0)
        doubtful = (1 - _DOUBT) * found.posterior_by_action + _DOUBT / len(loss.classes)
        centred = cells - (cells * doubtful).sum(axis=2, keepdims=True)
        spread = np.sqrt((centred**2 * doubtful).sum(axis=2))
        spread += 0.01 * spread.max(axis=1, keepdims=True) + 1e-9 * np.abs(cells).max(axis=(1, 2))[:, None]
        risks = (cells * found.posterior_by_action).sum(axis=2)
        extra = np.where(allowed, risks - (chances * risks).sum(axis=1, keepdims=True), 0)
        worth = (1 - chances) / (np.abs(extra) / np.maximum(spread, 1e-300) + _NEAR)
        return np.where(allowed, worth, 0), extra

    def sentences(self, *, guarantees: bool) -> list[str]:
        """What the rule does, and what that costs."""
        other = listing(self.only) if self.only else "another action"
        share = f"{100 * self.share:.3g}%"
        if self.cost is None:
            lines = [
                f"It explores: each case has a chance of {share} of getting {other} in place of its own.",
                "With rows (--data) it can choose the cases where that costs least, and say what it costs.",
            ]
        else:
            lines = [
                f"It explores: about {share} of the cases get {other} at random, where that costs least.",
                f"That is expected to add {cell_text(self.cost)} to the cost of a case, on average.",
            ]
        return [*lines, "Exploring comes on top of its guarantee or limits."] if guarantees else lines
