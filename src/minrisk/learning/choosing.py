"""What "auto" does: it tries settings on held-out rows, and takes the simplest that scores like the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from minrisk.arrays import Floats, log
from minrisk.learning.cases import Cases
from minrisk.learning.covariance import Recipe
from minrisk.learning.em import ROUGH, Block, Estimate, mixtures, one_each
from minrisk.learning.folds import ENOUGH_ROWS, Folds
from minrisk.learning.options import Options
from minrisk.learning.tables import table_log_likelihood, tables_of
from minrisk.models.base import normalised

_POOLINGS = (0.0, 0.1, 0.4, 0.75)
_SHRINKAGES = (0.0, 0.02, 0.15, 0.5)
_FINE_SHRINKAGES = (0.0, 0.001, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_COMPONENTS = (2, 3, 5, 8, 12, 20)
_ROWS_A_COMPONENT = 10
_MIXTURE_SHRINKAGE = 0.01  # Without some, a component can collapse onto a few rows.
_OPERATIONS = 2e10  # About what choosing a covariance may cost, beyond one fold.


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    components: int = 1
    brier: float | None = None

    def estimated(self, block: Block, cases: Cases, seed: int) -> Estimate:
        """A quick fit to part of the sample."""
        if self.components == 1:
            return one_each(block.of_sample(cases, 1), self.recipe, ROUGH)
        return mixtures(block, cases, self.recipe, self.components, seed, ROUGH)


@dataclass(frozen=True, eq=False)
class _Trial:
    choice: Choice
    errors: Floats  # The Brier score of each held-out row.


def as_stated(options: Options) -> Choice:
    """The choice where nothing is left to choose, or no rows can be held out."""
    components = 1 if options.components == "auto" else options.components
    return Choice(_recipes(options, components)[0], components)


def choose(block: Block, folds: Folds, options: Options) -> Choice:
    if not len(folds):
        return as_stated(options)
    classes, d = len(block.classes), len(block.names)
    first = as_stated(options)
    one_fold = len(_recipes(options, 1)) * classes * first.components * d**2 * (d + len(folds.cases) / 2)
    splits = list(folds.splits(min(ENOUGH_ROWS, _OPERATIONS / one_fold * len(folds.cases) / len(folds))))
    weights = np.concatenate([test.mass for _, test in splits])
    weights /= weights.sum()
    rest = [_other_terms(train, test, options.smoothing) for train, test in splits]

    def best_with(components: int) -> _Trial:
        recipes = _recipes(options, components)
        # One run of EM serves every recipe, so it takes a middle one.
        middle = Recipe("full", 0.1, 0.02) if options.covariance == "auto" else recipes[len(recipes) // 3]
        errors = []
        for (train, test), terms in zip(splits, rest, strict=True):
            estimate = Choice(middle, components).estimated(block, train, options.seed)
            errors.append([_brier(estimate, recipe, test, terms) for recipe in recipes])
        trials = [_Trial(Choice(r, components), e) for r, e in zip(recipes, np.hstack(errors), strict=True)]
        return _simplest_of_the_best(trials, weights)

    trials = [best_with(first.components)]
    for components in _COMPONENTS if options.components == "auto" else ():
        scores = [weights @ trial.errors for trial in trials]
        too_many = components * _ROWS_A_COMPONENT > np.bincount(folds.cases.labels.codes).max()
        if too_many or min(scores[-2:]) > 0.98 * min(scores[:-2], default=np.inf):
            break
        trials.append(best_with(components))
    best = _simplest_of_the_best(trials, weights)
    return replace(best.choice, brier=float(weights @ best.errors))


def _recipes(options: Options, components: int) -> list[Recipe]:
    """The recipes that the options allow, the simplest first."""
    least = 0.0 if components == 1 else _MIXTURE_SHRINKAGE
    if options.covariance == "spherical":
        return [Recipe("spherical")]
    if "shrinkage" in options.left_to_choose:
        grid = _SHRINKAGES if options.covariance == "auto" else _FINE_SHRINKAGES
        shrinkages = sorted({max(shrinkage, least) for shrinkage in grid})
    else:
        shrinkages = [least if options.shrinkage is None else float(options.shrinkage)]
    if options.covariance != "auto":
        return [Recipe(options.covariance, 0.0, shrinkage) for shrinkage in shrinkages]
    plain, *shrunk = shrinkages
    return [
        *(Recipe(structure, 0.0, plain) for structure in ("shared", "diagonal")),
        *(Recipe("shared", 0.0, shrinkage) for shrinkage in (*shrunk, *([0.9] if shrunk else []))),
        *(Recipe("diagonal", 0.0, shrinkage) for shrinkage in shrunk[1:]),
        *(Recipe("full", pooling, shrinkage) for shrinkage in shrinkages for pooling in _POOLINGS),
    ]


def _other_terms(train: Cases, test: Cases, smoothing: float) -> Floats:
    """The held-out rows' log joint (rows, classes) without the numeric columns."""
    priors = np.bincount(train.labels.codes, train.mass)
    return table_log_likelihood(tables_of(train, smoothing), test) + log(priors)


def _brier(estimate: Estimate, recipe: Recipe, test: Cases, other_terms: Floats) -> Floats:
    log_joint = estimate.cooked(recipe)[0].log_likelihood(test.numbers) + other_terms
    misses = np.nan_to_num(normalised(log_joint), copy=False)
    misses[np.arange(len(test)), test.labels.codes] -= 1
    return np.asarray(np.einsum("ij,ij->i", misses, misses))


def _simplest_of_the_best(trials: Sequence[_Trial], weights: Floats) -> _Trial:
    """The first trial that is within one standard error of the best, comparing them row by row."""
    errors = np.array([trial.errors for trial in trials])
    differences = errors - errors[(errors @ weights).argmin()]
    excess = differences @ weights
    standard_error = np.sqrt((differences - excess[:, None]) ** 2 @ weights / len(weights))
    return trials[int((excess <= standard_error + 1e-7).argmax())]
