"""A strategy as numbered steps, and the flow of cases through them.

A place is a step's number, from 0, or the complement ~a of an action's. Steps lead only to later ones.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.theory.strategies.cases import Cases
from minrisk.theory.strategies.scales import Scale


class Step(NamedTuple):
    """Look at one scale, and go to the place that its result names."""

    scale: int
    price: float | None  # None if the result is at hand already.
    then: tuple[int, ...]  # For each result, and last for a blank.
    shares: tuple[float, ...] = ()  # Of all the cases, those that go on to each of `places`.

    @property
    def places(self) -> list[int]:
        return list(dict.fromkeys(self.then))


class Draft:
    """Steps as they are found, from the last to the first. Equal ones are kept once."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._numbers: dict[Step, int] = {}

    def place(self, scale: int, price: float | None, then: Sequence[int]) -> int:
        """That of a step. Cuts of one number in a row become one step, and an idle look becomes none."""
        onward = tuple(
            self._steps[at].then[code] if at >= 0 and self._steps[at].scale == scale else at
            for code, at in enumerate(then)
        )
        if price is None and len(set(onward)) == 1:
            return onward[0]
        if (step := Step(scale, price, onward)) not in self._numbers:
            self._numbers[step] = len(self._steps)
            self._steps.append(step)
        return self._numbers[step]

    def steps_from(self, start: int) -> list[Step]:
        """Those that can be reached, numbered by their greatest distance from the start."""
        depths = {start: 0} if start >= 0 else {}
        for at in range(start, -1, -1):
            if at not in depths:
                continue
            for place in self._steps[at].places:
                if place >= 0:
                    depths[place] = max(depths.get(place, 0), depths[at] + 1)
        numbers = {at: number for number, at in enumerate(sorted(depths, key=lambda at: (depths[at], at)))}
        steps = map(self._steps.__getitem__, numbers)
        return [step._replace(then=tuple(numbers.get(at, at) for at in step.then)) for step in steps]


def flow(steps: Sequence[Step], codes: Ints, start: int, rows: Ints) -> Iterator[tuple[int, Ints]]:
    """Each place that some of these rows of codes (rows, scales) come to, and which they are."""
    waiting = {start: [rows]}
    while waiting:
        here = np.concatenate(waiting.pop(at := min(waiting)))
        yield at, here
        if at >= 0:
            onward = np.take(steps[at].then, codes[here, steps[at].scale])
            for place in steps[at].places:
                if len(some := here[onward == place]):
                    waiting.setdefault(place, []).append(some)


def possible_results(steps: Sequence[Step]) -> Iterator[list[int]]:
    """For each step, the results that can come to it. An earlier look at its scale rules some out."""
    narrowed: dict[int, dict[int, set[int]]] = {}
    for at, step in enumerate(steps):
        before = narrowed.pop(at, {})
        possible = before.get(step.scale, set(range(len(step.then))))
        yield sorted(possible)
        for place in (place for place in step.places if place >= 0):
            after = before | {step.scale: {code for code in possible if step.then[code] == place}}
            others = narrowed.get(place, after)
            narrowed[place] = {scale: after[scale] | others[scale] for scale in after.keys() & others.keys()}


def costs_of(steps: Sequence[Step], cases: Cases, start: int, rows: Ints) -> Floats:
    """For these rows, which ascend, the prices paid from a place onward and the risk of the action."""
    costs = np.zeros(len(rows))
    for at, here in flow(steps, cases.codes, start, rows):
        costs[rows.searchsorted(here)] += cases.risks[here, ~at] if at < 0 else (steps[at].price or 0)
    return costs


def completed(steps: Sequence[Step], start: int, scales: Sequence[Scale], cases: Cases) -> list[Step]:
    """The steps with their shares, and with a way on for a blank or a label that none of the cases had.

    That is the way that would cost least if all who come to the step took it.
    """
    done = list(steps)
    for at, here in flow(steps, cases.codes, start, np.arange(len(cases.weights))):
        if at < 0:
            continue
        step, rows = steps[at], np.sort(here)
        weights, results = cases.weights[rows], cases.codes[rows, step.scale] % len(step.then)
        shares = np.bincount(results, weights, len(step.then))
        unseen = shares == 0
        if scales[step.scale].cuts is not None:  # An empty range still goes with its neighbours.
            unseen[:-1] = False
        ways = dict.fromkeys([*step.places, ~cases.best_action(rows)])
        safest = min(ways, key=lambda place: float(weights @ costs_of(steps, cases, place, rows)))
        then = np.where(unseen, safest, step.then)
        step = step._replace(then=tuple(then.tolist()))
        done[at] = step._replace(shares=tuple(float(shares[then == place].sum()) for place in step.places))
    return done
