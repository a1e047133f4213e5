"""The package as people install and import it."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import minrisk as mr

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", mr.__all__)
def test_every_public_name_is_there_and_documented(name):
    assert getattr(mr, name).__name__ == name
    assert getattr(mr, name).__doc__
    assert f"{name}" in (ROOT / "docs/library.md").read_text(encoding="utf-8")


def test_the_changelog_opens_with_this_version():
    assert (
        re.findall(r"(?m)^## (\S+)", (ROOT / "CHANGELOG.md").read_text(encoding="utf-8"))[0] == mr.__version__
    )


def test_the_lock_file_holds_only_pins_and_they_fit_every_requirement():
    lines = [line for line in (ROOT / "requirements-dev.lock").read_text().splitlines() if line[0] != "#"]
    pins = dict(re.fullmatch(r"([a-z0-9-]+)==([\w.]+)(?: ; .*)?", line).groups() for line in lines)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for needed in map(Requirement, group):
            if (name := canonicalize_name(needed.name)) != "minrisk":
                assert name in pins, f"{name} is not pinned. Run `make lock`."
                assert pins[name] in needed.specifier, f"{needed} is pinned at {pins[name]}. Run `make lock`."


def test_the_site_builds_with_no_broken_link_and_every_public_name(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    reference = "".join(page.read_text(encoding="utf-8") for page in tmp_path.glob("reference/*.html"))
    names = [*mr.__all__, "plot.regions", "estimators.BayesClassifier", "distributed.fit"]
    assert [name for name in names if f'id="minrisk.{name}"' not in reference] == []


def test_a_built_wheel_runs_the_readme_outside_the_checkout(tmp_path, examples, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
    venv.create(tmp_path / "env")
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/minrisk"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        *tmp_path.glob("*.whl"),
    )
    # The dependencies are borrowed from this environment, which saves fetching them again.
    site = next((tmp_path / "env/lib").glob("python*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import minrisk; print(minrisk.__file__)").startswith(str(site))
    assert run(command, "--version").strip() == mr.__version__
    assert (site / f"minrisk-{mr.__version__}.dist-info").is_dir()

    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.setenv("PATH", str(command.parent), prepend=os.pathsep)
    # These leave out the service, which the README's own test starts and stops.
    steps = re.findall(r"(?m)^\$ ((?:printf|minrisk) .*[^&\n])$", (ROOT / "README.md").read_text("utf-8"))
    run("bash", "-e", "-c", "\n".join(steps))
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")
    decided = mr.read_table(tmp_path / "decisions.csv")
    assert len(decided) == 1200
    assert set(decided["action"]) == {"approve", "decline"}


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_demo_fits_and_decides(tmp_path, examples):
    shutil.copytree(examples, tmp_path / "examples")
    # This environment stands in for the one that make would build.
    command = ["make", "-f", ROOT / "Makefile", "demo", f"VENV={sys.prefix}", "-o", f"{sys.prefix}/.product"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "007,5.53,62.9,south,reject,0.3" in printed


def test_the_reading_list_names_real_files_and_counts_them_to_within_a_tenth():
    rows = re.findall(
        r"(?m)^\| \d+ \| `(.+?)` \| (.+?) \|.* ([\d,]+) \|$",
        (ROOT / "docs/architecture.md").read_text("utf-8"),
    )
    assert rows
    for folder, names, stated in rows:
        files = [ROOT / "src/minrisk" / folder / f"{name}.py" for name in re.findall(r"`(\w+)`", names)]
        lines = sum(file.read_text("utf-8").count("\n") for file in files)
        assert lines == pytest.approx(int(stated.replace(",", "")), rel=0.1), folder
