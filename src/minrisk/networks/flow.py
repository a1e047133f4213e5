"""A table of cases through a circuit, on every core, with no row lost to underflow.

No number in a circuit exceeds 1, so underflow can harm only results that are themselves tiny. Rows flow
through as plain products, and the few with such a result go through again in logarithms.
"""

import math

import numpy as np

from minrisk.arrays import Flags, Floats, log, log_sum_exp, spans
from minrisk.kernels.circuits import LANES, flow, flow_in_logs
from minrisk.kernels.threads import in_parallel, thread_count
from minrisk.networks.cases import Cases
from minrisk.networks.circuit import Circuit
from minrisk.networks.elimination import Answer, shares
from minrisk.networks.structure import Structure

_TINY = 1e-200
_TERMS_A_TASK = 2_000_000  # Rows × terms that repay waking a thread.


def answer_by_circuit(circuit: Circuit, structure: Structure, cases: Cases) -> Answer:
    in_logs = circuit.question.in_logs
    mass, posteriors = _flow(circuit, structure.values, cases)
    can_underflow = structure.floors[circuit.sources].sum() < -1000
    again = np.flatnonzero(_doubtful(circuit, structure, cases, mass, posteriors)) if can_underflow else []
    found = Answer(log(mass), log(posteriors) if in_logs else posteriors)
    if len(again):
        log_values = log(structure.values)

        def in_logarithms(span: slice) -> None:
            rows = again[span]
            program = circuit.slots, circuit.indicators, circuit.gates, circuit.terms, circuit.outputs
            groups = np.split(
                flow_in_logs(*program, log_values, cases.take(rows).codes), circuit.group_ends[:-1]
            )
            found.log_mass[rows] = log_mass = log_sum_exp(groups[0], axis=0)
            found.posteriors[:, rows] = shares(groups, log_mass, in_logs=in_logs)

        in_parallel(in_logarithms, list(spans(len(again), 256)))
    return found


def _flow(circuit: Circuit, values: Floats, cases: Cases) -> tuple[Floats, Floats]:
    rows = len(cases)
    mass, posteriors = np.empty(rows), np.empty((len(circuit.outputs), rows))
    program = circuit.indicators, circuit.gates, circuit.terms, circuit.outputs, circuit.group_ends
    size = max(rows / (4 * thread_count()), _TERMS_A_TASK / (len(circuit.terms) + 1))
    in_parallel(
        lambda span: flow(
            circuit.slots, *program, values, cases.codes, span.start, span.stop, mass, posteriors
        ),
        list(spans(rows, LANES * math.ceil(size / LANES))),
    )
    return mass, posteriors


def _doubtful(
    circuit: Circuit, structure: Structure, cases: Cases, mass: Floats, posteriors: Floats
) -> Flags:
    """The rows with a result that is tiny, but not truly zero."""
    in_logs = circuit.question.in_logs
    tiny = ~(posteriors * mass >= _TINY) if in_logs else mass[None, :] < _TINY
    doubtful = np.asarray(tiny.any(axis=0))
    if doubtful.any():
        # With 1 for each positive value the circuit counts the ways in which a result can come about.
        ways, parts = _flow(circuit, np.sign(structure.values), cases.take(doubtful))
        zero = (ways == 0) | ((parts == 0) & np.isfinite(ways) if in_logs else False)
        doubtful[doubtful] = (tiny[:, doubtful] & ~zero).any(axis=0)
    return doubtful
