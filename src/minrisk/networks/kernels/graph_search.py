"""The search for the graph of the best score. It moves variables about in an order, not arcs in a graph.

Given an order, each variable takes its best parents from those before it, so no cycle can arise, and one
move can reverse many arcs at once. Tabu search must pass through worse graphs to do the same.

Parents are sought only among a variable's few neighbours, which grow as the search finds more. Those that
it may take are its candidates, and a set of them is the bits of a whole number.
"""

import math
from typing import Any, NamedTuple

from minrisk.core.kernels.gate import OptionalKernel

FORBIDDEN, ALLOWED, REQUIRED = 0, 1, 2
MOST_CELLS = 2**16  # Of a table that the search may propose. The counts hold a row's cell in 16 bits.
SHARED_CELLS = 2048  # Up to which more extra parents join one count.
FREEDOM = 2  # The Wishart prior on k numbers has k + this many degrees of freedom.

_TIE = 1e-6
_IDLE_SWEEPS = 3  # That end a climb. Moves between tied places go on in them, and often open a better one.
_MOST_CANDIDATES = 48
_SHORTLIST = 8
_MODULUS = 2**31 - 1


class Search(NamedTuple):
    """The state of a search over n variables, in flat arrays or lists. Row v of a matrix starts at v × n."""

    n: int
    most: int  # Parents of one variable.
    shared: int  # Up to so many cells, a count costs no more for taking in further parents.
    sizes: Any
    random: Any  # (1,): the generator's state.
    rules: Any  # Matrix: the rule on an arc from each other variable.
    bits: Any  # Matrix: each other variable's bit as a candidate, 0 if it is none, or −1 if no neighbour.
    roster: Any  # Matrix: the required parents, and then the candidates.
    neighbours: Any  # Matrix.
    n_required: Any
    n_candidates: Any
    n_neighbours: Any
    plain: Any  # Each variable's score with only its required parents.
    place: Any  # In the order.
    before: Any  # The candidates that are earlier in it.
    turns: Any
    begin: Any  # Three graphs, as each variable's chosen candidates: where a climb begins,
    found: Any  # its best,
    graph: Any  # and the best of all.
    members: Any  # (2n,): a child, its parents, and then extra parents to be tried.
    rated: Any  # (n,): the family's score with each of those.
    family_keys: Any  # Two caches, by set × n + variable: the score with a set of parents,
    family_scores: Any
    best_keys: Any  # and the best parents among a set, with their score.
    best_sets: Any
    best_scores: Any


def rate(scores: Any, members: Any, size: int, count: int, rated: Any) -> None:
    """Score the family `members[:size]` with each of `count` extra parents. `counting.py` compiles this."""
    rated[:count] = scores.with_each(members[0], members[1:size], members[size : size + count])


def _search(search: Search, scores: Any, start: Any, climbs: int) -> None:
    """Fill in `graph`. Each of the first climbs begins at a random order that suits the matrix `start`."""
    n = search.n
    for child in range(n):
        for other in range(n):
            if start[child * n + other]:
                _join(search, child, other)
                search.begin[child] |= search.bits[child * n + other]
    for child in range(n):
        _join_likely_parents(search, scores, child)
    top, climb = -math.inf, 0
    while climb < climbs or _widened(search, scores):
        total = _climbed(search, scores, search.begin if climb < climbs else search.graph)
        if total > top + (_TIE if climb < climbs else -_TIE):
            top = total
            for child in range(n):
                search.graph[child] = search.found[child]
        climb += 1


def _uniform(random: Any) -> float:
    """Lehmer's generator, so that Python and the kernel take the same path."""
    random[0] = random[0] * 48271 % _MODULUS
    return random[0] / _MODULUS  # type: ignore[no-any-return]


def _join(search: Search, a: int, b: int) -> int:
    """Make two variables neighbours. Gives 1 if they were not."""
    n = search.n
    if a == b or search.bits[a * n + b] >= 0:
        return 0
    for _ in range(2):
        search.neighbours[a * n + search.n_neighbours[a]] = b
        search.n_neighbours[a] += 1
        search.bits[a * n + b], count = 0, search.n_candidates[a]
        if search.rules[a * n + b] == ALLOWED and count < _MOST_CANDIDATES:
            search.bits[a * n + b], search.roster[a * n + search.n_required[a] + count] = 1 << count, b
            search.n_candidates[a] += 1
        a, b = b, a
    return 1


def _listed(search: Search, child: int, chosen: int) -> int:
    """Put the child, its required parents and the chosen ones in `members`. Gives how many they are."""
    required, size = search.n_required[child], 1
    search.members[0] = child
    for at in range(required + search.n_candidates[child]):
        if at < required or chosen >> at - required & 1:
            search.members[size] = search.roster[child * search.n + at]
            size += 1
    return size


def _ranked(search: Search, scores: Any, size: int, count: int, now: float, wanted: int) -> int:
    """Bring forward the few extra parents that raise the score most, best first. Gives how many."""
    members, rated = search.members, search.rated
    if size > search.most:
        return 0
    rate(scores, members, size, count, rated)
    for rank in range(wanted):
        chosen, top = -1, now
        for at in range(rank, count):
            if rated[at] > top + _TIE:
                chosen, top = at, rated[at]
        if chosen < 0:
            return rank
        members[size + rank], members[size + chosen] = members[size + chosen], members[size + rank]
        rated[rank], rated[chosen] = rated[chosen], rated[rank]
    return wanted


def _join_likely_parents(search: Search, scores: Any, child: int) -> None:
    """Those that the variable would take if cycles were allowed."""
    size, count, now = _listed(search, child, 0), 0, search.plain[child]
    for other in range(search.n):
        if search.rules[child * search.n + other] == ALLOWED:
            search.members[size + count] = other
            count += 1
    while count > 0:
        count = _ranked(search, scores, size, count, now, _SHORTLIST)
        if count > 0:
            _join(search, child, search.members[size])
            size, count, now = size + 1, count - 1, search.rated[0]


def _widened(search: Search, scores: Any) -> bool:
    """Join each variable to the two best parents that it could add, its spouses and its grandparents."""
    n, members, joined = search.n, search.members, 0
    for child in range(n):
        now, count = _family(search, scores, child, search.graph[child]), 0
        size = _listed(search, child, search.graph[child])
        for other in range(n):
            if search.rules[child * n + other] == ALLOWED and search.bits[child * n + other] < 0:
                members[size + count] = other
                count += 1
        for rank in range(_ranked(search, scores, size, count, now, 2)):
            joined += _join(search, child, members[size + rank])
        for at in range(1, size):
            for spouse in range(1, at):
                joined += _join(search, members[at], members[spouse])
            for other in range(n):
                if _has_arc(search, search.graph, other, members[at]):
                    joined += _join(search, child, other)
    return joined > 0


def _has_arc(search: Search, graph: Any, parent: int, child: int) -> bool:
    at = child * search.n + parent
    return bool(search.rules[at] == REQUIRED or max(search.bits[at], 0) & graph[child])


def _climbed(search: Search, scores: Any, graph: Any) -> float:
    """From an order that suits the graph, move each variable to its best place until that gains no more."""
    n, place, before, turns = search.n, search.place, search.before, search.turns
    for variable in range(n):
        place[variable], turns[variable] = _uniform(search.random), variable
    moved = 1
    while moved:  # The last pass moves nothing, so its sets are right.
        moved = 0
        for child in range(n):
            before[child] = 0
            for at in range(search.n_neighbours[child]):
                other = search.neighbours[child * n + at]
                if place[other] < place[child]:
                    before[child] |= search.bits[child * n + other]
                elif _has_arc(search, graph, other, child):
                    place[child], moved = place[other] + _uniform(search.random), 1
    top, idle = -math.inf, 0
    while idle < _IDLE_SWEEPS:
        for turn in range(n):
            drawn = turn + int(_uniform(search.random) * (n - turn))
            turns[turn], turns[drawn] = turns[drawn], turns[turn]
            _move(search, scores, turns[turn])
        total, idle = 0.0, idle + 1
        for child in range(n):
            total += _best(search, scores, child, before[child])[0]
        if total > top + _TIE:
            top, idle = total, 0
            for child in range(n):
                search.found[child] = _best(search, scores, child, before[child])[1]
    return top


def _move(search: Search, scores: Any, variable: int) -> None:
    """Put a variable in the best gap between its neighbours. Ties are drawn."""
    n, others, bits, place, before = search.n, search.neighbours, search.bits, search.place, search.before
    first = variable * n
    last = first + search.n_neighbours[variable]
    for end in range(first + 1, last):  # They are nearly in order already.
        for back in range(end, first, -1):
            if place[others[back - 1]] <= place[others[back]]:
                break
            others[back - 1], others[back] = others[back], others[back - 1]
    waiting, passed, change = search.n_required[variable], 0, 0.0
    top, ties, gap, earlier = -math.inf, 0, first, 0
    for at in range(first, last + 1):
        total = -math.inf if waiting else change + _best(search, scores, variable, passed)[0]
        if total > top + _TIE:
            top, ties = total, 0
        if total > top - _TIE:
            ties += 1
            if _uniform(search.random) * ties < 1:
                gap, earlier = at, passed
        if at == last or search.rules[others[at] * n + variable] == REQUIRED:
            break
        other = others[at]
        bit = bits[other * n + variable]
        if bit:
            change += _best(search, scores, other, before[other] & ~bit)[0]
            change -= _best(search, scores, other, before[other] | bit)[0]
        passed |= bits[first + other]
        waiting -= search.rules[first + other] == REQUIRED
    low, high = place[variable] - 1, place[variable] + 1
    if gap > first:
        low, high = place[others[gap - 1]], place[others[gap - 1]] + 1
    if gap < last:
        high = place[others[gap]]
        low = low if gap > first else high - 1
    new = low + (high - low) * (0.1 + 0.8 * _uniform(search.random))
    if min(new - low, high - new) > 0:
        place[variable], before[variable] = new, earlier
        for at in range(first, last):
            bit = bits[others[at] * n + variable]
            before[others[at]] = before[others[at]] & ~bit | bit * (at >= gap)


def _family(search: Search, scores: Any, child: int, chosen: int) -> float:
    """The score with these parents beside the required ones."""
    key = chosen * search.n + child
    slot = key % len(search.family_keys)
    if search.family_keys[slot] != key:
        search.rated[0] = search.plain[child]
        if chosen:
            rate(scores, search.members, _listed(search, child, chosen) - 1, 1, search.rated)
        search.family_keys[slot], search.family_scores[slot] = key, search.rated[0]
    return search.family_scores[slot]  # type: ignore[no-any-return]


def _best(search: Search, scores: Any, child: int, among: int) -> tuple[float, int]:
    """The score of the best parents among these, and they."""
    key = among * search.n + child
    slot = key % len(search.best_keys)
    if search.best_keys[slot] != key:
        search.best_scores[slot], search.best_sets[slot] = _greedy(search, scores, child, among)
        search.best_keys[slot] = key
    return search.best_scores[slot], search.best_sets[slot]


def _greedy(search: Search, scores: Any, child: int, among: int) -> tuple[float, int]:
    """Add the parent that gains most for as long as one gains, and then drop likewise."""
    chosen, score, count = 0, search.plain[child], 0
    for adding in (True, False):
        while count < search.most - search.n_required[child] if adding else count > 2:
            options, step = among & ~chosen if adding else chosen, 0
            if adding:
                _rate_together(search, scores, child, chosen, options)
            for at in range(search.n_candidates[child]):
                if options >> at & 1:
                    other = _family(search, scores, child, chosen ^ 1 << at)
                    if other > score + _TIE:
                        score, step = other, 1 << at
            if not step:
                break
            chosen, count = chosen ^ step, count + (1 if adding else -1)
    return score, chosen


def _rate_together(search: Search, scores: Any, child: int, chosen: int, options: int) -> None:
    """Cache the scores with each of the options added, since one count of the cases serves several."""
    n, keys, unknown = search.n, search.family_keys, 0
    for at in range(search.n_candidates[child]):
        key = (chosen | 1 << at) * n + child
        if keys[key % len(keys)] != key:
            unknown |= 1 << at
    if not unknown & options:
        return
    size, count, cells = _listed(search, child, chosen), 0, 1.0
    for at in range(size):
        cells *= search.sizes[search.members[at]] or math.inf  # Numbers share no count.
    for asked in (True, False):  # Candidates that may be asked for later fill up the count.
        for at in range(search.n_candidates[child]):
            extra = search.roster[child * n + search.n_required[child] + at]
            wanted = options if asked else ~options & ~chosen
            if (unknown & wanted) >> at & 1 and (asked or cells * search.sizes[extra] < search.shared):
                search.members[size + count] = extra
                count, cells = count + 1, cells * search.sizes[extra]
    rate(scores, search.members, size, count, search.rated)
    for at in range(count):
        key = (chosen | search.bits[child * n + search.members[size + at]]) * n + child
        keys[key % len(keys)], search.family_scores[key % len(keys)] = key, search.rated[at]


search_graph = OptionalKernel(
    _search,
    *(_uniform, _join, _ranked, _join_likely_parents, _widened, _climbed, _move, _greedy),
    inlined=(_listed, _has_arc, _family, _best, _rate_together),  # A call passes every field of the state.
    allocates=False,
)
