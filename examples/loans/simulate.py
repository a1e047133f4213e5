"""Write past.csv, recent.csv, held_out.csv and later.csv beside this script. The loans are simulated."""

from pathlib import Path

import numpy as np
import polars as pl

PURPOSES = {"car": -0.3, "home": -0.1, "debts": 0.6, "other": 0.0}


def month_of_loans(month: str, n: int, rng: np.random.Generator, *, strain: float = 0.0) -> pl.DataFrame:
    """`strain` raises the applicants' debts, as a new broker's customers might."""
    income, debt_ratio = rng.lognormal(np.log(38), 0.4, n), rng.beta(4 + strain, 8, n)
    late, purpose = rng.poisson(0.5, n), rng.choice(list(PURPOSES), n)
    log_odds = -2.9 - 1.6 * np.log(income / 38) + 9 * np.maximum(debt_ratio - 0.3, -0.05) + 0.7 * late
    log_odds += np.array([PURPOSES[each] for each in purpose])
    return pl.DataFrame(
        {
            "month": month,
            "amount": rng.lognormal(np.log(5000), 0.6, n).round(-2).astype(int),
            "income": income.round().astype(int),
            "debt_ratio": debt_ratio.round(2),
            "late_payments": late,
            "purpose": purpose,
            "outcome": np.where(rng.logistic(size=n) < log_odds, "defaulted", "repaid"),
        }
    )


def with_age_bands(loans: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """The young earn less, and so default more."""
    age = 45 + 25 * np.log(loans["income"].to_numpy() / 38) + rng.normal(0, 10, len(loans))
    bands = np.array(["under 35", "35 to 54", "55 and over"])[np.digitize(age, [35, 55])]
    return loans.insert_column(1, pl.Series("age_band", bands))


if __name__ == "__main__":
    here, rng = Path(__file__).parent, np.random.default_rng(0)
    past = pl.concat(month_of_loans(f"2024-{month:02}", 250, rng) for month in range(1, 13))
    past.write_csv(here / "past.csv")
    strains = {"2025-01": 0, "2025-02": 0, "2025-03": 2.5}
    recent = pl.concat(month_of_loans(month, 400, rng, strain=strain) for month, strain in strains.items())
    known = pl.when(pl.col("month") == "2025-01").then("outcome")
    recent.with_columns(known).write_csv(here / "recent.csv")
    with_age_bands(month_of_loans("2024-12", 4000, rng), rng).write_csv(here / "held_out.csv")
    later = pl.concat(month_of_loans(month, 1000, rng, strain=strain) for month, strain in strains.items())
    with_age_bands(later, rng).write_csv(here / "later.csv")
