"""A strategy on a page: its flow chart, and its steps."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from minrisk import plot
from minrisk.core.base.errors import InputError
from minrisk.core.rows.columns import Coded
from minrisk.reporting.blocks import Block, Note, Page, Pictures, Section
from minrisk.reporting.pictures import picture
from minrisk.reporting.subject import Subject
from minrisk.theory.prices import Prices
from minrisk.theory.strategies.planning import strategy
from minrisk.theory.strategies.protocol import Strategy

_MOST_STEPS = 1000


def strategy_page(plan: Strategy) -> Page:
    subtitle = "Which measurement to take first, then which, and when to act."
    return Page(plan.title, subtitle, [Section("What to measure, step by step", _blocks(plan))])


def planned(
    subject: Subject, evidence: Mapping[Any, Any], prices: Prices | Mapping[Any, float]
) -> list[Block]:
    """The strategy for the stated case; or with none, for all cases, on any labelled rows."""
    rule, labelled, past = subject.rule, subject.labelled, dict[str, Any]()
    if labelled is not None and not evidence:
        rule = rule.with_loss(subject.loss)
        past = {"rows": subject.rows, "target": Coded(subject.loss.classes, labelled.truth)}
    try:
        plan = strategy(rule, prices=prices, known=evidence, seed=subject.seed, **past)
    except InputError as error:
        return [Note(f"There is no protocol. {error}")]
    return [*_blocks(plan), Note("It does not follow what is entered or changed elsewhere on this page.")]


def _blocks(plan: Strategy) -> list[Block]:
    chart = picture("Flow chart", "Prices are in brackets.", partial(plot.strategy, plan))
    return [
        plan.cost_in_words + " The ± is a 99% range for the luck of the cases." * bool(plan.uncertainty),
        Pictures([chart._replace(wide=True)]),
        plan.table(_MOST_STEPS),
        Note(plan.how),
    ]
