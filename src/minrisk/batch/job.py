"""What is done to one part of a table. A `Job` can be pickled, and run on any part in any process."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace

import polars as pl

from minrisk.batch.totals import Totals
from minrisk.core.base.errors import InputError, listing, warn, withheld
from minrisk.core.decision.decisions import Decisions
from minrisk.core.rules.in_parts import PartJob
from minrisk.core.rules.shortlist import Allotment, Shortlist
from minrisk.tables.cells import EVERY_CELL, Wanted
from minrisk.tables.conversion import Part
from minrisk.tables.writing import AS_WRITTEN, SEPARATORS


@contextmanager
def rows_of(part: Part) -> Iterator[pl.DataFrame]:
    """A part's typed columns. An error about one of its rows names the line."""
    cells, rows = part.read()
    with cells.located():
        yield rows


@dataclass(frozen=True, eq=False)
class Job(PartJob):
    """A rule, and what to write beside each row."""

    explain: bool = False
    unusual: bool = False
    prefix: str | None = None
    form: str | None = None  # That of the output. With none, the rows are shown as the file has them.
    # Held while the model is in use. Parts are read side by side, but a user's own model may not be safe so.
    turn: AbstractContextManager[object] = field(default_factory=nullcontext)

    def shortlist(self, part: Part, number: int, caps: Mapping[int, int]) -> Shortlist:
        with withheld(), rows_of(part) as rows, self.turn:  # `run` will give the same warnings.
            return self.contenders(rows, number, caps)

    def run(self, part: Part, number: int, allotment: Allotment | None) -> tuple[pl.DataFrame, Totals]:
        """The part's own columns with the added ones."""
        typed = self.form is not None and self.form not in SEPARATORS
        numbers = [rule for rule in part.conversions if rule.kind == "number"]
        # A marker such as -999 needs its text, to be told from a number that the file's own type gave.
        plain = part.needs().numbers.keys() & {rule.column for rule in numbers if not rule.stated}
        wanted = Wanted(dict.fromkeys(plain, pl.Float64), separator=SEPARATORS.get(self.form or ""))
        cells, rows = part.read(wanted if self.form else EVERY_CELL)
        with cells.located(), self.turn:
            decisions = self.decisions(rows, number, allotment)
            added = [*decisions.to_frame(), *self._remarks(rows, decisions)]
        texts = [rule for rule in numbers if typed and cells.frame[rule.column].dtype == pl.String]
        own = cells.frame.with_columns(rows[rule.name].alias(rule.column) for rule in texts)
        if cells.written is not None:
            own = own.hstack([cells.written.alias(AS_WRITTEN)])
        flagged = next((int(column.sum()) for column in added if column.name == "unusual"), None)
        totals = replace(Totals.of(decisions, cells.place), unusual=flagged)
        return self._beside(own, added), totals

    def _remarks(self, rows: pl.DataFrame, decisions: Decisions) -> Sequence[pl.Series]:
        columns = []
        if self.unusual:
            from minrisk.explanation.unusual import unusual

            found = unusual(self.rule.model, rows)
            blamed = pl.Series("unusual_column", found.column.tolist(), dtype=pl.String)
            columns += [pl.Series("unusual", found.flagged), blamed]
        if self.explain:
            from minrisk.explanation.reasons import reasons_for

            columns += reasons_for(self.rule.model, rows, decisions, seed=self.seed).to_frame().get_columns()
        return columns

    def _beside(self, own: pl.DataFrame, added: Sequence[pl.Series]) -> pl.DataFrame:
        """If the table has one of the added names already, they all get a prefix."""

        def taken(start: str) -> list[str]:
            return [start + column.name for column in added if start + column.name in names]

        prefix, names = self.prefix or "", set(own.columns)
        if clashes := taken(prefix):
            if self.prefix is not None:
                raise InputError(
                    f"The table has the column {listing(clashes)} already. Choose another --prefix."
                )
            others = itertools.chain(["decision_"], (f"decision{n}_" for n in itertools.count(2)))
            prefix = next(start for start in others if not taken(start))
            warn(f"The table has {listing(clashes, most=3)} already, so added columns begin with {prefix!r}.")
        return own.hstack([column.alias(prefix + column.name) for column in added])
