"""What every export starts from."""

import importlib
from types import ModuleType

from minrisk.core.base.errors import InputError, warn
from minrisk.core.rules.rule import Rule
from minrisk.core.rules.scoring_plan import ScoringPlan


def plan_of(rule: Rule) -> ScoringPlan:
    plan = ScoringPlan.of(without_exploring(rule))
    for gap in plan.gaps:
        warn(f"The export gives no action for a row with {gap}. Decide those rows with minrisk.")
    return plan


def without_exploring(rule: Rule) -> Rule:
    if rule.exploration is not None:
        unused = " The room that its limits keep for exploring goes unused." if rule.room_to_explore else ""
        warn(
            "An export cannot draw, so it does not explore: every row gets the rule's usual action, with a "
            f"propensity of 1. To explore, decide with minrisk.{unused}"
        )
    return rule.with_exploration(None)


def installed(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f"This needs the package {name}. Install it with: pip install 'minrisk[export]'"
        ) from None
