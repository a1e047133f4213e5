"""The overall risk of the Bayes rule, and of any other."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats, Ints, Seed
from minrisk.core.base.display import Displayed, Table, plus_or_minus
from minrisk.core.base.errors import InputError, listing, warn
from minrisk.core.base.labels import FrozenMap, Label, Matcher, Name
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.loss import Loss
from minrisk.core.models.checks import as_model, is_model, likelihoods_of
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.generative import GenerativeModel
from minrisk.core.rows.columns import as_column, coded
from minrisk.core.rows.table import Rows
from minrisk.core.rules.bayes import BayesRule
from minrisk.core.rules.rule import Rule, as_rule
from minrisk.theory.rates.methods import OtherRule, bayes_rates, other_rule_rates
from minrisk.theory.rates.normals import LogRatio
from minrisk.theory.rates.simulation import check_precision
from minrisk.theory.rates.structure import normals, rows_of
from minrisk.theory.rates.table import Rates, mixture_rates


@dataclass(frozen=True, eq=False, repr=False)
class Risk(Displayed):
    """A rule's expected loss a row, and where it comes from.

    Attributes
    ----------
    value, log_value
        The risk and its logarithm, which holds where the risk underflows. It is NaN for a negative risk.
    uncertainty
        The half-width of a 99% interval, or 0 for an exact method.
    method
        Exact: "generalised chi-square", "integration on a line" or "enumeration". Simulated:
        "quasi-Monte Carlo", "importance sampling", "Monte Carlo" or "Monte Carlo on simulated rows".
    action_rates
        The share of rows that each action takes.
    class_risks
        The expected loss within each class. Under any priors, the rule's risk is their weighted mean.
    actions, classes, table
        P(action, class), of shape (actions, classes), with the labels along its axes.
    """

    value: float
    log_value: float
    uncertainty: float
    method: str
    action_rates: Mapping[Label, float]
    class_risks: Mapping[Label, float]
    actions: tuple[Label, ...]
    classes: tuple[Label, ...]
    table: Floats

    def __float__(self) -> float:
        return self.value

    def _tables(self) -> list[Table]:
        spread = plus_or_minus(self.uncertainty)
        rows = [
            [str(action), *row.tolist(), self.action_rates[action]]
            for action, row in zip(self.actions, self.table, strict=True)
        ]
        title = f"Risk {small_number(self.value, self.log_value)}{spread} (by {self.method})"
        return [Table(title, ["action", *self.classes, "share of rows"], rows)]


def small_number(value: float, log_value: float) -> str:
    """Six digits of a number that may be too small for a float.

    >>> small_number(0.0, -1000.0)
    '5.07596e-435'
    """
    if not -1e9 < log_value < -700:
        return f"exp({log_value:.6g})" if -math.inf < log_value < -700 else f"{value:.6g}"
    exponent, rest = divmod(log_value / math.log(10), 1)
    return f"{10**rest:.6g}e{exponent:.0f}"


def bayes_risk(
    model: PosteriorModel | Rule, loss: Loss | None = None, *, precision: float = 1e-4, seed: Seed = 0
) -> Risk:
    """The least risk that any rule can have: ∫ min R(action | x) p(x) dx, with every feature observed.

    It is exact for two Gaussians, for any densities on a line, and for discrete features that are few enough
    to sum. Otherwise it is simulated.

    Parameters
    ----------
    model
        A generative model, such as a `Model` or `network.model(variable)`; or one that `fit` made by default,
        for which at most 65,536 rows are simulated, whatever the `precision`.
    loss
        Zero-one if left out, which gives the Bayes error. Its cells must be numbers.
    precision, seed
        For a simulation: the `uncertainty` to reach, in the units of the loss, and the seed.

    Examples
    --------
    >>> model = mr.Model({"near": mr.Gaussian(0, sd=1), "far": mr.Gaussian(40, sd=1)})
    >>> mr.bayes_risk(model).value
    2.75362411860...e-89
    """
    costs = as_rule(model, loss).bayes("The Bayes risk").loss
    model = likelihoods_of(model, "The Bayes risk")
    check_precision(precision)
    rates, method = bayes_rates(model, costs.matrix(), precision, seed)
    return _summary(model, costs, rates, method)


def risk(
    model: PosteriorModel, rule: Any, loss: Loss | None = None, *, precision: float = 1e-4, seed: Seed = 0
) -> Risk:
    """The risk of any rule on rows that come from `model`.

    Parameters
    ----------
    rule
        A `Rule`, whose own loss is then the default; another model, which decides by this loss; or a function
        from rows to one action a row. That gets a Polars frame, or an array if the features have no names.
    model, loss, precision, seed
        As in `bayes_risk`.

    Examples
    --------
    >>> model = mr.Model({"low": mr.Gaussian(0, sd=1), "high": mr.Gaussian(2, sd=1)})
    >>> round(mr.risk(model, lambda x: np.where(x[:, 0] < 0, "low", "high")).value, 6)
    0.261375
    """
    charged = rule.loss if loss is None and isinstance(rule, Rule) else as_rule(model, loss).loss
    model = likelihoods_of(model, "The risk of a rule")
    costs = model.aligned_loss(charged)
    check_precision(precision)
    parts = [
        (share, *other_rule_rates(model, other, costs.matrix(), precision, seed))
        for share, other in _fixed_rules(model, rule, costs)
    ]
    rates = mixture_rates([(share, table) for share, table, _ in parts])
    if (undecided := float(np.exp(rates.log[-1]) @ model.prior_array)) > 1e-12:
        raise InputError(
            f"The rule has no action for a share of {undecided:.3g} of the model's rows, which it takes to "
            "be impossible. Give it an action for every row that can occur."
        )
    return _summary(model, costs, rates, parts[0][2])


def _summary(model: GenerativeModel, loss: Loss, rates: Rates, method: str) -> Risk:
    priors, matrix = model.prior_array, loss.matrix()
    table = np.exp(rates.log[:-1]) * priors
    return Risk(
        *rates.risk(priors, matrix),
        uncertainty=rates.uncertainty(priors, matrix),
        method=method,
        action_rates=FrozenMap(zip(loss.actions, table.sum(axis=1).tolist(), strict=True)),
        class_risks=FrozenMap(zip(model.classes, rates.class_risks(matrix).tolist(), strict=True)),
        actions=loss.actions,
        classes=model.classes,
        table=table,
    )


def _fixed_rules(model: GenerativeModel, rule: Any, loss: Loss) -> list[tuple[float, OtherRule]]:
    """The rule as a mixture of fixed ones, whose actions are numbered as the loss has them."""
    if isinstance(rule, Rule) and not is_model(rule):
        matcher = Matcher(loss.actions)
        places = [matcher.index(action, "actions of the loss") for action in rule.loss.actions]
        parts = rule.fixed_rules()
        return [(share, _by_model(model, rule.model, part, places, loss)) for share, part in parts]
    if is_model(rule):
        other, matcher = as_model(rule), Matcher(loss.classes)
        # It may know only some of the loss's classes.
        matrix = loss.matrix()[:, [matcher.index(label, "model's classes") for label in other.classes]]
        places = list(range(len(loss.actions)))
        return [(1.0, _by_model(model, other, BayesRule(matrix, other.log_priors), places, loss))]
    if callable(rule):
        if ignored := _ignored(model, model.features):
            warn(
                f"The model ignores {listing(ignored)}, so the rule gets no values there. "
                "If it needs them, its risk will be wrong: make the rule without those columns."
            )
        return [(1.0, OtherRule(lambda rows: _call(rule, rows, loss.actions), model.features))]
    raise InputError(
        f"A {type(rule).__name__} is not a rule. Pass a Rule, a model, or a "
        "function from rows to actions, such as a classifier's `predict`."
    )


def _ignored(model: GenerativeModel, features: Iterable[Name]) -> list[Name]:
    """Those of the features for which the model has no density, and so can supply no values."""
    covered = set(model.modelled)
    return [name for name in features if name not in covered]


def _by_model(
    truth: GenerativeModel, model: PosteriorModel, rule: BayesRule, places: list[int], loss: Loss
) -> OtherRule:
    source, renumbered = _sources(truth, model), np.array([*places, len(loss.actions)])
    if ignored := _ignored(truth, source.values()):
        raise InputError(
            f"The rule uses {listing(ignored)}, for which the model has no density. "
            "Make the rule from the features that the model uses."
        )

    def choose(rows: Rows) -> Ints:
        if model.features != truth.features:
            rows = rows_of(model, {name: rows.column(own) for name, own in source.items()}, len(rows))
        return renumbered[rule.choose_from(model.scaled_log_likelihood(rows))]

    pair, calibrated = normals(model), BayesRule.of(model, rule.matrix, rule.log_priors)
    quadratic = (calibrated, LogRatio(*pair), renumbered) if len(pair) == 2 and calibrated.slope else None
    return OtherRule(choose, [source[name] for name in model.deciding_features], quadratic)


def _sources(truth: GenerativeModel, model: PosteriorModel) -> dict[Name, Name]:
    """For each feature that the model uses, the true model's: by name, or by position if one has no names."""
    if all(any(isinstance(name, str) for name in each.features) for each in (truth, model)):
        matcher = Matcher(truth.features)
        return {name: truth.features[matcher.index(name, "model's features")] for name in model.modelled}
    if len(model.features) != len(truth.features):
        raise InputError(
            f"The rule has {len(model.features)} features and the model has {len(truth.features)}. "
            "Name the features of both, so that they can be matched."
        )
    return {name: truth.features[model.features.index(name)] for name in model.modelled}


def _call(function: Callable[[Any], Any], rows: Rows, actions: Sequence[Label]) -> Ints:
    """The positions of the actions that a user's function takes, and past the last where it gives None."""
    answer = function(rows.to_frame() if rows.named else rows.to_frame().to_numpy())
    answer = answer.action if isinstance(answer, Decisions) else answer
    if np.shape(answer) not in ((len(rows),), (len(rows), 1)):
        raise InputError(
            f"The rule gave an answer of shape {np.shape(answer)} for {len(rows):,} rows. "
            "Let it take many rows at once, and return one action for each."
        )
    flat = np.ravel(answer) if np.ndim(answer) == 2 else answer
    chosen, unknown = coded(as_column(flat, "action")).recode(actions)
    if unknown:
        raise InputError(f"The rule gave {listing(unknown)}, but the loss's actions are {listing(actions)}.")
    return np.where(chosen < 0, len(actions), chosen)
