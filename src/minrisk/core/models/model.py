"""A density and a prior for each class."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, Seed, frozen
from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError, listing
from minrisk.core.base.labels import FrozenMap, Label, Matcher, Name, distinct_labels, one_or_many
from minrisk.core.base.probabilities import Priors, generator, priors_by_class, sample_size
from minrisk.core.decision.decisions import Decisions, bayes_decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.densities.base import BaseDensity
from minrisk.core.densities.foreign import as_density
from minrisk.core.densities.gaussian import checked_covariance
from minrisk.core.densities.independent import Independent, categories_of, feature_names, over
from minrisk.core.densities.mixture import draw_from_each
from minrisk.core.densities.scoring_steps import make_room
from minrisk.core.models.calibration import Calibration
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.engine import Engine
from minrisk.core.models.far_rows import FAR, SharedCovariance
from minrisk.core.models.generative import GenerativeModel, RankedRows, with_classes
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import Value, added, each, joined
from minrisk.core.rows.columns import in_order
from minrisk.core.rows.schema import Schema
from minrisk.core.rows.table import Rows

if TYPE_CHECKING:
    import polars as pl

    from minrisk.core.models.novelty import Novelty
    from minrisk.core.models.shapley import Shapley


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Model(GenerativeModel):
    """A density and a prior for each class. State one here, or learn one with `fit`.

    Parameters
    ----------
    densities
        From each class to its density.
    priors
        From each class to its probability. They are equal if left out.
    features
        The features' names. Without them the model takes arrays only, and `features` holds positions.

    Attributes
    ----------
    classes, features
        Tuples of labels.
    priors, densities
        Mappings by class.
    summary, calibration
        What `fit` inferred and chose, and how it corrected the probabilities; otherwise None.

    Examples
    --------
    >>> model = mr.Model({"salmon": mr.Gaussian(4, sd=1), "sea bass": mr.Gaussian(7, sd=1.5)},
    ...                  priors={"salmon": 2 / 3, "sea bass": 1 / 3}, features=["lightness"])
    >>> model.posterior({"lightness": 5}).round(4)
    array([[0.8157, 0.1843]])
    """

    saved_as = "model"

    densities: Mapping[Label, Any]
    novelty: "Novelty | None" = None

    def __init__(
        self,
        densities: Mapping[Any, Any],
        *,
        priors: Priors | None = None,
        features: Iterable[Name] | None = None,
    ) -> None:
        if not isinstance(densities, Mapping) or len(densities) < 2:
            raise InputError("A Model takes a mapping from each of two or more classes to its density.")
        classes = distinct_labels(densities, "classes")
        names = None if features is None else feature_names(features)
        built = [as_density(density, len(names or ())) for density in densities.values()]
        order = names or next(
            (each.names or each.labels for each in built if each.names or each.labels), None
        )
        labelled, built = [each.labels for each in built], [each.ordered_as(order) for each in built]
        stated = [
            new if own else old for own, new, old in zip(labelled, built, densities.values(), strict=True)
        ]
        names = _own_features(built) if names is None else names
        parts = _over_features(dict(zip(classes, built, strict=True)), names)
        vars(self).update(
            classes=classes,
            features=names,
            priors=priors_by_class(
                np.full(len(classes), 1 / len(classes)) if priors is None else priors, classes
            ),
            densities=FrozenMap(zip(classes, stated, strict=True)),
            parts=FrozenMap(parts),
            categories=FrozenMap(categories_of(list(parts.values()))),
        )

    def with_noise(self, noise: Mapping[Any, Any]) -> "Model":
        """The model of measurements that carry Gaussian noise with mean zero: Σ becomes Σ + S.

        `noise` maps a feature to its noise's variance, or a tuple of features to their covariance.
        """
        if not hasattr(noise, "items"):
            raise InputError("`with_noise` takes a mapping from each noisy feature to its noise's variance.")
        covariance = np.zeros((len(self.features),) * 2)
        for key, stated in noise.items():
            where = self.positions(key if isinstance(key, tuple) else (key,))
            labels = [self.features[position] for position in where]
            spread = checked_covariance(in_order(stated, labels, "The noise"), len(where))
            spread = np.diag(spread) if spread.ndim == 1 else spread
            if np.linalg.eigvalsh(spread)[0] < -1e-12 * np.abs(spread).max():
                raise InputError(f"The noise of {key!r} has a negative variance. Give a valid covariance.")
            covariance[np.ix_(where, where)] += spread
        noisy = []
        for part in self.parts.values():
            where = self.positions(part.features)
            noisy.append(part.with_noise(covariance[np.ix_(where, where)]))
        return self.with_parts(noisy, self.features).replace(
            calibration=self.calibration, novelty=self.novelty
        )

    def marginal(self, features: Name | Iterable[Name]) -> "Model":
        """The model of these features alone. It answers as this one does when the rest are not observed."""
        positions = self.positions(one_or_many(features))
        kept = tuple(self.features[position] for position in positions)
        parts = [
            part.marginal([index for index, name in enumerate(part.features) if name in kept])
            for part in self.parts.values()
        ]
        if not any(isinstance(name, str) for name in kept):  # Positions count from 0 again.
            parts = [
                Independent({tuple(map(kept.index, names)): density for names, density in part.parts.items()})
                for part in parts
            ]
            kept = tuple(range(len(kept)))
        calibration = self.calibration
        if calibration is not None:
            share = parts[0].dimension / max(len(self.modelled), 1)
            calibration = Calibration(calibration.slope, tuple(share * b for b in calibration.offsets))
        return self.with_parts(parts, kept).replace(calibration=calibration, novelty=self.novelty)

    def sample(self, n: int, *, seed: Seed = None) -> "pl.DataFrame":
        """Draw n rows: a Polars frame of the features, and the true class in the last column, `class`."""
        rng = generator(seed)
        which = rng.choice(len(self.classes), size=sample_size(n), p=list(self.priors.values()))
        return with_classes(self.draw(which, rng), self, which)

    def draw(self, which: Ints, rng: "np.random.Generator") -> Rows:
        """Rows of which the i-th is drawn from class `which[i]`. Ignored features are left unobserved."""
        drawn = draw_from_each(list(self.parts.values()), which, rng)
        blank = np.full(len(which), np.nan)
        return Rows({name: drawn.get(name, blank) for name in self.features}, len(which))

    def draw_from(self, label: int, n: int, rng: "np.random.Generator") -> Rows:
        return self.draw(np.full(n, label), rng)

    def ranked(self, rows: Rows) -> RankedRows:
        known, names = self.known(rows.select(self.modelled)), {name: name for name in self.modelled}
        owners, cut = np.arange(len(self.classes)), self.novelty.cut if self.novelty else None
        return RankedRows(list(self.parts.values()), owners, known, names, cut)

    @cached_property
    def modelled(self) -> tuple[Name, ...]:
        """The features that the densities cover. A fit ignores constant and duplicated ones."""
        covered = set(self.parts[self.classes[0]].features)
        return tuple(name for name in self.features if name in covered)

    @cached_property
    def values(self) -> Mapping[Name, tuple[Label, ...]]:
        leaves = (leaf for part in self.parts.values() for leaf in part.leaves())
        numeric = {name for names, leaf in leaves if not leaf.probability_tables() for name in names}
        return {name: self.categories.get(name, (0, 1)) for name in self.modelled if name not in numeric}

    def _own_schema(self) -> Schema:
        return self._typed_schema(self.values)

    def calibrated(self, calibration: Calibration, priors: Priors, floor: float = 0.0) -> "Model":
        return self.with_priors(priors).replace(calibration=calibration)

    def positions(self, names: Sequence[Name]) -> list[int]:
        matcher = Matcher(self.features)
        positions = [matcher.index(name, "features") for name in names]
        if len(set(positions)) < len(positions):
            raise InputError(f"A feature stands twice in {listing(names)}. Name each once.")
        return positions

    def with_parts(self, parts: Sequence[Independent], features: tuple[Name, ...]) -> "Model":
        """A model of other densities, which are unwrapped where one covers all the features."""
        densities = []
        for part in parts:
            names, density = next(iter(part.parts.items()), ((), part))
            whole = len(names) == len(features) > 0
            densities.append(density.marginal(list(map(names.index, features))) if whole else part)
        model = Model(dict(zip(self.classes, densities, strict=True)), priors=self.priors, features=features)
        renumbered = features != self.features and not any(isinstance(name, str) for name in features)
        dropped = set(self.features) - (set() if renumbered else set(features))
        kept = (field for field in self.fitted_schema.values() if field.name not in dropped)
        return model.replace(fitted_schema=Schema(kept))

    @property
    def _new_likelihoods(self) -> bool:
        return type(self) is Model

    @cached_property
    def _likelihood_engine(self) -> Engine:
        return Engine(list(self.parts.values()), None, None)

    @cached_property
    def _posterior_engine(self) -> Engine:
        return Engine(list(self.parts.values()), self.log_priors, self.calibration, self.schema)

    def _decide(self, rows: Rows, loss: Loss) -> Decisions:
        if loss.kernel_matrix is None:
            return super()._decide(rows, loss)
        result = self._posterior_engine.run(rows, self.known, loss.kernel_matrix)
        if result is None or result[3]:
            self.schema.warn_if_far_out(rows)
        if result:
            return Decisions(result[0], loss, result[1], result[2])
        return bayes_decisions(super()._posterior(rows), loss)

    def action_index(self, rows: Any, loss: Loss | None = None) -> Ints:
        costs = self.aligned_loss(loss)
        table = self.read(rows, costs.columns)
        if costs.kernel_matrix is None:
            return self._decide(table, costs).action_index
        if result := self._posterior_engine.run(table, self.known, costs.kernel_matrix, True):
            return frozen(result[1])
        return bayes_decisions(super()._posterior(table), costs).action_index

    def _posterior(self, rows: Rows) -> Floats:
        result = self._posterior_engine.run(rows, self.known)
        return result[0] if result else super()._posterior(rows)

    def log_likelihood(self, rows: Any) -> Floats:
        """ln p(x | class), of shape (rows, classes), with what was not observed integrated out."""
        table = self.read(rows)
        result = self._likelihood_engine.run(table, self.known)
        return result[0] if result else self.plain_log_likelihood(table)

    def plain_log_likelihood(self, rows: Rows) -> Floats:
        """By each density's own NumPy code, which covers every model and which the kernel must match."""
        known, logs = self.known(rows.select(self.modelled)), np.empty((len(self.parts), len(rows)))
        for label, part in enumerate(self.parts.values()):
            logs[label] = part.log_density_at(known)
        return logs.T

    def scaled_log_likelihood(self, rows: Any) -> Floats:
        table = self.read(rows)
        table = table if self.calibration is None else self.known(table)
        logs = self.log_likelihood(table)
        if (logs[:, 0] < FAR).any() and self._shared_covariance:
            far = np.flatnonzero(logs.max(axis=1) < FAR)
            with np.errstate(over="ignore", invalid="ignore"):  # A row that overflows even so has no answer.
                logs[far] = self._shared_covariance.relative_log_likelihood(self.known(table.take(far)))
        return logs if self.calibration is None else self.calibration.apply(logs, self.share_observed(table))

    def plan(self, inputs: Inputs) -> Value:
        parts = list(self.parts.values())
        make_room(inputs, [g for part in parts for _, leaf in part.leaves() for _, g in leaf.gaussians()])
        if shared := self._shared_covariance:
            logs = shared.plan(inputs, self.categories)
        else:
            logs = joined(part.plan(inputs, part.features, self.categories) for part in parts)
        if self.calibration is None:
            return logs

        def read(name: Name) -> Value:
            if name in self.categories:
                return inputs.category(name, self.categories[name])
            return inputs.yes_or_no(name) if name in self.values else inputs.number(name)

        seen = len(self.modelled) - added([each("is_blank", read(name)) for name in self.modelled])
        return self.calibration.plan(logs, seen / max(len(self.modelled), 1))

    @cached_property
    def _shared_covariance(self) -> SharedCovariance | None:
        return SharedCovariance.of(list(self.parts.values()))

    def share_observed(self, rows: Rows) -> Floats:
        """For each row that has been through `known`, the share of the modelled features that it has."""
        counts = sum((rows.observed(name) for name in self.modelled), np.zeros(len(rows)))
        return counts / max(len(self.modelled), 1)

    def _shares(self, label: int, rows: Rows, shapley: "Shapley") -> dict[Name, Floats]:
        return shapley.of_density(self.parts[self.classes[label]], rows)

    def _tables(self) -> list[Table]:
        rows = [
            [str(label), self.priors[label], "; ".join(dict.fromkeys(_titles(part.parts.values())))]
            for label, part in self.parts.items()
        ]
        named = any(isinstance(name, str) for name in self.features)
        features = listing(self.features) if named else f"{len(self.features)} unnamed features"
        kind = "Model" if self.calibration is None else "Calibrated model"
        return [Table(f"{kind} of {features}", ["class", "prior", "density"], rows)]


def _titles(densities: Iterable[BaseDensity]) -> list[str]:
    parts = list(densities)
    return [part.title if len(parts) == 1 else type(part).__name__ for part in parts]


def with_densities(model: PosteriorModel, what: str) -> Model:
    """The model itself if it is made of densities. Otherwise the one refusal of `what` needs them."""
    if not isinstance(model.generative(what), Model):
        raise InputError(
            f"{what} needs a density for each class, which this model does not have. "
            "State a Model, or fit one with method='gaussian' (--method gaussian)."
        )
    return cast(Model, model)


def _own_features(densities: Sequence[BaseDensity]) -> tuple[Name, ...]:
    """The names that the densities bring, or else positions."""
    names = next((density.names for density in densities if density.names is not None), None)
    if names is not None and any(isinstance(name, str) for name in names):
        return names
    return tuple(range(densities[0].dimension))


def _over_features(
    densities: Mapping[Label, BaseDensity], features: tuple[Name, ...]
) -> dict[Label, Independent]:
    """Each class's density over named features, checked to cover the same ones."""
    parts: dict[Label, Independent] = {}
    for label, density in densities.items():
        if density.names is None and density.dimension != len(features):
            raise InputError(
                f"The density of {label!r} has {density.dimension} features, but the model has "
                f"{len(features)}: {listing(features)}. Give every class the same features."
            )
        parts[label] = over(features, density)
        first, covered = next(iter(parts)), set(parts[label].features)
        if others := covered - set(features):
            raise InputError(
                f"The density of {label!r} has {listing(sorted(others, key=str))}, which is not among the "
                f"features {listing(features)}. Give every class the same features."
            )
        if differing := covered ^ set(parts[first].features):
            raise InputError(
                f"Of {first!r} and {label!r}, only one has a density for "
                f"{listing(sorted(differing, key=str))}. Give every class the same features."
            )
    return parts
