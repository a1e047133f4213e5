"""The saving where the loss has uncertain parameters, and which of them is worth learning."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from minrisk import plot
from minrisk.core.base.arrays import Seed
from minrisk.core.base.display import Table
from minrisk.core.base.probabilities import generator
from minrisk.core.decision.loss import Loss
from minrisk.core.decision.risks import conditional_risk, least_risky
from minrisk.core.measuring.cross_validation import score
from minrisk.core.measuring.off_policy import Logged
from minrisk.core.rules.rule import Rule
from minrisk.plot.lettering import percent
from minrisk.reporting.blocks import Block, Heading, Lead, Note, Page, Pictures, Section
from minrisk.reporting.cost import modelled_risk
from minrisk.reporting.pictures import picture
from minrisk.reporting.privacy import widened
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, series
from minrisk.validation.doubt.cases import Cases
from minrisk.validation.doubt.saving import Saving
from minrisk.validation.doubt.uncertainty import Uncertainty, doubt_of, uncertainty_of


def with_doubt(
    page: Page, rule: Rule, rows: Any, target: Any, groups: Any, logged: Logged | None, seed: Seed
) -> Page:
    """The page, with a verdict that takes in the doubt about the costs, or says that none was stated."""
    sections, loss = dict(page.sections), rule.loss
    lead, *words = sections["The rule"]
    counts_errors = np.array_equal(loss.numbers, Loss.zero_one(loss.classes).numbers)  # type: ignore[arg-type]
    if not isinstance(lead, Lead) or (counts_errors and not loss.uncertain):
        return page
    if not loss.uncertain:
        lead = lead._replace(text=f"{lead.text} The costs were taken as exact.")
    elif (found := _found(rule, rows, target, groups, logged, seed)) and math.isfinite(found.saving):
        lead = _verdict(lead, found, "" if rows is None else ", and about other cases", rule.is_bayes)
        sections["What it costs"] = [*sections["What it costs"], *_worth_knowing(found)]
    sections["The rule"] = [lead, *words]
    return page._replace(sections=[Section(*each) for each in sections.items()])


def _found(
    rule: Rule, rows: Any, target: Any, groups: Any, logged: Logged | None, seed: Seed
) -> Uncertainty | None:
    if logged is not None:
        record = logged.evaluation()
        return None if math.isnan(record.gain) else uncertainty_of(rule, rows, record, generator(seed))
    if rows is not None:
        scored = None if target is None else score(rule, rows, target, groups=groups)
        return uncertainty_of(rule, rows, scored, generator(seed))
    # Each cell of the model's table of actions and classes stands for a case.
    loss, table = rule.loss, modelled_risk(Subject(rule, rule.model, rule.loss, seed, None)).table
    actions, labels = np.nonzero(table)
    cases = Cases(loss, None, table[actions, labels], np.eye(len(loss.classes))[labels, None])
    best = loss.actions[least_risky(conditional_risk(rule.model.prior_array[None], loss.matrix()))[0]]
    return doubt_of(Saving.of(cases, np.eye(len(table))[actions], best), None, (0, 0), generator(seed))


def _verdict(lead: Lead, found: Uncertainty, beside: str, is_to_save: bool) -> Lead:
    (low, high), chance = map(amount, widened(found.interval)), percent(found.chance_of_loss)
    text = (
        f"{lead.text} Given the doubt about {series(found.swings, most=4)}{beside}, the saving is between "
        f"{low} and {high} per case with 95% probability, and the chance of a loss is {chance}."
    )
    if not (is_to_save and lead.good and found.interval[0] < 0):
        return lead._replace(text=text)
    saving = f"This rule seems to save {amount(found.saving, 3)} per case"
    return Lead(f"{saving}, but the chance that it loses is {chance}.", text, good=False)


def _worth_knowing(found: Uncertainty) -> Iterator[Block]:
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
