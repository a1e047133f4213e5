"""The cases by which the rule is described: some of the rows, or else simulated ones, with their actions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.errors import withheld
from minrisk.core.base.labels import Name, match_names
from minrisk.core.base.probabilities import generator
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.packed import used
from minrisk.core.rows.table import Rows, joined
from minrisk.plot.lettering import feature_text
from minrisk.reporting.privacy import FEWEST, common_labels, safe_cuts
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, counted, digits_for, quoted, series

_MOST_CASES = 4000
_SIMULATED = 2000


class Bands(NamedTuple):
    """A feature cut up: by `labels` in words, or at `edges`. `codes` has each case's band, blanks last."""

    name: Name
    labels: tuple[str, ...]
    edges: Floats
    codes: Ints

    @property
    def size(self) -> int:
        """Without the band of the blanks."""
        return len(self.labels) or len(self.edges) + 1

    def words(self, allowed: Flags) -> str:
        """What some bands hold. Those of a number must be neighbours."""
        inside, blank = np.flatnonzero(allowed[:-1]), bool(allowed[-1] and self.size in self.codes)
        if len(inside) in (0, self.size):
            return "known" if len(inside) else "not known"
        if not self.labels:
            low, high = (amount(x, 12) for x in np.r_[np.nan, self.edges, 0][[inside[0], inside[-1] + 1]])
            text = f"at most {high}"
            if inside[0]:
                text = f"above {low}" if inside[-1] == self.size - 1 else f"above {low}, but {text}"
        elif len(inside) <= max(self.size - len(inside), 2):
            text = series((self.labels[at] for at in inside), "or", most=len(inside))
        else:
            others = [self.labels[at] for at in np.flatnonzero(~allowed[:-1])]
            text = f"not {series(others, 'or', most=len(others))}"
        return f"{text} (or not known)" if blank else text


@dataclass(frozen=True, eq=False)
class Population:
    """Cases that the model has an answer for. Their `weights` sum to 1."""

    subject: Subject
    rows: Rows
    loss: Loss
    weights: Floats
    decisions: Decisions

    @classmethod
    def of(cls, subject: Subject) -> "Population":
        model, rows, loss = subject.model, subject.rows, subject.loss
        if rows is None and model.action_column is not None:
            rows, weights = model.read(model.sample(_SIMULATED, seed=subject.seed)), np.ones(_SIMULATED)
        elif rows is None:  # As many of each class, so that a rare one is seen.
            source, rng, priors = model.simulator("A report"), generator(subject.seed), model.prior_array
            each = max(_SIMULATED // int(np.count_nonzero(priors)), 20)
            rows = joined([source.draw_from(c, each, rng) for c in np.flatnonzero(priors).tolist()])
            weights = priors[priors > 0].repeat(each)
        else:
            weights = np.ones(len(rows)) if subject.labelled is None else subject.labelled.weights
        taken = np.sort(generator(subject.seed).permutation(np.flatnonzero(weights))[:_MOST_CASES])
        with withheld():  # Whatever there is to say of real rows has been said.
            taken = taken[~subject.decide(rows.take(taken), loss.take(taken)).impossible]
            rows, loss, weights = rows.take(taken), loss.take(taken), weights[taken]
            return cls(subject, rows, loss, weights / (weights.sum() or 1), subject.decide(rows, loss))

    @property
    def title(self) -> str:
        return counted(len(self.rows), "simulated case" if self.subject.rows is None else "case")

    @property
    def fewest(self) -> int:
        """The fewest cases of which anything may be said."""
        return 1 if self.subject.rows is None else FEWEST

    @cached_property
    def shares(self) -> Floats:
        """Of each action."""
        return np.bincount(self.decisions.action_index, self.weights, len(self.loss.actions)).astype(float)

    def tally(self, codes: Ints, size: int, within: Flags | bool = True) -> Floats:
        """The weight (codes, actions) of the cases, or of some."""
        actions = len(self.loss.actions)
        cells = codes * actions + self.decisions.action_index
        return np.bincount(cells, self.weights * within, size * actions).astype(float).reshape(size, actions)

    @cached_property
    def influence(self) -> Mapping[Name, float]:
        """For each column, most first, the share of the actions that change if it is shuffled among cases."""
        model, rng = self.subject.model, generator(self.subject.seed)
        # A formula may spell a feature in its own way, and both columns must then move.
        spelled: dict[Name, Name] = {**match_names(list[Name](self.subject.rule.columns), model.features)}
        used_names = model.deciding_features if self.subject.rows is None else model.modelled
        unique = dict.fromkeys(spelled.get(name, name) for name in (*used_names, *self.subject.rule.columns))
        names = [name for name in unique if name in self.rows.names]
        some = rng.permutation(len(self.rows))[: max(60_000 // max(len(names), 1), 100)]
        rows, loss, weights = self.rows.take(some), self.loss.take(some), self.weights[some]
        before, found = self.subject.decide(rows, loss).action_index, {}
        others = rng.choice(len(self.rows), len(some), p=self.weights) if len(some) else some
        for name in names:
            spellings = [name, *(own for own in spelled if spelled[own] == name)]
            swapped = dict.fromkeys(spellings, self.rows.column(name)[others])
            after = self.subject.decide(rows.with_columns(swapped), loss).action_index
            found[name] = float(weights @ (after != before) / (weights.sum() or 1))
        return {name: found[name] for name in sorted(found, key=lambda name: -found[name]) if found[name]}

    def is_number(self, name: Name) -> bool:
        return self.rows.kind(name) == "number" and name not in self.subject.model.categories

    def bands(self, name: Name, count: int) -> Bands:
        """Its categories, with the rare ones pooled; or about `count` equal parts, cut at round values."""
        if self.is_number(name):
            x = self.rows.numbers(name)
            if len(np.unique(seen := x[~np.isnan(x)])) > 2:
                shares, weights = np.arange(1, count) / count, self.weights[~np.isnan(x)]
                edges = np.quantile(seen, shares, weights=weights, method="inverted_cdf")
                digits = 1 - int(np.floor(np.log10(np.ptp(edges) / 2 or np.ptp(seen))))
                edges = np.unique(edges.round(digits))
                edges = edges[(seen.min() <= edges) & (edges < seen.max())]
                edges = edges[safe_cuts(np.sort(seen).searchsorted(edges, side="right"), len(seen))]
                return Bands(name, (), edges, np.where(np.isnan(x), len(edges) + 1, edges.searchsorted(x)))
        column = used(self.rows.labels(name))
        named = common_labels(column) | (self.subject.rows is None)
        words = zip(map(quoted, column.values), named, strict=True)
        column = column.with_values([own if shown else "a rare value" for own, shown in words])
        labels = tuple(map(str, column.values))
        return Bands(name, labels, np.empty(0), column.codes % (max(len(labels), 1) + 1))

    def finding(self, rows: Rows, name: Name, row: int) -> str:
        """The value of a case that is like these, as a clause."""
        if not rows.observed(name)[row]:
            return f"{feature_text(name)} is not known"
        if self.is_number(name):
            value, spread = rows.numbers(name)[row], float(np.nanstd(self.rows.numbers(name)))
            return f"{feature_text(name)} is {amount(value, digits_for(value, spread))}"
        return f"{feature_text(name)} is {quoted(rows.labels(name)[[row]].decoded()[0])}"
