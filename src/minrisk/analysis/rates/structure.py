"""What a model is made of, as far as the choice of a method depends on it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from minrisk.analysis.rates.normals import Normal
from minrisk.analysis.rates.on_line import Braid, Line
from minrisk.analysis.rates.strands import NormalStrand, ScipyStrand, Strand, angle_strand
from minrisk.arrays import Flags, Floats
from minrisk.densities.base import BaseDensity
from minrisk.densities.bernoulli import Bernoulli
from minrisk.densities.foreign import Foreign, SciPy
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.independent import Independent
from minrisk.densities.mixture import Mixture
from minrisk.errors import InputError, listing, warn
from minrisk.labels import Name
from minrisk.models.base import BaseModel
from minrisk.models.checks import check_model
from minrisk.models.model import Model
from minrisk.rows import Rows

_Model = TypeVar("_Model", bound=BaseModel)


def uncalibrated(model: _Model, *, say: bool = True) -> _Model:
    """The model as its densities have it, which is what every analysis here is about."""
    check_model(model)
    if not isinstance(model, Model) or model.calibration is None:
        return model
    if say:
        warn(
            "This analysis rests on the model's densities, and ignores its calibration. "
            "To see what the calibrated model really costs, use evaluate or score."
        )
    return model._with(calibration=None)  # type: ignore[return-value]


def require_two_classes(model: BaseModel, what: str) -> None:
    if len(model.classes) != 2:
        raise InputError(
            f"{what} needs two classes, but the model has {len(model.classes)}: {listing(model.classes)}. "
            "Make a model of two of them."
        )
    if not possible_classes(model).all():
        raise InputError(f"{what} needs two classes, but the network rules one out. Change its tables.")


def possible_classes(model: BaseModel) -> Flags:
    """Which classes have a likelihood. A state that a network never gives its variable has none."""
    return np.isfinite(getattr(model, "_log_marginal", np.zeros(len(model.classes))))


def priors_of(model: BaseModel) -> Floats:
    return np.array(list(model.priors.values()))


def modelled(model: BaseModel) -> tuple[Name, ...]:
    """The features that the likelihood depends on, in the model's order."""
    if not isinstance(model, Model):
        return model.features
    covered = set(model._modelled)
    return tuple(name for name in model.features if name in covered)


def rows_of(model: BaseModel, columns: Mapping[Name, Any], length: int) -> Rows:
    """Rows with these columns, and the model's other features not observed."""
    blank = np.full(length, np.nan)
    return Rows({name: columns.get(name, blank) for name in model.features}, length)


def leaves(
    density: BaseDensity, names: tuple[Name, ...] = ()
) -> Iterator[tuple[tuple[Name, ...], BaseDensity]]:
    """The densities that a product or mixture is built from, each with its features."""
    if isinstance(density, Independent):
        for own, part in density.parts.items():
            yield from leaves(part, own)
    elif isinstance(density, Mixture):
        for component in density.components:
            yield from leaves(component, component._names or names)
    else:
        yield names, density


def check_kinds(model: Model) -> None:
    """Refuse a feature that has probabilities in one place and densities in another."""
    discrete: dict[Name, bool] = {}
    for names, leaf in (each for part in model._parts.values() for each in leaves(part)):
        if isinstance(leaf, Gaussian | Bernoulli | SciPy):
            kind = leaf.discrete if isinstance(leaf, SciPy) else isinstance(leaf, Bernoulli)
            if mixed := [name for name in names if discrete.setdefault(name, kind) != kind]:
                raise InputError(
                    f"Feature {mixed[0]!r} is discrete in one density and continuous in another, and a "
                    "probability cannot be compared with a density. Make all of them one or the other."
                )


def normal_over(density: Independent, features: Sequence[Name]) -> Normal | None:
    """The moments of these features, if the parts that hold them are all Gaussian."""
    position = {name: index for index, name in enumerate(features)}
    mean, covariance = np.zeros(len(features)), np.zeros((len(features),) * 2)
    for names, part in density.parts.items():
        while isinstance(part, Mixture) and len(part.components) == 1 and part._names is None:
            part = part.components[0]
        if names[0] in position:
            if not isinstance(part, Gaussian) or not set(names) <= set(position):
                return None
            where = [position[name] for name in names]
            mean[where], covariance[np.ix_(where, where)] = part.mean, part.covariance
    return Normal(mean, covariance)


def normals(model: BaseModel) -> list[Normal] | None:
    """Each class's moments over the `modelled` features, if every class is one Gaussian."""
    if not isinstance(model, Model) or not model._modelled:
        return None
    found = [normal_over(part, modelled(model)) for part in model._parts.values()]
    return None if None in found else found  # type: ignore[return-value]


def line(model: BaseModel) -> Line | None:
    """The model's densities on a line, if it has one feature and that is continuous."""
    if not isinstance(model, Model) or len(model._modelled) != 1:
        return None
    try:
        return Line([_braid(part) for part in model._parts.values()])
    except _Discrete:
        return None


class _Discrete(Exception):
    """The density is over separate values."""


def _braid(density: BaseDensity, log_weight: float = 0.0) -> Braid:
    if isinstance(density, Independent):
        return _braid(*density.parts.values(), log_weight)  # type: ignore[call-arg, arg-type]
    if isinstance(density, Mixture):
        weighted = zip(density.weights, density.components, strict=True)
        return [each for w, part in weighted if w > 0 for each in _braid(part, log_weight + math.log(w))]
    return [(log_weight, _strand(density))]


def _strand(density: BaseDensity) -> Strand:
    if isinstance(density, Gaussian):
        return NormalStrand(float(density.mean[0]), math.sqrt(density.covariance[0, 0]))
    if isinstance(density, SciPy) and hasattr(density.source, "dist") and not density.discrete:
        return (
            angle_strand(density.source)
            if density.source.dist.name == "vonmises"
            else ScipyStrand(density.source)
        )
    if isinstance(density, Foreign) and not isinstance(density, SciPy):
        draws = np.sort(np.asarray(density._draw(2048, np.random.default_rng(0))[0], dtype=np.float64))
        if len(np.unique(draws)) > 2000:
            return Strand(lambda x: np.reshape(density.source.log_density(x[:, None]), -1), draws)
    raise _Discrete
