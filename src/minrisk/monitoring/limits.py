"""Whether a period's decisions keep the rule's limits."""

from collections.abc import Mapping

import numpy as np

from minrisk.core.base.arrays import Ints
from minrisk.core.base.labels import FrozenMap
from minrisk.core.decision.decisions import Decisions
from minrisk.core.decision.limit import Limit
from minrisk.core.measuring.ledger import Ledger
from minrisk.core.rows.table import Rows
from minrisk.core.rules.rule import Rule
from minrisk.core.rules.tally import Standing, Tally

_NEARLY_ALL = 0.9


def standings_in(
    rule: Rule, rows: Rows, decisions: Decisions, labelled: Ledger | None, index: Ints
) -> Mapping[Limit, Standing]:
    """Of the rows at `index`. A limit on a class counts the known outcomes, unless those are one-sided."""
    if not rule.limits:
        return FrozenMap()
    classes, is_known, found = decisions.posterior.copy(), np.zeros(len(rows), dtype=bool), {}
    if labelled is not None:
        classes[labelled.positions], is_known[labelled.positions] = labelled.certain(labelled.truth), True
    known = index[is_known[index]]
    for limit in rule.limits:
        counted = index if limit.label is None else known
        if len(counted) and (limit.finds is not None or _is_fair(decisions.action_index, counted, index)):
            tally = Tally.of(limit, rule.loss, rows.take(counted), classes[counted], np.ones(len(counted)))
            taken = 1.0 * (decisions.action_index[counted] == tally.action)
            found[limit] = tally.standing(taken, guaranteed=rule.confidence is not None)
    return FrozenMap(found)


def _is_fair(chosen: Ints, some: Ints, everyone: Ints) -> bool:
    """Whether some rows are nearly all, or have each action about as often as all do."""
    part, whole = (np.bincount(chosen[rows], minlength=chosen.max() + 1) for rows in (some, everyone))
    expected = whole * len(some) / len(everyone)
    return len(some) >= _NEARLY_ALL * len(everyone) or bool(
        (np.abs(part - expected) <= 3 * np.sqrt(expected)).all()
    )
