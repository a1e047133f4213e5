"""A table as the monitor sees it: what the rule did with each row, and what is known to have come of it."""

from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Flags, Ints
from minrisk.core.base.errors import InputError, warn, withheld
from minrisk.core.base.labels import Name, match_names
from minrisk.core.decision.decisions import Decisions
from minrisk.core.learning.chunks import Chunk, column_for
from minrisk.core.measuring.hidden_outcomes import hidden_from
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.measuring.logs import Log, log_for
from minrisk.core.measuring.off_policy import Logged, OffPolicyEvaluation
from minrisk.core.rows.columns import coded
from minrisk.core.rows.logged import LAST_LOGGED, log_marks
from minrisk.core.rows.table import Rows, as_rows
from minrisk.core.rules.rule import Rule
from minrisk.monitoring.outcomes import Outcomes
from minrisk.saving.documents import fingerprint_of


class DecidedRows:
    """A table, its decisions, and the classes that are known."""

    def __init__(
        self, rule: Rule, rows: Any, target: Any, action: Any, propensity: Any, *, may_lack: bool
    ) -> None:
        model = rule.model
        self.rows = model.read(rows, rule.columns).take(slice(None))
        self.table = table if (table := model.schema.respelled(as_rows(rows))).named else self.rows
        decisions = rule.decide(self.table if rule.draws else self.rows, seed=0)
        self.decisions = _as_served(decisions, rule, self.table)
        self.limits = rule.limits
        self.answered = ~self.decisions.impossible
        self.labelled: Ledger | None = None
        column = model.target if target is None else target
        absent = isinstance(column, str) and not match_names([column], self.table.names)
        self.has_target = column is not None and not absent
        try:
            self.labelled = self._ledger(rule, column) if self.has_target else None
        except InputError as error:
            if target is not None:
                raise
            warn(f"The outcomes in {column!r} were not used. {error}")
        self.done = self.decisions
        self.logged: Logged | None = None
        log = log_for(rule, self.table.names, column, action, propensity)
        if self.labelled is not None:
            self._read_log(rule, column, log.among(self.table.names) if log and may_lack else log)

    def _read_log(self, rule: Rule, target: Any, log: Log | None) -> None:
        """Where actions change or hide the class, an outcome is that of the action which was really taken."""
        if log is not None:
            self.logged = log.measured(rule, self.table)
            taken = coded(column_for(self.table, log.action, "action")).recode(rule.loss.actions)[0]
            self.done = self.decisions.with_actions(np.maximum(taken, 0))
            self.labelled = self._ledger(rule, target, taken >= 0)
        elif rule.model.action_column is None:
            self.logged = hidden_from(rule, self.table, target)
        else:
            warn(f"Outcomes with no column {rule.model.action_column!r} beside them were not used.")
            self.labelled = None

    def _ledger(self, rule: Rule, target: Any, usable: Flags | bool = True) -> Ledger | None:
        chunk = Chunk.read(self.table, target, None)
        if not (known := self.answered & usable & (coded(chunk.labels).codes >= 0)).any():
            return None
        with withheld():  # Outcomes that are still to come need no warning.
            chunk = replace(chunk, weights=known.astype(np.float64))
            return Ledger.of(chunk, self.rows, rule.model.classes, rule.loss, None)

    def outcomes(self, index: Ints) -> Outcomes | None:
        """Those of these rows whose classes are known, if any."""
        if self.labelled is None or not len(at := np.sort(index[self.labelled.kept[index]])):
            return None
        some, made = self.labelled.take(self.labelled.positions.searchsorted(at)), self.done
        return Outcomes(
            some, made.action_index[at], made.risk[at], made.posterior[at], len(index), self.limits
        )

    def off_policy(self, index: Ints) -> OffPolicyEvaluation | None:
        some = self.logged and self.logged.among(index)
        return some.evaluation() if some else None

    def holds(self, name: Name) -> bool:
        """Whether a column has any value. One that the model ignores may be absent."""
        return name in self.rows.names and bool(self.rows.observed(name).any())


def _as_served(decisions: Decisions, rule: Rule, table: Rows) -> Decisions:
    """Where a service's log shows that this rule decided a row, its action there. A cap may have moved it."""
    marks = log_marks(table.names)
    if LAST_LOGGED not in marks:
        return decisions
    try:
        is_own = table.labels(marks[LAST_LOGGED]).recode([fingerprint_of(rule)])[0] == 0
    except InputError:  # A rule that cannot be saved was never served.
        return decisions
    served = table.labels(marks["action"]).recode(decisions.actions)[0]
    return decisions.with_actions(np.where(is_own & (served >= 0), served, decisions.action_index))
