"""Belief networks, on standard ones that the parts `networks` and `graphs` do not time."""

import gzip
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pyagrum as gum

import minrisk as mr
from benchmarks.doors.race import Race, equal
from benchmarks.equivalence import distance
from benchmarks.harness import SHARED

ROWS = 20_000


@cache
def standard(name: str) -> mr.Network:
    return mr.load(SHARED / "networks" / f"{name}.bif.gz")


def available(*names: str) -> list[str]:
    if not (SHARED / "networks").is_dir():
        print(f"Skipped {', '.join(names)}: the networks are read from ../shared or MINRISK_SHARED.\n")
        return []
    return list(names)


@cache
def sampled(name: str):
    cases = standard(name).sample(ROWS, seed=0)
    return cases, cases.to_pandas()


def tabu_search(frame):
    learner = gum.BNLearner(frame)
    learner.useLocalSearchWithTabuList()
    learner.useScoreBDeu()
    graph = learner.learnDAG()
    learner.useSmoothingPrior(0.5)
    learner.learnParameters(graph)
    return [tuple(map(learner.nameFromId, arc)) for arc in graph.arcs()]


@cache
def linear_gaussian(variables: int):
    """Cases in which each number depends on up to two earlier ones; the same in thirds; and the arcs."""
    rng, arcs = np.random.default_rng(0), []
    x = rng.normal(size=(variables, ROWS))
    for child in range(1, variables):
        for parent in set(rng.integers(child, size=2).tolist()):
            x[child] += rng.choice([-1, 1]) * rng.uniform(0.4, 0.9) * x[parent] / x[parent].std()
            arcs.append((f"x{parent}", f"x{child}"))
    cases = pl.DataFrame({f"x{v}": column for v, column in enumerate(x)})
    return cases, cases.select(pl.all().qcut(3, labels=list("abc")).cast(pl.String)).to_pandas(), arcs


def learning() -> Iterator[Race]:
    def race(title, against, cases, truth):
        def from_truth(ours, theirs):
            return f"{distance(ours, truth())} and {distance(theirs, truth())} from the true graph"

        def ours():
            return mr.learn_network(cases()[0]).arcs

        def theirs():
            return tabu_search(cases()[1])

        return Race("learn_network", "library", "network", title, ours, against, theirs, from_truth, cases)

    for name in available("hailfinder", "win95pts", "water", "barley"):
        yield race(
            f"{ROWS:,} of {name}", "pyAgrum", lambda n=name: sampled(n), lambda n=name: standard(n).arcs
        )
    title, against = f"{ROWS:,} × 40 numbers", "pyAgrum, on thirds"
    yield race(title, against, lambda: linear_gaussian(40), lambda: linear_gaussian(40)[2])


def asking() -> Iterator[Race]:
    for name in available("link"):
        with tempfile.TemporaryDirectory(prefix="minrisk-") as folder:
            path = Path(folder, f"{name}.bif")
            path.write_bytes(gzip.decompress((SHARED / "networks" / f"{name}.bif.gz").read_bytes()))
            yield from _questions(name, path)


def _questions(name: str, path: Path) -> Iterator[Race]:
    target, *observed = np.random.default_rng(0).permutation(list(standard(name).nodes))[:30].tolist()
    cases, peer = standard(name).sample(20, seed=0).select(observed).cast(pl.String), gum.loadBN(str(path))

    def theirs():
        found = []
        for case in cases.iter_rows(named=True):
            engine = gum.LazyPropagation(peer)
            engine.setEvidence(case)
            engine.addTarget(target)
            found.append(engine.posterior(target).toarray())
        return found

    def singly():
        return [list(standard(name).query(target, case).values()) for case in cases.iter_rows(named=True)]

    def together():
        return standard(name).posteriors(cases, [target])[target]

    about = "library", "network", f"20 cases of {name}"
    yield Race("query", *about, singly, "pyAgrum", theirs, equal)
    yield Race("posteriors", *about, together, "pyAgrum", theirs, equal)
    yield Race("load", *about[:2], name, lambda: mr.load(path), "pyAgrum", lambda: gum.loadBN(str(path)))
