"""What a strategy of tests costs in folds, beside one-step advice and the best fixed panel.

The part tries the heart data. `python -m benchmarks.strategies` adds five tables, in about ten minutes.
"""

import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl

import minrisk as mr
from benchmarks.costs import read
from benchmarks.harness import SHARED, best_time, show
from minrisk.core.measuring.evaluation import interval_text

TABLES = ["saheart", "credit_data", "mlc_churn", "hypothyroid", "hpc_jobs"]
MOST_ROWS = 500  # Advice is worked out for each row, which takes nearly all the time.
FOLDS = 5
FINDINGS = ["HISTORY", "CVP", "PCWP", "HRBP", "HREKG", "HRSAT", "BP", "CO", "EXPCO2", "MINVOL"]

Problem = tuple[pl.DataFrame, mr.Loss, mr.Prices]


def heart() -> Problem:
    loss = mr.Loss({"discharge": {"absent": 0, "present": 4000}, "treat": {"absent": 1500, "present": 0}})
    return read("heart_cleveland"), loss, mr.read_prices(SHARED / "data" / "heart_test_costs.csv")


def invented(name: str) -> Problem:
    """Any answer given blindly costs 100. A column costs 0.2 to 10, and three share a fee of 5."""
    rows, rng = mr.read_table(SHARED / "tables" / f"{name}.csv.gz"), np.random.default_rng(0)
    *features, target = rows.columns
    each = dict(zip(features, (0.2 * 50 ** rng.random(len(features))).round(1).tolist(), strict=True))
    group = {feature: each[feature] for feature in rng.choice(features, 3, replace=False).tolist()}
    prices = mr.Prices(each | {feature: price + 5 for feature, price in group.items()}, groups={"fee": group})
    rows = rows[rng.permutation(len(rows))[:MOST_ROWS]]
    shares = dict(rows[target].value_counts(normalize=True).sort(target).iter_rows())
    errors = {label: 100 / share / (len(shares) - 1) for label, share in shares.items()}
    return rows, mr.Loss({action: errors | {action: 0} for action in errors}), prices


def backtests(names: Sequence[str]) -> None:
    table, ratios = [], []
    for name in names:
        rows, loss, prices = heart() if name == "heart" else invented(name)
        ours = mr.backtest(rows, rows.columns[-1], loss, prices=prices, folds=FOLDS).strategy
        others = [ours.comparison[way] for way in ("advice", "best panel", "nothing", "everything")]
        savings = (interval_text(other.interval) for other in others[:2])
        table.append([name, len(rows), ours.cost, *(other.cost for other in others), *savings])
        ratios.append([other.cost / ours.cost for other in others])
    table.append(["mean ratio", None, 1.0, *np.exp(np.log(ratios).mean(axis=0)).tolist(), "", ""])
    ways = ["strategy", "advice", "best panel", "nothing", "everything"]
    header = ["table", "rows", *ways, "saves on advice (95%)", "saves on the panel (95%)"]
    show(f"Loss and prices a row, in {FOLDS} folds", header, table)


def alarm() -> None:
    model = mr.load(SHARED / "networks" / "alarm.bif.gz").model("LVFAILURE")
    loss = mr.Loss({"treat": {"TRUE": 100, "FALSE": 300}, "wait": {"TRUE": 5000, "FALSE": 0}})
    prices = {name: 1 + at % 5 for at, name in enumerate(FINDINGS)}
    seconds = best_time(lambda: mr.strategy(model, loss, prices), warm=0, repeat=2)
    found = mr.strategy(model, loss, prices)
    show("Alarm, ten findings", ["method", "cost", "seconds"], [[found.method, found.expected_cost, seconds]])


def run(tables: Sequence[str] = ()) -> None:
    if not (SHARED / "tables").is_dir():
        print("Skipped the strategies: they need the public data in ../shared or MINRISK_SHARED.\n")
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mr.MinriskWarning)
        alarm()
        backtests(["heart", *tables])


if __name__ == "__main__":
    run(TABLES)
