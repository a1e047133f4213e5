"""Products of two terms: what one column makes of another."""

from collections.abc import Sequence
from dataclasses import dataclass

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import require
from minrisk.core.models.terms import Term
from minrisk.core.plans.values import Value
from minrisk.pooled.scorers.base import Scorer
from minrisk.pooled.scorers.terms import checked_width, planned, side_by_side


@dataclass(frozen=True, eq=False)
class Products(Scorer):
    """Σ left(its column) × right(its column) × weights."""

    left: tuple[Term, ...]
    right: tuple[Term, ...]
    weights: Floats  # (products, outputs)

    def log_odds(self, x: Floats) -> Floats:
        return (side_by_side(self.left, x) * side_by_side(self.right, x)) @ self.weights

    def plan(self, x: Value) -> Value:
        return (planned(self.left, x) * planned(self.right, x)) @ self.weights

    def check(self, levels: Sequence[int], outputs: int) -> None:
        shapes = {(checked_width(terms, levels), outputs) for terms in (self.left, self.right)}
        require(shapes == {self.weights.shape}, "products")
