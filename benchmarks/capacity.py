"""How long a capacity for one batch takes, against SciPy's linear programme."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.harness import best_time, show
from minrisk.core.base.arrays import Floats
from minrisk.core.decision.capacity import allot


def problem(n: int, actions: int, capped: int) -> tuple[Floats, dict[int, int]]:
    """Simulated risks, and caps of a twentieth of the rows, or just enough if every action has one."""
    rng = np.random.default_rng(0)
    risks = rng.normal(size=actions) / 2 + rng.normal(size=(n, actions))
    return risks, dict.fromkeys(range(capped), n // 20 if capped < actions else -(-n // actions))


def total(risks: Floats, caps: dict[int, int]) -> float:
    return float(risks[np.arange(len(risks)), allot(risks, range(risks.shape[1]), caps)[0]].sum())


def programme(risks: Floats, caps: dict[int, int]) -> float:
    n, actions = risks.shape
    taken = sparse.kron(np.ones((1, n)), np.eye(actions)[list(caps)])
    one_each = sparse.kron(sparse.eye(n), np.ones((1, actions)))
    return float(
        linprog(risks.ravel(), taken, list(caps.values()), one_each, np.ones(n), method="highs-ipm").fun
    )


def capacity(actions: int, capped: int) -> list[object]:
    small, large = problem(10_000, actions, capped), problem(1_000_000, actions, capped)
    answers = []
    theirs = best_time(lambda: answers.append(programme(*small)), warm=0, repeat=1)
    ours = best_time(lambda: answers.append(total(*small)), warm=0, repeat=3)
    million = best_time(lambda: total(*large), warm=0, repeat=1)
    return [f"{capped} of {actions}", ours, theirs, theirs / ours, abs(answers[-1] / answers[0] - 1), million]


def run() -> None:
    show(
        "Capacity, in seconds: 10,000 rows against SciPy's linear programming (HiGHS), then a million rows",
        ["actions capped", "minrisk", "HiGHS", "times faster", "totals differ by", "a million"],
        [capacity(*shape) for shape in [(3, 1), (4, 3), (10, 10)]],
    )
