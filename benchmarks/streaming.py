"""The commands on CSV files of one and ten million rows, against pandas with scikit-learn.

Every figure is that of a whole process, from its start to the last byte written.
"""

import json
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import minrisk as mr
from benchmarks.harness import show

FEATURES = [f"x{n}" for n in range(16)]
CLASSES = [f"c{n}" for n in range(8)]
MILLION = 1_000_000
MINRISK = [sys.executable, "-m", "minrisk"]
FISH = Path(__file__).parents[1] / "examples" / "fish"

# A child's peak memory counts its parent's, so each command is started from a small process.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print([time.perf_counter() - start, peak / 1e6])
"""
PEER_FIT = """
import pickle, sys
import pandas as pd
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
rows = pd.read_csv(sys.argv[1], engine="pyarrow")
labels = rows.pop("class")
with open(sys.argv[2], "wb") as file:
    pickle.dump(QuadraticDiscriminantAnalysis(solver=sys.argv[3]).fit(rows, labels), file)
"""
PEER_DECIDE = """
import pickle, sys
import pandas as pd
with open(sys.argv[1], "rb") as file:
    model = pickle.load(file)
rows, loss = pd.read_csv(sys.argv[2], engine="pyarrow"), pd.read_csv(sys.argv[3], index_col=0)
posterior = model.predict_proba(rows[model.feature_names_in_])
risks = posterior @ loss[model.classes_].to_numpy().T
rows["action"], rows["risk"] = loss.index[risks.argmin(axis=1)], risks.min(axis=1)
rows[[f"p_{label}" for label in model.classes_]] = posterior
rows.to_csv(sys.argv[4], index=False)
"""


def measure(*command: object) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    arguments = [sys.executable, "-c", MEASURE, *map(str, command)]
    seconds, megabytes = json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE).stdout)
    return seconds, megabytes


def write_rows(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    means, scales = rng.normal(size=(2, len(CLASSES), len(FEATURES))) / 3
    with path.open("wb") as file:
        for start in range(0, count, MILLION):
            which = rng.integers(len(CLASSES), size=min(count, MILLION))
            x = means[which] + np.exp(scales / 2)[which] * rng.normal(size=(len(which), len(FEATURES)))
            rows = pl.DataFrame(x.round(6), FEATURES).with_columns(pl.Series("class", CLASSES).gather(which))
            rows.write_csv(file, include_header=start == 0)


def ours(folder: Path, data: Path, repeat: int) -> dict[str, tuple[float, float]]:
    model, loss, output = folder / "model.json", folder / "loss.csv", folder / "ours.csv"
    commands = {
        "fit": ["fit", data, "--target", "class", "--covariance", "full", "-o", model],
        "decide": ["decide", model, data, "--loss", loss, "-o", output],
    }
    return {name: min(measure(*MINRISK, *each) for _ in range(repeat)) for name, each in commands.items()}


def peers(folder: Path, data: Path) -> dict[str, tuple[float, float]]:
    model, loss, output = folder / "model.pickle", folder / "loss.csv", folder / "peer.csv"
    return {
        "fit": min(
            measure(sys.executable, "-c", PEER_FIT, data, model, each) for each in ("svd", "eigen") * 2
        ),
        "decide": measure(sys.executable, "-c", PEER_DECIDE, model, data, loss, output),
    }


def agreement(folder: Path) -> str:
    mine, theirs = (
        pl.read_csv(folder / name, columns=["action", "risk"]) for name in ("ours.csv", "peer.csv")
    )
    same, gap = (mine["action"] == theirs["action"]).mean(), (mine["risk"] - theirs["risk"]).abs().max()
    return f"{same:.4%} of the actions agree, and risks differ by at most {gap:.1g}"


def wide_tables(path: Path) -> None:
    x, times = np.random.default_rng(0).normal(size=(300, 5000)), []
    kinds = {"measurements": x.round(5), "counts": (100 * x).astype(int), "labels": np.where(x > 0, "a", "b")}
    for kind, cells in kinds.items():
        pl.DataFrame(cells).write_csv(path)
        mine, theirs = (
            min(timeit.repeat(partial(f, path), number=1, repeat=3)) for f in (mr.read_table, pl.read_csv)
        )
        times.append([kind, mine, theirs, mine / theirs])
    show("`read_table` on 300 rows of 5,000 columns", ["cells", "seconds", "Polars", "times as long"], times)


def run() -> None:
    small = [*MINRISK, "decide", FISH / "model.toml", FISH / "new.csv", "--loss", FISH / "loss.csv"]
    print(f"A small `decide`, from a cold start: {min(measure(*small)[0] for _ in range(5)):.2f} s\n")
    with tempfile.TemporaryDirectory(prefix="minrisk-") as scratch:
        folder, data = Path(scratch), Path(scratch, "rows.csv")
        wide_tables(data)
        loss = mr.Loss.zero_one(CLASSES).with_reject(0.4)
        pl.DataFrame(loss.matrix(), CLASSES).insert_column(0, pl.Series("action", loss.actions)).write_csv(
            folder / "loss.csv"
        )
        write_rows(data, MILLION)
        one, peer = ours(folder, data, repeat=4), peers(folder, data)  # The first run may compile.
        show(
            f"A million rows of 16 features, 8 classes, full covariance, CSV to CSV: {agreement(folder)}",
            ["command", "seconds", "MB", "pandas and scikit-learn, seconds", "MB", "times as fast"],
            [[name, *one[name], *peer[name], peer[name][0] / one[name][0]] for name in one],
        )
        write_rows(data, 10 * MILLION)
        ten = ours(folder, data, repeat=1)
        show(
            f"Ten million rows, {data.stat().st_size / 1e9:.1f} GB",
            ["command", "seconds", "MB", "times the time of one million"],
            [[name, *ten[name], ten[name][0] / one[name][0]] for name in ten],
        )
