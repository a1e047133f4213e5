"""Losses in files."""

import math
from collections.abc import Mapping
from typing import Any, Self, TypeAlias

import msgspec

from minrisk.core.base.documents import Document, at
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import Label
from minrisk.core.decision.formula import Formula
from minrisk.core.decision.loss import Cell, Loss
from minrisk.core.decision.parameters import ThreePoint, Uncertain
from minrisk.core.documents.density import GaussianDocument, SciPyDocument, describe

HandWrittenLoss: TypeAlias = dict[str, dict[str, float | str] | float | str]
"""From action to class to cell; or from action to one cell for all classes, as for a reject."""


class LossDocument(Document):
    actions: list[Label]
    classes: list[Label]
    cells: list[list[float | str]]  # By action, then class. Text is a formula.
    parameters: dict[str, float | str | dict[str, Any]] | None = None

    @classmethod
    def of(cls, thing: Loss) -> Self:
        cells = [list(map(_saved, row.values())) for row in thing.as_mapping().values()]
        parameters = {name: saved_parameter(name, value) for name, value in thing.parameters.items()}
        return cls(list(thing.actions), list(thing.classes), cells, parameters or None)

    def build(self) -> Loss:
        loss = Loss.from_matrix(self.cells, actions=self.actions, classes=self.classes, rows_are="actions")
        return loss.with_parameters(**stated_parameters(self.parameters or {}))


def saved_parameter(name: str, value: float) -> float | str | dict[str, Any]:
    if not isinstance(value, Uncertain):
        return value if math.isfinite(value) else str(value)
    if isinstance(value.distribution, ThreePoint):
        return value.distribution._asdict()
    try:
        document = describe(value.distribution)
    except InputError:
        raise InputError(
            f"The distribution of {name!r} cannot be saved. Use one that SciPy names, as in "
            "scipy.stats.gamma(2), or a low, likely and high value."
        ) from None
    if isinstance(document, GaussianDocument):
        scale = math.sqrt(value.distribution.variance())
        document = SciPyDocument("norm", {"loc": float(value), "scale": scale})
    return dict(msgspec.to_builtins(document))


def stated_parameters(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those in a file, as a `Loss` takes them."""
    stated = dict(fields)
    for name, value in fields.items():
        if value in ("inf", "-inf"):
            stated[name] = float(value)
        elif isinstance(value, dict) and "name" in value:
            with at(f"The parameter {name!r}"):
                stated[name] = msgspec.convert(value, SciPyDocument).build()
    return stated


def hand_written_loss(table: HandWrittenLoss) -> Loss:
    """The loss in a TOML file's `[loss]` table."""
    classes: dict[str, Any] = next((row for row in table.values() if isinstance(row, dict)), {})
    if not classes:
        raise InputError("No action names the classes. Write one as: action = { class = cost, ... }.")
    return Loss(
        {a: row if isinstance(row, dict) else dict.fromkeys(classes, row) for a, row in table.items()}
    )


def _saved(cell: Cell) -> float | str:
    if isinstance(cell, Formula):
        return cell.text
    if not isinstance(cell, float):
        raise InputError(
            "A loss with one value a row cannot be saved. Make that a column, and use a formula."
        )
    return "inf" if math.isinf(cell) else cell
