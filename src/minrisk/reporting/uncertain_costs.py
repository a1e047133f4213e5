"""The saving where the loss has uncertain parameters, and which of them is worth learning."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from minrisk import plot
from minrisk.core.base.arrays import Floats
from minrisk.core.base.display import Table
from minrisk.core.base.probabilities import generator
from minrisk.plot.lettering import percent
from minrisk.reporting.blocks import Block, Heading, Note, Pictures
from minrisk.reporting.pictures import picture
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, series
from minrisk.validation.doubt.cases import Cases
from minrisk.validation.doubt.saving import Saving
from minrisk.validation.doubt.uncertainty import Uncertainty, doubt_of, uncertainty_of


def uncertainty_in(subject: Subject, table: Floats) -> Uncertainty | None:
    """On the page's own decisions. Without rows, each cell of the `table` (actions, classes) is a case."""
    loss, rows, rng = subject.loss, subject.rows, generator(subject.seed)
    if not loss.uncertain:
        return None
    certain = np.eye(len(loss.actions))
    if rows is None:
        actions, labels = np.nonzero(table)
        cases = Cases(loss, None, table[actions, labels], np.eye(len(loss.classes))[labels, None])
        return doubt_of(Saving.of(cases, certain[actions]), None, rng, measured=False)
    decisions = subject.decide(rows, loss) if subject.evaluation is None else subject.evaluation.decisions
    kept = ~decisions.impossible
    chances = certain[decisions.action_index[kept]]
    return uncertainty_of(
        subject.rule.model, loss.take(kept), rows.take(kept), chances, subject.labelled, rng
    )


def doubt_in_words(subject: Subject, found: Uncertainty | None) -> str:
    """What follows the verdict's figures."""
    if found is None:
        return "" if subject.counts_errors else " The costs were taken as exact."
    low, high = (amount(end, 3) for end in subject.interval(found.interval))
    doubts = series(found.swings, most=4) + ("" if subject.rows is None else ", and about other cases")
    return (
        f" Given the doubt about {doubts}, the saving is between {low} and {high} per case with 95% "
        f"probability, and the chance of a loss is {percent(found.chance_of_loss)}."
    )


def worth_knowing(found: Uncertainty | None) -> Iterator[Block]:
    if found is None or not np.isfinite(found.saving):
        return
    yield Heading("Which uncertain cost matters")
    caption = "Each bar is the saving as one parameter crosses its likely range (95%)."
    yield Pictures([picture("Tornado chart", caption, partial(plot.tornado, found))])
    if found.by_parameter:
        worths = [*found.by_parameter.items(), ("All together", found.perfect_information)]
        rows = [[name, f"{amount(x, 3)} ± {amount(x.uncertainty, 1)}"] for name, x in worths]
        yield Table("What it is worth to know for certain", ["Parameter", "Further saving per case"], rows)
        yield Note(
            "No study can be worth more. “minrisk uncertainty --pilot” finds the size of one that pays."
        )
