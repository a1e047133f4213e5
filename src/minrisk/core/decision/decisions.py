"""The answer for a table of rows."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Flags, Floats, Ints, frozen, picked, spans
from minrisk.core.base.display import Displayed, Table
from minrisk.core.base.labels import FrozenMap, Label
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import conditional_risk, least_risky, risks_and_gains
from minrisk.core.kernels.threads import one_blas_thread
from minrisk.core.rows.columns import Coded
from minrisk.core.rows.table import Rows

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Capacity: TypeAlias = Mapping[Any, int | float | str]
"""For some actions, the most rows that may take them: a number, or a share."""

_NO_CAPS: Mapping[Label, float] = FrozenMap()


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Decisions(Displayed):
    """For every row the chosen action, its risk, and how they came about.

    A row that no class can produce is `impossible`: its action is None, its index is past the last action,
    and its risks and posterior are NaN.

    Attributes
    ----------
    actions, classes
        The labels along the axes.
    action_index
        (rows,): the position of the chosen action in `actions`.
    risk
        (rows,): the expected loss of the chosen action.
    posterior
        (rows, classes). Where actions change the class, it is that under the chosen action.
    posterior_by_action, tried
        (rows, actions, classes): the posterior under each action. (rows, actions): whether the action was
        tried on rows like these. If it was not, its risk is its worst cost.
    propensity
        (rows,): the chance with which the chosen action was taken, which is 1 unless the rule drew it.
    slot_values
        Under a capacity, what one more slot for each capped action would save in total.
    """

    actions: tuple[Label, ...]
    classes: tuple[Label, ...]
    action_index: Ints
    risk: Floats
    posterior: Floats
    slot_values: Mapping[Label, float]
    _loss: Loss
    _index: Any = None
    by_chance: ClassVar[bool] = False

    def __init__(self, posterior: Floats, loss: Loss, action_index: Ints, risk: Floats, **known: Any) -> None:
        vars(self).update(
            {"slot_values": _NO_CAPS, **known},
            actions=loss.actions,
            classes=loss.classes,
            action_index=action_index,
            risk=risk,
            posterior=posterior,
            _loss=loss,
        )
        self.__post_init__()

    @cached_property
    def action(self) -> NDArray[Any]:
        """(rows,): the chosen action's label."""
        return frozen(self.coded_actions().decoded())

    @cached_property
    def risks(self) -> Floats:
        """(rows, actions): the expected loss of every action."""
        return frozen(np.ascontiguousarray(conditional_risk(self.posterior, self._loss.matrix())))

    @cached_property
    def posterior_by_action(self) -> Floats:
        return np.broadcast_to(self.posterior[:, None], (len(self), len(self.actions), len(self.classes)))

    @cached_property
    def tried(self) -> Flags:
        return np.broadcast_to(True, (len(self), len(self.actions)))

    @cached_property
    def propensity(self) -> Floats:
        return frozen(np.where(self.impossible, np.nan, 1.0))

    @property
    def impossible(self) -> Flags:
        """(rows,): whether no class can produce the row."""
        return np.asarray(self.action_index == len(self.actions))

    def __len__(self) -> int:
        return len(self.action_index)

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame of `action`, `risk` and `p_<class>`, and `propensity` if the rule can draw."""
        return Rows({"action": self.coded_actions(), **self.figures()}, len(self)).to_frame()

    def to_pandas(self) -> "pd.DataFrame":
        """The same as a pandas frame, with the index of the rows if they had one, so that it joins them."""
        import pandas as pd

        return pd.DataFrame({"action": self.action, **self.figures()}, self._index)

    def figures(self) -> dict[str, Floats]:
        """The columns of numbers that go beside the action."""
        drawn = {"propensity": self.propensity} if self.by_chance else {}
        return {"risk": self.risk, **self.probability_columns(), **drawn}

    def probability_columns(self) -> dict[str, Floats]:
        return {f"p_{label}": p for label, p in zip(self.classes, self.posterior.T, strict=True)}

    def indexed(self, index: Any) -> "Decisions":
        """The same decisions, for rows with this pandas index."""
        if index is None:
            return self
        twin = copy.copy(self)
        vars(twin)["_index"] = index
        return twin

    def coded_actions(self) -> Coded:
        return Coded(self.actions, np.where(self.impossible, -1, self.action_index))

    def with_actions(self, action_index: Ints, **known: Any) -> "Decisions":
        """The same rows with other actions than the least risky, as a capacity or a randomised rule takes."""
        risk = _chosen(self.risks, action_index)
        known |= {"risks": self.risks, "_index": self._index}
        return Decisions(self.posterior, self._loss, action_index, risk, **known)

    def _tables(self) -> list[Table]:
        shown, classes = min(len(self), 10), self.classes[:8]
        actions = self.coded_actions()[:shown].decoded().tolist()
        rows = [
            [str(action), float(risk), *p[: len(classes)].tolist()]
            for action, risk, p in zip(actions, self.risk, self.posterior, strict=False)
        ]
        title = f"Decisions for {len(self):,} row{'s' * (len(self) != 1)}"
        header = ["action", "risk", *(f"p_{label}" for label in classes)]
        title += f", the first {shown}" if shown < len(self) else ""
        return [Table(title, header, rows), *slot_tables(self.slot_values)]


def slot_tables(slot_values: Mapping[Label, float]) -> list[Table]:
    rows = [[str(action), saving] for action, saving in slot_values.items()]
    return [Table("One more slot", ["action", "would save"], rows)] if rows else []


def bayes_decisions(posterior: Floats, loss: Loss, rows: Rows | None = None) -> Decisions:
    """The least risky actions, for a checked posterior and a loss with its classes in the same order."""
    if loss.numbers is None:
        risks, gains = risks_and_gains(posterior, loss, rows)
        chosen = least_risky(risks, gains)
        return Decisions(posterior, loss, chosen, _chosen(risks, chosen), risks=risks)
    chosen, risk = np.empty(len(posterior), dtype=np.intp), np.empty(len(posterior))
    # For so thin a product, BLAS's own threads would spend longer waiting for each other than working.
    with one_blas_thread() if len(posterior) > 2**14 else nullcontext():
        for span in spans(len(posterior), 2**14):
            risks, gains = risks_and_gains(posterior[span], loss, None)
            chosen[span] = least_risky(risks, gains)
            risk[span] = _chosen(risks, chosen[span])
    return Decisions(posterior, loss, chosen, risk)


def _chosen(risks: Floats, action_index: Ints) -> Floats:
    # An impossible row's index is past the end, and all its risks are NaN.
    return picked(risks.T, np.minimum(action_index, risks.shape[1] - 1))
