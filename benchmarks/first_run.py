"""Whole processes with an empty cache of compiled code, as just after installing."""

import gzip
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import minrisk as mr
from benchmarks.harness import SHARED, show
from benchmarks.streaming import MILLION, MINRISK, PEER_FIT, empty_cache, write_rows

OUR_ROWS = """
import sys, minrisk as mr, numpy as np
np.save(sys.argv[3], mr.load(sys.argv[1]).decide(mr.read_table(sys.argv[2])).action_index)
"""
THEIR_ROWS = """
import pickle, sys, numpy as np, polars as pl
model, features, *_ = pickle.load(open(sys.argv[1], "rb"))
rows = pl.read_csv(sys.argv[2], columns=features)
np.save(sys.argv[3], model.predict_proba(rows.to_numpy()).argmax(axis=1))
"""
OUR_CASES = """
import json, sys, minrisk as mr, numpy as np
net, cases = mr.load(sys.argv[1]), json.load(open(sys.argv[2]))
found = net.posteriors({name: [case[name] for case in cases] for name in cases[0]})
np.save(sys.argv[3], np.hstack([found[name] for name in sorted(net.nodes) if name not in cases[0]]))
"""
THEIR_CASES = """
import json, sys, numpy as np, pyagrum as gum
net, cases, found = gum.loadBN(sys.argv[1]), json.load(open(sys.argv[2])), []
engine, names = gum.LazyPropagation(net), sorted(net.names() - set(cases[0]))
engine.setNumberOfThreads(1)
for case in cases:
    engine.updateEvidence(case)
    found.append(np.concatenate([engine.posterior(name).toarray() for name in names]))
np.save(sys.argv[3], found)
"""
QUERIES = """
import json, sys, time, numpy as np
{}
questions, start = json.load(open(sys.argv[2])), time.perf_counter()
found = [answer(target, findings) for target, findings in questions]
print(time.perf_counter() - start)
np.save(sys.argv[3], np.concatenate(found))
"""
OUR_QUERIES = QUERIES.format("""
import minrisk as mr
net = mr.load(sys.argv[1])
def answer(target, findings):
    return list(net.query(target, findings).values())
""")
THEIR_QUERIES = QUERIES.format("""
import pyagrum as gum
net = gum.loadBN(sys.argv[1])
def answer(target, findings):
    engine = getattr(gum, sys.argv[4])(net)
    engine.setNumberOfThreads(1)
    engine.setEvidence(findings)
    engine.addTarget(target)
    return engine.posterior(target).toarray()
""")
# Each job is repeated until its kernels are in the cache, and then until they must have been loaded.
WAITS = """
import json, time, numpy as np, minrisk as mr
from minrisk.core.kernels.background import mark
rng = np.random.default_rng(0)
x, y = rng.normal(size=(200_000, 16)), rng.integers(4, size=200_000)
model, table = mr.fit(x[:9000], y[:9000], covariance="full"), [[0.9, 0.1], [0.2, 0.8]]
trees = mr.fit(x[:2000], x[:2000, 0] * x[:2000, 1] > 0, method="boosted")
chain = {f"v{n + 1}": mr.Node([0, 1], table, f"v{n}") for n in range(30)}
net = mr.Network({"v0": mr.Node([0, 1], [0.5, 0.5]), **chain})
cases = net.sample(5000, seed=0)
jobs = {
    "deciding": lambda: model.decide(x),
    "fitting": lambda: mr.fit(x, y, covariance="full"),
    "trees": lambda: trees.decide(x[:1000]),
    "queries": lambda: net.query("v0", {"v30": 1}),
    "cases": lambda: net.posteriors(cases[:, ::4]),
    "graphs": lambda: mr.learn_network(cases[:, :8]),
}
found = []
for family, job in jobs.items():
    times = []
    def timed():
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    while not mark(family).exists():
        timed()
    for _ in range(3):
        timed()
    found.append([family, len(times), times[0], times[-1], max(times)])
print(json.dumps(found))
"""


def cold(program: str, *arguments: object) -> float:
    """The seconds that it prints, or else the whole process's."""
    seconds, printed = with_empty_cache(program, *arguments)
    return float(printed or seconds)


def with_empty_cache(program: str, *arguments: object) -> tuple[float, bytes]:
    with empty_cache() as settings:
        start, command = time.perf_counter(), [sys.executable, "-c", program, *map(str, arguments)]
        printed = subprocess.run(command, env=settings, check=True, stdout=subprocess.PIPE).stdout
        return time.perf_counter() - start, printed


def in_turn(*programs: list[Any], rounds: int = 5) -> list[float]:
    """Each one's least time. They take turns, so that a busy spell on the machine hits all alike."""
    return np.min([[cold(*program) for program in programs] for _ in range(rounds)], axis=0).tolist()


def row(job: str, ours: float, theirs: float, folder: Path) -> list[object]:
    gap = np.abs(np.load(folder / "ours.npy") - np.load(folder / "theirs.npy"))
    assert (gap > 1e-5).mean() < 1e-4, f"{job}: the answers differ"
    return [job, ours, theirs, theirs / ours]


def deciding(folder: Path) -> list[object]:
    write_rows(data := folder / "rows.csv", MILLION)
    pl.read_csv(data, n_rows=100_000).write_csv(past := folder / "past.csv")
    fit = ["fit", past, "--target", "class", "--covariance", "full", "-o", folder / "model.json"]
    subprocess.run([*MINRISK, *fit], check=True, capture_output=True)
    subprocess.run([sys.executable, "-c", PEER_FIT, past, folder / "model.pickle", "svd"], check=True)
    ours, theirs = in_turn(
        [OUR_ROWS, folder / "model.json", data, folder / "ours.npy"],
        [THEIR_ROWS, folder / "model.pickle", data, folder / "theirs.npy"],
    )
    return row("1,000,000 × 16 rows of a CSV file, against Polars with scikit-learn", ours, theirs, folder)


def asking(name: str, folder: Path) -> list[list[object]]:
    """A quarter of the variables is observed: the same in a table of cases, and others in each query."""
    (path := folder / f"{name}.bif").write_bytes(
        gzip.decompress((SHARED / "networks" / f"{name}.bif.gz").read_bytes())
    )
    net, rng, asked, found = mr.load(path), np.random.default_rng(0), folder / "asked.json", []
    cases, quarter = net.sample(1000, seed=0).cast(pl.String), len(net.nodes) // 4
    if name == "alarm":
        asked.write_text(json.dumps(cases.select(rng.permutation(cases.columns)[:quarter]).to_dicts()))
        ours, theirs = in_turn(
            [OUR_CASES, path, asked, folder / "ours.npy"], [THEIR_CASES, path, asked, folder / "theirs.npy"]
        )
        found.append(
            row("Load alarm and give all marginals of 1,000 cases, against pyAgrum", ours, theirs, folder)
        )
    orders = (rng.permutation(cases.columns).tolist() for _ in range(100))
    questions = [
        [order[-1], {n: case[n] for n in order[:quarter]}]
        for order, case in zip(orders, cases.to_dicts(), strict=False)
    ]
    asked.write_text(json.dumps(questions))
    ours = cold(OUR_QUERIES, path, asked, folder / "ours.npy")
    engines = ("LazyPropagation", "VariableElimination")
    theirs = min(cold(THEIR_QUERIES, path, asked, folder / "theirs.npy", engine) for engine in engines)
    return [*found, row(f"The first 100 queries of {name}", ours, theirs, folder)]


def run() -> None:
    with tempfile.TemporaryDirectory(prefix="minrisk-") as scratch:
        found = [deciding(Path(scratch))]
        for name in ("alarm", "hepar2", "andes") if (SHARED / "networks").is_dir() else ():
            found += asking(name, Path(scratch))
    show("With an empty cache", ["job", "seconds", "the peer's", "ratio"], found)
    header = ["kernels", "calls", "first, seconds", "last", "longest"]
    show("Calls while kernels compile and load", header, json.loads(with_empty_cache(WAITS)[1]))
