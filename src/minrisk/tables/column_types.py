"""Settling the type of each column, from its own cells or from a model, before any rows are used."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import polars as pl

from minrisk.core.base.errors import InputError, hint, listing, warn
from minrisk.core.base.labels import UNKNOWN, Intervals, Label, Matcher, match_names
from minrisk.core.rows.schema import MARKERS, Schema
from minrisk.tables.cells import FORMULA, Piece, TableFile, Wanted
from minrisk.tables.conversion import Conversion, Kind, Part
from minrisk.tables.inference import decimal_mark, file_marks, kind_of, respellings
from minrisk.tables.numbers import NUMERIC_MARKERS
from minrisk.tables.survey import ColumnTally, merged, tally_cells
from minrisk.tables.value_labels import as_needed

Needs: TypeAlias = Mapping[str, Sequence[Label] | None]
"""For each wanted column its declared labels, None for numbers, or nothing if its cells do not matter."""

Progress: TypeAlias = Callable[[list[tuple[int, Piece]]], Iterable[tuple[int, Piece]]]
"""Hands the pieces back one by one, and may show progress meanwhile."""
Survey: TypeAlias = Callable[
    [Sequence[TableFile], Sequence[str], "Conventions"], list[dict[str, ColumnTally]]
]
"""Gives, for each file, the tallies of the named columns."""


@dataclass(frozen=True)
class Conventions:
    """What the user says about a table's cells. `missing` has markers by column, or under None for all."""

    decimal: str | None = None
    missing: Mapping[str | None, tuple[str, ...]] = field(default_factory=dict)
    categorical: Collection[str] = ()
    numeric: Collection[str] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{self.decimal!r} is no decimal mark. Say '.' or ','.")

    def spelled_as_in(self, table: TableFile) -> "Conventions":
        return Conventions(
            self.decimal,
            {name and find_column(name, table): markers for name, markers in self.missing.items()},
            [find_column(name, table) for name in self.categorical],
            [find_column(name, table) for name in self.numeric],
        )

    def remembering(self, schema: Schema, table: TableFile) -> "Conventions":
        """With the markers that a model was fitted under, except where the user allows only empty cells."""
        own = self.spelled_as_in(table)
        missing, marked = dict(own.missing), [name for name, field in schema.items() if field.missing]
        for name, column in match_names(marked, table.names).items():
            if "" not in own.markers(column):
                missing[column] = (*missing.get(column, ()), *schema[name].missing)
        return replace(own, missing=missing)

    def markers(self, name: str) -> tuple[str, ...]:
        return (*self.missing.get(None, ()), *self.missing.get(name, ()))

    def conversion(self, template: Conversion) -> Conversion:
        """The template with the user's markers. An empty one turns the guessed markers off."""
        stated = self.markers(template.column)
        return replace(template, stated=stated, guessed=frozenset() if "" in stated else template.guessed)


def find_column(name: str, table: TableFile, *, by_position: bool = False) -> str:
    """The table's spelling of a name. A position counts from 1, or from −1 at the end."""
    if found := match_names([name], table.names):
        return found[name]
    if by_position and name.removeprefix("-").isdecimal() and 0 < abs(int(name)) <= len(table.names):
        return table.names[int(name) - (int(name) > 0)]
    counting = " A position counts from 1, or from -1 at the end." * by_position
    raise InputError(
        f"{table.source} has no column {name!r}; it has {listing(table.names, most=30)}."
        f"{hint(name, table.names) or counting}"
    )


def survey_in_turn(
    tables: Sequence[TableFile], names: Sequence[str], conventions: Conventions, watch: Progress = iter
) -> list[dict[str, ColumnTally]]:
    tallies = [{name: ColumnTally() for name in names} for _ in tables]
    for at, piece in watch([(at, piece) for at, table in enumerate(tables) for piece in table.pieces]):
        tally_piece(tallies[at], piece, conventions)
    return tallies


def infer(
    tables: Sequence[TableFile],
    names: Sequence[str],
    conventions: Conventions,
    *,
    labels: Collection[str] = (),
    finite: bool = True,
    survey: Survey = survey_in_turn,
) -> list[Part]:
    """Parts that read the named columns with the types that all their cells show.

    In the columns that are `labels`, 1.0 is the label 1.
    """
    conventions = conventions.spelled_as_in(tables[0])
    tables = as_needed(tables, dict.fromkeys(conventions.numeric), conventions.markers)
    tallies = survey(tables, names, conventions)
    rules = []
    for name in names:
        tally = merged(of_file[name] for of_file in tallies)
        typed = all(table.typed or name in table.typed_columns for table in tables)
        rule = _inferred(name, tally, conventions, label=name in labels, typed=typed)
        rules.append(replace(rule, finite=finite))
    files = zip(tables, tallies, strict=True)
    return [part for table, of_file in files for part in _parts(table, rules, of_file, conventions)]


def tally_piece(tallies: Mapping[str, ColumnTally], piece: Piece, conventions: Conventions) -> None:
    by_markers: dict[tuple[str, ...], dict[str, ColumnTally]] = {}
    for name, tally in tallies.items():
        if not tally.measured:
            by_markers.setdefault(conventions.markers(name), {})[name] = tally
    if by_markers:
        measured = (name for name, tally in tallies.items() if tally.measured and "." in tally.examples)
        only = [name for unsettled in by_markers.values() for name in unsettled]
        cells = piece.read(Wanted(dict.fromkeys(measured, pl.Float64), only))
        for markers, unsettled in by_markers.items():
            tally_cells(unsettled, cells, markers)


def _inferred(
    name: str, tally: ColumnTally, conventions: Conventions, *, label: bool, typed: bool
) -> Conversion:
    categorical = name in conventions.categorical
    if name in conventions.numeric:
        return _as_numbers(conventions.conversion(Conversion(name, name, "number")), tally)
    if typed and (tally.spellings or not tally.own_types or not tally.numbers):
        is_text = tally.spellings or (tally.numbers and not tally.own_types)
        kind: Kind = "states" if conventions.markers(name) and is_text else "own"
        return conventions.conversion(Conversion(name, name, kind, guessed=frozenset()))
    kind = kind_of(name, tally, label=label, categorical=categorical)
    rule = conventions.conversion(Conversion(name, name, kind))
    if kind in ("number", "whole"):
        return _as_numbers(rule, tally)
    markers = tally.spellings.keys() - tally.distinct_words - {*rule.guessed, *rule.stated}
    if kind in ("boolean", "date") and markers:  # The user says that NA is a label.
        return replace(rule, kind="text")
    if kind != "text" or not rule.guessed:
        return rule
    if words := [text for text in tally.spellings if text in MARKERS and text not in ("", "?", *rule.stated)]:
        warn(
            f"Column {name!r}: {listing(sorted(words))} read as not observed. "
            f"If that is a label, say --missing {name + '='!r}."
        )
    return replace(rule, guessed=MARKERS, spellings={} if categorical else respellings(name, tally))


def _as_numbers(rule: Conversion, tally: ColumnTally) -> Conversion:
    seen = sorted((tally.spellings.keys() & rule.guessed) - {""})
    return replace(rule, per_cent="per cent" in tally.examples, seen=tuple(seen))


def prescribe(tables: Sequence[TableFile], needs: Needs, conventions: Conventions) -> list[Part]:
    """Parts that read columns as a model needs them, and give them its names. Declared labels win."""
    first = tables[0]
    conventions = conventions.spelled_as_in(first)
    found = match_names(list(needs), first.names)
    if lacking := [name for name in needs if name not in found and needs[name] != ()]:
        unused = [name for name in first.names if name not in found.values()]
        raise InputError(
            f"{first.source} has no column {listing(lacking)}; it has {listing(first.names, most=30)}."
            f"{hint(lacking[0], unused)} If a feature was not observed, add it as an empty column."
        )
    refuse_twins(
        first, [found[name] for name in found if needs[name] != () or found[name] in first.duplicates]
    )
    needs = {name: None if _are_numbers(first, found.get(name), own) else own for name, own in needs.items()}
    rules = [conventions.conversion(_needed(found.get(name, name), name, needs[name])) for name in needs]
    numeric = [rule.column for rule in rules if rule.kind == "number"]
    tables = as_needed(tables, {found[name]: needs[name] for name in found}, conventions.markers)
    files = ((table, _evidence(table, numeric, conventions)) for table in tables)
    return [part for table, of_file in files for part in _parts(table, rules, of_file, conventions)]


def refuse_twins(table: TableFile, wanted: Collection[str]) -> None:
    """A name that stands twice is ambiguous, unless both columns are used."""
    for duplicate, name in table.duplicates.items():
        if name in wanted and duplicate not in wanted:
            raise InputError(
                f"{table.source} has more than one column {name!r}. Rename or remove all but one."
            )


def _are_numbers(table: TableFile, column: str | None, declared: Sequence[Label] | None) -> bool:
    """Whether a column for intervals holds numbers: none of its first cells names an interval."""
    if column is None or not isinstance(declared, Intervals):
        return False
    cells, matcher = table.pieces[0].read().text(column).drop_nulls().head(1000), Matcher(declared)
    return len(cells) > 0 and all(matcher.find(cell) is None for cell in cells.unique())


def _needed(column: str, name: str, declared: Sequence[Label] | None) -> Conversion:
    if declared is None:
        return Conversion(column, name, "number")
    if not declared:
        return Conversion(column, name, "unread")
    matcher = Matcher(declared)
    markers = MARKERS if any(isinstance(label, str) for label in declared) else NUMERIC_MARKERS
    guessed = frozenset(marker for marker in (*markers, UNKNOWN) if matcher.find(marker) is None)
    spellings = {
        other: text
        for text in map(str, declared)
        for other in _other_spellings(text)
        if matcher.find(other) is None
    }
    return Conversion(column, name, "states", guessed=guessed, spellings=spellings)


def _other_spellings(label: str) -> list[str]:
    """How else a label may be read: without its own apostrophe, or with the other decimal mark."""
    if re.match(f"'({FORMULA})", label):
        return [label[1:]]
    if whole := re.fullmatch(r"(-?\d+)(\.0)?", label):
        return [f"{whole[1]},0", f"{whole[1]},00"]
    return [label.translate(str.maketrans(".,", ",."))] if re.fullmatch(r"-?\d+[.,]\d+", label) else []


def _evidence(table: TableFile, numeric: Sequence[str], conventions: Conventions) -> dict[str, ColumnTally]:
    """Tallies of as much of a file as it takes to learn its decimal mark."""
    tallies = {name: ColumnTally() for name in table.names}
    if conventions.decimal or not numeric or (table.point == "sure" and not _has_doubts(table.pieces[0])):
        return tallies
    for piece in table.pieces:
        tally_piece(tallies, piece, conventions)
        if file_marks(tallies):
            break
    return tallies


def _has_doubts(piece: Piece) -> bool:
    """Whether early cells have a comma between digits, or points that may all mark thousands.

    Most files have neither, and need no tallies.
    """
    text = pl.selectors.string().str
    points = text.contains(r"[0-9]\.[0-9]{3}").any()
    fractions = text.contains(r"[0-9]\.([0-9]{1,2}|[0-9]{4,})$|^-?0\.").any()
    doubts = text.contains(",[0-9]").any() | (points & ~fractions)
    return any(column.item() for column in piece.read().frame.head(5000).select(doubts))


def _parts(
    table: TableFile,
    rules: Sequence[Conversion],
    tallies: Mapping[str, ColumnTally],
    conventions: Conventions,
) -> list[Part]:
    """The file's parts, under its own decimal marks."""
    shown, marked = file_marks(tallies), []
    for rule in rules:
        if rule.kind in ("number", "whole"):
            stated = "." if rule.column in table.pointed else conventions.decimal
            rule = replace(rule, mark=stated or decimal_mark(rule.column, tallies, shown, table))
        marked.append(rule)
    if not conventions.decimal and "," in shown and any(rule.mark == "," for rule in marked):
        warn(f"{table.source}: ',' was read as the decimal mark.")
    return [Part(piece, tuple(marked)) for piece in table.pieces]
