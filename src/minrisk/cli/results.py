"""What comes of deciding a part of a table, and what `decide` says of them all."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.arrays import Floats, Ints
from minrisk.display import Table
from minrisk.errors import InputError, listing, warn
from minrisk.labels import Label

_SHOWN_ROWS = 50
_SHOWN_LETTERS = 40


@dataclass(frozen=True)
class Decided:
    """A part's own columns and the added ones, with sums by action. Impossible rows are counted last."""

    own: pl.DataFrame
    added: pl.DataFrame
    counts: Ints
    risks: Floats
    first_impossible: str | None

    def frame(self, prefix: str | None) -> pl.DataFrame:
        """Both side by side. If the table has one of the added names already, they all get a prefix."""

        def taken(start: str) -> list[str]:
            return [start + name for name in self.added.columns if start + name in own]

        own = set(self.own.columns)
        if clashes := taken(prefix or ""):
            if prefix is not None:
                raise InputError(
                    f"The table has the column {listing(clashes)} already. Choose another --prefix."
                )
            others = itertools.chain(["decision_"], (f"decision{n}_" for n in itertools.count(2)))
            prefix = next(start for start in others if not taken(start))
            warn(f"The table has {listing(clashes, most=3)} already, so added columns begin with {prefix!r}.")
        return self.own.hstack([column.alias((prefix or "") + column.name) for column in self.added])


class Totals:
    """How many rows took each action, at what risk."""

    def __init__(self, actions: Sequence[Label], slot_values: Mapping[Label, float]) -> None:
        self._actions, self._slot_values = actions, slot_values
        self._counts, self._risks = np.zeros(len(actions) + 1, dtype=np.int64), np.zeros(len(actions) + 1)
        self.first_impossible: str | None = None

    def add(self, decided: Decided) -> None:
        self._counts += decided.counts
        self._risks += decided.risks
        self.first_impossible = self.first_impossible or decided.first_impossible

    @property
    def impossible(self) -> int:
        return int(self._counts[-1])

    def tables(self) -> list[Table]:
        counts, risks = self._counts[:-1].tolist(), self._risks[:-1].tolist()
        if not (total := sum(counts)):
            return [Table("Decided no rows")]
        rows = [[str(a), n, risk / n] for a, n, risk in zip(self._actions, counts, risks, strict=True) if n]
        mean = sum(risks) / total
        title = f"Decided {total:,} row{'s' * (total > 1)}, at a mean risk of {mean:.4g}"
        return [Table(title, ["action", "rows", "mean risk"], rows), *self.slots()]

    def slots(self) -> list[Table]:
        rows = [[str(action), saving] for action, saving in self._slot_values.items()]
        return [Table("One more slot", ["action", "would save"], rows)] if rows else []


def first_rows(frames: Iterable[pl.DataFrame]) -> Table:
    """The first rows for a terminal. The rest are decided too, for the totals."""

    def short(cell: object) -> object:
        return (
            cell[: _SHOWN_LETTERS - 1] + "…" if isinstance(cell, str) and len(cell) > _SHOWN_LETTERS else cell
        )

    rows: list[list[object]] = []
    total, header = 0, []
    for frame in frames:
        rows += [list(map(short, row)) for row in frame.head(_SHOWN_ROWS - len(rows)).iter_rows()]
        total, header = total + len(frame), frame.columns
    title = f"The first {len(rows)} of {total:,} rows. To keep them all, name a file with -o."
    return Table(title if total > len(rows) else "", header, rows)
