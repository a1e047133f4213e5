"""`fit_file`: learning from files of any size, a part at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from minrisk.batch.cluster import connected
from minrisk.batch.job import rows_of
from minrisk.batch.progress import streamed
from minrisk.batch.source import FileSource
from minrisk.core.base.display import progress
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import one_or_many, split_names
from minrisk.core.learning.fitting import fit
from minrisk.core.learning.methods import learner_for
from minrisk.core.learning.people import is_person
from minrisk.core.rows.logged import logged_columns, logged_propensity
from minrisk.tables.cells import TableFile
from minrisk.tables.column_types import Survey, find_column, infer, refuse_twins, survey_in_turn
from minrisk.tables.conversion import Part
from minrisk.tables.reading import Markers, fields_read, model_parts
from minrisk.tables.sources import Sources

if TYPE_CHECKING:
    from minrisk.networks.network import Network

_DONE = ("action", "propensity")


def fit_file(
    source: Sources,
    target: str | None = None,
    *,
    network: "Network | None" = None,
    scheduler: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    missing: Markers | Mapping[str, Markers] = (),
    numeric: Iterable[str] = (),
    **options: Any,
) -> Any:
    """Learn a model from files that need not fit in memory, as `minrisk fit` does.

    Parameters
    ----------
    source, sheet, encoding, decimal, missing, numeric
        As `read_table` takes them.
    target
        The name of the column of classes. With none, `method="network"` learns a whole network.
    network
        In place of a target: the network whose tables are to be learned. The result is then a network.
    scheduler
        Let a Dask cluster do the work: its scheduler's address, or "local" to start one here.
    **options
        Those of `fit`, `Network.fit` or `learn_network`. `weights` and `action` name columns.
    """
    files = FileSource(source, sheet, encoding, decimal, missing, numeric)
    if target is None and network is not None:
        return fit_network(files, network, scheduler, **options)[0]
    if target is None and options.get("method") == "network" and scheduler is None:
        return fit_graph(files, **{name: value for name, value in options.items() if name != "method"})[0]
    if not isinstance(target, str) or network is not None:
        raise InputError("Give either the name of the column of classes as `target`, or a `network`.")
    return fit_model(files, target, scheduler, options)


@dataclass(frozen=True)
class TrainingFiles:
    """Labelled rows that are ready to be read, and what to pass to `fit` with them."""

    parts: list[Part]
    target: str
    options: dict[str, Any]


def fit_model(files: FileSource, target: str, scheduler: str | None, options: Mapping[str, Any]) -> Any:
    options = {name: value for name, value in options.items() if name not in _DONE or value is not None}
    learner_for(**{name: options[name] for name in options.keys() - _DONE})  # Before the files are read.
    if scheduler is not None and options.keys() & _DONE:
        raise InputError("A fit with `action` learns from a sample, on one machine. Leave out --scheduler.")
    with connected(scheduler) as workers, files.opened(expected_in(target, options)) as tables:
        past = surveyed(files, tables, target, options, survey=workers.survey if workers else None)
        if workers is not None:
            model = workers.fit(past.parts, past.target, past.options)
        elif len(past.parts) > 1:
            chunks = (rows for _, rows in streamed(Part.read, past.parts, "Fitting"))
            model = fit(chunks, past.target, **past.options)
        else:
            with rows_of(past.parts[0]) as rows:
                model = fit(rows, past.target, **past.options)
    read = fields_read(past.parts, tables[0], files.conventions(tables[0]), set(model.modelled))
    used = {*model.features, past.target}
    missing = tuple(
        (r.name, marker) for r in past.parts[0].conversions if r.name in used for marker in r.stated
    )
    return model.replace(
        fitted_schema=model.fitted_schema.updated(read),
        summary=model.summary and replace(model.summary, missing=missing),
    )


def expected_in(target: str, options: Mapping[str, Any]) -> list[str]:
    return [target, *split_names(map(str, one_or_many(options.get("features") or ())))]


def surveyed(
    files: FileSource,
    tables: Sequence[TableFile],
    target: str,
    options: Mapping[str, Any],
    extra: Sequence[str] = (),
    survey: Survey | None = None,
) -> TrainingFiles:
    """Survey the columns that a fit will use, and the `extra` ones. Others may hold anything."""
    first = tables[0]

    def columns(option: str) -> list[str]:
        return _columns(options.get(option), first)

    target, weights = find_column(target, first, by_position=True), _weights(options.get("weights"), first)
    features, ignore, categorical = map(columns, ("features", "ignore", "categorical"))
    refuse_twins(first, [target, *features])
    ties = {option: column for option in ("groups", "time") for column in columns(option)}
    named = (option for option in _DONE if isinstance(options.get(option), str))
    done = {option: find_column(options[option], first, by_position=True) for option in named}
    if options.get("propensity") is None and (own := logged_propensity(first.names, done.get("action"))):
        done["propensity"] = own
    labels = [target, *(done[option] for option in done.keys() & {"action"})]
    special = {target, weights, *(ties | done).values(), *(find_column(name, first) for name in extra)}
    ignore += [name for name in logged_columns(first.names) if name not in {*features, *special}]
    wanted = set(features or first.names) - set(ignore)
    # Folds obey a patient's id even where it is no feature. As labels, its cells may hold anything.
    people = [] if ties else [n for n in filter(is_person, first.names) if n not in wanted | special]
    used = [name for name in first.names if name in special or name in wanted or name in people]
    survey = survey or partial(survey_in_turn, watch=partial(progress, title="Surveying"))
    conventions = files.conventions(first, [*categorical, *people])
    parts = infer(tables, used, conventions, labels=labels, survey=survey)
    settled = (
        {
            "features": features or None,
            "ignore": [name for name in ignore if name in used],
            "categorical": [name for name in categorical if name in used and name != target],
            "weights": weights,
        }
        | ties
        | done
    )
    return TrainingFiles(parts, target, {**options, **settled})


def fit_network(
    files: FileSource, network: "Network", scheduler: str | None, **options: Any
) -> tuple["Network", int]:
    """The new network, and the number of cases."""
    from minrisk.networks.parameters.tables import case_counts

    with connected(scheduler) as workers, files.opened(list(network.nodes)) as tables:
        weights = _weights(options.get("weights"), tables[0]) or case_counts(
            list(network.nodes), tables[0].names
        )
        options["weights"] = weights
        parts = model_parts(
            network, tables, files.conventions(tables[0]), extra={weights: None} if weights else {}
        )
        if workers is not None:
            return workers.fit_network(network, parts, **options)
        cases = _in_memory(parts)
    return network.fit(cases, **options), len(cases)


def fit_graph(
    files: FileSource, *, features: Any = (), ignore: Any = (), categorical: Any = (), **options: Any
) -> tuple["Network", int]:
    """The network that `learn_network` finds, and the number of cases."""
    from minrisk.networks.discovery.learner import learn_network

    with files.opened(split_names(map(str, one_or_many(features or ())))) as tables:
        first = tables[0]
        wanted, unwanted, labels = (_columns(each, first) for each in (features, ignore, categorical))
        unwanted += [] if wanted else logged_columns(first.names)
        used = [name for name in first.names if name in (wanted or first.names) and name not in unwanted]
        if not used:
            raise InputError("No column is left to learn from. Ignore fewer.")
        survey = partial(survey_in_turn, watch=partial(progress, title="Surveying"))
        cases = _in_memory(infer(tables, used, files.conventions(first, labels), survey=survey))
    return learn_network(cases, categorical=[name for name in labels if name in used], **options), len(cases)


def _in_memory(parts: Sequence[Part]) -> pl.DataFrame:
    """EM and the search return to every case, so they are all kept, as codes and not as text."""
    coded = [rows.cast({pl.String: pl.Categorical}) for _, rows in streamed(Part.read, parts, "Reading")]
    return pl.concat(coded, how="vertical_relaxed")


def _columns(stated: Any, table: TableFile) -> list[str]:
    names = split_names(map(str, one_or_many(stated or ())), table.names)
    return [find_column(name, table, by_position=True) for name in names]


def _weights(stated: object, table: TableFile) -> str | None:
    if not isinstance(stated, str | None):
        raise InputError("The weights of a file's rows must be in the file. Give their column's name.")
    return find_column(stated, table, by_position=True) if stated else None
