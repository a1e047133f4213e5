"""The commands on CSV files of a million rows, against scripts of Polars with scikit-learn or LightGBM.

Every figure is that of a whole process, from its start to the last byte written.
"""

import compileall
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import minrisk as mr
from benchmarks.harness import SHARED, show

FEATURES = [f"x{n}" for n in range(16)]
CLASSES = [f"c{n}" for n in range(8)]
MILLION = 1_000_000
ROUNDS = 3
MINRISK = [sys.executable, "-m", "minrisk"]
FISH = Path(__file__).parents[1] / "examples" / "fish"

# A child's peak memory counts its parent's, so each command is started from a small process.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print([seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)])
"""
# The peers get labels as integer codes, which is their quickest input. QDA's "eigen" is its quickest solver.
PEER_FIT = """
import pickle, sys
import polars as pl
rows = pl.read_csv(sys.argv[1])
labels = {column.name: column.unique().sort().to_list() for column in rows if column.dtype == pl.String}
x = rows.with_columns(pl.col(name).cast(pl.Enum(known)).to_physical() for name, known in labels.items())
y, classes = x.drop_in_place("class").to_numpy(), labels.pop("class")
if sys.argv[3] == "lightgbm":
    from lightgbm import LGBMClassifier
    categories = [x.columns.index(name) for name in labels]
    model = LGBMClassifier(verbose=-1).fit(x.to_numpy(), y, categorical_feature=categories)
else:
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
    model = QuadraticDiscriminantAnalysis(solver=sys.argv[3]).fit(x.to_numpy(), y)
with open(sys.argv[2], "wb") as file:
    pickle.dump((model, x.columns, labels, classes), file)
"""
PEER_DECIDE = """
import pickle, sys
import polars as pl
with open(sys.argv[1], "rb") as file:
    model, features, labels, classes = pickle.load(file)
rows, loss = pl.read_csv(sys.argv[2]), pl.read_csv(sys.argv[3])
x = rows.select(pl.col(n).cast(pl.Enum(labels[n])).to_physical() if n in labels else n for n in features)
posterior = model.predict_proba(x.to_numpy())
risks = posterior @ loss[classes].to_numpy().T
rows = rows.with_columns(action=loss["action"].gather(risks.argmin(axis=1)), risk=risks.min(axis=1))
rows = rows.hstack(pl.DataFrame(posterior, [f"p_{label}" for label in classes]))
(rows.write_csv if sys.argv[4].endswith(".csv") else rows.write_parquet)(sys.argv[4])
"""
HEADER = ["job", "seconds", "of processor", "MB", "peer: seconds", "of processor", "MB", "times as fast"]


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float


def measure(*command: object, settings: dict[str, str] | None = None) -> Cost:
    arguments = [sys.executable, "-c", MEASURE, *map(str, command)]
    if hasattr(os, "sync"):  # None waits for the disk to finish another's file.
        os.sync()
    return Cost(
        *json.loads(subprocess.run(arguments, check=True, stdout=subprocess.PIPE, env=settings).stdout)
    )


@contextmanager
def empty_cache() -> Iterator[dict[str, str]]:
    """The environment of a process that runs just after installing."""
    with tempfile.TemporaryDirectory(prefix="minrisk-") as cache:
        yield os.environ | {"NUMBA_CACHE_DIR": cache, "MINRISK_COMPILE": "background"}
        while list(Path(cache).glob("*.busy")):  # The next must not share the cores with its compiler.
            time.sleep(0.2)


def write_rows(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    means, scales = rng.normal(size=(2, len(CLASSES), len(FEATURES))) / 3
    with path.open("wb") as file:
        for start in range(0, count, MILLION):
            which = rng.integers(len(CLASSES), size=min(count, MILLION))
            x = means[which] + np.exp(scales / 2)[which] * rng.normal(size=(len(which), len(FEATURES)))
            rows = pl.DataFrame(x.round(6), FEATURES).with_columns(pl.Series("class", CLASSES).gather(which))
            rows.write_csv(file, include_header=start == 0)


def in_turn(mine: list[object], theirs: list[object]) -> tuple[Cost, Cost]:
    """Each one's best run. They take turns, so that a busy spell on the machine hits both alike."""
    ours, peers = zip(*((measure(*mine), measure(*theirs)) for _ in range(ROUNDS)), strict=True)
    return min(ours), min(peers)


def line(job: str, ours: Cost, peer: Cost) -> list[object]:
    return [job, *ours, *peer, peer.seconds / ours.seconds]


def deciding(folder: Path, data: Path, *, same_model: bool) -> tuple[list[list[object]], str]:
    """The lines of a table, and how the outputs compare. The models and the loss are in the folder."""
    found, loss, sizes = [], folder / "loss.csv", []
    for form, read in {"csv": pl.read_csv, "parquet": pl.read_parquet}.items():
        outputs = folder / f"ours.{form}", folder / f"peer.{form}"
        command = [*MINRISK, "decide", folder / "model.json", data, "--loss", loss, "-o", outputs[0]]
        script = [sys.executable, "-c", PEER_DECIDE, folder / "model.pickle", data, loss, outputs[1]]
        ours, peer = in_turn(command, script)
        found.append(line(f"decide to .{form}", ours, peer))
        with empty_cache() as settings:
            found.append(line("the same on a first run", measure(*command, settings=settings), peer))
        mine, theirs = map(read, outputs)
        assert mine[:, : mine.columns.index("action")].equals(pl.read_csv(data)), "the rows have changed"
        assert mine.columns == theirs.columns
        same, gap = (mine["action"] == theirs["action"]).mean(), (mine["risk"] - theirs["risk"]).abs().max()
        assert (same > 0.9999 and gap < 1e-4) if same_model else same > 0.8, "the answers differ"
        sizes.append(" and ".join(f"{path.stat().st_size / 1e6:.0f}" for path in outputs) + f" MB of {form}")
    gaps = f", risks within {gap:.1g}" if same_model else ""
    return found, f"{same:.2%} of the actions agree{gaps}; {', '.join(sizes)}"


def gaussian(folder: Path) -> None:
    write_rows(data := folder / "rows.csv", MILLION)
    loss = mr.Loss.zero_one(CLASSES).with_reject(0.4)
    cells = pl.DataFrame(loss.matrix(), CLASSES)
    cells.insert_column(0, pl.Series("action", loss.actions)).write_csv(folder / "loss.csv")
    fit = [*MINRISK, "fit", data, "--target", "class", "--covariance", "full", "-o", folder / "model.json"]
    ours, peer = in_turn(fit, [sys.executable, "-c", PEER_FIT, data, folder / "model.pickle", "eigen"])
    lines, agreement = deciding(folder, data, same_model=True)
    show(
        f"Full covariance, 1,000,000 × 16, 8 classes, against Polars with scikit-learn: {agreement}",
        HEADER,
        [line("fit", ours, peer), *lines],
    )
    write_rows(data, 10 * MILLION)
    decide = [*MINRISK, "decide", folder / "model.json", data, "--loss", folder / "loss.csv", "-o"]
    jobs = {"fit": fit} | {f"decide to .{f}": [*decide, folder / f"ours.{f}"] for f in ("csv", "parquet")}
    title = f"Ten million rows, {data.stat().st_size / 1e9:.1f} GB"
    show(title, HEADER[:4], [[job, *measure(*command)] for job, command in jobs.items()])


def default_model(folder: Path) -> None:
    table = SHARED / "tables" / "bank_marketing.csv.gz"
    if not (table.is_file() and importlib.util.find_spec("lightgbm")):
        print(f"The default model is skipped: it needs {table} and `pip install lightgbm`.\n")
        return
    past, data, rows = folder / "past.csv", folder / "rows.csv", pl.read_csv(table)
    rows.write_csv(past)
    rows.sample(MILLION, with_replacement=True, seed=0).drop("class").write_csv(data)
    (folder / "loss.csv").write_text("action,no,yes\nskip,0,8\ncall,1,0\n")
    measure(*MINRISK, "fit", past, "--target", "class", "-o", folder / "model.json")
    measure(sys.executable, "-c", PEER_FIT, past, folder / "model.pickle", "lightgbm")
    lines, agreement = deciding(folder, data, same_model=False)
    show(f"The default model, bank_marketing, against Polars with LightGBM: {agreement}", HEADER, lines)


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
    compileall.compile_dir(Path(mr.__file__).parent, quiet=2)  # As pip does, and did for the peers.
    small = [*MINRISK, "decide", FISH / "model.toml", FISH / "new.csv", "--loss", FISH / "loss.csv"]
    print(f"A small `decide`, from a cold start: {min(measure(*small) for _ in range(5)).seconds:.2f} s\n")
    with tempfile.TemporaryDirectory(prefix="minrisk-") as scratch:
        wide_tables(Path(scratch, "rows.csv"))
        gaussian(Path(scratch))
        default_model(Path(scratch))
