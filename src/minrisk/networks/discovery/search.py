"""Running the search of `kernels/graph_search.py`: compiled for large jobs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Ints
from minrisk.core.kernels.gate import should_compile
from minrisk.networks.discovery.constraints import Constraints, members
from minrisk.networks.discovery.scores import Scores
from minrisk.networks.kernels.graph_search import ALLOWED, REQUIRED, SHARED_CELLS, Search, search_graph

_CLIMBS = 4
_SLOTS_A_VARIABLE = 1024


def best_graph(scores: Scores, constraints: Constraints, seed: int, start: Sequence[int] = ()) -> list[int]:
    """The set of parents of each variable. A graph to `start` from replaces the random restarts."""
    n, required = len(constraints.allowed), constraints.required
    if not any(allowed & ~needed for allowed, needed in zip(constraints.allowed, required, strict=True)):
        return list(required)
    compiled = scores.can_count(required) and should_compile("graphs", scores.seconds_to_search())
    search = _blank(scores, constraints, seed, SHARED_CELLS if compiled else 0)
    if not compiled:  # Python indexes lists several times faster than arrays.
        search = Search(*(each.tolist() if isinstance(each, np.ndarray) else each for each in search))
    scorer, climbs = scores.counts if compiled else scores, 1 if start else _CLIMBS
    search_graph(search, scorer, _matrix(start or required), climbs, compiled=compiled)
    return [
        required[v]
        | sum(1 << int(search.roster[v * n + search.n_required[v] + at]) for at in members(int(chosen)))
        for v, chosen in enumerate(search.graph)
    ]


def _blank(scores: Scores, constraints: Constraints, seed: int, shared: int) -> Search:
    n, required = len(constraints.allowed), _matrix(constraints.required)
    slots = _prime_from(_SLOTS_A_VARIABLE * n)
    arrays: dict[str, Any] = {
        "sizes": np.array(scores.sizes, np.int64),
        "random": np.array([seed % (2**31 - 2) + 1], np.int64),
        "rules": np.maximum(ALLOWED * _matrix(constraints.allowed), REQUIRED * required),
        "bits": np.full(n * n, -1, np.int64),
        "roster": np.argsort(1 - required.reshape(n, n), axis=1, kind="stable").ravel(),
        "neighbours": np.zeros(n * n, np.int64),
        "n_required": required.reshape(n, n).sum(axis=1, dtype=np.int64),
        "plain": np.array([scores.family(*each) for each in enumerate(constraints.required)]),
        "members": np.zeros(2 * n, np.int64),
        "place": np.zeros(n),
        "rated": np.zeros(n),
        "family_keys": np.full(slots, -1, np.int64),
        "family_scores": np.zeros(slots),
        "best_keys": np.full(slots, -1, np.int64),
        "best_sets": np.zeros(slots, np.int64),
        "best_scores": np.zeros(slots),
    }
    zeros = {name: np.zeros(n, np.int64) for name in Search._fields[3:]}
    return Search(n, constraints.max_parents, shared, **zeros | arrays)


def _prime_from(number: int) -> int:
    """A length for a cache. Its keys are multiples of powers of two, which a prime spreads out."""
    while not (number % np.arange(2, int(number**0.5) + 1)).all():
        number += 1
    return number


def _matrix(sets: Sequence[int]) -> Ints:
    """A 1 at child × variables + parent for each member of each set."""
    packed = np.frombuffer(b"".join(each.to_bytes(len(sets) // 8 + 1, "little") for each in sets), np.uint8)
    return np.unpackbits(packed.reshape(len(sets), -1), axis=1, count=len(sets), bitorder="little").ravel()
