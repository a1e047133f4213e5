"""Labels of classes, actions, features and states, and the one way in which they are matched."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from minrisk.core.base.errors import InputError, hint, listing

Label: TypeAlias = str | int | float | bool
Name: TypeAlias = str | int
"""A column's name, or its position where columns have none."""

UNKNOWN = "*"
"""Netica's mark for a state that was not observed, unless a state is so called."""

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def plain(value: Any) -> Any:
    """A NumPy scalar as Python's own. A float32 is the number that it prints as."""
    # A time in nanoseconds would become a bare number.
    if not isinstance(value, np.generic) or isinstance(value, np.datetime64 | np.timedelta64):
        return value
    return float(str(value)) if isinstance(value, np.float32) else value.item()


def float32_twin(number: float) -> float:
    """What a number becomes in a float32 column, or what such a number prints as; or else itself.

    >>> float32_twin(0.45), float32_twin(0.44999998807907104), float32_twin(123456789.5)
    (0.44999998807907104, 0.45, 123456789.5)
    """
    if not abs(number) < 2**24:
        return number
    narrow = np.float32(number)
    stored, printed = float(narrow), float(str(narrow))
    return stored if number == printed else printed if number == stored else number


def lower_edges(cuts: Iterable[float]) -> NDArray[np.float64]:
    """Where the ranges from these cuts up begin, so that a number that prints as a cut is on it.

    That is so of a float32, and of a per cent that someone divided by 100.
    """
    rounded = ((cut, cut - 3e-16 * abs(cut) if cut % 1 else cut) for cut in cuts)
    return np.array([min(below, float32_twin(cut)) for cut, below in rounded], dtype=np.float64)


def roundest(above: float, most: float) -> float:
    """The number with the fewest digits in (above, most].

    >>> roundest(1893, 2110), roundest(0.312, 0.338), roundest(4, 5), roundest(-3, 2)
    (2000.0, 0.33, 5.0, 0.0)
    """
    top = math.floor(math.log10(max(abs(above), abs(most)))) + 1
    for power in range(top, top - 15, -1):
        if above < (found := float(f"{math.floor(most / 10.0**power * (1 + 1e-15))}e{power}")) <= most:
            return found
    return float(most)


def fold(text: object) -> str:
    """Text without its case, spacing and Unicode form.

    >>> fold(" Sea  Bass") == fold("sea bass")
    True
    """
    return "".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


_NO_AND_YES = {("0", "1"), ("0.0", "1.0"), ("false", "true"), ("no", "yes")}


def are_no_and_yes(labels: Iterable[object]) -> bool:
    """Whether there are two labels, of which the first means no and the second yes."""
    return tuple(map(fold, labels)) in _NO_AND_YES


_MOMENT = re.compile(
    r"(\d{4}-\d\d-\d\d(?:[T ]\d\d(?::\d\d(?::\d\d(?:\.\d{1,9})?)?)?)?)(?: ?(?:Z|UTC|([-+]\d\d):?(\d\d)?))?"
)


def moment(text: str) -> str | None:
    """An ISO date or time in its shortest exact spelling, in UTC if it has a zone; or None for other text.

    >>> moment("2024-03-01 00:00:00.000"), moment("2024-03-01T10:30:00+01:00")
    ('2024-03-01', '2024-03-01T09:30')
    """
    if not (found := _MOMENT.fullmatch(text.strip())):
        return None
    hours, minutes = found[2] or "+0", found[3] or "0"
    try:
        instant = np.datetime64(found[1]) - np.timedelta64(60 * int(hours) + int(hours[0] + minutes), "m")
    except ValueError:
        return None
    return str(np.datetime_as_string(instant, unit="auto"))


def distinct_labels(labels: Iterable[Any], what: str) -> tuple[Label, ...]:
    """Checked labels: text, numbers or booleans, of which no two read the same."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise InputError(f"The {what} should be a list of labels, but are {labels!r}. Put it in a list.")
    if isinstance(labels, set | frozenset):
        raise InputError(f"The {what} are a set, whose order changes from run to run. Give a list.")
    given = tuple(labels)
    if set(map(type, given)) in ({str}, {int}) and len(set(given)) == len(given):
        return given
    checked = tuple(map(plain, given))
    seen: set[Label] = set()
    for label in checked:
        if not isinstance(label, Label) or label != label:
            raise InputError(f"{label!r} cannot name one of the {what}. Use text, a number or a boolean.")
        if label in seen or str(label) in seen:
            raise InputError(f"{label!r} stands twice among the {what}. Give each its own name.")
        seen.update((label, str(label)))
    return checked


def label_array(labels: Sequence[Label | None]) -> NDArray[Any]:
    """Labels as an array in which each keeps its type."""
    if set(map(type, labels)) in ({int}, {float}, {bool}):
        return np.array(labels)
    return np.array(labels, dtype=object)


def one_or_many(names: Any) -> list[Any]:
    """Names as a list, where a single one may stand alone."""
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


def split_names(values: Iterable[str], known: Collection[object] = ()) -> list[str]:
    """Names from values that each hold one or several with commas between.

    >>> split_names(["length, width", "weight, kg"], known=["weight, kg"])
    ['length', 'width', 'weight, kg']
    """
    parts = (part for value in values for part in ([value] if value in known else value.split(",")))
    return [part.strip() for part in parts if part.strip()]


def _loosely(label: object) -> str:
    """Folded, without a last full stop, or the ".0" that pandas gives whole numbers beside blanks."""
    return re.sub(r"^(-?\d+)\.0+$|(?<=[^.])\.$", r"\1", fold(label))


class Intervals(tuple[Label, ...]):
    """The states of a number that was cut into intervals. A table may hold the number itself."""


class Matcher:
    """Finds values among declared labels.

    A value matches exactly; failing that by its text; failing that whatever its case, spacing and Unicode
    form, a last full stop, and a whole number's ".0", unless ignoring those makes two labels alike.
    ISO dates match however they are spelled.

    >>> matcher = Matcher(["sea bass", 7, "a", "A"])
    >>> [matcher.find(value) for value in ["Sea Bass", "7", "A", " a"]]
    [0, 1, 3, None]
    """

    def __init__(self, declared: Iterable[Label]) -> None:
        self.declared = tuple(declared)
        self._exact = {label: index for index, label in enumerate(self.declared)}

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {str(label): index for index, label in enumerate(self.declared)}

    @cached_property
    def _by_folded_text(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for index, text in enumerate(map(_loosely, self.declared)):
            found[text] = None if text in found else index
        return found

    @cached_property
    def _by_number(self) -> dict[Label, int]:
        floats = {label: index for label, index in self._exact.items() if isinstance(label, float)}
        return {float32_twin(label): index for label, index in floats.items()} | self._exact

    @cached_property
    def _by_moment(self) -> dict[str | None, int]:
        return {moment(str(label)): index for index, label in enumerate(self.declared)}

    def find(self, value: Any) -> int | None:
        """The position of the label that `value` stands for, or None."""
        value = plain(value)
        if not isinstance(value, Label):
            value = str(value)
        if value in self._exact:
            return self._exact[value]
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if text in self._by_text:
            return self._by_text[text]
        if (folded := _loosely(text)) in self._by_folded_text:
            return self._by_folded_text[folded]
        try:
            number = float({"true": "1", "false": "0"}.get(folded, text))
        except ValueError:
            return self._by_moment.get(spelling) if (spelling := moment(text)) else None
        # Beyond 2⁵³ neighbouring whole numbers share a float.
        return self._by_number.get(number) if abs(number) < 2**53 else None

    def index(self, value: Any, what: str) -> int:
        """As `find`, but an unknown value is an error. `what` names the labels, such as "classes"."""
        found = self.find(value)
        if found is None:
            raise InputError(
                f"{plain(value)!r} is not one of the {what}: {listing(self.declared)}."
                f"{hint(value, self.declared)}"
            )
        return found


def match_names(wanted: Sequence[_Key], present: Iterable[_Value]) -> dict[_Key, _Value]:
    """For each wanted name that is present in some spelling, that spelling. An exact one wins."""
    present, exact = list(present), set[Any](wanted)
    distinct = set(present)
    if exact <= distinct and len(distinct) == len(present) and set(map(type, present)) == {str}:
        return {name: name for name in present if name in exact}  # type: ignore[misc]
    matcher = Matcher(wanted)  # type: ignore[arg-type]
    spellings: dict[_Key, list[_Value]] = {}
    for name in present:
        if (index := matcher.find(name)) is not None:
            spellings.setdefault(wanted[index], []).append(name)
    matched: dict[_Key, Any] = {}
    for key, names in spellings.items():
        best: list[Any] = [name for name in names if name == key] or names
        if len(best) > 1:
            raise InputError(f"{listing(best)} could each stand for {key!r}. Rename or remove all but one.")
        matched[key] = best[0]
    return matched


class FrozenMap(Mapping[_Key, _Value]):
    """A read-only dictionary that can be pickled."""

    def __init__(self, items: Mapping[_Key, _Value] | Iterable[tuple[_Key, _Value]] = ()) -> None:
        self._items = dict(items)

    def __getitem__(self, key: _Key) -> _Value:
        return self._items[key]

    def __iter__(self) -> Iterator[_Key]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)
