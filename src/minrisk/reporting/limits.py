"""The section on a rule's limits: whether they hold, and what each costs."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from minrisk import plot
from minrisk.core.base.display import Table
from minrisk.core.rules.limited import LimitedRule, Surcharge
from minrisk.core.rules.tally import standing_table
from minrisk.reporting.blocks import Block, Note, Pictures
from minrisk.reporting.pictures import picture
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, counted, quoted

_MOST_CURVES = 4


def limit_blocks(subject: Subject) -> Iterator[Block]:
    if not isinstance(rule := subject.rule, LimitedRule):
        return
    yield (
        "Each limit puts a price on its action, and the rule takes the action whose expected cost and prices "
        f"together are least. {rule.title}."
    )
    yield rule.limit_table()
    yield " ".join(rule.remarks())
    if subject.evaluation is not None:
        yield standing_table(
            f"On these {counted(len(subject.evaluation.decisions), 'case')}", subject.evaluation.limits
        )
    if rule.confidence is None:
        yield Note("The limits were just met where they were set, so new cases may pass them by a little.")
    for each in rule.surcharges:
        if each.limit.by is not None:
            yield _by_group(each)
    if subject.rows is not None:
        caption = "What the model expects these cases to cost, as this limit is moved and the others stay."
        dearest = sorted((each for each in rule.surcharges if each.worth), key=lambda each: -each.worth)
        draws = (partial(plot.limit, rule, subject.rows, each.limit) for each in dearest[:_MOST_CURVES])
        titles = (f"What it costs that {each.limit}" for each in dearest)
        if pictures := [picture(title, caption, draw) for title, draw in zip(titles, draws, strict=False)]:
            yield Pictures(pictures)


def _by_group(each: Surcharge) -> Table:
    limit, prices = each.limit, each.prices[0]
    greatest = np.take_along_axis(prices, np.abs(prices).argmax(axis=1)[:, None], axis=1)[:, 0]
    greatest = np.where(
        np.abs(greatest) < 1e-5 * np.abs(greatest).max(), 0, greatest
    )  # That only settles ties.
    rows = [
        [str(name), amount(price, 3)]
        for name, price in zip([*each.groups, "(blank or new)"], greatest, strict=True)
    ]
    unit = "" if limit.is_share else f", for each 1 of {limit.spend}"
    unit += "" if limit.among is None else f", if the case is {quoted(limit.among)}"
    return Table(
        f"What {limit.by} adds to the cost of {quoted(limit.action)}{unit}", [str(limit.by), "Price"], rows
    )
