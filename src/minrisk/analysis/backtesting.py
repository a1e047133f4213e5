"""Whether advice on what to measure would have paid, on rows where everything was measured."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.analysis.holdout import Holdout, each_warning_once
from minrisk.analysis.information import appraised, matrix_for, still_open
from minrisk.analysis.labelled import Comparison
from minrisk.analysis.outlook import DensityOutlook
from minrisk.analysis.scorecard import comparison_table, decided, interval_text, or_priors
from minrisk.analysis.shapley import blanked
from minrisk.arrays import Flags, Floats, Seed
from minrisk.decision.loss import Loss
from minrisk.decision.prices import Prices, on_sale, prices_for
from minrisk.display import Displayed, Table, cell_text
from minrisk.errors import ImpossibleEvidenceError, InputError, listing, warn
from minrisk.labels import FrozenMap, Matcher, Name
from minrisk.learning.cases import positions
from minrisk.models.model import Model
from minrisk.rows import Rows

# Advice needs only the sign and the order of net gains, so they are worked out roughly.
_SAMPLES = 4000
_TOLERANCE = 1e-3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Backtest(Displayed):
    """What following the advice cost. Every cost is the mean, a row, of the loss and the prices paid.

    Attributes
    ----------
    cost, interval
        The cost with advice, and its 95% interval.
    spent
        The part of that which went on measurements.
    comparison
        For buying "nothing" and "everything": the `cost`, its `difference` from that with advice, and the
        difference's `interval`.
    bought
        For each measurement, the share of rows that bought it.
    """

    cost: float
    interval: tuple[float, float]
    spent: float
    comparison: Mapping[str, Comparison]
    bought: Mapping[Name, float]

    def _tables(self) -> list[Table]:
        costs = [
            ["in all", self.cost, f"95% interval {interval_text(self.interval)}"],
            ["on measurements", self.spent, ""],
        ]
        return [
            Table("Cost a row, following the advice", (), costs),
            comparison_table("Buying instead", self.comparison),
            Table("Bought", ["measurement", "share of rows"], [[str(k), v] for k, v in self.bought.items()]),
        ]


def backtest(
    rows: Any,
    target: Any,
    loss: Loss | None = None,
    *,
    prices: Prices | Mapping[Any, float],
    known: Iterable[Name] = (),
    folds: int = 10,
    seed: Seed = 0,
    **options: Any,
) -> Backtest:
    """Follow `value_of_information` on held-out rows, and compare with buying nothing and everything.

    Each row buys the measurement or group of the greatest net gain, sees it, and asks again until none is worth
    its price. A value that the table lacks is paid for and shows nothing. A warning says when the advice lost.

    Parameters
    ----------
    rows, target, loss, folds, seed, **options
        As for `evaluate`.
    prices
        `Prices`, or a mapping from measurements to prices. Features with no price are known from the start.
    known
        Further features that are known from the start, and cost nothing.
    """
    with each_warning_once():
        holdout = Holdout.of(rows, target, loss, folds=folds, seed=seed, test=None, stated=options)
        tariff, given, hidden = _terms(prices, known, holdout)
        advised = np.zeros((len(holdout.rows), len(hidden)), dtype=bool)
        for_sale = np.isfinite([tariff.each[name] for name in hidden])
        baskets = {"advice": advised, "nothing": np.zeros_like(advised), "everything": advised | for_sale}
        found = {name: np.empty((len(advised), len(holdout.labelled.loss.classes))) for name in baskets}
        for training, tried in holdout.splits():
            model = holdout.fitted(training)
            advised[tried] = [_shopping(holdout, model, row, tariff, hidden) for row in tried]
            for name, basket in baskets.items():
                seen = _showing(holdout.rows.take(tried), hidden, basket[tried])
                found[name][tried] = holdout.widened(
                    model, or_priors(model.log_posterior(seen), model.priors)
                )
    labelled = holdout.labelled
    spent = {name: _spending(basket, hidden, tariff, given) for name, basket in baskets.items()}
    bills = {
        name: labelled.bill(decided(labelled, found[name]).action_index, spent[name]) for name in baskets
    }
    ours = bills.pop("advice")
    result = Backtest(
        cost=labelled.mean(ours.costs),
        interval=labelled.interval(ours),
        spent=labelled.mean(spent["advice"]),
        comparison=FrozenMap({name: labelled.compared(theirs, ours) for name, theirs in bills.items()}),
        bought=FrozenMap(zip(hidden, (labelled.weights @ advised).tolist(), strict=True)),
    )
    _check_advice(result, calibrated=holdout.options.calibrate)
    return result


def _terms(prices: Any, known: Iterable[Name], holdout: Holdout) -> tuple[Prices, set[Name], list[Name]]:
    """The prices, the features that are given at the start, and those that are hidden until they are bought."""
    features = holdout.training.rows.names
    tariff, matcher = prices_for(prices, features), Matcher(features)
    given = {
        features[matcher.index(name, "features")] for name in ([known] if isinstance(known, str) else known)
    }
    hidden = [name for name in features if name in tariff.each and name not in given]
    if not hidden:
        raise InputError("Nothing is left to buy. Give a price to some feature that is not `known`.")
    if clash := [
        name for name in holdout.labelled.loss.columns if matcher.find(name) in map(features.index, hidden)
    ]:
        raise InputError(
            f"The loss uses {listing(clash)}, which must then be known from the start. Add it to `known`."
        )
    return tariff, given, hidden


def _shopping(holdout: Holdout, model: Model, index: int, prices: Prices, hidden: list[Name]) -> Flags:
    """Which of the hidden features one row buys."""
    labelled, span = holdout.labelled, slice(index, index + 1)
    row, columns = model._read(holdout.rows.take(span)), labelled.columns and labelled.columns.take(span)
    matrix = matrix_for(labelled.loss._take(span), columns)[
        :, positions(model.classes, labelled.loss.classes)
    ]
    basket = np.zeros(len(hidden), dtype=bool)
    while not basket.all():
        try:
            seen = _showing(row, hidden, basket[None])
            outlook = DensityOutlook(
                model, seen, samples=_SAMPLES, seed=holdout.options.seed, tolerance=_TOLERANCE
            )
        except ImpossibleEvidenceError:
            break
        left = [name for name, has in zip(hidden, basket, strict=True) if not has]
        advice = appraised(
            outlook, matrix, still_open(on_sale(prices), left), prices, prices.each.keys() - left
        )
        best = max(advice, key=advice.__getitem__, default=None)
        if best is None or advice[best].net <= 0:
            break
        basket[list(map(hidden.index, best))] = True
    return basket


def _showing(rows: Rows, hidden: Sequence[Name], baskets: Flags) -> Rows:
    """The rows with each hidden feature blank, except where it is in the row's basket."""
    shown = zip(hidden, baskets.T, strict=True)
    return rows.with_columns(
        {name: blanked(rows.column(name), kept) for name, kept in shown if name in rows.names}
    )


def _spending(baskets: Flags, hidden: Sequence[Name], prices: Prices, given: set[Name]) -> Floats:
    distinct, which = np.unique(baskets, axis=0, return_inverse=True)
    totals = [prices.total([hidden[i] for i in np.flatnonzero(basket)], paid=given) for basket in distinct]
    return np.array(totals)[which.ravel()]


def _check_advice(result: Backtest, *, calibrated: bool) -> None:
    name, other = min(result.comparison.items(), key=lambda item: item[1].cost)
    if other.difference < 0:
        doubt = ", though the gap may be chance" if other.interval[1] >= 0 else ""
        remedy = "" if calibrated else " An overconfident model gives poor advice: try calibrate=True."
        warn(
            f"The advice cost {cell_text(result.cost)} a row, and buying {name} only {cell_text(other.cost)}{doubt}.{remedy}"
        )
