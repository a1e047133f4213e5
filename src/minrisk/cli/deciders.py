"""What `decide` does to one part of a table. A `Job` can be pickled, and run on any part in any process."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from minrisk.arrays import Floats, Ints, log
from minrisk.cli.results import Decided
from minrisk.decision.decisions import Decisions
from minrisk.decision.loss import Loss
from minrisk.decision.rule import checked_posterior, decide
from minrisk.errors import InputError
from minrisk.formats.tables.cells import TableFile
from minrisk.formats.tables.conversion import Part
from minrisk.formats.tables.planning import find_column
from minrisk.labels import Label, Matcher, distinct_labels, match_names
from minrisk.models.base import BaseModel
from minrisk.models.rules import MixedRule
from minrisk.probabilities import Priors, class_priors


@dataclass(frozen=True)
class Probabilities:
    """Someone else's probabilities, standing where a model would.

    `features` are their columns, in the order of the classes. With one fewer, the last class has the rest.
    """

    classes: tuple[Label, ...]
    features: tuple[str, ...]
    trained_priors: Priors | None = None
    priors: Priors | None = None

    def with_priors(self, priors: Priors) -> Self:
        return replace(self, priors=priors)

    def decide(self, rows: pl.DataFrame, loss: Loss) -> Decisions:
        posterior, trained = self._posterior(rows), None if self.priors is None else self.trained_priors
        return decide(
            posterior, loss, classes=self.classes, rows=rows, priors=self.priors, trained_priors=trained
        )

    def log_weights(self, rows: pl.DataFrame) -> Floats:
        assert self.trained_priors is not None
        trained = class_priors(self.trained_priors, self.classes, "The trained priors")
        return log(checked_posterior(self._posterior(rows), self.classes) / np.where(trained > 0, trained, 1))

    def _posterior(self, rows: pl.DataFrame) -> Floats:
        given = np.column_stack([rows[name].to_numpy() for name in self.features])
        if len(self.features) == len(self.classes):
            return given
        return np.column_stack([given, 1 - given.sum(axis=1)])


def probabilities_in(
    table: TableFile,
    columns: Sequence[str],
    classes: Sequence[Label],
    loss_classes: Callable[[], Sequence[Label]],
) -> Probabilities:
    """Pair columns with classes, from whichever of them the user named, or else from the loss."""
    columns = [find_column(name, table, by_position=True) for name in columns]
    if not columns and not classes:
        columns = [name for name in table.names if name.lower().startswith("p_")]
        classes = () if columns else loss_classes()
    if not classes:
        classes = [re.sub("(?i)^(p|prob|proba|probability)_", "", name) for name in columns]
        both = loss_classes() if len(classes) == 1 else ()
        if len(both) == 2 and (own := Matcher(both).find(classes[0])) is not None:
            classes = [both[own], both[1 - own]]
    for spelling in ("p_{}", "{}") if not columns else ():
        wanted = [spelling.format(label) for label in classes]
        if len(found := match_names(wanted, table.names)) == len(wanted):
            columns = columns or [found[name] for name in wanted]
    if len(classes) < 2 or len(classes) - len(columns) not in (0, 1):
        raise InputError(
            f"Cannot tell which columns of {table.source} are the probabilities of which classes. "
            "Name a model before the rows; or name the columns with --probabilities, and their classes "
            "with --classes."
        )
    return Probabilities(distinct_labels(classes, "classes"), tuple(columns))


Decider = BaseModel | MixedRule | Probabilities


@dataclass(frozen=True)
class Job:
    """A decider, its loss, and what to write beside each row."""

    decider: Decider
    loss: Loss
    explain: bool = False
    unusual: bool = False
    seed: int = 0
    typed: bool = False  # Whether the columns that were read as numbers go out as numbers, or as their text.

    def risks(self, part: Part) -> Floats:
        """(rows, actions), from which a capacity is shared out over all the parts."""
        cells, rows = part.read()
        with cells.located():
            return self._decide(rows, 0).risks

    def likelihood(self, part: Part) -> Floats:
        """(rows that tell something, classes), from which priors are estimated over all the parts."""
        from minrisk.learning.prior_shift import relative_likelihood

        cells, rows = part.read()
        with cells.located():
            if isinstance(self.decider, Probabilities):
                return relative_likelihood(self.decider.log_weights(rows))
            assert isinstance(self.decider, BaseModel)
            return relative_likelihood(self.decider._log_weights(self.decider._read(rows)))

    def run(self, part: Part, number: int, chosen: Ints | None = None) -> Decided:
        """Decide a part.

        `number` tells the parts apart, so that a randomised rule draws afresh for each. `chosen` holds the
        actions that a capacity allotted.
        """
        cells, rows = part.read()
        with cells.located():
            decisions = self._decide(rows, number)
            if chosen is not None:
                decisions = decisions._choosing(chosen)
            added = [*decisions.to_frame(), *self._remarks(rows, decisions)]
        numbers = [rows[rule.name].alias(rule.column) for rule in part.conversions if rule.kind == "number"]
        retyped = [column for column in numbers if self.typed and cells.frame[column.name].dtype == pl.String]
        slots, impossible = len(decisions.actions) + 1, np.flatnonzero(decisions.impossible)
        return Decided(
            cells.frame.with_columns(retyped),
            pl.DataFrame(added),
            np.bincount(decisions.action_index, minlength=slots),
            np.bincount(decisions.action_index, decisions.risk, slots).astype(np.float64),
            cells.place(int(impossible[0])) if len(impossible) else None,
        )

    def _decide(self, rows: pl.DataFrame, number: int) -> Decisions:
        if isinstance(self.decider, MixedRule):
            return self.decider.decide(rows, np.random.default_rng([self.seed, number]))
        return self.decider.decide(rows, self.loss)

    def _remarks(self, rows: pl.DataFrame, decisions: Decisions) -> Sequence[pl.Series]:
        model: Any = self.decider.model if isinstance(self.decider, MixedRule) else self.decider
        columns = []
        if self.unusual:
            from minrisk.analysis.novelty import unusual

            found = unusual(model, rows)
            blamed = pl.Series("unusual_column", found.column.tolist(), dtype=pl.String)
            columns += [pl.Series("unusual", found.flagged), blamed]
        if self.explain:
            from minrisk.analysis.reasons import reasons_for

            columns += reasons_for(model, rows, decisions, seed=self.seed).to_frame().get_columns()
        return columns
