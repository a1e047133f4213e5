"""Past rows with what was done to each, as one table in memory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minrisk.core.base.arrays import Floats
from minrisk.core.base.errors import InputError, warn
from minrisk.core.base.labels import Matcher
from minrisk.core.learning.chunks import Chunk, by_table, column_for, is_name, is_stream
from minrisk.core.learning.labelled_rows import end_to_end
from minrisk.core.learning.options import Options
from minrisk.core.learning.propensities import stated_propensities
from minrisk.core.rows.columns import Coded, coded, concatenated
from minrisk.core.rows.table import Rows, as_rows, joined

_MOST_ROWS = 200_000
_MOST_CELLS = 2**23


@dataclass(frozen=True, eq=False)
class History:
    """Rows whose class may be blank, the action that each got, and its propensity: NaN if that is unknown."""

    chunk: Chunk
    taken: Coded
    propensity: Floats
    draws: Floats
    """Where there are too many rows, those with the least are kept."""

    def take(self, index: Any) -> "History":
        return History(self.chunk.take(index), self.taken[index], self.propensity[index], self.draws[index])

    def __add__(self, other: "History") -> "History":
        chunks = [self.chunk, other.chunk]
        both = end_to_end(joined([chunk.rows for chunk in chunks]), chunks)
        return History(
            replace(self.chunk, **vars(both)),
            coded(concatenated([self.taken, other.taken])),
            np.append(self.propensity, other.propensity),
            np.append(self.draws, other.draws),
        )

    @property
    def room(self) -> int:
        return min(_MOST_ROWS, _MOST_CELLS // max(len(self.chunk.rows.names), 1))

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
        chunk = Chunk.read(whole, labels, shares, _without(whole, options, action, propensity), start)
        taken = coded(column_for(whole, action, "action"))
        part = History(
            chunk, taken, stated_propensities(whole, propensity, taken, start), rng.random(len(whole))
        )
        part = part.take((taken.codes >= 0) & (chunk.mass > 0))
        start, counted, blank = start + len(whole), counted + len(part.taken), blank + (taken.codes < 0).sum()
        kept = part if kept is None else kept + part
        kept = kept.take(np.sort(kept.draws.argsort()[: kept.room]))
    if kept is None or not counted:
        raise InputError(
            "There are no rows with an action and a weight above zero, so there is nothing to fit."
        )
    if blank:
        warn(
            f"Dropped {blank:,} row{'s' * int(blank != 1)} with no action. If nothing was done, name that too."
        )
    if counted > len(kept.taken):
        warn(f"The model was fitted to a sample of {len(kept.taken):,} of the {counted:,} rows.")
    return kept


def _without(rows: Rows, options: Options, action: Any, propensity: Any) -> Options:
    """The options under which neither is a feature, whether it was named or taken from the table."""
    names, matcher = [], Matcher(rows.names)
    for role, stated in {"action": action, "propensity": propensity}.items():
        if is_name(stated):
            names.append(rows.names[matcher.index(stated, "columns")])
        elif np.ndim(stated) and rows.named and options.features is None:
            values = coded(column_for(rows, stated, role)).decoded()
            names += [
                name for name in rows.names if np.array_equal(coded(rows.column(name)).decoded(), values)
            ]
        if names and Matcher(options.features or ()).find(names[-1]) is not None:
            raise InputError(f"Column {names[-1]!r} is the {role}, so it cannot be a feature. Leave it out.")
    return replace(options, ignore=(*options.ignore, *names))
