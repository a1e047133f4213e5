"""The tables of a given graph from cases: by counting, and by EM where cells are blank."""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from minrisk.arrays import Floats, log, spans
from minrisk.columns import check_index, is_instance
from minrisk.errors import InputError, listing, warn
from minrisk.labels import Name
from minrisk.networks.cases import CodedCases, coded_cases, find_columns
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
    pooling: float | None = None  # The smoothing of continuous nodes, if it differs from that of tables.

    def __post_init__(self) -> None:
        for name in ("smoothing", "prior_weight", "tolerance"):
            if not isinstance(value := getattr(self, name), numbers.Real) or not 0 <= float(value) < math.inf:
                raise InputError(f"{name} is {value!r}. Give a finite number, 0 or more.")


@dataclass(eq=False)
class WeightedCases:
    """Cases of positive weight, and their weights. What is asked of batches adds up over them."""

    cases: CodedCases
    weights: Floats
    route: Route | None = None  # Chosen in the first pass of EM.

    @classmethod
    def read(cls, structure: Structure, data: object, weights: ArrayLike | None) -> "WeightedCases":
        """From a table, with the weights given as numbers or as the name of a column."""
        check_index(
            cast(Any, data).index if is_instance(data, "pandas", "DataFrame") else None, weights, "weights"
        )
        if weights is None:
            weights = case_counts(structure.every, as_rows(data).names)
        column: Name = weights if isinstance(weights, str) else "weights"
        rows = find_columns(structure, data, [column] if isinstance(weights, str) else [])
        cases = coded_cases(structure, rows, structure.every)
        if weights is None:
            amounts = np.ones(len(rows))
        else:
            amounts = (rows if isinstance(weights, str) else as_rows({column: weights})).numbers(column)
        if len(amounts) != len(rows) or not (amounts >= 0).all():
            raise InputError(f"The weights must be {len(rows)} numbers, one for each case, and 0 or more.")
        return cls(cases, amounts) if amounts.all() else cls(cases.take(amounts > 0), amounts[amounts > 0])


@dataclass(frozen=True)
class Batches:
    """All the cases, wherever they are: `total(work)` is the sum of `work` over their batches."""

    total: Callable[[Callable[[WeightedCases], Floats]], Floats]

    @classmethod
    def read(cls, structure: Structure, data: object, weights: ArrayLike | None) -> "Batches":
        if isinstance(data, Batches):
            return data
        batch = WeightedCases.read(structure, data, weights)
        return cls(lambda work: work(batch))


def case_counts(variables: Sequence[Name], columns: Sequence[Name]) -> str | None:
    """The column in which Netica says how many cases a row stands for, if there is one."""
    if "NumCases" not in columns or "NumCases" in variables:
        return None
    warn(
        "Each row counts as many times as its NumCases says, as in Netica. To count it once, drop the column."
    )
    return "NumCases"


def learned(
    structure: Structure,
    batches: Batches,
    settings: Settings,
    random: "np.random.Generator",
    start: Structure | None = None,
) -> Structure:
    """The tables that make the cases, together with the prior's pseudocounts, most likely.

    The prior follows the structure's own tables. So does EM's first pass, unless it has another `start`.
    """
    *findings, count, weight = batches.total(partial(observation_counts, structure.n))
    observed = np.flatnonzero(findings).tolist()
    if not observed:
        raise InputError(
            f"No case has a finding to learn from. Give columns among {listing(structure.names)}."
        )
    informed = ancestors(structure.parents, observed)
    seen = {*observed, *structure.nothing.observed}
    if silent := [name for v, name in enumerate(structure.names) if v not in informed and v not in seen]:
        warn(f"The cases say nothing of {listing(silent)}, or of anything below, so those tables are kept.")
    tables = [structure.n + variable for variable in sorted(informed)]
    cells, _ = structure.cells(tables)
    pseudocounts = settings.smoothing + settings.prior_weight * structure.values[cells]
    if informed <= seen and sum(findings) == count * len(observed):
        return maximised(structure, tables, batches.total(partial(counted, structure, tables)) + pseudocounts)
    stuck = [variable for variable in sorted(informed - seen) if looks_alike(structure, tables, variable)]
    start = start or perturbed(structure, tables, stuck, random)
    return _em(start, tables, batches, weight, pseudocounts, settings)


def observation_counts(variables: int, batch: WeightedCases) -> Floats:
    """How many cases observe each variable; then the number of cases, and their weight."""
    findings = np.zeros(variables)
    findings[list(batch.cases.variables)] = [np.count_nonzero(codes >= 0) for codes in batch.cases.codes]
    return np.append(findings, [len(batch.cases), batch.weights.sum()])


def counted(structure: Structure, tables: Sequence[int], batch: WeightedCases) -> Floats:
    columns = dict(zip(batch.cases.variables, batch.cases.codes, strict=True))
    counts: list[Any] = [np.zeros(0)]
    for table in tables:
        cell = np.zeros(len(batch.cases), dtype=np.intp)
        for variable in structure.families[table]:
            cell = cell * structure.sizes[variable] + columns.get(variable, 0)
        counts.append(np.bincount(cell, batch.weights, structure.factor(table).table.size))
    return np.concatenate(counts)


def maximised(structure: Structure, tables: Sequence[int], counts: Floats) -> Structure:
    """Each row of the tables in proportion to its counts. A row with none stays as it is."""
    if not tables:
        return structure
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
    batches: Batches,
    weight: float,
    pseudocounts: Floats,
    settings: Settings,
) -> Structure:
    cells, _ = structure.cells(tables)
    blended = without_zeros(structure, tables)

    def expected(current: Structure) -> tuple[Floats, float]:
        sums = batches.total(partial(_expected_counts, blended, tables, settings, current))
        return sums[:-1], float(sums[-1])

    previous = -math.inf
    for _ in range(settings.max_passes):
        counts, log_likelihood = expected(structure)
        if log_likelihood == -math.inf:
            warn("Some cases are impossible under the present tables, so EM starts from them without zeros.")
            structure = blended
            counts, log_likelihood = expected(structure)
        log_prior = float(pseudocounts[pseudocounts > 0] @ log(structure.values[cells][pseudocounts > 0]))
        objective = log_likelihood + log_prior
        structure = maximised(structure, tables, counts + pseudocounts)
        if objective > -math.inf and objective - previous <= settings.tolerance * weight:
            return structure
        previous = objective
    warn(f"EM stopped at max_passes={settings.max_passes}, before it had settled. Allow it more passes.")
    return structure


def _expected_counts(
    blended: Structure, tables: list[int], settings: Settings, structure: Structure, batch: WeightedCases
) -> Floats:
    """The E step: the expected count of each entry, and last the log-likelihood of the cases."""
    if batch.route is None:  # It is made for tables without zeros, since smoothing may fill them in.
        question, passes = Question(wanted=tuple(tables)), min(settings.max_passes, 20)
        batch.route = choose_route(blended, batch.cases, question, settings.max_memory, passes=passes)
    entries = sum(structure.factor(table).table.size for table in tables)
    counts, log_likelihood = np.zeros(entries), 0.0
    for span in spans(len(batch.cases), max(_CHUNK_ENTRIES // entries, 64)):
        log_mass, posteriors = batch.route(structure, batch.cases.take(span))
        # Not BLAS, whose threads would spin while the kernel's want the cores.
        counts += np.einsum("er,r->e", posteriors, batch.weights[span])
        log_likelihood += float((log_mass * batch.weights[span]).sum())
    return np.append(counts, log_likelihood)


def without_zeros(structure: Structure, tables: Sequence[int]) -> Structure:
    return maximised(structure, tables, structure.values[structure.cells(tables)[0]] + _BLEND)


def looks_alike(structure: Structure, tables: list[int], variable: int, more: Sequence[Floats] = ()) -> bool:
    """Whether two states of a variable have the same effects: in its children's tables, and in `more`."""
    children = [table for table in tables if variable in structure.families[table][:-1]]
    by_state = [np.moveaxis(f.table, f.scope.index(variable), 0) for f in map(structure.factor, children)]
    looks = np.hstack([table.reshape(len(table), -1) for table in (*by_state, *more)])
    return len(np.unique(looks, axis=0)) < len(looks)


def perturbed(
    structure: Structure, tables: list[int], stuck: Sequence[int], random: "np.random.Generator"
) -> Structure:
    """Perturb the children of hidden variables whose states look alike, as EM would never part them."""
    if not stuck:
        return structure
    warn(
        f"Nothing tells apart some states of the hidden {listing(structure.names[v] for v in stuck)}, so EM "
        "starts from a seeded guess, and which state gets which name is arbitrary. "
        "Give rough tables to choose."
    )
    children = [table for table in tables if not set(stuck).isdisjoint(structure.families[table][:-1])]
    values = structure.values[structure.cells(children)[0]]
    return maximised(structure, children, values * random.uniform(0.5, 1.5, len(values)))
