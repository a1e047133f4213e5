"""Where a model's classes lie, and along which features they differ most."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from minrisk.analysis.rates.normals import Normal
from minrisk.analysis.rates.structure import leaves, modelled, priors_of
from minrisk.arrays import Floats
from minrisk.columns import Coded
from minrisk.densities.base import BaseDensity
from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.foreign import SciPy
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.independent import Independent
from minrisk.densities.mixture import Mixture
from minrisk.errors import InputError
from minrisk.labels import Name
from minrisk.models.base import BaseModel
from minrisk.models.model import Model
from minrisk.plot.lettering import feature_text

Blend: TypeAlias = list[tuple[float, Normal]]
"""A density as weighted Gaussians."""

_DRAWS = 2000
_MOST_COMPONENTS = 256


def require(thing: Any, kind: Any, wanted: str) -> None:
    if not isinstance(thing, kind):
        raise InputError(f"This figure cannot be drawn from a {type(thing).__name__}. Pass {wanted}.")


def continuous(model: BaseModel) -> tuple[Name, ...]:
    """The modelled features that can take any number."""
    if not isinstance(model, Model):
        return ()
    discrete = set(model._categories)
    for names, leaf in itertools.chain.from_iterable(map(leaves, model._parts.values())):
        if isinstance(leaf, Bernoulli) or (isinstance(leaf, SciPy) and leaf.discrete):
            discrete.update(names)
    return tuple(name for name in modelled(model) if name not in discrete)


def unseen(model: BaseModel, shown: Sequence[Name]) -> str:
    """Small print about the features that a figure integrates out."""
    others = [f"“{feature_text(name)}”" for name in modelled(model) if name not in shown]
    named = " and ".join(others) if len(others) < 3 else f"the other {len(others)} features"
    return f"With {named} not observed" if others else ""


def draws(model: Model, features: Sequence[Name]) -> Floats:
    """A fixed sample of numeric features, as (classes, rows, features)."""
    which = np.arange(len(model.classes)).repeat(_DRAWS)
    rows = model._draw(which, np.random.default_rng(0))
    return rows.matrix(features).reshape(len(model.classes), _DRAWS, len(features))


def most_telling(model: Model, features: Sequence[Name]) -> list[Name]:
    """Numeric features, best first, by how much knowing the class narrows them."""
    sample, priors = draws(model, features), priors_of(model)
    low, centres, high = np.quantile(sample, [0.16, 0.5, 0.84], axis=1)  # Heavy tails have no variance.
    within = ((high - low) / 2) ** 2 + 1e-300
    overall = priors @ (within + (centres - priors @ centres) ** 2)
    return [features[index] for index in np.argsort(priors @ np.log(within) - np.log(overall), kind="stable")]


def extent(model: Model, reach: float) -> Floats:
    """For each feature the (low, high) that holds every class out to about `reach` standard deviations."""
    if found := blends(model):
        gaussians = [normal for blend in found for _, normal in blend]
        centres = np.array([normal.mean for normal in gaussians])
        radii = reach * np.sqrt([normal.covariance.diagonal() for normal in gaussians])
        return np.column_stack([(centres - radii).min(axis=0), (centres + radii).max(axis=0)])
    least, lower, upper, most = np.quantile(draws(model, model.features), [0.001, 0.16, 0.84, 0.999], axis=1)
    fence = reach / 2 * (upper - lower)  # Heavy tails would squeeze the rest into a sliver.
    low, high = np.maximum(least, lower - fence).min(axis=0), np.minimum(most, upper + fence).max(axis=0)
    return np.column_stack([low - (high - low) / 25, high + (high - low) / 25])


def values_of(model: Model, feature: Name) -> list[Any]:
    """The values that a discrete feature takes: all its labels, or the numbers that are not rare."""
    if feature in model._categories:
        return list(model._categories[feature])
    if any(isinstance(leaf, Bernoulli) for _, leaf in leaves(model._parts[model.classes[0]])):
        return [0, 1]
    low, high = np.quantile(draws(model, [feature]), [0.001, 0.999], axis=1)
    return list(range(math.floor(low.min()), math.ceil(high.max()) + 1))


def column_of(values: Sequence[Any]) -> Coded:
    return Coded(tuple(values), np.arange(len(values)))


def blends(model: Model) -> list[Blend]:
    """Each class as weighted Gaussians over the model's features; nothing if any class is something else."""
    found = [_blend(part, (), model.features) for part in model._parts.values()]
    return found if all(found) else []


def _blend(density: BaseDensity, names: tuple[Name, ...], features: tuple[Name, ...]) -> Blend:
    """The moments are zero in the features that the density lacks, so independent parts simply add."""
    if isinstance(density, Gaussian):
        place = np.eye(len(features))[[features.index(name) for name in names]]
        return [(1.0, Normal(density.mean @ place, place.T @ density.covariance @ place))]
    if isinstance(density, Mixture):
        parts = [_blend(part, part._names or names, features) for part in density.components]
        weighted = zip(density.weights.tolist(), parts, strict=True)
        return [(w * v, normal) for w, part in weighted for v, normal in part if w] if all(parts) else []
    if not isinstance(density, Independent):
        return []
    parts = [_blend(part, own, features) for own, part in density.parts.items()]
    if math.prod(map(len, parts)) > _MOST_COMPONENTS:
        return []
    return [_joined(choice, len(features)) for choice in itertools.product(*parts)]


def _joined(parts: Sequence[tuple[float, Normal]], size: int) -> tuple[float, Normal]:
    mean = sum((normal.mean for _, normal in parts), np.zeros(size))
    covariance = sum((normal.covariance for _, normal in parts), np.zeros((size, size)))
    return math.prod(weight for weight, _ in parts), Normal(mean, covariance)


def moments(blend: Blend) -> Normal:
    """The mean and covariance of a whole blend."""
    weights, means = np.array([w for w, _ in blend]), np.array([normal.mean for _, normal in blend])
    gaps = means - weights @ means
    within = np.tensordot(weights, [normal.covariance for _, normal in blend], axes=1)
    return Normal(weights @ means, within + gaps.T * weights @ gaps)


def pooled_covariance(classes: Sequence[Normal], priors: Floats) -> Floats:
    return np.tensordot(priors, [normal.covariance for normal in classes], axes=1)


def discriminating_plane(classes: Sequence[Normal], priors: Floats) -> Floats:
    """Two directions (features, 2), in which the classes' pooled covariance is the identity.

    They are Fisher's: those in which the means differ most. Where the means lie on one line, as two always
    do, the other is the direction in which the covariances differ most.
    """
    means = np.array([normal.mean for normal in classes])
    whiten = Normal(priors @ means, pooled_covariance(classes, priors)).whitener
    gaps = (means - priors @ means) @ whiten.T
    strengths, axes = np.linalg.eigh(gaps.T * priors @ gaps)
    kept = int((strengths[-2:] > 1e-9 * max(strengths[-1], 1e-9)).sum())
    fisher, rest = np.hsplit(axes[:, ::-1], [kept])
    excess = [rest.T @ whiten @ each.covariance @ whiten.T @ rest - np.eye(rest.shape[1]) for each in classes]
    unlike = np.linalg.eigh(np.tensordot(priors, [each @ each for each in excess], axes=1))[1][:, ::-1]
    plane = np.c_[fisher, rest @ unlike][:, :2]
    plane *= np.where(gaps[-1] @ plane < 0, -1, 1)  # An eigenvector's sign is arbitrary.
    return np.asarray(whiten.T @ plane)
