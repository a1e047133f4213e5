"""Tables of cases: from columns of labels to codes, and back."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.arrays import Ints
from minrisk.columns import Coded
from minrisk.errors import InputError, hint, listing, warn
from minrisk.labels import Name, match_names
from minrisk.networks.structure import Findings, Structure
from minrisk.rows import Rows, as_rows


@dataclass(frozen=True, eq=False)
class Cases:
    """The variables that some row observes, and their codes (variables, rows), with −1 for a blank."""

    variables: tuple[int, ...]
    codes: Ints

    def __len__(self) -> int:
        return int(self.codes.shape[1])

    def take(self, rows: Any) -> "Cases":
        return Cases(self.variables, np.ascontiguousarray(self.codes[:, rows]))

    def row(self, structure: Structure, index: int) -> Findings:
        codes = structure.nothing.codes.copy()
        codes[list(self.variables)] = self.codes[:, index]
        return Findings(codes)

    def as_likelihoods(self, structure: Structure) -> Findings:
        """All the rows at once: each finding gives its state the weight 1, and a blank gives it to all."""
        weights = {
            variable: ((codes == np.arange(structure.sizes[variable])[:, None]) | (codes < 0)).astype(float)
            for variable, codes in zip(self.variables, self.codes, strict=True)
        }
        return Findings(structure.nothing.codes, weights)


def find_columns(
    data: Any, names: Sequence[Name], extra: Sequence[Name] = (), known: Sequence[Name] = ()
) -> Rows:
    """A column for each name, blank where the table has none, and the `extra` columns, which it must have.

    Columns that are `known` are left out without a word.
    """
    rows = as_rows(data)
    if rows.names and not rows.named and not isinstance(data, Mapping | Rows):
        rows = as_rows(data, names)
    found = match_names(list(dict.fromkeys([*names, *extra, *known])), rows.names)
    used = set(found.values())
    strangers = [name for name in rows.names if name not in used]
    if strangers and rows.single:
        raise InputError(f"{strangers[0]!r} is not one of {listing(names)}.{hint(strangers[0], names)}")
    _warn_of_near_misses(strangers, [name for name in names if name not in found], len(names))
    blank = Coded((), np.full(len(rows), -1, dtype=np.int8))
    columns = {name: rows.column(found[name]) if name in found else blank for name in names}
    for name in extra:
        columns[name] = rows.column(found.get(name, name))
    return Rows(columns, len(rows), single=rows.single)


def _warn_of_near_misses(strangers: Sequence[Name], lacking: Sequence[Name], variables: int) -> None:
    candidates = {str(name).casefold(): name for name in lacking}
    misses = [
        f"{column!r} is not {candidates[close]!r}"
        for column in strangers
        for close in difflib.get_close_matches(str(column).casefold()[:200], candidates, n=1, cutoff=0.8)
    ]
    if misses:
        warn(
            f"Columns that nearly match a variable are ignored: {', '.join(misses[:12])}. "
            "Rename each that holds findings."
        )
    elif strangers and len(lacking) == variables:
        warn(f"None of the columns {listing(strangers)} is a variable, so nothing counts as observed.")


def coded_cases(structure: Structure, rows: Rows, names: Sequence[Name]) -> Cases:
    """The named columns, each of which is a variable, as codes. An unknown state is an error."""
    variables: list[int] = []
    codes = np.empty((len(names), len(rows)), dtype=structure.code_type)
    for name in names:
        variable, labels = structure.variable(name), rows.labels(name)
        column, unknown = labels.recode(structure.states[variable])
        if unknown:
            row = np.argmax(labels.codes == labels.values.index(unknown[0]))
            raise InputError(
                f"Column {name!r} has {unknown[0]!r} in row {row} (counting from 0), but its states are "
                f"{listing(structure.states[variable], most=30)}. Correct the value, or leave the cell empty."
            )
        if structure.sizes[variable] > 1 and column.max(initial=-1) >= 0:
            codes[len(variables)] = column
            variables.append(variable)
    return Cases(tuple(variables), codes[: len(variables)])


def labelled_rows(structure: Structure, codes: Ints) -> Rows:
    """Codes (all variables, rows) as columns of labels."""
    columns = map(Coded, structure.states, codes)
    return Rows(dict(zip(structure.names, columns, strict=True)), codes.shape[1])
