"""The rule in plain words."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq

from minrisk.core.base.labels import Label, are_no_and_yes
from minrisk.core.decision.limit import columns_of
from minrisk.core.decision.risks import least_risky
from minrisk.plot.lettering import feature_text
from minrisk.reporting.blocks import Block, Note, Step, Steps
from minrisk.reporting.grid import Grid
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, chance, counted, quoted, series
from minrisk.theory.regions import regions
from minrisk.theory.thresholds import thresholds

_MOST_STEPS = 8


def rule_in_words(subject: Subject) -> Iterator[Block]:
    """By the one feature, or else by the chance of one of two classes, or else class by class."""
    if np.isinf(subject.typical.matrix()).any(axis=1).all():
        yield (
            "Every action is forbidden for some class. A case can get an action only if its findings rule "
            "out each class for which that action is forbidden."
        )
    elif subject.line is not None:
        yield from _by_feature(subject, subject.line)
    elif len(subject.model.classes) == 2:
        yield from _by_chance(subject)
    else:
        yield from _by_class(subject)
    if columns := columns_of(subject.rule.limits):
        yield Note(
            f"The limits' prices differ by {series(columns)}, so each case has its own cut-offs. The words "
            "above are for a typical case, before any price for its group: see “Limits”.",
            caution=True,
        )
    if subject.varying:
        yield Note(
            "The costs differ from case to case, and each case is decided on its own. The words above "
            "and the model's curves and regions are for a typical case, with each such cost at its median."
        )


def _with_prices(subject: Subject) -> str:
    return ", with the limits' prices added" if subject.rule.limits else ""


def _between(low: float | None, high: float | None, number: Callable[[float], str]) -> str:
    if low is None:
        return "anything" if high is None else f"below {number(high)}"
    return f"above {number(low)}" if high is None else f"between {number(low)} and {number(high)}"


def _steps(subject: Subject, when: dict[Label, str]) -> Steps:
    colours = dict(zip(subject.loss.actions, subject.colours, strict=True))
    return Steps([Step(str(action), words, colours[action]) for action, words in when.items()])


def _unused(subject: Subject, used: dict[Label, str]) -> Iterator[Block]:
    if idle := [quoted(action) for action in subject.loss.actions if action not in used]:
        yield f"At these costs, no case calls for {series(idle, 'or')}."


def _by_feature(subject: Subject, grid: Grid) -> Iterator[Block]:
    place = partial(amount, digits=grid.digits)
    name, found = feature_text(subject.features[0]), regions(subject.typical_rule).intervals
    first, last = grid.places[[0, -1]]
    near = [(low, high, action) for low, high, action in found if low < last and high > first]
    ranges: dict[Label, list[str]] = {}
    for index, (low, high, action) in enumerate(near):
        words = _between(low if index else None, high if index < len(near) - 1 else None, place)
        ranges.setdefault(action, []).append(words)
    when = {action: f"when {name} is {series(words, 'or')}" for action, words in ranges.items()}
    yield f"Measure {name}, and take the action whose expected cost is least{_with_prices(subject)}:"
    yield _steps(subject, when if len(near) > 1 else dict.fromkeys(when, f"whatever {name} is"))
    if far := [each for each in found if each not in near]:
        ends = ((low if low > -np.inf else None, high if high < np.inf else None, a) for low, high, a in far)
        listed = series(f"{quoted(action)} {_between(low, high, place)}" for low, high, action in ends)
        yield Note(f"Far outside the usual range, where hardly any case falls, the model says {listed}.")
    else:
        yield from _unused(subject, when)


def _evidence(subject: Subject) -> str:
    names = [feature_text(name) for name in subject.features]
    if len(names) > 5:
        return f"its {counted(len(names), 'feature')}"
    return series(names) or "the priors alone"


def _by_chance(subject: Subject) -> Iterator[Block]:
    cuts = thresholds(subject.typical_rule, positive=subject.model.classes[subject.sought])
    actions, shown = cuts.shown()
    posteriors = shown[:, 0].tolist()
    stretches, when = pairwise([None, *posteriors, None]), {}
    on_score = _on_the_score(subject, posteriors)
    for action, (low, high), scores in zip(actions, stretches, on_score, strict=True):
        if high == 0 or low == 1:
            when[action] = f"only when that chance is exactly {chance(high or low or 0)}"
        elif low is None and high is None:
            when[action] = "whatever that chance is"
        else:
            when[action] = f"when that chance is {_between(low, high, chance)}{scores}"
    label = quoted(cuts.about)
    choice = (
        "Take the action whose expected cost is least" if subject.rule.is_bayes else "The rule then takes"
    )
    # "Yes" and "no" mean nothing without the name of their variable.
    yes_or_no = are_no_and_yes(cuts.classes) or are_no_and_yes(cuts.classes[::-1])
    named = yes_or_no and subject.variable is not None
    event = f"that {subject.variable} is {label}" if named else f"of {label}"
    yield f"For each case, the model works out the chance {event} from {_evidence(subject)}. {choice}:"
    yield _steps(subject, when)
    yield from _unused(subject, when)


def _on_the_score(subject: Subject, cuts: list[float]) -> list[str]:
    """For each stretch between cuts, the scores that fall in it, if the model adjusts a score."""
    model, stretches = subject.model, len(cuts) + 1
    if model.value_range is None:
        return [""] * stretches

    def excess(score: float, cut: float) -> float:
        return float(model.posterior({subject.features[0]: score})[0, subject.sought]) - cut

    name, (first, last) = feature_text(subject.features[0]), model.value_range
    if np.allclose([excess(cut, cut) for cut in cuts], 0, atol=1e-9):
        return [""] * stretches
    if not all(excess(first, cut) * excess(last, cut) < 0 for cut in cuts):
        return [f" ({name} is adjusted to give that chance)"] * stretches
    places = [brentq(excess, first, last, args=(cut,), xtol=1e-300, disp=False) for cut in cuts]
    rising = excess(last, 0) > excess(first, 0)
    ranges = ((a, b) if rising else (b, a) for a, b in pairwise([None, *places, None]))
    return [f", which is when {name} is {_between(low, high, amount)}" for low, high in ranges]


def _by_class(subject: Subject) -> Iterator[Block]:
    classes, actions = subject.model.classes, subject.loss.actions
    matrix, count = subject.typical_rule.implied_loss.matrix(), len(classes)
    opening = f"For each case, the model works out the chance of each class from {_evidence(subject)}."
    naming = actions[:count] == classes and np.array_equal(matrix[:count], 1 - np.eye(count))
    if naming and len(actions) == len(classes):
        yield f"{opening} Every error costs the same, so the rule is short:"
        yield Steps([Step("Choose the most probable class", f"of the {len(classes):,}")])
    elif naming and len(actions) == len(classes) + 1 and np.ptp(matrix[-1]) == 0 and 0 <= matrix[-1, 0] < 1:
        cut = chance(1 - matrix[-1, 0])
        yield f"{opening} Every error costs the same, so the rule is short:"
        choose = Step("Choose the most probable class", f"when its chance is at least {cut}")
        yield Steps([choose, Step(str(actions[-1]), "otherwise", subject.colours[-1])])
    else:
        least = f"take the action whose sum is least{_with_prices(subject)}"
        yield f"{opening} Weigh each action's costs by those chances, and {least}."
        if len(actions) <= _MOST_STEPS:
            yield _steps(subject, _when_sure(subject))


def _when_sure(subject: Subject) -> dict[Label, str]:
    best = dict(zip(subject.model.classes, least_risky(subject.typical_rule.loss.matrix().T), strict=True))
    when = dict.fromkeys(subject.loss.actions, "can be best only when the class is in doubt")
    for index, action in enumerate(subject.loss.actions):
        if served := [quoted(label) for label, chosen in best.items() if chosen == index]:
            when[action] = f"is best when a case is surely {series(served, 'or')}"
    return when
