"""A sign of life for any command that leaves a terminal silent: its name, and how long it has run.

The line appears only when nothing else is being written, be it a result, a warning or a bar, and it is rubbed
out before anything is. So a command needs to know nothing of it.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

SILENCE = 1.0  # Seconds, after which the line appears.
_BEAT = 0.2


@contextmanager
def heartbeat(title: str) -> Iterator[None]:
    """While this lasts, standard error is never silent for long, if it is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    line, done = _Line(title, sys.stderr), threading.Event()

    def beat() -> None:
        with suppress(OSError):  # The terminal has gone.
            while not done.wait(_BEAT):
                line.draw()

    with redirect_stdout(_GivingWay(sys.stdout, line)), redirect_stderr(_GivingWay(sys.stderr, line)):
        (thread := threading.Thread(target=beat, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            with suppress(OSError):
                line.erase()


class _Line:
    """It needs only a carriage return, which the simplest terminal has."""

    def __init__(self, title: str, terminal: TextIO) -> None:
        self._title, self._terminal, self._width = title, terminal, 0
        self._started = self.last_output = time.monotonic()
        self.lock = threading.RLock()

    def draw(self) -> None:
        with self.lock:
            if (now := time.monotonic()) - self.last_output >= SILENCE and not self._in_background():
                spinner = "|/-\\"[int(now / _BEAT) % 4]
                self._width = len(text := f"{spinner} {self._title}: working, {now - self._started:.0f} s")
                print(f"\r{text}", end="", file=self._terminal, flush=True)

    def erase(self) -> None:
        if self._width:
            print(f"\r{' ' * self._width}\r", end="", file=self._terminal, flush=True)
            self._width = 0

    def _in_background(self) -> bool:
        """A job started with `&` must not write over the shell's prompt."""
        with suppress(OSError, AttributeError):
            return os.tcgetpgrp(self._terminal.fileno()) not in (0, os.getpgrp())
        return False


class _GivingWay:
    """A stream that erases the line first. It stays away while a write waits, as for a pager."""

    def __init__(self, stream: Any, line: _Line) -> None:
        self._stream, self._line, self._is_seen = stream, line, stream is not None and stream.isatty()

    def write(self, text: Any) -> Any:
        with self._line.lock:
            self._line.erase()
            if self._is_seen:
                self._line.last_output = time.monotonic()
            return self._stream.write(text)

    def flush(self) -> None:
        with self._line.lock:
            self._line.erase()
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._stream, name)
        return _GivingWay(found, self._line) if name == "buffer" else found
