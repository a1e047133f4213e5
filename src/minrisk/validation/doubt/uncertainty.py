"""What a rule saves when its costs are uncertain, and what it is worth to know them better."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from minrisk.core.base.arrays import Seed
from minrisk.core.base.display import Displayed, Table, cell_text, frame_of, paragraph
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import FrozenMap, Label, Matcher
from minrisk.core.base.probabilities import generator
from minrisk.core.decision.loss import Loss
from minrisk.core.measuring.cross_validation import score
from minrisk.core.measuring.evaluation import Evaluation, interval_text
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.measuring.off_policy import OffPolicyEvaluation
from minrisk.core.rules.rule import Rule, as_rule, guarantee_refusal
from minrisk.validation.doubt.information import Information, Simulated, study_likelihoods
from minrisk.validation.doubt.saving import Saving, Swing
from minrisk.validation.doubt.situation import Situation

if TYPE_CHECKING:
    import polars as pl

_SIZES = [round(step * 10**power) for power in range(9) for step in (1, 1.5, 2, 3, 5, 7)]


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty(Displayed):
    """What a rule saves, and what more knowledge of the loss's parameters would add. All is a mean a row.

    The values of information are simulated, by the model's probabilities. Each is a float whose attribute
    `uncertainty` is the half-width of a 99% interval.

    Attributes
    ----------
    saving, baseline_action
        The cost of the constant action that is best at the mean costs, less the rule's; and that action.
    interval, chance_of_loss
        The saving's 95% interval and the chance that it is negative, over both parameters and rows.
    measured, caveat
        Whether those rest on the rows' classes, and not on the model's probabilities; and on what else.
    perfect_information
        How much more a rule would save if it were made anew with every parameter known (EVPI), within
        any limits. It is NaN for a minimax rule, which does not aim at the least mean cost.
    by_parameter
        The same for knowing each parameter alone (EVPPI), greatest first.
    swings
        For each parameter, `values` across its 95% interval and the rule's `savings` at each, widest first.
    """

    saving: float
    baseline_action: Label
    interval: tuple[float, float]
    chance_of_loss: float
    swings: Mapping[str, Swing]
    measured: bool = False
    caveat: str = ""
    perfect_information: Simulated = Simulated(math.nan)  # noqa: RUF009
    by_parameter: Mapping[str, Simulated] = field(default_factory=FrozenMap)
    _information: Information | None = None

    def study(self, name: str, n: int, *, sd: float | None = None) -> Simulated:
        """What the result of a study of `n` cases is worth, a row that is decided afterwards (EVSI).

        For a rate, each case is a success or not. For a mean, give `sd`, the spread of single cases about it.
        """
        name = self._own(name)
        assert self._information is not None
        parameter = self._information.cases.loss.uncertain[name]
        if not (isinstance(n, Real) and 0 <= float(n) <= 1e15 and n % 1 == 0):
            raise InputError(f"A study cannot have {n!r} cases. Give a whole number from 0 up.")
        low, high = parameter.quantiles(np.array([0.001, 0.999]))
        if sd is not None:
            _check_positive(sd=sd)
        elif low < 0 or high > 1:
            raise InputError(
                f"{name!r} is no rate from 0 to 1, so a study measures it as a mean. Say how much single "
                "cases differ, as their standard deviation `sd` (--sd)."
            )
        if not n:
            return Simulated(0)
        return min(
            self._information.partial(name, study_likelihoods(parameter, int(n), sd)), self.by_parameter[name]
        )

    def pilot(self, name: str, *, cases: float, price: float, sd: float | None = None) -> int:
        """The round size of `study` that gains most, or 0 if none pays.

        The rule then decides so many `cases`, and each case in the study has this `price`.
        """
        _check_positive(cases=cases, price=price)
        best, gain, most = 0, self.study(name, 0, sd=sd), cases * self.by_parameter[self._own(name)]
        for n in _SIZES:
            if most - n * price > gain and (net := cases * self.study(name, n, sd=sd) - n * price) > gain:
                best, gain = n, Simulated(net)
        return best

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each uncertain parameter."""
        header = ["parameter", "low", "high", "saving_at_low", "saving_at_high", "information", "uncertainty"]
        rows = []
        for name, swing in self.swings.items():
            worth = self.by_parameter.get(name, Simulated(math.nan, math.nan))
            rows.append(
                [name, *np.array(swing)[:, [0, -1]].ravel().tolist(), float(worth), worth.uncertainty]
            )
        return frame_of(Table("", header, rows))

    def _own(self, name: str) -> str:
        if not (names := list(self.by_parameter)):
            unknown = f"No parameter is uncertain, so none can be studied. Give {name!r} a distribution."
            raise InputError(guarantee_refusal("A study") if self.swings else unknown)
        return names[Matcher(names).index(name, "uncertain parameters")]

    def _tables(self) -> list[Table]:
        basis = "as measured" if self.measured else "if the model is right"
        rows = [
            ["saving", cell_text(self.saving)],
            ["95% interval", interval_text(self.interval)],
            ["chance of loss", f"{self.chance_of_loss:.1%}"],
        ]
        tables = [Table(f"Saving a row over {self.baseline_action!r} for all, {basis}", (), rows)]
        notes = [paragraph(self.caveat)] if self.caveat else []
        if not self.swings:
            return [*tables, Table("The costs were taken as exact: no parameter has a distribution."), *notes]
        rows = [
            [name, *(interval_text(x[[0, -1]].tolist()) for x in own)] for name, own in self.swings.items()
        ]
        tables.append(
            Table("Each parameter alone", ["parameter", "95% interval", "saving at its ends"], rows)
        )
        if self.by_parameter:
            worths = {**self.by_parameter, "(all)": self.perfect_information}
            rows = [[name, worth.text()] for name, worth in worths.items()]
            tables.append(Table("Worth of knowing it for certain, a row, by quasi-Monte Carlo", (), rows))
        return tables + notes


def uncertainty(
    rule: Any,
    rows: Any,
    target: Any = None,
    loss: Loss | None = None,
    *,
    weights: Any = None,
    groups: Any = None,
    action: Any = None,
    propensity: Any = None,
    seed: Seed = 0,
) -> Uncertainty:
    """What a rule saves when parameters of its loss are uncertain, and what it is worth to learn them.

    Parameters
    ----------
    rule, loss
        A rule; or a model and a loss.
    rows, target
        Cases like those that it will decide. With their classes the saving is measured, and the model should
        not have been fitted to them. Without, it is what the model expects.
    weights, groups, action, propensity
        As `score` takes them. They need a target.

    Examples
    --------
    >>> miss = {"low": 0, "likely": 4, "high": 8}
    >>> loss = mr.Loss({"wait": {0: 0, 1: "miss"}, "treat": {0: 1, 1: 1}}, parameters={"miss": miss})
    >>> found = mr.uncertainty(mr.Rule(mr.Scores({1: "p"}, classes=[0, 1]), loss), {"p": [0.05, 0.3] * 500})
    >>> round(found.saving, 3), round(found.chance_of_loss, 1), round(found.perfect_information, 2)
    (0.1, 0.3, 0.05)
    """
    own, options = as_rule(rule, loss), {"weights": weights, "groups": groups}
    options |= {"action": action, "propensity": propensity}
    if target is None and (given := [name for name, value in options.items() if value is not None]):
        raise InputError(f"`{given[0]}` is for labelled rows. Give a target too, or leave it out.")
    record = None if target is None else score(own, rows, target, **options)
    return uncertainty_of(own, rows, record, generator(seed))


def uncertainty_of(
    rule: Rule, rows: Any, record: Evaluation | OffPolicyEvaluation | None, rng: np.random.Generator
) -> Uncertainty:
    """`record` is the result of `score`, if the rows have classes."""
    situation = Situation.of(rule, rows, record)
    result = doubt_of(situation.saving, situation.ledger, situation.interval, rng)
    result = replace(result, measured=record is not None, caveat=situation.caveat)
    if not result.swings:
        return replace(result, perfect_information=Simulated(0))
    if not (rule.is_bayes or rule.limits):
        return result
    information = Information.of(situation.expected, situation.bounds, rng)
    each = sorted(((name, information.partial(name)) for name in result.swings), key=lambda pair: -pair[1])
    perfect = each[0][1] if len(each) == 1 else max(information.perfect(), each[0][1])
    return replace(
        result, perfect_information=perfect, by_parameter=FrozenMap(each), _information=information
    )


def doubt_of(
    saving: Saving, rows: Ledger | None, interval: tuple[float, float], rng: np.random.Generator
) -> Uncertainty:
    """The result without the values of information. With no `rows`, only the parameters are in doubt."""
    draws = saving.simulated(rows, interval, rng)
    low, high = np.quantile(draws, [0.025, 0.975], method="nearest").tolist()
    return Uncertainty(
        saving.mean(), saving.baseline, (low, high), float((draws < 0).mean()), saving.swings()
    )


def _check_positive(**numbers: object) -> None:
    for name, number in numbers.items():
        if not (isinstance(number, Real) and 0 < float(number) < math.inf):
            raise InputError(f"`{name}` is {number!r}. Give a number above 0.")
