"""Rules under limits, against SciPy's linear programme, MAPIE and fairlearn."""

import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np

import minrisk as mr
from benchmarks.harness import best_time, show
from benchmarks.limit_problems import SCORES, holds, problem, scored, true_value

REVIEW = mr.Loss({"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}}).with_reject(
    0.45, "review"
)
FLAG = mr.Loss({"pass": {"good": 0, "bad": 20}, "flag": {"good": 1, "bad": 0}})
BENT = {"calibrated": (1, 0), "too sure": (3, 1), "too timid": (0.3, 0)}


def run():
    with warnings.catch_warnings(action="ignore"):
        _against_scipy()
        _growth()
        _guarantees()
        for peer, part in (("mapie", _against_mapie), ("fairlearn", _against_fairlearn)):
            part() if find_spec(peer) else print(f"{peer} is not installed, so it is not compared.\n")


def _against_scipy():
    rows = []
    for seed in range(100, 110):
        case = problem(seed, 10_000, actions=5, limits=5)
        ours = best_time(partial(case.rule.within, case.limits, case.rows), warm=1, repeat=2)
        start = time.perf_counter()
        least = case.solved_by_scipy()
        theirs = time.perf_counter() - start
        risk, excess = case.risk_of(case.rule.within(case.limits, case.rows))
        assert excess < 1e-9
        rows.append([seed, ours, theirs, theirs / ours, f"{abs(risk / least - 1):.0e}"])
    ours, theirs = (sum(row[at] for row in rows) for at in (1, 2))
    header = ["problem", "seconds", "SciPy's HiGHS", "ratio", "risks differ by"]
    show("Five actions, five limits, 10,000 rows", header, [*rows, ["all", ours, theirs, theirs / ours, ""]])


def _growth():
    rows = []
    for n in (10_000, 100_000, 1_000_000):
        cases = [problem(seed, n, actions=5, limits=5) for seed in range(100, 103)]
        times = [
            best_time(partial(each.rule.within, each.limits, each.rows), warm=0, repeat=1) for each in cases
        ]
        rows.append([n, np.mean(times), 1e6 * np.mean(times) / n])
    show("The same with more rows", ["rows", "seconds", "microseconds a row"], rows)


def _guarantees(runs=100):
    limits = [
        mr.Limit("review", at_most=0.03),
        mr.Limit("decline", among="good", at_most=0.05),
        mr.Limit("approve", by="group", within=0.1),
    ]
    future, rows = scored(10**6, 300_000, 3, 1), []
    for name, own in {"one error rate": limits[1:2], "all three": limits}.items():
        rules = (
            mr.Rule(SCORES, REVIEW).within(own, scored(seed, 3000, 3, 1), "outcome", confidence=0.9)
            for seed in range(runs)
        )
        rows.append([name, f"{np.mean([holds(rule, future) for rule in rules]):.0%}"])
    show(f"A confidence of 90%, with a score that is too sure, in {runs} runs", ["limits", "all held"], rows)


def _against_mapie(runs=25, many=300):
    from mapie.risk_control import BinaryClassificationController

    limit, recall, rows = (
        mr.Limit("flag", finds="bad", at_least=0.7),
        mr.Limit("flag", among="bad", at_least=0),
        [],
    )
    for name, bend in BENT.items():
        future, found = scored(10**6, 300_000, *bend), []
        for held in (scored(seed, 2000, *bend) for seed in range(runs)):
            rule = mr.Rule(SCORES, FLAG).within([limit], held, "outcome", confidence=0.9)
            found.append([true_value(rule, recall, future), holds(rule, future)])
            for method in ("bonferroni_holm", "fixed_sequence"):
                peer = BinaryClassificationController(_both, "precision", 0.7, 0.9, fwer_method=method)
                cut = peer.calibrate(held["score"], held["outcome"] == "bad").best_predict_param
                flagged = future["score"] >= (2 if cut is None else cut)
                found[-1].append(flagged @ future["p"] / future["p"].sum())
        rows.append([name, *(f"{each:.1%}" for each in np.mean(found, axis=0))])
    header = ["score", "recall", "precision held", "MAPIE's recall", "with a fixed sequence"]
    show("A precision of 70% with 90% confidence, from 2,000 rows", header, rows)
    future, free = scored(10**6, 100_000), mr.Rule(SCORES, FLAG)
    rules = (free.within([limit], scored(seed, 2000), "outcome", confidence=0.9) for seed in range(many))
    print(f"The precision held in {np.mean([holds(rule, future) for rule in rules]):.0%} of {many} runs.\n")


def _both(scores):
    return np.column_stack([1 - np.ravel(scores), np.ravel(scores)])


def _against_fairlearn(runs=10):
    from fairlearn.postprocessing import ThresholdOptimizer
    from sklearn.base import BaseEstimator

    class Given(BaseEstimator):
        fitted_ = True

        def fit(self, x, y):
            return self

        def predict(self, x):
            return np.ravel(x)

    gaps = {
        "demographic_parity": [mr.Limit("bad", by="group", within=0)],
        "true_positive_rate_parity": [mr.Limit("bad", among="bad", by="group", within=0)],
        "equalized_odds": [mr.Limit("bad", among=each, by="group", within=0) for each in SCORES.classes],
    }
    rows = []
    for (parity, limits), (name, bend) in ((gap, bend) for gap in gaps.items() for bend in BENT.items()):
        future, errors = scored(10**6, 100_000, *bend), []
        for held in (scored(seed, 3000, *bend) for seed in range(runs)):
            rule = mr.Rule(SCORES).within(limits, held, "outcome")
            peer = ThresholdOptimizer(estimator=Given(), constraints=parity, prefit=True)
            peer.fit(held["score"][:, None], held["outcome"] == "bad", sensitive_features=held["group"])
            errors.append([])
            for each, bad in ((future, future["p"]), (held, held["outcome"] == "bad")):
                theirs = peer._pmf_predict(each["score"][:, None], sensitive_features=each["group"])
                both = rule.action_probabilities(each)[:, 1], theirs[:, 1]
                errors[-1] += [np.mean(taken * (1 - bad) + (1 - taken) * bad) for taken in both]
        rows.append([parity, name, *(f"{each:.2%}" for each in np.mean(errors, axis=0))])
    header = ["parity", "score", "errors on new rows", "fairlearn's", "on those it was set on", "fairlearn's"]
    show("Parity under a zero-one loss, from 3,000 rows", header, rows)
