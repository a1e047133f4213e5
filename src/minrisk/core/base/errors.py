"""The exceptions, the warning class, and help with wording them."""

import difflib
import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_WITHHELD: ContextVar[list[str] | None] = ContextVar("withheld", default=None)


class MinriskError(Exception):
    """The base of every error that minrisk raises on purpose."""


class InputError(MinriskError, ValueError):
    """The input is wrong or ambiguous. The message names the place, the cause and the way out."""


class RowError(InputError):
    """An error about one row, whose number a reader of files can turn into a line."""

    def __init__(self, before: str, row: int, after: str) -> None:
        super().__init__(before, int(row), after)
        self.row = int(row)

    def at(self, place: str) -> str:
        return f"{self.args[0]}{place}{self.args[2]}"

    def __str__(self) -> str:
        return self.at(f"{'row' if self.args[0] else 'Row'} {self.row} (counting from 0)")


class AmbiguityError(InputError):
    """The input can be read in several ways, and stating `option` would settle it."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


class UnavailableError(InputError, AttributeError):
    """An attribute that another method of fitting would give. To `hasattr` it is simply absent."""


class ImpossibleEvidenceError(MinriskError):
    """The findings have probability zero, so nothing follows from them."""


class TooLargeError(MinriskError):
    """The work would pass a stated limit on size or memory."""


class MinriskWarning(UserWarning):
    """Something was inferred, dropped or floored."""


def warn(message: str) -> None:
    """Issue a `MinriskWarning` that points at the caller's own code."""
    if (messages := _WITHHELD.get()) is not None:
        messages.append(message)
        return
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("minrisk", "contextlib"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, MinriskWarning, stacklevel=level)


@contextmanager
def withheld() -> Iterator[list[str]]:
    """Collect this thread's warnings instead of issuing them. `catch_warnings` is not safe among threads."""
    messages: list[str] = []
    token = _WITHHELD.set(messages)
    try:
        yield messages
    finally:
        _WITHHELD.reset(token)


def listing(labels: Iterable[object], *, most: int = 12) -> str:
    """Labels for a message.

    >>> listing(["salmon", "sea bass", 3, 4], most=3)
    "'salmon', 'sea bass', 3 and 1 more"
    """
    items = list(labels)
    shown = ", ".join(map(repr, items[:most]))
    return f"{shown} and {len(items) - most} more" if len(items) > most else shown or "none"


def hint(label: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known label, or nothing.

    >>> hint("lenght", ["length", "width"])
    " Did you mean 'length'?"
    """
    close = difflib.get_close_matches(str(label)[:200], [str(name) for name in known], n=1, cutoff=0.7)
    return f" Did you mean {close[0]!r}?" if close else ""


def require(holds: object, what: str) -> None:
    if not holds:
        raise InputError(f"The model's {what} do not fit together. Restore the file, or fit the model again.")
