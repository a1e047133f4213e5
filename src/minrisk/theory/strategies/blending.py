"""Labelled rows, helped out by a model as far as they bear it out.

A few hundred rows are too few to grow a tree on. The model's probabilities steady their classes. The gaps
between them are filled by its samples, and by rows made up near the real ones, whose classes it gives.
Each of those is a prior, whose weight is found by empirical Bayes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.labels import Name, match_names
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.folds import stratified_folds
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.models.shapley import blanked
from minrisk.core.rows.columns import Coded, Column
from minrisk.core.rows.table import Rows
from minrisk.theory.strategies.cases import Cases, pooled
from minrisk.theory.strategies.scales import FEWEST, Scale
from minrisk.theory.strategies.search import Search, leaves
from minrisk.theory.strategies.sources import DRAWS, Source

_MOST_ROWS = 40_000
_MOST_PARENTS, _NEIGHBOURS = 3000, 30
_MOST_TRUST = 0.98


class Part(NamedTuple):
    """Real or simulated rows, with their `share` of the weight. Some are `held` out of the search."""

    share: float
    rows: Rows
    loss: Loss
    cases: Cases
    held: Flags

    def take(self, index: Ints) -> "Part":
        taken = self.rows.take(index), self.loss.take(index), self.cases.take(index), self.held[index]
        return Part(self.share, *taken)


class Blend(NamedTuple):
    scales: Sequence[Scale]
    parts: Sequence[Part]
    tests: Sequence[Cases]
    """The held-out rows with their true classes; and as the model may have seen those, its samples."""


def blended(source: Source, rows: Rows, ledger: Ledger) -> Blend:
    rng, counts = source.rng, np.bincount(ledger.truth)[ledger.truth]
    chance = np.minimum(_MOST_ROWS / len(ledger.loss.classes) / counts, 1)  # A rare class keeps all its rows.
    kept = np.flatnonzero((rng.random(len(rows)) < chance) & (ledger.weights > 0))
    weights, ledger = (ledger.weights / chance)[kept], ledger.take(kept)
    rows, truth = with_loss_columns(rows.take(kept), ledger), ledger.certain(ledger.truth)
    scales = source.scales(rows, 1 + 1 / (truth @ truth.mean(axis=0)) / truth.shape[1])
    real = source.cases(rows, weights, scales, truth, ledger.loss)
    said = np.where(np.isnan(said := source.posterior(rows)), truth, said)
    trust = _trust(source, scales, source.cases(rows, weights, scales, said, ledger.loss), real)
    steadied = source.cases(rows, weights, scales, trust * said + (1 - trust) * truth, ledger.loss)
    held = stratified_folds(ledger.truth, 3, int(rng.integers(2**32))) == 0
    if ledger.groups is not None and len(groups := np.unique(ledger.groups)) >= FEWEST:
        held = rng.permutation(len(groups))[groups.searchsorted(ledger.groups)] % 3 == 0
    own, parts = Part(1.0, rows, ledger.loss, steadied, held), []
    made_up = [_near(own, scales, rng)] if scales else []
    if scales and source.simulator is not None:
        drawn, mass = source.drawn(2 * DRAWS)
        like = rng.integers(len(rows), size=len(drawn))  # The rows whose blanks they get.
        holes = {name: blanked(drawn.column(name), rows.observed(name)[like]) for name in source.menu.names}
        made_up.append((drawn.with_columns(holes), mass, source.loss, rng.random(len(drawn)) < 0.5))
    for some, mass, loss, out in made_up:
        possible = ~np.isnan((posterior := source.posterior(some))[:, 0])
        some, loss = some.take(possible), loss.take(possible)
        cases = source.cases(some, mass[possible], scales, posterior[possible], loss)
        share = _trust(source, scales, cases, real) / len(made_up)
        parts.append(Part(share, some, loss, cases, out[possible]))
    own = own._replace(share=1 - sum(part.share for part in parts))
    tests = [pooled((1, real.take(held)))]
    for samples in parts[1:]:
        trust = len(parts) * samples.share
        tests.append(pooled((1 - trust, tests[0]), (trust, samples.cases.take(samples.held))))
    return Blend(scales, [own, *parts], tests)


def _near(real: Part, scales: Sequence[Scale], rng: np.random.Generator) -> tuple[Rows, Floats, Loss, Flags]:
    """Rows that stray from real ones as their neighbours differ from each other, so correlations are kept."""
    from scipy.spatial import KDTree

    parents = real.take(rng.permutation(len(real.rows))[:_MOST_PARENTS])
    # A number lies at its rank, and a label at a point of its own.
    points = [
        np.linspace(0, 1, len(scale.labels) + 1)[:, None]
        if scale.cuts
        else rng.random((len(scale.labels) + 1, 2))
        for scale in scales
    ]
    places = np.hstack([own[codes] for own, codes in zip(points, parents.cases.codes.T, strict=True)])
    neighbours = KDTree(places).query(places, range(1, min(_NEIGHBOURS, len(places)) + 1))[1]
    own = rng.integers(len(places), size=2 * DRAWS)
    one, other = neighbours[own, rng.integers(neighbours.shape[1], size=(2, len(own)))]
    stride, columns = rng.normal(scale=0.5, size=len(own)), dict[Name, Column]()
    for scale in scales:
        x = parents.rows.column(scale.name)
        if isinstance(x, Coded) or len(scale.cuts or ()) < FEWEST:
            columns[scale.name] = x[np.where(rng.random(len(own)) < 0.4, one, own)]
        else:
            x = parents.rows.numbers(scale.name)
            moved = (x[own] + np.nan_to_num(stride * (x[one] - x[other]))).clip(np.nanmin(x), np.nanmax(x))
            columns[scale.name] = moved if np.nansum(x % 1) else moved.round()
    children = parents.take(own)
    return children.rows.with_columns(columns), children.cases.weights, children.loss, children.held


def with_loss_columns(rows: Rows, ledger: Ledger) -> Rows:
    """The features, beside any other columns that the loss's formulas use."""
    if (columns := ledger.columns) is None:
        return rows
    present = match_names(columns.names, rows.names)
    return rows.with_columns({name: columns.column(name) for name in columns.names if name not in present})


def _trust(source: Source, scales: Sequence[Scale], belief: Cases, real: Cases) -> float:
    """One over the chi-square per degree of freedom, of the classes in the leaves of the belief's tree."""
    tree = Search(belief, scales, source.menu).greedy()

    def counts(cases: Cases) -> Floats:
        ends = leaves(tree, cases, np.arange(len(cases.weights)))
        return np.array([cases.weights[end] @ cases.posterior[end] for end in ends]) / (real.weights**2).sum()

    expected = counts(belief)
    chi_square = ((counts(real) - expected) ** 2 / (expected + 1)).sum()
    freedom = (expected / (expected + 1)).sum()
    return _MOST_TRUST * float(freedom / max(chi_square, freedom))
