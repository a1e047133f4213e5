"""Where a simulation's rows come from: one source for each class, and bridges between far-apart Gaussians."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.analysis.rates.normals import LogRatio, Normal
from minrisk.analysis.rates.structure import modelled, normals, possible_classes, priors_of, rows_of
from minrisk.analysis.rates.table import Overlap
from minrisk.arrays import Floats, log, log_sum_exp
from minrisk.densities.base import BaseDensity
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.mixture import Mixture
from minrisk.labels import Name
from minrisk.models.base import BaseModel
from minrisk.models.model import Model
from minrisk.rows import Rows

_RARE = 0.02  # Bridges are built where the Bhattacharyya bound is below this.
_MOST_BRIDGES = 32


@dataclass(frozen=True, eq=False)
class Bridge:
    """The Gaussian in proportion to p₁ˢ p₂¹⁻ˢ, at the s of Chernoff's bound on the two classes' errors."""

    pair: tuple[int, int]
    ratio: LogRatio
    s: float
    log_bound: float

    def log_density(self, log_likelihood: Floats) -> Floats:
        return log_likelihood[:, self.pair] @ [self.s, 1 - self.s] - self.ratio.log_overlap(self.s)


def _bridges(classes: Sequence[Normal], priors: Floats) -> list[Bridge]:
    """One for each pair of classes, the most confusable first. None unless errors are rare."""
    ratios, bound = {}, 0.0
    for i, j in itertools.combinations(np.flatnonzero(priors).tolist(), 2):
        ratios[i, j] = LogRatio(classes[i], classes[j])
        bound += math.sqrt(priors[i] * priors[j]) * math.exp(ratios[i, j].log_overlap(0.5))
        if bound > _RARE:
            return []
    bridges = [
        Bridge(pair, ratio, *Overlap(ratio.log_overlap).tightest(log(priors[list(pair)])))
        for pair, ratio in ratios.items()
    ]
    return sorted(bridges, key=lambda bridge: -bridge.log_bound)


class Sources:
    """Each source turns `width` standard normal numbers, and any randomness of its own, into a row.

    `bridges` are those that are drawn from, and `weaker` the remaining pairs.
    """

    def __init__(self, model: BaseModel) -> None:
        self._model, self._features = model, modelled(model)
        self._classes, self._normals = np.flatnonzero(possible_classes(model)), normals(model) or []
        pairs = _bridges(self._normals, priors_of(model)) if self._normals else []
        self.bridges = [each for each in pairs[:_MOST_BRIDGES] if each.log_bound > pairs[0].log_bound - 16]
        self.weaker = pairs[len(self.bridges) :]
        self._shapes = [(each.mean, each.cholesky) for each in self._normals]
        self._shapes += [bridge.ratio.bridge(bridge.s) for bridge in self.bridges]
        parts = model._parts.values() if isinstance(model, Model) else ()
        needed = [sum(map(_normals_needed, part.parts.values())) for part in parts]
        self.width = len(self._features) if self._normals else max(needed, default=0)

    def __len__(self) -> int:
        return len(self._classes) + len(self.bridges)

    def draw(self, source: int, z: Floats, rng: np.random.Generator, *, large: bool) -> tuple[Rows, Floats]:
        """Rows from z (rows, width), and their log-likelihoods, column by column in memory.

        Only a `large` job repays loading the model's kernel, so a small one scores Gaussians here.
        """
        rows = self._gaussian_rows(source, z) if self._normals else self._rows(self._classes[source], z, rng)
        if large or not self._normals:
            return rows, np.asfortranarray(self._model._log_likelihood(rows))
        mean, factor = self._shapes[source]
        logs = np.empty((len(self._normals), len(z)))
        for row, normal in zip(logs, self._normals, strict=True):
            whitened = normal.whitener @ factor @ z.T
            whitened += (normal.whitener @ (mean - normal.mean))[:, None]
            row[:] = normal.log_peak - np.einsum("fr,fr->r", whitened, whitened) / 2
        return rows, logs.T

    def log_density(self, log_likelihood: Floats) -> Floats:
        """Of all the sources added together."""
        bridges = (bridge.log_density(log_likelihood) for bridge in self.bridges)
        return log_sum_exp(np.array([*log_likelihood.T, *bridges]), axis=0)

    def _gaussian_rows(self, source: int, z: Floats) -> Rows:
        mean, factor = self._shapes[source]
        columns = factor @ z.T + mean[:, None]
        if self._features == self._model.features:
            return Rows.of_array(columns.T, self._features)
        return rows_of(self._model, dict(zip(self._features, columns, strict=True)), len(z))

    def _rows(self, label: int, z: Floats, rng: np.random.Generator) -> Rows:
        model = self._model
        if not isinstance(model, Model):
            return model._read(model.with_priors(np.eye(len(model.classes))[label]).sample(len(z), seed=rng))
        columns: dict[Name, Any] = {}
        for names, part in model._parts[model.classes[label]].parts.items():
            own, z = np.hsplit(z, [_normals_needed(part)])
            drawn = _shaped(part, own).T if own.size else part._draw(len(z), rng)
            columns.update(zip(names, drawn, strict=True))
        return rows_of(model, columns, len(z))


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
    which = np.cumsum(density.weights)[:-1].searchsorted(ndtr(z[:, 0]))
    x = np.empty((len(z), density.dimension))
    for index, component in enumerate(density.components):
        x[which == index] = _shaped(component, z[which == index, 1:])
    return x
