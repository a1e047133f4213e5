"""Where the table lies in a grid of text: its header, and the titles and footers around it."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from minrisk.errors import InputError, listing, warn
from minrisk.formats.tables.cells import PADDING, check_width
from minrisk.formats.tables.numbers import NUMERIC_MARKERS, looks_numeric
from minrisk.labels import fold

SAMPLE_ROWS = 200  # Looked at, at each end of a file.
_LONGEST_FOOTER = 12
_COMMENTS = ("#", ";;", "//", "```")
_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis|合計|合计|итого):?"
)
_STATISTIC = re.compile(r"(mean|average|avg|median|min|max|minimum|maximum|count|sd|std|stdev):?")
_UNIT = re.compile(r"[(\[].*[)\]]|[kcmµ]?[mgls]|[%$€£]|°[CF]|units?|years?|days?")


class Row(NamedTuple):
    """A row of the grid, with its cells' padding removed."""

    line: int
    cells: list[str]

    @classmethod
    def of(cls, line: int, cells: Sequence[str]) -> "Row":
        return cls(line, [cell.strip(PADDING) for cell in cells])

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def is_comment(self) -> bool:
        joined = "".join(self.cells[:1])
        return joined.startswith(_COMMENTS) and not joined.startswith("#N/A")


@dataclass(frozen=True)
class Hints:
    """What the caller knows: names that the header should hold, and whether there must be one."""

    names: Collection[str] = ()
    headed: bool = False


@dataclass(frozen=True)
class Header:
    """Where the data begin, and a name for each field. Finding it says nothing; `announce` does."""

    names: tuple[str | None, ...]  # None for a column with neither a name nor values.
    written: tuple[str, ...]
    start: int  # The index of the first row below it.
    twins: dict[str, str]
    notes: tuple[str, ...]

    def announce(self) -> None:
        for note in self.notes:
            warn(note)


class _Columns:
    """What a sample's columns usually hold."""

    def __init__(self, rows: Sequence[Row]) -> None:
        distinct = list(dict.fromkeys(tuple(row.cells) for row in rows if row.filled))
        columns = list(itertools.zip_longest(*distinct, fillvalue=""))
        self.counts = [Counter(cell for cell in cells if cell not in NUMERIC_MARKERS) for cells in columns]
        lower = [[c for c in cells[len(cells) // 2 :] if c not in NUMERIC_MARKERS] for cells in columns]
        self.numeric = [2 * sum(map(looks_numeric, cells)) >= max(len(cells), 1) for cells in lower]
        fills = sorted(sum(map(bool, cells)) for cells in distinct[len(distinct) // 2 :])
        self.fill = fills[len(fills) // 2] if fills else 0

    def is_data(self, row: Row) -> bool:
        usual = sum(
            cell in NUMERIC_MARKERS or looks_numeric(cell) or (counts[cell] > 1 and not numeric)
            for cell, counts, numeric in zip(row.cells, self.counts, self.numeric, strict=False)
            if cell
        )
        return 2 * usual >= len(row.filled)

    def stands_out(self, row: Row) -> bool:
        """Whether a row that could be data has a cell that its column would not hold."""
        return any(
            not looks_numeric(cell) if numeric else counts[cell] == 1 and 3 * len(counts) < counts.total()
            for cell, counts, numeric in zip(row.cells, self.counts, self.numeric, strict=False)
            if cell not in NUMERIC_MARKERS
        )

    def is_units(self, row: Row) -> bool:
        """Whether the row under the header holds units, or dashes where there are none."""
        if len(row.filled) > 1 and not "".join(row.filled).strip("-="):
            return True
        cells = [
            pair for pair in zip(row.cells, self.numeric, strict=False) if pair[0] not in NUMERIC_MARKERS
        ]
        if not cells or any(looks_numeric(cell) for cell, _ in cells) or not any(self.numeric):
            return False
        if all(_UNIT.fullmatch(cell) for cell, _ in cells):
            return any(numeric for _, numeric in cells)
        return sum(numeric for _, numeric in cells) > 1 and not self.is_data(row)


def find_header(
    rows: Sequence[Row], source: str, hints: Hints, *, unit: str = "line", below: Sequence[Row] = ()
) -> Header:
    """The header among the first rows of a grid. The rows `below` only show which columns are in use."""
    if not any(row.filled for row in rows):
        raise InputError(f"{source} is empty. It needs a row of column names, and a row for each case.")
    check_width(max(len(row.cells) for row in rows), source)
    columns = _Columns([row for row in rows if not row.is_comment or len(row.filled) > 1] or rows)
    at, named = _header_row(rows, columns, hints)
    start, notes = at + named, []
    if titles := [row for row in rows[:at] if row.filled and not row.is_comment]:
        notes.append(f"{source}: the table starts at {unit} {rows[at].line}. {_skipped(titles, unit)}")
    if not named:
        notes.append(f"{source} seems to have no header, so its columns are called column_1, column_2, ...")
    elif columns.is_data(rows[at]) and not hints.headed and len(rows) > start:
        notes.append(f"{source}: {unit} {rows[at].line} was taken as the header, though it looks like data.")
    if (
        named
        and len(rows) > start + 1
        and not (hints.headed and rows[start].cells[0])
        and columns.is_units(rows[start])
    ):
        notes.append(f"{source}: the header is followed by units. {_skipped([rows[start]], unit)}")
        start += 1

    body = [row for row in rows[start:] if row.filled and not (row.is_comment and len(row.filled) == 1)]
    written = list(rows[at].cells) if named else [""] * len(rows[at].cells)
    if named and _lacks_first_name(written, body, hints):
        notes.append(f"{source}: the header is one name short, so the first column is called column_1.")
        written.insert(0, "")
    names, twins = _names(written, [*body, *below])
    if twins:
        notes.append(f"{source} repeats column names. The repeats are called {listing(twins)}.")
    return Header(names, tuple(written), start, twins, tuple(notes))


def _header_row(rows: Sequence[Row], columns: _Columns, hints: Hints) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row holds names."""
    expected = {fold(name) for name in hints.names}

    def coverage(row: Row) -> int:
        return len(row.filled) + (not row.cells[0] and len(row.cells) > 1 and all(row.cells[1:]))

    def rank(at: int) -> tuple[int, ...]:
        row = rows[at]
        return (
            len(expected.intersection(map(fold, row.filled))),
            not row.is_comment or len(row.cells) == len(rows[min(at + 1, len(rows) - 1)].cells) > 1,
            coverage(row),
            not row.is_comment,
            len(set(row.filled)),
            any(columns.numeric) and at > 0 and not rows[at - 1].filled,
            -at,
        )

    wide = [at for at, row in enumerate(rows) if row.filled and 2 * coverage(row) > columns.fill]
    wordy, data_rows = [], 0
    for at in wide:
        if hints.headed or not columns.is_data(rows[at]):
            wordy.append(at)
        elif (data_rows := data_rows + (len(rows[at].filled) >= columns.fill)) > 2:
            break
    if hints.headed and wordy:
        return max(wordy, key=lambda at: (rank(at)[0] > 1, coverage(rows[at]), -at)), True
    best = max(wordy, key=rank, default=None)
    first = next((at for at in wide if not rows[at].is_comment), None)
    if first is None or (best is not None and not rows[best].is_comment):
        return best if best is not None else next(at for at, row in enumerate(rows) if row.filled), True
    row = rows[first]
    counting = len(row.filled) > 1 and row.filled == [str(n) for n in range(len(row.filled))]
    if counting or columns.stands_out(row) or (expected and expected <= set(map(fold, row.filled))):
        return first, True
    if best is not None and len(rows[best].cells) == len(row.cells):  # As numpy.savetxt writes it.
        return best, True
    return first, False


def _lacks_first_name(written: Sequence[str], body: Sequence[Row], hints: Hints) -> bool:
    """R leaves the column of row names without a name."""
    longer = [row.cells for row in body if len(row.cells) == len(written) + 1]
    if 2 * len(longer) <= len(body) or not any(cells[-1] for cells in longer):
        return False
    # Unquoted decimal commas also make rows longer, and leave two runs of digits side by side.
    split = any(
        all(cells[at].lstrip("-").isdigit() and cells[at + 1].isdigit() for cells in longer)
        for at in range(len(written))
    )
    first = [cells[0] for cells in longer]
    if hints.headed and not any(map(looks_numeric, first)):
        return {fold(name) for name in written} <= set(map(fold, hints.names))
    names_rows = len(set(first)) == len(first) > 1 or not any(map(looks_numeric, first))
    return names_rows and (not split or any("." in cell for cells in longer for cell in cells))


def _names(written: Sequence[str], body: Sequence[Row]) -> tuple[tuple[str | None, ...], dict[str, str]]:
    """Distinct names, and which of them stand for repeats."""
    wishes = [" ".join(name.split()) if "\n" in name else name for name in written]
    if len(wishes) > 1 and wishes[0].startswith("# ") and not wishes[0].startswith("# of"):
        wishes[0] = wishes[0][2:]
    used = {at for row in body for at, cell in enumerate(row.cells) if cell}
    taken, seen = set(wishes), Counter[str]()
    names: list[str | None] = []
    twins = {}
    for at, wish in enumerate(wishes):
        name = wish or f"column_{at + 1}"
        if seen[wish] if wish else name in taken:
            stem = name
            name = next(
                new for n in itertools.count(max(seen[wish], 1) + 1) if (new := f"{stem}_{n}") not in taken
            )
            if wish:
                twins[name] = wish
        seen[wish] += 1
        taken.add(name)
        names.append(name if wish or at in used else None)
    return tuple(names), twins


def _skipped(rows: Sequence[Row], unit: str) -> str:
    text = " ".join(rows[0].filled)
    shown = repr(text if len(text) < 40 else text[:37] + "...")
    if len(rows) == 1:
        return f"{unit.capitalize()} {rows[0].line} ({shown}) was skipped."
    return f"{unit.capitalize()}s {rows[0].line} to {rows[-1].line} ({shown} ...) were skipped."


def find_footer(rows: Sequence[Row], width: int, source: str, *, unit: str = "line") -> int:
    """The index at which totals and notes begin, among rows that run to the end of a table."""
    filled = [at for at, row in enumerate(rows) if row.filled]
    end = len(filled)
    if end < 2:
        return len(rows)
    columns = _Columns(rows[: filled[max(end - _LONGEST_FOOTER, end // 2)] + 1])
    gaps = [n for n in range(1, end) if filled[n] > filled[n - 1] + 1]
    for gap in (n for n in reversed(gaps) if n >= max(end - _LONGEST_FOOTER, 3)):
        always = [all(cells) for cells in zip(*(rows[at].cells for at in filled[: gaps[0]]), strict=False)]
        blanks = (
            sum(a and not c for a, c in itertools.zip_longest(always, rows[at].cells) if a)
            for at in filled[gap:end]
        )
        if all(2 * count > sum(always) for count in blanks):
            end = gap
    while end > max(len(filled) - _LONGEST_FOOTER, 1):
        above = [rows[at] for at in filled[: end - 1]]
        if not _is_remark(rows[filled[end - 1]], above, columns, width):
            break
        end -= 1
    if footer := [rows[at] for at in filled[end:] if not rows[at].is_comment]:
        warn(f"{source} ends with a footer. {_skipped(footer, unit)}")
    return filled[end - 1] + 1


def _is_remark(row: Row, above: Sequence[Row], columns: _Columns, width: int) -> bool:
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
    if _TOTAL.fullmatch(text.lower()):
        return True
    return bool(_STATISTIC.fullmatch(text.lower())) and (numeric or len(row.filled) < columns.fill)
