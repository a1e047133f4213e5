"""Simulated tables of three shapes, and the models and peers that are fitted to them on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import minrisk as mr

TARGET, PERIOD = "outcome", "month"
HAS_LIGHTGBM = find_spec("lightgbm") is not None
PEERS = {"default": "LightGBM" if HAS_LIGHTGBM else "scikit-learn", "Gaussian": "scikit-learn"}


def customers(n: int, rng: np.random.Generator) -> pl.DataFrame:
    x = rng.normal(size=(6, n))
    region, plan = rng.integers(30, size=n), rng.integers(4, size=n)
    log_odds = x[0] + x[1] * x[2] + np.abs(x[3]) + np.sin(region) + plan / 2 - 3
    x[[0, 4]] = np.where(rng.random((2, n)) < 0.1, np.nan, x[[0, 4]])
    return pl.DataFrame(
        {f"x{j}": column.round(3) for j, column in enumerate(x)}, nan_to_null=True
    ).with_columns(
        region=pl.Series([f"region {k}" for k in range(30)]).gather(region),
        plan=pl.Series(["basic", "family", "premium", None]).gather(plan),
        outcome=pl.Series(["stayed", "left"]).gather((rng.logistic(size=n) < log_odds).astype(int)),
    )


def readings(features: int, classes: int, blank: float = 0) -> Callable[..., pl.DataFrame]:
    means, loadings = np.random.default_rng(0).normal(size=(2, classes, features)) * 2 / np.sqrt(features)

    def draw(n: int, rng: np.random.Generator) -> pl.DataFrame:
        y = rng.integers(classes, size=n)
        x = (means[y] + rng.normal(size=(n, features)) + loadings[y] * rng.normal(size=(n, 1))).round(4)
        x[rng.random(x.shape) < blank] = np.nan
        rows = pl.DataFrame(x, [f"x{j}" for j in range(features)], nan_to_null=True)
        return rows.with_columns(outcome=pl.Series([f"c{k}" for k in range(classes)]).gather(y))

    return draw


@dataclass(frozen=True)
class Table:
    """Models are fitted to `past` rows, and tried on up to `large` new ones."""

    shape: str
    draw: Callable[[int, np.random.Generator], pl.DataFrame]
    past: int
    large: int

    def title(self, n: int) -> str:
        return f"{n:,} × {self.shape}"

    @cache  # noqa: B019
    def rows(self, n: int) -> pl.DataFrame:
        return self.draw(n, np.random.default_rng(n))

    @cache  # noqa: B019
    def by_month(self, n: int) -> pl.DataFrame:
        months = pl.Series(PERIOD, [f"2025-{month:02}" for month in range(1, 13)])
        return self.rows(n).with_columns(months.gather(np.arange(n) * 12 // n))

    @cache  # noqa: B019
    def pandas(self, n: int) -> tuple[Any, Any]:
        """The features, with text in the categorical type that the peers need; and the classes."""
        rows = self.rows(n).to_pandas()
        text = self.rows(self.past).drop(TARGET).select(pl.col(pl.String))
        for column in text:
            rows[column.name] = (
                rows[column.name].astype("category").cat.set_categories(column.drop_nulls().unique().sort())
            )
        return rows, rows.pop(TARGET)

    @cached_property
    def loss(self) -> mr.Loss:
        return mr.Loss.zero_one(self.rows(self.past)[TARGET].unique().sort().to_list())

    def options(self, kind: str) -> dict[str, str]:
        if kind == "default":
            return {}
        return {"method": "gaussian", "covariance": "shared" if self.draw is customers else "full"}

    def unfitted_peer(self, kind: str) -> Any:
        if kind == "default" and HAS_LIGHTGBM:
            from lightgbm import LGBMClassifier

            return LGBMClassifier(verbose=-1)
        if kind == "default":
            return HistGradientBoostingClassifier()
        if self.draw is not customers:
            return make_pipeline(SimpleImputer(), QuadraticDiscriminantAnalysis(solver="eigen"))
        text = OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category")
        columns = make_column_transformer(text, remainder=SimpleImputer())
        return make_pipeline(columns, LinearDiscriminantAnalysis(solver="lsqr"))

    @cache  # noqa: B019
    def model(self, kind: str) -> mr.PosteriorModel:
        return mr.fit(self.rows(self.past), TARGET, **self.options(kind))

    @cache  # noqa: B019
    def peer(self, kind: str) -> Any:
        return self.unfitted_peer(kind).fit(*self.pandas(self.past))

    def ready(self, kind: str, n: int) -> Callable[[], object]:
        return lambda: (self.model(kind), self.peer(kind), self.pandas(n), self.by_month(n))


MIXED = Table("8, text and blanks", customers, past=3000, large=1_000_000)
NUMBERS = Table("16", readings(16, 8), past=4000, large=1_000_000)
GAPPY = Table("16, a tenth blank", readings(16, 8, blank=0.1), past=4000, large=1_000_000)
WIDE = Table("200", readings(200, 3), past=2000, large=50_000)
