"""The tables of a given graph from cases: by counting, and by EM where cells are blank."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.arrays import Floats, log, spans
from minrisk.errors import InputError, listing, warn
from minrisk.labels import Name
from minrisk.networks.cases import Cases, coded_cases, find_columns
from minrisk.networks.graph import ancestors
from minrisk.networks.routes import Route, choose_route
from minrisk.networks.schedule import Question
from minrisk.networks.structure import Structure
from minrisk.rows import as_rows

_CHUNK_ENTRIES = 2**21
_BLEND = 0.01


@dataclass(frozen=True)
class Settings:
    """The options of `Network.fit`."""

    smoothing: float
    prior_weight: float
    max_passes: int
    tolerance: float
    max_memory: float

    def __post_init__(self) -> None:
        for name in ("smoothing", "prior_weight", "tolerance"):
            if not isinstance(value := getattr(self, name), numbers.Real) or not 0 <= float(value) < math.inf:
                raise InputError(f"{name} is {value!r}. Give a finite number, 0 or more.")


def weighted_cases(structure: Structure, data: Any, weights: Any) -> tuple[Cases, Floats]:
    """The cases of positive weight, and their weights, given as numbers or as the name of a column."""
    column: Name = weights if isinstance(weights, str) else "weights"
    rows = find_columns(structure, data, [column] if isinstance(weights, str) else [])
    cases = coded_cases(structure, rows, structure.names)
    if weights is None:
        amounts = np.ones(len(rows))
    else:
        amounts = (rows if isinstance(weights, str) else as_rows({column: weights})).numbers(column)
    if len(amounts) != len(rows) or not (amounts >= 0).all():
        raise InputError(f"The weights must be {len(rows)} numbers, one for each case, and 0 or more.")
    if not amounts.any() or not cases.variables:
        raise InputError(
            f"No case has a finding to learn from. Give columns among {listing(structure.names)}."
        )
    return (cases, amounts) if amounts.all() else (cases.take(amounts > 0), amounts[amounts > 0])


def learned(
    structure: Structure, cases: Cases, weights: Floats, settings: Settings, random: np.random.Generator
) -> Structure:
    """The tables that make the cases, together with the prior's imagined ones, most likely."""
    informed = ancestors(structure.parents, cases.variables)
    seen = {*cases.variables, *structure.nothing.observed}
    if silent := [name for v, name in enumerate(structure.names) if v not in informed and v not in seen]:
        warn(f"The cases say nothing of {listing(silent)}, or of anything below, so those tables are kept.")
    tables = [structure.n + variable for variable in sorted(informed)]
    cells, _ = structure.cells(tables)
    imagined = settings.smoothing + settings.prior_weight * structure.values[cells]
    if informed <= seen and cases.codes.min() >= 0:
        return _maximised(structure, tables, _counts(structure, tables, cases, weights) + imagined)
    start = _asymmetric(structure, tables, sorted(informed - seen), random)
    return _em(start, tables, cases, weights, imagined, settings)


def _counts(structure: Structure, tables: Sequence[int], cases: Cases, weights: Floats) -> Floats:
    columns = dict(zip(cases.variables, cases.codes, strict=True))
    counts = []
    for table in tables:
        cell = np.zeros(len(cases), dtype=np.intp)
        for variable in structure.families[table]:
            cell = cell * structure.sizes[variable] + columns.get(variable, 0)
        counts.append(np.bincount(cell, weights, structure.factor(table).table.size))
    return np.concatenate(counts)


def _maximised(structure: Structure, tables: Sequence[int], counts: Floats) -> Structure:
    """Each row of the tables in proportion to its counts. A row with none stays as it is."""
    cells, lengths = structure.cells(tables)
    states = structure.sizes[np.array(tables) - structure.n]
    widths = states.repeat(lengths // states)
    totals = np.add.reduceat(counts, widths.cumsum() - widths).repeat(widths)
    values = structure.values.copy()
    values[cells] = np.divide(counts, totals, out=values[cells], where=totals > 0)
    return structure.with_values(values)


def _em(
    structure: Structure,
    tables: list[int],
    cases: Cases,
    weights: Floats,
    imagined: Floats,
    settings: Settings,
) -> Structure:
    cells, _ = structure.cells(tables)
    blended = _maximised(structure, tables, structure.values[cells] + _BLEND)
    # The route is made for tables without zeros, since smoothing may fill them in.
    question = Question(wanted=tuple(tables))
    route = choose_route(blended, cases, question, settings.max_memory, passes=min(settings.max_passes, 20))
    previous = -math.inf
    for _ in range(settings.max_passes):
        counts, log_likelihood = _expected_counts(route, structure, cases, weights, len(cells))
        if log_likelihood == -math.inf:
            warn("Some cases are impossible under the present tables, so EM starts from them without zeros.")
            structure = blended
            counts, log_likelihood = _expected_counts(route, structure, cases, weights, len(cells))
        objective = log_likelihood + imagined[imagined > 0] @ log(structure.values[cells][imagined > 0])
        structure = _maximised(structure, tables, counts + imagined)
        if objective > -math.inf and objective - previous <= settings.tolerance * weights.sum():
            return structure
        previous = objective
    warn(f"EM stopped at max_passes={settings.max_passes}, before it had settled. Allow it more passes.")
    return structure


def _expected_counts(
    route: Route, structure: Structure, cases: Cases, weights: Floats, entries: int
) -> tuple[Floats, float]:
    """The E step: the expected count of each entry, and the log-likelihood of the cases."""
    counts, log_likelihood = np.zeros(entries), 0.0
    for span in spans(len(cases), max(_CHUNK_ENTRIES // entries, 64)):
        log_mass, posteriors = route(structure, cases.take(span))
        # Not BLAS, whose threads would spin while the kernel's want the cores.
        counts += np.einsum("er,r->e", posteriors, weights[span])
        log_likelihood += float((log_mass * weights[span]).sum())
    return counts, log_likelihood


def _asymmetric(
    structure: Structure, tables: list[int], hidden: Sequence[int], random: np.random.Generator
) -> Structure:
    """Shake the children of any hidden variable with states that look alike, as EM would never part them."""
    shaken: set[int] = set()
    stuck = []
    for variable in hidden:
        children = [table for table in tables if variable in structure.families[table][:-1]]
        by_state = [np.moveaxis(f.table, f.scope.index(variable), 0) for f in map(structure.factor, children)]
        looks = np.hstack([table.reshape(len(table), -1) for table in by_state])
        if len(np.unique(looks, axis=0)) < len(looks):
            shaken.update(children)
            stuck.append(structure.names[variable])
    if not stuck:
        return structure
    warn(
        f"Nothing tells apart some states of the hidden {listing(stuck)}, so EM starts from a seeded guess, "
        "and which state gets which name is arbitrary. Give rough tables to choose."
    )
    values = structure.values[structure.cells(sorted(shaken))[0]]
    return _maximised(structure, sorted(shaken), values * random.uniform(0.5, 1.5, len(values)))
