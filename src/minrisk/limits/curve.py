"""What a limit costs, as its bound is moved."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError, withheld
from minrisk.core.decision.limit import Limit
from minrisk.core.rows.table import as_rows
from minrisk.core.rules.rule import Rule
from minrisk.limits.within import Cases

_POINTS = 9
_MOST_ROWS = 5000


class LimitCurve(NamedTuple):
    """The expected cost at each of the `values` of one `bound` of a limit, with the others as they are."""

    limit: Limit
    bound: str
    values: Floats
    costs: Floats  # NaN where the limits cannot be met.
    free_cost: float


def limit_curve(rule: Rule, rows: Any, limit: Limit) -> LimitCurve:
    """From a little tighter than it stands to where it no longer binds, by the model's probabilities."""
    table = as_rows(rows)
    if len(table) > _MOST_ROWS and not rule.loss.has_arrays:
        table = table.take(np.sort(np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]))
    others = [each for each in rule.limits if each != limit]
    with withheld():  # Deciding the rows will say it.
        cases = Cases.of(rule.without_limits(), [*others, limit], table, None)
        unbound = cases.cheapest(others, None) if others else cases.rule
        (tally,) = cases.search([limit]).expected
        taken = unbound.action_probabilities(table)[cases.kept, tally.action]
        free, *_, bound = tally.standing(taken, guaranteed=True)
        own = limit.bounds[bound]
        span = (free - own if np.isfinite(free) else 0) or own / 2 or 0.1
        values = np.unique(
            np.r_[own + span * np.linspace(-0.5, 1.2, _POINTS), own].clip(0, 1 if limit.is_share else None)
        )
        costs = np.full(len(values), np.nan)
        for at, value in enumerate(values.tolist()):
            with suppress(InputError):
                moved: dict[str, Any] = {bound: value}
                costs[at] = cases.cheapest([*others, replace(limit, **moved)], None).cost
    return LimitCurve(limit, bound, values, costs, float(cases.decisions.risk[cases.kept].mean()))
