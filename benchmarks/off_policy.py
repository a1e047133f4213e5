"""Measuring a rule on a log: how often the intervals cover the truth, and the gain in a real trial.

MINRISK_RUNS sets how many logs of each design are cross-validated. The quicker ways get a few times as many.
"""

import os
import time
import warnings
from collections.abc import Iterator

import numpy as np
import polars as pl

import minrisk as mr
from benchmarks.harness import SHARED, show
from benchmarks.logs import DESIGNS, FEATURES, lent, offers

RUNS = int(os.environ.get("MINRISK_RUNS", "10"))
ROWS = 2000
KNOWN = {"action": "action", "propensity": "propensity"}
FIT = {"features": FEATURES, "method": "additive"}


def covers(interval: tuple[float, float], truth: float) -> bool:
    return interval[0] - 1e-9 <= truth <= interval[1] + 1e-9


def trials(design: str, way: str, runs: int) -> Iterator[list[float]]:
    """For each log: whether the intervals of the cost and of the gain cover, and the gain's error."""
    world = offers(design, 200_000, seed=0)
    rule = mr.Rule(mr.fit(offers(design, ROWS, seed=1).rows, "outcome", **FIT, **KNOWN), world.loss)
    cost, constants = world.cost_of(rule), world.costs.mean(axis=0)
    for seed in range(2, runs + 2):
        rows = offers(design, ROWS, seed).rows
        if way == "evaluate":
            result = mr.evaluate(rows, "outcome", world.loss, folds=5, **FIT, **KNOWN)
            # The truth is what a rule that is fitted to the whole log would cost.
            own = mr.Rule(mr.fit(rows, "outcome", **FIT, **KNOWN), world.loss).decide(world.rows[:20_000])
            extra = world.costs[np.arange(20_000), own.action_index] - world.costs[:20_000, 0]
            cost = constants[0] + extra.mean()
        else:
            result = mr.score(rule, rows, "outcome", **(KNOWN if way == "known" else {"action": "action"}))
        gain = constants.min() - cost
        yield [covers(result.interval, cost), covers(result.gain_interval, gain), result.gain - gain]


def coverage(ways: dict[str, int]) -> None:
    lines = []
    for way, runs in ways.items():
        for design in DESIGNS:
            costs, gains, errors = np.transpose(list(trials(design, way, runs)))
            errors = errors[~np.isnan(errors)]
            bias = f"{errors.mean():.3f} ± {2 * errors.std() / len(errors) ** 0.5:.3f}" if len(errors) else ""
            lines.append([way, design, runs, f"{costs.mean():.1%}", f"{gains.mean():.1%}", bias, len(errors)])
    header = [
        "propensities",
        "design",
        "logs",
        "cost covered",
        "gain covered",
        "error of the gain",
        "known in",
    ]
    show(f"95% intervals on logs of {ROWS:,} rows", header, lines)


def declines(runs: int) -> None:
    """A table of real defaults, from which each log draws its applicants afresh."""
    table = mr.read_table(SHARED / "data/south_german_credit.csv")
    loss = mr.Loss({"approve": {"good": 0, "bad": 5}, "decline": {"good": 1, "bad": 0}})
    target, lines = table.columns[-1], []
    table = table.sample(fraction=1, shuffle=True, seed=0)
    past, everyone = table[:500], table[500:]
    usual = mr.Rule(mr.fit(past, target, method="additive"), loss)
    truth = mr.score(usual, everyone, target).cost
    for share in (0, 0.05):
        rule, found = mr.Rule(usual, explore=share), []
        for seed in range(runs):
            rows = everyone[np.random.default_rng(seed).integers(len(everyone), size=ROWS)]
            result = mr.score(usual, lent(rule, rows, target, seed), target, **KNOWN)
            found.append(
                [covers(result.interval, truth), "withheld" in result.verdict, np.ptp(result.interval)]
            )
        covered, withheld, width = np.mean(found, axis=0)
        lines.append([f"{share:.0%}", runs, f"{covered:.1%}", f"{withheld:.1%}", width])
    header = ["exploring", "logs", "cost covered", "verdict withheld", "width of the interval"]
    show(f"Declined loans with no outcome; the true cost is {truth:.4g}", header, lines)


def emails() -> None:
    prices = {"none": 0, "mens": 0.8, "womens": 0.3}
    loss = mr.Loss({email: {"no": price, "yes": price - 10} for email, price in prices.items()})
    rows, start = pl.read_csv(SHARED / "data/email_trial.csv.gz"), time.process_time()
    result = mr.evaluate(rows, "visit", loss, action="email", propensity=1 / 3, folds=5)
    print(result)
    low, high = result.gain_interval
    print(
        f"Gain over {result.baseline_action!r} for all: {result.gain:.4f} ({low:.4f} to {high:.4f}), "
        f"in {time.process_time() - start:.0f} s of CPU.\n"
    )


def run() -> None:
    warnings.simplefilter("ignore", mr.MinriskWarning)
    coverage({"known": 5 * RUNS, "estimated": 3 * RUNS, "evaluate": RUNS})
    if not (SHARED / "data/email_trial.csv.gz").exists():
        print("Skipped the loans and the e-mails, whose tables are not in the shared folder.\n")
        return
    declines(60)
    emails()
