"""The Gaussian block of every class: straight from the moments, or by EM for holes and for mixtures."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from minrisk.arrays import Floats, Ints
from minrisk.labels import Label, Name
from minrisk.learning.cases import Cases, recoded
from minrisk.learning.components import Components
from minrisk.learning.covariance import Covariances, Recipe, Spreads, singular
from minrisk.learning.moments import Moments, diagonal, members, plain_moments, ratio
from minrisk.learning.sources import Local, Source
from minrisk.learning.statistics import split_moments


@dataclass(frozen=True)
class Effort:
    """EM stops when no parameter moves by more than `tolerance` standard deviations, or after `passes`."""

    tolerance: float
    passes: int


ROUGH = Effort(1e-2, 20)
_HOLES = Effort(1e-9, 500)
_MANY_HOLES = Effort(1e-5, 50)
_MANY = 50_000  # Rows, past which the parameters' own sampling error dwarfs the looser tolerance.
_STEADIED = Effort(1e-4, 100)
_MIXTURE = Effort(1e-3, 60)


@dataclass(frozen=True, eq=False)
class Block:
    """What is known of the numeric columns, for the whole input or for a part of the sample."""

    classes: tuple[Label, ...]
    names: tuple[Name, ...]
    complete: Moments  # (classes,), of the rows that have every number
    observed: Moments  # (classes, names), of each number wherever it was observed
    weights: Floats  # (classes,)
    incomplete: int
    kept: Source[Cases]  # The rows with holes, or for mixtures all the rows.
    kept_all: bool
    overall: Moments  # (names,), over all classes of the whole input
    unbiased: bool

    def of_sample(self, cases: Cases, components: int) -> "Block":
        complete, rest, incomplete = split_moments(cases)
        return replace(
            self,
            complete=complete,
            observed=complete.by_feature() + rest,
            weights=complete.count + np.bincount(incomplete.labels.codes, incomplete.mass, len(self.classes)),
            incomplete=len(incomplete),
            kept=Local([[incomplete if components == 1 else cases]]),
            kept_all=components != 1,
        )


@dataclass(frozen=True, eq=False)
class Estimate:
    """The moments of every component, from which Gaussians follow by any recipe."""

    block: Block
    owner: Ints
    moments: Moments
    change: float = 0.0  # In the last pass of EM.

    @cached_property
    def _spreads(self) -> Spreads:
        return Spreads(self.moments, self.block.overall.variance[:, 0], unbiased=self.block.unbiased)

    def cooked(self, recipe: Recipe) -> tuple[Components, Covariances]:
        covariances = self._spreads.cooked(recipe)
        return Components.of(self.owner, self.moments, covariances.matrices), covariances


def one_each(block: Block, recipe: Recipe, effort: Effort | None = None) -> Estimate:
    """One Gaussian for each class."""
    classes = np.arange(len(block.classes))
    if not block.incomplete:
        return Estimate(block, classes, block.complete)
    start = Estimate(block, classes, _uncorrelated(block))
    if recipe.structure == "diagonal":
        return start
    scatter = block.complete.scatter
    own = recipe.structure == "full" and not recipe.pooling
    if singular(scatter if own else scatter.sum(axis=0)[None]).any():
        # The likelihood may have no maximum, and EM would slide toward a singular covariance.
        one_row = min(len(classes) / block.weights.sum(), 0.5)
        recipe = replace(recipe, shrinkage=max(recipe.shrinkage, one_row, 1e-6))
        effort = effort or _STEADIED
    effort = effort or (_HOLES if block.incomplete <= _MANY else _MANY_HOLES)
    return _iterate(start, recipe, effort)


def mixtures(
    block: Block, sample: Cases, recipe: Recipe, components: int, seed: int, effort: Effort = _MIXTURE
) -> Estimate:
    """Up to so many Gaussians for each class, fitted to the sample from a k-means start."""
    block = block.of_sample(sample, components)
    rng, start = np.random.default_rng(seed), _uncorrelated(block)
    x, weights = sample.numbers, sample.mass
    filled = np.where(np.isnan(x), start.mean[sample.labels.codes], x)
    within = diagonal(start.scatter).sum(axis=0) / block.weights.sum()
    scaled = ratio(filled - start.mean[sample.labels.codes], np.sqrt(within))
    codes = np.empty(len(x), np.intp)
    owner: list[int] = []
    for label, rows in enumerate(members(sample.labels.codes, len(block.classes))):
        most = min(components, max(len(rows) // 2, 1))
        clusters = np.unique(_k_means(scaled[rows], weights[rows], most, rng), return_inverse=True)[1]
        codes[rows] = len(owner) + clusters
        owner += [label] * (clusters.max() + 1)
    moments = plain_moments(filled, codes, len(owner), weights)
    # Filling flattens a column, so give back the spread that its holes took away.
    lost = (block.weights[:, None] - block.observed.count) * diagonal(start.scatter)
    lost = (lost / block.weights[:, None] ** 2)[owner] * moments.count[:, None]
    moments = replace(moments, scatter=moments.scatter + np.maximum(lost, 0)[:, None] * np.eye(x.shape[1]))
    return _iterate(Estimate(block, np.array(owner), moments), recipe, effort)


def refined(estimate: Estimate, block: Block, recipe: Recipe) -> Estimate:
    """Mixtures that were fitted to the sample, carried on over the whole input."""
    return _iterate(replace(estimate, block=block), recipe, ROUGH)


def _uncorrelated(block: Block) -> Moments:
    """Each feature's own mean and variance. A class that never showed a feature takes those of all rows."""
    seen, overall, total = block.observed, block.overall, block.weights[:, None]
    unseen = seen.count == 0
    variance = np.where(unseen, overall.variance[:, 0], seen.variance[..., 0])
    if block.unbiased:  # It will be divided by all of the class's rows less one, but rests on fewer.
        variance *= np.where(seen.count > 1, ratio(seen.count, seen.count - 1) * (total - 1) / total, 1)
    mean = np.where(unseen, overall.mean[:, 0], seen.mean[..., 0])
    return Moments(block.weights, mean, (total * variance)[:, None] * np.eye(len(block.names)))


def _iterate(estimate: Estimate, recipe: Recipe, effort: Effort) -> Estimate:
    """EM over the block's kept rows. Complete rows that were not kept need no guessing, only adding."""
    block = replace(estimate.block, unbiased=False)
    current = replace(estimate, block=block)
    for _ in range(effort.passes):
        work = partial(_expected, current.cooked(recipe)[0], block.classes, block.names)
        moments = block.kept.reduce(work)
        moments = moments if block.kept_all else block.complete + moments
        change = _change(current.moments, moments)
        alive = np.flatnonzero(moments.count > 1e-9 * block.weights[current.owner])
        current = Estimate(block, current.owner[alive], moments[alive], change)
        if change <= effort.tolerance:
            break
    return replace(current, block=estimate.block)


def _expected(
    components: Components, classes: tuple[Label, ...], names: tuple[Name, ...], cases: Cases
) -> Moments:
    return components.expected(cases.matrix(names), recoded(cases.labels, classes).codes, cases.mass)


def _change(old: Moments, new: Moments) -> float:
    """The largest move of a mean or a covariance, on the scale of the pooled standard deviations."""
    sd = np.sqrt(diagonal(new.scatter).sum(axis=0) / new.count.sum())
    before, after = (ratio(each.scatter, each.count[:, None, None]) for each in (old, new))
    moves = ratio(np.abs(new.mean - old.mean), sd), ratio(np.abs(after - before), np.outer(sd, sd))
    return float(max(move.max() for move in moves))


def _k_means(x: Floats, weights: Floats, k: int, rng: np.random.Generator) -> Ints:
    """Each row's cluster, after k-means++ seeding and a few of Lloyd's steps."""
    centres: list[Floats] = []
    chances, nearest = weights, np.full(len(x), np.inf)
    while len(centres) < k and chances.sum() > 0:
        centres.append(x[rng.choice(len(x), p=chances / chances.sum())])
        nearest = np.minimum(nearest, ((x - centres[-1]) ** 2).sum(axis=1))
        chances = weights * nearest
    means = np.array(centres)
    # Rows on a grid are often equally near two centres, and rounding must not be what settles it.
    handicap = 1e-9 * np.arange(len(means))
    for _ in range(10):
        clusters = ((means**2).sum(axis=1) + handicap - 2 * x @ means.T).argmin(axis=1)
        shares = (clusters == np.arange(len(means))[:, None]) * weights
        means = ratio(shares @ x, shares.sum(axis=1, keepdims=True))
    return np.asarray(clusters)
