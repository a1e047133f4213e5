"""Who gets which action, and why: a few conditions, the features that drive the rule, and examples."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError, withheld
from minrisk.core.base.labels import Name
from minrisk.core.rows.table import Rows
from minrisk.explanation.reasons import Reasons, reasons_for
from minrisk.plot.lettering import feature_text, percent
from minrisk.reporting.blocks import Block, Columns, Heading, Note, Share, Step, Steps
from minrisk.reporting.conditions import Leaf
from minrisk.reporting.made_up import blends
from minrisk.reporting.population import Population
from minrisk.reporting.wording import counted, quoted, series

_FAITHFUL = 0.6  # The least share of the decisions that conditions must reproduce to be shown.
_MOST_DRIVERS = 8
_MOST_TABLES = 4
_MOST_ACTIONS = 9  # Of more, the commonest in a band says little.
_MOST_BANDS = 6
_MOST_EXAMPLES = 4
_MOST_REASONS = 3


def fidelity(lines: Sequence[Leaf]) -> float:
    return sum(line.agreeing for line in lines)


def is_faithful(lines: Sequence[Leaf]) -> bool:
    return len(lines) > 1 and fidelity(lines) >= _FAITHFUL


def account(cases: Population, lines: Sequence[Leaf]) -> Iterator[Block]:
    if cases.influence:
        yield from _conditions(cases, lines)
        yield from _drivers(cases)
        yield from _examples(cases)


def _conditions(cases: Population, lines: Sequence[Leaf]) -> Iterator[Block]:
    actions, colours = cases.loss.actions, cases.subject.colours
    reproduced = f"{percent(min(fidelity(lines), 1))} of its decisions on {cases.title}"
    if not is_faithful(lines):
        yield f"The rule cannot be put in a few conditions: the best that were found reproduce {reproduced}."
        return
    yield f"These {len(lines)} lines are a summary of the rule. They reproduce {reproduced}."
    steps = []
    for when, action, share, agreeing in lines:
        detail = f"{percent(share)} of cases; the rule agrees in {percent(agreeing / share)} of them."
        steps.append(Step(str(actions[action]), f"when {when}", colours[action], detail))
    yield Steps(steps)
    commonest = int(cases.shares.argmax())
    caught = sum(line.agreeing for line in lines if line.action != commonest) / (1 - cases.shares[commonest])
    yield Note(
        "Decide by the model, not by the summary. Of the decisions other than "
        f"{quoted(actions[commonest])}, the commonest, the summary reproduces {percent(min(caught, 1))}."
    )


def _drivers(cases: Population) -> Iterator[Block]:
    ranked = list(islice(cases.influence.items(), _MOST_DRIVERS))
    yield Heading("What drives the rule")
    yield Table(
        "Decisions that change if a case gets another case's value",
        ["Feature", "Decisions changed"],
        [[feature_text(name), Share(share)] for name, share in ranked],
    )
    if cases.subject.alarm is not None or np.count_nonzero(cases.shares) <= _MOST_ACTIONS:
        tables = (_by_band(cases, name) for name, _ in ranked[:_MOST_TABLES])
        yield Columns([table for table in tables if table.rows])
    yield Note("These say what the rule goes by, not what causes an outcome.")


def _by_band(cases: Population, name: Name) -> Table:
    """In each band, the share that gets the action for the class sought; or else the commonest action."""
    bands, actions, alarm = cases.bands(name, 4), cases.loss.actions, cases.subject.alarm
    tally = cases.tally(bands.codes, bands.size + 1)
    sizes = tally.sum(axis=1)
    enough = np.bincount(bands.codes, minlength=bands.size + 1) >= cases.fewest
    shown = [at for at in np.argsort(-sizes, kind="stable").tolist() if enough[at]][:_MOST_BANDS]
    rates = tally / np.maximum(sizes, 1e-300)[:, None]
    shown.sort(key=lambda at: -rates[at, alarm] if bands.labels and alarm is not None else at)
    rows: list[list[object]] = []
    for at in shown:
        words, commonest = bands.words(np.arange(bands.size + 1) == at), int(tally[at].argmax())
        if alarm is None:
            rows.append([f"{words}: {actions[commonest]}", Share(rates[at, commonest])])
        else:
            rows.append([words, Share(rates[at, alarm])])
    what = "The commonest action" if alarm is None else f"Share that get {quoted(actions[alarm])}"
    some = f" (its {len(shown)} commonest values)" if len(shown) < np.count_nonzero(sizes) else ""
    return Table(f"{what}, by {feature_text(name)}{some}", (), rows)


def _typical_cases(cases: Population) -> list[int]:
    """For each common action, the case whose lead over the next action is the median."""
    decisions, chosen = cases.decisions, []
    with np.errstate(invalid="ignore"):
        leads = np.diff(np.sort(decisions.risks, axis=1)[:, :2], axis=1)[:, 0]
    for action in sorted(np.argsort(-cases.shares, kind="stable")[:_MOST_EXAMPLES]):
        if len(group := np.flatnonzero(decisions.action_index == action)) >= cases.fewest:
            ranked = group[leads[group].argsort(kind="stable")]
            sums = cases.weights[ranked].cumsum()
            chosen.append(int(ranked[sums.searchsorted(sums[-1] / 2)]))
    return chosen


def _examples(cases: Population) -> Iterator[Block]:
    """Real cases are never shown. A blend of them is, if it gets their action."""
    subject, simulated = cases.subject, cases.subject.rows is None
    if not (chosen := _typical_cases(cases)):
        return
    rows, loss = (cases.rows.take(chosen), cases.loss) if simulated else blends(cases, chosen)
    try:
        with withheld():
            decided = subject.decide(rows, loss)
    except InputError:  # A blend has a blank where the model or the loss can take none.
        return
    own = subject.model.is_generative or subject.model.reference is not None
    reference = None if own else cases.rows
    reasons = reasons_for(subject.model, rows, decided, seed=subject.seed, reference=reference)
    steps = []
    for row in np.flatnonzero(decided.action_index == cases.decisions.action_index[chosen]).tolist():
        action, posterior = int(decided.action_index[row]), decided.posterior[row]
        about = subject.sought if len(posterior) == 2 else int(posterior.argmax())
        when = f"with a {percent(posterior[about])} chance of {quoted(decided.classes[about])}"
        detail = _reasons(cases, rows, reasons, row)
        steps.append(Step(str(decided.actions[action]), when, subject.colours[action], detail))
    if steps:
        how = "simulated from the model" if simulated else "a blend of ten or more real ones"
        yield Heading("Examples")
        yield f"{counted(len(steps), 'made-up case')}. Each is {how}, and typical of its action."
        yield Steps(steps)


def _reasons(cases: Population, rows: Rows, reasons: Reasons, at: int) -> str:
    weights, sides = reasons.contributions[at], []
    heavy = [f for f in np.argsort(-np.abs(weights), kind="stable") if abs(weights[f]) > 1e-9]
    for label, sign in ((reasons.leading[at], 1), (reasons.rival[at], -1)):
        own = [f for f in heavy[: 2 * _MOST_REASONS] if sign * weights[f] > 0][:_MOST_REASONS]
        if clauses := [cases.finding(rows, reasons.features[f], at) for f in own]:
            sides.append((sign * weights[own].sum(), f"Pointing to {quoted(label)}: {series(clauses)}."))
    sentences = [words for _, words in sorted(sides, reverse=True)]
    if costs := series(cases.finding(rows, name, at) for name in cases.subject.rule.columns):
        sentences.append(f"For the costs, {costs}.")
    return " ".join(sentences)
