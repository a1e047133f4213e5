"""The decision regions of a model with one feature."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from minrisk.analysis.rates.gaussian_pair import ratio_intervals
from minrisk.analysis.rates.normals import LogRatio
from minrisk.analysis.rates.structure import line, modelled, normals, priors_of, uncalibrated
from minrisk.arrays import Floats, Ints, log
from minrisk.decision.loss import Loss, aligned
from minrisk.display import Displayed, Table
from minrisk.errors import InputError
from minrisk.labels import Label, Name
from minrisk.models.base import BaseModel
from minrisk.models.rules import BayesRule

Intervals = tuple[tuple[float, float], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Regions(Displayed, Mapping[Label, Intervals]):
    """A mapping from each action to the intervals (low, high) in which it is best.

    An action that is never best has none, and places that no class can produce belong to no action.

    Attributes
    ----------
    feature
        The feature along the line.
    intervals
        All of them as (low, high, action), from left to right.
    cuts
        Their finite ends, ascending.
    """

    feature: Name
    intervals: tuple[tuple[float, float, Label], ...]
    _actions: tuple[Label, ...]

    @property
    def cuts(self) -> tuple[float, ...]:
        return tuple(sorted({end for each in self.intervals for end in each[:2] if np.isfinite(end)}))

    def __getitem__(self, action: Label) -> Intervals:
        if action not in self._actions:
            raise KeyError(action)
        return tuple((low, high) for low, high, best in self.intervals if best == action)

    def __iter__(self) -> Iterator[Label]:
        return iter(self._actions)

    def __len__(self) -> int:
        return len(self._actions)

    def _tables(self) -> list[Table]:
        rows = [[f"{low:.6g}", f"{high:.6g}", str(action)] for low, high, action in self.intervals]
        title = f"Regions of {self.feature}" if isinstance(self.feature, str) else "Regions"
        return [Table(title, ["from", "to", "action"], rows)]


def regions(model: BaseModel, loss: Loss | None = None) -> Regions:
    """For a model of one continuous feature, the intervals in which each action is best.

    Examples
    --------
    >>> mr.regions(mr.Model({"narrow": mr.Gaussian(0, sd=1), "wide": mr.Gaussian(1, sd=2)}))
    Regions
      from      to        action
      -inf      -1.84754  wide
      -1.84754  1.18088   narrow
      1.18088   inf       wide
    """
    model = uncalibrated(model)
    costs, on_line = aligned(loss, model.classes), line(model)
    if on_line is None:
        raise InputError(
            "Regions are intervals, so the model needs exactly one feature, and a continuous one. "
            "Use model.marginal(feature) for one feature of several, or `boundary` in more dimensions."
        )
    rule, pair = BayesRule(costs.matrix(), log(priors_of(model))), normals(model)
    cuts, chosen = _by_roots(LogRatio(*pair), rule) if pair and len(pair) == 2 else on_line.intervals(rule)
    edges, intervals, start = [-np.inf, *cuts.tolist(), np.inf], [], 0
    for action, run in itertools.groupby(chosen.tolist()):
        stop = start + len(list(run))
        if action < len(costs.actions):
            intervals.append((edges[start] + 0.0, edges[stop] + 0.0, costs.actions[action]))
        start = stop
    return Regions(modelled(model)[0], tuple(intervals), costs.actions)


def _by_roots(ratio: LogRatio, rule: BayesRule) -> tuple[Floats, Ints]:
    """Two Gaussians' cuts are roots of quadratics, which stay exact however far out they lie."""
    (actions, levels), q = ratio_intervals(rule), ratio.within_second()
    if q.sd == 0:
        return np.empty(0), rule.choose_from(np.zeros((1, 2)))
    # Far to the left the ratio is at one extreme. Each root then steps it over one level.
    high = (q.a[0] or -q.b[0] * ratio.basis[0, 0]) > 0
    passed = np.where(np.isinf(levels), levels < 0, high)
    crossings = [(x, k) for k in np.flatnonzero(np.isfinite(levels)) for x in ratio.roots(levels[k]).tolist()]
    cuts, chosen = [], [actions[passed.sum()]]
    for x, together in itertools.groupby(sorted(crossings), key=lambda crossing: crossing[0]):
        for _, level in together:
            passed[level] = not passed[level]
        cuts.append(x)
        chosen.append(actions[passed.sum()])
    return np.array(cuts), np.array(chosen)
