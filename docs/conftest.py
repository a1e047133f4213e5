"""Close the figures that the manual's blocks open."""

import sys


def pytest_runtest_teardown():
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
