"""What every command shares. Signals, pipes and limits need real processes."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from minrisk.core.base.option_text import numbers_by_name

ROWS = b"lightness\n" + b"5.25\n" * 20_000


@pytest.fixture
def start(examples, tmp_path):
    """Start `minrisk decide` on the stated fish model, in a folder that is also its temporary one."""

    def start_decide(*arguments, python=(), **options):
        command = [
            sys.executable,
            *python,
            "-m",
            "minrisk",
            "decide",
            examples / "fish/model.toml",
            *arguments,
        ]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            command, cwd=tmp_path, env={**os.environ, "TMPDIR": str(tmp_path)}, **pipes, **options
        )

    return start_decide


@pytest.mark.parametrize("command", ["fit", "decide"])
def test_commands_have_help(run_cli, command):
    assert command in run_cli("--help").out
    assert f"minrisk {command}" in run_cli(command, "--help").out


def test_a_mistyped_option_or_command_gets_a_hint(run_cli):
    assert "--target" in run_cli("fit", "past.csv", "--traget", "x", status=2).err
    assert "decide" in run_cli("decied", status=2).err


def test_an_error_is_the_message_alone_with_no_control_characters(run_cli):
    run = run_cli("fit", "no\x1b[2Jsuch.csv", "--target", "x", status=2)
    assert (run.out, run.err) == ("", "There is no file no\\x1b[2Jsuch.csv.\n")


def test_names_may_hold_commas():
    assert numbers_by_name(["a, b=1,c=2", "d=3"], "--priors") == {"a, b": 1, "c": 2, "d": 3}


def test_a_small_job_loads_nothing_heavy(start):
    out, imports = start("-", python=["-X", "importtime"]).communicate(b"lightness\n5\n")
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.decode().splitlines()}
    assert b"reject" in out
    assert "polars" in loaded
    assert not loaded & {"numba", "scipy", "sklearn", "matplotlib", "pandas", "rich"}


def test_a_closed_pipe_is_quiet(start):
    with start("-") as process:
        process.stdout.close()
        process.stdin.write(ROWS)
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_behind(start, tmp_path, number):
    (tmp_path / "out.csv").write_text("old")
    with start("-", "-o", "out.csv", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        while not list(tmp_path.glob("minrisk-*/*")) and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.1)  # Until it waits for its input.
        process.send_signal(number)
        process.wait(timeout=30)
        assert (process.stderr.read(), process.returncode) == (b"", 128 + number)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_running_out_of_room_leaves_the_old_output(start, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    process = start(
        "-", "-o", "out.csv", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**18,) * 2)
    )
    assert process.communicate(ROWS)[1].startswith(
        b"Cannot write out.csv: File too large. Nothing was changed."
    )
    assert process.returncode == 2
    assert [(path.name, path.read_text()) for path in Path(tmp_path).iterdir()] == [("out.csv", "old")]


def test_numpy_is_not_loaded_before_the_settings_that_it_reads():
    program = "import sys, minrisk.cli.app; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
