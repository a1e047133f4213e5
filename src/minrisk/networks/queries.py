"""Exact answers for one case: in NumPy at first, and by the kernel once the work has earned it."""

import math
from collections.abc import Sequence

import numpy as np

from minrisk.arrays import Floats, log
from minrisk.errors import ImpossibleEvidenceError
from minrisk.networks.elimination import Answer, answer_in_numpy, spread
from minrisk.networks.factors import Factor
from minrisk.networks.plan import check_memory, marginal_schedules
from minrisk.networks.schedule import SINGLE_CASES, Question, Schedule, schedule
from minrisk.networks.structure import Findings, Structure, floors


def log_probability(structure: Structure, findings: Findings, max_memory: float) -> float:
    steps = schedule(structure, findings, Question(in_logs=True))
    return float(answer(structure, findings, steps, max_memory).log_mass[0])


def joint(structure: Structure, findings: Findings, variables: Sequence[int], max_memory: float) -> Floats:
    """P(variables | findings), with one axis for each variable."""
    steps = schedule(structure, findings, Question(kept=tuple(variables)))
    return _posteriors(structure, findings, steps, max_memory).reshape(structure.shape(variables))


def marginals(structure: Structure, findings: Findings, max_memory: float) -> list[list[float]]:
    """P(variable | findings) for each variable."""
    found = {}
    for steps in marginal_schedules(structure, findings, max_memory):
        posteriors, start = _posteriors(structure, findings, steps, max_memory).tolist(), 0
        for variable in steps.question.wanted or steps.question.kept:
            found[variable] = posteriors[start : (start := start + len(structure.states[variable]))]
    return [found[variable] for variable in range(structure.n)]


def _posteriors(structure: Structure, findings: Findings, steps: Schedule, max_memory: float) -> Floats:
    log_mass, posteriors = answer(structure, findings, steps, max_memory)
    check_possible(structure, findings, log_mass[0])
    return posteriors[:, 0]


def check_possible(structure: Structure, findings: Findings, log_mass: float) -> None:
    if log_mass == -np.inf:
        raise ImpossibleEvidenceError(
            f"The network gives these findings probability 0: {structure.described(findings)}. "
            "One of them is wrong, or a table has a zero that should be a small number."
        )


def answer(structure: Structure, findings: Findings, steps: Schedule, max_memory: float) -> Answer:
    check_memory(steps.memory, max_memory)
    found = (
        _answer_compiled(structure, findings, steps) if SINGLE_CASES.earned(numpy_seconds(steps)) else None
    )
    return found or answer_in_numpy(structure, findings, steps)


def numpy_seconds(steps: Schedule, rows: int = 1) -> float:
    return len(steps.pairs) * (1e-4 if steps.question.wanted else 4e-5) + rows * steps.work * 1.5e-8


def _answer_compiled(structure: Structure, findings: Findings, steps: Schedule) -> Answer | None:
    """None where the numbers lie too far apart for plain products."""
    from minrisk.kernels.contraction import eliminate

    question, starts = steps.question, structure.table_starts
    values, table_floors = structure.values, structure.floors
    if findings.likelihoods:
        values, table_floors = values.copy(), table_floors.copy()
        for variable, weights in findings.likelihoods.items():
            values[structure.span(variable)] = weights[:, 0]
        table_floors[: structure.n] = floors(values[: starts[structure.n]], starts[: structure.n])
        if values[: starts[structure.n]].max() > 1e30:
            return None
    derivatives = np.zeros(starts[max(question.wanted, default=-1) + 1])
    network = structure.sizes, structure.family_starts, structure.family_members, starts, values, table_floors
    factors = steps.sources, steps.starts, steps.members, steps.pairs
    last, log_scale = eliminate(*network, findings.codes, *factors, derivatives)
    if math.isnan(log_scale):
        return None
    total = last.sum()
    log_mass = np.array([log_scale + math.log(total) if total else -np.inf])
    if question.wanted:
        cells, lengths = structure.cells(question.wanted)
        beliefs = derivatives[cells] * values[cells]
        sums = np.add.reduceat(beliefs, np.cumsum(lengths) - lengths).repeat(lengths)
        posteriors = (beliefs / (sums if total else np.nan))[:, None]
    else:
        scope = tuple(steps.members[steps.starts[-2] :].tolist())
        factor = Factor(scope, last.reshape(structure.shape(scope)) / (total or np.nan))
        posteriors = spread(structure, findings, factor, question.kept, 0.0 if total else np.nan, rows=1)
    return Answer(log_mass, log(posteriors) if question.in_logs else posteriors)
