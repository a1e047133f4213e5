"""Past rows with what was done to each, as one table in memory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats, Ints
from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.labels import Matcher, Name
from minrisk.core.learning.chunks import Chunk, by_table, column_for, is_name, is_stream
from minrisk.core.learning.labelled_rows import end_to_end
from minrisk.core.learning.options import Options
from minrisk.core.learning.propensities import stated_propensities
from minrisk.core.learning.sample import class_quota
from minrisk.core.rows.columns import Coded, coded, concatenated
from minrisk.core.rows.table import Rows, as_rows, joined

MOST_ACTIONS = 20
_MOST_ROWS = 200_000
_MOST_CELLS = 2**27  # In the regression of the effects.


@dataclass(frozen=True, eq=False)
class History:
    """Rows whose class may be blank, the action that each got, and its propensity: NaN if that is unknown."""

    chunk: Chunk
    column: str
    taken: Coded
    propensity: Floats
    draws: Floats
    """Where there are too many rows, those with the least are kept."""

    def take(self, index: Any) -> "History":
        by_row: list[Any] = [self.taken, self.propensity, self.draws]
        return History(self.chunk.take(index), self.column, *(each[index] for each in by_row))

    def __add__(self, other: "History") -> "History":
        chunks = [self.chunk, other.chunk]
        both = end_to_end(joined([chunk.rows for chunk in chunks]), chunks)
        return History(
            replace(self.chunk, **vars(both)),
            self.column,
            coded(concatenated([self.taken, other.taken])),
            np.append(self.propensity, other.propensity),
            np.append(self.draws, other.draws),
        )

    @property
    def room(self) -> int:
        features, actions = len(self.chunk.rows.names) + 1, np.clip(len(self.taken.values), 2, MOST_ACTIONS)
        columns = min(11 * features, features + 600)  # A line and ten bends each, up to 600 bends in all.
        return min(_MOST_ROWS, _MOST_CELLS // int(actions * columns))

    def thinned(self) -> "History":
        """The rows of least draws in each class that there is room for. Rare classes are kept whole."""
        if len(self.draws) <= self.room:
            return self
        classes = self._classes()
        quota = class_quota(np.array([len(rows) for rows in classes]), self.room)
        kept = [rows[self.draws[rows].argsort()[:quota]] for rows in classes]
        return self.take(np.sort(np.concatenate(kept)))

    def reweighted(self) -> "History":
        """After thinning. A class's greatest draw is the share of its rows that were kept."""
        classes, weights = self._classes(), self.chunk.mass.copy()
        quota = max(map(len, classes))
        for rows in classes:
            if len(rows) == quota:
                weights[rows] /= self.draws[rows].max()
        return replace(self, chunk=replace(self.chunk, weights=weights))

    def _classes(self) -> list[Ints]:
        """The rows of each class. To be blank counts as one."""
        codes = coded(self.chunk.labels).codes
        order = codes.argsort(kind="stable")
        return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)

    def expanded(self) -> "History":
        """With counts as repeated rows, since a fold that held out a whole cell would learn nothing of it."""
        counts = self.chunk.mass
        if (counts % 1).any() or counts.max() == 1:
            return self
        repeats = np.ceil(counts * min(self.room / counts.sum(), 1)).astype(np.intp)
        shared = replace(self, chunk=replace(self.chunk, weights=counts / repeats))
        return shared.take(np.arange(len(counts)).repeat(repeats))


def read_history(
    rows: Any, target: Any, weights: Any, action: Any, propensity: Any, options: Options
) -> History:
    """From a table or a stream. Rows with no action or no weight are dropped."""
    stream, rng = is_stream(rows), np.random.default_rng(options.seed)
    if stream and not (is_name(action) and np.ndim(propensity) == 0):
        raise InputError("The rows come in chunks. Name the columns that hold the action and the propensity.")
    kept, start, counted, blank = None, 0, 0, 0
    for table, labels, shares in by_table(rows, target, weights) if stream else [(rows, target, weights)]:
        whole = as_rows(table)
        own = {"action": action, "propensity": propensity}
        names = {role: _columns_of(whole, stated, role, options) for role, stated in own.items()}
        ignored = (*options.ignore, *names["action"], *names["propensity"])
        chunk = Chunk.read(whole, labels, shares, replace(options, ignore=ignored), start)
        column = next((name for name in names["action"] if isinstance(name, str)), "action")
        if is_name(action) and column == chunk.layout.target:
            raise InputError(
                f"Column {column!r} is both the target and the action. Name one column for each."
            )
        taken = coded(column_for(whole, action, "action"))
        chances = stated_propensities(whole, propensity, taken, start)
        part = History(chunk, column, taken, chances, rng.random(len(whole)))
        part = part.take((taken.codes >= 0) & (chunk.mass > 0))
        start += len(whole)
        counted += len(part.taken)
        blank += (taken.codes < 0).sum()
        kept = (part if kept is None else kept + part).thinned()
    if kept is None or not counted:
        raise InputError("No row has an action and a weight above zero, so there is nothing to fit.")
    if blank:
        warn(f"Dropped {blank:,} of the rows, which have no action. Give doing nothing a name too.")
    if counted == len(kept.taken):
        return kept
    warn(
        f"The model was fitted to a sample of {len(kept.taken):,} of the {counted:,} rows, in which rare "
        "classes are kept whole."
    )
    return kept.reweighted()


def _columns_of(rows: Rows, stated: Any, role: str, options: Options) -> list[Name]:
    """The column that an argument names, or those that hold its values. They must not become features."""
    if is_name(stated):
        name = rows.names[Matcher(rows.names).index(stated, "columns")]
        if Matcher(options.features or ()).find(name) is not None:
            raise InputError(f"Column {name!r} is the {role}, so it cannot be a feature. Leave it out.")
        return [name]
    if not (np.ndim(stated) and rows.named):
        return []
    values = coded(column_for(rows, stated, role)).decoded()
    return [name for name in rows.names if np.array_equal(coded(rows.column(name)).decoded(), values)]
