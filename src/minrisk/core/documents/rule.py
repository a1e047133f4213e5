"""A rule in a file."""

from typing import Any, ClassVar, Self

from minrisk.core.base.documents import Document, described
from minrisk.core.documents.fitted import built_model
from minrisk.core.documents.loss import LossDocument
from minrisk.core.rules.exploring import Exploration
from minrisk.core.rules.rule import Rule


class RuleDocument(Document, kw_only=True):
    """The model is saved under the rule's priors. They stand here too if they were stated."""

    version: ClassVar[int] = 2

    loss: LossDocument
    priors: list[float] | None = None
    exploration: Exploration | None = None
    model: dict[str, Any]

    @classmethod
    def of(cls, thing: Rule) -> Self:
        priors = list(thing.model.known_priors.values()) if thing.priors_are_stated else None
        return cls.copied(
            thing, loss=LossDocument.of(thing.loss), priors=priors, model=described(thing.model)
        )

    def build(self) -> Rule:
        rule = Rule(built_model(self.model), self.loss.build(), priors=self.priors)
        return rule.with_exploration(self.exploration)
