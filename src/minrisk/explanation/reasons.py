"""Why each row got its action."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Floats, Ints, Seed, log
from minrisk.core.base.display import Displayed, Table, cell_text
from minrisk.core.base.errors import InputError, withheld
from minrisk.core.base.labels import Name
from minrisk.core.decision.by_action import ActionDecisions
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import least_risky
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.normalising import log_normalised
from minrisk.core.models.shapley import Shapley
from minrisk.core.rows.columns import Coded, Column
from minrisk.core.rows.table import Rows
from minrisk.core.rules.rule import Rule, as_rule

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Reasons(Displayed):
    """For every row, how close the decision was, and what spoke for the leading class against its rival.

    The parts add up: ``log_odds = prior + calibration + contributions.sum(axis=1)``, in natural logarithms.
    An impossible row has None and NaN throughout. Where actions change the class, it is the `margin` that is
    taken apart so: `leading` and `rival` are then the action and its runner-up, and `measure` is "saving".

    Attributes
    ----------
    features
        The labels along the last axis of `contributions`.
    margin
        (rows,): how much more the runner-up action would be expected to cost.
    log_odds
        (rows,): ln P(leading | x) − ln P(rival | x).
    prior, calibration
        (rows,): what the priors and the calibration gave to the log-odds. Where features are measured against
        typical rows, `prior` is those rows' mean log-odds.
    contributions
        (rows, features): what each feature gave. One that was not observed gave 0, unless the model learned
        what a blank means there.
    """

    features: tuple[Name, ...]
    margin: Floats
    log_odds: Floats
    prior: Floats
    calibration: Floats
    contributions: Floats
    labels: dict[str, Coded]
    measure: str = "log-odds"

    @property
    def action(self) -> NDArray[Any]:
        """(rows,): the chosen action."""
        return self.labels["action"].decoded()

    @property
    def runner_up(self) -> NDArray[Any]:
        """(rows,): the least risky of the other actions."""
        return self.labels["runner_up"].decoded()

    @property
    def leading(self) -> NDArray[Any]:
        """(rows,): the most probable class."""
        return self.labels["leading"].decoded()

    @property
    def rival(self) -> NDArray[Any]:
        """(rows,): the second most probable class."""
        return self.labels["rival"].decoded()

    def __len__(self) -> int:
        return len(self.margin)

    def to_frame(self, *, top: int = 3) -> "pl.DataFrame":
        """A Polars frame with the `top` features that weighed most either way.

        Its columns are `runner_up`, `margin`, `leading`, `rival` and `log_odds`, then `reason_1` (a feature)
        and `weight_1` (its contribution), and so on.
        """
        if not isinstance(top, int | np.integer) or top < 0:
            raise InputError(f"`top` is {top!r}. Give the number of reasons to show, from 0 up.")
        columns: dict[Name, Column] = {"runner_up": self.labels["runner_up"], "margin": self.margin}
        if self.measure == "log-odds":
            columns |= {"leading": self.labels["leading"], "rival": self.labels["rival"]}
            columns["log_odds"] = self.log_odds
        for place, feature in enumerate(_heaviest(self.contributions)[:, :top].T, start=1):
            weight = self.contributions[np.arange(len(self)), feature]
            counts = np.abs(weight) > 0
            columns[f"reason_{place}"] = Coded(self.features, np.where(counts, feature, -1))
            columns[f"weight_{place}"] = np.where(counts, weight, np.nan)
        return Rows(columns, len(self)).to_frame()

    def _tables(self) -> list[Table]:
        tables = [table for row in range(min(len(self), 3)) for table in self._tables_of(row)]
        if len(self) > 3:
            tables.append(Table(f"The first 3 of {len(self):,} rows are shown."))
        return tables or [Table("Reasons for 0 rows")]

    def _tables_of(self, row: int) -> list[Table]:
        action, runner_up, leading, rival = (column[[row]].decoded()[0] for column in self.labels.values())
        if action is None:
            return [Table(f"Row {row} is impossible.")]
        ahead = "" if runner_up is None else f", ahead of {runner_up} by {cell_text(self.margin[row])}"
        header = [f"{self.measure} from", f"{leading} against {rival}"]
        parts = log_odds_parts(self, row, 8, str, "other features")
        return [Table(f"Row {row}: {action}{ahead}", header, parts)]


def log_odds_parts(
    reasons: Reasons, row: int, top: int, title: Callable[[Name], str], rest: str
) -> list[tuple[str, float]]:
    """A row's named parts, then their sum. Features past the `top` share one; `rest` gets their number."""
    weights = reasons.contributions[row]
    order = [index for index in _heaviest(weights) if weights[index]]
    start = "prior" if reasons.measure == "log-odds" else "a typical row"
    parts = [(start, reasons.prior[row]), *((title(reasons.features[i]), weights[i]) for i in order[:top])]
    if others := order[top:]:
        parts.append((rest.format(len(others)), weights[others].sum()))
    if reasons.calibration[row]:
        parts.append(("calibration", reasons.calibration[row]))
    return [*parts, ("in all", reasons.log_odds[row])]


def explain(
    model: PosteriorModel | Rule,
    rows: Any,
    loss: Loss | None = None,
    *,
    seed: Seed = 0,
    reference: Any = None,
) -> Reasons:
    """The reasons for each row's decision.

    An independent feature gives its own log-likelihood ratio. Features that depend on each other give their
    Shapley shares: exact for up to five, and otherwise averaged over 64 orders drawn with `seed`.

    A model that is not generative cannot leave a feature out, so its shares are measured against typical
    rows: `reference`, or else its own, or else `rows` themselves. A "best", "additive" or "boosted" model
    makes up its own, and a classifier keeps some from its fit.

    Examples
    --------
    >>> model = mr.Model({"well": mr.Bernoulli([0.1, 0.5]), "ill": mr.Bernoulli([0.9, 0.25])},
    ...                  priors=[0.75, 0.25], features=["fever", "rash"])
    >>> mr.explain(model, {"fever": 1, "rash": 1})
    Row 0: ill, ahead of well by 0.2
      log-odds from  ill against well
      prior                    -1.099
      fever                     2.197
      rash                    -0.6931
      in all                   0.4055
    """
    rule = as_rule(model, loss)
    table = rule.model.read(rows, rule.columns)
    return reasons_for(
        rule.model,
        table,
        rule.decide(table if rule.is_bayes else rows, seed=seed),
        seed=seed,
        reference=reference,
    )


def reasons_for(
    model: PosteriorModel, table: Any, decisions: Decisions, *, seed: Seed = 0, reference: Any = None
) -> Reasons:
    """The reasons for decisions already made. A row that a capacity displaced has a negative margin."""
    with withheld():  # Deciding has said what the model does not know.
        possible, rows = ~decisions.impossible, model.known(model.read(table))
    shapley = Shapley(model.features, seed, None if reference is None else model.read(reference))
    runner_up, margin = _runner_up(decisions)
    labels = {"action": decisions.coded_actions(), "runner_up": Coded(decisions.actions, runner_up)}
    if isinstance(decisions, ActionDecisions):
        return _savings(model, rows, decisions, shapley, labels, margin)
    log_posterior = log_normalised(model.scaled_log_likelihood(rows) + model.log_priors)
    pair = np.where(possible, np.argsort(-log_posterior, axis=1, kind="stable")[:, :2].T, -1)
    log_odds, prior = np.full((2, len(rows)), np.nan)
    contributions = np.full((len(rows), len(model.features)), np.nan)
    log_odds[possible] = np.subtract(*log_posterior[possible.nonzero()[0], pair[:, possible]])
    if possible.any():
        prior[possible], contributions[possible] = model.contributions(
            rows if possible.all() else rows.take(possible), pair[:, possible], shapley
        )
    calibration = np.where(possible, 0.0, np.nan)
    if model.calibration is not None:
        with np.errstate(invalid="ignore"):
            calibration = np.where(np.isinf(log_odds), 0, log_odds - prior - contributions.sum(axis=1))
    labels |= {"leading": Coded(model.classes, pair[0]), "rival": Coded(model.classes, pair[1])}
    return Reasons(model.features, margin, log_odds, prior, calibration, contributions, labels)


def _savings(
    model: PosteriorModel,
    rows: Rows,
    decisions: ActionDecisions,
    shapley: Shapley,
    labels: dict[str, Coded],
    margin: Floats,
) -> Reasons:
    """What each feature adds to the saving of the action over its runner-up, at the row's own costs."""

    def log_posteriors(mixed: Rows) -> Floats:
        return log(model.posterior_by_action(mixed, decisions.actions))

    pair, some = np.array([each.codes for each in labels.values()]), np.isfinite(margin)
    usual, parts = np.full(len(rows), np.nan), np.full((len(rows), len(model.features)), np.nan)
    usual[some], parts[some] = shapley.against_reference(
        log_posteriors,
        rows.select(model.features).take(some),
        pair[:, some],
        model.reference,
        decisions.costs[some],
    )
    labels = labels | {"leading": labels["action"], "rival": labels["runner_up"]}
    return Reasons(model.features, margin, margin, usual, np.zeros(len(rows)), parts, labels, "saving")


def _runner_up(decisions: Decisions) -> tuple[Ints, Floats]:
    """The best of the other actions that are not forbidden, and how much riskier it is."""
    taken = np.arange(len(decisions.actions)) == decisions.action_index[:, None]
    others = np.where(taken, np.inf, decisions.risks)
    second = others.min(axis=1)
    exists = second < np.inf
    margin = np.subtract(second, decisions.risk, out=second, where=exists)
    return np.where(exists, least_risky(others), -1), margin


def _heaviest(contributions: Floats) -> Ints:
    return np.argsort(-np.abs(contributions), kind="stable")
