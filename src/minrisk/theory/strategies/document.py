"""A strategy in a file."""

from typing import Any, ClassVar, Self

from msgspec.structs import asdict

from minrisk.core.base.documents import Document
from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import FrozenMap, Label, Name
from minrisk.core.rows.schema import Field
from minrisk.theory.strategies.protocol import Strategy
from minrisk.theory.strategies.scales import Scale
from minrisk.theory.strategies.steps import Step


class StrategyDocument(Document, kw_only=True):
    version: ClassVar[int] = 2

    expected_cost: float
    uncertainty: float
    method: str
    how: str
    actions: tuple[Label, ...]
    findings: tuple[tuple[Name, Label], ...] = ()
    fields: tuple[Field, ...]
    scales: tuple[Scale, ...]
    steps: tuple[Step, ...]
    start: int

    @classmethod
    def of(cls, thing: Strategy) -> Self:
        return cls.copied(thing, findings=tuple(thing.findings.items()))

    def build(self) -> Strategy:
        starts_well = self.start == 0 if self.steps else -len(self.actions) <= self.start < 0
        if not (starts_well and all(map(self._is_sound, range(len(self.steps)), self.steps))):
            raise InputError("The strategy's steps do not fit together. Restore the file, or make it again.")
        fields: dict[str, Any] = asdict(self) | {"findings": FrozenMap(self.findings)}
        return Strategy(**fields)

    def _is_sound(self, number: int, step: Step) -> bool:
        if not 0 <= step.scale < len(self.scales):
            return False
        labels, cuts = self.scales[step.scale].labels, self.scales[step.scale].cuts
        return (
            (cuts is None or (len(cuts) == len(labels) - 1 and list(cuts) == sorted(cuts)))
            and (len(step.then), len(step.shares)) == (len(labels) + 1, len(step.places))
            and all(-len(self.actions) <= at < 0 or number < at < len(self.steps) for at in step.then)
            and (step.price or 0) >= 0
        )
