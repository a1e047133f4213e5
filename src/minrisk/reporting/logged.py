"""The parts of a page about actions that change or hide the outcome, and about exploring."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from minrisk import plot
from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError
from minrisk.core.learning.chunks import column_for
from minrisk.core.measuring.doubly_robust import Bounded
from minrisk.core.measuring.hidden_outcomes import hidden_from
from minrisk.core.measuring.logs import log_for
from minrisk.core.measuring.off_policy import UNRECORDED, Logged, OffPolicyEvaluation
from minrisk.core.measuring.subsets import subsets
from minrisk.core.rows.table import as_rows
from minrisk.core.rules.rule import Rule
from minrisk.reporting.blocks import Block, Lead, Note, Page, Pictures, Section, Share
from minrisk.reporting.pictures import picture
from minrisk.reporting.privacy import FEWEST, widened
from minrisk.reporting.wording import amount, counted, quoted

_HEADER = ["Cost per case (likely range)", "The rule saves (likely range)"]
_STEPS = 20  # Of the curve, each of which must rest on enough cases.


def logged_for(
    rule: Rule, rows: Any, target: Any, action: Any, propensity: Any, groups: Any
) -> Logged | None:
    """What the rows say of the rule, if they are a log of actions or some of their outcomes are hidden."""
    if rows is None or target is None:
        if action is not None or propensity is not None:
            raise InputError(
                "`action` and `propensity` are columns of rows (--data) with a target. Give those."
            )
        return None
    log = log_for(rule, as_rows(rows).names, target, action, propensity, groups=groups)
    logged = log.measured(rule, rows) if log else hidden_from(rule, rows, target, groups=groups)
    if logged is not None and not _is_enough(logged):
        raise InputError(f"A report shows only sums over {FEWEST} outcomes or more. Give more rows.")
    return logged


def _is_enough(logged: Logged | None) -> bool:
    return logged is not None and logged.estimator.seen.sum() >= FEWEST


def with_record(page: Page, logged: Logged, rows: Any, by: Sequence[str]) -> Page:
    """The page, with its verdict and its costs from the log, in place of what the model expects."""
    result = logged.evaluation()
    costs = [*_costs(result), *(_subsets(result, rows, name) for name in by)]
    words = next(section.blocks for section in page.sections if section.title == "The rule")
    words = [logged_verdict(result), *(block for block in words if not isinstance(block, Lead))]
    own = {"The rule": words, "What it costs": costs}
    return page._replace(sections=[Section(title, own.get(title, old)) for title, old in page.sections])


def with_cautions(page: Page, rule: Rule, logged: Logged | None) -> Page:
    """The page, with what its rule rests on and how it explores said right after the verdict."""
    learned = rule.model.action_column is not None and not rule.model.randomised
    notes = [Note(UNRECORDED, caution=True)] if (logged.caveat if logged else learned) else []
    if rule.exploration is not None:
        said = " ".join(line.title for line in rule.notes)
        notes.append(Note(f"{said} The rest of this page leaves exploring out."))
    sections = (
        Section(title, [*blocks[:1], *notes, *blocks[1:]] if title == "The rule" else blocks)
        for title, blocks in page.sections
    )
    return page._replace(sections=list(sections))


def logged_verdict(result: OffPolicyEvaluation) -> Lead:
    standing, action = result.standing
    always, gain = f"{quoted(action)} for every case", result.constants[action].gain
    text = f"On {counted(result.rows, 'case')}, what it saves against {always} is {in_words(gain)} per case."
    verdicts = {
        "beats": f"Follow this rule. It does better than any single action for all{result.proviso}.",
        "loses": f"Do not use this rule as it stands: {always} does better.",
        "same": f"The model adds nothing at these costs: the rule is {always}.",
        "unsure": f"These cases are too few to tell whether the rule beats {always}.",
        "unknown": f"No verdict: these cases cannot show whether the rule beats {always}.",
    }
    if standing == "unknown":
        text += f" {result.reason} A rule that explores would show it."
    return Lead(verdicts[standing], text, good=standing == "beats")


def _costs(result: OffPolicyEvaluation) -> Iterator[Block]:
    yield (
        "Each case shows the outcome of one action at most. The costs of the others are estimated from like "
        "cases that got them. Where there were none, the cost is unknown, and its range allows for the best "
        f"and the worst outcomes. {result.record.missing}"
    )
    ways = [
        [way, in_words(cost), in_words(gain) if gain else ""] for way, (cost, gain) in result.ways().items()
    ]
    yield Table("The rule beside other ways to act", ["", *_HEADER], ways)
    shares = [[str(action), Share(share)] for action, share in result.action_shares.items()]
    yield Table("Where the cases go", ["Action", "Share of cases"], shares)
    actions_change_class = result.record.estimator.seen.shape[1] > 1
    if actions_change_class and result.rows >= _STEPS * FEWEST:
        caption = "The cases that the model expects to gain most are treated first."
        yield Pictures([picture("How many to treat", caption, partial(plot.gain_curve, result))])
    yield Note("The record is fair only if the model was not fitted to these cases.")


def _subsets(result: OffPolicyEvaluation, rows: Any, by: str) -> Table:
    rival, lines = result.standing[1], []
    for label, positions in subsets(column_for(as_rows(rows), by, "by"), by).items():
        if (part := result.record.among(positions)) is not None and _is_enough(part):
            each = part.evaluation()
            figures = each.own, each.constants[rival].gain
            lines.append(["(blank)" if label is None else str(label), each.rows, *map(in_words, figures)])
    return Table(f"By {by}, against {quoted(rival)} for every case", ["", "Cases", *_HEADER], lines)


def in_words(figure: Bounded) -> str:
    low, high = map(amount, widened(figure.interval))
    return f"{if_known(figure.value)} ({low} to {high})"


def if_known(value: float) -> str:
    return "unknown" if math.isnan(value) else amount(value)
