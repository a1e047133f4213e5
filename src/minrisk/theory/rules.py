"""Rules that need no priors from their user: minimax and Neyman-Pearson. Both are mixtures of Bayes rules."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from minrisk.core.base.arrays import Floats, log
from minrisk.core.base.display import Table, plus_or_minus
from minrisk.core.base.labels import Label
from minrisk.core.decision.decisions import Decisions, bayes_decisions
from minrisk.core.decision.loss import Loss, aligned
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.models.normalising import normalised
from minrisk.core.rows.table import Rows
from minrisk.core.rules.bayes import VANISHING, BayesRule
from minrisk.core.rules.draws import Lottery
from minrisk.core.rules.rule import Rule

# Log-likelihood ratios this close are one value, so that rounding cannot split rows that truly tie.
RATIO_TIE = 1e-10


class MixedRule(Rule):
    """Decides each row by one of several Bayes rules, drawn in proportion to their shares."""

    is_bayes = False

    def weighed(self, table: Rows) -> tuple[Decisions, Lottery]:
        """The posterior and the risks are those under `model.priors`."""
        self.model.schema.warn_if_far_out(table)
        log_likelihood, matrix = self.model.scaled_log_likelihood(table), self.loss.matrix()
        posterior = normalised(log_likelihood + np.maximum(self.model.log_priors, np.log(VANISHING)))
        shares, log_priors = zip(*self.mixture(), strict=True)
        choices = np.array([BayesRule(matrix, each).choose_from(log_likelihood) for each in log_priors])
        found = bayes_decisions(posterior, self.loss).indexed(table.index)
        return found, Lottery(choices, np.array(shares)[:, None])


@dataclass(frozen=True, eq=False, repr=False)
class MinimaxRule(MixedRule):
    """The rule whose worst risk over the priors is least. `minimax` finds it.

    Attributes
    ----------
    model, loss
        The model, under the least favourable priors, and the loss.
    risk
        The greatest risk that the rule has under any of the allowed priors.
    gap
        How far the minimax risk may be from `risk`: an upper bound less a lower one. Where the risks were
        simulated, both bounds are widened by their uncertainty. On labelled rows it is the half-width of the
        widest 99% interval of a class's risk.
    class_risks
        The rule's expected loss within each class.
    method
        How the risks were computed: as in `Risk`, or "labelled rows".
    """

    saved_as = "minimax rule"

    model: PosteriorModel
    loss: Loss
    risk: float
    gap: float
    class_risks: Mapping[Label, float]
    method: str
    shares: tuple[float, ...]
    rule_priors: tuple[tuple[float, ...], ...]  # For each share, the priors of its Bayes rule.

    @property
    def priors(self) -> Mapping[Label, float]:
        """The least favourable priors: those under which the Bayes risk is greatest."""
        return self.model.known_priors

    @property
    def randomised(self) -> bool:
        """Whether chance decides some rows."""
        return len(self.shares) > 1

    def mixture(self) -> list[tuple[float, Floats]]:
        return list(zip(self.shares, map(log, self.rule_priors), strict=True))

    def class_limits(self) -> Floats:
        return np.maximum(list(self.class_risks.values()), self.risk) + self.gap

    @property
    def title(self) -> str:
        return f"It keeps the cost at {self.risk:.4g} a case or less, whatever the mix of classes"

    def _tables(self) -> list[Table]:
        title = f"Minimax risk {self.risk:.6g} (gap {self.gap:.2g}, by {self.method})"
        rows = [[str(label), prior, self.class_risks[label]] for label, prior in self.priors.items()]
        table = Table(title, ["class", "least favourable prior", "risk in class"], rows)
        ties = [Table("The rule randomises between actions that tie.")] if self.randomised else []
        return [table, *ties, *self.notes]


@dataclass(frozen=True, eq=False, repr=False)
class NeymanPearsonRule(MixedRule):
    """The best rule that keeps one class's error under `alpha`. `neyman_pearson` finds it.

    It takes the other class where p(x | other) / p(x | protected) is above `threshold`.

    Attributes
    ----------
    model, protect, alpha
        As they were given.
    log_threshold
        The logarithm of `threshold`, which holds where that overflows.
    tie_probability
        The chance of taking the other class where the ratio equals the threshold.
    errors
        For each class, the share of its rows that are taken for the other. From held-out rows, these are the
        shares that were seen, and NaN for a class that had no rows.
    uncertainty
        The half-width of a 99% interval for simulated `errors`, and otherwise 0.
    confidence
        From held-out rows, the probability with which the true error is under `alpha`; otherwise None.
    method
        How the errors were computed: as in `Risk`, or "order statistic".
    """

    saved_as = "neyman-pearson rule"

    model: PosteriorModel
    protect: Label
    alpha: float
    log_threshold: float
    tie_probability: float
    errors: Mapping[Label, float]
    method: str
    uncertainty: float = 0.0
    confidence: float | None = None

    @property
    def threshold(self) -> float:
        """The likelihood ratio, with the protected class in the denominator, at which the action changes."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_threshold))

    @property
    def loss(self) -> Loss:  # type: ignore[override]
        """Zero-one loss, whose actions are the classes."""
        return aligned(None, self.model.classes)

    def mixture(self) -> list[tuple[float, Floats]]:
        protected = self.model.classes.index(self.protect)
        rules = threshold_mixture(protected, self.log_threshold, self.tie_probability)
        return [(share, rule.log_priors) for share, rule in rules]

    def class_limits(self) -> Floats:
        return np.array([self.alpha if label == self.protect else np.inf for label in self.model.classes])

    @property
    def title(self) -> str:
        sure = "" if self.confidence is None else f", with {100 * self.confidence:g}% confidence"
        return f"It is wrong in at most {100 * self.alpha:g}% of the cases that are {self.protect!r}{sure}"

    def _tables(self) -> list[Table]:
        other = self.model.classes[self.model.classes[0] == self.protect]
        lines = [f"Take {other!r} where p(x | {other}) / p(x | {self.protect}) > {self.threshold:.6g}"]
        if not self.model.is_generative:  # Its users think in its own probabilities.
            own = self.model.classes.index(other)
            odds = self.log_threshold + self.model.log_priors[own] - self.model.log_priors[1 - own]
            lines = [f"Take {other!r} where P({other} | x) > {np.exp(-np.logaddexp(0, -odds)):.6g}"]
        if self.tie_probability:
            lines.append(f"Where they are equal, take it with probability {self.tie_probability:.6g}")
        sure = "" if self.confidence is None else f" with {100 * self.confidence:g}% confidence"
        spread = plus_or_minus(self.uncertainty)
        title = f"Errors{spread} (by {self.method}; that of {self.protect!r} is at most {self.alpha:g}{sure})"
        rows = [[str(label), error] for label, error in self.errors.items()]
        return [*map(Table, lines), Table(title, ["class", "error"], rows), *self.notes]


def threshold_mixture(protected: int, log_threshold: float, chance: float) -> list[tuple[float, BayesRule]]:
    """The Bayes rules that give ties to the protected class and to the other, with their shares."""
    sides = [(1 - chance, log_threshold + RATIO_TIE), (chance, log_threshold - RATIO_TIE)]
    return [(share, BayesRule.cutting(protected, cut)) for share, cut in sides if share > 0]
