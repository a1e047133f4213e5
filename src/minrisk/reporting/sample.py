"""What the page decides afresh after each edit: groups of the rows, or else cases from the model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, Seed, log_sum_exp, picked
from minrisk.core.decision.decisions import bayes_decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import risks_and_gains
from minrisk.core.models.checks import likelihoods_of
from minrisk.core.models.generative import GenerativeModel
from minrisk.core.models.normalising import log_normalised, normalised
from minrisk.reporting.cost import Costs
from minrisk.reporting.grouping import alike_groups
from minrisk.reporting.packing import packed
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, counted
from minrisk.theory.rates.enumeration import Enumeration
from minrisk.theory.rates.points import Batch
from minrisk.theory.rates.simulation import Simulation

MOST_ROWS = 5000
MOST_NUMBERS = 2**17  # Rows × (classes + cells that differ by row).
_ESTIMATES = " They are weighted to give the figures above, and the effects of edits are estimates."
_TRIALS = (0.25, 0.5, 0.7, 1, 1.4, 2, 4)  # Factors on one class's costs.
_SPREAD = np.sqrt(1.5) * np.array([-1, 0, 1])  # Of mean 0 and variance 1.
_FARTHEST = -30  # A log-probability. One row beyond it would stretch its group's spread.
_SURE = -15  # A log-probability below which rows are alike.


class Sample(NamedTuple):
    """Cases to decide, each of which stands for `sizes` of them.

    `logs` (cases, classes) are the likelihoods, as any calibration corrects them. `mass` (cases, classes) is
    in proportion to the share of each class that a case stands for, or None where only the posterior can
    tell. `values` has those of each cell of the loss that differs by row.
    """

    logs: Floats
    mass: Floats | None
    sizes: Floats
    values: Sequence[Floats] = ()
    origin: str = ""

    def page_data(self, subject: Subject, costs: Costs) -> dict[str, Any]:
        return {
            "logs": packed(self.logs),
            "mass": None if self.mass is None else packed(self.mass),
            "sizes": packed(self.sizes),
            "mix": subject.mix.tolist(),
            "values": list(map(packed, self.values)),
            "figures": packed(np.r_[costs.value, costs.baseline, costs.shares]),
        }

    def loss(self, subject: Subject) -> Loss:
        table, actions, classes = subject.typical.as_mapping(), subject.loss.actions, subject.loss.classes
        for (action, label), values in zip(subject.varying, self.values, strict=True):
            table[actions[action]][classes[label]] = values
        return Loss(table)

    def trials(self, subject: Subject) -> Floats:
        """For each of some edits, the cost and then each action's share, as page/rule.js finds them."""
        posterior, loss = normalised(self.logs, subject.model.log_priors), self.loss(subject)
        if self.mass is None:
            weights = np.nan_to_num(posterior) * self.sizes[:, None]
            weights /= weights.sum()
        else:
            weights = self.mass / np.maximum(self.mass.sum(axis=0), 1e-300) * subject.mix
        posterior[np.isnan(posterior[:, 0])] = subject.model.prior_array
        found, shares = [], weights.sum(axis=1)
        for factor in _TRIALS:
            factors = np.where(np.arange(len(loss.classes)) == subject.sought, factor, 1.0)
            chosen = bayes_decisions(posterior * factors, loss).action_index
            cost = picked(risks_and_gains(weights * factors, loss, None)[0].T, chosen).sum()
            found.append(np.r_[cost, np.bincount(chosen, shares, len(loss.actions))])
        return np.array(found)


def sample_for(subject: Subject, costs: Costs) -> Sample:
    most = min(MOST_ROWS, MOST_NUMBERS // (len(subject.loss.classes) + len(subject.varying)))
    return _from_model(subject, costs, most) if subject.rows is None else _from_rows(subject, most)


def _raked(logs: Floats, mass: Floats, subject: Subject, costs: Costs) -> Floats:
    """The mass, reweighted a little so that under the stated numbers it gives the page's own figures."""
    priors, posterior, loss = subject.mix, normalised(logs, subject.model.log_priors), subject.loss
    mass = mass / np.maximum(mass.sum(axis=0), 1e-300)
    row, label = np.nonzero(mass * priors)
    weights, beliefs = mass[row, label] * priors[label], np.eye(len(priors))[label]
    posterior[np.isnan(posterior[:, 0])] = subject.model.prior_array
    chosen = bayes_decisions(posterior[row], loss).action_index
    bills = risks_and_gains(beliefs, loss, None)[0]
    paid = bills[np.arange(len(row)), chosen], bills[:, costs.baseline_action]
    figures = np.column_stack([beliefs, np.eye(len(loss.actions))[chosen], *paid])
    weights = _tilt(weights, figures, np.r_[priors, costs.shares, costs.value, costs.baseline])
    mass[row, label] = weights / priors[label]
    return np.asarray(mass)


def _tilt(weights: Floats, figures: Floats, totals: Floats) -> Floats:
    """The positive weights nearest these under which the figures have these totals, by Newton's method.

    Totals that the sample cannot reach leave the weights as they were.
    """
    usable = np.isfinite(totals) & np.isfinite(figures).all(axis=0) & figures.any(axis=0)
    scale = np.sqrt(weights @ figures[:, usable] ** 2) + 1e-300
    x, wanted, tilted = figures[:, usable] / scale, totals[usable] / scale, weights
    for _ in range(20):
        step = x @ np.linalg.lstsq(x.T * tilted @ x, wanted - tilted @ x, rcond=1e-10)[0]
        tilted = tilted * np.exp(step / max(np.abs(step).max(), 1))
        if np.abs(step).max() < 1e-10:
            return tilted
    return weights


def _from_rows(subject: Subject, most: int) -> Sample:
    """The means of groups of rows. The rows themselves serve only to find how well those stand for them."""
    assert subject.rows is not None
    count, classes = len(subject.rows), np.arange(len(subject.model.classes))
    truth = np.zeros(count, dtype=np.intp) if subject.labelled is None else subject.labelled.truth
    mass = None if subject.labelled is None else (truth[:, None] == classes).astype(np.float64)
    logs = subject.model.scaled_log_likelihood(subject.rows)
    rows = Sample(logs, mass, np.ones(count), list(subject.varying.values()))
    actions = bayes_decisions(normalised(logs, subject.model.log_priors), rows.loss(subject)).action_index
    priors = np.maximum(subject.model.log_priors, _SURE)  # An edit can raise a prior of 0.
    log_posterior = log_normalised(logs + priors)
    kinds, places = np.column_stack([actions, truth]), _places(subject, log_posterior)
    groups = alike_groups(kinds, places, most // len(_SPREAD))
    stand_ins = [_stand_ins(log_posterior[group], priors) for group in groups]
    copies = np.array([len(each) for each in stand_ins])

    def shared(totals: Floats) -> Floats:
        return np.asarray((totals.T / copies).T.repeat(copies, axis=0))

    pooled = Sample(
        np.concatenate(stand_ins),
        None if mass is None else shared(np.array([mass[group].sum(axis=0) for group in groups])),
        shared(np.array([len(group) for group in groups])),
        [_mean_values(values, groups).repeat(copies) for values in rows.values],
    )
    origin = (
        f"This page holds no single case, only averages over {counted(len(groups), 'group')} of ten or more "
        f"of the {count:,} cases. {_exactness(subject, rows, pooled)}"
    )
    if mass is None:
        origin += " The cost here is what the model expects of them."
    return pooled._replace(origin=origin)


def _places(subject: Subject, log_posterior: Floats) -> Floats:
    """Where each row lies: mainly by each class's chance times what is at stake in it, which decides."""
    chances = np.fmax(log_posterior, _SURE)
    if not subject.varying:
        return np.asarray(chances)
    fixed = np.abs(subject.matrix(dict.fromkeys(subject.varying, 0.0)))
    stakes = np.tile(fixed.sum(axis=0, where=fixed < np.inf), (len(chances), 1))
    sizes = [np.clip(np.abs(values), 1e-30, 1e30) for values in subject.varying.values()]
    for (_, label), size in zip(subject.varying, sizes, strict=True):
        stakes[:, label] += size
    weighed = chances + np.log(stakes + 1e-30)
    return np.column_stack([weighed - weighed.mean(axis=1, keepdims=True), *np.log(sizes) / 8, chances / 4])


def _stand_ins(log_posterior: Floats, log_priors: Floats) -> Floats:
    """The likelihoods of a few cases with the rows' mean, and their spread along its main axis.

    They are rounded, so that nobody can search for the rows that add up to them.
    """
    if not len(possible := log_posterior[~np.isnan(log_posterior[:, 0])]):
        return np.full((1, len(log_priors)), -np.inf)
    if (log_posterior == possible[0]).all():
        return np.asarray(possible[:1] - log_priors)
    if not np.isfinite(log_posterior).all():
        total = np.logaddexp.reduce(np.where(np.isnan(log_posterior), log_priors, log_posterior))
        return np.asarray((total[None] - total.max() - log_priors).round(3))
    logs = np.maximum(log_posterior, _FARTHEST) - log_priors
    logs -= logs.mean(axis=1, keepdims=True)
    _, sizes, axes = np.linalg.svd(logs - logs.mean(axis=0), full_matrices=False)
    spread = np.outer(_SPREAD, axes[0]) * sizes[0] / np.sqrt(len(logs))
    return np.asarray((logs.mean(axis=0) + spread).round(3))


def _mean_values(values: Floats, groups: Sequence[Ints]) -> Floats:
    """Each group's mean, to four digits unless all its rows have that value."""
    parts = (values[group] for group in groups)
    return np.array([own[0] if (own == own[0]).all() else float(f"{own.mean():.4g}") for own in parts])


def _exactness(subject: Subject, rows: Sample, pooled: Sample) -> str:
    truth, found = rows.trials(subject), pooled.trials(subject)
    gaps = np.abs(np.subtract(found, truth, out=np.zeros_like(truth), where=found != truth))
    tried = f"with the costs of “{subject.loss.classes[subject.sought]}” cases at a quarter to four times"
    if (gaps <= 1e-9 * np.abs(found)).all() and np.isfinite(gaps).all():
        return f"In trials {tried} what is stated, they gave the same results as the cases themselves."
    with np.errstate(all="ignore"):
        relative = np.fmax.reduce(gaps[:, 0] / np.abs(truth[:, 0]), initial=0)
    cost = f"{amount(100 * relative, 2)}%" if relative < 1 else amount(gaps[:, 0].max(), 2)
    return (
        f"So the results of edits are estimates. In trials {tried} what is stated, the cost was off by up to "
        f"{cost}, and an action's share by up to {amount(100 * gaps[:, 1:].max(), 2)} points. "
        "For exact figures, give the edited costs to “minrisk evaluate”."
    )


def _simulated_batches(model: GenerativeModel, most: int, seed: Seed) -> list[Batch]:
    """About as many rows from each class. A row counts for every class, in proportion to its likelihood."""
    if not model.parts:  # A network's inference is too dear to spend on rows that are not kept.
        even = model.with_priors(model.possible / model.possible.sum())
        logs = model.log_likelihood(even.sample(most, seed=seed))
        return [Batch(logs, -log_sum_exp(logs))]
    drawn = Simulation(model, seed).points().batches
    each = max(most // len(drawn), 1)
    return [Batch(batch.log_likelihood[:each], batch.log_weight[:each]) for batch in drawn]


def _from_model(subject: Subject, costs: Costs, most: int) -> Sample:
    """Every case that can occur, if they are few, and otherwise simulated ones."""
    model = likelihoods_of(subject.model, "An editor without rows", say=False)
    enumeration = Enumeration.of(model, model.deciding_features)
    if enumeration is not None and len(points := enumeration.points()) <= most:
        batches, simulated = list(points.batches), False
    else:
        batches, simulated = _simulated_batches(model, most, subject.seed), True
    logs = np.concatenate([batch.log_likelihood for batch in batches])
    mass = np.exp(np.concatenate([batch.log_mass for batch in batches]))
    logs, mass = logs[mass.any(axis=1)], mass[mass.any(axis=1)]
    if subject.model.calibration is not None:
        logs = subject.model.calibration.apply(logs, np.ones(len(logs)))
    origin = f"every kind of case that the model tells apart ({len(logs):,}), so its results are exact."
    if simulated:
        mass = _raked(logs, mass, subject, costs)
        origin = f"{len(logs):,} cases simulated from the model.{_ESTIMATES}"
    text = f"This page holds the likelihoods of {origin} It holds no real case."
    return Sample(logs, mass, np.ones(len(logs)), origin=text)
