"""Work shows that it is going on, stops when told, and keeps to the room and the cores that it is given."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import minrisk as mr
from minrisk.batch.progress import streamed
from minrisk.core.base.scratch import scratch_folder
from minrisk.core.kernels import threads
from minrisk.tables.writing import write_table

POOL = Path(__file__).parent / "formats" / "saved" / "discriminative-model-1.json"
WRITING = """
import os, sys, numpy as np, polars as pl
from minrisk.core.base import scratch
from minrisk.tables.writing import write_table
scratch._IN_MEMORY = 1
def frames():
    {first}
    yield pl.DataFrame({{"x": np.random.default_rng(0).random(100_000)}})
    {then}
write_table(frames(), sys.argv[1])
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


def python(program, *arguments, **options):
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True, **options
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_reasons_at_once(tmp_path, number):
    rows = mr.load(POOL).reference.to_frame().sample(150_000, with_replacement=True, seed=0)
    for name in "ab":
        rows.write_csv(tmp_path / f"{name}.csv")
    program = """
import sys
from minrisk.cli.app import main
from minrisk.core.models.shapley import Shapley
by_paths = Shapley.by_paths
Shapley.by_paths = lambda *arguments: print(flush=True) or by_paths(*arguments)
sys.exit(main(sys.argv[1:]))
"""
    with subprocess.Popen(
        [sys.executable, "-c", program, "decide", POOL, "a.csv", "b.csv", "--explain", "-o", "out.csv"],
        cwd=tmp_path,
        env=os.environ | {"MINRISK_THREADS": "2", "MINRISK_COMPILE": "never"},
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        try:
            process.stdout.readline()
            process.send_signal(number)
            assert process.wait(timeout=15) == 128 + number
        finally:
            process.kill()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "b.csv"]


def test_work_that_runs_ahead_is_abandoned(monkeypatch):
    monkeypatch.setenv("MINRISK_THREADS", "2")
    started, done = threading.Event(), []

    def task(at):
        started.set()
        time.sleep(0.01)
        done.append(at)

    results = streamed(lambda count: threads.in_parallel(task, range(count)), [0, 2000], "Working")
    next(results)
    started.wait()
    results.close()
    assert len(done) < 1000


def test_long_work_has_a_bar_on_a_terminal(run_cli, monkeypatch, capsys, examples):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("minrisk.core.models.shapley._CELLS", 1)
    for name in "ab":
        mr.load(POOL).reference.to_frame().write_csv(f"{name}.csv")
    shown = run_cli("decide", POOL, "a.csv", "b.csv", "--explain", "-o", "out.csv").err
    assert "Deciding" in shown
    assert "Explaining" in shown
    fish = examples / "fish"
    shown = run_cli("export", fish / "model.toml", "--data", fish / "past.csv", "-o", "rule.onnx").err
    assert "Exporting" in shown
    assert "Checking in ONNX Runtime" in shown
    mr.learn_network({"a": np.arange(40) % 2, "b": np.arange(40) % 2}, bootstrap=2)
    shown = capsys.readouterr().err
    assert "Searching for the graph" in shown
    assert "Resampling" in shown


@pytest.mark.parametrize(("name", "room"), [("out.parquet", 2**16), ("out.xlsx", 2**20)])
def test_a_full_temporary_folder_is_named(tmp_path, temporary, name, room):
    done = python(
        WRITING.format(first="yield pl.DataFrame({'x': [1]})", then=""),  # Only mixed types are spooled.
        tmp_path / name,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert f"Cannot write a temporary file in {temporary}: File too large" in done.stderr.splitlines()[-1]
    assert "set TMPDIR" in done.stderr.splitlines()[-1]
    assert list(tmp_path.rglob("*")) == [temporary]


@pytest.mark.parametrize("then", ["", "yield from frames()"])
def test_a_full_disk_stops_the_writing_of_parquet(tmp_path, temporary, then):
    done = python(
        WRITING.format(first="", then=then),
        tmp_path / "out.parquet",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16)),
        timeout=60,
    )
    assert f"Cannot write {tmp_path / 'out.parquet'}" in done.stderr.splitlines()[-1]
    assert list(tmp_path.rglob("*")) == [temporary]


def test_a_killed_run_to_parquet_leaves_nothing_in_the_temporary_folder(tmp_path, temporary):
    done = python(WRITING.format(first="", then="os.kill(os.getpid(), 9)"), tmp_path / "out.parquet")
    assert (done.returncode, list(temporary.iterdir())) == (-9, [])


def test_parts_of_different_types_make_one_parquet_file(tmp_path):
    parts = [{"*": [None], "x": [1]}, {"*": ["a"], "x": [2.5]}]
    write_table(map(pl.DataFrame, parts), tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [(None, 1.0), ("a", 2.5)]


def test_the_next_run_removes_a_killed_ones_folder_and_no_other(temporary):
    (notes := temporary / "minrisk-notes").mkdir()
    program = "import os, minrisk.core.base.scratch as s\nwith s.scratch_folder(): os.kill(os.getpid(), 9)"
    with scratch_folder() as in_use:
        python(program)
        assert len(list(temporary.iterdir())) == 3
        with scratch_folder() as new:
            assert set(temporary.iterdir()) == {notes, in_use, new}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "9000000 100000"}, 64),
        ("0::/pod/job", {"pod/cpu.max": "300000 100000", "pod/job/cpu.max": "800000 100000"}, 3),
        ("3:cpu:/docker/1f", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_threads_keep_to_a_control_groups_quota(tmp_path, monkeypatch, groups, files, expected):
    for name, text in {"own": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.delenv("MINRISK_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(threads, "_GROUPS", tmp_path)
    monkeypatch.setattr(threads, "_quota", threads._quota.__wrapped__)
    assert threads.thread_count() == expected
