"""Write past.csv and new.csv beside this script. The fish are simulated."""

from pathlib import Path

import numpy as np
import polars as pl

import minrisk as mr

SIZES = ("lightness", "length")

LINE = mr.Model(
    {
        "salmon": mr.Independent(
            {
                SIZES: mr.Gaussian([4, 62], covariance=[[1, 2.4], [2.4, 36]]),
                "ground": mr.Categorical({"north": 0.7, "south": 0.3}),
            }
        ),
        "sea bass": mr.Independent(
            {
                SIZES: mr.Gaussian([7, 66], covariance=[[2.25, -5.4], [-5.4, 81]]),
                "ground": mr.Categorical({"north": 0.4, "south": 0.6}),
            }
        ),
    },
    priors={"salmon": 2 / 3, "sea bass": 1 / 3},
)


def catch(n: int, seed: int) -> pl.DataFrame:
    """Fish as the line records them: rounded, and with one length in twenty not measured."""
    measured = pl.Series(np.random.default_rng(seed).permutation(n) >= n / 20)
    fish = LINE.sample(n, seed=seed).rename({"class": "species"})
    return fish.with_columns(pl.col("lightness").round(2), pl.when(measured).then(pl.col("length").round(1)))


if __name__ == "__main__":
    here = Path(__file__).parent
    catch(600, seed=1).write_csv(here / "past.csv")
    tags = pl.Series("tag", [f"{number:03}" for number in range(1, 13)])
    catch(12, seed=4).drop("species").insert_column(0, tags).write_csv(here / "new.csv")
