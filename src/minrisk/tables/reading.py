"""A whole table in memory."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from minrisk.core.base.errors import InputError, withheld
from minrisk.core.base.labels import Label, Name, match_names, one_or_many
from minrisk.core.models.checks import as_model
from minrisk.core.rows.schema import Field, Schema
from minrisk.tables.cells import PADDING, TableFile, spelled
from minrisk.tables.column_types import Conventions, Needs, find_column, infer, prescribe
from minrisk.tables.conversion import Conversion, Part
from minrisk.tables.layout import Hints
from minrisk.tables.sources import Sources, open_tables

Markers: TypeAlias = Label | Iterable[Label]


def read_table(
    path: Sources,
    *,
    model: Any = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    missing: Markers | Mapping[str, Markers] = (),
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
) -> pl.DataFrame:
    """Read a table as people save it. What was guessed is a warning, and what is ambiguous is an error.

    Parameters
    ----------
    path
        CSV or other delimited text, a workbook, Parquet, JSON Lines, or a file of Stata, SPSS, SAS or Weka,
        gzipped or not; or the log of `minrisk serve`. Also a folder, a glob, a list of those, or "-" for
        standard input.
    model
        A model, a rule or a network. Its columns are read by its schema, so a state called NA stays one.
    sheet
        A workbook's sheet, by name or by position from 1.
    encoding
        The encoding of text that is neither Unicode nor Western.
    decimal
        The decimal mark, where no number shows it.
    missing
        More markers of what was not observed: one or a list, or a mapping from columns to those. An empty
        marker means that only empty cells are missing, and not NA, ? and the like.
    categorical, numeric
        Columns to read as labels, exactly as they are spelled; and as numbers, although they look like codes.

    Returns
    -------
    polars.DataFrame
        With null where nothing was observed.
    """
    conventions = Conventions(decimal, markers_by_column(missing), _names(categorical), _names(numeric))
    if model is not None and not hasattr(model, "nodes"):
        model = as_model(model)
    expected = () if model is None else tuple(map(str, getattr(model, "nodes", None) or model.features))
    with open_tables(path, Hints(expected), sheet=sheet, encoding=encoding) as tables:
        if model is None:
            frame = gathered(infer(tables, tables[0].names, conventions, finite=False))
        else:
            frame = gathered(_parts_for(model, tables, conventions))
    labels = conventions.spelled_as_in(tables[0]).categorical
    return pl.DataFrame(
        [_as_labels(frame[name]) if name in labels else frame[name] for name in tables[0].names]
    )


def _as_labels(column: pl.Series) -> pl.Series:
    """Numbers as text, which nothing takes for a measurement."""
    if not column.dtype.is_numeric():
        return column
    return column.alias("").cast(pl.String).str.strip_suffix(".0").alias(column.name)


def gathered(parts: Iterable[Part]) -> pl.DataFrame:
    """The typed columns of all the parts."""
    return pl.concat([part.read()[1] for part in parts], how="vertical_relaxed", rechunk=True)


def model_parts(
    model: Any,
    tables: Sequence[TableFile],
    conventions: Conventions,
    *,
    target: str | None = None,
    extra: Needs | None = None,
    inferred: Sequence[str] = (),
) -> list[Part]:
    """Parts that read a model's or a network's columns, its classes, `extra` needs, and `inferred` ones."""
    present, schema = tables[0].names, model.schema
    if not schema.optional and set(map(type, model.features)) != {str}:
        raise InputError(
            "The model's features have no names, so they cannot be found in a table. "
            "Fit it on a frame, or give it `features`."
        )
    needs = _needs(schema, present)
    spelling = {column: name for name, column in match_names(list(needs), present).items()}
    found = match_names(list(extra or ()), present)
    for name, labels in (extra or {}).items():
        own = spelling.get(found.get(name, ""), name)
        needs[own] = labels and (needs.get(own) or labels)
    if target is not None:
        needs[spelling.get(target, target)] = model.classes
    conventions = conventions.remembering(schema, tables[0])
    parts = prescribe(tables, needs, conventions)
    untyped = [name for name in getattr(model, "features", ()) if schema[name].kind == "any"]
    unknown = [find_column(name, tables[0]) for name in (*untyped, *inferred)]
    unsigned = {name for name, field in schema.items() if field.lacks_sign}

    def adapted(rules: Iterable[Conversion]) -> tuple[Conversion, ...]:
        kept = (rule for rule in rules if rule.kind != "unread" or rule.column not in unknown)
        return tuple(replace(rule, per_cent=False) if rule.name in unsigned else rule for rule in kept)

    parts = [Part(part.piece, adapted(part.conversions)) for part in parts]
    return _with_inferred(parts, unknown, tables, conventions)


def _needs(schema: Schema, present: Sequence[str]) -> dict[Any, Sequence[Label] | None]:
    typed = [name for name, field in schema.items() if field.kind != "any"]
    needs: dict[Any, Sequence[Label] | None] = {
        name: None if schema[name].kind == "number" else schema[name].labels for name in typed
    }
    if not schema.optional:
        return needs
    found = match_names(typed, present)
    # Other columns keep their names, so that it can be said which were not used.
    return {name: () for name in present if name not in found.values()} | {
        name: needs[name] for name in found
    }


def fields_read(
    parts: Sequence[Part], table: TableFile, conventions: Conventions, modelled: Collection[Name]
) -> Iterator[Field]:
    """What reading these parts settled, for a model's schema. Markers hold for the columns of a loss too."""
    rules, stated = {rule.column: rule for rule in parts[0].conversions}, conventions.spelled_as_in(table)
    for name in table.names:
        if name in modelled:
            rule = rules[name]
            yield Field(
                name,
                missing=(*rule.stated, *rule.seen),
                spellings=dict(rule.spellings),
                per_cent=rule.per_cent,
            )
        elif markers := stated.markers(name):
            yield Field(name, missing=markers)


def _parts_for(model: Any, tables: Sequence[TableFile], conventions: Conventions) -> list[Part]:
    """The model's columns as it needs them, and the others as their cells show, under the file's names."""
    parts = [
        Part(part.piece, tuple(replace(r, name=r.column) for r in part.conversions if r.kind != "unread"))
        for part in model_parts(model, tables, conventions)
    ]
    return _with_inferred(parts, tables[0].names, tables, conventions)


def _with_inferred(
    parts: list[Part], names: Sequence[str], tables: Sequence[TableFile], conventions: Conventions
) -> list[Part]:
    taken = {rule.column for rule in parts[0].conversions}
    if not (left := [name for name in dict.fromkeys(names) if name not in taken]):
        return parts
    pairs = zip(parts, infer(tables, left, conventions, finite=False), strict=True)
    return [Part(part.piece, (*part.conversions, *rest.conversions)) for part, rest in pairs]


def markers_by_column(missing: Markers | Mapping[str, Markers]) -> dict[str | None, tuple[str, ...]]:
    by_column = missing.items() if isinstance(missing, Mapping) else [(None, missing)]
    return {name: tuple(spelled(each).strip() for each in one_or_many(some)) for name, some in by_column}


def _names(names: Iterable[str]) -> list[str]:
    names = one_or_many(names)
    if odd := [name for name in names if not isinstance(name, str)]:
        raise InputError(f"{odd[0]!r} is not the name of a column. Name columns by their text.")
    return names


def as_written(rows: pl.DataFrame, schema: Schema, tables: Sequence[TableFile]) -> pl.DataFrame:
    """The rows of these tables with their markers and per cent signs, as a database would load them."""
    wanted = [name for name in rows.columns if schema.field(name).missing or schema.field(name).per_cent]
    with withheld():  # They have been read once already.
        cells = [piece.read() for table in tables for piece in table.pieces] if wanted else []
    for name, own in match_names(wanted, tables[0].names).items():
        text = pl.concat([each.text(own) for each in cells]).str.strip_chars(PADDING).replace("", None)
        numbers = text.cast(pl.Float64, strict=False)
        if rows[name].dtype.is_numeric() and numbers.null_count() == text.null_count():
            text = numbers
        elif rows[name].dtype.is_numeric():  # Decimal commas and currency signs are the loader's affair.
            written = rows[name].is_null() | text.str.ends_with("%")
            text = text.zip_with(written, rows[name].cast(pl.String))
        rows = rows.with_columns(text.alias(name))
    return rows


def per_cent_fields(rows: pl.DataFrame, schema: Schema, table: TableFile) -> Iterator[Field]:
    """For the numbers that the table writes with a per cent sign, where no fit has settled that.

    A column of the loss gets a range too, by which a lost sign will show.
    """
    unsettled = [x.name for x in rows if x.dtype.is_float() and schema.field(x.name).per_cent is None]
    with withheld():  # They have been read once already.
        cells = table.pieces[0].read() if unsettled and table.pieces else None
    for name, own in match_names(unsettled, table.names).items():
        if cells and cells.text(own).str.strip_chars(PADDING).str.ends_with("%").any():
            reach = float(f"{3 * np.nanmax(np.abs(rows[name].to_numpy())):.1g}")
            yield Field(name, per_cent=True, usual=None if name in schema else (-reach, reach))
