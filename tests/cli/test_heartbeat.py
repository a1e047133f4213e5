"""Commands on a pseudo-terminal, as a user sees them."""

import os
import select
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

pty = pytest.importorskip("pty")

FISH = Path(__file__).parents[2] / "examples" / "fish"
# A command that knows nothing of progress, as a new one would be.
SILENT = """
import sys, time, types
from minrisk.cli import app, heartbeat
def command():
    time.sleep(0.7)
    print("a result")
    print("a warning", file=sys.stderr)
    time.sleep(0.7)
name, heartbeat.SILENCE = sys.argv[1], 0.1
sys.modules[f"minrisk.cli.{name}"] = types.SimpleNamespace(**{name: command})
app.COMMANDS[name] = "Work in silence."
sys.exit(app.main())
"""


def on_terminal(*arguments, term="xterm", while_running=lambda _: None, **streams):
    """All that was written to the terminal, the longest silence, and what went to a pipe."""
    ours, theirs = pty.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs} | streams
    command, times, written = [sys.executable, *map(str, arguments)], [time.monotonic()], b""
    with subprocess.Popen(command, env=os.environ | {"TERM": term}, **streams) as child:
        os.close(theirs)
        while True:
            while_running(child)
            if select.select([ours], [], [], 0.1)[0]:
                times.append(time.monotonic())
                if not (chunk := read_or_end(ours)):
                    break
                written += chunk
        piped = child.stdout and child.stdout.read()
    os.close(ours)
    assert child.returncode == 0, written
    return written.decode(), np.diff(times).max(), piped


def read_or_end(terminal):
    try:
        return os.read(terminal, 4096)
    except OSError:  # As Linux says that the other side has closed.
        return b""


def screen(written):
    """The lines that are left once each carriage return has done its work."""
    lines = []
    for line in written.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return lines


@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_a_new_command_shows_signs_of_life_and_leaves_no_trace_of_them(term):
    written, _, _ = on_terminal("-c", SILENT, "ponder", term=term)
    before, after = written.split("a result")
    assert "minrisk ponder: working" in before
    assert "minrisk ponder: working" in after
    assert screen(written) == ["a result", "a warning", ""]


def test_a_pipe_gets_only_the_results():
    written, _, piped = on_terminal("-c", SILENT, "ponder", stdout=subprocess.PIPE)
    assert "working" in written
    assert screen(written) == ["a warning", ""]
    assert piped == b"a result\n"


def test_a_log_gets_no_signs_of_life():
    done = subprocess.run([sys.executable, "-c", SILENT, "ponder"], capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"a result\n", b"a warning\n")


def test_a_server_is_left_in_peace():
    assert on_terminal("-c", SILENT, "serve")[0] == "a result\r\na warning\r\n"


def test_a_command_whose_rows_are_slow_to_come_is_never_silent_for_three_seconds():
    def feed_after_four_seconds(child):
        if time.monotonic() > started + 4 and not child.stdin.closed:
            child.stdin.write((FISH / "new.csv").read_bytes())
            child.stdin.close()

    started = time.monotonic()
    arguments = "-m", "minrisk", "decide", FISH / "model.toml", "-"
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    written, silence, piped = on_terminal(*arguments, while_running=feed_after_four_seconds, **streams)
    assert silence < 3
    assert "working" not in "".join(screen(written))
    assert piped == subprocess.check_output([sys.executable, *arguments[:-1], FISH / "new.csv"])
