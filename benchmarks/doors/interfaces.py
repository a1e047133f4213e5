"""The scikit-learn face, Dask and SQL, each beside its peer or beside the library's own call."""

from collections.abc import Iterator
from functools import cache

import dask.dataframe as dd
import duckdb
from sklearn.frozen import FrozenEstimator

import minrisk as mr
from benchmarks.doors.race import Race, alike, equal
from benchmarks.doors.tables import MIXED, NUMBERS, PEERS, TARGET, WIDE, Table
from minrisk import distributed
from minrisk.estimators import BayesClassifier, MinimumRiskClassifier

LIBRARY = "floor: the library"


def scikit_learn() -> Iterator[Race]:
    for table, kind in ((MIXED, "default"), (NUMBERS, "Gaussian"), (WIDE, "Gaussian")):
        for n in (100, table.large // 4):
            yield from _estimators(table, kind, n)


@cache
def _fitted(table: Table, kind: str) -> BayesClassifier:
    return BayesClassifier(**table.options(kind)).fit(*table.pandas(table.past))


def _estimators(table: Table, kind: str, n: int) -> Iterator[Race]:
    def race(feature, ours, theirs, *compare):
        def prepare():
            return table.pandas(n), table.peer(kind), _fitted(table, kind)

        about = feature, "scikit-learn", kind, table.title(n)
        return Race(*about, ours, PEERS[kind], theirs, *compare, prepare=prepare)

    def predicted(estimator):
        return lambda: estimator().predict(table.pandas(n)[0])

    def wrapped():
        return MinimumRiskClassifier(FrozenEstimator(table.peer(kind))).fit(*table.pandas(table.past))

    peer = predicted(lambda: table.peer(kind))
    yield race("predict", predicted(lambda: _fitted(table, kind)), peer, alike)
    if kind == "default":
        yield race("predict, around the peer", predicted(cache(wrapped)), peer, equal)
    elif n > table.past:
        ours, theirs = BayesClassifier(**table.options(kind)), table.unfitted_peer(kind)
        yield race("fit", lambda: ours.fit(*table.pandas(n)), lambda: theirs.fit(*table.pandas(n)))


def dask() -> Iterator[Race]:
    for table, kind in ((MIXED, "default"), (NUMBERS, "Gaussian")):
        yield from _on_dask(table, kind, table.large)


def _on_dask(table: Table, kind: str, n: int) -> Iterator[Race]:
    @cache
    def parts():
        table.ready(kind, n)()
        return dd.from_pandas(table.rows(n).to_pandas(), npartitions=8).persist()

    def ours():
        return distributed.decide(table.model(kind), parts()).action.compute()

    def theirs():
        def predicted(part):
            features = part.drop(columns=TARGET).astype(table.pandas(n)[0].dtypes)
            return part.assign(action=table.peer(kind).predict(features)).action

        return parts().map_partitions(predicted, meta=("action", "str")).compute()

    about = "Dask", kind, table.title(n)
    yield Race("decide", *about, ours, f"{PEERS[kind]} on Dask", theirs, alike, parts)
    if kind == "Gaussian":

        def fitted(fit, rows):
            return lambda: fit(rows(), TARGET, **table.options(kind)).posterior(table.rows(100))

        here = fitted(mr.fit, lambda: table.rows(n))
        yield Race("fit", *about, fitted(distributed.fit, parts), LIBRARY, here, equal, parts)


def sql() -> Iterator[Race]:
    for table, kind in ((MIXED, "default"), (MIXED, "Gaussian"), (NUMBERS, "Gaussian")):
        yield _in_duckdb(table, kind, 100_000)


def _in_duckdb(table: Table, kind: str, n: int) -> Race:
    @cache
    def database():
        connection, cases = duckdb.connect(), table.rows(n)
        connection.execute("SET enable_progress_bar = false").register("frame", cases)
        connection.execute("CREATE TABLE cases AS FROM frame")
        return connection, mr.to_sql(table.model(kind), table="cases")

    def ours():
        connection, query = database()
        return connection.sql(query).pl()["action"]

    def theirs():
        return table.model(kind).decide(database()[0].table("cases").pl()).to_frame()["action"]

    return Race("decide", "SQL, DuckDB", kind, table.title(n), ours, LIBRARY, theirs, equal, database)
