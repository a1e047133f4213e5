"""What commands print: tables for people, JSON for programs, and progress."""

import json
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from minrisk.core.base.display import Displayed, Table, printable

_SOURCES = ("model", "loss", "shares", "rule_priors", "decisions", "record")
_DERIVED: dict[str, Callable[[Any], dict[str, Any]]] = {
    "MinimaxRule": lambda rule: {"priors": rule.priors, "randomised": rule.randomised},
    "NeymanPearsonRule": lambda rule: {"threshold": rule.threshold},
    "Explanation": lambda explanation: {"probability": explanation.probability},
    "Estimate": lambda estimate: {"method": estimate.method},
    "Period": lambda period: {"prior_intervals": period.priors.intervals, "moved": period.priors.moved},
    "OffPolicyEvaluation": lambda result: {"verdict": result.verdict, "curve": result.curve},
    "Evaluation": lambda result: {
        **{name: figure.value for name, figure in result.figures.items()},
        "intervals": result.intervals,
        "action_shares": result.action_shares,
        "rows": len(result.decisions),
        **({"limits": result.limits} if result.limits else {}),
    },
}
"""By the name of a result's class, what it works out from its fields."""


def show(*things: Displayed | Table | str) -> None:
    """Print results, tables and lines of text, with a blank line between them."""
    print("\n\n".join(map(_text, things)))


def tell(*things: Displayed | Table | str) -> None:
    """As `show`, on standard error, where it cannot get among the rows in a pipe."""
    sys.stdout.flush()  # So that a log of both keeps their order.
    for thing in things:
        print(_text(thing), file=sys.stderr)


def _text(thing: Displayed | Table | str) -> str:
    if isinstance(thing, str):
        return printable(thing)
    return thing.text() if isinstance(thing, Table) else repr(thing)


def show_json(value: object) -> None:
    """Print results, mappings, arrays and scalars as strict JSON, at full precision.

    NaN becomes null and the infinities become text, because JSON has no numbers for them.

    >>> show_json({1: np.array([0.1, np.nan, np.inf])})
    {"1": [0.1, null, "inf"]}
    """
    print(json.dumps(_plain(value), indent=2 if sys.stdout.isatty() else None))


def as_fields(result: Any) -> dict[str, Any]:
    """A result's own attributes, without the model, the loss and the rows that it came from."""
    names = [field.name for field in fields(result)] if is_dataclass(result) else result._fields
    found = {name: getattr(result, name) for name in names if name[0] != "_" and name not in _SOURCES}
    return found | _DERIVED.get(type(result).__name__, lambda _: {})(result)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if is_dataclass(value) or hasattr(value, "_fields"):
        return _plain(as_fields(value))
    if isinstance(value, Mapping):
        if value and all(isinstance(key, tuple) for key in value):
            return [_plain([*key, item]) for key, item in value.items()]
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
