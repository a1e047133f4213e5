"""One row of the table: a job, and what it is measured against."""

import resource
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

HEADER = ["feature", "door", "model", "input", "seconds", "against", "its seconds", "times as fast"]
HEADER += ["by processor time", "answers"]
_PATIENCE = 0.5  # Seconds. A job is repeated until it has taken so long, and its best time counts.


class Race(NamedTuple):
    """`compare` puts the two results' agreement in words, and fails if the same work gave another answer."""

    feature: str
    door: str
    model: str
    input: str
    ours: Callable[[], Any]
    against: str
    theirs: Callable[[], Any]
    compare: Callable[[Any, Any], str] = lambda ours, theirs: ""
    prepare: Callable[[], object] = lambda: None  # What both sides need, and neither is timed on.

    def mentions(self, words: Sequence[str]) -> bool:
        return any(word in " ".join(self[:4]) for word in words)

    def run(self) -> list[object]:
        self.prepare()
        (ours, wall, cpu), (theirs, their_wall, their_cpu) = timed(self.ours), timed(self.theirs)
        ratios = their_wall / wall, their_cpu / cpu
        return [*self[:4], wall, self.against, their_wall, *ratios, self.compare(ours, theirs)]


def timed(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """Its result, and its least seconds by the clock and on the processors, with those of its children."""
    times = []
    while sum(wall for wall, _ in times) < _PATIENCE and len(times) < 20:
        start = _clocks()
        result = work()
        times.append(_clocks() - start)
    return result, *np.min(times, axis=0).tolist()


def _clocks() -> Any:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime])


def alike(ours: Any, theirs: Any) -> str:
    """For the actions of two different models."""
    return f"{np.mean(np.asarray(ours) == np.asarray(theirs)):.0%} alike"


def equal(ours: Any, theirs: Any) -> str:
    """For labels or numbers that must be the same, but for ties and rounding."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    same = np.isclose(ours, theirs, rtol=1e-5, atol=1e-6) if ours.dtype.kind == "f" else ours == theirs
    assert np.mean(same) > 1 - 1e-4, f"Only {np.mean(same):.2%} of the answers agree."
    return "equal"


def both(ours: float, theirs: float) -> str:
    """For one figure of two different models."""
    return f"{ours:.3g} and {theirs:.3g}"
