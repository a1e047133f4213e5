"""Labelled rows, helped out by a model as far as they bear it out.

A few hundred rows are too few to grow a tree on. The model's probabilities steady their classes, and its
samples fill the gaps between them. Each is a prior, whose weight is found by empirical Bayes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints
from minrisk.core.base.labels import match_names
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.folds import stratified_folds
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.models.shapley import blanked
from minrisk.core.rows.table import Rows
from minrisk.theory.strategies.cases import Cases
from minrisk.theory.strategies.scales import FEWEST, Scale
from minrisk.theory.strategies.search import Search, leaves
from minrisk.theory.strategies.sources import DRAWS, Source

_MOST_ROWS = 40_000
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
    measured: Cases  # Those whose spread says how sure a cost is.
    words: str


def blended(source: Source, rows: Rows, ledger: Ledger) -> Blend:
    rng, counts = source.rng, np.bincount(ledger.truth)[ledger.truth]
    chance = np.minimum(_MOST_ROWS / len(ledger.loss.classes) / counts, 1)  # A rare class keeps all its rows.
    kept = np.flatnonzero((rng.random(len(rows)) < chance) & (ledger.weights > 0))
    weights, ledger = (ledger.weights / chance)[kept], ledger.take(kept)
    rows, truth = with_loss_columns(rows.take(kept), ledger), ledger.certain(ledger.truth)
    scales = source.scales(rows, 1 + 1 / (truth @ truth.sum(axis=0)) * len(rows) / truth.shape[1])
    real = source.cases(rows, weights, scales, truth, ledger.loss)
    said = np.where(np.isnan(said := source.posterior(rows)), truth, said)
    trust = _trust(source, scales, source.cases(rows, weights, scales, said, ledger.loss), real)
    steadied = source.cases(rows, weights, scales, trust * said + (1 - trust) * truth, ledger.loss)
    held = stratified_folds(ledger.truth, 3, int(rng.integers(2**32))) == 0
    if ledger.groups is not None and len(np.unique(ledger.groups)) >= FEWEST:
        held = rng.permutation(len(groups := np.unique(ledger.groups)))[groups.searchsorted(ledger.groups)] % 3 == 0
    own, words = Part(1.0, rows, ledger.loss, steadied, held), f"{len(rows):,} labelled rows"
    if source.simulator is None or not scales:
        return Blend(scales, [own], real, words)
    drawn, mass = source.drawn(2 * DRAWS)
    like = rng.integers(len(rows), size=len(drawn))  # The rows whose blanks they get.
    drawn = drawn.with_columns({n: blanked(drawn.column(n), rows.observed(n)[like]) for n in source.menu.names})
    imagined = source.cases(drawn, mass, scales, source.posterior(drawn), source.loss)
    share = _trust(source, scales, imagined, real)
    samples = Part(share, drawn, source.loss, imagined, rng.random(len(drawn)) < 0.5)
    words += f" and the model's samples, which earn {share:.0%} of the weight"
    return Blend(scales, [own._replace(share=1 - share), samples], real, words)


def with_loss_columns(rows: Rows, ledger: Ledger) -> Rows:
    """The features, beside any other columns that the loss's formulas use."""
    if (columns := ledger.columns) is None:
        return rows
    present = match_names(columns.names, rows.names)
    return rows.with_columns({name: columns.column(name) for name in columns.names if name not in present})


def _trust(source: Source, scales: Sequence[Scale], belief: Cases, real: Cases) -> float:
    """One over the chi-square per degree of freedom, of the classes in the leaves of the belief's own tree."""
    tree = Search(belief, scales, source.menu).greedy()

    def counts(cases: Cases) -> Floats:
        ends = leaves(tree, cases, np.arange(len(cases.weights)))
        return np.array([cases.weights[end] @ cases.posterior[end] for end in ends]) / (real.weights**2).sum()

    expected = counts(belief)
    chi_square = ((counts(real) - expected) ** 2 / (expected + 1)).sum()
    freedom = (expected / (expected + 1)).sum()
    return _MOST_TRUST * float(freedom / max(chi_square, freedom))
