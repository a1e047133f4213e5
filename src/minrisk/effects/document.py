"""A model of what actions do, in a file."""

from typing import Any, Self

import numpy as np

from minrisk.core.base.arrays import frozen
from minrisk.core.base.documents import described
from minrisk.core.base.errors import require
from minrisk.core.base.labels import Label, distinct_labels
from minrisk.core.documents.fitted import FittedDocument, built_model
from minrisk.effects.model import ActionModel, ActionSummary
from minrisk.effects.overlap import Gap
from minrisk.pooled.document import MemberDocument, built_member
from minrisk.pooled.model import Discriminative, Member


class ActionDocument(FittedDocument, kw_only=True):
    action_column: str
    randomised: bool
    observed: tuple[Label, ...]
    unobserved: tuple[Label, ...]
    summary: ActionSummary | None = None
    cuts: list[float]
    gaps: list[tuple[int, MemberDocument]]
    slopes: list[float]
    members: list[MemberDocument]
    common: dict[str, Any]
    practice: dict[str, Any]

    @classmethod
    def of(cls, thing: ActionModel) -> Self:
        return cls.copied(
            thing,
            cuts=thing.cuts.tolist(),
            gaps=[(action, MemberDocument.of(Member("gap", 1.0, outside))) for action, outside in thing.gaps],
            slopes=thing.slopes.ravel().tolist(),
            members=list(map(MemberDocument.of, thing.members)),
            common=described(thing.common),
            practice=described(thing.practice),
        )

    def build(self) -> ActionModel:
        common, practice = built_model(self.common), built_model(self.practice)
        distinct_labels(self.observed + self.unobserved, "actions")
        count, width = len(self.observed), len(common.classes) - 1
        require(isinstance(practice, Discriminative) and common.action_column is None, "parts")
        assert isinstance(practice, Discriminative)
        require(len(self.cuts) == count > 0 and len(practice.classes) - count in (0, 1), "actions")
        require(len(self.slopes) == (count + 1) * width**2 and self.members, "effects")
        require(all(0 <= action < count for action, _ in self.gaps), "gaps")
        levels = [len(practice.categories.get(name, ())) for name in practice.columns]
        model = ActionModel(
            action_column=self.action_column,
            randomised=self.randomised,
            observed=self.observed,
            unobserved=self.unobserved,
            common=common,
            practice=practice,
            cuts=frozen(np.array(self.cuts)),
            gaps=tuple(Gap(action, built_member(outside, levels, 1).scorer) for action, outside in self.gaps),
            members=tuple(built_member(member, levels, (count + 1) * width) for member in self.members),
            slopes=frozen(np.reshape(self.slopes, (width, -1))),
            summary=self.summary,
        )
        return self.with_schema(model)
