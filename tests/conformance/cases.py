"""A simulated table with the usual blemishes, the same table without them, and every kind of rule on it."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import minrisk as mr

GRADES = ["AAA", "AA", "B", "BB", "C"]  # Not in the order of their spelling.
JOBS = ["Salaried", "Self employed", "Student"]
LOSS = mr.Loss({"approve": {"bad": 5, "good": 0}, "decline": {"bad": 0, "good": 1}}).with_reject(
    0.62, "review"
)
BY_AMOUNT = mr.Loss(
    {"approve": {"bad": "lgd * amount", "good": 0}, "decline": {"bad": 0, "good": "0.1 * amount"}},
    parameters={"lgd": 0.5},
)
FEATURES = ["debt", "rate", "job", "used", "grade", "pd"]


@cache
def tables(seed):
    """The rows as they are meant, and as they were written."""
    rng, n = np.random.default_rng(seed), 300
    debt, rate, used = rng.normal(50, 10, n).round(1), rng.uniform(5, 25, n).round(2), rng.random(n).round(1)
    job, grade, blank = (
        rng.integers(0, 3, n),
        rng.integers(0, 5, n),
        rng.random((3, n)) < [[0.1], [0.03], [0.1]],
    )
    log_odds = (debt - 50) / 10 + (rate - 15) / 8 + 2 * used + (job == 1) + 0.3 * grade + 2 * blank[0] - 3.6
    bad = rng.random(n) < 1 / (1 + np.exp(-log_odds - 2 * blank[2]))
    chance = (1 / (1 + np.exp(-log_odds))).round(3).clip(0.001, 0.999)
    clean = {
        "debt": np.where(blank[0] | blank[1], np.nan, debt),
        "rate": [float(f"{each}e-2") for each in rate],
        "job": np.where(blank[2], None, np.array(JOBS)[job]).tolist(),
        "used": used,
        "grade": np.array(GRADES)[grade].tolist(),
        "pd": chance,
        "amount": rng.integers(5, 50, n) * 100.0,
        "outcome": np.where(bad, "bad", "good").tolist(),
    }
    spellings = rng.choice(["{}", "{}", "{}", "{}.", " {}  ", "lower"], n)
    jobs = [
        JOBS[at].lower() if how == "lower" else how.format(JOBS[at])
        for at, how in zip(job, spellings, strict=True)
    ]
    written = clean | {
        "debt": np.where(blank[0], "-999", np.where(blank[1], "?", debt.astype(str))).tolist(),
        "rate": [f"{each}%" for each in rate],
        "job": np.where(blank[2], "unknown", jobs).tolist(),
        "used": used.astype(np.float32),
        "grade": pd.Categorical.from_codes(grade, GRADES, ordered=True),
    }
    return pl.DataFrame(clean, nan_to_null=True), pd.DataFrame(written)


PAST, NEW = 0, 1
MARKERS = {"debt": -999, "job": "unknown"}


class Own(mr.PosteriorModel):
    classes, features, priors = ("bad", "good"), ("rate", "debt"), None

    def log_posterior(self, rows):
        table = self.read(rows)
        log_odds = 12 * (table["rate"] - 0.2) + np.nan_to_num(table["debt"] - 50, nan=20) / 10
        return -np.logaddexp(0, np.column_stack([-log_odds, log_odds]))


class OwnLearner:
    def learn(self, rows, target, weights):
        return Own()


def _estimator():
    encoded = make_column_transformer((TargetEncoder(), ["job", "grade"]), remainder="passthrough")
    return make_pipeline(encoded, HistGradientBoostingClassifier(max_iter=10, random_state=0))


@cache
def model(kind, folder):
    """Each is fitted to the file as it was written."""
    path = folder / "past.csv"
    tables(PAST)[1].to_csv(path, index=False)

    def fitted(**options):
        return mr.fit_file(path, "outcome", missing=MARKERS, **{"features": FEATURES[:-1]} | options)

    def ordered():
        rows = tables(PAST)[1][["used", "grade", "outcome"]]
        return mr.fit(rows, "outcome", method="additive", monotone={"grade": {"bad": 1}})

    return {
        "gaussian": lambda: fitted(covariance="full"),
        "calibrated": lambda: fitted(covariance="diagonal", calibrate=True),
        "additive": lambda: fitted(method="additive"),
        "boosted": lambda: fitted(method="boosted"),
        "best": lambda: fitted(method="best"),
        "network": lambda: fitted(method="network", bins={"used": [0.3, 0.7]}),
        "ordered": ordered,
        "adjusted": lambda: mr.calibrate(model("additive", folder), tables(2)[1], "outcome"),
        "scores": lambda: mr.Scores({"bad": "pd"}, classes=["bad", "good"], priors=[0.4, 0.6]),
        "classifier": lambda: fitted(method=_estimator()),
        "own": lambda: fitted(method=OwnLearner(), features=["rate", "debt"]),
    }[kind]()


MODELS = ["gaussian", "calibrated", "additive", "boosted", "best", "network", "ordered", "adjusted", "scores"]
CODE = ["classifier", "own"]  # These cannot leave Python.
LIMITS = [
    mr.Limit("review", spend="0.1 * amount", at_most=30),
    mr.Limit("decline", among="good", at_most=0.3),
    mr.Limit("approve", by="grade", within=0.1),
]
_HELD = {"rows": tables(2)[1], "target": "outcome"}
_MAKERS = {
    "rule": lambda each: mr.Rule(each, LOSS),
    "priors": lambda each: mr.Rule(each, LOSS, priors={"bad": 0.2, "good": 0.8}),
    "formula": lambda each: mr.Rule(each, BY_AMOUNT),
    "minimax": lambda each: mr.minimax(each, LOSS, **_HELD),
    "protecting": lambda each: mr.neyman_pearson(each, protect="bad", alpha=0.2, **_HELD),
    "limited": lambda each: mr.Rule(each, LOSS).within(LIMITS, **_HELD),
    "card": lambda each: mr.scorecard(each, LOSS),
}
KINDS = [
    *(f"rule-{kind}" for kind in (*MODELS, *CODE)),
    *(
        f"{rule}-{kind}"
        for rule in ("priors", "formula", "minimax", "protecting", "limited")
        for kind in ("gaussian", "additive")
    ),
    *(
        "formula-own",
        "minimax-scores",
        "protecting-network",
        "limited-scores",
        "card-additive",
        "card-ordered",
    ),
]
EVERY_PAIR = [
    *(f"{rule}-{kind}" for rule in _MAKERS if rule != "card" for kind in (*MODELS, *CODE)),
    *(f"card-{kind}" for kind in ("additive", "ordered", "adjusted")),
]


@cache
def rule(name, folder):
    maker, _, kind = name.partition("-")
    return _MAKERS[maker](model(kind, folder))
