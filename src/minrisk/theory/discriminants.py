"""Discriminant functions, and the nearest-mean rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from minrisk.core.base.arrays import Floats, frozen
from minrisk.core.base.display import Displayed, Table
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import FrozenMap, Label, Name, fold
from minrisk.core.densities.gaussian import Gaussian
from minrisk.core.densities.independent import Independent
from minrisk.core.models.checks import as_model, likelihoods_of, require_two_classes
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.model import Model, with_densities
from minrisk.core.plans.inputs import column_name
from minrisk.core.rules.bayes import BayesRule
from minrisk.theory.rates.normals import Normal
from minrisk.theory.rates.structure import normal_over, normals

_CASES = {1: "Σ = σ²I in every class", 2: "one Σ for all classes", 3: "a Σ for each class"}
_NO_AND_YES = ((0, 1), ("0", "1"), ("no", "yes"), ("n", "y"), ("false", "true"))


@dataclass(frozen=True, eq=False)
class Exponents:
    """Classes whose log-likelihood is quadratic: Gaussian in some features, and yes/no in the others."""

    features: tuple[Name, ...]
    gaussian: list[int]  # Positions among the features.
    binary: list[int]
    normals: list[Normal]
    chances: Floats  # (classes, binary features)

    @classmethod
    def of(cls, model: PosteriorModel) -> "Exponents | None":
        if not model.parts:
            return None
        features, flags = model.features, [_chances(part) for part in model.parts.values()]
        binary = [name for name in features if name in flags[0]]
        rest = [name for name in model.modelled if name not in flags[0]]
        found = [normal for part in model.parts.values() if (normal := normal_over(part, rest))]
        if len(found) < len(flags) or any(each.keys() != flags[0].keys() for each in flags):
            return None
        chances = np.array([[each[name] for name in binary] for each in flags])
        if ((chances == 0) | (chances == 1)).any():
            return None
        position = features.index
        return cls(features, list(map(position, rest)), list(map(position, binary)), found, chances)

    def spread(self, square: Floats, gaussian: Floats, binary: Floats) -> tuple[Floats, Floats]:
        """A matrix and a vector over all the features, from their parts."""
        quadratic, linear = np.zeros((len(self.features),) * 2), np.zeros(len(self.features))
        quadratic[np.ix_(self.gaussian, self.gaussian)] = (square + square.T) / 2 + 0.0
        linear[self.gaussian], linear[self.binary] = gaussian + 0.0, binary
        return frozen(quadratic), frozen(linear)

    @property
    def case(self) -> int | None:
        if not self.gaussian:
            return None
        first = self.normals[0].covariance
        if not all(alike(each.covariance, first) for each in self.normals):
            return 3
        return 1 if alike(first, first[0, 0] * np.eye(len(first))) else 2


def alike(one: Floats, other: Floats) -> bool:
    """Whether two positive definite matrices differ only by rounding, whatever the features' units."""
    scale = np.sqrt(np.abs(one.diagonal()))
    return bool((np.abs(one - other) <= 1e-14 * np.outer(scale, scale)).all())


def _chances(density: Independent) -> dict[Name, float]:
    """P(yes) of each yes/no feature, whether it is a Bernoulli or a table of two such values."""
    chances: dict[Name, float] = {}
    for names, part in density.parts.items():
        for name, stated in zip(names, part.probability_tables(), strict=False):
            table = {fold(v) if isinstance(v, str) else v: p for v, p in stated.items()}
            chances.update((name, table[yes]) for no, yes in _NO_AND_YES if table.keys() == {no, yes})
    return chances


@dataclass(frozen=True, eq=False, repr=False)
class Discriminants(Displayed):
    """Each class's discriminant g(x) = xᵀ `quadratic` x + `linear`ᵀx + `constant`. The greatest decides.

    Attributes
    ----------
    case
        1 if the Gaussian features have Σ = σ²I in every class, 2 if they share any Σ, and 3 if they do not.
        None if there are no coefficients or no Gaussian features.
    quadratic, linear, constant
        The coefficients by class, over `features`, without the terms that all classes share. Gaussian and
        yes/no features have them; for other models the mappings are empty.
    """

    features: tuple[Name, ...]
    case: int | None
    quadratic: Mapping[Label, Floats]
    linear: Mapping[Label, Floats]
    constant: Mapping[Label, float]
    _model: PosteriorModel

    def values(self, rows: Any) -> Floats:
        """ln p(x | class) + ln P(class), as (rows, classes), for any model, with any calibration.

        This differs from the coefficients' sum by a term that all classes share. Unlike that sum, it
        allows for missing features and loses nothing to a large offset. Under a shared covariance, a row
        thousands of deviations from every class is given without the quadratic term.
        """
        return self._model.scaled_log_likelihood(rows) + self._model.log_priors

    def dichotomizer(self, rows: Any) -> Floats:
        """g₁ − g₂ of two classes, as (rows,): the log posterior odds of the first."""
        require_two_classes(self._model, "A dichotomizer")
        with np.errstate(invalid="ignore"):
            return np.asarray(np.subtract(*self.values(rows).T))

    def _tables(self) -> list[Table]:
        if not self.linear:
            title = "Discriminants ln p(x | class) + ln P(class), which have no coefficients here"
            return [Table(title if self._model.parts else f"{title}. For those, fit with method='gaussian'.")]
        curved, names = self.case == 3, list(map(column_name, self.features[:8]))
        title = "Quadratic discriminants" if curved else "Linear discriminants"
        title += "" if self.case is None else f" (case {self.case}: {_CASES[self.case]})"
        products = list(zip(*np.triu_indices(len(names)), strict=True)) if curved and len(names) < 4 else []
        if len(names) < len(self.features) or (curved and not products):
            title += ", some of the terms"
        terms = [f"{names[i]}²" if i == j else f"{names[i]} × {names[j]}" for i, j in products]
        rows = [
            [
                str(label),
                *(float(self.quadratic[label][i, j] * (1 + (i != j))) for i, j in products),
                *self.linear[label][: len(names)].tolist(),
                self.constant[label],
            ]
            for label in self.linear
        ]
        return [Table(title, ["class", *terms, *names, "constant"], rows)]


def discriminants(model: PosteriorModel) -> Discriminants:
    """The discriminants for least error: their values for any model, and coefficients where they exist.

    Examples
    --------
    >>> mr.discriminants(mr.Model({"a": mr.Gaussian([0, 0], sd=1), "b": mr.Gaussian([2, 1], sd=1)}))
    Linear discriminants (case 1: Σ = σ²I in every class)
      class  x0  x1  constant
      a       0   0   -0.6931
      b       2   1    -3.193
    """
    model = as_model(model).unaffected("A discriminant")
    exponents = Exponents.of(model)
    if exponents is None:
        return Discriminants(model.features, None, FrozenMap(), FrozenMap(), FrozenMap(), model)
    quadratic, linear, constant, curved = {}, {}, {}, exponents.case == 3
    rule = BayesRule.of(model, np.empty(0))
    classes = zip(model.classes, exponents.normals, exponents.chances, rule.log_priors, strict=True)
    for label, normal, p, log_prior in classes:
        whiten = normal.whitener
        centre = whiten @ normal.mean
        square = -whiten.T @ whiten / 2 * curved
        terms = square, whiten.T @ centre, np.log(p / (1 - p))
        quadratic[label], linear[label] = exponents.spread(*(rule.slope * each for each in terms))
        volume = np.log(whiten.diagonal()).sum() * curved
        constant[label] = float(log_prior + rule.slope * (volume - centre @ centre / 2 + np.log1p(-p).sum()))
    return Discriminants(
        model.features, exponents.case, FrozenMap(quadratic), FrozenMap(linear), FrozenMap(constant), model
    )


def nearest_mean(model: Model, *, metric: Literal["euclidean", "mahalanobis"] = "euclidean") -> Model:
    """The rule that takes the class whose mean is nearest, as a model: template matching.

    Its priors are equal and its classes share a covariance. For "mahalanobis" that is the classes' own,
    averaged by their priors; for "euclidean" it is the mean of those variances times the identity.

    Examples
    --------
    >>> a, b = (mr.Gaussian(mean, covariance=[[1.1, 0.3], [0.3, 1.9]]) for mean in ([0, 0], [3, 3]))
    >>> model = mr.Model({"a": a, "b": b})
    >>> [mr.nearest_mean(model, metric=m).decide([1, 2.2]).action[0] for m in ("euclidean", "mahalanobis")]
    ['b', 'a']
    """
    if metric not in ("euclidean", "mahalanobis"):
        raise InputError(f"The metric is {metric!r}. Use 'euclidean' or 'mahalanobis'.")
    model = with_densities(likelihoods_of(model, "A nearest-mean rule"), "A nearest-mean rule")
    if not (classes := normals(model)):
        raise InputError(
            "A nearest-mean rule needs one Gaussian for each class. Keep such features with model.marginal."
        )
    pooled = np.tensordot(model.prior_array, [each.covariance for each in classes], axes=1)
    covariance, used = pooled if metric == "mahalanobis" else pooled.diagonal().mean(), model.modelled
    parts = [Independent({used: Gaussian(each.mean, covariance=covariance)}) for each in classes]
    return model.with_parts(parts, model.features).with_priors(np.full(len(parts), 1 / len(parts)))
