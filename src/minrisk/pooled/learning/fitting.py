"""From chunks of rows to a pooled model."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, frozen
from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.labels import FrozenMap, Label
from minrisk.core.base.probabilities import class_priors, priors_by_class
from minrisk.core.decision.loss import Loss, aligned
from minrisk.core.kernels.threads import one_blas_thread
from minrisk.core.learning.checks import check_classes
from minrisk.core.learning.chunks import Chunk
from minrisk.core.learning.codes import announce_codes, undeclared_codes
from minrisk.core.learning.copies import check_near_copies
from minrisk.core.learning.folds import FEWEST_ROWS
from minrisk.core.learning.leaks import check_leaks
from minrisk.core.learning.packed import PackedRows, compacted, positions, recoded, sorted_labels
from minrisk.core.learning.rare_labels import with_rare_labels_pooled
from minrisk.core.learning.sample import Sample
from minrisk.core.learning.sources import Source
from minrisk.core.learning.statistics import Statistics, statistics_of
from minrisk.core.learning.usual import learned_schema
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.normalising import log_normalised, normalised
from minrisk.core.models.summary import ColumnUse
from minrisk.core.rows.schema import RARE, Field
from minrisk.pooled.inputs import InputDensity
from minrisk.pooled.learning.blanks import blanks_of, filled_with_real_values, with_variances
from minrisk.pooled.learning.held_out_costs import held_out_costs
from minrisk.pooled.learning.inputs import input_density, tilted
from minrisk.pooled.learning.lessons import lesson_rows
from minrisk.pooled.learning.masking import correction_of
from minrisk.pooled.learning.members import fitted_members
from minrisk.pooled.learning.monotone import directions
from minrisk.pooled.learning.points import coordinates
from minrisk.pooled.learning.pooling import Pool, pooled
from minrisk.pooled.learning.slimming import slimmed
from minrisk.pooled.learning.training import Deadline, Fitted, Training, distinct_cases, training_splits
from minrisk.pooled.model import Discriminative, Member
from minrisk.pooled.scorers.base import against_first, with_first
from minrisk.pooled.summary import MemberUse, PoolSummary

if TYPE_CHECKING:
    from minrisk.pooled.learner import PooledLearner

_WELL_SEEN = 20  # Rows of a category.
_MEMBERS_SHARE = 0.7  # Of the time budget. The rest is for pooling them, and for making the pool light.
_MOST_SCORES = 2**21  # Rows times classes.


def pooled_model(
    source: Source[Chunk], options: "PooledLearner", started: float
) -> tuple[PosteriorModel, Ints, Floats]:
    """The model; and the places and log posteriors of the rows that were held out.

    The time budget runs from `started`, by `time.monotonic`.
    """
    deadline = Deadline(started + _MEMBERS_SHARE * (options.time_budget or math.inf))
    statistics = source.reduce(partial(statistics_of, options=options))
    check_classes(statistics)
    uses = options.uses(statistics)
    leaks = check_leaks(statistics, uses)
    statistics = with_rare_labels_pooled(statistics, uses)
    cases, places = _sample(statistics, options.seed)
    check_near_copies(cases)
    announce_codes(undeclared_codes(statistics), "What it says of the class is learned apart from them.")
    with one_blas_thread():
        data, constant, rows = _prepared(statistics, cases, uses, options)
        priors = class_priors(constant.priors if options.priors is None else options.priors, constant.classes)
        loss = _checked_loss(options.loss, constant.classes)
        if len(cases) < statistics.rows:
            warn(
                f"The model was fitted to a sample of {len(cases):,} of the {statistics.rows:,} rows, in "
                "which rare classes are kept whole. Its priors are those of all the rows."
            )
        fits, importances = fitted_members(replace(data, deadline=deadline), options.method)
        data = replace(data, importances=importances)
        pool = pooled(data, fits.values())
        model = _with_members(constant, data, fits, pool, slim=options.method == "best")
    summary = PoolSummary(
        rows=statistics.rows,
        columns=uses,
        covariance="",
        target=statistics.layout.target,
        leaks=leaks,
        sampled=len(cases) if len(cases) < statistics.rows else None,
        members=tuple(map(MemberUse, fits, pool.weights.tolist(), pool.log_losses.tolist())),
        costs=held_out_costs(data, pool.held_out, priors, loss),
    )
    schema = learned_schema(statistics, uses).updated(_average_categories(model, data))
    model = model.replace(summary=summary, fitted_schema=schema)
    held_out = log_normalised(with_first(pool.held_out) + np.log(priors / data.shares))
    if options.priors is not None:
        model = cast("Discriminative", model.with_priors(options.priors))
    return model, places[rows[data.fold >= 0]], held_out


def _checked_loss(loss: Loss | None, classes: tuple[Label, ...]) -> Loss | None:
    if loss is not None and loss.numbers is None:
        raise InputError("fit measures the cost under a loss of plain numbers. For this one, use evaluate.")
    return None if loss is None else aligned(loss, classes)


def _sample(statistics: Statistics, seed: int) -> tuple[PackedRows, Ints]:
    """The sampled rows in the input's order, and their places in it. Of many classes there are fewer."""
    cases = statistics.sample.cases.take(np.argsort(statistics.sample.positions))
    size = _MOST_SCORES // len(statistics.classes)
    drawn = Sample.draw(cases, np.bincount(cases.labels.codes), 0, size, seed)
    return compacted(drawn.cases), np.sort(statistics.sample.positions)[drawn.positions]


def _prepared(
    statistics: Statistics, cases: PackedRows, uses: tuple[ColumnUse, ...], options: "PooledLearner"
) -> tuple[Training, Discriminative, Ints]:
    """The sample as members take it, a model with no members yet that reads rows so, and the rows used."""
    classes = sorted_labels(statistics.classes)
    columns = tuple(use.name for use in uses if use.role in ("number", "category"))
    tabled = [use.name for use in uses if use.role == "category"]
    categories = {name: statistics.labels_of(name, cases.rows.column(name).values) for name in tabled}
    numbers = dict(zip(cases.rows.numeric, cases.rows.numbers.T, strict=True))
    x = np.empty((len(cases), len(columns)), order="F")
    for index, name in enumerate(columns):
        if name in categories:
            codes = recoded(cases.rows.column(name), categories[name]).codes
            x[:, index] = np.where(codes < 0, np.nan, codes)
        else:
            x[:, index] = numbers[name]
    truth = recoded(cases.labels, classes).codes.astype(np.intp)
    rows, weights, keys = distinct_cases(x, truth, cases.mass, cases.keys)
    x, truth = np.asfortranarray(x[rows]), truth[rows]
    stated = directions(options.monotone or {}, uses, classes, statistics.layout.orders)
    # Ordered categories that must keep a direction are learned by their ranks, like numbers.
    ranked = stated.keys() & statistics.layout.orders.keys()
    levels = np.array([0 if name in ranked else len(categories.get(name, ())) for name in columns], np.intp)
    monotone = {columns.index(name): signs for name, signs in stated.items()}
    blanks = blanks_of(x, levels, monotone, np.random.default_rng(options.seed))
    splits = training_splits(truth, keys, options.seed)
    x, alike = filled_with_real_values(blanks, x), np.ones((len(splits), len(columns)))
    data = Training(x, levels, truth, weights, len(classes), splits, monotone, options.seed, alike)
    # The priors are the whole input's, since a sample has more of the rare classes.
    shares = statistics.weights[positions(classes, statistics.classes)] / statistics.weights.sum()
    constant = Discriminative(
        classes=classes,
        features=tuple(use.name for use in uses if use.role != "left out"),
        priors=priors_by_class(shares, classes),
        columns=columns,
        categories=FrozenMap(categories),
        members=(),
        offsets=against_first(np.log(shares)),
        blanks=blanks,
    )
    return data, constant, rows


def _with_members(
    model: Discriminative, data: Training, fits: dict[str, Fitted], pool: Pool, *, slim: bool
) -> Discriminative:
    if not fits:
        return model
    rng, weighted = data.rng(0), zip(fits.items(), pool.weights.tolist(), strict=True)
    members = tuple(Member(name, weight, fit.scorer) for (name, fit), weight in weighted if weight)
    offsets = pool.offsets + (1 - pool.weights.sum()) * data.prior_log_odds
    if slim := slim and len(data) >= FEWEST_ROWS and bool(members):
        terms = coordinates(data)
        lessons = lesson_rows(data, terms, rng)
        members, offsets, posterior = slimmed(data, members, offsets, lessons, pool.log_loss or 1.0)
    model = model.replace(members=members, offsets=frozen(offsets + model.offsets - data.prior_log_odds))
    model = model.replace(blanks=with_variances(model.blanks, model.plain_evidence, data.x, rng))
    if slim:
        model = model.replace(correction=correction_of(model, data, terms, lessons, posterior))
    finished = tuple(member._replace(scorer=member.scorer.finished()) for member in members)
    return model.replace(members=finished, inputs=_input_density(model, data, pool))


def _input_density(model: Discriminative, data: Training, pool: Pool) -> InputDensity:
    rng, priors, held = data.rng(7), model.prior_array, data.fold >= 0
    levels = np.array([len(model.categories.get(name, ())) for name in model.columns])
    density = input_density(data.x, levels, data.truth, data.weights, priors, rng)
    return tilted(
        density,
        lambda drawn: normalised(model.plain_evidence(drawn), model.log_priors),
        normalised(with_first(pool.held_out), np.log(priors / data.shares)),
        data.weights[held] * (priors / data.shares)[data.truth[held]],
        rng,
    )


def _average_categories(model: Discriminative, data: Training) -> Iterator[Field]:
    """Where a blank says something of its own, a new category is taken for the one that says least."""
    for column, name in enumerate(model.columns):
        if RARE not in model.categories.get(name, (RARE,)) and model.blanks.learned[column]:
            labels, seen = model.categories[name], ~np.isnan(data.x[:, column])
            counts = np.zeros((len(labels), data.classes))
            np.add.at(counts, (data.x[seen, column].astype(np.intp), data.truth[seen]), data.weights[seen])
            overall, sizes = counts.sum(axis=0) / counts.sum(), counts.sum(axis=1)
            log_losses = -np.log((counts + 1 / data.classes) / (sizes[:, None] + 1)) @ overall
            log_losses[sizes < min(_WELL_SEEN, sizes.max())] = np.inf
            yield Field(name, other=labels[log_losses.argmin()])
