"""The choice of a method: an exact one wherever there is one, and otherwise simulation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from minrisk.analysis.rates.enumeration import Enumeration, deciding_features
from minrisk.analysis.rates.gaussian_pair import GaussianPair
from minrisk.analysis.rates.normals import LogRatio
from minrisk.analysis.rates.on_line import Line
from minrisk.analysis.rates.points import Points
from minrisk.analysis.rates.simulation import Simulation
from minrisk.analysis.rates.structure import line, modelled, normals, priors_of, rows_of
from minrisk.analysis.rates.table import Rates
from minrisk.arrays import Floats, Ints, Seed, log
from minrisk.labels import Name
from minrisk.models.base import BaseModel
from minrisk.models.rules import BayesRule
from minrisk.rows import Rows

Method = GaussianPair | Line | Points
"""A model, made ready to give the `rates` of one of its Bayes rules after another."""


def exact_method(model: BaseModel) -> Method | None:
    if len(model.classes) == 2 and (pair := normals(model)):
        return GaussianPair.of(LogRatio(*pair))
    if (on_line := line(model)) is not None:
        return on_line
    enumeration = Enumeration.of(model, deciding_features(model))
    return None if enumeration is None else enumeration.points()


def best_method(model: BaseModel, seed: Seed, rows: int = 2**18) -> Method:
    """An exact method, or else a sample of about this many rows."""
    return exact_method(model) or Simulation(model, seed).points(rows)


def bayes_rates(model: BaseModel, matrix: Floats, precision: float, seed: Seed) -> tuple[Rates, str]:
    """The rates of the model's own Bayes rule, and the name of the method."""
    rule = BayesRule(matrix, log(priors_of(model)))
    if (method := exact_method(model)) is not None:
        return method.rates(rule), method.name
    if np.count_nonzero(priors_of(model)) <= 2 and (classes := normals(model)):
        held = np.argsort(rule.log_priors)[-2:]  # The other Gaussians have a prior of zero.
        ratio = LogRatio(*(classes[index] for index in held))
        ratios = [ratio.within(each) for each in classes]
        ratios[held[0]], ratios[held[1]] = ratio.within_first(), ratio.within_second()
        pair = GaussianPair(ratios)
        return pair.rates(BayesRule(matrix[:, held], rule.log_priors[held])), pair.name
    sample = Simulation(model, seed)
    return sample.rates(lambda _, logs: rule.choose_from(logs), matrix, precision, bayes=True), sample.name


@dataclass(frozen=True, eq=False)
class Stranger:
    """A rule that need not rest on the true densities.

    It looks at the true model's `features` alone. If it is the Bayes rule of two Gaussians, `quadratic` holds
    that rule, their ratio over those features, and the loss's number for each of the rule's actions.
    """

    choose: Callable[[Rows], Ints]
    features: Sequence[Name]
    quadratic: tuple[BayesRule, LogRatio, Ints] | None = None


def stranger_rates(
    model: BaseModel, stranger: Stranger, matrix: Floats, precision: float, seed: Seed
) -> tuple[Rates, str]:
    """The rates of any rule on the model's rows, and the name of the method."""
    features, actions = modelled(model), len(matrix)
    if stranger.quadratic and set(stranger.features) <= set(features) and (classes := normals(model)):
        (rule, ratio, places), seen = stranger.quadratic, list(map(features.index, stranger.features))
        pair = GaussianPair([ratio.within(each.marginal(seen)) for each in classes])
        table = np.full((actions + 1, len(classes)), -np.inf)
        table[places] = pair.rates(rule).log
        return Rates(table), pair.name
    if (on_line := line(model)) is not None:

        def choose(x: Floats) -> Ints:
            return stranger.choose(rows_of(model, {features[0]: x}, len(x)))

        if (rates := on_line.rates_of(choose, actions)) is not None:
            return rates, on_line.name
    if (enumeration := Enumeration.of(model, stranger.features)) is not None:
        return enumeration.rates_of(stranger.choose, actions), enumeration.name
    sample = Simulation(model, seed)
    return sample.rates(lambda rows, _: stranger.choose(rows), matrix, precision, bayes=False), sample.name
