"""Which figures apply to a model, and what a reader should see in each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from minrisk import plot
from minrisk.core.base.errors import InputError
from minrisk.core.measuring.evaluation import Evaluation
from minrisk.core.models.checks import likelihoods_of
from minrisk.core.rows.columns import Coded
from minrisk.plot.lettering import feature_text
from minrisk.plot.spread import continuous
from minrisk.reporting.blocks import Block, Picture, Pictures
from minrisk.reporting.cost import Costs, parts_are_private
from minrisk.reporting.pictures import picture
from minrisk.reporting.privacy import with_short_steps_joined, with_sparse_bins_joined
from minrisk.reporting.subject import Subject
from minrisk.reporting.wording import quoted
from minrisk.theory.risk import Risk
from minrisk.theory.roc import roc

_MOST_CURVES = 9  # As many as there are colours.
_MOST_CELLS = 1600
_MOST_EFFECTS = 6


def gallery(subject: Subject, result: Evaluation | Risk | None, costs: Costs | None) -> Iterator[Block]:
    # A curve from the densities states a cost of its own, so it is drawn only where that is the page's.
    exact = isinstance(result, Risk) and not result.uncertainty and subject.model.calibration is None
    pictures = [
        *_of_classes(subject),
        *_effects(subject),
        *_of_result(subject, result, costs),
        *(_of_two_classes(subject) if exact and subject.rule.is_bayes else _measured_roc(subject)),
    ]
    if pictures:
        yield Pictures(sorted(pictures, key=lambda each: each.wide))


def _of_classes(subject: Subject) -> Iterator[Picture]:
    """Regions are drawn only from all the features: those of a few would show a rule that nobody follows."""
    model, loss, features = subject.model, subject.typical, subject.features
    if not (model.parts or model.value_range) or not subject.has_regions or len(model.classes) > _MOST_CURVES:
        return
    if len(features) == 1:
        if model.parts:
            caption = (
                "How often each value occurs in each class. Where classes overlap, errors cannot be avoided."
            )
            yield picture("How the classes differ", caption, partial(plot.densities, subject.typical_rule))
        if len(loss.actions) <= _MOST_CURVES and subject.rule.is_bayes:
            caption = "The expected cost of each action. The rule takes the lowest."
            yield picture("Why the action changes", caption, partial(plot.risks, model, loss))
    elif features and continuous(model) == features:
        caption = "Each shaded region calls for one action."
        if len(features) > 2:
            caption += " This is the best flat view of the features. The rule itself sees them all."
        draw = partial(plot.regions, subject.typical_rule)
        yield picture("Where each action is taken", caption, draw)


def _effects(subject: Subject) -> Iterator[Picture]:
    """An additive model's curves, for the features that move it most."""
    try:
        curves = subject.model.curves("This figure")
    except InputError:
        return
    if len(subject.model.classes) <= _MOST_CURVES:
        caption = "Above 0, a value makes that class more likely. The model adds up one such curve a feature."
        ranked = sorted(curves, key=lambda each: -np.ptp(curves[each].values, axis=0).max())
        for name in ranked[:_MOST_EFFECTS]:
            draw = partial(plot.effect, subject.model, name)
            yield picture(f"The effect of {feature_text(name)}", caption, draw)


def _of_result(subject: Subject, result: Evaluation | Risk | None, costs: Costs | None) -> Iterator[Picture]:
    if result is None or costs is None:
        return
    loss = subject.loss
    if len(loss.actions) * len(loss.classes) <= _MOST_CELLS and not parts_are_private(subject, costs):
        caption = "The cases, by the action that they get and their true class."
        yield picture("Where the cost comes from", caption, partial(plot.outcomes, result, loss))
    if isinstance(result, Evaluation):
        caption = "What the model said, against what happened. Honest probabilities lie on the diagonal."
        draw = partial(plot.calibration, with_sparse_bins_joined(result))
        yield picture("Can its probabilities be trusted?", caption, draw)


def _of_two_classes(subject: Subject) -> Iterator[Picture]:
    model, loss = likelihoods_of(subject.model, "This figure", say=False), subject.typical
    if len(model.classes) != 2 or not subject.features or not model.prior_array.all():
        return
    sought = model.classes[subject.sought]
    yield picture(
        "If the mix changes",
        f"The cost as {quoted(sought)} becomes rarer or more common, if the model is right. "
        "The gap between the two lines is what adjusting the rule would save.",
        partial(plot.risk_curve, model, loss, vary=sought),
    )
    yield picture(
        "Hits against false alarms",
        f"What any threshold would find of {quoted(sought)}, and at what price, if the model is right.",
        partial(plot.roc, model, loss, positive=sought),
    )


def _measured_roc(subject: Subject) -> Iterator[Picture]:
    model, labelled = subject.model, subject.labelled
    if labelled and len(model.classes) == np.count_nonzero(np.bincount(labelled.truth)) == 2:
        sought, target = model.classes[subject.sought], Coded(model.classes, labelled.truth)
        curve = roc(subject.typical_rule, positive=sought, rows=subject.rows, target=target)
        sizes = np.bincount(labelled.truth).tolist()
        curve = with_short_steps_joined(curve, sizes[1 - subject.sought], sizes[subject.sought])
        if subject.varying and subject.evaluation:  # The rule's own point, and not that of typical costs.
            counts = subject.evaluation.counts
            rates = counts[subject.alarm] / counts.sum(axis=0)
            curve = replace(curve, operating_point=(rates[1 - subject.sought], rates[subject.sought]))
        yield picture(
            "Hits against false alarms",
            f"What any threshold would have found of {quoted(sought)} among these cases, and at what price.",
            partial(plot.roc, curve),
        )
