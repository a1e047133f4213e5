"""The values of information about a loss's parameters, against closed forms and plain Monte Carlo."""

from collections import defaultdict

import numpy as np
from scipy import stats

import minrisk as mr
from benchmarks.harness import best_time, peak_megabytes, show

SCORE = mr.Scores({"leaves": "p"}, classes=["stays", "leaves"])
SPREADS = {"a": (30, 6), "b": (10, 2), "c": (10, 4), "d": (5, 1), "e": (5, 0.5)}


def offer(gain: str, cost: str, parameters: dict) -> mr.Rule:
    table = {"wait": {"stays": 0, "leaves": 0}, "offer": {"stays": cost, "leaves": f"{cost} - {gain}"}}
    return mr.Rule(SCORE, mr.Loss(table, parameters=parameters))


def five_parameters() -> mr.Rule:
    return offer("(a + b + c) * size", "d + e", {name: stats.norm(*each) for name, each in SPREADS.items()})


def customers(n: int, rng: np.random.Generator) -> dict:
    return {"p": rng.beta(1.2, 5, n), "size": rng.lognormal(0, 0.7, n)}


def normal_worth(mean: np.ndarray, sd: np.ndarray | float) -> float:
    z = np.abs(mean) / sd
    return float(np.mean(sd * (stats.norm.pdf(z) - z * stats.norm.sf(z))))


def normal_pairs(rows: dict, found: mr.Uncertainty):
    x = rows["p"] * rows["size"]
    yield "normal: perfect", found.perfect_information, normal_worth(50 * x - 10, np.sqrt(56 * x**2 + 1.25))
    for name, (_, sd) in SPREADS.items():
        yield (
            "normal: one parameter",
            found.by_parameter[name],
            normal_worth(50 * x - 10, sd * x ** (name < "d")),
        )
    for n in (10, 1000):
        yield (
            "normal: study",
            found.study("a", n, sd=40),
            normal_worth(50 * x - 10, x * 36 / (36 + 1600 / n) ** 0.5),
        )


def beta_pairs(rows: dict, a: float, b: float):
    found = mr.uncertainty(offer("150 * rate * size", "10", {"rate": stats.beta(a, b)}), rows)
    gains, mean = 150 * rows["p"] * rows["size"], a / (a + b)
    today = np.maximum(mean * gains - 10, 0).mean()
    known = gains * mean * stats.beta(a + 1, b).sf(10 / gains) - 10 * stats.beta(a, b).sf(10 / gains)
    yield "beta: perfect", found.perfect_information, known.mean() - today
    for n in (10, 100, 1000):
        best = [np.maximum((a + k) / (a + b + n) * gains - 10, 0).mean() for k in range(n + 1)]
        yield (
            "beta-binomial: study",
            found.study("rate", n),
            stats.betabinom(n, a, b).pmf(range(n + 1)) @ best - today,
        )


def accuracy() -> None:
    rng, errors = np.random.default_rng(0), defaultdict(list)
    for n in (100, 1000, 10_000, 100_000) * 2:
        rows = customers(n, rng)
        pairs = [
            *normal_pairs(rows, mr.uncertainty(five_parameters(), rows)),
            *beta_pairs(rows, *rng.uniform(1, 12, 2)),
        ]
        for title, found, exact in pairs:
            errors[title].append(
                [abs(found / exact - 1), found.uncertainty / exact, abs(found - exact) <= found.uncertainty]
            )
    lines = [
        [
            title,
            len(each),
            *(f"{worst:.2%}" for worst in np.max(each, axis=0)[:2]),
            int(np.sum(each, axis=0)[2]),
        ]
        for title, each in errors.items()
    ]
    show("Against closed forms", ["value", "tried", "worst error", "widest uncertainty", "within it"], lines)


def by_plain_monte_carlo(rows: dict, draws: int = 10_000) -> float:
    """The value of perfect information alone: every row is decided afresh in every draw."""
    x, rng = rows["p"] * rows["size"], np.random.default_rng(0)
    a, b, c, d, e = (rng.normal(*each, draws) for each in SPREADS.values())
    signs = np.where(50 * x > 10, -1.0, 1.0)
    return float(
        np.mean(
            [
                np.maximum(signs * (gain * x - cost), 0).mean()
                for gain, cost in zip(a + b + c, d + e, strict=True)
            ]
        )
    )


def speed() -> None:
    lines = []
    for n in (100_000, 1_000_000):
        rows = customers(n, np.random.default_rng(1))
        target = np.where(np.random.default_rng(2).random(n) < rows["p"], "leaves", "stays")

        def ours(rows=rows, target=target):
            return mr.uncertainty(five_parameters(), rows, target)

        _, found, exact = next(normal_pairs(rows, ours()))
        lines.append(
            [
                n,
                seconds := best_time(ours, warm=0, repeat=2),
                peak_megabytes(ours),
                f"{found / exact - 1:.2%}",
            ]
        )
        if n == 100_000:
            theirs = []
            ratio = best_time(lambda: theirs.append(by_plain_monte_carlo(rows)), warm=0, repeat=1) / seconds  # noqa: B023
            lines[-1] += [f"{ratio:.1f}×", f"{theirs[0] / exact - 1:.2%}"]
        else:
            lines[-1] += ["", ""]
    show(
        "Five parameters",
        ["rows", "seconds", "MB", "error of EVPI", "plain Monte Carlo takes", "its error"],
        lines,
    )


def run() -> None:
    accuracy()
    speed()
