"""Arithmetic over a row's columns, for losses that differ by row: parsed here, never run as Python."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from minrisk.arrays import Floats
from minrisk.errors import InputError, TooLargeError, listing

MOST_CHARACTERS = 2000
MOST_DEPTH = 50

_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "max": np.maximum,
    "min": np.minimum,
    "sqrt": np.sqrt,
}
_SPELLINGS = {"**": "^", "−": "-", "×": "*"}
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? | ∞ | (?i:inf(?:inity)?)\b)
      | (?P<name>[^\W\d]\w*) | `(?P<quoted>[^`]+)` | (?P<sign>\*\*|\S) | (?P<end>$)
    )""",
    re.VERBOSE,
)

_Step: TypeAlias = float | str | np.ufunc  # Push a number, push a column, or apply a function.


@dataclass(frozen=True)
class Formula:
    """A parsed formula.

    >>> Formula.parse("2 + 0.5 * max(`loan amount`, 10)").evaluate({"loan amount": np.array([4, 30])}.get)
    array([ 7., 17.])
    """

    text: str
    steps: tuple[_Step, ...]

    @classmethod
    def parse(cls, text: str) -> "Formula":
        if len(text) > MOST_CHARACTERS:
            raise TooLargeError(
                f"A formula has {len(text):,} characters, past the limit of {MOST_CHARACTERS:,}. "
                "Compute it as a column, and name that column."
            )
        return cls(text, _Parser(text).steps())

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step for step in self.steps if isinstance(step, str)))

    def evaluate(self, column: Callable[[str], Any]) -> Floats:
        """The value for every row, given a way to fetch columns. It is NaN where it is undefined."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, np.ufunc):
                    stack[-step.nin :] = [step(*stack[-step.nin :])]
                else:
                    stack.append(column(step) if isinstance(step, str) else step)
        return np.asarray(stack[0], dtype=np.float64)


class _Parser:
    """Recursive descent with a method for each level of precedence, which emits steps in postfix order."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _TOKEN.finditer(text)
        self._steps: list[_Step] = []
        self._advance()

    def steps(self) -> tuple[_Step, ...]:
        self._sum(0)
        if self._kind != "end":
            raise self._expected("an operator (a name with spaces goes in `backticks`)")
        return tuple(self._steps)

    def _advance(self) -> None:
        match = next(self._tokens)
        self._kind = str(match.lastgroup)
        self._token, self._at = match[self._kind], match.start(self._kind)

    def _take(self, *signs: str) -> str | None:
        sign = _SPELLINGS.get(self._token, self._token)
        if self._kind != "sign" or sign not in signs:
            return None
        self._advance()
        return sign

    def _expected(self, what: str) -> InputError:
        found = "it ends" if self._kind == "end" else f"character {self._at + 1} starts {self._token!r}"
        return InputError(f"Cannot read the formula {self._text!r}: {found} where it needs {what}.")

    def _sum(self, depth: int) -> None:
        self._product(depth)
        while sign := self._take("+", "-"):
            self._product(depth)
            self._steps.append(_OPERATORS[sign])

    def _product(self, depth: int) -> None:
        self._power(depth)
        while sign := self._take("*", "/"):
            self._power(depth)
            self._steps.append(_OPERATORS[sign])

    def _power(self, depth: int) -> None:
        if depth > MOST_DEPTH:
            raise TooLargeError(f"A formula nests deeper than the limit of {MOST_DEPTH}. Simplify it.")
        if sign := self._take("+", "-"):
            self._power(depth + 1)
            self._steps.append(np.negative if sign == "-" else np.positive)
            return
        self._term(depth)
        if self._take("^"):
            self._power(depth + 1)
            self._steps.append(np.power)

    def _term(self, depth: int) -> None:
        if self._take("("):
            self._sum(depth + 1)
            self._close()
            return
        kind, token = self._kind, self._token
        if kind in ("sign", "end"):
            raise self._expected("a number or a column's name")
        self._advance()
        if kind == "name" and self._take("("):
            self._call(token, depth + 1)
        else:
            self._steps.append(float(token.replace("∞", "inf")) if kind == "number" else token)

    def _call(self, name: str, depth: int) -> None:
        if (function := _FUNCTIONS.get(name.lower())) is None:
            raise InputError(f"The formula {self._text!r} calls {name!r}. Use one of {listing(_FUNCTIONS)}.")
        self._sum(depth)
        if function.nin == 1:
            self._steps.append(function)
        while function.nin == 2 and self._take(","):
            self._sum(depth)
            self._steps.append(function)
        self._close()

    def _close(self) -> None:
        if not self._take(")"):
            raise self._expected("')'")
