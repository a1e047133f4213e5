"""Additive, boosted and pooled models in files."""

import math
from dataclasses import dataclass, fields
from typing import Any, Self, get_type_hints

import msgspec
import numpy as np

from minrisk.core.base.arrays import Flags, Floats, Ints, frozen
from minrisk.core.base.documents import Document, at
from minrisk.core.base.errors import InputError, listing, require
from minrisk.core.base.labels import FrozenMap, Label, Name, distinct_labels
from minrisk.core.base.probabilities import priors_by_class
from minrisk.core.documents.fitted import FittedDocument
from minrisk.core.models.terms import Term
from minrisk.pooled.blanks import Blanks
from minrisk.pooled.inputs import InputDensity
from minrisk.pooled.model import Discriminative, Member
from minrisk.pooled.saved_arrays import read, written
from minrisk.pooled.scorers.base import Scorer
from minrisk.pooled.scorers.gaussians import Gaussians
from minrisk.pooled.scorers.perceptrons import Perceptrons
from minrisk.pooled.scorers.products import Products
from minrisk.pooled.scorers.terms import Additive
from minrisk.pooled.scorers.trees import Trees
from minrisk.pooled.summary import PoolSummary

_SCORERS: dict[str, type[Scorer]] = {
    "additive": Additive,
    "trees": Trees,
    "perceptrons": Perceptrons,
    "gaussians": Gaussians,
    "products": Products,
}
_MANY_TERMS = 40
_LARGEST = 1e6  # Of a weight or an offset, far beyond any that a fit gives.
_TREES = {"boosted", "oblique", "forest"}
_CELLS: dict[Any, type] = {Floats: float, Ints: int, Flags: bool}


@dataclass(frozen=True)
class _Terms:
    """Many terms end to end, which is several times shorter to write."""

    sizes: Ints  # (terms, 4): each one's column, and its numbers of knots, points and outputs.
    knots: Floats
    values: Floats  # Each one's blank comes last.

    @classmethod
    def of(cls, terms: tuple[Term, ...]) -> "_Terms":
        sizes = np.array([(term.column, len(term.knots), *term.values.shape) for term in terms])
        values = np.concatenate([np.append(term.values, term.blank) for term in terms])
        return cls(sizes, np.concatenate([term.knots for term in terms]), values)

    def apart(self) -> tuple[Term, ...]:
        require(self.sizes.shape[1:] == (4,) and (self.sizes >= 0).all(), "terms")
        columns, counts, points, outputs = self.sizes.T.astype(np.intp)
        cells = (points + 1) * outputs
        require(
            (self.knots.shape, self.values.shape) == ((counts.sum(),), (cells.sum(),)) and outputs.all(),
            "terms",
        )
        parts = zip(np.split(self.knots, counts.cumsum()), np.split(self.values, cells.cumsum()), strict=True)
        return tuple(
            Term(column, knots, values[:-width].reshape(-1, width), values[-width:])
            for column, width, (knots, values) in zip(columns.tolist(), outputs, parts, strict=False)
        )


class MemberDocument(Document):
    name: str
    weight: float
    kind: str
    scorer: dict[str, Any]

    @classmethod
    def of(cls, thing: Member) -> Self:
        kinds = {scorer: kind for kind, scorer in _SCORERS.items()}
        return cls(thing.name, thing.weight, kinds[type(thing.scorer)], plain_fields(thing.scorer))


class DiscriminativeDocument(FittedDocument, kw_only=True):
    classes: list[Label]
    priors: list[float]
    features: list[Name]
    columns: list[Name]
    categories: list[tuple[Name, list[Label]]]
    summary: PoolSummary | None = None
    offsets: list[float]
    members: list[MemberDocument]
    blanks: dict[str, Any]
    correction: dict[str, Any] | None = None
    inputs: dict[str, Any] | None = None
    typical: list[list[float | None]] | None = None  # It is read, and never written.

    @classmethod
    def of(cls, thing: Discriminative) -> Self:
        return cls.copied(
            thing,
            priors=list(thing.priors.values()),
            categories=[(name, list(labels)) for name, labels in thing.categories.items()],
            offsets=thing.offsets.tolist(),
            members=list(map(MemberDocument.of, thing.members)),
            blanks=plain_fields(thing.blanks),
            correction=thing.correction and plain_fields(thing.correction),
            inputs=thing.inputs and plain_fields(thing.inputs),
            typical=None,
        )

    def build(self) -> Discriminative:
        classes, features = distinct_labels(self.classes, "classes"), tuple(self.features)
        categories = {
            name: distinct_labels(own, "categories") if own else () for name, own in self.categories
        }
        require(set(categories) <= set(self.columns) <= set(features), "columns")
        require(len(set(features)) == len(features), "columns")
        require(self.columns == list(filter(set(self.columns).__contains__, features)), "columns")
        require((self.inputs is None) == (not self.columns), "columns")
        require(len(self.offsets) == len(classes) - 1 > 0, "offsets")
        require(all(abs(offset) < _LARGEST for offset in self.offsets), "offsets")
        require(self.summary is None or _are_as_fitted(self.members, self.summary), "members and its summary")
        levels = [len(categories.get(name, ())) for name in self.columns]
        with at("blanks"):
            blanks = _built(self.blanks, Blanks)
            blanks.check(levels)
        model = Discriminative(
            classes=classes,
            features=features,
            priors=priors_by_class(self.priors, classes),
            columns=tuple(self.columns),
            categories=FrozenMap(categories),
            members=tuple(built_member(member, levels, len(self.offsets)) for member in self.members),
            offsets=frozen(np.array(self.offsets)),
            blanks=blanks,
            correction=_checked(self.correction, Perceptrons, [*levels, *[0] * len(levels)], len(classes)),
            inputs=_checked(self.inputs, InputDensity, levels, len(classes)),
            typical=None if self.typical is None else checked_rows(self.typical, levels),
            summary=self.summary,
        )
        return self.with_schema(model)


def _are_as_fitted(members: list[MemberDocument], summary: PoolSummary) -> bool:
    """Whether these are the members to which the summary gives weight, as they were or made light."""
    stated = {member.name: member.weight for member in members}
    used = {use.name: use.weight for use in summary.members if use.weight}
    if len(stated) < len(members):
        return False
    # A light pool has its curves merged into one member of weight 1, and its trees into another.
    merged = {"additive": {"additive", "linear"}, "trees": _TREES}
    lacking = set(used)
    for name, weight in stated.items():
        if weight == 1 and not merged.get(name, set()).isdisjoint(used):
            lacking -= merged[name]
        elif weight == used.get(name):
            lacking.discard(name)
        else:
            return False
    # It may have dropped trees that added next to nothing, but not all that it found.
    found_something = any(each.cost + 4 * each.error < 0.9 * each.constant for each in summary.costs[:2])
    may_lack = _TREES if len(summary.members) > 1 and (stated or not found_something) else set()
    return lacking <= may_lack


def checked_rows(rows: list[list[float | None]], levels: list[int]) -> Floats:
    require({len(row) for row in rows} == {len(levels)}, "typical rows")
    x, counts = np.array(rows, dtype=np.float64), np.array(levels)
    require(not ((counts > 0) & ((x < 0) | (x > counts - 1))).any(), "typical rows")
    return frozen(x)


def _checked(stated: dict[str, Any] | None, kind: Any, levels: list[int], classes: int) -> Any:
    if stated is None:
        return None
    (part := _built(stated, kind)).check(levels, classes)
    return part


def built_member(stated: MemberDocument, levels: list[int], outputs: int) -> Member:
    with at(f"Member {stated.name!r}"):
        if stated.kind not in _SCORERS:
            raise InputError(f"The kind is {stated.kind!r}, not one of {listing(_SCORERS)}. Upgrade minrisk.")
        require(0 <= stated.weight < _LARGEST, "weights")
        scorer = _built(stated.scorer, _SCORERS[stated.kind])
        scorer.check(levels, outputs)
    return Member(stated.name, stated.weight, scorer)


def plain_fields(value: Any) -> Any:
    """A dataclass of arrays, tuples and numbers as JSON's values."""
    if isinstance(value, np.ndarray):
        return written(value)
    if isinstance(value, tuple) and len(value) > _MANY_TERMS and isinstance(value[0], Term):
        return plain_fields(_Terms.of(value))
    if isinstance(value, tuple):
        return list(map(plain_fields, value))
    if isinstance(value, int | float):
        return value
    return {field.name: plain_fields(getattr(value, field.name)) for field in fields(value)}


def _built(stated: Any, kind: Any) -> Any:
    """The value of this type that `plain_fields` described."""
    if kind in _CELLS:
        return frozen(read(stated, _CELLS[kind]))
    if kind == tuple[Term, ...] and isinstance(stated, dict):
        return _built(stated, _Terms).apart()
    if kind in (tuple[Term, ...], tuple[Floats, ...]):
        return tuple(_built(item, kind.__args__[0]) for item in msgspec.convert(stated, list))
    if kind in (int, float, bool):
        require(math.isfinite(number := msgspec.convert(stated, kind)), "numbers")
        return number
    kinds, found = get_type_hints(kind), msgspec.convert(stated, dict)
    if differing := found.keys() ^ kinds.keys():
        raise InputError(
            f"The field {listing(sorted(differing))} is unknown or lacking. "
            "Restore the file, or upgrade minrisk."
        )
    return kind(**{name: _built(found[name], own) for name, own in kinds.items()})
