import pytest

import minrisk as mr
from tests.serving.servers import RULE, in_thread


@pytest.fixture(autouse=True)
def _on_numpy(monkeypatch):
    monkeypatch.setenv("MINRISK_COMPILE", "never")


@pytest.fixture
def path(tmp_path):
    mr.save(RULE, tmp_path / "rule.json")
    return tmp_path / "rule.json"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """One service with a log, for the tests that need not have their own."""
    folder = tmp_path_factory.mktemp("service")
    mr.save(RULE, folder / "rule.json")
    with in_thread(folder / "rule.json", log=folder / "log.db") as found:
        yield found
