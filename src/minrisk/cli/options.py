"""Options that several commands share, and the parsing of their values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter

from minrisk.core.base.errors import InputError
from minrisk.core.base.option_text import typed_number

if TYPE_CHECKING:
    from minrisk.batch.source import FileSource

Repeated: TypeAlias = Annotated[tuple[str, ...], Parameter(show_default=False)]

Several: TypeAlias = Annotated[Repeated, Parameter(consume_multiple=True)]
Parameters: TypeAlias = Annotated[
    Repeated, Parameter(help="NAME=NUMBER,NAME=NUMBER: values for names in the loss's formulas.")
]
Outputs: TypeAlias = Annotated[
    tuple[Path, ...],
    Parameter(
        alias="-o",
        show_default=False,
        help="Save the result as a table (.csv, .xlsx) or a figure (.png, .svg, .pdf). May be repeated.",
    ),
]
Share: TypeAlias = Annotated[float | None, Parameter(converter=lambda _, tokens: _share(tokens[0].value))]
Action: TypeAlias = Annotated[str | None, Parameter(help="The column of what was done to each case.")]
Propensity: TypeAlias = Annotated[
    str | None,
    Parameter(
        help="With --action: the column of that action's probability when it was drawn, or one number."
    ),
]
Json: TypeAlias = Annotated[bool, Parameter(help="Print JSON at full precision instead of tables.")]
MaxMemory: TypeAlias = Annotated[
    str, Parameter(help="For a network: the most that exact inference may take.")
]

Scheduler: TypeAlias = Annotated[
    str | None,
    Parameter(help="Let a Dask cluster do the work: its scheduler's address, or local to start one here."),
]

_UNITS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


@Parameter(name="*", group=Group("Reading tables", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a table, where the file cannot tell.

    Parameters
    ----------
    sheet
        The sheet of a workbook, by name or by position from 1.
    encoding
        The encoding of a text file, such as cp1251 or mac_roman.
    decimal
        The decimal mark.
    missing
        One more marker for a value that was not observed: MARKER, or COLUMN=MARKER. May be repeated.
    numeric
        Columns to read as numbers although they look like codes, such as 007.
    """

    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    missing: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True, show_default=False)] = ()
    numeric: Repeated = ()

    def of(self, data: str | Sequence[str]) -> "FileSource":
        """The files that the arguments name, to be read in this way."""
        from minrisk.batch.source import FileSource

        for word in () if isinstance(data, str) else data[1:]:
            if not re.search(r"[/\\*?[]|\.[A-Za-z]", word) and not Path(word).exists():
                raise InputError(
                    f"There is no file {word}. If it belongs to an option, put commas between that option's "
                    "values, and quotes around any with spaces."
                )
        missing: dict[Any, list[str]] = {}
        for stated in self.missing:
            column, _, marker = stated.rpartition("=")
            missing.setdefault(column or None, []).append(marker)
        return FileSource(data, self.sheet, self.encoding, self.decimal, missing, self.numeric)


@Parameter(name="*", group=Group("A column of scores in place of a model", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Scoring:
    """The arguments of `minrisk.Scores`.

    Parameters
    ----------
    scores
        CLASS=COLUMN: that column holds the probability of that class. One class may have none, and takes the
        rest. Separate several with commas, or repeat the option.
    classes
        All the classes. By default those of the target or the loss.
    trained_priors
        CLASS=P,CLASS=P: the priors under which the scores were learned, which --priors needs.
    """

    scores: Repeated = ()
    classes: Repeated = ()
    trained_priors: Repeated = ()


AS_FOUND = Reading()
NO_SCORES = Scoring()


@Parameter(name="*")
@dataclass(frozen=True)
class RuleOptions:
    """What makes a rule of a model or of scores. A rule's own file needs none of it.

    Parameters
    ----------
    loss
        A file with the loss. By default the model file's own, or else every error costs 1.
    priors
        CLASS=P,CLASS=P: the classes' real shares. `rule` and `decide` also take minimax, the safest if they
        are unknown; and `decide` takes estimate, from its rows.
    """

    loss: Path | None = None
    priors: Repeated = ()
    parameters: Parameters = ()
    scoring: Scoring = NO_SCORES
    reading: Reading = AS_FOUND


AS_SAVED = RuleOptions()


def refuse(options: Mapping[str, object], reason: str) -> None:
    for option, value in options.items():
        if value:
            raise InputError(f"{option} {reason}. Leave it out.")


def _share(text: str) -> float:
    if (number := typed_number(text)) is None:
        raise ValueError("Give a share such as 0.05 or 5%.")
    return number


def range_of(text: str, option: str) -> dict[str, list[float]]:
    """A name with its values, listed or as LOW:HIGH[:COUNT].

    >>> range_of("lgd=0.2,50%", "--sweep"), range_of("lgd=0:1:3", "--sweep")
    ({'lgd': [0.2, 0.5]}, {'lgd': [0.0, 0.5, 1.0]})
    """
    name, _, stated = text.rpartition("=")
    found = [typed_number(part) for part in re.split("[,:]", stated)]
    values = [value for value in found if value is not None]
    if ":" in stated and len(values) == len(found) in (2, 3) and 2 <= (count := [*values, 11][2]) <= 1000:
        values = [
            round(values[0] + (values[1] - values[0]) * at / (int(count) - 1), 12) for at in range(int(count))
        ]
    elif ":" in stated or len(values) < len(found):
        values = []
    if not (name.strip() and values):
        raise InputError(
            f"{option} takes NAME=LOW:HIGH, NAME=LOW:HIGH:COUNT or NAME=A,B,C, and {text!r} is not that."
        )
    return {name.strip(): values}


def size_in_bytes(text: str, option: str = "--max-memory") -> float:
    """A number of bytes, with or without a unit.

    >>> size_in_bytes("8GB"), size_in_bytes("1 KiB"), size_in_bytes("2e9")
    (8000000000.0, 1024.0, 2000000000.0)
    """
    found = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) ?((?:[kmgt]i?)?)b?", text.strip().lower())
    if not found:
        raise InputError(f"{option} takes a size such as 500MB or 8GB, and {text!r} is not that.")
    return float(found[1]) * _UNITS[found[2]]


def as_flags(options: Mapping[str, object]) -> dict[str, object]:
    return {f"--{name.replace('_', '-')}": value for name, value in options.items()}


def logged(action: str | None, propensity: str | None) -> dict[str, Any]:
    """The keywords for --action and --propensity, which is a column's name or else a probability."""
    chance = None if propensity is None else typed_number(propensity)
    return {"action": action, "propensity": propensity if chance is None else float(chance)}
