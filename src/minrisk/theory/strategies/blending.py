"""Labelled rows, helped out by a model as far as they bear it out.

A few hundred rows are too few to grow a tree on. The model's probabilities steady their classes. The gaps
between them are filled by its samples, and by rows made up near the real ones, whose classes it gives.
Each of those is a prior, whose weight is found by empirical Bayes.
"""

from collections.abc import Callable, Sequence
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
from minrisk.theory.strategies.search import Search, Tree, leaves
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


class _MadeUp(NamedTuple):
    rows: Rows
    weights: Floats
    loss: Loss
    held: Flags


class Blend(NamedTuple):
    scales: Sequence[Scale]
    parts: Sequence[Part]
    tests: Sequence[Cases]
    """The held-out rows with their true classes; and as the model may have seen those, its samples."""


def blended(source: Source, rows: Rows, ledger: Ledger) -> Blend:
    rows, ledger, weights = _thinned(rows, ledger, source.rng)
    truth = ledger.certain(ledger.truth)
    # Cuts are spread among the rare classes too.
    balanced = 1 / (truth @ truth.mean(axis=0)) / truth.shape[1]
    scales = source.scales(rows, 1 + balanced)

    def with_classes(posterior: Floats) -> Cases:
        return source.cases(rows, weights, scales, posterior, ledger.loss)

    real, said = with_classes(truth), source.posterior(rows)
    said = np.where(np.isnan(said), truth, said)
    held = _held_out(ledger, source.rng)
    own_tree, unseen = (
        Search(pooled((1, real.take(~held))), scales, source.menu).grown(),
        pooled((1, real.take(held))),
    )

    def trust_in(belief: Cases) -> float:
        """Its own tree shows what it sees and is not there. That of the rows shows what it misses."""
        tree = Search(belief, scales, source.menu).greedy()
        return _MOST_TRUST * min(_agreement(tree, belief, real), _agreement(own_tree, belief, unseen))

    trust = trust_in(with_classes(said))
    own = Part(1.0, rows, ledger.loss, with_classes(trust * said + (1 - trust) * truth), held)

    made_up = [_near(own, scales, source.rng)] if scales else []
    if scales and source.simulator is not None:
        made_up.append(_sampled(source, rows))
    parts = [_judged(source, scales, each, trust_in) for each in made_up]

    tests = [unseen]
    for samples in parts[1:]:
        tests.append(pooled((1 - samples.share, unseen), (samples.share, samples.cases.take(samples.held))))
    parts = [part._replace(share=part.share / len(parts)) for part in parts]
    return Blend(scales, [own._replace(share=1 - sum(part.share for part in parts)), *parts], tests)


def _thinned(rows: Rows, ledger: Ledger, rng: np.random.Generator) -> tuple[Rows, Ledger, Floats]:
    """A large table's sample, and its weights. A rare class keeps all its rows."""
    counts = np.bincount(ledger.truth)[ledger.truth]
    chance = np.minimum(_MOST_ROWS / len(ledger.loss.classes) / counts, 1)
    kept = np.flatnonzero((rng.random(len(rows)) < chance) & (ledger.weights > 0))
    weights, ledger = (ledger.weights / chance)[kept], ledger.take(kept)
    return with_loss_columns(rows.take(kept), ledger), ledger, weights


def _held_out(ledger: Ledger, rng: np.random.Generator) -> Flags:
    """A third of each class, or of the groups."""
    if ledger.groups is not None and len(groups := np.unique(ledger.groups)) >= FEWEST:
        return np.asarray(rng.permutation(len(groups))[groups.searchsorted(ledger.groups)] % 3 == 0)
    return np.asarray(stratified_folds(ledger.truth, 3, int(rng.integers(2**32))) == 0)


def _judged(
    source: Source, scales: Sequence[Scale], made_up: _MadeUp, trust_in: Callable[[Cases], float]
) -> Part:
    """The rows with the model's probabilities, and the trust that they earn as their share."""
    posterior = source.posterior(made_up.rows)
    possible = ~np.isnan(posterior[:, 0])
    rows, loss = made_up.rows.take(possible), made_up.loss.take(possible)
    cases = source.cases(rows, made_up.weights[possible], scales, posterior[possible], loss)
    return Part(trust_in(cases), rows, loss, cases, made_up.held[possible])


def _sampled(source: Source, real: Rows) -> _MadeUp:
    """The model's samples, each with the blanks of some real row."""
    drawn, weights = source.drawn(2 * DRAWS)
    like = source.rng.integers(len(real), size=len(drawn))
    columns = {name: blanked(drawn.column(name), real.observed(name)[like]) for name in source.menu.names}
    return _MadeUp(drawn.with_columns(columns), weights, source.loss, source.rng.random(len(drawn)) < 0.5)


def _near(real: Part, scales: Sequence[Scale], rng: np.random.Generator) -> _MadeUp:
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
            are_whole = not np.nansum(x % 1)
            columns[scale.name] = moved.round() if are_whole else moved
    children = parents.take(own)
    return _MadeUp(children.rows.with_columns(columns), children.cases.weights, children.loss, children.held)


def with_loss_columns(rows: Rows, ledger: Ledger) -> Rows:
    """The features, beside any other columns that the loss's formulas use."""
    if (columns := ledger.columns) is None:
        return rows
    present = match_names(columns.names, rows.names)
    return rows.with_columns({name: columns.column(name) for name in columns.names if name not in present})


def _agreement(tree: Tree, belief: Cases, real: Cases) -> float:
    """One over the chi-square per degree of freedom, of the classes in the tree's leaves, and at most 1."""

    def counts(cases: Cases) -> Floats:
        ends = leaves(tree, cases, np.arange(len(cases.weights)))
        sums: Floats = np.array([cases.weights[end] @ cases.posterior[end] for end in ends])
        return sums / float(real.weights @ real.weights)

    expected = counts(belief)
    chi_square = ((counts(real) - expected) ** 2 / (expected + 1)).sum()
    freedom = (expected / (expected + 1)).sum()
    return float(freedom / max(chi_square, freedom))
