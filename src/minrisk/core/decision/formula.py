"""Arithmetic over a row's columns, for losses that differ by row: parsed here, never run as Python."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError, TooLargeError, listing
from minrisk.core.base.labels import match_names
from minrisk.core.plans.inputs import Inputs
from minrisk.core.plans.values import Value, constant, each

MOST_CHARACTERS = 2000
MOST_DEPTH = 50
FORBIDDING = 1e200
"""An infinite loss, in a scoring plan."""

_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_TESTS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "max": np.maximum,
    "min": np.minimum,
    "sqrt": np.sqrt,
}
_SPELLINGS = {"**": "^", "−": "-", "×": "*", "=": "==", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? | ∞ | (?i:inf(?:inity)?)\b)
      | (?P<name>[^\W\d]\w*) | `(?P<quoted>[^`]+)` | (?P<text>"[^"]*"|'[^']*')
      | (?P<sign>\*\*|[<>=!]=|<>|\S) | (?P<end>$)
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class _Logic:
    """A test, whose answer is 1 or 0, or a choice by one. It is unknown where what it needs is blank."""

    function: Callable[..., Any]
    nin: int = 2

    def __call__(self, *values: Floats) -> Floats:
        needed = values[:1] if self.function is np.where else values
        return np.where(reduce(np.logical_or, map(np.isnan, needed)), np.nan, self.function(*values))


@dataclass(frozen=True)
class _Is:
    """Whether a column holds a label."""

    column: str
    label: str


IF = _Logic(np.where, 3)
_CONDITIONS = {"if": IF, "not": _Logic(np.logical_not, 1)}
_Step: TypeAlias = float | str | _Is | np.ufunc | _Logic
"""Push a number, a column or a test; or apply a function."""
_PLANNED: dict[str, Callable[..., Value]] = {
    "positive": lambda a: a,
    "negative": lambda a: 0 - a,
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
    "not_equal": lambda a, b: 1 - each("equal", a, b),
    "logical_not": lambda a: each("equal", a, 0),
    "logical_or": lambda a, b: 1 - each("equal", a, 0) * each("equal", b, 0),
    "logical_and": lambda a, b: (1 - each("equal", a, 0)) * (1 - each("equal", b, 0)),
}
"""The functions that are no step of their own."""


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
        names = (step.column if isinstance(step, _Is) else step for step in self.steps)
        return tuple(dict.fromkeys(name for name in names if isinstance(name, str)))

    @property
    def labels(self) -> list[tuple[str, str]]:
        """Each column that is compared with text, and that text."""
        return [(step.column, step.label) for step in self.steps if isinstance(step, _Is)]

    def bound(self, parameters: Mapping[str, float | str]) -> "Formula":
        """The formula with these numbers, or other names, in place of their names."""
        found = match_names(self.columns, parameters)
        steps = (
            parameters[found[step]] if isinstance(step, str) and step in found else step
            for step in self.steps
        )
        return Formula(self.text, tuple(steps))

    def evaluate(self, column: Callable[[str], Any], labels: Callable[[str], Any] = str) -> Floats:
        """The value for every row, given ways to fetch numbers and labels; NaN where it is undefined."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, np.ufunc | _Logic):
                    stack[-step.nin :] = [step(*stack[-step.nin :])]
                elif isinstance(step, _Is):
                    held = labels(step.column)
                    stack.append(np.where(held.codes < 0, np.nan, held.recode([step.label])[0] == 0))
                else:
                    stack.append(column(step) if isinstance(step, str) else step)
        return np.asarray(stack[0], dtype=np.float64)

    def plan(self, inputs: Inputs) -> Value:
        """`evaluate` as steps, with `FORBIDDING` for infinity."""
        stack: list[Value] = []
        for step in self.steps:
            if isinstance(step, np.ufunc | _Logic):
                name = (step.function if isinstance(step, _Logic) else step).__name__
                stack[-step.nin :] = [_PLANNED.get(name, partial(each, name))(*stack[-step.nin :])]
            elif isinstance(step, _Is):
                stack.append(1 - inputs.category(step.column, [step.label], other=1))
            elif isinstance(step, str):
                stack.append(inputs.number(step))
            else:
                stack.append(constant(np.clip(step, -FORBIDDING, FORBIDDING)))
        return stack[0]


class _Parser:
    """Recursive descent with a method for each level of precedence, which emits steps in postfix order."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = _TOKEN.finditer(text)
        self._steps: list[_Step] = []
        self._advance()

    def steps(self) -> tuple[_Step, ...]:
        self._either(0)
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

    def _either(self, depth: int, word: str = "or") -> None:
        part = partial(self._either, depth, "and") if word == "or" else partial(self._test, depth)
        part()
        while self._kind == "name" and self._token.lower() == word:
            self._advance()
            part()
            self._steps.append(_Logic(np.logical_or if word == "or" else np.logical_and))

    def _test(self, depth: int) -> None:
        self._sum(depth)
        if not (sign := self._take(*_TESTS)):
            return
        if self._kind == "text" and sign in ("==", "!=") and isinstance(column := self._steps[-1], str):
            self._steps[-1:] = [_Is(column, self._token[1:-1])]
            if sign == "!=":
                self._steps.append(_CONDITIONS["not"])
            self._advance()
        else:
            self._sum(depth)
            self._steps.append(_Logic(_TESTS[sign]))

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
            self._either(depth + 1)
            self._close()
            return
        kind, token = self._kind, self._token
        if kind in ("sign", "text", "end"):
            raise self._expected("a number or a column's name")
        self._advance()
        if kind == "name" and self._take("("):
            self._call(token, depth + 1)
        else:
            self._steps.append(float(token.replace("∞", "inf")) if kind == "number" else token)

    def _call(self, name: str, depth: int) -> None:
        known: dict[str, np.ufunc | _Logic] = {**_FUNCTIONS, **_CONDITIONS}
        if (function := known.get(name.lower())) is None:
            raise InputError(f"The formula {self._text!r} calls {name!r}. Use one of {listing(known)}.")
        self._either(depth)
        if function.nin != 2:
            for _ in range(function.nin - 1):
                if not self._take(","):
                    raise self._expected("',' as in if(test, then, otherwise)")
                self._either(depth)
            self._steps.append(function)
        while function.nin == 2 and self._take(","):
            self._either(depth)
            self._steps.append(function)
        self._close()

    def _close(self) -> None:
        if not self._take(")"):
            raise self._expected("')'")
