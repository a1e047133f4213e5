"""The record that a fitted model keeps of how it was fitted."""

from dataclasses import dataclass

from minrisk.core.base.display import Displayed, Table
from minrisk.core.base.errors import listing, warn

_FEW_ROWS = 20


@dataclass(frozen=True)
class ColumnUse:
    """What a column was taken for.

    Attributes
    ----------
    name
        The column's name, or its position in an array.
    role
        "number" and "category" are modelled. An "ignored" column is still a feature, but bears on no
        decision. A column that was "left out" is not a feature.
    reason
        Why, in words.
    few_values
        Whether a "number" takes so few values, such as 0 and 1, that it is rather a category.
    """

    name: str | int
    role: str
    reason: str = ""
    few_values: bool = False


@dataclass(frozen=True, repr=False)
class FitSummary(Displayed):
    """What `fit` saw, inferred and chose. A fitted model has it as `.summary`.

    Attributes
    ----------
    rows
        How many rows were used: those with a label and a weight above zero.
    columns
        What each column was taken for.
    covariance
        The structure: "spherical", "shared", "diagonal" or "full". Other methods than "gaussian" have "".
    pooling
        The share of the pooled covariance in each class's own, from 0 to 1.
    shrinkage
        The share of the pooled diagonal in each covariance, from 0 to 1.
    components
        The most Gaussians that a class has.
    chosen
        Which of "covariance", "shrinkage" and "components" were left to "auto".
    brier
        The held-out Brier score of that choice, or None if no rows were held out.
    target
        The name of the column of classes, if it had one.
    missing
        Pairs of a column and a marker that stood for "not observed" in its files, and will in later ones.
    leaks
        The columns that all but gave the class away, of which the fit warned.
    """

    rows: int
    columns: tuple[ColumnUse, ...]
    covariance: str
    pooling: float = 0.0
    shrinkage: float = 0.0
    components: int = 1
    chosen: tuple[str, ...] = ()
    brier: float | None = None
    target: str | None = None
    missing: tuple[tuple[str, str], ...] = ()
    leaks: tuple[str | int, ...] = ()

    @property
    def doubt(self) -> str | None:
        """Why the model's own figures may be far too good, as a clause."""
        if self.leaks:
            return f"column {listing(self.leaks)} all but gives the class away, and may be known too late"
        return f"the model has seen only {self.rows} rows" if self.rows < _FEW_ROWS else None

    def warn_if_as_many(self, rows: int) -> None:
        """For rows that a limit is set on, which the fit must not have seen."""
        if rows == self.rows:
            warn(
                f"The model was fitted to as many rows as these, {rows:,}. If they are the same rows, limits "
                "that are set on them may not hold for new ones. Use rows that were held out."
            )

    def _tables(self) -> list[Table]:
        uses = [[str(use.name), use.role, use.reason] for use in self.columns]
        tables = [Table(f"Fitted to {self.rows:,} rows", ["column", "use", "why"], uses)]
        if self.covariance and any(use.role == "number" for use in self.columns):
            tables.append(Table(self._structure()))
        if self.chosen:
            how = "for want of rows to hold out"
            if self.brier is not None:
                how = f"by held-out Brier score, {self.brier:.4g}"
            tables.append(Table(f"Chosen {how}: {', '.join(self.chosen)}"))
        if markers := dict.fromkeys(marker for _, marker in self.missing if marker):
            tables.append(Table(f"Read as not observed, in later files too: {', '.join(markers)}"))
        if self.doubt:
            tables.append(Table(f"Caution: {self.doubt}."))
        return tables

    def _structure(self) -> str:
        parts = [f"Covariance: {self.covariance}"]
        if self.pooling:
            parts.append(f"{self.pooling:.0%} pooled")
        if self.shrinkage:
            parts.append(f"shrinkage {self.shrinkage:g}")
        if self.components > 1:
            parts.append(f"up to {self.components} components a class")
        return ", ".join(parts)
