"""The caller's table, or stream of tables, as chunks of labelled rows."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats, spans
from minrisk.core.base.errors import InputError, RowError, TooLargeError, listing, warn
from minrisk.core.base.labels import Label, Matcher, Name, plain
from minrisk.core.learning.in_place import Columns
from minrisk.core.learning.labelled_rows import LabelledRows
from minrisk.core.learning.options import MOST_COLUMNS, Options
from minrisk.core.learning.people import hashed, person_keys
from minrisk.core.rows.columns import Coded, Column, as_column, check_index, coded
from minrisk.core.rows.dates import dates_in_numbers, dates_of
from minrisk.core.rows.periods import period_keys
from minrisk.core.rows.schema import Field, Schema, are_per_cents
from minrisk.core.rows.table import Rows, as_rows, flat_name

_PIECE_CELLS = 4_000_000
_PIECE_ROWS = 500_000
_PIECES_AT_ONCE = 2
_IN_PLACE = 4  # Times as large. Each piece costs a sample, and merging it.


@dataclass(frozen=True)
class Layout:
    """What the options and the table's header say about its columns."""

    columns: tuple[Name, ...]  # Those that may become features, in order.
    unread: frozenset[Name]  # An array's columns that were not wanted, but must keep their places.
    asked: frozenset[Name]  # Named in `features` or `categorical`, and so never left out on a guess.
    categorical: frozenset[Name]
    named: bool  # Whether the table came with names of its own.
    target: str | None
    orders: Mapping[Name, tuple[Label, ...]]  # The labels of each column whose type gives them an order.
    per_cents: frozenset[Name]  # The columns that were text such as 6.5%.
    leaks_checked: bool = False  # Whether that was done for the whole table, of which these rows are a fold.


@dataclass(frozen=True, eq=False, kw_only=True)
class Chunk(LabelledRows[Rows, Column]):
    """Labelled rows at their place in an input. `start` counts the rows before them."""

    layout: Layout
    start: int = 0

    @classmethod
    def read(
        cls, table: Any, target: Any, weights: Any, options: Options | None = None, start: int = 0
    ) -> "Chunk":
        """From any table, with `target` and `weights` as values or a name. Only a fit has options."""
        if isinstance(table, str | os.PathLike):
            raise InputError(
                f"Give the rows, and not a path: mr.read_table({os.fspath(table)!r}) reads them."
            )
        rows = as_rows(table)
        columns, taken = Matcher(rows.names), {}
        ties = {"groups": options.groups, "time": options.time} if options else {}
        for role, value in {"target": target, "weights": weights, **ties}.items():
            if role not in ties:  # `column_for` checks those.
                check_index(rows.index, value, role)
            if isinstance(value, tuple) and len(value) < 9 and flat_name(value) in rows.names:
                taken[role] = flat_name(value)
            elif is_name(value):
                taken[role] = rows.names[columns.index(value, "columns")]
        labels = rows.column(taken["target"]) if "target" in taken else _values(target, "target", len(rows))
        if weights is not None:
            given = rows.column(taken["weights"]) if "weights" in taken else weights
            weights = _checked_weights(_values(given, "weights", len(rows)), start)
        takes_all = options is not None and rows.named and options.features is None
        if takes_all and weights is not None and "weights" not in taken:
            taken |= _holding(rows, given, weights)
        keys = _keys(rows, ties, start) if any(value is not None for value in ties.values()) else None
        rows, layout = _laid_out(rows, taken, options)
        if options is not None and keys is None and layout.named:
            spoken_for = {*layout.asked, *taken.values()}
            keys = person_keys(rows, (name for name in rows.names if name not in spoken_for), start)
        read = [name for name in layout.columns if name not in layout.unread]
        return cls(_selected(rows, read), labels, weights, keys, layout=layout, start=start)

    def pieces(self, *, in_place: bool = False) -> list["Chunk"]:
        """The same rows in pieces that are small enough to copy, or larger if they are read `in_place`."""
        size = min(_PIECE_CELLS // max(len(self.rows.names), 1), _PIECE_ROWS)
        if in_place and len(self.rows) > size and self._all_count() and self._seems_complete_floats():
            size *= _IN_PLACE
        return [self._piece(span) for span in spans(len(self.rows), size)] or [self]

    def _all_count(self) -> bool:
        labelled = Rows({"target": self.labels}, len(self.rows)).observed("target")
        return bool(labelled.all() and (self.weights is None or self.weights.all()))

    def _seems_complete_floats(self) -> bool:
        """Rows with blanks are copied, but a glance is enough to tell that they are few."""
        x = Columns.of(self.rows, self.rows.names) if self.rows.array is None else self.rows.array
        if x is None:
            return False
        glance = np.asarray(x[:: len(x) // 256 + 1])
        return glance.dtype == np.float64 and not (self.layout.categorical or np.isnan(glance).any())

    def _piece(self, span: slice) -> "Chunk":
        return replace(self.take(span), start=self.start + span.start)


def batches(
    data: Any, target: Any, weights: Any, options: Options, start: int = 0
) -> Iterator[Sequence[Chunk]]:
    """Pieces of a table or of a stream, a few at a time. A table is asked for only when needed."""
    tables = by_table(data, target, weights) if is_stream(data) else [(data, target, weights)]
    chunk = None
    for table, labels, shares in tables:
        chunk = Chunk.read(table, labels, shares, options, start)
        start, pieces = start + len(chunk.rows), chunk.pieces(in_place=not options.keeps_rows)
        yield from (pieces[span] for span in spans(len(pieces), _PIECES_AT_ONCE))
    if chunk is None:
        raise InputError("There are no chunks to fit. If they come from an iterator, it may be used up.")


def is_stream(data: Any) -> bool:
    """Whether this is an iterable of tables, and not itself a table."""
    if isinstance(data, list | tuple):
        return bool(data) and _is_table(data[0])
    sized = hasattr(data, "shape") or isinstance(data, Mapping | str | bytes | range)
    return isinstance(data, Iterable) and not sized


def _is_table(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(np.ndim(column) for column in value.values())
    return isinstance(value, Rows) or len(getattr(value, "shape", ())) == 2


def is_name(value: Any) -> bool:
    return type(plain(value)) in (str, int)


def by_table(tables: Iterable[Any], target: Any, weights: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each table of a stream with its own labels and weights."""
    sides = {"target": _by_chunk(target, "target"), "weights": _by_chunk(weights, "weights")}
    done = object()
    for table in tables:
        values = {role: next(side, done) for role, side in sides.items()}
        if short := [role for role, value in values.items() if value is done]:
            raise InputError(
                f"The chunks of the {short[0]} ran out before those of the rows. Give one for each."
            )
        yield table, values["target"], values["weights"]
    for role, side in sides.items():
        if not isinstance(side, itertools.repeat) and next(side, done) is not done:
            raise InputError(f"The {role} has more chunks than the rows have. Give one for each.")


def _by_chunk(values: Any, role: str) -> Iterator[Any]:
    if values is None or is_name(values):
        return itertools.repeat(values)
    if hasattr(values, "shape") or not isinstance(values, Iterable):
        raise InputError(
            f"The rows come in chunks, but the {role} does not. "
            "Name a column of the chunks, or give an iterable with the values of each chunk."
        )
    return iter(values)


def _values(values: Any, role: str, length: int) -> Column:
    if values is None:
        raise InputError(
            "There is no target. Give the class of each row, or the name of the column of classes."
        )
    if isinstance(values, Mapping):
        raise InputError(f"A mapping cannot be the {role}. Give one value for each row, or a column's name.")
    if getattr(values, "shape", ())[1:] == (1,):
        table = as_rows(values)
        values = table.column(table.names[0])
    column = as_column(values, role)
    if len(column) != length:
        raise InputError(
            f"There are {length:,} rows, but {len(column):,} values of the {role}. Give one for each row."
        )
    return column


def _checked_weights(column: Column, start: int) -> Floats:
    weights = Rows({"weights": column}, len(column)).numbers("weights")
    if (bad := ~(weights >= 0)).any():
        row = int(bad.argmax())
        raise RowError(
            "The weight of ", start + row, f" is {weights[row]}. Give every row a weight from 0 up."
        )
    return weights


def _holding(rows: Rows, given: Any, weights: Floats) -> dict[str, Name]:
    """The column that weights were taken from: known by its name or itself, or else by its varied values."""
    telling = len(weights) >= 20 and np.ptp(weights) > 0
    for name in rows.names:
        if telling or rows.source(name) is given or name == getattr(given, "name", None):
            column = rows.column(name)
            if rows.kind(name) == "number" and np.array_equal(
                column.decoded() if isinstance(column, Coded) else column, weights
            ):
                warn(f"Column {name!r} holds the weights, so it is no feature unless named in `features`.")
                return {"weights": name}
    return {}


def column_for(rows: Rows, stated: Any, role: str) -> Column:
    """The column that an argument names, or the values that it holds."""
    if is_name(stated):
        return rows.column(rows.names[Matcher(rows.names).index(stated, "columns")])
    check_index(rows.index, stated, role)
    return _values(stated, role, len(rows))


def group_keys(rows: Rows, stated: Any, start: int = 0) -> Floats:
    """A number for each row's group, which is the same in every chunk."""
    return hashed(coded(_complete(column_for(rows, stated, "groups"), "group", start)))


def _time_keys(rows: Rows, stated: Any, start: int) -> Floats:
    column = _complete(column_for(rows, stated, "time"), "time", start)
    title = stated if is_name(stated) else "time"
    if not isinstance(column, Coded) or column.kind in ("number", "duration"):
        numbers = Rows({"time": column}, len(column)).numbers("time")
        distinct, places = np.unique(numbers, return_inverse=True)
        dates = dates_in_numbers(distinct, title)
        return numbers if dates is None else dates.astype(np.float64)[places]
    if (dates := dates_of(column.values, title)) is not None:
        return dates.astype(np.float64)[column.codes]
    if (keys := period_keys(column, whole=start == 0)) is None:
        raise InputError(
            f"The time holds {listing(column.values, most=3)}, which are not all dates in one spelling. "
            "Give numbers, an ordered category, or dates with their year, such as 2024-01-31 or 2024-W05."
        )
    return keys[column.codes]


def _keys(rows: Rows, stated: Mapping[str, Any], start: int) -> Floats:
    keys = np.full((len(rows), 2), np.nan)
    for at, (role, read) in enumerate({"groups": group_keys, "time": _time_keys}.items()):
        if stated[role] is not None and len(rows):
            keys[:, at] = read(rows, stated[role], start)
    return keys


def _complete(column: Column, what: str, start: int) -> Column:
    if not (seen := Rows({what: column}, len(column)).observed(what)).all():
        raise RowError(
            f"There is no {what} in ", start + int(seen.argmin()), ". Fill it in, or leave the row out."
        )
    return column


def _laid_out(rows: Rows, taken: Mapping[str, Name], fitting: Options | None) -> tuple[Rows, Layout]:
    """Find the columns that the options name. Text in `features` gives names to those of an array."""
    options, named = fitting or Options(), rows.named
    names = [name for name in rows.names if name not in taken.values()]
    if not named and any(isinstance(name, str) for name in options.features or ()):
        rows, taken = _renamed(_selected(rows, names), options.features or ()), {}
        names = list(rows.names)
    matcher = Matcher(rows.names)

    def found(stated: Iterable[Name]) -> list[Name]:
        return list(dict.fromkeys(rows.names[matcher.index(name, "columns")] for name in stated))

    features, ignored, categorical = map(found, (options.features or (), options.ignore, options.categorical))
    for role, name in taken.items():
        if name in features:
            raise InputError(f"Column {name!r} is the {role}, so it cannot be a feature. Leave it out.")
    wanted = dict.fromkeys(names if options.features is None else features)
    for name in ignored:
        wanted.pop(name, None)
    if len(wanted) > MOST_COLUMNS:
        raise TooLargeError(
            f"There are {len(wanted):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Choose some with `features`."
        )
    columns = tuple(wanted if named else names)
    if odd := [name for name in columns if type(name) not in (str, int)]:
        raise InputError(f"{listing(odd)} cannot name a feature. Give the columns text for names.")
    unsettled = [name for name in wanted if name not in categorical] if fitting and rows.array is None else []
    per_cents = [name for name in unsettled if are_per_cents(rows.column(name))]
    rows = Schema(Field(name, "number", per_cent=True) for name in per_cents).cleaned(rows)
    target = taken.get("target")
    return rows, Layout(
        columns,
        unread=frozenset(columns) - set(wanted),
        asked=frozenset(features + categorical),
        categorical=frozenset(categorical),
        named=named,
        target=target if isinstance(target, str) else None,
        orders=_orders(rows, wanted) if fitting else {},
        per_cents=frozenset(per_cents),
    )


def _orders(rows: Rows, names: Iterable[Name]) -> dict[Name, tuple[Label, ...]]:
    columns = {name: rows.column(name) for name in names} if rows.array is None else {}
    return {name: each.values for name, each in columns.items() if isinstance(each, Coded) and each.ordered}


def _selected(rows: Rows, names: Sequence[Name]) -> Rows:
    """These columns. A run of an array's columns stays one array, which is not copied."""
    if rows.array is not None and names:
        first = rows.names.index(names[0])
        if rows.names[first : first + len(names)] == tuple(names):
            return Rows.of_array(rows.array[:, first : first + len(names)], names)
    return rows.select(names)


def _renamed(rows: Rows, names: Sequence[Name]) -> Rows:
    if len(set(names)) != len(names) or len(names) != len(rows.names):
        raise InputError(
            f"The array has {len(rows.names)} columns, but `features` is {listing(names)}. "
            "Give each column its own name, or list the positions of those to use."
        )
    if rows.array is not None:
        return Rows.of_array(rows.array, names)
    return Rows({new: rows.column(old) for new, old in zip(names, rows.names, strict=True)}, len(rows))
