"""`minrisk uncertainty`: what a rule saves when its costs are uncertain, and what a study is worth."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from minrisk.cli.inputs import StatedRule
from minrisk.cli.options import (
    AS_SAVED,
    Action,
    Json,
    Outputs,
    Propensity,
    RuleOptions,
    logged,
    range_of,
    refuse,
)
from minrisk.cli.output import as_fields, show, show_json
from minrisk.cli.saving import check_outputs, save_result
from minrisk.core.base.display import Table, tables_of
from minrisk.core.base.errors import InputError
from minrisk.validation.doubt.uncertainty import uncertainty as uncertainty_of


def uncertainty(
    *files: Annotated[str, Parameter(name="MODEL DATA")],
    target: str | None = None,
    weights: str | None = None,
    groups: str | None = None,
    action: Action = None,
    propensity: Propensity = None,
    study: str | None = None,
    pilot: str | None = None,
    sd: float | None = None,
    cases: float | None = None,
    price: float | None = None,
    seed: int = 0,
    output: Outputs = (),
    json: Json = False,
    options: RuleOptions = AS_SAVED,
) -> None:
    """Find what a rule saves when its costs are uncertain, and what it is worth to learn them.

    Parameters
    ----------
    files
        A rule, a model or a network, unless --scores stands for it; then rows that it was not fitted to.
    target
        The column of classes. By default a saved rule's own. Without one, the model's probabilities serve.
    weights
        The column of the rows' weights.
    groups
        The column of the patient or customer, whose rows count as one draw.
    study
        NAME=N,N,N: add the worth of studies of a parameter, with so many cases.
    pilot
        NAME: add the size of the study of that parameter which gains most. It needs --cases and --price.
    sd
        For a study of a mean: the standard deviation of single cases.
    cases
        How many cases the rule will decide after the pilot.
    price
        What each case in the pilot costs.
    seed
        For the simulation.
    """
    path, data = (None, files) if options.scoring.scores or not files else (Path(files[0]), files[1:])
    if not data:
        raise InputError("Name a rule and then the rows: minrisk uncertainty RULE DATA.")
    if len({pilot is None, cases is None, price is None}) > 1:
        raise InputError("--pilot, --cases and --price go together. Give all three.")
    refuse({"--sd": sd is not None and not (study or pilot)}, "is for a --study or a --pilot")
    check_outputs(output, [*files, options.loss])
    studies = range_of(study, "--study") if study else {}
    stated, log = StatedRule(path, options, target), logged(action, propensity)
    rule, rows, column = stated.with_rows(data, weights=weights, others=[groups], log=log)
    result = uncertainty_of(rule, rows, column, weights=weights, groups=groups, seed=seed, **log)
    shown, facts = tables_of(result), as_fields(result)
    for name, sizes in studies.items():
        worths = [(n, result.study(name, n, sd=sd)) for n in map(round, sizes)]
        facts["study"] = [{"size": n, "worth": x, "uncertainty": x.uncertainty} for n, x in worths]
        shown.append(Table(f"A study of {name}", ["size", "worth a row"], [[n, x.text()] for n, x in worths]))
    if pilot is not None and cases is not None and price is not None:
        size = result.pilot(pilot, cases=cases, price=price, sd=sd)
        worth, cost = cases * result.study(pilot, size, sd=sd), size * price
        facts["pilot"] = {"size": size, "worth": worth, "cost": cost}
        best = Table(f"The best pilot of {pilot}", (), list(facts["pilot"].items()))
        shown.append(best if size else Table(f"No pilot of {pilot} is worth its price."))
    if json:
        show_json(facts)
    else:
        show(*shown)
    save_result(output, result.to_frame(), "tornado", result)
