"""The best of all strategies, by backward induction over every set of measurements and its results."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Floats
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import least_risky
from minrisk.theory.strategies.cases import Cases, Menu
from minrisk.theory.strategies.steps import Draft

_MOST_OUTCOMES = 2**21
_MOST_FIGURES = 50_000_000
_TOLL = 1e-13  # Of the stakes, for each step, so that a tie goes to the shorter way.


def is_within_limit(sizes: Sequence[int], loss: Loss) -> bool:
    """In a state of knowledge, each measurement has one of its results or has not been taken."""
    states, each = math.prod(max(size, 2) + 1 for size in sizes), max(len(loss.actions), len(loss.classes))
    return math.prod(sizes) <= _MOST_OUTCOMES and states * each <= _MOST_FIGURES


def best_strategy(cases: Cases, sizes: Sequence[int], menu: Menu, draft: Draft) -> int:
    """Its first place. The cases are all the combinations of results that can occur."""
    choices = _choices(cases, sizes, menu)

    def place(had: int, results: tuple[int, ...]) -> int | None:
        choice = int(choices[had][results])
        if choice < 0 or choice == len(sizes):
            return choice if choice < 0 else None
        onward = ((*results[:choice], code, *results[choice + 1 :]) for code in range(sizes[choice]))
        then = [place(had | 1 << choice, each) for each in onward]
        usual = next(at for at in then if at is not None)  # For now, the way of what cannot occur.
        return draft.place(
            choice, menu.dues(had)[choice], [usual if at is None else at for at in [*then, None]]
        )

    start = place(0, (0,) * len(sizes))
    assert start is not None
    return start


def _choices(cases: Cases, sizes: Sequence[int], menu: Menu) -> dict[int, NDArray[Any]]:
    """For each set and its results: what to measure next, ~action, or one past the last if it cannot occur.

    A set's tables have an axis for every measurement, of length 1 for those outside it. They hold costs
    times probabilities, so that an expectation is a sum.
    """
    count, stakes = len(sizes), np.abs(cases.risks).max(axis=1, where=cases.risks < np.inf, initial=0)
    whole = np.zeros((cases.risks.shape[1] + 2, math.prod(sizes)))
    cells = np.ravel_multi_index(tuple(cases.codes.T), sizes) if count else [0]
    whole[:, cells] = cases.weights * np.vstack([cases.risks.T, np.ones(len(stakes)), _TOLL * stakes])
    choices, larger = {}, dict[int, tuple[Floats, Floats]]()
    for size in range(count, -1, -1):
        level = {}
        for members in itertools.combinations(range(count), size):
            had, left = sum(1 << at for at in members), [at for at in range(count) if at not in members]
            table = whole.reshape(-1, *sizes)
            if left:
                table = larger[had | 1 << left[0]][0].sum(axis=1 + left[0], keepdims=True)
            risks, chance, toll = table[:-2], table[-2], table[-1]
            choice = ~least_risky(risks.reshape(len(risks), -1).T, toll.ravel() / _TOLL).reshape(chance.shape)
            cost = risks.min(axis=0)
            for at in left:
                onward = larger[had | 1 << at][1].sum(axis=at, keepdims=True)
                onward += chance * (menu.dues(had)[at] or 0) + toll
                choice, cost = np.where(onward < cost, at, choice), np.minimum(onward, cost)
            choices[had] = np.where(chance > 0, choice, count).astype(np.int16)
            level[had] = table, cost
        larger = level
    return choices
