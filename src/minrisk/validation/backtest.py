"""Which way of buying measurements would have paid, on rows where everything was measured."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints, Seed
from minrisk.core.base.display import Displayed, Table, cell_text
from minrisk.core.base.errors import ImpossibleEvidenceError, InputError, warn, withheld
from minrisk.core.base.labels import FrozenMap, Name, one_or_many
from minrisk.core.decision.decisions import bayes_decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.chunks import Chunk
from minrisk.core.learning.learner import ChunkLearner
from minrisk.core.learning.packed import positions
from minrisk.core.measuring.evaluation import comparison_table, interval_text
from minrisk.core.measuring.holdout import Holdout, each_warning_once
from minrisk.core.measuring.ledger import Comparison, Ledger
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.generative import GenerativeModel
from minrisk.core.models.shapley import blanked
from minrisk.core.rows.table import Rows, as_rows
from minrisk.networks.learner import NetworkLearner
from minrisk.theory.information import matrix_for, open_bundles, worth_of_each
from minrisk.theory.preposterior import preposterior_of
from minrisk.theory.prices import Prices, on_sale
from minrisk.theory.strategies.blending import Blend, Part, blended, with_loss_columns
from minrisk.theory.strategies.cases import Menu
from minrisk.theory.strategies.planning import searched
from minrisk.theory.strategies.sources import Source

# Advice needs only the sign and the order of net gains, so they are worked out roughly.
_SAMPLES = 4000
_TOLERANCE = 1e-3
_PANEL_ROWS = 1500
_WAYS = ("nothing", "everything", "best panel", "advice", "strategy")
_REMEDY = " An overconfident model gives poor advice: try method='best', or calibrate=True."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Backtest(Displayed):
    """What following the one-step advice cost. Every cost is the mean, a row, of loss and prices.

    Attributes
    ----------
    cost, interval
        The cost with advice, and its 95% interval.
    spent
        The part of that which went on measurements.
    comparison
        For "nothing", "everything", "best panel" and "strategy": the `cost`, its `difference` from that with
        advice, and the difference's `interval`.
    bought
        For each measurement, the share of rows that bought it.
    strategy
        The same figures for following the strategy, which is compared with "advice" and the rest.
    """

    cost: float
    interval: tuple[float, float]
    spent: float
    comparison: Mapping[str, Comparison]
    bought: Mapping[Name, float]
    strategy: "Backtest | None" = None

    def _tables(self) -> list[Table]:
        way = "strategy" if "advice" in self.comparison else "advice"
        costs = [
            ["in all", self.cost, f"95% interval {interval_text(self.interval)}"],
            ["on measurements", self.spent, ""],
        ]
        return [
            Table(f"Cost a row, following the {way}", (), costs),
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
    """Try five ways to buy measurements on held-out rows, each planned on the other folds alone.

    They are a `strategy`; the advice of `value_of_information`, asked again after each purchase until none is
    worth its price; the best fixed panel; nothing; and everything. A value that the table lacks is paid for
    and shows nothing. A warning says when the advice lost to buying nothing or everything.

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
        purchases, labelled = _Purchases(holdout, prices, one_or_many(known)), holdout.labelled
        baskets = {way: np.zeros((len(labelled), len(purchases.hidden)), bool) for way in _WAYS}
        chosen, spent = ({way: np.zeros(len(labelled), kind) for way in _WAYS} for kind in (np.intp, float))
        whole = labelled
        if len(labelled) < len(holdout.training):  # In folds by time, the earliest rows are never tried.
            whole = Ledger.of(
                holdout.whole, holdout.table, labelled.loss.classes, loss, holdout.learner.priors
            )
        for way, tried, *found in purchases.trials(whole):
            baskets[way][tried], chosen[way][tried], spent[way][tried] = found
    costs = {way: labelled.costs_of(chosen[way], spent[way]) for way in _WAYS}

    def measured(way: str) -> Backtest:
        ours = costs[way]
        return Backtest(
            cost=labelled.mean(ours.costs),
            interval=labelled.interval(ours),
            spent=labelled.mean(spent[way]),
            comparison=FrozenMap(
                {name: labelled.compared(costs[name], ours) for name in _WAYS if name != way}
            ),
            bought=FrozenMap(zip(purchases.hidden, (labelled.weights @ baskets[way]).tolist(), strict=True)),
        )

    result = replace(measured("advice"), strategy=measured("strategy"))
    _warn_if_advice_lost(result, holdout.learner)
    return result


def _warn_if_advice_lost(result: Backtest, learner: ChunkLearner) -> None:
    name = min("nothing", "everything", key=lambda name: result.comparison[name].cost)
    if (other := result.comparison[name]).difference < 0:
        doubt = ", though the gap may be chance" if other.interval[1] >= 0 else ""
        remedied = learner.calibrate or learner.calibrates or isinstance(learner, NetworkLearner)
        remedy = "" if remedied else _REMEDY
        own, theirs = cell_text(result.cost), cell_text(other.cost)
        warn(f"The advice cost {own} a row, and buying {name} only {theirs}{doubt}.{remedy}")


class _Purchases:
    """Held-out rows whose `hidden` features must be bought. Baskets (rows, hidden) say which were."""

    def __init__(self, holdout: Holdout, prices: Prices | Mapping[Any, float], known: Iterable[Name]) -> None:
        features, columns = holdout.training.rows.names, holdout.labelled.loss.columns
        self.holdout, self.menu = holdout, Menu(features, prices, known, columns, unpriced_are_known=True)
        self.prices, self.hidden = self.menu.prices, self.menu.hidden
        self.rng = np.random.default_rng(holdout.learner.seed)
        if not self.hidden:
            raise InputError("Nothing is left to buy. Give a price to some feature that is not `known`.")

    def trials(self, whole: Ledger) -> Iterator[tuple[str, Ints, Flags, Ints, Floats]]:
        """For each fold and way of buying: the rows that were tried, their baskets, actions and spending.

        The ledger is of the `whole` of the training rows.
        """
        holdout = self.holdout
        for fitted, tried in holdout.split_positions():
            training, ledger = holdout.training.take(fitted), holdout.labelled.take(tried)
            model = holdout.fitted(training).unaffected("A backtest")
            source = Source(model, whole.loss, self.menu, model.read({}), self.rng)
            past = model.read(holdout.whole.rows.take(holdout.sources[fitted]))
            blend = blended(source, past, whole.take(np.flatnonzero(fitted)))
            rows = with_loss_columns(holdout.rows.take(tried), ledger)
            followed = searched(source, blend).follow(rows)
            never = np.zeros(len(tried), dtype=bool)
            basket = np.transpose([followed.bought.get(name, never) for name in self.hidden])
            yield "strategy", tried, basket, followed.action_index, followed.spent
            panel = self._best_panel(model, blend)
            for way, some, decider in [
                ("nothing", np.array(False), model),
                ("everything", np.array([name in self.menu.for_sale for name in self.hidden]), model),
                ("best panel", panel, self._refitted(training, panel) or model),
                ("advice", self._advised(model.simulator("A backtest"), tried), model),
            ]:
                basket = np.broadcast_to(some, (len(tried), len(self.hidden)))
                chosen = self._actions(decider, rows, ledger.loss, basket)
                yield way, tried, basket, chosen, self._spending(basket)

    def _actions(self, model: PosteriorModel, rows: Rows, loss: Loss, baskets: Flags) -> Ints:
        log_posterior = self.holdout.log_posterior(model, self._reveal(rows, baskets).select(model.features))
        columns = as_rows(rows, loss.columns) if loss.columns else None
        return bayes_decisions(np.exp(log_posterior), loss, columns).action_index

    def _spending(self, baskets: Flags) -> Floats:
        distinct, which = np.unique(baskets, axis=0, return_inverse=True)
        totals = [self.prices.total(compress(self.hidden, own), paid=self.menu.known) for own in distinct]
        return np.array(totals)[which.ravel()]

    def _best_panel(self, model: PosteriorModel, blend: Blend) -> Flags:
        """The one basket for all rows, chosen on the cases that the strategy is planned on.

        From nothing, and again from everything, a measurement or a group is added or dropped while that pays.
        """
        offers = [frozenset(names) for names in open_bundles(on_sale(self.prices), self.menu.for_sale)]
        offers.sort(key=lambda names: round(self.prices.total(names), 9))
        parts = [part.take(self.rng.permutation(len(part.rows))[:_PANEL_ROWS]) for part in blend.parts]
        costs: dict[frozenset[Name], float] = {}

        def risk(part: Part, basket: Flags) -> float:
            chosen = self._actions(model, part.rows, part.loss, np.tile(basket, (len(part.rows), 1)))
            risks = part.cases.risks[np.arange(len(chosen)), chosen]
            return part.share * float(np.average(risks, weights=part.cases.weights))

        def cost(panel: frozenset[Name]) -> float:
            if panel not in costs:
                basket = np.array([name in panel for name in self.hidden])
                costs[panel] = sum(risk(part, basket) for part in parts) + self._spending(basket[None])[0]
            return costs[panel]

        for panel, order in [(frozenset[Name](), offers), (frozenset(self.menu.for_sale), offers[::-1])]:
            before = None
            while panel != before:
                before = panel
                for offer in order:
                    panel = min(panel, panel - offer if offer <= panel else panel | offer, key=cost)
        return np.array([name in min([panel, *costs], key=cost) for name in self.hidden])

    def _refitted(self, training: Chunk, panel: Flags) -> PosteriorModel | None:
        """A model of the panel alone, as its users would have, if one can be fitted."""
        unread = training.layout.unread.union(compress(self.hidden, ~panel))
        kept = training.rows.select([name for name in training.rows.names if name not in unread])
        with withheld(), suppress(InputError):
            own = replace(training, rows=kept, layout=replace(training.layout, unread=unread))
            return self.holdout.fitted(own) if kept.names and not panel.all() else None
        return None

    def _advised(self, model: GenerativeModel, tried: Ints) -> Flags:
        """The baskets of rows that follow the advice. Those that have seen the same are told the same."""
        labelled, told = self.holdout.labelled, dict[Any, tuple[Name, ...]]()
        baskets = np.zeros((len(tried), len(self.hidden)), dtype=bool)
        for at, basket in zip(tried.tolist(), baskets, strict=True):
            row = slice(at, at + 1)
            matrix = matrix_for(labelled.loss.take(row), labelled.columns and labelled.columns.take(row))
            matrix = matrix[:, positions(model.classes, labelled.loss.classes)]
            while left := list(compress(self.hidden, ~basket)):
                seen = model.read(self._reveal(self.holdout.rows.take(row), basket[None]))
                state = matrix.tobytes(), basket.tobytes(), repr([seen[name].tolist() for name in seen.names])
                if state not in told:
                    told[state] = self._advice(model, seen, matrix, left)
                if not told[state]:
                    break
                basket[positions(told[state], self.hidden)] = True
        return baskets

    def _advice(
        self, model: GenerativeModel, seen: Rows, matrix: Floats, left: list[Name]
    ) -> tuple[Name, ...]:
        """What one row should buy next, if anything."""
        try:
            ahead = preposterior_of(model, seen, _SAMPLES, self.holdout.learner.seed, _TOLERANCE)
        except ImpossibleEvidenceError:
            return ()
        offers, paid = open_bundles(on_sale(self.prices), left), self.prices.each.keys() - left
        # Nothing is worth more than being told the class.
        most = (matrix @ ahead.posterior).min() - matrix.min(axis=0) @ ahead.posterior
        offers = [names for names in offers if not self.prices.total(names, paid=paid) >= most]
        advice = worth_of_each(ahead, matrix, offers, self.prices, paid)
        best = max(advice, key=advice.__getitem__, default=())
        return best if best and advice[best].net > 0 else ()

    def _reveal(self, rows: Rows, baskets: Flags) -> Rows:
        """The rows with each hidden feature blank, except where it is in the row's basket."""
        shown = zip(self.hidden, baskets.T, strict=True)
        return rows.with_columns({name: blanked(rows.column(name), kept) for name, kept in shown})
