"""Minimax and Neyman-Pearson rules in files."""

import math
from typing import Any, ClassVar, Literal, Self

from minrisk.core.base.documents import Document, described
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import FrozenMap, Label, Matcher
from minrisk.core.base.probabilities import class_priors, distribution
from minrisk.core.decision.loss import aligned
from minrisk.core.documents.fitted import built_model
from minrisk.core.documents.loss import LossDocument
from minrisk.core.models.contract import PosteriorModel
from minrisk.core.rules.exploring import Exploration
from minrisk.core.rules.rule import Rule
from minrisk.theory.rules import MinimaxRule, NeymanPearsonRule


class BayesRuleDocument(Document):
    share: float
    priors: list[float]


class MinimaxDocument(Document, kw_only=True):
    version: ClassVar[int] = 2

    method: str
    risk: float
    gap: float
    class_risks: list[float]
    rules: list[BayesRuleDocument]
    loss: LossDocument
    exploration: Exploration | None = None
    model: dict[str, Any]

    @classmethod
    def of(cls, thing: MinimaxRule) -> Self:
        mixture = zip(thing.shares, thing.rule_priors, strict=True)
        return cls.copied(
            thing,
            class_risks=list(thing.class_risks.values()),
            rules=[BayesRuleDocument(share, list(priors)) for share, priors in mixture],
            loss=LossDocument.of(thing.loss),
            model=described(thing.model),
        )

    def build(self) -> Rule:
        model = built_model(self.model)
        loss = aligned(self.loss.build(), model.classes)
        loss.matrix()  # Refuses formulas.
        return MinimaxRule(
            model,
            loss,
            self.risk,
            self.gap,
            _by_class(model, self.class_risks, "class_risks"),
            self.method,
            tuple(distribution([rule.share for rule in self.rules], "The rules' shares").tolist()),
            tuple(tuple(class_priors(rule.priors, model.classes).tolist()) for rule in self.rules),
        ).with_exploration(self.exploration)


class NeymanPearsonDocument(Document, kw_only=True):
    version: ClassVar[int] = 2

    method: str
    protect: Label
    alpha: float
    log_threshold: float | Literal["-inf", "inf"]
    tie_probability: float
    errors: list[float | None]  # None for a class that had no held-out rows.
    uncertainty: float = 0.0
    confidence: float | None = None
    exploration: Exploration | None = None
    model: dict[str, Any]

    @classmethod
    def of(cls, thing: NeymanPearsonRule) -> Self:
        cut = thing.log_threshold
        return cls.copied(
            thing,
            log_threshold=cut if math.isfinite(cut) else "inf" if cut > 0 else "-inf",
            errors=[None if math.isnan(error) else error for error in thing.errors.values()],
            model=described(thing.model),
        )

    def build(self) -> Rule:
        model, cut = built_model(self.model), float(self.log_threshold)
        if len(model.classes) != 2 or not 0 <= self.tie_probability <= 1 or math.isnan(cut):
            raise InputError(
                "A Neyman-Pearson rule needs two classes, a threshold, and a `tie_probability` from 0 to 1. "
                "Save it again."
            )
        return NeymanPearsonRule(
            model,
            model.classes[Matcher(model.classes).index(self.protect, "classes")],
            self.alpha,
            cut,
            self.tie_probability,
            _by_class(model, [math.nan if error is None else error for error in self.errors], "errors"),
            self.method,
            self.uncertainty,
            self.confidence,
        ).with_exploration(self.exploration)


def _by_class(model: PosteriorModel, values: list[float], field: str) -> FrozenMap[Label, float]:
    if len(values) != len(model.classes):
        raise InputError(f"`{field}` needs one number for each of the model's classes. Save the rule again.")
    return FrozenMap(zip(model.classes, values, strict=True))
