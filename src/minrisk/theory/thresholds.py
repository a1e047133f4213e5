"""Where the best action changes, for two classes: in the likelihood ratio, and in the posterior."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.display import Displayed, Table, frame_of
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import FrozenMap, Label
from minrisk.core.base.probabilities import one_range
from minrisk.core.decision.loss import Loss
from minrisk.core.models.checks import require_two_classes
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rules.bayes import BayesRule
from minrisk.core.rules.positive import positive_class
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.theory.rates.envelope import envelope

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Thresholds(Displayed):
    """The best actions as the evidence for the first class grows, and the points at which they break even.

    Attributes
    ----------
    classes
        The two classes.
    actions
        The actions that are best somewhere, in order. Action k + 1 takes over from action k at cut k.
    posteriors
        The cuts in P(first | x), ascending.
    likelihood_ratios
        The same cuts in p(x | first) / p(x | second); NaN if the model's priors are unknown.
    never_best
        The other actions, which at best tie with one of these.
    """

    classes: tuple[Label, ...]
    actions: tuple[Label, ...]
    posteriors: tuple[float, ...]
    likelihood_ratios: tuple[float, ...]
    never_best: tuple[Label, ...]
    _shown: int = 0

    @property
    def threshold(self) -> float:
        """θ, the one cut in the likelihood ratio, where just two actions are ever best."""
        if len(self.actions) != 2:
            raise InputError(
                f"There is no single threshold, as the best actions are {listing(self.actions)}. "
                "Read `likelihood_ratios` instead."
            )
        return self.likelihood_ratios[0]

    @property
    def about(self) -> Label:
        return self.classes[self._shown]

    def shown(self) -> tuple[tuple[Label, ...], Floats]:
        """The actions as the evidence for one class grows, and each cut's (posterior, likelihood ratio)."""
        order = -1 if self._shown else 1
        with np.errstate(divide="ignore"):
            ratios = np.power(self.likelihood_ratios, float(order))
        return self.actions[::order], np.c_[np.abs(self._shown - np.array(self.posteriors)), ratios][::order]

    def _tables(self) -> list[Table]:
        (actions, cuts), other = self.shown(), self.classes[1 - self._shown]
        header = ["below", "above", f"P({self.about} | x)", f"p(x | {self.about}) / p(x | {other})"]
        if np.isnan(cuts[:, 1]).all():
            header, cuts = header[:-1], cuts[:, :1]
        rows = [[str(a), str(b), *cut] for (a, b), cut in zip(pairwise(actions), cuts.tolist(), strict=True)]
        table = Table("Thresholds", header, rows) if rows else Table(f"{self.actions[0]!r} is always best")
        return [table, Table(f"Never best: {listing(self.never_best)}")] if self.never_best else [table]


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdTable(Displayed, Mapping[float, Thresholds]):
    """For a loss that differs by row: from each value of `column` to the `Thresholds` of such a row."""

    column: str
    _found: Mapping[float, Thresholds]

    def __getitem__(self, value: float) -> Thresholds:
        return self._found[value]

    def __iter__(self) -> Iterator[float]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each cut at each value, as it is printed."""
        return frame_of(self._tables()[0])

    def _tables(self) -> list[Table]:
        rows = []
        for value, each in self.items():
            actions, cuts = each.shown()
            steps = list(zip(actions, actions[1:], cuts[:, 0].tolist(), strict=False))
            rows += [[value, str(a), str(b), cut] for a, b, cut in steps or [(actions[0], actions[0], None)]]
        header = [self.column, "below", "above", f"P({each.about} | x)"]
        return [Table(f"Thresholds by {self.column}", header, rows)]


def thresholds(
    model: PosteriorModel | Rule,
    loss: Loss | None = None,
    *,
    positive: Any = None,
    over: Mapping[str, Iterable[float]] | None = None,
) -> Any:
    """For two classes, the likelihood ratios and posteriors at which neighbouring actions break even.

    `positive` is the class that the printed table is about. For a loss that differs by one column, or along a
    parameter, the result is a `ThresholdTable` of the values in `over={name: values}`: by default 1 to a
    million.

    Examples
    --------
    >>> model = mr.Model({"ill": mr.Gaussian(2, sd=1), "well": mr.Gaussian(0, sd=1)}, priors=[0.2, 0.8])
    >>> mr.thresholds(model, mr.Loss.zero_one(model.classes).with_reject(0.1))
    Thresholds
      below   above   P(ill | x)  p(x | ill) / p(x | well)
      well    reject         0.1                    0.4444
      reject  ill            0.9                        36
    """
    whole = as_rule(model, loss)
    model, costs = whole.model.unaffected("A threshold"), whole.implied_loss
    require_two_classes(model, "A threshold")
    if over is not None or len(costs.columns) == 1:
        name, values = one_range({costs.columns[0]: 10.0 ** np.arange(7)} if over is None else over)
        losses = {value: costs.with_parameters(**{name: value}) for value in values.tolist()}
        if left := losses[values[0]].columns:
            raise InputError(
                f"The loss uses {listing(left)} too. Fix that with with_parameters (--parameters)."
            )
        found = FrozenMap((v, thresholds(model, each, positive=positive)) for v, each in losses.items())
        return ThresholdTable(name, found)
    rule = BayesRule.of(model, costs.matrix())
    best, odds = envelope(rule.matrix)
    with np.errstate(all="ignore"):
        posteriors = np.where(np.isinf(odds), 1.0, odds / (1 + odds))
        first, second = np.exp(rule.log_priors)
        ratios = (odds * second / first) ** np.divide(1, rule.slope)
    ratios = np.where((odds == 0) | np.isinf(odds), odds, ratios)
    return Thresholds(
        model.classes,
        tuple(costs.actions[action] for action in best),
        tuple(posteriors.tolist()),
        tuple((ratios * (np.nan if model.priors is None else 1)).tolist()),
        tuple(action for index, action in enumerate(costs.actions) if index not in best),
        positive_class(model, positive),
    )
