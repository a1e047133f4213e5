"""Filling the cache of compiled code, by a small job for each family of kernels.

A job must call every kernel of its family, with the types that real work gives them.
"""

import math
import os
import warnings
from collections.abc import Callable

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.kernels import gate
from minrisk.core.kernels.background import mark
from minrisk.core.learning.fitting import fit
from minrisk.core.learning.moments import LARGE
from minrisk.explanation.reasons import explain
from minrisk.networks.discovery.learner import learn_network
from minrisk.networks.discrete_node import Node
from minrisk.networks.network import Network


def compile_family(family: str) -> None:
    """For a process of its own, as it changes the process's settings."""
    os.environ["MINRISK_COMPILE"] = "wait"
    ready, gate.spent[family] = mark(family), math.inf
    try:
        with warnings.catch_warnings(action="ignore"):
            FAMILIES[family]()
        if ready:
            ready.touch()
    finally:
        if ready:
            ready.with_suffix(".busy").unlink(missing_ok=True)


def _rows(n: int) -> tuple[Floats, Ints]:
    y = np.arange(n) % 2
    return np.random.default_rng(0).normal(size=(n, 4)) + y[:, None], y


def _network() -> Network:
    table = [[0.9, 0.1], [0.2, 0.8]]
    return Network(
        {"a": Node([0, 1], [0.5, 0.5]), "b": Node([0, 1], table, "a"), "c": Node([0, 1], table, "b")}
    )


def _deciding() -> None:
    x, y = _rows(20)
    fit(x, y, method="gaussian", covariance="full").decide(x)


def _fitting() -> None:
    x, y = _rows(LARGE)
    fit(x, y, method="gaussian", covariance="full")
    x[::3, 0] = np.nan
    fit(x, y, method="gaussian", covariance="full")


def _trees() -> None:
    x, y = _rows(600)
    explain(fit(x, y, method="boosted"), x[:2])


def _queries() -> None:
    _network().query("a", {"c": 0})


def _cases() -> None:
    _network().posteriors({"c": np.arange(100) % 2})
    # Findings too improbable for plain products.
    rare = {name: Node([0, 1], [1e-200, 1.0]) for name in "abc"}
    Network(rare).posteriors({"a": [0] * 100, "b": [0] * 100})


def _graphs() -> None:
    learn_network(_network().sample(200, seed=0))


FAMILIES: dict[str, Callable[[], None]] = {
    "deciding": _deciding,
    "fitting": _fitting,
    "trees": _trees,
    "queries": _queries,
    "cases": _cases,
    "graphs": _graphs,
}
