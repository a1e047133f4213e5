import pytest

from minrisk.plot.canvas import sheet


@pytest.fixture
def ax():
    return sheet()
