"""`minrisk evaluate`: measure what a model's decisions really cost."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.batch.fitting import expected_in, surveyed
from minrisk.cli.fit_options import USUAL_FIT, Fitting
from minrisk.cli.inputs import StatedRule, load_loss, model_frame, stated_limits, stated_priors
from minrisk.cli.options import (
    AS_FOUND,
    NO_SCORES,
    Action,
    Json,
    Outputs,
    Parameters,
    Propensity,
    Reading,
    Repeated,
    RuleOptions,
    Scoring,
    Share,
    logged,
    range_of,
    refuse,
)
from minrisk.cli.output import as_fields, show, show_json
from minrisk.cli.saving import check_outputs, save_result
from minrisk.core.base.display import tables_of
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import match_names, split_names
from minrisk.core.base.option_text import numbers_by_name, texts_by_name
from minrisk.core.decision.limit import columns_of
from minrisk.core.decision.loss import Loss
from minrisk.core.learning.fitting import fit
from minrisk.core.measuring.cross_validation import evaluate as evaluated
from minrisk.core.measuring.cross_validation import score
from minrisk.core.measuring.evaluation import Evaluation, on_rows_of, record_of
from minrisk.core.measuring.off_policy import OffPolicyEvaluation
from minrisk.core.models.checks import as_model, is_model
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rules.rule import Rule
from minrisk.saving.files import is_saved, load
from minrisk.tables.reading import gathered
from minrisk.validation.decision_curve import decision_curve as decision_curve_of
from minrisk.validation.sweep import sweep as sweep_of

_FOLDS = 10


def evaluate(
    *data: str,
    target: str | None = None,
    loss: Path | None = None,
    folds: int = _FOLDS,
    test: str | None = None,
    compare: bool = False,
    model: Path | None = None,
    against: Repeated = (),
    action: Action = None,
    propensity: Propensity = None,
    gain_curve: bool = False,
    by: str | None = None,
    positive: str | None = None,
    capacity: Repeated = (),
    limits: Path | None = None,
    confidence: Share = None,
    parameters: Parameters = (),
    decision_curve: bool = False,
    sweep: str | None = None,
    output: Outputs = (),
    json: Json = False,
    fitting: Fitting = USUAL_FIT,
    scoring: Scoring = NO_SCORES,
    reading: Reading = AS_FOUND,
) -> None:
    """Measure what a model's decisions really cost.

    Parameters
    ----------
    data
        Labelled rows: files, a folder, a glob, or - for standard input. A saved rule may come first.
    target
        The column of classes: its name, or its position from 1 (or from -1 at the end). For a saved
        rule or model it is by default the one that it was fitted to.
    loss
        The loss file. Without one, every error costs 1.
    folds
        How many parts to hold out in turn.
    test
        Fit to all the data and measure on this file, instead of in folds.
    compare
        Also try Gaussians of each covariance structure, logistic regression and gradient boosting. The
        methods best, additive and boosted are compared with each other too.
    model
        Measure this saved rule, model or network as it stands, instead of fitting one.
    against
        Compare with another model on the same rows: its file, or CLASS=COLUMN for a score. May be repeated.
    gain_curve
        With --action: add the gain against the share of the cases treated. It is then what -o saves.
    by
        Give every figure for each value of this column too. Daily dates go by month.
    positive
        The class that AUC, sensitivity and the like are about. By default the rarest.
    capacity
        ACTION=N or ACTION=N%: at most so many of the rows may take that action.
    limits
        A .toml file of [[limits]], where the loss file does not state them. They are set inside each fold.
    confidence
        The probability with which those limits are to hold for new rows.
    decision_curve
        Add the net benefit at each threshold. It is then what -o saves.
    sweep
        NAME=LOW:HIGH or NAME=A,B,C: add the cost along a parameter of the loss. It is then what -o saves.
    """
    if model is None and data and is_saved(data[0]):
        model, data = Path(data[0]), data[1:]
    check_outputs(output, [*data, loss, limits, test, model, *against])
    refuse({"--decision-curve": decision_curve and sweep and output}, "and --sweep cannot share one -o")
    over = None if sweep is None else range_of(sweep, "--sweep")
    asked: dict[str, Any] = {
        "by": by,
        "positive": positive,
        "capacity": texts_by_name(capacity, "--capacity") or None,
    }
    log = logged(action, propensity)

    if target is None and model is not None and isinstance(saved := load(model), Rule | PosteriorModel):
        target = as_model(saved).target
    if target is None:
        raise InputError("Name the column of classes with --target.")
    first = StatedRule(model, RuleOptions(loss, fitting.priors, parameters, scoring, reading), target)

    drivers = split_names(fitting.features) or None

    def scored(stated: StatedRule, rows: Sequence[str]) -> Evaluation | OffPolicyEvaluation:
        rule, table, name = stated.with_rows(
            rows, weights=fitting.weights, others=[fitting.groups, by, *(drivers or ())], log=log
        )
        roles: dict[str, Any] = {"weights": fitting.weights, "groups": fitting.groups, "features": drivers}
        found: Evaluation | OffPolicyEvaluation = score(rule, table, name, **roles, **asked, **log)
        return found

    if model is not None or scoring != NO_SCORES:
        stated = {
            "--folds": folds != _FOLDS,
            "--test": test,
            "--compare": compare,
            "--limits": limits,
            "--confidence": confidence,
        }
        stated |= fitting.stated(beyond=("priors", "weights", "groups", *(["features"] if action else [])))
        refuse(stated, f"has no meaning with {'--model' if model else '--scores'}, which is not refitted")
        if not data:
            raise InputError("Name a file of labelled rows to measure on.")
        result = scored(first, data)
    else:
        if test is not None and folds != _FOLDS:
            raise InputError("--folds has no meaning with --test, which holds nothing out. Leave it out.")
        wanted = stated_limits(limits, loss)
        beside, options = [*filter(None, [by]), *columns_of(wanted)], fitting.options() | log
        rows, column, costs, options = _past(data, target, loss, parameters, beside, options, reading)
        options["priors"] = stated_priors(fitting.priors, loss)
        if test is not None:
            options["test"] = _test_rows(test, rows, column, costs, by, columns_of(wanted), options, reading)
        refitting: dict[str, Any] = {
            "folds": folds,
            "compare": compare,
            "limits": wanted,
            "confidence": confidence,
        }
        result = evaluated(rows, column, costs, **refitting, **asked, **options)
    if isinstance(result, OffPolicyEvaluation):
        unfit = {"--against": against, "--decision-curve": decision_curve, "--sweep": sweep}
        refuse(unfit, "needs each case's class under every action, and cannot go with --action")
        _show_logged(result, gain_curve, output, json=json)
        return
    refuse({"--gain-curve": gain_curve}, "needs the column of what was done to each case (--action)")
    others = {}
    for name in against:
        other = scored(_rival(name, first, result), [test] if test else data)
        if isinstance(other, OffPolicyEvaluation):
            raise InputError(f"{name} is a model of what actions do. Measure it by itself.")
        others[name] = on_rows_of(other, result)
    _show(result, others, decision_curve, over, output, json=json)


def _rival(name: str, first: StatedRule, ours: Evaluation) -> StatedRule:
    """Another rule as it stands; or another model, under our loss and priors."""
    is_score = "=" in name and not Path(name).exists()
    path, scoring = (None, Scoring(scores=(name,))) if is_score else (Path(name), NO_SCORES)
    rival = StatedRule(path, RuleOptions(scoring=scoring, reading=first.options.reading), first.target)
    if isinstance(saved := rival.saved[0], Rule) and not is_model(saved):
        return rival
    ledger = record_of(ours).labelled
    shares = () if ledger.priors is None else zip(ours.classes, ledger.priors.tolist(), strict=True)
    options = replace(rival.options, priors=tuple(f"{label}={share!r}" for label, share in shares))
    return replace(rival, options=options, shared_loss=ledger.loss)


def _show_logged(result: OffPolicyEvaluation, curve: bool, output: Sequence[Path], *, json: bool) -> None:
    if json:
        show_json(as_fields(result) | ({"curve": result.curve} if curve else {}))
    else:
        show(result, *([result.curve] if curve else []))
    save_result(output, result.curve.to_frame() if curve else result.to_frame(), "gain_curve", result)


def _show(
    result: Evaluation,
    others: dict[str, Evaluation],
    curves: bool,
    over: Any,
    output: Sequence[Path],
    *,
    json: bool,
) -> None:
    """Print all that was asked for, and save the last of it."""
    shown, facts = tables_of(result), as_fields(result)
    saved: tuple[pl.DataFrame, str, object] = result.to_frame(), "costs", result
    for name, other in others.items():
        difference = result.compare(other)
        shown.append(replace(tables_of(difference)[0], title=f"{name}, less this model"))
        facts.setdefault("against", {})[name] = difference
    if curves:
        found = decision_curve_of({"model": result, **others}, positive=result.positive)
        shown += [
            replace(table, title=f"{table.title}: {name}")
            for name in found
            for table in tables_of(found[name])
        ]
        facts["decision_curves"] = found
        frames = [
            each.to_frame().select(pl.lit(name).alias("model"), pl.all()) for name, each in found.items()
        ]
        saved = pl.concat(frames), "decision_curve", found
    if over is not None:
        swept = sweep_of(result, over=over)
        shown += tables_of(swept)
        facts["sweep"], saved = swept, (swept.to_frame(), "sweep", swept)
    if json:
        show_json(facts)
    else:
        show(*shown)
    save_result(output, *saved)


def _past(
    data: tuple[str, ...],
    target: str,
    loss: Path | None,
    parameters: Sequence[str],
    beside: Sequence[str],
    options: dict[str, Any],
    reading: Reading,
) -> tuple[Any, str, Loss | None, dict[str, Any]]:
    """The rows, the target's name, the loss, and the options for `fit`."""
    files = reading.of(data)
    with files.opened(expected_in(target, options)) as tables:
        past = surveyed(files, tables, target, options, beside)
        rows = gathered(past.parts)
        classes = rows[past.target].drop_nulls().unique().sort().to_list()
        costs = None if loss is None else load_loss(loss, classes, reading, sets_limits=True)
        refuse({"--parameters": parameters and costs is None}, "is for the formulas of a --loss")
        costs = costs and costs.with_parameters(**numbers_by_name(parameters, "--parameters"))
        # The classes are needed to read the loss, and only the loss can say which other columns it needs.
        if costs is not None and len(match_names(costs.columns, rows.columns)) < len(costs.columns):
            past = surveyed(files, tables, target, options, [*beside, *costs.needs(tables[0].names)])
            rows = gathered(past.parts)
    return rows, past.target, costs, past.options


def _test_rows(
    path: str,
    rows: Any,
    target: str,
    loss: Loss | None,
    by: str | None,
    others: Sequence[str],
    options: dict[str, Any],
    reading: Reading,
) -> Any:
    """The test file, read as `decide` would read it. The plainest fit tells what each column should hold."""
    roles = {
        name: options[name] for name in ("features", "ignore", "categorical", "weights", "groups", "time")
    }
    beside = [name for name in (by, options["action"], options["propensity"]) if isinstance(name, str)]
    roles["ignore"] = [*roles["ignore"], *([] if roles["features"] else beside)]
    model = fit(rows, target, method="gaussian", covariance="diagonal", **roles)
    with (files := reading.of(path)).opened([*model.features, target]) as tables:
        frame, column = model_frame(
            Rule(model, loss),
            files,
            tables,
            target,
            options["weights"],
            [options["groups"], by, *others],
            options,
        )
    return frame.rename({str(column): target})
