"""What "auto" does: it tries settings on held-out rows, and takes the simplest that scores like the best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from minrisk.arrays import Floats, log, spans
from minrisk.learning.cases import Cases
from minrisk.learning.components import Components
from minrisk.learning.covariance import Recipe
from minrisk.learning.em import ROUGH, Block, Estimate, mixtures, one_each
from minrisk.learning.folds import ENOUGH_ROWS, Folds
from minrisk.learning.options import Options
from minrisk.learning.tables import table_log_likelihood, tables_of
from minrisk.models.base import normalised

_POOLINGS = (0.0, 0.1, 0.4, 0.75)
_SHRINKAGES = (0.0, 0.02, 0.15, 0.5)
_FINE_SHRINKAGES = (0.0, 0.001, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_MIDDLE = Recipe("full", 0.1, 0.02)
_SHAPES = (("shared", 0.0), ("diagonal", 0.0), ("full", 0.0), ("full", 0.4))
_COMPONENTS = (1, 2, 3, 5, 8, 12, 20)
_ROWS_A_COMPONENT = 10
_WORTH_COMPONENTS = 0.05  # The share of the score that more components must save.
_MIXTURE_SHRINKAGE = 0.01  # Without some, a component can collapse onto a few rows.
_OPERATIONS = 2e10  # About what choosing a covariance may cost, beyond one fold.
_NEGLIGIBLE = 1e-7
_CELLS = 2**19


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
    first = as_stated(options)
    if not len(folds):
        return first
    d, rows = len(block.names), len(folds.cases)
    one_fold = (
        len(_recipes(options, 1))
        * len(block.classes)
        * first.components
        * d
        * (d * (d + rows / 2) if options.correlated else 10 * rows)
    )
    contest = _Contest(block, folds, options, min(ENOUGH_ROWS, _OPERATIONS / one_fold * rows / len(folds)))
    components = first.components
    if options.components == "auto":
        components = _choose_components(contest, np.bincount(folds.cases.labels.codes).max())
    best = contest.winner(contest.trials(components, _recipes(options, components)))
    return replace(best.choice, brier=contest.score(best))


class _Contest:
    """The same held-out rows for every setting."""

    def __init__(self, block: Block, folds: Folds, options: Options, enough: float) -> None:
        self.options, self._block, self._splits = options, block, list(folds.splits(enough))
        self._other_terms = [_other_terms(train, test, options.smoothing) for train, test in self._splits]
        weights = np.concatenate([test.mass for _, test in self._splits])
        self._weights = weights / weights.sum()
        self._estimates: dict[int, list[Estimate]] = {}

    def trials(self, components: int, recipes: Sequence[Recipe]) -> list[_Trial]:
        if components not in self._estimates:  # One run of EM serves every recipe, so it takes a middle one.
            allowed = _recipes(self.options, components)
            middle = _MIDDLE if self.options.covariance == "auto" else allowed[len(allowed) // 3]
            fit = Choice(middle, components).estimated
            self._estimates[components] = [
                fit(self._block, train, self.options.seed) for train, _ in self._splits
            ]
        by_fold = zip(self._estimates[components], self._splits, self._other_terms, strict=True)
        errors = np.hstack(
            [_briers(estimate, recipes, test, terms) for estimate, (_, test), terms in by_fold]
        )
        return [
            _Trial(Choice(recipe, components), each) for recipe, each in zip(recipes, errors, strict=True)
        ]

    def score(self, trial: _Trial) -> float:
        return float(self._weights @ trial.errors)

    def winner(self, trials: Sequence[_Trial], margin: float = 0.0) -> _Trial:
        """The first trial within one paired standard error of the best, or within `margin` of its score."""
        best = min(trials, key=self.score)
        differences = np.array([trial.errors for trial in trials]) - best.errors
        excess = differences @ self._weights
        standard_error = np.sqrt((differences - excess[:, None]) ** 2 @ self._weights / len(self._weights))
        allowed = np.maximum(standard_error, margin * self.score(best)) + _NEGLIGIBLE
        return trials[int((excess <= allowed).argmax())]


def _choose_components(contest: _Contest, rows: int) -> int:
    """Try more and more, each with a few recipes, until two steps in a row have not helped."""
    trials: list[_Trial] = []
    for components in _COMPONENTS:
        scores = list(map(contest.score, trials))
        stalled = len(scores) > 2 and min(scores[-2:]) > (1 - _WORTH_COMPONENTS) * min(scores[:-2])
        if stalled or (trials and components * _ROWS_A_COMPONENT > rows):
            break
        recipes = _recipes(contest.options, components)
        few = recipes[::3]
        if contest.options.covariance == "auto":
            few = [Recipe(*shape, recipes[0].shrinkage) for shape in _SHAPES]
        trials.append(min(contest.trials(components, few), key=contest.score))
    return contest.winner(trials, _WORTH_COMPONENTS).choice.components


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


def _briers(estimate: Estimate, recipes: Sequence[Recipe], test: Cases, other_terms: Floats) -> Floats:
    """The Brier score of each held-out row under each recipe, as (recipes, rows)."""
    rows, classes = other_terms.shape
    first = estimate.cooked(recipes[0])[0]
    size = first.covariance.size + rows * len(first.owner)
    scores = []
    for some in spans(len(recipes), max(_CELLS // size, 1)):
        gaussians = Components.stacked([estimate.cooked(recipe)[0] for recipe in recipes[some]])
        log_joint = gaussians.log_likelihood(test.numbers).T.reshape(-1, classes, rows) + other_terms.T
        misses = np.nan_to_num(normalised(log_joint), copy=False)
        misses[:, test.labels.codes, np.arange(rows)] -= 1
        scores.append(np.einsum("kcr,kcr->kr", misses, misses))
    return np.vstack(scores)
