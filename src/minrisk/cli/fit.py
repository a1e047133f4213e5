"""`minrisk fit`: learn a model or a network from past cases."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from minrisk.batch.fitting import fit_graph, fit_model, fit_network
from minrisk.batch.source import check_output
from minrisk.cli.fit_options import USUAL_FIT, Fitting
from minrisk.cli.graph_options import ANY_GRAPH, Graph
from minrisk.cli.inputs import StatedRule, sort_of
from minrisk.cli.options import (
    AS_FOUND,
    NO_SCORES,
    Json,
    MaxMemory,
    Reading,
    RuleOptions,
    Scheduler,
    Scoring,
    logged,
    refuse,
    size_in_bytes,
)
from minrisk.cli.output import as_fields, show, show_json
from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError
from minrisk.core.learning.calibrating import calibrate
from minrisk.core.models.contract import PosteriorModel
from minrisk.saving.files import load, save


def fit(
    *data: str,
    target: str | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    action: str | None = None,
    propensity: str | None = None,
    network: Path | None = None,
    prior_weight: float = 0.0,
    max_memory: MaxMemory = "2GB",
    scheduler: Scheduler = None,
    json: Json = False,
    fitting: Fitting = USUAL_FIT,
    graph: Graph = ANY_GRAPH,
    scoring: Scoring = NO_SCORES,
    reading: Reading = AS_FOUND,
) -> None:
    """Learn a model or a network from past cases.

    With --method network and no --target, learn a belief network of all the columns, graph and tables.
    With --scores, save a column of probabilities as a model, and with --calibrate correct it on the cases.

    Parameters
    ----------
    data
        The past cases: files, a folder, a glob, or - for standard input.
    target
        The column of classes: its name, or its position from 1 (or from -1 at the end).
    output
        Where to save the model.
    action
        The column of what was done to each case. The model then learns how each action changes the class.
    propensity
        With --action: the column of the probability with which that action was drawn, or one such number.
    network
        Learn the tables of this network instead, by EM where cells are blank or a variable is hidden.
    prior_weight
        With --network: how many cases each row of its present tables counts for.
    """
    check_output(output, data)
    if prior_weight and network is None:
        raise InputError("--prior-weight is for a network's tables. Name one with --network.")
    if target is None or network is not None or scoring != NO_SCORES:
        refuse({"--action": action, "--propensity": propensity}, "is for learning a model of a --target")
    fitted: Any
    whole = fitting.method == "network" and target is None and network is None and scoring == NO_SCORES
    if not whole:
        refuse(graph.stated(), "is for learning a graph, with --method network and no --target")
    if whole:
        own = ("features", "ignore", "categorical", "bins", "max_parents", "seed")
        stated = {"--scheduler": scheduler, **fitting.stated(beyond=("method", *own))}
        refuse(stated, "has no meaning when a graph is learned with no --target")
        options = {name: value for name, value in fitting.options().items() if name in own} | graph.options()
        fitted, rows = fit_graph(reading.of(data), **options)
        arcs = [
            {"parent": a, "child": b, "strength": (fitted.strengths or {}).get((a, b))}
            for a, b in fitted.arcs
        ]
        facts = {"rows": rows, "nodes": list(fitted.nodes), "arcs": arcs}
        tables = [f"Learned from {rows:,} cases", fitted]
    elif network is not None:
        stated = {
            "--target": target,
            "--scores": scoring != NO_SCORES,
            **fitting.stated(beyond=("smoothing", "weights", "seed")),
        }
        refuse(stated, "has no meaning with --network, which fits every table")
        if not hasattr(fitted := load(network), "fit"):
            raise InputError(f"{network} holds {sort_of(fitted)}. Name a belief network with --network.")
        options = {"smoothing": fitting.smoothing, "weights": fitting.weights, "seed": fitting.seed}
        options |= {"prior_weight": prior_weight, "max_memory": size_in_bytes(max_memory)}
        fitted, rows = fit_network(reading.of(data), fitted, scheduler, **options)
        facts, tables = {"rows": rows, "nodes": list(fitted.nodes)}, [f"Fitted to {rows:,} cases", fitted]
    elif scoring != NO_SCORES:
        stated = {"--scheduler": scheduler, **fitting.stated(beyond=("calibrate", "priors", "weights"))}
        refuse(stated, "has no meaning with --scores")
        scores = StatedRule(None, RuleOptions(scoring=scoring, reading=reading), target)
        fitted = _scores(data, scores, fitting)
        calibration = fitted.calibration
        facts, tables = {"priors": fitted.priors, "calibration": calibration}, [fitted]
    elif target is None:
        raise InputError(
            "Name the column of classes with --target, or a network to learn with --network. "
            "To learn a network's graph too, say --method network."
        )
    else:
        fitted = fit_model(
            reading.of(data), target, scheduler, fitting.options() | logged(action, propensity)
        )
        facts = {**as_fields(fitted.summary), "priors": fitted.priors}
        priors = [[str(label), prior] for label, prior in fitted.priors.items()]
        tables = [fitted.summary, Table("Classes", [fitted.summary.target, "prior"], priors)]
    if output is not None:
        save(fitted, output)
    if json:
        show_json(facts)
    else:
        show(*tables, "Nothing was saved: name a file with -o." if output is None else f"Saved {output}")


def _scores(data: tuple[str, ...], stated: StatedRule, fitting: Fitting) -> PosteriorModel:
    rule, rows, column = stated.with_rows(data, weights=fitting.weights)
    model = rule.model
    if fitting.calibrate:
        if column is None:
            raise InputError("--calibrate needs past cases, and their column of classes as --target.")
        model = calibrate(model, rows, column, weights=fitting.weights)
    return model.with_priors(fitting.options()["priors"]) if fitting.priors else model
