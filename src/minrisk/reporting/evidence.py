"""What labelled rows show beyond the cost: net benefit, other costs, and each group or period."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from minrisk import plot
from minrisk.core.base.display import Table
from minrisk.core.base.errors import InputError
from minrisk.core.decision.formula import Formula
from minrisk.core.decision.loss import Loss
from minrisk.core.measuring.evaluation import Evaluation, record_of
from minrisk.plot.lettering import percent
from minrisk.reporting.blocks import Block, Heading, Note, Pictures, Share
from minrisk.reporting.pictures import picture
from minrisk.reporting.privacy import OTHERS, safe_cuts, widened
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import amount, chance, quoted, series
from minrisk.theory.thresholds import thresholds
from minrisk.validation.decision_curve import decision_curve
from minrisk.validation.sweep import NEARLY, Sweep, swept

_FACTORS = np.arange(5, 41) / 20
_CUT_OFFS = np.arange(1, 100) / 100
_MOST_SWEEPS = 3
_MOST_GROUPS = 60


def evidence_blocks(subject: Subject, over: Mapping[str, Iterable[float]] | None) -> Iterator[Block]:
    if (result := subject.evaluation) is None:
        if over is not None:
            raise InputError("A sweep is measured on labelled rows. Give rows (--data) and a target too.")
        return
    for name, subsets in subject.by.items():
        yield from _by(subject, name, subsets)
    if subject.rule.is_bayes or over is not None:
        yield from _sweeps(subject, result, over)
    if subject.alarm is not None:
        yield from _net_benefit(subject, result)


def _by(subject: Subject, name: str, result: Evaluation) -> Iterator[Block]:
    parts = {
        label: replace(each, interval=subject.interval(each.interval)) for label, each in result.by.items()
    }
    result = replace(result, interval=subject.interval(result.interval), by=parts)
    alarm, named = subject.alarm, {"(blank)" if k is None else str(k): each for k, each in result.by.items()}
    yield Heading(f"By {name}")
    if losing := [quoted(label) for label, each in named.items() if each.cost > each.baseline * (1 + 1e-12)]:
        yield Note(f"In {series(losing)}, one action for every case would have cost less.", caution=True)
    elif len(named) > 1:
        yield "In each, the rule did at least as well as the best single action."
    if OTHERS in named:
        yield Note(f"No figure is given for under ten cases. The smallest groups are pooled as {OTHERS}.")
    elif len(named) == 1:
        yield Note(f"Only one {name} has known outcomes, so there is nothing to compare.", caution=True)
    if subject.unlabelled and len(named) > 1:
        yield Note(f"Any {name} whose outcomes are all unknown is not shown.")
    rows = [
        [
            *(label, len(each.decisions), subject.cost_text(each.cost)),
            *(" to ".join(map(subject.cost_text, each.interval)), subject.cost_text(each.baseline)),
            *([] if alarm is None else [Share(each.action_shares[each.actions[alarm]])]),
        ]
        for label, each in list(named.items())[:_MOST_GROUPS]
    ]
    header = [name, "Cases", subject.cost_title, "Likely range (95%)", "Without the model"]
    header += [] if alarm is None else [f"Get {quoted(result.actions[alarm])}"]
    yield Table(f"The rule's record in each {name}", header, rows)
    if len(named) > _MOST_GROUPS:
        yield Note(f"Only the first {_MOST_GROUPS} are listed. “minrisk evaluate --by” gives all.")
    caption = "A dot below its dash means that the rule beat the best single action there."
    yield Pictures([picture(f"Cost by {name}", caption, partial(plot.costs, result))])


def _sweeps(
    subject: Subject, result: Evaluation, over: Mapping[str, Iterable[float]] | None
) -> Iterator[Block]:
    """Along what was asked for; or else the loss's parameters; or else the costs of the class sought."""
    loss = subject.loss
    if over is None and (result.cost == np.inf or loss.uncertain):  # The latter has its tornado chart.
        return
    if over is None:
        usable = [(name, x) for name, x in loss.parameters.items() if 0 < abs(x) < np.inf]
        over = {name: x * _FACTORS for name, x in usable[:_MOST_SWEEPS]}
    elif not isinstance(over, Mapping):
        raise InputError("`over` takes a mapping from parameters to values, such as {'lgd': [0.3, 0.6]}.")
    sweeps = [swept(result, over={name: values}, between=False) for name, values in over.items()]
    said = [_in_words(each, f"{each.parameter} is", "") for each in sweeps]
    if not sweeps and subject.alarm is not None and not loss.has_arrays:
        record, label = record_of(result), quoted(loss.classes[subject.sought])
        name = max(["factor", *loss.columns, *loss.parameters], key=len) + "_"
        scaled = replace(record.labelled, loss=_scale_class(loss, subject.sought, name))
        rescaled = replace(result, record=record._replace(labelled=scaled))
        found = swept(rescaled, over={name: _FACTORS}, between=False)
        sweeps = [replace(found, parameter=f"multiple of the costs of {label} cases")]
        said = [_in_words(found, f"{label} cases cost", " times what is stated")]
    if sweeps:
        caption = "Where the dashed line stays near the solid one, the rule need not change."
        yield Heading("If the costs are wrong")
        yield from said
        shown = map(_rounded, sweeps) if subject.varying else sweeps
        yield Pictures([picture(f"Cost by {s.parameter}", caption, partial(plot.sweep, s)) for s in shown])


def _rounded(found: Sweep) -> Sweep:
    """To what the eye can see, since two of the costs can differ by one row's own."""
    spread = np.ptp(np.nan_to_num(np.r_[found.costs, found.baselines], posinf=0))
    digits = 2 - int(np.floor(np.log10(spread or 1)))
    costs, fixed = found.costs.round(digits), found.fixed_costs.round(digits)
    return replace(found, costs=costs, fixed_costs=fixed, intervals=widened(found.intervals))


def _in_words(found: Sweep, lead: str, unit: str) -> str:
    def where(*values: float) -> str:
        return f"{lead} {' to '.join(amount(x, 3) for x in values)}{unit}"

    costs = found.costs if found.current is None else found.fixed_costs
    paying = "beats" if (costs < found.baselines).all() else "does not beat"
    text = f"The model {paying} the best single action if {where(*found.values[[0, -1]])}, the range tried."
    if found.break_even is not None:
        text = f"The model only breaks even with the best single action if {where(found.break_even)}."
    if found.nearly_best is not None and found.nearly_best[0] < found.nearly_best[1]:
        text += (
            f" If {where(*found.nearly_best)}, today's rule keeps {NEARLY:.0%} or more of what a rule made "
            "for those costs would save, at every value tried."
        )
    return text


def _scale_class(loss: Loss, label: int, name: str) -> Loss:
    """The loss with one class's cells multiplied by a new parameter."""
    table = loss.as_mapping()
    for row in table.values():
        cell = row[loss.classes[label]]
        text = cell.text if isinstance(cell, Formula) else cell
        row[loss.classes[label]] = Formula.parse(f"`{name}` * ({text})")
    return Loss(table, parameters={**loss.parameters, name: 1})


def _at_own_cut_offs(subject: Subject, result: Evaluation) -> Iterator[Block]:
    if len(result.classes) > 2:
        return
    cuts = thresholds(subject.typical_rule, positive=result.positive).shown()[1][:, 0]
    whose = "the rule's cut-off for a typical case" if subject.varying else "the rule's own cut-off"
    for cut in cuts[(cuts > 0) & (cuts < 1)].tolist():
        own = decision_curve(result, thresholds=[cut])
        low, high = (amount(x, 3) for x in own.intervals["net_benefit"][0])
        yield (
            f"At {whose}, {chance(cut)}, the net benefit is {amount(own.net_benefit[0], 3)} per case "
            f"(likely range {low} to {high}), against {amount(own.treat_all[0], 3)} for acting on all "
            "and 0 for acting on none."
        )


def _net_benefit(subject: Subject, result: Evaluation) -> Iterator[Block]:
    chances = np.sort(result.decisions.posterior[:, subject.sought])
    cuts = _CUT_OFFS[safe_cuts(chances.searchsorted(_CUT_OFFS * (1 - 1e-12)), len(chances))]
    if not len(cuts):
        return
    curve = decision_curve(result, thresholds=cuts)
    label = quoted(curve.positive)
    better = np.flatnonzero(curve.net_benefit > np.maximum(curve.treat_all, 0) + 1e-12)
    yield Heading("At any cut-off")
    acting = f"Suppose that you act on every case whose chance of {label} passes a cut-off."
    if len(better):
        longest = max(np.split(better, np.flatnonzero(np.diff(better) > 1) + 1), key=len)
        low, high = map(percent, curve.thresholds[longest[[0, -1]]])
        yield f"{acting} For cut-offs from {low} to {high}, that beat both acting on all and acting on none."
    else:
        yield f"{acting} At no cut-off did that beat both acting on all and acting on none."
    yield from _at_own_cut_offs(subject, result)
    caption = f"Net benefit is the {label} cases found, less a charge for false alarms. Higher is better."
    yield Pictures([picture("Decision curve", caption, partial(plot.decision_curve, curve))])
