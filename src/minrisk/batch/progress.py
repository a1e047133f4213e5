"""Working through the parts of a table, with a bar on the terminal."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from minrisk.core.base.display import progress
from minrisk.core.base.errors import warn, withheld
from minrisk.core.kernels.gate import parts_left
from minrisk.core.kernels.threads import abandoned, thread_count

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_AHEAD = 2  # Each takes memory, and shares its own work among the cores.


def streamed(
    work: Callable[[_Item], _Result], items: Sequence[_Item], title: str, *, ahead: bool = True
) -> Generator[_Result, None, None]:
    """`work` of each item in order, with progress. Warnings and errors come in that order too.

    If `ahead`, other threads work on the next while the caller uses the last. Closing this stops them at
    their next parallel task. Work that goes long without one needs the caller's thread, which Ctrl-C reaches.
    """
    stop, said = threading.Event(), [list[str]() for _ in items]

    def done(at: int) -> _Result:
        abandoned.set(stop)
        parts_left.set(len(items) - at)
        with withheld() as said[at]:
            return work(items[at])

    def started(at: int) -> Callable[[], _Result]:
        task = partial(copy_context().run, done, at)
        with suppress(RuntimeError):  # The main thread has ended.
            return pool.submit(task).result if threads else task
        return task

    threads = _MOST_AHEAD if ahead and len(items) > 1 and thread_count() > 1 else 0
    with ThreadPoolExecutor(_MOST_AHEAD) as pool:
        try:
            coming = deque(map(started, range(min(threads or 1, len(items)))))
            for at in progress(range(len(items)), title):
                try:
                    result = coming.popleft()()
                finally:
                    for message in said[at]:
                        warn(message)
                if (following := at + 1 + len(coming)) < len(items):
                    coming.append(started(following))
                yield result
        finally:
            stop.set()
