"""How the cost and the actions change along one parameter of the loss."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, frozen
from minrisk.core.base.display import Displayed, Table, cell_text, frame_of
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import FrozenMap, Label, match_names
from minrisk.core.base.probabilities import one_range
from minrisk.core.decision.loss import Loss
from minrisk.core.measuring.cross_validation import record_on
from minrisk.core.measuring.evaluation import Evaluation, Record, interval_text, record_of
from minrisk.core.rules.rule import as_rule, guarantee_refusal

if TYPE_CHECKING:
    import polars as pl

NEARLY = 0.95  # Of the saving.
_STEPS = 50  # To each side of today's value.
_HALVINGS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Displayed):
    """What decisions cost a row at each value of a parameter.

    Attributes
    ----------
    parameter, values, current
        Its name, the values in ascending order, and the loss's own value, if it has one.
    costs, intervals
        The cost when the rows are decided afresh under each value, and its 95% interval, as (values, 2).
    baselines
        The cost of the best constant action.
    fixed_costs
        The cost of keeping the actions of the current value; NaN if there is none.
    action_shares
        For each action, its share of the rows at each value.
    break_even
        The value, nearest the current one, at which today's actions stop beating the best constant action; or
        None. If the loss has no current value, it is `break_even_afresh`.
    nearly_best
        The (low, high) around the current value over which its actions keep 95% of the saving that deciding
        afresh would make; or None. Both are sought within the range of `values` and `current`.
    break_even_afresh
        As `break_even`, for someone who knows the true value and decides afresh under it.
    """

    parameter: str
    values: Floats
    current: float | None
    costs: Floats
    intervals: Floats
    baselines: Floats
    fixed_costs: Floats
    action_shares: Mapping[Label, Floats]
    break_even: float | None
    nearly_best: tuple[float, float] | None
    break_even_afresh: float | None = None

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each value."""
        header = [self.parameter, "cost", "cost_low", "cost_high", "baseline", "fixed_cost"]
        header += [f"share_{action}" for action in self.action_shares]
        costs = np.c_[self.values, self.costs, self.intervals, self.baselines, self.fixed_costs]
        return frame_of(Table("", header, np.column_stack([costs, *self.action_shares.values()]).tolist()))

    def _tables(self) -> list[Table]:
        name, shown = self.parameter, list(self.action_shares.items())[:6]
        rows = [
            [
                *(value, self.costs[at], interval_text(self.intervals[at].tolist()), self.baselines[at]),
                None if self.current is None else self.fixed_costs[at],
                *(f"{shares[at]:.1%}" for _, shares in shown),
            ]
            for at, value in enumerate(self.values)
        ]
        header = [name, "cost", "95% interval", "best constant", "today's rule", *dict(shown)]
        lines = [self._verdict("Decided afresh, the rule", self.costs, self.break_even)]
        if self.current is not None:
            lines = [
                self._verdict("Today's rule", self.fixed_costs, self.break_even),
                self._verdict("Decided afresh, it", self.costs, self.break_even_afresh),
            ]
        if self.nearly_best is not None:
            lines.append(
                f"Today's rule, made for {name} = {cell_text(self.current)}, keeps {NEARLY:.0%} of the "
                f"saving from {interval_text(self.nearly_best)}."
            )
        return [Table(f"Cost a row, by {name}", header, rows), *map(Table, lines)]

    def _verdict(self, subject: str, costs: Floats, break_even: float | None) -> str:
        if break_even is not None:
            where = f"{self.parameter} = {cell_text(break_even)}"
            return f"{subject} breaks even with the best constant action at {where}."
        paying = "every" if all(map(_beats, costs, self.baselines)) else "no"
        return f"{subject} beats the best constant action at {paying} value tried."


def _beats(cost: float, baseline: float) -> bool:
    return cost < baseline and not math.isclose(cost, baseline, rel_tol=1e-12)


class _Point(NamedTuple):
    cost: float
    interval: tuple[float, float]
    baseline: float
    fixed: float
    shares: Floats

    @property
    def nearly_best(self) -> bool:
        saving = max(self.baseline - self.cost, 0)
        return self.fixed <= self.cost + (1 - NEARLY) * saving + 1e-12 * abs(self.cost)


def sweep(
    model: Any,
    rows: Any = None,
    target: Any = None,
    loss: Loss | None = None,
    *,
    over: Mapping[str, Iterable[float]],
) -> Sweep:
    """Measure a rule under other values of one of the loss's parameters.

    Parameters
    ----------
    model, rows, target, loss
        As `score` takes them; or an `Evaluation` alone, whose folds, weights, groups and capacity then hold.
    over
        The parameter's name, and its values.

    Examples
    --------
    >>> loss = mr.Loss({"wait": {0: 0, 1: "miss"}, "treat": {0: 1, 1: 0}}, parameters={"miss": 2})
    >>> rows = {"p": [0.1, 0.2, 0.4, 0.9], "ill": [0, 0, 1, 1]}
    >>> found = mr.sweep(mr.Scores({1: "p"}, classes=[0, 1]), rows, "ill", loss, over={"miss": [2, 5, 10]})
    >>> found.costs, found.fixed_costs, round(found.break_even_afresh, 3)
    (array([0.  , 0.25, 0.5 ]), array([0., 0., 0.]), 9.0)
    """
    return swept(model, rows, target, loss, over=over, between=True)


def swept(
    model: Any, rows: Any = None, target: Any = None, loss: Loss | None = None, *, over: Any, between: bool
) -> Sweep:
    """Unless it searches `between` the values, `nearly_best` ends at two of them, and only today's actions
    have a break-even. That search decides all the rows a hundred times more.
    """
    name, values = one_range(over)
    if isinstance(model, Evaluation):
        if not (rows is None and loss is None):
            raise InputError(
                "An Evaluation has its own rows and loss. Give it alone, or give a model with these."
            )
        record = record_of(model)
        stated = record.labelled.loss
        if record.chosen is not None:
            raise InputError(guarantee_refusal("A sweep"))
    elif (stated := (rule := as_rule(model, loss).bayes("A sweep")).loss).parameters or stated.columns:
        rule.model.unaffected("A sweep")
        named = match_names([name], stated.parameters)
        start = stated if named else stated.with_parameters(**{name: values[0]})
        record = record_on(rule.with_loss(start), rows, target)[0]
    else:
        raise InputError("A sweep needs a Loss whose formulas name the parameter, such as 'lgd * amount'.")
    current = stated.parameters.get(match_names([name], stated.parameters).get(name, name))
    current = None if current is None else float(current)  # The mean of one that is uncertain.
    today = None if current is None else record.decided().action_index

    def under(value: float) -> Record:
        loss = record.labelled.loss.with_parameters(**{name: value})
        return record._replace(labelled=record.labelled.with_loss(loss))

    @cache
    def undecided(value: float) -> tuple[float, float]:
        """The costs of today's actions, and of the best constant one."""
        labelled = (moved := under(value)).labelled
        fixed = math.nan if today is None else labelled.mean(labelled.costs_of(today).costs)
        return fixed, moved.constant_costs().min()

    @cache
    def at(value: float) -> _Point:
        labelled, (fixed, baseline) = (moved := under(value)).labelled, undecided(value)
        paid = labelled.costs_of(chosen := moved.decided().action_index)
        shares = np.bincount(chosen, labelled.weights, len(stated.actions)).astype(np.float64)
        return _Point(labelled.mean(paid.costs), labelled.interval(paid), baseline, fixed, shares)

    costs, intervals, baselines, fixed, by_value = map(np.array, zip(*map(at, values.tolist()), strict=True))
    places = sorted({*values.tolist(), values[0] if current is None else current})
    centre = values.mean() if current is None else current

    def nearest(pays: Callable[[float], bool]) -> float | None:
        return min(_changes(pays, places), key=lambda value: abs(value - centre), default=None)

    def reach(way: list[float]) -> float:
        if between:
            return _reach(lambda value: at(value).nearly_best, way)
        return [way[0], *itertools.takewhile(lambda value: at(value).nearly_best, way)][-1]

    break_even = afresh = nearly_best = None
    if between or current is None:
        break_even = afresh = nearest(lambda value: _beats(at(value).cost, at(value).baseline))
    if current is not None:
        break_even, here = nearest(lambda value: _beats(*undecided(value))), places.index(current)
        nearly_best = reach(places[here::-1]), reach(places[here:])
    shares = FrozenMap(zip(stated.actions, frozen(by_value.T), strict=True))
    return Sweep(
        name, values, current, costs, intervals, baselines, fixed, shares, break_even, nearly_best, afresh
    )


def _reach(holds: Callable[[float], bool], places: list[float]) -> float:
    """How far from the first place it holds. It can fail and hold again between two, so steps are small."""
    steps = math.ceil(_STEPS / max(len(places) - 1, 1))
    for start, end in itertools.pairwise(places):
        for pair in itertools.pairwise(np.linspace(start, end, steps + 1).tolist()):
            if edges := _changes(holds, sorted(pair)):
                return edges[0]
    return float(places[-1])


def _changes(holds: Callable[[float], bool], places: list[float]) -> list[float]:
    """Between each two neighbours where the answer differs, a place where it changes, by bisection."""
    found = []
    for low, high in itertools.pairwise(places):
        if holds(low) != holds(high):
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                low, high = (middle, high) if holds(middle) == holds(low) else (low, middle)
            found.append(float(low + high) / 2)
    return found
