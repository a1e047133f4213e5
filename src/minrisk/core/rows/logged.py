"""Telling a decision log's own columns from those of its cases, in a file or in a frame read from one."""

from collections.abc import Sequence
from typing import TypeVar

LAST_LOGGED = "rule_fingerprint"
"""The log's own columns come first, and end with this one."""

_Name = TypeVar("_Name", bound=str | int)


def logged_columns(names: Sequence[_Name]) -> list[_Name]:
    """Those that tell of a decision, and so are no features. A table that is no log has none.

    A case's field that bore one of their names, and so was renamed, is among them.

    >>> logged_columns(["id", "propensity", "outcome", "rule_fingerprint", "age", "case_outcome"])
    ['id', 'propensity', 'outcome', 'rule_fingerprint', 'case_outcome']
    """
    if LAST_LOGGED not in names:
        return []
    own = list(names[: list(map(str, names)).index(LAST_LOGGED) + 1])
    if not {"propensity", "decision_propensity"}.intersection(own):
        return []
    renamed = {f"case_{name}" for name in own}
    return own + [name for name in names if name in renamed]
