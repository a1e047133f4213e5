"""From an additive model to a card of whole points."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError, listing, withheld
from minrisk.core.base.labels import FrozenMap, Name, match_names
from minrisk.core.decision.loss import Loss
from minrisk.core.measuring.cross_validation import score
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.terms import Term
from minrisk.core.rows.columns import Coded
from minrisk.core.rows.schema import Field, Schema
from minrisk.core.rows.table import Rows, as_rows
from minrisk.core.rules.positive import positive_class
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.export.plans import without_exploring
from minrisk.export.scorecard.card import Item, Rounding, Scorecard
from minrisk.export.scorecard.ranges import ranges_of

_WHAT = "A scorecard"
_SIMULATED = 2000  # Rows.


def scorecard(
    model: PosteriorModel | Rule,
    loss: Loss | None = None,
    *,
    rows: Any = None,
    target: Any = None,
    positive: Any = None,
    base_score: float = 600,
    base_odds: float = 50,
    points_to_double: float = 20,
) -> Scorecard:
    """Whole points for ranges of each feature, with the cut-offs for each action and reason codes.

    Parameters
    ----------
    model, loss
        A model of two classes that was fitted with ``method="additive"``, and the loss for the cut-offs; or
        a rule of those.
    rows, target
        Rows on which to measure what the rounding costs, and their classes if known. Without them it is
        measured on rows that are simulated from the model.
    positive
        The class that a low score points to. By default the rarer.
    base_score, base_odds, points_to_double
        At that score the odds against it are so many to 1, and so many more points double them.
    """
    rule = without_exploring(as_rule(model, loss).bayes(_WHAT))
    model, costs = rule.model, rule.loss.for_any_table()
    if len(model.classes) != 2 or not model.prior_array.all():
        raise InputError(
            f"{_WHAT} needs two possible classes, and these are {listing(model.classes)}. Export SQL or ONNX."
        )
    scale: dict[str, Any] = {
        "base_score": base_score,
        "base_odds": base_odds,
        "points_to_double": points_to_double,
    }
    for option, value in scale.items():
        if not (isinstance(value, Real) and 0 < float(value) + (option == "base_score") <= 10_000):
            raise InputError(f"`{option}` is {value!r}. Give a positive number up to 10,000.")
    if rows is None and target is not None:
        raise InputError("The `target` is that of some `rows`. Give those too.")
    bad = positive_class(model, positive)
    curves, per_log_odds = model.curves(_WHAT), points_to_double / math.log(2)
    sign = -per_log_odds if bad else per_log_odds  # The curves are of the second class against the first.
    base, items = base_score - per_log_odds * math.log(base_odds) + sign * _intercept(model, curves), []
    for name, term in curves.items():
        labels = model.categories.get(name, ())
        cuts, levels = (
            ((), _by_label(term, len(labels))) if labels else ranges_of(term.knots, term.values[:, 0])
        )
        points = sign * np.append(levels, term.blank)
        whole = np.round(points - points.min()).astype(int)
        base += np.mean(points[:-1] - whole[:-1])
        if whole.any():
            items.append(Item(name, cuts, labels, tuple(whole.tolist())))
    tried = rows
    if rows is None:
        tried = model.sample(_SIMULATED, seed=0) if model.can_simulate else model.uncalibrated.reference
    card = Scorecard(
        classes=tuple(model.classes),
        features=tuple(model.features),
        priors=FrozenMap(model.known_priors),
        positive=model.classes[bad],
        base_points=round(base),
        items=tuple(sorted(items, key=lambda item: -max(item.points))),
        loss=costs,
        priors_are_stated=rule.priors_are_stated,
        target=model.target,
        fitted_schema=Schema(_on_card(field, items) for field in model.fitted_schema.values()),
        loss_values=_loss_values(costs, model.schema.cleaned(as_rows(tried))),
        **scale,
    )
    if rows is None and len(match_names(costs.columns, model.modelled)) < len(costs.columns):
        return card
    return replace(card, rounding=_rounding(card, model, tried, target))


def card_of(rule: Rule, rows: Any = None, **options: Any) -> Scorecard:
    """The rule's card. One that is a card already keeps its points, and gets the cut-offs for the loss."""
    card = rule.model
    if options.keys() - {"target"} or not isinstance(card, Scorecard):
        return scorecard(rule, rows=rows, **options)
    if rule is card:
        return card
    costs = rule.loss.for_any_table()
    kept = rows is None and costs.columns == card.loss.columns
    values = card.loss_values if kept else _loss_values(costs, as_rows({} if rows is None else rows))
    return replace(card, loss=costs, loss_values=values, rounding=None)


def _on_card(field: Field, items: Sequence[Item]) -> Field:
    """A feature that earns no points has no categories left."""
    earns = any(item.feature == field.name for item in items)
    return field if earns else Field(field.name, missing=field.missing)


def _by_label(term: Term, count: int) -> Floats:
    return replace(term, column=0).at(np.arange(count, dtype=np.float64)[:, None])[:, 0]


def _intercept(model: PosteriorModel, curves: Any) -> float:
    """The log-odds of one complete row, less what its curves give."""
    row: dict[Name, Any] = dict.fromkeys(model.features, np.zeros(1))
    for name, term in curves.items():
        labels = model.categories.get(name)
        row[name] = Coded(labels, np.zeros(1, dtype=np.intp)) if labels else term.knots[:1]
    with withheld():
        first, second = model.log_posterior(Rows(row, 1))[0]
    return float(second - first - sum(term.values[0, 0] for term in curves.values()))


def _loss_values(loss: Loss, rows: Rows) -> tuple[float, ...]:
    """Round values across the one column that the loss uses, if it uses just one."""
    if len(loss.columns) != 1 or any(loss.needs(loss.columns).values()):
        return ()
    name = match_names(loss.columns, rows.names).get(loss.columns[0])
    known = np.empty(0) if name is None else rows.numbers(name)
    if not len(known := known[~np.isnan(known)]):
        return tuple((10.0 ** np.arange(7)).tolist())
    return tuple(dict.fromkeys(float(f"{x:.1g}") for x in np.quantile(known, np.linspace(0.02, 0.98, 8))))


def _rounding(card: Scorecard, model: PosteriorModel, rows: Any, target: Any) -> Rounding | None:
    exact = model.decide(rows, card.loss)
    if not len(exact):
        return None
    with withheld():  # The model has said what there is to say of these rows.
        chosen = card.decide(rows).action_index
        extra = float(
            np.mean((exact.with_actions(chosen).risk - exact.risk) * (chosen != exact.action_index))
        )
        found = Rounding(len(exact), float(np.mean(chosen != exact.action_index)), max(extra, 0.0))
        if target is None:
            return found
        paired = score(model, rows, target, card.loss).compare(score(card, rows, target, card.loss))
    return replace(found, cost=paired.cost, interval=paired.intervals["cost"])
