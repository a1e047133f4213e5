"""Rows flowing through an arithmetic circuit: a block at a time in the vector lanes, or singly in logs.

`networks.circuit.Circuit` describes the arrays. Codes are (columns, rows), with −1 for a blank.
"""

import math

import numpy as np

from minrisk.arrays import Floats, Ints
from minrisk.kernels.jit import kernel

LANES = 32


@kernel
def flow(
    slots: int,
    indicators: Ints,
    gates: Ints,
    terms: Ints,
    outputs: Ints,
    group_ends: Ints,
    values: Floats,
    codes: Ints,
    start: int,
    stop: int,
    mass: Floats,
    posteriors: Floats,
) -> None:
    """For rows start to stop, fill in the sum of a group, and each output's share of its group."""
    store = np.zeros((slots, LANES))
    store[1] = 1.0
    total = np.empty(LANES)
    for row in range(start, stop, LANES):
        lanes = min(LANES, stop - row)
        for k in range(len(indicators)):
            column, state = indicators[k]
            for lane in range(lanes):
                code = codes[column, row + lane] if column >= 0 else -1
                store[2 + k, lane] = (code < 0) | (code == state)
        term = 0
        for slot, end in gates:
            total[:] = 0.0
            while term < end:
                a, b = terms[term]
                for lane in range(LANES):
                    total[lane] += (values[~a] if a < 0 else store[a, lane]) * store[b, lane]
                term += 1
            store[slot] = total
        first = 0
        for end in group_ends:
            total[:] = 0.0
            for k in range(first, end):
                total += store[outputs[k]]
            for k in range(first, end):
                for lane in range(lanes):
                    posteriors[k, row + lane] = store[outputs[k], lane] / total[lane]
            first = end
        mass[row : row + lanes] = total[:lanes]


@kernel
def flow_in_logs(
    slots: int, indicators: Ints, gates: Ints, terms: Ints, outputs: Ints, log_values: Floats, codes: Ints
) -> Floats:
    """The logs of the outputs, (outputs, rows), for rows whose plain products would underflow."""
    store, found = np.zeros(slots), np.empty((len(outputs), codes.shape[1]))
    store[0] = -np.inf
    for row in range(codes.shape[1]):
        for k in range(len(indicators)):
            code = codes[indicators[k, 0], row] if indicators[k, 0] >= 0 else -1
            store[2 + k] = 0.0 if code < 0 or code == indicators[k, 1] else -np.inf
        first = 0
        for gate in range(len(gates)):
            top, total = -np.inf, 1.0  # The sum so far is total × exp(top).
            for k in range(first, gates[gate, 1]):
                a = terms[k, 0]
                term = (log_values[~a] if a < 0 else store[a]) + store[terms[k, 1]]
                if term > top:
                    top, total = term, 1.0 + (total * math.exp(top - term) if top > -np.inf else 0.0)
                elif term > -np.inf:
                    total += math.exp(term - top)
            store[gates[gate, 0]] = top if total == 1.0 else top + math.log(total)
            first = gates[gate, 1]
        for k in range(len(outputs)):
            found[k, row] = store[outputs[k]]
    return found
