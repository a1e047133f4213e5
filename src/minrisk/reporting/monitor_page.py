"""The page for a rule in use: whether it has gone stale, period by period."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from minrisk import plot
from minrisk.core.base.display import Table
from minrisk.core.base.labels import Label
from minrisk.monitoring.alerts import FEWEST_ROWS, NEED_OUTCOMES, AlertKind
from minrisk.monitoring.periods import Change, Monitoring, Period
from minrisk.plot.lettering import feature_text, percent
from minrisk.reporting.blocks import (
    Block,
    Headline,
    Headlines,
    Lead,
    Note,
    Page,
    Pictures,
    Section,
    Share,
    Step,
    Steps,
)
from minrisk.reporting.logged import if_known, in_words, logged_verdict
from minrisk.reporting.pictures import picture
from minrisk.reporting.privacy import FEWEST, too_few, widened
from minrisk.reporting.wording import amount, counted, quoted, series

_MOST_SHOWN = 4  # Actions or classes.
_MOST_FEATURES = 8
_MOST_PERIODS = 60
_MOST_CHANGES = 2  # In a sentence.
_TOO_FEW = "too few to show"
_ALERT = "#a33a00"
_KINDS: dict[AlertKind, str] = {
    "limits": "A limit was broken",
    "features": "Features moved",
    "ignored columns": "Columns that the model ignores moved",
    "priors": "The classes' likely shares shifted",
    "actions": "An action's share changed",
    "expected cost": "The expected cost changed",
    "outcomes": "Outcomes were not as expected",
    "real cost": "The real cost was above the expected",
    "constant action": "One action for every case cost less",
    "no answer": "More cases had no answer",
}


def monitor_page(result: Monitoring) -> Page:
    reference = _fit_to_show(result.reference)
    result = Monitoring(reference, tuple(map(_fit_to_show, result)))
    dated = [each for each in result if each.period is not None] or list(result)
    # That a handful of cases raised no alert is no sign that all is well.
    telling = [each for each in dated if each.alerts or each.rows >= FEWEST_ROWS] or dated
    last, trouble = telling[-1], _trouble(telling)
    first = next((each for each in telling if each.alerts), last)
    shown = dict.fromkeys([first, *trouble[:1], last])
    summary = [
        _verdict(telling, trouble),
        *_findings(telling, trouble, reference),
        *([_headlines(last, reference)] if last.rows >= FEWEST else []),
        *_left_aside(result, dated[dated.index(last) + 1 :]),
    ]
    return Page(
        "Is the rule still working?",
        f"{counted(sum(each.rows for each in result), 'case')} in {counted(len(dated), 'period')}, against "
        f"{counted(reference.rows, 'reference case')} on which the rule was known to work.",
        [
            Section(f"The latest period: {last.name}", summary),
            Section("Alerts", list(_alerts(result, list(shown)))),
            Section("What has moved", list(_drift(list(dict.fromkeys([*trouble[:1], last]))))),
            Section("Period by period", list(_periods(result))),
        ],
    )


def _fit_to_show(period: Period) -> Period:
    """Without the figures that rest on so few rows that they could be one person's. The counts stay."""
    low, high = widened(period.interval).tolist()
    period, hidden = replace(period, interval=(low, high)), set[AlertKind]()
    if too_few([period.outcomes, period.rows]).any():
        hidden.update(NEED_OUTCOMES)
        nan = math.nan
        period = replace(
            period, cost=nan, interval=(nan, nan), baseline=nan, class_shares=None, off_policy=None
        )
    if too_few(period.rows):
        hidden.update(_KINDS)
        period = replace(period, expected_cost=math.nan, drift={}, changes=())
    alerts = list(period.alerts)
    for at, kind in enumerate(period.alert_kinds):
        if kind in hidden:
            alerts[at] = f"{_KINDS[kind]}, but on too few cases to show."
    return replace(period, alerts=tuple(alerts))


def _trouble(periods: Sequence[Period]) -> Sequence[Period]:
    """The periods since the present run of alerts began. One quiet period does not break a run.

    An alert on outcomes stands until a later period has outcomes enough to lift it.
    """
    alerted, standing = [], False
    for each in periods:
        if NEED_OUTCOMES.intersection(each.alert_kinds):
            standing = True
        elif each.outcomes >= FEWEST_ROWS:
            standing = False
        alerted.append(standing or bool(each.alerts))
    if not alerted[-1]:
        return []
    start = len(periods) - 1
    while any(alerted[max(start - 2, 0) : start]):
        start -= 1
    return periods[start:]


def _verdict(periods: Sequence[Period], trouble: Sequence[Period]) -> Lead:
    before = periods[: len(periods) - len(trouble)] if trouble else periods
    earlier = ""
    if alerted := [each for each in before if each.alerts]:
        earlier = f" {counted(len(alerted), 'earlier period')} had alerts, the first in {alerted[0].name}."
    if not trouble:
        if periods[-1].rows < FEWEST_ROWS:
            return Lead("Too few cases to tell.", f"A period needs about {FEWEST_ROWS} or more.", good=False)
        return Lead("Carry on.", f"Nothing has changed by enough to matter.{earlier}")
    if len(trouble) == 1:
        text = f"This period has {counted(len(trouble[0].alerts), 'alert')}."
        text += " The trouble began with it." if before else ""
    else:
        count = sum(bool(each.alerts) for each in trouble)
        text = (
            f"The trouble began in {trouble[0].name}. Of the {len(trouble):,} periods from then on, "
            f"{'all' if count == len(trouble) else count} had alerts."
        )
    if not periods[-1].alerts:
        text += " The latest has too few known outcomes to show that it is over."
    return Lead("Look into it before relying on the rule.", text + earlier, good=False)


def _findings(periods: Sequence[Period], trouble: Sequence[Period], reference: Period) -> Iterator[Block]:
    """What moved and what the outcomes show, both when the trouble began and now."""
    moved = [each for each in trouble if each.changes]
    steps = [_what_moved(each) for each in dict.fromkeys([*moved[:1], *moved[-1:]])]
    if trouble and not moved:
        steps.append(Step(f"In {trouble[0].name}:", trouble[0].alerts[0], _ALERT))
    if known := [each for each in periods if each.class_shares]:
        last = next((each for each in known[::-1] if _has_outcomes_enough(each)), known[-1])
        off = [each for each in trouble if each in known and NEED_OUTCOMES.intersection(each.alert_kinds)]
        text = _what_outcomes_show(list(dict.fromkeys([*off[:1], last])), reference)
        steps.append(Step("Known outcomes.", text, _ALERT if off else None))
    elif trouble and not any(each.outcomes for each in periods):
        steps.append(Step("Known outcomes.", "There are none yet."))
    if steps:
        yield Steps(steps)


def _has_outcomes_enough(period: Period) -> bool:
    return period.outcomes >= FEWEST_ROWS or not NEED_OUTCOMES.isdisjoint(period.alert_kinds)


def _what_moved(period: Period) -> Step:
    def said(changes: Sequence[Change]) -> str:
        words = [f"In {feature_text(each.column)}, {each.how}." for each in changes[:_MOST_CHANGES]]
        if more := len(changes) - len(words):
            words.append(f"Also moved: {counted(more, 'other column')}.")
        return " ".join(words)

    parts = []
    if used := [each for each in period.changes if each.is_used]:
        parts.append(said(used))
    if ignored := [each for each in period.changes if not each.is_used]:
        parts.append(f"Columns that the model ignores moved. {said(ignored)}")
    return Step(f"What moved in {period.name}.", parts[0], _ALERT, " ".join(parts[1:]))


def _what_outcomes_show(periods: Sequence[Period], reference: Period) -> str:
    last, usual = periods[-1], reference.class_shares or reference.priors
    shares = [each.class_shares or {} for each in periods]

    def change(label: Label) -> tuple[float, float]:
        return round(abs(shares[-1][label] - usual[label]), 12), -usual[label]

    label = max(usual, key=change)
    seen = series(f"{percent(own[label])} in {each.name}" for each, own in zip(periods, shares, strict=True))
    against = "against" if reference.class_shares else "against a likely"
    text = f"{quoted(label)} was {seen}, {against} {percent(usual[label])} in the reference. In {last.name} "
    if (logged := last.off_policy) is not None:
        if logged.record.missing:  # The known outcomes are not typical, so their shares would mislead.
            text = f"In {last.name} "
        verdict = logged_verdict(logged).verdict if logged.verdict else ""
        cost = f"{text}the cost per case was {in_words(logged.own)}."
        return " ".join(filter(None, [cost, verdict, logged.record.missing, logged.caveat]))
    text += f"the rule cost {amount(last.cost)} per case, "
    constant = f"{quoted(last.baseline_action)} for every case"
    if amount(last.cost) == amount(last.baseline):
        return f"{text}no better than {constant}."
    return f"{text}where {constant} would have cost {amount(last.baseline)}."


def _left_aside(result: Monitoring, later: Sequence[Period]) -> Iterator[Block]:
    if later:
        cases = counted(sum(each.rows for each in later), "case")
        yield Note(f"{series(each.name for each in later)} came later, with only {cases}: too few to judge.")
    for each in result:
        if each.period is None and len(result) > 1:
            alerts = f" They have {counted(len(each.alerts), 'alert')}." if each.alerts else ""
            text = f"The period is blank for {counted(each.rows, 'case')}, listed as {each.name}.{alerts}"
            yield Note(text, caution=bool(alerts))


def _alerts(result: Monitoring, shown: Sequence[Period]) -> Iterator[Block]:
    """Each kind once, over all the periods; then in full for the periods that matter most."""
    rows = []
    for kind, title in _KINDS.items():
        if raised := [each for each in result if kind in each.alert_kinds]:
            dated = [each for each in raised if each.period is not None] or raised
            rows.append([title, dated[0].name, dated[-1].name, len(raised)])
    if rows and len(result) > 1:
        yield Table("By kind", ["Alert", "First", "Last", "Periods"], rows)
    blank = [each for each in result if each.period is None and each not in shown]
    for each in [*shown, *blank]:
        if each.alerts:
            yield Table(f"In {each.name}", (), [[alert] for alert in each.alerts])


def _headlines(last: Period, reference: Period) -> Headlines:
    note = f"against {amount(reference.expected_cost)} in the reference"
    cards = [Headline("Expected cost per case", amount(last.expected_cost), note)]
    if last.outcomes >= FEWEST:
        note = f"on {counted(last.outcomes, 'known outcome')}; likely range {_range(last)}"
        cards.append(Headline("Real cost per case", if_known(last.of_all.cost), note))
    shares, usual = last.action_shares, reference.action_shares
    action = min(shares, key=lambda each: (-round(abs(shares[each] - usual[each]), 12), usual[each]))
    note = f"against {percent(usual[action])} in the reference"
    return Headlines([*cards, Headline(f"Cases that get {quoted(action)}", percent(shares[action]), note)])


def _range(period: Period) -> str:
    return " to ".join(map(amount, period.of_all.interval))


def _periods(result: Monitoring) -> Iterator[Block]:
    first, periods = result.reference, [result.reference, *result[-_MOST_PERIODS:]]
    caption = "The expected cost needs no outcomes. Shaded periods have alerts."
    yield Pictures([picture("Cost per case", caption, partial(plot.monitor, result))])
    actions = sorted(first.action_shares, key=lambda each: -first.action_shares[each])[:_MOST_SHOWN]
    classes = sorted(first.priors, key=lambda each: -first.priors[each])[:_MOST_SHOWN]
    costs, shares, mixes, known = [], [], [], []
    for each in periods:
        real = _TOO_FEW if each.outcomes else "not yet known"
        if each.outcomes >= FEWEST:
            real = f"{if_known(each.of_all.cost)} ({_range(each)})"
        expected = _TOO_FEW if too_few(each.rows) else each.expected_cost if each.rows else "no answer"
        constant = if_known(each.baseline) if each.class_shares else ""
        costs.append([each.name, each.rows, expected, real, constant, len(each.alerts)])
        if each.rows < FEWEST:
            continue
        shares.append([each.name, *(Share(each.action_shares[action]) for action in actions)])
        priors = ("cannot be told" if each.priors.moved else Share(each.priors[label]) for label in classes)
        mixes.append([each.name, *priors])
        if seen := each.class_shares:
            known.append([each.name, each.outcomes, *(Share(seen[label]) for label in classes)])
    header = ["Period", "Cases", "Expected", "Real (likely range)", "Best single action", "Alerts"]
    yield Table("Costs", header, costs)
    yield Table("Share of cases by action", ["Period", *map(str, actions)], shares)
    if known:
        yield Table("Known outcomes", ["Period", "Known", *map(str, classes)], known)
    if not all(each.priors.moved for each in periods[1:]):
        yield Table("How common each class probably is", ["Period", *map(str, classes)], mixes)
    if len(result) > _MOST_PERIODS:
        yield Note(
            f"Only the last {_MOST_PERIODS} periods are listed. “minrisk monitor -o FILE.csv” gives all."
        )


def _drift(periods: Sequence[Period]) -> Iterator[Block]:
    if not (periods := [each for each in periods if each.drift]):
        return
    header = ["Feature", "Decisions that its shift changes", "Stability index"]
    for each in periods:
        if each.changes:
            lines = [
                [f"{change}{'' if change.is_used else ' The model ignores it.'}"] for change in each.changes
            ]
            yield Table(f"How, in {each.name}", (), lines[: 2 * _MOST_FEATURES])
        ranked = list(each.drift.items())[:_MOST_FEATURES]
        rows = [[feature_text(name), Share(share), round(each.psi[name], 3)] for name, share in ranked]
        yield Table(f"How much, in {each.name}", header, rows)
    yield Note(
        "The population stability index is 0 for a feature that has not moved. "
        "Above 0.25 is commonly read as a large shift."
    )
