"""The model that `fit(action=)` gives: one posterior under past practice, and what each action adds to it."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints, Seed
from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError, RowError, hint, listing, withheld
from minrisk.core.base.labels import FrozenMap, Label, Matcher, Name
from minrisk.core.base.probabilities import generator
from minrisk.core.decision.by_action import action_decisions
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.measuring.evaluation import or_priors
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.generative import with_classes
from minrisk.core.models.normalising import log_normalised, normalised
from minrisk.core.models.summary import FitSummary
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import Value, added, constant, each, joined, log_sum_exp
from minrisk.core.rows.schema import Schema
from minrisk.core.rows.table import Rows, as_rows, in_places_of, with_names
from minrisk.effects.overlap import Gap, tried_plan, were_tried
from minrisk.pooled.model import Discriminative, Member
from minrisk.pooled.scorers.base import against_first, with_first

if TYPE_CHECKING:
    import polars as pl

SUREST = 15.0
"""No class counts as further below the likeliest than this, in log-odds. Effects cannot move a certainty."""


@dataclass(frozen=True)
class ActionUse:
    """An action's numbers of `rows` and `outcomes`, and the share of all rows on which it is `untried`."""

    action: Label
    rows: int
    outcomes: int
    untried: float = 0.0


@dataclass(frozen=True, repr=False)
class ActionSummary(FitSummary):
    """The summary of a fit with `action`. `actions` has what was known of each."""

    actions: tuple[ActionUse, ...] = ()

    def _tables(self) -> list[Table]:
        header = ["action", "rows", "outcomes", "share of all rows where it is untried"]
        tables = [*super()._tables(), Table("Past actions", header, list(map(astuple, self.actions)))]
        if any(use.outcomes < use.rows for use in self.actions):
            tables.append(Table("The classes' shares above are of just the rows with an outcome."))
        return tables


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ActionModel(PosteriorModel):
    """Log-odds under action a = those of `common` + level(x) + effect_a(x) − Σ P(b | x) effect_b(x).

    The sum is the effect that past practice had on such rows, which `common` has learned with the rest.
    """

    saved_as = "action model"

    action_column: str = "action"
    randomised: bool = False
    observed: tuple[Label, ...]
    """The actions whose outcomes were seen."""
    unobserved: tuple[Label, ...]
    """Those that hide the class, as declining a loan does. They are taken not to change it."""
    common: PosteriorModel
    """P(class | x) under past practice."""
    practice: Discriminative
    """The probability of each of `observed` with an outcome; and last, if any row had none, that of none."""
    cuts: Floats
    """For each of `observed`, the probability below which it was not tried on such rows."""
    gaps: tuple[Gap, ...]
    """Nor was it in these."""
    members: tuple[Member, ...]
    """Their outputs are the log-odds of the level, and then those of each effect."""
    slopes: Floats
    """(classes − 1, outputs): what the common log-odds add to those."""
    summary: ActionSummary | None = None

    def __post_init__(self) -> None:
        common = self.common
        features = tuple(dict.fromkeys(common.features + self.practice.features))
        vars(self).update(classes=common.classes, features=features, priors=common.priors)
        vars(self).update(categories=FrozenMap({**common.categories, **self.practice.categories}))

    def posterior_by_action(self, rows: Any, actions: Sequence[Label]) -> Floats:
        return np.exp(self._answers(self.read(rows))[0][:, self._places(actions)])

    def log_posterior(self, rows: Any) -> Floats:
        """ln P(class | x, action), under the action that each row has in `action_column`."""
        named = with_names(rows)
        if named is None or Matcher(named.names).find(self.action_column) is None:
            self.unaffected(f"A posterior for rows with no column {self.action_column!r}")
        table = self.read(rows, [self.action_column])
        taken = table.labels(self.action_column)
        if (blank := taken.codes < 0).any():
            raise RowError("There is no action in ", int(blank.argmax()), ". Fill it in.")
        self._check_logged(compress(taken.values, taken.counts()))
        places = self._places(taken.values)[taken.codes]
        return np.asarray(self._answers(table)[0][np.arange(len(table)), places])

    def posterior(self, rows: Any) -> Floats:
        """P(class | x, action), likewise."""
        return np.exp(self.log_posterior(rows))

    def sample(self, n: int, *, seed: Seed = None) -> "pl.DataFrame":
        """Draw n simulated rows like the past ones, and last the class that past practice would give them."""
        rng = generator(seed)
        drawn = as_rows(self.practice.sample(n, seed=rng))
        rows = in_places_of(drawn.select(drawn.names[:-1]), self.practice.features)
        blanks = {name: [None] * n for name in self.features if name not in rows.names}
        rows = as_rows(rows.with_columns(blanks), self.features)
        logs = self._answers(rows)[0][:, -1]
        return with_classes(rows, self, (logs + rng.gumbel(size=logs.shape)).argmax(axis=1))

    def aligned_loss(self, loss: Loss | None) -> Loss:
        if loss is None:
            raise InputError(
                f"A model of what actions do needs a loss, with a row for each action that may be taken: "
                f"{listing(self._logged)}. Give one (--loss)."
            )
        own = super().aligned_loss(loss)
        # What costs the same in every class, such as passing a case on, needs no posterior.
        varying = (any(np.any(cell != row[0]) for cell in row) for row in own.cells)
        self._check_logged(compress(own.actions, varying))
        return own

    def _check_logged(self, actions: Iterable[Label]) -> None:
        matcher = Matcher(self._logged)
        if new := [action for action in actions if matcher.find(action) is None]:
            raise InputError(
                f"No past row got the action {listing(new)}, so nothing is known of what it does. Column "
                f"{self.action_column!r} held {listing(self._logged)}: use those names."
                f"{hint(new[0], self._logged)}"
            )

    def _decide(self, rows: Rows, loss: Loss) -> Decisions:
        loss.check_order(rows.index)
        self.schema.warn_if_far_out(rows)
        (logs, tried), places = self._answers(rows), self._places(loss.actions)
        return action_decisions(np.exp(logs[:, places]), tried[:, places], loss, rows)

    def _answers(self, rows: Rows) -> tuple[Floats, Flags]:
        """The log posteriors (rows, observed + 1, classes), and which were tried. Last is the common one."""
        x, count = self.practice.matrix(rows), len(self.observed)
        with withheld():  # Reading the matrix has said which categories are unknown.
            common = limited(or_priors(self.common.log_posterior(rows), self.common))
        past = log_normalised(self.practice.evidence(x) + self.practice.log_priors)[:, :count]
        outputs = common @ self.slopes + sum(member.scorer.log_odds(x) for member in self.members)
        level, effects = np.split(outputs.reshape(len(x), count + 1, common.shape[1]), [1], axis=1)
        effects = effects - normalised(past)[:, None] @ effects
        scores = with_first(common[:, None] + level + np.hstack([effects, 0 * level]))
        logs = log_normalised(scores.reshape(-1, len(self.classes))).reshape(scores.shape)
        tried = were_tried(np.exp(past), self.cuts, self.gaps, x)
        return logs, np.column_stack([tried, np.ones(len(x), dtype=bool)])

    def plan_by_action(self, inputs: Inputs, actions: Sequence[Label]) -> tuple[list[Value], Value]:
        count, width = len(self.observed), len(self.classes) - 1
        ours, theirs = (
            Inputs(part.schema.updated(self.fitted_schema.values()), inputs.room)
            for part in (self.common, self.practice)
        )
        logs = self.common.plan(ours) + self.common.log_priors
        logs = each("maximum", logs - log_sum_exp(logs), -SUREST)
        common, x = logs[1:] - logs[0], self.practice.matrix_plan(theirs)
        past = self.practice.plan(theirs) + self.practice.log_priors
        inputs.faults += ours.faults + theirs.faults
        inputs.gaps += dict.fromkeys(ours.gaps + theirs.gaps)
        parts = [common @ self.slopes, *(member.scorer.plan(x) for member in self.members)]
        outputs = added(parts, (count + 1) * width)
        level, *effects = (outputs[at * width : (at + 1) * width] for at in range(count + 1))
        shares = each("exp", past[:count] - log_sum_exp(past[:count]))
        usual = added([shares[at] * effect for at, effect in enumerate(effects)], width)
        odds = [*(common + level + effect - usual for effect in effects), common + level]
        propensities = each("exp", past[:count] - log_sum_exp(past))
        tried = joined([tried_plan(propensities, self.cuts, self.gaps, x), constant(1)])
        places = self._places(actions)
        return [joined([constant(0), odds[at]]) for at in places], tried[places]

    @property
    def _logged(self) -> tuple[Label, ...]:
        return self.observed + self.unobserved

    def _places(self, actions: Sequence[Label]) -> Ints:
        """Where `_answers` has each of them."""
        found = map(Matcher(self._logged).find, actions)
        last = len(self.observed)
        return np.array([last if at is None else min(at, last) for at in found], dtype=np.intp)

    def _own_schema(self) -> Schema:
        """`practice` has seen all the rows, those with no outcome too."""
        fields = {
            **self.common.schema,
            **{name: self.practice.schema[name] for name in self.practice.columns},
        }
        return Schema(fields.values())

    @property
    def modelled(self) -> tuple[Name, ...]:
        used = {*self.common.modelled, *self.practice.columns}
        return tuple(name for name in self.features if name in used)

    @cached_property
    def reference(self) -> Rows | None:  # type: ignore[override]
        return (self.practice if self.practice.features == self.features else self.common).reference

    @property
    def title(self) -> str:
        return f"Model of what {listing(self._logged)} do, from {listing(self.features)}"


def limited(log_posterior: Floats) -> Floats:
    """The log-odds against the first class, with no class all but impossible."""
    return against_first(np.maximum(log_posterior, -SUREST))
