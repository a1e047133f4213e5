"""Where a model's classes lie, and along which features they differ most."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import Name
from minrisk.core.decision.loss import Loss
from minrisk.core.models.checks import as_model, is_model
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.model import Model
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.plot.lettering import feature_text
from minrisk.theory.rates.normals import Normal

Blend: TypeAlias = list[tuple[float, Normal]]
"""A density as weighted Gaussians."""

_DRAWS = 2000


def check_drawable(thing: Any, kind: Any, wanted: str) -> None:
    if not isinstance(thing, kind):
        raise InputError(f"This figure cannot be drawn from a {type(thing).__name__}. Pass {wanted}.")


def drawn_model(thing: object, wanted: str) -> PosteriorModel:
    if not is_model(thing):
        check_drawable(thing, Rule, wanted)
    return as_model(thing)


def drawn_rule(thing: object, loss: Loss | None, wanted: str = "a model, or network.model(variable)") -> Rule:
    drawn_model(thing, wanted)
    return as_rule(thing, loss)


def continuous(model: PosteriorModel) -> tuple[Name, ...]:
    """The features whose densities can take any number."""
    leaves = [leaf for part in model.parts.values() for leaf in part.leaves()]
    discrete = {name for names, leaf in leaves if leaf.discrete for name in names}
    return tuple(name for name in model.modelled if leaves and name not in discrete)


def unseen_note(model: PosteriorModel, shown: Sequence[Name]) -> str:
    """Small print about the features that a figure does not show."""
    others = [f"“{feature_text(name)}”" for name in model.modelled if name not in shown]
    named = " and ".join(others) if len(others) < 3 else f"the other {len(others)} features"
    state = "not observed" if model.is_generative else "at typical values"
    return f"With {named} {state}" if others else ""


def small_print(rule: Rule, note: str) -> str:
    """The note, and a word if chance has a part in the rule."""
    if rule.is_bayes or len(shares := [share for share, _ in rule.fixed_rules()]) == 1:
        return note
    chance = f"Where chance decides, the rule does this {max(shares):.0%} of the time"
    return f"{note}. {chance}" if note else chance


def draws(model: Model, features: Sequence[Name]) -> Floats:
    """A fixed sample of numeric features, as (classes, rows, features)."""
    which = np.arange(len(model.classes)).repeat(_DRAWS)
    rows = model.draw(which, np.random.default_rng(0))
    return rows.matrix(features).reshape(len(model.classes), _DRAWS, len(features))


def most_telling(model: Model, features: Sequence[Name]) -> list[Name]:
    """Numeric features, best first, by how much knowing the class narrows them."""
    sample, priors = draws(model, features), model.prior_array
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
    bottom, lower, upper, top = np.quantile(draws(model, model.features), [0.001, 0.16, 0.84, 0.999], axis=1)
    fence = reach / 2 * (upper - lower)  # Heavy tails would squeeze the rest into a sliver.
    low, high = np.maximum(bottom, lower - fence).min(axis=0), np.minimum(top, upper + fence).max(axis=0)
    return np.column_stack([low - (high - low) / 25, high + (high - low) / 25])


def blends(model: Model) -> list[Blend]:
    """Each class as weighted Gaussians over the model's features; nothing if any class is something else."""
    gaussians = (part.gaussians_over(model.features) for part in model.parts.values())
    found = [[(weight, Normal(each.mean, each.covariance)) for weight, each in own] for own in gaussians]
    return found if all(found) else []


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
