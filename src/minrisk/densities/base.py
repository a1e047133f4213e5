"""What a density is, and what the built-in ones share."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np

from minrisk.arrays import Floats, Seed
from minrisk.columns import Coded, Column
from minrisk.display import Displayed
from minrisk.errors import InputError
from minrisk.labels import Label, Name
from minrisk.probabilities import generator, sample_size
from minrisk.rows import Rows, as_rows

Unit: TypeAlias = Literal["nats", "bits"]


@runtime_checkable
class Density(Protocol):
    """How likely each row is within one class. Any object with these methods can stand in a `Model`."""

    def log_density(self, x: Any) -> Floats:
        """ln p(x) for each row of x, which has shape (rows, features)."""

    def sample(self, n: int, *, seed: Seed = None) -> Any:
        """Draw n rows."""

    def entropy(self) -> float:
        """−E ln p(x), in nats."""


class BaseDensity(Displayed):
    """A built-in density. Subclasses work on checked columns, by position; this class faces the user."""

    dimension: int
    """The number of features."""

    _names: tuple[Name, ...] | None = None
    """The features' names, where the density has its own."""

    def log_density(self, x: Any) -> Floats:
        """ln p(x) for each row, with the features that were not observed integrated out."""
        rows = self._read(x)
        return self._log_density(rows.with_columns(self._spelled_as_declared(rows)))

    def sample(self, n: int, *, seed: Seed = None) -> Any:
        """Draw n rows: an array (n, features), or a Polars frame where the features have names."""
        columns = self._draw(sample_size(n), generator(seed))
        if self._names and (rows := Rows(dict(zip(self._names, columns, strict=True)), n)).named:
            return rows.to_frame()
        return np.column_stack([c.decoded() if isinstance(c, Coded) else c for c in columns])

    def entropy(self, *, unit: Unit = "nats") -> float:
        """−E log p(x), in "nats" or "bits"."""
        if unit not in ("nats", "bits"):
            raise InputError(f"{unit!r} is no unit of entropy. Use 'nats' or 'bits'.")
        return self._entropy() / (math.log(2) if unit == "bits" else 1)

    def _read(self, x: Any) -> Rows:
        """The density's own columns; or if it has no names, those of x in their order."""
        if self._names is not None:
            return as_rows(x, self._names)
        rows = as_rows(x)
        return rows if len(rows.names) == self.dimension else as_rows(x, range(self.dimension))

    def _spelled_as_declared(self, rows: Rows) -> dict[Name, Coded]:
        """The categorical columns with each value in this density's own spelling, and unknown ones after."""
        columns = {}
        for name, declared in zip(rows.names, self._categories(), strict=True):
            if declared is not None:
                column = rows.labels(name)
                values = (*declared, *column.recode(declared)[1])
                columns[name] = Coded(values, column.recode(values)[0])
        return columns

    def _log_density(self, rows: Rows) -> Floats:
        """ln p for rows that hold exactly this density's columns, in order, labels spelled as declared."""
        raise NotImplementedError

    def _draw(self, n: int, rng: np.random.Generator) -> list[Column]:
        """One column of n draws for each feature."""
        raise NotImplementedError

    def _entropy(self) -> float:
        raise NotImplementedError

    def _categories(self) -> tuple[tuple[Label, ...] | None, ...]:
        """For each feature its labels, or None if it is read as a number."""
        return (None,) * self.dimension

    def _marginal(self, positions: Sequence[int]) -> "BaseDensity":
        """The density of some features, in the order given."""
        raise NotImplementedError

    def _with_noise(self, covariance: Floats) -> "BaseDensity":
        """The density of x + noise, for Gaussian noise with this covariance (features, features)."""
        raise InputError(
            f"Noise can be added to Gaussian features only, but this is a {type(self).__name__}. "
            "State the density of the noisy measurement instead."
        )
