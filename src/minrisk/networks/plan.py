"""The size of a query, known before it runs, and the limit on it."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

from minrisk.display import Displayed, Table
from minrisk.errors import InputError, TooLargeError, listing
from minrisk.labels import Name
from minrisk.networks.graph import ancestors
from minrisk.networks.schedule import HOPELESS, Question, Schedule, schedule
from minrisk.networks.structure import Findings, Structure

MAX_MEMORY = 2e9
PLANNING_WORK = 4000  # Planning takes about as long as this many multiplications for each factor.

_SAMPLE_INSTEAD = "Raise max_memory, ask about fewer variables, or sample instead with Network.estimate."


@dataclass(frozen=True, repr=False)
class Plan(Displayed):
    """How a query would be answered, and at what cost. Sizes past 1e30 are given as infinite.

    Attributes
    ----------
    order
        The variables that matter, in the order of their elimination in the costliest pass.
    passes
        The number of separate eliminations.
    largest_table
        The entries of the largest product.
    multiplications
        The work of all passes. Compiled code does about a billion a second.
    memory
        An upper estimate in bytes, which queries hold against `max_memory`.
    """

    order: tuple[Name, ...]
    passes: int
    largest_table: float
    multiplications: float
    memory: float

    def _tables(self) -> list[Table]:
        rows = [
            ["passes", str(self.passes)],
            ["largest table", f"{_count(self.largest_table)} entries"],
            ["multiplications", _count(self.multiplications)],
            ["memory", _bytes(self.memory)],
            ["order", listing(self.order, most=8)],
        ]
        return [Table("Plan", rows=rows)]


def plan_of(structure: Structure, schedules: Sequence[Schedule]) -> Plan:
    return Plan(
        order=tuple(structure.names[v] for v in max(schedules, key=lambda each: each.work).order),
        passes=len(schedules),
        largest_table=max(each.largest for each in schedules),
        multiplications=sum(each.work for each in schedules),
        memory=max(each.memory for each in schedules),
    )


def marginal_schedules(structure: Structure, findings: Findings, max_memory: float) -> list[Schedule]:
    """One pass there and back for all the marginals, or else a pass for each, whichever costs less.

    A variable with no finding below it drops out of every pass but its own, and so do the edges by which
    it ties its parents together. The variables above the findings always share one pass.
    """
    variables = range(structure.n)
    whole = schedule(structure, findings, Question(wanted=tuple(variables)), uses=3)
    fits = whole.memory <= checked_limit(max_memory)
    budget = whole.work if fits else math.inf
    if budget < PLANNING_WORK * len(whole.sources) * 10:
        return [whole]
    above = ancestors(structure.parents, [*findings.observed, *findings.likelihoods])
    shared = tuple(v for v in variables if v in above)
    questions = [Question(wanted=shared), *(Question(kept=(v,)) for v in variables if v not in above)]
    if len(questions) == 1:
        return [whole]
    parts: list[Schedule] = []
    spent = 0.0
    for question in questions:
        parts.append(schedule(structure, findings, question))
        spent += parts[-1].work + PLANNING_WORK * len(parts[-1].sources)
        planning_left = PLANNING_WORK * len(parts[0].sources) * (len(questions) - len(parts))
        if spent + planning_left > budget or parts[-1].memory > max_memory:
            return [whole]
    return parts


def checked_limit(max_memory: float) -> float:
    if not isinstance(max_memory, numbers.Real) or not max_memory > 0:
        raise InputError(f"max_memory is {max_memory!r}. Give a positive number of bytes, such as 8e9.")
    return max_memory


def check_memory(needed: float, max_memory: float, way_out: str = _SAMPLE_INSTEAD) -> None:
    """Refuse work that needs more bytes than the limit."""
    if needed > checked_limit(max_memory) or needed == math.inf:
        raise TooLargeError(
            f"An exact answer needs {_bytes(needed)} of memory, but max_memory is {_bytes(max_memory)}. {way_out}"
        )


def _count(number: float) -> str:
    if number == math.inf:
        return f"more than {HOPELESS:g}"
    return f"{number:,.0f}" if number < 1e15 else f"{number:.2g}"


def _bytes(number: float) -> str:
    for unit, size in (("bytes", 1), ("kB", 1e3), ("MB", 1e6), ("GB", 1e9), ("TB", 1e12)):
        if number < 999.5 * size:
            return f"{number / size:.3g} {unit}"
    return f"{_count(number)} bytes"
