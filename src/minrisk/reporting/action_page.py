"""The page for a rule whose actions change the class."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from minrisk.core.base.display import Table
from minrisk.plot.lettering import percent
from minrisk.reporting.account import account
from minrisk.reporting.blocks import Block, Note, Page, Section, Share, Step, Steps
from minrisk.reporting.case import case_section
from minrisk.reporting.conditions import short_rule
from minrisk.reporting.limits import limit_blocks
from minrisk.reporting.model_page import basis
from minrisk.reporting.population import Population
from minrisk.reporting.privacy import FEWEST, too_few
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import counted, quoted

_RULE = (
    "For each case, the model works out the chance of each outcome after each action. Take the action whose "
    "expected cost is least."
)
_PRICED = " The rule has limits, each of which first adds a price to the cost of its action."


def action_page(subject: Subject, evidence: Mapping[Any, Any]) -> Page:
    """Its costs are those that the model expects. A log of actions puts its own in their place."""
    model, cases, case = subject.model, Population.of(subject), case_section(subject, evidence, None)
    sections = [
        Section("The case in hand", case if evidence else []),
        Section("The rule", [_RULE + _PRICED * bool(subject.rule.limits), Steps(list(_steps(cases)))]),
        Section("What it costs", list(_expected(cases))),
        Section("Limits", list(limit_blocks(subject))),
        Section("Who gets what, and why", list(account(cases, short_rule(cases)))),
        Section("Try a case", [] if evidence else case),
        Section("What it rests on", [*basis(subject), *_history(subject)]),
    ]
    fitted = f", fitted to {counted(model.summary.rows, 'case')}" if model.summary else ""
    return Page(f"Deciding on {model.action_column}", f"A model of what each action does{fitted}.", sections)


def _steps(cases: Population) -> Iterator[Step]:
    untried = cases.weights @ ~cases.decisions.tried
    for at, action in enumerate(cases.loss.actions):
        detail = (
            f"It was not tried on cases like {percent(untried[at])}, and is charged its worst cost there."
        )
        when = f"for {percent(min(cases.shares[at], 1))} of {cases.title}"
        yield Step(str(action), when, cases.subject.colours[at], detail if untried[at] >= 0.01 else "")


def _expected(cases: Population) -> Iterator[Block]:
    found, weights, sought = cases.decisions, cases.weights, cases.subject.sought
    ways: list[list[object]] = [
        ["the rule", float(weights @ found.risk), Share(weights @ found.posterior[:, sought])]
    ]
    for at, action in enumerate(found.actions):
        known = [
            float(weights @ found.risks[:, at]),
            Share(weights @ found.posterior_by_action[:, at, sought]),
        ]
        is_known = np.average(found.tried[:, at], weights=weights) > 0.99
        ways.append([f"{action} for all", *(known if is_known else ["unknown"] * 2)])
    header = ["", "Cost per case", f"Chance of {quoted(found.classes[sought])}"]
    yield Table(f"What the model expects, on {cases.title}", header, ways)
    yield Note("To measure that, give other cases with their actions and outcomes (--data and --target).")


def _count(number: int) -> str:
    return f"fewer than {FEWEST}" if too_few(number) else f"{number:,}"


def _history(subject: Subject) -> Iterator[Block]:
    uses = getattr(subject.model.summary, "actions", ())
    rows = [[str(use.action), *map(_count, (use.rows, use.outcomes))] for use in uses]
    yield Table("What was done in the past", ["Action", "Cases", "With an outcome"], rows)
    if subject.model.randomised:
        yield "The past actions were drawn at random, with known chances. So the outcomes show their effects."
