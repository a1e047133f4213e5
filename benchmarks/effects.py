"""Choosing actions from past ones, on simulated designs with known truth, against EconML and LightGBM.

Regret is the mean cost of the chosen actions above that of the best ones, by the true probabilities of fresh
rows. No contender is told the propensities. Times are processor time. Peers take part if they are installed.
"""

import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import minrisk as mr
from benchmarks.harness import show

ROWS, FRESH, COLUMNS, SEEDS = 4000, 10_000, 8, (100, 101)


class Design(NamedTuple):
    """Functions of the columns. The bad outcome costs 1, and the first action is to do nothing."""

    risk: Callable  # The probability of the bad outcome, for each action.
    practice: Callable  # The log-odds of each other action against the first.
    prices: tuple[float, ...]


def linear(x):
    return -0.4 + 0.8 * x[0] - 0.5 * x[1] + 0.3 * x[2]


def bent(x):
    return -0.6 + np.sin(1.5 * x[0]) + 0.5 * x[1] * x[2] + 0.6 * (x[3] > 0.5) + 0.4 * x[7]


def moved(log_odds, *effects):
    return [expit(log_odds + effect) for effect in (0, *effects)]


DESIGNS = {
    "confounded": Design(
        lambda x: moved(bent(x), -0.4 - 0.7 * x[1]),
        lambda x: [0.9 * np.sin(1.5 * x[0]) + 0.6 * x[3]],
        (0, 0.06),
    ),
    "no effect": Design(lambda x: moved(linear(x), 0), lambda x: [-0.8 * x[0] + 0.4 * x[1]], (0, 0.02)),
    "a small effect": Design(lambda x: moved(bent(x), -0.15 - 0.15 * x[4]), lambda x: [0 * x[0]], (0, 0.02)),
    "three actions": Design(
        lambda x: moved(linear(x), -0.9 * (x[3] > 0), -0.4 - 0.6 * x[4]),
        lambda x: [0.4 * x[0], -0.4 * x[1]],
        (0, 0.05, 0.08),
    ),
    "poor overlap": Design(
        lambda x: moved(linear(x), -0.5 + 0.6 * x[2]), lambda x: [2.5 * x[0] - x[1]], (0, 0.07)
    ),
    "an interaction": Design(
        lambda x: moved(linear(x), np.where(x[3] * x[4] > 0, -0.9, 0.4)), lambda x: [0.3 * x[0]], (0, 0.03)
    ),
    "a subgroup": Design(
        lambda x: [p := 0.3 + 0.5 * expit(2 * x[0]), p - 0.25 * ((x[1] > 0) & (x[7] > 0))],
        lambda x: [0.5 * x[0] - 1],
        (0, 0.08),
    ),
}


def features(rng, n):
    """Normal with some correlation; the last is yes or no."""
    x = 0.9 * rng.normal(size=(n, COLUMNS)) + 0.44 * rng.normal(size=(n, 1))
    x[:, -1] = x[:, -1] > 0
    return x


def simulated(design, seed, n=ROWS):
    """Past rows with their actions and outcomes; and fresh rows, with the true risk of each action."""
    rng = np.random.default_rng(seed)
    x, fresh = features(rng, n), features(rng, FRESH)
    chances = softmax(np.column_stack([np.zeros(n), *design.practice(x.T)]), axis=1)
    taken = (rng.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    bad = rng.random(n) < np.choose(taken, design.risk(x.T))
    return (x, taken, bad.astype(int)), fresh, np.column_stack(design.risk(fresh.T)) + design.prices


def regret(risks, chosen):
    return float(np.mean(risks[np.arange(len(risks)), chosen] - risks.min(axis=1)))


def ours(x, taken, bad, fresh, prices):
    loss = mr.Loss({action: {0: price, 1: 1 + price} for action, price in enumerate(prices)})
    return mr.fit(x, bad, action=taken).decide(fresh, loss).action_index


def lightgbm(kind="Classifier", **options):
    """Smaller and slower than the default trees, which overfit so few rows."""
    import lightgbm

    usual = {"n_estimators": 120, "learning_rate": 0.04, "num_leaves": 8, "min_child_samples": 30}
    return getattr(lightgbm, f"LGBM{kind}")(**usual | options, n_jobs=1, verbose=-1, random_state=0)


def lightgbm_for_each_action(x, taken, bad, fresh, prices):
    from lightgbm import early_stopping

    risks = []
    for action, price in enumerate(prices):
        own = x[taken == action], bad[taken == action]
        fitted, held, labels, held_labels = train_test_split(*own, test_size=0.2, random_state=0)
        stopping = {"eval_set": [(held, held_labels)], "callbacks": [early_stopping(30, verbose=False)]}
        rounds = lightgbm(n_estimators=1000).fit(fitted, labels, **stopping).best_iteration_
        risks.append(lightgbm(n_estimators=rounds).fit(*own).predict_proba(fresh)[:, 1] + price)
    return np.argmin(risks, axis=0)


def by_effects(estimator, x, taken, bad, fresh, prices):
    estimator.fit(bad, taken, X=x)
    effects = estimator.const_marginal_effect(fresh).reshape(len(fresh), -1)
    return np.argmin(np.column_stack([np.zeros(len(fresh)), effects]) + prices, axis=1)


FOREST = {"n_estimators": 200, "min_samples_leaf": 20, "n_jobs": 1}
FOLDS = {"cv": 3, "random_state": 0}


def causal_forest(*problem):
    from econml.dml import CausalForestDML

    models = {"model_y": lightgbm("Regressor"), "model_t": lightgbm()}
    return by_effects(CausalForestDML(**models, discrete_treatment=True, **FOREST, **FOLDS), *problem)


def doubly_robust(kind, options, *problem):
    from econml import dr

    models = {"model_regression": lightgbm("Regressor"), "model_propensity": lightgbm()}
    return by_effects(getattr(dr, kind)(**models, min_propensity=0.05, **options, **FOLDS), *problem)


PEERS = {
    "causal forest": ("econml", causal_forest),
    "DR-learner, linear": ("econml", lambda *problem: doubly_robust("DRLearner", {}, *problem)),
    "DR-learner, forest": ("econml", lambda *problem: doubly_robust("ForestDRLearner", FOREST, *problem)),
    "LightGBM for each": ("lightgbm", lightgbm_for_each_action),
}


def measured(contender, design, seed, n=ROWS):
    """Its regret, and the seconds that it takes to fit and decide."""
    past, fresh, risks = simulated(design, seed, n)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        chosen = contender(*past, fresh, design.prices)
    return regret(risks, chosen), time.process_time() - start


def run():
    contenders = {"minrisk": ours} | {name: peer for name, (needs, peer) in PEERS.items() if find_spec(needs)}
    if absent := PEERS.keys() - contenders.keys():
        print(f"Skipped {', '.join(sorted(absent))}: install econml, which brings lightgbm.\n")
    for contender in contenders.values():  # Imports and compiling are not timed.
        measured(contender, DESIGNS["confounded"], 0, 300)
    found = [
        [[measured(contender, design, seed) for seed in SEEDS] for contender in contenders.values()]
        for design in DESIGNS.values()
    ]
    regrets, seconds = np.mean(found, axis=2).transpose(2, 0, 1)
    rows = [[name, *(1000 * own).round(1).tolist()] for name, own in zip(DESIGNS, regrets, strict=True)]
    rows += [
        ["in all", *(1000 * regrets.sum(axis=0)).round(1).tolist()],
        ["minrisk's over this", *(regrets[:, 0].sum() / regrets.sum(axis=0)).round(2).tolist()],
        ["seconds a design", *seconds.mean(axis=0).round(1).tolist()],
    ]
    title = f"Regret in 1,000 cases, after {ROWS:,} past ones: the mean of {len(SEEDS)} draws"
    show(title, ["design", *contenders], rows)
