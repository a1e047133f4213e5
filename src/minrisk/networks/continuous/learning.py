"""The parameters of a network with continuous nodes: by least squares, and by EM where cells are blank."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from minrisk.arrays import Floats, log
from minrisk.errors import InputError, listing, warn
from minrisk.networks import learning
from minrisk.networks.continuous.blocks import Block, Solved
from minrisk.networks.continuous.inference import in_chunks
from minrisk.networks.continuous.least_squares import log_likelihood, moments_of, regression_from
from minrisk.networks.graph import ancestors
from minrisk.networks.learning import Batches, Settings, WeightedCases
from minrisk.networks.schedule import Question
from minrisk.networks.structure import Structure


def learned(
    structure: Structure,
    batches: Batches,
    settings: Settings,
    random: "np.random.Generator",
    start: Structure | None = None,
) -> Structure:
    """The tables and regressions that fit the cases, for a network of any kind."""
    nodes = structure.gaussians
    if not nodes:
        return learning.learned(structure, batches, settings, random, start)
    mass, sums = batches.total(_column_sums).reshape(2, -1)
    *findings, count, weight = batches.total(partial(learning.observation_counts, structure.n))
    seen = {*np.flatnonzero(findings).tolist(), *structure.nothing.observed}
    if not mass.any() and not any(findings):
        raise InputError(
            f"No case has a finding to learn from. Give columns among {listing(structure.every)}."
        )
    lines = sorted(ancestors({v: n.continuous for v, n in enumerate(nodes)}, np.flatnonzero(mass).tolist()))
    informed = ancestors(structure.parents, [*seen, *(p for v in lines for p in nodes[v].discrete)])
    known = {*(structure.names[v] for v in informed), *(structure.continuous[v] for v in lines)}
    if silent := [name for name in structure.every if name not in known]:
        warn(f"The cases say nothing of {listing(silent)}, or of anything below, so those tables are kept.")
    tables = [structure.n + variable for variable in sorted(informed)]
    cells, _ = structure.cells(tables)
    pseudocounts = settings.smoothing + settings.prior_weight * structure.values[cells]
    origin = np.divide(sums, mass, out=np.zeros(len(nodes)), where=mass > 0)
    sizes = [len(nodes[v].sd) * (len(nodes[v].continuous) + 2) ** 2 for v in lines]
    counted = batches.total(partial(_of_complete_cases, structure, tables, lines, origin))
    floored: set[int] = set()
    pooling = settings.smoothing if settings.pooling is None else settings.pooling

    def maximised(current: Structure, totals: Floats) -> Structure:
        counts, *moments, _ = np.split(totals, np.cumsum([len(cells), *sizes]))
        fitted = list(nodes)
        floored.clear()
        for v, own in zip(lines, moments, strict=True):
            centre = origin[[*nodes[v].continuous, v]]
            fitted[v], flat = regression_from(nodes[v], own, centre, pooling, settings.prior_weight)
            floored.update([v] * flat)
        return learning.maximised(current, tables, counts + pseudocounts).with_gaussians(fitted)

    def of_complete_cases(current: Structure) -> float:
        counts, *moments, _ = np.split(counted, np.cumsum([len(cells), *sizes]))
        return float(counts[counts > 0] @ log(current.values[cells][counts > 0])) + sum(
            log_likelihood(current.gaussians[v], own, origin[[*nodes[v].continuous, v]])
            for v, own in zip(lines, moments, strict=True)
        )

    if counted[-1] == count:
        current = maximised(structure, counted)
    else:
        current = start or _symmetry_broken(structure, tables, sorted(informed - seen), random)
        previous = -math.inf
        for _ in range(settings.max_passes):
            expected = batches.total(partial(_of_incomplete_cases, current, tables, lines, origin, settings))
            if expected[-1] == -math.inf:
                if previous != -math.inf or not current.has_zeros.any():
                    raise InputError("Some cases lie too far out to have any density. Check their numbers.")
                warn("Some cases are impossible under the present tables, so EM starts without zeros.")
                current = learning.without_zeros(current, tables)
                previous = math.inf
                continue
            objective = float(expected[-1]) + of_complete_cases(current)
            current = maximised(current, counted + expected)
            if abs(objective - previous) <= settings.tolerance * weight:
                break
            previous = objective
        else:
            warn(f"EM stopped at max_passes={settings.max_passes}, before it settled. Allow more passes.")
    if floored:
        warn(
            f"In some states {listing(structure.continuous[v] for v in sorted(floored))} is constant, "
            "or an exact function of its parents, so its sd was raised just above 0. Give more cases, or "
            "more smoothing."
        )
    return current


def _column_sums(batch: WeightedCases) -> Floats:
    """For each continuous variable the weight of the cases that observe it, and then its weighted sum."""
    numbers = batch.cases.numbers
    return np.append(~np.isnan(numbers) @ batch.weights, np.nan_to_num(numbers) @ batch.weights)


def _part(
    structure: Structure, tables: Sequence[int], lines: Sequence[int], batch: WeightedCases, *, complete: bool
) -> WeightedCases:
    """The cases that observe every variable that is being learned, or the others."""
    cases, needed = batch.cases, {table - structure.n for table in tables} - structure.nothing.observed.keys()
    whole = (cases.codes >= 0).all(axis=0) & ~np.isnan(cases.numbers[list(lines)]).any(axis=0)
    chosen = (whole & (needed <= set(cases.variables))) == complete
    return WeightedCases(cases.take(chosen), batch.weights[chosen])


def _of_complete_cases(
    structure: Structure, tables: Sequence[int], lines: Sequence[int], origin: Floats, batch: WeightedCases
) -> Floats:
    """The counts of the tables, the moments of the regressions, and last the number of such cases."""
    batch = _part(structure, tables, lines, batch, complete=True)
    cases, found = batch.cases, [learning.counted(structure, tables, batch)]
    codes = dict.fromkeys(range(structure.n), 0) | dict(zip(cases.variables, cases.codes, strict=True))
    for variable in lines:
        node = structure.gaussians[variable]
        family = [*node.continuous, variable]
        centred = cases.numbers[family] - origin[family, None]
        found.append(moments_of(centred, node.cells(codes, len(cases)), len(node.sd), batch.weights).ravel())
    return np.concatenate([*found, [len(cases)]])


def _of_incomplete_cases(
    structure: Structure,
    tables: Sequence[int],
    lines: Sequence[int],
    origin: Floats,
    settings: Settings,
    batch: WeightedCases,
) -> Floats:
    """The E step: the same sums in expectation, and last the log-likelihood of these cases."""
    batch = _part(structure, tables, lines, batch, complete=False)

    def ask(wider: Structure, blocks: Sequence[Block]) -> Question:
        own = [table + len(blocks) for table in tables]
        return Question(wanted=(*own, *range(wider.n + structure.n, 2 * wider.n)))

    nodes, log_mass = structure.gaussians, 0.0
    counts = np.zeros(len(structure.cells(tables)[0]))
    moments = {v: np.zeros((len(nodes[v].sd), *[len(nodes[v].continuous) + 2] * 2)) for v in lines}
    for span, problem, beliefs in in_chunks(structure, batch.cases, ask, settings.max_memory, lines):
        weights = batch.weights[span]
        log_mass += float(beliefs.log_mass @ weights)
        ends = np.cumsum([len(counts), *(len(solved.log_density) for solved in problem.blocks)])
        shares, *by_block, _ = np.split(np.nan_to_num(beliefs.posteriors) * weights, ends)
        counts += shares.sum(axis=1)
        for solved, mass in zip(problem.blocks, by_block, strict=True):
            for v in solved.block.members:
                expected = _expected_moments(solved, [*nodes[v].continuous, v], origin, mass)
                np.add.at(moments[v], nodes[v].cells(solved.codes, len(mass)), expected)
    return np.concatenate([counts, *map(np.ravel, moments.values()), [log_mass]])


def _expected_moments(solved: Solved, family: Sequence[int], origin: Floats, mass: Floats) -> Floats:
    """Σ mass × E[z zᵀ] in each cell of the block's scope, where z is 1 and then the centred family."""
    z = np.stack([np.ones_like(mass), *(solved.means[v] - origin[v] for v in family)], axis=1)
    moments = (z * mass[:, None]) @ z.mT
    if hidden := [v for v in family if v in solved.block.hidden]:
        own = np.array([solved.block.hidden.index(v) for v in hidden])
        places = np.array([family.index(v) + 1 for v in hidden])
        spread = solved.covariances[:, :, own[:, None], own][solved.patterns]
        moments[:, places[:, None], places] += np.einsum("cr,rcij->cij", mass, spread)
    return np.asarray(moments)


def _symmetry_broken(
    structure: Structure, tables: list[int], hidden: Sequence[int], random: "np.random.Generator"
) -> Structure:
    """Perturb the children of any hidden variable whose states look alike, as EM would never part them."""
    nodes, stuck = list(structure.gaussians), []
    for variable in hidden:
        children = [v for v, node in enumerate(nodes) if variable in node.discrete]
        looks = [
            np.moveaxis(table.reshape(node.shape), node.discrete.index(variable), 0)
            for node in map(nodes.__getitem__, children)
            for table in (node.intercept, node.sd, *node.slopes)
        ]
        if learning.looks_alike(structure, tables, variable, looks):
            stuck.append(variable)
            for v in children:
                moves = nodes[v].sd * random.normal(0, 0.5, len(nodes[v].sd))
                nodes[v] = replace(nodes[v], intercept=nodes[v].intercept + moves)
    return learning.perturbed(structure, tables, stuck, random).with_gaussians(nodes)
