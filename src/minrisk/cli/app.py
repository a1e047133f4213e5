"""The `minrisk` command: finds the subcommand, and turns what goes wrong into a line and an exit status."""

import codecs
import errno
import gc
import importlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from minrisk import __version__
from minrisk.cli.heartbeat import heartbeat
from minrisk.core.base.errors import InputError, MinriskError, MinriskWarning

# Each is the function of that name in the module of that name, imported only when it is run.
COMMANDS = {
    "fit": "Learn a model, or a network's tables, from past cases.",
    "rule": "Join a model, a loss and priors in one file, which the other commands take.",
    "decide": "Give every row the action of least expected loss.",
    "evaluate": "Measure what a model's decisions really cost.",
    "uncertainty": "Find what uncertain costs do to the saving, and size a pilot.",
    "monitor": "Watch a rule in use, and raise alerts when it goes stale.",
    "analyze": "Work out a model's risk, error bounds, thresholds and boundaries.",
    "export": "Write a rule as SQL, ONNX or a scorecard.",
    "serve": "Answer cases over HTTP, and keep a log of the decisions.",
    "query": "Ask a belief network or an influence diagram about one case.",
    "strategy": "Plan which tests to take, in what order, and when to stop; or follow such a plan.",
    "convert": "Write a network in another format.",
    "report": "Write one HTML page about a model and its decisions.",
    "compile": "Compile the fast paths now, and not in the background on first need.",
}
_USAGES = {
    "fit": "Usage: minrisk fit DATA... --target COLUMN -o MODEL [OPTIONS]",
    "rule": "Usage: minrisk rule MODEL --loss FILE -o RULE [OPTIONS]",
    "decide": "Usage: minrisk decide MODEL DATA... [--loss FILE] [-o OUT] [OPTIONS]",
    "uncertainty": "Usage: minrisk uncertainty MODEL DATA... [--study NAME=N,N] [OPTIONS]",
    "monitor": "Usage: minrisk monitor MODEL DATA... --reference FILE [--by COLUMN] [OPTIONS]",
}
_PLAIN_SIGNS = str.maketrans(
    dict(zip("−–─×·“”’′₀₁₂", "---**\"\"''012", strict=True))
    | {"±": "+/-", "≤": "<=", "≥": ">=", "≈": "~", "→": "->", "…": "...", "∞": "inf", "½": "1/2", "²": "^2"}
    | {"Σ": "Sigma", "σ": "sigma", "μ": "mu", "π": "pi", "√": "sqrt"}
)
_REFUSED = 2
_SIGNALLED = 128  # Shells report death by a signal as this plus its number.
_SIGPIPE = 13


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Without `argv` it is the process's own."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            codecs.register_error("minrisk", _respelled)
            stream.reconfigure(errors="minrisk")
    words = sys.argv[1:] if argv is None else argv
    try:
        with _plain_warnings(), _orderly_termination(), _signs_of_life(words):
            if argv is None:
                _load_quickly(words)
            status = _run(words)
            sys.stdout.flush()
    except MinriskError as error:
        _tell(str(error))
        return _REFUSED
    except OSError as error:
        # On Windows, writing to a closed pipe is an invalid argument.
        if isinstance(error, BrokenPipeError) or (error.errno == errno.EINVAL and error.filename is None):
            _discard_output()
            return _SIGNALLED + _SIGPIPE
        _tell(f"Cannot go on with {error.filename or 'the input or output'}: {error.strerror or error}.")
        _discard_output()
        return _REFUSED
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT
    return status


def _signs_of_life(argv: Sequence[str]) -> AbstractContextManager[None]:
    """For every command, but not while a server is idle or someone is typing the rows."""
    is_typed = "/dev/stdin" in _with_stdin_spelled_out(argv) and os.isatty(0)
    if not argv or argv[0] not in COMMANDS or argv[0] == "serve" or is_typed:
        return nullcontext()
    return heartbeat(f"minrisk {argv[0]}")


def _respelled(error: UnicodeError) -> tuple[str, int]:
    """Plain signs in place of those that the console's encoding lacks. Anything else is escaped."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_PLAIN_SIGNS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _load_quickly(argv: Sequence[str]) -> None:
    """Imports are most of a small job's time, and a third of theirs goes on searching for garbage in vain."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")  # Idle threads would spin on cores that we need.
    if argv and argv[0] in COMMANDS:
        gc.disable()
        importlib.import_module(f"minrisk.cli.{argv[0]}")
        gc.freeze()
        gc.set_threshold(100_000)  # Numba's import may be still to come.
        gc.enable()


def _run(argv: Sequence[str]) -> int:
    from cyclopts import App, CycloptsError, Parameter

    app = App(
        name="minrisk",
        help="Bayesian decisions: the action of least expected loss for every row.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    for place, (name, summary) in enumerate(COMMANDS.items()):
        usage = _USAGES.get(name)
        app.command(f"minrisk.cli.{name}:{name}", name=name, help=summary, usage=usage, sort_key=place)
    try:
        return app(_with_stdin_spelled_out(argv)) or 0
    except CycloptsError as error:
        raise InputError(str(error)) from None


def _with_stdin_spelled_out(argv: Sequence[str]) -> list[str]:
    """Cyclopts takes a lone dash for an option."""
    return [
        "/dev/stdin" if word == "-" and before not in ("-o", "--output", "--missing") else word
        for before, word in zip(["", *argv], argv, strict=False)
    ]


def _tell(message: str) -> None:
    from minrisk.core.base.display import printable  # It loads NumPy, which must wait for `_load_quickly`.

    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _discard_output() -> None:
    """Keep Python from complaining, as it exits, of output that it can no longer flush."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Print each warning once, as a line with no source code."""
    said: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            _tell(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", MinriskWarning)
        warnings.showwarning = show
        yield


@contextmanager
def _orderly_termination() -> Iterator[None]:
    """Make SIGTERM unwind the stack as Ctrl-C does, so that drafts and spools are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNALLED + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
