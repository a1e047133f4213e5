from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """In these tests a warning that is not expected is a failure."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.filterwarnings("error::minrisk.MinriskWarning"), append=False)
