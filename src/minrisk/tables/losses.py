"""Loss tables, either way round."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

import polars as pl

from minrisk.core.base.documents import at
from minrisk.core.base.errors import InputError, listing, warn
from minrisk.core.base.labels import Label, Matcher, distinct_labels, fold
from minrisk.core.decision.loss import Loss, aligned
from minrisk.saving.files import limits_beside_loss, load_with_loss, priors_beside_loss
from minrisk.tables.hand_typed import SmallTable, read_small
from minrisk.tables.layout import Hints
from minrisk.tables.numbers import NUMERIC_MARKERS, looks_numeric, parse_numbers

_Cells: TypeAlias = dict[str, dict[str, float | str]]
_ACTION = re.compile(r"(actions?|decisions?|decided?|choice|predict(ed|ion)(_?class)?)")
_CLASS = re.compile(r"((true|actual|real)_?)?(class(es)?|states?)|truth|true|actual|outcome")
_REMARKS = re.compile(r"(remark|note|comment|description)s?")
_LONG_FORM = ("action", "class")
_DOCUMENT = re.compile(r".*\.(toml|json)(\.gz)?", re.IGNORECASE | re.DOTALL)
# Within a formula: a quoted name, a name, or a number, whose digits may have marks between them.
_TOKEN = re.compile(r"`[^`]*`|\"[^\"]*\"|'[^']*'|[^\W\d]\w*|(?P<number>[0-9]+(?:[.,][0-9]+)+)")
_TAKES_SEVERAL = re.compile(r"\b(min|max|if)\s*\(", re.IGNORECASE)


def read_loss(
    path: str | os.PathLike[str],
    *,
    classes: Iterable[Label] | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
) -> Loss:
    """Read a loss from a table, from a saved `.json`, or from a `.toml` file that states one.

    A table has actions along one side and classes along the other. Its corner cell, `action` or `class`,
    says which run down the first column; so do its labels, if `classes` is given. Three columns `action`,
    `class` and `loss` serve too. A cell is a number, `inf` or a formula. The other options are those of
    `read_table`.
    """
    loss = loss_in(path, classes=classes, sheet=sheet, encoding=encoding, decimal=decimal)
    if priors := priors_beside_loss(path):
        warn(
            f"{path} also states priors, which a Loss does not hold. Use Rule(model, loss, priors={priors})."
        )
    if limits_beside_loss(path):
        warn(f"{path} also states limits, which a Loss does not hold. Use rule.within(read_limits(…), rows).")
    return loss


def loss_in(
    path: str | os.PathLike[str],
    *,
    classes: Iterable[Label] | None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Loss:
    """As `read_loss`, for a caller who sees to any priors in the file."""
    known = None if classes is None else distinct_labels(classes, "classes")
    if _DOCUMENT.fullmatch(source := os.fspath(path)):
        loss = load_with_loss(path)[1]
        if loss is None:
            raise InputError(f"{source} holds no loss. Name a loss table, or a file with a [loss] section.")
    else:
        hints = Hints([*_LONG_FORM, *map(str, known or ())], headed=True)
        table = read_small(path, hints, sheet=sheet, encoding=encoding, decimal=decimal)
        cells = _by_action(table, known)
        with at(table.source):
            loss = Loss({_typed(action, known): row for action, row in cells.items()})
    with at(source):
        return loss if known is None else aligned(loss, known)


def _typed(action: str, classes: Sequence[Label] | None) -> Label:
    """An action that is spelled as a class is that class's label, of its type."""
    return next((label for label in classes or () if str(label) == action), action)


def _by_action(table: SmallTable, classes: Sequence[Label] | None) -> _Cells:
    """From action to class to cell."""
    declared = Matcher(classes or ())
    names = [
        name
        for name in table.columns
        if not _REMARKS.fullmatch(fold(name)) or declared.find(name) is not None or _is_numbers(table, name)
    ]
    if len(names) < 2 or not table.places:
        raise InputError(
            f"{table.source} is no loss table. It needs a header such as action,CLASS,CLASS and a row for "
            "each action."
        )
    sides = {name: _side(name) for name in names}
    if len(names) == 3 and set(sides.values()) == {*_LONG_FORM, None} and not _are(names[1:], classes):
        return _from_long_form(table, {side: name for name, side in sides.items()})
    labels_last = sides[names[-1]] and not sides[names[0]] and not _is_numbers(table, names[-1])
    corner = names[-1 if labels_last else 0]
    top, down = [name for name in names if name != corner], table.keys(corner, "a row")
    columns = _cells(table, top)
    by_row = {label: {name: columns[name][row] for name in top} for row, label in enumerate(down)}
    by_column = {name: dict(zip(down, columns[name], strict=True)) for name in top}
    return by_row if _rows_are_actions(by_row, by_column, sides[corner], classes, table.source) else by_column


def _is_numbers(table: SmallTable, name: str) -> bool:
    return all(map(looks_numeric, table.columns[name]))


def _side(corner: str) -> str | None:
    r"""What a corner cell such as "Action" or "class \ action" says runs down the side."""
    first = re.split(r"[\\/|↓]", fold(corner))[0]
    return "action" if _ACTION.fullmatch(first) else "class" if _CLASS.fullmatch(first) else None


def _are(labels: Iterable[str], classes: Sequence[Label] | None) -> bool:
    found = list(map(Matcher(classes or ()).find, labels))
    return classes is not None and len(found) == len(classes) and set(found) == set(range(len(classes)))


def _rows_are_actions(
    by_row: _Cells, by_column: _Cells, corner: str | None, classes: Sequence[Label] | None, source: str
) -> bool:
    across, down = _are(by_column, classes), _are(by_row, classes)
    if across != down:
        if corner == ("class" if across else "action"):
            warn(
                f"{source}: the corner cell says {corner!r}, but the labels say otherwise, and were followed."
            )
        return across
    if corner or by_row == by_column:
        return corner != "class"
    if classes is not None and not across:
        raise InputError(
            f"{source} has {listing(by_column)} across and {listing(by_row)} down the side, and neither are "
            f"the classes {listing(classes)}. Give one column for each class."
        )
    for actions, others in ((by_row, by_column), (by_column, by_row)):
        if set(map(fold, actions)) == {*map(fold, others), "reject"} and len(actions) > len(others):
            return actions is by_row
    raise InputError(
        f"{source} does not say whether {listing(by_row)} down its side are the actions or the true classes, "
        "and the two readings differ. Write 'action' or 'class' in its top left cell."
    )


def _from_long_form(table: SmallTable, names: Mapping[str | None, str]) -> _Cells:
    cells = _cells(table, [names[None]])[names[None]]
    found: _Cells = {}
    rows = zip(table.labels(names["action"]), table.labels(names["class"]), cells, table.places, strict=True)
    for action, label, cell, place in rows:
        if label in found.setdefault(action, {}):
            raise InputError(f"{place}: {action!r} in class {label!r} has a loss already. Keep one.")
        found[action][label] = cell
    return found


def _cells(table: SmallTable, names: Sequence[str]) -> dict[str, list[float | str]]:
    """Numbers, and formulas whose own numbers have a decimal point, under one mark for the whole table."""
    evidence = [
        (row, text)
        for name in names
        for row, cell in enumerate(table.columns[name])
        for text in (_numerals(cell) if _is_formula(cell) else [cell])
    ]
    mark = table.decimal_mark(evidence)
    columns: dict[str, list[float | str]] = {}
    for name in names:
        numbers = parse_numbers(pl.Series(table.columns[name], dtype=pl.String), mark)
        columns[name] = []
        for cell, number, place in zip(table.columns[name], numbers, table.places, strict=True):
            with at(f"{place}, column {name!r}"):
                _check(cell, number)
                columns[name].append(_formula(cell, mark) if number is None else number)
    return columns


def _is_formula(cell: str) -> bool:
    return not looks_numeric(cell) and bool(re.search(r"[^\W\deE]|.[-+*/^<>=]", cell))


def _check(cell: str, number: float | None) -> None:
    if cell in NUMERIC_MARKERS:
        raise InputError(f"The loss is missing ({cell!r}). Write 0 for no loss, or inf to forbid the action.")
    if number is not None and cell.startswith("("):
        raise InputError(f"{cell!r} could be a gain, as accountants write it, or a loss. Use a sign instead.")


def _commas_separate(formula: str) -> bool:
    return bool(_TAKES_SEVERAL.search(formula)) and ";" not in formula


def _numerals(formula: str) -> list[str]:
    """The numbers in a formula that have a mark."""
    text = formula.replace(",", " ") if _commas_separate(formula) else formula
    return [token["number"] for token in _TOKEN.finditer(text) if token["number"]]


def _formula(cell: str, mark: str) -> str:
    """A formula as the parser takes it. Under a decimal comma, semicolons separate arguments."""
    if _commas_separate(cell):
        if mark == "," and re.search(r"\d,\d", cell):
            raise InputError(f"A comma in {cell!r} could be a decimal mark. Separate arguments with ';'.")
        cell = re.sub(r"`[^`]*`|(?<=\d),(?=\d)", lambda found: ", " if found[0] == "," else found[0], cell)

    def respelled(token: re.Match[str]) -> str:
        if not token["number"] or (mark == "." and "," not in token[0]):
            return token[0]
        number = parse_numbers(pl.Series([token[0]]), mark).item()
        if number is None:
            raise InputError(f"{token[0]!r} is no number if the decimal mark is {mark!r}. Correct it.")
        return repr(number)

    return _TOKEN.sub(respelled, cell.removeprefix("=").strip()).replace(";", ",")
