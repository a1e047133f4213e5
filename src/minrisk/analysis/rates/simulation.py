"""Rates from samples, with an uncertainty that stays honest when errors are rare.

Every class supplies as many rows, and each row counts for all classes in proportion to its likelihoods, which
is far less noisy than counting errors. Gaussian features come from a Sobol sequence, whose random shifts give
independent replicates. Between Gaussians that barely meet, further rows come from where they do.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.analysis.rates.normals import LogRatio, Normal
from minrisk.analysis.rates.points import Batch, Points, pooled
from minrisk.analysis.rates.structure import modelled, normals, priors_of, rows_of
from minrisk.analysis.rates.table import REPLICATES, Overlap, Rates, finite_part
from minrisk.arrays import Floats, Ints, Seed, log, log_sum_exp, spans
from minrisk.densities.base import BaseDensity
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.mixture import Mixture
from minrisk.errors import InputError, warn
from minrisk.kernels.threads import in_parallel
from minrisk.labels import Name
from minrisk.models.base import BaseModel
from minrisk.models.model import Model
from minrisk.rows import Rows

_BITS = 30
_BLOCK = 256 * REPLICATES  # Rows from each source at a time.
_UNSEEN = math.log(200)  # A region with this many rows' mass escapes the sample once in 200 times.
_RARE = 0.02  # Bridges are built where the Bhattacharyya bound is below this.
_MOST_BRIDGES = 32
_MOST_WORK = 2**31  # Rows × features.
_MOST_KEPT = 2**25  # Rows × classes.


def check_precision(precision: float) -> None:
    if not isinstance(precision, int | float) or not precision > 0:
        raise InputError(f"The precision is {precision!r}. Give a positive number, such as 1e-3.")


@dataclass(frozen=True, eq=False)
class _Bridge:
    """The Gaussian in proportion to p₁ˢ p₂¹⁻ˢ, at the s of Chernoff's bound on the two classes' errors."""

    pair: tuple[int, int]
    ratio: LogRatio
    s: float
    log_bound: float

    def log_density(self, log_likelihood: Floats) -> Floats:
        return log_likelihood[:, self.pair] @ [self.s, 1 - self.s] - self.ratio.log_overlap(self.s)


def _bridges(classes: Sequence[Normal], priors: Floats) -> list[_Bridge]:
    """One for each pair of classes, the most confusable first. None unless errors are rare."""
    ratios, bound = {}, 0.0
    for i, j in itertools.combinations(np.flatnonzero(priors).tolist(), 2):
        ratios[i, j] = LogRatio(classes[i], classes[j])
        bound += math.sqrt(priors[i] * priors[j]) * math.exp(ratios[i, j].log_overlap(0.5))
        if bound > _RARE:
            return []
    bridges = [
        _Bridge(pair, ratio, *Overlap(ratio.log_overlap).tightest(log(priors[list(pair)])))
        for pair, ratio in ratios.items()
    ]
    return sorted(bridges, key=lambda bridge: -bridge.log_bound)


class Simulation:
    """A sample that grows block by block. The same seed gives the same rows on any number of threads."""

    def __init__(self, model: BaseModel, seed: Seed) -> None:
        from scipy.stats import qmc

        self._model, self._rng, self._features = model, np.random.default_rng(seed), modelled(model)
        classes = normals(model) or []
        self._pairs = _bridges(classes, priors_of(model)) if classes else []
        strong = [each for each in self._pairs if each.log_bound > self._pairs[0].log_bound - 16]
        self._bridges = strong[:_MOST_BRIDGES]
        self._gaussians = [(each.mean, each.cholesky) for each in classes]
        self._gaussians += [bridge.ratio.bridge(bridge.s) for bridge in self._bridges]
        self._sources = len(model.classes) + len(self._bridges)
        parts = model._parts.values() if isinstance(model, Model) else ()
        width = max((sum(map(_normals_needed, part.parts.values())) for part in parts), default=0)
        width = len(self._features) if classes else width
        self._sobol = qmc.Sobol(max(width, 1), bits=_BITS, rng=self._rng)
        self._shifts = self._rng.integers(2**_BITS, size=(REPLICATES, 1, max(width, 1)))
        self._blocks, self._kept = 0, list[Batch]()
        self.name = (
            "importance sampling" if self._bridges else "quasi-Monte Carlo" if width else "Monte Carlo"
        )

    def _rows(self, source: int, z: Floats, rng: np.random.Generator) -> Rows:
        model = self._model
        if self._gaussians:
            mean, factor = self._gaussians[source]
            x = z @ factor.T + mean
            if self._features == model.features:
                return Rows.of_array(x, model.features)
            return rows_of(model, dict(zip(self._features, x.T, strict=True)), len(x))
        if not isinstance(model, Model):
            return model._read(model.with_priors(np.eye(self._sources)[source]).sample(len(z), seed=rng))
        columns: dict[Name, Any] = {}
        for names, part in model._parts[model.classes[source]].parts.items():
            own, z = np.hsplit(z, [_normals_needed(part)])
            drawn = _shaped(part, own).T if own.size else part._draw(len(z), rng)
            columns.update(zip(names, drawn, strict=True))
        return rows_of(model, columns, len(z))

    def _batch(self, rows: Rows) -> Batch:
        log_likelihood = np.asfortranarray(self._model._log_likelihood(rows))
        sources = [*log_likelihood.T, *(bridge.log_density(log_likelihood) for bridge in self._bridges)]
        return Batch(log_likelihood, -log_sum_exp(np.array(sources), axis=0), REPLICATES)

    def _grow(self, blocks: int, use: Callable[[Rows, Batch], Any], *, threads: bool = True) -> list[Any]:
        """Draw until there are this many blocks, and `use` each new batch."""
        from scipy.special import ndtri

        def block(task: tuple[Ints, np.random.Generator]) -> list[Any]:
            points, rng = task
            z = ndtri(((points ^ self._shifts).reshape(_BLOCK, -1) + 0.5) / 2**_BITS)
            drawn = (self._rows(source, z, rng) for source in range(self._sources))
            return [use(rows, self._batch(rows)) for rows in drawn]

        results = []
        for span in spans(blocks - self._blocks, 32):
            tasks = [
                ((self._sobol.random(_BLOCK // REPLICATES) * 2**_BITS).astype(np.int64), rng)
                for rng in map(np.random.default_rng, self._rng.integers(2**63, size=span.stop - span.start))
            ]
            results += itertools.chain(*(in_parallel(block, tasks) if threads else map(block, tasks)))
        self._blocks = blocks
        return results

    def _unseen(self) -> Floats:
        return np.full(len(self._model.classes), _UNSEEN / (self._blocks * _BLOCK))

    def _unseen_by_bayes(self, matrix: Floats) -> Floats:
        """The Bayes rule errs only within each pair's Chernoff bound, of which a bridge leaves little unseen."""
        unseen, spread = self._unseen(), np.ptp(finite_part(matrix), axis=0)
        usual = float(priors_of(self._model) @ spread)
        if not self._pairs or not usual:
            return unseen
        bounds = np.exp([each.log_bound for each in self._pairs])
        bounds[: len(self._bridges)] *= unseen[0]
        return np.minimum(unseen, bounds.sum() * spread.max() / usual)

    def rates(
        self, choose: Callable[[Rows, Floats], Ints], matrix: Floats, precision: float, *, bayes: bool
    ) -> Rates:
        """Sample until the risk is known to `precision`. `choose` gets rows and their log-likelihoods."""

        def tally(rows: Rows, batch: Batch) -> Floats:
            return batch.tally(choose(rows, batch.log_likelihood), len(matrix))

        work = max(len(self._features), 16) * (1 if isinstance(self._model, Model) else 8)
        most, blocks, tallies = max(_MOST_WORK // (work * self._sources * _BLOCK), 1), 1, list[Floats]()
        while True:
            # A user's own function may not be safe to call from several threads.
            tallies = [np.logaddexp.reduce(tallies + self._grow(blocks, tally, threads=bayes))]
            rates = pooled(tallies, self._unseen_by_bayes(matrix) if bayes else self._unseen())
            reached = rates.uncertainty(priors_of(self._model), matrix)
            needed = blocks * min(reached / precision, 1e9) ** 2
            if reached <= precision:
                return rates
            if blocks >= most or (needed > 2 * most and blocks >= most // 32):
                warn(
                    f"The risk was simulated to ±{reached:.2g}, as ±{precision:g} would take too long. "
                    "The precision is in the units of the loss: ask for a coarser one."
                )
                return rates
            blocks = min(2 * blocks, most, math.ceil(1.1 * needed) if blocks >= 8 else most)

    def points(self, rows: int = 0) -> Points:
        """A sample to keep, of at least this many rows where memory allows. Each call extends the last."""
        most = _MOST_KEPT // (len(self._model.classes) * self._sources * _BLOCK)
        blocks = max(min(math.ceil(rows / (self._sources * _BLOCK)), most), self._blocks, 1)
        self._kept += self._grow(blocks, lambda _, batch: batch)
        return Points(self.name, tuple(self._kept), self._unseen())


def _normals_needed(density: BaseDensity) -> int:
    """How many standard normal numbers make one draw, or 0 if the density is drawn in its own way."""
    if isinstance(density, Mixture) and all(isinstance(part, Gaussian) for part in density.components):
        return density.dimension + 1
    return density.dimension if isinstance(density, Gaussian) else 0


def _shaped(density: Any, z: Floats) -> Floats:
    """Standard normal rows as rows of a Gaussian, or of a mixture, whose component the first column picks."""
    from scipy.special import ndtr

    if isinstance(density, Gaussian):
        return z @ Normal(density.mean, density.covariance).cholesky.T + density.mean
    x, which = (
        np.empty((len(z), density.dimension)),
        np.cumsum(density.weights)[:-1].searchsorted(ndtr(z[:, 0])),
    )
    for index, component in enumerate(density.components):
        x[which == index] = _shaped(component, z[which == index, 1:])
    return x
