"""Cases from a model: all that can occur, a sample, or its view of real rows."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.core.base.arrays import Floats, log, log_sum_exp
from minrisk.core.base.errors import TooLargeError
from minrisk.core.base.labels import Name
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import risks_and_gains
from minrisk.core.learning.answers import widened
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.generative import GenerativeModel
from minrisk.core.rows.columns import Column
from minrisk.core.rows.table import Rows, as_rows, joined
from minrisk.theory.preposterior import outcome_grid
from minrisk.theory.rates.structure import rows_of
from minrisk.theory.strategies.cases import Cases, Menu, pooled
from minrisk.theory.strategies.scales import Scale

DRAWS = 12_000  # To grow a strategy on, and as many to prune it on.


@dataclass(frozen=True, eq=False)
class Source:
    """`findings` is one row, of what holds in every case. The loss may have more classes than the model."""

    model: PosteriorModel
    loss: Loss
    menu: Menu
    findings: Rows
    rng: np.random.Generator

    @cached_property
    def simulator(self) -> GenerativeModel | None:
        """The model's, if it has one, and that gives all that is known of a case and all that it costs."""
        present = {*self.model.features, *self.findings.names}
        able = self.model.can_simulate and not self.loss.has_arrays and present.issuperset(self.menu.known)
        return self.model.simulator("") if able else None

    def stated_scale(self, name: Name) -> Scale | None:
        """The model's own labels for a measurement, or its own intervals."""
        own = self.model.simulator("") if self.model.can_simulate else None
        labels = (own.values.get(name) if own else None) or self.model.schema.field(name).labels
        node = getattr(getattr(own, "network", None), "nodes", {}).get(name)
        return Scale(name, tuple(labels), getattr(node, "cuts", None)) if labels else None

    def scales(self, rows: Rows, weights: Floats) -> list[Scale]:
        return [self.stated_scale(name) or Scale.of_column(rows, name, weights) for name in self.menu.names]

    def cases(
        self, rows: Rows, weights: Floats, scales: Sequence[Scale], posterior: Floats, loss: Loss
    ) -> Cases:
        codes = np.empty((len(rows), len(scales)), np.int32)
        for at, scale in enumerate(scales):
            codes[:, at] = scale.codes(rows, self.model.schema.field(scale.name).other)
        risks = risks_and_gains(posterior, loss, as_rows(rows, loss.columns) if loss.columns else None)[0]
        return pooled((1, Cases(codes, weights, posterior, risks)))

    def posterior(self, rows: Rows) -> Floats:
        return widened(
            self.model.posterior(rows.select(self.model.features)), self.model, self.loss.classes, 0
        )

    def enumerated(self, scales: Sequence[Scale]) -> Cases:
        """Every combination of results that can occur."""
        model = self.model.simulator("A strategy")
        labels, joint = {scale.name: scale.labels for scale in scales}, None
        rows = self._beside_findings(Rows(outcome_grid(labels, 1), math.prod(map(len, labels.values()))))
        with suppress(TooLargeError):
            joint = None if model.calibration else model.joint(list(labels), self.findings)
        if joint is None:
            log_weights = model.log_evidence(rows.select(model.features)) if scales else np.zeros(1)
            weights, posterior = np.exp(log_weights - log_weights.max()), self.posterior(rows)
        else:
            weights = joint.sum(axis=0).ravel()
            posterior = (joint.reshape(len(joint), -1) / np.where(weights > 0, weights, 1)).T
        return self.cases(
            rows.take(weights > 0), weights[weights > 0], scales, posterior[weights > 0], self.loss
        )

    def drawn(self, n: int) -> tuple[Rows, Floats]:
        """About n simulated cases, with the measurements on the menu, and their weights."""
        model = self.model.simulator("A strategy")
        names, findings = self.menu.names, self.findings.select(model.features)
        if model.is_simulated:
            whole, mass = model.completions(findings, n, self.rng)
            rows, weights = self._beside_findings(whole.select(names)), mass.sum(axis=1)
        else:
            # Half the draws are shared equally, because a rare class can carry most of the risk.
            shares = model.uncalibrated.posterior(findings)[0]
            counts = np.ceil(n * (shares + (shares > 0) / np.count_nonzero(shares)) / 2).astype(np.intp)
            parts = (
                model.draw_from(at, count, self.rng) for at, count in enumerate(counts.tolist()) if count
            )
            outcomes = joined([part.select(names) for part in parts])
            # They are drawn as if nothing were known, and weighted by what the findings say of them.
            rows = self._beside_findings(outcomes)
            alone = model.log_likelihood(rows_of(model, _columns(outcomes), len(outcomes)))
            log_weights = model.log_evidence(rows.select(model.features)) - log_sum_exp(alone + log(counts))
            weights = np.exp(log_weights - log_weights.max())
        return rows.take(weights > 0), weights[weights > 0]

    def _beside_findings(self, outcomes: Rows) -> Rows:
        return self.findings.take(np.zeros(len(outcomes), np.intp)).with_columns(_columns(outcomes))


def _columns(rows: Rows) -> dict[Name, Column]:
    return {name: rows.column(name) for name in rows.names}
