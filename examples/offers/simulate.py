"""Write the simulated customers: python examples/offers/simulate.py.

The offer keeps those who have a high bill. It does nothing for those who complain, who leave most often.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

HERE = Path(__file__).parent
rng = np.random.default_rng(0)


def customers(first: int, count: int, chance_of_offer) -> pl.DataFrame:
    months, bill = rng.integers(1, 61, count), rng.integers(20, 101, count)
    complaints = rng.poisson(0.6, count)
    chance = chance_of_offer(bill)
    offered = rng.random(count) < chance
    effect = -1.8 * expit((bill - 62) / 6) * (complaints < 2)
    leaves = rng.random(count) < expit(
        -1.2 - 0.02 * months + 0.01 * bill + 0.7 * complaints + offered * effect
    )
    return pl.DataFrame(
        {
            "id": first + np.arange(count),
            "months": months,
            "bill": bill,
            "complaints": complaints,
            "action": np.where(offered, "offer", "none"),
            "propensity": np.where(offered, chance, 1 - chance).round(4),
            "outcome": np.where(leaves, "leaves", "stays"),
        }
    )


if __name__ == "__main__":
    customers(1, 3000, lambda bill: np.full(len(bill), 0.5)).drop("propensity").write_csv(HERE / "trial.csv")
    customers(3001, 2000, lambda bill: np.where(bill > 55, 0.9, 0.1)).write_csv(HERE / "recent.csv")
