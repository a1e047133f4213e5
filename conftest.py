"""Settings for all tests, and the running of the examples in docstrings, the README and the manual."""

import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from sybil import Sybil
from sybil.parsers import markdown, rest

import minrisk as mr
from minrisk.core.kernels import gate

ROOT = Path(__file__).parent
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

os.environ.setdefault("MPLBACKEND", "agg")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MINRISK_COMPILE"] = "wait"  # So that the same code is tested with an empty cache.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run slow tests on all their cases")


@pytest.fixture(autouse=True)
def _same_start():
    """Whether a call is compiled depends on the work before it, so every test starts from none."""
    importlib.import_module("numba")
    gate.spent.update(dict.fromkeys(gate.spent, 0.0))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and networks, which are not part of the project."""
    folder = Path(os.environ.get("MINRISK_SHARED", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("needs the public data in ../shared or MINRISK_SHARED")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def postgres():
    """The connection string of a PostgreSQL of our own, which listens only on a socket in its folder."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("needs PostgreSQL's initdb, on the path or where Debian puts it")
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-c listen_addresses= -c fsync=off -k {folder}")
        try:
            yield f"host={folder} user=test dbname=postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def enter_scratch_folder(namespace):
    namespace["_home"], namespace["_scratch"] = Path.cwd(), tempfile.mkdtemp()
    shutil.copytree(ROOT / "examples", Path(namespace["_scratch"], "examples"))
    os.chdir(namespace["_scratch"])


def leave_scratch_folder(namespace):
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    if service := namespace.get("_service"):
        service.terminate()
        service.communicate()
    os.chdir(namespace["_home"])
    shutil.rmtree(namespace["_scratch"])


def run_console(example):
    """Run each `$ command`. Where output is shown it must match, with `...` for anything.

    A service that is started with `&` runs to the end of the page, on a free port that stands for 8000.
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for step in ("\n" + example.parsed.replace("\\\n", "")).split("\n$ ")[1:]:
        command, _, shown = step.partition("\n")
        if command.endswith("&"):
            words = [sys.executable, "-m", *command.split()[:-1], "--port", "0"]
            service = example.namespace["_service"] = subprocess.Popen(words, stderr=subprocess.PIPE)
            example.namespace["_address"] = re.search(r"http://(.*)", service.stderr.readline().decode())[1]
            continue
        if "localhost:8000" in command:
            command = command.replace("localhost:8000", example.namespace["_address"])
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            env={**os.environ, "PATH": path, "COLUMNS": "100"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, f"$ {command}\n{done.stdout}"
        if shown.strip():
            assert doctest.OutputChecker().check_output(shown, done.stdout, FLAGS), (
                f"$ {command}\n{done.stdout}"
            )


def write_named_file(example):
    """A block that opens with `# name.toml` is saved under that name, and must load."""
    first = example.parsed.partition("\n")[0]
    path = Path(first.removeprefix("# ") if first.endswith(".toml") else "block.toml")
    path.write_text(example.parsed, encoding="utf-8")
    mr.load(path)


pytest_collect_file = (
    Sybil(
        [
            markdown.PythonCodeBlockParser(doctest_optionflags=FLAGS),
            markdown.CodeBlockParser("console", run_console),
            markdown.CodeBlockParser("toml", write_named_file),
        ],
        patterns=["*.md"],
        setup=enter_scratch_folder,
        teardown=leave_scratch_folder,
    )
    + Sybil(
        [rest.DocTestParser(optionflags=FLAGS)],
        path=str(ROOT / "src"),
        patterns=["*.py"],
        setup=lambda namespace: namespace.update(np=np, mr=mr),
    )
).pytest()
