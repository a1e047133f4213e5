"""Decision curves: what acting on a probability is worth, at each threshold that a user might hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from minrisk.core.base.arrays import Floats, frozen
from minrisk.core.base.display import Displayed, Table, frame_of
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import FrozenMap, Label, Matcher
from minrisk.core.base.probabilities import finite_array
from minrisk.core.decision.loss import Loss
from minrisk.core.measuring.cross_validation import record_on
from minrisk.core.measuring.evaluation import Evaluation, interval_text, record_of
from minrisk.core.models.checks import as_model
from minrisk.core.rules.positive import positive_class
from minrisk.core.rules.rule import Rule

if TYPE_CHECKING:
    import polars as pl

_THRESHOLDS = np.arange(1, 100) / 100
_SHOWN = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7)


@dataclass(frozen=True, eq=False, repr=False)
class DecisionCurve(Displayed):
    """The net benefit of treating the rows whose probability is at least each threshold t.

    Attributes
    ----------
    positive, thresholds
        The class that treatment is for, and the values of t.
    net_benefit
        A row: the true positives, less t / (1 − t) for each false one. Treating nobody has 0.
    treat_all
        The same for treating everybody.
    avoided
        A row: the needless interventions spared against treating all, net of the cases missed.
    intervals
        For "net_benefit", "treat_all" and "avoided", the 95% interval at each threshold, as (thresholds, 2).
    """

    positive: Label
    thresholds: Floats
    net_benefit: Floats
    treat_all: Floats
    avoided: Floats
    intervals: Mapping[str, Floats]

    def to_frame(self) -> "pl.DataFrame":
        """A Polars frame with a row for each threshold."""
        header = ["threshold", *(name + end for name in self.intervals for end in ("", "_low", "_high"))]
        columns = [np.c_[getattr(self, name), ends] for name, ends in self.intervals.items()]
        return frame_of(Table("", header, np.column_stack([self.thresholds, *columns]).tolist()))

    def _tables(self) -> list[Table]:
        shown = np.arange(len(self.thresholds))
        if len(shown) > 12:
            shown = np.unique(np.abs(self.thresholds - np.array(_SHOWN)[:, None]).argmin(axis=1))
        ends = map(interval_text, self.intervals["net_benefit"].tolist())
        rows = list(zip(self.thresholds, self.net_benefit, ends, self.treat_all, self.avoided, strict=True))
        header = ["threshold", "net benefit", "95% interval", "treating all", "avoided"]
        return [Table(f"Decision curve for {self.positive!r}, a row", header, [rows[at] for at in shown])]


def decision_curve(
    model: Any,
    rows: Any = None,
    target: Any = None,
    *,
    positive: Any = None,
    thresholds: Iterable[float] | None = None,
) -> Any:
    """Net benefit against treating all and none, and the interventions avoided.

    Parameters
    ----------
    model, rows, target
        As `score` takes them; or an `Evaluation` alone, whose folds, weights, priors and groups then hold. A
        mapping from names to models or evaluations gives a mapping from those names to curves.
    positive
        The class that treatment is for. By default an evaluation's own, or the rarest.
    thresholds
        Probabilities between 0 and 1: by default 0.01 to 0.99.

    Examples
    --------
    >>> rows = {"p": [0.1, 0.3, 0.6, 0.9], "ill": [0, 0, 1, 1]}
    >>> model = mr.Scores({1: "p"}, classes=[0, 1])
    >>> curve = mr.decision_curve(model, rows, "ill", positive=1, thresholds=[0.2])
    >>> curve.net_benefit, curve.treat_all, curve.avoided
    (array([0.4375]), array([0.375]), array([0.25]))
    """
    stated = np.ravel(finite_array(_THRESHOLDS if thresholds is None else thresholds, "The thresholds"))
    if not len(stated) or not ((stated > 0) & (stated < 1)).all():
        raise InputError("The thresholds are probabilities. Give some, each above 0 and below 1.")
    if rows is not None and isinstance(model, Evaluation):
        raise InputError("An Evaluation has its own rows. Give it alone, or give a model with these rows.")
    if isinstance(model, Mapping):
        cases = ((each,) if isinstance(each, Evaluation) else (each, rows, target) for each in model.values())
        curves = (decision_curve(*each, positive=positive, thresholds=stated) for each in cases)
        return FrozenMap(zip(model, curves, strict=True))
    if isinstance(model, Evaluation):
        labelled, log_posterior, *_ = record_of(model)
        column = Matcher(model.classes).index(model.positive if positive is None else positive, "classes")
    else:
        rule = Rule(model, Loss.zero_one(as_model(model).unaffected("A decision curve").classes))
        labelled, log_posterior, *_ = record_on(rule, rows, target)[0]
        column = positive_class(rule.model, positive, labelled.class_counts)
    label = labelled.loss.classes[column]
    # A score that equals the threshold is treated, whatever rounding its logarithm went through.
    bars = np.log(ascending := np.unique(stated)) - 1e-12
    labelled, passed = labelled.merged_by(bars.searchsorted(log_posterior[:, column], "right"))
    yes, found = labelled.truth == column, []
    for cut in stated.tolist():
        odds = cut / (1 - cut)
        everybody, treated = np.where(yes, 1, -odds), passed > ascending.searchsorted(cut)
        each = everybody * treated, everybody, -everybody * ~treated / odds
        found.append([(labelled.mean(values), labelled.margin(values)) for values in each])
    means, margins = np.transpose(found)
    ends = frozen(means[..., None] + margins[..., None] * [-1, 1])
    intervals = FrozenMap(zip(("net_benefit", "treat_all", "avoided"), ends, strict=True))
    return DecisionCurve(label, stated, means[0], means[1], means[2], intervals)
