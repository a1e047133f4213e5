"""`minrisk monitor`: watch a rule in use, period by period."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from minrisk.cli.inputs import StatedRule, model_frame
from minrisk.cli.options import AS_SAVED, Action, Json, Outputs, Propensity, RuleOptions, Several, logged
from minrisk.cli.output import show, show_json
from minrisk.cli.saving import check_outputs, save_result
from minrisk.core.base.display import tables_of
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import match_names
from minrisk.monitoring.monitor import ignored_columns
from minrisk.monitoring.monitor import monitor as watched

_ALERTED = 1


def monitor(
    *files: Annotated[str, Parameter(name="MODEL DATA")],
    reference: Several,
    by: str | None = None,
    target: str | None = None,
    action: Action = None,
    propensity: Propensity = None,
    fail_on_alert: bool = False,
    seed: int = 0,
    output: Outputs = (),
    json: Json = False,
    options: RuleOptions = AS_SAVED,
) -> int:
    """Watch a rule in use: its expected cost, its actions, the likely priors and drift, with alerts.

    With -o PAGE.html it also writes a page.

    Parameters
    ----------
    files
        A rule, a model or a network, unless --scores stands for it; then the rows to watch.
    reference
        Rows on which the rule was known to work, and best not those that the model was fitted to.
    by
        The column of periods. Daily dates go by month. Without it the rows are one period.
    target
        The column of classes, which may be blank until an outcome is known. For a network, its variable.
        By default it is the column that the model was fitted to.
    fail_on_alert
        Exit with status 1 if any period has an alert.
    seed
        For the sample of each period on which drift is weighed.
    """
    scoring, loss = options.scoring, options.loss
    path, data = (None, files) if scoring.scores or not files else (Path(files[0]), files[1:])
    if not data:
        raise InputError("Name a model and then the rows: minrisk monitor MODEL DATA --reference FILE.")
    check_outputs(output, [*files, *reference, loss], pages=True)
    # With no classes stated, those of a score come from the reference's outcomes.
    labelled = reference if scoring.scores and target and not (scoring.classes or loss) else ()
    stated = StatedRule(path, options, target)
    rule, log = stated.with_rows(labelled)[0], logged(action, propensity)

    def read(names: tuple[str, ...], *others: str | None) -> Any:
        with (source := options.reading.of(names)).opened(rule.model.features) as tables:
            named = target or stated.own_target(tables[0].names)
            column = named if named and match_names([named], tables[0].names) else None
            optional = [*ignored_columns(rule), *([] if named else filter(None, [rule.model.target]))]
            present = map(str, match_names(optional, tables[0].names).values())
            return model_frame(rule, source, tables, column, None, [*others, *present], log)[0]

    now, before = read(data, by), read(reference)
    known = target or stated.own_target(now.columns) or stated.own_target(before.columns)
    result = watched(rule, now, reference=before, by=by, target=known, seed=seed, **log)
    if json:
        show_json({"reference": result.reference, "periods": list(result)})
    else:
        show(*tables_of(result))
    save_result(output, result.to_frame(), "monitor", result)
    return _ALERTED if fail_on_alert and any(period.alerts for period in result) else 0
