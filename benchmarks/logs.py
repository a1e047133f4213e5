"""Simulated logs, in which what every action would have done to every row is known."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, softmax

import minrisk as mr

FEATURES = ["x0", "x1", "x2"]
DESIGNS = ["trial", "confounded", "no effect", "three actions", "poor overlap"]


class Offers(NamedTuple):
    rows: pl.DataFrame
    loss: mr.Loss
    costs: np.ndarray  # (rows, actions): the true expected ones.
    leaving: np.ndarray  # (rows, actions)

    def cost_of(self, rule: mr.Rule) -> float:
        return float((rule.action_probabilities(self.rows) * self.costs).sum(axis=1).mean())


def offers(design: str, n: int, seed: int) -> Offers:
    """Customers who may leave, at a cost of 10. Offers cost something, unless they have no effect."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    prices = {"none": 0, "offer": 0 if design == "no effect" else 1}
    effects = [0 * x[:, 0], (design != "no effect") * -1.6 * expit(3 * x[:, 1])]
    pull = {"trial": 0, "poor overlap": 2}.get(design, 0.8)
    leanings = [0 * x[:, 0], pull * x[:, 0]]
    if design == "three actions":
        prices["call"] = 0.5
        effects.append(-0.5 - 0.6 * x[:, 2])
        leanings.append(-0.5 * x[:, 0])
    leaving = expit((x[:, 0] + 0.3 * x[:, 2] ** 2 - 0.7)[:, None] + np.transpose(effects))
    chances = softmax(np.transpose(leanings), axis=1)
    taken = np.arange(n), (rng.random((n, 1)) < chances.cumsum(axis=1)).argmax(axis=1)
    rows = pl.DataFrame(x, FEATURES).with_columns(
        action=np.array(list(prices))[taken[1]],
        propensity=chances[taken],
        outcome=np.where(rng.random(n) < leaving[taken], "leaves", "stays"),
    )
    loss = mr.Loss({action: {"stays": price, "leaves": price + 10} for action, price in prices.items()})
    return Offers(rows, loss, 10 * leaving + list(prices.values()), leaving)


def lent(rule: mr.Rule, rows: pl.DataFrame, target: str, seed: int) -> pl.DataFrame:
    """The log that the rule leaves: its actions and their propensities, with no outcome for a decline."""
    made = rule.decide(rows, seed=seed)
    log = rows.with_columns(action=made.action.astype(str), propensity=made.propensity)
    return log.with_columns(pl.when(pl.col("action") != "decline").then(target))
