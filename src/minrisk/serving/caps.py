"""Hard caps over time, paced so that the slots go to the cases that gain most.

The log is the only state, and is read under its lock, so a cap holds across workers and restarts.
A contender is a case to which the rule gives a capped action. Its gain is the risk that this saves over the
best action without a cap. It gets a slot if fewer better ones are expected in the rest of the period than
there are slots left.
"""

import re
import sqlite3
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import Matcher
from minrisk.core.decision.risks import least_risky
from minrisk.core.rules.rule import Rule
from minrisk.serving.answering import Batch

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_A_MONDAY = datetime(2001, 1, 1)
_REMEMBERED = 7  # Periods.
_LATEST = 2000  # Contenders, whose gains stand for those to come.
_TELLING = 0.05  # Of a period. A shorter record may be one burst, and shows no rate.
_STEADYING = 20  # Contenders, added to both sides of a ratio of counts.
_FRESH = 0.005  # A forecast is renewed after this share of the period, or of the contenders that it rests on.


class Cap:
    """At most so many `slots` for an action in each period of the local calendar."""

    def __init__(self, stated: str) -> None:
        if not (found := re.fullmatch(rf"(.+?) *= *(\d+) */ *({'|'.join(_SECONDS)})", stated)):
            raise InputError(
                f"--capacity takes ACTION=N/PERIOD, such as review=90/day, and {stated!r} is not that. "
                f"The periods are {', '.join(_SECONDS)}."
            )
        self.action, self.slots, self.unit = found[1], int(found[2]), found[3]
        self.left = 0
        self._gains: list[float] = []
        self._to_come = self._good_for = 0.0
        self._good_between = 0.0, 0.0

    def look(self, log: sqlite3.Connection, action: str, now: float, arriving: int) -> None:
        """Count the slots that are left, as so many contenders arrive."""
        local, length = datetime.fromtimestamp(now), timedelta(seconds=_SECONDS[self.unit])
        first = local - (local - _A_MONDAY) % length
        fold = 0 if length.days else local.fold  # When the clocks go back, an hour comes twice.
        start, end = (each.replace(fold=fold).timestamp() for each in (first, first + length))
        self.left = self.slots - _count(log, "action", action, start, end)
        self._good_for -= arriving
        is_stale = self._good_for < 0 or not self._good_between[0] <= now < self._good_between[1]
        if is_stale and self.left > 0:
            self._forecast(log, action, (start, now, end), arriving)

    def admits(self, gain: float) -> bool:
        better = 1 - bisect_right(self._gains, gain) / len(self._gains) if self._gains else 0
        return self._to_come * better < self.left

    def excuse(self) -> str:
        why = "is used up" if self.left <= 0 else "is kept for cases that gain more"
        return f"The rule chose {self.action!r}, but its capacity of {self.slots}/{self.unit} {why}."

    def _forecast(self, log: sqlite3.Connection, action: str, times: Sequence[float], arriving: int) -> None:
        (start, now, end), length = times, _SECONDS[self.unit]
        recent = "FROM decisions WHERE wanted = ? AND time >= ?", (action, start - _REMEMBERED * length)
        latest = log.execute(f"SELECT gain {recent[0]} ORDER BY time DESC LIMIT {_LATEST}", recent[1])
        self._gains = sorted(gain for (gain,) in latest)
        since = log.execute(f"SELECT min(time) {recent[0]}", recent[1]).fetchone()[0] or now
        seen = _count(log, "wanted", action, start, end) + arriving
        # Earlier periods, of which the log saw all that lies ahead in this one, or nearly all.
        back = min(end - since, now - since + _TELLING * length)
        shifts = [k * length for k in range(1, _REMEMBERED + 1) if k * length < back]
        before = sum(_count(log, "wanted", action, start - shift, now - shift) for shift in shifts)
        after = sum(_count(log, "wanted", action, now - shift, end - shift) for shift in shifts)
        if shifts:
            so_far, rest = before / len(shifts), after / len(shifts)
            # Traffic may be quieter than usual, or only early. The lesser forecast wastes no slots.
            self._to_come = min(rest * (seen + _STEADYING) / (so_far + _STEADYING), so_far + rest - seen)
        elif now - since > _TELLING * length:
            self._to_come = _count(log, "wanted", action, since, now) * (end - now) / (now - since)
        else:
            self._to_come = 0
        self._to_come = max(self._to_come, 0)
        self._good_for = _FRESH * (seen + before + after)
        self._good_between = now, min(now + _FRESH * length, end)


def _count(log: sqlite3.Connection, column: str, action: str, start: float, end: float) -> int:
    query = f"SELECT count(*) FROM decisions WHERE {column} = ? AND time >= ? AND time < ?"
    return int(log.execute(query, (action, start, end)).fetchone()[0])


def by_index(caps: Sequence[Cap], rule: Rule) -> dict[int, Cap]:
    """The caps by the positions of their actions."""
    found = {Matcher(rule.loss.actions).index(cap.action, "actions"): cap for cap in caps}
    if len(found) < len(caps) or len(found) == len(rule.loss.actions):
        raise InputError("Give each action one capacity at most, and leave one action without.")
    return found


def within_caps(
    batch: Batch, rows: Sequence[int], caps: Mapping[int, Cap], log: sqlite3.Connection, now: float
) -> tuple[Batch, dict[int, tuple[str, float]]]:
    """The batch with the actions that the caps leave to these rows; and each contender's action and gain."""
    made, actions = batch.decisions, list(map(str, batch.decisions.actions))
    chances, risks = batch.chances(), made.risks
    if not (exposed := [row for row in rows if (chances[row, list(caps)] > 0).any()]):
        return batch, {}
    wanted, chosen, propensity = made.action_index, made.action_index.copy(), made.propensity.copy()
    with np.errstate(invalid="ignore"):
        gains = np.nan_to_num(np.delete(risks, list(caps), axis=1).min(axis=1, keepdims=True) - risks)
    contenders = {
        row: (actions[wanted[row]], gains[row, wanted[row]]) for row in exposed if wanted[row] in caps
    }
    for action, cap in caps.items():
        cap.look(log, actions[action], now, int(np.sum(wanted[exposed] == action)))
    every, cautions = range(len(actions)), list(batch.cautions)
    for row in sorted(exposed, key=lambda row: -gains[row, wanted[row]]):
        is_open = [action not in caps or caps[action].admits(gains[row, action]) for action in every]
        open_risks = np.where(is_open, risks[row], np.inf)
        instead = least_risky(open_risks[None])[0] if open_risks.min() < np.inf else len(actions)
        taken = np.where(is_open, every, instead)  # For each action that the rule may have drawn.
        chosen[row] = taken[wanted[row]]
        propensity[row] = chances[row, taken == chosen[row]].sum()
        if chosen[row] in caps:
            caps[chosen[row]].left -= 1
        if chosen[row] != wanted[row]:
            cautions[row] = [*cautions[row], caps[wanted[row]].excuse()]
    decisions = made.with_actions(chosen, propensity=propensity)
    return replace(batch, decisions=decisions, cautions=cautions), contenders
