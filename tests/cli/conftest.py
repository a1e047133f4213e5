import io
import json
from dataclasses import dataclass

import polars as pl
import pytest

from minrisk.cli.app import main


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
