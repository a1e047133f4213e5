"""The model that "additive", "boosted" and "best" fit: a weighted sum of members' log-odds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Floats, Ints, spans
from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError, RowError, listing
from minrisk.core.base.labels import Label, Name
from minrisk.core.decision.decisions import Decisions, bayes_decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.kernels.gate import should_compile
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.generative import GenerativeModel
from minrisk.core.models.normalising import log_normalised, normalised
from minrisk.core.models.shapley import Shapley
from minrisk.core.models.terms import Term
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import Value, added, constant, each, joined, where
from minrisk.core.rows.schema import Schema
from minrisk.core.rows.table import Rows
from minrisk.pooled.blanks import Blanks, correction_share
from minrisk.pooled.encoded import Encoded
from minrisk.pooled.inputs import InputDensity, evenly
from minrisk.pooled.scorers.base import Scorer, against_first, with_first
from minrisk.pooled.scorers.perceptrons import Perceptrons
from minrisk.pooled.simulator import Simulator
from minrisk.pooled.summary import PoolSummary

if TYPE_CHECKING:
    from minrisk.pooled.compiled import Answers, Compiled

_BLOCK = 8192
_ROWS_A_CALL = 100  # That NumPy could score in the time that a call takes by itself.
_FEW_ROWS = 1000  # Fewer are sooner copied into a matrix than described to the kernel.
_IN_PLACE = np.dtype(np.float64), np.dtype(np.int64), np.dtype(np.float32)
_REFERENCE_ROWS = 32


class Member(NamedTuple):
    name: str
    weight: float
    scorer: Scorer


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Discriminative(PosteriorModel):
    """ln P(class | x) / P(first class | x) = offsets + Σ weight × the member's log-odds."""

    saved_as = "discriminative model"

    classes: tuple[Label, ...]
    features: tuple[Name, ...]
    priors: Mapping[Label, float] = field()
    columns: tuple[Name, ...]
    """The modelled features, which are the columns of the members' matrix."""
    categories: Mapping[Name, tuple[Label, ...]] = field()
    members: tuple[Member, ...]
    offsets: Floats
    blanks: Blanks
    correction: Perceptrons | None = None
    """For rows with blanks that were estimated: what to add to the weight of their evidence, and then to
    their log-odds. It reads the filled matrix, with a flag for each of its blanks beside it."""
    inputs: InputDensity | None = None
    typical: Floats | None = None
    """Rows to measure reasons against in place of made-up ones. They are never saved."""
    summary: PoolSummary | None = None

    def read(self, rows: Any, extra: Sequence[Name] = ()) -> Rows:
        if not extra:
            if type(rows) is Encoded and rows.schema is self.schema:
                return rows
            if type(rows) is dict and (plain := Encoded.of_row(rows, self.schema)):
                return plain
        return super().read(rows, extra)

    def known(self, rows: Rows, names: Iterable[Name] | None = None) -> Rows:
        return rows if type(rows) is Encoded and rows.single else super().known(rows, names)

    def matrix(self, rows: Rows) -> Floats:
        """The modelled features as numbers."""
        if type(rows) is Encoded and rows.schema is self.schema:
            return rows.x
        if not self.categories:
            return rows.matrix(self.columns)
        rows, x = super().known(rows), np.empty((len(self.columns), len(rows)))
        for index, name in enumerate(self.columns):
            if name in self.categories:
                codes = rows.labels(name).codes
                x[index] = np.where(codes < 0, np.nan, codes)
            else:
                x[index] = rows.numbers(name)
        return x.T

    def log_posterior(self, rows: Any) -> Floats:
        """ln P(class | x), of shape (rows, classes)."""
        return log_normalised(self.scaled_log_likelihood(rows) + self.log_priors)

    def scaled_log_likelihood(self, rows: Any) -> Floats:
        return self.evidence(self.matrix(self.read(rows)))

    def evidence(self, x: Floats) -> Floats:
        """(rows, classes): what a matrix's rows add to the log priors, which is 0 for the first class."""
        if not (compiled := self._compiled_for(len(x))):
            return self._evidence(x, self.plain_evidence)
        found = compiled.run(x)
        if not found.whole:
            left = np.isnan(found.results[:, 0])
            found.results[left] = self._evidence(x[left], compiled.of_filled)
        return found.results

    def _evidence(self, x: Floats, of_filled: Callable[[Floats], Floats]) -> Floats:
        found = np.empty((len(x), len(self.classes)))
        for span in spans(len(x), _BLOCK):
            filled, kept = self.blanks.filled(x[span])
            own, share = kept[:, None] * of_filled(filled), correction_share(kept)
            if self.correction and len(rows := np.flatnonzero(share)):
                flagged = np.hstack([filled[rows], np.isnan(x[span][rows])])
                changes = share[rows, None] * self.correction.log_odds(flagged)
                own[rows] = own[rows] * np.maximum(1 + changes[:, :1], 0) + with_first(changes[:, 1:])
            found[span] = own
        return found

    def plain_evidence(self, filled: Floats) -> Floats:
        """The members' `evidence`, by their own NumPy code, which the kernel must match."""
        total = np.tile(self.offsets - against_first(self.log_priors), (len(filled), 1))
        for _, weight, scorer in self.members:
            total += weight * scorer.log_odds(filled)
        return with_first(total)

    def matrix_plan(self, inputs: Inputs) -> Value:
        return joined(
            inputs.category(name, self.categories[name]) if name in self.categories else inputs.number(name)
            for name in self.columns
        )

    def plan(self, inputs: Inputs) -> Value:
        given = self.matrix_plan(inputs)
        x, kept = self.blanks.plan(given, inputs)
        found = kept * self._members_plan(x)[1:]
        if self.correction:
            share = where(kept > 0, each("sqrt", each("maximum", 1 - kept * kept, 0)), 0)
            changes = share * self.correction.plan(joined([x, each("is_blank", given)]))
            found = found * each("maximum", 1 + changes[0], 0) + changes[1:]
        return joined([constant(0), found])

    def _members_plan(self, x: Value) -> Value:
        parts = added([weight * scorer.plan(x) for _, weight, scorer in self.members], len(self.offsets))
        return joined([constant(0), parts + (self.offsets - against_first(self.log_priors))])

    def _compiled_for(self, rows: int) -> "Compiled | None":
        """The kernel, once the process has done enough to pay for loading it."""
        seconds = (rows + _ROWS_A_CALL) * self._seconds_a_row
        return self._compiled if self.members and should_compile("trees", seconds) and rows else None

    @cached_property
    def _seconds_a_row(self) -> float:
        return sum(member.scorer.seconds_a_row for member in self.members)

    @cached_property
    def _compiled(self) -> "Compiled":
        from minrisk.pooled.compiled import Compiled

        usual = np.array([self.schema[name].usual or (-np.inf, np.inf) for name in self.columns])
        return Compiled(self._members_plan, self.blanks.learned, usual)

    def _posterior(self, rows: Rows) -> Floats:
        return found.results if (found := self._answers(rows)) else super()._posterior(rows)

    def _answer(self, rows: Rows) -> Floats:
        return self.log_posterior(rows)

    def _decide(self, rows: Rows, loss: Loss) -> Decisions:
        if loss.kernel_matrix is None or not (found := self._answers(rows, loss.kernel_matrix)):
            return super()._decide(rows, loss)
        if found.far_out:
            self.schema.warn_if_far_out(rows)
        if not found.whole:
            return bayes_decisions(found.results, loss)
        return Decisions(found.results, loss, found.action_index, found.risk)

    def _answers(self, rows: Rows, loss: Floats | None = None) -> "Answers | None":
        """The kernel's, with the posteriors that it left to NumPy filled in."""
        if not (compiled := self._compiled_for(len(rows))):
            return None
        if type(rows) is Encoded or len(rows) < _FEW_ROWS:
            found = compiled.run(x := self.matrix(rows), self.log_priors, loss)
        else:
            rows, x = self.known(rows), None
            found = compiled.run([self._column(rows, name) for name in self.columns], self.log_priors, loss)
        if not found.whole:
            left = np.flatnonzero(np.isnan(found.results[:, 0]))
            try:
                own = self.matrix(rows.take(left)) if x is None else x[left]
            except RowError:
                self.matrix(rows)  # Gives the row its number among them all.
                raise
            logs = self._evidence(own, compiled.of_filled)
            found.results[left] = normalised(logs, self.log_priors)
        return found

    def _column(self, rows: Rows, name: Name) -> NDArray[Any]:
        """As the kernel reads it in place."""
        if name in self.categories:
            return rows.labels(name).codes.astype(np.int32, copy=False)
        column = rows.column(name)
        return column if isinstance(column, np.ndarray) and column.dtype in _IN_PLACE else rows.numbers(name)

    def generative(self, what: str) -> GenerativeModel:
        raise InputError(
            f"{what} needs a density for each class, and this model has only a rough one of all its rows. "
            "Fit one with method='gaussian' (--method gaussian)."
        )

    def simulator(self, what: str) -> GenerativeModel:
        if self.inputs is None or not self.inputs.tilts.size:
            raise InputError(
                f"{what} needs a model of the rows themselves, which this one lacks: it was saved by minrisk "
                "0.3, or no column varies. Fit it again."
            )
        return Simulator(self, self.inputs)

    @cached_property
    def reference(self) -> Rows:  # type: ignore[override]
        x, rng = self.typical, np.random.default_rng(0)
        if x is None and self.inputs is not None:
            x = self.inputs.draw(evenly(self.inputs.shares, _REFERENCE_ROWS, rng), rng)
        return Encoded.of_matrix(np.empty((1, 0)) if x is None else x, self.schema)

    @property
    def modelled(self) -> tuple[Name, ...]:
        return self.columns

    def _own_schema(self) -> Schema:
        return self._typed_schema(self.categories)

    def curves(self, what: str) -> Mapping[Name, Term]:
        if not self.members:
            return {}
        (_, weight, scorer), *others = self.members
        if others or (terms := scorer.curves()) is None:
            return super().curves(what)
        return {self.columns[term.column]: term.scaled(weight) for term in terms}

    def contributions(self, rows: Rows, pair: Ints, shapley: Shapley) -> tuple[Floats, Floats]:
        x, typical = self.matrix(rows), self.matrix(shapley.reference or self.reference)
        baseline, parts = self._exact_shares(x, pair, typical) or self._sampled_shares(
            x, pair, typical, shapley
        )
        found = np.zeros((len(rows), len(self.features)))
        found[:, self._places] = parts
        return np.subtract(*self.log_priors[pair]) + baseline, found

    def _exact_shares(self, x: Floats, pair: Ints, typical: Floats) -> tuple[Floats, Floats] | None:
        """Those of a single member that has them."""
        if len(self.members) > 1 or self.correction:
            return None
        (x, kept), typical = self.blanks.filled(x), self.blanks.filled(typical)[0]
        contrast, parts = np.subtract(*np.eye(len(self.classes))[pair]), np.zeros(x.shape)
        for _, weight, scorer in self.members:
            if (shares := scorer.shares(x, contrast[:, 1:], typical)) is None:
                return None
            parts += weight * shares
        return kept * (contrast @ self.plain_evidence(typical).mean(axis=0)), kept[:, None] * parts

    def _sampled_shares(
        self, x: Floats, pair: Ints, typical: Floats, shapley: Shapley
    ) -> tuple[Floats, Floats]:
        """A blank that was not learned as a value stays blank all along each path, and so gets no share."""
        lacking = np.isnan(x) & ~self.blanks.learned

        def along(span: slice, starts: Ints, turns: Ints) -> Floats:
            """Only a value that differs from the reference's makes a new row."""
            own, others = x[span], np.where(lacking[span, None], np.nan, typical[starts])
            differs = (own[:, None] != others) & ((own == own)[:, None] | (others == others))
            new = np.ones((*differs.shape[:2], x.shape[1] + 1), dtype=bool)
            new[:, np.arange(len(turns))[:, None], turns + 1] = differs
            row, path, step = new.nonzero()
            mixed = np.where(turns[path] < step[:, None], own[row], others[row, path])
            return np.asarray(self.evidence(mixed).take(new.cumsum() - 1, axis=0))

        return shapley.by_paths(along, self.columns, pair, len(typical))

    @cached_property
    def _places(self) -> Ints:
        """Of the columns among the features."""
        return np.flatnonzero([self.schema[name].kind != "unused" for name in self.features])

    @property
    def title(self) -> str:
        names = [member.name for member in self.members]
        kind = "Pooled" if len(names) > 1 else names[0].capitalize() if names else "Constant"
        named = any(isinstance(name, str) for name in self.features)
        features = listing(self.features) if named else f"{len(self.features)} unnamed features"
        return f"{kind} model of {features}"

    def _tables(self) -> list[Table]:
        weights = [[member.name, member.weight] for member in self.members]
        tables = super()._tables()
        return (
            [*tables, Table("What the members were merged into", ["part", "weight"], weights)]
            if len(weights) > 1
            else tables
        )
