"""From cases, as JSON gives them, to answers. What one case gets never depends on those beside it."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from minrisk.core.base.arrays import Floats, spans
from minrisk.core.base.errors import InputError, RowError, listing, withheld
from minrisk.core.base.labels import Label, match_names
from minrisk.core.decision.decisions import Decisions
from minrisk.core.rows.table import Rows, check_keys
from minrisk.core.rules.draws import ID
from minrisk.core.rules.rule import Rule
from minrisk.explanation.reasons import reasons_for
from minrisk.saving.documents import fingerprint_of

Record: TypeAlias = dict[str, Any]
"""A case or an answer."""

_ANSWERED = {"action", "risk", "probabilities", "propensity", "cautions", "reasons", "rule_fingerprint"}
_REASONS = ("runner_up", "margin", "leading", "rival", "log_odds", "prior", "calibration")
_LONGEST_ID = 200
_DEEPEST = 20


class Answerer:
    """A rule, with the `fields` that it reads, of which some are `numbers`, and a digest of its file."""

    def __init__(self, rule: Rule) -> None:
        self.rule, features = rule, rule.model.features
        self.fingerprint = fingerprint_of(rule)
        others = [name for name in rule.columns if not match_names([name], features)]
        self.fields = {str(name): rule.model.schema.field(name) for name in (*features, *others)}
        needs = rule.needs(list(self.fields))
        self.numbers = {
            name
            for name, field in self.fields.items()
            if field.is_number or (field.kind == "any" and not field.labels and needs.get(name) is None)
        }
        self._known = frozenset([*self.fields, ID])
        self._spellings = lru_cache(64)(self._spellings_of)

    def decided(self, given: list[Any], *, reasons: bool = False) -> "Batch":
        cases = [self._checked(case, row) for row, case in enumerate(given)]
        stated = (checked_id(case.get(ID), row) for row, case in enumerate(cases))
        ids = [_fresh_id() if each is None else each for each in stated]
        columns = {field.name: self._column(cases, name) for name, field in self.fields.items()}
        rows = Rows({ID: list(map(str, ids)), **columns} if self.rule.draws else columns, len(cases))
        with withheld() as said:
            decisions = self.rule.decide(rows)
        cautions = list(self._cautions(rows, said))
        extras = [self._carried(case) for case in cases]
        if self.rule.model.action_column is not None:
            for own, found in zip(extras, _by_action(decisions), strict=True):
                own["probabilities_by_action"] = found
        if reasons:
            for own, found in zip(extras, self._reasons(rows, decisions), strict=True):
                own["reasons"] = found
        return Batch(self, cases, ids, rows, decisions, cautions, extras)

    def _checked(self, case: Record, row: int) -> Record:
        """The case with its fields in the rule's own spelling."""
        if type(case) is not dict:
            raise RowError("", row, ' is no JSON object. Write each case as {"field": value, ...}.')
        if not case.keys() <= self._known:
            try:
                case = dict(zip(self._spellings(tuple(case)), case.values(), strict=True))
            except InputError as error:
                raise RowError("In ", row, f", {error}") from None
            _check_depth(case, row)
        if self.fields and case.keys().isdisjoint(self.fields):
            raise RowError(
                "", row, f" has no field that the rule reads. Give some of {listing(self.fields)}."
            )
        return case

    def _spellings_of(self, keys: tuple[str, ...]) -> list[str]:
        found = {key: name for name, key in match_names(list(self._known), keys).items()}
        lacking = [name for name in self.fields if name not in found.values()]
        check_keys([key for key in keys if key not in found], lacking, list(self.fields))
        return [found.get(key, key) for key in keys]

    def _column(self, cases: list[Record], name: str) -> list[Any]:
        cells = [case.get(name) for case in cases]
        sorts = set(map(type, cells))
        if sorts & {list, dict}:
            row = next(row for row, cell in enumerate(cells) if isinstance(cell, list | dict))
            raise RowError(
                f"Field {name!r} holds a list or an object in ", row, ". Give one number or label."
            )
        if bool not in sorts:
            return cells
        if name not in self.numbers:  # Beside numbers, true would become 1.
            return [str(cell) if type(cell) is bool else cell for cell in cells]
        for case in cases:  # In the log, true would be no number.
            if type(case.get(name)) is bool:
                case[name] = int(case[name])
        return [case.get(name) for case in cases]

    def _cautions(self, rows: Rows, said: list[str]) -> Iterator[list[str]]:
        """Each row's own warnings. A table's quote any of its rows, so it is decided again in parts."""
        if not said or len(rows) == 1:
            yield from (list(dict.fromkeys(said)) for _ in range(len(rows)))
            return
        for span in spans(len(rows), max(len(rows) // 8, 1)):
            with withheld() as own:
                self.rule.decide(part := rows.take(span))
            yield from self._cautions(part, own)

    def _carried(self, case: Record) -> Record:
        if case.keys() <= self._known:
            return {}
        own = ((key, value) for key, value in case.items() if key not in self._known)
        return {f"case_{key}" if key in _ANSWERED else key: value for key, value in own}

    def _reasons(self, rows: Rows, decisions: Decisions) -> Iterator[Record]:
        with withheld():
            found = reasons_for(self.rule.model, rows, decisions)
        columns = [getattr(found, name).tolist() for name in _REASONS]
        for *values, weights in zip(*columns, found.contributions.tolist(), strict=True):
            parts = dict(zip(map(str, found.features), weights, strict=True))
            yield {**dict(zip(_REASONS, values, strict=True)), "contributions": parts}


@dataclass(frozen=True)
class Batch:
    """Cases that were decided together, each with its id, its cautions and what else its answer holds."""

    by: Answerer
    cases: list[Record]
    ids: list[Label]
    rows: Rows
    decisions: Decisions
    cautions: list[list[str]]
    extras: list[Record]

    def chances(self) -> Floats:
        """(cases, actions): the probability with which the rule takes each action."""
        if not self.by.rule.draws:
            return np.equal.outer(self.decisions.action_index, range(len(self.decisions.actions))) * 1.0
        with withheld():
            return self.by.rule.action_probabilities(self.rows)

    def answers(self) -> list[Record]:
        made, classes = self.decisions, list(map(str, self.decisions.classes))
        actions = [*made.actions, None]
        risks, posteriors, propensities = (
            made.risk.tolist(),
            made.posterior.tolist(),
            made.propensity.tolist(),
        )
        return [
            {
                "id": self.ids[row],
                "action": actions[chosen],
                "risk": risks[row],
                "probabilities": dict(zip(classes, posteriors[row], strict=True)),
                "propensity": propensities[row],
                "cautions": self.cautions[row] or _if_impossible(actions[chosen]),
                "rule_fingerprint": self.by.fingerprint,
                **self.extras[row],
            }
            for row, chosen in enumerate(made.action_index.tolist())
        ]


def _by_action(made: Decisions) -> Iterator[Record]:
    """An action that was never tried on such cases has none."""
    for posteriors, tried in zip(made.posterior_by_action.tolist(), made.tried, strict=True):
        named = (dict(zip(map(str, made.classes), each, strict=True)) for each in posteriors)
        yield {str(a): p if known else None for a, p, known in zip(made.actions, named, tried, strict=True)}


def _if_impossible(action: Label | None) -> list[str]:
    return ["No class can produce this case, so it has no action."] if action is None else []


def checked_id(given: Any, row: int) -> Label | None:
    """Text or a whole number, or None for a blank."""
    if given is None or given == "":
        return None
    own = int(given) if type(given) is float and given.is_integer() and abs(given) < 2**53 else given
    if type(own) in (str, int) and len(text := str(own)) <= _LONGEST_ID and text.isprintable():
        return own
    raise RowError(
        "Field 'id' in ", row, f" must be a whole number, or up to {_LONGEST_ID} printable characters."
    )


def _fresh_id() -> str:
    """It rises with time, so that the log's index grows at its end."""
    return f"{time.time_ns() >> 20:x}-{os.urandom(8).hex()}"


def _check_depth(case: Record, row: int) -> None:
    """What is too deep to be read again must not reach the log."""
    level: list[Any] = [case]
    for _ in range(_DEEPEST):
        inner = (each.values() if type(each) is dict else each for each in level)
        if not (level := [value for values in inner for value in values if type(value) in (list, dict)]):
            return
    raise RowError("", row, f" is nested more than {_DEEPEST} deep. Flatten its fields.")
