"""`minrisk rule`: join a model, a loss and priors in one file."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from minrisk.batch.source import check_output
from minrisk.cli.inputs import StatedRule, stated_limits
from minrisk.cli.options import AS_SAVED, MaxMemory, RuleOptions, Several, Share, refuse
from minrisk.cli.output import show
from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.option_text import numbers_by_name, typed_number
from minrisk.core.decision.limit import columns_of
from minrisk.core.rules.rule import Rule
from minrisk.saving.files import limits_beside_loss, save


def rule(
    model: Path | None = None,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    target: str | None = None,
    limits: Path | None = None,
    protect: str | None = None,
    alpha: Share = None,
    confidence: Share = None,
    explore: str | None = None,
    data: Several = (),
    seed: int = 0,
    max_memory: MaxMemory = "2GB",
    options: RuleOptions = AS_SAVED,
) -> None:
    """Join a model, a loss and priors in one file, which the other commands take in place of them all.

    Parameters
    ----------
    model
        A saved or hand-written model, or a network; or a rule, of which what is not given here is kept.
    output
        Where to save the rule, as .json.
    target
        For a network, the variable to decide about. With --data, the column of true classes.
    limits
        A .toml file of [[limits]], where the loss file does not state them. They are set on --data.
    protect
        With --alpha, make the Neyman-Pearson rule, which limits the error in this class and needs no loss.
    alpha
        The greatest error allowed in the protected class.
    confidence
        With --data, the probability with which the limits hold for new rows. For --protect it is 0.95 by
        default.
    explore
        The share of the cases that get another action at random, such as 2%, so that its outcomes are seen
        too; or ACTION=2% to try that action alone. With --data it is placed on those rows.
    data
        Labelled rows that the model was not fitted to, on which limits are set, or a minimax or
        Neyman-Pearson rule is found. For any rule, they show which scores and costs are written as per cents.
    seed
        The seed of any simulation.
    """
    safest, protecting = options.priors == ("minimax",), protect is not None or alpha is not None
    own = replace(options, priors=()) if safest else options
    changes = any([options.loss, options.priors, options.parameters, limits, explore, confidence, data])
    sets_limits = changes or bool(limits_beside_loss(model))
    stated = StatedRule(model, own, target, max_memory, may_change_loss=True, sets_limits=sets_limits)
    renewed = isinstance(before := stated.saved[0], Rule)
    check_output(output, [None if renewed else model, options.loss, limits, *data])
    wanted = stated_limits(limits, options.loss or model)
    if renewed and changes and before.limits and not (protecting or safest):
        wanted, confidence = wanted or before.limits, confidence or before.confidence
    refuse(
        {"--protect": wanted and protecting, "--priors minimax": wanted and safest}, "cannot go with limits"
    )
    if wanted and not data:
        raise InputError("Limits are set on rows that the model was not fitted to. Name some with --data.")
    if confidence is not None and not ((protecting or wanted) and data):
        raise InputError("--confidence is for limits, or for --protect with --data. Leave it out.")
    found, rows, column = stated.with_rows(data, others=columns_of(wanted))
    given = found
    if protecting:
        refuse({"--loss": options.loss, "--priors": options.priors}, "has no bearing with --protect")
        sure = {} if confidence is None else {"confidence": confidence}
        found = protected(found, protect, alpha, seed=seed, **sure, **as_labelled(rows, column))
    elif safest:
        from minrisk.theory.minimax import minimax

        found = minimax(found, seed=seed, **as_labelled(rows, column))
    elif renewed and found.is_bayes and not (before.is_bayes or wanted):
        warn("The new rule takes the action of least expected loss, and keeps no guarantee.")
    if explore is not None:
        share = typed_number(explore)
        found = found.exploring(numbers_by_name([explore], "--explore") if share is None else share, rows)
    elif found is not given:
        found = found.exploring_as(given)
    if wanted:
        found = found.within(wanted, rows, column, confidence=confidence)
    if output is not None:
        save(found, output)
    show(found, "Nothing was saved: name a file with -o." if output is None else f"Saved {output}")


def as_labelled(rows: object, column: str | None) -> dict[str, Any]:
    if rows is not None and column is None:
        raise InputError("--data needs the column of true classes. Name it with --target.")
    return {"rows": rows, "target": column} if column else {}


def protected(stated: Rule, protect: str | None, alpha: float | None, **options: Any) -> Rule:
    from minrisk.theory.neyman_pearson import neyman_pearson

    if protect is None or alpha is None:
        raise InputError("The Neyman-Pearson rule needs both --protect and --alpha.")
    return neyman_pearson(stated.model, protect=protect, alpha=alpha, **options)
