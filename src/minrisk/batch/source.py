"""Files of rows, and what their reader was told about them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from minrisk.core.base.errors import InputError
from minrisk.core.base.labels import match_names, one_or_many, split_names
from minrisk.core.rows.schema import Field
from minrisk.core.rules.rule import Rule
from minrisk.tables.cells import TableFile
from minrisk.tables.column_types import Conventions
from minrisk.tables.layout import Hints
from minrisk.tables.reading import Markers, markers_by_column
from minrisk.tables.sources import Sources, open_tables, paths_of


@dataclass(frozen=True)
class FileSource:
    """The fields are those of `read_table`."""

    paths: Sources
    sheet: str | int | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: Markers | Mapping[str, Markers] = ()
    numeric: Iterable[str] = ()

    def opened(self, expected: Sequence[object]) -> AbstractContextManager[list[TableFile]]:
        """The tables. `expected` names help to find the header and the sheet."""
        # A lone number is more likely a column's position than its name.
        names = [str(name) for name in expected if len(expected) > 1 or not str(name).lstrip("-").isdigit()]
        return open_tables(self.paths, Hints(names), sheet=self.sheet, encoding=self.encoding)

    def conventions(self, table: TableFile, categorical: Sequence[str] = ()) -> Conventions:
        numeric = split_names(one_or_many(self.numeric), table.names)
        return Conventions(self.decimal, markers_by_column(self.missing), categorical, numeric)

    def with_markers(self, rule: Rule) -> Rule:
        """The rule with these files' markers in its schema too. An empty one takes back the fit's."""
        if not (missing := markers_by_column(self.missing)) or not any(missing.values()):
            return rule
        model, fields = rule.model, []
        names = list(dict.fromkeys([*model.schema, *rule.columns]))
        spelled = match_names(names, filter(None, missing))
        for name in names:
            if stated := (*missing.get(None, ()), *missing.get(spelled.get(name, ""), ())):
                kept = () if "" in stated else model.schema.field(name).missing
                fields.append(Field(name, missing=tuple(dict.fromkeys([*kept, *stated]))))
        return rule.with_model(model.replace(fitted_schema=model.fitted_schema.updated(fields)))


def check_output(path: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any long work, a file that could not be written or that would replace an input."""
    if path is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot write {path}: {cause}. Name a file in a folder that exists.")
    if any(is_among(path, source) for source in inputs if source):
        raise InputError(f"Writing {path} would replace the input. Name another file.")


def is_among(path: Path, source: str | Path) -> bool:
    """Whether a file is one of those that a name, a folder, a glob or standard input stands for."""
    try:
        found = (os.fstat(0) if name == "-" else Path(name).stat() for name in paths_of(source))
        return path.is_file() and any(os.path.samestat(path.stat(), each) for each in found)
    except (InputError, OSError):  # Reading will say what is wrong.
        return False
