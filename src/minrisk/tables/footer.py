"""Totals and notes below a table, and subtotals within it."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from minrisk.core.base.arrays import Flags, Floats
from minrisk.core.base.errors import listing, warn
from minrisk.tables.cells import Cells, repeats_much
from minrisk.tables.layout import SAMPLE_ROWS, ColumnSample, Header, Row, skipped
from minrisk.tables.numbers import NUMERIC_MARKERS, looks_numeric, parse_numbers

LABEL_COLUMNS = 4  # The first so many may call a row a total.
_LONGEST_FOOTER = 12
_FEWEST_SUMMED = 5  # With fewer rows, a case could well equal their sum.
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis|合計|合计|итого):?"
)
_SUBTOTAL = r"\b(?i:sub[- ]?total[es]?|sous-total|subtotaal|zwischensumme|teilergebnis|小計|小计)\b"
_NAMES_TOTAL = rf"(?i)\b({_TOTAL.pattern}|ergebnis)(\W|$)|{_SUBTOTAL}"
_STATISTIC = re.compile(r"(mean|average|avg|median|min|max|minimum|maximum|count|sd|std|stdev):?")
_ALSO_NAMES = ("total", "sum", "max", "min")


def find_footer(rows: Sequence[Row], header: Header, source: str, *, unit: str = "line") -> int:
    """The index at which totals and notes begin, among rows that run to the end of a table."""
    width = len(header.names)
    filled = [at for at, row in enumerate(rows) if row.filled]
    if len(filled) < 2:
        return len(rows)
    end = len(filled) if header.sparse else _before_summaries(rows, filled)
    columns = ColumnSample(rows[: filled[max(len(filled) - _LONGEST_FOOTER, len(filled) // 2)] + 1])
    while end > max(len(filled) - _LONGEST_FOOTER, 1):
        *above, last = (rows[at] for at in filled[:end])
        if not (_is_remark(last, above, columns, width) or _is_sums(last, above)):
            break
        end -= 1
    if footer := [rows[at] for at in filled[end:] if not rows[at].is_comment]:
        warn(f"{source} ends with a footer. {skipped(footer, unit)}")
    return len(rows) if header.sparse and width > 1 and end == len(filled) else filled[end - 1] + 1


def _before_summaries(rows: Sequence[Row], filled: Sequence[int]) -> int:
    """How many filled rows precede those that follow a blank row and lack most of what the rest have."""
    end = len(filled)
    gaps = [n for n in range(max(end - _LONGEST_FOOTER, 3), end) if filled[n] > filled[n - 1] + 1]
    body = (rows[at].cells for at in filled[: min(gaps, default=0)])
    always = [at for at, cells in enumerate(zip(*body, strict=False)) if all(cells)]

    def is_summary(row: Row) -> bool:
        return 2 * sum(not any(row.cells[at : at + 1]) for at in always) > len(always)

    return next((gap for gap in gaps if all(is_summary(rows[at]) for at in filled[gap:])), end)


def _is_remark(row: Row, above: Sequence[Row], columns: ColumnSample, width: int) -> bool:
    """Whether a last row is a total or a note, and not a case."""
    text = row.filled[0]
    at = row.cells.index(text)
    if looks_numeric(text) or any(other.cells[at : at + 1] == [text] for other in above):
        return False
    numeric = at < len(columns.numeric) and columns.numeric[at]
    if len(row.filled) == 1 and at == 0 and width > 1:
        sentence = ":" in text or len(text.split()) > 2 or (" " in text and len(row.cells) == 1)
        longest = max(len("".join(other.cells[:1]).split()) for other in above[: max(len(above) // 2, 1)])
        if row.is_comment or (sentence and (numeric or len(text.split()) > longest)):
            return True
    if any(cell not in NUMERIC_MARKERS and not looks_numeric(cell) for cell in row.filled[1:]):
        return False
    name = text.lower()
    if not (
        _TOTAL.fullmatch(name) or (_STATISTIC.fullmatch(name) and (numeric or len(row.filled) < columns.fill))
    ):
        return False
    # A firm or a person may be so called. Then only the other cells can show that the row is no case.
    if numeric or name not in _ALSO_NAMES or 2 * len(row.filled[1:]) < columns.fill - 1:
        return True
    cases = [other for other in above if not re.search(_NAMES_TOTAL, " ".join(other.cells[:LABEL_COLUMNS]))]
    return any(_summarises(name, _columns_down_to(row, cases, mark)) for mark in ".,")


def _columns_down_to(row: Row, above: Sequence[Row], mark: str) -> list[pl.Series]:
    """As numbers, the columns in which a row seems to have one."""
    places = (at for at, cell in enumerate(row.cells) if looks_numeric(cell))
    columns = (pl.Series(["".join(each.cells[at : at + 1]) for each in (*above, row)]) for at in places)
    return [parse_numbers(cells, mark) for cells in columns]


def _summarises(name: str, columns: Sequence[pl.Series]) -> bool:
    """Whether the last numbers of these columns are what their row is called, or are all averages."""
    pairs = [(column[:-1].drop_nulls().to_list(), column[-1]) for column in columns]
    if not (pairs := [(terms, last) for terms, last in pairs if terms and last is not None]):
        return False
    if name == "max":
        return all(last >= max(terms) for terms, last in pairs)
    if name == "min":
        return all(last <= min(terms) for terms, last in pairs)
    if all(math.isclose(last, sum(terms) / len(terms), rel_tol=5e-3) for terms, last in pairs):
        return True
    return any(_may_be_sum(terms, last) for terms, last in pairs if sum(map(bool, terms)) > 1)


def _may_be_sum(terms: Sequence[float], last: float) -> bool:
    """The terms may have been rounded or hold subtotals, and a long table has more of them above."""
    if len(terms) >= _LONGEST_FOOTER and abs(last) > max(abs(sum(terms)), 2 * max(map(abs, terms))):
        return True
    return math.isclose(last, sum(terms), rel_tol=0.015) or math.isclose(2 * last, sum(terms), rel_tol=1e-3)


def _is_sums(row: Row, above: Sequence[Row]) -> bool:
    """Whether a last row holds the sums of columns, and by a blank or a word shows that it is no case."""
    if not any(map(looks_numeric, row.cells)) or len(above) < _FEWEST_SUMMED:
        return False
    always = (all(cells) for cells in zip(*(other.cells for other in above), strict=False))
    lacking = any(filled and not cell for cell, filled in zip(row.cells, always, strict=False))
    if not lacking and not any(_TOTAL.match(cell.lower()) for cell in row.filled):
        return False
    return any(all(map(_ends_in_sum, _columns_down_to(row, above, mark))) for mark in ".,")


def _ends_in_sum(numbers: pl.Series) -> bool:
    *terms, last = numbers.fill_null(0).to_list()
    if sum(map(bool, terms)) < _FEWEST_SUMMED:
        return False
    if len(terms) >= SAMPLE_ROWS - 2 * _LONGEST_FOOTER and min(terms) >= 0:  # There may be more above.
        return bool(last >= 0.999 * sum(terms))
    return math.isclose(last, sum(terms), rel_tol=1e-3)  # Each may have been rounded.


def _labelled(frame: pl.DataFrame, pattern: str) -> Flags:
    columns = (frame.to_series(at) for at in range(min(frame.width, LABEL_COLUMNS)))
    labels = (
        column.alias("") for column in columns if column.dtype == pl.String and str(column.max()) >= "A"
    )
    labels = (c for c in labels if not repeats_much(c) or c.unique().str.contains(pattern).any())
    found = [label.str.contains(pattern).fill_null(False).to_numpy() for label in labels]
    return np.asarray(np.any([np.zeros(len(frame), dtype=bool), *found], axis=0))


def named_totals(frame: pl.DataFrame) -> Flags:
    """The rows that are called totals. Not all of them need be."""
    return _labelled(frame, _NAMES_TOTAL)


def without_subtotals(cells: Cells) -> Cells:
    """The rows but those that are called subtotals, or are called totals and sum the rows above them."""
    if not (called := named_totals(cells.frame)).any():
        return cells
    frame = cells.frame[:, :30]
    labelled = partial(_labelled, frame)
    texts = [
        cells.text(name)
        for name in frame.columns
        if frame[name].dtype == pl.String or frame[name].dtype.is_numeric()
    ]
    point, comma = (np.column_stack([parse_numbers(text, mark) for text in texts]) for mark in ".,")
    filled = np.column_stack([text.fill_null("") != "" for text in texts])
    words = (filled & np.isnan(point) & np.isnan(comma)).sum(axis=1)
    bare = (words == 1) | ~filled.all(axis=1)
    totals = called & (bare | labelled(rf"(?i)^\s*{_TOTAL.pattern}\s*$|{_SUBTOTAL}"))
    if not (_mostly_sums(point, totals) or _mostly_sums(comma, totals)):
        # Averages, or sums of other rows. Then the name must be plain, and the row unlike the cases.
        always = filled[~totals].all(axis=0)
        blanks = always & ~filled
        lacking = blanks.any(axis=1)
        # A firm called Total may have a blank, but not mostly blanks, nor the same one in every row.
        names = labelled(rf"(?i)^\s*({'|'.join(_ALSO_NAMES)})\s*$")
        if names.sum() < 2 or not blanks[names].all(axis=0).any():
            lacking &= ~names | (2 * blanks.sum(axis=1) >= max(always.sum(), 3))
        exact = labelled(rf"^\s*{_SUBTOTAL}:?\s*$") & bare
        totals &= exact | (lacking & labelled(rf"(?i)^\s*({_SUBTOTAL}|{_TOTAL.pattern}\s*$)"))
        totals &= not (totals[1:] & totals[:-1]).any()  # Else it is a category.
    if not totals.any():
        return cells
    lines = np.asarray(cells.lines)
    note = (
        f"{cells.source}: subtotals were skipped, on {cells.unit} {listing(lines[totals].tolist(), most=5)}."
    )
    return replace(cells, frame=cells.frame.filter(~totals), lines=lines[~totals], notes=(*cells.notes, note))


def _mostly_sums(numbers: Floats, totals: Flags) -> bool:
    """Whether in some column most of these rows hold the sum of the rows since the one before."""
    numbers, at = np.nan_to_num(numbers, posinf=0, neginf=0), np.flatnonzero(totals)
    terms = np.where(totals[:, None], 0, numbers)
    sums, counts = (np.diff(each.cumsum(axis=0)[at], axis=0, prepend=0) for each in (terms, terms != 0))
    equal = np.isclose(numbers[at], sums, rtol=1e-3, atol=0)
    # A piece of a file may begin in the middle of a group.
    equal[:1] |= (counts[:1] >= SAMPLE_ROWS) & (terms.min(axis=0) >= 0) & (numbers[at[:1]] >= sums[:1])
    return bool((2 * (equal & (counts > 1)).sum(axis=0) > (counts > 0).sum(axis=0)).any())
