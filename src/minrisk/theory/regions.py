"""The decision regions of a model with one feature."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.display import Displayed, Table
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import FrozenMap, Label, Name
from minrisk.core.decision.loss import Loss
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rules.bayes import BayesRule
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.theory.rates.gaussian_pair import ratio_intervals
from minrisk.theory.rates.normals import LogRatio
from minrisk.theory.rates.structure import line, normals, rows_of
from minrisk.theory.rates.switches import runs, switches

Intervals = tuple[tuple[float, float], ...]

_NARROW = 1e-7  # Of a cut's size. Rules that differ within this differ by rounding.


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
        Their finite ends, ascending, without a score's own limits of 0 and 1.
    randomised
        Where a rule leaves the action to chance, (low, high, each action's chance). `intervals` has the
        likeliest action there.
    """

    feature: Name
    intervals: tuple[tuple[float, float, Label], ...]
    _actions: tuple[Label, ...]
    _limits: tuple[float, float] = (-np.inf, np.inf)
    randomised: tuple[tuple[float, float, Mapping[Label, float]], ...] = ()

    @property
    def cuts(self) -> tuple[float, ...]:
        return tuple(sorted({end for each in self.intervals for end in each[:2]} - set(self._limits)))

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
        chances = [
            [f"{low:.6g}", f"{high:.6g}", str(action), chance]
            for low, high, each in self.randomised
            for action, chance in each.items()
        ]
        drawn = Table("Left to chance", ["from", "to", "action", "chance"], chances)
        table = Table(title, ["from", "to", "action"], rows)
        return [table, drawn] if chances else [table]


def regions(model: PosteriorModel | Rule, loss: Loss | None = None) -> Regions:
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
    whole = as_rule(model, loss)
    actions, count = whole.loss.actions, len(whole.loss.actions)
    mixture = whole.bayes_rules(whole.model)
    found = [_switches(whole.model, rule) for _, rule in mixture]
    ends = whole.model.value_range or (-np.inf, np.inf)
    edges = np.unique(np.concatenate([ends, *(cuts for cuts, _ in found)]))
    chances = np.zeros((len(edges) - 1, count + 1))
    for (share, _), (cuts, chosen) in zip(mixture, found, strict=True):
        chances[np.arange(len(chances)), chosen[cuts.searchsorted(edges[:-1], side="right")]] += share
    intervals = [(*span, actions[at]) for span, at in runs(edges, chances.argmax(axis=1)) if at < count]
    randomised = [
        (low, high, FrozenMap((action, p) for action, p in zip(actions, each, strict=False) if p))
        for (low, high), each in runs(edges, chances)
        if np.count_nonzero(each) > 1 and high - low >= _NARROW * max(min(abs(low), abs(high)), 1)
    ]
    return Regions(whole.model.modelled[0], tuple(intervals), actions, ends, tuple(randomised))


def _switches(model: PosteriorModel, rule: BayesRule) -> tuple[Floats, Ints]:
    """The cuts, and the actions before, between and after them."""
    on_line = line(model)
    if len(pair := normals(model)) == 2 and on_line and rule.slope:
        return _by_roots(LogRatio(*pair), rule)
    if on_line:
        return on_line.intervals(rule)
    if (grid := _grid(model)) is None:
        raise InputError(
            "Regions are intervals, so the model needs exactly one feature, and a continuous one with a "
            "density or limits. Fit with method='gaussian', and use model.marginal(feature) for one of "
            "several, or `boundary` in more dimensions."
        )
    logs = model.generative("Regions").log_likelihood if model.is_generative else model.scaled_log_likelihood
    name = model.modelled[0]
    return switches(lambda x: rule.choose_from(logs(rows_of(model, {name: x}, len(x)))), grid, np.empty(0))


def _grid(model: PosteriorModel) -> Floats | None:
    """For a model without densities, places at which to look for a change of action."""
    if len(model.modelled) != 1 or model.parts or model.categories:
        return None
    if model.value_range:
        return np.linspace(*model.value_range, 2**14)
    if model.is_generative and not model.generative("Regions").values:
        drawn = model.read(model.generative("Regions").sample(2**14, seed=0))
        return np.unique(drawn.numbers(model.modelled[0]))
    return None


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
