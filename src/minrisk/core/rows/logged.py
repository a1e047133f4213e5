"""Telling the columns of a service's log, or of a file of decisions, from those of its cases."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, TypeVar

LAST_LOGGED = "rule_fingerprint"
"""The log's own columns come first, and end with this one."""

_MARKS = ("action", "risk", "propensity", LAST_LOGGED)
_Name = TypeVar("_Name", bound=str | int)


def logged_columns(names: Sequence[_Name]) -> list[_Name]:
    """Those that tell of a decision, and so are no features. A table that is no log has none.

    A case's field that bore one of their names, and so was renamed, is among them.

    >>> logged_columns(["id", "propensity", "outcome", "rule_fingerprint", "age", "case_outcome"])
    ['id', 'propensity', 'outcome', 'rule_fingerprint', 'case_outcome']
    >>> logged_columns(["age", "action", "risk", "p_bad", "p_good", "propensity", "outcome"])
    ['action', 'risk', 'p_bad', 'p_good', 'propensity']
    """
    if LAST_LOGGED not in names:
        return _added_by_decide(names)
    own = list(names[: list(map(str, names)).index(LAST_LOGGED) + 1])
    if not {"propensity", "decision_propensity"}.intersection(own):
        return []
    renamed = {f"case_{name}" for name in own}
    return own + [name for name in names if name in renamed]


def _added_by_decide(names: Sequence[_Name]) -> list[_Name]:
    texts = list(map(str, names))
    if "action" not in texts or texts[(start := texts.index("action")) + 1 :][:1] != ["risk"]:
        return []
    end = start + 2 + len(list(takewhile(lambda name: name.startswith("p_"), texts[start + 2 :])))
    is_drawn = texts[end:][:1] == ["propensity"]
    return list(names[start : end + is_drawn]) if is_drawn or end - start >= 4 else []


def log_marks(names: Sequence[str | int]) -> dict[str, str]:
    """The few columns by which a log is known, each under its plain name. A table that is no log has none.

    >>> log_marks(["decision_action", "propensity", "rule_fingerprint", "action"])["action"]
    'decision_action'
    """
    own = logged_columns(names)
    marks = {mark: name for mark in _MARKS for name in (mark, f"decision_{mark}") if name in own}
    return marks if "propensity" in marks else {}


def logged_propensity(names: Sequence[str | int], action: Any, stated: Any = None) -> Any:
    """The propensity that is stated; or else the log's own, if the action is the log's own too."""
    marks = log_marks(names)
    is_own = isinstance(action, str) and action == marks.get("action")
    return marks["propensity"] if stated is None and is_own else stated
