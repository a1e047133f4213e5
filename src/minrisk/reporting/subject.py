"""A rule and any rows, checked once and ready for every part of the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from minrisk.core.base.arrays import Floats, Seed
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import Name, match_names
from minrisk.core.base.probabilities import priors_by_class
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.measuring.cross_validation import score
from minrisk.core.measuring.evaluation import Evaluation, record_of
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.model import with_densities
from minrisk.core.rows.table import Rows
from minrisk.core.rules.limited import LimitedRule
from minrisk.core.rules.positive import positive_class
from minrisk.core.rules.rule import Rule
from minrisk.networks.network import Network
from minrisk.plot.palette import action_colours
from minrisk.reporting.grid import Grid
from minrisk.reporting.privacy import FEWEST, middle, widened, with_small_subsets_pooled
from minrisk.reporting.wording import amount, quoted


@dataclass(frozen=True, eq=False)
class Subject:
    """What a report on a model is about. Where the rows have classes, those without one are gone."""

    rule: Rule
    model: PosteriorModel  # The rule's, with the rows' shares as its priors if it has none.
    loss: Loss  # The rule's, for the rows that are left.
    seed: Seed
    positive: Any
    rows: Rows | None = None
    labelled: Ledger | None = None
    evaluation: Evaluation | None = None
    by: Mapping[str, Evaluation] = field(default_factory=dict)
    target: str | None = None  # The name of the rows' column of classes.
    unlabelled: int = 0  # The rows that are gone.

    @classmethod
    def of(
        cls, rule: Rule, seed: Seed, rows: Any, target: Any, *, by: Sequence[str], groups: Any, positive: Any
    ) -> "Subject":
        """Labelled rows are measured just as `score` measures them."""
        if (by or groups is not None) and (rows is None or target is None):
            raise InputError(
                "`by` and `groups` need rows (--data) and a target. "
                "To watch rows without classes, use monitor."
            )
        model, costs = rule.model, rule.loss
        if rows is None:
            if target is not None:
                raise InputError("A target names the rows' column of classes. Give rows (--data) too.")
            if costs.numbers is None:
                cause = f", by {listing(costs.columns)}" if costs.columns else ""
                raise InputError(
                    f"The loss differs from row to row{cause}. "
                    "Give rows (--data) to find its cost on, or put typical values in its place."
                )
            return cls(rule, model, costs, seed, positive)
        read = model.schema.respelled(model.read(rows, rule.columns))
        if not len(read):
            raise InputError("There are no rows to report on. Give some, or leave them out.")
        subject = cls(rule, model, costs, seed, positive, read)
        if target is not None:
            measure = partial(score, rule, rows, target, groups=groups, positive=positive)
            subsets = {str(name): with_small_subsets_pooled(measure(by=name)) for name in by}
            evaluation = next(iter(subsets.values())) if subsets else measure()
            labelled = record_of(evaluation).labelled
            subject = replace(
                subject,
                loss=labelled.loss,
                rows=read.take(slice(None) if labelled.kept.all() else labelled.kept),
                labelled=labelled,
                evaluation=evaluation,
                by=subsets,
                target=target if isinstance(target, str) else None,
                unlabelled=len(read) - len(labelled),
            )
        if (count := len(subject.rows or ())) < FEWEST:
            raise InputError(
                f"A report shows only sums over {FEWEST} rows or more, so that it gives no row away, and "
                f"there {'is' if count == 1 else 'are'} {count}{' with a class' * (target is not None)}. "
                "Give more rows, or leave them out. To show one case, give it as the evidence (--given)."
            )
        if model.priors is not None:
            return subject
        if target is None or not (mix := subject.row_shares).all():
            mix = np.nansum(model.posterior(read), axis=0) + 1e-12
        return replace(subject, model=model.replace(priors=priors_by_class(mix / mix.sum(), model.classes)))

    @property
    def origin(self) -> Literal["model", "stated", "rows"]:
        """Of the priors."""
        if self.rule.priors is None and self.rows is not None:
            return "rows"
        return "stated" if self.rule.priors_are_stated else "model"

    @property
    def row_shares(self) -> Floats:
        """Each class's share of the labelled rows, unweighted; without any, its prior."""
        if self.evaluation is None:
            return self.model.prior_array
        return np.asarray(self.evaluation.counts.sum(axis=0) / self.evaluation.counts.sum())

    @property
    def network(self) -> Network | None:
        """The one behind the model, if any."""
        return getattr(self.model, "network", None)

    @property
    def variable(self) -> Name | None:
        """The name of what is decided about, if it has one."""
        summary = self.model.summary
        return getattr(self.model, "variable", None) or (summary and summary.target) or self.target

    @cached_property
    def sought(self) -> int:
        """The class that is looked for."""
        if self.evaluation is not None:
            return self.model.classes.index(self.evaluation.positive)
        return positive_class(self.rule.model, self.positive)

    @property
    def mix(self) -> Floats:
        """The classes' shares on which the cost rests: those of the labelled rows, as they are weighted."""
        if self.labelled is None:
            return self.model.prior_array
        return self.labelled.class_counts / len(self.labelled)

    def decide(self, rows: Any, loss: Loss) -> Decisions:
        """By the rule, under its loss for these rows."""
        return (self.rule.with_loss(loss) if self.rule.is_bayes else self.rule).decide(rows, seed=self.seed)

    @cached_property
    def alarm(self) -> int | None:
        """The action that suits the class sought, where it makes sense to speak of one."""
        if self.model.action_column or (len(self.model.classes) > 2 and self.positive is None):
            return None
        return int(self.typical.matrix()[:, self.sought].argmin())

    @property
    def names_classes(self) -> bool:
        """Whether the actions are just the classes, so that a decision is an answer, such as a diagnosis."""
        return set(map(str, self.loss.actions)) == set(map(str, self.model.classes))

    @property
    def cost_title(self) -> str:
        return "Error rate" if self.counts_errors else "Cost per case"

    @property
    def chance_by_action(self) -> str:
        return f"The chance of {quoted(self.model.classes[self.sought])} after each action"

    def cost_text(self, cost: float) -> str:
        return f"{amount(100 * cost, 3)}%" if self.counts_errors else amount(cost)

    def interval(self, ends: tuple[float, float]) -> tuple[float, float]:
        """That of a cost, as the page may show it."""
        low, high = widened(ends).tolist() if self.varying else ends
        return low, high

    @cached_property
    def varying(self) -> Mapping[tuple[int, int], Floats]:
        """For each cell (action, class) of the loss that differs by row, its value in every row."""
        return {
            (action, label): np.asarray(self.loss.cell_values(action, label, len(self.rows or ()), self.rows))
            for action, row in enumerate(self.loss.cells)
            for label, cell in enumerate(row)
            if not isinstance(cell, float)
        }

    def matrix(self, varying: Mapping[tuple[int, int], float]) -> Floats:
        """The loss (actions, classes), with these numbers in the cells that differ by row."""
        rows = enumerate(self.loss.cells)
        return np.array([[varying.get((a, c), cell) for c, cell in enumerate(row)] for a, row in rows])

    @cached_property
    def typical(self) -> Loss:
        """The loss with each cell that differs by row at its middle value, for thresholds and figures."""
        medians = {at: middle(each) for at, each in self.varying.items()}
        actions, classes = self.loss.actions, self.loss.classes
        return Loss.from_matrix(self.matrix(medians), actions=actions, classes=classes, rows_are="actions")

    @property
    def typical_rule(self) -> Rule:
        """The rule for a typical case, which cut-offs and figures show."""
        if isinstance(self.rule, LimitedRule):
            priced, loss = self.typical.matrix() + self.rule.typical_prices(), self.loss
            matrix = Loss.from_matrix(priced, actions=loss.actions, classes=loss.classes, rows_are="actions")
            return self.rule.without_limits().with_loss(matrix)
        return self.rule.with_loss(self.typical) if self.rule.is_bayes else self.rule

    @cached_property
    def colours(self) -> list[str]:
        """Those that the figures give the actions."""
        return action_colours(self.typical.matrix())

    @cached_property
    def counts_errors(self) -> bool:
        """Whether the loss is zero-one, so that a cost is a rate of errors."""
        classes = self.model.classes
        same = self.loss.actions == classes and not self.varying
        return same and np.array_equal(self.loss.matrix(), 1 - np.eye(len(classes)))

    @property
    def features(self) -> tuple[Name, ...]:
        """Those that bear on a decision."""
        return self.model.modelled

    @property
    def has_regions(self) -> bool:
        """Whether a typical case's regions mean anything. They do not if a feature also moves the loss."""
        return not match_names(self.rule.columns, self.features)

    @cached_property
    def line(self) -> Grid | None:
        """For a model whose regions lie on a line, the places where its classes' cases fall."""
        if self.model.calibration is None and self.has_regions and self.model.parts:
            return Grid.of(with_densities(self.model, "A line"), self.seed)
        return None
