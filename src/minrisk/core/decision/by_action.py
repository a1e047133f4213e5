"""The Bayes rule where an action changes the class: R(a | x) = Σ λ(a | class) P(class | x, a)."""

from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import least_risky
from minrisk.core.rows.table import Rows


class ActionDecisions(Decisions):
    """Each action has its own posterior, and `posterior` is that of the action taken."""

    costs: Floats
    """(rows, actions, classes): what each action was charged."""

    def with_actions(self, action_index: Ints, **known: Any) -> Decisions:
        kept = {
            name: getattr(self, name) for name in ("posterior_by_action", "tried", "costs", "risks", "_index")
        }
        return _taking(action_index, self._loss, kept | known)

    def probability_columns(self) -> dict[str, Floats]:
        known = np.where(self.tried[..., None], self.posterior_by_action, np.nan)
        return super().probability_columns() | {
            f"p_{label}_if_{action}": known[:, a, c]
            for a, action in enumerate(self.actions)
            for c, label in enumerate(self.classes)
        }


def action_decisions(by_action: Floats, tried: Flags, loss: Loss, rows: Rows | None) -> Decisions:
    """The least risky actions, for posteriors (rows, actions, classes).

    An action that was not `tried` on rows like these is charged its worst cost, so that it is taken only
    where it is best whatever comes of it.

    >>> loss = mr.Loss({"wait": {"stays": 0, "leaves": 10}, "offer": {"stays": 1, "leaves": 11}})
    >>> by_action = np.array([[[0.5, 0.5], [0.8, 0.2]]] * 2)
    >>> action_decisions(by_action, np.array([[True, True], [True, False]]), loss, None).risks
    array([[ 5.,  3.],
           [ 5., 11.]])
    """
    costs = cell_costs(loss, len(by_action), rows)
    costs = np.where(tried[..., None], costs, costs.max(axis=2, keepdims=True))
    terms = by_action * np.where(by_action > 0, costs, 0)
    risks, gains = terms.sum(axis=2), -terms.min(axis=1, initial=0).sum(axis=1)
    known = {"posterior_by_action": by_action, "tried": tried, "costs": costs, "risks": risks}
    return _taking(least_risky(risks, gains), loss, known)


def cell_costs(loss: Loss, n: int, rows: Rows | None) -> Floats:
    """The loss of n rows, as (rows, actions, classes)."""
    costs = np.empty((len(loss.actions), len(loss.classes), n))
    for action, label in np.ndindex(costs.shape[:2]):
        costs[action, label] = loss.cell_values(action, label, n, rows)
    return costs.transpose(2, 0, 1)


def _taking(chosen: Ints, loss: Loss, known: dict[str, Any]) -> Decisions:
    taken = np.arange(len(chosen)), np.minimum(chosen, len(loss.actions) - 1)
    return ActionDecisions(known["posterior_by_action"][taken], loss, chosen, known["risks"][taken], **known)
