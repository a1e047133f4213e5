"""Leaving an action to chance, so that a case gets the same one wherever and whenever it is decided."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.arrays import Floats, Ints, Seed
from minrisk.core.base.labels import Label
from minrisk.core.base.probabilities import generator
from minrisk.core.decision.decisions import Decisions
from minrisk.core.rows.columns import Coded

ID = "id"
"""The column that names a case, in any letter case."""

_TABLE = 100  # Rows. So many nameless ones are told from another table by their chances alone.


class Lottery(NamedTuple):
    """For each row, the actions among which one is drawn."""

    choices: Ints  # (tickets, rows). In an impossible row they are past the last action.
    shares: Floats  # (tickets, rows), or (tickets, 1) if all rows have the same.
    stream: int = 0  # Which of a seed's streams of random numbers it is drawn from.

    def chances(self, actions: int) -> Floats:
        """The chance of each action, as (rows, actions); NaN in an impossible row."""
        chances = np.zeros((self.choices.shape[1], actions + 1))
        for chosen, share in zip(self.choices, self.shares, strict=True):
            chances[np.arange(len(chosen)), chosen] += share
        return np.where(chances[:, -1:] > 0, np.nan, chances[:, :-1] / chances.sum(axis=1, keepdims=True))


def drawn(
    found: Decisions, lottery: Lottery, keys: Sequence[Coded], seed: Seed, part: int | None
) -> Decisions:
    """The decisions with the actions that the lottery gives.

    A row's draw follows from the seed and its `keys`. One that has none is drawn by its place in the table,
    or in this numbered `part` of one. With no seed it is drawn afresh, since cases that come one at a time
    and look alike must not all get the same action.
    """
    chosen = lottery.choices[0].copy()
    propensity = np.where(chosen == len(found.actions), np.nan, 1.0)
    if not len(rows := np.flatnonzero((lottery.choices != chosen).any(axis=0))):
        return found.with_actions(chosen, propensity=propensity, by_chance=len(lottery.choices) > 1)
    if seed is None and len(found) >= _TABLE:
        stream = generator(crc32(found.posterior.tobytes()))
    else:
        stream = generator(seed)
        if isinstance(seed, Integral):  # With two zeros it is the seed's first stream.
            stream = np.random.default_rng([int(seed), part or 0, lottery.stream])
    uniforms = stream.random(len(found))[rows]
    if keys:
        named = np.any([key.codes[rows] >= 0 for key in keys], axis=0)
        salt = int(stream.integers(2**63) if isinstance(seed, np.random.Generator) else seed or 0)
        uniforms[named] = _hashed([key[rows[named]] for key in keys], salt)
    choices, shares = (
        lottery.choices[:, rows],
        np.broadcast_to(lottery.shares, lottery.choices.shape)[:, rows],
    )
    reached = shares.cumsum(axis=0)
    chosen[rows] = choices[(uniforms * reached[-1] < reached).argmax(axis=0), np.arange(len(rows))]
    propensity[rows] = shares.sum(axis=0, where=choices == chosen[rows]) / reached[-1]
    return found.with_actions(chosen, propensity=propensity, by_chance=len(lottery.choices) > 1)


def _hashed(keys: Sequence[Coded], salt: int) -> Floats:
    """A number from 0 up to 1 for each row, which depends on nothing but the salt and its keys' text."""
    state = _mixed(np.full(len(keys[0]), salt % 2**64, dtype=np.uint64))
    for key in keys:
        used, places = np.unique(key.codes, return_inverse=True)
        sums = [crc32(_text(key.values[code]).encode(errors="replace")) if code >= 0 else 0 for code in used]
        state = _mixed(state ^ np.array(sums, dtype=np.uint64)[places])
    return np.asarray((state >> 11) / 2**53)


def _text(value: Label) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _mixed(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One step of SplitMix64, after which every bit depends on all."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state ^ (state >> 31))
