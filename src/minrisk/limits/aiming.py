"""Prices at which the limits hold by the true classes, however wrong the model's probabilities are.

The programme knows only those probabilities. So it is given other bounds to aim at, which are moved, in
steps that halve at each overshoot, until what is really counted meets the real ones.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.rules.tally import Tally
from minrisk.limits.programme import Constraint, Mix, Programme, unit_of
from minrisk.limits.tickets import Tickets, tickets

_MOST_ROUNDS = 45
_LAST_ROUNDS = 6  # In which aims only tighten, so that all are met at once.
_FIRST_STEP, _LONGEST_STEP, _FARTHEST_SHIFT = 0.4, 4, 10
_FEWEST_ROUNDS = 2  # For the margins of a confidence to follow the rule.
_FARTHEST = 1e6  # Typical risks, by which a price may move to make a mix that meets the limits.
_NEARLY = 1.001  # Rows. A rule that passes a bound by no more may meet it by settling one tie.


class Round(NamedTuple):
    """The programme's answer for some aims, and by how many rows it passes the real bounds."""

    programme: Programme
    mix: Mix
    aims: list[Floats]
    bounds: list[Floats]
    excess: float
    is_closing: bool


class Search(NamedTuple):
    """`expected` tallies count the model's probabilities, and `counted` ones any true classes.

    The least of each row's `risks` is 0, as `floors` have been taken from them.
    """

    risks: Floats
    floors: Floats
    expected: Sequence[Tally]
    counted: Sequence[Tally]
    tightened: Callable[[Tally, Floats], Floats] | None  # A tally's bounds, given the chances of its action.
    reserved: Sequence[Floats] = ()  # What is kept back from each tally's bounds, for exploring.

    def best(self) -> tuple[Round, Tickets]:
        """The cheapest answer that leaves only ties to chance, unless a wider draw is clearly cheaper."""
        rounds = list(self._rounds())
        last = next(each for each in reversed(rounds) if not each.is_closing)
        hopeful = sorted((each for each in rounds if each.excess <= _NEARLY), key=lambda each: each.mix.value)
        allowed = 1.02 * last.mix.value + 3  # The risks are regrets, so this is of what the limits cost.
        tried = ((each, self._tickets(each, 0)) for each in hopeful[: 2 * _LAST_ROUNDS])
        sharp = next((each for each in tried if each[1].are_enough), None)
        if sharp and sharp[1].mix.value <= allowed:
            return sharp
        broad = last, self._tickets(last, _FARTHEST)
        return (
            sharp
            if sharp and not (broad[1].are_enough and broad[1].mix.value < sharp[1].mix.value)
            else broad
        )

    def _tickets(self, start: Round, farthest: float) -> Tickets:
        """The margin of a precision depends on how many rows get the action, and so on the tickets."""
        bounds = start.bounds
        for _ in range(_LAST_ROUNDS):
            measured = list(map(Constraint.of, self.counted, bounds))
            found = tickets(start.programme, start.mix.duals, measured, self.floors, farthest)
            chances = found.lottery.chances(self.risks.shape[1])
            needed = self._bounds(chances, bounds)
            if not found.are_enough or self._excess(chances, needed) < 1e-6:
                return found
            bounds = list(map(np.minimum, bounds, needed))
        return found._replace(mix=found.mix._replace(shortfalls=np.ones(len(bounds))))

    def _bounds(self, chances: Floats, settled: Sequence[Floats] | None) -> list[Floats]:
        found = []
        for at, tally in enumerate(self.counted):
            if settled and tally.limit.finds is None:
                found.append(settled[at])
            else:
                own = (
                    self.tightened(tally, chances[:, tally.action]) if self.tightened else tally.sides.bounds
                )
                found.append(own - self.reserved[at] if self.reserved else own)
        return found

    def _excess(self, chances: Floats, bounds: Sequence[Floats]) -> float:
        """The most by which a bound is passed, in rows of the limit's own."""
        found = [-np.inf]
        for tally, own in zip(self.counted, bounds, strict=True):
            taken = chances[:, tally.action]
            rows = np.abs(tally.sides.matrix) @ tally.summed(tally.base(taken)) / unit_of(tally)
            found += (np.nan_to_num(tally.reached(taken) - own, neginf=0) * rows).tolist()
        return max(found)

    def _rounds(self) -> Iterator[Round]:
        chances, cells = np.eye(self.risks.shape[1])[self.risks.argmin(axis=1)], None
        bounds, closing = self._bounds(chances, None), 0
        sights = [_Sight(*pair) for pair in zip(self.expected, self.counted, strict=True)]
        for number in itertools.count():
            aims = [sight.aims(own) for sight, own in zip(sights, bounds, strict=True)]
            programme, mix, cells = self._solved(aims, cells)
            chances = mix.shares[cells]
            bounds = self._bounds(chances, bounds)
            yield Round(programme, mix, aims, bounds, excess := self._excess(chances, bounds), closing > 0)
            for sight, aim, own in zip(sights, aims, bounds, strict=True):
                sight.look(chances, aim, own)
            is_early = self.tightened is not None and number < _FEWEST_ROUNDS
            if closing or number >= _MOST_ROUNDS or not (is_early or any(s.is_moving for s in sights)):
                closing += 1
                if excess < 1e-6 or closing > _LAST_ROUNDS:
                    return
            else:
                bounds = self._bounds(chances, None)
            for sight in sights:
                sight.move(only_tighter=closing > 0)

    def _solved(self, aims: Sequence[Floats], cells: Ints | None) -> tuple[Programme, Mix, Ints]:
        """Aims that cannot all be met are loosened until they can."""
        programme = Programme(
            self.risks, self.expected[0].weights, list(map(Constraint.of, self.expected, aims))
        )
        mix, cells = programme.solved(cells)
        while mix.shortfalls is not None:
            programme = programme.loosened(mix.shortfalls)
            mix, cells = programme.solved(cells)
        return programme, mix, cells


class _Sight:
    """How far from its bound each side of a limit is aimed: in log-odds for a share, or else in its unit."""

    def __init__(self, expected: Tally, counted: Tally) -> None:
        self.expected, self.counted, count = expected, counted, len(counted.sides.bounds)
        self.shifts, self.steps = np.zeros(count), np.full(count, _FIRST_STEP)
        self.wanted, self.before = np.zeros((2, count))  # 1 to loosen, −1 to tighten.
        self.runs = np.full(count, 2)  # The steps since each last turned round.

    def _is_true(self, real: Floats) -> bool:
        """Whether the programme can aim at the real bounds themselves."""
        is_fixed = self.counted.limit.finds is None or np.array_equal(real, self.counted.sides.bounds)
        return self.expected is self.counted and is_fixed

    def aims(self, real: Floats) -> Floats:
        if self._is_true(real):
            return real
        _, stated, names = self.counted.sides
        below, is_share = names == "at_least", (names != "within") & self.counted.limit.is_share
        shares = expit(logit(np.clip(stated + below, 1e-4, 1 - 1e-4)) + self.shifts) - below
        return np.where(is_share, shares, real + self.shifts * unit_of(self.counted) / 10)

    def look(self, chances: Floats, aims: Floats, real: Floats) -> None:
        """See which way each side should move."""
        taken, (_, stated, names) = chances[:, self.counted.action], self.counted.sides
        reached = self.counted.reached(taken)
        over, binding = reached > real + 1e-9, self.expected.reached(taken) > aims - 1e-7
        if self.counted.limit.finds is not None:
            # Rows that are nearly all right, and still prove nothing, are too few: it takes more of them.
            below = names == "at_least"
            few = (reached + below < (stated + below) / 2) | (real + below < 0)
            unused = np.isinf(reached) & (self.shifts < _FARTHEST_SHIFT)
            over, binding = over & ~few, binding | (over & few) | unused
        self.wanted = np.where(over, -1.0, binding) * (not self._is_true(real))

    @property
    def is_moving(self) -> bool:
        """Whether a side still takes steps that a row could feel."""
        return bool((self.steps[self.wanted != 0] > 0.5 / len(self.counted.codes)).any())

    def move(self, *, only_tighter: bool) -> None:
        wanted = np.minimum(self.wanted, 0) if only_tighter else self.wanted
        self.runs = np.where(wanted * self.before < 0, 0, self.runs + (wanted != 0))
        factors = 3 if only_tighter else np.where(self.runs < 2, 0.5, 1.5)
        self.steps = np.where(wanted, np.minimum(self.steps * factors, _LONGEST_STEP), self.steps)
        self.shifts, self.before = self.shifts + wanted * self.steps, np.where(wanted, wanted, self.before)
