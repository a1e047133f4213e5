"""A limit on what a rule may do, as its user states it."""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any

from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import Label, plain
from minrisk.core.base.option_text import typed_number
from minrisk.core.decision.formula import Formula

BOUNDS = ("at_most", "at_least", "within")


@dataclass(frozen=True, repr=False)
class Limit:
    """A bound on how often an action is taken, which `Rule.within` makes a rule keep.

    Parameters
    ----------
    action
        One of the loss's actions.
    at_most, at_least
        Bounds on the share of all rows that get it, such as 0.03 or "3%".
    among
        A class. The share is then of that class's rows, which makes it an error rate or a recall.
    finds
        A class. The bound is then on its share of the rows that get the action: the precision.
    spend
        What the action uses up in a row: a number, or a formula such as ``"0.1 * amount"``. The bound is then
        on the mean of that over all rows.
    by, within
        A column of groups, and the widest gap between any two of them. `at_most` and `at_least` then hold in
        each group. The rule will read that column.

    Examples
    --------
    >>> print(mr.Limit("decline", at_most="5%", among="good"))
    the share of 'good' rows that get 'decline' is at most 5%
    """

    action: Label
    _: KW_ONLY
    at_most: float | None = None
    at_least: float | None = None
    among: Label | None = None
    finds: Label | None = None
    spend: str | float | None = None
    by: str | None = None
    within: float | None = None

    def __post_init__(self) -> None:
        vars(self).update({name: plain(value) for name, value in vars(self).items()})
        for name in ("action", "among", "finds", "spend", "by"):
            kind, value = str if name == "by" else Label, getattr(self, name)
            if not isinstance(value, kind if name == "action" else kind | None):
                raise InputError(f"A limit's `{name}` is a {type(value).__name__}. Give one name.")
        vars(self).update({name: self._number(name, value) for name, value in self.bounds.items()})
        if fault := self._fault():
            raise InputError(f"The limit on {self.action!r} {fault}")

    def _number(self, name: str, stated: Any) -> float:
        number = typed_number(stated) if isinstance(stated, str) else stated
        if not isinstance(number, Real) or isinstance(number, bool) or not math.isfinite(number):
            raise InputError(f"The limit on {self.action!r} has {name} = {stated!r}. Give a number.")
        if self.is_share and not 0 <= float(number) <= 1:
            raise InputError(
                f"The limit on {self.action!r} has {name} = {stated!r}, which is no share. Write 0.03 or "
                "'3%'. For a number of rows in one batch, use `capacity`."
            )
        return float(number)

    def _fault(self) -> str:
        if not self.bounds:
            return "has no bound. Give `at_most`, `at_least`, or `by` with `within`."
        if self.within is not None and (self.by is None or self.within < 0):
            return "has `within`, which needs a gap from 0 up, and the column of groups as `by`."
        if self.finds is not None and (self.among, self.spend, self.within) != (None, None, None):
            return "has `finds`, which goes with none of `among`, `spend` and `within`. State two limits."
        if self.finds is not None and len(self.bounds) > 1:
            return "has `finds` with two bounds. State two limits."
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            return "has `at_least` above `at_most`. Swap them."
        _ = self.formula  # One that cannot be read is an error now.
        return ""

    @property
    def bounds(self) -> dict[str, float]:
        """Those of `at_most`, `at_least` and `within` that were given."""
        return {name: bound for name in BOUNDS if (bound := getattr(self, name)) is not None}

    @property
    def is_share(self) -> bool:
        return self.spend is None

    @property
    def label(self) -> Label | None:
        """The class that it is about, if any."""
        return self.finds if self.among is None else self.among

    @cached_property
    def formula(self) -> Formula | None:
        """That of `spend`."""
        return None if self.spend is None else Formula.parse(str(self.spend))

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that it reads."""
        return (*(self.formula.columns if self.formula else ()), *([self.by] if self.by is not None else []))

    @property
    def subject(self) -> str:
        """What is bounded, in words."""
        rows = "rows" if self.among is None else f"{self.among!r} rows"
        if self.finds is not None:
            return f"the share of {self.finds!r} among the rows that get {self.action!r}"
        if self.spend is not None:
            return f"the mean of {self.spend} spent on {self.action!r} over all {rows}"
        return f"the share of {rows} that get {self.action!r}"

    def text(self, value: float, bound: str = "at_most") -> str:
        """A value of the subject, or of its gap, as people say it."""
        if not self.is_share:
            return f"{float(f'{value:.4g}'):,.10g}"
        return f"{100 * value:.4g}{' points' if bound == 'within' else '%'}"

    def __str__(self) -> str:
        each = "" if self.by is None else f" in each {self.by!r}"
        words = {"at_most": f"is at most {{}}{each}", "at_least": f"is at least {{}}{each}"}
        words["within"] = f"differs by at most {{}} across {self.by!r}"
        said = (words[name].replace("{}", self.text(bound, name), 1) for name, bound in self.bounds.items())
        return f"{self.subject} {' and '.join(said)}"

    def __repr__(self) -> str:
        stated = ((field.name, getattr(self, field.name)) for field in fields(self)[1:])
        return f"Limit({self.action!r}, {', '.join(f'{n}={v!r}' for n, v in stated if v is not None)})"

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def as_limits(limits: Any) -> tuple[Limit, ...]:
    """One limit or several, each once."""
    given = list(limits) if isinstance(limits, Iterable) and not isinstance(limits, str) else [limits]
    if not all(isinstance(limit, Limit) for limit in given):
        raise InputError(
            "The limits should be a list such as [Limit('review', at_most=0.03)]. For those in a file, use "
            "read_limits."
        )
    return tuple(dict.fromkeys(given))


def columns_of(limits: Iterable[Limit]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for limit in limits for name in limit.columns))
