"""Where the best action changes, for two classes: in the likelihood ratio, and in the posterior."""

from dataclasses import dataclass

import numpy as np

from minrisk.analysis.rates.envelope import envelope
from minrisk.analysis.rates.structure import priors_of, require_two_classes, uncalibrated
from minrisk.decision.loss import Loss, aligned
from minrisk.display import Displayed, Table
from minrisk.errors import InputError, listing
from minrisk.labels import Label
from minrisk.models.base import BaseModel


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
        The same cuts in p(x | first) / p(x | second).
    never_best
        The other actions, which at best tie with one of these.
    """

    classes: tuple[Label, ...]
    actions: tuple[Label, ...]
    posteriors: tuple[float, ...]
    likelihood_ratios: tuple[float, ...]
    never_best: tuple[Label, ...]

    @property
    def threshold(self) -> float:
        """θ, the one cut in the likelihood ratio, where just two actions are ever best."""
        if len(self.actions) != 2:
            raise InputError(
                f"There is no single threshold, as the best actions are {listing(self.actions)}. "
                "Read `likelihood_ratios` instead."
            )
        return self.likelihood_ratios[0]

    def _tables(self) -> list[Table]:
        first, second = self.classes
        cuts = zip(self.actions, self.actions[1:], self.posteriors, self.likelihood_ratios, strict=False)
        header = ["below", "above", f"P({first} | x)", f"p(x | {first}) / p(x | {second})"]
        rows = [[str(below), str(above), *values] for below, above, *values in cuts]
        tables = [Table("Thresholds", header, rows) if rows else Table(f"{self.actions[0]!r} is always best")]
        return tables + [Table(f"Never best: {listing(self.never_best)}")] * bool(self.never_best)


def thresholds(model: BaseModel, loss: Loss | None = None) -> Thresholds:
    """For two classes, the likelihood ratios and posteriors at which neighbouring actions break even.

    Examples
    --------
    >>> model = mr.Model({"ill": mr.Gaussian(2, sd=1), "well": mr.Gaussian(0, sd=1)}, priors=[0.2, 0.8])
    >>> mr.thresholds(model, mr.Loss.zero_one(model.classes).with_reject(0.1))
    Thresholds
      below   above   P(ill | x)  p(x | ill) / p(x | well)
      well    reject         0.1                    0.4444
      reject  ill            0.9                        36
    """
    model = uncalibrated(model)
    require_two_classes(model, "A threshold")
    costs, (first, second) = aligned(loss, model.classes), priors_of(model)
    best, odds = envelope(costs.matrix())
    with np.errstate(divide="ignore", invalid="ignore"):
        posteriors = np.where(np.isinf(odds), 1.0, odds / (1 + odds))
        ratios = np.where((odds == 0) | np.isinf(odds), odds, odds * second / first)
    return Thresholds(
        model.classes,
        tuple(costs.actions[action] for action in best),
        tuple(posteriors.tolist()),
        tuple(ratios.tolist()),
        tuple(action for index, action in enumerate(costs.actions) if index not in best),
    )
