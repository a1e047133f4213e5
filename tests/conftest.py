import io
import json
import shutil
from dataclasses import dataclass

import polars as pl
import pytest

import minrisk as mr
from minrisk.cli.app import main
from minrisk.reporting.blocks import Picture
from tests.reporting.browsing import Reader


@dataclass
class Run:
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def frame(self, **options):
        return pl.read_csv(self.out.encode(), infer_schema_length=None, **options)


@pytest.fixture
def run_cli(capsys, monkeypatch, tmp_path):
    """Run `minrisk ARGUMENTS` in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, stdin=None):
        if stdin is not None:
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        done = Run(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert done.status == status, done.err
        return done

    return run


QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture
def read(browser, tmp_path):
    """Write a report and open it. No page may log an error, or ask for anything but its own file."""
    readers = []

    def open_report(model, loss=None, **options):
        path = tmp_path / f"report{len(readers)}.html"
        mr.write_report(model, path, loss, **options)
        readers.append(Reader(browser.new_page(), path))
        return readers[-1]

    yield open_report
    for reader in readers:
        reader.page.close()
        assert reader.complaints == []
        assert set(reader.requests) == {reader.address}


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes most of a report's time, and most tests look at none of it."""
    monkeypatch.setattr("minrisk.reporting.model_page.gallery", lambda *_: ())
    for module in ("evidence", "case", "pictures", "uncertain_costs"):
        monkeypatch.setattr(
            f"minrisk.reporting.{module}.picture",
            lambda title, caption, _: Picture(title, caption, "", 0, False),
        )
