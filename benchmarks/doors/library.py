"""The library's calls on frames in memory."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.covariance import EmpiricalCovariance
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import cross_val_predict

import minrisk as mr
from benchmarks.doors.race import Race, alike, both
from benchmarks.doors.tables import GAPPY, HAS_LIGHTGBM, MIXED, NUMBERS, PEERS, PERIOD, TARGET, WIDE, Table

DECIDING = "floor: deciding the rows"


def race(feature, table: Table, kind, n, ours, against, theirs, *compare) -> Race:
    """`ours` is given the model and the rows, and `theirs` the peer, the features and the classes."""
    return Race(
        feature,
        "library",
        kind,
        table.title(n),
        lambda: ours(table.model(kind), table.by_month(n)),
        against,
        lambda: theirs(table.peer(kind), *table.pandas(n)),
        *compare,
        prepare=table.ready(kind, n),
    )


def floor(
    feature, table: Table, kind, n, ours, against=DECIDING, least=lambda model, rows: model.decide(rows)
):
    found = race(feature, table, kind, n, ours, against, None)
    return found._replace(theirs=lambda: least(table.model(kind), table.by_month(n)))


def fitting() -> Iterator[Race]:
    def fit(table, kind, n):
        def errors(ours, theirs):
            x, y = table.pandas(5000)
            return "errors " + both(np.mean(ours.actions(x) != y), np.mean(theirs.predict(x) != y))

        def ours():
            return mr.fit(table.rows(n), TARGET, **table.options(kind))

        def theirs():
            return table.unfitted_peer(kind).fit(*table.pandas(n))

        title = table.title(n)
        return Race("fit", "library", kind, title, ours, PEERS[kind], theirs, errors, lambda: table.pandas(n))

    yield fit(MIXED, "default", MIXED.past)
    for table in (MIXED, NUMBERS, GAPPY, WIDE):
        yield fit(table, "Gaussian", table.past)
        yield fit(table, "Gaussian", table.large)


def deciding() -> Iterator[Race]:
    def ours(model, rows):
        return model.decide(rows).action_index

    def theirs(peer, x, _):
        return peer.predict_proba(x).argmax(axis=1)

    for table, kind in [
        (MIXED, "default"),
        *((table, "Gaussian") for table in (MIXED, NUMBERS, GAPPY, WIDE)),
    ]:
        for n in (1, table.large):
            yield race("decide", table, kind, n, ours, PEERS[kind], theirs, alike)
    complete = race("decide", NUMBERS, "Gaussian", NUMBERS.large, ours, "", None)
    gappy = race("decide", GAPPY, "Gaussian", GAPPY.large, ours, "floor: the same with no blanks", None)
    yield gappy._replace(theirs=complete.ours, prepare=lambda: (gappy.prepare(), complete.prepare()))

    def within_capacity(model, rows):
        return model.decide(rows, capacity={"left": 0.05})

    yield floor("decide, with a capacity", MIXED, "default", MIXED.large, within_capacity)
    yield floor("estimate_priors", MIXED, "default", MIXED.large, mr.estimate_priors)


def their_score(peer, x, y):
    posterior, truth = peer.predict_proba(x), y.astype("category").cat.codes.to_numpy()
    metrics.log_loss(truth, posterior)
    metrics.roc_auc_score(truth == 0, posterior[:, 0])
    return 1 - metrics.confusion_matrix(truth, posterior.argmax(axis=1), normalize="all").trace()


def their_monitor(table):
    """The least that a drift report does: predictions, and a test of each number in each period."""

    def watch(peer, x, _):
        before, now = table.pandas(table.past)[0].select_dtypes("number"), x.select_dtypes("number")
        for period in np.array_split(np.arange(len(x)), 12):
            peer.predict_proba(x.iloc[period])
            for name, column in now.iloc[period].items():
                ks_2samp(before[name].dropna(), column.dropna(), method="asymp")

    return watch


def measuring() -> Iterator[Race]:
    def cost(model, rows):
        return mr.score(model, rows, TARGET).cost

    for table, kind in ((MIXED, "default"), (NUMBERS, "Gaussian"), (WIDE, "Gaussian")):
        n, watch = table.large, partial(mr.monitor, reference=table.rows(table.past), by=PERIOD)
        yield race("score", table, kind, n, cost, f"{PEERS[kind]}, metrics", their_score, both)
        yield race("monitor", table, kind, n, watch, f"{PEERS[kind]}, SciPy's KS test", their_monitor(table))

    def evaluated(_, rows):
        return mr.evaluate(rows.drop(PERIOD), TARGET, folds=5, **NUMBERS.options("Gaussian")).cost

    def cross_validated(peer, x, y):
        return np.mean(cross_val_predict(peer, x, y, cv=5) != y)

    yield race("evaluate", NUMBERS, "Gaussian", 100_000, evaluated, "scikit-learn", cross_validated, both)

    def their_calibration(peer, x, y):
        return CalibratedClassifierCV(FrozenEstimator(peer), method="temperature", ensemble=False).fit(x, y)

    calibrated = partial(mr.calibrate, target=TARGET)
    yield race("calibrate", NUMBERS, "Gaussian", 100_000, calibrated, "scikit-learn", their_calibration)
    loss = mr.Loss(
        {"call": {"left": 1, "stayed": 1}, "wait": {"left": "churn", "stayed": 0}}, parameters={"churn": 5}
    )
    swept = partial(mr.sweep, target=TARGET, loss=loss, over={"churn": np.linspace(2, 10, 20)})
    yield floor("sweep, 20 values", MIXED, "default", MIXED.large, swept)
    yield floor("decision_curve", MIXED, "default", MIXED.large, partial(mr.decision_curve, target=TARGET))


def explaining() -> Iterator[Race]:
    if HAS_LIGHTGBM:

        def contributions(peer, x, _):
            return peer.predict(x, pred_contrib=True)

        yield race("explain", MIXED, "default", 2000, mr.explain, "LightGBM's TreeSHAP", contributions)
    yield floor("explain", NUMBERS, "Gaussian", 20_000, mr.explain)

    def distances(_, x, y):
        past, classes = NUMBERS.pandas(NUMBERS.past)
        return [EmpiricalCovariance().fit(own).mahalanobis(x) for _, own in past.groupby(classes)]

    yield race("unusual", NUMBERS, "Gaussian", 100_000, mr.unusual, "scikit-learn's Mahalanobis", distances)
    yield floor("unusual", MIXED, "default", 100_000, mr.unusual)


def handing_on() -> Iterator[Race]:
    with tempfile.TemporaryDirectory(prefix="minrisk-") as folder:

        def report(model, rows):
            mr.write_report(model, Path(folder, "report.html"), rows=rows, target=TARGET)

        def least_report(model, rows):
            return mr.score(model, rows, TARGET), report(model, rows.head(1000))

        def saved_and_loaded(model, _):
            mr.save(model, Path(folder, "model.json"))
            return mr.load(Path(folder, "model.json"))

        def as_sql(model, _):
            return mr.to_sql(model, table="cases")

        def as_onnx(model, _):
            return mr.to_onnx(model)

        for table, kind in ((MIXED, "default"), (NUMBERS, "Gaussian")):
            least = "floor: score, and a page of 1,000 rows"
            yield floor("write_report", table, kind, table.large, report, least, least_report)
        for table, kind in ((MIXED, "default"), (WIDE, "Gaussian")):
            yield floor("to_sql", table, kind, 1, as_sql, "floor: to_onnx", as_onnx)
            yield floor("save and load", table, kind, 1, saved_and_loaded, "floor: to_onnx", as_onnx)


def theory() -> Iterator[Race]:
    """What the model implies, beside what deciding as many rows as a plain simulation draws would take."""
    jobs = {
        "bayes_risk": lambda model, _: mr.bayes_risk(model, precision=1e-3),
        "roc": lambda model, _: mr.roc(model),
        "minimax": lambda model, _: mr.minimax(model),
        "value_of_information": lambda model, _: mr.value_of_information(model, {"x0": 1.0}),
    }

    def simulated(model, rows):
        return model.decide(model.sample(len(rows), seed=0))

    for feature, job in jobs.items():
        yield floor(feature, MIXED, "Gaussian", 100_000, job, "floor: simulating the rows", simulated)
